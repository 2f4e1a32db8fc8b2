"""The effect on a word's own scale, and the test of a threshold for it: step 9 in docs/methods.md.

Each function takes a table with the fields of `WordTest`, a row per word.
"""

import numpy as np
import pandas as pd
from scipy import special

CHANGE_COLUMNS = ["change", "change_low", "change_high"]
_ONE_SIDED = special.ndtri(0.95)


def change_table(tests: pd.DataFrame) -> pd.DataFrame:
    """`change` with its 95% interval. The lower bound is the greatest threshold that `threshold_p_values` rejects."""
    estimate, length, relative = tests["estimate"], tests["length"], tests["length_error"] / tests["length"]
    quantile = special.stdtrit(tests["error_df"], 0.975)
    with np.errstate(invalid="ignore", divide="ignore"):
        by_jackknife = _fieller_low(estimate, quantile * tests["error"], quantile * relative)
        root = np.sqrt(estimate)
        by_test = _fieller_low(root, _ONE_SIDED * root / _score(tests), _ONE_SIDED * relative / 2) ** 2
        high = _fieller_high(estimate, tests["conf_high"] - estimate, quantile * relative)
    low = np.fmax(by_jackknife, by_test).where(tests["conf_low"] > 0, tests["conf_low"])
    bounds = (_as_change(distance / length) for distance in (estimate, low, high))
    return pd.DataFrame(dict(zip(CHANGE_COLUMNS, bounds, strict=True)))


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


def _score(tests: pd.DataFrame) -> pd.Series:
    """The p-value as a normal score. One over a half says nothing of the effect's size."""
    return (-special.ndtri(tests["p_value"].clip(lower=1e-300))).clip(lower=1e-3)


def _as_change(ratio: pd.Series) -> pd.Series:
    """From D / L. An unbiased D can be negative, and is mirrored so that noise averages to zero."""
    ratio = ratio.clip(-4, 4)  # where the change is 1
    return ratio / (2 + ratio.abs() / 2)


def _fieller_low(value: pd.Series, margin: pd.Series, relative: pd.Series) -> pd.Series:
    """The x under `value` with (value - x)^2 = margin^2 + (relative x)^2. NaN if there is none above zero."""
    slack = (value**2 - margin**2).where(value > margin)
    return slack / (value + np.sqrt(margin**2 + relative**2 * slack))


def _fieller_high(value: pd.Series, margin: pd.Series, relative: pd.Series) -> pd.Series:
    """The same above `value`. It is infinite where the length cannot be told from zero."""
    high = (value + np.sqrt(margin**2 * (1 - relative**2) + (relative * value) ** 2)) / (1 - relative**2)
    return high.mask((relative >= 1) | (margin == np.inf), np.inf)
