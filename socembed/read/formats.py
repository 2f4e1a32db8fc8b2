"""Read one table, whatever its format: a file, or another library's table in memory.

Workbooks, Arrow's formats and JSON are read here. JSON comes in the layouts that pandas, R and web services write.
"""

import io
import itertools
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from socembed.design.table import column_key
from socembed.errors import InputError, listing
from socembed.read.cell_types import cell_text, convert_columns
from socembed.read.markup import check_is_plain, word_text
from socembed.read.opening import TextFile, guessed_encoding, inner_suffix, read_as, unpacked
from socembed.read.options import FORMATS, ReadOptions
from socembed.read.rows import Row, note_skipped, split_rows, string_table
from socembed.read.stata_spss_r import r_table, spss_table, stata_table

SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".feather", ".arrow"], "feather"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".sav", ".zsav"], "spss"),
    **dict.fromkeys([".rds", ".rdata", ".rda"], "r"),
    ".dta": "stata",
}
_SIGNATURES = {
    **dict.fromkeys([b"PK\3\4", b"\xd0\xcf\x11\xe0"], "excel"),
    **dict.fromkeys([b"$FL2@(#)", b"$FL3@(#)"], "spss"),
    **dict.fromkeys([b"RDX2\nX\n", b"RDX3\nX\n", b"X\n\0\0\0\2", b"X\n\0\0\0\3"], "r"),
    b"PAR1": "parquet",
    b"ARROW1\0\0": "feather",
    b"<stata_dta>": "stata",
}
_EXPORT = f"Export it as CSV or Parquet; the formats are {listing(FORMATS)}."
_REMEDIES = {
    **dict.fromkeys([".sas7bdat", ".por", ".pkl", ".pickle", ".qs", ".fst", ".numbers"], _EXPORT),
    **dict.fromkeys([".pdf", ".docx"], "It is one document: name the folder that holds it and the others."),
    **dict.fromkeys([".doc", ".rtf", ".odt"], "Save it and the other documents as .docx, and name their folder."),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "Unpack it, and name the table or the folder."),
}
_PARQUET_ROWS = 256
_SNIFFED = 300_000  # characters
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_DATE_NAME = re.compile(r"(^|[ _.])(date|datetime|time|timestamp|modified)($|[ _.])|_at$", re.IGNORECASE)
_DAY_MILLISECONDS = 86_400_000
_RESULTS = ("data", "results", "records", "items", "hits")  # where web services put the rows


def read_file(path: Path, options: ReadOptions) -> pd.DataFrame:
    """The file's table, with typed columns."""
    table, typed, sep = stored_table(path, options)
    return convert_columns(table, options, typed, sep)


def stored_table(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, bool, str]:
    """The file's cells, whether its format has types, and any separator.

    The format is that in `options`, or else what its first bytes or its suffix say.
    """
    suffix, name = inner_suffix(path), path.name
    if suffix == ".docx" and options.format is None:
        check_is_plain(word_text(path, name), name)
    if suffix in _REMEDIES and options.format is None:
        raise InputError(f"Cannot read {name!r}, a {suffix} file, as a table. {_REMEDIES[suffix]}")
    with unpacked(path) as file:
        head = file.read(max(map(len, _SIGNATURES)))
    signed = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    kind = options.format or signed or SUFFIXES.get(suffix, "delimited")
    if options.skip and kind not in ("delimited", "excel"):
        raise InputError(f"skip= is for delimited text and spreadsheets, and {name!r} is {kind}. Leave it out.")
    if kind not in ("delimited", "json"):
        with unpacked(path) as packed, read_as(kind, name):
            file = packed if isinstance(packed, io.BufferedReader) else io.BytesIO(packed.read())  # readers jump about
            table = _BINARY_READERS[kind](file, name, options)
        return clean_names(table, name), kind != "excel", ""
    lines = TextFile(path, name, options.encoding)
    if lines.guessed:
        options.notice(guessed_encoding(repr(name)), "the encoding")
    if kind == "json":
        with read_as(kind, name):
            table = _json_table("".join(lines), name, options)
        return clean_names(table, name), False, ""
    if options.format is None and options.sep is None:
        start = itertools.islice(itertools.chain.from_iterable(lines), _SNIFFED)
        check_is_plain("".join(start), name, as_table=suffix in SUFFIXES)
    rows, sep = split_rows(lines, name, options)
    table = string_table(rows, name, options)
    if options.shelf is not None:  # long cells were shelved before the header was known
        table = table.rename(columns=options.shelf.get)
    return clean_names(table, name), False, sep


