"""Everything that a fit leaves behind for tests and comparisons."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.corpus.corpus import Corpus
from socembed.corpus.vocabulary import Vocabulary
from socembed.design.cells import Design
from socembed.inference.clustering import ContextSpace, Spread
from socembed.inference.units import UnitBuilder
from socembed.inference.windows import FOR_TESTS, FOR_TOPICS, Windows
from socembed.posterior.diagnostics import Diagnostics
from socembed.posterior.gaussian import GaussianPosterior
from socembed.posterior.linear import LinearPosterior

Posterior: TypeAlias = GaussianPosterior | LinearPosterior


@dataclass(frozen=True)
class Kept:
    """What stands in for the texts in a model saved without them: `cell_uses`, the default tests, and each `spread`."""

    uses: sparse.csr_array
    drift: pd.DataFrame
    spreads: list[Spread]


@dataclass(frozen=True)
class FittedModel:
    """`neutral_contexts` are context vectors that were fitted without the covariates; `transform` is `alc`'s.

    `clusters` numbers each document's cluster, and `cluster` is their column's name, if any. Without one,
    `groupings` gives for a covariate the name and codes of a column within whose groups it is constant.
    """

    corpus: Corpus
    design: Design
    row_labels: pd.Index
    cluster: Hashable
    clusters: np.ndarray
    groupings: dict[str, tuple[Hashable, np.ndarray]]
    posterior: Posterior
    diagnostics: Diagnostics
    context_vocabulary: Vocabulary
    neutral_contexts: np.ndarray
    transform: np.ndarray | None
    window: int
    seed: int
    kept: Kept | None = None

    @cached_property
    def windows(self) -> Windows:
        return Windows(self.corpus.stream, self.neutral_contexts, self.window, FOR_TESTS)

    @cached_property
    def topical_windows(self) -> Windows:
        return Windows(self.corpus.stream, self.neutral_contexts, self.window, FOR_TOPICS)

    @cached_property
    def unit_builder(self) -> UnitBuilder:
        return UnitBuilder(self.windows, self.design, self.clusters, self.seed)

    @cached_property
    def cell_uses(self) -> sparse.csr_array:
        """How often each word occurs in each covariate cell."""
        if self.kept is not None:
            return self.kept.uses
        stream, cells = self.corpus.stream, self.design.cells
        uses = sparse.csr_array((len(cells.sizes), stream.n_words), dtype=np.int64)
        for documents, tokens in stream.bags():
            members = sparse.eye_array(len(cells.sizes), dtype=np.int64, format="csr")[cells.of_document[documents]]
            uses += members.T @ tokens.astype(np.int64)
        return uses.T.tocsr()[: self.corpus.vocabulary.size]

    @cached_property
    def context_space(self) -> ContextSpace:
        assert isinstance(self.posterior, GaussianPosterior)
        return ContextSpace(self.posterior.context_mean.astype(float), self.corpus.vocabulary.counts)

    def spread(self, word: int) -> Spread:
        if self.kept is not None:
            return self.kept.spreads[word]
        return self.context_space.spread(word, self.windows, self.design.cells, self.clusters)

    def uses(self, words: Iterable[int], documents: np.ndarray) -> np.ndarray:
        """How often each word occurs in the marked documents, which are whole cells."""
        if documents.all():
            return self.corpus.vocabulary.counts[list(words)]
        return np.asarray(self.cell_uses[list(words)] @ documents[self.design.cells.first_documents].astype(np.int64))

    def occurrences(self, word: int, documents: np.ndarray) -> np.ndarray:
        """Where a word stands in the marked documents."""
        positions = self.corpus.stream.occurrences(word)
        return positions[documents[self.corpus.stream.documents[positions]]]
