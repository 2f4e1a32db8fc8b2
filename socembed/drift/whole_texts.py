"""Do whole texts differ? The drift test, with one vector for each document and no shift of the corpus to follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import crossed
from socembed.contexts.encoded import VectorUses
from socembed.design.cells import Cells
from socembed.design.hypotheses import Adjusted, Hypothesis, adjusting_terms, build_hypothesis, shapes
from socembed.design.levels import Levels
from socembed.drift.intervals import tabulated, with_intervals
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests, Question, StoredTests
from socembed.errors import InputError, check_conf_level, counted, joined
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.inference.regression import ESTIMATE_COLUMNS, effective_number

_COLUMNS = ["term", "df", "n", "n_clusters", *ESTIMATE_COLUMNS, "statistic", "p_value", "p_adjusted"]
_COLUMNS += ["clusters", "held_fixed", "note"]
_MERGING = (512, 512)  # there is one outcome and not thousands, so more clusters can be kept apart
_LENGTH_DF, _LONG = 4, 200  # a text of more words is read in parts, so its length no longer matters
_MOST_BY_LENGTH = 0.1  # the share of a term's variance that length may explain, beyond chance
_NO_WEIGHT = 1e-12
_BY_WORDS = "the texts differ much in length, so this compares their words, and short texts count little"


@dataclass(frozen=True)
class TextComparison:
    """A term's `hypothesis` for the documents' `vectors` (documents, dim), which are centred.

    `sizes` (documents,) is how much each counts. The `cells` also tell lengths apart, if length is `held_fixed`.
    """

    tests: DriftTests
    vectors: np.ndarray
    sizes: np.ndarray
    cells: Cells
    hypothesis: Hypothesis
    held_fixed: list[str]
    note: str = ""

    @classmethod
    def of(cls, tests: DriftTests, term: Term, between: Sequence[Any] | None, show: bool) -> "TextComparison":
        """Where the vectors vary with length, that is held fixed.

        If the term has much to do with length, that would set the terse of one group against the wordy of another. Word
        vectors then take their place.
        """
        tests, design = tests.for_term(term), tests.design
        vectors, sizes = tests.contexts.text_vectors(show)
        vectors = vectors - np.average(vectors, axis=0, weights=tests.documents.weights * sizes + _NO_WEIGHT)
        others = [other.label for other in adjusting_terms(design, term)]
        plain = cls(tests, vectors, sizes, design.cells, build_hypothesis(design, term, between), others)
        if not tests.contexts.varies_with_length:
            return plain
        held = plain._given_length()
        by_chance = 2 * _LENGTH_DF / effective_number(plain.weights)
        if (held.model.effect**2).sum() >= (1 - min(_MOST_BY_LENGTH + by_chance, 0.5)) * (plain.model.effect**2).sum():
            return held
        words = tests.remembered("by words", lambda: tests.contexts.by_words(tests.windows))
        return replace(cls.of(DriftTests(tests.documents, words, tests.windows), term, between, show), note=_BY_WORDS)

    def _given_length(self) -> "TextComparison":
        lengths, codes = np.unique(self.tests.documents.corpus.tokens.lengths.clip(max=_LONG), return_inverse=True)
        spline = shapes(Levels("length", pd.Index(np.log(lengths)), codes, ordered=True), _LENGTH_DF)
        cell, firsts = crossed(self.cells.of_document, codes)
        old, before = self.cells.of_document[firsts], self.hypothesis
        required = {name: cells[old] for name, cells in before.required.items()}
        hypothesis = Hypothesis(np.hstack([before.nuisance[old], spline[codes[firsts]]]), before.tested[old], required)
        cells = Cells(cell, self.cells.matrix[old], np.bincount(cell))
        return replace(self, cells=cells, hypothesis=hypothesis, held_fixed=[*self.held_fixed, "length"])

    @cached_property
    def used(self) -> np.ndarray:
        """The numbers of the documents that the test rests on."""
        return np.flatnonzero(self.sizes * self.tests.documents.tested)

    @cached_property
    def weights(self) -> np.ndarray:
        """(documents,): the `sizes` times the sampling weights, and next to none for those that are not `used`."""
        documents = self.tests.documents
        return np.asarray((self.sizes * documents.weights * documents.tested).clip(min=_NO_WEIGHT))

    @cached_property
    def model(self) -> Adjusted:
        """The hypothesis with a row per document."""
        return self.hypothesis.adjust(self.cells.of_document, self.weights)

    @cached_property
    def test(self) -> WordTest:
        """The tested columns are made orthonormal, so that `estimate` is the variance that the mean one explains."""
        standardised = self.model.tested / np.sqrt(self.weights / self.weights.sum())[:, None]
        hypothesis = self.hypothesis
        if standardised.shape[1]:
            hypothesis = replace(hypothesis, tested=standardised[self.cells.first_documents])
        builder = UnitBuilder(self.tests.contexts, self.tests.documents, self.cells)
        units = builder.summed(VectorUses(self.vectors[self.used]), self.used, self.sizes[self.used], merging=_MERGING)
        return replace(robust_test(units, hypothesis), n=len(self.used), n_clusters=units.n_clusters)

    def row(self) -> pd.DataFrame:
        """The fields of `WordTest`, in shares of the variance between documents."""
        shares, df = self.weights / self.weights.sum(), self.model.tested.shape[1]
        centre = shares @ self.vectors
        squares = np.vecdot(self.vectors, self.vectors)
        variance = (shares @ squares - centre @ centre) + shares**2 @ squares  # with what centring takes away
        lacking = int((self.sizes == 0).sum())
        left_out = f"leaves out {counted(lacking, 'document')} with no word that has a vector" if lacking else ""
        clusters = ", ".join(map(str, self.tests.documents.clusters.columns))
        notes = {"held_fixed": ", ".join(self.held_fixed), "note": joined(self.test.note, self.note, left_out)}
        return tabulated([self.test], variance / max(df, 1)).assign(df=df, clusters=clusters, **notes)


def text_tests(tests: DriftTests | StoredTests, question: Question, show: bool) -> pd.DataFrame:
    """A row per term, as `TextComparison.row` gives it."""
    if not question.terms:
        raise InputError("anova() tests the terms of the formula, and it has none. Add one with update().")
    labels = [term.label for term in question.terms]
    if isinstance(tests, StoredTests) and tests.whole_texts is not None and question.between is None:
        return tests.whole_texts[tests.whole_texts["term"].isin(labels)].reset_index(drop=True)
    rows = [TextComparison.of(tests.with_texts(), term, question.between, show).row() for term in question.terms]
    return pd.concat(rows, ignore_index=True).assign(term=labels)


def anova_table(tests: DriftTests | StoredTests, question: Question, conf_level: float, show: bool) -> pd.DataFrame:
    """A row per term, with the share of variance that it explains."""
    check_conf_level(conf_level)
    table = with_intervals(text_tests(tests, question, show), conf_level)
    table[ESTIMATE_COLUMNS] = table[ESTIMATE_COLUMNS].clip(upper=1)
    return table.assign(p_adjusted=adjust(table["p_value"].to_numpy()))[_COLUMNS]


def can_test_texts(tests: DriftTests | StoredTests) -> bool:
    """A saved model may lack both the texts and their tests."""
    if isinstance(tests, StoredTests):
        return tests.whole_texts is not None
    return bool(tests.design.terms) and tests.contexts.can_describe_texts
