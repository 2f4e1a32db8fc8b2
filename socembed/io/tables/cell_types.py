"""Decide whether a column of strings holds numbers, dates or text."""

import re
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from socembed.design.table import Doubt, column_key
from socembed.errors import NA_SPELLINGS, InputError, UnknownNameError, counted, listing
from socembed.io.tables.options import ReadOptions

_LONGEST_VALUE = 60
_MOSTLY = 0.8
_GROUPING = "[ \u00a0\u202f'\u2019]"
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:{_GROUPING}|\{other})\d{{3}})+)(?:\{mark}\d+)?|\{mark}\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _WEEKDAY = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DIGITS = r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?"
_NAMED = rf"{_WEEKDAY}(?:{_DAY}[- ]?{_MONTH}|{_MONTH} {_DAY}|{_MONTH}(?= \d{{4}})),?[- ]?"
# Its groups: the first number, the separator, the second number and the year; or the year after a month's name.
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DIGITS}(\d{{4}}|\d\d)|{_NAMED}(\d{{4}}|\d\d)){_TIME}", re.IGNORECASE
)


class _AmbiguousError(InputError):
    pass


def convert_columns(table: pd.DataFrame, options: ReadOptions, typed: bool, sep: str = "") -> pd.DataFrame:
    """The table with empty cells missing and dates parsed. Unless the format is `typed`, numbers are parsed too."""
    keys = set(map(column_key, table.columns))
    for argument, named in (("types", options.types), ("na_values", options.na_values)):
        if isinstance(named, dict) and (unknown := [name for name in named if column_key(name) not in keys]):
            known = listing(table.columns)
            raise UnknownNameError(f"{argument}= names {listing(unknown)}, but the columns are {known}.")
    columns, short = {}, {}
    for name, values in table.items():
        if pd.api.types.infer_dtype(values) in ("string", "empty"):
            values = values.astype(object)
            columns[name] = values.mask(values.map(str.strip, na_action="ignore").isin(options.missing_values(name)))
            long_share = (columns[name].dropna().map(len) > _LONGEST_VALUE).mean()  # NaN if all are missing
            if options.kind(name) or not long_share > 1 - _MOSTLY:
                short[name] = columns[name].map(str.strip, na_action="ignore")
        elif declared := options.missing_values(name)[1:]:
            columns[name] = values.mask(values.astype(str).str.removesuffix(".0").isin(declared))
    # Columns that can be read in one way only show which mark the whole file uses.
    marks = {fit[0] for values in short.values() if len(fit := _decimal_marks(values)) == 1}
    mark = options.decimal or (marks.pop() if len(marks) == 1 else None)
    for name, values in short.items():
        parsers: dict[str, tuple[Callable[[str], object], Callable[[list[str]], list[object]]]] = {
            "number": (_is_number, partial(_numbers, name, options, mark, sep)),
            "date": (_DATE.fullmatch, partial(_dates, name, options)),
        }
        if typed and options.kind(name) != "number":
            del parsers["number"]
        if options.date_format and not (options.kind(name) is None and _decimal_marks(values)):
            parsers["date"] = (partial(_has_format, options.date_format), parsers["date"][1])
        columns[name] = _converted(name, values, parsers, options, columns[name])
    return pd.DataFrame({name: columns.get(name, table[name]) for name in table}).infer_objects()


def _converted(name: str, values: pd.Series, parsers: dict, options: ReadOptions, text: pd.Series) -> pd.Series:
    """The column as booleans, or as the first kind in `parsers` that fits all its values, or else `text`.

    `parsers` maps a kind to a test of one value and a parser of a list. Near misses go to `options.doubts`.
    """
    kind, distinct = options.kind(name), values.dropna().unique().tolist()
    real = [value for value in distinct if value.casefold() not in NA_SPELLINGS]
    if kind is None and real and {value.casefold() for value in distinct} <= {"true", "false"}:
        return values.map(lambda value: value.casefold() == "true", na_action="ignore")
    for found, (matches, parse) in parsers.items():
        if kind not in (None, found) or not real or (kind is None and not any(map(matches, real[:20]))):
            continue
        odd = [value for value in real if not matches(value)]
        if odd:
            if kind == found:
                shown = listing(odd, 4)
                raise InputError(f"Column {name!r} has values that are no {found}: {shown}. List them in na_values=.")
            if values.isin(odd).sum() <= (1 - _MOSTLY) * values.count():
                doubt = f"Column {name!r} is mostly {found}s, but was read as text because of {listing(odd, 4)}."
                remedy = "If those mean missing, list them in na_values= of read_corpus()."
                options.doubts.append(Doubt(name, f"{doubt} {remedy}"))
            continue
        if found == "number" and kind is None and any(re.fullmatch(r"0\d+|\d{16,}", value) for value in real):
            return text  # codes, which would lose digits
        try:
            result = values.map(pd.Series(parse(real), index=real))
        except _AmbiguousError as error:
            options.doubts.append(Doubt(name, str(error), fatal=True))
            return text
        if lost := int(values.count() - result.count()):
            spellings = listing(sorted(set(distinct) - set(real)))
            doubt = f"Took {spellings} as missing in {counted(lost, 'row')} of {name!r}"
            remedy = "To keep it, give the column as 'text' in types=."
            options.doubts.append(Doubt(name, f"{doubt}, which otherwise holds {found}s. {remedy}"))
        return result
    return text


