"""Find the MAP estimate."""

import numpy as np

from socembed.corpus.stream import TokenStream, subsample
from socembed.engines.dbe.batches import Batches
from socembed.engines.dbe.module import DynamicBernoulli
from socembed.engines.dbe.options import DbeOptions
from socembed.engines.hardware import Hardware
from socembed.engines.negatives import NegativeSampler
from socembed.engines.trainer import run_trainer
from socembed.engines.warm_start import Factorization
from socembed.errors import InputError
from socembed.runtime.checkpoint import Checkpoint
from socembed.runtime.progress import Progress

_STEPS, _FEWEST_EPOCHS = 320, 4


def train(
    stream: TokenStream,
    document_levels: np.ndarray,
    gaps: np.ndarray,
    pmi: Factorization,
    options: DbeOptions,
    *,
    window: int,
    negatives: int,
    hardware: Hardware,
    rng: np.random.Generator,
    progress: Progress,
    checkpoint: Checkpoint,
) -> tuple[np.ndarray, tuple[float, ...]]:
    """Word vectors of shape (levels, words, dim), and the loss per token in each epoch."""
    thinned = stream if options.subsample is None else subsample(stream, options.subsample, rng)
    batches = Batches(
        thinned, document_levels, window, NegativeSampler.from_counts(stream.counts, 0.75, negatives), rng
    )
    if len(batches) == 0:
        raise InputError("Subsampling leaves no document with two words. Pass subsample=None, or add text.")
    # The last dimension starts as the odds of a word against its negatives, shared out among the contexts.
    offset, ones = np.sqrt(np.log(negatives + 1) / (2 * window)), np.ones((stream.n_words, 1))
    words, contexts = np.hstack([pmi.words, -offset * ones]), np.hstack([pmi.contexts / window, offset * ones])
    module = DynamicBernoulli(words, contexts + rng.normal(0, 0.001, words.shape), gaps, options)
    epochs = options.epochs or max(_FEWEST_EPOCHS, -(-_STEPS // len(batches)))
    progress.stage("Training", 100)
    run_trainer(module, batches, (epochs, epochs), hardware, progress, checkpoint)
    if not np.isfinite(module.epoch_losses).all():
        raise InputError(f"Training diverged with learning_rate={options.learning_rate}. Lower it.")
    return module.vectors().detach().cpu().numpy(), tuple(loss / len(thinned.ids) for loss in module.epoch_losses)
