"""Place words on an axis between two lists of words, level by level."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from socembed.contrasts.axes import build_axis, reading_contexts
from socembed.design.cells import At, Design
from socembed.design.hypotheses import Hypothesis, orthonormal_basis, with_intercept
from socembed.drift.corrections import adjust
from socembed.drift.robust import robust_test
from socembed.drift.units import CorpusMeans, UnitBuilder, Units
from socembed.drift.word_tests import DriftTests
from socembed.errors import as_list
from socembed.inference.choice import combined
from socembed.inference.two_way import joint_variance

_ABSENT = (np.nan, np.nan, np.nan, "absent")
_ONE_CLUSTER = "rests on one cluster"


def projection_table(
    tests: DriftTests, words: Any, axis: Sequence[Any], by: Any, at: At, relative: bool
) -> pd.DataFrame:
    """A position is linear in the word's contexts, so its uncertainty can be taken between clusters."""
    design, targets, line = tests.documents.design, tests.finder.several(words, "words="), build_axis(tests, axis)
    columns = list(dict.fromkeys(map(design.find_column, as_list(by))))
    compared = [tests.documents.clusters_of(term) for term in design.terms if term.columns & set(columns)]
    if tests.documents.chosen is not None:
        tests = tests.clustered(combined([*compared, tests.documents.clusters]))
    contexts = reading_contexts(tests)
    builder = tests.builder if contexts is tests.contexts else UnitBuilder(contexts, tests.documents)
    shift = builder.corpus.means @ line.direction[:, None]
    corpus = CorpusMeans(shift, np.zeros_like(shift)) if relative else None
    combinations = itertools.product(*(design.levels_by(column, at) for column in columns))
    levels = [{name: value for level in own for name, value in level.items()} for own in combinations]
    settings, matrix = [{**level, **(at or {})} for level in levels], with_intercept(design.cells.matrix)
    marks = [design.documents_at(values, trends=False) for values in settings]
    hypothesis = _any_difference(design, columns, at) if columns else None

    rows, results = [], []
    for target in targets:
        units = builder.units(target)
        units = replace(units, y=line.positions(units.y + units.mean)[:, None], mean=0.0)
        baseline = shift[units.cell] + units.weight @ (units.y - shift[units.cell]) / max(units.weight.sum(), 1e-30)
        regressions = [_Regression(matrix, units, baseline, codes) for codes in _cluster_codes(units)]
        documents = builder.places(target).documents
        sizes = [int(marked[documents].sum()) for marked in marks]
        # Uses in a party that has one president, say, cannot be carried to another decade, and would spoil every level.
        shared = regressions[0].supported(_rows_at(design, units, settings[int(np.argmax(sizes))]))
        for level, values, n in zip(levels, settings, sizes, strict=True):
            estimate, expected, margin, note = (
                _position(regressions, _rows_at(design, units, values) * shared) if n else _ABSENT
            )
            if n and not note and not shared.all():
                share = np.average(shared[:, 0], weights=units.weight)
                note = f"other terms as in {share:.0%} of the data; the rest do not overlap"
            interval = (np.nan, np.nan) if units.why_no_test else (estimate - margin, estimate + margin)
            rows.append((target.name, *level.values(), n, estimate, *interval, note, expected))
        if hypothesis is not None:
            results.append(robust_test(units, hypothesis, corpus))
    table = pd.DataFrame(
        rows, columns=["word", *levels[0], "n", "estimate", "conf_low", "conf_high", "note", "baseline"]
    )
    if results:
        p_values = np.array([test.p_value for test in results])
        notes = zip(table.pop("note"), np.repeat([test.note for test in results], len(levels)), strict=True)
        table["p_value"] = np.repeat(p_values, len(levels))
        table["p_adjusted"] = np.repeat(adjust(p_values, "fdr_bh", 0.05), len(levels))
        table["note"] = ["; ".join(filter(None, pair)) for pair in notes]
    baselines = table.pop("baseline")
    return table.assign(baseline=baselines) if relative else table


def _cluster_codes(units: Units) -> list[np.ndarray]:
    """Each unit's cluster; or with two columns, its cluster in each and their intersection."""
    return [units.cluster] if units.ways is None else [*units.ways[:, units.cluster], units.cluster]


