"""`method="mfvi"`: mean-field variational inference, as Bayes-by-Backprop with a Gaussian prior and no network."""

from dataclasses import dataclass, replace

import numpy as np

from socembed._compute.files import PathLike
from socembed.errors import counted
from socembed.models.bilinear import Problem, Start
from socembed.models.diagnostics import noisy_loss_diagnostics, scaled_losses
from socembed.models.embedding import Deviations, GaussianPosterior, LinearPosterior
from socembed.models.method import Trained
from socembed.models.pairs import NegativeSampler
from socembed.models.posterior_methods import Cost, Run, Sampling, Size

_ENTRIES_PER_STEP = 500_000
_FIXED_SD = 1e-12


@dataclass(frozen=True)
class MeanField(Sampling):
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
        from socembed.models import tensors, trainer, variational  # torch takes seconds to load

        hardware = trainer.find_hardware(run.task.device)
        start, _ = self.start(run, problem, until=40)
        pairs, counts = problem.pairs, problem.pairs.counts
        blocks = variational.Blocks(
            counts,
            problem.design * (np.arange(run.size.n_columns) > 0),  # the word's vector itself is the intercept
            NegativeSampler(np.empty(0)),  # the negatives are among the pairs
            row_kl=counts.row_totals / counts.word_totals[counts.word],  # a word's rows share one vector and prior
            context_kl=np.ones(pairs.n_contexts),
            with_deviations=run.size.n_columns > 1,
            rng=run.rng,
            min_steps=len(pairs.trials) // _ENTRIES_PER_STEP + 1,
            failures=pairs.trials - pairs.successes,
        )
        prior = variational.ScaleMixture(0.5, problem.context_sd, problem.context_sd)
        seed = int(run.rng.integers(2**63))
        settings = variational.Settings(prior, problem.word_sd[-1], self.learning_rate, seed, False, start.anchors)
        module = variational.BayesByBackprop(_initial(problem, start), blocks, settings)
        with tensors.one_thread_each():
            trainer.run_trainer(module, self.epochs, self.epochs, hardware, run.task)

        diagnostics = noisy_loss_diagnostics(scaled_losses(module.epoch_losses, pairs.trials.sum(), self.learning_rate))
        how = f"{counted(run.plan.kept, 'draw')} from independent Gaussians"
        trained = self.described(run, start, _draw(module.posterior(), run.plan.kept, run.rng), diagnostics, how)
        return replace(trained, device=str(hardware.device))


def _initial(problem: Problem, start: Start) -> GaussianPosterior:
    """Return Gaussians at the MAP estimate, with its conditional SDs. The intercept's deviations are unused."""
    mode = start.mode
    sd = problem.unflatten(problem.conditional_sd(mode))
    sd.contexts[start.anchors] = _FIXED_SD
    deviations = None
    if problem.design.shape[1] > 1:
        deviations = Deviations(mode.words.copy(), np.mean(sd.words**-2, axis=2) ** -0.5)
    shifts = np.zeros(mode.words.shape[1:])
    return GaussianPosterior(mode.words[:, 0], shifts, sd.words[:, 0], mode.contexts, sd.contexts, deviations)


def _draw(fitted: GaussianPosterior, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return `n_draws` independent draws from the fitted Gaussians, as one chain."""
    mean, sd = fitted.word_input[:, None], fitted.word_sd[:, None]
    if (deviations := fitted.deviations) is not None:
        mean = np.hstack([mean, deviations.mean[:, 1:]])
        sd = np.hstack([sd, np.broadcast_to(deviations.sd[:, 1:, None], mean[:, 1:].shape)])
    sides = []
    for centre, scale in ((mean, sd), (fitted.context_mean, fitted.context_sd)):
        sides.append(rng.standard_normal((1, n_draws, *centre.shape), np.float32))
        sides[-1] *= scale
        sides[-1] += centre
    return LinearPosterior(sides[0], sides[1])
