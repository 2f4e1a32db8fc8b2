"""Hamiltonian Monte Carlo, by Pyro's No-U-Turn sampler."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pyro.infer import NUTS
from torch import Tensor

from socembed.engines.bilinear.chains import Plan, collect
from socembed.engines.bilinear.problem import Parameters, Problem
from socembed.engines.bilinear.symmetry import Start
from socembed.posterior.linear import LinearPosterior
from socembed.runtime.progress import Progress


def sample(
    problem: Problem, start: Start, plan: Plan, target_accept: float, rng: np.random.Generator, progress: Progress
) -> tuple[LinearPosterior, int]:
    """The draws, and the number of divergent transitions after warm-up."""
    potential, kernels = _Potential(problem, start), []

    def chain(own: np.random.Generator) -> Iterator[Parameters]:
        torch.default_generator.manual_seed(int(own.integers(2**63)))
        kernel = NUTS(potential_fn=lambda state: _Loss.apply(state["x"], potential), target_accept_prob=target_accept)
        kernels.append(kernel)
        kernel.initial_params = state = {"x": torch.from_numpy(potential.position(start.scattered(problem, own)))}
        kernel.setup(plan.warmup)
        while True:
            state = kernel.sample(state)
            yield problem.unflatten(potential.values(state["x"].detach().numpy()))

    with torch.random.fork_rng(devices=[]), torch.enable_grad():  # Pyro draws from torch's global generator
        posterior = collect(chain, start.mode, plan, rng, progress)
    return posterior, sum(len(kernel.diagnostics()["divergences"]) for kernel in kernels)


class _Potential:
    """The loss in the free parameters, each in units of its conditional SD, which shortens the warm-up."""

    def __init__(self, problem: Problem, start: Start) -> None:
        self._problem, self._mode, self._free = problem, start.mode.flatten(), np.flatnonzero(start.free)
        self._sd = problem.conditional_sd(start.mode)[self._free]

    def position(self, values: np.ndarray) -> np.ndarray:
        return values[self._free] / self._sd

    def values(self, position: np.ndarray) -> np.ndarray:
        values = self._mode.copy()
        values[self._free] = position * self._sd
        return values

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # a trial step in warm-up may overflow, and is then rejected
            loss, gradient = self._problem.loss_and_gradient(self.values(position))
            return loss, gradient[self._free] * self._sd


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, position: Tensor, potential: _Potential) -> Tensor:
        loss, ctx.gradient = potential(position.detach().numpy())
        return torch.tensor(loss, dtype=torch.float64)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor, None]:
        return outer[0] * torch.from_numpy(ctx.gradient), None
