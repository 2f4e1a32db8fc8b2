"""Make a table of strings from rows of cells: split delimited text into those, and find the header among them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from socembed.errors import NA_SPELLINGS, InputError, counted, listing
from socembed.read.options import ReadOptions
from socembed.text.originals import EXCEL_CELL, Shelf
from socembed.text.tokenizer import is_whole_phrase

_TITLE_ROWS, _PROSE_WORDS = 30, 3
_SAMPLE_ROWS = 300
_LETTER = re.compile(r"[^\W\d]")
_QUALTRICS_ID = re.compile(r'\{\s*"?ImportId"?\s*:')
_TOTALS = {"total", "totals", "grand total", "sum"}
# Cells of a second header: in Qualtrics' spreadsheets and older exports, and in SurveyMonkey's.
_SECOND_HEADER = {"Response ID", "ResponseID", "Start Date", "Open-Ended Response"}
_SKIPPED = "what was skipped"  # the topic of a note
_TO_KEEP = "To keep it, pass skip=0 to read_corpus()."

_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\0"  # decoded text has none
_DECLARATION = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line
_QUOTED_WITH_SPACES = re.compile(r'"[^"]*"(?:(?: "[^"]*")+\n|\n"[^"]*" ["N])')  # how R's write.table begins
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE", "e"}
# Decoded text has no lone surrogates, so they can carry through the csv module what it would lose.
_WAS_QUOTED, _ESCAPED_QUOTE = "\udc80", "\udc81"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def looks_like_names(self) -> bool:
        """Whether the row has several filled cells, all short, with letters, and not ending like a sentence."""
        named = [cell for cell in self.cells if cell]
        return len(named) > 1 and all(len(c.split()) <= 6 and _LETTER.search(c) and c[-1] not in ".:!" for c in named)


def string_table(rows: list[Row], name: str, options: ReadOptions) -> pd.DataFrame:
    """A table of the rows under the header, as strings. Rows of the wrong width raise an error."""
    header, body = _header_and_body(rows, name, options)
    if len(body) > 1 and options.skip != 0 and _is_total(body[-1]):
        options.notice(f"Skipped line {body[-1].line:,} of {name!r} as totals. {_TO_KEEP}", _SKIPPED)
        body = body[:-1]
    if not body or not any(header.cells):
        raise InputError(f"{name!r} has no rows under a header. Check the file, and header= and skip=.")
    width = len(header.cells)
    named = max(i for i, cell in enumerate(header.cells) if cell) + 1
    for row in body:
        if any(row.cells[width:]) or (len(row.cells) < named and not options.fill):
            remedy = "pass fill=True if cells are missing at its end"
            if len(row.cells) > width:
                remedy = "quote texts that hold the separator"
            first = f"the header (line {header.line})" if header.line else "the first"
            raise InputError(
                f"Line {row.line:,} of {name!r} has {counted(len(row.cells), 'cell')}, and {first} has {width}. "
                f"Mend that line, or {remedy}. In read_corpus(), sep= and header= override the guesses."
            )
    repeats = sum(row.cells == header.cells for row in body)
    note_skipped(repeats, f"of {name!r} that repeated the header.", options.notice)
    body = [row for row in body if row.cells != header.cells]
    # A column without a name is kept only if it has values. There may be thousands, left by a spreadsheet.
    in_use = {i for row in body for i, cell in enumerate(row.cells) if cell} if "" in header.cells else set()
    kept = [i for i in range(width) if header.cells[i] or i in in_use]
    cells = [[row.cells[i] if i < len(row.cells) else "" for i in kept] for row in body]
    if n_cut := sum(len(cell) == EXCEL_CELL for row in cells for cell in row):
        cut = counted(n_cut, "cell")
        message = f"{name!r} has {cut} of {EXCEL_CELL:,} characters, where Excel cuts texts off."
        options.notice(message, "texts that Excel may have cut off", cut)
    return pd.DataFrame(cells, columns=[header.cells[i] or f"column_{i + 1}" for i in kept], dtype=object)


def note_skipped(n_rows: int, which: str, tell: Callable[[str, str, str], None]) -> None:
    """If any rows were skipped, `tell` how many and `which`."""
    if n_rows:
        tell(f"Skipped {counted(n_rows, 'row')} {which}", _SKIPPED, counted(n_rows, "row"))


def _header_and_body(rows: list[Row], name: str, options: ReadOptions) -> tuple[Row, list[Row]]:
    """The header, and the rows under it that are data."""
    skipped = set(options.skip) if isinstance(options.skip, Collection) else set()
    if absent := sorted(skipped - {row.line for row in rows}):
        raise InputError(f"skip= has {listing(absent)}, where no row of {name!r} begins. Count lines from 1.")
    rows = [row for row in rows if row.line not in skipped]
    note_skipped(len(skipped), f"of {name!r}, as skip= asks.", options.note)
    if options.header is False or (options.header is None and len(rows) > 1 and _lacks_header(rows, name, options)):
        n_skipped = options.skip if isinstance(options.skip, int) else 0
        note_skipped(len(rows[:n_skipped]), f"of {name!r}, as skip= asks.", options.note)
        width = max((len(row.cells) for row in rows[n_skipped:][:1]), default=0)
        return Row(0, [f"column_{i + 1}" for i in range(width)]), rows[n_skipped:]
    if options.header is not None and options.header not in {row.line for row in rows}:
        raise InputError(f"header={options.header} is not a line of {name!r} on which a row begins. Count from 1.")
    if len(rows) < 2:
        raise InputError(f"{name!r} has no rows under a header. Check the file; if it has none, pass header=False.")
    position = _find_header(rows) if options.header is None else [row.line for row in rows].index(options.header)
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
        note_skipped(len(body[: options.skip]), f"under the header of {name!r}.", options.note)
        body = body[options.skip :]
    if is_guess:
        above = counted(position, "row")
        found = f"Took line {header.line} of {name!r} as the header, and skipped {above} above it."
        options.notice(f"{found} If that is wrong, pass header= to read_corpus().", "the header", above)
    return header, body


def _lacks_header(rows: list[Row], name: str, options: ReadOptions) -> bool:
    """Whether the first row is a document: it has prose above prose, and an id or a value like those under it.

    With prose alone it may be a survey's question, so that gives only a warning.
    """
    columns = _cells_under(rows, 0)
    prose = [cell for cell, under in columns if _is_prose(cell) and 2 * sum(map(_is_prose, under)) > len(under)]
    if options.skip or len(rows[0].cells) != len(rows[1].cells) or not prose:
        return False
    if (header := _find_header(rows)) > 0 and _heads_columns(rows, header):  # the first row is a title
        return False
    if any(_shape(cell) in map(_shape, under) for cell, under in columns if cell not in prose):
        found = f"{name!r} has no header, so its first line is a document, and its columns are column_1 and so on."
        options.notice(f"{found} If that is wrong, pass header=1 to read_corpus().", "the header")
        return True
    if not _heads_columns(rows, 0) and not any(cell.endswith(("?", ":")) for cell in prose):
        found = f"Took the first line of {name!r} as the header, though it reads like a text."
        options.notice(f"{found} If it is one, pass header=False to read_corpus(); or else header=1.", "the header")
    return False


def _is_prose(cell: str) -> bool:
    return len(cell.split()) >= _PROSE_WORDS or is_whole_phrase(cell)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell[:100])


def _without_survey_headers(body: list[Row], name: str, options: ReadOptions) -> list[Row]:
    """The rows after those in which a survey program repeats its questions and their ids."""
    for count, row in enumerate(body[:2], 1):
        if sum(bool(_QUALTRICS_ID.match(cell)) for cell in row.cells) > sum(map(bool, row.cells)) / 2:
            note_skipped(count, f"of Qualtrics' questions and ids in {name!r}.", options.note)
            return body[count:]
    if body and _SECOND_HEADER.intersection(body[0].cells):
        options.notice(f"Skipped line {body[0].line} of {name!r} as a survey's second header. {_TO_KEEP}", _SKIPPED)
        return body[1:]
    return body


def _is_total(row: Row) -> bool:
    """Whether the row is a spreadsheet's last line of sums: one label, some numbers, and blanks under the texts."""
    labels = [cell.casefold().rstrip(":") for cell in row.cells if _LETTER.search(cell)]
    return len(labels) == 1 and labels[0] in _TOTALS and "" in row.cells and sum(map(bool, row.cells)) > 1


