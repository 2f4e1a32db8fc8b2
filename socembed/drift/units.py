"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.kernels import crossed, numbered, sum_by
from socembed.contexts.base import Contexts, Uses
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.windows import Windows
from socembed.design.cells import Cells
from socembed.design.clusters import MIN_CLUSTERS
from socembed.design.documents import Documents
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.inference.regression import effective_number
from socembed.text.places import Places
from socembed.text.targets import Target

_MERGING = (256, 96)  # more clusters than the first are merged to about the second
_MIN_GROUPS_PER_CELL = 3
# With two cluster columns the test takes all pairs of units, so both are merged, by steps, until there are few enough.
_MOST_UNITS, _GROUPS_BY_STEP = 800, (128, 96, 72, 56, 44, 36, 30, 24)
_LEAST_DF = 10


@dataclass(frozen=True)
class Units:
    """One word's units, ordered by cluster. `y` (units, dim) is a unit's mean context, less the word's `mean`.

    `weight`, `cell` and `cluster` are (units,). `n_clusters` counts the word's clusters before any were merged.
    With two cluster columns, `cluster` numbers their intersections, and `ways` (2, intersections) has the codes of
    those. `n_clusters` is then the lesser count, and `scarce` says of which column.
    `why_no_test` is that of `Clusters`. Under sampling weights, `worth` is the effective number of clusters, and
    `variances` (units,) is by how much each weighted unit varies more.
    """

    y: np.ndarray
    weight: np.ndarray
    cell: np.ndarray
    cluster: np.ndarray
    n_clusters: int
    ways: np.ndarray | None = None
    scarce: str = ""
    mean: np.ndarray | float = 0.0
    why_no_test: str = ""
    worth: float = np.inf
    variances: np.ndarray | float = 1.0

    @property
    def groupings(self) -> list[np.ndarray]:
        """Each unit's cluster; or its cluster in each of two columns, and their intersection."""
        return [self.cluster] if self.ways is None else [*self.ways[:, self.cluster], self.cluster]


@dataclass(frozen=True)
class CorpusShift:
    """`means` (cells, dim) is the mean context of all words in each cell; with a trend in the design, the fitted one.

    `noise` (cells, any) is N, such that N N' is about the covariance of those means, summed over the dimensions.
    Where N is diagonal, `noise` (cells,) is its diagonal.
    If they are `sampled`, that noise is the sample's, and no word has a share in it.
    """

    means: np.ndarray
    noise: np.ndarray
    sampled: bool = False

    @cached_property
    def reduced(self) -> tuple[np.ndarray, np.ndarray]:
        """The means as coordinates (cells, rank) times orthonormal directions (rank, dim). The rank is often low."""
        directions = orthonormal_basis(self.means.T) if self.means.any() else np.zeros((self.means.shape[1], 0))
        return self.means @ directions, directions.T.astype(np.float32)

    def noise_at(self, cells: np.ndarray) -> np.ndarray:
        """The rows of N for some `cells`, without the columns of a diagonal N that are zero for all of them."""
        if self.noise.ndim == 2:
            return np.asarray(self.noise[cells])
        present, place = numbered(cells)
        return np.asarray(np.diag(self.noise[present])[place])


class _Merger(NamedTuple):
    """`intersections` has the new number of each old one, and `ways` (2, new ones) their codes in both columns."""

    intersections: np.ndarray
    ways: np.ndarray


