"""A whole new method: a word's vector is how often it stands just before each of the `dim` most frequent words."""

from dataclasses import dataclass

import numpy as np

from socembed.models.diagnostics import loss_diagnostics
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.models.method import Method, Trained


@dataclass(frozen=True)
class Bigrams(Method):
    name = "bigrams"
    label = "counts of the next word"

    power: float = 0.5

    def fit(self, documents, task):
        ids, vocabulary = documents.corpus.stream.ids, documents.corpus.vocabulary
        counts = np.zeros((vocabulary.size, vocabulary.size))
        np.add.at(counts, (ids[:-1], ids[1:]), 1)
        coefficients = np.zeros((vocabulary.size, 1 + len(documents.design.column_names), task.dim))
        coefficients[:, 0] = counts[:, : task.dim] ** self.power
        posterior, diagnostics = LinearPosterior.point(coefficients), loss_diagnostics([], "", "by counting", "")
        return Trained(Embedding(vocabulary, documents.design, posterior, diagnostics))