def _find_header(rows: list[Row]) -> int:
    """The header's index in `rows`: the first row that fills most columns, unless it proves to be a title.

    The first column may lack a name, as R and pandas leave it blank.
    """
    rows = rows[:_SAMPLE_ROWS]
    filled = [{i for i, cell in enumerate(row.cells) if cell} for row in rows]
    uses = Counter(i for columns in filled for i in columns)
    most_uses = max(uses.values(), default=0)
    used = {i for i, count in uses.items() if count >= most_uses / 2}
    needed = set(sorted(used)[1:])
    full = [i for i, columns in enumerate(filled[:_TITLE_ROWS]) if columns >= needed]
    if 0 in full and len(used) <= 2 and filled[0] != {0}:
        return 0
    first = next((i for i, columns in enumerate(filled[:_TITLE_ROWS]) if len(columns & used) > len(used) / 2), 0)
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
        names_groups = is_first_full and _heads_columns(rows, later) and "text" not in map(str.lower, rows[first].cells)
        return later if names_groups else first
    # A survey's questions do not look like names, and its short answers do. So the later row needs more than looks.
    is_set_apart = _follows_empty_line(rows, later) and not any(_follows_empty_line(rows, i) for i in full if i > later)
    is_under_titles = len(used) <= 2 and first > 0
    proven = not same_width or is_first_full or is_set_apart or is_under_titles or _heads_columns(rows, later)
    return later if proven else first


