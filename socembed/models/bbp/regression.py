"""With the context vectors held fixed, each word is a logistic regression on its design rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.variational.batches import Blocks
from socembed.models.variational.pair_loss import observed_pair_loss
from socembed.runtime.kernels import expand_ranges, offsets

# A row with many pairs would fit the gaps in a small sample of negatives, so its sample grows with its pairs.
_SAMPLE_SIZES, _NEGATIVES_PER_PAIR, _MOST_POOLED = 2 ** np.arange(8, 16), 3, 2048
_LEAST_REFERENCE, _REFERENCE_PER_PAIR = 4096, 8  # for the sample that measures the others' error, by the word's pairs
_SAMPLED_WORDS = 256


class _Negatives:
    """A fixed sample of negative contexts."""

    def __init__(self, contexts: np.ndarray, chosen: np.ndarray, rates: np.ndarray) -> None:
        self._halved = 0.5 * contexts[chosen]
        self._weighted = rates[:, None] * self._halved
        self._total = self._weighted.sum(0, dtype=float).astype(np.float32)

    def gradient(self, vectors: np.ndarray) -> np.ndarray:
        """Return the gradient (rows, dim) of the negatives' loss per observed pair, at `vectors` (rows, dim)."""
        # The sigmoid by way of tanh, which NumPy vectorises.
        sums, step = np.empty_like(vectors), max(128, 2**17 // len(self._halved))
        for start in range(0, len(vectors), step):
            scores = vectors[start : start + step] @ self._halved.T
            np.matmul(np.tanh(scores, out=scores), self._weighted, out=sums[start : start + step])
        return sums + self._total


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
    negatives: dict[int, _Negatives]  # by size

    @classmethod
    def measure(cls, posterior: GaussianPosterior, blocks: Blocks) -> "Geometry":
        """Return the geometry of a trained posterior, estimated from words sampled by their frequency."""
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
        sizes = _SAMPLE_SIZES[: np.searchsorted(_SAMPLE_SIZES, len(rates)) + 1]  # none past the whole vocabulary
        negatives = {size: _Negatives(contexts, *blocks.sampler.draw(size, blocks.rng)) for size in sizes.tolist()}
        return cls(axes, curvature, dispersion, contexts, negatives)

    def sample_sizes(self, wanted: np.ndarray) -> np.ndarray:
        """Return for each `wanted` number the size of the smallest sample that has as many, or else of the largest."""
        sizes = np.array(list(self.negatives))
        return np.asarray(sizes[np.searchsorted(sizes[:-1], wanted)])


class WordRegressions:
    """The quasi-likelihood of some words' deviations. `gram` holds each word's Z' diag(pairs) Z.

    A rare word meets few of a factor's levels. So each word has its own `columns` of the design: those that
    its rows use, in order, and then unused ones, to make the words equally wide.
    """

    def __init__(self, posterior: GaussianPosterior, blocks: Blocks, geometry: Geometry, words: np.ndarray) -> None:
        counts = blocks.counts
        self.geometry, self._counts = geometry, counts
        self._sizes = counts.word_starts[words + 1] - counts.word_starts[words]
        self._rows = expand_ranges(counts.word_starts[words], self._sizes)
        self._totals = counts.row_totals[self._rows].astype(np.float32)[:, None]
        design = blocks.design[counts.cell[self._rows]].astype(np.float32)
        inputs = posterior.word_input[counts.word[self._rows]] + design @ posterior.covariate_input
        self._shared = np.tanh(inputs) @ geometry.axes

        used = blocks.deviation_uses[words] > 0
        self.columns = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(1).max()]
        design = np.take_along_axis(design, np.repeat(self.columns, self._sizes, axis=0), axis=1)
        self._entries = sparse.csr_array(design)
        products = self._spread(np.arange(len(words)))[1].T @ (self._totals * design)
        self.gram = products.reshape(len(words), design.shape[1], -1) / geometry.dispersion
        self._samples = geometry.sample_sizes(self._negatives_wanted(used.sum(1)))
        self._error = self._sampling_error()

    def _negatives_wanted(self, n_columns: np.ndarray) -> np.ndarray:
        """Return how many negatives each row should have (rows,), given each word's number of columns.

        Where many rows fit one deviation, as under a trend, their pairs count together, up to a limit.
        """
        own, starts = _NEGATIVES_PER_PAIR * self._totals[:, 0].astype(float), offsets(self._sizes)[:-1]
        rows_per_column = np.add.reduceat(own, starts) ** 2 / np.add.reduceat(own**2, starts) / n_columns
        return np.maximum(own, (own * np.repeat(rows_per_column, self._sizes)).clip(max=_MOST_POOLED))

    def _sampling_error(self) -> np.ndarray:
        """Return the error (rows, dim) that each row's sample of negatives makes in its gradient.

        The error is nearly the same in all of a word's cells, so it is measured once, at their centre, against a
        larger sample.
        """
        starts, owners = offsets(self._sizes)[:-1], np.repeat(np.arange(len(self._sizes)), self._sizes)
        pairs = np.add.reduceat(self._totals, starts)
        centres = np.add.reduceat(self._totals * self._shared, starts) / pairs
        larger = self.geometry.sample_sizes(np.maximum(_REFERENCE_PER_PAIR * pairs[:, 0], _LEAST_REFERENCE))
        # Each distinct pair of a sample and a word is computed once.
        keys, places = np.unique(self._samples * len(centres) + owners, return_inverse=True)
        samples, words = np.divmod(keys, len(centres))
        errors = self._negative_gradient(samples, centres[words]) - self._negative_gradient(larger, centres)[words]
        return errors[places]

    def _negative_gradient(self, samples: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return the negatives' gradient (rows, dim), each row using the sample whose size is in `samples`."""
        gradient = np.empty_like(vectors)
        for size in np.unique(samples).tolist():
            gradient[samples == size] = self.geometry.negatives[size].gradient(vectors[samples == size])
        return gradient

    def gradient(self, active: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the loss's gradient at the `active` words' deviations `values`. Both are (words, columns, dim)."""
        chosen, spread = self._spread(active)
        vectors = self._shared[chosen] + spread @ values.reshape(-1, values.shape[2])
        _, observed, _ = observed_pair_loss(self._counts, self._rows[chosen], vectors, self.geometry.contexts)
        negative = self._negative_gradient(self._samples[chosen], vectors) - self._error[chosen]
        by_row = (observed + self._totals[chosen] * negative) / self.geometry.dispersion
        return (spread.T @ by_row).reshape(values.shape)

    def reach(self, active: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return how far `steps` move a typical pair's log odds (words,), in each word's most affected cell."""
        moves = self._spread(active)[1] @ steps.reshape(-1, steps.shape[2])
        squares = moves**2 @ self.geometry.curvature
        return np.sqrt(np.maximum.reduceat(squares, offsets(self._sizes[active])[:-1]))

    def _spread(self, active: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the active words' rows, and a matrix (rows, words * columns) from their deviations to those rows."""
        chosen = expand_ranges(offsets(self._sizes)[active], self._sizes[active])
        design, sizes = self._entries, np.diff(self._entries.indptr)[chosen]
        entries, width = expand_ranges(design.indptr[chosen], sizes), design.shape[1]
        firsts = np.repeat(np.repeat(np.arange(len(active)) * width, self._sizes[active]), sizes)
        parts = (design.data[entries], firsts + design.indices[entries], offsets(sizes))
        return chosen, sparse.csr_array(parts, shape=(len(chosen), len(active) * width))
