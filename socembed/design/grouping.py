"""R's functions that make factors: factor(), relevel(), cut() and interaction()."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from socembed.design import vectors as v
from socembed.design.vectors import AsFactor, Contrasts
from socembed.errors import listing

_MAX_BREAKS = 1000
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


def factor(
    x: Any, levels: Any = None, labels: Any = None, ordered: Any = None, contrasts: Any = None, *, memory: v.Memory
) -> AsFactor:
    """As in R, a value that is none of the `levels` is NA."""
    if isinstance(levels, Contrasts):
        return coded(x, levels)
    result = v.as_factor(v.plain_column(x) if isinstance(x, pd.Series) and v.is_factor(x) else x)  # no unused levels
    if levels is not None:
        result = _with_levels(result, levels)
        result = replace(result, values=result.values.where(v.positions(result, levels) >= 0))
    if labels is not None:
        order = v.remembered(memory, lambda: v.vector(levels) if levels is not None else _levels_present(result))
        result = _labelled(v.positions(result, order), v.texts(labels).tolist(), len(order))
    if ordered is not None:
        result = replace(result, ordered=v.flag(ordered, "ordered"))
    if result.ordered and result.levels is None:
        result = replace(result, levels=v.remembered(memory, lambda: _levels_present(result)).tolist())
    return coded(result, contrasts)


def coded(x: Any, contrasts: Any = None, levels: Any = None) -> AsFactor:
    """C(), whose `levels` must have every value."""
    if contrasts is not None and not isinstance(contrasts, Contrasts):
        raise TypeError("name a reference level as in C(party, Treatment('Whig')), and levels with levels=")
    result = v.as_factor(x) if levels is None else _with_levels(v.as_factor(x), levels)
    if contrasts is None or contrasts.reference is None:
        return result
    reference, order = contrasts.reference, v.level_order(result)
    if contrasts.by_position and type(reference) is int and 1 <= reference <= len(order):
        reference = order[reference - 1]
    return replace(result, reference=reference)


def relevel(x: Any, ref: Any) -> AsFactor:
    return coded(x, Contrasts(v.single(ref, "ref"), by_position=True))


def treatment(reference: Any = None, base: Any = None) -> Contrasts:
    return Contrasts(v.single(base if reference is None else reference, "the reference level"))


def contr_treatment(n: Any = None, base: Any = None, reference: Any = None) -> Contrasts:
    """R's `n` is the number of levels. Text in its place names the reference, as in Treatment()."""
    if base is None and (n is None or v.kind_of(n) == "text"):
        return treatment(n, reference)
    return Contrasts(v.single(base, "base"), by_position=True)


def level_numbers(x: Any, memory: v.Memory) -> pd.Series:
    """Each value's place among the factor's levels, from 1."""
    own = v.as_factor(x)

    def order() -> pd.Series:
        return v.vector_of(sorted(v.level_order(own), key=lambda level: level != own.reference))

    places = v.positions(own, v.remembered(memory, order))
    return v.whole_if_possible(np.where(places < 0, np.nan, places + 1))