def _follows_empty_line(rows: list[Row], index: int) -> bool:
    above = rows[index - 1]
    return rows[index].line > above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def _cells_under(rows: list[Row], index: int) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells under it. Repeats of the whole row are left out."""
    cells = rows[index].cells
    under = [row.cells for row in rows[index + 1 : _SAMPLE_ROWS] if row.cells != cells]
    return [(cell, [row[i] for row in under if i < len(row) and row[i]]) for i, cell in enumerate(cells) if cell]


def _is_like_others(rows: list[Row], index: int) -> bool:
    """Whether the row has a cell that is no name: 'NA', or one that comes again in its column, as R1 does in R2."""
    return any(
        cell.casefold() in NA_SPELLINGS or _shape(cell) in map(_shape, column)
        for cell, column in _cells_under(rows, index)
    )


def _heads_columns(rows: list[Row], index: int) -> bool:
    """Whether the row has the name 'text', or a word above a column of numbers or dates."""
    for cell, column in _cells_under(rows, index):
        is_numeric = sum(not _LETTER.search(value) for value in column) > len(column) / 2
        if cell.casefold() == "text" or (is_numeric and _LETTER.search(cell)):
            return True
    return False


class _Dialect(NamedTuple):
    """If `escaped`, a quote mark within a cell has a backslash before it. With `bare_na`, an unquoted NA is missing."""

    sep: str
    quoted: bool = True
    escaped: bool = False
    bare_na: bool = False


class _Reading(NamedTuple):
    """The rows that are not empty. `failure` tells where a quote mark stopped the parser, or is ''."""

    rows: list[Row]
    failure: str
    has_row_names: bool

    @property
    def is_even(self) -> bool:
        """Whether all rows from the header on were read, and have the same number of cells."""
        return not self.failure and len({len(row.cells) for row in self.rows[_find_header(self.rows) :]}) == 1


def split_rows(lines: Iterable[str], name: str, options: ReadOptions) -> tuple[list[Row], str]:
    """The rows that are not empty, and the separator. `lines` is read several times."""
    if declared := _DECLARATION.match(next(iter(lines), "")):
        options = replace(options, sep=options.sep or declared[1])
    limit = csv.field_size_limit(2**31 - 1)
    try:
        dialect = _Dialect(_separator(lines, name, options), quoted=options.quoted is not False)
        dialect = dialect._replace(bare_na=dialect.quoted and _quotes_every_string(lines, dialect))
        reading = _best_reading(lines, dialect, name, options)
    finally:
        csv.field_size_limit(limit)
    if reading.failure:
        raise InputError(
            f"{name!r} has a quote mark that is out of place or never closed, {reading.failure}. The file may be cut "
            "short. If its quote marks are just text, pass quoted=False to read_corpus()."
        )
    if reading.has_row_names and not dialect.bare_na and options.header is None:
        found = f"The header of {name!r} is one name short. Took the first cell of each row as R's row name"
        options.notice(f"{found}, in 'column_1'. If that is wrong, mend the header.", "the header")
    return reading.rows, dialect.sep


def _best_reading(lines: Iterable[str], dialect: _Dialect, name: str, options: ReadOptions) -> _Reading:
    """The rows under the usual quoting, or under another if that gives an even table."""
    reading = _parse(lines, dialect, shelf=options.shelf)
    if dialect.sep == "\t" and options.quoted is None and not dialect.bare_na:
        # Many programs write tabs without quoting, and then a text's own quote mark would swallow rows.
        plain = _parse(lines, dialect._replace(quoted=False), shelf=options.shelf)
        if (reading.failure or len(plain.rows) > len(reading.rows)) and plain.is_even:
            if reading.is_even:
                found = f"Took the quote marks in {name!r} as text, which gives {len(plain.rows):,} rows and not"
                remedy = "If they enclose cells, pass quoted=True to read_corpus()."
                options.notice(f"{found} {len(reading.rows):,}. {remedy}", "quote marks")
            return plain
    if dialect.quoted and not reading.is_even and any('\\"' in line for line in lines):
        escaped = _parse(lines, dialect._replace(escaped=True), shelf=options.shelf)
        return escaped if escaped.is_even else reading
    return reading


def _quotes_every_string(lines: Iterable[str], dialect: _Dialect) -> bool:
    """Whether no word stands outside quotes from the header on, as when R wrote the file."""
    rows = _parse(lines, dialect, _SAMPLE_ROWS).rows
    start = rows[_find_header(rows)].line - 1 if rows else 0
    sample = "".join(itertools.islice(lines, start, start + _SAMPLE_ROWS))
    if not sample.lstrip(f" {dialect.sep}").startswith('"'):
        return False
    outsides = (" ".join(text.split('"')[::2]) for text in (sample, sample.replace('\\"', "")))
    return any(set(re.findall(r"[^\W\d]+", outside)) <= _BARE_IN_R for outside in outsides)


def _separator(lines: Iterable[str], name: str, options: ReadOptions) -> str:
    """The separator under which most of the first rows have as many cells as the header."""
    if options.sep is not None:
        return options.sep
    if options.quoted is not False and _QUOTED_WITH_SPACES.match("".join(itertools.islice(lines, 2))):
        return " "
    dialects = [_Dialect(sep, options.quoted is not False) for sep in _SEPARATORS]
    dialects += [_Dialect("\t", quoted=False)] if options.quoted is None else []
    scores = {dialect: _agreement(lines, dialect, options.header or 1) for dialect in dialects}
    best = max(scores.values())
    if best == 0:
        first = next((line for line in lines if line != "\n"), "")
        return max([_NO_SEPARATOR, *_SEPARATORS], key=first.count)
    winners = list(dict.fromkeys(dialect.sep for dialect in dialects if scores[dialect] == best))
    if len(winners) > 1:
        raise InputError(f"{name!r} splits evenly at each of {listing(winners)}. Name one with sep= in read_corpus().")
    return winners[0]


def _agreement(lines: Iterable[str], dialect: _Dialect, first_line: int) -> int:
    """How many of the first rows have the header's width; 0 unless most do and that width is over one."""
    rows = [row for row in _parse(lines, dialect, _SAMPLE_ROWS).rows if row.line >= first_line]
    if not rows:
        return 0
    position = _find_header(rows)
    header = rows[position]
    width = len(header.cells)
    agreeing = Counter(len(row.cells) for row in rows[position:])[width]
    if width == 1 or agreeing <= (len(rows) - position) / 2:
        return 0
    if position == 0 or header.looks_like_names:
        return agreeing
    # Under a line with no separator, this may be one column of prose, which has a space after each comma.
    written = next(itertools.islice(lines, header.line - 1, None))
    return agreeing if len(re.findall(rf"{re.escape(dialect.sep)}[^\s\d]", written)) >= 2 else 0


