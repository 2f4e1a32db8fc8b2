"""A target's mean context in each group of documents, and the sampling error of any function of such means.

Each analysis writes its estimate as a function of the means. `contrast` applies it again with clusters left out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed.contexts.protocol import Contexts
from socembed.design.documents import Documents
from socembed.design.regrouping import Regrouped
from socembed.inference.two_way import joint_variance
from socembed.text.corpus import Order
from socembed.text.places import Places

_FOLDS = 50  # more clusters than this are left out several at a time


@dataclass(frozen=True)
class Sample:
    """A row per document that has the target: its mean context `y` (rows, dim), and its weight."""

    documents: np.ndarray
    weights: np.ndarray
    y: np.ndarray

    def less(self, values: np.ndarray) -> "Sample":
        return replace(self, y=self.y - values)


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
        unbiased = [own * (1 - 1 / np.maximum(n, 1)) for own, n in zip(squares, clusters, strict=True)]
        return np.nan_to_num(_combined(unbiased))

    def map(self, function: Callable[..., np.ndarray], *others: "Means") -> "Means":
        """With `function` applied to the estimate and to each array of replicates, and to those of the `others`."""
        estimate, *replicates = map(function, *([own.estimate, *own.replicates] for own in (self, *others)))
        return replace(self, estimate=estimate, replicates=replicates)


def average(several: Iterable[Means]) -> Means:
    """Of the words that have uses in each group and fold. It rests on the clusters of the word that has most.

    The words are added one at a time, since the replicates of all would not fit in memory.
    """
    words = iter(several)
    total = next(words).map(_with_count)
    for own in words:
        total = total.map(lambda sums, means: np.add(sums, _with_count(means), out=sums), own)
        most = {name: np.maximum(getattr(total, name), getattr(own, name)) for name in ("clusters", "in_all")}
        total = replace(total, weights=total.weights + own.weights, **most)
        del own  # before the next is made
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

    def table(self, comparisons: int = 1) -> pd.DataFrame:
        """A row per estimate. The 95% intervals hold together for so many `comparisons`."""
        margin = special.stdtrit(self.df, 1 - 0.025 / comparisons) * self.error
        columns = {"estimate": self.estimate, "conf_low": self.estimate - margin, "conf_high": self.estimate + margin}
        return pd.DataFrame(columns)


def contrast(function: Callable[..., np.ndarray], means: Sequence[Means], clusters: np.ndarray) -> Contrast:
    """`function` takes an array (groups, dim) for each of the `means`. It sees one fold at a time, to save memory.

    `clusters` has, for each array of replicates, the effective number that the estimates rest on.
    """
    estimate = function(*(own.estimate for own in means))
    by_way = zip(*(own.replicates for own in means), strict=True)
    variances = [np.sum([(fold - estimate) ** 2 for fold in map(function, *way)], axis=0) for way in by_way]
    # A way in which some fold holds all of a group says nothing. The documents stand in only if no other does.
    counts = [np.where(np.isnan(own), np.nan, n) for own, n in zip(variances, clusters, strict=True)]
    fewest = np.fmin.reduce(counts[:-1]) if len(counts) > 1 else counts[0]
    df = np.maximum(np.where(np.isnan(fewest), counts[-1], fewest) - 1, 1)
    given = np.isnan(variances).any(axis=0) & ~np.isnan(estimate)
    error = np.full(np.shape(estimate), np.nan) if means[0].why_no_test else np.sqrt(_combined(variances))
    return Contrast(estimate, error, df, given)


def _combined(variances: list[np.ndarray]) -> np.ndarray:
    """One variance from those by each cluster column and, last, by documents. It is at least either column's."""
    variance = joint_variance(variances if len(variances) == 3 else variances[:1])
    return np.where(np.isnan(variance), variances[-1], variance)


