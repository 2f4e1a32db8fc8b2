"""Code each atom of a formula as columns of numbers.

The coding treats all levels alike, and is scaled so that effects compare across terms: coefficients of
squared length 1 put two levels (or values two standard deviations apart) at squared distance 1.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, UnknownNameError, listing, suggestion
from socembed.formula.terms import Atom, State
from socembed.formula.vectors import AsFactor, as_factor, is_factor, kind_of, level_order, trend, vector

_FEW_VALUES = 30


@dataclass(frozen=True)
class _Coding:
    """`seen` has the distinct values of the atom's columns among the documents, and `coded` a row for each.

    A saved model holds both. So the atom is evaluated only at values that no document has, with the `state` it learnt.
    """

    atom: Atom
    state: State
    seen: pd.DataFrame
    coded: np.ndarray

    def _looked_up(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The rows of `coded` for those of `frame`, or None if it has other values than the documents."""
        places = row_numbers(pd.concat([self.seen, frame[self.seen.columns]]))[len(self.seen) :]
        return self.coded[places] if (places < len(self.seen)).all() else None


@dataclass(frozen=True)
class Categorical(_Coding):
    """A factor, with a column per level. `levels` is sorted, so the reference level changes nothing.

    `order` has the levels as the user ordered them, if they did.
    """

    levels: list[Any]
    reference: Any
    order: list[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def description(self) -> str:
        return f"factor, {self.width} levels, reference {self.reference}"

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """The position in `levels` of each row's value, (rows,)."""
        if (known := self._looked_up(frame)) is not None:
            return known
        return _codes(as_factor(self.atom.evaluate(frame, copy.deepcopy(self.state))), self.levels, self.atom)

    def basis(self, frame: pd.DataFrame) -> np.ndarray:
        """Indicators of the levels, (rows, levels), scaled so that two levels are at distance 1."""
        return (self.codes(frame)[:, None] == np.arange(self.width)) / np.sqrt(2)


@dataclass(frozen=True)
class Numeric(_Coding):
    """A trend or a curve: centred, orthogonal columns whose variances sum to 1/4."""

    center: np.ndarray
    whitening: np.ndarray
    description: str

    @property
    def width(self) -> int:
        return self.whitening.shape[1]

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """The atom's values, (rows, raw columns), in the units that the formula gives."""
        if (known := self._looked_up(frame)) is not None:
            return known
        return _as_matrix(self.atom.evaluate(frame, copy.deepcopy(self.state)), self.atom)

    def basis(self, frame: pd.DataFrame) -> np.ndarray:
        """The values centred and whitened, (rows, width)."""
        return (self.values(frame) - self.center) @ self.whitening


Factor = Categorical | Numeric


def learn_factor(atom: Atom, frame: pd.DataFrame, trends: bool = True, learnt: State | None = None) -> Factor:
    """The coding of an atom, categorical or numeric, as its data decide. What it has `learnt` already stands.

    Without `trends`, a number's values are levels.
    """
    state = copy.deepcopy(learnt or {})
    values = atom.evaluate(frame, state)
    atom.evaluate(frame.head(1), copy.deepcopy(state))  # refuses a list that is as long as the table by chance
    first = np.unique(row_numbers(frame[list(atom.columns)]), return_index=True)[1]
    seen = frame[list(atom.columns)].iloc[first]
    is_quantity = isinstance(values, pd.Series) and not is_factor(values) and values.dtype.kind in "iufMm"
    if isinstance(values, np.ndarray) or (trends and is_quantity):
        matrix = _as_matrix(values, atom)
        return Numeric(atom, state, seen, matrix[first], *_scaling(matrix, atom))
    levels, reference, order = _levels(as_factor(values), atom)
    return Categorical(atom, state, seen, _codes(as_factor(values), levels, atom)[first], levels, reference, order)


def row_numbers(frame: pd.DataFrame, sort: bool = False) -> np.ndarray:
    """(rows,): the distinct rows, numbered as they first appear, or as they `sort`."""
    numbers = np.zeros(len(frame), np.int64)
    for _, values in frame.items():
        codes, distinct = pd.factorize(values, sort=sort, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes, sort=sort)[0]
    return numbers


def _codes(factor: AsFactor, levels: list[Any], atom: Atom) -> np.ndarray:
    codes, present = pd.factorize(factor.values)
    if (codes < 0).any():
        raise InputError(f"{atom.label} would be NA at those values. Its levels are {listing(levels)}.")
    return np.array([_position(level, levels, atom) for level in present.tolist()])[codes]


def _as_matrix(values: Any, atom: Atom) -> np.ndarray:
    """An atom's values as finite floats, (rows, raw columns)."""
    try:
        if not isinstance(values, np.ndarray):
            values = vector(values) if kind_of(values) == "text" else trend(values)
        matrix = np.asarray(values, dtype=float).reshape(len(values), -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{atom.label} is numeric, and needs a number for every row ({error}).") from error
    if bad := int((~np.isfinite(matrix)).any(axis=1).sum()):
        raise InputError(
            f"{atom.label} is infinite or undefined for {bad:,} of {len(matrix):,} values. "
            "Mend or drop those, or use another transform."
        )
    return matrix


def _position(level: Any, levels: list[Any], atom: Atom) -> int:
    """The index of `level` in `levels`, also when 1970 is written '1970' or the reverse."""
    if level in levels:
        return levels.index(level)
    if str(level) in (spelled := [str(known) for known in levels]):
        return spelled.index(str(level))
    hint = suggestion(level, levels) if isinstance(level, str) else ""
    raise UnknownNameError(f"{level!r} is not a level of {atom.label}.{hint} Its levels are {listing(levels, 40)}.")


def _levels(factor: AsFactor, atom: Atom) -> tuple[list[Any], Any, list[Any] | None]:
    """The levels that occur, the reference, and any order that the user gave."""
    if missing := int(factor.values.isna().sum()):
        raise InputError(f"{atom.label} is undefined for {missing:,} of {len(factor.values):,} values. Drop those.")
    present = factor.values.drop_duplicates().tolist()
    try:
        levels = sorted(present)
    except TypeError:
        levels = sorted(present, key=repr)
    if len(levels) < 2:
        raise InputError(
            f"The term {atom.label} has only one level, {levels[0]!r}, in the rows used, so there is nothing "
            "to compare. Drop it from the formula, or add documents from other levels."
        )
    order = level_order(factor) if factor.levels is not None or is_factor(factor.values) else levels
    if left_out := set(levels) - set(order):
        raise InputError(f"{atom.label} leaves out {listing(left_out)}. List them, or drop their rows first.")
    order = [level for level in order if level in levels]
    reference = order[0] if factor.reference is None else levels[_position(factor.reference, levels, atom)]
    declared = factor.levels is not None or order != levels or getattr(factor.values.dtype, "ordered", False)
    return levels, reference, order if declared else None


def _scaling(matrix: np.ndarray, atom: Atom) -> tuple[np.ndarray, np.ndarray, str]:
    """The centre, the whitening and their description. One column is divided by two standard deviations."""
    varies = np.ptp(matrix, axis=0) > 1e-13 * np.abs(matrix).max(axis=0)
    if not varies.any():
        raise InputError(
            f"The term {atom.label} has only one value (one level) in the rows used, so there is nothing to "
            "compare. Drop it from the formula, or add documents with other values."
        )
    center = matrix.mean(axis=0)
    sd = np.where(varies, matrix.std(axis=0), np.inf)
    if matrix.shape[1] == 1:
        description = f"linear trend, centred at {center[0]:.6g}, per 2 SD = {2 * sd[0]:.4g}"
        distinct = np.unique(matrix)
        if atom.is_column and 2 < len(distinct) <= _FEW_VALUES and (distinct % 1 == 0).all():
            description += f"; to compare its {len(distinct)} values as levels, write C({atom.label})"
        return center, 0.5 / sd[:, None], description
    standardized = (matrix - center) / sd
    _, scales, axes = np.linalg.svd(standardized / np.sqrt(len(matrix)), full_matrices=False)
    rank = int((scales > 1e-9 * scales[0]).sum())
    whitening = (axes[:rank] / sd).T / scales[:rank] / (2 * np.sqrt(rank))
    return center, whitening, f"curve with {rank} degrees of freedom"
