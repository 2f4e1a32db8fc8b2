"""How far apart groups are at each level of another covariate, and how far a word has moved from a baseline.

A squared distance needs the bias of its noise taken out exactly, so each comes from the drift test itself.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.contrasts.means import Groups, Means, contrast
from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS, Grouping, by_document
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, adjusting_terms, with_intercept
from socembed.design.levels import term_levels
from socembed.design.regrouping import Regrouped, Split, other_terms, split_by
from socembed.drift.change import change_table
from socembed.drift.clustering import by_split, within_levels
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, UnknownNameError, listing
from socembed.formula.terms import Term
from socembed.text.targets import Target

_AS_ESTIMATE = {"change": "estimate", "change_low": "conf_low", "change_high": "conf_high"}


class Comparer:
    """Tests a target between some groups of a `Regrouped` design, given its other terms."""

    def __init__(self, tests: DriftTests, target: Target, design: Regrouped) -> None:
        self.tests, self.target, self.design = tests, target, design
        self.places = tests.builder.places(target)
        self._documents = replace(tests.documents, design=design)
        self._builders: dict[tuple[Hashable, ...], UnitBuilder] = {}

    def builder(self, without: Sequence[Hashable] = ()) -> UnitBuilder:
        """With the fit's clusters, less some columns."""
        if (key := tuple(without)) not in self._builders:
            kept = tuple(way for way in self._documents.clusters.named if way.column not in without)
            clusters = replace(self._documents.clusters, named=kept or by_document(len(self.design.groups)).named)
            documents = replace(self._documents, clusters=clusters)
            self._builders[key] = UnitBuilder(self.tests.contexts, documents)
        return self._builders[key]

    def test(self, sides: np.ndarray, without: Sequence[Hashable] = ()) -> WordTest:
        """`sides` (sides, groups) marks the groups on each side. Those on none are left out."""
        builder = self.builder(without)
        inside = np.asarray(sides[:, self.design.groups[self.places.documents]].any(axis=0))
        # So scaled, the effect is the squared distance between two sides.
        hypothesis = Hypothesis(
            with_intercept(self.design.adjusters), self.design.indicators @ sides.T / np.sqrt(2), {}
        )
        return robust_test(builder.units(self.target, self.places[inside]), hypothesis, builder.corpus)

    def taken_as_given(self, split: Split, *levels: np.ndarray) -> list[Hashable]:
        """The cluster columns that say nothing within one of some `levels` (documents,).

        There a level is one cluster; or it has a few of its own, as a period has years, and another column remains.
        """
        ways = [way for way in self._documents.clusters.named if way.column is not None]
        given: list[Hashable] = []
        for way in ways:
            fewest = min(len(pd.unique(way.codes[level])) for level in levels)
            is_nested = len(ways) == 2 and not given and way.lies_within(Grouping(None, split.codes))
            if fewest == 1 or (fewest < MIN_CLUSTERS and is_nested):
                given.append(way.column)
        return given


def gap_table(
    tests: DriftTests, target: Target, term: Term, by: Hashable, between: Sequence[Any] | None
) -> pd.DataFrame:
    design, split = tests.documents.design, split_by(tests.documents, by)
    if split.column in term.columns:
        raise InputError(f"gap() compares the groups of {term.label} at each level of another column, but by= is that.")
    tests, levels = by_split(tests, split, within_levels(tests, term, split)), term_levels(design, term, between)
    n_levels, n_sides = len(split.values), len(levels.names)
    groups = np.where(levels.of_document >= 0, split.codes * n_sides + levels.of_document, n_levels * n_sides)
    # Only the groups that have documents are numbered. `slots` (levels, sides) has their numbers, or -1.
    present, groups = np.unique(groups, return_inverse=True)
    slots = pd.Index(present).get_indexer(np.arange(n_levels * n_sides)).reshape(n_levels, n_sides)
    comparer = Comparer(tests, target, Regrouped.of(design, other_terms(design, [split], term), groups))

    uses, rows = np.bincount(groups[comparer.places.documents], minlength=len(present)), []
    for level, own in enumerate(slots):
        own = own[(own >= 0) & (uses[own] > 0)]
        given = comparer.taken_as_given(split, split.codes == level)
        absent = WordTest(note=f"occurs in fewer than two groups of {term.label}")
        test = comparer.test(own[:, None] == np.arange(len(present)), given) if len(own) > 1 else absent
        rows.append((test, int(uses[own].sum()), given))
    table, results = _distance_table(split, rows)
    compared = Groups(tests.documents, comparer.design)
    means = compared.means(compared.sample(tests.contexts, comparer.places))
    trend, p_value, notes = np.nan, np.nan, table.pop("note")
    if split.ordered:
        trend, p_value = _trend(means, slots, results, split.positions)
    else:
        notes = ["; ".join(filter(None, [note, f"no trend: {split.column!r} has no evident order"])) for note in notes]
    return table.assign(trend=trend, trend_p_value=p_value, note=notes, held_fixed=comparer.design.held_fixed)


