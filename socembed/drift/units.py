"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.contexts.protocol import Contexts
from socembed.design.cells import Design
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.text.stream import TokenStream

_MERGE_ABOVE, _MERGE_TO, _MIN_GROUPS_PER_CELL = 256, 96, 3


@dataclass(frozen=True)
class Units:
    """One word's units, ordered by cluster. `y` (units, dim) is a unit's mean context, less the word's.

    `weight`, `cell` and `cluster` are (units,). `n_clusters` counts the word's clusters before any were merged.
    """

    y: np.ndarray
    weight: np.ndarray
    cell: np.ndarray
    cluster: np.ndarray
    n_clusters: int


@dataclass(frozen=True)
class CorpusMeans:
    """`means` (cells, dim) is the mean context of all words in each cell; with a trend in the design, the fitted one.

    `noise` (cells, any) is F, such that F F' is about the covariance of those means, summed over the dimensions.
    """

    means: np.ndarray
    noise: np.ndarray | sparse.csr_array


class UnitBuilder:
    """Turns words into units, for one design and one set of clusters. Threads may share it."""

    def __init__(
        self, contexts: Contexts, stream: TokenStream, design: Design, clusters: np.ndarray, seed: int
    ) -> None:
        self.contexts, self._stream, self._seed = contexts, stream, seed
        self._clusters = clusters.astype(np.int64)
        self._cells, self._n_cells = design.cells.of_document, len(design.cells.sizes)
        tokens = sparse.csr_array((np.diff(stream.starts) + 1.0, (clusters, design.coarse_cells.of_document)))
        self._main_cells = np.asarray(tokens.argmax(axis=1)).ravel()
        self.corpus = _corpus_means(contexts, design, self._clusters)

    def units(self, word: int) -> Units:
        """A word's units. Clusters are merged if there are very many."""
        positions = self._stream.occurrences(word)
        return self._units(positions, np.zeros(len(positions), np.int64), word)

    def paired_units(self, first: np.ndarray, second: np.ndarray) -> Units:
        """The units of two words' positions together. The second word's cells are numbered after the first's."""
        return self._units(np.concatenate([first, second]), np.repeat([0, 1], [len(first), len(second)]), 0)

    def _units(self, positions: np.ndarray, sides: np.ndarray, salt: int) -> Units:
        uses, n_cells = self.contexts.uses(positions), 2 * self._n_cells
        seen = uses.sizes > 0  # a word alone in its document has no contexts
        documents = self._stream.documents[positions[seen]]
        keys = self._clusters[documents] * n_cells + sides[seen] * self._n_cells + self._cells[documents]
        unit, keys = pd.factorize(keys, sort=True)
        # Between counting every use, which suits independent uses, and counting every unit once.
        weight = np.sqrt(np.bincount(unit, uses.sizes[seen]))
        use_weights, use_units = np.zeros(len(seen)), np.zeros(len(seen), np.int64)
        use_weights[seen] = 1 / weight[unit]
        cluster, distinct = pd.factorize(keys // n_cells)
        cell = keys % n_cells
        if len(distinct) > _MERGE_ABOVE:
            groups = _merge(self._main_cells[distinct], np.random.default_rng([self._seed, salt]))
            keys, merged = np.unique(groups[cluster] * n_cells + cell, return_inverse=True)
            cluster, cell = np.divmod(keys, n_cells)
            # Weights add up, so the term's fitted effect is the same as without merging.
            unit, weight = merged[unit], np.bincount(merged, weight)
        use_units[seen] = unit
        _, sums = uses.sums(use_units, use_weights, max(len(weight), 1))
        return Units(sums[: len(weight)] / weight[:, None], weight, cell, cluster, len(distinct))


def _corpus_means(contexts: Contexts, design: Design, clusters: np.ndarray) -> CorpusMeans:
    n_cells = len(design.cells.sizes)
    unit, keys = pd.factorize(clusters * n_cells + design.cells.of_document)
    profile, cell = contexts.corpus_profile(unit), keys % n_cells
    sizes = np.bincount(cell, profile.sizes)[:, None]
    means = sparse.csr_array((profile.sizes, (cell, np.arange(len(cell))))) @ profile.excess / sizes
    if not design.is_categorical:
        smoother = orthonormal_basis(np.sqrt(sizes) * with_intercept(design.cells.matrix)) / np.sqrt(sizes)
        means = smoother @ (smoother.T @ (sizes * means))
    squared_errors = ((profile.excess - means[cell]) ** 2).sum(axis=1)
    total_sd = np.sqrt(np.bincount(cell, profile.sizes**2 * squared_errors))[:, None]
    if design.is_categorical:
        return CorpusMeans(means, sparse.diags_array((total_sd / sizes).ravel(), format="csr"))
    return CorpusMeans(means, smoother @ np.linalg.qr(total_sd * smoother).R.T)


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
