"""The curves that a formula may call: ns(), bs(), cr(), cc() and poly(). A basis is an array, (rows, columns)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline, CubicSpline

from socembed.errors import listing, warn
from socembed.formula import vectors as v

_MAX_DF = 200
_MAX_DEGREE = 25
_EXTRAPOLATIONS = ["extend", "raise", "clip", "zero", "na"]


def ns(
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    boundary_knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: Any = None,
    *,
    memory: v.Memory,
) -> np.ndarray:
    """A natural cubic spline: the B-splines, combined so as to be straight from the boundary knots outwards."""
    values, inner, bounds = _on_one_scale(x, knots, boundary_knots, lower_bound, upper_bound)
    first = 0 if v.flag(intercept, "intercept") else 1
    all_knots = v.remembered(memory, lambda: _knots(values, inner, bounds, df, 2 - first))
    ends = all_knots[[0, -1]]
    if all_knots[1] <= ends[0] or all_knots[-2] >= ends[1]:
        raise ValueError("its knots must lie between the least and the greatest value. Lower df, or give knots=")
    splines = BSpline(np.pad(all_knots, 3, mode="edge"), np.eye(len(all_knots) + 2)[:, first:], 3)
    curvature = splines(ends, 2) + 0.0  # -0.0 would flip a sign
    straight = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return _extrapolated(partial(_straight_beyond, splines, ends), values, ends, extrapolation) @ straight


def bs(
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    boundary_knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: Any = None,
    include_intercept: Any = False,
    *,
    memory: v.Memory,
) -> np.ndarray:
    """B-splines, without the first unless there is to be an `intercept`."""
    values, inner, bounds = _on_one_scale(x, knots, boundary_knots, lower_bound, upper_bound)
    degree = v.count(degree, "degree", 0, _MAX_DEGREE)
    intercept = v.flag(intercept, "intercept") or v.flag(include_intercept, "include_intercept")
    low, *between, high = v.remembered(memory, lambda: _knots(values, inner, bounds, df, degree + intercept))
    if extrapolation is None and boundary_knots is None and ((values < low) | (values > high)).any():
        warn(f"bs() is extended beyond its boundary knots, {low:g} and {high:g}, where it can be far off.")
    inside = [knot for knot in between if low < knot < high]
    splines = BSpline(np.pad([low, *inside, high], degree, mode="edge"), np.eye(len(inside) + degree + 1), degree)
    basis = _extrapolated(splines, values, [low, high], extrapolation)
    basis = np.pad(basis, [(0, 0), (between.count(low), between.count(high))])  # a knot on the boundary adds zeros
    return basis if intercept else basis[:, 1:]


def centred_spline(
    cyclic: bool,
    x: Any,
    df: Any = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: Any = None,
    *,
    memory: v.Memory,
) -> np.ndarray:
    """cr() and cc(), after mgcv: for each knot the cubic spline that is 1 there and 0 at the others.

    They are combined so as to have a mean of zero. Otherwise they would span the intercept, and df= would buy one
    column less than in R. The knots are at quantiles of the distinct values.
    """
    if (df is None) == (knots is None):
        raise ValueError("it needs either df= or knots=")
    values, inner, bounds = _on_one_scale(x, knots, None, lower_bound, upper_bound)
    inner = None if inner is None else np.unique(inner)
    all_knots = v.remembered(memory, lambda: _knots(np.unique(values), inner, bounds, df, 1 - cyclic), "knots")
    ends = [all_knots[0], all_knots[-1]]
    units = np.eye(len(all_knots) - cyclic)
    if cyclic:
        splines = CubicSpline(all_knots, [*units, units[0]], bc_type="periodic")
    else:
        splines = partial(_straight_beyond, CubicSpline(all_knots, units, bc_type="natural"), ends)

    def centred(at: np.ndarray) -> np.ndarray:
        means = v.remembered(memory, lambda: np.nanmean(splines(at), axis=0, keepdims=True), "constraints")
        return splines(at) @ np.linalg.qr(means.T, mode="complete").Q[:, 1:]

    return _extrapolated(centred, values, ends, extrapolation)


def poly(x: Any, degree: Any = 1, raw: Any = False, *, memory: v.Memory) -> np.ndarray:
    """Polynomials that are orthonormal over the documents, by R's three-term recurrence; or the `raw` powers."""
    values = v.trend(x)
    degree = v.count(degree, "degree", 1, _MAX_DEGREE)
    if v.flag(raw, "raw"):
        return values[:, None] ** np.arange(1, degree + 1)
    if not memory and degree >= (distinct := pd.Series(values).nunique()):
        raise ValueError(f"its degree must be less than the number of distinct values, {distinct}")
    centres = memory.setdefault("alpha", {})
    squares = memory.setdefault("norms2", {0: np.count_nonzero(~np.isnan(values))})
    columns = [np.ones(len(values))]
    for k in range(degree):
        centres.setdefault(k, np.nansum(values * columns[k] ** 2) / squares[k])
        lower = squares[k] / squares[k - 1] * columns[k - 1] if k else 0
        columns.append((values - centres[k]) * columns[k] - lower)
        squares.setdefault(k + 1, np.nansum(columns[k + 1] ** 2))
    return np.column_stack([columns[k] / np.sqrt(squares[k]) for k in range(1, degree + 1)])