def interaction(*factors: Any, sep: Any = ".", drop: Any = None) -> AsFactor:
    """Levels that no document has are dropped whatever `drop` says, as in every factor."""
    first, *others = (v.texts(one) for one in v.aligned(*factors))
    return AsFactor(first.str.cat(others, sep=v.single(sep, "sep")) if others else first)


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = None,
    dig_lab: Any = 3,
    ordered_result: Any = False,
    *,
    memory: v.Memory,
) -> AsFactor | pd.Series:
    """The interval that each value is in, or NA if it is in none."""
    by_dates = v.kind_of(x) == "date" and v.kind_of(breaks) in ("date", "text")
    if by_dates and len(v.vector(breaks)) == 1:
        return AsFactor(_period_starts(v.vector(x), v.single(breaks, "breaks")))
    right = not by_dates if right is None else v.flag(right, "right")
    values, closed = v.numbers(x), v.flag(include_lowest, "include.lowest")
    edges = v.remembered(memory, lambda: _edges(values, v.dates(breaks) if by_dates else breaks))

    places = np.searchsorted(edges, values, side="left" if right else "right") - 1
    if closed:
        places[values == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    places[places == len(edges) - 1] = -1
    if labels is not None and v.kind_of(labels) == "logical" and not v.flag(labels, "labels"):
        return v.whole_if_possible(np.where(places < 0, np.nan, places + 1))

    if labels is not None:
        names = v.texts(labels).tolist()
    elif by_dates:
        names = v.texts(v.dates(breaks).sort_values()).tolist()[:-1]
    else:
        names = _interval_labels(edges, right, closed, v.count(dig_lab, "dig.lab", 1, 22))
    return replace(_labelled(places, names, len(edges) - 1), ordered=v.flag(ordered_result, "ordered_result"))


def find_interval(x: Any, vec: Any, *, memory: v.Memory) -> pd.Series:
    values, edges = v.numbers(x), v.remembered(memory, lambda: np.sort(v.numbers(vec)))
    return v.whole_if_possible(np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, side="right")))


def _with_levels(own: AsFactor, levels: Any) -> AsFactor:
    """The factor with these levels, each written as its values write it: 1990 may be given as '1990'."""
    given, present = v.vector(levels).tolist(), v.vector(own).dropna().drop_duplicates().reset_index(drop=True)
    if len(set(given)) < len(given):
        raise ValueError("it lists a level twice")
    found = dict(zip(v.positions(present, levels).tolist(), present.tolist(), strict=True))
    return replace(own, values=v.vector(own), levels=[found.get(place, level) for place, level in enumerate(given)])


def _levels_present(own: AsFactor) -> pd.Series:
    order = v.vector_of(v.level_order(own))
    return order[v.positions(order, own) >= 0].reset_index(drop=True)


def _labelled(places: np.ndarray, labels: list[str], n_levels: int) -> AsFactor:
    """The factor whose values are `labels[places]`, and NA at -1. Levels with one label merge."""
    if len(labels) != n_levels:
        raise ValueError(f"it has {n_levels} levels, but the labels {listing(labels)}")
    values = pd.Series(np.array([*labels, None], dtype=object)[places], dtype=object)
    return AsFactor(values, list(dict.fromkeys(labels)))


def _edges(values: np.ndarray, breaks: Any) -> np.ndarray:
    """The breaks in order. One number asks for that many equal intervals, the outer two widened by 0.1% of all."""
    if len(v.vector(breaks)) == 1:
        low, high = np.nanmin(values), np.nanmax(values)
        edges = np.linspace(low, high, v.count(breaks, "the number of intervals", 2, _MAX_BREAKS) + 1)
        edges[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    else:
        edges = np.sort(v.numbers(breaks))
    if not (np.diff(edges) > 0).all():
        raise ValueError(f"its breaks are not all different: {listing(edges.tolist())}. Use fewer, or unique()")
    return edges


def _interval_labels(edges: np.ndarray, right: bool, closed: bool, least_digits: int) -> list[str]:
    """Labels such as '(18,30]', with the fewest digits that tell the breaks apart."""
    for digits in range(least_digits, max(least_digits, 12) + 1):
        written = [{np.inf: " Inf", -np.inf: "-Inf"}.get(edge, f"{edge + 0:.{digits}g}") for edge in edges]
        if len(set(written)) == len(written):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(edges))]
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(written)]
    if closed:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels


def _period_starts(times: pd.Series, unit: Any) -> pd.Series:
    if (period := _PERIODS.get(str(unit).removeprefix("1 ").removesuffix("s"))) is None:
        raise ValueError(f"dates are cut by {listing(_PERIODS)}, or at a list of dates or years")
    return v.texts(times.dt.to_period(period).dt.start_time)
