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
    """Return the parameters with the same likelihood and the highest prior density, along their principal axes."""
    words, contexts = _standardized(problem, parameters)
    left, left_root = np.linalg.qr(words)
    right, right_root = np.linalg.qr(contexts)
    u, values, vt = np.linalg.svd(left_root @ right_root.T, full_matrices=False)
    padding = ((0, 0), (0, problem.dim - len(values)))
    words, contexts = (np.pad(side * np.sqrt(values), padding) for side in (left @ u, right @ vt.T))
    return Parameters(words.reshape(parameters.words.shape) * problem.word_sd[:, None], contexts * problem.context_sd)


def move_along_symmetry(problem: Problem, parameters: Parameters, rng: np.random.Generator) -> Parameters:
    """Return the parameters randomly rotated and rescaled, leaving the posterior invariant (Liu and Sabatti 2000).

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
    """Return each axis's log scale u (dim,), after one Metropolis step from 0.

    The target density is exp(excess u - a e^2u / 2 - b e^-2u / 2), and the proposal is its Laplace approximation.
    """
    square = (excess + np.sqrt(excess**2 + 4 * a * b)) / (2 * a)
    mode, precision = np.log(square) / 2, 2 * (a * square + b / square)
    noise = rng.standard_normal(len(a))
    u = mode + noise / np.sqrt(precision)
    density_gain = excess * u - (a * np.expm1(2 * u) + b * np.expm1(-2 * u)) / 2
    log_acceptance = density_gain + (noise**2 - precision * mode**2) / 2
    return u * (log_acceptance > -rng.standard_exponential(len(a)))  # a rejected proposal stays at 0


def _standardized(problem: Problem, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Return the words (words * design columns, dim) and the contexts (contexts, dim), in prior SDs."""
    words = parameters.words / problem.word_sd[:, None]
    return words.reshape(-1, problem.dim), parameters.contexts / problem.context_sd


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
