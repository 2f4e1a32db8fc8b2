"""A whole new kind of `Contexts`: a use is the initial of the next word, as the author wrote it."""

import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from socembed.contexts.protocol import profile


@dataclass
class Vectors:
    vectors: np.ndarray

    @property
    def sizes(self):
        return np.ones(len(self.vectors))

    def sums(self, groups, weights, n_groups):
        mean, sums = self.vectors.mean(axis=0), np.zeros((n_groups, self.vectors.shape[1]))
        np.add.at(sums, groups, weights[:, None] * (self.vectors - mean))
        return mean, sums


class NextInitial:
    """For texts whose every word is in the vocabulary."""

    def __init__(self, corpus, windows):
        self.corpus = corpus

    @cached_property
    def table(self):
        initials = [word[0] for text in self.corpus.originals for word in [*text.split()[1:], "."]]
        return np.array(initials)[:, None] == np.array(list(string.ascii_letters))

    def uses(self, places):
        return Vectors(self.table[places.starts])

    def corpus_profile(self, document_groups):
        return profile(Vectors(self.table), document_groups[self.corpus.stream.documents], document_groups.max() + 1)
