"""Mean-field variational inference: Bayes-by-Backprop with the poster's Gaussian prior and no network."""

import numpy as np

from socembed.models.bilinear.problem import Problem
from socembed.models.bilinear.symmetry import Start
from socembed.models.lightning.hardware import Hardware
from socembed.models.lightning.trainer import run_trainer
from socembed.models.method import Task
from socembed.models.negatives import NegativeSampler
from socembed.models.posterior.convergence import scaled_losses
from socembed.models.posterior.gaussian import Deviations, GaussianPosterior
from socembed.models.posterior.linear import LinearPosterior
from socembed.models.variational.batches import Blocks
from socembed.models.variational.likelihood import LabelledLikelihood
from socembed.models.variational.module import BayesByBackprop, Settings
from socembed.models.variational.priors import ScaleMixture

_ENTRIES_PER_STEP = 500_000
_FIXED_SD = 1e-12


def train(
    problem: Problem,
    start: Start,
    epochs: int,
    learning_rate: float,
    hardware: Hardware,
    rng: np.random.Generator,
    task: Task,
) -> tuple[GaussianPosterior, tuple[float, ...]]:
    """Return the fitted Gaussians, and the negative variational bound per observation in each epoch."""
    pairs, counts = problem.pairs, problem.pairs.counts
    with_deviations = problem.design.shape[1] > 1
    # A word's rows share one vector, and so one prior.
    row_kl = counts.row_totals / counts.word_totals[counts.word]
    n_steps = len(pairs.trials) // _ENTRIES_PER_STEP + 1
    no_negatives = NegativeSampler(np.empty(0))  # they are among the pairs
    covariates = problem.design * (np.arange(problem.design.shape[1]) > 0)  # the word's own vector is the intercept
    blocks = Blocks(counts, covariates, no_negatives, row_kl, np.ones(pairs.n_contexts), with_deviations, rng, n_steps)
    prior = ScaleMixture(0.5, problem.context_sd, problem.context_sd)
    seed = int(rng.integers(2**63))
    settings = Settings(prior, problem.word_sd[-1], learning_rate, seed, network=False, fixed_contexts=start.anchors)
    likelihood = LabelledLikelihood(counts, pairs.successes)
    module = BayesByBackprop(_initial(problem, start), problem.design, likelihood, settings)
    run_trainer(module, blocks, (epochs, epochs), hardware, task.progress, task.checkpoint)
    return module.posterior(), scaled_losses(module.epoch_losses, pairs.trials.sum(), learning_rate)


def _initial(problem: Problem, start: Start) -> GaussianPosterior:
    """Return Gaussians at the MAP estimate, with its conditional SDs. The intercept's deviations are unused."""
    mode, sd = start.mode, problem.unflatten(problem.conditional_sd(start.mode))
    sd.contexts[start.anchors] = _FIXED_SD
    deviations = None
    if problem.design.shape[1] > 1:
        deviations = Deviations(mode.words.copy(), np.mean(sd.words**-2, axis=2) ** -0.5)
    shifts = np.zeros(mode.words.shape[1:])
    return GaussianPosterior(mode.words[:, 0], shifts, sd.words[:, 0], mode.contexts, sd.contexts, deviations)


def draw(fitted: GaussianPosterior, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return `n_draws` independent draws from the fitted Gaussians, as one chain."""
    mean, sd = fitted.word_input[:, None], fitted.word_sd[:, None]
    if (deviations := fitted.deviations) is not None:
        mean = np.hstack([mean, deviations.mean[:, 1:]])
        sd = np.hstack([sd, np.broadcast_to(deviations.sd[:, 1:, None], mean[:, 1:].shape)])
    sides = []
    for centre, spread in ((mean, sd), (fitted.context_mean, fitted.context_sd)):
        sides.append(rng.standard_normal((1, n_draws, *centre.shape), np.float32))
        sides[-1] *= spread
        sides[-1] += centre
    return LinearPosterior(sides[0], sides[1])
