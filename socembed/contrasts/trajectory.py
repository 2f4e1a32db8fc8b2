"""How far a word has moved from a baseline.

A squared distance needs the bias of its noise taken out exactly, so each comes from the drift test itself.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import crossed
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Adjusters, Hypothesis, term_of, terms_held_fixed, with_intercept
from socembed.design.levels import By, Levels, periods_of, with_levels
from socembed.drift.clustering import clustered_by
from socembed.drift.intervals import CHANGE_COLUMNS, tabulated
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import CorpusShift, UnitBuilder, Units
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, UnknownNameError, joined, listing
from socembed.inference.clusters import given_note, taken_as_given
from socembed.inference.regression import ESTIMATE_COLUMNS
from socembed.text.targets import Target

_FEWEST = (60, 5)  # uses and clusters in a period
_FEWEST_FOR_TWO = (20, 3)  # where those would leave one period
_MOST_PERIODS = 20  # where any level is thin


def trajectory_table(tests: DriftTests, target: Target, by: By, baseline: Any, conf_level: float) -> pd.DataFrame:
    """A row per level of `by`: the change between the baseline and its period."""
    design, levels = tests.documents.design, tests.documents.levels(by)
    if baseline is None:
        levels.check_ordered("Name the level to compare with in baseline=.")
    term = term_of(design, levels)
    term = term if term and isinstance(design.factors[term.atoms[0]], Categorical) else None
    tests = clustered_by(tests, levels) if term is None else tests.for_term(term)
    places, others = tests.places(target), Adjusters.of(design, terms_held_fixed(design, levels), along=levels)
    uses = np.bincount(levels.codes[places.documents], minlength=levels.size)
    named = None if baseline is None else _named(levels, baseline, uses)
    is_exact = not levels.is_scale or (term is not None and named is not None)
    period = np.arange(levels.size) if is_exact else _periods(tests, levels, places.documents, named)
    periods, period_uses = levels.in_periods(period), np.bincount(period, uses)
    in_baseline = np.isin(np.arange(periods.size), np.argmax(period_uses > 0) if named is None else period[named])
    cells = others.with_groups(periods.codes, np.eye(periods.size))
    nuisance, indicators = np.hsplit(with_intercept(cells.matrix), [-periods.size])

    @cache
    def units_without(given: tuple[Hashable, ...]) -> tuple[Units, CorpusShift]:
        documents = replace(tests.documents, clusters=tests.documents.clusters.without(given))
        builder = UnitBuilder(tests.contexts, documents, cells, periods.codes)
        return builder.units(target, places), builder.shift

    def against_baseline(number: int) -> WordTest:
        if in_baseline[number] or not period_uses[number]:
            return WordTest(note="the baseline" if in_baseline[number] else "absent")
        if term is not None and periods is levels and in_baseline.sum() == 1:  # the very question of drift(between=)
            ends = (levels.values[in_baseline][0], levels.values[number])
            if not np.isnan((test := tests.robust(Question([term], ends), [target])[0][0]).estimate):
                return test
        given = taken_as_given(tests.documents.clusters, periods, periods.codes == number, in_baseline[periods.codes])
        # The other periods stay in, each with a mean of its own, since they show what the other terms do.
        rest = indicators[:, ~in_baseline & (np.arange(periods.size) != number)]
        units, shift = units_without(tuple(given))
        test = robust_test(units, Hypothesis(np.hstack([nuisance, rest]), indicators[:, [number]]), shift)
        return replace(test, note=test.note or joined(given_note(given), others.note))

    results = tabulated(map(against_baseline, range(periods.size)), conf_level=conf_level)
    results.loc[in_baseline, CHANGE_COLUMNS] = 0.0
    if periods.size == 1:
        results = tabulated([WordTest(note="too few uses or clusters for two periods")], conf_level=conf_level)
    results = results.iloc[period].reset_index(drop=True)
    table = results[CHANGE_COLUMNS].set_axis(ESTIMATE_COLUMNS, axis=1).assign(n=uses, **results[["p_value", "note"]])
    table = table.assign(
        held_fixed=others.held_fixed, pooled="" if periods is levels else periods.values[period].map(str)
    )
    return with_levels(table, pd.Series(levels.labels, name=levels.column))


def _periods(tests: DriftTests, levels: Levels, uses: np.ndarray, named: np.ndarray | None) -> np.ndarray:
    """(levels,): thin levels are pooled, apart from the `named` baseline. Without one, the first period serves."""
    clusters = tests.documents.tested_clusters.ways[0].codes
    fewest = (max(_FEWEST[0], len(uses) / _MOST_PERIODS), _FEWEST[1])
    if periods_of(levels, uses, clusters, _FEWEST)[-1] + 1 == levels.size:
        return np.arange(levels.size)
    if named is None:
        periods = periods_of(levels, uses, clusters, fewest)
        return periods if periods[-1] else periods_of(levels, uses, clusters, _FEWEST_FOR_TWO)
    stretch, periods = np.cumsum(np.diff(named, prepend=named[0])), np.zeros(levels.size, np.int64)
    for number in np.unique(stretch[~named]):
        inside = stretch == number
        periods[inside] = periods_of(levels, uses[inside[levels.codes[uses]]], clusters, fewest)[inside]
    return crossed(stretch, periods)[0]


def _named(levels: Levels, baseline: Any, uses: np.ndarray) -> np.ndarray:
    """(levels,): marks the level or levels that `baseline` names."""
    named = list(baseline) if pd.api.types.is_list_like(baseline) else [baseline]
    places = levels.values.get_indexer(
        [one.tz_localize(None) if isinstance(one, pd.Timestamp) else one for one in named]
    )
    if not named or (places < 0).any():
        known = listing(levels.values)
        raise UnknownNameError(f"baseline={baseline!r} is no value of {levels.column!r}, which has {known}.")
    if not uses[places].any():
        raise InputError(f"The word does not occur at baseline={baseline!r}. Name a level at which it does.")
    return np.isin(np.arange(len(uses)), places)
