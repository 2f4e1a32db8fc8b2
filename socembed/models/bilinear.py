"""The poster's model, P(y = 1) = sigmoid(word vector . context vector): its posterior density, and the mode of that.

The counts are binomial, a word's vector is linear in the design row, and the priors are Gaussian. In the poster's
symbols, `words[:, 0]` is rho and `contexts` is alpha. Words times A and contexts times A^-T have the same likelihood
for any invertible A, and the prior settles A up to a rotation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse, special

from socembed._compute.kernels import kernel, offsets
from socembed._compute.progress import Progress
from socembed.errors import InputError, counted
from socembed.models.diagnostics import Diagnostics, loss_diagnostics
from socembed.models.pairs import LabelledPairs, design_by_word, pair_scores

_BATCH_NUMBERS = 2**21
_MAX_ROUNDS, _STEPS_PER_ROUND = 40, 40
_TOLERANCE, _GOOD_ENOUGH = 1e-4, 1e-2  # root mean square gradient, in conditional posterior SDs
_LEAST_ANCHOR = 0.05  # singular value of the fixed vectors, in prior SDs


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
        return np.asarray(self._to_rows @ words.reshape(-1, self.dim))

    def sum_by_word(self, row_values: np.ndarray) -> np.ndarray:
        """Return each word's sum of design row times `row_values` (rows, dim), as (words, design columns, dim).

        This is the transpose of the linear map `row_vectors`.
        """
        return np.asarray(self._to_words @ row_values).reshape(-1, len(self.word_sd), self.dim)

    def scores(self, parameters: Parameters) -> np.ndarray:
        """Return the log odds of each entry, (entries,)."""
        counts = self.pairs.counts
        contexts = np.ascontiguousarray(parameters.contexts, float)
        return pair_scores(counts.indptr, counts.context, self.row_vectors(parameters.words), contexts)

    def log_likelihood(self, scores: np.ndarray) -> float:
        """Return the mean log likelihood of an observation, given the log odds `scores` (entries,)."""
        pairs = self.pairs
        return float((pairs.successes @ scores + pairs.trials @ special.log_expit(-scores)) / pairs.trials.sum())

    def loss_and_gradient(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log posterior, up to a constant, and its gradient at `values` (parameters,)."""
        words, contexts = self.unflatten(values)
        data = (self.pairs.counts.indptr, self.pairs.counts.context, self.pairs.successes, self.pairs.trials)
        loss, for_rows, for_contexts = _loss_and_gradient(data, self.row_vectors(words), contexts)
        pull = self.prior_precision * values
        return loss + pull @ values / 2, pull + Parameters(self.sum_by_word(for_rows), for_contexts).flatten()

    def curvatures(self, parameters: Parameters) -> np.ndarray:
        """Return the second derivative of each entry's loss in its log odds, (entries,)."""
        chances = special.expit(self.scores(parameters))
        return self.pairs.trials * chances * (1 - chances)

    def conditional_sd(self, parameters: Parameters) -> np.ndarray:
        """Return each parameter's posterior SD if all others were known (parameters,), from the Hessian's diagonal."""
        weights = self.pairs.matrix(self.curvatures(parameters))
        vectors = self.row_vectors(parameters.words)
        diagonal = Parameters(self._to_words.power(2) @ (weights @ parameters.contexts**2), weights.T @ vectors**2)
        return (self.prior_precision + diagonal.flatten()) ** -0.5

    def standardized(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return the words (words * design columns, dim) and the contexts (contexts, dim), in prior SDs."""
        return (parameters.words / self.word_sd[:, None]).reshape(-1, self.dim), parameters.contexts / self.context_sd

    def word_precisions(self, weights: np.ndarray, contexts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the words, each with its words' precisions (words, coefficients, coefficients).

        Given the `contexts`, a word is a regression, whose regressors are the design row times a context's vector. Its
        precision is X' diag(weights) X plus the prior's, where `weights` is (entries,).
        """
        counts = self.pairs.counts
        entries = (counts.indptr, counts.context, np.sqrt(weights), np.ascontiguousarray(contexts))
        prior = np.repeat(self.word_sd, self.dim) ** -2.0
        return _precisions(counts.word_starts, counts.cell.astype(np.int64), self.design, entries, prior)

    def context_precisions(self, weights: np.ndarray, vectors: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the same for the contexts, each of which is a regression on the rows' `vectors` (rows, dim)."""
        n = self.pairs.n_contexts
        order, indptr, rows = self._by_context
        entries = (indptr, rows, np.sqrt(weights)[order], np.ascontiguousarray(vectors))
        prior = np.full(self.dim, self.context_sd**-2.0)
        return _precisions(np.arange(n + 1), np.zeros(n, np.int64), np.ones((1, 1)), entries, prior)

    @cached_property
    def _by_context(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entries in the order of their contexts, where each context's begin in that, and their rows."""
        context = self.pairs.counts.context
        order = np.argsort(context, kind="stable")
        return order, offsets(np.bincount(context, minlength=self.pairs.n_contexts)), self.pairs.entry_rows[order]

    @cached_property
    def _to_rows(self) -> sparse.csr_array:
        """The sparse matrix (rows, words * design columns) that takes the words' coefficients to the rows' vectors."""
        counts = self.pairs.counts
        return design_by_word(sparse.csr_array(self.design)[counts.cell], counts.word, counts.n_words)

    @cached_property
    def _to_words(self) -> sparse.csr_array:
        return self._to_rows.T.tocsr()


@kernel
def _loss_and_gradient(data: Any, vectors: np.ndarray, contexts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the negative log likelihood, and its gradients for `vectors` (rows, dim) and for `contexts`."""
    indptr, context, successes, trials = data
    scores = pair_scores(indptr, context, vectors, contexts)
    loss = 0.0
    for_rows, for_contexts = np.zeros_like(vectors), np.zeros_like(contexts)
    for row in range(len(vectors)):
        for entry in range(indptr[row], indptr[row + 1]):
            score = scores[entry]
            small = np.exp(-abs(score))
            loss += trials[entry] * (np.log(1 + small) + max(score, 0)) - successes[entry] * score
            slope = trials[entry] * (1 if score > 0 else small) / (1 + small) - successes[entry]
            other = context[entry]
            for d in range(vectors.shape[1]):
                for_rows[row, d] += slope * contexts[other, d]
                for_contexts[other, d] += slope * vectors[row, d]
    return loss, for_rows, for_contexts


def _precisions(
    starts: np.ndarray, cells: np.ndarray, design: np.ndarray, entries: Any, prior: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield batches of regressions with their precisions. Regression i has the rows from `starts[i]` on."""
    size = max(1, _BATCH_NUMBERS // len(prior) ** 2)
    for first in range(0, len(starts) - 1, size):
        batch = starts[first : first + size + 1]
        precisions = np.tile(np.diag(prior), (len(batch) - 1, 1, 1))
        _add_cross_products(precisions, batch, cells, design, entries)
        yield slice(first, first + size), precisions


@kernel
def _add_cross_products(
    precisions: np.ndarray, starts: np.ndarray, cells: np.ndarray, design: np.ndarray, entries: Any
) -> None:
    """Add to each precision the Kronecker product, for each of its rows, of x x' and the row's weighted sum of v v'.

    x is the row's design row. Row r has the entries from `indptr[r]` on. An entry has the vector v = `table[other]`,
    and `roots` are the square roots of the weights.
    """
    indptr, other, roots, table = entries
    dim = table.shape[1]
    scaled = np.empty((256, dim))  # so many entries at a time stay in the cache
    for number, precision in enumerate(precisions):
        for row in range(starts[number], starts[number + 1]):
            x = design[cells[row]]
            for first in range(indptr[row], indptr[row + 1], len(scaled)):
                n = min(len(scaled), indptr[row + 1] - first)
                for entry in range(n):
                    for d in range(dim):
                        scaled[entry, d] = roots[first + entry] * table[other[first + entry], d]
                gram = np.dot(scaled[:n].T, scaled[:n])
                for p in range(len(x)):
                    for q in range(len(x) if x[p] != 0 else 0):
                        for i in range(dim if x[q] != 0 else 0):
                            for j in range(dim):
                                precision[p * dim + i, q * dim + j] += x[p] * x[q] * gram[i, j]


def find_mode(
    problem: Problem, rng: np.random.Generator, progress: Progress, rough: bool = False
) -> tuple[Parameters, Diagnostics]:
    """Return the MAP estimate, found from a random start, and how the search went. With `rough`, it stops early.

    L-BFGS runs in rounds. Each round rescales the parameters by their curvature, and ends by balancing the words
    against the contexts.
    """

    def scaled_loss(values: np.ndarray, sd: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient for flattened parameters that are measured in units of `sd`."""
        loss, gradient = problem.loss_and_gradient(values * sd)
        return loss, gradient * sd

    tolerance = 10 * _GOOD_ENOUGH if rough else _TOLERANCE
    options = {"maxiter": _STEPS_PER_ROUND, "ftol": 0, "gtol": tolerance, "maxcor": 6}
    mode = problem.unflatten(rng.standard_normal(len(problem.prior_precision)) / np.sqrt(problem.prior_precision) / 2)
    losses = []
    for done in range(_MAX_ROUNDS):
        sd = problem.conditional_sd(mode)
        found = optimize.minimize(scaled_loss, mode.flatten() / sd, (sd,), method="L-BFGS-B", jac=True, options=options)
        mode = balance(problem, problem.unflatten(found.x * sd))
        gradient = np.sqrt(np.mean(found.jac**2))
        losses.append(float(found.fun / problem.pairs.trials.sum()))
        progress.advance(1 - 0.8 ** (done + 1))
        if gradient < tolerance:
            break
    details = f"{counted(len(losses), 'round')} of L-BFGS, scaled gradient {gradient:.1g}"
    failure = "The search for the MAP estimate did not converge. Lower dim or prior_sd."
    return mode, loss_diagnostics(losses, "round", details, "" if gradient < _GOOD_ENOUGH else failure)


def balance(problem: Problem, parameters: Parameters) -> Parameters:
    """Return the parameters with the same likelihood and the highest prior density, along their principal axes."""
    words, contexts = problem.standardized(parameters)
    left, left_root = np.linalg.qr(words)
    right, right_root = np.linalg.qr(contexts)
    u, values, vt = np.linalg.svd(left_root @ right_root.T, full_matrices=False)
    padding = ((0, 0), (0, problem.dim - len(values)))
    words, contexts = (np.pad(side * np.sqrt(values), padding) for side in (left @ u, right @ vt.T))
    return Parameters(words.reshape(parameters.words.shape) * problem.word_sd[:, None], contexts * problem.context_sd)


@dataclass(frozen=True)
class Start:
    """The MAP estimate, and the contexts that stay fixed at it (none, unless the poster's identification is on)."""

    mode: Parameters
    anchors: np.ndarray

    @property
    def free(self) -> np.ndarray:
        """A mask (parameters,) of the flattened parameters that are not fixed."""
        contexts = np.ones(self.mode.contexts.shape, bool)
        contexts[self.anchors] = False
        return Parameters(np.ones(self.mode.words.shape, bool), contexts).flatten()

    def scattered(self, problem: Problem, rng: np.random.Generator) -> np.ndarray:
        """Return a random start for a chain, (parameters,).

        It is scattered by twice the conditional SDs, so that R-hat can tell whether the chains forget where they
        began.
        """
        sd = problem.conditional_sd(self.mode) * self.free
        return self.mode.flatten() + 2 * sd * rng.standard_normal(len(sd))


def choose_anchors(problem: Problem, mode: Parameters) -> np.ndarray:
    """Return the numbers (dim,) of contexts whose vectors are long and far from parallel, found by pivoted QR."""
    anchors = linalg.qr(mode.contexts.T, mode="r", pivoting=True)[1][: problem.dim]
    rank = int((linalg.svdvals(mode.contexts[anchors]) > _LEAST_ANCHOR * problem.context_sd).sum())
    if rank < problem.dim:
        raise InputError(
            f"identify='fix' needs a MAP estimate of full rank, and this one has rank {rank} of {problem.dim}: "
            "the prior shrinks the rest to zero. Use identify='align', lower dim, or add data."
        )
    return np.sort(anchors)
