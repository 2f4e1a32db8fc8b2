"""Axes between two sets of words, and the positions of words and of documents on them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from socembed._compute.kernels import sum_by
from socembed.design.cells import At, Design
from socembed.design.clusters import combined
from socembed.design.hypotheses import Hypothesis, orthonormal_basis, with_intercept
from socembed.drift.robust import robust_test
from socembed.drift.units import CorpusShift, UnitBuilder, Units
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, as_list, check_conf_level, counted, joined, listing, warn
from socembed.inference.corrections import adjust
from socembed.inference.covariance import joint_variance
from socembed.inference.regression import Regression, effective_number, t_quantile, whole_and_without
from socembed.text.places import find_places
from socembed.text.targets import Target, spelled

_ONE_CLUSTER = "rests on one cluster"
_FEWEST_USES = 30
_LEAST_SIGNAL = 0.5  # the share of an axis's squared length that is not sampling noise
_MOST_ALIKE = 0.95  # the cosine between its poles


@dataclass(frozen=True)
class Axis:
    """`direction` and `origin` (dim,) put the first pole at -1 and the second at +1."""

    direction: np.ndarray
    origin: np.ndarray

    def positions(self, contexts: np.ndarray) -> np.ndarray:
        return np.asarray((contexts - self.origin) @ self.direction)


def word_sets(tests: DriftTests, sets: Any, argument: str, example: str) -> list[list[Target]]:
    """Two lists of targets that have no form in common."""
    if isinstance(sets, Mapping) and len(sets) == 2:
        sets = list(sets.values())
    if isinstance(sets, str | Mapping | set) or not hasattr(sets, "__len__") or len(sets) != 2:
        raise InputError(f"{argument} takes {example}, not {sets!r}.")
    both = [tests.finder.several(words, f"A side of {argument}") for words in sets]
    forms = [{form for target in side for form in target.forms} for side in both]
    if shared := [spelled(form, tests.finder.vocabulary) for form in sorted(forms[0] & forms[1])]:
        raise InputError(f"Both sides of {argument} have {listing(shared)}. Choose one.")
    return both


def poles_of(tests: DriftTests, axis: Any) -> list[list[Target]]:
    return word_sets(tests, axis, "axis=", "two poles, such as (['poor', 'poverty'], ['rich', 'wealth'])")


def build_axis(tests: DriftTests, axis: Sequence[Any]) -> Axis:
    """The axis between two poles' mean contexts. It warns if that is mostly noise."""
    poles = poles_of(tests, axis)
    low, high = (np.mean([_mean_and_halves(tests, target) for target in pole], axis=0) for pole in poles)
    difference, first_half, second_half = high - low
    low, high, direction = low[0], high[0], tests.contexts.without_grammar(difference)
    if not direction @ difference > 0:
        raise InputError("The poles of the axis have the same contexts, or none. Choose other words.")

    names = [listing((target.name for target in pole), 3) for pole in poles]
    sizes = [sum(target.n for target in pole) for pole in poles]
    for name, n in zip(names, sizes, strict=True):
        if n < _FEWEST_USES:
            uses = counted(n, "use")
            warn(f"The pole {name} is too rare for a steady axis: it has {uses}. Add more common words to it.")
    signal = first_half @ second_half / max(((first_half + second_half) ** 2).sum() / 4, 1e-30)
    alike = low @ high > _MOST_ALIKE * np.linalg.norm(low) * np.linalg.norm(high)
    if min(sizes) >= _FEWEST_USES and (signal < _LEAST_SIGNAL or alike):
        warn(
            f"The poles {names[0]} and {names[1]} are too alike: their contexts hardly differ beyond sampling noise, "
            "so positions on this axis mean little. Choose words that are used differently, or more of them."
        )
    return Axis(2 * direction / (direction @ difference), (low + high) / 2)


def _mean_and_halves(tests: DriftTests, target: Target) -> np.ndarray:
    """(3, dim): the mean context, and those of every other use. A concept's forms stay each other's contexts."""
    forms = (Target(target.name, (form,), (n,)) for form, n in zip(target.forms, target.counts, strict=True))
    profiles = [tests.contexts.topical.halves(tests.places(form)) for form in forms]
    return np.average([[profile.overall, *profile.means] for profile in profiles], axis=0, weights=target.counts)