def trajectory_table(tests: DriftTests, target: Target, by: Hashable, baseline: Any) -> pd.DataFrame:
    design, split = tests.documents.design, split_by(tests.documents, by)
    if baseline is None:
        split.check_ordered("Name the level to compare with in baseline=.")
    term = _factor_of(design, split)
    tests = by_split(tests, split) if term is None else tests.for_term(term)
    comparer = Comparer(tests, target, Regrouped.of(design, other_terms(design, [split]), split.codes))
    uses = np.bincount(split.codes[comparer.places.documents], minlength=len(split.values))
    in_baseline, numbers, rows = _baseline(split, baseline, uses), np.arange(len(uses)), []
    for level in numbers:
        given = comparer.taken_as_given(split, split.codes == level, in_baseline[split.codes])
        test = WordTest(note="absent")
        if uses[level] and not in_baseline[level]:
            if term is not None and in_baseline.sum() == 1:  # the very question of drift(between=)
                between = (split.values[in_baseline][0], split.values[level])
                [[test]] = tests.robust(Question(design, [term], between), [target])
            if np.isnan(test.estimate):
                test = comparer.test(np.array([in_baseline, numbers == level]), given)
            else:
                given = []
        rows.append((test, int(uses[level]), given))
    table, _ = _distance_table(split, rows)
    table.loc[in_baseline, [*_AS_ESTIMATE.values(), "note"]] = [0.0, 0.0, 0.0, "the baseline"]
    return table.assign(held_fixed=comparer.design.held_fixed)


def _factor_of(design: Design, split: Split) -> Term | None:
    """The term that has a level for each of the split's values, if its test holds the same terms fixed."""
    for term in design.terms:
        factor = design.factors[term.atoms[0]]
        is_split = (
            term.columns == {split.column} and isinstance(factor, Categorical) and factor.width == len(split.values)
        )
        if is_split and adjusting_terms(design, term) == other_terms(design, [split]):
            return term
    return None


def _baseline(split: Split, baseline: Any, uses: np.ndarray) -> np.ndarray:
    """(levels,): marks the level or levels named, or else the first in which the word occurs."""
    if baseline is None:
        return np.asarray(np.arange(len(uses)) == np.argmax(uses > 0))
    named = list(baseline) if pd.api.types.is_list_like(baseline) else [baseline]
    places = split.values.get_indexer(named)
    if not named or (places < 0).any():
        raise UnknownNameError(
            f"baseline={baseline!r} is no value of {split.column!r}, which has {listing(split.values)}."
        )
    if not uses[places].any():
        raise InputError(f"The word does not occur at baseline={baseline!r}. Name a level at which it does.")
    return np.isin(np.arange(len(uses)), places)


def _distance_table(
    split: Split, rows: list[tuple[WordTest, int, list[Hashable]]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The user's table, and the fields of each level's test. A row has the test, its uses, and the columns given."""
    results = pd.DataFrame([test for test, _, _ in rows])
    notes = [
        test.note or (f"takes {listing(given)} as given: one cluster, or too few" if given else "")
        for test, _, given in rows
    ]
    table = change_table(results).rename(columns=_AS_ESTIMATE)
    table = table.assign(n=[n for _, n, _ in rows], p_value=results["p_value"], note=notes)
    table.insert(0, split.column, split.values, allow_duplicates=True)
    return table, results


def _trend(means: Means, slots: np.ndarray, results: pd.DataFrame, x: np.ndarray) -> tuple[float, float]:
    """The slope of the gap over `x` (levels,), and its p-value. Levels weigh by how much text shows their gap."""
    weights = np.where(slots >= 0, means.weights[slots], 0)
    shares = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300)
    unlike = (1 - (shares**2).sum(axis=1)).clip(min=1e-12)  # the chance that two uses are of different groups
    information = np.where(results["estimate"].notna(), weights.sum(axis=1) * unlike, 0)
    if np.count_nonzero(information) < 2:
        return np.nan, np.nan
    in_length = shares * np.sqrt((1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)).clip(min=0))
    in_length /= in_length.sum(axis=1, keepdims=True).clip(min=1e-300)

    def parts(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two vectors per level, whose squares are the squared distance and the length before noise is taken out."""
        own = np.where((weights > 0)[:, :, None], groups[..., slots, :], 0)
        apart = (own - (shares[:, :, None] * own).sum(axis=-2, keepdims=True)) * np.sqrt(2 * shares / unlike[:, None])[
            :, :, None
        ]
        return apart.reshape(*apart.shape[:-2], -1), (in_length[:, :, None] * own).sum(axis=-2)

    whole = parts(means.estimate)

    def slope(groups: np.ndarray) -> np.ndarray:
        # A fold moves a square by twice its product with the other folds, since the test omits its own square.
        distance, length = (
            results[name].to_numpy() - 2 * (part * (full - part)).sum(axis=-1)
            for name, part, full in zip(("estimate", "length"), parts(groups), whole, strict=True)
        )
        ratio = (distance / np.fmax(length, results["length_error"].to_numpy())).clip(-4, 4)
        gaps = ratio / (2 + np.abs(ratio) / 2)
        used = np.where(np.isnan(gaps), 0, information)
        centred = x - (used @ x / used.sum(axis=-1).clip(min=1e-300))[..., None]
        spread = (used * centred**2).sum(axis=-1)
        return np.asarray(
            (used * centred * np.nan_to_num(gaps)).sum(axis=-1) / np.where(spread > 1e-12, spread, np.nan)
        )

    found = contrast(slope, [means], means.in_all - 1)
    return float(found.estimate), np.nan if found.given else float(found.p_value)
