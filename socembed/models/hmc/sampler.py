"""Hamiltonian Monte Carlo, by Pyro's No-U-Turn sampler."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from pyro.infer import NUTS
from torch import Tensor

from socembed.models.bilinear.chains import Plan, State, collect
from socembed.models.bilinear.problem import Problem
from socembed.models.bilinear.symmetry import Start
from socembed.models.method import Task
from socembed.models.posterior.linear import LinearPosterior

_PYRO = threading.Lock()  # Pyro draws from torch's global generator, so fits in several threads take turns


def sample(
    problem: Problem, start: Start, plan: Plan, target_accept: float, rng: np.random.Generator, task: Task
) -> tuple[LinearPosterior, int]:
    """Return the draws, and the number of divergent transitions after warm-up."""
    sampler = _Nuts(problem, start, plan.warmup, target_accept)
    posterior, states = collect(sampler, problem, replace(plan, warmup=0), rng, task)
    return posterior, sum(state["divergences"] for state in states)


@dataclass(frozen=True)
class _Nuts:
    """The `Sampler` for NUTS. Pyro does not expose its tuning state, so `begin` runs the whole warm-up at once."""

    problem: Problem
    start: Start
    warmup: int
    target_accept: float

    def begin(self, rng: np.random.Generator) -> State:
        """Return a chain's state after warm-up, with the tuned step size and scale `sd` of each parameter."""
        values, sd = self.start.scattered(self.problem, rng), self.problem.conditional_sd(self.start.mode)
        kernel, values = self._run(values, sd, self.warmup, rng, self.warmup, target_accept_prob=self.target_accept)
        (variances,) = kernel.inverse_mass_matrix.values()
        sd[self.start.free] *= np.sqrt(variances.numpy())
        return {"values": values, "sd": sd, "step_size": float(kernel.step_size), "divergences": 0}

    def step(self, state: State, rng: np.random.Generator) -> State:
        """Return the state after one transition, with the tuning held fixed."""
        fixed = {"step_size": state["step_size"], "adapt_step_size": False, "adapt_mass_matrix": False}
        kernel, values = self._run(state["values"], state["sd"], 1, rng, warmup=0, **fixed)
        divergences = state["divergences"] + len(kernel.diagnostics()["divergences"])
        return state | {"values": values, "divergences": divergences}

    def _run(
        self, values: np.ndarray, sd: np.ndarray, steps: int, rng: np.random.Generator, warmup: int, **settings: Any
    ) -> tuple[NUTS, np.ndarray]:
        """Return Pyro's kernel and the flattened parameters, after `steps` transitions from `values`."""
        free = np.flatnonzero(self.start.free)

        def moved(position: np.ndarray) -> np.ndarray:
            """All parameters, after the free ones have moved from `values` by `position` times their `sd`."""
            result = values.copy()
            result[free] += position * sd[free]
            return result

        def potential(position: np.ndarray) -> tuple[float, np.ndarray]:
            """The negative log posterior, and its gradient for `position`."""
            with np.errstate(all="ignore"):  # a trial step in warm-up may overflow, and is then rejected
                loss, gradient = self.problem.loss_and_gradient(moved(position))
                return loss, (gradient * sd)[free]

        kernel = NUTS(potential_fn=lambda point: _Loss.apply(point["x"], potential), **settings)
        kernel.initial_params = point = {"x": torch.zeros(len(free), dtype=torch.float64)}
        with _PYRO, torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            kernel.setup(warmup)
            for _ in range(steps):
                point = kernel.sample(point)
        return kernel, moved(point["x"].detach().numpy())


class _Loss(torch.autograd.Function):
    """Hands a loss and its gradient, both computed in NumPy, to autograd."""

    @staticmethod
    def forward(ctx: Any, position: Tensor, potential: Callable[[np.ndarray], tuple[float, np.ndarray]]) -> Tensor:
        loss, ctx.gradient = potential(position.detach().numpy())
        return torch.tensor(loss, dtype=torch.float64)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor, None]:
        return outer[0] * torch.from_numpy(ctx.gradient), None
