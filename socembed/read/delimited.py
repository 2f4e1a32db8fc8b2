"""Split delimited text into rows of cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from socembed.errors import InputError, listing
from socembed.read.grid import Row, find_header, heads_columns
from socembed.read.options import ReadOptions
from socembed.text.originals import Shelf

_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\0"  # decoded text has none
_SAMPLE_ROWS = 300
_DECLARATION = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line
_QUOTED_WITH_SPACES = re.compile(r'"[^"]*"(?:(?: "[^"]*")+\n|\n"[^"]*" ["N])')  # how R's write.table begins
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE", "e"}
# Decoded text has no lone surrogates, so they can carry through the csv module what it would lose.
_WAS_QUOTED, _ESCAPED_QUOTE = "\udc80", "\udc81"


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
        return not self.failure and len({len(row.cells) for row in self.rows[find_header(self.rows) :]}) == 1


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
        options.notice(
            f"The header of {name!r} is one name short. Took the first cell of each row as R's row name, in "
            "'column_1'. If that is wrong, mend the header."
        )
    return reading.rows, dialect.sep


def _best_reading(lines: Iterable[str], dialect: _Dialect, name: str, options: ReadOptions) -> _Reading:
    """The rows under the usual quoting, or under another if that gives an even table."""
    reading = _parse(lines, dialect, shelf=options.shelf)
    may_be_unquoted = dialect.sep == "\t" and options.quoted is None and not dialect.bare_na
    if may_be_unquoted:
        # Many programs write tabs without quoting, and then a text's own quote mark would swallow rows.
        plain = _parse(lines, dialect._replace(quoted=False), shelf=options.shelf)
        if (reading.failure or len(plain.rows) > len(reading.rows)) and plain.is_even:
            if reading.is_even:
                options.notice(
                    f"Took the quote marks in {name!r} as text, which gives {len(plain.rows):,} rows and not "
                    f"{len(reading.rows):,}. If they enclose cells, pass quoted=True to read_corpus()."
                )
            return plain
    if dialect.quoted and not reading.is_even and any('\\"' in line for line in lines):
        escaped = _parse(lines, dialect._replace(escaped=True), shelf=options.shelf)
        return escaped if escaped.is_even else reading
    return reading


def _quotes_every_string(lines: Iterable[str], dialect: _Dialect) -> bool:
    """Whether no word stands outside quotes from the header on, as when R wrote the file."""
    rows = _parse(lines, dialect, _SAMPLE_ROWS).rows
    start = rows[find_header(rows)].line - 1 if rows else 0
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
    scores, quotings = {}, [True, False] if options.quoted is None else [options.quoted]
    for sep in _SEPARATORS:
        for quoted in quotings if sep == "\t" else quotings[:1]:
            rows = _parse(lines, _Dialect(sep, quoted), _SAMPLE_ROWS).rows
            rows = [row for row in rows if row.line >= (options.header or 1)]
            scores[sep, quoted] = _agreement(rows, lines, sep)
    best = max(scores.values())
    winners = [dialect for dialect, score in scores.items() if score == best]
    if best == 0:
        first = next((line for line in lines if line != "\n"), "")
        return max([_NO_SEPARATOR, *_SEPARATORS], key=first.count)
    if len(tied := dict.fromkeys(sep for sep, _ in winners)) > 1:
        raise InputError(f"{name!r} splits evenly at each of {listing(tied)}. Name one with sep= in read_corpus().")
    return winners[0][0]


def _agreement(rows: list[Row], lines: Iterable[str], sep: str) -> int:
    """How many rows have the header's width; 0 unless most do and that width is over one."""
    if not rows:
        return 0
    position = find_header(rows)
    header = rows[position]
    width = len(header.cells)
    agreeing = Counter(len(row.cells) for row in rows[position:])[width]
    if width == 1 or agreeing <= (len(rows) - position) / 2:
        return 0
    if position == 0 or header.looks_like_names:
        return agreeing
    # Under a line with no separator, this may be one column of prose, which has a space after each comma.
    written = next(itertools.islice(lines, header.line - 1, None))
    return agreeing if len(re.findall(rf"{re.escape(sep)}[^\s\d]", written)) >= 2 else 0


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
    is_title = not rows[0].looks_like_names or heads_columns(rows, 1)
    return (is_quoted or sep == "\t") and not is_title
