"""Decide whether a column holds numbers, dates or text. Every format's cells come through here.

A date is the one that was written: its time zone is dropped, not applied.
"""

import datetime
import re
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import regex
from pandas.api.types import infer_dtype, is_scalar

from socembed.design.table import column_key
from socembed.errors import NA_SPELLINGS, InputError, UnknownNameError, counted, listing
from socembed.read.options import ReadOptions

_LONGEST_VALUE, _LONGEST_SIGN = 60, 5
_PLACEHOLDER, _DASH = regex.compile(r"\s*[\p{Pd}.?\u2026]+\s*"), regex.compile(r"\p{Pd}")
_MOSTLY = 0.8
_PROBED = 20  # distinct values, of which one must be of a kind for the others to be tried
_LONG_ID = 10**15  # a spreadsheet keeps 15 digits, and a float not always 16
_NUMERIC = ("integer", "floating", "mixed-integer-float")
_CODE = re.compile(r"0\d+|[-+]?\d{16,}")
_WHOLE = re.compile(r"[-+]?\d{1,18}")
# What a spreadsheet shows where a formula failed: in English, German, French, Spanish, Italian, Portuguese and Dutch.
_ERROR_WORDS = (
    "DIV/0 VALUE REF NUM NULL SPILL CALC FIELD BLOCKED CONNECT BUSY UNKNOWN PYTHON ERROR WERT BEZUG ZAHL ÜBERLAUF "
    "VALEUR NOMBRE NUL ¡DIV/0 ¡VALOR ¡REF ¡NUM ¡NULO VALORE RIF NULLO VALOR NÚM NULO DEEL/0 WAARDE VERW GETAL LEEG"
)
_SPREADSHEET_ERRORS = [
    *(f"#{word}!" for word in _ERROR_WORDS.split()),
    *(f"#{word}?" for word in ("NAME", "NOM", "¿NOMBRE", "NOME", "NAAM")),
    *("#N/A", "#NV", "#N/D", "#N/B", "#GETTING_DATA"),
    *(f"Err:{code}" for code in range(501, 541)),  # LibreOffice's
]
_GROUPING = "[ \u00a0\u202f'\u2019]"
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:{_GROUPING}|\{other})\d{{3}})+)(?:\{mark}\d+)?|\{mark}\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _WEEKDAY = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_DIGITS = r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)"
_NAMED = rf"{_WEEKDAY}(?:{_DAY}[- ]?{_MONTH}|{_MONTH} {_DAY}|{_MONTH}(?= \d{{4}})),?[- ]?(?P<named_year>\d{{4}}|\d\d)"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?"
_ZONE_NAME = r"(?:Z|UTC|GMT|(?-i:[A-Z]{1,4}T|MSK|MES?Z))"
_ZONE = rf"(?: ?{_ZONE_NAME})?(?: ?[-+]\d\d?(?::?\d\d)?(?: {_ZONE_NAME}| \([\w ]+\)|\[[\w/]+\])?)?"
_YEAR_FIRST = r"\d{4}[-/.](?P<month>\d\d?)[-/.]\d\d?"
_USUAL = rf"(?P<local>(?:{_YEAR_FIRST}|{_DIGITS}|{_NAMED})(?:(?:T|,? +| at )(?P<clock>{_CLOCK}))?)(?(clock){_ZONE})"
# As Twitter and Unix write it: Wed Oct 10 20:19:24 +0000 2018.
_YEAR_LAST = rf"(?P<day>{_WEEKDAY}{_MONTH} +\d\d?) (?P<time>{_CLOCK}){_ZONE} (?P<last_year>\d{{4}})"
_DATE = re.compile(f"{_USUAL}|{_YEAR_LAST}", re.IGNORECASE)
_LIKELY_YEARS = (1500, 2100)

_IF_MISSING = "If those mean missing, list them in na_values= of read_corpus()."
MISSING = "values that are or may be missing"  # the topic of a note

# For each kind, a test of one value and a parser of a list.
Parsers = dict[str, tuple[Callable[[str], object], Callable[[list[str]], Any]]]


class _AmbiguousError(InputError):
    """A column's values can be read in several ways, or in none."""


