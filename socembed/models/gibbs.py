"""`method="gibbs"`: Gibbs sampling with Polya-Gamma augmentation (Polson, Scott and Windle 2013)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from socembed._compute.kernels import kernel
from socembed.models.bilinear import Parameters, Problem, Start
from socembed.models.posterior_methods import Cost, MarkovChains, Sampler, Size, State

_THREADS_FROM = 5000  # entries; below that, a sweep is mostly Python
_INVERSE_GAUSSIAN_FROM = 12.0  # from this |z| on, the limit alone is the more accurate


@dataclass(frozen=True)
class Gibbs(MarkovChains):
    name = "gibbs"
    label = "Gibbs sampling with Polya-Gamma augmentation"

    def cost(self, size: Size) -> Cost:
        sweeps = math.ceil(self.chains / 2) * self.asked.steps  # two chains at a time
        memory = self.chains * (40 * size.n_entries + size.blocks.memory)
        return Cost(memory, sweeps * (size.blocks.seconds + 2 * size.gradient_seconds))

    def sampler(self, problem: Problem, start: Start) -> Sampler:
        sweep = Sweep(problem, start.anchors)

        def begin(rng: np.random.Generator) -> State:
            return {"values": start.scattered(problem, rng)}

        def step(state: State, rng: np.random.Generator) -> State:
            return {"values": sweep(problem.unflatten(state["values"]), rng).flatten()}

        return Sampler(begin, step, in_threads=len(problem.pairs.trials) >= _THREADS_FROM)


class Sweep:
    """Draws the Polya-Gamma weights omega, then all words, then all contexts.

    Given omega, each count's likelihood is Gaussian in its log odds s: exp(kappa s - omega s^2 / 2).
    """

    def __init__(self, problem: Problem, anchors: np.ndarray) -> None:
        self._problem, self._anchors = problem, anchors
        self._kappa = problem.pairs.matrix(problem.pairs.successes - problem.pairs.trials / 2)
        self._kappa_by_context = self._kappa.T

    def __call__(self, state: Parameters, rng: np.random.Generator) -> Parameters:
        """Return the parameters after one sweep. Anchored contexts keep their values."""
        problem = self._problem
        omega = polya_gamma(problem.pairs.trials, problem.scores(state), rng)
        if not np.isfinite(omega.sum()):
            raise FloatingPointError("The Gibbs sampler reached log odds that are not finite.")
        linear = problem.sum_by_word(self._kappa @ state.contexts)
        words = _draw(problem.word_precisions(omega, state.contexts), linear, rng)
        vectors = problem.row_vectors(words)
        contexts = _draw(problem.context_precisions(omega, vectors), self._kappa_by_context @ vectors, rng)
        if len(self._anchors) == 0:
            return move_along_symmetry(problem, Parameters(words, contexts), rng)
        contexts[self._anchors] = state.contexts[self._anchors]
        return Parameters(words, contexts)


def _draw(precisions: Iterator[tuple[slice, np.ndarray]], linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a draw from N(P^-1 linear, P^-1) for each word with the precision P, in the shape of `linear`."""
    drawn = linear.reshape(len(linear), -1, 1).copy()
    for batch, precision in precisions:
        noise = np.linalg.cholesky(precision) @ rng.standard_normal(drawn[batch].shape)
        drawn[batch] = np.linalg.solve(precision, drawn[batch] + noise)
    return drawn.reshape(linear.shape)


def move_along_symmetry(problem: Problem, parameters: Parameters, rng: np.random.Generator) -> Parameters:
    """Return the parameters randomly rotated and rescaled, leaving the posterior invariant (Liu and Sabatti 2000).

    Updating one side given the other crosses these directions ever more slowly as the data grow.
    """
    words, contexts = problem.standardized(parameters)
    grams = np.array([words.T @ words, contexts.T @ contexts])
    maps = np.array([np.eye(problem.dim)] * 2)
    for _ in range(max(1, problem.dim // 3)):  # a round refreshes dim of about dim^2 / 2 directions
        rotation, triangle = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))
        maps = maps @ (rotation * np.sign(np.diag(triangle)))
        squares = ((grams @ maps) * maps).sum(axis=1)
        scales = np.exp(_log_scales(squares[0], squares[1], len(words) - len(contexts), rng))
        maps *= np.array([scales, 1 / scales])[:, None, :]
    moved = parameters.words.reshape(-1, problem.dim) @ maps[0]
    return Parameters(moved.reshape(parameters.words.shape), parameters.contexts @ maps[1])


def _log_scales(a: np.ndarray, b: np.ndarray, excess: int, rng: np.random.Generator) -> np.ndarray:
    """Return each axis's log scale u (dim,), after one Metropolis step from 0.

    The target density is exp(excess u - a e^2u / 2 - b e^-2u / 2), and the proposal is its Laplace approximation.
    """
    square = (excess + np.sqrt(excess**2 + 4 * a * b)) / (2 * a)
    mode = np.log(square) / 2
    precision = 2 * (a * square + b / square)
    noise = rng.standard_normal(len(a))
    u = mode + noise / np.sqrt(precision)
    density_gain = excess * u - (a * np.expm1(2 * u) + b * np.expm1(-2 * u)) / 2
    log_acceptance = density_gain + (noise**2 - precision * mode**2) / 2
    return u * (log_acceptance > -rng.standard_exponential(len(a)))  # a rejected proposal stays at 0


@kernel
def polya_gamma(counts: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of PG(count, score) for each entry, (entries,). A score that is not finite gives NaN.

    PG(n, z) is the sum over k of Gamma(n) / (2 pi^2 (k - 1/2)^2 + z^2 / 2). The first two terms are drawn as they are.
    The rest is an inverse Gaussian with the exact mean and variance, which is also the limit of the whole sum as z
    grows. So the cost does not grow with the count.
    """
    draws = np.empty(len(counts))
    for i, n in enumerate(counts):
        z = abs(scores[i])
        if z < 0.01:  # the closed forms cancel here
            mean = 1 / 4 - z**2 / 48 + z**4 / 480
            variance = 1 / 24 - z**2 / 120 + 17 * z**4 / 13440
        else:
            small = np.exp(-z)
            tanh = (1 - small) / (1 + small)
            mean = tanh / (2 * z)
            variance = (2 * tanh - z * (1 - tanh**2)) / (4 * z**3)
        head = 0.0
        for k in range(2 if z < _INVERSE_GAUSSIAN_FROM else 0):
            scale = 1 / (2 * np.pi**2 * (k + 0.5) ** 2 + z**2 / 2)
            head += scale * rng.standard_gamma(n)
            mean -= scale
            variance -= scale**2
        # Michael, Schucany and Haas (1976), in a form that does not cancel.
        half_square = rng.standard_normal() ** 2 * variance / (2 * n * mean**2)
        ratio = 1 + half_square + np.sqrt(half_square * (half_square + 2))
        draws[i] = head + n * mean * (ratio if rng.random() * (1 + ratio) < 1 else 1 / ratio)
    return draws
