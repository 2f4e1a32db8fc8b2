"""Finish the deviations with Newton steps, word by word, and choose their prior scales from the data.

A deviation gets only a few gradient steps in training. Given everything else, a word's deviations are a
penalised logistic regression, which can be solved. docs/methods.md gives the prior and the approximations.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from socembed.models.bbp.regression import Geometry, WordRegressions
from socembed.models.posterior.gaussian import Deviations, GaussianPosterior
from socembed.models.variational.batches import Blocks
from socembed.runtime.kernels import thread_map
from socembed.runtime.progress import Progress

# Training's prior SD for deviations, and the least that a term's typical scale may be: from a smaller one,
# a word that does drift could not climb away.
BASE_SCALE = 0.05

_SCALE_PRIOR_DF = 4.0
_MAX_SCALE = 1.0
_MAX_STEPS, _RESTART_EVERY = 60, 10
_MAX_REACH = 1.0  # in log odds
_STEP_TOLERANCE = 0.3  # root mean square, in posterior standard deviations
_SCALE_TOLERANCE = 0.05
_PILOT_WORDS, _PILOT_RANKS = 64, 2000


def finish_deviations(
    posterior: GaussianPosterior,
    blocks: Blocks,
    column_terms: np.ndarray,
    fixed_scale: float | None,
    progress: Progress,
) -> float:
    """Overwrite the posterior's deviations, and return the share of words whose steps settled.

    `column_terms` numbers the term of each design column after the intercept.
    """
    assert posterior.deviations is not None
    mean, sd = posterior.deviations.mean, posterior.deviations.sd
    geometry = Geometry.measure(posterior, blocks)
    membership = np.eye(column_terms.max() + 1)[column_terms]
    prior = _Prior(membership, np.full(membership.shape[1], fixed_scale or BASE_SCALE), "fixed")
    words = np.flatnonzero(blocks.counts.word_totals > 0)

    def solve(chunk: np.ndarray, prior: _Prior) -> _Solution:
        problem = WordRegressions(posterior, blocks, geometry, chunk)
        return _solve(problem, np.tensordot(mean[chunk[:, None], problem.columns], geometry.axes, 1), prior)

    settled = 0
    with threadpool_limits(1, user_api="blas"):
        if fixed_scale is None:
            frequent = words[:_PILOT_RANKS][::-1]
            stride = -(-len(frequent) // _PILOT_WORDS)  # rounded up
            pilot = solve(frequent[::stride], _Prior(membership, prior.typical, "shared"))
            prior = _Prior(membership, pilot.scales[0].clip(min=BASE_SCALE), "own")
        sd[:] = prior.column_sd(prior.typical[None, :])  # a deviation without pairs keeps its prior
        chunks = _chunks(blocks, words)
        solutions = thread_map(lambda chunk: solve(chunk, prior), chunks)
        for done, (chunk, solution) in enumerate(zip(chunks, solutions, strict=True), start=1):
            mean[chunk], sd[chunk] = 0, prior.column_sd(solution.scales)
            own = (chunk[:, None], solution.columns)
            mean[own], sd[own] = solution.deviations.mean, solution.deviations.sd
            settled += solution.settled
            progress.advance(done / len(chunks))
    return settled / len(words)


def _chunks(blocks: Blocks, words: np.ndarray) -> list[np.ndarray]:
    """Return `words` split into chunks whose words use about equally many design columns.

    Rare words go in large chunks, so that less time is spent in Python.
    """
    widths, counts = np.count_nonzero(blocks.deviation_uses[words], axis=1), blocks.counts
    order = np.argsort(-widths, kind="stable")
    load = np.maximum(1 / 320, widths**2 / 2**21) + np.diff(counts.indptr[counts.word_starts])[words] / 2**21
    return np.split(words[order], np.flatnonzero(np.diff(np.cumsum(load[order]) // 1)) + 1)


@dataclass(frozen=True)
class _Prior:
    """The deviations' Gaussian prior, which has a scale (an SD) for each word and term.

    By `rule`, the scales are "fixed" at `typical` (terms,), estimated and "shared" by all words, or each word's
    "own", shrunk toward `typical`.
    """

    membership: np.ndarray  # (columns, terms)
    typical: np.ndarray
    rule: str

    def column_sd(self, scales: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return the prior SDs (words, columns) that follow from `scales` (words, terms).

        They are for each word's own `columns` of the design if these are given, and otherwise for all columns.
        """
        sd = np.column_stack([np.full(len(scales), BASE_SCALE), scales @ self.membership.T]).astype(np.float32)
        return sd if columns is None else np.take_along_axis(sd, columns, axis=1)

    def update(self, values: np.ndarray, freedom: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return new scales (words, terms), by one step of MacKay's (1992) toward the highest marginal likelihood.

        `values` (words, columns, dim) are the deviations, and `freedom` (words, columns) their effective df.
        """
        membership = self.membership[columns[:, 1:] - 1]  # the first is the intercept
        squares, df = ((each[:, None, 1:] @ membership)[:, 0] for each in (np.vecdot(values, values), freedom))
        variance = self.typical**2
        if self.rule == "own":
            variance = (squares + _SCALE_PRIOR_DF * variance) / (df + _SCALE_PRIOR_DF)
        elif self.rule == "shared":
            variance = (squares.sum(0) / df.sum(0).clip(min=1e-9)).clip(min=(BASE_SCALE / 2) ** 2)
        return np.broadcast_to(np.sqrt(variance).clip(max=_MAX_SCALE), squares.shape)


@dataclass(frozen=True)
class _Solution:
    """Some words' `deviations` in their `columns`, their prior `scales`, and how many of the words settled."""

    columns: np.ndarray
    deviations: Deviations
    scales: np.ndarray
    settled: int


def _solve(problem: WordRegressions, values: np.ndarray, prior: _Prior) -> _Solution:
    """Return the deviations at the posterior mode and their scales, starting from `values` (words, columns, dim).

    The method is conjugate gradients on approximate Newton steps, for all words at once. A word drops out when it has
    settled.
    """
    geometry, active = problem.geometry, np.arange(len(values))
    scales = np.tile(prior.typical, (len(values), 1))
    gradient = problem.gradient(active, values)
    direction, last_step = np.zeros_like(values), np.zeros_like(values)
    last_slope = np.ones(len(values))

    for count in range(1, _MAX_STEPS + 1):
        if count % _RESTART_EVERY == 0:  # between restarts the gradient is interpolated, and errors add up
            gradient, direction = problem.gradient(active, values[active]), np.zeros_like(direction)
        columns, gram, current = problem.columns[active], problem.gram[active], values[active]
        sd = prior.column_sd(scales[active], columns)[:, :, None]
        total = current * sd**-2
        total += gradient
        step, freedom = _newton_step(total, sd, gram, geometry.curvature)
        slope = _inner(total, step)
        far = -slope > _STEP_TOLERANCE**2 * freedom.sum(1).clip(min=1)
        momentum = far * ((slope - _inner(total, last_step)) / last_slope).clip(0, 1)  # Polak-Ribiere
        direction *= momentum[:, None, None].astype(np.float32)
        direction += step

        # Near the optimum the approximate Hessian is good enough. Further out, a trial point gives the
        # true curvature along the direction, as long as it is within reach.
        trial, change = direction.copy(), gram @ direction * geometry.curvature
        if far.any():
            trial[far] /= (problem.reach(active[far], trial[far]) / _MAX_REACH).clip(min=1)[:, None, None]
            change[far] = problem.gradient(active[far], current[far] + trial[far]) - gradient[far]
        bend = (_inner(trial, change) + _inner(np.vecdot(trial, trial), sd**-2)).clip(min=1e-30)
        length = (-_inner(total, trial) / bend).clip(0, 1.5)[:, None, None]
        current += np.multiply(length, trial, out=trial)
        gradient += np.multiply(length, change, out=change)
        values[active] = current

        updated = prior.update(current, freedom, columns)
        moving = far | (np.abs(updated / scales[active] - 1).max(1) > _SCALE_TOLERANCE)
        if prior.rule == "shared" and moving.any():  # words that share their scales stop together
            moving[:] = True
        scales[active] = updated
        active, gradient, direction = active[moving], gradient[moving], direction[moving]
        last_step, last_slope = step[moving], slope[moving].clip(max=-1e-30)
        if len(active) == 0:
            break

    exposure = np.einsum("wjj->wj", problem.gram) * geometry.curvature.mean()
    sd = (prior.column_sd(scales, problem.columns) ** -2 + exposure) ** -0.5
    deviations = Deviations(np.tensordot(values, geometry.axes.T, 1), sd)
    return _Solution(problem.columns, deviations, scales, len(values) - len(active))


def _newton_step(
    gradient: np.ndarray, sd: np.ndarray, gram: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Newton step (words, columns, dim) and each column's effective df (words, columns).

    The Hessian is taken as the Kronecker product of `gram` (words, columns, columns) and diag(`curvature`), plus the
    precision of a prior with `sd` (words, columns, 1).
    """
    strengths, basis = np.linalg.eigh(sd * gram * sd.mT)
    explained, scaled = strengths.clip(min=0)[:, :, None] * curvature, sd * basis
    variance = np.reciprocal(1 + explained)
    rotated = scaled.mT @ gradient
    rotated *= variance
    freedom = np.vecdot(basis**2, np.vecdot(explained, variance)[:, None])
    return -scaled @ rotated, freedom


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return each word's inner product (words,), over all axes but the first."""
    return np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))
