"""Place words on an axis between two lists of words, level by level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from socembed.contexts.protocol import profile
from socembed.design.cells import Design
from socembed.design.hypotheses import Hypothesis, with_intercept
from socembed.drift.corrections import adjust
from socembed.drift.robust import robust_test
from socembed.drift.units import CorpusMeans, UnitBuilder, Units
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, listing
from socembed.text.targets import Target, spelled

_ABSENT = (np.nan, np.nan, np.nan, "absent")
_ONE_CLUSTER = "rests on one cluster"


def projection_table(
    tests: DriftTests, words: Any, axis: Sequence[Any], by: str | None, relative: bool
) -> pd.DataFrame:
    """A position is linear in the word's contexts, so its uncertainty can be taken between clusters."""
    design, targets = tests.documents.design, tests.finder.several(words, "words=")
    direction, origin = _axis(tests, axis)
    builder = UnitBuilder(tests.windows.topical, tests.documents, tests.seed)
    shift = builder.corpus.means @ direction[:, None]
    corpus = CorpusMeans(shift, np.zeros_like(shift)) if relative else None
    levels, matrix = design.levels_by(by, None), with_intercept(design.cells.matrix)
    marks = [design.documents_at(level, trends=False) for level in levels]
    hypothesis = _any_difference(design, by) if by is not None else None

    rows, results = [], []
    for target in targets:
        units = builder.units(target)
        units = replace(units, y=(units.y + units.mean - origin) @ direction[:, None], mean=0.0)
        baseline = shift[units.cell] + units.weight @ (units.y - shift[units.cell]) / max(units.weight.sum(), 1e-30)
        regressions = [_Regression(matrix, units, baseline, codes) for codes in _cluster_codes(units)]
        sizes = [len(tests.documents.places(target, marked)) for marked in marks]
        # Uses in a party that has one president, say, cannot be carried to another decade, and would spoil every level.
        shared = regressions[0].supported(_rows_at(design, units, levels[int(np.argmax(sizes))]))
        for level, n in zip(levels, sizes, strict=True):
            estimate, expected, margin, note = (
                _position(regressions, _rows_at(design, units, level) * shared) if n else _ABSENT
            )
            if n and not note and not shared.all():
                share = np.average(shared[:, 0], weights=units.weight)
                note = f"other terms as in {share:.0%} of the data; the rest do not overlap"
            interval = (estimate - margin, estimate + margin)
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
    variance = max(part.variance for part in usable)
    if len(usable) == 2 and not parts[2].note:
        variance = max(variance, parts[0].variance + parts[1].variance - parts[2].variance)
    margin = special.stdtrit(min(part.df for part in usable), 0.975) * np.sqrt(variance)
    note = (
        "rests on one cluster of one column, which the interval takes as given" if len(usable) < len(parts[:2]) else ""
    )
    return usable[0].estimate, usable[0].baseline, float(margin), note


def _mean_context(tests: DriftTests, target: Target) -> np.ndarray:
    places = tests.documents.places(target)
    return profile(tests.windows.topical.uses(places), np.zeros(len(places), np.int64), 1).overall


def _axis(tests: DriftTests, axis: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """A direction and an origin that put the first pole at -1 and the second at +1."""
    if isinstance(axis, str | Mapping | set) or not hasattr(axis, "__len__") or len(axis) != 2:
        raise InputError(f"axis= takes two poles, such as (['poor', 'poverty'], ['rich', 'wealth']), not {axis!r}.")
    vocabulary = tests.documents.corpus.vocabulary
    poles = [tests.finder.several(pole, "A pole of axis=") for pole in axis]
    forms = [{form for target in pole for form in target.forms} for pole in poles]
    if shared := [spelled(form, vocabulary) for form in sorted(forms[0] & forms[1])]:
        raise InputError(f"Both poles of the axis have {listing(shared)}. Choose one.")
    low, high = (np.mean([_mean_context(tests, target) for target in pole], axis=0) for pole in poles)
    # The side on which a context stands tells of grammar more than of sense, so both count alike.
    direction = np.tile((high - low).reshape(2, -1).mean(axis=0), 2)
    return 2 * direction / (direction @ (high - low)), (low + high) / 2


def _any_difference(design: Design, by: str) -> Hypothesis:
    """All terms with the column `by`, given the rest."""
    column = design.find_column(by)
    terms = [term for term in design.terms if column in term.columns]
    own = design.columns_of(terms)
    return Hypothesis(with_intercept(design.cells.matrix[:, ~own]), design.cells.matrix[:, own], {})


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
