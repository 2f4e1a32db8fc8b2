"""The posterior takes word pairs as independent. This measures how far that is from true, word by word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute.kernels import numbered, offsets
from socembed.contexts.windows import Windows
from socembed.design.cells import Cells
from socembed.design.clusters import Clusters
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.drift.sharing import sum_rows
from socembed.text.places import places_at

_AXES = 4


@dataclass(frozen=True)
class Spread:
    """The covariance of a word's summed contexts between clusters, over that of independent pairs.

    It is `axes' axes + rest I`: few enough numbers to keep for every word when the texts are left out of a file.
    """

    axes: np.ndarray
    rest: float
    df: float


@dataclass(frozen=True)
class ContextSpace:
    """The context vectors, and coordinates in which they have unit covariance over the corpus."""

    vectors: np.ndarray
    counts: np.ndarray

    @cached_property
    def _root(self) -> np.ndarray:
        variances, axes = np.linalg.eigh(np.cov(self.vectors.T, aweights=self.counts))
        return axes * np.sqrt(variances.clip(min=1e-9 * variances[-1])) @ axes.T

    @cached_property
    def _whitened(self) -> np.ndarray:
        return np.linalg.solve(self._root, self.vectors.T).T.copy()

    def covariance(self, spread: Spread) -> np.ndarray:
        """The covariance (dim, dim) of a word's summed context vectors between clusters, per pair."""
        axes = spread.axes.astype(float)
        return np.asarray(self._root @ (axes.T @ axes + spread.rest * np.eye(len(self._root))) @ self._root)

    def spread(self, word: int, windows: Windows, cells: Cells, clusters: Clusters) -> Spread:
        stream, dim = windows.corpus.stream, self.vectors.shape[1]
        places = places_at(stream, stream.occurrences(word), [word])
        contexts = windows.uses(places).words.reshape(len(places), -1)
        axes = np.zeros((_AXES, dim), np.float32)
        is_known = contexts >= 0
        if not is_known.any():
            return Spread(axes, 1.0, 3.0)
        documents, sizes = np.unique(np.repeat(places.documents, is_known.sum(axis=1)), return_counts=True)
        by_document = (np.ones(sizes.sum()), contexts[is_known], offsets(sizes))
        sums = sparse.csr_array(by_document, (len(documents), len(self.vectors))) @ self._whitened
        (present, cell), ones = numbered(cells.of_document[documents]), np.ones(len(documents))

        root = np.sqrt(np.bincount(cell, sizes))[:, None]
        basis = orthonormal_basis(root * with_intercept(cells.matrix[present])) / root
        residuals = sums - sizes[:, None] * (basis @ (basis.T @ sum_rows(sums, cell, ones)))[cell]
        covariance, df = np.zeros((dim, dim)), np.inf
        for sign, codes in clusters.signed:
            cluster = numbered(codes[documents])[1]
            sums = sum_rows(residuals, cluster, ones)
            own_df = max(sizes.sum() ** 2 / (np.bincount(cluster, sizes) ** 2).sum() - basis.shape[1], 3)
            # Fitting the design takes a share of the variation between clusters, which is put back.
            covariance += sign * sums.T @ sums * (1 + basis.shape[1] / own_df) / sizes.sum()
            df = min(df, own_df)
        variances, directions = np.linalg.eigh(covariance)
        n = min(_AXES, dim - 1)
        rest = max(variances[:-n].mean(), 0)
        axes[:n] = (directions[:, -n:] * np.sqrt((variances[-n:] - rest).clip(min=0))).T
        return Spread(axes, float(rest), float(df))
