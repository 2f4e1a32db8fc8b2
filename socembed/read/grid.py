"""Find the header among rows of cells, and make a table of strings."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from socembed.errors import NA_SPELLINGS, InputError, counted, listing
from socembed.read.options import ReadOptions
from socembed.text.originals import EXCEL_CELL

_TITLE_ROWS = 30
_SAMPLE_ROWS = 300
_LETTER = re.compile(r"[^\W\d]")
_QUALTRICS_ID = re.compile(r'\{\s*"?ImportId"?\s*:')
_TOTALS = {"total", "totals", "grand total", "sum"}
# Cells of a second header: in Qualtrics' spreadsheets and older exports, and in SurveyMonkey's.
_SECOND_HEADER = {"Response ID", "ResponseID", "Start Date", "Open-Ended Response"}


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def looks_like_names(self) -> bool:
        """Whether the row has several filled cells, all short, with letters, and not ending like a sentence."""
        named = [cell for cell in self.cells if cell]
        return len(named) > 1 and all(len(c.split()) <= 6 and _LETTER.search(c) and c[-1] not in ".:!" for c in named)


def find_header(rows: list[Row]) -> int:
    """The header's index in `rows`: the first row that fills most columns, unless it proves to be a title.

    The first column may lack a name, as R and pandas leave it blank.
    """
    rows = rows[:_SAMPLE_ROWS]
    filled = [{i for i, cell in enumerate(row.cells) if cell} for row in rows]
    uses = Counter(i for columns in filled for i in columns)
    most_uses = max(uses.values(), default=0)
    used = {i for i, count in uses.items() if count >= most_uses / 2}
    needed = set(sorted(used)[1:])
    full = [i for i, own in enumerate(filled[:_TITLE_ROWS]) if own >= needed]
    if 0 in full and len(used) <= 2 and filled[0] != {0}:
        return 0
    first = next((i for i, own in enumerate(filled[:_TITLE_ROWS]) if len(own & used) > len(used) / 2), 0)
    if full and first not in full and rows[first].cells[0].endswith(":") and not _is_like_others(rows, full[0]):
        first = full[0]  # under a line such as "Source:,Hansard"
    later = next((i for i in full if rows[i].looks_like_names), first)
    if later <= first:
        return later
    same_width = len(rows[first].cells) == len(rows[later].cells)
    is_first_full = later == full[0]
    if _is_like_others(rows, later):
        return first
    if same_width and rows[first].looks_like_names:  # a header with blanks, or the names of groups of columns
        names_groups = is_first_full and heads_columns(rows, later) and "text" not in map(str.lower, rows[first].cells)
        return later if names_groups else first
    # A survey's questions do not look like names, and its short answers do. So the later row needs more than looks.
    is_set_apart = _follows_empty_line(rows, later) and not any(_follows_empty_line(rows, i) for i in full if i > later)
    is_under_titles = len(used) <= 2 and first > 0
    proven = not same_width or is_first_full or is_set_apart or is_under_titles or heads_columns(rows, later)
    return later if proven else first


def _follows_empty_line(rows: list[Row], index: int) -> bool:
    above = rows[index - 1]
    return rows[index].line > above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def _cells_under(rows: list[Row], index: int) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells under it. Repeats of the whole row are left out."""
    own = rows[index].cells
    under: list[list[str]] = [[] for _ in own]
    for row in rows[index + 1 : _SAMPLE_ROWS]:
        for column, cell in zip(under, row.cells, strict=False):
            if cell and row.cells != own:
                column.append(cell)
    return [(cell, column) for cell, column in zip(own, under, strict=True) if cell]


