"""One number for each use: its position along the direction in which the word moved, or in which two groups differ.

The direction for each fold of the clusters is learnt from other folds, so no use helps to place itself.
docs/methods.md has the method. Curves, leads, gaps and dates are regressions of these positions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from socembed._compute.kernels import crossed, numbered
from socembed.contrasts.groups import dealt_out
from socembed.design.cells import Cells, Design
from socembed.design.clusters import Clusters, Grouping
from socembed.design.documents import Documents
from socembed.design.hypotheses import (
    Adjusted,
    Adjusters,
    Hypothesis,
    last_columns,
    shapes,
    terms_held_fixed,
    with_intercept,
)
from socembed.design.levels import Levels
from socembed.drift.clustering import clusters_of_levels
from socembed.drift.robust import FOLLOWING, WordTest, robust_test
from socembed.drift.units import CorpusShift, UnitBuilder, document_weights
from socembed.drift.word_tests import DriftTests, Question
from socembed.formula.terms import Term
from socembed.inference.regression import Regression
from socembed.text.stream import evenly
from socembed.text.targets import Target

_FOLDS = 9  # odd, so that each can learn from half of the others
SURE = 0.01  # a p-value
_TESTED_DF, _SHIFT_DF = 4, 10
_SCALE_USES, _USES_AT_ONCE = 20_000, 20_000
_MOST_STRATA = 32


@dataclass(frozen=True)
class PositionDesign:
    """What positions are to show, for any word. `plain` and `flexible` are hypotheses on the `cells`.

    The first is a line or a constant gap, and the second adds a bend or a trend. `terms` are those of the formula
    that ask the same question. The last `n_compared` columns of the cells' matrix have what is compared.
    """

    tests: DriftTests
    cells: Cells
    n_compared: int
    strata: np.ndarray
    plain: Hypothesis
    flexible: Hypothesis
    terms: list[Term]

    @classmethod
    def over(cls, tests: DriftTests, by: Levels) -> "PositionDesign":
        """For a move along the ordered levels of `by`, given the formula's other terms."""

        def make() -> PositionDesign:
            design = tests.documents.design
            others = Adjusters.of(design, terms_held_fixed(design, by))
            cells = others.with_groups(by.codes, np.hstack([shapes(by, _TESTED_DF), shapes(by, _SHIFT_DF)]))
            first = cells.first_documents
            nuisance, level = with_intercept(others.matrix[others.row[first]]), by.codes[first]
            plain, flexible = (Hypothesis(nuisance, x[level]) for x in (_line(by)[:, None], shapes(by, _TESTED_DF)))
            terms = [term for term in design.terms if term not in others.terms and _is_coarser(design, term, by)]
            clustered = tests.clustered(clusters_of_levels(tests, by, is_step=True))
            return cls(
                clustered, cells, cells.matrix.shape[1] - others.matrix.shape[1], _strata(by), plain, flexible, terms
            )

        return tests.remembered(("positions", by.key), make)

    @classmethod
    def between(cls, tests: DriftTests, pair: Levels, by: Levels, others: Adjusters) -> "PositionDesign":
        """For the difference between a `pair` of groups, which may grow or shrink along `by`."""

        def make() -> PositionDesign:
            level, group = np.divmod(np.arange(3 * by.size), 3)  # the third group has all other documents
            members, path = np.eye(3)[group], shapes(by, _SHIFT_DF)[level]
            apart = members[:, 1:2] * with_intercept(_line(by)[level, None])[:, : 1 + by.ordered]
            cells = others.with_groups(
                3 * by.codes + pair.codes % 3, np.hstack([path, members[:, 2:], members[:, 2:] * path, apart])
            )
            flexible = last_columns(cells, apart.shape[1])
            plain = Hypothesis(flexible.nuisance, flexible.tested[:, :1])
            return cls(tests, cells, apart.shape[1], 3 * _strata(by) + pair.codes % 3, plain, flexible, [])

        return tests.remembered(("positions", by.key, pair.key), make)

    def along_axes(self) -> "PositionDesign":
        """The same with the contexts that an axis between two poles is read from."""
        topical = DriftTests(self.tests.documents, self.tests.contexts.topical, self.tests.windows)
        return replace(self, tests=topical, terms=[])

    @cached_property
    def builder(self) -> UnitBuilder:
        return UnitBuilder(self.tests.contexts, self.tests.documents, self.cells, self.strata, smooth=True)

    @cached_property
    def shift(self) -> np.ndarray:
        """(cells, dim): the corpus's shift along what is compared. How it differs by the other terms is left out."""
        x, root = with_intercept(self.cells.matrix), np.sqrt(self.cells.sizes)[:, None]
        effects = np.linalg.lstsq(root * x, root * self.builder.shift.means, rcond=1e-8)[0]
        return np.asarray(x[:, -self.n_compared :] @ effects[-self.n_compared :])

    @cached_property
    def folds(self) -> np.ndarray:
        return folds_of(self.tests.documents, self.strata)


