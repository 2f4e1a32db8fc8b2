"""R's operators on vectors. NA gives NA, except where the answer is the same whatever it stands for."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed.design import vectors as v
from socembed.errors import listing

MAX_SEQUENCE = 10_000


def _arithmetic(function: Callable[..., np.ndarray], x: Any, y: Any) -> pd.Series:
    x, y = v.aligned(x, y)
    result = function(v.numbers(x), v.numbers(y))
    return pd.Series(result) if function is np.divide else v.like(result, x, y)


def _quotient(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(x), x / y, x // y)


def _plus(x: Any, y: Any = None) -> pd.Series:
    if y is not None and {v.kind_of(x), v.kind_of(y)} == {"date", "duration"}:
        return operator.add(*v.aligned(x, y))
    return _arithmetic(np.add, x, pd.Series([0]) if y is None else y)


def _minus(x: Any, y: Any = None) -> pd.Series:
    """One date less another is a duration, which counts in days as in R."""
    if y is None:
        return _arithmetic(np.subtract, pd.Series([0]), x)
    kinds = v.kind_of(x), v.kind_of(y)
    if kinds == ("date", "duration"):
        return operator.sub(*v.aligned(x, y))
    if "date" in kinds and set(kinds) <= {"date", "text"}:
        return operator.sub(*v.aligned(v.dates(x), v.dates(y)))
    return _arithmetic(np.subtract, x, y)


def _equality(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    x, y = v.aligned(*v.of_one_kind(x, y))
    known = (x.notna() & y.notna()).to_numpy()
    truth = np.zeros(len(x), bool)
    truth[known] = function(x[known], y[known])
    return v.logical(truth, ~known)


def _order(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    factors = [v.as_factor(side) for side in (x, y) if v.is_factor(side) and v.kind_of(side) == "text"]
    kinds = {v.kind_of(x), v.kind_of(y)}
    if factors and factors[0].ordered:
        return _equality(function, *(_rank(side, v.level_order(factors[0])) for side in (x, y)))
    if kinds == {"text"}:
        if factors and (levels := v.level_order(factors[0])) not in (
            sorted(levels),
            sorted(levels, key=v.alphabetical),
        ):
            raise TypeError("its levels have no order. Give them one with ordered(x, levels=c(...))")
        return _equality(function, *(v.each(v.texts(side), _sorting_text) for side in (x, y)))
    if "text" in kinds and "date" not in kinds:  # R would compare them as text, in which '9' is more than '10'
        x, y = pd.Series(v.numbers(x)), pd.Series(v.numbers(y))
    return _equality(function, x, y)


def _sorting_text(text: str) -> str:
    return "\x01".join(v.alphabetical(text))


def _rank(value: Any, levels: list[Any]) -> pd.Series:
    values, places = v.vector(value), v.positions(value, v.vector_of(levels))
    if unknown := values[(places < 0) & values.notna()].tolist():
        raise ValueError(f"{unknown[0]!r} is none of the levels {listing(levels)}")
    return pd.Series(np.where(places < 0, np.nan, places))


def _logic(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    """pandas' booleans have R's rules: NA & FALSE is FALSE, and NA | TRUE is TRUE."""
    return function(*v.aligned(v.truths(x), v.truths(y)))


def _among(x: Any, table: Any, *, memory: v.Memory) -> pd.Series:
    return v.logical(v.positions(x, v.remembered(memory, lambda: v.vector(table).drop_duplicates())) >= 0)


def sequence(from_: Any, to: Any, by: Any = None, length_out: Any = None) -> pd.Series:
    """R's seq(), and from:to."""
    first, last = (v.single(pd.Series(v.numbers(end)), "each end of a sequence") for end in (from_, to))
    if length_out is not None:
        return pd.Series(np.linspace(first, last, v.count(length_out, "length.out", 1, MAX_SEQUENCE)))
    step = np.copysign(1, last - first) if by is None else np.float64(v.single(by, "by"))
    steps = (last - first) / step + 1e-10
    if not 0 <= steps < MAX_SEQUENCE:
        raise ValueError(f"a sequence must reach its end within {MAX_SEQUENCE:,} steps")
    return v.whole_if_possible((first + np.arange(int(steps) + 1) * step).clip(min(first, last), max(first, last)))


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _plus,
    "-": _minus,
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, np.power),
    "%%": partial(_arithmetic, lambda x, y: x % y + 0.0),
    "%/%": partial(_arithmetic, _quotient),
    "==": partial(_equality, operator.eq),
    "!=": partial(_equality, operator.ne),
    "<": partial(_order, operator.lt),
    "<=": partial(_order, operator.le),
    ">": partial(_order, operator.gt),
    ">=": partial(_order, operator.ge),
    "&": partial(_logic, operator.and_),
    "|": partial(_logic, operator.or_),
    "xor": partial(_logic, operator.xor),
    "!": lambda x: ~v.truths(x),
    "%in%": _among,
    ":": sequence,
}
