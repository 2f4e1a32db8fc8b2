"""Train the model by stochastic gradients."""

import numpy as np
from threadpoolctl import threadpool_limits

from socembed.models.bbp.start import initial_posterior
from socembed.models.lightning.hardware import Hardware
from socembed.models.lightning.trainer import run_trainer
from socembed.models.method import Task
from socembed.models.posterior.convergence import scaled_losses
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.variational.batches import Blocks
from socembed.models.variational.likelihood import PlainLikelihood
from socembed.models.variational.module import BayesByBackprop, Settings
from socembed.models.variational.priors import ScaleMixture
from socembed.text.count_vectors import Factorization

_MAX_EPOCHS = 50


def train(
    blocks: Blocks,
    likelihood: PlainLikelihood,
    pmi: Factorization,
    init: str,
    prior: ScaleMixture,
    deviation_sd: float,
    learning_rate: float,
    epochs: int | None,
    hardware: Hardware,
    task: Task,
) -> tuple[GaussianPosterior, tuple[float, ...]]:
    """The posterior, and the loss per word pair in each epoch."""
    n_pairs = float(blocks.counts.row_totals.sum())
    settings = Settings(prior, deviation_sd, learning_rate, int(blocks.rng.integers(2**63)), n_pairs)
    start = initial_posterior(blocks, pmi, init, prior, deviation_sd)
    module = BayesByBackprop(start, blocks.design, likelihood, settings)

    task.progress.stage("Training", 75 if blocks.with_deviations else 100)
    # An epoch over a small corpus is cheap and makes few updates, so it gets more of them.
    fewest = epochs or int(np.clip(np.ceil(1e8 / n_pairs), 3, 8))
    with threadpool_limits(1, user_api="blas"):  # a step has a thread per core already
        run_trainer(module, blocks, (fewest, epochs or _MAX_EPOCHS), hardware, task.progress, task.checkpoint)
    return module.posterior(), scaled_losses(module.epoch_losses, n_pairs, learning_rate)
