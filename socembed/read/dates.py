"""Parse dates as people write them. A date is the one that was written: its time zone is dropped, not applied."""

import re
import warnings

import pandas as pd

from socembed.errors import InputError, listing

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
DATE = re.compile(f"{_USUAL}|{_YEAR_LAST}", re.IGNORECASE)
_LIKELY_YEARS = (1500, 2100)


class AmbiguousError(InputError):
    """A column's values can be read in several ways, or in none."""


def usual_dates(name: str, dayfirst: bool | None, values: list[str]) -> pd.Series:
    """The timestamps of values that match `DATE`. Ambiguous or impossible dates raise `AmbiguousError`."""
    found = [match for value in values if (match := DATE.fullmatch(value))]
    if brief := [match[0] for match in found if len(match["year"] or match["named_year"] or "") == 2]:
        raise AmbiguousError(
            f"Column {name!r} has dates without a century, such as {brief[0]!r}. Write the years in full, or, if "
            "all are from 1969 to 2068, pass a date_format= such as '%d/%m/%y' to read_corpus()."
        )
    dayfirst = _day_first(name, [match for match in found if match["first"]], dayfirst)
    plain = pd.Series([_plain(match, dayfirst) for match in found])
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(plain, format="mixed", errors="coerce")
    if dates.isna().any():
        raise AmbiguousError(
            f"Column {name!r} has impossible dates, such as {listing(pd.Series(values)[dates.isna()], 3)}. "
            "Mend them, or pass dayfirst=, date_format= or na_values= to read_corpus()."
        )
    return dates.dt.as_unit("us")


def _plain(date: re.Match[str], dayfirst: bool) -> str:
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
    raise AmbiguousError(
        f"Column {name!r} has dates such as {example!r}, and its values do not settle whether the day or the "
        "month comes first. Pass dayfirst=True or False to read_corpus()."
    )


def has_format(form: str, value: str) -> bool:
    try:
        return not pd.isna(pd.to_datetime(value, format=form))
    except (ValueError, re.error):
        return False


def formatted_dates(form: str, values: list[str]) -> pd.Series:
    """The timestamps of values that have the format."""
    if "%" in form and "%z" not in form.lower():
        return pd.to_datetime(pd.Series(values), format=form).dt.as_unit("us")
    # pandas would bring several zones to one.
    return pd.Series([pd.to_datetime(value, format=form).tz_localize(None) for value in values]).dt.as_unit("us")


def spell_dates(form: str, numbers: pd.Series) -> pd.Series:
    """Marks the strings that are a likely date in just this format, so that a count or an id is not taken for one."""
    dates = pd.to_datetime(numbers, format=form, errors="coerce")
    return dates.dt.year.between(*_LIKELY_YEARS) & (dates.dt.strftime(form) == numbers)
