"""Fit the model: count, start, train, finish."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from socembed.corpus.pairs import PairCounts
from socembed.corpus.stream import TokenStream
from socembed.design.cells import Design
from socembed.design.hypotheses import with_intercept
from socembed.engines.bbp.finishing import BASE_SCALE, finish_deviations
from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.engines.bbp.start import initial_posterior
from socembed.engines.counting import count_and_factorize
from socembed.engines.hardware import Hardware
from socembed.engines.likelihood import PlainLikelihood, TunedLikelihood
from socembed.engines.negatives import NegativeSampler
from socembed.engines.priors import ScaleMixture
from socembed.engines.trainer import run_trainer
from socembed.engines.variational.batches import Blocks
from socembed.engines.variational.module import BayesByBackprop, Settings
from socembed.errors import InputError
from socembed.posterior.convergence import Convergence
from socembed.posterior.gaussian import GaussianPosterior
from socembed.runtime.checkpoint import Checkpoint
from socembed.runtime.progress import Progress

_MAX_EPOCHS = 50


@dataclass(frozen=True)
class Trained:
    """`neutral_contexts` are the warm start's context vectors, which never saw the covariates."""

    posterior: GaussianPosterior
    convergence: Convergence
    neutral_contexts: np.ndarray


def train(
    stream: TokenStream,
    design: Design,
    options: PaperOptions,
    *,
    dim: int,
    window: int,
    negatives: int,
    seed: int,
    hardware: Hardware,
    progress: Progress,
    checkpoint: Checkpoint,
) -> Trained:
    """Fit `bbp-paper`, or `bbp` if `options` are those of the model with deviations."""
    rng = np.random.default_rng(seed)
    cells = design.coarse_cells.of_document
    counts, pmi = count_and_factorize(stream, cells, options.subsample, window, dim, rng, progress)
    blocks = build_blocks(counts, design.coarse_cells.matrix, stream.counts, options, negatives, rng)
    fixed_scale = options.deviation_sd if isinstance(options, DeviationOptions) else None
    prior = ScaleMixture(options.prior_weight, options.prior_sd_wide, options.prior_sd_narrow)
    n_pairs = float(counts.row_totals.sum())
    settings = Settings(prior, fixed_scale or BASE_SCALE, options.learning_rate, int(rng.integers(2**63)), n_pairs)
    start = initial_posterior(blocks, pmi, options.init, prior, settings.deviation_sd)
    likelihood = TunedLikelihood(counts) if hardware.device.type == "cpu" else PlainLikelihood(counts)
    module = BayesByBackprop(start, blocks.design, likelihood, settings)

    progress.stage("Training", 75 if blocks.with_deviations else 100)
    # An epoch over a small corpus is cheap and makes few updates, so it gets more of them.
    fewest = options.epochs or int(np.clip(np.ceil(1e8 / n_pairs), 3, 8))
    with threadpool_limits(1, user_api="blas"):  # a step has a thread per core already
        run_trainer(module, blocks, (fewest, options.epochs or _MAX_EPOCHS), hardware, progress, checkpoint)
    if not np.isfinite(module.epoch_losses).all():
        raise InputError(f"Training diverged with learning_rate={options.learning_rate}. Lower it.")
    posterior, losses = module.posterior(), tuple(loss / n_pairs for loss in module.epoch_losses)
    del module

    settled = None
    if blocks.with_deviations:
        progress.stage("Word deviations", 100)
        blocks = replace(blocks, rng=rng.spawn(1)[0])  # the same whether training drew from `rng` here or in a worker
        settled = finish_deviations(posterior, blocks, design.column_terms, fixed_scale, progress)
    return Trained(posterior, Convergence(losses, settled), pmi.contexts)


def build_blocks(
    counts: PairCounts,
    cell_rows: np.ndarray,
    word_counts: np.ndarray,
    options: PaperOptions,
    negatives: int,
    rng: np.random.Generator,
) -> Blocks:
    """The training data, with the negatives and the weights of the KL terms that the options ask for."""
    is_default_model = isinstance(options, DeviationOptions)
    if options.kl == "example":
        rate = options.kl_batch_size / counts.row_totals.sum()
        row_kl, context_kl = rate * counts.row_totals, rate * counts.word_totals
    elif is_default_model:  # a word's rows share one vector, and so one prior
        row_kl, context_kl = counts.row_totals / counts.word_totals[counts.word], np.ones(counts.n_words)
    else:  # the paper puts the prior on every conditional vector
        row_kl, context_kl = np.ones(counts.n_rows), np.ones(counts.n_words)
    per_pair = negatives if options.negative_reduction == "sum" else 1
    sampler = NegativeSampler.from_counts(word_counts, options.negative_power, per_pair)
    with_deviations = is_default_model and cell_rows.shape[1] > 0
    return Blocks(counts, with_intercept(cell_rows), sampler, row_kl, context_kl, with_deviations, rng)
