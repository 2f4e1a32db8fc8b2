"""The ways in which a table groups its documents. Any of them may turn out to be the clusters."""

import re
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from socembed.design.checks import date_format
from socembed.design.clusters import Grouping
from socembed.design.table import InputTable

_YEARS = (1500, 2100)  # whole numbers in this range are taken for years
_UNIX_SECONDS = (1e8, 4e9)
_NAMES_A_TIME = re.compile("time|date|created|utc", re.IGNORECASE)  # for else such numbers may be ids
_HAS_YEAR, _LONGEST_DATE = r"^(?:1[5-9]|20)\d\d|\b(?:1[5-9]|20)\d\d\b", 40
_NEARLY_ALL = 0.9
_DAY = 1 / 365
_MOSTLY = 0.5  # of the labels' variation, which must lie between times for them to come in runs
_FEWEST_REPEATS = 0.02  # as a share of the rows
_PERIODS = {"year({})": ("Y", 1.0), "cut({}, 'month')": ("M", 1 / 12), "cut({}, 'day')": ("D", _DAY)}


def groupings_in(table: InputTable) -> list[Grouping]:
    """One for each column and level of the index that repeats its values; and for dates, their periods."""
    frame, index, doubted = table.frame, table.frame.index, {doubt.column for doubt in table.doubts if doubt.fatal}
    levels = [(name, index.get_level_values(place).to_series()) for place, name in enumerate(index.names)]
    levels = [(name or "index", values) for name, values in levels if name is not None or values.dtype.kind == "O"]
    columns: dict[Hashable, pd.Series] = {}
    for name, values in [*frame.items(), *levels]:
        columns.setdefault(name, values)
    found = [way for name, values in columns.items() if name not in doubted for way in _groupings_by(name, values)]
    # Of two that are the same, the rule takes the first, which should be a column of the user's own.
    return sorted((way for way in found if way.size > 2), key=lambda way: way.column not in frame)


def _groupings_by(name: Hashable, values: pd.Series) -> Iterator[Grouping]:
    """A time is one even if it never repeats, since labels may come in runs of it."""
    try:
        n_repeats = values.count() - values.nunique()
    except (TypeError, NotImplementedError):  # lists and the like cannot be groups
        return
    if (times := _as_times(name, values.reset_index(drop=True))) is None:
        if n_repeats >= _FEWEST_REPEATS * len(values):
            yield Grouping.of(name, values)
    elif times.dtype.kind != "M":
        yield _in_time(name, times, np.diff(np.unique(times.dropna().astype(float))).min(initial=np.inf))
    else:
        yield (dates := _in_time(name, times, _DAY))
        for form, (period, years) in _PERIODS.items():
            if (cut := _in_time(form.format(name), times.dt.to_period(period), years)).size < dates.size:
                yield cut


def _as_times(name: Hashable, values: pd.Series) -> pd.Series | None:
    """The column as dates or as years, if nearly all of it is either."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype.kind == "O":
        values = _from_text(values.astype(str))
    if values.dtype.kind == "M":
        times = values.dt.tz_localize(None)
    elif values.dtype.kind not in "iuf":
        return None
    elif len(known := values.dropna().astype(float)) and (form := date_format(known)):  # such as 20161105
        times = pd.to_datetime(known.astype(int).astype(str), format=form, errors="coerce").reindex(values.index)
    elif _NAMES_A_TIME.search(str(name)) and known.between(*_UNIX_SECONDS).all():
        times = pd.to_datetime(values.astype(float), unit="s")
    else:
        times = known.where(known.between(*_YEARS) & (known % 1 == 0)).reindex(values.index)
    return times if times.count() >= _NEARLY_ALL * len(times) else None


def _from_text(texts: pd.Series) -> pd.Series:
    """Numbers or dates, if the texts have years in them. Should days be taken for months, the year is still right."""
    dated = texts[(texts.str.len() <= _LONGEST_DATE)].str.contains(_HAS_YEAR, na=False)
    if dated.sum() < _NEARLY_ALL * len(texts):
        return texts
    if (numbers := pd.to_numeric(texts, errors="coerce")).count() >= dated.sum():
        return numbers
    return pd.to_datetime(texts[dated.index[dated]], errors="coerce", format="mixed", utc=True).reindex(texts.index)


def _in_time(name: Hashable, times: pd.Series, years: float) -> Grouping:
    """A grouping whose codes rise with time. The few rows without one come last, together."""
    return Grouping(name, pd.factorize(times, sort=True, use_na_sentinel=False)[0], float(years))


def runs_of(labels: np.ndarray, time: Grouping) -> Grouping | None:
    """The stretches of time in which one of the `labels` (documents,) prevails; None if the labels mix at all times."""
    counts = pd.DataFrame({"time": time.codes, "label": labels}).value_counts(sort=False).sort_index()
    at_time = counts.groupby(level="time").transform("sum")
    alike_anyway = ((np.bincount(labels) / len(labels)) ** 2).sum()
    alike = (counts**2 / at_time).sum() / len(labels)  # the chance that two documents of one time have one label
    if alike - alike_anyway < _MOSTLY * (1 - alike_anyway):
        return None
    prevailing = counts.sort_values(kind="stable").reset_index().groupby("time")["label"].last().to_numpy()
    run = np.cumsum(np.diff(prevailing, prepend=prevailing[0]) != 0)
    return Grouping(f"runs of {time.column}", run[time.codes])
