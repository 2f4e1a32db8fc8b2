"""`method="bbp"` and `method="bbp-paper"`."""

from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.errors import warn
from socembed.methods.task import Fitted, Task


def fit_text(task: Task, options: PaperOptions) -> Fitted:
    if isinstance(options, DeviationOptions):
        task.design.check_size(2 * 4 * task.corpus.vocabulary.size * task.dim)  # the deviations and Adagrad's sums

    # Imported late, since torch and Lightning take seconds to load.
    from socembed.engines.bbp.training import train
    from socembed.engines.trainer import resolve_device

    device = resolve_device(task.device)
    sizes = {"dim": task.dim, "window": task.window, "negatives": task.negatives, "seed": task.seed}
    trained = train(task.corpus.stream, task.design, options, **sizes, device=device, progress=task.progress)
    diagnostics = trained.convergence.diagnostics()
    if diagnostics.problem and options.epochs is None:  # someone who fixes the epochs has chosen where to stop
        warn(diagnostics.problem)
    return Fitted(trained.posterior, diagnostics, trained.neutral_contexts, str(device))
