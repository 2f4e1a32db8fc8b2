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

    def strata(self, levels: np.ndarray) -> np.ndarray:
        """(uses,): the `levels`, if each has enough coded uses to be corrected by itself; or else one for all."""
        n_coded = np.bincount(levels[self.coded], minlength=levels.max() + 1)
        return levels if n_coded[np.bincount(levels) > 0].min() >= FEW_CODED else np.zeros_like(levels)

    def totals(self, strata: np.ndarray) -> np.ndarray:
        """(uses, senses): weighted predictions, plus the coded uses' errors scaled up to their stratum's size."""
        totals = self.weights[:, None] * self.predicted
        own = strata[self.coded]
        scales = np.bincount(strata, self.weights)[own] / np.bincount(own)[own]
        totals[self.coded] += scales[:, None] * self.errors
        return totals


def sums_by(codes: np.ndarray, values: np.ndarray, size: int | None = None) -> np.ndarray:
    """The rows of `values` summed by `codes`, which run from 0: (groups, columns)."""
    shape = (codes.max() + 1 if size is None else size, len(codes))
    return np.asarray(sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape) @ values)
