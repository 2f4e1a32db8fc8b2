"""Solve the deviations of `bbp` by Newton steps, word by word, and choose their prior scales from the data.

A deviation gets only a few gradient steps in training. Given everything else, a word's deviations are a penalised
logistic regression on its design rows, which can be solved. docs/methods.md gives the prior and the approximations.
Tensors are on the device, and NumPy's arrays on the host.
"""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse, special
from torch import Tensor

from socembed._compute.kernels import expand_ranges, offsets
from socembed._compute.progress import Progress
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.pairs import design_by_word
from socembed.models.tensors import CPU, SparseMatrix, map_parts, one_thread_each, to_device, to_numpy
from socembed.models.variational import Blocks
from socembed.text.stream import evenly

# Training's prior SD for deviations, and the least that a term's typical scale may be: from a smaller one,
# a word that does drift could not climb away.
BASE_SCALE = 0.05
_MAX_SCALE, _SCALE_PRIOR_DF = 1.0, 4.0
_PILOT_WORDS, _PILOT_RANKS = 64, 2000
_MAX_STEPS, _RESTART_EVERY = 60, 10
_STEP_TOLERANCE = 0.3  # root mean square, in posterior standard deviations
_SCALE_TOLERANCE = 0.05
# A row with many pairs would fit the gaps in a small sample of negatives, so its sample grows with its pairs.
_SAMPLE_SIZES, _NEGATIVES_PER_PAIR, _MOST_POOLED = 2 ** np.arange(8, 16), 3, 2048
_LEAST_REFERENCE, _REFERENCE_PER_PAIR = 4096, 8  # for the sample that measures the others' error, by the word's pairs


def solve_deviations(
    posterior: GaussianPosterior,
    blocks: Blocks,
    column_terms: np.ndarray,
    fixed_scale: float | None,
    device: torch.device,
    progress: Progress,
) -> float:
    """Overwrite the `posterior`'s deviations, and return the share of words whose steps settled.

    `column_terms` numbers the term of each design column after the intercept.
    """
    with one_thread_each():
        if device.type != "cpu":
            with suppress(torch.OutOfMemoryError):
                copied = replace(blocks, rng=copy.deepcopy(blocks.rng))  # so that the CPU would draw the same negatives
                return _solve_all(ContextGeometry(posterior, copied, device), column_terms, fixed_scale, progress)
        return _solve_all(ContextGeometry(posterior, blocks, CPU), column_terms, fixed_scale, progress)


