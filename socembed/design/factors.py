"""Code each atom of a formula as columns of numbers.

The coding treats all levels alike, and is scaled so that effects compare across terms: coefficients of
squared length 1 put two levels (or values two standard deviations apart) at squared distance 1.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.earlier import evaluate_as_earlier
from socembed.design.evaluation import State, evaluate
from socembed.design.formula import Atom, Meaning
from socembed.design.vectors import AsFactor, as_factor, is_factor, kind_of, trend, vector
from socembed.errors import InputError, SocembedWarning, UnknownNameError, listing, suggestion

States = dict[Meaning, State]  # what each atom learnt from the documents
_FEW_VALUES = 30


@dataclass(frozen=True)
class Categorical:
    """A factor, with a column per level. `levels` is sorted, so the reference level changes nothing.

    `order` has the levels as the user ordered them, if they did.
    """

    atom: Atom
    state: State
    levels: list[Any]
    reference: Any
    order: list[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.levels)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """The position in `levels` of each row's value, (rows,)."""
        codes, present = pd.factorize(as_factor(_evaluate(self.atom, frame, self.state)).values)
        if (codes < 0).any():
            raise InputError(f"{self.atom.label} would be NA at those values. Its levels are {listing(self.levels)}.")
        return np.array([_position(level, self.levels, self.atom) for level in present.tolist()])[codes]

    def basis(self, frame: pd.DataFrame) -> np.ndarray:
        """Indicators of the levels, (rows, levels), scaled so that two levels are at distance 1."""
        return (self.codes(frame)[:, None] == np.arange(self.width)) / np.sqrt(2)

    def describe(self) -> str:
        return f"factor, {self.width} levels, reference {self.reference}"


@dataclass(frozen=True)
class Numeric:
    """A trend or a curve: centred, orthogonal columns whose variances sum to 1/4."""

    atom: Atom
    state: State
    center: np.ndarray
    whitening: np.ndarray
    description: str

    @property
    def width(self) -> int:
        return self.whitening.shape[1]

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """The atom's values, (rows, raw columns), in the units that the formula gives."""
        return _as_matrix(_evaluate(self.atom, frame, self.state), self.atom)

    def basis(self, frame: pd.DataFrame) -> np.ndarray:
        """The values centred and whitened, (rows, width)."""
        return (self.values(frame) - self.center) @ self.whitening

    def describe(self) -> str:
        return self.description


Factor = Categorical | Numeric


def learn_factor(atom: Atom, frame: pd.DataFrame, trends: bool = True, learnt: State | None = None) -> Factor:
    """The coding of an atom, categorical or numeric, as its data decide. What it has `learnt` already stands.

    Without `trends`, a number's values are levels.
    """
    state = copy.deepcopy(learnt or {})
    values = _evaluate(atom, frame, state, learn=True)
    if not atom.is_column:
        _evaluate(atom, frame.head(1), state)  # refuses a list of values that is as long as the table by chance
    if isinstance(values, AsFactor) or (isinstance(values, pd.Series) and not (trends and _is_quantity(values))):
        return _learn_categorical(atom, state, as_factor(values))
    return _learn_numeric(atom, state, values)


def is_undefined(atom: Atom, frame: pd.DataFrame, state: State) -> np.ndarray:
    """A mask, (rows,), of those in which the atom is NA. What it learns is added to `state`."""
    values = _evaluate(atom, frame, state, learn=True)
    return np.asarray(np.isnan(values).any(axis=1) if isinstance(values, np.ndarray) else vector(values).isna())


def _evaluate(atom: Atom, frame: pd.DataFrame, state: State, learn: bool = False) -> Any:
    """The atom's value for each row of `frame`: a Series, an `AsFactor` or an array.

    With `learn`, its calls record in `state` what they estimate, such as a spline's knots.
    """
    columns = [frame[name].reset_index(drop=True) for name in atom.columns]
    state = state if learn else copy.deepcopy(state)
    try:
        with np.errstate(all="ignore"):  # _as_matrix reports what is not finite
            if atom.tree is None:
                values = evaluate_as_earlier(atom.code, columns, state)
            else:
                values = evaluate(atom.tree, columns, state)
        if len(values if isinstance(values, np.ndarray) else as_factor(values).values) != len(frame):
            raise ValueError("it must give one value for each row, from that row's columns")
    except SocembedWarning:  # if the user has made them errors
        raise
    except Exception as error:
        categorical = [name for name in atom.columns if kind_of(frame[name]) == "text"]
        hint = f" Note that {listing(categorical)} holds categories, not numbers." if categorical else ""
        raise InputError(f"{atom.label} cannot be computed: {str(error).rstrip('.')}.{hint}") from error
    return values


def _is_quantity(values: pd.Series) -> bool:
    return not is_factor(values) and values.dtype.kind in "iufMm"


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


def _learn_categorical(atom: Atom, state: State, factor: AsFactor) -> Categorical:
    """The coding of a factor: the levels that occur, its reference, and any order that the user gave."""
    if missing := int(factor.values.isna().sum()):
        raise InputError(
            f"{atom.label} is undefined for {missing:,} of {len(factor.values):,} values. Mend or drop those."
        )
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
    order = factor.levels
    if order is None:
        order = (
            factor.values.cat.remove_unused_categories().cat.categories.tolist() if is_factor(factor.values) else levels
        )
    if left_out := set(levels) - set(order):
        raise InputError(f"{atom.label} leaves out {listing(left_out)}. List them, or drop their rows first.")
    first = next(level for level in order if level in levels)
    reference = first if factor.reference is None else levels[_position(factor.reference, levels, atom)]
    declared = factor.levels is not None or order != levels or getattr(factor.values.dtype, "ordered", False)
    return Categorical(atom, state, levels, reference, [x for x in order if x in levels] if declared else None)


def _learn_numeric(atom: Atom, state: State, values: Any) -> Numeric:
    """The coding of numbers: one column is divided by two standard deviations, and several are whitened."""
    matrix = _as_matrix(values, atom)
    varies = np.ptp(matrix, axis=0) > 1e-13 * np.abs(matrix).max(axis=0)
    if not varies.any():
        raise InputError(
            f"The term {atom.label} has only one value (one level) in the rows used, so there is nothing to "
            "compare. Drop it from the formula, or add documents with other values."
        )
    center, spread = matrix.mean(axis=0), np.where(varies, matrix.std(axis=0), np.inf)
    if matrix.shape[1] == 1:
        description = f"linear trend, centred at {center[0]:.6g}, per 2 SD = {2 * spread[0]:.4g}"
        distinct = np.unique(matrix)
        if atom.is_column and 2 < len(distinct) <= _FEW_VALUES and (distinct % 1 == 0).all():
            description += f"; to compare its {len(distinct)} values as levels, write C({atom.label})"
        return Numeric(atom, state, center, 0.5 / spread[:, None], description)
    standardized = (matrix - center) / spread
    _, scales, axes = np.linalg.svd(standardized / np.sqrt(len(matrix)), full_matrices=False)
    rank = int((scales > 1e-9 * scales[0]).sum())
    whitening = (axes[:rank] / spread).T / scales[:rank] / (2 * np.sqrt(rank))
    return Numeric(atom, state, center, whitening, f"curve with {rank} degrees of freedom")
