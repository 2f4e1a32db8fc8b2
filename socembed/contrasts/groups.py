"""A target's mean contexts in groups of documents, and the error of any function of them, by the jackknife.

Cosines need this, since they are not linear in the uses. A question writes its estimate as a function of the means,
and `contrast` applies it again with clusters left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socembed._compute.kernels import sum_by
from socembed.contexts.base import Contexts
from socembed.design.hypotheses import Adjusters
from socembed.drift.units import document_weights
from socembed.drift.word_tests import DriftTests
from socembed.inference.covariance import joint_variance
from socembed.inference.regression import Contrast, effective_number
from socembed.text.corpus import Order
from socembed.text.places import Places

_FOLDS = 50  # more clusters than this are left out several at a time


@dataclass(frozen=True)
class Means:
    """`estimate` (groups, dim) has NaN for a group without uses.

    `replicates` has an array (folds, groups, dim) for each cluster column, and last for the documents.
    `clusters` (those, groups) is the effective number of folds in each group. `why_no_test` is that of `Clusters`.
    """

    estimate: np.ndarray
    replicates: list[np.ndarray]
    clusters: np.ndarray
    why_no_test: str = ""

    @cached_property
    def noise(self) -> np.ndarray:
        """(groups,): by how much sampling error lengthens each mean's square."""
        squares = [((way - self.estimate) ** 2).sum(axis=(0, 2)) for way in self.replicates]
        unbiased = [square * (1 - 1 / np.maximum(n, 1)) for square, n in zip(squares, self.clusters, strict=True)]
        return np.nan_to_num(_joint(unbiased))

    def map(self, function: Callable[..., np.ndarray], *others: "Means") -> "Means":
        """With `function` applied to the estimate and to each array of replicates, and to those of the `others`."""
        estimate, *replicates = map(function, *([means.estimate, *means.replicates] for means in (self, *others)))
        return replace(self, estimate=estimate, replicates=replicates)

    def less(self, other: "Means") -> "Means":
        """The difference, which rests on the scarcer side's clusters."""
        return replace(self.map(np.subtract, other), clusters=np.minimum(self.clusters, other.clusters))


class Groups:
    """Compares the groups `codes` (documents,), with the `others` held fixed."""

    def __init__(self, tests: DriftTests, codes: np.ndarray, others: Adjusters) -> None:
        self.tests, self.others, self._codes = tests, others, codes
        self._cells, order = others.with_groups(codes, np.empty((codes.max() + 1, 0))), tests.documents.corpus.order
        columns = [way.codes for way in tests.documents.tested_clusters.ways if way.column is not None]
        self._folds = [dealt_out(clusters, codes, order, _FOLDS) for clusters in (*columns, order.ranks)]

    def means(self, contexts: Contexts, places: Places) -> Means:
        """Each group's mean context, with the other terms at their mean in these uses."""
        uses = contexts.uses(places)
        stands_for = np.ones(len(places)) if places.weights is None else places.weights
        documents, row = np.unique(places.documents, return_inverse=True)
        sizes = np.bincount(row, stands_for * uses.sizes, len(documents))
        mean, sums = uses.sums(row, stands_for, max(len(documents), 1))
        seen = np.flatnonzero(sizes)
        documents, y = documents[seen], mean + sums[seen] / sizes[seen, None]
        weights = document_weights(self.tests.documents, self._cells, documents, sizes[seen])
        x, fits, clusters = self.others.centred(documents, weights), [], []
        for folds in self._folds:
            shape = (folds.max() + 1, self._codes.max() + 1)
            fit, by_fold = adjusted_means(y, x, weights, self._codes[documents], folds[documents], shape)
            fits.append(fit)
            clusters.append(effective_number(by_fold))
        why_no_test = self.tests.documents.clusters.why_no_test
        return Means(fits[-1][0], [fit[1:] for fit in fits], np.array(clusters), why_no_test)


def adjusted_means(
    y: np.ndarray, x: np.ndarray, weights: np.ndarray, groups: np.ndarray, folds: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The groups' weighted means of `y` (rows, dim) where `x` (rows, k) is 0: from all rows, then without each fold.

    They are (1 + folds, groups, dim), with NaN for a group without rows. Next come the weights (folds, groups).
    """
    k, (n_folds, n_groups) = x.shape[1], shape
    columns = np.column_stack([np.ones(len(x)), x, y])
    by_fold = sum_by(folds * n_groups + groups, columns, weights, n_folds * n_groups).reshape(*shape, -1)
    sums = _whole_and_without(by_fold)
    in_folds = [(x[folds == fold].T * weights[folds == fold]) @ columns[folds == fold, 1:] for fold in range(n_folds)]
    means = sums[..., 1:] / np.where(sums[..., :1] > 1e-9, sums[..., :1], np.inf)
    within = _whole_and_without(np.array(in_folds)) - sums[..., 1 : 1 + k].mT @ means
    values, vectors = np.linalg.eigh(within[..., :k])
    inverse = vectors / np.where(values > 1e-9 * (weights @ x**2).sum(), values, np.inf)[:, None, :] @ vectors.mT
    fitted = means[..., k:] - means[..., :k] @ inverse @ within[..., k:]
    return np.where(sums[..., :1] > 1e-9, fitted, np.nan), by_fold[..., 0].copy()


def _whole_and_without(by_fold: np.ndarray) -> np.ndarray:
    whole = by_fold.sum(axis=0, keepdims=True)
    return np.concatenate([whole, whole - by_fold])


def dealt_out(clusters: np.ndarray, groups: np.ndarray, order: Order, n_folds: int) -> np.ndarray:
    """(documents,): their folds. Clusters are dealt out group by group, so that a group is in many folds."""
    first_groups = pd.Series(groups[order.documents]).groupby(clusters[order.documents]).first().to_numpy()
    folds = np.empty(len(first_groups), np.int64)
    folds[np.argsort(first_groups, kind="stable")] = np.arange(len(folds)) % n_folds
    return folds[clusters]


def average(several: Iterable[Means]) -> Means:
    """The mean of the words that have uses in each group and fold. It rests on the clusters of the word that has most.

    The words are added one at a time, since the replicates of all would not fit in memory.
    """
    words = iter(several)
    total = next(words).map(_with_count)
    for word in words:
        total = total.map(lambda sums, means: np.add(sums, _with_count(means), out=sums), word)
        total = replace(total, clusters=np.maximum(total.clusters, word.clusters))
        del word  # before the next is made
    return total.map(lambda sums: sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan))


def _with_count(means: np.ndarray) -> np.ndarray:
    """(..., 1 + dim): a one and the mean, or zeros if there is no mean."""
    present = ~np.isnan(means[..., :1])
    return np.where(present, np.concatenate([present, means], axis=-1), 0)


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
