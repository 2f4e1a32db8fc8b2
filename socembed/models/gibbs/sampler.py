"""A sweep draws the Polya-Gamma weights, then all words, then all contexts."""

import numpy as np

from socembed.models.bilinear.chains import State
from socembed.models.bilinear.problem import Parameters, Problem
from socembed.models.bilinear.regressions import Regressions
from socembed.models.bilinear.symmetry import Start, move_along_symmetry
from socembed.models.gibbs.polya_gamma import polya_gamma


class GibbsSampler:
    """The `Sampler` whose step is one sweep."""

    def __init__(self, problem: Problem, start: Start) -> None:
        self._problem, self._start = problem, start
        self._sweep = Sweep(problem, start.anchors)

    def begin(self, rng: np.random.Generator) -> State:
        return {"values": self._start.scattered(self._problem, rng)}

    def step(self, state: State, rng: np.random.Generator) -> State:
        return {"values": self._sweep(self._problem.unflatten(state["values"]), rng).flatten()}


class Sweep:
    """Given weights omega, each count's likelihood is Gaussian in its log odds: exp(kappa s - omega s^2 / 2)."""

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
        words = _draw(problem.word_side, omega, state.contexts, problem.sum_by_word(self._kappa @ state.contexts), rng)
        vectors = problem.row_vectors(words)
        contexts = _draw(problem.context_side, omega, vectors, self._kappa_by_context @ vectors, rng)
        if len(self._anchors) == 0:
            return move_along_symmetry(problem, Parameters(words, contexts), rng)
        contexts[self._anchors] = state.contexts[self._anchors]
        return Parameters(words, contexts)


def _draw(
    side: Regressions, omega: np.ndarray, table: np.ndarray, linear: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a draw from N(P^-1 linear, P^-1) for each word, in the shape of `linear`.

    P is the word's precision, given the weights `omega` (entries,) and the other side's vectors `table`.
    """
    drawn = linear.reshape(len(linear), -1, 1).copy()
    for batch, precision in side.precisions(omega, table):
        noise = np.linalg.cholesky(precision) @ rng.standard_normal(drawn[batch].shape)
        drawn[batch] = np.linalg.solve(precision, drawn[batch] + noise)
    return drawn.reshape(linear.shape)
