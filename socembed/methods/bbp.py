"""`method="bbp"` and `method="bbp-paper"`."""

import numpy as np

from socembed.corpus.stream import expected_pairs
from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.errors import warn
from socembed.methods.task import Fitted, Task
from socembed.runtime.large import ON_DISK_FROM

_SMALL_CORPUS = 200_000  # tokens; docs/benchmarks.md has the measurement


def fit_text(task: Task, options: PaperOptions) -> Fitted:
    stream, table = task.corpus.stream, 4.0 * task.corpus.vocabulary.size * task.dim
    pairs = expected_pairs(stream.counts, options.subsample, task.window)
    n_entries = np.minimum(pairs, len(task.design.coarse_cells.sizes) * stream.n_words).sum()
    # A column has its deviations and Adagrad's sums. Beside them are a step's tensors, and the counts and tokens,
    # which go to disk when they are large.
    text_bytes = min(12 * n_entries + 40 * len(stream.ids), 8 * ON_DISK_FROM)
    task.design.check_size(2 * table * isinstance(options, DeviationOptions), text_bytes + 30 * table)

    # Imported late, since torch and Lightning take seconds to load.
    from socembed.engines.bbp.training import train
    from socembed.engines.hardware import find_hardware

    hardware = find_hardware(task.device, options.devices, options.num_nodes)
    notes = []
    if (n_tokens := len(task.corpus.tokens.ids)) < _SMALL_CORPUS:
        notes.append(
            f"With {n_tokens:,} tokens the corpus is too small to learn useful vectors from: that takes at least "
            f"{_SMALL_CORPUS:,}. The drift test stays valid, but method='alc' with pretrained vectors= does better."
        )
        warn(notes[-1])
    sizes = {"dim": task.dim, "window": task.window, "negatives": task.negatives, "seed": task.seed}
    trained = train(
        task.corpus.stream,
        task.design,
        options,
        **sizes,
        hardware=hardware,
        progress=task.progress,
        checkpoint=task.checkpoint,
    )
    diagnostics = trained.convergence.diagnostics()
    if diagnostics.problem and options.epochs is None:  # someone who fixes the epochs has chosen where to stop
        warn(diagnostics.problem)
    return Fitted(trained.posterior, diagnostics, trained.neutral_contexts, str(hardware.device), notes=notes)