def score_table(tests: DriftTests, axis: Sequence[Any], around: Target | None, with_data: bool) -> pd.DataFrame:
    """A row per document, indexed as the data. `n` counts the words or uses that its position rests on."""
    index = tests.table.frame.index
    if not with_data and (tests.table.had_repeated_index or not index.is_unique):
        raise InputError(
            "The data's index has repeated labels, as after pd.concat(), so joining the scores to it would mix up the "
            "documents. Pass with_data=True, which gives each document's columns beside its score."
        )
    line, contexts = build_axis(tests, axis), tests.contexts.topical
    if around is None:
        profile, n = contexts.document_profile()
    else:
        places = find_places(tests.documents.corpus, around)
        profile, n = (
            contexts.profile(places, places.documents, len(index)),
            np.bincount(places.documents, None, len(index)),
        )
    table = tests.table.whole(None if with_data else []).rename(columns={"estimate": "estimate_data", "n": "n_data"})
    return table.assign(estimate=np.where(profile.sizes >= 1, line.positions(profile.means), np.nan), n=n)


def projection_table(
    tests: DriftTests, words: Any, axis: Sequence[Any], by: Any, at: At, relative: bool, conf_level: float
) -> pd.DataFrame:
    """A position is linear in the word's contexts, so its uncertainty can be taken between clusters."""
    check_conf_level(conf_level)
    design, targets, line = tests.documents.design, tests.finder.several(words, "words="), build_axis(tests, axis)
    columns = list(dict.fromkeys(map(design.find_column, as_list(by))))
    terms = [term for term in design.terms if term.columns & set(columns)]
    if tests.documents.chosen is not None:
        tests = tests.clustered(combined([*map(tests.documents.clusters_of, terms), tests.documents.clusters]))
    builder = UnitBuilder(tests.contexts.topical, tests.documents)
    shift = builder.shift.means @ line.direction[:, None]
    combinations = itertools.product(*(design.levels_by(column, at) for column in columns))
    levels = [{name: value for part in parts for name, value in part.items()} for parts in combinations]
    settings = [{**level, **(at or {})} for level in levels]
    marks = [design.documents_at(values, trends=False) for values in settings]

    rows, results = [], []
    for target in targets:
        units = builder.units(target, places := tests.places(target))
        units = replace(units, y=line.positions(units.y + units.mean)[:, None], mean=0.0)
        sizes = [int(marked[places.documents].sum()) for marked in marks]
        positions = _Positions(design, units, shift, settings[int(np.argmax(sizes))])
        for level, values, n in zip(levels, settings, sizes, strict=True):
            found = positions.at(values, conf_level) if n else {"note": "absent"}
            rows.append({"word": target.name, **level, "n": n, **found})
        if terms:
            corpus = CorpusShift(shift, np.zeros_like(shift)) if relative else None
            results.append(robust_test(units, _any_difference(design, design.columns_of(terms), at), corpus))

    table = pd.DataFrame(
        rows, columns=["word", *levels[0], "n", "estimate", "conf_low", "conf_high", "note", "baseline"]
    )
    notes, baselines = table.pop("note"), table.pop("baseline")
    if results:
        p_values = np.array([test.p_value for test in results])
        table = table.assign(p_value=p_values.repeat(len(levels)), p_adjusted=adjust(p_values).repeat(len(levels)))
        notes = list(map(joined, notes, np.repeat([test.note for test in results], len(levels))))
    return table.assign(note=notes, baseline=baselines) if relative else table.assign(note=notes)


def _any_difference(design: Design, columns: np.ndarray, at: At) -> Hypothesis:
    """That the marked `columns` of the design have no effect, given the rest; or none where the others are as `at`."""
    tested, others = design.cells.matrix[:, columns], with_intercept(design.cells.matrix[:, ~columns])
    if not at:
        return Hypothesis(others, tested)
    there = _rows_at(design, np.arange(len(tested)), at)[:, columns]
    contrasts = orthonormal_basis((there - there.mean(axis=0)).T)
    return Hypothesis(np.hstack([others, tested @ linalg.null_space(contrasts.T)]), tested @ contrasts)


