"""Give each question its clusters. `inference/choice.py` has the rule; here it meets the documents and the test."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from socembed.design.cells import Cells, Design
from socembed.design.clusters import Clusters, Grouping
from socembed.design.formula import Term
from socembed.design.hypotheses import Hypothesis, build_hypothesis, with_intercept
from socembed.design.levels import term_levels
from socembed.design.regrouping import Split, other_terms
from socembed.drift.robust import robust_test
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests, for_each
from socembed.inference.choice import Comparison, choose_clusters, combined
from socembed.runtime.progress import Progress
from socembed.text.stream import evenly
from socembed.text.targets import Target, word_targets

_CHECKED_WORDS, _AMONG = 100, 1000  # evenly spaced among so many frequent ones
_DIFFERING = 0.15  # the share of them with p < .05 from which groups count as different
_TREND_FROM, _MOST_LEVELS = 9, 400


def clusters_for_term(tests: DriftTests, term: Term) -> Clusters:
    """The rule's choice, whatever the fit's own clusters are."""
    design = tests.documents.design
    return _choose(
        tests, Comparison(design.cells, build_hypothesis(design, term), term_levels(design, term).of_document)
    )


def by_split(tests: DriftTests, split: Split, also: Clusters | None = None) -> DriftTests:
    """The tests with the clusters for comparing the levels of `by`. Those of `also` come first."""
    if tests.documents.chosen is None:
        return tests
    design, n_levels = tests.documents.design, int(split.codes.max()) + 1
    # Along many ordered levels the question is one of a trend or a step, and a level may itself be a cluster.
    is_trend = split.ordered and n_levels >= _TREND_FROM
    if not is_trend and n_levels > _MOST_LEVELS:
        return tests if also is None else tests.clustered(also)
    cell, firsts = _crossed(design.cells, split.codes)
    others = with_intercept(design.cells.matrix[:, design.columns_of(other_terms(design, [split]))])
    others, levels = others[design.cells.of_document[firsts]], split.codes[firsts]
    tested = levels[:, None].astype(float) if is_trend else np.eye(n_levels)[levels]
    cells = Cells(cell, np.hstack([others, tested]), np.bincount(cell))
    own = _choose(tests, Comparison(cells, Hypothesis(others, tested, {}), split.codes))
    if own.too_few and Grouping(None, split.codes).lies_within(own.too_few):
        own = Clusters((own.too_few,))
    return tests.clustered(own if also is None else combined([also, own]))


def _crossed(cells: Cells, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each document's combination of its cell and its code, numbered in order; and the first document of each."""
    crossed = Grouping(None, cells.of_document).crossed(Grouping(None, codes))
    return crossed, np.unique(crossed, return_index=True)[1]


def _choose(tests: DriftTests, comparison: Comparison) -> Clusters:
    is_rich = tests.documents.corpus.vocabulary.size >= _AMONG
    return choose_clusters(comparison, tests.documents.groupings, partial(_groups_differ, tests, comparison), is_rich)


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


def _groups_differ(tests: DriftTests, comparison: Comparison, grouping: Grouping, finer: Clusters) -> bool:
    """Whether the groups, tested as a term beside what is compared, give far more small p-values than chance."""
    design, hypothesis = tests.documents.design, comparison.hypothesis
    cell, firsts = _crossed(comparison.cells, tests.documents.corpus.order.renumbered(grouping.codes))
    others = np.hstack([hypothesis.nuisance, hypothesis.tested])[comparison.cells.of_document[firsts]]
    indicators = np.eye(grouping.size)[grouping.codes[firsts]]
    cells = Cells(cell, np.hstack([others, indicators]), np.bincount(cell))
    subdivided = _Subdivided(design.formula, design.frame, design.factors, cells)
    builder = UnitBuilder(tests.windows, replace(tests.documents, design=subdivided, clusters=finer))
    among_groups, vocabulary = Hypothesis(others, indicators, {}), tests.documents.corpus.vocabulary

    def p_value(target: Target) -> float:
        return robust_test(builder.units(target), among_groups, builder.corpus, with_effect=False).p_value

    targets = word_targets(vocabulary, evenly(np.arange(min(_AMONG, vocabulary.size))[::-1], _CHECKED_WORDS))
    p_values = np.array(list(for_each(p_value, targets, Progress(), builder.is_brief)))
    p_values = p_values[np.isfinite(p_values)]

    def exceeds_chance(level: float) -> bool:
        return bool(special.bdtrc((p_values < level).sum() - 1, len(p_values), level) < 0.01)

    # Many words differ a little, or a few a great deal.
    return exceeds_chance(0.001) or (exceeds_chance(0.05) and bool((p_values < 0.05).mean() > _DIFFERING))
