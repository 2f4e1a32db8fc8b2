"""Split delimited text into rows of cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from socembed.errors import InputError, listing
from socembed.io.tables.grid import Row, find_header
from socembed.io.tables.options import ReadOptions
from socembed.text.originals import Shelf

_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\0"  # decoded text has none
_SAMPLE_ROWS = 300
_DECLARATION = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line


def split_rows(lines: Iterable[str], name: str, options: ReadOptions) -> tuple[list[Row], str]:
    """The rows that are not empty, and the separator. `lines` is read several times."""
    if declared := _DECLARATION.match(next(iter(lines), "")):
        options = replace(options, sep=options.sep or declared[1])
    limit = csv.field_size_limit(2**31 - 1)
    try:
        sep, quoted = _separator(lines, name, options), options.quoted is not False
        rows, failure = _parse(lines, sep, quoted, shelf=options.shelf)
        if sep == "\t" and options.quoted is None:
            plain = _parse(lines, sep, False, shelf=options.shelf)[0]
            rows, failure = _quoted_or_not(rows, failure, plain, name, options)
    finally:
        csv.field_size_limit(limit)
    if failure:
        raise InputError(
            f"{name!r} has a quote mark that is out of place or never closed, {failure}. The file may be cut short. "
            "If its quote marks are just text, pass quoted=False to read_corpus()."
        )
    return rows, sep


def _quoted_or_not(
    quoted: list[Row], failure: str, plain: list[Row], name: str, options: ReadOptions
) -> tuple[list[Row], str]:
    """The better of two readings of a tab-separated file, and its failure or ''.

    Many programs write tabs without quoting, and then a text's own quote mark would swallow rows.
    """
    if not (failure or len(plain) > len(quoted)) or not _is_even(plain):
        return quoted, failure
    if not failure and _is_even(quoted):
        options.notice(
            f"Took the quote marks in {name!r} as text, which gives {len(plain):,} rows and not {len(quoted):,}. "
            "If they enclose cells, pass quoted=True to read_corpus()."
        )
    return plain, ""


def _is_even(rows: list[Row]) -> bool:
    """Whether all rows from the header on have the same number of cells."""
    return bool(rows) and len({len(row.cells) for row in rows[find_header(rows) :]}) == 1


def _separator(lines: Iterable[str], name: str, options: ReadOptions) -> str:
    """The separator under which most of the first rows have as many cells as the header."""
    scores, quotings = {}, [True, False] if options.quoted is None else [options.quoted]
    for sep in _SEPARATORS if options.sep is None else [options.sep]:
        for quoted in quotings if sep == "\t" else quotings[:1]:
            rows = _parse(lines, sep, quoted, _SAMPLE_ROWS)[0]
            scores[sep, quoted] = _agreement([row for row in rows if row.line >= (options.header or 1)])
    best = max(scores.values())
    winners = [dialect for dialect, score in scores.items() if score == best]
    if best == 0 and options.sep is None:
        first = next((line for line in lines if line != "\n"), "")
        return max([_NO_SEPARATOR, *_SEPARATORS], key=first.count)
    if len(tied := dict.fromkeys(sep for sep, _ in winners)) > 1:
        raise InputError(f"{name!r} splits evenly at each of {listing(tied)}. Name one with sep= in read_corpus().")
    return winners[0][0]


def _agreement(rows: list[Row]) -> int:
    """How many rows have the header's width; 0 unless most do and that width is over one."""
    if not rows:
        return 0
    header = find_header(rows)
    width = len(rows[header].cells)
    agreeing = Counter(len(row.cells) for row in rows[header:])[width]
    # Under a line with no separator, only a row that looks like names shows that the line is a title.
    plausible = header == 0 or rows[header].looks_like_names
    return agreeing if plausible and width > 1 and agreeing > (len(rows) - header) / 2 else 0


def _parse(
    lines: Iterable[str], sep: str, quoted: bool, limit: int | None = None, shelf: Shelf | None = None
) -> tuple[list[Row], str]:
    """Up to `limit` rows that are not empty, and where a quote mark stopped the parser, or ''."""
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    first = next(rest := iter(lines), "")
    lines = itertools.chain(["\n" if _DECLARATION.match(first) else first], rest)
    reader = csv.reader(lines, delimiter=sep, quoting=quoting, skipinitialspace=sep != " ", strict=True)  # type: ignore[arg-type]
    rows, line = [], 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(Row(line, stripped if shelf is None else list(map(shelf.put, stripped))))
            if len(rows) == limit:
                break
            line = reader.line_num + 1
    except csv.Error:
        return rows, f"in the row that begins on line {line:,}"
    return rows, ""
