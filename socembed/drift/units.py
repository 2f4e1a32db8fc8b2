"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.kernels import exact_kernel, grouped, kernel, numbered
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.protocol import Contexts, Profile, Uses
from socembed.design.clusters import Grouping
from socembed.design.documents import Documents
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.drift.drawing import drawn
from socembed.drift.sharing import ONE_WAY, cluster_sums, sum_rows
from socembed.text.places import Places, joined_places
from socembed.text.targets import Target

_MERGE_ABOVE, _MERGE_TO, _MIN_GROUPS_PER_CELL = 256, 96, 3
# With two cluster columns the test takes all pairs of units, so both are merged, by steps, until there are few enough.
_MOST_UNITS, _GROUPS_BY_STEP = 800, (128, 96, 72, 56, 44, 36, 30, 24)
_LEAST_DF = 10
_FEW_UNITS = 80


class ByCell(NamedTuple):
    """The `cells` that have a word, the `root` (cells,) of each one's weight, and its mean `y` times that.

    `place` (units,) is each unit's among the cells, and `share` (units,) the root of its share in that one's weight.
    Cluster `g` has the units from `starts[g]` on.
    """

    cells: np.ndarray
    place: np.ndarray
    root: np.ndarray
    share: np.ndarray
    y: np.ndarray
    starts: np.ndarray