def convert_columns(table: pd.DataFrame, options: ReadOptions, typed: bool, sep: str = "") -> pd.DataFrame:
    """The table with empty cells missing and dates parsed. Unless the format is `typed`, numbers are parsed too."""
    keys = set(map(column_key, table.columns))
    for argument, named in (("types", options.types), ("na_values", options.na_values)):
        if isinstance(named, dict) and (unknown := [name for name in named if column_key(name) not in keys]):
            raise UnknownNameError(f"{argument}= names {listing(unknown)}, but the columns are {listing(table)}.")
    columns = {}
    short = {}  # the stripped cells of the columns that may be more than text
    for name, values in table.items():
        values = values if _holds_strings(values) else _stored(name, values, options, typed)
        columns[name] = values
        if _holds_strings(values):
            values = values.astype(object)
            # Series.map would copy them all to Arrow, which refuses the half of an emoji that ends a cut tweet.
            cells = [cell.strip() if isinstance(cell, str) else cell for cell in values.tolist()]
            stripped = pd.Series(cells, values.index, object)
            missing = stripped.isin(options.missing_values(name))
            missing |= _error_cells(name, stripped.mask(missing), options)
            columns[name] = values.mask(missing)
            long_share = (columns[name].dropna().map(len) > _LONGEST_VALUE).mean()  # NaN if all are missing
            if options.kind(name) or not long_share > 1 - _MOSTLY:
                short[name] = stripped.mask(missing)
    # Columns that can be read in one way only show which mark the whole file uses.
    marks = {fit[0] for values in short.values() if len(fit := _decimal_marks(_real(values))) == 1}
    mark = options.decimal or (marks.pop() if len(marks) == 1 else None)
    for name, values in short.items():
        number = (_is_number, partial(_numbers, name, options, mark, sep))
        parsers: Parsers = {"number": number} if not typed or options.kind(name) == "number" else {}
        parsers["date"] = (_DATE.fullmatch, partial(_usual_dates, name, options.dayfirst))
        if (form := options.date_format) and _follows_format(name, values, form, options):
            parsers = {"date": (partial(_has_format, form), partial(_formatted_dates, form))}
        columns[name] = _converted(name, values, parsers, options, columns[name])
    for name, values in columns.items():
        columns[name] = values if _holds_strings(values) else values.infer_objects()
        _check_long_ids(name, columns[name], options)
    return pd.DataFrame(columns, table.index)


def cell_text(cell: Any) -> str:
    """A stored number or date as a string, so that it goes through the same parser as one that was typed in."""
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell)) if abs(cell) < _LONG_ID else f"{cell:.16e}"
        return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell))  # 1.234 could be read as thousands, and 1.2340 cannot
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _holds_strings(values: pd.Series) -> bool:
    return infer_dtype(values) in ("string", "empty")


def _as_strings(values: pd.Series) -> pd.Series:
    return values.astype(object).map(cell_text, na_action="ignore").astype(object)


def _stored(name: str, values: pd.Series, options: ReadOptions, typed: bool) -> pd.Series:
    """A column that the format stores as more than strings. It becomes strings if it has yet to be parsed."""
    if declared := options.missing_values(name)[1:]:
        missing = values.astype(str).str.removesuffix(".0").isin(declared)
        is_whole = values.dtype.kind in "iu" and missing.any()
        values = (values.astype(object) if is_whole else values).mask(missing)
    found = infer_dtype(values)
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return values.dt.tz_localize(None)
    if found == "datetime":
        return values.map(lambda time: time.replace(tzinfo=None), na_action="ignore")
    if found in ("mixed", "mixed-integer") and not typed and all(map(is_scalar, values)):
        return _as_strings(values)
    if found not in _NUMERIC:
        return values
    if options.kind(name) in ("text", "date"):
        return _as_strings(values)
    if (form := options.date_format) and _follows_format(name, _as_strings(values), form, options):
        return _as_strings(values)
    if values.dtype != object or values.infer_objects().dtype.kind in "iu":
        return values
    if any(isinstance(value, int) and abs(value) >= _LONG_ID for value in values):
        return _as_strings(values)  # as floats, two ids could become one
    return pd.to_numeric(values).astype(float)


def _real(values: pd.Series) -> list[str]:
    """The distinct strings that are no spelling of a missing value."""
    return [value for value in values.dropna().unique().tolist() if value.casefold() not in NA_SPELLINGS]


def _follows_format(name: str, values: pd.Series, form: str, options: ReadOptions) -> bool:
    """Whether `date_format` is meant for this column. Numbers such as 201611 must all be dates to the digit."""
    real = _real(values)
    if options.kind(name) not in (None, "date") or not any(_has_format(form, value) for value in real[:_PROBED]):
        return False
    if options.kind(name) == "date" or not _decimal_marks(real):
        return True
    dates = {number: _formatted(form, number) for number in real if _has_format(form, number)}
    likely = {date.strftime(form) for date in dates.values() if _LIKELY_YEARS[0] <= date.year <= _LIKELY_YEARS[1]}
    odd = [number for number in real if number not in likely]
    if 0 < len(odd) <= len(real) / 2:
        doubt = f"Column {name!r} mostly fits date_format={form!r}, but has no dates because of {listing(odd, 4)}."
        options.doubt(name, f"{doubt} {_IF_MISSING}", "dates")
    return not odd