def _on_one_scale(x: Any, knots: Any, boundary: Any, low: Any, high: Any) -> tuple[np.ndarray, Any, list[Any]]:
    """The values, the inner knots and the two bounds as numbers, or None. Knots for dates are dates or years."""
    given = [one for one in (knots, boundary, low, high) if one is not None]
    measure = v.numbers if any(v.kind_of(one) == "number" for one in given) else v.trend

    def placed(value: Any) -> np.ndarray:
        return np.sort(measure(v.dates(value) if (v.kind_of(x), v.kind_of(value)) == ("date", "text") else value))

    bounds = [None if end is None else placed(end).item() for end in (low, high)]
    bounds = bounds if boundary is None else placed(boundary).tolist()
    if len(bounds) != 2 or (knots is not None and len(placed(knots)) > _MAX_DF):
        raise ValueError(f"it takes two Boundary.knots, and at most {_MAX_DF} knots")
    return measure(x), None if knots is None else placed(knots), bounds


def _knots(values: np.ndarray, inner: np.ndarray | None, bounds: list[Any], df: Any, least_df: int) -> np.ndarray:
    """The knots, between the two boundary knots. Each df beyond `least_df` is a knot at a quantile of the values."""
    low = np.nanmin(values) if bounds[0] is None else bounds[0]
    high = np.nanmax(values) if bounds[1] is None else bounds[1]
    if not -np.inf < low < high < np.inf:
        raise ValueError("it needs finite values, and more than one value")
    if inner is None:
        n_inner = 0 if df is None else v.count(df, "df", least_df, _MAX_DF) - least_df
        inner = np.quantile(values[(low <= values) & (values <= high)], np.linspace(0, 1, n_inner + 2))[1:-1]
        # As in R, knots that fall on the boundary move an eighth of the way to the next one.
        if (inner > low).any():
            inner[inner == low] += (inner[inner > low].min() - low) / 8
        if (inner < high).any():
            inner[inner == high] -= (high - inner[inner < high].max()) / 8
    if not ((low <= inner) & (inner <= high)).all():
        raise ValueError(f"its knots must lie between {low:g} and {high:g}")
    return np.array([low, *inner, high])


def _straight_beyond(splines: Callable[..., np.ndarray], ends: Any, values: np.ndarray) -> np.ndarray:
    """The splines at the values, continued along their tangents beyond the two `ends`."""
    nearest = values.clip(*ends)
    return splines(nearest) + (values - nearest)[:, None] * splines(nearest, 1)


def _extrapolated(basis: Callable[..., np.ndarray], values: np.ndarray, ends: Any, extrapolation: Any) -> np.ndarray:
    """The basis at the values, with those beyond the two `ends` treated as `extrapolation` says."""
    if (rule := v.single(extrapolation, "extrapolation") or "extend") not in _EXTRAPOLATIONS:
        raise ValueError(f"extrapolation must be one of {listing(_EXTRAPOLATIONS)}")
    outside = (values < ends[0]) | (values > ends[1])
    if rule == "raise" and outside.any():
        raise ValueError(f"it has values beyond its boundary knots, {ends[0]:g} and {ends[1]:g}")
    result = basis(values.clip(*ends) if rule == "clip" else values)
    if rule in ("zero", "na"):
        result[outside] = 0 if rule == "zero" else np.nan
    return result
