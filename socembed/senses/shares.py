"""The share of each sense at each level, with its interval. docs/senses.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from socembed.inference.two_way import joint_variance
from socembed.senses.outcomes import Outcomes, sums_by

_BORROWED_DF = 4  # the most that other levels lend, through the correlation that all levels are taken to share
_UNSEEN_ERRORS = 1.0  # a sample in which the predictions make no error does not show that they never do


@dataclass(frozen=True)
class Shares:
    """`estimate`, `low` and `high` are (levels, senses). `given` (ways, levels) marks where a way has one cluster."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    given: np.ndarray


@dataclass(frozen=True)
class _Spread:
    """What one grouping of the uses shows, by level.

    `variance` (levels, senses) is from the differences between its groups, and `df` (levels,) is 0 where there is only
    one. Were all uses of a group alike, a share would have `concentration` (levels,) times the variance of one use,
    and the estimate `variance` would show `shown` (levels,) times it.
    """

    variance: np.ndarray
    df: np.ndarray
    concentration: np.ndarray
    shown: np.ndarray


def corrected_shares(outcomes: Outcomes, levels: np.ndarray) -> np.ndarray:
    """(levels, senses): the mean prediction plus the coded uses' mean error, kept from falling below zero."""
    shares = sums_by(levels, outcomes.totals(levels)).clip(min=0)
    return shares / shares.sum(axis=1, keepdims=True)


def shares_by(outcomes: Outcomes, levels: np.ndarray, documents: np.ndarray, ways: Sequence[np.ndarray]) -> Shares:
    """`levels`, `documents` and each of the one or two `ways` of clustering have a code per use. No level is empty."""
    estimate, sizes = corrected_shares(outcomes, levels), np.bincount(levels, outcomes.weights)
    parts = outcomes.weights / sizes[levels]
    influence = parts[:, None] * outcomes.predicted
    influence -= parts[:, None] * sums_by(levels, influence)[levels]
    coded_influence, coding_variance, n_coded = _coding_errors(outcomes, levels, sizes)
    influence[outcomes.coded] += coded_influence

    # The variance between clusters; and the least that it can be, given how alike a cluster's uses are at all levels.
    def spread(codes: np.ndarray) -> _Spread:
        return _spread(influence, parts, levels, codes)

    alone, by_document, by_way = spread(np.arange(len(levels))), spread(documents), [spread(way) for way in ways]
    one_use = estimate * (1 - estimate)
    crossed = [spread(ways[0].astype(np.int64) * (ways[1].max() + 1) + ways[1])] if len(ways) == 2 else []
    clustered = joint_variance([own.variance for own in (*by_way, *crossed)])
    way_df = np.min([_moderated_df(own) for own in by_way], axis=0)
    df = np.where(np.isfinite(way_df), way_df, _moderated_df(by_document))[:, None]
    clustered = np.where(np.isfinite(way_df)[:, None], clustered, by_document.variance)
    inverse_n = np.max([_inverse_n(own, alone, one_use, sizes) for own in (by_document, *by_way)], axis=0)

    sampling = np.maximum(clustered - coding_variance, one_use * inverse_n)
    unseen = _UNSEEN_ERRORS * (1 - n_coded / sizes).clip(min=0) / n_coded.clip(min=1) ** 2
    coding = coding_variance + unseen[:, None] if len(outcomes.coded) else coding_variance
    # Each source of error has its own quantile, as they differ widely in their degrees of freedom.
    sampling_t2, coding_t2 = (special.stdtrit(own, 0.975) ** 2 for own in (df, (n_coded[:, None] - 1).clip(min=1)))
    fixed = sampling_t2 * (sampling - one_use * inverse_n) + coding_t2 * coding
    low, high = _score_interval(estimate, sampling_t2 * inverse_n, fixed)
    unknown = outcomes.too_few_coded(levels)  # nothing bounds the error of uncorrected predictions
    low[unknown], high[unknown] = 0, 1
    return Shares(estimate, low, high, np.array([own.df == 0 for own in by_way]))


def _coding_errors(
    outcomes: Outcomes, levels: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each coded use's part in its level's error, the variance (levels, senses) from coding only a sample, and n."""
    own, n_levels = levels[outcomes.coded], len(sizes)
    n_coded = np.bincount(own, minlength=n_levels)
    means = sums_by(own, outcomes.errors, n_levels) / n_coded.clip(min=1)[:, None]
    influence = (outcomes.errors - means[own]) / n_coded[own, None]
    uncoded = (1 - n_coded / sizes).clip(min=0)
    factor = uncoded * n_coded / (n_coded - 1).clip(min=1)
    return influence, factor[:, None] * sums_by(own, influence**2, n_levels), n_coded


def _spread(influence: np.ndarray, parts: np.ndarray, levels: np.ndarray, codes: np.ndarray) -> _Spread:
    n_levels = levels.max() + 1
    group, keys = pd.factorize(codes.astype(np.int64) * n_levels + levels)
    level, leverage = keys % n_levels, np.bincount(group, parts)
    several = np.bincount(level) > 1
    inflation = several[level] / (1 - leverage).clip(min=1e-9)  # as in the CR2 estimator
    concentration = np.bincount(level, leverage**2)
    shown = np.bincount(level, inflation * leverage**2 * (1 - 2 * leverage + concentration[level]))
    variance = sums_by(level, inflation[:, None] * sums_by(group, influence) ** 2)
    return _Spread(variance, several * (1 / concentration - 1).clip(min=1), concentration, shown)


def _moderated_df(spread: _Spread) -> np.ndarray:
    """(levels,): infinite where a level is one group, which is then taken as given."""
    borrowed = (spread.df.sum() - spread.df).clip(max=_BORROWED_DF)
    return np.where(spread.df > 0, spread.df + borrowed, np.inf)


def _inverse_n(spread: _Spread, alone: _Spread, one_use: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(levels, senses): one over the effective number of uses, by the correlation within groups, pooled over levels."""
    pooling = sizes * (spread.df > 0)
    possible = pooling @ (one_use * (spread.shown - alone.shown)[:, None])
    correlation = (pooling @ (spread.variance - alone.variance) / possible.clip(min=1e-12)).clip(0, 1)
    further = (spread.concentration - alone.concentration) * (spread.df > 0)
    return np.asarray(alone.concentration[:, None] + further[:, None] * correlation)


def _score_interval(estimate: np.ndarray, slope: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The p for which (estimate - p)² <= slope p (1 - p) + fixed. With nothing fixed, that is Wilson's interval."""
    centre = (estimate + slope / 2) / (1 + slope)
    margin = np.sqrt(slope * estimate * (1 - estimate) + slope**2 / 4 + fixed * (1 + slope)) / (1 + slope)
    return (centre - margin).clip(0, estimate), (centre + margin).clip(estimate, 1)
