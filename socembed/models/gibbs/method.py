"""`method="gibbs"`."""

from dataclasses import dataclass

from socembed.models.bilinear.budget import Cost, Size
from socembed.models.bilinear.chains import collect
from socembed.models.bilinear.drawing import Chained
from socembed.models.bilinear.method import Run
from socembed.models.bilinear.problem import Problem
from socembed.models.bilinear.symmetry import Start
from socembed.models.gibbs.sampler import GibbsSampler
from socembed.models.posterior.linear import LinearPosterior

_THREADS_FROM = 5000  # entries; below that, a sweep is mostly Python


@dataclass(frozen=True)
class Gibbs(Chained):
    name = "gibbs"
    label = "Gibbs sampling with Polya-Gamma augmentation"

    def cost(self, size: Size) -> Cost:
        sweeps = -(-self.chains // 2) * self.asked.steps  # two chains at a time
        memory = self.chains * (40 * size.n_entries + size.blocks.memory)
        return Cost(memory, sweeps * (size.blocks.seconds + 2 * size.gradient_seconds))

    def sample(self, run: Run, problem: Problem, start: Start) -> tuple[LinearPosterior, int]:
        threads = len(problem.pairs.trials) >= _THREADS_FROM
        return collect(GibbsSampler(problem, start), problem, run.plan, run.rng, run.task, threads)[0], 0
