"""Give each question its clusters. `inference/choice.py` has the rule; here it meets the documents and the test."""

from dataclasses import replace

import numpy as np

from socembed.design.cells import Cells, Design, crossed_cells
from socembed.design.clusters import Clusters, Grouping, by_document
from socembed.design.hypotheses import Hypothesis, build_hypothesis, with_intercept
from socembed.design.levels import term_levels
from socembed.design.regrouping import Split, other_terms
from socembed.drift.group_checks import GroupChecks
from socembed.drift.word_tests import DriftTests
from socembed.formula.terms import Term
from socembed.inference.choice import Comparison, choose_clusters, combined, with_measured

_TREND_FROM, _MOST_LEVELS = 9, 400
_WIDEST_SCALE = 10  # from 0 to 10


def clusters_for_term(tests: DriftTests, term: Term) -> Clusters:
    """The rule's choice, whatever the fit's own clusters are."""
    design = tests.documents.design
    comparison = Comparison(design.cells, build_hypothesis(design, term), term_levels(design, term).of_document)
    groupings = [own for own in tests.documents.groupings if not _is_own_scale(design, term, own)]
    return choose_clusters(comparison, groupings, GroupChecks(tests, comparison))


def clusters_for_means(tests: DriftTests) -> Clusters:
    """For a word's mean context, which questions about no term in particular rest on."""
    cells = tests.documents.design.cells
    ones = np.ones((len(cells.sizes), 1))
    comparison = Comparison(cells, Hypothesis(0 * ones, ones, {}), 0 * cells.of_document)
    groupings, checks = tests.documents.groupings, GroupChecks(tests, comparison)
    first = with_measured(by_document(len(cells.of_document)), groupings, checks)
    return with_measured(first, groupings, checks) if first.columns else first


def by_split(tests: DriftTests, split: Split, also: Clusters | None = None, is_step: bool = False) -> DriftTests:
    """The tests with the clusters for comparing the levels of `by`. Those of `also` come first."""
    if tests.documents.chosen is None:
        return tests
    design, n_levels = tests.documents.design, int(split.codes.max()) + 1
    # Along many ordered levels the question is one of a trend or a step, and a level may itself be a cluster.
    is_years = any(own.column == split.column and own.years == 1 for own in tests.documents.groupings)
    is_trend = split.ordered and (n_levels >= _TREND_FROM or (is_step and is_years))
    if not is_trend and n_levels > _MOST_LEVELS:
        return tests if also is None else tests.clustered(also)
    cell, firsts = crossed_cells(design.cells, split.codes)
    others = with_intercept(design.cells.matrix[:, design.columns_of(other_terms(design, [split]))])
    others, levels = others[design.cells.of_document[firsts]], split.codes[firsts]
    tested = levels[:, None].astype(float) if is_trend else np.eye(n_levels)[levels]
    own = _choose(tests, cell, Hypothesis(others, tested, {}), split.codes)
    if own.too_few and Grouping(None, split.codes).lies_within(own.too_few):
        own = Clusters((own.too_few,))
    return tests.clustered(own if also is None else combined([also, own]))


def within_levels(tests: DriftTests, term: Term, split: Split) -> Clusters:
    """For a term's contrast at each level of `by`. People who change sides are on one side at a time.

    The term's own clusters serve the contrast's mean over the levels. Here its sign alternates between them.
    """
    design, own = tests.documents.design, tests.documents.clusters_of(term)
    if tests.documents.chosen is None:
        return own
    cell, firsts = crossed_cells(design.cells, split.codes)
    hypothesis, rows = build_hypothesis(design, term), design.cells.of_document[firsts]
    is_odd = split.codes[firsts, None] % 2
    others = np.hstack([hypothesis.nuisance[rows], hypothesis.tested[rows], is_odd])
    labels = 2 * term_levels(design, term).of_document + split.codes % 2
    alternating = _choose(tests, cell, Hypothesis(others, is_odd * hypothesis.tested[rows], {}), labels, False)
    return combined([own, replace(alternating, too_few=None)])


def _choose(
    tests: DriftTests, cell: np.ndarray, hypothesis: Hypothesis, labels: np.ndarray, with_times: bool = True
) -> Clusters:
    """`cell` (documents,) has each one's row in the hypothesis."""
    cells = Cells(cell, np.hstack([hypothesis.nuisance, hypothesis.tested]), np.bincount(cell))
    comparison, groupings = Comparison(cells, hypothesis, labels), tests.documents.groupings
    groupings = [own for own in groupings if with_times or not own.years]
    return choose_clusters(comparison, groupings, GroupChecks(tests, comparison))


def _is_own_scale(design: Design, term: Term, grouping: Grouping) -> bool:
    """Whether the term is a trend over a rating, and the groups are its points. Those are no sample of groups."""
    if grouping.years or not (term.atoms[0].is_column and term.columns == {grouping.column}):
        return False
    values = design.frame[grouping.column]
    return bool(values.dtype.kind in "iuf" and (values % 1 == 0).all() and np.ptp(values) <= _WIDEST_SCALE)