def _position(regressions: list["_Regression"], rows: np.ndarray) -> tuple[float, float, float, str]:
    """The mean fitted position at the units' `rows`, its baseline, the half-width of its 95% interval, and a note."""
    parts = [regression.predict(rows) for regression in regressions]
    usable = [part for part in parts[:2] if not part.note]
    if not usable:
        note = parts[0].note
        return parts[0].estimate, parts[0].baseline, np.inf if note == _ONE_CLUSTER else np.nan, note
    variance = joint_variance([part.variance for part in parts])  # NaN where a part has a note
    margin = special.stdtrit(min(part.df for part in usable), 0.975) * np.sqrt(variance)
    note = (
        "rests on one cluster of one column, which the interval takes as given" if len(usable) < len(parts[:2]) else ""
    )
    return usable[0].estimate, usable[0].baseline, float(margin), note


def _any_difference(design: Design, columns: list[str], at: At) -> Hypothesis:
    """That the terms with any of the `columns` have no effect, given the rest; or none where the others are as `at`."""
    own, cells = design.columns_of([term for term in design.terms if term.columns & set(columns)]), design.cells
    tested, others = cells.matrix[:, own], with_intercept(cells.matrix[:, ~own])
    if not at:
        return Hypothesis(others, tested, {})
    frame = design.frame_at(at).iloc[cells.first_documents]
    there = design.matrix(design.bases(frame), len(frame))[:, own]
    contrasts = orthonormal_basis((there - there.mean(axis=0)).T)
    return Hypothesis(np.hstack([others, tested @ linalg.null_space(contrasts.T)]), tested @ contrasts, {})


def _rows_at(design: Design, units: Units, level: Mapping[str, Any]) -> np.ndarray:
    """The units' design rows, were they all at one level."""
    frame = design.frame_at(level).iloc[design.cells.first_documents[units.cell]]
    return with_intercept(design.matrix(design.bases(frame), len(frame)))


class _Prediction(NamedTuple):
    estimate: float = np.nan
    baseline: float = np.nan
    variance: float = np.nan
    df: float = np.nan
    note: str = ""


class _Regression:
    """Weighted least squares of a word's positions and baselines on the design: on all clusters, and without each."""

    def __init__(self, matrix: np.ndarray, units: Units, baseline: np.ndarray, clusters: np.ndarray) -> None:
        self._rows, self._weight, self._clusters = matrix[units.cell], units.weight, clusters
        self._members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])
        self._grams = self._sums(self._rows, self._rows)
        self._inverses = np.linalg.pinv(self._grams, rcond=1e-10, hermitian=True)
        self._moments = self._sums(self._rows, np.hstack([units.y, baseline]))

    def supported(self, rows: np.ndarray) -> np.ndarray:
        """A column that marks the rows whose fit rests on no single cluster; or all, if hardly any does."""
        gaps = np.eye(rows.shape[1]) - self._grams @ self._inverses
        marked = np.abs(rows @ gaps[np.abs(gaps - gaps[0]).max(axis=(1, 2)) > 1e-6]).max(axis=(0, 2), initial=0) < 1e-6
        marked &= np.abs(rows @ gaps[0]).max(axis=1) < 1e-6
        return (marked | (len(np.unique(self._clusters[marked])) < 2))[:, None]

    def predict(self, rows: np.ndarray) -> _Prediction:
        """The mean fit at the units' `rows`, with its variance by the jackknife."""
        if len(self._members) < 2:
            return _Prediction(note="occurs in too few clusters")
        totals = self._sums(rows, np.ones((len(rows), 1)))[:, :, 0]
        targets = totals / totals[:, :1].clip(min=1e-30)
        solved = np.einsum("gij,gj->gi", self._inverses, targets)
        known = np.abs(np.einsum("gij,gj->gi", self._grams, solved) - targets).max(axis=1) < 1e-6
        fits, baselines = np.einsum("gi,gik->kg", solved, self._moments)
        if not known[0]:
            return _Prediction(note="confounded with the other terms")
        if not (known & (totals[:, 0] > 1e-9)).all():
            return _Prediction(fits[0], baselines[0], note=_ONE_CLUSTER)
        shares = np.bincount(self._clusters, self._weight * (self._rows @ solved[0]) ** 2)
        df = max(shares.sum() ** 2 / (shares**2).sum() - 1, 1)
        return _Prediction(fits[0], baselines[0], ((fits[1:] - fits[0]) ** 2).sum(), df)

    def _sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(1 + clusters, left's columns, right's): left' W right for the whole, and with each cluster left out."""
        left = self._weight[:, None] * left
        whole = left.T @ right
        return whole - np.array([np.zeros_like(whole), *(left[own].T @ right[own] for own in self._members)])
