"""Finish the deviations with Newton steps, word by word, and choose their prior scales from the data.

A deviation gets only a few gradient steps in training. Given everything else, a word's deviations are a
penalised logistic regression, which can be solved. docs/methods.md gives the prior and the approximations.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from socembed.engines.bbp.regression import Geometry, WordRegressions
from socembed.engines.variational.batches import Blocks
from socembed.posterior.gaussian import Deviations, GaussianPosterior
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
    counts, mean, sd = blocks.counts, posterior.deviations.mean, posterior.deviations.sd
    geometry = Geometry.measure(posterior, blocks)
    membership = np.eye(column_terms.max() + 1)[column_terms]
    prior = _Prior(membership, np.full(membership.shape[1], fixed_scale or BASE_SCALE), "fixed")
    words = np.flatnonzero(counts.word_totals > 0)

    def solve(chunk: np.ndarray, prior: _Prior) -> _Solution:
        return _solve(WordRegressions(posterior, blocks, geometry, chunk), mean[chunk] @ geometry.axes, prior)

    settled = 0
    with threadpool_limits(1, user_api="blas"):
        if fixed_scale is None:
            frequent = words[:_PILOT_RANKS][::-1]
            pilot = solve(frequent[:: -(-len(frequent) // _PILOT_WORDS)], _Prior(membership, prior.typical, "shared"))
            prior = _Prior(membership, pilot.scales[0].clip(min=BASE_SCALE), "own")
        sd[:] = prior.column_sd(prior.typical[None, :])  # a word without pairs keeps its prior
        size = max(1, min(128, 2**21 // len(column_terms) ** 2))
        chunks = [words[start : start + size] for start in range(0, len(words), size)]
        for chunk, solution in zip(chunks, thread_map(lambda chunk: solve(chunk, prior), chunks), strict=True):
            mean[chunk], sd[chunk] = solution.deviations.mean, solution.deviations.sd
            settled += solution.settled
            progress.advance(float(counts.indptr[counts.word_starts[chunk[-1] + 1]] / counts.indptr[-1]))
    return settled / len(words)


@dataclass(frozen=True)
class _Prior:
    """A Gaussian with a scale per word and term: "fixed", "shared" by the words, or each word's "own"."""

    membership: np.ndarray  # (columns, terms)
    typical: np.ndarray
    rule: str

    def column_sd(self, scales: np.ndarray) -> np.ndarray:
        intercept = np.full(len(scales), BASE_SCALE)
        return np.column_stack([intercept, scales @ self.membership.T]).astype(np.float32)

    def update(self, values: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        """MacKay's (1992) step toward the scales with the highest marginal likelihood."""
        squares, df = (values[:, 1:] ** 2).sum(2) @ self.membership, freedom[:, 1:] @ self.membership
        variance = self.typical**2
        if self.rule == "own":
            variance = (squares + _SCALE_PRIOR_DF * variance) / (df + _SCALE_PRIOR_DF)
        elif self.rule == "shared":
            variance = (squares.sum(0) / df.sum(0).clip(min=1e-9)).clip(min=(BASE_SCALE / 2) ** 2)
        return np.broadcast_to(np.sqrt(variance).clip(max=_MAX_SCALE), squares.shape)


@dataclass(frozen=True)
class _Solution:
    deviations: Deviations
    scales: np.ndarray
    settled: int


def _solve(problem: WordRegressions, values: np.ndarray, prior: _Prior) -> _Solution:
    """Conjugate gradients on approximate Newton steps, for all words at once. Settled words drop out."""
    geometry, active = problem.geometry, np.arange(len(values))
    scales = np.tile(prior.typical, (len(values), 1))
    gradient = problem.gradient(active, values)
    direction, last_step, last_slope = np.zeros_like(values), np.zeros_like(values), np.ones(len(values))

    for count in range(1, _MAX_STEPS + 1):
        if count % _RESTART_EVERY == 0:  # between restarts the gradient is interpolated, and errors add up
            gradient, direction = problem.gradient(active, values[active]), 0 * direction
        sd, gram = prior.column_sd(scales[active])[:, :, None], problem.gram[active]
        total = gradient + values[active] / sd**2
        step, freedom = _newton_step(total, sd, gram, geometry.curvature)
        slope = _inner(total, step)
        far = -slope > _STEP_TOLERANCE**2 * freedom.sum(1).clip(min=1)
        momentum = far * ((slope - _inner(total, last_step)) / last_slope).clip(0, 1)  # Polak-Ribiere
        direction = step + momentum[:, None, None].astype(np.float32) * direction

        # Near the optimum the approximate Hessian is good enough. Further out, a trial point gives the
        # true curvature along the direction, as long as it is within reach.
        trial, change = direction.copy(), gram @ direction * geometry.curvature
        if far.any():
            trial[far] /= (problem.reach(active[far], trial[far]) / _MAX_REACH).clip(min=1)[:, None, None]
            change[far] = problem.gradient(active[far], values[active[far]] + trial[far]) - gradient[far]
        bend = _inner(trial, change + trial / sd**2).clip(min=1e-30)
        length = (-_inner(total, trial) / bend).clip(0, 1.5)[:, None, None]
        values[active] += length * trial
        gradient += length * change

        updated = prior.update(values[active], freedom)
        moving = far | (np.abs(updated / scales[active] - 1).max(1) > _SCALE_TOLERANCE)
        moving |= prior.rule == "shared" and moving.any()
        scales[active] = updated
        active, gradient, direction = active[moving], gradient[moving], direction[moving]
        last_step, last_slope = step[moving], slope[moving].clip(max=-1e-30)
        if len(active) == 0:
            break

    exposure = np.einsum("wjj->wj", problem.gram) * geometry.curvature.mean()
    deviations = Deviations(values @ geometry.axes.T, (prior.column_sd(scales) ** -2 + exposure) ** -0.5)
    return _Solution(deviations, scales, len(values) - len(active))


def _newton_step(
    gradient: np.ndarray, sd: np.ndarray, gram: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The step under the Hessian gram (x) diag(curvature) + prior, and each column's effective df."""
    strengths, basis = np.linalg.eigh(sd * gram * sd.mT)
    variance = 1 / (1 + strengths.clip(min=0)[:, :, None] * curvature)
    step = -sd * (basis @ (variance * (basis.mT @ (sd * gradient))))
    return step, (basis**2 @ (1 - variance).sum(2, keepdims=True))[:, :, 0]


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("wjd,wjd->w", left, right)