@dataclass(frozen=True)
class Units:
    """One word's units, ordered by cluster. `y` (units, dim) is a unit's mean context, less the word's `mean`.

    `weight`, `cell` and `cluster` are (units,). `n_clusters` counts the word's clusters before any were merged.
    With two cluster columns, `cluster` numbers their intersections, and `ways` (2, intersections) has the codes of
    those. `n_clusters` is then the lesser count, and `scarce` says of which column.
    `why_no_test` is that of `Clusters`.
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

    @property
    def by_cell(self) -> ByCell:
        """Worked out once for all terms. In Python 3.11 a `cached_property` would make threads wait for each other."""
        if "_by_cell" not in vars(self):
            own = (np.ascontiguousarray(self.y), np.asarray(self.weight, float), np.asarray(self.cluster, np.int64))
            vars(self)["_by_cell"] = _by_cell(*numbered(self.cell), *own)
        by_cell: ByCell = vars(self)["_by_cell"]
        return by_cell

    @property
    def ways_or_none(self) -> np.ndarray:
        """`ways` as kernels take them."""
        return ONE_WAY if self.ways is None else np.ascontiguousarray(self.ways, np.int64)


@kernel
def _by_cell(cells: np.ndarray, place: np.ndarray, y: np.ndarray, weight: np.ndarray, cluster: np.ndarray) -> ByCell:
    root, share, scale = np.sqrt(cluster_sums(place, weight)), np.empty(len(y)), np.empty(len(y))
    for u, c in enumerate(place):
        share[u], scale[u] = np.sqrt(weight[u]) / root[c], weight[u] / root[c]
    return ByCell(cells, place, root, share, sum_rows(y, place, scale), grouped(cluster, cluster.max() + 1)[0])


@dataclass(frozen=True)
class CorpusMeans:
    """`means` (cells, dim) is the mean context of all words in each cell; with a trend in the design, the fitted one.

    `noise` (cells, any) is F, such that F F' is about the covariance of those means, summed over the dimensions.
    Where F is diagonal, `noise` (cells,) is its diagonal.
    If they are `sampled`, that noise is the sample's, and no word has a share in it.
    """

    means: np.ndarray
    noise: np.ndarray
    sampled: bool = False

    @cached_property
    def reduced(self) -> tuple[np.ndarray, np.ndarray]:
        """The means as coordinates (cells, rank) times orthonormal directions (rank, dim). The rank is often low."""
        directions = (
            orthonormal_basis(np.asarray(self.means, float).T) if self.means.any() else np.eye(self.means.shape[1], 1)
        )
        return self.means @ directions, np.ascontiguousarray(directions.T)

    def noise_at(self, cells: np.ndarray) -> np.ndarray:
        """The rows of F for some distinct cells, without the columns of a diagonal F that are zero for all of them."""
        return np.diag(self.noise[cells]) if self.noise.ndim == 1 else self.noise[cells]


class _Merger(NamedTuple):
    """`intersections` has the new number of each old one, and `ways` (2, new ones) their codes in both columns."""

    intersections: np.ndarray
    ways: np.ndarray


class UnitBuilder:
    """Turns words into units, for one design and one set of clusters. Threads may share it."""

    def __init__(self, contexts: Contexts, documents: Documents) -> None:
        self._contexts, self._documents, self._order = contexts, documents, documents.corpus.order
        self._ways, self._n_cells = documents.tested_clusters.ways, 2 * len(documents.design.cells.sizes)
        self._clusters = documents.tested_clusters.signed[-1][1].astype(np.int64)
        self._main_cells = [_main_cells(documents, way) for way in self._ways]
        self._mergers = list(self._two_way_mergers()) if len(self._ways) == 2 else []
        # A unit's key is its cluster and cell. Each is followed by the key that it has for the second of two targets.
        keys, unit = numbered(self._clusters * self._n_cells + documents.design.cells.of_document)
        self._unit_keys, self._unit_of_document = (keys[:, None] + [0, self._n_cells // 2]).ravel(), 2 * unit

    @cached_property
    def corpus(self) -> CorpusMeans:
        if isinstance(self._contexts, EncodedContexts):
            return _sampled_means(self._contexts, self._documents)
        return corpus_means(self._contexts.corpus_profile, self._documents)

    def is_brief(self, target: Target) -> bool:
        """Whether the target's test is too small to gain from a thread. A unit costs as much as a hundred uses."""
        return min(target.n, len(self._unit_keys) // 2) + target.n / 100 < _FEW_UNITS

    def places(self, target: Target, marked: np.ndarray | None = None) -> Places:
        """The uses that the target's tests rest on, within the `marked` documents. An encoder's may be drawn."""
        if not isinstance(self._contexts, EncodedContexts):
            return self._documents.places(target, marked)
        places = self._documents.places(target).in_order(self._documents.corpus)
        cells = self._documents.design.coarse_cells.of_document[places.documents]
        places = drawn(places, cells, self._contexts.encoder.max_uses, self._order.lots(*min(target.forms), 1))
        return places if marked is None else places[marked[places.documents]]

    def units(self, target: Target, places: Places | None = None) -> Units:
        """A target's units, from all its uses or from those at `places`. Clusters are merged if there are very many."""
        places = self.places(target) if places is None else places
        return self.units_of(target, self._contexts.uses(places), places.documents, places.weights)

    def units_of(self, target: Target, uses: Uses, documents: np.ndarray, stands_for: np.ndarray | None) -> Units:
        """The same from `uses` that are described already. `stands_for` are the weights of those that were drawn."""
        return self._units(uses, self._unit_of_document[documents], stands_for, min(target.forms)[0])

    def paired_units(self, first: Places, second: Places) -> Units:
        """The units of two targets together. The second's cells are numbered after the first's."""
        both = joined_places(self._documents.corpus, first, second)
        sides = np.repeat([0, 1], [len(first), len(second)])
        return self._units(self._contexts.uses(both), self._unit_of_document[both.documents] + sides, both.weights, 0)

    def _units(self, uses: Uses, numbers: np.ndarray, stands_for: np.ndarray | None, salt: int) -> Units:
        """`numbers` (uses,) are those of the uses' units among `_unit_keys`."""
        n_cells, sizes = self._n_cells, uses.sizes
        seen = slice(None) if sizes.all() else np.flatnonzero(sizes)  # a word alone in its document has no contexts
        present, unit = numbered(numbers[seen])
        if stands_for is None:
            use_weights, weight = _plain_weights(unit, sizes[seen], len(present))
        else:
            use_weights, weight = _drawn_weights(unit, stands_for[seen])

        cluster, cell = np.divmod(self._unit_keys[present], n_cells)
        if len(self._ways) == 1:
            distinct, cluster = numbered(cluster)
            n_clusters, scarce, ways = len(distinct), "", None
            if n_clusters > _MERGE_ABOVE:
                cluster = merge_clusters(self._main_cells[0][distinct], _MERGE_TO, self._order.lots(salt))[cluster]
        else:
            counts = [len(numbered(codes)[0]) for codes in self._mergers[0].ways[:, cluster]]
            n_clusters, scarce = min(counts), f" of {self._ways[np.argmin(counts)].column!r}"
            cluster, ways = self._merged_two_ways(cluster, cell, counts[0] > _MERGE_ABOVE)
        keys, merged = numbered(cluster * n_cells + cell)
        groups, shares, weight = _merged_uses(sizes, unit, use_weights, weight, merged, len(keys))
        mean, y = uses.sums(groups, shares, max(len(keys), 1))
        why_no_test = self._documents.clusters.why_no_test
        return Units(
            y[: len(keys)], weight, keys % n_cells, keys // n_cells, n_clusters, ways, scarce, mean, why_no_test
        )

    def _merged_two_ways(self, cluster: np.ndarray, cell: np.ndarray, too_many: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's intersection under the first merger that leaves few enough, and the `ways` of those."""
        for merger in self._mergers[1:] if too_many else self._mergers:
            if len(pd.unique(merger.intersections[cluster] * self._n_cells + cell)) <= _MOST_UNITS:
                break
        distinct, cluster = numbered(merger.intersections[cluster])
        return cluster, np.array([numbered(codes)[1] for codes in merger.ways[:, distinct]])

    def _two_way_mergers(self) -> Iterator[_Merger]:
        """The intersections as they are, then ever coarser ones."""
        rng, firsts = self._order.lots(), np.unique(self._clusters, return_index=True)[1]
        own = np.array([way.codes[firsts] for way in self._ways])
        yield _Merger(np.arange(len(firsts)), own)
        for n_groups in (n for n in _GROUPS_BY_STEP if n < self._ways[0].size):
            merged = [
                merge_clusters(cells, n_groups, rng)[codes] for cells, codes in zip(self._main_cells, own, strict=True)
            ]
            _, places, intersections = np.unique(
                merged[0] * len(firsts) + merged[1], return_index=True, return_inverse=True
            )
            yield _Merger(intersections, np.array(merged)[:, places])


@kernel
def _plain_weights(unit: np.ndarray, sizes: np.ndarray, n_units: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the uses (uses,) and of their units (units,), which have the root of their size.

    That lies between counting every use, which suits independent uses, and counting every unit once.
    """
    use_weights, weights = np.empty(len(unit)), np.zeros(n_units)
    for i, u in enumerate(unit):
        weights[u] += sizes[i]
    for u in range(n_units):
        weights[u] = np.sqrt(weights[u])
    for i, u in enumerate(unit):
        use_weights[i] = 1 / weights[u]
    return use_weights, weights


@kernel
def _merged_uses(
    sizes: np.ndarray, unit: np.ndarray, use_weights: np.ndarray, weights: np.ndarray, merged: np.ndarray, n_merged: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each use's merged unit, its share in that, and those units' weights. `unit` skips uses whose size is 0.

    Weights add up, so the term's fitted effect is the same as without merging.
    """
    groups, shares, totals, seen = np.zeros(len(sizes), np.int64), np.zeros(len(sizes)), np.zeros(n_merged), 0
    for u, group in enumerate(merged):
        totals[group] += weights[u]
    for i in range(len(sizes)):
        if sizes[i] != 0:
            groups[i] = merged[unit[seen]]
            shares[i], seen = use_weights[seen] / totals[groups[i]], seen + 1
    return groups, shares, totals


def _drawn_weights(unit: np.ndarray, stands_for: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the drawn uses (uses,) and of their units (units,), which stand for those of all uses.

    Undrawn, a use weighs one over the root of its unit's number of uses. That is itself, and as many more as the
    unit's other drawn uses stand for.
    """
    others = np.bincount(unit, stands_for)[unit] - stands_for
    use_weights = stands_for / np.sqrt(1 + others.clip(min=0))
    return use_weights, np.bincount(unit, use_weights)


def _main_cells(documents: Documents, way: Grouping) -> np.ndarray:
    """(clusters,): the cell that has most of each cluster's tokens."""
    lengths = np.diff(documents.corpus.stream.starts) + 1.0
    tokens = sparse.csr_array((lengths, (way.codes, documents.design.coarse_cells.of_document)))
    return np.asarray(tokens.argmax(axis=1)).ravel()


def corpus_means(corpus_profile: Callable[[np.ndarray], Profile], documents: Documents) -> CorpusMeans:
    """`corpus_profile` is that of `Contexts`."""
    design, clusters = documents.design, documents.tested_clusters.ways[-1].codes.astype(np.int64)
    n_cells = len(design.cells.sizes)
    unit, keys = pd.factorize((clusters * n_cells + design.cells.of_document) * 2 + documents.tested)
    profile, cell = corpus_profile(unit), keys // 2 % n_cells
    weights = np.where(keys % 2 == 1, profile.sizes, 1e-9)  # not zero, as a cell may have nothing but copies
    sizes = np.bincount(cell, weights)[:, None]
    means = sparse.csr_array((weights, (cell, np.arange(len(cell))))) @ profile.excess / sizes
    if not design.is_categorical:
        smoother = orthonormal_basis(np.sqrt(sizes) * with_intercept(design.cells.matrix)) / np.sqrt(sizes)
        means = smoother @ (smoother.T @ (sizes * means))
    squared_errors = ((profile.excess - means[cell]) ** 2).sum(axis=1)
    total_sd = np.sqrt(np.bincount(cell, weights**2 * squared_errors))[:, None]
    if design.is_categorical:
        return CorpusMeans(means, (total_sd / sizes).ravel())
    return CorpusMeans(means, smoother @ np.linalg.qr(total_sd * smoother).R.T)


def _sampled_means(contexts: EncodedContexts, documents: Documents) -> CorpusMeans:
    """The regression of a random sample's passages on the design. It is too small for a mean of its own per cell."""
    sampled, vectors = contexts.sampled_passages
    tested, cells = documents.tested[sampled], documents.design.cells
    if tested.sum() >= _LEAST_DF:
        sampled, vectors = sampled[tested], vectors[tested]
    vectors, matrix = vectors - vectors.mean(axis=0), with_intercept(cells.matrix)
    rows = matrix[cells.of_document[sampled]]
    basis = orthonormal_basis(rows)
    to_cells, effects = matrix @ np.linalg.pinv(basis.T @ rows), basis.T @ vectors
    df = len(rows) - basis.shape[1]
    total = (vectors**2).sum()
    variance = max(total - (effects**2).sum(), 0) / df if df >= _LEAST_DF else total / (len(rows) - 1)
    return CorpusMeans(to_cells @ effects, np.sqrt(variance) * to_cells, sampled=True)


def merge_clusters(main_cells: np.ndarray, target: int, rng: np.random.Generator) -> np.ndarray:
    """Put clusters into about `target` groups by lot, mostly within their main cell."""
    if len(main_cells) <= target:
        return np.arange(len(main_cells))
    return np.asarray(_merge(numbered(main_cells)[1], target, np.argsort(rng.random(len(main_cells)))))


@exact_kernel
def _merge(cell: np.ndarray, target: int, shuffled: np.ndarray) -> np.ndarray:
    """Take the clusters cell by cell, in their `shuffled` order, and cut that row into groups."""
    bounds, members = grouped(cell[shuffled], cell.max() + 1)
    # Small cells keep several groups: a level that one group held alone could not be tested.
    floor = min(_MIN_GROUPS_PER_CELL, target / (len(bounds) - 1))
    groups, reached, last, n_groups = np.empty(len(cell), np.int64), 0.0, -1, 0
    for c in range(len(bounds) - 1):
        size = bounds[c + 1] - bounds[c]
        share = min(max(target * size / len(cell), floor), size) / size
        for member in members[bounds[c] : bounds[c + 1]]:
            reached += share
            cut = int(reached - share / 2)
            n_groups, last = n_groups + (cut != last), cut
            groups[shuffled[member]] = n_groups - 1
    return groups
