"""`method="hmc"`."""

from dataclasses import dataclass

from socembed.errors import check_between
from socembed.models.bilinear.budget import Cost, Size
from socembed.models.bilinear.drawing import Chained
from socembed.models.bilinear.method import Run
from socembed.models.bilinear.problem import Problem
from socembed.models.bilinear.symmetry import Start
from socembed.models.posterior.linear import LinearPosterior

_GRADIENTS_PER_STEP = 64


@dataclass(frozen=True)
class Hmc(Chained):
    name = "hmc"
    label = "Hamiltonian Monte Carlo (NUTS)"
    cheaper = "method='gibbs' or 'map'"

    draws: int = 500
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("target_accept", self.target_accept, 0, 1)

    def cost(self, size: Size) -> Cost:
        return Cost(seconds=self.chains * self.asked.steps * _GRADIENTS_PER_STEP * size.gradient_seconds)

    def sample(self, run: Run, problem: Problem, start: Start) -> tuple[LinearPosterior, int]:
        from socembed.models.hmc.sampler import sample  # torch takes seconds to load

        return sample(problem, start, run.plan, self.target_accept, run.rng, run.task)
