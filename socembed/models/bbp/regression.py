"""With the context vectors held fixed, each word is a logistic regression on its design rows.

Indices are worked out on the host, and vectors on the device.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor

from socembed._compute.kernels import expand_ranges, offsets
from socembed.models.bbp.observed import observed_pairs
from socembed.models.bbp.tensors import SparseMatrix, from_device, on
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.variational.batches import Blocks

# A row with many pairs would fit the gaps in a small sample of negatives, so its sample grows with its pairs.
_SAMPLE_SIZES, _NEGATIVES_PER_PAIR, _MOST_POOLED = 2 ** np.arange(8, 16), 3, 2048
_LEAST_REFERENCE, _REFERENCE_PER_PAIR = 4096, 8  # for the sample that measures the others' error, by the word's pairs
_SAMPLED_WORDS = 256
_SCORES_AT_ONCE, _SCORES_ON_A_GPU = 2**17, 2**24


class _Negatives:
    """A fixed sample of negative contexts."""

    def __init__(self, contexts: np.ndarray, chosen: np.ndarray, rates: np.ndarray, device: torch.device) -> None:
        self._contexts, self._weighted = on(device, contexts[chosen]), on(device, rates[:, None] * contexts[chosen])
        self._rows_at_once = max(128, (_SCORES_AT_ONCE if device.type == "cpu" else _SCORES_ON_A_GPU) // len(chosen))

    def gradient(self, vectors: Tensor) -> Tensor:
        """Return the gradient (rows, dim) of the negatives' loss per observed pair, at `vectors` (rows, dim)."""
        parts = vectors.split(self._rows_at_once)
        return torch.cat([(part @ self._contexts.T).sigmoid_() @ self._weighted for part in parts])