def _is_number(value: str) -> bool:
    return any(pattern.fullmatch(value) for pattern in _NUMBER.values())


def _decimal_marks(values: pd.Series) -> list[str]:
    """The decimal marks under which all values are numbers."""
    real = [value for value in values.dropna().unique() if value.casefold() not in NA_SPELLINGS]
    return [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, real))]


def _numbers(name: str, options: ReadOptions, usual: str | None, sep: str, values: list[str]) -> list[object]:
    """The values as ints and floats. `usual` is the file's decimal mark, if known, and `sep` its separator."""
    marks = [mark for mark in _decimal_marks(pd.Series(values)) if options.decimal in (None, mark)]
    marked = [value for value in values if "." in value or "," in value]
    if len(marks) == 2 and (usual or not marked or ("." in marked[0] and sep != ";")):
        marks = [usual or "."]
    if len(marks) != 1:
        raise _AmbiguousError(
            f"Column {name!r} has numbers such as {listing(marked, 3)}, whose marks differ, or could be for "
            f"decimals or thousands. Pass decimal='.' or ',' to read_corpus(), or types={{{name!r}: 'text'}}."
        )
    plain = [re.sub(rf"[^\d{marks[0]}eE+-]", "", value.replace("\u2212", "-")).replace(",", ".") for value in values]
    return [int(value) if re.fullmatch(r"[-+]?\d{1,18}", value) else float(value) for value in plain]


def _has_format(form: str, value: str) -> bool:
    try:
        return not pd.isna(pd.to_datetime(value, format=form))
    except ValueError:
        return False


def _dates(name: str, options: ReadOptions, values: list[str]) -> list[object]:
    """The values as timestamps in UTC, without a zone. Ambiguous or impossible dates raise `_AmbiguousError`."""
    form = options.date_format or "mixed"
    if form == "mixed":
        found = [match for value in values if (match := _DATE.fullmatch(value))]
        if brief := [match[0] for match in found if len(match[4] or match[5] or "") == 2]:
            raise _AmbiguousError(
                f"Column {name!r} has dates without a century, such as {brief[0]!r}. Write the years in full, or, if "
                "all are from 1969 to 2068, pass a date_format= such as '%d/%m/%y' to read_corpus()."
            )
        dayfirst = _day_first(name, [match for match in found if match[1]], options.dayfirst)
        reordered = r"\4-\3-\1" if dayfirst else r"\4-\1-\3"
        values = [re.sub(rf"^{_DIGITS}(\d{{4}})", reordered, value) for value in values]
        # A parser would swap an impossible month with the day, in silence.
        values = [f"{value}?" if re.match(r"\d{4}\D(1[3-9]|[2-9]\d)\D", value) else value for value in values]
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(pd.Series(values), format=form, errors="coerce", utc=True).dt.tz_localize(None)
    if dates.isna().any():
        raise _AmbiguousError(
            f"Column {name!r} has impossible dates, read as {listing(np.array(values)[dates.isna()].tolist(), 3)}. "
            "Mend them, or pass dayfirst=, date_format= or na_values= to read_corpus()."
        )
    return list(dates.dt.as_unit("us"))


def _day_first(name: str, dates: list[re.Match[str]], given: bool | None) -> bool:
    """Whether dates such as 03/04/1970 have the day first: as `given`, or else as their values show."""
    firsts, seconds = ([int(match[i]) for match in dates] for i in (1, 3))
    if given is not None or firsts == seconds:
        return bool(given)
    if (max(firsts) > 12) != (max(seconds) > 12):
        return max(firsts) > 12
    if all(match[2] == "." for match in dates):  # no country writes the month first with dots
        return True
    example = next(match[0] for match in dates if int(match[1]) != int(match[3]))
    raise _AmbiguousError(
        f"Column {name!r} has dates such as {example!r}, and its values do not settle whether the day or the "
        "month comes first. Pass dayfirst=True or False to read_corpus()."
    )