def _is_like_others(rows: list[Row], index: int) -> bool:
    """Whether the row has a cell that is no name: 'NA', or one that comes again in its column, as R1 does in R2."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", cell[:100])

    return any(
        cell.casefold() in NA_SPELLINGS or shape(cell) in map(shape, column)
        for cell, column in _cells_under(rows, index)
    )


def heads_columns(rows: list[Row], index: int) -> bool:
    """Whether the row has the name 'text', or a word above a column of numbers or dates."""
    for cell, column in _cells_under(rows, index):
        is_numeric = sum(not _LETTER.search(value) for value in column) > len(column) / 2
        if cell.casefold() == "text" or (is_numeric and _LETTER.search(cell)):
            return True
    return False


def _header_and_body(rows: list[Row], name: str, options: ReadOptions) -> tuple[Row, list[Row]]:
    """The header, and the rows under it that are data."""
    if skipped := options.skipped_lines:
        if absent := sorted(skipped - {row.line for row in rows}):
            raise InputError(f"skip= has {listing(absent)}, where no row of {name!r} begins. Count lines from 1.")
        rows = [row for row in rows if row.line not in skipped]
        options.notes.append(f"Skipped {counted(len(skipped), 'row')} of {name!r}, as skip= asks.")
    if options.header is not None and options.header not in {row.line for row in rows}:
        raise InputError(f"header={options.header} is not a line of {name!r} on which a row begins. Count from 1.")
    if len(rows) < 2:
        raise InputError(f"{name!r} has no rows under a header. Check that it is the right file.")
    position = find_header(rows) if options.header is None else [row.line for row in rows].index(options.header)
    header, body = rows[position], rows[position + 1 :]
    is_guess = position > 0 and options.header is None
    if options.skip is None or isinstance(options.skip, Collection):
        body = body if skipped else _without_survey_headers(body, name, options)
    elif options.header is None and options.skip == header.line - 1:
        return header, _without_survey_headers(body, name, options) if options.skip else body  # R's meaning
    elif options.skip and is_guess:
        raise InputError(
            f"{name!r} seems to have its header on line {header.line}, so skip={options.skip} could mean rows above "
            "it or under it. Pass header= to read_corpus(); skip= then counts the rows under the header."
        )
    elif options.skip:
        options.notes.append(f"Skipped {counted(len(body[: options.skip]), 'row')} under the header of {name!r}.")
        body = body[options.skip :]
    if is_guess:
        options.notice(
            f"Took line {header.line} of {name!r} as the header, and skipped {counted(position, 'row')} above it. "
            "If that is wrong, pass header= to read_corpus()."
        )
    return header, body


def _without_survey_headers(body: list[Row], name: str, options: ReadOptions) -> list[Row]:
    """The rows after those in which a survey program repeats its questions and their ids."""
    for count, row in enumerate(body[:2], 1):
        if sum(bool(_QUALTRICS_ID.match(cell)) for cell in row.cells) > sum(map(bool, row.cells)) / 2:
            options.notes.append(f"Skipped {counted(count, 'row')} of Qualtrics' questions and ids in {name!r}.")
            return body[count:]
    if body and _SECOND_HEADER.intersection(body[0].cells):
        options.notice(
            f"Skipped line {body[0].line} of {name!r} as a survey's second header. To keep it, pass skip=0 to "
            "read_corpus()."
        )
        return body[1:]
    return body


def _is_total(row: Row) -> bool:
    """Whether the row is a spreadsheet's last line of sums: one label, some numbers, and blanks under the texts."""
    labels = [cell.casefold().rstrip(":") for cell in row.cells if _LETTER.search(cell)]
    return len(labels) == 1 and labels[0] in _TOTALS and "" in row.cells and sum(map(bool, row.cells)) > 1


def string_table(rows: list[Row], name: str, options: ReadOptions) -> pd.DataFrame:
    """A table of the rows under the header, as strings. Rows of the wrong width raise an error."""
    header, body = _header_and_body(rows, name, options)
    if len(body) > 1 and options.skip != 0 and _is_total(body[-1]):
        options.notice(
            f"Skipped line {body[-1].line:,} of {name!r} as totals. To keep it, pass skip=0 to read_corpus()."
        )
        body = body[:-1]
    if not body or not any(header.cells):
        raise InputError(
            f"{name!r} has no rows under a header. Check that it is the right file, and header= and skip=."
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
    body = [row for row in body if row.cells != header.cells]
    # A column without a name is kept only if it has values. There may be thousands, left by a spreadsheet.
    unnamed = {i for i, cell in enumerate(header.cells) if not cell}
    in_use = {i for row in body for i, cell in enumerate(row.cells) if cell and i in unnamed} if unnamed else set()
    kept = [i for i in range(width) if i not in unnamed or i in in_use]
    end = kept[-1] + 1
    padded = [(row.cells + [""] * (end - len(row.cells)))[:end] for row in body]
    table = pd.DataFrame(padded, columns=range(end), dtype=object)
    table = table[kept].set_axis([header.cells[i] or f"column_{i + 1}" for i in kept], axis=1)
    if cut := sum(len(cell) == EXCEL_CELL for row in body for cell in row.cells):
        options.notice(f"{name!r} has {counted(cut, 'cell')} of {EXCEL_CELL:,} characters, where Excel cuts texts off.")
    return table


def clean_names(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table with single spaces in its column names, which must then be distinct."""
    names = [" ".join(str(column).split()) for column in table.columns]
    check_distinct(names, repr(name))
    return table.set_axis(names, axis=1)


def check_distinct(names: list[str], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{what} has several columns named {listing(repeated)}. Rename them.")
