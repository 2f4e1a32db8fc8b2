"""Each word's test, computed from the documents on demand, or stored in a file that was saved without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed.contexts.protocol import Contexts, word_distance
from socembed.contexts.windows import Windows
from socembed.design.cells import At
from socembed.design.documents import Documents
from socembed.design.formula import Term
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.design.table import Table
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import UnitBuilder
from socembed.errors import InputError
from socembed.runtime.kernels import thread_map


class DriftTests:
    """Tests on `contexts`, each remembered. Whatever names context words uses the built-in `windows`."""

    def __init__(self, documents: Documents, contexts: Contexts, windows: Windows, seed: int) -> None:
        self.documents, self.seed = documents, seed
        self.contexts, self.windows = contexts, windows
        self._known: dict[str, dict[int, WordTest]] = {}

    def with_texts(self) -> "DriftTests":
        return self

    @property
    def table(self) -> Table:
        return self.documents.table

    @property
    def usage(self) -> Usage:
        return self.documents.usage

    @cached_property
    def builder(self) -> UnitBuilder:
        return UnitBuilder(self.contexts, self.documents, self.seed)

    @cached_property
    def window_builder(self) -> UnitBuilder:
        return self.builder if self.contexts is self.windows else UnitBuilder(self.windows, self.documents, self.seed)

    def counts(self, ids: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
        """A row per word: `n` and `n_clusters` in the marked cells."""
        marked = None if cells.all() else cells[self.documents.design.cells.of_document]
        found = (self.documents.occurrences(word, marked) for word in ids)
        return pd.DataFrame(
            [(len(own), self.documents.count_clusters(own)) for own in found], columns=["n", "n_clusters"]
        )

    def robust(self, terms: list[Term], ids: np.ndarray, between: Sequence[Any] | None, at: At) -> list[pd.DataFrame]:
        """For each term, a row per word with the fields of `WordTest`."""
        hypotheses = [build_hypothesis(self.documents.design, term, between, at) for term in terms]
        caches = [self._known.setdefault(hypothesis.fingerprint(), {}) for hypothesis in hypotheses]
        pending = np.array([word for word in ids.tolist() if any(word not in cache for cache in caches)], int)
        for word, results in zip(pending.tolist(), run_tests(self.builder, hypotheses, pending), strict=True):
            for cache, result in zip(caches, results, strict=True):
                cache[word] = result
        return [self.scaled([cache[word] for word in ids.tolist()]) for cache in caches]

    def scaled(self, results: list[WordTest]) -> pd.DataFrame:
        """The results as rows, with effects in units of the distance between two words."""
        table = pd.DataFrame(list(map(vars, results)))
        table[["estimate", "conf_low", "conf_high"]] /= self._word_distance
        return table

    @cached_property
    def _word_distance(self) -> float:
        return word_distance(self.contexts, self.documents.corpus.stream)

    def spread(self, space: ContextSpace, word: int) -> Spread:
        return space.spread(word, self.windows, self.documents.design.cells, self.documents.tested_clusters)


@dataclass(frozen=True)
class StoredTests:
    """What is known without texts. `drift` has the joint tests of the most frequent words, in their order, by term.

    `why` tells the user where the texts are and what to do.
    """

    why: str
    table: Table
    usage: Usage
    drift: dict[str, pd.DataFrame]
    spreads: list[Spread]
    seed: int

    def with_texts(self) -> DriftTests:
        raise InputError(f"This needs the texts, and {self.why}")

    def counts(self, ids: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
        """The clusters of a part of the documents are not known."""
        if cells.all():
            return self._rows(next(iter(self.drift)), ids)[["n", "n_clusters"]]
        return pd.DataFrame({"n": self.usage.counts[ids] @ cells.astype(np.int64), "n_clusters": np.nan})

    def robust(self, terms: list[Term], ids: np.ndarray, between: Sequence[Any] | None, at: At) -> list[pd.DataFrame]:
        if between is not None or at:
            self.with_texts()
        return [self._rows(term.label, ids) for term in terms]

    def spread(self, space: ContextSpace, word: int) -> Spread:
        return self.spreads[word]

    def _rows(self, term: str, ids: np.ndarray) -> pd.DataFrame:
        if ids.max() >= len(self.drift[term]):
            self.with_texts()
        return self.drift[term].iloc[ids].reset_index(drop=True)


def run_tests(builder: UnitBuilder, hypotheses: list[Hypothesis], ids: np.ndarray) -> list[list[WordTest]]:
    """Each word's test of each hypothesis."""

    def test_word(word: int) -> list[WordTest]:
        units = builder.units(word)
        return [robust_test(units, hypothesis, builder.corpus) for hypothesis in hypotheses]

    # The matrices are small, so threads do better on words than inside BLAS.
    with threadpool_limits(1, user_api="blas"):
        return list(thread_map(test_word, ids.tolist()))
