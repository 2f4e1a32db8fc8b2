"""How the windows of each level depart from the others, and which context words and documents make that so."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.contexts.protocol import profile
from socembed.contexts.windows import WindowUses
from socembed.design.hypotheses import build_hypothesis, orthonormal_basis
from socembed.design.levels import Levels
from socembed.drift.residuals import FOLLOWING
from socembed.drift.word_tests import DriftTests
from socembed.formula.terms import Term
from socembed.text.places import Places


@dataclass(frozen=True)
class Departures:
    """Arrays have a row per document with a use, unless they say otherwise. `unit` (uses,) has each use's row.

    `contrasts` (documents, levels) are the levels' indicators given the other terms, times the `weights`.
    `excess` (documents, dim) is the mean context, less the word's and less its share of the corpus's shift.
    """

    uses: WindowUses
    unit: np.ndarray
    documents: np.ndarray
    level: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    contrasts: np.ndarray
    excess: np.ndarray

    @cached_property
    def moves(self) -> np.ndarray:
        """(levels, dim): the direction in which each level departs."""
        return np.asarray(self.contrasts.T @ self.excess)

    @cached_property
    def varies(self) -> np.ndarray:
        """(levels,): marks those that have uses, and that the other terms do not determine."""
        return np.asarray(np.abs(self.contrasts).max(axis=0) >= 1e-8)

    @cached_property
    def shares(self) -> np.ndarray:
        """(levels,): each one's share of what sets the levels apart."""
        own = self.separation(np.eye(self.contrasts.shape[1], dtype=bool)) * self.varies
        return np.asarray(own / max(own.sum(), 1e-300))

    def separation(self, sides: np.ndarray) -> np.ndarray:
        """(splits,): the sum of squares that each of some splits of the levels, (splits, levels), explains."""
        gram = self.contrasts.T @ (self.contrasts / self.weights[:, None])
        information = ((sides @ gram) * sides).sum(axis=1)
        return np.asarray(((sides @ self.moves) ** 2).sum(axis=1) / information.clip(min=1e-12))

    def merged(self, side: np.ndarray) -> "Departures":
        """With two levels: the unmarked ones of `side` (levels,), and the marked."""
        contrasts = self.contrasts @ np.column_stack([~side, side])
        return replace(self, level=side[self.level].astype(np.int64), contrasts=contrasts)

    def parts(self, level: int) -> np.ndarray:
        """(words,): each context word's part of the level's squared departure."""
        context, unit, side, nearness = self._tokens
        distinct, place = np.unique(context, return_inverse=True)
        alignment = self.uses.table[distinct, :-1] @ self.moves[level].reshape(2, -1).T
        pull = self.contrasts[unit, level] / self.sizes[unit] * nearness
        return np.bincount(context, pull * alignment[place, side], len(self.uses.table))

    def document_parts(self) -> np.ndarray:
        """(documents,): each one's part of all levels' squared departures."""
        return np.asarray(((self.contrasts @ self.moves) * self.excess).sum(axis=1))

    def counts(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Twice (words,): how often each stands in a window at the level, and at the others."""
        context, unit, _, _ = self._tokens
        inside, n_words = self.level[unit] == level, len(self.uses.table)
        return np.bincount(context[inside], minlength=n_words), np.bincount(context[~inside], minlength=n_words)

    @cached_property
    def _tokens(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each token in a window: its word, its document's row, its side and its weight."""
        use, side, offset = np.nonzero(self.uses.words >= 0)
        return self.uses.words[use, side, offset], self.unit[use], side, self.uses.words.shape[2] - offset


def departures(tests: DriftTests, places: Places, term: Term, levels: Levels) -> Departures:
    design, uses = tests.documents.design, tests.windows.uses(places)
    documents, unit = np.unique(places.documents, return_inverse=True)
    by_document = profile(uses, unit, len(documents))
    cells, sizes = design.cells.of_document[documents], by_document.sizes.clip(min=1)
    # As in the test, the uses in one cluster and cell weigh together by the root of their number.
    clusters = tests.documents.tested_clusters.signed[-1][1][documents]
    weights = sizes / np.sqrt(pd.Series(sizes).groupby([clusters, cells]).transform("sum").to_numpy())
    root, level = np.sqrt(weights)[:, None], levels.of_document[documents]
    nuisance = orthonormal_basis(root * build_hypothesis(design, term).nuisance[cells])
    indicators = root * (level[:, None] == np.arange(len(levels.names)))
    contrasts = root * (indicators - nuisance @ (nuisance.T @ indicators))

    shift = tests.window_builder.corpus.means[cells]
    moves, shifts = contrasts.T @ by_document.excess, contrasts.T @ shift
    amount = np.clip((moves * shifts).sum() / max((shifts**2).sum(), 1e-30), *FOLLOWING)
    return Departures(uses, unit, documents, level, sizes, weights, contrasts, by_document.excess - amount * shift)
