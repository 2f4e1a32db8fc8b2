"""Solve some words' deviations, and their prior scales. Tensors are on the device, and arrays on the host."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from socembed.models.bbp.regression import WordRegressions
from socembed.models.bbp.tensors import from_device
from socembed.models.posterior.gaussian import Deviations

# Training's prior SD for deviations, and the least that a term's typical scale may be: from a smaller one,
# a word that does drift could not climb away.
BASE_SCALE = 0.05

_SCALE_PRIOR_DF = 4.0
_MAX_SCALE = 1.0
_MAX_STEPS, _RESTART_EVERY = 60, 10
_MAX_REACH = 1.0  # in log odds
_STEP_TOLERANCE = 0.3  # root mean square, in posterior standard deviations
_SCALE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Prior:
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

    def update(self, sizes: np.ndarray, freedom: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return new scales (words, terms), by one step of MacKay's (1992) toward the highest marginal likelihood.

        `sizes` (words, columns) are the deviations' squared lengths, and `freedom` their effective df.
        """
        membership = self.membership[columns[:, 1:] - 1]  # the first is the intercept
        squares, df = ((each[:, None, 1:] @ membership)[:, 0] for each in (sizes, freedom))
        variance = self.typical**2
        if self.rule == "own":
            variance = (squares + _SCALE_PRIOR_DF * variance) / (df + _SCALE_PRIOR_DF)
        elif self.rule == "shared":
            variance = (squares.sum(0) / df.sum(0).clip(min=1e-9)).clip(min=(BASE_SCALE / 2) ** 2)
        return np.broadcast_to(np.sqrt(variance).clip(max=_MAX_SCALE), squares.shape)


@dataclass(frozen=True)
class Solution:
    """Some words' `deviations` in their `columns`, their prior `scales`, and how many of the words settled."""

    columns: np.ndarray
    deviations: Deviations
    scales: np.ndarray
    settled: int


def solve(problem: WordRegressions, start: np.ndarray, prior: Prior) -> Solution:
    """Return the deviations at the posterior mode and their scales, from a `start` (words, columns, dim).

    The method is conjugate gradients on approximate Newton steps, for all words at once. A word drops out when it has
    settled.
    """
    geometry, put, active = problem.geometry, problem.geometry.put, np.arange(len(start))
    scales, last_slope = np.tile(prior.typical, (len(start), 1)), np.ones(len(start))
    current, gram = put(start) @ geometry.axes, problem.gram
    values, gradient = torch.empty_like(current), problem.gradient(active, current)
    direction, last_step = torch.zeros_like(current), torch.zeros_like(current)

    for count in range(1, _MAX_STEPS + 1):
        if count % _RESTART_EVERY == 0:  # between restarts the gradient is interpolated, and errors add up
            gradient, direction = problem.gradient(active, current), torch.zeros_like(direction)
        columns = problem.columns[active]
        sd = prior.column_sd(scales[active], columns)
        total = torch.addcmul(gradient, current, put(sd[:, :, None] ** -2))
        step, freedom = _newton_step(total, put(sd[:, :, None]), gram, geometry.curvature)
        slope = _inner(total, step)
        far = -slope > _STEP_TOLERANCE**2 * freedom.sum(1).clip(min=1)
        momentum = far * ((slope - _inner(total, last_step)) / last_slope).clip(0, 1)  # Polak-Ribiere
        direction = torch.addcmul(step, direction, put(momentum[:, None, None]))

        trial, change = _trial(problem, active, far, gram, current, gradient, direction)
        bend = (_inner(trial, change) + np.vecdot(_squared_lengths(trial), sd**-2)).clip(min=1e-30)
        length = put((-_inner(total, trial) / bend).clip(0, 1.5)[:, None, None])
        current.addcmul_(length, trial)
        gradient.addcmul_(length, change)

        updated = prior.update(_squared_lengths(current), freedom, columns)
        moving = far | (np.abs(updated / scales[active] - 1).max(1) > _SCALE_TOLERANCE)
        if prior.rule == "shared" and moving.any():  # words that share their scales stop together
            moving[:] = True
        scales[active], last_step, last_slope = updated, step, slope[moving].clip(max=-1e-30)
        if not moving.all():
            values[put(active[~moving])] = current[put(np.flatnonzero(~moving))]
            kept, active = put(np.flatnonzero(moving)), active[moving]
            current, gram, gradient, direction, last_step = (
                each.index_select(0, kept) for each in (current, gram, gradient, direction, step)
            )
        if len(active) == 0:
            break

    values[put(active)] = current
    exposure = from_device(problem.gram.diagonal(dim1=1, dim2=2) * geometry.curvature.mean())
    sd = (prior.column_sd(scales, problem.columns) ** -2 + exposure) ** -0.5
    deviations = Deviations(from_device(values @ geometry.axes.T), sd)
    return Solution(problem.columns, deviations, scales, len(values) - len(active))


def _trial(
    problem: WordRegressions,
    active: np.ndarray,
    far: np.ndarray,
    gram: Tensor,
    current: Tensor,
    gradient: Tensor,
    direction: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return a move along the `direction`, and the change that it makes in the gradient.

    Near the optimum the approximate Hessian is good enough. For words that are `far`, a trial point gives the true
    curvature along the direction, as long as it is within reach.
    """
    change, put = (gram @ direction).mul_(problem.geometry.curvature), problem.geometry.put
    if not far.any():
        return direction, change
    chosen, shrinking = put(np.flatnonzero(far)), np.ones(len(far))
    shrinking[far] /= (problem.reach(active[far], direction.index_select(0, chosen)) / _MAX_REACH).clip(min=1)
    trial = direction * put(shrinking[:, None, None])
    there = problem.gradient(active[far], (current + trial).index_select(0, chosen))
    return trial, change.index_copy_(0, chosen, there.sub_(gradient.index_select(0, chosen)))


def _newton_step(gradient: Tensor, sd: Tensor, gram: Tensor, curvature: Tensor) -> tuple[Tensor, np.ndarray]:
    """Return the Newton step (words, columns, dim) and each column's effective df (words, columns).

    The Hessian is taken as the Kronecker product of `gram` (words, columns, columns) and diag(`curvature`), plus the
    precision of a prior with `sd` (words, columns, 1).
    """
    strengths, basis = torch.linalg.eigh((sd * gram * sd.mT).double())
    explained, scaled = strengths.float().clip(min=0)[:, :, None] * curvature, sd * basis.float()
    total = 1 + explained
    rotated = (scaled.mT @ gradient).div_(total)
    freedom = torch.linalg.vecdot(basis.float().square(), explained.div_(total).sum(2)[:, None])
    return -scaled @ rotated, from_device(freedom)


def _inner(left: Tensor, right: Tensor) -> np.ndarray:
    """Return each word's inner product (words,), over all axes but the first."""
    return from_device(torch.linalg.vecdot(left.flatten(1), right.flatten(1)))


def _squared_lengths(values: Tensor) -> np.ndarray:
    """Return those of each word's deviations, (words, columns)."""
    return from_device(torch.linalg.vector_norm(values, dim=2)) ** 2
