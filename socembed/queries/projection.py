"""Place words on an axis between two lists of words, level by level."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.contexts.protocol import profile
from socembed.contexts.windows import Windows
from socembed.design.cells import Design
from socembed.design.hypotheses import Hypothesis, with_intercept
from socembed.drift.corrections import adjust
from socembed.drift.robust import robust_test
from socembed.drift.units import Units
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, listing
from socembed.runtime.kernels import offsets
from socembed.text.vocabulary import Vocabulary

_ABSENT = (np.nan, np.nan, "absent")


def projection_table(tests: DriftTests, words: Iterable[str], axis: Sequence[Any], by: str | None) -> pd.DataFrame:
    """A position is linear in the word's contexts, so its uncertainty can be taken between clusters."""
    vocabulary, design = tests.documents.corpus.vocabulary, tests.documents.design
    windows = tests.windows.topical
    ids = list(dict.fromkeys(vocabulary.indices(words, "words=")))
    direction, origin = _axis(windows, vocabulary, axis)
    builder = tests.builder_for(windows, design)
    levels, matrix = design.levels_by(by, None), with_intercept(design.cells.matrix)
    marks = [design.documents_at(level, trends=False) for level in levels]
    hypothesis = _any_difference(design, by) if by is not None else None

    rows, results = [], []
    for word in ids:
        units = builder.units(word)
        units = replace(units, y=(units.y + _mean_context(windows, word) - origin) @ direction[:, None])
        regression = _Regression(matrix, units)
        sizes = [len(tests.documents.occurrences(word, marked)) for marked in marks]
        # Uses in a party that has one president, say, cannot be carried to another decade, and would spoil every level.
        shared = regression.supported(_rows_at(design, units, levels[int(np.argmax(sizes))]))
        for level, n in zip(levels, sizes, strict=True):
            estimate, margin, note = regression.predict(_rows_at(design, units, level) * shared) if n else _ABSENT
            if n and not note and not shared.all():
                share = np.average(shared[:, 0], weights=units.weight)
                note = f"other terms as in {share:.0%} of the data; the rest do not overlap"
            interval = (estimate - margin, estimate + margin)
            rows.append((vocabulary.words[word], *level.values(), n, estimate, *interval, note))
        if hypothesis is not None:
            results.append(robust_test(units, hypothesis))
    table = pd.DataFrame(rows, columns=["word", *levels[0], "n", "estimate", "conf_low", "conf_high", "note"])
    if results:
        p_values = np.array([test.p_value for test in results])
        notes = zip(table.pop("note"), np.repeat([test.note for test in results], len(levels)), strict=True)
        table["p_value"] = np.repeat(p_values, len(levels))
        table["p_adjusted"] = np.repeat(adjust(p_values, "fdr_bh", 0.05), len(levels))
        table["note"] = ["; ".join(filter(None, pair)) for pair in notes]
    return table


def _mean_context(windows: Windows, word: int) -> np.ndarray:
    positions = windows.stream.occurrences(word)
    return profile(windows.uses(positions), np.zeros(len(positions), np.int64), 1).overall


def _axis(windows: Windows, vocabulary: Vocabulary, axis: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """A direction and an origin that put the first pole at -1 and the second at +1."""
    if isinstance(axis, str | Mapping | set) or not hasattr(axis, "__len__") or len(axis) != 2:
        raise InputError(f"axis= takes two poles, such as (['poor', 'poverty'], ['rich', 'wealth']), not {axis!r}.")
    poles = [vocabulary.indices(pole, "A pole of axis=") for pole in axis]
    if shared := set(poles[0]) & set(poles[1]):
        raise InputError(f"Both poles of the axis have {listing(vocabulary.words[i] for i in shared)}. Choose one.")
    low, high = (np.mean([_mean_context(windows, word) for word in pole], axis=0) for pole in poles)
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


class _Regression:
    """Weighted least squares of one word's positions on the design: on all clusters, then without each."""

    def __init__(self, matrix: np.ndarray, units: Units) -> None:
        self._rows, self._units = matrix[units.cell], units
        self._starts = offsets(np.bincount(units.cluster))
        self._grams = self._sums(self._rows, self._rows)
        self._inverses = np.linalg.pinv(self._grams, rcond=1e-10, hermitian=True)
        self._moments = self._sums(self._rows, units.y)[:, :, 0]

    def supported(self, rows: np.ndarray) -> np.ndarray:
        """A column that marks the rows whose fit rests on no single cluster; or all, if hardly any does."""
        gaps = np.eye(rows.shape[1]) - self._grams @ self._inverses
        marked = np.abs(rows @ gaps[np.abs(gaps - gaps[0]).max(axis=(1, 2)) > 1e-6]).max(axis=(0, 2), initial=0) < 1e-6
        marked &= np.abs(rows @ gaps[0]).max(axis=1) < 1e-6
        return (marked | (len(np.unique(self._units.cluster[marked])) < 2))[:, None]

    def predict(self, rows: np.ndarray) -> tuple[float, float, str]:
        """The mean fitted position at the units' `rows`, the half-width of its 95% interval, and a note."""
        if len(self._starts) <= 2:
            return np.nan, np.nan, "occurs in too few clusters"
        totals = self._sums(rows, np.ones((len(rows), 1)))[:, :, 0]
        targets = totals / totals[:, :1]
        solved = np.einsum("gij,gj->gi", self._inverses, targets)
        known = np.abs(np.einsum("gij,gj->gi", self._grams, solved) - targets).max(axis=1) < 1e-6
        fits = (solved * self._moments).sum(axis=1)
        if not known[0]:
            return np.nan, np.nan, "confounded with the other terms"
        if not known.all():
            return fits[0], np.inf, "rests on one cluster"
        shares = np.bincount(self._units.cluster, self._units.weight * (self._rows @ solved[0]) ** 2)
        quantile = special.stdtrit(max(shares.sum() ** 2 / (shares**2).sum() - 1, 1), 0.975)
        return fits[0], float(quantile * np.sqrt(((fits[1:] - fits[0]) ** 2).sum())), ""

    def _sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """left' W right for the whole, and with each cluster left out."""
        left = self._units.weight[:, None] * left
        own = [left[a:b].T @ right[a:b] for a, b in itertools.pairwise(self._starts)]
        whole = left.T @ right
        return whole - np.array([0 * whole, *own])
