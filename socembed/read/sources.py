"""Whatever the user gave as data, as a `InputTable`: a table in memory, a file or a folder."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from socembed._compute.files import PathLike, existing
from socembed.design.table import InputTable
from socembed.errors import InputError
from socembed.read.cell_types import convert_columns, without_errors
from socembed.read.folders import read_folder
from socembed.read.formats import read_file
from socembed.read.listings import files_in, is_zipped_folder
from socembed.read.memory import as_pandas
from socembed.read.options import ReadOptions
from socembed.text.tokenizer import DEFAULT, EARLIER_RULES

_NOTES = "socembed_notes"  # in `DataFrame.attrs`, the only place that the result of `read_corpus` has for them


def read_path(path: PathLike, options: ReadOptions, metadata: Any = None, pattern: str | None = None) -> InputTable:
    frame = _read(existing(path), options, metadata, pattern)
    if options.date_format is not None and not any(dtype.kind == "M" for dtype in frame.dtypes):
        options.notice(
            f"No column has dates that all fit date_format={options.date_format!r}. To see which values do not, "
            "give the column as 'date' in types=."
        )
    return InputTable(frame, options.notes, options.doubts, options.shelf, from_file=True)


def _read(path: Path, options: ReadOptions, metadata: Any, pattern: str | None) -> pd.DataFrame:
    wants_folder = metadata is not None or pattern is not None
    if path.is_dir() or is_zipped_folder(path, wants_folder):
        if isinstance(metadata, str) and path.is_dir() and (path / metadata).exists():
            metadata = path / metadata
        with files_in(path) as paths:
            return read_folder(paths, path.resolve().name, metadata, pattern, options)
    if wants_folder:
        raise InputError(f"metadata= and pattern= are for a folder of texts, and {path.name!r} is a file. Drop them.")
    return read_file(path, options)


def as_frame(table: InputTable) -> pd.DataFrame:
    """The whole table for the user, with notes that `as_table` finds again."""
    table = table.using(table.frame.columns)
    table.frame.attrs[_NOTES] = table.notes
    return table.frame


def as_table(data: Any, formula: Any, rules: str = DEFAULT) -> InputTable:
    """From a path, the texts that the formula names go to a shelf as they are read.

    `rules` are those of a saved model or a checkpoint. Under the earlier ones, a cell such as #N/A is a level.
    """
    options = ReadOptions(keep_errors=rules in EARLIER_RULES)
    if isinstance(data, str | os.PathLike):
        return read_path(data, ReadOptions.streaming(formula, keep_errors=options.keep_errors))
    if isinstance(data, pd.DataFrame):
        frame = without_errors(data, options)
        return InputTable(frame, list(data.attrs.get(_NOTES, [])), options.doubts, from_file=_NOTES in data.attrs)
    if isinstance(data, InputTable):
        return data
    if not isinstance(frame := as_pandas(data), pd.DataFrame):
        raise InputError(
            "data must be a table with a row per document (a pandas or polars DataFrame, a pyarrow table, a dict of "
            f"lists or a list of dicts) or a path, not a {type(data).__name__}."
        )
    return InputTable(convert_columns(frame, options, typed=True), options.notes, options.doubts)
