"""Read a folder or a zip file of documents, with covariates from a table or from the files' names."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from socembed._compute.files import existing
from socembed.errors import InputError, counted, listing
from socembed.read.arrow import parts_table
from socembed.read.cell_types import convert_columns
from socembed.read.decoding import TextFile, guess_notice
from socembed.read.documents import pdf_text, word_text
from socembed.read.formats import SUFFIXES, read_file
from socembed.read.grid import clean_names
from socembed.read.memory import as_pandas
from socembed.read.options import ReadOptions

_EXAMPLE = "{year}_{party}.txt"
_PLAIN = re.compile(r"\.(txt|text|md)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_TEXT = re.compile(rf"{_PLAIN.pattern}|\.(docx|pdf)$", re.IGNORECASE)
_UNREAD = re.compile(r"\.(doc|rtf|odt|html?)$", re.IGNORECASE)  # documents, though no library here reads them
_ABOUT = re.compile(r"(^|/)(read_?me|licen[cs]e|codebook)[^/]*$", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"(^|/)_")  # as Spark's _SUCCESS and _temporary, beside Parquet parts


def read_folder(
    paths: dict[str, Path], title: str, metadata: Any, pattern: str | None, options: ReadOptions
) -> pd.DataFrame:
    """A table with a row per document: the columns `file`, `text`, and the covariates.

    `paths` has the files by their names within the folder. One without documents may hold a table, or its parts.
    """
    tables = [name for name in paths if PurePosixPath(name).suffix.lower() in SUFFIXES]
    if metadata is None and pattern is None and tables:
        if all(_ABOUT.search(name) for name in paths if _TEXT.search(name) or _UNREAD.search(name)):
            return _only_table(paths, tables, title, options)
        # An R workspace or another export may lie beside the table that was always meant.
        tables = [name for name in tables if _format(name) not in ("r", "spss", "feather")] or tables
        if len(tables) > 1:
            shown = listing(tables, 5)
            raise InputError(f"{title!r} holds the tables {shown}. Name one with metadata= in read_corpus().")
        metadata = paths[tables[0]]
    if metadata is not None and not isinstance(metadata := as_pandas(metadata), pd.DataFrame):
        source = paths[metadata] if isinstance(metadata, str) and metadata in paths else existing(metadata)
        paths = {name: path for name, path in paths.items() if not path.samefile(source)}
        metadata = read_file(source, replace(options, shelf=None))
    names = _documents(list(paths), metadata, pattern)
    if not names:
        found = f", only {listing(paths, 3)}" if paths else ""
        raise InputError(
            f"{title!r} has no .txt files, nor .docx or .pdf{found}. Name a folder of texts, or a table with a "
            "column of them."
        )
    if others := sorted(paths.keys() - set(names)):
        options.notice(
            f"Skipped {counted(len(others), 'file')} that are not .txt, .docx or .pdf, or that only accompany the "
            f"texts: {listing(others, 3)}."
        )

    table = pd.DataFrame({"file": names, "text": _texts(names, paths, options)})
    if pattern is not None:
        own = options if metadata is None else replace(options, types={}, na_values=())
        table = _joined(table, convert_columns(_fields(names, pattern), own, typed=False))
    return table if metadata is None else _with_metadata(table, metadata, options)


def _format(name: str) -> str:
    return SUFFIXES[PurePosixPath(name).suffix.lower()]


def _only_table(paths: dict[str, Path], tables: list[str], title: str, options: ReadOptions) -> pd.DataFrame:
    """The table of a folder that has no documents: its Parquet parts, or its one table."""
    parts = [name for name in tables if _format(name) == "parquet" and not _BOOKKEEPING.search(name)]
    if not parts and len(tables) > 1:
        raise InputError(f"{title!r} has no .txt files, and holds the tables {listing(tables, 5)}. Name one of them.")
    if others := [name for name in paths if name not in (parts or tables) and not _BOOKKEEPING.search(name)]:
        options.notice(f"Skipped {counted(len(others), 'file')} beside the table in {title!r}: {listing(others, 3)}.")
    if not parts:
        return read_file(paths[tables[0]], options)
    table = parts_table({name: paths[name] for name in parts}, options)
    return convert_columns(clean_names(table, title), options, typed=True)


def _documents(names: list[str], metadata: pd.DataFrame | None, pattern: str | None) -> list[str]:
    """The names of the documents. One that is there in several formats is read once: as plain text, or else Word's.

    Beside plain texts, a Word or PDF file that the metadata or the pattern does not know is taken for a codebook.
    """
    chosen = {name for name in names if _PLAIN.search(name)}
    others = [name for name in names if _TEXT.search(name) and name not in chosen]
    if others and any(not _ABOUT.search(name) for name in chosen):
        if pattern is not None:
            others = [name for name in others if _match(_expression(pattern), name)]
        if metadata is not None:
            known = {_key(str(cell)) for cell in metadata.to_numpy(object).ravel()}
            others = [name for name in others if known & {_key(name), _key(PurePosixPath(name).name)}]
    elif others:
        chosen = set()
    for suffix in (".docx", ".pdf"):
        taken = set(map(_identity, chosen))
        chosen |= {name for name in others if name.lower().endswith(suffix) and _identity(name) not in taken}
    return [name for name in names if name in chosen]


def _identity(name: str) -> str:
    """Equal for one document in several formats, such as txt/a.txt and pdf/a.pdf."""
    return re.sub(r"(^|/)(txt|text|docx|word|pdf)s?/", r"\1", _key(name))


def _texts(names: list[str], paths: dict[str, Path], options: ReadOptions) -> list[str | None]:
    """Each named file's text, or its ticket if `options` has a shelf for texts. A PDF without text has None."""
    texts: list[str | None] = []
    guessed, scanned_pages = [], {}
    for name in names:
        text: str | None
        if name.lower().endswith(".docx"):
            text = word_text(paths[name], name)
        elif name.lower().endswith(".pdf"):
            text, scanned_pages[name] = pdf_text(paths[name], name)
            text = text or None
        else:
            file = TextFile(paths[name], name, options.encoding)
            text = "".join(file)
            guessed += [name] if file.guessed else []
        texts.append(text if options.shelf is None else options.shelf.put(text))
    if guessed:
        options.notice(guess_notice(listing(guessed, 3)))
    remedy = "Recognise the text with an OCR program, such as OCRmyPDF."
    if scans := [name for name, text in zip(names, texts, strict=True) if text is None]:
        found = f"Found no text in {counted(len(scans), 'PDF file')}, probably scanned: {listing(scans, 5)}."
        if len(scans) == len(names):
            raise InputError(f"{found} {remedy}")
        options.notice(f"{found} Their texts are missing. {remedy}")
    if partly := {name: count for name, count in scanned_pages.items() if count and name not in scans}:
        pages = counted(sum(partly.values()), "page")
        options.notice(f"Found an image and no text on {pages} of {listing(partly, 5)}. If scanned: {remedy}")
    return texts


def _expression(pattern: str) -> re.Pattern[str]:
    """The regular expression for `pattern`, which is one already, or a template."""
    source = pattern
    if "(?P<" not in pattern:
        parts = re.split(r"\{(\w+)\}", _TEXT.sub("", pattern))
        source = "".join(f"(?P<{part}>[^/]+?)" if i % 2 else re.escape(part) for i, part in enumerate(parts))
    try:
        return re.compile(f"(?:.*/)??(?:{source})")
    except re.error as error:
        raise InputError(f"pattern={pattern!r} cannot be used ({error}). Write one like {_EXAMPLE!r}.") from error


def _match(expression: re.Pattern[str], name: str) -> re.Match[str] | None:
    return expression.fullmatch(_TEXT.sub("", name)) or expression.fullmatch(name)


def _fields(names: list[str], pattern: str) -> pd.DataFrame:
    """A row per file name and a column of strings per field of `pattern`."""
    expression = _expression(pattern)
    found = {name: _match(expression, name) for name in names}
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
    if bare:  # beside a missing value, a long id would be rounded
        ids = [name for name, values in metadata.items() if values.dtype.kind in "iu" and values.abs().max() > 2**53]
        metadata = metadata.astype(dict.fromkeys(ids, str))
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
