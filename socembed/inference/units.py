"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from socembed.corpus.stream import TokenStream, keep_probabilities
from socembed.design.cells import Design
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.runtime.kernels import kernel

_DOWNWEIGHT_ABOVE = 1e-4
_MERGE_ABOVE, _MERGE_TO, _MIN_GROUPS_PER_CELL = 256, 128, 4
_SCALE_WORDS = 500


@dataclass(frozen=True)
class Units:
    """One word's units, ordered by cluster. `y` is a unit's mean context vector, less the word's.

    `n_clusters` counts the word's clusters before any were merged.
    """

    y: np.ndarray
    weight: np.ndarray
    cell: np.ndarray
    cluster: np.ndarray
    n_clusters: int


@dataclass(frozen=True)
class ContextSummer:
    """Everything needed to turn a word into its units."""

    stream: TokenStream
    design: Design
    clusters: np.ndarray
    context_vectors: np.ndarray
    window: int
    seed: int

    def prepare(self) -> None:
        """Fill the caches, so that threads do not race to do it."""
        _ = self.corpus_means, self.word_distance, self._document_units, self._main_cells

    def units(self, word: int) -> Units:
        """A word's units. Clusters are merged if there are very many."""
        unit_of_document, unit_cluster, unit_cell = self._document_units
        positions = self.stream.occurrences(word)
        present, labels = np.unique(unit_of_document[self.stream.documents[positions]], return_inverse=True)
        sums, sizes = self._window_sums(positions, labels, len(present))
        seen = sizes > 0  # a word alone in its document has no contexts
        y, weight = _centred_means(sums[seen], sizes[seen]), np.sqrt(sizes[seen])
        cell, cluster = unit_cell[present[seen]], unit_cluster[present[seen]]
        distinct, cluster = np.unique(cluster, return_inverse=True)
        if len(distinct) > _MERGE_ABOVE:
            groups = _merge(self._main_cells[distinct], np.random.default_rng([self.seed, word]))
            n_cells = len(self.design.cells.sizes)
            keys, merged = np.unique(groups[cluster] * n_cells + cell, return_inverse=True)
            pooling = sparse.csr_array((weight, (merged, np.arange(len(merged)))))
            # Weights add up, so the term's estimated effect is the same as without merging.
            weight = pooling.sum(axis=1)
            y, (cluster, cell) = pooling @ y / weight[:, None], np.divmod(keys, n_cells)
        return Units(y, weight, cell, cluster, len(distinct))

    @cached_property
    def corpus_means(self) -> np.ndarray:
        """The mean context vector of the whole corpus in each cell; with a trend, the fitted one."""
        cells, stream = self.design.cells, self.stream
        documents = sparse.csr_array(
            (np.ones(len(stream.ids), np.float32), stream.ids, stream.starts),
            shape=(stream.n_documents, stream.n_words),
        )
        sums = np.zeros((len(cells.sizes), self._table.shape[1]))
        np.add.at(sums, cells.of_document, documents @ self._table)
        sizes = np.bincount(cells.of_document, np.diff(stream.starts)).clip(min=1e-9)
        means = _centred_means(sums, sizes)
        if self.design.is_categorical:
            return means
        root = np.sqrt(sizes)[:, None]
        basis = orthonormal_basis(root * with_intercept(cells.matrix))
        return basis @ (basis.T @ (root * means)) / root

    @cached_property
    def word_distance(self) -> float:
        """The median squared distance between the mean contexts of two frequent words."""
        means = []
        for word in range(min(_SCALE_WORDS, self.stream.n_words)):
            positions = self.stream.occurrences(word)
            sums = self._window_sums(positions, np.zeros(len(positions), np.int64), 1)[0][0]
            if sums[-1] > 0:
                means.append(sums[:-1] / sums[-1])
        return float(np.median(pdist(means, "sqeuclidean"))) if len(means) > 1 else np.nan

    @cached_property
    def _table(self) -> np.ndarray:
        """Each context word's weighted, half-whitened vector, with its weight as a last column."""
        weights = keep_probabilities(self.stream.counts, _DOWNWEIGHT_ABOVE)
        usage = weights * self.stream.counts / (weights @ self.stream.counts)
        centred = self.context_vectors - usage @ self.context_vectors
        variances, axes = np.linalg.eigh(centred.T @ (usage[:, None] * centred))
        real = variances > 1e-8 * variances[-1]
        vectors = centred @ (axes[:, real] * variances[real] ** -0.25)
        return (weights[:, None] * np.column_stack([vectors, np.ones(len(vectors))])).astype(np.float32)

    @cached_property
    def _document_units(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each document's unit; each unit's cluster and cell."""
        n_cells = len(self.design.cells.sizes)
        keys = self.clusters.astype(np.int64) * n_cells + self.design.cells.of_document
        distinct, units = np.unique(keys, return_inverse=True)
        return units, distinct // n_cells, distinct % n_cells

    @cached_property
    def _main_cells(self) -> np.ndarray:
        """The coarse cell in which each cluster has most of its text."""
        tokens = np.diff(self.stream.starts) + 1.0
        table = sparse.csr_array((tokens, (self.clusters, self.design.coarse_cells.of_document)))
        return np.asarray(table.argmax(axis=1)).ravel()

    def _window_sums(
        self, positions: np.ndarray, labels: np.ndarray, n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        sums, sizes = np.zeros((n, self._table.shape[1])), np.zeros(n)
        stream = self.stream
        _sum_windows(stream.ids, stream.documents, positions, labels, self.window, self._table, sums, sizes)
        return sums, sizes


def _centred_means(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Weighted means less their overall mean, to first order. The last column of `sums` is the weight.

    Dividing by each row's own total weight would bias small rows, and so confuse a change in a word's
    frequency or in document length with drift. The expected weight has no such bias.
    """
    if len(sums) == 0 or (total := sums[:, -1].sum()) == 0:
        return np.zeros((len(sums), sums.shape[1] - 1))
    excess = sums[:, :-1] - np.outer(sums[:, -1], sums[:, :-1].sum(axis=0) / total)
    return excess / (sizes * total / sizes.sum())[:, None]


def _merge(main_cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Put clusters into about `_MERGE_TO` groups at random, mostly within their main cell."""
    _, cell, sizes = np.unique(main_cells, return_inverse=True, return_counts=True)
    # Small cells keep several groups: a level that one group held alone could not be tested.
    floor = min(_MIN_GROUPS_PER_CELL, _MERGE_TO / len(sizes))
    n_groups = np.clip(_MERGE_TO * sizes / len(cell), floor, None).clip(max=sizes)
    order = np.lexsort([rng.random(len(cell)), cell])
    share = (n_groups / sizes)[cell[order]]
    groups = np.empty(len(cell), np.int64)
    groups[order] = np.cumsum(share) - share / 2
    return np.unique(groups, return_inverse=True)[1]


@kernel
def _sum_windows(
    ids: np.ndarray,
    documents: np.ndarray,
    positions: np.ndarray,
    labels: np.ndarray,
    window: int,
    table: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for i in range(len(positions)):
        position, total = positions[i], sums[labels[i]]
        for other in range(max(0, position - window), min(len(ids), position + window + 1)):
            # A word is not its own context, or a change in its frequency would count as drift.
            if ids[other] != ids[position] and documents[other] == documents[position]:
                row = table[ids[other]]
                for d in range(len(row)):
                    total[d] += row[d]
                sizes[labels[i]] += 1
