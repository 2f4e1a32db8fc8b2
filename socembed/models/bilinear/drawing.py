"""What the methods that draw from the posterior share, and among those, the ones that run chains."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from socembed._compute.files import PathLike
from socembed.design.documents import Documents
from socembed.errors import check_choice, check_count, counted, listing
from socembed.models.bilinear.budget import Size
from socembed.models.bilinear.chains import Plan
from socembed.models.bilinear.method import Map, Run
from socembed.models.bilinear.mode import Mode
from socembed.models.bilinear.monitoring import monitored
from socembed.models.bilinear.problem import Problem
from socembed.models.bilinear.symmetry import Start, choose_anchors
from socembed.models.method import Task, Trained
from socembed.models.posterior.diagnostics import Diagnostics, chain_diagnostics
from socembed.models.posterior.linear import LinearPosterior

_FEWEST_DRAWS = 20
_INDEPENDENCE = (
    "The posterior treats word pairs as independent, and in text they are not, so intervals from its draws are too "
    "narrow. The default drift test does not: it takes its variance between clusters."
)


@dataclass(frozen=True)
class Drawing(Map):
    cheaper = "method='map'"

    draws: int = 1000
    identify: str = "align"
    max_draws_gb: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("draws", self.draws, 2)
        check_choice("identify", self.identify, ["align", "fix"])
        self.check_positive("max_draws_gb")

    def fit(self, documents: Documents, task: Task) -> Trained:
        trained = super().fit(documents, task)
        return replace(trained, notes=[*trained.notes, _INDEPENDENCE])

    @property
    def asked(self) -> Plan:
        return Plan(chains=1, warmup=0, kept=self.draws, thin=1)

    def plan(self, size: Size) -> tuple[Plan, str]:
        """The draws that were asked for, thinned to fit `max_draws_gb`."""
        asked = self.asked
        room = int(self.max_draws_gb / (4 * size.n_parameters / 1e9) / asked.chains)
        if room < min(_FEWEST_DRAWS, asked.kept):
            return asked, f"max_draws_gb={self.max_draws_gb:g} holds only {room} draws a chain"
        factor = -(-asked.kept // room)
        return replace(asked, kept=asked.kept // factor, thin=asked.thin * factor), ""

    def start(self, run: Run, problem: Problem, mode: Mode) -> Start:
        anchors = choose_anchors(problem, mode.parameters) if self.identify == "fix" else np.empty(0, int)
        run.task.progress.stage("Sampling", 97)
        return Start(mode.parameters, anchors)

    def described(self, run: Run, start: Start, posterior: LinearPosterior, checks: Diagnostics, how: str) -> Trained:
        """The result, with the summary's line on `how` the draws were made."""
        if self.identify == "fix":
            how += f"; fixed at the MAP: the context vectors of {listing(run.contexts.words[i] for i in start.anchors)}"
        notes = []
        if run.plan.kept < self.draws:
            notes = [
                f"Kept {run.plan.kept:,} of {self.draws:,} draws, to stay within max_draws_gb={self.max_draws_gb:g}."
            ]
        return Trained(run.embedding(posterior, checks), lines=[("Draws", how)], notes=notes)


@dataclass(frozen=True)
class Chained(Drawing):
    chains: int = 2
    warmup: int = 300
    thin: int = 1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_counts("chains", "thin")
        check_count("warmup", self.warmup, 0)

    @property
    def asked(self) -> Plan:
        return Plan(self.chains, self.warmup, self.draws, self.thin)

    @abstractmethod
    def sample(self, run: Run, problem: Problem, start: Start) -> tuple[LinearPosterior, int]:
        """The draws, and the number of divergent transitions after warm-up."""

    def estimate(self, run: Run, problem: Problem) -> Trained:
        plan, aligning = run.plan, self.identify == "align"
        start = self.start(run, problem, self.find_mode(run, problem, until=40, rough=aligning))
        posterior, divergences = self.sample(run, problem, start)
        traces = monitored(problem, posterior, (run.words.words, run.contexts.words), run.rng)
        how = f"{counted(plan.chains, 'chain')} of {counted(plan.kept, 'draw')}, after {plan.warmup:,} of warm-up"
        if plan.thin > 1:
            how += f", thinned by {plan.thin}"
        if aligning:
            posterior = posterior.aligned(*start.mode)
            how += "; aligned afterwards"
        return self.described(run, start, posterior, chain_diagnostics(traces, divergences), how)
