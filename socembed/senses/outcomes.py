"""Senses as the outcome of a regression: each use's indicators, and what coded uses say about their errors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

FEW_CODED = 5


@dataclass(frozen=True)
class Outcomes:
    """`predicted` (uses, senses) has indicators or probabilities, and `weights` (uses,) the uses that each stands for.

    `coded` (coded uses,) has the positions of a random sample, and `errors` (coded uses, senses) their true
    indicators less their predictions. Without a sample, the predictions are taken for the truth.
    """

    predicted: np.ndarray
    weights: np.ndarray
    coded: np.ndarray
    errors: np.ndarray

    @classmethod
    def exact(cls, senses: np.ndarray, n_senses: int, weights: np.ndarray) -> "Outcomes":
        return cls(np.eye(n_senses, dtype=np.float32)[senses], weights, np.empty(0, int), np.empty((0, n_senses)))

    def too_few_coded(self, levels: np.ndarray) -> np.ndarray:
        """(levels,): whether a level has too few coded uses to correct the predictions of its other uses."""
        n_coded = np.bincount(levels[self.coded], minlength=levels.max() + 1)
        return np.asarray((n_coded < np.bincount(levels, self.weights).clip(max=FEW_CODED)) & (len(self.coded) > 0))

    def totals(self, levels: np.ndarray) -> np.ndarray:
        """(uses, senses): weighted predictions, plus the coded uses' errors scaled up to their level's size.

        At a level with too few, a coded use stands for itself alone, or one label would decide the level's share.
        """
        own = levels[self.coded]
        scales = np.bincount(levels, self.weights)[own] / np.bincount(own)[own]
        return self._corrected(np.where(self.too_few_coded(levels)[own], 1, scales))

    def unbiased_totals(self, levels: np.ndarray) -> np.ndarray:
        """As `totals`, but if a level has too few coded uses, all errors are scaled up alike. Tests need these."""
        if not self.too_few_coded(levels).any():
            return self.totals(levels)
        return self._corrected(np.full(len(self.coded), self.weights.sum() / len(self.coded)))

    def _corrected(self, scales: np.ndarray) -> np.ndarray:
        totals = self.weights[:, None] * self.predicted
        totals[self.coded] += scales[:, None] * self.errors
        return totals


def sums_by(codes: np.ndarray, values: np.ndarray, size: int | None = None) -> np.ndarray:
    """The rows of `values` summed by `codes`, which run from 0: (groups, columns)."""
    shape = (codes.max() + 1 if size is None else size, len(codes))
    return np.asarray(sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape) @ values)
