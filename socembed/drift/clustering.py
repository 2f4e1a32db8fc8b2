"""Give each question its clusters. `inference/choice.py` has the rule; here it meets the documents and the test."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from socembed._compute.kernels import crossed, for_each, numbered, sum_by
from socembed.design.cells import Cells, Design
from socembed.design.clusters import Clusters, Grouping, by_document, combined
from socembed.design.hypotheses import (
    Adjusters,
    Hypothesis,
    build_hypothesis,
    last_columns,
    shapes,
    term_of,
    terms_held_fixed,
    with_intercept,
)
from socembed.design.levels import MOST_LEVELS, Levels, term_levels
from socembed.drift.robust import robust_test
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests
from socembed.formula.terms import Term
from socembed.inference.choice import Comparison, choose_clusters, with_measured
from socembed.inference.clusters import MEAN, with_chosen, with_cluster_notes, with_groupings
from socembed.text.stream import evenly
from socembed.text.targets import Target, word_targets

_PATH_DF = 4
_WIDEST_SCALE = 10  # from 0 to 10
_TESTED_WORDS, _MEASURED_WORDS, _AMONG = 100, 50, 1000  # evenly spaced among so many frequent ones
_DIFFERING = 0.15  # the share of them with p < .05 from which groups count as different
_BEYOND_CHANCE = 3  # standard errors
_MOST_OF_A_WORD = 0.5  # added variance, lest one word's make the mean's error


def with_clusters(tests: DriftTests, auto: bool) -> DriftTests:
    """The tests with each term's clusters chosen; or with the user's own, and a note on what those leave out."""
    documents = replace(with_groupings(tests.documents, tests.documents.groupings), chosen=None)
    tests = DriftTests(documents, tests.contexts, tests.windows)
    advised = {term.label: clusters_for_term(tests, term) for term in documents.design.terms}
    if auto:
        documents = with_chosen(documents, advised | {MEAN: _clusters_for_means(tests)})
    return DriftTests(with_cluster_notes(documents, advised), tests.contexts, tests.windows)


def clusters_for_term(tests: DriftTests, term: Term) -> Clusters:
    """The rule's choice, whatever the fit's own clusters are."""
    design = tests.documents.design
    comparison = Comparison(design.cells, build_hypothesis(design, term), term_levels(design, term).codes)
    groupings = [way for way in tests.documents.groupings if not _is_own_scale(design, term, way)]
    return choose_clusters(comparison, groupings, TextChecks(tests, comparison))


def clustered_by(tests: DriftTests, by: Levels, also: Clusters | None = None, is_step: bool = False) -> DriftTests:
    """The tests with the clusters for comparing the levels of `by`. Those of `also` come first."""
    if tests.documents.chosen is None:
        return tests
    choice = tests.remembered(("clusters", by.key, is_step), lambda: _clusters_for_levels(tests, by, is_step))
    if choice is None:
        return tests if also is None else tests.clustered(also)
    return tests.clustered(choice if also is None else combined([also, choice]))


def _clusters_for_levels(tests: DriftTests, by: Levels, is_step: bool) -> Clusters | None:
    """Along a scale the question is one of a trend or a step, and a level may itself be a cluster."""
    design, n_levels, groupings = tests.documents.design, int(by.codes.max()) + 1, tests.documents.groupings
    is_years = any(way.years == 1 and np.array_equal(way.codes, by.codes) for way in groupings)
    is_trend = by.is_scale or (is_step and is_years)
    if not is_trend and n_levels > MOST_LEVELS:
        return None
    columns = np.arange(n_levels)[:, None] if is_trend else np.eye(n_levels)
    comparison = _comparison(Adjusters.of(design, terms_held_fixed(design, by)), by.codes, columns[:, :0], columns)
    choice = choose_clusters(comparison, groupings, TextChecks(tests, comparison))
    if choice.too_few and Grouping(None, by.codes).lies_within(choice.too_few):
        return Clusters((choice.too_few,))
    return choice


def clusters_of_levels(tests: DriftTests, by: Levels, is_step: bool = False) -> Clusters:
    """Those of the term that has these levels, so that a question agrees with its test; or else the rule's for them."""
    term = term_of(tests.documents.design, by)
    return (clustered_by(tests, by, is_step=is_step) if term is None else tests.for_term(term)).documents.clusters


def clusters_between(tests: DriftTests, groups: Levels, of_groups: Clusters, by: Levels, others: Adjusters) -> Clusters:
    """For a contrast of `groups` at each level of `by`, given the clusters `of_groups` that serve its mean.

    People who change sides are on one side at a time, so the rule is asked again with a sign that alternates between
    the levels. A year's events cancel in the contrast, so the clusters of `by` count only if the texts show otherwise.
    """
    if tests.documents.chosen is None:
        return of_groups
    level, group = np.divmod(np.arange(by.size * (groups.size + 1)), groups.size + 1)
    codes, members = by.codes * (groups.size + 1) + groups.codes % (groups.size + 1), np.eye(groups.size + 1)[group]
    is_odd, path = level[:, None] % 2, shapes(by, _PATH_DF)[level]

    comparison = _comparison(others, codes, np.hstack([members, is_odd]), is_odd * members)
    comparison = replace(comparison, labels=2 * groups.codes + by.codes % 2)
    groupings = [way for way in tests.documents.groupings if not way.years]
    alternating = choose_clusters(comparison, groupings, TextChecks(tests, comparison))
    clusters = combined([of_groups, replace(alternating, too_few=None)])

    paths = (members[:, :, None] * with_intercept(path)[:, None]).reshape(len(members), -1)
    checks, of_by = TextChecks(tests, _comparison(others, codes, path, paths)), clusters_of_levels(tests, by)
    candidates = [way for way in of_by.named if way.column is not None and not way.lies_within(clusters.named[0])]
    added = checks.added_variance(candidates, clusters.named[0]) if candidates else np.zeros(0)
    return combined([clusters, *(Clusters((way,)) for way in itertools.compress(candidates, added > 0))])