def _line(by: Levels) -> np.ndarray:
    """(levels,): their positions, standardised over the documents."""
    return np.asarray((by.positions - by.positions[by.codes].mean()) / by.positions[by.codes].std())


def _strata(by: Levels) -> np.ndarray:
    """(documents,): their levels, or stretches of very many."""
    return by.codes * min(by.size, _MOST_STRATA) // by.size


def _is_coarser(design: Design, term: Term, by: Levels) -> bool:
    """Whether the term is a main effect with one value at each level, as decades have in each year."""
    rows = np.unique(design.cells.matrix[:, design.columns_of([term])].round(11), axis=0, return_inverse=True)[1]
    return len(term.atoms) == 1 and Grouping(None, by.codes).lies_within(
        Grouping(None, rows.ravel()[design.cells.of_document])
    )


class Positions:
    """A target's positions. `places` are its uses that have a context, and `row` (uses,) has each one's document.

    The `documents` lie in `cells`. Each has `counts` uses of one of the `weights`, with the mean position `unscaled`.
    `test` is the drift test of whether there is any direction to find. With an `axis` (dim,), that is the direction.
    """

    def __init__(
        self,
        fit: DriftTests,
        design: PositionDesign,
        target: Target,
        marked: np.ndarray | None = None,
        axis: np.ndarray | None = None,
    ) -> None:
        tests, places = design.tests, fit.places(target, marked)
        places = places.in_order(tests.documents.corpus)
        self._uses, self.design = tests.contexts.uses(places), design
        if not self._uses.sizes.all():
            self._uses = tests.contexts.uses(places := places[self._uses.sizes > 0])
        self.places, (self.documents, self.row) = places, numbered(places.documents)
        self.counts, self.cells = np.bincount(self.row), design.cells.of_document[self.documents]
        self.units = design.builder.units(target, places)
        self.test, is_bent = self._drift_test(fit, target, axis)

        stands_for = self.counts if places.weights is None else np.bincount(self.row, places.weights)
        self.weights = document_weights(tests.documents, design.cells, self.documents, stands_for) / self.counts
        self._mean_sizes = np.bincount(self.row, self._uses.sizes) / self.counts
        if len(places) == 0:
            self.unscaled = np.zeros(0)
            return
        y = self._uses.sums(self.row, 1 / (self._mean_sizes * self.counts)[self.row], len(self.documents))[1]
        shift = design.shift[self.cells]
        shift = shift - np.average(shift, axis=0, weights=self.counts)
        self._block, self._directions, amounts = self._learn(y, shift, is_bent, axis)
        self._followed = amounts[self._block] * np.vecdot(shift, self._directions[self._block])
        self.unscaled = np.vecdot(y, self._directions[self._block]) - self._followed

    @property
    def values(self) -> np.ndarray:
        """(documents,): the mean position of each one's uses, in standard deviations of single uses from their mean."""
        return np.asarray((self.unscaled - self._centre_and_scale[0]) / self._centre_and_scale[1])

    def of_uses(self, numbers: np.ndarray) -> np.ndarray:
        """The positions of single uses, on that scale."""
        pieces = np.array_split(numbers, len(numbers) // _USES_AT_ONCE + 1)
        centre, scale = self._centre_and_scale
        return np.asarray((np.concatenate([self._of_uses(piece) for piece in pieces]) - centre) / scale)

    def regression(self, x: np.ndarray, clusters: Clusters, rows: np.ndarray | slice = slice(None)) -> Regression:
        """That on `x`, which has a row for each of the documents `rows`."""
        documents = replace(self.design.tests.documents, clusters=clusters)
        ways = [way.codes[self.documents[rows]] for way in documents.tested_clusters.ways]
        return Regression(x, self.weights[rows], ways, self.counts[rows])

    @cached_property
    def _centre_and_scale(self) -> tuple[float, float]:
        weights, some = self.design.tests.documents.weights, evenly(np.arange(len(self.places)), _SCALE_USES)
        variance = np.cov(self._of_uses(some), aweights=weights[self.places.documents[some]], bias=True)
        centre = np.average(self.unscaled, weights=self.counts * weights[self.documents])
        return float(centre), max(float(np.sqrt(variance)), 1e-12)

    def _of_uses(self, numbers: np.ndarray) -> np.ndarray:
        groups, weights, rows = np.zeros(len(self.row), np.int64), np.zeros(len(self.row)), self.row[numbers]
        groups[numbers], weights[numbers] = np.arange(len(numbers)), 1 / self._mean_sizes[rows]
        y = self._uses.sums(groups, weights, len(numbers))[1]
        return np.asarray(np.vecdot(y, self._directions[self._block[rows]]) - self._followed[rows])

    def _drift_test(self, fit: DriftTests, target: Target, axis: np.ndarray | None) -> tuple[WordTest, bool]:
        """Simes's combination of the design's tests; and whether the flexible one is sure, and surer than the plain."""
        design, units, shift = self.design, self.units, self.design.builder.shift
        if axis is not None:
            units = replace(units, y=units.y @ axis[:, None], mean=0.0)
            shift = CorpusShift(shift.means @ axis[:, None], np.zeros((len(shift.means), 1)))
        plain = flexible = robust_test(units, design.plain, shift)
        found = [plain]
        if design.flexible.tested.shape[1] > 1:
            found.append(flexible := robust_test(units, design.flexible, shift))
        if not units.why_no_test:
            found += [test for [test] in fit.robust(Question(design.terms), [target])]
        p_values = np.sort([test.p_value for test in found if not test.note])
        if len(p_values) == 0:
            return WordTest(note=plain.note), False
        simes = (p_values * len(p_values) / np.arange(1, len(p_values) + 1)).min()
        return WordTest(p_value=simes), bool(flexible.p_value < np.fmin(plain.p_value, SURE))

    def _learn(
        self, y: np.ndarray, shift: np.ndarray, is_bent: bool, axis: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each document's block of folds; each block's direction (blocks, dim), and how far it follows the `shift`."""
        weights = self.weights * self.counts
        model, root = self.design.flexible.adjust(self.cells, weights), np.sqrt(weights)[:, None]
        outcomes = root * np.hstack([y, shift])
        whole, amount = _beyond_the_corpus(model.tested.T @ outcomes)
        if axis is not None:
            return np.zeros(len(y), np.int64), axis[None], amount[None]

        # The direction is the coefficient of one shape: the plain one, or the one that explains most. Later is higher.
        shape = model.tested.T @ (root * self.design.plain.tested[self.cells])[:, 0]
        if is_bent:
            leading = np.linalg.svd(whole, full_matrices=False).U[:, 0]
            shape = leading if leading @ shape > 0 else -leading

        is_sure = self.test.p_value < SURE or bool(self.units.why_no_test)
        block, effects = from_other_folds(model, outcomes, self.design.folds[:, self.documents], is_sure)
        effects, amounts = _beyond_the_corpus(effects)
        directions = shape @ effects
        return block, directions / np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1e-9), amounts


def folds_of(documents: Documents, strata: np.ndarray) -> np.ndarray:
    """(columns, documents): by each cluster column. Clusters are dealt out in the order of their `strata`."""
    ways, order = documents.tested_clusters.ways, documents.corpus.order
    return np.array([dealt_out(way.codes, strata, order, _FOLDS) for way in ways])


def from_other_folds(
    model: Adjusted, outcomes: np.ndarray, folds: np.ndarray, is_sure: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's block of `folds`; and (blocks, tested columns, dim), the effects on the `outcomes` in other folds.

    Folds that learn from each other have correlated errors. That matters only where the effect may be noise. So unless
    it `is_sure`, each fold learns from the half of the others that come next, in a ring.
    """
    x, p = np.hstack([model.nuisance, model.tested]), model.nuisance.shape[1]
    block, firsts = crossed(*folds)
    columns = np.hstack([x, outcomes])
    products = np.array([x[block == number].T @ columns[block == number] for number in range(len(firsts))])
    steps = (folds[:, None, firsts] - folds[:, firsts, None]) % _FOLDS
    learns_from = ((steps > 0) & (is_sure | (steps <= _FOLDS // 2))).all(axis=0)
    sums = np.tensordot(learns_from, products, 1)
    others = np.linalg.pinv(sums[:, :p, :p], rcond=1e-10, hermitian=True) @ sums[:, :p, x.shape[1] :]
    return block, sums[:, p:, x.shape[1] :] - sums[:, p:, :p] @ others


def _beyond_the_corpus(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The word's effects less the multiple of the corpus's that fits them; and that multiple.

    `effects` (..., shapes, 2 dim) has the two side by side. A word that goes further than following allows has a move
    of its own, and that is not cut short: the multiple that comes back is 0.
    """
    of_word, of_corpus = np.split(effects, 2, axis=-1)
    fit = (of_word * of_corpus).sum(axis=(-2, -1)) / (of_corpus**2).sum(axis=(-2, -1)).clip(min=1e-30)
    amount = np.clip(fit, *FOLLOWING)
    return of_word - amount[..., None, None] * of_corpus, np.where(fit > FOLLOWING[1], 0, amount)


def end_words(positions: Positions, k: int = 3) -> Sequence[str]:
    """The words that stand most with the lowest uses, and with the highest. Function words are left out."""
    tests, numbers = positions.design.tests, evenly(np.arange(len(positions.places)), _SCALE_USES)
    around = tests.windows.uses(positions.places[numbers]).words.reshape(len(numbers), -1)
    use, word = np.nonzero(around >= 0)[0], around[around >= 0]
    scores = np.bincount(word, positions.of_uses(numbers)[use]) / np.sqrt(np.bincount(word).clip(min=1))
    ranked = np.setdiff1d(np.flatnonzero(scores), np.flatnonzero(tests.kinds.is_function))
    ranked = ranked[np.argsort(scores[ranked], kind="stable")]
    return [", ".join(str(tests.finder.vocabulary.types[i]) for i in end[:k]) for end in (ranked, ranked[::-1])]
