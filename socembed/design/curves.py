"""R's ns(), bs(), poly() and scale(). A basis is an array, (rows, columns)."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.cubic_spline import cubic_spline
from scipy.interpolate import BSpline

from socembed.design import vectors as v
from socembed.errors import listing, warn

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
    extrapolation: Any = "extend",
    *,
    memory: v.Memory,
) -> np.ndarray:
    """A natural cubic spline: the B-splines, combined so as to be straight from the boundary knots outwards."""
    values, inner, bounds = _on_one_scale(x, knots, boundary_knots, lower_bound, upper_bound)
    first = 0 if v.flag(intercept, "intercept") else 1
    all_knots = v.remembered(memory, lambda: _knots(values, inner, bounds, df, 2 - first))
    low, high = all_knots[[0, -1]]
    if all_knots[1] <= low or all_knots[-2] >= high:
        raise ValueError("its knots must lie between the least and the greatest value. Lower df, or give knots=")

    splines = BSpline(np.pad(all_knots, 3, mode="edge"), np.eye(len(all_knots) + 2)[:, first:], 3)
    nearest = values.clip(low, high)
    basis = splines(nearest) + (values - nearest)[:, None] * splines(nearest, 1)
    curvature = splines([low, high], 2)
    straight = np.linalg.qr(curvature.T + 0.0, mode="complete").Q[:, 2:]  # + 0.0, as -0.0 would flip a sign

    outside, rule = values != nearest, _rule(extrapolation)
    if rule == "raise" and outside.any():
        raise ValueError(f"it has values beyond its boundary knots, {low:g} and {high:g}")
    if rule in ("clip", "zero", "na"):
        basis[outside] = {"clip": splines(nearest[outside]), "zero": 0, "na": np.nan}[rule]
    return basis @ straight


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
    values, inner, bounds = _on_one_scale(x, knots, boundary_knots, lower_bound, upper_bound)
    degree = v.count(degree, "degree", 0, _MAX_DEGREE)
    intercept = v.flag(intercept, "intercept") or v.flag(include_intercept, "include_intercept")
    low, *between, high = v.remembered(memory, lambda: _knots(values, inner, bounds, df, degree + intercept))
    if extrapolation is None and boundary_knots is None and ((values < low) | (values > high)).any():
        warn(f"bs() is extended beyond its boundary knots, {low:g} and {high:g}, where it can be far off.")
    rule = "extend" if extrapolation is None else _rule(extrapolation)
    return _matrix(TRANSFORMS["bs"](values, None, between, degree, intercept, low, high, rule))


def centred_spline(
    cyclic: bool,
    x: Any,
    df: Any = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: Any = "extend",
    *,
    memory: v.Memory,
) -> np.ndarray:
    """cr() and cc(), after mgcv, whose knots are at quantiles of the distinct values."""
    values, inner, (low, high) = _on_one_scale(x, knots, None, lower_bound, upper_bound)
    df = None if df is None else v.count(df, "df", 1, _MAX_DF)
    # Without the constraint the basis spans the intercept, and df= would buy one column less than in R.
    return _matrix(cubic_spline(values, df, inner, low, high, "center", cyclic, _rule(extrapolation), memory))


def poly(x: Any, degree: Any = 1, raw: Any = False, *, memory: v.Memory) -> np.ndarray:
    values, degree, raw = v.trend(x), v.count(degree, "degree", 1, _MAX_DEGREE), v.flag(raw, "raw")
    if not raw and not memory and degree >= (distinct := pd.Series(values).nunique()):
        raise ValueError(f"its degree must be less than the number of distinct values, {distinct}")
    return np.asarray(TRANSFORMS["poly"](values, degree, raw, _state=memory))


def scale(x: Any, center: Any = True, scale: Any = True, ddof: Any = 1, *, memory: v.Memory) -> pd.Series:
    center, scale, ddof = v.single(center, "center"), v.single(scale, "scale"), v.single(ddof, "ddof")
    values = v.trend(x) if isinstance(center, bool) else v.numbers(x)
    if not memory:  # it learns from the values that are not NA
        TRANSFORMS["scale"](values[~np.isnan(values)], center, scale, ddof, _state=memory)
    return pd.Series(TRANSFORMS["scale"](values, _state=memory))


def _on_one_scale(x: Any, knots: Any, boundary: Any, low: Any, high: Any) -> tuple[np.ndarray, Any, list[Any]]:
    """The values, the inner knots and the two bounds as numbers, or None. Knots for dates are dates or years."""
    given = [one for one in (knots, boundary, low, high) if one is not None]
    measure = v.numbers if any(v.kind_of(one) == "number" for one in given) else v.trend

    def placed(value: Any) -> Any:
        if value is None:
            return None
        return np.sort(measure(v.dates(value) if (v.kind_of(x), v.kind_of(value)) == ("date", "text") else value))

    bounds = [None if end is None else placed(end).item() for end in (low, high)]
    bounds = bounds if boundary is None else placed(boundary).tolist()
    if len(bounds) != 2 or (knots is not None and len(placed(knots)) > _MAX_DF):
        raise ValueError(f"it takes two Boundary.knots, and at most {_MAX_DF} knots")
    return measure(x), placed(knots), bounds


def _knots(values: np.ndarray, inner: np.ndarray | None, bounds: list[Any], df: Any, least_df: int) -> np.ndarray:
    """The knots, between the two boundary knots. Each df beyond `least_df` is a knot at a quantile of all rows."""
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


def _rule(extrapolation: Any) -> str:
    if (rule := v.single(extrapolation, "extrapolation")) not in _EXTRAPOLATIONS:
        raise ValueError(f"extrapolation must be one of {listing(_EXTRAPOLATIONS)}")
    return str(rule)


def _matrix(columns: Any) -> np.ndarray:
    return np.column_stack(list(columns.values()))
