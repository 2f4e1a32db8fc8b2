"""The ways in which a table groups its documents. Any of them may turn out to be the clusters."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from socembed.design.clusters import Grouping
from socembed.design.date_codes import date_format
from socembed.design.table import Table
from socembed.design.vectors import plain_column

_YEARS = (1500, 2100)  # whole numbers in this range are taken for years
_DAY = 1 / 365
_MOSTLY = 0.5  # of the labels' variation, which must lie between times for them to come in runs
_FEWEST_REPEATS = 0.02  # as a share of the rows
_PERIODS = {"year({})": ("Y", 1.0), "cut({}, 'month')": ("M", 1 / 12), "cut({}, 'day')": ("D", _DAY)}


def groupings_in(table: Table) -> list[Grouping]:
    """One for each column and named level of the index that repeats its values; and for dates, their periods."""
    frame, doubted = table.frame, {doubt.column for doubt in table.doubts if doubt.fatal}
    columns = [(name, frame.index.get_level_values(name).to_series()) for name in frame.index.names if name is not None]
    columns = [*frame.items(), *((name, values) for name, values in columns if name not in frame)]
    found = [grouping for name, values in columns if name not in doubted for grouping in _groupings_by(name, values)]
    # Of two that are the same, the rule takes the first, which should be a column of the user's own.
    return sorted((own for own in found if own.size > 2), key=lambda own: own.column not in frame)


def _groupings_by(name: Hashable, values: pd.Series) -> Iterator[Grouping]:
    """A time is one even if it never repeats, since labels may come in runs of it."""
    try:
        n_repeats = values.count() - values.nunique()
    except (TypeError, NotImplementedError):  # lists and the like cannot be groups
        return
    if (times := _as_times(values.reset_index(drop=True))) is None:
        if n_repeats >= _FEWEST_REPEATS * len(values):
            yield Grouping.of(name, values)
    elif times.dtype.kind != "M":
        yield _in_time(name, times, np.diff(np.unique(times.dropna().astype(float))).min(initial=np.inf))
    else:
        yield (own := _in_time(name, times, _DAY))
        for form, (period, years) in _PERIODS.items():
            if (cut := _in_time(form.format(name), times.dt.to_period(period), years)).size < own.size:
                yield cut


def _as_times(values: pd.Series) -> pd.Series | None:
    """The column as dates or as years, if it is either."""
    values = plain_column(values.astype(object) if isinstance(values.dtype, pd.CategoricalDtype) else values)
    known = values.dropna()
    if len(known) and isinstance(known.iloc[0], str) and known.iloc[0][:4].isdigit():
        if (numbers := pd.to_numeric(values, errors="coerce")).count() == len(known):
            values, known = numbers, numbers.dropna()
        elif (dates := pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True)).count() == len(known):
            values = dates.dt.tz_localize(None)
    if len(known) and (form := date_format(known)):  # such as 20161105
        values = pd.to_datetime(values.astype("Int64").astype(str), errors="coerce", format=form)
    is_year = values.dtype.kind in "iuf" and known.between(*_YEARS).all() and (known % 1 == 0).all()
    return values if is_year or values.dtype.kind == "M" else None


def _in_time(name: Hashable, times: pd.Series, years: float) -> Grouping:
    """A grouping whose codes rise with time. If some times are missing, it is a grouping like any other."""
    if times.hasnans:
        return Grouping.of(name, times)
    return Grouping(name, pd.factorize(times, sort=True)[0], float(years))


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
