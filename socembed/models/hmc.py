"""`method="hmc"`: Hamiltonian Monte Carlo, by Pyro's No-U-Turn sampler."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from socembed.errors import check_between, from_extra
from socembed.models.bilinear import Problem, Start
from socembed.models.method import Trained
from socembed.models.posterior_methods import Cost, MarkovChains, Run, Sampler, Size, State

_GRADIENTS_PER_STEP = 64
_PYRO = threading.Lock()  # Pyro draws from torch's global generator, so fits in several threads take turns


@dataclass(frozen=True)
class Hmc(MarkovChains):
    name = "hmc"
    label = "Hamiltonian Monte Carlo (NUTS)"
    cheaper = "method='gibbs' or 'map'"

    draws: int = 500
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("target_accept", self.target_accept, 0, 1)

    def estimate(self, run: Run, problem: Problem) -> Trained:
        _pyro()  # its absence is better reported before the search for the mode
        return super().estimate(run, problem)

    def cost(self, size: Size) -> Cost:
        return Cost(seconds=self.chains * self.asked.steps * _GRADIENTS_PER_STEP * size.gradient_seconds)

    def sampler(self, problem: Problem, start: Start) -> Sampler:
        def begin(rng: np.random.Generator) -> State:
            """Return a chain's state after warm-up, with the tuned step size and scale `sd` of each parameter.

            Pyro does not expose its tuning state, so the whole warm-up runs at once.
            """
            state = {"values": start.scattered(problem, rng), "sd": problem.conditional_sd(start.mode)}
            nuts, values = _transitions(problem, start, state, rng, self.warmup, target_accept_prob=self.target_accept)
            (variances,) = nuts.inverse_mass_matrix.values()
            state["sd"][start.free] *= np.sqrt(variances.numpy())
            return {"values": values, "sd": state["sd"], "step_size": float(nuts.step_size), "divergences": 0}

        def step(state: State, rng: np.random.Generator) -> State:
            """Return the state after one transition, with the tuning held fixed."""
            fixed = {"step_size": state["step_size"], "adapt_step_size": False, "adapt_mass_matrix": False}
            nuts, values = _transitions(problem, start, state, rng, None, **fixed)
            divergences = state["divergences"] + len(nuts.diagnostics()["divergences"])
            return state | {"values": values, "divergences": divergences}

        return Sampler(begin, step, begins_warm=True)


def _transitions(
    problem: Problem, start: Start, state: State, rng: np.random.Generator, warmup: int | None, **settings: Any
) -> tuple[Any, np.ndarray]:
    """Return Pyro's kernel and the flattened parameters, after `warmup` transitions that tune it, or else after one."""
    import torch  # it takes seconds to load

    free = np.flatnonzero(start.free)

    def moved(position: torch.Tensor) -> np.ndarray:
        """Return all parameters, after the free ones have moved from the state by `position` times their scale."""
        values = state["values"].copy()
        values[free] += position.detach().numpy() * state["sd"][free]
        return values

    def potential(point: dict[str, torch.Tensor]) -> torch.Tensor:
        """Return the negative log posterior, plus a term that is zero and hands its gradient to autograd."""
        with np.errstate(all="ignore"):  # a trial step in warm-up may overflow, and is then rejected
            loss, gradient = problem.loss_and_gradient(moved(point["x"]))
            return float(loss) + (point["x"] - point["x"].detach()) @ torch.from_numpy((gradient * state["sd"])[free])

    nuts = _pyro().NUTS(potential_fn=potential, **settings)
    nuts.initial_params = point = {"x": torch.zeros(len(free), dtype=torch.float64)}
    with _PYRO, torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        nuts.setup(warmup or 0)
        for _ in range(1 if warmup is None else warmup):
            point = nuts.sample(point)
    return nuts, moved(point["x"])


def _pyro() -> Any:
    return from_extra("pyro", "hmc", "method='hmc'").infer
