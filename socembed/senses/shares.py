"""The share of each sense at each level, corrected by any coded sample. docs/senses.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from socembed._compute.kernels import sum_by
from socembed.inference.covariance import joint_variance, with_intersections
from socembed.inference.regression import t_quantile

FEW_CODED = 5
_BORROWED_DF = 4  # the most that other levels lend, through the correlation that all levels are taken to share
_UNSEEN_ERRORS = 1.0  # a sample in which the predictions make no error does not show that they never do


@dataclass(frozen=True)
class Outcomes:
    """`predicted` (uses, senses) has indicators or probabilities, and `weights` (uses,) the uses that each stands for.

    `coded` (coded uses,) has the positions of a random sample, and `errors` (coded uses, senses) their true
    indicators less their predictions. Without a sample, the predictions are taken for the truth.
    """

    predicted: np.ndarray
    weights: np.ndarray
    coded: np.ndarray
    errors: np.ndarray

    @classmethod
    def exact(cls, senses: np.ndarray, n_senses: int, weights: np.ndarray) -> "Outcomes":
        return cls(np.eye(n_senses, dtype=np.float32)[senses], weights, np.empty(0, int), np.empty((0, n_senses)))

    def too_few_coded(self, levels: np.ndarray) -> np.ndarray:
        """(levels,): whether a level has too few coded uses to correct the predictions of its other uses."""
        n_coded = np.bincount(levels[self.coded], minlength=levels.max() + 1)
        return np.asarray((n_coded < np.bincount(levels, self.weights).clip(max=FEW_CODED)) & (len(self.coded) > 0))

    def totals(self, levels: np.ndarray) -> np.ndarray:
        """(uses, senses): weighted predictions, plus the coded uses' errors scaled up to their level's size.

        At a level with too few, a coded use stands for itself alone, or one label would decide the level's share.
        """
        level = levels[self.coded]
        scales = np.bincount(levels, self.weights)[level] / np.bincount(level)[level]
        return self._corrected(np.where(self.too_few_coded(levels)[level], 1, scales))

    def unbiased_totals(self, levels: np.ndarray) -> np.ndarray:
        """As `totals`, but if a level has too few coded uses, all errors are scaled up alike. Tests need these."""
        if not self.too_few_coded(levels).any():
            return self.totals(levels)
        return self._corrected(np.full(len(self.coded), self.weights.sum() / len(self.coded)))

    def _corrected(self, scales: np.ndarray) -> np.ndarray:
        totals = self.weights[:, None] * self.predicted
        totals[self.coded] += scales[:, None] * self.errors
        return totals


@dataclass(frozen=True)
class Shares:
    """`estimate`, `low` and `high` are (levels, senses). `given` (ways, levels) marks where a way has one cluster."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    given: np.ndarray


@dataclass(frozen=True)
class _Between:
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
    shares = sum_by(levels, outcomes.totals(levels)).clip(min=0)
    return shares / shares.sum(axis=1, keepdims=True)