@dataclass(frozen=True)
class Geometry:
    """The context vectors along `axes`, in which an average pair's Hessian is the diagonal `curvature`.

    `dispersion` is the gradient's variance over its Hessian. It is below 1, because the negatives are
    averaged and not observed. Left uncorrected, it makes every word look quieter than chance, and the prior
    scales collapse to zero.
    """

    axes: Tensor
    curvature: Tensor
    dispersion: float
    contexts: Tensor
    negatives: dict[int, _Negatives]  # by size

    @classmethod
    def measure(cls, posterior: GaussianPosterior, blocks: Blocks, device: torch.device) -> "Geometry":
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

        sizes = _SAMPLE_SIZES[: np.searchsorted(_SAMPLE_SIZES, len(rates)) + 1]  # none past the whole vocabulary
        negatives = {n: _Negatives(contexts, *blocks.sampler.draw(n, blocks.rng), device) for n in sizes.tolist()}
        return cls(on(device, axes), on(device, curvature), dispersion, on(device, contexts), negatives)

    def put(self, array: np.ndarray) -> Tensor:
        """Return the array on the device."""
        return on(self.axes.device, array)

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
        counts, put = blocks.counts, geometry.put
        self.geometry, self._sizes = geometry, counts.word_starts[words + 1] - counts.word_starts[words]
        rows = expand_ranges(counts.word_starts[words], self._sizes)
        self._observed, self._totals = observed_pairs(counts, rows, geometry.contexts), counts.row_totals[rows]
        design = blocks.design[counts.cell[rows]].astype(np.float32)
        inputs = put(posterior.word_input[counts.word[rows]]) + put(design) @ put(posterior.covariate_input)
        self._shared = inputs.tanh_() @ geometry.axes

        used = blocks.deviation_uses[words] > 0
        self.columns = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(1).max()]
        design = np.take_along_axis(design, np.repeat(self.columns, self._sizes, axis=0), axis=1)
        self._entries = sparse.csr_array(design)
        products = self._spread(np.arange(len(words)))[1].T @ (self._totals[:, None] * design)
        self.gram = put(products.reshape(len(words), design.shape[1], -1) / geometry.dispersion)
        self._samples = geometry.sample_sizes(self._negatives_wanted(used.sum(1)))
        self._error = self._sampling_error()

    def _negatives_wanted(self, n_columns: np.ndarray) -> np.ndarray:
        """Return how many negatives each row should have (rows,), given each word's number of columns.

        Where many rows fit one deviation, as under a trend, their pairs count together, up to a limit.
        """
        own, starts = _NEGATIVES_PER_PAIR * self._totals, offsets(self._sizes)[:-1]
        rows_per_column = np.add.reduceat(own, starts) ** 2 / np.add.reduceat(own**2, starts) / n_columns
        return np.maximum(own, (own * np.repeat(rows_per_column, self._sizes)).clip(max=_MOST_POOLED))

    def _sampling_error(self) -> Tensor:
        """Return the error (rows, dim) that each row's sample of negatives makes in its gradient.

        The error is nearly the same in all of a word's cells, so it is measured once, at their centre, against a
        larger sample.
        """
        bounds, owners = offsets(self._sizes), np.repeat(np.arange(len(self._sizes)), self._sizes)
        pairs, put = np.add.reduceat(self._totals, bounds[:-1]), self.geometry.put
        averaging = SparseMatrix(put(bounds), put(np.arange(len(owners))), put(self._totals / pairs[owners]))
        centres = averaging @ self._shared
        larger = self.geometry.sample_sizes(np.maximum(_REFERENCE_PER_PAIR * pairs, _LEAST_REFERENCE))
        # Each distinct pair of a sample and a word is computed once.
        keys, places = np.unique(self._samples * len(centres) + owners, return_inverse=True)
        samples, words = keys // len(centres), put(keys % len(centres))
        errors = self._negative_gradient(samples, centres[words]) - self._negative_gradient(larger, centres)[words]
        return errors.index_select(0, put(places))

    def _negative_gradient(self, samples: np.ndarray, vectors: Tensor) -> Tensor:
        """Return the negatives' gradient (rows, dim), each row using the sample whose size is in `samples`."""
        order, (sizes, counts) = np.argsort(samples, kind="stable"), np.unique(samples, return_counts=True)
        parts = vectors.index_select(0, self.geometry.put(order)).split(counts.tolist())
        found = [self.geometry.negatives[size].gradient(part) for size, part in zip(sizes.tolist(), parts, strict=True)]
        return torch.cat(found).index_select(0, self.geometry.put(np.argsort(order)))

    def gradient(self, active: np.ndarray, values: Tensor) -> Tensor:
        """Return the loss's gradient at the `active` words' deviations `values`. Both are (words, columns, dim)."""
        (chosen, spread), put = self._spread(active), self.geometry.put
        vectors = SparseMatrix.of(spread, values.device) @ values.flatten(0, 1)
        vectors += self._shared.index_select(0, put(chosen))
        negative = self._negative_gradient(self._samples[chosen], vectors)
        negative -= self._error.index_select(0, put(chosen))
        by_row = self._observed.gradient(chosen, vectors).addcmul_(put(self._totals[chosen, None]), negative)
        gathering = SparseMatrix.of(spread.T.tocsr() / self.geometry.dispersion, values.device)
        return (gathering @ by_row).view(values.shape)

    def reach(self, active: np.ndarray, steps: Tensor) -> np.ndarray:
        """Return how far `steps` move a typical pair's log odds (words,), in each word's most affected cell."""
        moves = SparseMatrix.of(self._spread(active)[1], steps.device) @ steps.flatten(0, 1)
        squares = from_device(moves.square_() @ self.geometry.curvature)
        return np.sqrt(np.maximum.reduceat(squares, offsets(self._sizes[active])[:-1]))

    def _spread(self, active: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the active words' rows, and a matrix (rows, words * columns) from their deviations to those rows."""
        chosen = expand_ranges(offsets(self._sizes)[active], self._sizes[active])
        design, sizes = self._entries, np.diff(self._entries.indptr)[chosen]
        entries, width = expand_ranges(design.indptr[chosen], sizes), design.shape[1]
        firsts = np.repeat(np.repeat(np.arange(len(active)) * width, self._sizes[active]), sizes)
        parts = (design.data[entries], firsts + design.indices[entries], offsets(sizes))
        return chosen, sparse.csr_array(parts, shape=(len(chosen), len(active) * width))
