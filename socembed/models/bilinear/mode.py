"""The maximum a posteriori (MAP) estimate."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from socembed._compute.progress import Progress
from socembed.errors import counted
from socembed.models.bilinear.problem import Parameters, Problem
from socembed.models.bilinear.symmetry import balance
from socembed.models.posterior.diagnostics import Diagnostics, loss_diagnostics

_STEPS_PER_ROUND = 40
MAX_ROUNDS = 40
_TOLERANCE = 1e-4  # root mean square gradient, in conditional posterior SDs
_GOOD_ENOUGH = 1e-2


@dataclass(frozen=True)
class Mode:
    """The MAP estimate, and how the search for it went.

    `losses` has the negative log posterior per observation after each round. `gradient` is the last gradient's root
    mean square, in conditional posterior SDs.
    """

    parameters: Parameters
    losses: tuple[float, ...]
    gradient: float

    def diagnostics(self) -> Diagnostics:
        problem = "The search for the MAP estimate did not converge. Lower dim or prior_sd."
        details = f"{counted(len(self.losses), 'round')} of L-BFGS, scaled gradient {self.gradient:.1g}"
        return loss_diagnostics(self.losses, "round", details, "" if self.gradient < _GOOD_ENOUGH else problem)


def find_mode(problem: Problem, rng: np.random.Generator, progress: Progress, rough: bool = False) -> Mode:
    """Return the MAP estimate, found from a random start. With `rough`, the search stops early.

    L-BFGS runs in rounds. Each round rescales the parameters by their curvature, and ends by balancing the words
    against the contexts.
    """
    tolerance = 10 * _GOOD_ENOUGH if rough else _TOLERANCE
    values = rng.standard_normal(len(problem.prior_precision)) / np.sqrt(problem.prior_precision) / 2
    parameters, losses = problem.unflatten(values), []
    for done in range(MAX_ROUNDS):
        sd = problem.conditional_sd(parameters)
        options = {"maxiter": _STEPS_PER_ROUND, "ftol": 0, "gtol": tolerance, "maxcor": 6}
        scaled = parameters.flatten() / sd
        found = optimize.minimize(_scaled, scaled, (problem, sd), method="L-BFGS-B", jac=True, options=options)
        parameters, gradient = balance(problem, problem.unflatten(found.x * sd)), float(np.sqrt(np.mean(found.jac**2)))
        losses.append(float(found.fun / problem.pairs.trials.sum()))
        progress.advance(1 - 0.8 ** (done + 1))
        if gradient < tolerance:
            break
    return Mode(parameters, tuple(losses), gradient)


def _scaled(values: np.ndarray, problem: Problem, sd: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the loss and its gradient for flattened parameters that are measured in units of `sd`."""
    loss, gradient = problem.loss_and_gradient(values * sd)
    return loss, gradient * sd
