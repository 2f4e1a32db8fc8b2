"""Whatever the user gave as data, as a `Table`: a DataFrame, a file or a folder."""

import os
from typing import Any

import pandas as pd

from socembed.design.table import Table
from socembed.errors import InputError
from socembed.io.tables.folders import read_folder
from socembed.io.tables.formats import read_file
from socembed.io.tables.options import ReadOptions
from socembed.runtime.files import PathLike, existing

_NOTES = "socembed_notes"  # in `DataFrame.attrs`, the only place that the result of `read_corpus` has for them


def read_path(path: PathLike, options: ReadOptions, metadata: Any = None, pattern: str | None = None) -> Table:
    found = existing(path)
    if not found.is_dir() and (metadata is not None or pattern is not None):
        raise InputError(f"metadata= and pattern= are for a folder of texts, and {found.name!r} is a file. Drop them.")
    frame = read_folder(found, metadata, pattern, options) if found.is_dir() else read_file(found, options)
    return Table(frame, options.notes, options.doubts, options.shelf, from_file=True)


def as_frame(table: Table) -> pd.DataFrame:
    """The whole table for the user, with notes that `as_table` finds again."""
    table = table.using(table.frame.columns)
    table.frame.attrs[_NOTES] = table.notes
    return table.frame


def as_table(data: Any, formula: Any) -> Table:
    """From a path, the texts that the formula names go to a shelf as they are read."""
    if isinstance(data, str | os.PathLike):
        return read_path(data, ReadOptions.streaming(formula))
    if isinstance(data, pd.DataFrame):
        return Table(data, list(data.attrs.get(_NOTES, [])), from_file=_NOTES in data.attrs)
    if not isinstance(data, Table):
        raise InputError(
            f"data must be a pandas DataFrame with a row per document, or a path, not a {type(data).__name__}."
        )
    return data
