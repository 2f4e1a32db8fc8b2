"""One zip file of JSON and NumPy arrays, which also holds pandas' objects. Reading it runs no code from it."""

import datetime
import decimal
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.files import as_path, atomic_write, existing, reading
from socembed.errors import FormatError, Note, SocembedError, warn

_MANIFEST = "manifest.json"
_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, TypeError, ValueError, AttributeError)


def write_archive(path: Any, kind: str, version: int, content: dict[str, Any], overwrite: bool = False) -> None:
    """Write `content`, a tree of dicts, lists, tuples, arrays, tables, notes and labels, whole or not at all.

    Without `overwrite`, it replaces only an archive of this `kind`.
    """
    arrays: list[np.ndarray] = []
    manifest = json.dumps({"format": kind, "format_version": version, **_encode(content, arrays)}, allow_nan=False)
    overwrite = overwrite or is_archive(path, kind)
    with atomic_write(path, overwrite=overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, manifest, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def is_archive(path: Any, kind: str) -> bool:
    """Whether there is an archive of this `kind` at `path`, of any version."""
    return manifest_at(path).get("format") == kind


def manifest_at(path: Any) -> dict[str, Any]:
    """An archive's content without its arrays. It is empty if there is no archive at `path`."""
    if not as_path(path).is_file():
        return {}
    try:
        with zipfile.ZipFile(as_path(path)) as archive:
            return dict(json.loads(archive.read(_MANIFEST)))
    except (OSError, *_ERRORS):
        return {}


def read_archive(path: Any, kind: str, newest: int) -> dict[str, Any]:
    """The content of an archive, which must be of this `kind` and of a version up to `newest`."""
    found = existing(path)
    with reading(found), open(found, "rb") as file:
        foreign = FormatError(f"{str(path)!r} is not a {kind}. Check the path.")
        if file.read(2) != b"PK":
            raise foreign
        with damage_reported(path), zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
            if not isinstance(manifest, dict) or manifest.get("format") != kind:
                raise foreign
            if manifest["format_version"] > newest:
                raise FormatError(
                    f"{str(path)!r} has format version {manifest['format_version']}, from a newer socembed; this one "
                    f"reads up to version {newest}. Upgrade socembed."
                )
            return dict(_decode(manifest, archive))


@contextmanager
def damage_reported(path: Any) -> Iterator[None]:
    """Turn the errors that a damaged file causes into a `FormatError`."""
    try:
        yield
    except SocembedError:
        raise
    except _ERRORS as error:
        raise FormatError(f"{str(path)!r} is cut short or damaged ({error}). Copy or make it again.") from error


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The value in a form that JSON can hold, with its arrays appended to `arrays`.

    What JSON lacks becomes an object whose one key begins with $.
    """
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"$array": len(arrays) - 1}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, arrays) for key, item in value.items()}
        return {"$dict": _encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, pd.DataFrame):  # without its index
        columns = {name: _pack_values(values) for name, values in value.items()}
        return {"$frame": _encode({"n_rows": len(value), "columns": columns}, arrays)}
    if isinstance(value, pd.Series):
        return {"$series": _encode([str(value.dtype), _pack_values(value)], arrays)}
    if isinstance(value, pd.Index):
        return {"$index": _encode(_pack_values(value), arrays)}
    if isinstance(value, Note):
        return {"$note": _encode([str(value), value.topic, value.quotes_user, value.amount, value.columns], arrays)}
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    return {"$label": _encode(_pack_label(value), arrays)}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    """The value that `_encode` was given, with its arrays read from `archive`."""
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        with archive.open(f"arrays/{value['$array']}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end is what verifies the checksum
                raise ValueError("an array is longer than its header says")
            return array
    for tag, make in _DECODERS.items():
        if tag in value:
            return make(_decode(value[tag], archive))
    return {key: _decode(item, archive) for key, item in value.items()}


def _pack_label(value: Any) -> Any:
    """A level, a column's name or a row's label as a JSON value. What JSON lacks becomes [kind, arguments...]."""
    if value is pd.NA or value is pd.NaT:
        return ["missing"]
    if isinstance(value, datetime.datetime | np.datetime64):
        stamp = pd.Timestamp(value)
        return ["timestamp", stamp.isoformat(), None if stamp.tz is None else str(stamp.tz)]
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return ["timedelta", pd.Timedelta(value).isoformat()]
    if value is None or type(value) in (str, int, float, bool) or isinstance(value, np.generic):
        return value
    if isinstance(value, datetime.date):
        return ["date", value.isoformat()]
    if isinstance(value, pd.Period):
        return ["period", str(value), value.freqstr]
    if isinstance(value, pd.Interval):
        return ["interval", _pack_label(value.left), _pack_label(value.right), value.closed]
    if isinstance(value, tuple):
        return ["tuple", *map(_pack_label, value)]
    if isinstance(value, decimal.Decimal | bytes):
        return ["bytes", value.hex()] if isinstance(value, bytes) else ["decimal", str(value)]
    warn(f"Labels of type {type(value).__name__} are saved as their text. After loading, name them as strings.")
    return str(value)


def unpack_label(value: Any) -> Any:
    return _LABELS[value[0]](*value[1:]) if isinstance(value, list) else value


def _pack_values(values: pd.Series | pd.Index) -> dict[str, Any]:
    """A column as codes and categories, as one array, or as a list of labels, according to its dtype."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        array = values.array
        return {
            "codes": np.asarray(array.codes),
            "categories": _pack_values(array.categories),
            "ordered": array.ordered,
        }
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm":
        return {"array": values.to_numpy()}
    return {"labels": [_pack_label(value) for value in values], "object": values.dtype == object}


def unpack_values(packed: dict[str, Any]) -> pd.Index:
    """The values that `_pack_values` was given, as an Index."""
    if "codes" in packed:
        categories = unpack_values(packed["categories"])
        return pd.Index(pd.Categorical.from_codes(packed["codes"], categories, packed["ordered"]))
    if "array" in packed:
        return pd.Index(packed["array"])
    labels = [unpack_label(value) for value in packed["labels"]]
    return pd.Index(labels, dtype=object if packed["object"] else None, tupleize_cols=False)


def unpack_column(dtype: str, packed: dict[str, Any]) -> pd.Series:
    """The values in their `dtype`, such as Int64. If pandas cannot make that from its name, they stay as they are."""
    values = unpack_values(packed)
    column = pd.Series(values, dtype=values.dtype)
    if dtype != "str":  # which in pandas 2 would turn a missing value into text
        with suppress(TypeError, ValueError, NotImplementedError):
            column = column.astype(dtype)
    return column


def unpack_frame(packed: dict[str, Any]) -> pd.DataFrame:
    indexes = {name: unpack_values(values) for name, values in packed["columns"].items()}
    columns = {name: pd.Series(index, dtype=index.dtype) for name, index in indexes.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(packed["n_rows"]))


_LABELS: dict[str, Callable[..., Any]] = {
    "timestamp": lambda text, zone: pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone),
    "date": datetime.date.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": pd.Period,
    "interval": lambda left, right, closed: pd.Interval(unpack_label(left), unpack_label(right), closed),
    "decimal": decimal.Decimal,
    "bytes": bytes.fromhex,
    "tuple": lambda *items: tuple(map(unpack_label, items)),
    "missing": lambda: pd.NA,
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$tuple": tuple,
    "$dict": dict,
    "$label": unpack_label,
    "$index": unpack_values,
    "$series": lambda packed: unpack_column(*packed),
    "$frame": unpack_frame,
    "$note": lambda note: Note(note[0], note[1], quotes_user=note[2], amount=note[3], columns=note[4]),
}
