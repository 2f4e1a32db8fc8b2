"""`method="bbp"` and `method="bbp-paper"`."""

import numpy as np

from socembed.corpus.stream import expected_pairs
from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.errors import warn
from socembed.methods.task import Fitted, Task


def fit_text(task: Task, options: PaperOptions) -> Fitted:
    stream, table = task.corpus.stream, 4.0 * task.corpus.vocabulary.size * task.dim
    pairs = expected_pairs(stream.counts, options.subsample, task.window)
    n_entries = np.minimum(pairs, len(task.design.coarse_cells.sizes) * stream.n_words).sum()
    # A column has its deviations and Adagrad's sums. Beside them are the counts, the tokens and a step's tensors.
    task.design.check_size(
        2 * table * isinstance(options, DeviationOptions), 12 * n_entries + 40 * len(stream.ids) + 30 * table
    )

    # Imported late, since torch and Lightning take seconds to load.
    from socembed.engines.bbp.training import train
    from socembed.engines.trainer import resolve_device

    device = resolve_device(task.device)
    sizes = {"dim": task.dim, "window": task.window, "negatives": task.negatives, "seed": task.seed}
    trained = train(
        task.corpus.stream,
        task.design,
        options,
        **sizes,
        device=device,
        progress=task.progress,
        checkpoint=task.checkpoint,
    )
    diagnostics = trained.convergence.diagnostics()
    if diagnostics.problem and options.epochs is None:  # someone who fixes the epochs has chosen where to stop
        warn(diagnostics.problem)
    return Fitted(trained.posterior, diagnostics, trained.neutral_contexts, str(device))
