"""Read one file as a table, whatever its format."""

import io
import re
import zipfile
from pathlib import Path
from typing import IO

import pandas as pd

from socembed._compute.files import inner_suffix, unpacked
from socembed.errors import InputError, counted, listing
from socembed.read.arrow import feather_table, parquet_table
from socembed.read.cell_types import cell_text, convert_columns
from socembed.read.decoding import TextFile, guess_notice
from socembed.read.delimited import split_rows
from socembed.read.grid import Row, clean_names, string_table
from socembed.read.libraries import read_as
from socembed.read.options import FORMATS, ReadOptions
from socembed.read.packages import r_table, spss_table, stata_table
from socembed.read.records import json_table

SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".feather", ".arrow"], "feather"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".sav", ".zsav"], "spss"),
    **dict.fromkeys([".rds", ".rdata", ".rda"], "r"),
    ".dta": "stata",
}
_SIGNATURES = {
    **dict.fromkeys([b"PK\3\4", b"\xd0\xcf\x11\xe0"], "excel"),
    **dict.fromkeys([b"$FL2@(#)", b"$FL3@(#)"], "spss"),
    **dict.fromkeys([b"RDX2\nX\n", b"RDX3\nX\n", b"X\n\0\0\0\2", b"X\n\0\0\0\3"], "r"),
    b"PAR1": "parquet",
    b"ARROW1\0\0": "feather",
    b"<stata_dta>": "stata",
}
_TYPED = {"parquet": parquet_table, "feather": feather_table, "stata": stata_table, "spss": spss_table, "r": r_table}
_EXPORT = f"Export it as CSV or Parquet; the formats are {listing(FORMATS)}."
_REMEDIES = {
    **dict.fromkeys([".sas7bdat", ".por", ".pkl", ".pickle", ".qs", ".fst", ".numbers"], _EXPORT),
    **dict.fromkeys([".pdf", ".docx"], "It is one document: name the folder that holds it and the others."),
    **dict.fromkeys([".doc", ".rtf", ".odt"], "Save it and the other documents as .docx, and name their folder."),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "Unpack it, and name the table or the folder."),
}


def read_file(path: Path, options: ReadOptions) -> pd.DataFrame:
    """The file's table, with typed columns.

    The format is that in `options`, or else what its first bytes or its suffix say.
    """
    suffix, name = inner_suffix(path), path.name
    if suffix in _REMEDIES and options.format is None:
        raise InputError(f"Cannot read {name!r}, a {suffix} file, as a table. {_REMEDIES[suffix]}")
    with unpacked(path) as file:
        head = file.read(max(map(len, _SIGNATURES)))
    signed = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    kind, sep = options.format or signed or SUFFIXES.get(suffix, "delimited"), ""
    if options.skip and kind not in ("delimited", "excel"):
        raise InputError(f"skip= is for delimited text and spreadsheets, and {name!r} is {kind}. Leave it out.")
    if kind in ("delimited", "json"):
        lines = TextFile(path, name, options.encoding)
        if lines.guessed:
            options.notice(guess_notice(repr(name)))
        if kind == "json":
            with read_as(kind, name):
                table = json_table("".join(lines), name, options)
        else:
            rows, sep = split_rows(lines, name, options)
            table = string_table(rows, name, options)
            if options.shelf is not None:  # long cells were shelved before the header was known
                table = table.rename(columns=options.shelf.get)
    else:
        table = _binary_table(path, kind, options)
    return convert_columns(clean_names(table, name), options, typed=kind in _TYPED, sep=sep)


def _binary_table(path: Path, kind: str, options: ReadOptions) -> pd.DataFrame:
    with unpacked(path) as packed:
        file = packed if isinstance(packed, io.BufferedReader) else io.BytesIO(packed.read())  # readers jump about
        if kind == "excel":
            return string_table(_sheet_rows(file, path.name, options), path.name, options)
        with read_as(kind, path.name):
            return _TYPED[kind](file, path.name, options)


def _sheet_rows(file: IO[bytes], name: str, options: ReadOptions) -> list[Row]:
    """The rows that are not empty, as text, of the sheet in `options` or the only one with content."""
    from python_calamine import CalamineWorkbook

    with read_as("excel", name):
        book = CalamineWorkbook.from_filelike(file if options.keep_errors else _with_errors_as_text(file))
        sheets = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    with_content = [title for title, rows in sheets.items() if rows] or list(sheets)[:1]
    sheet = sheets[options.chosen(list(sheets), with_content, name, "sheets")]
    texts = ([cell_text(cell).replace("\r\n", "\n").strip() for cell in cells] for cells in sheet)
    rows = [Row(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
    if blank := len(sheet[rows[0].line - 1 :]) - len(rows) if rows else 0:
        # In the formats other than .xlsx, a row of errors cannot be told from an empty one.
        options.notes.append(f"Skipped {counted(blank, 'row')} of {name!r} in which no cell has a value.")
    return rows


def _with_errors_as_text(file: IO[bytes]) -> IO[bytes]:
    """The workbook, with an .xlsx file's error cells marked as text. calamine would give them as empty cells."""
    if not zipfile.is_zipfile(file):
        file.seek(0)
        return file
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                content = re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', content)
            target.writestr(member, content)
    copy.seek(0)
    return copy
