"""How far apart two groups are at each level of another column, and whether they converge."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.contrasts.positions import PositionDesign, Positions
from socembed.design.hypotheses import Adjusters, adjusting_terms, shapes, term_of, terms_held_fixed, with_intercept
from socembed.design.levels import By, Levels, term_levels, with_levels
from socembed.drift.clustering import clusters_between
from socembed.drift.explanation import Departures
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, check_conf_level, joined
from socembed.formula.terms import Term
from socembed.inference.clusters import given_note, taken_as_given
from socembed.inference.regression import CONFOUNDED, ESTIMATE_COLUMNS, ONE_CLUSTER
from socembed.text.targets import Target

_FEWEST_USES, _FEWEST_CLUSTERS = 5, 3  # of each group at a level
_PATH_DF = 10
_SURE = 0.01  # a p-value


def gap_table(
    tests: DriftTests, target: Target, term: Term, by: By, between: Sequence[Any] | None, conf_level: float
) -> pd.DataFrame:
    """A row per level of `by`: the second group's mean position less the first's; and the trend of that."""
    check_conf_level(conf_level)
    design, levels = tests.documents.design, tests.documents.levels(by)
    groups = term_levels(design, term, between)
    if term == term_of(design, levels) or (levels.column in term.columns and not isinstance(by, pd.Series)):
        raise InputError(f"gap() compares the groups of {term.label} at each level of another column, but by= is that.")
    if between is not None and len(np.unique(groups.codes[groups.codes >= 0])) < 2:
        raise InputError(f"No document has one of between={between!r}. Without it, gap() compares a number's halves.")
    held = [other for other in terms_held_fixed(design, within=levels) if other in adjusting_terms(design, term)]
    others, chosen = Adjusters.of(design, held), _two_groups(tests, target, term, groups)
    pair = Levels(term.label, groups.values[chosen], pd.Index(chosen).get_indexer(groups.codes))
    clusters = tests.remembered(
        ("clusters", levels.key, pair.key),
        lambda: clusters_between(tests, pair, tests.documents.clusters_of(term), levels, others),
    )
    position_design = PositionDesign.between(tests.clustered(clusters), pair, levels, others)
    positions = Positions(tests, position_design, target, pair.codes >= 0)

    level, is_second = levels.codes[positions.documents], pair.codes[positions.documents]
    x = np.column_stack([is_second, with_intercept(others.matrix[others.row[positions.documents]])])
    no_direction = positions.test.note if positions.test.note != clusters.why_no_test else ""
    rows = [
        {"note": no_direction}
        if no_direction
        else _at_level(positions, x, np.flatnonzero(level == number), levels, conf_level)
        for number in range(levels.size)
    ]
    table = pd.DataFrame(rows, columns=[*ESTIMATE_COLUMNS, "p_value", "note"])
    table.insert(3, "n", np.bincount(level, positions.counts, levels.size).astype(int))

    trend = dict.fromkeys(["trend", "trend_low", "trend_high", "trend_p_value"], np.nan)
    no_trend = "" if levels.ordered else f"no trend: {levels.column!r} has no evident order"
    if levels.ordered and not no_direction:
        time = levels.positions[level] - levels.positions[level].mean()
        scale = max(time.std(), 1e-30)
        x = np.column_stack([is_second * time / scale, x, shapes(levels, _PATH_DF)[level]])
        found = positions.regression(x, clusters).contrast(positions.values, np.eye(1, x.shape[1]) / scale)
        if found.given[0]:
            found, no_trend = replace(found, error=found.error * np.nan), f"the trend {ONE_CLUSTER}, and has no test"
        trend = dict(zip(trend, [*found.table(conf_level).iloc[0], found.p_value[0]], strict=True))
    notes = [joined(note, clusters.why_no_test, no_trend) for note in table.pop("note")]
    table = table.assign(**trend, first=pair.values[0], second=pair.values[1], note=notes, held_fixed=others.held_fixed)
    if clusters.why_no_test:
        table[["conf_low", "conf_high", "p_value", "trend_low", "trend_high", "trend_p_value"]] = np.nan
    return with_levels(table, pd.Series(levels.labels, name=levels.column))


def _at_level(positions: Positions, x: np.ndarray, rows: np.ndarray, by: Levels, conf_level: float) -> dict[str, Any]:
    """The coefficient of the first column of `x`, which marks the second group, among the documents `rows`."""
    clusters, sides = positions.design.tests.documents.clusters, [rows[x[rows, 0] == side] for side in (0, 1)]
    if (fewest := min(positions.counts[side].sum() for side in sides)) < _FEWEST_USES:
        return {"note": f"too few uses ({fewest} in one group; a gap needs {_FEWEST_USES}): pool levels with cut()"}
    at_level = by.codes == by.codes[positions.documents[rows[0]]]
    given = taken_as_given(clusters, by, at_level)
    clusters = clusters.without(given)
    regression = positions.regression(x[rows], clusters, rows)
    found = regression.contrast(positions.values[rows], np.eye(1, x.shape[1]))
    if np.isnan(found.estimate[0]):
        return {"note": CONFOUNDED}
    fewest = min(len(np.unique(way.codes[positions.documents[side]])) for way in clusters.ways for side in sides)
    if fewest < _FEWEST_CLUSTERS or np.isnan(found.error[0]):
        note = f"no interval: too few clusters ({fewest} in one group; it needs {_FEWEST_CLUSTERS})"
        return {"estimate": found.estimate[0], "note": note}
    return {**found.table(conf_level).iloc[0], "p_value": found.p_value[0], "note": given_note(given)}


def _two_groups(tests: DriftTests, target: Target, term: Term, groups: Levels) -> list[int]:
    """Of more than two, those that are most surely apart; or if the drift test is not sure of any, the largest."""
    if groups.size == 2:
        return [0, 1]
    places = tests.documents.places(target)
    pair = np.argsort(-np.bincount(groups.codes[places.documents], minlength=groups.size), kind="stable")[:2]
    [[test]] = tests.robust(Question([term]), [target])
    if test.p_value < _SURE:
        found = Departures.of(tests.for_term(term), places, term, groups)
        pairs = np.array(list(itertools.combinations(found.varying, 2)))
        pair = pairs[found.distances(pairs).argmax()]
    return sorted(pair.tolist())
