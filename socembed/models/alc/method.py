"""`method="alc"`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from socembed.design.documents import Documents
from socembed.errors import InputError, counted, listing, noted
from socembed.models.alc.neighborhoods import Neighborhoods
from socembed.models.alc.regression import estimate_transform, regress
from socembed.models.embedding import Embedding
from socembed.models.method import Method, Task, Trained
from socembed.models.posterior.diagnostics import loss_diagnostics
from socembed.models.posterior.linear import LinearPosterior
from socembed.text.corpus import Corpus

_LOW_COVERAGE = 0.5


@dataclass(frozen=True)
class Alc(Method):
    name = "alc"
    label = "embedding regression"
    takes_vectors = True

    vectors: Any = None
    transform: Any = None

    @classmethod
    def as_before(cls, settings: Mapping[str, Any], embedding: Embedding) -> Self:
        return cls(transform=None if settings["transform"] is None else embedding.transform)

    def fit(self, documents: Documents, task: Task) -> Trained:
        self.check_cpu(task.device)
        corpus, design, table = documents.corpus, documents.design, task.given_vectors
        assert table is not None
        vocabulary, dim = corpus.vocabulary, table.shape[1]
        transform = None if self.transform is None else _checked(self.transform, dim)
        design.check_size(3 * 4 * vocabulary.size * dim)

        task.progress.stage("Regressing", 95)
        around = Neighborhoods(corpus.stream, table, task.window)
        regressed = regress(corpus.stream, around, design.cells, vocabulary.size, task.progress)
        how = "as given"
        if transform is None:
            transform, n_words, explained = estimate_transform(regressed, table[: vocabulary.size])
            how = f"estimated from {counted(n_words, 'word')} of this corpus; leave-one-out R-squared {explained:.2f}"

        coverage, notes = _coverage(corpus, around.known)
        if dropped := int(vocabulary.counts.sum() - regressed.uses.sum()):
            notes.append(f"Left out, having no neighbour with a vector: {counted(dropped, 'use')} of vocabulary words.")
        posterior = LinearPosterior.point(regressed.coefficients @ transform.T.astype(np.float32))
        diagnostics = replace(loss_diagnostics([], "", "", ""), description="exact (least squares)")
        embedding = Embedding(vocabulary, design, posterior, diagnostics, transform=transform)
        return Trained(embedding, lines=[("Vectors", coverage), ("Transform", how)], notes=notes)


def _coverage(corpus: Corpus, known: np.ndarray) -> tuple[str, list[str]]:
    """How much of the text has a vector, in words, and a note if that is little."""
    counts = corpus.stream.counts
    share, present = counts @ known / counts.sum(), counts > 0
    line = f"cover {share:.1%} of the tokens, and {(known & present).sum():,} of {present.sum():,} distinct words"
    if share >= _LOW_COVERAGE:
        return line, []
    lacking = listing((corpus.vocabulary.types[i] for i in np.flatnonzero(present & ~known)[:5]), 5)
    note = f"The vectors cover only {share:.0%} of the tokens, and lack {lacking}. Check their language and case."
    return line, noted(note)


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
