"""Sum the contexts of a word into units: one per cluster and covariate cell in which it occurs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.design.cells import Design
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.inference.windows import Windows

_MERGE_ABOVE, _MERGE_TO, _MIN_GROUPS_PER_CELL = 256, 96, 3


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
        self._clusters, self._cells = clusters.astype(np.int64), design.cells.of_document
        tokens = sparse.csr_array((np.diff(windows.stream.starts) + 1.0, (clusters, design.coarse_cells.of_document)))
        self._main_cells = np.asarray(tokens.argmax(axis=1)).ravel()
        self.corpus_means, self.corpus_noise = _corpus_means(windows, design, self._clusters)

    def units(self, word: int) -> Units:
        """A word's units. Clusters are merged if there are very many."""
        positions = self.windows.stream.occurrences(word)
        return self._units(positions, np.zeros(len(positions), np.int64), word)

    def paired_units(self, first: np.ndarray, second: np.ndarray) -> Units:
        """The units of two words' positions together. The second word's cells are numbered after the first's."""
        return self._units(np.concatenate([first, second]), np.repeat([0, 1], [len(first), len(second)]), 0)

    def _units(self, positions: np.ndarray, sides: np.ndarray, salt: int) -> Units:
        contexts = self.windows.contexts(positions)
        sizes = (contexts >= 0).sum(axis=(1, 2))
        seen = sizes > 0  # a word alone in its document has no contexts
        documents, n_cells = self.windows.stream.documents[positions[seen]], 2 * self._n_cells
        keys = self._clusters[documents] * n_cells + sides[seen] * self._n_cells + self._cells[documents]
        unit, keys = pd.factorize(keys, sort=True)
        # Between counting every use, which suits independent uses, and counting every unit once.
        weight = np.sqrt(np.bincount(unit, sizes[seen]))
        use_weights = 1 / weight[unit]
        cluster, distinct = pd.factorize(keys // n_cells)
        cell = keys % n_cells
        if len(distinct) > _MERGE_ABOVE:
            groups = _merge(self._main_cells[distinct], np.random.default_rng([self._seed, salt]))
            keys, merged = np.unique(groups[cluster] * n_cells + cell, return_inverse=True)
            # Weights add up, so the term's fitted effect is the same as without merging.
            unit, weight, (cluster, cell) = (merged[unit], np.bincount(merged, weight), np.divmod(keys, n_cells))
        sums = self.windows.weighted_sums(contexts[seen], unit, use_weights, len(weight))[1]
        return Units(sums / weight[:, None], weight, cell, cluster, len(distinct))


def _corpus_means(windows: Windows, design: Design, clusters: np.ndarray) -> tuple[np.ndarray, Any]:
    """The mean context of the whole corpus in each cell; with a trend in the design, the fitted one.

    Also returns F, such that F F' is about the covariance of those means, summed over the dimensions.
    """
    n_cells = len(design.cells.sizes)
    unit, keys = pd.factorize(clusters * n_cells + design.cells.of_document)
    profile, cell = windows.corpus_profile(unit), keys % n_cells
    root = np.sqrt(np.bincount(cell, profile.sizes))[:, None]
    means = sparse.csr_array((profile.sizes, (cell, np.arange(len(cell))))) @ profile.excess / root**2
    if not design.is_categorical:
        smoother = orthonormal_basis(root * with_intercept(design.cells.matrix)) / root
        means = smoother @ (smoother.T @ (root**2 * means))
    noise = np.sqrt(np.bincount(cell, profile.sizes**2 * ((profile.excess - means[cell]) ** 2).sum(axis=1)))[:, None]
    if design.is_categorical:
        return means, sparse.diags_array((noise / root**2).ravel(), format="csr")
    return means, smoother @ np.linalg.qr(noise * smoother).R.T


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
