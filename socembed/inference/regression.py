"""One weighted regression, and the sampling error of any function of its predictions, by the jackknife over clusters.

A question writes its estimate as a function of predictions. `contrast` applies it again with clusters left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed._compute.kernels import sum_by
from socembed.errors import check_conf_level
from socembed.inference.covariance import joint_variance

_ZERO = 1e-6  # of a design entry, which is near 1


class Regression:
    """Weighted least squares of `y` (rows, outcomes) on an intercept for each of the `groups`, and on `x` (rows, k).

    It is fitted to all rows, and then without each of the `folds`. So its arrays have a first axis (1 + folds,).
    `weights`, `groups` and `folds` are (rows,), and `shape` has the numbers of folds and of groups.
    """

    def __init__(
        self,
        y: np.ndarray,
        x: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        folds: np.ndarray,
        shape: tuple[int, int],
    ) -> None:
        k, (n_folds, n_groups) = x.shape[1], shape
        columns = np.column_stack([np.ones(len(x)), x, y])
        by_fold = sum_by(folds * n_groups + groups, columns, weights, n_folds * n_groups)
        sums = whole_and_without(by_fold.reshape(n_folds, n_groups, columns.shape[1]))
        in_folds = [
            (x[folds == fold].T * weights[folds == fold]) @ columns[folds == fold, 1:] for fold in range(n_folds)
        ]
        products = whole_and_without(np.reshape(in_folds, (n_folds, k, columns.shape[1] - 1)))

        # The intercepts are absorbed: the slopes come from the variation within groups.
        self.weights = sums[..., 0].copy()  # a view would keep all the sums in memory
        means = sums[..., 1:] / np.where(sums[..., :1] > 1e-9, sums[..., :1], np.inf)
        within = products - sums[..., 1 : 1 + k].mT @ means
        values, vectors = np.linalg.eigh(within[..., :k])
        varies = values > 1e-9 * (weights @ x**2).sum()
        self.inverse = vectors / np.where(varies, values, np.inf)[:, None, :] @ vectors.mT
        self.slopes = self.inverse @ within[..., k:]
        self.x_means, self.y_means = means[..., :k], means[..., k:]
        n_undetermined = (~varies).sum(axis=1).max()  # the smallest eigenvalues come first
        self._undetermined = (vectors * ~varies[:, None, :])[..., :n_undetermined]

    def predict(self, at: np.ndarray | float) -> np.ndarray:
        """(1 + folds, groups, outcomes): the fit where x is `at`, or NaN for a group without rows."""
        fitted = self.y_means + (at - self.x_means) @ self.slopes
        return np.where(self.weights[..., None] > 1e-9, fitted, np.nan)

    def determines(self, at: np.ndarray) -> np.ndarray:
        """(1 + folds, points): whether the first group's fit is determined `at` some points (..., points, k)."""
        needs = at @ self._undetermined - self.x_means[:, :1] @ self._undetermined
        return np.asarray((np.abs(needs) < _ZERO).all(axis=-1))


def whole_and_without(by_fold: np.ndarray) -> np.ndarray:
    """(1 + folds, ...): the sum over all folds, and then that without each."""
    whole = by_fold.sum(axis=0, keepdims=True)
    return np.concatenate([whole, whole - by_fold])


