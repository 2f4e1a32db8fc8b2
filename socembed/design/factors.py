"""Code each atom of a formula as columns of numbers.

The coding treats all levels alike, and is scaled so that effects compare across terms: coefficients of
squared length 1 put two levels (or values two standard deviations apart) at squared distance 1.
"""

import copy
import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.utils.stateful_transforms import stateful_eval
from pandas.api import types

from socembed.design.formula import Atom
from socembed.design.transforms import ENVIRONMENT, AsFactor
from socembed.errors import InputError, UnknownNameError, listing, suggestion

_FEW_VALUES = 30
# Code that uses a column as it is: the bare name, or C(), factor() or relevel() around it.
_KEEPS_CATEGORIES = re.compile(r"((C|factor|as_factor|relevel) \( )*_0( [,)]|$)")


@dataclass(frozen=True)
class Categorical:
    """A factor, with a column per level. `levels` is sorted, so the reference level changes nothing.

    `order` has the levels as the user ordered them, if they did.
    """

    atom: Atom
    state: dict[str, Any]
    levels: list[Any]
    reference: Any
    order: list[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.levels)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """The position in `levels` of each row's value, (rows,)."""
        codes, present = pd.factorize(_as_factor(_evaluate(self.atom, frame, self.state)).values)
        if (codes < 0).any():
            raise InputError(f"{self.atom.label} cannot be missing. Its levels are {listing(self.levels)}.")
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
    state: dict[str, Any]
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


def learn_factor(atom: Atom, frame: pd.DataFrame, trends: bool = True) -> Factor:
    """The coding of an atom, categorical or numeric, as its data decide.

    Without `trends`, a number's values are levels.
    """
    state: dict[str, Any] = {}
    values = _evaluate(atom, frame, state, learn=True)
    if isinstance(values, AsFactor) or (isinstance(values, pd.Series) and not (trends and _is_quantity(values))):
        return _learn_categorical(atom, state, _as_factor(values))
    return _learn_numeric(atom, state, values)


def plain_column(values: pd.Series) -> pd.Series:
    """The column in the one dtype of its kind, so that object, str, string and nullable columns fit alike."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories()
    kind = types.infer_dtype(values)
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(values, utc=True).dt.tz_localize(None)
    # Wide numbers, as I(year^2) would overflow a small integer in silence.
    plain = {"integer": "int64", "boolean": "bool"}
    plain |= dict.fromkeys(["floating", "mixed-integer-float", "decimal"], "float64")
    return values if kind.startswith("timedelta") else values.astype(plain.get(kind, object))


def _evaluate(atom: Atom, frame: pd.DataFrame, state: dict[str, Any], learn: bool = False) -> Any:
    """The result of the atom's code on `frame`: a Series, an array, a dict of columns or an `AsFactor`.

    With `learn`, transforms record in `state` what they estimate, such as a spline's knots.
    """
    columns = {f"_{i}": frame[name].reset_index(drop=True) for i, name in enumerate(atom.columns)}
    if not _KEEPS_CATEGORIES.match(atom.code):
        columns = {name: _for_arithmetic(values) for name, values in columns.items()}
    state = state if learn else copy.deepcopy(state)
    try:
        with np.errstate(all="ignore"):  # _as_matrix reports what is not finite
            values = stateful_eval(atom.code, ENVIRONMENT | columns, None, state, None)
    except Exception as error:
        categorical = [name for name in atom.columns if not _is_quantity(frame[name])]
        hint = f" Note that {listing(categorical)} holds categories, not numbers." if categorical else ""
        raise InputError(f"{atom.label} cannot be computed: {str(error).rstrip('.')}.{hint}") from error
    return values.__wrapped__ if isinstance(values, FactorValues) else values


def _for_arithmetic(values: pd.Series) -> pd.Series:
    """The column with dates as years, durations as days, and categories such as decades as their values."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = plain_column(values.astype(object))
    if types.is_datetime64_any_dtype(values):
        return 1970 + (values - pd.Timestamp("1970")) / datetime.timedelta(days=365.2425)
    return values.dt.total_seconds() / 86400 if types.is_timedelta64_dtype(values) else values


def _is_quantity(values: pd.Series) -> bool:
    return not isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.kind in "iufMm"


def _as_factor(values: Any) -> AsFactor:
    return values if isinstance(values, AsFactor) else AsFactor(values)


def _as_matrix(values: Any, atom: Atom) -> np.ndarray:
    """An atom's values as finite floats, (rows, raw columns)."""
    if isinstance(values, dict):
        values = np.column_stack(list(values.values()))
    elif isinstance(values, pd.Series):
        values = _for_arithmetic(values)
    try:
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


def _learn_categorical(atom: Atom, state: dict[str, Any], factor: AsFactor) -> Categorical:
    """The coding of a factor: the levels that occur, its reference, and any order that the user gave."""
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
        is_category = isinstance(factor.values.dtype, pd.CategoricalDtype)
        order = factor.values.cat.categories.tolist() if is_category else levels
    if left_out := set(levels) - set(order):
        raise InputError(f"{atom.label} leaves out {listing(left_out)}. List them, or drop their rows first.")
    first = next(level for level in order if level in levels)
    reference = first if factor.reference is None else levels[_position(factor.reference, levels, atom)]
    declared = factor.levels is not None or order != levels or getattr(factor.values.dtype, "ordered", False)
    return Categorical(atom, state, levels, reference, [x for x in order if x in levels] if declared else None)


def _learn_numeric(atom: Atom, state: dict[str, Any], values: Any) -> Numeric:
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
        if atom.code == "_0" and 2 < len(distinct) <= _FEW_VALUES and (distinct % 1 == 0).all():
            description += f"; to compare its {len(distinct)} values as levels, write C({atom.label})"
        return Numeric(atom, state, center, 0.5 / spread[:, None], description)
    standardized = (matrix - center) / spread
    _, scales, axes = np.linalg.svd(standardized / np.sqrt(len(matrix)), full_matrices=False)
    rank = int((scales > 1e-9 * scales[0]).sum())
    whitening = (axes[:rank] / spread).T / scales[:rank] / (2 * np.sqrt(rank))
    return Numeric(atom, state, center, whitening, f"curve with {rank} degrees of freedom")
