"""`method="mfvi"`."""

from dataclasses import dataclass, replace

from socembed._compute.files import PathLike
from socembed.errors import counted
from socembed.models.bilinear.budget import Cost, Size
from socembed.models.bilinear.drawing import Drawing
from socembed.models.bilinear.method import Run
from socembed.models.bilinear.problem import Problem
from socembed.models.method import Trained
from socembed.models.posterior.convergence import noisy_loss_diagnostics


@dataclass(frozen=True)
class MeanField(Drawing):
    name = "mfvi"
    label = "mean-field variational inference"

    epochs: int = 600
    learning_rate: float = 0.05
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_counts("epochs")
        self.check_positive("learning_rate")

    def check_cpu(self, device: str) -> None:
        """It can train on a GPU too."""

    def cost(self, size: Size) -> Cost:
        return Cost(seconds=self.epochs * 2 * size.gradient_seconds)

    def estimate(self, run: Run, problem: Problem) -> Trained:
        from socembed.models.lightning.hardware import find_hardware  # torch takes seconds to load
        from socembed.models.mfvi.training import draw, train

        hardware = find_hardware(run.task.device)
        start = self.start(run, problem, self.find_mode(run, problem, until=40))
        gaussians, losses = train(problem, start, self.epochs, self.learning_rate, hardware, run.rng, run.task)
        posterior = draw(gaussians, run.plan.kept, run.rng)
        how = f"{counted(run.plan.kept, 'draw')} from independent Gaussians"
        trained = self.described(run, start, posterior, noisy_loss_diagnostics(losses), how)
        return replace(trained, device=str(hardware.device))
