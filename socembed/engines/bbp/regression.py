"""With the context vectors held fixed, each word is a logistic regression on its design rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from socembed.engines.bbp.batches import Blocks
from socembed.engines.sparse_products import observed_pair_loss
from socembed.posterior.gaussian import GaussianPosterior
from socembed.runtime.kernels import expand_ranges, offsets

_NEGATIVES = 512
_SAMPLED_WORDS = 256


@dataclass(frozen=True)
class Geometry:
    """The context vectors along `axes`, in which an average pair's Hessian is the diagonal `curvature`.

    `dispersion` is the gradient's variance over its Hessian. It is below 1, because the negatives are
    averaged and not observed. Left uncorrected, it makes every word look quieter than chance, and the prior
    scales collapse to zero.
    """

    axes: np.ndarray
    curvature: np.ndarray
    dispersion: float
    contexts: np.ndarray
    negatives: np.ndarray
    negative_rates: np.ndarray

    @classmethod
    def measure(cls, posterior: GaussianPosterior, blocks: Blocks) -> "Geometry":
        totals, rates = blocks.counts.word_totals, blocks.sampler.rates
        words = blocks.rng.choice(len(totals), _SAMPLED_WORDS, p=totals / totals.sum())
        contexts = posterior.context_mean.astype(float)
        chances = special.expit(np.tanh(posterior.word_input[words]) @ contexts.T)
        # Where the model fits, a word meets context c at rates[c] * exp(score), which gives both moments.
        curvature, axes = np.linalg.eigh(contexts.T @ ((rates * chances.mean(0))[:, None] * contexts))
        curvature, contexts = curvature.clip(min=1e-9), contexts @ axes
        second_moment = rates * (chances * (1 - chances)).mean(0) @ contexts**2
        variance = second_moment - ((rates * chances @ contexts) ** 2).mean(0)
        dispersion = float(np.median(variance / curvature).clip(0.1, 1))

        negatives, negative_rates = blocks.sampler.draw(_NEGATIVES, blocks.rng)
        axes, curvature, contexts = (array.astype(np.float32) for array in (axes, curvature, contexts))
        return cls(axes, curvature, dispersion, contexts, contexts[negatives], negative_rates)


class WordRegressions:
    """The quasi-likelihood of some words' deviations. `gram` holds each word's Z' diag(pairs) Z."""

    def __init__(
        self, posterior: GaussianPosterior, blocks: Blocks, geometry: Geometry, words: np.ndarray
    ) -> None:
        counts = blocks.counts
        self.geometry, self._counts = geometry, counts
        self._sizes = counts.word_starts[words + 1] - counts.word_starts[words]
        self._rows = expand_ranges(counts.word_starts[words], self._sizes)
        self._design = blocks.design[counts.cell[self._rows]].astype(np.float32)
        self._totals = counts.row_totals[self._rows].astype(np.float32)[:, None]
        inputs = posterior.word_input[counts.word[self._rows]] + self._design @ posterior.covariate_input
        self._shared = np.tanh(inputs) @ geometry.axes
        products = self._spread(np.arange(len(words)))[1].T @ (self._totals * self._design)
        self.gram = products.reshape(len(words), self._design.shape[1], -1) / geometry.dispersion

    def gradient(self, active: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The loss's gradient for the `active` words, at their deviations `values` (words, columns, dim)."""
        geometry, (chosen, spread) = self.geometry, self._spread(active)
        vectors = self._shared[chosen] + spread @ values.reshape(-1, values.shape[2])
        _, observed, _ = observed_pair_loss(
            self._counts, self._rows[chosen], vectors, geometry.contexts, False
        )
        # The sigmoid by way of tanh, which NumPy vectorises.
        weighted = 0.5 * geometry.negative_rates[:, None] * geometry.negatives
        negative = np.tanh(vectors @ (0.5 * geometry.negatives.T)) @ weighted + weighted.sum(0)
        by_row = (observed + self._totals[chosen] * negative) / geometry.dispersion
        return (spread.T @ by_row).reshape(values.shape)

    def _spread(self, active: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The active words' rows, and the matrix that takes the words' stacked deviations to those rows."""
        chosen = expand_ranges(offsets(self._sizes)[active], self._sizes[active])
        design, width = self._design[chosen], self._design.shape[1]
        rows, columns = np.nonzero(design)
        owners = np.repeat(np.arange(len(active)), self._sizes[active])
        entries = (design[rows, columns], (rows, owners[rows] * width + columns))
        return chosen, sparse.csr_array(entries, shape=(len(chosen), len(active) * width))
