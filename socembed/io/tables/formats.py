"""Read one file as a table, whatever its format."""

import datetime
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from socembed.design.table import column_key
from socembed.errors import InputError, SocembedError, listing
from socembed.io.decoding import TextFile, guess_notice
from socembed.io.tables.cell_types import convert_columns
from socembed.io.tables.delimited import split_rows
from socembed.io.tables.grid import Row, clean_names, string_table
from socembed.io.tables.options import FORMATS, ReadOptions
from socembed.runtime.files import inner_suffix, unpacked

SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    ".dta": "stata",
}
_SIGNATURES = {b"PAR1": "parquet", b"PK\3\4": "excel", b"\xd0\xcf\x11\xe0": "excel", b"<stata_dta>": "stata"}
_PARQUET_ROWS = 256
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_FOREIGN = (".rds", ".rdata", ".rda", ".sav", ".sas7bdat", ".pdf", ".doc", ".docx", ".pkl", ".pickle", ".feather")


def read_file(path: Path, options: ReadOptions) -> pd.DataFrame:
    """The file's table, with typed columns.

    The format is that in `options`, or else what its first bytes or its suffix say.
    """
    suffix, name = inner_suffix(path), path.name
    if suffix in _FOREIGN and options.format is None:
        raise InputError(
            f"Cannot read {suffix} files. Export {name!r} as CSV or Parquet; the formats are {listing(FORMATS)}."
        )
    with unpacked(path) as file:
        head = file.read(max(map(len, _SIGNATURES)))
    signed = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    kind, sep = options.format or signed or SUFFIXES.get(suffix, "delimited"), ""
    if kind in ("delimited", "json"):
        lines = TextFile(path, name, options.encoding)
        if lines.guessed:
            options.notice(guess_notice(repr(name)))
        if kind == "json":
            table = _json_table("".join(lines), name)
        else:
            rows, sep = split_rows(lines, name, options)
            table = string_table(rows, name, options)
            if options.shelf is not None:  # long cells were shelved before the header was known
                table = table.rename(columns=options.shelf.get)
    else:
        table = _binary_table(path, kind, options)
    return convert_columns(clean_names(table, name), options, typed=kind not in ("delimited", "excel"), sep=sep)


def _binary_table(path: Path, kind: str, options: ReadOptions) -> pd.DataFrame:
    """The table of an Excel, Parquet or Stata file. A named index becomes columns."""
    with unpacked(path) as packed:
        file = packed if isinstance(packed, io.BufferedReader) else io.BytesIO(packed.read())  # readers jump about
        if kind == "excel":
            return string_table(_sheet_rows(file, path.name, options), path.name, options)
        with _as(kind, path.name):
            table = _parquet_table(file, options) if kind == "parquet" else pd.read_stata(file)
    named = [level for level in table.index.names if level is not None and level not in table.columns]
    return table.reset_index(named) if named else table


def _parquet_table(file: IO[bytes], options: ReadOptions) -> pd.DataFrame:
    """The table of a Parquet file. With a shelf, the texts go there in batches, and the table holds tickets."""
    from pyarrow import parquet

    source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    names = source.schema_arrow.names
    texts = [name for name in names if column_key(name) == options.text]
    if options.shelf is None or len(texts) != 1:
        return pd.read_parquet(file)
    batches = source.iter_batches(_PARQUET_ROWS, columns=texts)
    tickets = [options.shelf.put(cell) for batch in batches for cell in batch[0].to_pylist()]
    others = [name for name in names if name not in texts]
    table = pd.read_parquet(file, columns=others) if others else pd.DataFrame(index=range(len(tickets)))
    table[texts[0]] = pd.Series(tickets, table.index, object)
    return table[[name for name in names if name in table]]


@contextmanager
def _as(kind: str, name: str) -> Iterator[None]:
    """Report a library's failure to read the file `name` as `kind` as an `InputError`."""
    try:
        yield
    except (SocembedError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(
            f"{name!r} cannot be read as {kind} ({error}). It may be cut short; if it is of another kind, pass format=."
        ) from error


def _sheet_rows(file: IO[bytes], name: str, options: ReadOptions) -> list[Row]:
    """The rows that are not empty, as text, of the sheet in `options` or the only one with content."""
    from python_calamine import CalamineWorkbook

    with _as("excel", name):
        book = CalamineWorkbook.from_filelike(file)
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    titles = [title for title, rows in sheets.items() if rows] or list(sheets)[:1]
    if options.sheet is not None:
        titles = [title for number, title in enumerate(sheets) if options.sheet in (title, number)]
    if len(titles) != 1:
        raise InputError(f"{name!r} has the sheets {listing(sheets)}. Name one of them with sheet= in read_corpus().")
    rows = (Row(line, [_as_text(cell) for cell in cells]) for line, cells in enumerate(sheets[titles[0]], 1))
    return [row for row in rows if any(row.cells)]


def _as_text(cell: Any) -> str:
    """A spreadsheet's cell as a string, so that typed and typed-in cells go through the same parser."""
    if isinstance(cell, float):
        digits = repr(cell) if "e" in repr(cell) else f"{cell!r}e0"  # with an exponent, 1.234 is not read as thousands
        return str(int(cell)) if cell.is_integer() else digits
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell).replace("\r\n", "\n").strip()


def _json_table(text: str, name: str) -> pd.DataFrame:
    """A table with a row per object. The text has an object per line, or one array of them."""
    decoder = json.JSONDecoder(strict=False)
    records, position = [], 0
    try:
        while following := _NOT_BLANK.search(text, position):
            value, position = decoder.raw_decode(text, following.start())
            records += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno:,} of {name!r} is not JSON ({error.msg}). Mend it; the file may be cut short."
        ) from error
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f'{name!r} must hold an object per document, such as {{"text": "...", "party": "Whig"}}.')
    return pd.json_normalize(records)
