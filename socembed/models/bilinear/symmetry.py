"""Words times A and contexts times A^-T have the same likelihood for any invertible A.

The prior settles A up to a rotation. These functions move along that symmetry, or remove it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from socembed.errors import InputError
from socembed.models.bilinear.problem import Parameters, Problem

_LEAST_ANCHOR = 0.05  # singular value of the fixed vectors, in prior SDs


def balance(problem: Problem, parameters: Parameters) -> Parameters:
    """The equivalent parameters that the prior likes best, along their principal axes."""
    words, contexts = _standardized(problem, parameters)
    (left, left_root), (right, right_root) = np.linalg.qr(words), np.linalg.qr(contexts)
    u, values, vt = np.linalg.svd(left_root @ right_root.T, full_matrices=False)
    padding = ((0, 0), (0, problem.dim - len(values)))
    words, contexts = (np.pad(side * np.sqrt(values), padding) for side in (left @ u, right @ vt.T))
    return Parameters(words.reshape(parameters.words.shape) * problem.word_sd[:, None], contexts * problem.context_sd)


def move_along_symmetry(problem: Problem, parameters: Parameters, rng: np.random.Generator) -> Parameters:
    """Rotate at random and rescale each axis, in a way that leaves the posterior invariant (Liu and Sabatti 2000).

    Updating one side given the other crosses these directions ever more slowly as the data grow.
    """
    words, contexts = _standardized(problem, parameters)
    grams, excess = np.array([words.T @ words, contexts.T @ contexts]), len(words) - len(contexts)
    maps = np.array([np.eye(problem.dim)] * 2)
    for _ in range(max(1, problem.dim // 3)):  # a round refreshes dim of about dim^2 / 2 directions
        rotation, triangle = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))
        maps = maps @ (rotation * np.sign(np.diag(triangle)))
        squares = ((grams @ maps) * maps).sum(axis=1)
        scales = np.exp(_log_scales(squares[0], squares[1], excess, rng))
        maps *= np.array([scales, 1 / scales])[:, None, :]
    moved = parameters.words.reshape(-1, problem.dim) @ maps[0]
    return Parameters(moved.reshape(parameters.words.shape), parameters.contexts @ maps[1])


def _log_scales(a: np.ndarray, b: np.ndarray, excess: int, rng: np.random.Generator) -> np.ndarray:
    """A Metropolis step from 0 for each density exp(excess u - a e^2u / 2 - b e^-2u / 2)."""
    square = (excess + np.sqrt(excess**2 + 4 * a * b)) / (2 * a)
    mode, precision = np.log(square) / 2, 2 * (a * square + b / square)
    noise = rng.standard_normal(len(a))
    u = mode + noise / np.sqrt(precision)
    gain = excess * u - (a * np.expm1(2 * u) + b * np.expm1(-2 * u)) / 2 + (noise**2 - precision * mode**2) / 2
    return u * (gain > -rng.standard_exponential(len(a)))


def _standardized(problem: Problem, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    words = parameters.words / problem.word_sd[:, None]
    return words.reshape(-1, problem.dim), parameters.contexts / problem.context_sd


@dataclass(frozen=True)
class Start:
    """The MAP estimate, and the contexts that stay fixed at it (none, unless the poster's identification is on)."""

    mode: Parameters
    anchors: np.ndarray

    @property
    def free(self) -> np.ndarray:
        """Marks the flattened parameters that are not fixed."""
        contexts = np.ones(self.mode.contexts.shape, bool)
        contexts[self.anchors] = False
        return Parameters(np.ones(self.mode.words.shape, bool), contexts).flatten()

    def scattered(self, problem: Problem, rng: np.random.Generator) -> np.ndarray:
        """Where a chain begins, flattened: wider than the posterior, so that R-hat can tell if chains forget it."""
        sd = problem.conditional_sd(self.mode) * self.free
        return self.mode.flatten() + 2 * sd * rng.standard_normal(len(sd))


def choose_anchors(problem: Problem, mode: Parameters) -> np.ndarray:
    """`dim` context vectors that are long and far from parallel, by pivoted QR."""
    anchors = linalg.qr(mode.contexts.T, mode="r", pivoting=True)[1][: problem.dim]
    rank = int((linalg.svdvals(mode.contexts[anchors]) > _LEAST_ANCHOR * problem.context_sd).sum())
    if rank < problem.dim:
        raise InputError(
            f"identify='fix' needs a MAP estimate of full rank, and this one has rank {rank} of {problem.dim}: "
            "the prior shrinks the rest to zero. Use identify='align', lower dim, or add data."
        )
    return np.sort(anchors)