def _clusters_for_means(tests: DriftTests) -> Clusters:
    """For a word's mean context, which questions about no term in particular rest on."""
    cells = tests.documents.design.cells
    ones = np.ones((len(cells.sizes), 1))
    checks = TextChecks(tests, Comparison(cells, Hypothesis(0 * ones, ones), 0 * cells.of_document))
    first = with_measured(by_document(len(cells.of_document)), tests.documents.groupings, checks)
    return with_measured(first, tests.documents.groupings, checks) if first.columns else first


def _comparison(others: Adjusters, codes: np.ndarray, given: np.ndarray, tested: np.ndarray) -> Comparison:
    """That of the `tested` columns, beside the `others` and those `given`. Both have a row for each of the `codes`."""
    cells = others.with_groups(codes, np.hstack([given, tested]))
    return Comparison(cells, last_columns(cells, tested.shape[1]), codes)


def _is_own_scale(design: Design, term: Term, grouping: Grouping) -> bool:
    """Whether the term is a trend over a rating, and the groups are its points. Those are no sample of groups."""
    if grouping.years or not (term.atoms[0].is_column and term.columns == {grouping.column}):
        return False
    values = design.frame[grouping.column]
    if values.dtype.kind not in "iuf":
        return False
    steps = np.diff(np.unique(values))
    steps = steps / steps.min()  # a scale may run from 0 to 1 in rounded sixths
    return bool((abs(steps - steps.round()) < 0.05).all() and steps.round().sum() <= _WIDEST_SCALE)


@dataclass(frozen=True)
class TextChecks:
    """The rule's `Texts`, on a sample of words. They use the built-in windows, since an encoder would take long."""

    tests: DriftTests
    comparison: Comparison

    @property
    def is_rich(self) -> bool:
        return self.tests.finder.vocabulary.size >= _AMONG

    def differ(self, grouping: Grouping, finer: Clusters) -> bool:
        documents, hypothesis = replace(self.tests.documents, clusters=finer), self.comparison.hypothesis
        old_cell = self.comparison.cells.of_document
        cell, firsts = crossed(old_cell, documents.corpus.order.renumbered(grouping.codes))
        others = np.hstack([hypothesis.nuisance, hypothesis.tested])[old_cell[firsts]]
        among_groups = Hypothesis(others, np.eye(grouping.size)[grouping.codes[firsts]])
        cells = Cells(cell, np.hstack([others, among_groups.tested]), np.bincount(cell))
        builder = UnitBuilder(self.tests.windows, documents, cells, cell)
        shift = builder.shift

        def p_value(target: Target) -> float:
            return robust_test(builder.units(target, documents.places(target)), among_groups, shift).p_value

        p_values = np.array(for_each(p_value, self._words(_TESTED_WORDS)))
        p_values = p_values[np.isfinite(p_values)]

        def exceeds_chance(level: float) -> bool:
            return bool(special.bdtrc((p_values < level).sum() - 1, len(p_values), level) < 0.01)

        # A few words differ a great deal, or many a little.
        return exceeds_chance(0.001) or (exceeds_chance(0.05) and bool((p_values < 0.05).mean() > _DIFFERING))

    def added_variance(self, groupings: Sequence[Grouping], first: Grouping) -> np.ndarray:
        ways = [first.codes, *(way.codes for way in groupings), *(way.crossed(first) for way in groupings)]
        words = list(enumerate(self._words(_MEASURED_WORDS)))
        variances = np.array(for_each(lambda word: self._sandwiches(*word, ways), words))
        whole, (alone, with_first) = variances[:, :1], np.hsplit(variances[:, 1:], 2)
        by_word = ((alone - with_first) / np.where(whole > 1e-12, whole, np.inf)).clip(
            -_MOST_OF_A_WORD, _MOST_OF_A_WORD
        )
        added, error = by_word.mean(axis=0), by_word.std(axis=0) / np.sqrt(max(len(words) - 1, 1))
        return np.where(added > _BEYOND_CHANCE * error, added, 0)

    def _sandwiches(self, number: int, target: Target, ways: list[np.ndarray]) -> list[float]:
        """A word's sandwich variance by each of the `ways`, for the compared column of that `number`.

        Each is divided by the share of it that fitting leaves. They are 0 if the word says nothing about any column.
        """
        if len(places := self.tests.documents.places(target)) == 0:
            return [0] * len(ways)
        documents, row = numbered(places.documents)
        profile = self.tests.windows.profile(places, row, len(documents))
        root = np.sqrt(np.sqrt(profile.sizes).clip(min=1e-9))  # of the weight, which is as in the test
        model = self.comparison.hypothesis.adjust(self.comparison.cells.of_document[documents], root**2)
        if model.tested.shape[1] == 0:
            return [0] * len(ways)
        basis, y = np.hstack([model.nuisance, model.tested]), root[:, None] * profile.excess
        residuals, column = y - basis @ (basis.T @ y), model.tested[:, number % model.tested.shape[1]]
        variances = []
        for codes in ways:
            groups = numbered(codes[documents])[1]
            left = 1 - (sum_by(groups, basis, column) ** 2).sum()
            variances.append(np.linalg.norm(sum_by(groups, residuals, column)) ** 2 / max(left, 0.1))
        return variances

    def _words(self, n: int) -> list[Target]:
        vocabulary = self.tests.finder.vocabulary
        return word_targets(vocabulary, evenly(np.arange(min(_AMONG, vocabulary.size))[::-1], n))