def _parse(lines: Iterable[str], dialect: _Dialect, limit: int | None = None, shelf: Shelf | None = None) -> _Reading:
    """Up to `limit` rows. A header that leaves R's row names unnamed gets a blank name for them."""
    first = next(rest := iter(lines), "")
    source: Iterable[str] = itertools.chain(["\n" if _DECLARATION.match(first) else first], rest)
    if dialect.escaped:
        source = (line.replace('\\"', _ESCAPED_QUOTE) for line in source)
    if dialect.bare_na:
        source = (line.replace('"NA"', f'"NA{_WAS_QUOTED}"') for line in source)
    reader = csv.reader(
        source,
        delimiter=dialect.sep,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.sep != " ",
        strict=True,
    )
    rows, line, failure = [], 1, ""
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                if dialect.bare_na:
                    cells = ["" if cell == "NA" else cell.replace(_WAS_QUOTED, "") for cell in cells]
                if dialect.escaped:
                    cells = [cell.replace(_ESCAPED_QUOTE, '"') for cell in cells]
                rows.append(Row(line, cells if shelf is None else list(map(shelf.put, cells))))
            if len(rows) == limit:
                break
            line = reader.line_num + 1
    except csv.Error:
        failure = f"in the row that begins on line {line:,}"
    if has_row_names := _has_row_names(rows, lines, dialect.sep):
        rows[0].cells.insert(0, "")
    return _Reading(rows, failure, has_row_names)


def _has_row_names(rows: list[Row], lines: Iterable[str], sep: str) -> bool:
    """Whether every row has one cell more than the first, because R's write.table began it with its name."""
    if len(rows) < 2 or any(len(row.cells) != len(rows[0].cells) + 1 for row in itertools.islice(rows, 1, None)):
        return False
    names = {row.cells[0] for row in rows[1:]}
    if len(names - {""}) < len(rows) - 1 or not any(row.cells[-1] for row in rows[1:]):
        return False
    top = list(itertools.islice(lines, rows[0].line - 1, _SAMPLE_ROWS))
    is_quoted = bool(top) and top[0].startswith('"')
    if all(map(str.isdigit, names)):
        # Or else these are numbers with a decimal comma, or ids before texts with an unquoted comma.
        may_be_commas = len(rows[0].cells) == 1 or any(f"{sep} " in line for line in top)
        return (is_quoted and len(rows[0].cells) > 1) or sep in "\t " or not may_be_commas
    is_title = not rows[0].looks_like_names or _heads_columns(rows, 1)
    return (is_quoted or sep == "\t") and not is_title
