"""A fit that trains nothing, for tests of p-values, which do not depend on training."""

from dataclasses import dataclass
from unittest import mock

import numpy as np

import socembed as se
from socembed.models.diagnostics import loss_diagnostics
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.models.method import Method, Trained
from socembed.models.registry import METHODS


@dataclass(frozen=True)
class Untrained(Method):
    name = "untrained"
    label = "vectors of zeros"

    def fit(self, documents, task):
        vocabulary, design = documents.corpus.vocabulary, documents.design
        posterior = LinearPosterior.point(np.zeros((vocabulary.size, 1 + len(design.column_names), task.dim)))
        return Trained(Embedding(vocabulary, design, posterior, loss_diagnostics([], "", "at once", "")))


def untrained_fit(formula, data, **options):
    """Its `drift` and `placebo` are those of the default method. It cannot be updated or loaded."""
    with mock.patch.dict(METHODS, untrained=Untrained):
        return se.fit(formula, data, method="untrained", progress=False, **options)
