"""Join a table of texts with one of covariates. Either may be a folder of tables, as in ParlaMint."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from socembed._compute.files import existing
from socembed.design.table import column_key
from socembed.errors import InputError, UnknownNameError, counted, listing
from socembed.read.cell_types import cell_text, convert_columns
from socembed.read.formats import SUFFIXES, as_pandas, stored_table
from socembed.read.opening import files_in, zip_members
from socembed.read.options import ReadOptions

ABOUT = re.compile(r"(^|/)\d*(read_?me|licen[cs]e|codebook)[^/]*$", re.IGNORECASE)
_METADATA = re.compile(r"(?<![a-z])meta(data)?(?![a-z])(?P<language>[-_]en(?=\.))?[^/]*$", re.IGNORECASE)
_JOIN = "texts and their metadata"  # the topic of a note


def joined_tables(path: Path, metadata: Any, on: Any, options: ReadOptions) -> pd.DataFrame:
    """A row for each text, in their order. Several texts may share a row of the metadata, as a speaker's do."""
    if metadata is None or (isinstance(on, Mapping) and len(on) != 1) or isinstance(on, list | tuple):
        raise InputError("on= goes with metadata=, and takes one column's name; or two, as in on={'id': 'ID'}.")
    texts, typed, sep = _stacked(path, options, is_metadata=False)
    if isinstance(given := as_pandas(metadata), pd.DataFrame):
        about, about_typed, about_sep = given, True, ""
    else:
        plain = replace(options, header=None, skip=None, format=None, sep=None, sheet=None, shelf=None)
        about, about_typed, about_sep = _stacked(existing(metadata), plain, is_metadata=True)
    left, right = next(iter(on.items())) if isinstance(on, Mapping) else (on, on)
    left, right = _key_column(texts, left, "texts"), _key_column(about, right, "metadata")
    keys, listed = (
        table[name].map(lambda cell: cell_text(cell).strip() or None, na_action="ignore")
        for table, name in ((texts, left), (about, right))
    )

    is_copy = about.astype(str).duplicated()
    if len(repeated := listed[~is_copy].dropna().loc[lambda ids: ids.duplicated()].unique()):
        raise InputError(f"The metadata has {listing(repeated, 5)} more than once in {right!r}. Give each id one row.")
    is_matched = keys.isin(listed.dropna())
    if not is_matched.any():
        ours, theirs = listing(keys, 2), listing(listed, 2)
        raise InputError(f"No id of the texts ({ours}) is among the metadata's ({theirs}). Check on=.")
    counts = {
        "No metadata for {}, whose covariates are missing: {}.": keys[~is_matched],
        "No text for {} of the metadata, which were left out: {}.": listed[~listed.isin(keys.dropna())],
        "Counted once: {} of the metadata that repeated another: {}.": listed[is_copy],
        "The texts repeat an id in {}, which share their metadata: {}.": keys[keys.duplicated() & is_matched],
    }
    for message, ids in counts.items():
        if len(ids):
            tell = options.note if "repeat" in message else options.notice
            tell(message.format(counted(len(ids), "row"), listing(ids.unique(), 3)), _JOIN, counted(len(ids), "row"))
    kept = (listed.notna() & ~is_copy).to_numpy()
    if not is_matched.all():  # beside a missing value, a long id would be rounded
        about = about.astype({name: object for name, values in about.items() if values.dtype.kind in "iu"})
    rows = about[kept].set_axis(listed[kept]).reindex(keys).reset_index(drop=True).drop(columns=right)
    rows = rows.rename(columns={name: f"{name}_metadata" for name in rows if name in texts})
    texts = texts.rename(columns={left: right}) if str(left).startswith("column_") else texts
    return convert_columns(side_by_side(texts, rows), options, typed and about_typed, sep or about_sep)


def side_by_side(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """The two tables must share no column name."""
    if shared := [name for name in more if name in table]:
        raise InputError(f"{listing(shared)} would be in the table twice, beside {listing(table)}. Rename it.")
    return table.join(more)


def _key_column(table: pd.DataFrame, name: Any, what: str) -> Any:
    """Without a header, it is the first, unless another is named."""
    found = [column for column in table if column_key(column) == column_key(name)]
    if not found and table.columns[0] != "column_1":
        raise UnknownNameError(
            f"on= names {name!r}, but the columns of the {what} are {listing(table)}. Name one for each side, as in "
            "on={'id': 'ID'}; or if the texts have no header, pass header=False."
        )
    return found[0] if found else "column_1"


def _stacked(path: Path, options: ReadOptions, is_metadata: bool) -> tuple[pd.DataFrame, bool, str]:
    """The `stored_table` of a file, or of a folder's tables. There, "meta" in a name tells metadata from texts."""
    if not path.is_dir() and len(zip_members(path)) <= 1:
        return stored_table(path, options)
    with files_in(path) as paths:
        tables = [name for name in paths if PurePosixPath(name).suffix.lower() in [*SUFFIXES, ".txt"]]
        tables = [name for name in tables if not ABOUT.search(name)]
        marks = {name: _METADATA.search(name) for name in tables}
        tables = [name for name in tables if bool(marks[name]) == is_metadata] or tables
        tables = [name for name in tables if not ((mark := marks[name]) and mark["language"])] or tables  # translations
        if not tables:
            raise InputError(f"{path.name!r} holds no tables. Name a table, or a folder of them.")
        parts = [stored_table(paths[name], options) for name in tables]
    for name, (part, _, _) in zip(tables, parts, strict=True):
        if set(part.columns) != set(parts[0][0].columns):
            raise InputError(
                f"{name!r} has the columns {listing(part, 4)}, and {tables[0]!r} has {listing(parts[0][0], 4)}. Keep "
                "one kind of table in a folder; if they have no header, pass header=False."
            )
    return pd.concat([part for part, _, _ in parts], ignore_index=True), all(part[1] for part in parts), parts[0][2]