def effective_number(weights: np.ndarray) -> np.ndarray:
    """Kish's effective number of the entries along the first axis."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0).clip(min=1e-300))


@dataclass(frozen=True)
class Means:
    """`estimate` (groups, dim) has NaN for a group without uses, and `weights` (groups,) says how much each has.

    `replicates` has an array (folds, groups, dim) for each cluster column, and last for the documents.
    `clusters` (those, groups) is the effective number of folds in each group, and `in_all` (those,) in all together.
    `why_no_test` is that of `Clusters`.
    """

    estimate: np.ndarray
    replicates: list[np.ndarray]
    weights: np.ndarray
    clusters: np.ndarray
    in_all: np.ndarray
    why_no_test: str = ""

    @cached_property
    def noise(self) -> np.ndarray:
        """(groups,): by how much sampling error lengthens each mean's square."""
        return self.noise_of(lambda means: means, self.clusters)

    def noise_of(self, linear: Callable[[np.ndarray], np.ndarray], clusters: np.ndarray) -> np.ndarray:
        """The same for vectors (..., dim) that are linear in the means, and rest on so many `clusters`."""
        whole = linear(self.estimate)
        squares = [sum(((linear(fold) - whole) ** 2).sum(axis=-1) for fold in way) for way in self.replicates]
        unbiased = [square * (1 - 1 / np.maximum(n, 1)) for square, n in zip(squares, clusters, strict=True)]
        return np.nan_to_num(_joint(unbiased))

    def map(self, function: Callable[..., np.ndarray], *others: "Means") -> "Means":
        """With `function` applied to the estimate and to each array of replicates, and to those of the `others`."""
        estimate, *replicates = map(function, *([means.estimate, *means.replicates] for means in (self, *others)))
        return replace(self, estimate=estimate, replicates=replicates)

    def less(self, other: "Means") -> "Means":
        """The difference, which rests on the scarcer side's clusters."""
        return replace(self.map(np.subtract, other), clusters=np.minimum(self.clusters, other.clusters))


def average(several: Iterable[Means]) -> Means:
    """The mean of the words that have uses in each group and fold. It rests on the clusters of the word that has most.

    The words are added one at a time, since the replicates of all would not fit in memory.
    """
    words = iter(several)
    total = next(words).map(_with_count)
    for word in words:
        total = total.map(lambda sums, means: np.add(sums, _with_count(means), out=sums), word)
        clusters, in_all = np.maximum(total.clusters, word.clusters), np.maximum(total.in_all, word.in_all)
        total = replace(total, weights=total.weights + word.weights, clusters=clusters, in_all=in_all)
        del word  # before the next is made
    return total.map(lambda sums: sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan))


def _with_count(means: np.ndarray) -> np.ndarray:
    """(..., 1 + dim): a one and the mean, or zeros if there is no mean."""
    present = ~np.isnan(means[..., :1])
    return np.where(present, np.concatenate([present, means], axis=-1), 0)


@dataclass(frozen=True)
class Contrast:
    """Estimates of any shape. `given` marks those that lie within one cluster, which their `error` takes as given."""

    estimate: np.ndarray
    error: np.ndarray
    df: np.ndarray
    given: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        """Two-sided, against zero."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(2 * special.stdtr(self.df, -np.abs(self.estimate / self.error)))

    def table(self, conf_level: float) -> pd.DataFrame:
        """A row per estimate, with its interval."""
        margin = t_quantile(conf_level, self.df) * self.error
        columns = {"estimate": self.estimate, "conf_low": self.estimate - margin, "conf_high": self.estimate + margin}
        return pd.DataFrame(columns)


def contrast(function: Callable[..., np.ndarray], means: Means, clusters: np.ndarray) -> Contrast:
    """The value of a `function` of the means (groups, dim), with its error. It sees one fold at a time, to save memory.

    `clusters` has, for each array of replicates, the effective number that the estimates rest on.
    """
    estimate = function(means.estimate)
    variances = [np.sum([(function(fold) - estimate) ** 2 for fold in way], axis=0) for way in means.replicates]
    # A column in which some fold holds all of a group says nothing. The documents stand in only if no other does.
    counts = [np.where(np.isnan(variance), np.nan, n) for variance, n in zip(variances, clusters, strict=True)]
    fewest = np.fmin.reduce(counts[:-1]) if len(counts) > 1 else counts[0]
    df = np.maximum(np.where(np.isnan(fewest), counts[-1], fewest) - 1, 1)
    given = np.isnan(variances).any(axis=0) & ~np.isnan(estimate)
    error = np.full(np.shape(estimate), np.nan) if means.why_no_test else np.sqrt(_joint(variances))
    return Contrast(estimate, error, df, given)


def _joint(variances: list[np.ndarray]) -> np.ndarray:
    """One variance from those by each cluster column and, last, by documents, which stand for the intersections."""
    variance = joint_variance(variances if len(variances) == 3 else variances[:1])
    return np.where(np.isnan(variance), variances[-1], variance)


def t_quantile(conf_level: float, df: Any) -> Any:
    """The number of standard errors on each side of an interval. Every interval of Student's comes here."""
    check_conf_level(conf_level)
    return special.stdtrit(df, (1 + conf_level) / 2)
