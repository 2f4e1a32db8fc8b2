"""Take the tables of other libraries, and those made of lists and dicts."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from socembed.errors import InputError
from socembed.read.arrow import arrow_frame
from socembed.read.grid import check_distinct
from socembed.read.records import columns_frame, records_frame


def as_pandas(data: Any) -> Any:
    """A polars or pyarrow table, a dict of lists or a list of dicts as a DataFrame. Anything else is returned as is."""
    if isinstance(data, pd.DataFrame | pd.Series | str) or data is None:
        return data
    try:
        if isinstance(data, Mapping):
            return columns_frame(data, "the data")
        if isinstance(data, list | tuple):
            return records_frame(data) if data and all(isinstance(row, Mapping) for row in data) else data
        return _from_library(data)
    except InputError:
        raise
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"This {type(data).__name__} cannot be made a table ({error}). Give each column a plain value per row."
        ) from error


def _from_library(data: Any) -> Any:
    import narwhals
    import pyarrow

    if isinstance(data, pyarrow.RecordBatch | pyarrow.RecordBatchReader):
        data = pyarrow.table(data)
    if isinstance(data, pyarrow.Table):
        check_distinct(data.column_names, "The table")
        return arrow_frame(data)
    table = narwhals.from_native(data, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if not isinstance(table, narwhals.DataFrame):
        return data
    # polars keeps categories in the order in which it met them, which must not choose the reference level.
    return arrow_frame(table.with_columns(narwhals.selectors.categorical().cast(narwhals.String)).to_arrow())
