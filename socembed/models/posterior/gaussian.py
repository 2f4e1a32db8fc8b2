"""Gaussian word vectors that depend on covariates."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from socembed.design.hypotheses import with_intercept


@dataclass(frozen=True)
class Deviations:
    """Each word's own coefficient per design column: means (words, columns, dim), SDs (words, columns)."""

    mean: np.ndarray
    sd: np.ndarray


class AnyDeviations(Protocol):
    """`Deviations`, or ones that are worked out when they are first read."""

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def sd(self) -> np.ndarray: ...


@dataclass(frozen=True)
class GaussianPosterior:
    """At design row x, word w has the mean tanh(word_input[w] + x @ covariate_input) + x @ deviations[w].

    The inputs are the network's affine layer applied to word and covariate vectors. `word_sd` is the
    diagonal standard deviation, which all covariate values share. Here x begins with a 1 for the
    intercept; the methods take design rows without it.
    """

    word_input: np.ndarray
    covariate_input: np.ndarray
    word_sd: np.ndarray
    context_mean: np.ndarray
    context_sd: np.ndarray
    deviations: AnyDeviations | None

    has_variance = True

    def means(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the words' mean vectors (words, dim), averaged over the design `rows` with `weights`."""
        rows, shares = with_intercept(rows), weights / weights.sum()
        inputs = self.word_input[words]
        total = np.zeros(inputs.shape)
        for shift, share in zip((rows @ self.covariate_input).astype(np.float32), shares, strict=True):
            total += share * np.tanh(inputs + shift)
        if self.deviations is not None:
            total += (shares @ rows).astype(np.float32) @ self.deviations.mean[words]
        return total

    def variances(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the variance of each coordinate of `means`, (words, dim)."""
        total = self.word_sd[words].astype(float) ** 2
        if self.deviations is not None:
            mean_row = weights @ with_intercept(rows) / weights.sum()
            total += (self.deviations.sd[words] ** 2 @ mean_row**2)[:, None]
        return total
