"""Whatever the user gave as data, as an `InputTable`: a table in memory, a file, or a folder or zip file.

A folder holds documents, with covariates from a table or from the files' names; or a table, or its Parquet parts.
"""

import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pandas as pd

from socembed._compute.files import PathLike, existing
from socembed.design.table import InputTable
from socembed.errors import InputError, counted, from_extra, listing
from socembed.read.cell_types import MISSING, convert_columns, without_errors
from socembed.read.formats import SUFFIXES, as_pandas, clean_names, parquet_table, read_file
from socembed.read.joining import ABOUT, joined_tables, side_by_side
from socembed.read.markup import CONLLU, IF_LOCKED, XML, check_is_plain, word_text
from socembed.read.opening import TextFile, files_in, guessed_encoding, read_as, unpacked, zip_members
from socembed.read.options import ReadOptions
from socembed.text.tokenizer import DEFAULT, Rules

_NOTES = "socembed_notes"  # in `DataFrame.attrs`, the only place that the result of `read_corpus` has for them
_RECIPES = {".xml": XML, ".tei": XML, ".conllu": CONLLU, ".conll": CONLLU}
_EXAMPLE = "{year}_{party}.txt"
_PLAIN = re.compile(r"\.(txt|text|md)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_TEXT = re.compile(rf"{_PLAIN.pattern}|\.(docx|pdf)$", re.IGNORECASE)
_UNREAD = re.compile(r"\.(doc|rtf|odt|html?)$", re.IGNORECASE)  # documents, though no library here reads them
_BOOKKEEPING = re.compile(r"(^|/)_")  # as Spark's _SUCCESS and _temporary, beside Parquet parts
_JOIN = "files and their metadata"  # the topic of a note
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def as_table(data: Any, formula: Any, rules: Rules = DEFAULT) -> InputTable:
    """From a path, the texts that the formula names go to a shelf as they are read."""
    options = ReadOptions.streaming(formula, **as_fitted(rules))
    if isinstance(data, str | os.PathLike):
        return read_path(data, options)
    options = replace(options, shelf=None)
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


def as_fitted(rules: Rules) -> dict[str, Any]:
    """The `ReadOptions` that give the cells as a model with these rules read them."""
    return {"keep_errors": not rules.tidies_cells, "keep_dashes": not rules.folds}


def as_frame(table: InputTable) -> pd.DataFrame:
    """The whole table for the user, with notes that `as_table` finds again."""
    table = table.using(table.frame.columns)
    table.frame.attrs[_NOTES] = table.notes
    return table.frame


def read_path(
    path: PathLike, options: ReadOptions, metadata: Any = None, pattern: str | None = None, on: Any = None
) -> InputTable:
    """The table of a file, a folder or a zip file. `metadata`, `pattern` and `on` are those of `read_corpus`."""
    path = existing(path)
    wants_folder = metadata is not None or pattern is not None
    members = [] if path.is_dir() else list(zip_members(path))
    has_documents = any(wants_folder or name.lower().endswith((".docx", ".pdf")) for name in members)
    is_folder = path.is_dir() or len(members) > 1 or has_documents
    if on is not None:
        frame = joined_tables(path, metadata, on, options)
    elif is_folder:
        if isinstance(metadata, str) and path.is_dir() and (path / metadata).exists():
            metadata = path / metadata
        with files_in(path) as paths:
            frame = _read_folder(paths, path.resolve().name, metadata, pattern, options)
    elif wants_folder:
        raise InputError(
            f"{path.name!r} is a table, so metadata= needs on=, the column of ids; and pattern= is for a folder."
        )
    else:
        frame = read_file(path, options)
    if options.date_format is not None and not any(dtype.kind == "M" for dtype in frame.dtypes):
        found = f"No column has dates that all fit date_format={options.date_format!r}."
        options.notice(f"{found} To see which values do not, give the column as 'date' in types=.", "dates")
    return InputTable(frame, options.notes, options.doubts, options.shelf, from_file=True)


def _read_folder(
    paths: dict[str, Path], title: str, metadata: Any, pattern: str | None, options: ReadOptions
) -> pd.DataFrame:
    """A table with a row per document: the columns `file`, `text`, and the covariates.

    `paths` has the files by their names within the folder. One without documents may hold a table, or its parts.
    """
    tables = [name for name in paths if PurePosixPath(name).suffix.lower() in SUFFIXES]
    if metadata is None and pattern is None and tables:
        if all(ABOUT.search(name) for name in paths if _TEXT.search(name) or _UNREAD.search(name)):
            return _only_table(paths, tables, title, options)
        # An R workspace or another export may lie beside the table that was always meant.
        tables = [name for name in tables if _format(name) not in ("r", "spss", "feather")] or tables
        if len(tables) > 1:
            raise InputError(
                f"{title!r} holds the tables {listing(tables, 5)}. Name one with metadata= in read_corpus(). If its "
                "texts are tables too, as ParlaMint's are, give the folder as metadata=, and the column of ids as on=."
            )
        metadata = paths[tables[0]]
    if metadata is not None and not isinstance(metadata := as_pandas(metadata), pd.DataFrame):
        if isinstance(metadata, str | os.PathLike) and os.path.isdir(metadata):
            raise InputError("metadata= is a folder of tables, so name the column of ids in on=.")
        source = paths[metadata] if isinstance(metadata, str) and metadata in paths else existing(metadata)
        paths = {name: path for name, path in paths.items() if not path.samefile(source)}
        metadata = read_file(source, replace(options, shelf=None))
    names = _documents(list(paths), metadata, pattern)
    if not names:
        found = f", only {listing(paths, 3)}" if paths else ""
        recipes = (_RECIPES[suffix] for name in paths if (suffix := PurePosixPath(name).suffix.lower()) in _RECIPES)
        remedy = next(recipes, "Name a folder of texts, or a table.")
        raise InputError(f"{title!r} has no .txt files, nor .docx or .pdf{found}. {remedy}")
    if others := sorted(paths.keys() - set(names)):
        files = counted(len(others), "file")
        found = f"Skipped {files} that are not .txt, .docx or .pdf, or that only accompany the texts"
        options.notice(f"{found}: {listing(others, 3)}.", "what was skipped", files)

    table = pd.DataFrame({"file": names, "text": _texts(names, paths, options)})
    if pattern is not None:
        for_fields = options if metadata is None else replace(options, types={}, na_values=())
        table = side_by_side(table, convert_columns(_fields(names, pattern), for_fields, typed=False))
    return table if metadata is None else _with_metadata(table, metadata, options)


def _format(name: str) -> str:
    return SUFFIXES[PurePosixPath(name).suffix.lower()]


def _only_table(paths: dict[str, Path], tables: list[str], title: str, options: ReadOptions) -> pd.DataFrame:
    """The table of a folder that has no documents: its Parquet parts, or its one table."""
    parts = [name for name in tables if _format(name) == "parquet" and not _BOOKKEEPING.search(name)]
    if not parts and len(tables) > 1:
        raise InputError(f"{title!r} has no .txt files, and holds the tables {listing(tables, 5)}. Name one of them.")
    if others := [name for name in paths if name not in (parts or tables) and not _BOOKKEEPING.search(name)]:
        files = counted(len(others), "file")
        message = f"Skipped {files} beside the table in {title!r}: {listing(others, 3)}."
        options.notice(message, "what was skipped", files)
    if not parts:
        return read_file(paths[tables[0]], options)
    table = _parts_table({name: paths[name] for name in parts}, options)
    return convert_columns(clean_names(table, title), options, typed=True)


def _parts_table(paths: dict[str, Path], options: ReadOptions) -> pd.DataFrame:
    """The rows of all parts, with part-2 before part-10. A folder such as year=1990 gives its rows that column."""
    parts, keys = {}, set()
    for name in sorted(paths, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name)):
        with unpacked(paths[name]) as file, read_as("parquet", name, "Write it again."):
            part = parquet_table(file, name, options)
        for key, is_partition, value in (unquote(folder).partition("=") for folder in PurePosixPath(name).parent.parts):
            if is_partition and key not in part:
                part[key] = pd.Series(None if value == _NO_PARTITION else value, part.index, object)
                keys.add(key)
        parts[name] = part
    table = pd.concat(parts.values(), ignore_index=True)
    if lacking := [name for name, part in parts.items() if len(part.columns) < len(table.columns)]:
        absent = listing(table.columns.difference(parts[lacking[0]].columns), 4)
        found = f"Some columns are missing in {counted(len(lacking), 'part')}"
        options.notice(f"{found}: {lacking[0]!r} lacks {absent}.", MISSING)
    for key in keys:
        if table[key].dropna().astype(str).str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
            table[key] = pd.to_numeric(table[key])
    return table