@dataclass(frozen=True)
class Prior:
    """The deviations' Gaussian prior, which has a scale (an SD) for each word and term.

    By `rule`, the scales are "fixed" at `typical` (terms,), estimated and "shared" by all words, or estimated
    "by word" and shrunk toward `typical`.
    """

    membership: np.ndarray  # (columns after the intercept, terms)
    typical: np.ndarray
    rule: str

    def column_sd(self, scales: np.ndarray) -> np.ndarray:
        """Return the prior SDs (words, columns) that follow from `scales` (words, terms)."""
        return np.column_stack([np.full(len(scales), BASE_SCALE), scales @ self.membership.T]).astype(np.float32)

    def update(self, squared_lengths: np.ndarray, effective_df: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return new scales (words, terms), by one step of MacKay's (1992) toward the highest marginal likelihood.

        The arguments are (words, columns), for the deviations in each word's `columns` of the design.
        """
        membership = self.membership[columns[:, 1:] - 1]  # the first is the intercept
        squares, df = ((values[:, None, 1:] @ membership)[:, 0] for values in (squared_lengths, effective_df))
        variance = self.typical**2
        if self.rule == "by word":
            variance = (squares + _SCALE_PRIOR_DF * variance) / (df + _SCALE_PRIOR_DF)
        elif self.rule == "shared":
            variance = (squares.sum(0) / df.sum(0).clip(min=1e-9)).clip(min=(BASE_SCALE / 2) ** 2)
        return np.broadcast_to(np.sqrt(variance).clip(max=_MAX_SCALE), squares.shape)


class Solution(NamedTuple):
    """Some words' `deviations` in their `columns`, their prior `scales`, and how many of the words settled."""

    columns: np.ndarray
    deviations: Deviations
    scales: np.ndarray
    settled: int


def _solve_all(
    contexts: "ContextGeometry", column_terms: np.ndarray, fixed_scale: float | None, progress: Progress
) -> float:
    deviations = contexts.posterior.deviations
    assert deviations is not None

    def solve_words(prior: Prior, words: np.ndarray) -> Solution:
        problem = WordRegressions(contexts, words)
        return solve(problem, deviations.mean[words[:, None], problem.columns], prior)

    seen = np.flatnonzero(contexts.blocks.counts.word_totals > 0)
    membership = np.eye(column_terms.max() + 1)[column_terms]
    prior = Prior(membership, np.full(membership.shape[1], fixed_scale or BASE_SCALE), "fixed")
    if fixed_scale is None:  # a pilot on frequent words finds each term's typical scale
        pilot = solve_words(replace(prior, rule="shared"), evenly(seen[:_PILOT_RANKS][::-1], _PILOT_WORDS))
        prior = Prior(membership, pilot.scales[0].clip(min=BASE_SCALE), "by word")
    deviations.sd[:] = prior.column_sd(prior.typical[None])  # a word without pairs keeps its prior

    chunks, n_settled = _chunks(contexts.blocks, seen), 0
    for number, solution in enumerate(map_parts(partial(solve_words, prior), chunks, contexts.device)):
        words = chunks[number]
        deviations.mean[words] = 0
        deviations.mean[words[:, None], solution.columns] = solution.deviations.mean
        deviations.sd[words] = prior.column_sd(solution.scales)
        deviations.sd[words[:, None], solution.columns] = solution.deviations.sd
        n_settled += solution.settled
        progress.advance((number + 1) / len(chunks))
    return n_settled / len(seen)


def _chunks(blocks: Blocks, words: np.ndarray) -> list[np.ndarray]:
    """Return `words` split into chunks whose words use about equally many design columns.

    Rare words go in large chunks, so that less time is spent in Python.
    """
    widths = np.count_nonzero(blocks.deviation_uses[words], axis=1)
    n_entries = np.diff(blocks.counts.indptr[blocks.counts.word_starts])[words]
    load = np.maximum(1 / 320, widths**2 / 2**21) + n_entries / 2**21
    order = np.argsort(-widths, kind="stable")
    return np.split(words[order], np.flatnonzero(np.diff(np.cumsum(load[order]) // 1)) + 1)


class ContextGeometry:
    """The trained context `vectors` along `axes`, in which an average pair's Hessian is the diagonal `curvature`.

    `dispersion` is the gradient's variance over its Hessian. It is below 1, because the negatives are
    averaged and not observed. Left uncorrected, it makes every word look quieter than chance, and the prior
    scales collapse to zero. Both are estimated from 256 words, sampled by their frequency.
    """

    def __init__(self, posterior: GaussianPosterior, blocks: Blocks, device: torch.device) -> None:
        self.posterior, self.blocks, self.device = posterior, blocks, device
        totals, rates = blocks.counts.word_totals, blocks.sampler.rates
        words = blocks.rng.choice(len(totals), 256, p=totals / totals.sum())
        contexts = posterior.context_mean.astype(float)
        chances = special.expit(np.tanh(posterior.word_input[words]) @ contexts.T)
        # Where the model fits, a word meets context c at rates[c] * exp(score), which gives both moments.
        curvature, axes = np.linalg.eigh(contexts.T @ ((rates * chances.mean(0))[:, None] * contexts))
        curvature = curvature.clip(min=1e-9)
        contexts = contexts @ axes
        second_moment = rates * (chances * (1 - chances)).mean(0) @ contexts**2
        variance = second_moment - ((rates * chances @ contexts) ** 2).mean(0)
        self.dispersion = float(np.median(variance / curvature).clip(0.1, 1))
        self.axes, self.curvature, self.vectors = map(self.tensor, (axes, curvature, contexts))

        self._sizes = _SAMPLE_SIZES[: np.searchsorted(_SAMPLE_SIZES, len(rates)) + 1]  # none past the whole vocabulary
        self._samples = []  # of negatives: their vectors, and those times their rates
        for size in self._sizes:
            chosen, weights = blocks.sampler.draw(size, blocks.rng)
            self._samples.append((self.tensor(contexts[chosen]), self.tensor(weights[:, None] * contexts[chosen])))

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    def sample_with(self, n_negatives: np.ndarray) -> np.ndarray:
        """Return for each of `n_negatives` the number of the smallest sample that has as many, or of the largest."""
        return np.searchsorted(self._sizes[:-1], n_negatives)

    def negative_gradient(self, samples: np.ndarray, vectors: Tensor) -> Tensor:
        """Return the gradient (rows, dim) of the negatives' loss per pair at `vectors`, with each row's sample."""
        gradient = torch.empty_like(vectors)
        for sample in np.unique(samples):
            negatives, weighted = self._samples[sample]
            rows_at_once = max(128, (2**17 if self.device.type == "cpu" else 2**24) // len(negatives))
            for rows in self.tensor(np.flatnonzero(samples == sample)).split(rows_at_once):
                gradient.index_copy_(0, rows, (vectors.index_select(0, rows) @ negatives.T).sigmoid_() @ weighted)
        return gradient


class WordRegressions:
    """The quasi-likelihood of some words' deviations. `gram` holds each word's Z' diag(pairs) Z.

    A rare word meets few of a factor's levels. So each word has its `columns` of the design: those that
    its rows use, in order, and then unused ones, to make the words equally wide.
    """

    def __init__(self, contexts: ContextGeometry, words: np.ndarray) -> None:
        self.contexts = contexts
        posterior, blocks, tensor = contexts.posterior, contexts.blocks, contexts.tensor
        counts = blocks.counts
        self._n_rows = np.diff(counts.word_starts)[words]
        self._rows = rows = expand_ranges(counts.word_starts[words], self._n_rows)
        self._totals = counts.row_totals[rows]
        design = blocks.design[counts.cell[rows]].astype(np.float32)
        inputs = tensor(posterior.word_input[counts.word[rows]]) + tensor(design) @ tensor(posterior.covariate_input)
        self._network_means = inputs.tanh_() @ contexts.axes

        used = blocks.deviation_uses[words] > 0
        self.columns = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(1).max()]
        design = np.take_along_axis(design, np.repeat(self.columns, self._n_rows, axis=0), axis=1)
        self._design = sparse.csr_array(design)
        products = self._rows_of(np.arange(len(words)))[1].T @ (self._totals[:, None] * design)
        self.gram = tensor(products.reshape(len(words), design.shape[1], -1) / contexts.dispersion)

        # Where many rows fit one deviation, as under a trend, their pairs count together, up to a limit.
        wanted = _NEGATIVES_PER_PAIR * self._totals
        starts = offsets(self._n_rows)[:-1]
        rows_per_column = np.add.reduceat(wanted, starts) ** 2 / np.add.reduceat(wanted**2, starts) / used.sum(1)
        pooled = (wanted * np.repeat(rows_per_column, self._n_rows)).clip(max=_MOST_POOLED)
        self._samples = contexts.sample_with(np.maximum(wanted, pooled))
        self._error = self._sampling_error()

    def _sampling_error(self) -> Tensor:
        """Return the error (rows, dim) that each row's sample of negatives makes in its gradient.

        The error is nearly the same in all of a word's cells, so it is measured once, at their centre, against a
        larger sample.
        """
        contexts, tensor = self.contexts, self.contexts.tensor
        bounds = offsets(self._n_rows)
        word_of_row = np.repeat(np.arange(len(self._n_rows)), self._n_rows)
        n_pairs = np.add.reduceat(self._totals, bounds[:-1])
        shares = self._totals / n_pairs[word_of_row]
        centres = SparseMatrix(tensor(bounds), tensor(np.arange(len(shares))), tensor(shares)) @ self._network_means
        larger = contexts.sample_with(np.maximum(_REFERENCE_PER_PAIR * n_pairs, _LEAST_REFERENCE))
        # Each distinct pair of a sample and a word is computed once.
        keys, key_of_row = np.unique(self._samples * len(centres) + word_of_row, return_inverse=True)
        samples, words = np.divmod(keys, len(centres))
        errors = contexts.negative_gradient(samples, centres[tensor(words)])
        errors -= contexts.negative_gradient(larger, centres)[tensor(words)]
        return errors.index_select(0, tensor(key_of_row))

    def gradient(self, active: np.ndarray, values: Tensor) -> Tensor:
        """Return the loss's gradient at the `active` words' deviations `values`. Both are (words, columns, dim)."""
        contexts, tensor = self.contexts, self.contexts.tensor
        chosen, design = self._rows_of(active)
        vectors = SparseMatrix.of(design, values.device) @ values.flatten(0, 1)
        vectors += self._network_means.index_select(0, tensor(chosen))
        pairs = SparseMatrix.of(contexts.blocks.pairs[self._rows[chosen]], values.device)
        slopes = -pairs.values * torch.sigmoid(-pairs.scores(vectors, contexts.vectors))
        negative = contexts.negative_gradient(self._samples[chosen], vectors)
        negative -= self._error.index_select(0, tensor(chosen))
        by_row = (pairs.with_values(slopes) @ contexts.vectors).addcmul_(tensor(self._totals[chosen, None]), negative)
        return (SparseMatrix.of(design.T.tocsr() / contexts.dispersion, values.device) @ by_row).view(values.shape)

    def reach(self, active: np.ndarray, steps: Tensor) -> np.ndarray:
        """Return how far `steps` move a typical pair's log odds (words,), in each word's most affected cell."""
        moves = SparseMatrix.of(self._rows_of(active)[1], steps.device) @ steps.flatten(0, 1)
        squares = to_numpy(moves.square_() @ self.contexts.curvature)
        return np.sqrt(np.maximum.reduceat(squares, offsets(self._n_rows[active])[:-1]))

    def _rows_of(self, active: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the active words' rows, and a matrix (rows, words * columns) from their deviations to those rows."""
        chosen = expand_ranges(offsets(self._n_rows)[active], self._n_rows[active])
        word_of_row = np.repeat(np.arange(len(active)), self._n_rows[active])
        return chosen, design_by_word(self._design[chosen], word_of_row, len(active))


def solve(problem: WordRegressions, start: np.ndarray, prior: Prior) -> Solution:
    """Return the deviations at the posterior mode and their scales, from a `start` (words, columns, dim).

    The method is conjugate gradients on approximate Newton steps, for all words at once. A word drops out when it has
    settled.
    """
    contexts, tensor = problem.contexts, problem.contexts.tensor
    active = np.arange(len(start))
    scales = np.tile(prior.typical, (len(start), 1))
    gram = problem.gram
    current = tensor(start) @ contexts.axes
    values = torch.empty_like(current)
    last_step = torch.zeros_like(current)
    last_slope = np.ones(len(start))

    for count in range(1, _MAX_STEPS + 1):
        if count == 1 or count % _RESTART_EVERY == 0:  # between restarts the gradient is interpolated: errors add up
            gradient = problem.gradient(active, current)
            direction = torch.zeros_like(current)
        columns = problem.columns[active]
        sd = np.take_along_axis(prior.column_sd(scales[active]), columns, axis=1)
        penalised = torch.addcmul(gradient, current, tensor(sd[:, :, None] ** -2))
        step, effective_df = _newton_step(penalised, tensor(sd[:, :, None]), gram, contexts.curvature)
        slope = _inner(penalised, step)
        far = -slope > _STEP_TOLERANCE**2 * effective_df.sum(1).clip(min=1)
        momentum = far * ((slope - _inner(penalised, last_step)) / last_slope).clip(0, 1)  # Polak-Ribiere
        direction = torch.addcmul(step, direction, tensor(momentum[:, None, None]))

        # Near the optimum, the approximate Hessian gives the gradient's change along the direction. For a word that is
        # far from it, a trial point gives the true change. That point moves the log odds by at most 1.
        trial = direction.clone()
        change = (gram @ trial).mul_(contexts.curvature)
        if far.any():
            chosen = tensor(np.flatnonzero(far))
            trial[chosen] /= tensor(problem.reach(active[far], direction[chosen]).clip(min=1)[:, None, None])
            change[chosen] = problem.gradient(active[far], (current + trial)[chosen]) - gradient[chosen]
        curvature = (_inner(trial, change) + np.vecdot(_squared_lengths(trial), sd**-2)).clip(min=1e-30)
        length = tensor((-_inner(penalised, trial) / curvature).clip(0, 1.5)[:, None, None])
        current.addcmul_(length, trial)
        gradient.addcmul_(length, change)

        updated = prior.update(_squared_lengths(current), effective_df, columns)
        moving = far | (np.abs(updated / scales[active] - 1).max(1) > _SCALE_TOLERANCE)
        if prior.rule == "shared" and moving.any():  # words that share their scales stop together
            moving[:] = True
        scales[active] = updated
        values.index_copy_(0, tensor(active), current)
        active = active[moving]
        if len(active) == 0:
            break
        last_slope = slope[moving].clip(max=-1e-30)
        kept = tensor(np.flatnonzero(moving))
        current, gram, gradient, direction, last_step = (
            table.index_select(0, kept) for table in (current, gram, gradient, direction, step)
        )

    exposure = to_numpy(problem.gram.diagonal(dim1=1, dim2=2) * contexts.curvature.mean())
    sd = (np.take_along_axis(prior.column_sd(scales), problem.columns, axis=1) ** -2 + exposure) ** -0.5
    return Solution(problem.columns, Deviations(to_numpy(values @ contexts.axes.T), sd), scales, len(sd) - len(active))


def _newton_step(gradient: Tensor, sd: Tensor, gram: Tensor, curvature: Tensor) -> tuple[Tensor, np.ndarray]:
    """Return the Newton step (words, columns, dim) and each column's effective df (words, columns).

    The Hessian is taken as the Kronecker product of `gram` (words, columns, columns) and diag(`curvature`), plus the
    precision of a prior with `sd` (words, columns, 1).
    """
    eigenvalues, basis = torch.linalg.eigh((sd * gram * sd.mT).double())
    information = eigenvalues.float().clip(min=0)[:, :, None] * curvature  # the data's, in units of the prior's
    precision = 1 + information
    scaled = sd * basis.float()
    effective_df = torch.linalg.vecdot(basis.float().square(), information.div_(precision).sum(2)[:, None])
    return -scaled @ (scaled.mT @ gradient).div_(precision), to_numpy(effective_df)


def _inner(left: Tensor, right: Tensor) -> np.ndarray:
    """Return each word's inner product (words,), over all axes but the first."""
    return to_numpy(torch.linalg.vecdot(left.flatten(1), right.flatten(1)))


def _squared_lengths(values: Tensor) -> np.ndarray:
    """Return the squared length of each word's deviation in each column, (words, columns)."""
    return to_numpy(torch.linalg.vector_norm(values, dim=2)) ** 2