def _rows_at(design: Design, cells: np.ndarray, values: At) -> np.ndarray:
    """The design rows of some `cells`, were their covariates set to these values."""
    frame = design.frame_at(values).iloc[design.cells.first_documents[cells]]
    return design.matrix(design.bases(frame), len(frame))


class _Positions:
    """The regression of a word's positions on the design, and that of the baseline which the corpus's `shift` gives.

    A level's position is the mean prediction for the word's units, were they all at that level. Uses in a party that
    has one president, say, cannot be carried to another decade, and would spoil every level. So that mean is over the
    units whose prediction at the `commonest` level rests on no single cluster, unless hardly any does.
    """

    def __init__(self, design: Design, units: Units, shift: np.ndarray, commonest: At) -> None:
        self._design, self._units, self._x = design, units, design.cells.matrix[units.cell]
        baseline = shift[units.cell] + units.weight @ (units.y - shift[units.cell]) / max(units.weight.sum(), 1e-30)
        y, one_group = np.hstack([units.y, baseline]), np.zeros_like(units.cell)
        self._regressions = [
            Regression(y, self._x, units.weight, one_group, codes, (codes.max(initial=0) + 1, 1))
            for codes in units.groupings
        ]
        overlaps = self._regressions[0].determines(_rows_at(design, units.cell, commonest)).all(axis=0)
        self._weights = units.weight * (overlaps | (len(np.unique(units.groupings[0][overlaps])) < 2))

    def at(self, values: At, conf_level: float) -> dict[str, Any]:
        """The estimate, interval, baseline and note at these covariate values."""
        rows, groupings = _rows_at(self._design, self._units.cell, values), self._units.groupings
        parts = [self._jackknife(*way, rows) for way in zip(self._regressions, groupings, strict=True)]
        usable = [part for part in parts[:2] if not part.note]
        estimate, baseline, _, _, note = (usable or parts)[0]
        margin = np.inf if note == _ONE_CLUSTER else np.nan
        if usable:
            variance = joint_variance([part.variance for part in parts])  # NaN where a part has a note
            margin = t_quantile(conf_level, min(part.df for part in usable)) * np.sqrt(variance)
        if 0 < len(usable) < len(parts[:2]):
            note = f"{_ONE_CLUSTER} of one column, which the interval takes as given"
        elif not note and not self._weights.all():
            share = self._weights.sum() / self._units.weight.sum()
            note = f"other terms as in {share:.0%} of the data; the rest do not overlap"
        interval = {} if self._units.why_no_test else {"conf_low": estimate - margin, "conf_high": estimate + margin}
        return {"estimate": estimate, **interval, "note": note, "baseline": baseline}

    def _jackknife(self, regression: Regression, clusters: np.ndarray, rows: np.ndarray) -> "_Prediction":
        """The mean prediction at the units' `rows`, with its variance by leaving out each of the `clusters`."""
        if clusters.max(initial=0) == 0:
            return _Prediction(note="occurs in too few clusters")
        totals = whole_and_without(sum_by(clusters, with_intercept(rows), self._weights))
        mean_rows = (totals[:, 1:] / totals[:, :1].clip(min=1e-30))[:, None]
        (fits, baselines), known = regression.predict(mean_rows)[:, 0].T, regression.determines(mean_rows)[:, 0]
        if not known[0]:
            return _Prediction(note="confounded with the other terms")
        if not (known & (totals[:, 0] > 1e-9)).all():
            return _Prediction(fits[0], baselines[0], note=_ONE_CLUSTER)
        centre = regression.x_means[0, 0]
        pulls = 1 / regression.weights[0, 0] + (self._x - centre) @ regression.inverse[0] @ (mean_rows[0, 0] - centre)
        df = max(float(effective_number(np.bincount(clusters, self._units.weight * pulls**2))) - 1, 1)
        return _Prediction(fits[0], baselines[0], ((fits[1:] - fits[0]) ** 2).sum(), df)


class _Prediction(NamedTuple):
    estimate: float = np.nan
    baseline: float = np.nan
    variance: float = np.nan
    df: float = np.nan
    note: str = ""