def _documents(names: list[str], metadata: pd.DataFrame | None, pattern: str | None) -> list[str]:
    """The names of the documents. One that is there in several formats is read once: as plain text, or else Word's.

    Beside plain texts, a Word or PDF file that the metadata or the pattern does not know is taken for a codebook.
    """
    chosen = {name for name in names if _PLAIN.search(name)}
    others = [name for name in names if _TEXT.search(name) and name not in chosen]
    if others and any(not ABOUT.search(name) for name in chosen):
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
            text, scanned_pages[name] = _pdf_text(paths[name], name)
            text = text or None
        else:
            file = TextFile(paths[name], name, options.encoding)
            text = "".join(file)
            guessed += [name] if file.guessed else []
        check_is_plain(text or "", name)
        texts.append(text if options.shelf is None else options.shelf.put(text))
    if guessed:
        options.notice(guessed_encoding(listing(guessed, 3)), "the encoding")
    remedy = "Recognise the text with an OCR program, such as OCRmyPDF."
    if scans := [name for name, text in zip(names, texts, strict=True) if text is None]:
        files = counted(len(scans), "PDF file")
        found = f"Found no text in {files}, probably scanned: {listing(scans, 5)}."
        if len(scans) == len(names):
            raise InputError(f"{found} {remedy}")
        options.notice(f"{found} Their texts are missing. {remedy}", "files without text", files)
    if partly := {name: count for name, count in scanned_pages.items() if count and name not in scans}:
        pages = counted(sum(partly.values()), "page")
        found = f"Found an image and no text on {pages} of {listing(partly, 5)}."
        options.notice(f"{found} If scanned: {remedy}", "files without text", pages)
    return texts