def clean_names(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table with single spaces in its column names, which must then be distinct."""
    names = [" ".join(str(column).split()) for column in table.columns]
    _check_distinct(names, repr(name))
    return table.set_axis(names, axis=1)


def _check_distinct(names: list[str], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{what} has several columns named {listing(repeated)}. Rename them.")


def as_pandas(data: Any) -> Any:
    """A polars or pyarrow table, a dict of lists or a list of dicts as a DataFrame. Anything else is returned as is."""
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, Mapping):
            return _columns_frame(data, "the data")
        if isinstance(data, list | tuple):
            return _records_frame(data) if data and all(isinstance(row, Mapping) for row in data) else data
        table = data.collect() if hasattr(data, "collect_schema") and hasattr(data, "collect") else data  # a lazy one
        is_table = hasattr(table, "__arrow_c_stream__") and not hasattr(table, "dtype")  # a lone column has a dtype
        return _from_arrow_stream(table) if is_table else data
    except InputError:
        raise
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"This {type(data).__name__} cannot be made a table ({error}). Give each column a plain value per row."
        ) from error


def _from_arrow_stream(data: Any) -> pd.DataFrame:
    table = pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)  # polars' own lists are of another type
    _check_distinct(table.column_names, "The table")
    for place, field in enumerate(table.schema):  # pyarrow 18 cannot convert the unsigned codes of polars' categories
        if pa.types.is_dictionary(field.type):
            values = pa.large_string() if "string" in str(field.type.value_type) else field.type.value_type
            signed = pa.dictionary(pa.int64(), values, field.type.ordered)
            table = table.set_column(place, field.name, table[place].cast(signed))
    frame = _arrow_frame(table)
    if not isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        # polars keeps categories in the order in which it met them, which must not choose the reference level.
        unordered = [name for name, values in frame.select_dtypes("category").items() if not values.cat.ordered]
        frame = frame.astype(dict.fromkeys(unordered, object))
    return frame


def _excel_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    """The cells, as text, of the sheet in `options` or the only one with content."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(file if options.keep_errors else _with_errors_as_text(file))
    sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    with_content = [title for title, rows in sheets.items() if rows] or list(sheets)[:1]
    sheet = sheets[options.chosen(list(sheets), with_content, name, "sheets")]
    texts = ([cell_text(cell).replace("\r\n", "\n").strip() for cell in cells] for cells in sheet)
    rows = [Row(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
    # In the formats other than .xlsx, a row of errors cannot be told from an empty one.
    n_empty = len(sheet[rows[0].line - 1 :]) - len(rows) if rows else 0
    note_skipped(n_empty, f"of {name!r} in which no cell has a value.", options.note)
    return string_table(rows, name, options)


def _with_errors_as_text(file: IO[bytes]) -> IO[bytes]:
    """The workbook, with an .xlsx file's error cells marked as text. calamine would give them as empty cells."""
    if not zipfile.is_zipfile(file):
        file.seek(0)
        return file
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                content = re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', content)
            target.writestr(member, content)
    copy.seek(0)
    return copy


def _arrow_frame(table: pa.Table) -> pd.DataFrame:
    """A pyarrow table in pandas. A named index becomes columns, and whole numbers stay exact beside a null."""
    frame = table.to_pandas(integer_object_nulls=True)
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return frame.reset_index(named) if named else frame


def _feather_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    return _arrow_frame((pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)).read_all())


def parquet_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    """The table of a Parquet file. With a shelf, the texts go there in batches, and the table holds tickets."""
    from pyarrow import parquet

    source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    names = source.schema_arrow.names
    texts = [column for column in names if column_key(column) == options.text]
    if options.shelf is None or len(texts) != 1:
        return _arrow_frame(source.read())
    batches = source.iter_batches(_PARQUET_ROWS, columns=texts)
    tickets = [options.shelf.put(cell) for batch in batches for cell in batch[0].to_pylist()]
    others = [column for column in names if column not in texts]
    table = _arrow_frame(source.read(others)) if others else pd.DataFrame(index=range(len(tickets)))
    table[texts[0]] = pd.Series(tickets, table.index, object)
    return table[[column for column in names if column in table]]


_BINARY_READERS = {
    "excel": _excel_table,
    "parquet": parquet_table,
    "feather": _feather_table,
    "stata": stata_table,
    "spss": spss_table,
    "r": r_table,
}


def _json_table(text: str, name: str, options: ReadOptions) -> pd.DataFrame:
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


def _records_frame(records: Iterable[Mapping[Any, Any]]) -> pd.DataFrame:
    """A row per record, with its values as they are. A nested record gives columns such as 'user.id'."""
    return pd.DataFrame([_flat(record) for record in records], dtype=object)


def _columns_frame(columns: Mapping[Any, Any], what: str) -> pd.DataFrame:
    """A table of columns that are equally long, with the values of lists as they are."""
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list | tuple)}
    if len({len(cells) for cells in lists.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(cells):,}" for name, cells in list(lists.items())[:8])
        raise InputError(f"The columns of {what} differ in length: {lengths}. Give each a value per document.")
    return pd.DataFrame({**columns, **{name: pd.Series(lists[name], dtype=object).array for name in lists}})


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
    return any(isinstance(cell, str) and column_key(key) in ("text", options.text) for key, cell in value.items())


def _rows_in(value: Any, options: ReadOptions) -> list[Any]:
    """The rows of one of a file's several values: an array, a page of a web service's results, or a row."""
    if isinstance(value, dict) and _are_objects(value.get("data")) and not _is_document(value, options):
        return value["data"]
    return value if isinstance(value, list) else [value]


def _rows_table(rows: list[Any], name: str) -> pd.DataFrame:
    if not _are_objects(rows) or not any(rows):
        raise InputError(f'{name!r} must hold an object per document, such as {{"text": "...", "party": "Whig"}}.')
    return _records_frame(rows)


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
    arrays = {key: part for key, part in _flat(value).items() if _are_objects(part)}
    all_lists = all(isinstance(part, list) for part in parts)
    is_rectangle = all_lists and len(set(map(len, parts))) == 1 and len(arrays) < len(parts) and "data" not in arrays
    if is_rectangle or (all_lists and not arrays):
        return _rows_table(_columns_frame(value, repr(name)).to_dict("records"), name)
    if arrays:
        likely = [key for key in arrays if key in _RESULTS] or list(arrays)
        key = options.chosen(list(arrays), likely, name, "arrays")
        options.note(f"Took the rows of {name!r} from its array {key!r}.", "the layout of JSON")
        return _rows_table(arrays[key], name)
    found = f"{name!r} is one object, with {listing(value, 4)}, and was read as one row."
    options.notice(f"{found} If it holds many documents, save it with an object for each.", "the layout of JSON")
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

    outer = list(value)
    inner = list(dict.fromkeys(key for part in value.values() for key in part))
    rows_are_outer = (signs_of_rows(outer), len(outer)) > (signs_of_rows(inner), len(inner))
    if signs_of_rows(outer) == signs_of_rows(inner):
        found = f"Took {listing(inner if rows_are_outer else outer, 4)} as the columns of {name!r}."
        options.notice(f"{found} If they are its rows, save it as an array of objects.", "the layout of JSON")
    if rows_are_outer:
        return _with_labels(_records_frame(value.values()), outer)
    return _with_labels(_records_frame({key: value[key].get(row) for key in outer} for row in inner), inner)


def _schema_table(rows: list[dict[str, Any]], schema: dict[str, Any]) -> pd.DataFrame:
    """The table of pandas' orient="table", whose schema has the levels of its factors."""
    table = _records_frame(rows)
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