class UnitBuilder:
    """Turns uses into units, for the documents' clusters. Threads may share it.

    The units lie in the `cells`, and clusters are merged within the `strata` (documents,). By default, those are the
    design's exact and coarse cells. The corpus's shift is each cell's own, or with a trend in the design or `smooth`,
    its fit on the cells' matrix.
    """

    def __init__(
        self,
        contexts: Contexts,
        documents: Documents,
        cells: Cells | None = None,
        strata: np.ndarray | None = None,
        smooth: bool = False,
    ) -> None:
        self._contexts, self.documents = contexts, documents
        self._cells, self._smooth = cells or documents.design.cells, smooth or not documents.design.is_categorical
        strata = documents.design.coarse_cells.of_document if strata is None else strata
        clusters, lengths = documents.tested_clusters, np.diff(documents.corpus.stream.starts) + 1.0
        self._ways = clusters.ways
        # The stratum that has most of each cluster's tokens.
        self._strata = [sparse.csr_array((lengths, (way.codes, strata))).argmax(axis=1).ravel() for way in self._ways]
        self._unit_of_document, firsts = crossed(clusters.intersections, self._cells.of_document)
        self._cluster_of_unit, self._cell_of_unit = clusters.intersections[firsts], self._cells.of_document[firsts]
        self._mergers = list(self._two_way_mergers(clusters.intersections)) if len(self._ways) == 2 else []

    @cached_property
    def shift(self) -> CorpusShift:
        if isinstance(self._contexts, EncodedContexts):
            return _sampled_shift(self._contexts, self.documents, self._cells)
        assert isinstance(self._contexts, Windows)
        return _whole_shift(self._contexts, self.documents, self._cells, self._smooth)

    def units(self, target: Target | None, places: Places, sides: np.ndarray | int = 0) -> Units:
        """The units of a target's uses at some `places`. Clusters are merged if there are very many.

        `sides` (uses,) may split the uses further, such as by target or by topic. Each side has all the cells again,
        numbered after those of the side before.
        """
        uses = self._contexts.uses(places)
        seen = uses.sizes > 0  # a word alone in its document has no contexts
        unit = (np.max(sides, initial=0) + 1) * self._unit_of_document[places.documents] + sides
        if places.weights is None:
            # A unit weighs by the root of its size: between counting every use and counting every unit once.
            weights = 1 / np.sqrt(np.bincount(unit, uses.sizes).clip(min=1))[unit]
        else:
            weights = _weights_of_drawn(unit, places.weights * seen)
        return self.summed(uses, places.documents, weights, sides, min(target.forms)[0] if target else 0)

    def summed(
        self,
        uses: Uses,
        documents: np.ndarray,
        weights: np.ndarray,
        sides: np.ndarray | int = 0,
        lot: int = 0,
        merging: tuple[int, int] = _MERGING,
    ) -> Units:
        """The units of any `uses`, in these `documents` (uses,). Sampling weights come on top of their `weights`."""
        seen, n_cells = uses.sizes > 0, len(self._cells.sizes)
        n_sides = np.max(sides, initial=0) + 1
        present, unit = numbered((n_sides * self._unit_of_document[documents] + sides)[seen])
        use_weights = (weights * self.documents.weights[documents])[seen]
        weight = np.bincount(unit, use_weights * uses.sizes[seen])

        whole, side = np.divmod(present, n_sides)
        cluster, cell = self._cluster_of_unit[whole], self._cell_of_unit[whole] + n_cells * side
        if len(self._ways) == 1:
            distinct, cluster = numbered(cluster)
            n_clusters, scarce, ways = len(distinct), "", None
            if n_clusters > merging[0]:
                lots = self.documents.corpus.order.lots(lot)
                cluster = merge_clusters(self._strata[0][distinct], merging[1], lots)[cluster]
        else:
            counts = [len(numbered(codes)[0]) for codes in self._mergers[0].ways[:, cluster]]
            n_clusters, scarce = min(counts), f" of {self._ways[np.argmin(counts)].column!r}"
            cluster, ways = self._merged_two_ways(cluster, cell, counts[0] > merging[0])

        # The weights of merged units add up, so the term's fitted effect is the same as without merging.
        keys, merged = numbered(cluster * n_sides * n_cells + cell)
        weight = np.bincount(merged, weight)
        groups, shares = np.zeros(len(seen), np.int64), np.zeros(len(seen))
        groups[seen] = merged[unit]
        shares[seen] = use_weights / weight[merged][unit]
        mean, y = uses.sums(groups, shares, max(len(keys), 1))
        cluster, cell = np.divmod(keys, n_sides * n_cells)
        why_no_test = self.documents.clusters.why_no_test
        units = Units(y[: len(keys)], weight, cell, cluster, n_clusters, ways, scarce, mean, why_no_test)
        if self.documents.weighted_by is None:
            return units
        sampling, used = self.documents.weights, np.unique(documents[seen])
        parts = use_weights * uses.sizes[seen]
        variances = np.bincount(groups[seen], parts * sampling[documents[seen]]) / np.bincount(groups[seen], parts)
        worth = clusters_worth(sampling[used], [way.codes[used] for way in self._ways])
        return replace(units, worth=worth, variances=variances)

    def _merged_two_ways(self, cluster: np.ndarray, cell: np.ndarray, too_many: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's intersection under the first merger that leaves few enough, and the `ways` of those."""
        for merger in self._mergers[1:] if too_many else self._mergers:
            if len(pd.unique(merger.intersections[cluster] * (cell.max(initial=0) + 1) + cell)) <= _MOST_UNITS:
                break
        distinct, cluster = numbered(merger.intersections[cluster])
        return cluster, np.array([numbered(codes)[1] for codes in merger.ways[:, distinct]])

    def _two_way_mergers(self, intersections: np.ndarray) -> Iterator[_Merger]:
        """The intersections as they are, then ever coarser ones."""
        lots, firsts = self.documents.corpus.order.lots(), np.unique(intersections, return_index=True)[1]
        ways = np.array([way.codes[firsts] for way in self._ways])
        yield _Merger(np.arange(len(firsts)), ways)
        for n_groups in (n for n in _GROUPS_BY_STEP if n < self._ways[0].size):
            merged = np.array([merge_clusters(self._strata[i], n_groups, lots)[ways[i]] for i in (0, 1)])
            numbers, heads = crossed(*merged)
            yield _Merger(numbers, merged[:, heads])


def clusters_worth(weights: np.ndarray, ways: Sequence[np.ndarray]) -> float:
    """Kish's effective number of the clusters, by their rows' mean sampling `weights`. Of two columns, the lesser."""
    means = (np.bincount(codes, weights) / np.bincount(codes).clip(min=1) for codes in ways)
    return float(min(map(effective_number, means)).round(6))


def too_few_clusters(n_clusters: int, worth: float, scarce: str = "") -> str:
    """Why there is no test, or ''. A few large weights would each be taken for an effect."""
    if n_clusters < MIN_CLUSTERS:
        return f"too few clusters ({n_clusters}{scarce}; the test needs {MIN_CLUSTERS})"
    if worth < MIN_CLUSTERS:
        return f"too few clusters (the weights leave the worth of {int(worth)}; the test needs {MIN_CLUSTERS})"
    return ""


def merge_clusters(strata: np.ndarray, target: int, rng: np.random.Generator) -> np.ndarray:
    """(clusters,): about `target` groups, made by lot, mostly of clusters that have the same of the `strata`."""
    if len(strata) <= target:
        return np.arange(len(strata))
    stratum = numbered(strata)[1]
    row = np.lexsort([rng.random(len(stratum)), stratum])  # stratum by stratum, shuffled; this row is cut into groups
    sizes = np.bincount(stratum)
    # Small strata keep several groups: a level that one group held alone could not be tested.
    n_groups = (target * sizes / len(stratum)).clip(min=min(_MIN_GROUPS_PER_CELL, target / len(sizes))).clip(max=sizes)
    shares = (n_groups / sizes)[stratum[row]]
    groups = np.empty(len(row), np.int64)
    groups[row] = numbered((np.cumsum(shares) - shares / 2).astype(np.int64))[1]
    return groups


def drawn(places: Places, cells: np.ndarray, limit: int, rng: np.random.Generator) -> Places:
    """`limit` of the uses, in order and with their `weights`. `cells` (uses,) has each one's covariate cell.

    Every cell has the same quota, and one with fewer uses keeps them all. Within a cell those with the lowest lots
    are drawn, so another limit or other cells draw many of the same uses.
    """
    lots = rng.random(len(places))
    _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    ascending = np.sort(sizes)
    left_for_each = (limit - (np.cumsum(ascending) - ascending)) / np.arange(len(sizes), 0, -1)
    expected = np.minimum(sizes, left_for_each[np.argmax(left_for_each < ascending)])
    # Fractions are rounded up with their own chance, in such a way that the total stays.
    whole, fractions = np.divmod(expected, 1)
    counts = whole + np.diff(np.floor(np.cumsum(fractions).round(9) + rng.random()), prepend=0)
    order = np.lexsort([lots, cell])
    ranks = np.arange(len(places)) - (np.cumsum(sizes) - sizes)[cell[order]]
    chosen = np.sort(order[ranks < counts[cell[order]]])
    return replace(places[chosen], weights=(sizes / expected)[cell[chosen]])


def _weights_of_drawn(unit: np.ndarray, stands_for: np.ndarray) -> np.ndarray:
    """(uses,): the weights of drawn uses, which stand for those of all.

    Undrawn, a use weighs one over the root of its unit's number of uses. That is itself, and as many more as the
    unit's other drawn uses stand for.
    """
    others = np.bincount(unit, stands_for)[unit] - stands_for
    return np.asarray(stands_for / np.sqrt(1 + others.clip(min=0)))


def document_weights(documents: Documents, cells: Cells, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The weights of the documents `rows`, which have so many uses: as in the test, a unit has the root of its size."""
    unit = numbered(documents.tested_clusters.intersections[rows] * len(cells.sizes) + cells.of_document[rows])[1]
    return np.asarray(documents.weights[rows] * sizes / np.sqrt(np.bincount(unit, sizes))[unit])


def _whole_shift(windows: Windows, documents: Documents, cells: Cells, smooth: bool) -> CorpusShift:
    """From all tokens. The noise comes from the differences between clusters."""
    unit, firsts = crossed(documents.tested_clusters.ways[-1].codes, cells.of_document, documents.tested.astype(int))
    profile, cell = windows.corpus_profile(unit, documents.weights), cells.of_document[firsts]
    weights = np.where(documents.tested[firsts], profile.sizes, 1e-9)  # not zero, as a cell may have nothing but copies
    sizes = np.bincount(cell, weights)[:, None]
    means = sum_by(cell, profile.excess, weights) / sizes
    if smooth:
        smoother = orthonormal_basis(np.sqrt(sizes) * with_intercept(cells.matrix)) / np.sqrt(sizes)
        means = smoother @ (smoother.T @ (sizes * means))
    squared_errors = ((profile.excess - means[cell]) ** 2).sum(axis=1)
    total_sd = np.sqrt(np.bincount(cell, weights**2 * squared_errors))[:, None]
    if not smooth:
        return CorpusShift(means, (total_sd / sizes).ravel())
    return CorpusShift(means, smoother @ np.linalg.qr(total_sd * smoother).R.T)


def _sampled_shift(contexts: EncodedContexts, documents: Documents, cells: Cells) -> CorpusShift:
    """The regression of a random sample's passages on the design. It is too small for a mean of its own per cell."""
    sampled, vectors = contexts.sampled_passages
    tested = documents.tested[sampled]
    if tested.sum() >= _LEAST_DF:
        sampled, vectors = sampled[tested], vectors[tested]
    weights, matrix = documents.weights[sampled] / documents.weights[sampled].mean(), with_intercept(cells.matrix)
    root, vectors = np.sqrt(weights)[:, None], vectors - np.average(vectors, axis=0, weights=weights)
    rows, vectors = root * matrix[cells.of_document[sampled]], root * vectors
    basis = orthonormal_basis(rows)
    to_cells, effects = matrix @ np.linalg.pinv(basis.T @ rows), basis.T @ vectors
    df = len(rows) - basis.shape[1]
    total = (vectors**2).sum()
    variance = max(total - (effects**2).sum(), 0) / df if df >= _LEAST_DF else total / (len(rows) - 1)
    noise = np.sqrt(variance) * to_cells @ np.linalg.qr(root * basis).R.T
    return CorpusShift(to_cells @ effects, noise, sampled=True)
