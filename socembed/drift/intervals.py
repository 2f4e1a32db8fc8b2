"""Intervals for the test's estimate and for `change`, and the test of a threshold: steps 8 and 9 in docs/methods.md.

Each function takes a table with the fields of `WordTest`, a row per word.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.drift.robust import WordTest
from socembed.inference.regression import t_quantile

CHANGE_COLUMNS = ["change", "change_low", "change_high"]
_DISTANCES = ["estimate", "error", "null_error", "noise", "length", "length_error"]
_BOUND_STEPS = 20


def tabulated(tests: Iterable[WordTest], unit: float = 1.0, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per test, with its intervals, and with squared distances divided by the `unit`."""
    table = pd.DataFrame(list(map(vars, tests)))
    table[_DISTANCES] /= unit
    return with_intervals(table, conf_level)


@np.errstate(invalid="ignore", divide="ignore")
def with_intervals(tests: pd.DataFrame, conf_level: float) -> pd.DataFrame:
    """The table with `conf_low`, `conf_high` and the `CHANGE_COLUMNS`.

    Both lower bounds are above zero exactly when the test rejects at 1 - `conf_level`. That of the change is the
    greatest threshold that `threshold_p_values` rejects.
    """
    estimate, length = tests["estimate"], tests["length"]
    quantile, one_sided = t_quantile(conf_level, tests["error_df"]), max(special.ndtri(conf_level), 0)
    margin, relative = quantile * tests["error"], tests["length_error"] / length

    # The root of the estimate is read as a distance of as many standard errors as the p-value implies.
    root = np.sqrt(estimate)
    root_margin = one_sided * root / _score(tests)
    rejects = (tests["p_value"] < 1 - conf_level) & (estimate > 0)
    low = np.maximum(estimate - margin, (root - root_margin) ** 2).where(rejects, estimate.clip(upper=0))
    low, high = low.where(tests["p_value"].notna()), _upper_bound(tests, quantile)

    by_jackknife = _fieller_low(estimate, margin, quantile * relative)
    by_test = _fieller_low(root, root_margin, one_sided * relative / 2) ** 2
    change_low = np.fmax(by_jackknife, by_test).where(low > 0, low)
    change_high = _fieller_high(estimate, high - estimate, quantile * relative)
    changes = (as_change(distance / length) for distance in (estimate, change_low, change_high))
    return tests.assign(conf_low=low, conf_high=high, **dict(zip(CHANGE_COLUMNS, changes, strict=True)))


def threshold_p_values(tests: pd.DataFrame, min_change: float) -> pd.Series:
    """The p-values for the null that `change` is at most `min_change`. None is under that for no change at all."""
    ratio = 2 * min_change / (1 - min_change / 2)
    estimate, threshold = tests["estimate"].clip(lower=0), ratio * tests["length"]
    threshold_error = ratio * tests["length_error"]
    t = (estimate - threshold) / np.hypot(tests["error"], threshold_error)
    by_jackknife = 2 * special.stdtr(tests["error_df"], -t)
    root_variance = estimate / _score(tests) ** 2 + threshold_error**2 / (4 * threshold)
    by_test = special.ndtr((np.sqrt(threshold) - np.sqrt(estimate)) / np.sqrt(root_variance))
    return np.maximum(np.fmin(by_jackknife, by_test).clip(upper=1), tests["p_value"])


def as_change(ratio: Any) -> Any:
    """`change` from D / L. An unbiased D can be negative, and is mirrored so that noise averages to zero."""
    ratio = np.clip(ratio, -4, 4)  # where the change is 1
    return ratio / (2 + abs(ratio) / 2)


def _upper_bound(tests: pd.DataFrame, quantile: pd.Series) -> pd.Series:
    """The effect from which the estimate would lie `quantile` standard errors below, on the scale of roots."""
    estimate, error, null_error, noise = (tests[name].to_numpy() for name in _DISTANCES[:4])
    along_one_direction = np.minimum(null_error**2 / (2 * noise), error**2 / (4 * estimate.clip(min=1e-200)))
    square, quantile = (estimate + noise).clip(min=0), np.asarray(quantile)
    excess = quantile * error
    for _ in range(_BOUND_STEPS):
        root_error = np.sqrt((error**2 + 4 * along_one_direction * excess) / (4 * (square + excess)))
        excess = (np.sqrt(square) + quantile * root_error) ** 2 - square
    return (tests["estimate"] + excess).clip(lower=0).mask(error == np.inf, np.inf)


def _score(tests: pd.DataFrame) -> pd.Series:
    """The p-value as a normal score. One over a half says nothing of the effect's size."""
    return (-special.ndtri(tests["p_value"].clip(lower=1e-300))).clip(lower=1e-3)


def _fieller_low(value: pd.Series, margin: pd.Series, relative: pd.Series) -> pd.Series:
    """The x under `value` with (value - x)^2 = margin^2 + (relative x)^2. NaN if there is none above zero."""
    slack = (value**2 - margin**2).where(value > margin)
    return slack / (value + np.sqrt(margin**2 + relative**2 * slack))


def _fieller_high(value: pd.Series, margin: pd.Series, relative: pd.Series) -> pd.Series:
    """The same above `value`. It is infinite where the length cannot be told from zero."""
    high = (value + np.sqrt(margin**2 * (1 - relative**2) + (relative * value) ** 2)) / (1 - relative**2)
    return high.mask((relative >= 1) | (margin == np.inf), np.inf)
