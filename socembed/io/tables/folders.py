"""Read a folder of text files, with covariates from a table or from the files' names."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from socembed.errors import InputError, counted, listing
from socembed.io.decoding import TextFile, guess_notice
from socembed.io.tables.cell_types import convert_columns
from socembed.io.tables.formats import SUFFIXES, read_file
from socembed.io.tables.options import ReadOptions
from socembed.runtime.files import existing, reading

_EXAMPLE = "{year}_{party}.txt"
_TEXT = re.compile(r"\.(txt|text|md)(\.(gz|bz2|xz))?$", re.IGNORECASE)


def read_folder(folder: Path, metadata: Any, pattern: str | None, options: ReadOptions) -> pd.DataFrame:
    """A table with a row per text file: the columns `file`, `text`, and the covariates."""
    with reading(folder):
        files = [path for path in folder.rglob("*") if path.is_file()]
    paths = {unicodedata.normalize("NFC", path.relative_to(folder).as_posix()): path for path in files}
    paths = {name: path for name, path in sorted(paths.items()) if not re.search(r"(^|/)(\.|~\$|__MACOSX)", name)}
    tables = [name for name, path in paths.items() if path.suffix.lower() in SUFFIXES]
    if metadata is None and pattern is None and tables:
        if len(tables) > 1:
            shown = listing(tables, 5)
            raise InputError(f"{folder.name!r} holds the tables {shown}. Name one with metadata= in read_corpus().")
        metadata = paths[tables[0]]
    if metadata is not None and not isinstance(metadata, pd.DataFrame):
        source = existing(folder / metadata if isinstance(metadata, str) and (folder / metadata).exists() else metadata)
        paths = {name: path for name, path in paths.items() if not path.samefile(source)}
        metadata = read_file(source, replace(options, shelf=None))
    names = [name for name in paths if _TEXT.search(name)]
    if not names:
        raise InputError(
            f"{str(folder)!r} has no .txt files. Name a folder of texts, or a table with a column of them."
        )
    if others := [name for name in paths if not _TEXT.search(name)]:
        options.notice(f"Skipped {counted(len(others), 'file')} that are not .txt: {listing(others, 3)}.")

    table = pd.DataFrame({"file": names, "text": _texts(names, paths, options)})
    if pattern is not None:
        own = options if metadata is None else replace(options, types={}, na_values=())
        table = _joined(table, convert_columns(_fields(names, pattern), own, typed=False))
    return table if metadata is None else _with_metadata(table, metadata, options)


def _texts(names: list[str], paths: dict[str, Path], options: ReadOptions) -> list[str]:
    """Each named file's decoded text, or its ticket if `options` has a shelf for texts."""
    files = {name: TextFile(paths[name], name, options.encoding) for name in names}
    if guessed := [name for name, file in files.items() if file.guessed]:
        options.notice(guess_notice(listing(guessed, 3)))
    texts = map("".join, files.values())
    return list(texts if options.shelf is None else map(options.shelf.put, texts))


def _fields(names: list[str], pattern: str) -> pd.DataFrame:
    """A row per file name and a column of strings per field of `pattern`, a template or a regular expression."""
    source = pattern
    if "(?P<" not in pattern:
        parts = re.split(r"\{(\w+)\}", _TEXT.sub("", pattern))
        source = "".join(f"(?P<{part}>[^/]+?)" if i % 2 else re.escape(part) for i, part in enumerate(parts))
    try:
        expression = re.compile(f"(?:.*/)??(?:{source})")
    except re.error as error:
        raise InputError(f"pattern={pattern!r} cannot be used ({error}). Write one like {_EXAMPLE!r}.") from error
    found = {name: expression.fullmatch(_TEXT.sub("", name)) or expression.fullmatch(name) for name in names}
    odd = [name for name, match in found.items() if match is None]
    if odd or not expression.groupindex:
        shown = listing(odd or names, 3)
        raise InputError(f"pattern={pattern!r} finds no fields in {shown}. Write one like {_EXAMPLE!r}.")
    return pd.DataFrame([match.groupdict() for match in found.values() if match], dtype=object)


def _with_metadata(table: pd.DataFrame, metadata: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """The table joined to `metadata` by the column that names most files, with or without folders and suffix."""
    files = table["file"].map(_key)
    candidates = []
    for keys in (files, files.map(lambda key: PurePosixPath(key).name)):
        for column, values in metadata.items():
            own = values.astype(str).map(_key, na_action="ignore")
            candidates.append((keys.isin(own).sum(), column, keys, own))
    matched, column, keys, own = max(candidates, key=lambda candidate: candidate[0])
    if matched == 0:
        raise InputError(f"No column of the metadata names a file, such as {table['file'][0]!r}. Add a column 'file'.")
    for side, what in ((own.dropna(), f"Column {column!r} of the metadata"), (keys, "The folder")):
        if repeated := side[side.duplicated()].tolist():
            raise InputError(f"{what} has {listing(repeated, 3)} more than once. Give each file one row.")
    if bare := table["file"][~keys.isin(own)].tolist():
        n_files = counted(len(bare), "file")
        options.notice(f"No metadata for {n_files}, whose covariates are missing: {listing(bare, 3)}.")
    if lost := metadata[column][~own.isin(keys)].tolist():
        n_rows = counted(len(lost), "row")
        options.notice(f"No file for {n_rows} of the metadata, which were left out: {listing(lost, 3)}.")
    rows = metadata.set_axis(own)[own.notna().to_numpy()].reindex(keys).reset_index(drop=True)
    return _joined(table, rows.drop(columns="file") if column == "file" else rows)


def _key(name: str) -> str:
    """A file's name in a form for matching: no suffix, case or difference of slashes."""
    return _TEXT.sub("", unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./")).casefold()


def _joined(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """The two tables side by side. They must share no column name."""
    if shared := [name for name in more if name in table]:
        raise InputError(
            f"{listing(shared)} would be in the table twice, as it has {listing(table)} already. Rename it."
        )
    return table.join(more)