def shares_by(
    outcomes: Outcomes, levels: np.ndarray, documents: np.ndarray, ways: Sequence[np.ndarray], conf_level: float = 0.95
) -> Shares:
    """`levels`, `documents` and each of the one or two `ways` of clustering have a code per use. No level is empty."""
    estimate, sizes = corrected_shares(outcomes, levels), np.bincount(levels, outcomes.weights)
    parts = outcomes.weights / sizes[levels]
    influence = parts[:, None] * outcomes.predicted
    influence -= parts[:, None] * sum_by(levels, influence)[levels]
    coded_influence, coding_variance, n_coded = _coding_errors(outcomes, levels, sizes)
    influence[outcomes.coded] += coded_influence

    # The variance between clusters; and the least that it can be, given how alike a cluster's uses are at all levels.
    groupings = [np.arange(len(levels)), documents, *with_intersections(ways)]
    alone, by_document, *by_way = (_between(influence, parts, levels, codes) for codes in groupings)
    clustered, by_way = joint_variance([way.variance for way in by_way]), by_way[: len(ways)]
    one_use = estimate * (1 - estimate)
    way_df = np.min([_moderated_df(way) for way in by_way], axis=0)
    df = np.where(np.isfinite(way_df), way_df, _moderated_df(by_document))[:, None]
    clustered = np.where(np.isfinite(way_df)[:, None], clustered, by_document.variance)
    inverse_n = np.max([_inverse_n(way, alone, one_use, sizes) for way in (by_document, *by_way)], axis=0)

    sampling = np.maximum(clustered - coding_variance, one_use * inverse_n)
    unseen = _UNSEEN_ERRORS * (1 - n_coded / sizes).clip(min=0) / n_coded.clip(min=1) ** 2
    coding = coding_variance + unseen[:, None] if len(outcomes.coded) else coding_variance
    # Each source of error has its own quantile, as they differ widely in their degrees of freedom.
    sampling_t2, coding_t2 = (
        t_quantile(conf_level, df) ** 2,
        t_quantile(conf_level, (n_coded[:, None] - 1).clip(min=1)) ** 2,
    )
    fixed = sampling_t2 * (sampling - one_use * inverse_n) + coding_t2 * coding
    low, high = _score_interval(estimate, sampling_t2 * inverse_n, fixed)
    unknown = outcomes.too_few_coded(levels)  # nothing bounds the error of uncorrected predictions
    low[unknown], high[unknown] = 0, 1
    return Shares(estimate, low, high, np.array([way.df == 0 for way in by_way]))


def _coding_errors(
    outcomes: Outcomes, levels: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each coded use's part in its level's error, the variance (levels, senses) from coding only a sample, and n."""
    level, n_levels = levels[outcomes.coded], len(sizes)
    n_coded = np.bincount(level, minlength=n_levels)
    means = sum_by(level, outcomes.errors, size=n_levels) / n_coded.clip(min=1)[:, None]
    influence = (outcomes.errors - means[level]) / n_coded[level, None]
    uncoded = (1 - n_coded / sizes).clip(min=0)
    factor = uncoded * n_coded / (n_coded - 1).clip(min=1)
    return influence, factor[:, None] * sum_by(level, influence**2, size=n_levels), n_coded


def _between(influence: np.ndarray, parts: np.ndarray, levels: np.ndarray, codes: np.ndarray) -> _Between:
    n_levels = levels.max() + 1
    group, keys = pd.factorize(codes.astype(np.int64) * n_levels + levels)
    level, leverage = keys % n_levels, np.bincount(group, parts)
    several = np.bincount(level) > 1
    inflation = several[level] / (1 - leverage).clip(min=1e-9)  # as in the CR2 estimator
    concentration = np.bincount(level, leverage**2)
    shown = np.bincount(level, inflation * leverage**2 * (1 - 2 * leverage + concentration[level]))
    variance = sum_by(level, inflation[:, None] * sum_by(group, influence) ** 2)
    return _Between(variance, several * (1 / concentration - 1).clip(min=1), concentration, shown)


def _moderated_df(between: _Between) -> np.ndarray:
    """(levels,): infinite where a level is one group, which is then taken as given."""
    borrowed = (between.df.sum() - between.df).clip(max=_BORROWED_DF)
    return np.where(between.df > 0, between.df + borrowed, np.inf)


def _inverse_n(between: _Between, alone: _Between, one_use: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(levels, senses): one over the effective number of uses, by the correlation within groups, pooled over levels."""
    pooling = sizes * (between.df > 0)
    possible = pooling @ (one_use * (between.shown - alone.shown)[:, None])
    correlation = (pooling @ (between.variance - alone.variance) / possible.clip(min=1e-12)).clip(0, 1)
    further = (between.concentration - alone.concentration) * (between.df > 0)
    return np.asarray(alone.concentration[:, None] + further[:, None] * correlation)


def _score_interval(estimate: np.ndarray, slope: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The p for which (estimate - p)² <= slope p (1 - p) + fixed. With nothing fixed, that is Wilson's interval."""
    centre = (estimate + slope / 2) / (1 + slope)
    margin = np.sqrt(slope * estimate * (1 - estimate) + slope**2 / 4 + fixed * (1 + slope)) / (1 + slope)
    return (centre - margin).clip(0, estimate), (centre + margin).clip(estimate, 1)
