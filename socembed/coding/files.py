"""Coders' sheets, from their files or as they were given."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from socembed.design.table import column_key
from socembed.errors import InputError
from socembed.read.options import ReadOptions
from socembed.read.sources import read_path
from socembed.report.table import as_typed


def named_sheets(given: Any) -> dict[str, pd.DataFrame]:
    """Each coder's sheet, by its name in a dict, or that of its file, or else its place in the list."""
    if isinstance(given, Mapping) and given:
        return {str(name): read_sheet(sheet) for name, sheet in given.items()}
    listed = list(given) if isinstance(given, list | tuple) and given else [given]
    paths = [Path(sheet).resolve() for sheet in listed if isinstance(sheet, str | os.PathLike)]
    if len(set(paths)) < len(paths):
        raise InputError("label() was given one file twice, and it would agree with itself. Name each coder's once.")
    names = [path.stem for path in paths]
    if len(set(names)) < len(listed):
        names = [f"coder_{place + 1}" for place in range(len(listed))]
    return dict(zip(names, map(read_sheet, listed), strict=True))


def read_sheet(sheet: Any) -> pd.DataFrame:
    """A file's cells all come as they were typed, so that it can be written again."""
    if not isinstance(sheet, pd.DataFrame):
        if not isinstance(sheet, str | os.PathLike) or os.path.isdir(sheet):
            raise InputError(f"A sheet is a coded sample(), as a DataFrame or the path of a file, not {sheet!r:.60}.")
        columns = read_path(sheet, ReadOptions(fill=True, keep_errors=True)).frame.columns
        sheet = read_path(sheet, ReadOptions(fill=True, keep_errors=True, types=dict.fromkeys(columns, "text"))).frame
    if column_key(sheet.index.name) == "use" and "use" not in map(column_key, sheet.columns):
        sheet = sheet.reset_index()
    return sheet.astype(object).map(as_typed)
