"""pandas objects and users' labels as plain values and arrays, and back."""

import contextlib
import datetime
import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import warn

_READERS: dict[str, Callable[..., Any]] = {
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


def pack_label(value: Any) -> Any:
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
        return ["interval", pack_label(value.left), pack_label(value.right), value.closed]
    if isinstance(value, tuple):
        return ["tuple", *map(pack_label, value)]
    if isinstance(value, decimal.Decimal | bytes):
        return ["bytes", value.hex()] if isinstance(value, bytes) else ["decimal", str(value)]
    warn(f"Labels of type {type(value).__name__} are saved as their text. After loading, name them as strings.")
    return str(value)


def unpack_label(value: Any) -> Any:
    return _READERS[value[0]](*value[1:]) if isinstance(value, list) else value


def pack_values(values: pd.Series | pd.Index) -> dict[str, Any]:
    """A column as codes and categories, as one array, or as a list of labels, according to its dtype."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        array = values.array
        return {"codes": np.asarray(array.codes), "categories": pack_values(array.categories), "ordered": array.ordered}
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm":
        return {"array": values.to_numpy()}
    return {"labels": [pack_label(value) for value in values], "object": values.dtype == object}


def unpack_values(packed: dict[str, Any]) -> pd.Index:
    """The values that `pack_values` was given, as an Index."""
    if "codes" in packed:
        categories = unpack_values(packed["categories"])
        return pd.Index(pd.Categorical.from_codes(packed["codes"], categories, packed["ordered"]))
    if "array" in packed:
        return pd.Index(packed["array"])
    labels = [unpack_label(value) for value in packed["labels"]]
    return pd.Index(labels, dtype=object if packed["object"] else None, tupleize_cols=False)


def unpack_column(packed: dict[str, Any], dtype: str) -> pd.Series:
    """The values in their `dtype`, such as Int64. If pandas cannot make that from its name, they stay as they are."""
    values = unpack_values(packed)
    column = pd.Series(values, dtype=values.dtype)
    if dtype != "str":  # which in pandas 2 would turn a missing value into text
        with contextlib.suppress(TypeError, ValueError, NotImplementedError):
            column = column.astype(dtype)
    return column


def pack_frame(frame: pd.DataFrame) -> dict[str, Any]:
    """A table's number of rows and its packed columns. The index is not kept."""
    return {"n_rows": len(frame), "columns": {name: pack_values(values) for name, values in frame.items()}}


def unpack_frame(packed: dict[str, Any]) -> pd.DataFrame:
    indexes = {name: unpack_values(values) for name, values in packed["columns"].items()}
    columns = {name: pd.Series(index, dtype=index.dtype) for name, index in indexes.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(packed["n_rows"]))
