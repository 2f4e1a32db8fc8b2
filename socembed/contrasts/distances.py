"""How far apart groups are at each level of another covariate, and how far a word has moved from a baseline.

A squared distance needs the bias of its noise taken out exactly, so each comes from the drift test itself.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.contrasts.groups import Groups
from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping
from socembed.design.factors import Categorical
from socembed.design.hypotheses import adjusting_terms, terms_held_fixed
from socembed.design.levels import Levels, term_levels
from socembed.drift.clustering import clustered_by, clusters_within_levels
from socembed.drift.intervals import CHANGE_COLUMNS, as_change, tabulated
from socembed.drift.robust import WordTest
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, UnknownNameError, joined, listing
from socembed.formula.terms import Term
from socembed.inference.regression import Means, contrast
from socembed.text.targets import Target

_ESTIMATE_COLUMNS = ["estimate", "conf_low", "conf_high"]


def gap_table(
    tests: DriftTests, target: Target, term: Term, by: Hashable, between: Sequence[Any] | None, conf_level: float
) -> pd.DataFrame:
    """A row per level of `by`: the change between the term's groups there; and the trend of those."""
    levels = tests.documents.levels(by)
    if levels.column in term.columns:
        raise InputError(f"gap() compares the groups of {term.label} at each level of another column, but by= is that.")
    tests = clustered_by(tests, levels, clusters_within_levels(tests, term, levels))
    sides = term_levels(tests.documents.design, term, between)
    codes = np.where(sides.codes >= 0, levels.codes * sides.size + sides.codes, levels.size * sides.size)
    # Only the groups that have documents are numbered. `slots` (levels, sides) has their numbers, or -1.
    present, codes = np.unique(codes, return_inverse=True)
    slots = pd.Index(present).get_indexer(np.arange(levels.size * sides.size)).reshape(levels.size, sides.size)
    groups, places = Groups(tests, codes, levels, term), tests.places(target)

    uses, found = np.bincount(codes[places.documents], minlength=len(present)), []
    for level, slot in enumerate(slots):
        compared = slot[(slot >= 0) & (uses[slot] > 0)]
        test = WordTest(note=f"occurs in fewer than two groups of {term.label}")
        if len(compared) > 1:
            given = _taken_as_given(tests.documents.clusters, levels, levels.codes == level)
            test = _noting(given, groups.test(target, places, compared[:, None] == np.arange(len(present)), given))
        found.append(replace(test, n=int(uses[compared].sum())))

    results = tabulated(found, conf_level=conf_level)
    trend, p_value, no_trend = np.nan, np.nan, f"no trend: {levels.column!r} has no evident order"
    if levels.ordered:
        (trend, p_value), no_trend = _trend(groups.means(tests.contexts, places), slots, results, levels.positions), ""
    table = _distance_table(levels, results).assign(trend=trend, trend_p_value=p_value)
    return table.assign(note=[joined(note, no_trend) for note in results["note"]], held_fixed=groups.design.held_fixed)


def trajectory_table(tests: DriftTests, target: Target, by: Hashable, baseline: Any, conf_level: float) -> pd.DataFrame:
    """A row per level of `by`: the change between the baseline and it."""
    levels = tests.documents.levels(by)
    if baseline is None:
        levels.check_ordered("Name the level to compare with in baseline=.")
    term = _factor_of(tests.documents.design, levels)
    tests = clustered_by(tests, levels) if term is None else tests.for_term(term)
    groups, places = Groups(tests, levels.codes, levels), tests.places(target)
    uses = np.bincount(levels.codes[places.documents], minlength=levels.size)
    in_baseline, found = _baseline(levels, baseline, uses), []
    for level, value in enumerate(levels.values):
        test = WordTest(note="the baseline" if in_baseline[level] else "absent")
        if uses[level] and not in_baseline[level]:
            if term is not None and in_baseline.sum() == 1:  # the very question of drift(between=)
                [[test]] = tests.robust(Question([term], (levels.values[in_baseline][0], value)), [target])
            if np.isnan(test.estimate):
                given = _taken_as_given(
                    tests.documents.clusters, levels, levels.codes == level, in_baseline[levels.codes]
                )
                sides = np.array([in_baseline, np.arange(levels.size) == level])
                test = _noting(given, groups.test(target, places, sides, given))
        found.append(replace(test, n=int(uses[level])))

    results = tabulated(found, conf_level=conf_level)
    results.loc[in_baseline, CHANGE_COLUMNS] = 0.0
    return _distance_table(levels, results).assign(note=results["note"], held_fixed=groups.design.held_fixed)