def without_errors(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """The user's DataFrame, or a copy in which a spreadsheet's errors are missing."""
    for place, (name, values) in enumerate(table.items()):
        if values.dtype.kind in "OU" and (failed := _error_cells(name, values, options)).any():
            if isinstance(values.dtype, pd.CategoricalDtype):
                values = values.cat.remove_categories(values[failed].unique().tolist())
            table = table.copy(deep=False)
            table.isetitem(place, values.mask(failed.to_numpy()).array)
    return table


def _error_cells(name: Hashable, values: pd.Series, options: ReadOptions) -> pd.Series:
    """Marks the cells with a spreadsheet's error, such as #N/A, or a mere dash. `options.doubts` gets the count."""
    failed = values.isin([] if options.keep_errors else _SPREADSHEET_ERRORS)
    if failed.any():
        rows = counted(int(failed.sum()), "row")
        found = f"Took {listing(values[failed].unique(), 4)} as missing in {rows} of {name!r}."
        options.doubt(name, f"{found} A spreadsheet writes that where a formula fails.", MISSING, rows)
    is_text = options.kind(name) == "text" or column_key(name) == options.text
    if options.keep_errors or options.keep_dashes or is_text or not (signs := _placeholders(values)):
        return failed
    rows = counted(int(values.isin(signs).sum()), "row")
    found = f"Took {listing(signs, 4)} as missing in {rows} of {name!r}."
    options.doubt(name, f"{found} If it is a value, rename it, or give the column as 'text' in types=.", MISSING, rows)
    return failed | values.isin(signs)


def _placeholders(values: pd.Series) -> list[str]:
    """The dashes, dots and question marks that stand for no value. Beside other signs, such as +, they are values."""
    short = {cell for cell in values.tolist() if isinstance(cell, str) and len(cell) <= _LONGEST_SIGN}
    signs = {cell for cell in short if cell.strip() and not any(map(str.isalnum, cell))}
    found = sorted(sign for sign in signs if _PLACEHOLDER.fullmatch(sign))
    if not found or any("+" not in sign for sign in signs - set(found)):
        return []
    return [sign for sign in found if len(found) == len(signs) or not _DASH.search(sign)]


def _check_long_ids(name: str, values: pd.Series, options: ReadOptions) -> None:
    """Refuse a column in which floats that are too long to have kept all their digits are equal."""
    if values.dtype.kind != "f" or options.kind(name) is not None:
        return
    if not (long := values[values.abs().between(_LONG_ID, 1e25)]).is_unique:
        message = (
            f"Column {name!r} has {counted(len(long), 'number')} of over 15 digits that were saved rounded, and some "
            "are equal. If they are ids, several may have become one: export them again as text. To take them as "
            f"they are, pass types={{{name!r}: 'number'}} to read_corpus()."
        )
        options.doubt(name, message, fatal=True)


def _converted(name: str, values: pd.Series, parsers: Parsers, options: ReadOptions, text: pd.Series) -> pd.Series:
    """The column as booleans, or as the first kind in `parsers` that fits all its values, or else `text`.

    Near misses go to `options.doubts`.
    """
    kind = options.kind(name)
    distinct = values.dropna().unique().tolist()
    real = _real(values)
    if kind is None and real and {value.casefold() for value in distinct} <= {"true", "false"}:
        return values.map(lambda value: value.casefold() == "true", na_action="ignore")
    for found, (matches, parse) in parsers.items():
        if kind not in (None, found) or not real or (kind is None and not any(map(matches, real[:_PROBED]))):
            continue
        if odd := [value for value in real if not matches(value)]:
            if kind == found:
                remedy = "List them in na_values=" + (", or pass date_format=." if found == "date" else ".")
                raise InputError(f"Column {name!r} has values that are no {found}: {listing(odd, 4)}. {remedy}")
            if values.isin(odd).sum() <= (1 - _MOSTLY) * values.count():
                doubt = f"Column {name!r} is mostly {found}s, but was read as text because of {listing(odd, 4)}."
                if_header = " If the first row is a second header, pass skip=1." if values.isin(odd).iloc[0] else ""
                options.doubt(name, f"{doubt} {_IF_MISSING}{if_header}", "a column that was read as text")
            continue
        if found == "number" and kind is None and any(map(_CODE.fullmatch, real)):
            return text  # codes, which would lose digits
        try:
            result = values.map(pd.Series(parse(real)).set_axis(pd.Index(real, object)))
        except _AmbiguousError as error:
            is_other_date = found == "date" and kind is None and options.date_format is not None
            options.doubt(name, str(error), "dates", fatal=not is_other_date)
            return text
        if lost := int(values.count() - result.count()):
            rows = counted(lost, "row")
            doubt = f"Took {listing(sorted(set(distinct) - set(real)))} as missing in {rows} of {name!r}"
            remedy = "To keep it, give the column as 'text' in types=."
            options.doubt(name, f"{doubt}, which otherwise holds {found}s. {remedy}", MISSING, rows)
        return result
    return text


def _is_number(value: str) -> bool:
    return any(pattern.fullmatch(value) for pattern in _NUMBER.values())


def _decimal_marks(real: list[str]) -> list[str]:
    """The decimal marks under which all values are numbers."""
    return [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, real))]


