"""Make a table of JSON, in the layouts that pandas, R and web services write."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from socembed.design.table import column_key
from socembed.errors import InputError, listing
from socembed.read.options import ReadOptions

_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_DATE_NAME = re.compile(r"(^|[ _.])(date|datetime|time|timestamp|modified)($|[ _.])|_at$", re.IGNORECASE)
_DAY_MILLISECONDS = 86_400_000
_RESULTS = ("data", "results", "records", "items", "hits")  # where web services put the rows


def json_table(text: str, name: str, options: ReadOptions) -> pd.DataFrame:
    """The table of a text with an object per line, an array of objects, or one object that holds the table."""
    try:
        values = _json_values(text)
        if len(values) == 1 and isinstance(values[0], dict):
            table = _object_table(values[0], name, options)
        else:
            table = _rows_table([row for value in values for row in _rows_in(value, options)], name)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno:,} of {name!r} is not JSON ({error.msg}). Mend it; the file may be cut short."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name!r} is nested too deeply to be a table. Check that it is the right file.") from error
    for column, values in table.items():
        if options.kind(column) in (None, "date") and _are_milliseconds(column, values):
            table[column] = pd.to_datetime(values.astype(float), unit="ms").dt.as_unit("us")
    return table


def records_frame(records: Iterable[Mapping[Any, Any]]) -> pd.DataFrame:
    """A row per record, with its values as they are. A nested record gives columns such as 'user.id'."""
    return pd.DataFrame([_flat(record) for record in records], dtype=object)


def columns_frame(columns: Mapping[Any, Any], what: str) -> pd.DataFrame:
    """A table of columns that are equally long, with the values of lists as they are."""
    lists = {name: own for name, own in columns.items() if isinstance(own, list | tuple)}
    if len({len(own) for own in lists.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(own):,}" for name, own in list(lists.items())[:8])
        raise InputError(f"The columns of {what} differ in length: {lengths}. Give each a value per document.")
    return pd.DataFrame({**columns, **{name: pd.Series(own, dtype=object).array for name, own in lists.items()}})


def _flat(record: Mapping[Any, Any]) -> dict[Any, Any]:
    flat = dict(record)
    for key in [key for key, value in record.items() if isinstance(value, dict)]:
        flat |= {f"{key}.{inner}": value for inner, value in _flat(flat.pop(key)).items()}
    return flat


def _json_values(text: str) -> list[Any]:
    decoder = json.JSONDecoder(strict=False)
    values, position = [], 0
    while following := _NOT_BLANK.search(text, position):
        value, position = decoder.raw_decode(text, following.start())
        values.append(value)
    return values


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, dict) for item in value)


def _is_document(value: dict[str, Any], options: ReadOptions) -> bool:
    return any(isinstance(own, str) and column_key(key) in ("text", options.text) for key, own in value.items())


def _rows_in(value: Any, options: ReadOptions) -> list[Any]:
    """The rows of one of a file's several values: an array, a page of a web service's results, or a row."""
    if isinstance(value, dict) and _are_objects(value.get("data")) and not _is_document(value, options):
        return value["data"]
    return value if isinstance(value, list) else [value]


def _rows_table(rows: list[Any], name: str) -> pd.DataFrame:
    if not _are_objects(rows) or not any(rows):
        raise InputError(f'{name!r} must hold an object per document, such as {{"text": "...", "party": "Whig"}}.')
    return records_frame(rows)


def _object_table(value: dict[str, Any], name: str, options: ReadOptions) -> pd.DataFrame:
    """The table in a file that is one object."""
    parts, data = list(value.values()), value.get("data")
    if not value or _is_document(value, options):
        return _rows_table([value], name)
    if isinstance(value.get("schema"), dict) and _are_objects(data):
        return _schema_table(value["data"], value["schema"])
    if isinstance(value.get("columns"), list) and isinstance(data, list) and not _are_objects(data):
        table = pd.DataFrame(data, columns=value["columns"], dtype=object)  # pandas' orient="split"
        return _with_labels(table, value.get("index", range(len(table))))
    if isinstance(data, dict) and not (_is_keyed(parts) and len(parts) > 1):
        return _object_table(data, name, options)
    if _is_keyed(parts):
        return _keyed_table(value, name, options)
    arrays = {key: own for key, own in _flat(value).items() if _are_objects(own)}
    all_lists = all(isinstance(part, list) for part in parts)
    is_rectangle = all_lists and len(set(map(len, parts))) == 1 and len(arrays) < len(parts) and "data" not in arrays
    if is_rectangle or (all_lists and not arrays):
        return _rows_table(columns_frame(value, repr(name)).to_dict("records"), name)
    if arrays:
        likely = [key for key in arrays if key in _RESULTS] or list(arrays)
        key = options.chosen(list(arrays), likely, name, "arrays")
        options.notes.append(f"Took the rows of {name!r} from its array {key!r}.")
        return _rows_table(arrays[key], name)
    options.notice(
        f"{name!r} is one object, with {listing(value, 4)}, and was read as one row. If it holds many documents, "
        "save it with an object for each."
    )
    return _rows_table([value], name)


def _is_keyed(parts: list[Any]) -> bool:
    """Whether these are the objects of a table's rows or of its columns, which share their keys."""
    if not all(isinstance(part, dict) and part for part in parts):
        return False
    if len(parts) == 1:
        return not any(map(_are_objects, _flat(parts[0]).values()))
    return all(parts[0].keys() & part.keys() for part in parts)


