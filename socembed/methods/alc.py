"""`method="alc"`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socembed.corpus.neighborhoods import Neighborhoods
from socembed.corpus.pretrained import pretrained_table
from socembed.engines.alc import estimate_transform, regress
from socembed.errors import InputError, counted, listing, warn
from socembed.methods.task import Fitted, Task, require_cpu
from socembed.posterior.diagnostics import loss_diagnostics
from socembed.posterior.linear import LinearPosterior

_LOW_COVERAGE = 0.5


@dataclass(frozen=True)
class AlcOptions:
    vectors: Any = None
    transform: Any = None


def fit_text(task: Task, options: AlcOptions) -> Fitted:
    require_cpu("alc", task.device)
    corpus, vocabulary = replace(task.corpus, keep_places=True), task.corpus.vocabulary
    task.progress.stage("Reading vectors", 50)
    table = pretrained_table(options.vectors, vocabulary)
    dim, stream = table.shape[1], corpus.stream
    transform = None if options.transform is None else _checked(options.transform, dim)
    task.design.check_size(3 * 4 * vocabulary.size * dim)

    task.progress.stage("Regressing", 95)
    around = Neighborhoods(stream, table, task.window)
    regressed, how = regress(stream, around, task.design.cells, vocabulary.size, task.progress), "as given"
    if transform is None:
        transform, n_words, explained = estimate_transform(regressed, table[: vocabulary.size])
        how = f"estimated from {counted(n_words, 'word')} of this corpus; leave-one-out R-squared {explained:.2f}"

    covered, present, notes = stream.counts @ around.known / len(stream.ids), stream.counts > 0, []
    coverage = (
        f"cover {covered:.1%} of the tokens, and {(around.known & present).sum():,} of {present.sum():,} distinct words"
    )
    if covered < _LOW_COVERAGE:
        missing = listing((vocabulary.types[i] for i in np.flatnonzero(present & ~around.known)[:5]), 5)
        notes.append(
            f"The vectors cover only {covered:.0%} of the tokens, and lack {missing}. Check their language and case."
        )
        warn(notes[-1])
    if dropped := int(vocabulary.counts.sum() - regressed.uses.sum()):
        notes.append(f"Left out, having no neighbour with a vector: {counted(dropped, 'use')} of vocabulary words.")
    return Fitted(
        LinearPosterior.point(regressed.coefficients @ transform.T.astype(np.float32)),
        replace(loss_diagnostics([], "", "", ""), description="exact (least squares)"),
        table,
        lines=[("Vectors", coverage), ("Transform", how)],
        notes=notes,
        corpus=corpus,
        transform=transform,
    )


def _checked(transform: Any, dim: int) -> np.ndarray:
    try:
        matrix = np.array(transform, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"transform= takes a matrix of numbers ({error}). Leave it out to have it estimated."
        ) from error
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise InputError(
            f"transform= must be {dim} by {dim} finite numbers, to suit the vectors, but has the shape "
            f"{matrix.shape} and {(~np.isfinite(matrix)).sum()} missing. Leave it out to have it estimated."
        )
    return matrix
