"""Find the header among rows of cells, and make a table of strings."""

import re
from collections import Counter
from typing import NamedTuple

import pandas as pd

from socembed.errors import InputError, counted, listing
from socembed.io.tables.options import ReadOptions
from socembed.text.originals import EXCEL_CELL

_TITLE_ROWS = 30


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def looks_like_names(self) -> bool:
        """Whether the row has several filled cells, all short, with letters, and not ending like a sentence."""
        named = [cell for cell in self.cells if cell]
        return len(named) > 1 and all(
            len(c.split()) <= 6 and re.search(r"[^\W\d]", c) and c[-1] not in ".:!" for c in named
        )


def find_header(rows: list[Row]) -> int:
    """The header's index in `rows`: the first row that names all columns in use, or else most of them.

    The first column may lack a name, as R and pandas leave it blank.
    """
    filled = [{i for i, cell in enumerate(row.cells) if cell} for row in rows[: 10 * _TITLE_ROWS]]
    uses = Counter(i for columns in filled for i in columns)
    used = {i for i, count in uses.items() if count >= max(uses.values()) / 2}
    most = next((i for i, own in enumerate(filled[:_TITLE_ROWS]) if len(own & used) > len(used) / 2), 0)
    for i, own in enumerate(filled[:_TITLE_ROWS]):
        if own >= used - {min(used)} and (rows[i].looks_like_names or (i == 0 and len(used) <= 2 and own != {0})):
            # A row of names that leaves some blank still beats a later row of short values.
            is_rival = most < i and rows[most].looks_like_names and len(rows[most].cells) == len(rows[i].cells)
            return most if is_rival else i
    return most


def string_table(rows: list[Row], name: str, options: ReadOptions) -> pd.DataFrame:
    """A table of the rows under the header, as strings. Rows of the wrong width raise an error."""
    if options.header is not None and options.header not in {row.line for row in rows}:
        raise InputError(f"header={options.header} is not a line of {name!r} on which a row begins. Count from 1.")
    if len(rows) < 2:
        raise InputError(f"{name!r} has no rows under a header. Check that it is the right file.")
    position = find_header(rows) if options.header is None else [row.line for row in rows].index(options.header)
    header, body = rows[position], rows[position + 1 :]
    if position > 0 and options.header is None:
        options.notice(
            f"Took line {header.line} of {name!r} as the header, and skipped {counted(position, 'row')} above it. "
            "If that is wrong, pass header= to read_corpus()."
        )
    width = len(header.cells)
    named = max(i for i, cell in enumerate(header.cells) if cell) + 1
    for row in body:
        if any(row.cells[width:]) or (len(row.cells) < named and not options.fill):
            remedy = "pass fill=True if cells are missing at its end"
            if len(row.cells) > width:
                remedy = "quote texts that hold the separator"
            raise InputError(
                f"Line {row.line:,} of {name!r} has {counted(len(row.cells), 'cell')}, and the header (line "
                f"{header.line}) has {width}. Mend that line, or {remedy}. In read_corpus(), sep= and header= "
                "override the guesses."
            )
    if repeats := sum(row.cells == header.cells for row in body):
        options.notice(f"Skipped {counted(repeats, 'row')} of {name!r} that repeated the header.")
    padded = [(row.cells + [""] * width)[:width] for row in body if row.cells != header.cells]
    table = pd.DataFrame(padded, columns=range(width), dtype=object)
    kept = [i for i, cell in enumerate(header.cells) if cell or table[i].any()]
    table = table[kept].set_axis([header.cells[i] or f"column_{i + 1}" for i in kept], axis=1)
    if cut := sum(len(cell) == EXCEL_CELL for row in body for cell in row.cells):
        options.notice(f"{name!r} has {counted(cut, 'cell')} of {EXCEL_CELL:,} characters, where Excel cuts texts off.")
    return table


def clean_names(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table with single spaces in its column names, which must then be distinct."""
    names = pd.Index([" ".join(str(column).split()) for column in table.columns])
    if names.has_duplicates:
        raise InputError(
            f"{name!r} has several columns named {listing(names[names.duplicated()].unique())}. Rename them."
        )
    return table.set_axis(names, axis=1)
