"""The ways in from files: tables of texts, and saved models."""

import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import pandas as pd

from socembed.corpus.reading.folders import read_folder
from socembed.corpus.reading.options import ReadOptions, column_key
from socembed.corpus.reading.shelf import Shelf
from socembed.corpus.reading.tables import read_file
from socembed.errors import InputError
from socembed.results import Results
from socembed.runtime.files import PathLike, existing
from socembed.storage import read_model

NOTES, SHELF = "socembed_notes", "socembed_shelf"  # in the `attrs` of a table that was read here


def read_corpus(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    quoted: bool | None = None,
    header: int | None = None,
    fill: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    na_values: Collection[Any] | Mapping[str, Any] = (),
    types: Mapping[str, str] | None = None,
    metadata: PathLike | pd.DataFrame | None = None,
    pattern: str | None = None,
) -> pd.DataFrame:
    """Read a table of texts, or a folder of them. Every argument overrides a guess; see docs/files.md.

    Parameters
    ----------
    path : str or Path
        Delimited text (also compressed), Excel, Parquet, JSON Lines, Stata, or a folder of .txt files.
    format : {"delimited", "excel", "parquet", "json", "stata"}, optional
    encoding, sep : str, optional
        Such as "cp1250" and ";".
    quoted : bool, optional
        False if quote marks are just text.
    header : int, optional
        The line that names the columns, counted from 1.
    fill : bool
        Take cells that are absent from the end of a row as empty.
    sheet : str or int, optional
        A spreadsheet's name, or its position from 0.
    decimal : {".", ","}, optional
    dayfirst : bool, optional
        Whether 01/02/1990 is in February.
    date_format : str, optional
        Such as "%Y%m%d" or "%d/%m/%y".
    na_values : list, or dict of lists by column
        What means missing, beside an empty cell.
    types : dict, optional
        "text", "number" or "date", by column.
    metadata : str, Path or DataFrame, optional
        For a folder: a table in which one column names the files. By default, the folder's only table.
    pattern : str, optional
        For a folder: the fields in the files' names, as in "{year}_{party}.txt", or a regular expression with
        named groups.

    Examples
    --------
    >>> _ = (folder / "speeches.csv").write_text("text;share;region\\nPeace, at last;0,5;NA")
    >>> read_corpus(folder / "speeches.csv").to_dict("records")
    [{'text': 'Peace, at last', 'share': 0.5, 'region': 'NA'}]
    """
    options = ReadOptions(
        format, encoding, sep, quoted, header, fill, sheet, decimal, dayfirst, date_format, na_values, types or {}
    )
    return read_path(path, options, metadata, pattern)


def read_path(path: PathLike, options: ReadOptions, metadata: Any = None, pattern: str | None = None) -> pd.DataFrame:
    found = existing(path)
    if not found.is_dir() and (metadata is not None or pattern is not None):
        raise InputError(f"metadata= and pattern= are for a folder of texts, and {found.name!r} is a file. Drop them.")
    table = read_folder(found, metadata, pattern, options) if found.is_dir() else read_file(found, options)
    table.attrs[NOTES] = options.notes
    if options.shelf is not None:
        table.attrs[SHELF] = options.shelf
    return table


def names_in(formula: Any, cluster: Hashable) -> dict[str, str]:
    """The names that may be columns, by `column_key`."""
    names = [name.strip("`") for name in re.findall(r"`[^`]*`|[\w.]+", str(formula))]
    return {column_key(name): name for name in [*names, *[str(cluster)] * (cluster is not None)]}


def options_for_fit(formula: Any, cluster: Hashable, **given: Any) -> ReadOptions:
    """Options that stream the texts to a shelf, and mind only the columns that the fit uses."""
    names = names_in(formula, cluster)
    return ReadOptions(**given, needed=None if "." in names else names, text=next(iter(names), None), shelf=Shelf())


def spelled_as_asked(table: pd.DataFrame, formula: Any, cluster: Hashable) -> pd.DataFrame:
    """Rename a file's columns that differ from the formula's only in case, spaces or underscores."""
    asked, keys = names_in(formula, cluster), [column_key(name) for name in table.columns]
    own = zip(table.columns, keys, strict=True)
    return table.rename(columns={name: asked[key] for name, key in own if key in asked and keys.count(key) == 1})


def load(path: PathLike) -> Results:
    """Open a file that `Results.save` wrote. No code from the file is run.

    Examples
    --------
    >>> res.save(folder / "recent.socembed")
    >>> load(folder / "recent.socembed").nobs
    60
    """
    return Results(*read_model(path))
