"""Where each whole text stands along a term's difference, and which texts and words stand at its ends.

As for the positions of uses, each fold's direction is learnt from other folds. They are dealt without the labels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.contrasts.axes import axis_scores
from socembed.contrasts.positions import SURE, folds_of, from_other_folds
from socembed.design.levels import Levels, term_levels
from socembed.drift.explanation import MARKING
from socembed.drift.whole_texts import TextComparison
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_count, joined
from socembed.formula.terms import Term
from socembed.text.places import whole_text
from socembed.text.targets import Target

_MARKING_WORDS = 8
_NO_DIFFERENCE = "the texts do not differ beyond chance, so these ends may be noise"


class TextScores:
    """The documents' scores along directions in which a term's `levels` differ."""

    def __init__(self, tests: DriftTests, term: Term, between: Sequence[Any] | None, show: bool) -> None:
        self.texts = texts = TextComparison.of(tests, term, between, show)
        if np.isnan(texts.test.estimate):
            raise InputError(f"The texts cannot be compared by {term.label} ({texts.test.note}). See anova().")
        self.levels: Levels = term_levels(tests.design, term, between)
        documents, root = texts.tests.documents, np.sqrt(texts.weights)[:, None]
        is_sure = texts.test.p_value < SURE or bool(documents.clusters.why_no_test)
        folds = folds_of(documents, np.zeros(len(root), np.int64))
        self._block, self._effects = from_other_folds(texts.model, root * texts.vectors, folds, is_sure)
        # (tested columns, levels): each level against the rest, as a combination of the tested columns.
        self._shapes = texts.model.tested.T @ (root * (self.levels.codes[:, None] == np.arange(self.levels.size)))

    def toward(self, level: int) -> np.ndarray:
        """(documents,): along the direction in which one level departs from the others."""
        return self._along(self._shapes[:, level] @ self._effects)

    def leading(self) -> np.ndarray:
        """(documents,): along the direction in which the levels differ most. Later levels are higher."""
        shapes = np.linalg.svd(self._effects, full_matrices=False).U[..., 0]
        common = np.linalg.svd(shapes, full_matrices=False).Vh[0]
        ranks = np.arange(self.levels.size) - np.arange(self.levels.size).mean()
        shapes *= np.where(shapes @ common * (common @ self._shapes @ ranks) < 0, -1, 1)[:, None]
        return self._along(np.einsum("bq,bqd->bd", shapes, self._effects))

    def _along(self, directions: np.ndarray) -> np.ndarray:
        """Cosines with the blocks' `directions`, standardised. Plain products would put short texts at both ends."""
        vectors, directions = self.texts.vectors, directions[self._block]
        weights = self.texts.weights / self.texts.sizes.clip(min=1)
        lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(directions, axis=1)
        scores = np.vecdot(vectors, directions) / lengths.clip(min=1e-30)
        scores -= np.average(scores, weights=weights)
        scale = np.sqrt(np.average(scores**2, weights=weights)).clip(min=1e-30)
        return np.where(self.texts.sizes > 0, scores / scale, np.nan)


def score_table(
    tests: DriftTests, axis: Any, around: Target | None, term: Term | None, between: Any, with_data: bool
) -> pd.DataFrame:
    """A row per document, indexed as the data: its position on an `axis`, or along a `term`."""
    if (axis is None) == (term is None) or isinstance(axis, str):
        raise InputError(
            "score_documents() takes either an axis, such as (['poor'], ['rich']), or a term, as in term='party'."
        )
    if (around is not None and axis is None) or (between is not None and term is None):
        raise InputError("around= goes with an axis, and between= with a term. For a word's uses, see uses(by=).")
    if not with_data and (tests.table.had_repeated_index or not tests.table.frame.index.is_unique):
        raise InputError(
            "The data's index has repeated labels, as after pd.concat(), so joining the scores to it would mix up the "
            "documents. Pass with_data=True, which gives each document's columns beside its score."
        )
    if term is None:
        scores, n = axis_scores(tests, axis, around)
    else:
        scores, n = TextScores(tests, term, between, show=True).leading(), tests.documents.corpus.tokens.lengths
    table = tests.table.whole(None if with_data else []).rename(columns={"estimate": "estimate_data", "n": "n_data"})
    return table.assign(estimate=scores, n=n)


def typical_table(tests: DriftTests, term: Term, between: Sequence[Any] | None, k: int, show: bool) -> pd.DataFrame:
    """For each level, its `k` distinct documents that stand furthest toward it, from as many clusters as possible."""
    check_count("k", k)
    found, tables = TextScores(tests, term, between, show), []
    texts, levels, documents = found.texts, found.levels, found.texts.tests.documents
    rates = _root_rates(texts)
    for level in np.unique(levels.codes[texts.used][levels.codes[texts.used] >= 0]):
        scores, inside = found.toward(level), texts.used[levels.codes[texts.used] == level]
        ranked = pd.Series(inside[np.lexsort([documents.corpus.order.ranks[inside], -scores[inside]])])
        turns = ranked.groupby(documents.tested_clusters.ways[0].codes[ranked]).cumcount()
        chosen: dict[str, int] = {}
        for document in ranked.iloc[np.lexsort([turns, scores[ranked] <= 0])]:
            chosen.setdefault(whole_text(documents.corpus, document), document)
            if len(chosen) == k:
                break
        rows = list(chosen.values())
        table = pd.DataFrame(
            {"row": tests.table.frame.index[rows].to_flat_index(), "level": levels.values[[level] * len(rows)]}
        )
        words = _marking_words(texts, rates, scores, levels.codes == level)
        tables.append(table.assign(text=list(chosen), estimate=scores[rows], words=words))
    note = joined(_NO_DIFFERENCE if texts.test.p_value >= 0.05 else "", texts.test.note, texts.note)
    return pd.concat(tables, ignore_index=True).assign(note=note)


def _root_rates(texts: TextComparison) -> sparse.csc_array:
    """(documents, types): the root of each word's share of a text, which suits short texts and long ones."""
    tokens = texts.tests.documents.corpus.tokens
    shares = np.repeat(1 / tokens.lengths.astype(np.float32), tokens.lengths)
    return sparse.csr_array((shares, tokens.ids.copy(), tokens.starts.copy())).sqrt().tocsc()


def _marking_words(texts: TextComparison, rates: sparse.csc_array, scores: np.ndarray, inside: np.ndarray) -> str:
    """The words that correlate most with the `scores`, of those that several clusters `inside` use more than others."""
    weights, tests = texts.weights / texts.sizes.clip(min=1), texts.tests
    shares = weights / weights.sum()
    spread = np.sqrt((shares @ rates.power(2) - (shares @ rates) ** 2).clip(min=1e-12))
    correlations = (shares * np.nan_to_num(scores)) @ rates / spread
    is_commoner = (shares * (inside - shares @ inside)) @ rates > 0
    is_common = tests.finder.vocabulary.type_counts >= MARKING[0]
    clusters, words = tests.documents.tested_clusters.ways[-1].codes, []
    fewest = min(MARKING[1], len(np.unique(clusters[inside])))
    candidates = np.flatnonzero((correlations > 0) & is_commoner & is_common)
    for word in candidates[np.argsort(-correlations[candidates].round(6), kind="stable")]:
        using = rates.indices[rates.indptr[word] : rates.indptr[word + 1]]
        if len(np.unique(clusters[using[inside[using]]])) >= fewest and tests.kinds.of_word(word) in ("word", "name"):
            words.append(str(tests.finder.vocabulary.types[word]))
        if len(words) == _MARKING_WORDS:
            break
    return ", ".join(words)
