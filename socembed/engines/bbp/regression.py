"""With the context vectors held fixed, each word is a logistic regression on its design rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from socembed.engines.sparse_products import observed_pair_loss
from socembed.engines.variational.batches import Blocks
from socembed.posterior.gaussian import GaussianPosterior
from socembed.runtime.kernels import expand_ranges, offsets

# Sizes of two samples of negatives: one for every step, and one that measures its error. A word with many
# pairs would fit the gaps in a small sample, so it gets larger ones.
_NEGATIVES = {"rare": (512, 4096), "frequent": (2048, 16_384)}
_FREQUENT_PAIRS = 1000
_SAMPLED_WORDS = 256


class _Negatives:
    """A fixed sample of negative contexts."""

    def __init__(self, contexts: np.ndarray, chosen: np.ndarray, rates: np.ndarray) -> None:
        self._halved = 0.5 * contexts[chosen]
        self._weighted = rates[:, None] * self._halved

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        """The gradient of their loss, per observed pair."""
        # The sigmoid by way of tanh, which NumPy vectorises.
        parts = np.array_split(vectors, len(vectors) // 512 + 1)
        sums = np.vstack([np.tanh(part @ self._halved.T) @ self._weighted for part in parts])
        return sums + self._weighted.sum(0)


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
    negatives: dict[str, list[_Negatives]]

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

        axes, curvature, contexts = (array.astype(np.float32) for array in (axes, curvature, contexts))
        negatives = {
            kind: [_Negatives(contexts, *blocks.sampler.draw(size, blocks.rng)) for size in sizes]
            for kind, sizes in _NEGATIVES.items()
        }
        return cls(axes, curvature, dispersion, contexts, negatives)


class WordRegressions:
    """The quasi-likelihood of some words' deviations. `gram` holds each word's Z' diag(pairs) Z."""

    def __init__(self, posterior: GaussianPosterior, blocks: Blocks, geometry: Geometry, words: np.ndarray) -> None:
        counts = blocks.counts
        self.geometry, self._counts = geometry, counts
        self._sizes = counts.word_starts[words + 1] - counts.word_starts[words]
        self._rows = expand_ranges(counts.word_starts[words], self._sizes)
        self._design = blocks.design[counts.cell[self._rows]].astype(np.float32)
        self._entries = sparse.csr_array(self._design)
        self._totals = counts.row_totals[self._rows].astype(np.float32)[:, None]
        inputs = posterior.word_input[counts.word[self._rows]] + self._design @ posterior.covariate_input
        self._shared = np.tanh(inputs) @ geometry.axes
        products = self._spread(np.arange(len(words)))[1].T @ (self._totals * self._design)
        self.gram = products.reshape(len(words), self._design.shape[1], -1) / geometry.dispersion
        # The small sample's error is nearly the same in all of a word's cells, so it is measured once.
        starts = offsets(self._sizes)[:-1]
        centre = np.add.reduceat(self._totals * self._shared, starts) / np.add.reduceat(self._totals, starts)
        frequent = counts.word_totals[words].mean() > _FREQUENT_PAIRS
        self._negatives, many = geometry.negatives["frequent" if frequent else "rare"]
        error = self._negatives.gradient(centre) - many.gradient(centre)
        self._error = np.repeat(error, self._sizes, axis=0)

    def gradient(self, active: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The loss's gradient for the `active` words, at their deviations `values` (words, columns, dim)."""
        geometry, (chosen, spread) = self.geometry, self._spread(active)
        vectors = self._shared[chosen] + spread @ values.reshape(-1, values.shape[2])
        _, observed, _ = observed_pair_loss(self._counts, self._rows[chosen], vectors, geometry.contexts, False)
        negative = self._negatives.gradient(vectors) - self._error[chosen]
        by_row = (observed + self._totals[chosen] * negative) / geometry.dispersion
        return (spread.T @ by_row).reshape(values.shape)

    def reach(self, active: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """How far a step moves a typical pair's score, in the cell of each word where it moves most."""
        moves = self._spread(active)[1] @ steps.reshape(-1, steps.shape[2])
        return np.sqrt(np.maximum.reduceat(moves**2 @ self.geometry.curvature, offsets(self._sizes[active])[:-1]))

    def _spread(self, active: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The active words' rows, and the matrix that takes the words' stacked deviations to those rows."""
        chosen = expand_ranges(offsets(self._sizes)[active], self._sizes[active])
        design, sizes = self._entries, np.diff(self._entries.indptr)[chosen]
        entries, width = expand_ranges(design.indptr[chosen], sizes), design.shape[1]
        firsts = np.repeat(np.repeat(np.arange(len(active)) * width, self._sizes[active]), sizes)
        parts = (design.data[entries], firsts + design.indices[entries], offsets(sizes))
        return chosen, sparse.csr_array(parts, shape=(len(chosen), len(active) * width))
