"""A target in groups of documents, with the formula's other terms held fixed: its mean contexts, and its tests."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from socembed.contexts.base import Contexts
from socembed.design.clusters import by_document
from socembed.design.hypotheses import GroupDesign, Hypothesis, with_intercept
from socembed.design.levels import Levels
from socembed.drift.robust import FOLLOWING, WordTest, robust_test
from socembed.drift.units import UnitBuilder, document_weights
from socembed.drift.word_tests import DriftTests
from socembed.formula.terms import Term
from socembed.inference.regression import Means, Regression, effective_number
from socembed.text.places import Places
from socembed.text.targets import Target

_FOLDS = 50  # more clusters than this are left out several at a time


class Groups:
    """Compares the groups `codes` (documents,), which come from the levels of `by` or of a `compared` term."""

    def __init__(self, tests: DriftTests, codes: np.ndarray, by: Levels | None, compared: Term | None = None) -> None:
        self.tests, self.design = tests, GroupDesign.of(tests.documents.design, codes, by, compared)
        self._builders: dict[tuple[Hashable, ...], UnitBuilder] = {}
        columns = [way.codes for way in tests.documents.tested_clusters.ways if way.column is not None]
        self._folds = [self._dealt_out(clusters) for clusters in (*columns, tests.documents.corpus.order.ranks)]

    def means(self, contexts: Contexts, places: Places, less_shift: bool = False) -> Means:
        """Each group's mean context, with the other terms at their mean in these uses.

        With `less_shift`, it is without the multiple of the corpus's shift that the word follows.
        """
        uses, design = contexts.uses(places), self.design
        stands_for = np.ones(len(places)) if places.weights is None else places.weights
        documents, row = np.unique(places.documents, return_inverse=True)
        sizes = np.bincount(row, stands_for * uses.sizes, len(documents))
        mean, sums = uses.sums(row, stands_for, max(len(documents), 1))
        seen = np.flatnonzero(sizes)
        documents, y = documents[seen], mean + sums[seen] / sizes[seen, None]
        weights = document_weights(self.tests.documents, design.cells, documents, sizes[seen])
        cells, shares = design.cells.of_document[documents], weights / max(weights.sum(), 1e-300)
        if less_shift:
            shift = self._builder().shift.means[cells]
            shift = shift - shares @ shift
            y -= (
                np.clip(shares @ np.vecdot(shift, y) / max(shares @ np.vecdot(shift, shift), 1e-30), *FOLLOWING) * shift
            )

        x, fits, clusters = design.adjusters[cells] - shares @ design.adjusters[cells], [], []
        for folds in self._folds:
            shape = (folds.max() + 1, design.n_groups)
            regression = Regression(y, x, weights, design.groups[documents], folds[documents], shape)
            fits.append(regression.predict(0))
            by_fold = regression.weights[0] - regression.weights[1:]
            clusters.append(effective_number(np.column_stack([by_fold, by_fold.sum(axis=1)])))
        counts, why_no_test = np.array(clusters), self.tests.documents.clusters.why_no_test
        replicates = [fit[1:] for fit in fits]
        return Means(fits[-1][0], replicates, regression.weights[0], counts[:, :-1], counts[:, -1], why_no_test)

    def test(self, target: Target, places: Places, sides: np.ndarray, without: Sequence[Hashable] = ()) -> WordTest:
        """The drift test between the groups that `sides` (sides, groups) marks, `without` some cluster columns."""
        builder, design = self._builder(tuple(without)), self.design
        inside = np.asarray(sides[:, design.groups[places.documents]].any(axis=0))
        # So scaled, the effect is the squared distance between two sides.
        hypothesis = Hypothesis(with_intercept(design.adjusters), design.indicators @ sides.T / np.sqrt(2))
        return robust_test(builder.units(target, places[inside]), hypothesis, builder.shift)

    def _builder(self, without: tuple[Hashable, ...] = ()) -> UnitBuilder:
        if without not in self._builders:
            documents, design = self.tests.documents, self.design
            kept = tuple(way for way in documents.clusters.named if way.column not in without)
            clusters = replace(documents.clusters, named=kept or by_document(len(design.groups)).named)
            documents = replace(documents, clusters=clusters)
            self._builders[without] = UnitBuilder(self.tests.contexts, documents, design.cells, design.groups)
        return self._builders[without]

    def _dealt_out(self, clusters: np.ndarray) -> np.ndarray:
        """(documents,): their folds. Clusters are dealt out group by group, so that a group is in many folds."""
        order = self.tests.documents.corpus.order.documents
        first_groups = pd.Series(self.design.groups[order]).groupby(clusters[order]).first().to_numpy()
        folds = np.empty(len(first_groups), np.int64)
        folds[np.argsort(first_groups, kind="stable")] = np.arange(len(folds)) % _FOLDS
        return folds[clusters]
