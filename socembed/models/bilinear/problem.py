"""The posterior density: binomial counts, a word vector that is linear in the design row, and Gaussian priors.

In the poster's symbols, `words[:, 0]` is rho and `contexts` is alpha.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from socembed._compute.kernels import kernel, offsets
from socembed.models.bilinear.pairs import LabelledPairs
from socembed.models.bilinear.regressions import Regressions


class Parameters(NamedTuple):
    """`words` is (words, design columns, dim), and `contexts` is (contexts, dim)."""

    words: np.ndarray
    contexts: np.ndarray

    def flatten(self) -> np.ndarray:
        return np.concatenate([self.words.ravel(), self.contexts.ravel()])


@dataclass(frozen=True)
class Problem:
    """`design` has a row per cell and begins with the intercept; `word_sd` is the prior's, per column."""

    pairs: LabelledPairs
    design: np.ndarray
    word_sd: np.ndarray
    context_sd: float
    dim: int

    def unflatten(self, values: np.ndarray) -> Parameters:
        """Return the words and contexts as views of the flat `values`; the inverse of `Parameters.flatten`."""
        words, contexts = np.split(values, [len(values) - self.pairs.n_contexts * self.dim])
        return Parameters(words.reshape(-1, len(self.word_sd), self.dim), contexts.reshape(-1, self.dim))

    @cached_property
    def prior_precision(self) -> np.ndarray:
        """The prior precision of each flattened parameter, (parameters,)."""
        words = np.tile(np.repeat(self.word_sd, self.dim), self.pairs.counts.n_words)
        return np.concatenate([words, np.full(self.pairs.n_contexts * self.dim, self.context_sd)]) ** -2.0

    def row_vectors(self, words: np.ndarray) -> np.ndarray:
        """Return the word vector of each row of the counts, (rows, dim)."""
        return np.asarray(self._spread @ words.reshape(-1, self.dim))

    def sum_by_word(self, row_values: np.ndarray) -> np.ndarray:
        """Return each word's sum of design row times `row_values` (rows, dim), as (words, design columns, dim).

        This is the transpose of the linear map `row_vectors`.
        """
        return np.asarray(self._gather @ row_values).reshape(-1, len(self.word_sd), self.dim)

    def scores(self, parameters: Parameters) -> np.ndarray:
        """Return the log odds of each entry, (entries,)."""
        counts, contexts = self.pairs.counts, np.ascontiguousarray(parameters.contexts, float)
        return _scores(counts.indptr, counts.context, self.row_vectors(parameters.words), contexts)

    def log_likelihood(self, scores: np.ndarray) -> float:
        """Return the mean log likelihood of an observation, given the log odds `scores` (entries,)."""
        pairs = self.pairs
        return float((pairs.successes @ scores + pairs.trials @ special.log_expit(-scores)) / pairs.trials.sum())

    def loss_and_gradient(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log posterior, up to a constant, and its gradient at `values` (parameters,)."""
        words, contexts = self.unflatten(values)
        data = (self.pairs.counts.indptr, self.pairs.counts.context, self.pairs.successes, self.pairs.trials)
        loss, for_rows, for_contexts = _loss_and_gradient(*data, self.row_vectors(words), contexts)
        pull = self.prior_precision * values
        return loss + pull @ values / 2, pull + Parameters(self.sum_by_word(for_rows), for_contexts).flatten()

    def curvatures(self, parameters: Parameters) -> np.ndarray:
        """Return the second derivative of each entry's loss in its log odds, (entries,)."""
        chances = special.expit(self.scores(parameters))
        return self.pairs.trials * chances * (1 - chances)

    def conditional_sd(self, parameters: Parameters) -> np.ndarray:
        """Return each parameter's posterior SD if all others were known (parameters,), from the Hessian's diagonal."""
        weights, vectors = self.pairs.matrix(self.curvatures(parameters)), self.row_vectors(parameters.words)
        diagonal = Parameters(self._gather.power(2) @ (weights @ parameters.contexts**2), weights.T @ vectors**2)
        return (self.prior_precision + diagonal.flatten()) ** -0.5

    @cached_property
    def word_side(self) -> Regressions:
        """The words' regressions on the context vectors."""
        counts = self.pairs.counts
        layout = (counts.word_starts, counts.cell.astype(np.int64), counts.indptr, counts.context, slice(None))
        return Regressions(*layout, self.design, np.repeat(self.word_sd, self.dim) ** -2.0)

    @cached_property
    def context_side(self) -> Regressions:
        """The contexts' regressions on the rows' word vectors."""
        pairs, n = self.pairs, self.pairs.n_contexts
        order = np.argsort(pairs.counts.context, kind="stable")
        indptr = offsets(np.bincount(pairs.counts.context, minlength=n))
        layout = (np.arange(n + 1), np.zeros(n, np.int64), indptr, pairs.entry_rows[order], order)
        return Regressions(*layout, np.ones((1, 1)), np.full(self.dim, self.context_sd**-2.0))

    @cached_property
    def _spread(self) -> sparse.csr_array:
        """The sparse matrix (rows, words * design columns) that takes the words' coefficients to the rows' vectors."""
        counts, width = self.pairs.counts, self.design.shape[1]
        entries = sparse.csr_array(self.design)[counts.cell].tocoo()
        places = (entries.row, counts.word[entries.row] * width + entries.col)
        return sparse.csr_array((entries.data, places), (counts.n_rows, counts.n_words * width))

    @cached_property
    def _gather(self) -> sparse.csr_array:
        return self._spread.T.tocsr()


@kernel
def _scores(indptr: np.ndarray, context: np.ndarray, vectors: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """Return each entry's inner product of its row's vector and its context's, (entries,)."""
    scores = np.empty(len(context))
    for row in range(len(vectors)):
        for entry in range(indptr[row], indptr[row + 1]):
            vector, other, score = vectors[row], contexts[context[entry]], 0.0
            for d in range(len(vector)):
                score += vector[d] * other[d]
            scores[entry] = score
    return scores


@kernel
def _loss_and_gradient(
    indptr: np.ndarray,
    context: np.ndarray,
    successes: np.ndarray,
    trials: np.ndarray,
    vectors: np.ndarray,
    contexts: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the negative log likelihood, and its gradients for `vectors` (rows, dim) and for `contexts`."""
    for_rows, for_contexts = np.zeros_like(vectors), np.zeros_like(contexts)
    loss, slopes = 0.0, _scores(indptr, context, vectors, contexts)
    for entry, score in enumerate(slopes):
        small = np.exp(-abs(score))
        loss += trials[entry] * (np.log(1 + small) + max(score, 0)) - successes[entry] * score
        slopes[entry] = trials[entry] * (1 if score > 0 else small) / (1 + small) - successes[entry]
    for row in range(len(vectors)):
        vector, for_row = vectors[row], for_rows[row]
        for entry in range(indptr[row], indptr[row + 1]):
            other, for_other, slope = contexts[context[entry]], for_contexts[context[entry]], slopes[entry]
            for d in range(len(vector)):
                for_row[d] += slope * other[d]
                for_other[d] += slope * vector[d]
    return loss, for_rows, for_contexts