def _numbers(name: str, options: ReadOptions, usual: str | None, sep: str, values: list[str]) -> list[object]:
    """The values as ints and floats. `usual` is the file's decimal mark, if known, and `sep` its separator."""
    marks = [mark for mark in _decimal_marks(values) if options.decimal in (None, mark)]
    marked = [value for value in values if "." in value or "," in value]
    if len(marks) == 2 and (usual or not marked or ("." in marked[0] and sep != ";")):
        marks = [usual or "."]
    if len(marks) != 1:
        raise _AmbiguousError(
            f"Column {name!r} has numbers such as {listing(marked, 3)}, whose marks differ, or could be for "
            f"decimals or thousands. Pass decimal='.' or ',' to read_corpus(), or types={{{name!r}: 'text'}}."
        )
    ornament = re.compile(rf"[^\d{marks[0]}eE+-]")
    plain = [ornament.sub("", value.replace("\u2212", "-")).replace(",", ".") for value in values]
    return [int(value) if _WHOLE.fullmatch(value) else float(value) for value in plain]


def _usual_dates(name: str, dayfirst: bool | None, values: list[str]) -> pd.Series:
    """The timestamps of values that match `_DATE`. Ambiguous or impossible dates raise `_AmbiguousError`."""
    found = [match for value in values if (match := _DATE.fullmatch(value))]
    if brief := [match[0] for match in found if len(match["year"] or match["named_year"] or "") == 2]:
        raise _AmbiguousError(
            f"Column {name!r} has dates without a century, such as {brief[0]!r}. Write the years in full, or, if "
            "all are from 1969 to 2068, pass a date_format= such as '%d/%m/%y' to read_corpus()."
        )
    dayfirst = _day_first(name, [match for match in found if match["first"]], dayfirst)
    plain = [_unambiguous(match, dayfirst) for match in found]
    dates = pd.Series([_timestamp(text) for text in plain], dtype="datetime64[us]")
    if dates.isna().any():
        raise _AmbiguousError(
            f"Column {name!r} has impossible dates, such as {listing(pd.Series(values)[dates.isna()], 3)}. "
            "Mend them, or pass dayfirst=, date_format= or na_values= to read_corpus()."
        )
    return dates


def _timestamp(text: str) -> np.datetime64:
    """Or NaT. `pd.to_datetime` would do, but before pandas 3 it knows no year before 1678."""
    try:
        return np.datetime64(pd.Timestamp(text).to_datetime64(), "us")
    except ValueError:
        return np.datetime64("NaT", "us")


def _unambiguous(date: re.Match[str], dayfirst: bool) -> str:
    """The date without its zone, in a spelling that has one meaning; or '' if its month is impossible."""
    if date["last_year"]:
        return f"{date['day']} {date['last_year']} {date['time']}"
    month, text = date["month"], date["local"]
    if date["first"]:
        day, month = (date["first"], date["second"]) if dayfirst else (date["second"], date["first"])
        text = f"{date['year']}-{month}-{day} {date['clock'] or ''}".strip()
    return "" if month and int(month) > 12 else text  # a parser would swap it with the day, in silence


def _day_first(name: str, dates: list[re.Match[str]], given: bool | None) -> bool:
    """Whether dates such as 03/04/1970 have the day first: as `given`, or else as their values show."""
    firsts, seconds = ([int(match[part]) for match in dates] for part in ("first", "second"))
    if given is not None or firsts == seconds:
        return bool(given)
    if (max(firsts) > 12) != (max(seconds) > 12):
        return max(firsts) > 12
    if all(match["mark"] == "." for match in dates):  # no country writes the month first with dots
        return True
    example = next(match[0] for match in dates if int(match["first"]) != int(match["second"]))
    raise _AmbiguousError(
        f"Column {name!r} has dates such as {example!r}, and its values do not settle whether the day or the "
        "month comes first. Pass dayfirst=True or False to read_corpus()."
    )


def _has_format(form: str, value: str) -> bool:
    try:
        return not pd.isna(_formatted(form, value))
    except (ValueError, re.error):
        return False


def _formatted(form: str, value: str) -> Any:
    if "%" in form:
        return datetime.datetime.strptime(value, form).replace(tzinfo=None)
    return pd.to_datetime(value, format=form).tz_localize(None)  # pandas' own, such as "ISO8601"


def _formatted_dates(form: str, values: list[str]) -> pd.Series:
    return pd.Series(np.array([_formatted(form, value) for value in values], "datetime64[us]"))
