"""What the rule for clusters asks of the texts, on a sample of words. It is the `Texts` of `inference/choice.py`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from socembed._compute.kernels import numbered
from socembed._compute.progress import Progress
from socembed.contexts.protocol import profile
from socembed.design.cells import Cells, Design, crossed_cells
from socembed.design.clusters import Clusters, Grouping
from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.robust import robust_test
from socembed.drift.sharing import sum_rows
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests, for_each
from socembed.inference.choice import Comparison
from socembed.text.stream import evenly
from socembed.text.targets import Target, word_targets

_TESTED_WORDS, _MEASURED_WORDS, _AMONG = 100, 50, 1000  # evenly spaced among so many frequent ones
_DIFFERING = 0.15  # the share of them with p < .05 from which groups count as different
_BEYOND_CHANCE = 3  # standard errors
_MOST_OF_A_WORD = 0.5  # added variance, lest one word's make the mean's error


@dataclass(frozen=True)
class GroupChecks:
    """They use the built-in windows, since an encoder would take long."""

    tests: DriftTests
    comparison: Comparison

    @property
    def is_rich(self) -> bool:
        return self.tests.documents.corpus.vocabulary.size >= _AMONG

    def differ(self, grouping: Grouping, finer: Clusters) -> bool:
        documents, hypothesis = self.tests.documents, self.comparison.hypothesis
        cell, firsts = crossed_cells(self.comparison.cells, documents.corpus.order.renumbered(grouping.codes))
        others = np.hstack([hypothesis.nuisance, hypothesis.tested])[self.comparison.cells.of_document[firsts]]
        indicators = np.eye(grouping.size)[grouping.codes[firsts]]
        cells = Cells(cell, np.hstack([others, indicators]), np.bincount(cell))
        subdivided = _Subdivided(documents.design.formula, documents.design.frame, documents.design.factors, cells)
        builder = UnitBuilder(self.tests.windows, replace(documents, design=subdivided, clusters=finer))
        among_groups = Hypothesis(others, indicators, {})

        def p_value(target: Target) -> float:
            return robust_test(builder.units(target), among_groups, builder.corpus, with_effect=False).p_value

        p_values = np.array(list(for_each(p_value, self._words(_TESTED_WORDS), Progress(), builder.is_brief)))
        p_values = p_values[np.isfinite(p_values)]

        def exceeds_chance(level: float) -> bool:
            return bool(special.bdtrc((p_values < level).sum() - 1, len(p_values), level) < 0.01)

        # A few words differ a great deal, or many a little.
        return exceeds_chance(0.001) or (exceeds_chance(0.05) and bool((p_values < 0.05).mean() > _DIFFERING))

    def added_variance(self, groupings: Sequence[Grouping], first: Grouping) -> np.ndarray:
        ways, words = [(own.codes, own.crossed(first)) for own in groupings], self._words(_MEASURED_WORDS)

        def shares(number: int) -> list[float]:
            scores = self._scores(words[number], number)
            if scores is None or not (whole := scores.variance(first.codes)) > 1e-12:
                return [0] * len(ways)
            return [(scores.variance(own) - scores.variance(both)) / whole for own, both in ways]

        by_word = np.array(list(for_each(shares, range(len(words)), Progress(), lambda _: True)))
        by_word = by_word.clip(-_MOST_OF_A_WORD, _MOST_OF_A_WORD)
        added, error = by_word.mean(axis=0), by_word.std(axis=0) / np.sqrt(max(len(words) - 1, 1))
        return np.where(added > _BEYOND_CHANCE * error, added, 0)

    def _scores(self, target: Target, number: int) -> "_Scores | None":
        """For the compared column of that `number`, or None if the word says nothing about any."""
        places, hypothesis = self.tests.documents.places(target), self.comparison.hypothesis
        if len(places) == 0:
            return None
        documents, row = numbered(places.documents)
        means = profile(self.tests.windows.uses(places), row, len(documents))
        present, cell = numbered(self.comparison.cells.of_document[documents])
        weights = np.sqrt(means.sizes).clip(min=1e-9)  # as in the test
        root = np.sqrt(np.bincount(cell, weights))[:, None]
        others, own = orthonormal_basis(root * hypothesis.nuisance[present]), root * hypothesis.tested[present]
        compared = orthonormal_basis(own - others @ (others.T @ own), float(np.linalg.norm(own)))
        if compared.shape[1] == 0:
            return None
        basis = np.hstack([others, compared]) / root
        residuals = means.excess - (basis @ (basis.T @ sum_rows(means.excess, cell, weights)))[cell]
        column = (compared / root)[cell, number % compared.shape[1]]
        return _Scores(documents, weights * column, residuals, basis[cell])

    def _words(self, n: int) -> list[Target]:
        vocabulary = self.tests.documents.corpus.vocabulary
        return word_targets(vocabulary, evenly(np.arange(min(_AMONG, vocabulary.size))[::-1], n))


@dataclass(frozen=True)
class _Scores:
    """A word's regression, a row per document: its `weights` in one coefficient, its residuals, and the fit's basis."""

    documents: np.ndarray
    weights: np.ndarray
    residuals: np.ndarray
    basis: np.ndarray

    def variance(self, codes: np.ndarray) -> float:
        """The coefficient's sandwich variance by these groups, over the share of it that fitting leaves."""
        groups = numbered(codes[self.documents])[1]
        left = 1 - (sum_rows(self.basis, groups, self.weights) ** 2).sum()
        return float((sum_rows(self.residuals, groups, self.weights) ** 2).sum() / max(left, 0.1))


@dataclass(frozen=True)
class _Subdivided(Design):
    """A design whose cells are given, which is all that the test reads of one."""

    given: Cells

    @property
    def cells(self) -> Cells:
        return self.given

    @property
    def coarse_cells(self) -> Cells:
        return self.given