def _pdf_text(path: Path, name: str) -> tuple[str, int]:
    """The text, and the number of pages that have an image and no text, as a scan does."""
    pypdf = from_extra("pypdf", "files", f"Reading {name!r}")
    with read_as("a PDF", name, IF_LOCKED):
        pages = pypdf.PdfReader(path).pages
        texts = [page.extract_text().strip() for page in pages]
        scanned = sum(not text and len(page.images) > 0 for text, page in zip(texts, pages, strict=True))
    return "\n".join(filter(None, texts)), scanned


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
            listed = values.astype(str).map(_key, na_action="ignore")
            candidates.append((keys.isin(listed).sum(), column, keys, listed))
    matched, column, keys, listed = max(candidates, key=lambda candidate: candidate[0])
    if matched == 0:
        raise InputError(f"No column of the metadata names a file, such as {table['file'][0]!r}. Add a column 'file'.")
    for side, what in ((listed.dropna(), f"Column {column!r} of the metadata"), (keys, "The folder")):
        if repeated := side[side.duplicated()].tolist():
            raise InputError(f"{what} has {listing(repeated, 3)} more than once. Give each file one row.")
    if bare := table["file"][~keys.isin(listed)].tolist():
        n_files = counted(len(bare), "file")
        options.notice(f"No metadata for {n_files}, whose covariates are missing: {listing(bare, 3)}.", _JOIN, n_files)
    if lost := metadata[column][~listed.isin(keys)].tolist():
        n_rows = counted(len(lost), "row")
        options.notice(f"No file for {n_rows} of the metadata, which were left out: {listing(lost, 3)}.", _JOIN, n_rows)
    if bare:  # beside a missing value, a long id would be rounded
        ids = [name for name, values in metadata.items() if values.dtype.kind in "iu" and values.abs().max() > 2**53]
        metadata = metadata.astype(dict.fromkeys(ids, str))
    rows = metadata.set_axis(listed)[listed.notna().to_numpy()].reindex(keys).reset_index(drop=True)
    return side_by_side(table, rows.drop(columns="file") if column == "file" else rows)


def _key(name: str) -> str:
    """A file's name in a form for matching: no suffix, case or difference of slashes."""
    return _TEXT.sub("", unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./")).casefold()