def _taken_as_given(clusters: Clusters, levels: Levels, *sides: np.ndarray) -> list[Hashable]:
    """The cluster columns that say nothing within one of some `sides` (documents,).

    There a level is one cluster; or it has a few of its own, as a period has years, and another column remains.
    """
    given: list[Hashable] = []
    for way in clusters.named if clusters.columns else ():
        fewest = min(len(pd.unique(way.codes[side])) for side in sides)
        is_nested = len(clusters.named) == 2 and not given and way.lies_within(Grouping(None, levels.codes))
        if fewest == 1 or (fewest < MIN_CLUSTERS and is_nested):
            given.append(way.column)
    return given


def _noting(given: list[Hashable], test: WordTest) -> WordTest:
    return (
        test
        if test.note or not given
        else replace(test, note=f"takes {listing(given)} as given: one cluster, or too few")
    )


def _distance_table(levels: Levels, results: pd.DataFrame) -> pd.DataFrame:
    table = results[[*CHANGE_COLUMNS, "n", "p_value"]].set_axis([*_ESTIMATE_COLUMNS, "n", "p_value"], axis=1)
    table.insert(0, levels.column, levels.values, allow_duplicates=True)
    return table


def _factor_of(design: Design, levels: Levels) -> Term | None:
    """The term that has these very levels, if its test holds the same terms fixed."""
    for term in design.terms:
        factor = design.factors[term.atoms[0]]
        is_the_same = (
            term.columns == {levels.column} and isinstance(factor, Categorical) and factor.width == levels.size
        )
        if is_the_same and adjusting_terms(design, term) == terms_held_fixed(design, levels):
            return term
    return None


def _baseline(levels: Levels, baseline: Any, uses: np.ndarray) -> np.ndarray:
    """(levels,): marks the level or levels named, or else the first in which the word occurs."""
    if baseline is None:
        return np.asarray(np.arange(len(uses)) == np.argmax(uses > 0))
    named = list(baseline) if pd.api.types.is_list_like(baseline) else [baseline]
    places = levels.values.get_indexer(named)
    if not named or (places < 0).any():
        known = listing(levels.values)
        raise UnknownNameError(f"baseline={baseline!r} is no value of {levels.column!r}, which has {known}.")
    if not uses[places].any():
        raise InputError(f"The word does not occur at baseline={baseline!r}. Name a level at which it does.")
    return np.isin(np.arange(len(uses)), places)


def _trend(means: Means, slots: np.ndarray, results: pd.DataFrame, x: np.ndarray) -> tuple[float, float]:
    """The slope of the gap over `x` (levels,), and its p-value. Levels weigh by how much text shows their gap."""
    weights = np.where(slots >= 0, means.weights[slots], 0)
    shares = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300)
    unlike = (1 - (shares**2).sum(axis=1, keepdims=True)).clip(min=1e-12)  # the chance that two uses are of two groups
    information = np.where(results["estimate"].notna(), weights.sum(axis=1) * unlike[:, 0], 0)
    if np.count_nonzero(information) < 2:
        return np.nan, np.nan
    in_length = shares * np.sqrt((2 - 2 * shares - unlike).clip(min=0))
    in_length /= in_length.sum(axis=1, keepdims=True).clip(min=1e-300)

    def parts(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two vectors per level, whose squares are the squared distance and the length before noise is taken out."""
        sides = np.where(weights[..., None] > 0, groups[slots], 0)
        apart = (sides - shares[:, None] @ sides) * np.sqrt(2 * shares / unlike)[..., None]
        return apart.reshape(len(slots), -1), (in_length[:, None] @ sides)[:, 0]

    whole = parts(means.estimate)

    def slope(groups: np.ndarray) -> np.ndarray:
        # A fold moves a square by twice its product with the other folds, since the test omits its own square.
        distance, length = (
            results[name].to_numpy() - 2 * np.vecdot(part, full - part)
            for name, part, full in zip(("estimate", "length"), parts(groups), whole, strict=True)
        )
        gaps = as_change(distance / np.fmax(length, results["length_error"].to_numpy()))
        used = np.where(np.isnan(gaps), 0, information)
        centred = x - used @ x / max(used.sum(), 1e-300)
        squares = used @ centred**2
        return np.asarray((used * centred) @ np.nan_to_num(gaps) / squares if squares > 1e-12 else np.nan)

    found = contrast(slope, means, means.in_all - 1)
    return float(found.estimate), np.nan if found.given else float(found.p_value)