def _keyed_table(value: dict[str, dict[str, Any]], name: str, options: ReadOptions) -> pd.DataFrame:
    """The table of {column: {row: cell}}, which is pandas' default, or of {row: {column: cell}}."""

    def signs_of_rows(keys: list[str]) -> tuple[bool, ...]:
        has_texts = any(column_key(key) in ("text", options.text) for key in keys)
        return not has_texts, all(map(str.isdigit, keys)), all(re.search(r"\d", key) for key in keys)

    outer, inner = list(value), list(dict.fromkeys(key for part in value.values() for key in part))
    rows_are_outer = (signs_of_rows(outer), len(outer)) > (signs_of_rows(inner), len(inner))
    if signs_of_rows(outer) == signs_of_rows(inner):
        options.notice(
            f"Took {listing(inner if rows_are_outer else outer, 4)} as the columns of {name!r}. If they are its "
            "rows, save it as an array of objects."
        )
    if rows_are_outer:
        return _with_labels(records_frame(value.values()), outer)
    return _with_labels(records_frame({key: value[key].get(row) for key in outer} for row in inner), inner)


def _schema_table(rows: list[dict[str, Any]], schema: dict[str, Any]) -> pd.DataFrame:
    """The table of pandas' orient="table", whose schema has the levels of its factors."""
    table = records_frame(rows)
    for field in schema.get("fields", []):
        if levels := field.get("constraints", {}).get("enum"):
            table[field["name"]] = pd.Categorical(table[field["name"]], levels, field.get("ordered", False))
    return _with_labels(table, table.pop("index")) if schema.get("primaryKey") == ["index"] else table


def _with_labels(table: pd.DataFrame, labels: Iterable[Any]) -> pd.DataFrame:
    """The table with its rows' labels as the column 'index', unless they only count the rows."""
    labels = list(map(str, labels))
    if labels != list(map(str, range(len(table)))):
        table.insert(0, "column_1" if "index" in table else "index", pd.Series(labels, dtype=object))
    return table


def _are_milliseconds(column: str, values: pd.Series) -> bool:
    """Whether the column has dates as pandas writes them: whole days, or any time under a name such as 'date'."""
    if pd.api.types.infer_dtype(values) != "integer" or not 10**10 < max(map(abs, values.dropna())) < 10**13:
        return False
    return bool(_DATE_NAME.search(str(column))) or all(value % _DAY_MILLISECONDS == 0 for value in values.dropna())