class Groups:
    """Compares the groups of a `Regrouped` design, with the other terms held at their mean in the target's uses."""

    def __init__(self, documents: Documents, design: Regrouped) -> None:
        self.documents, self.design = documents, design
        ways, own = documents.tested_clusters.ways, documents.corpus.order.ranks
        codes = [way.codes for way in ways if way.column is not None]
        self._folds = [_folds(way, design.groups, documents.corpus.order) for way in (*codes, own)]

    def sample(self, contexts: Contexts, places: Places) -> Sample:
        uses, design = contexts.uses(places), self.design
        stands_for = np.ones(len(places)) if places.weights is None else places.weights
        documents, row = np.unique(places.documents, return_inverse=True)
        sizes = np.bincount(row, stands_for * uses.sizes, len(documents))
        mean, sums = uses.sums(row, stands_for, max(len(documents), 1))
        seen = sizes > 0
        documents, sizes, sums = documents[seen], sizes[seen], sums[: len(seen)][seen]
        # As in the test, the uses in one cluster and cell weigh together by the root of their number.
        keys = [self.documents.tested_clusters.signed[-1][1][documents], design.cells.of_document[documents]]
        pooled = pd.Series(sizes).groupby(keys).transform("sum").to_numpy()
        return Sample(documents, sizes / np.sqrt(pooled), mean + sums / sizes[:, None])

    def means(self, sample: Sample) -> Means:
        """Weighted least squares on the groups and the other terms: on all documents, and without each fold."""
        n_groups, group = self.design.n_groups, self.design.groups[sample.documents]
        x = self.design.adjusters[self.design.cells.of_document[sample.documents]]
        x = x - sample.weights @ x / max(sample.weights.sum(), 1e-300)
        columns = np.column_stack([np.ones(len(x)), x, sample.y])
        tolerance = 1e-9 * (sample.weights @ x**2).sum()

        replicates, clusters, in_all = [], [], []
        for folds in self._folds:
            n_folds, fold = folds.max() + 1, folds[sample.documents]
            members = (sample.weights, (fold * n_groups + group, np.arange(len(fold))))
            sums = sparse.csr_array(members, (n_folds * n_groups, len(fold))) @ columns
            sums = sums.reshape(n_folds, n_groups, -1)
            products = np.array([(x.T * sample.weights)[:, fold == i] @ columns[fold == i, 1:] for i in range(n_folds)])
            whole = sums.sum(axis=0), products.sum(axis=0)
            left_out = zip(sums, products, strict=True)
            replicates.append(np.array([_adjusted(whole[0] - a, whole[1] - b, tolerance) for a, b in left_out]))
            clusters.append(_effective(sums[:, :, 0]))
            in_all.append(_effective(sums[:, :, 0].sum(axis=1)))
        counts = (whole[0][:, 0], np.array(clusters), np.array(in_all))
        return Means(_adjusted(*whole, tolerance), replicates, *counts, self.documents.clusters.why_no_test)


def _adjusted(sums: np.ndarray, products: np.ndarray, tolerance: float) -> np.ndarray:
    """(..., groups, dim): the groups' fitted means where x is zero.

    `sums` (..., groups, 1 + k + dim) has the weighted sums of 1, x and y, and `products` (..., k, k + dim) x' W [x y].
    """
    k, present = products.shape[-2], sums[..., :1] > 1e-9
    means = sums[..., 1:] / np.where(present, sums[..., :1], np.inf)
    within = products - sums[..., 1 : 1 + k].mT @ means
    values, vectors = np.linalg.eigh(within[..., :k])
    inverse = vectors / np.where(values > tolerance, values, np.inf)[..., None, :] @ vectors.mT
    return np.where(present, means[..., k:] - means[..., :k] @ (inverse @ within[..., k:]), np.nan)


def _effective(weights: np.ndarray) -> np.ndarray:
    """Kish's effective number of the entries along the first axis."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0).clip(min=1e-300))


def _folds(clusters: np.ndarray, groups: np.ndarray, order: Order) -> np.ndarray:
    """(documents,). Clusters are dealt out group by group, so that each group is spread over many folds."""
    first_groups = pd.Series(groups[order.documents]).groupby(clusters[order.documents]).first().to_numpy()
    folds = np.empty(len(first_groups), np.int64)
    folds[np.argsort(first_groups, kind="stable")] = np.arange(len(folds)) % _FOLDS
    return folds[clusters]
