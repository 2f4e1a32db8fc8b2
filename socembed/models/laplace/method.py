"""`method="laplace"`."""

from dataclasses import dataclass, replace

from socembed._compute.memory import memory_limit
from socembed.errors import check_choice, counted
from socembed.models.bilinear.budget import MATRIX_FLOPS, Cost, Size
from socembed.models.bilinear.drawing import Drawing
from socembed.models.bilinear.method import Run
from socembed.models.bilinear.problem import Problem
from socembed.models.laplace.hessian import sample_blocks, sample_full
from socembed.models.method import Trained

_FULL_HESSIAN_UP_TO = 12_000  # parameters: about 1 GB, and seconds to factorise
_BY_BLOCKS = "The block approximation ignores how words and contexts covary, so it understates uncertainty."


@dataclass(frozen=True)
class Laplace(Drawing):
    name = "laplace"
    label = "Laplace approximation"

    hessian: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("hessian", self.hessian, ["auto", "full", "block"])

    def cost(self, size: Size) -> Cost:
        n = size.n_parameters
        return Cost(16 * n**2 + 24 * n * self.draws, n**3 / 3 / MATRIX_FLOPS) if self._is_full(size) else size.blocks

    def estimate(self, run: Run, problem: Problem) -> Trained:
        mode = self.find_mode(run, problem, until=90)
        start, is_full = self.start(run, problem, mode), self._is_full(run.size)
        sample, source = (sample_full, "the full") if is_full else (sample_blocks, "a block approximation of the")
        how = f"{counted(run.plan.kept, 'draw')} from {source} Hessian"
        trained = self.described(run, start, sample(problem, start, run.plan.kept, run.rng), mode.diagnostics(), how)
        return trained if is_full else replace(trained, notes=[_BY_BLOCKS, *trained.notes])

    def _is_full(self, size: Size) -> bool:
        fits = size.n_parameters <= _FULL_HESSIAN_UP_TO and 48 * size.n_parameters**2 < memory_limit()
        return self.hessian == "full" or (self.hessian == "auto" and fits)
