"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from socembed.design.cells import Design
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.inference.windows import Windows

_MERGE_ABOVE, _MERGE_TO, _MIN_GROUPS_PER_CELL = 256, 128, 4


@dataclass(frozen=True)
class Units:
    """One word's units, ordered by cluster. `y` is a unit's mean context, less the word's.

    `n_clusters` counts the word's clusters before any were merged.
    """

    y: np.ndarray
    weight: np.ndarray
    cell: np.ndarray
    cluster: np.ndarray
    n_clusters: int


class UnitBuilder:
    """Turns words into units, for one design and one set of clusters. Threads may share it."""

    def __init__(self, windows: Windows, design: Design, clusters: np.ndarray, seed: int) -> None:
        self.windows, self._seed, self._n_cells = windows, seed, len(design.cells.sizes)
        keys = clusters.astype(np.int64) * self._n_cells + design.cells.of_document
        self._keys, self._unit_of_document = np.unique(keys, return_inverse=True)
        tokens = sparse.csr_array(
            (np.diff(windows.stream.starts) + 1.0, (clusters, design.coarse_cells.of_document))
        )
        self._main_cells = np.asarray(tokens.argmax(axis=1)).ravel()
        self.corpus_means = _corpus_means(windows, design)

    def units(self, word: int) -> Units:
        """A word's units. Clusters are merged if there are very many."""
        stream = self.windows.stream
        positions = stream.occurrences(word)
        present, labels = np.unique(self._unit_of_document[stream.documents[positions]], return_inverse=True)
        profile = self.windows.profile(positions, labels, len(present))
        seen = profile.sizes > 0  # a word alone in its document has no contexts
        # Between counting every use, which suits independent uses, and counting every unit once.
        y, weight = profile.excess[seen], np.sqrt(profile.sizes[seen])
        cluster, cell = np.divmod(self._keys[present[seen]], self._n_cells)
        distinct, cluster = np.unique(cluster, return_inverse=True)
        if len(distinct) > _MERGE_ABOVE:
            groups = _merge(self._main_cells[distinct], np.random.default_rng([self._seed, word]))
            keys, merged = np.unique(groups[cluster] * self._n_cells + cell, return_inverse=True)
            pooling = sparse.csr_array((weight, (merged, np.arange(len(merged)))))
            # Weights add up, so the term's fitted effect is the same as without merging.
            weight = pooling.sum(axis=1)
            y, (cluster, cell) = pooling @ y / weight[:, None], np.divmod(keys, self._n_cells)
        return Units(y, weight, cell, cluster, len(distinct))


def _corpus_means(windows: Windows, design: Design) -> np.ndarray:
    """The mean context of the whole corpus in each cell; with a trend in the design, the fitted one."""
    profile = windows.corpus_profile(design.cells.of_document)
    if design.is_categorical:
        return profile.excess
    root = np.sqrt(profile.sizes)[:, None]
    basis = orthonormal_basis(root * with_intercept(design.cells.matrix))
    return basis @ (basis.T @ (root * profile.excess)) / root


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
