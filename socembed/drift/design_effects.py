"""The posterior takes word pairs as independent. This measures how far that is from true, word by word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute.kernels import numbered, offsets, sum_by
from socembed.contexts.windows import Windows
from socembed.design.documents import Documents
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.inference.covariance import inclusion_exclusion, with_intersections
from socembed.inference.regression import effective_number
from socembed.text.places import places_at

LEAST_DF = 3.0
_AXES = 4


@dataclass(frozen=True)
class DesignEffect:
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

    def covariance(self, effect: DesignEffect) -> np.ndarray:
        """The covariance (dim, dim) of a word's summed context vectors between clusters, per pair."""
        axes = effect.axes.astype(float)
        return np.asarray(self._root @ (axes.T @ axes + effect.rest * np.eye(len(self._root))) @ self._root)

    def design_effect(self, word: int, windows: Windows, documents: Documents) -> DesignEffect:
        """From the word's contexts in each document, less their fit on the design."""
        stream, cells, dim = windows.corpus.stream, documents.design.cells, self.vectors.shape[1]
        places = places_at(stream, stream.occurrences(word), [word])
        contexts = windows.uses(places).words.reshape(len(places), -1)
        axes, is_known = np.zeros((_AXES, dim), np.float32), contexts >= 0
        if not is_known.any():
            return DesignEffect(axes, 1.0, LEAST_DF)
        rows, sizes = np.unique(np.repeat(places.documents, is_known.sum(axis=1)), return_counts=True)
        by_document = (np.ones(sizes.sum()), contexts[is_known], offsets(sizes))
        sums = sparse.csr_array(by_document, (len(rows), len(self.vectors))) @ self._whitened
        present, cell = numbered(cells.of_document[rows])
        root = np.sqrt(np.bincount(cell, sizes))[:, None]
        basis = orthonormal_basis(root * with_intercept(cells.matrix[present])) / root
        residuals = sums - sizes[:, None] * (basis @ (basis.T @ sum_by(cell, sums)))[cell]

        covariances, dfs = [], []
        for codes in with_intersections([numbered(way.codes[rows])[1] for way in documents.tested_clusters.ways]):
            sums = sum_by(codes, residuals)
            dfs.append(max(effective_number(np.bincount(codes, sizes)) - basis.shape[1], LEAST_DF))
            # Fitting the design takes a share of the variation between clusters, which is put back.
            covariances.append(sums.T @ sums * (1 + basis.shape[1] / dfs[-1]) / sizes.sum())
        variances, directions = np.linalg.eigh(inclusion_exclusion(covariances))
        n = min(_AXES, dim - 1)
        rest = max(variances[:-n].mean(), 0)
        axes[:n] = (directions[:, -n:] * np.sqrt((variances[-n:] - rest).clip(min=0))).T
        return DesignEffect(axes, float(rest), float(min(dfs)))
