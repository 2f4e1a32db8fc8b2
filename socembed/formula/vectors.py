"""The values that a formula computes with, R's rules for turning one kind into another, and its operators.

A vector is a Series with one value, or with one per row; a factor that the formula made is an `AsFactor`.
An operator gives NA for NA, except where the answer is the same whatever it stands for.
"""

import datetime
import operator
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from socembed.errors import listing

Memory = dict[Any, Any]  # what one call learnt from the documents, such as a mean or a spline's knots
_MAX_SEQUENCE = 10_000
_KINDS = {"b": "logical", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}


@dataclass(frozen=True)
class AsFactor:
    """Values that the formula marks as categorical. `levels` are in the order that the user gave, if they did."""

    values: pd.Series
    levels: list[Any] | None = None
    reference: Any = None
    ordered: bool = False


@dataclass(frozen=True)
class Contrasts:
    """A choice of coding. Only its reference level is kept, as no fit or test depends on the coding.

    With `by_position`, a small number is the level's place, as in R.
    """

    reference: Any = None
    by_position: bool = False


def remembered(memory: Memory, learn: Callable[[], Any], name: str = "learnt") -> Any:
    """What `learn` gave for the documents, so that other rows, such as those of `at=`, are coded as they were."""
    if name not in memory:
        memory[name] = learn()
    return memory[name]


def plain_column(values: pd.Series) -> pd.Series:
    """The column in the one dtype of its kind, so that object, str, string and nullable columns fit alike.

    A time keeps the date and hour of its own zone.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories()
    kind = types.infer_dtype(values)
    if kind == "datetime":  # objects, each with a zone of its own
        values = values.map(lambda time: time.replace(tzinfo=None), na_action="ignore")
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(values).dt.tz_localize(None)
    if kind.startswith("timedelta"):
        return pd.to_timedelta(values)
    # Wide numbers, as I(year^2) would overflow a small integer in silence.
    plain = {"integer": "Int64", "boolean": "boolean"} if values.hasnans else {"integer": "int64", "boolean": "bool"}
    plain |= dict.fromkeys(["floating", "mixed-integer-float", "decimal"], "float64")
    if values.hasnans:
        values = values.astype(object).where(values.notna(), None)
    return values.astype(plain.get(kind, object))


def vector(value: Any) -> pd.Series:
    """The value as a Series. A factor gives its labels, so decades that are categories count as their numbers."""
    if isinstance(value, AsFactor):
        value = value.values
    if not isinstance(value, pd.Series):
        what = "NULL" if value is None else "a coding" if isinstance(value, Contrasts) else "several columns"
        raise TypeError(f"it has {what} where it needs one value per row")
    return plain_column(value.astype(object)) if isinstance(value.dtype, pd.CategoricalDtype) else value


def kind_of(value: Any) -> str:
    """'logical', 'number', 'date', 'duration' or 'text'."""
    if isinstance(value, pd.Series) and is_factor(value):
        value = plain_column(value.cat.categories.to_series())
    return _KINDS.get(vector(value).dtype.kind, "text")


def is_factor(value: Any) -> bool:
    return isinstance(value, AsFactor) or isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)


def as_factor(value: Any) -> AsFactor:
    if isinstance(value, AsFactor):
        return value
    return AsFactor(value, ordered=value.cat.ordered) if is_factor(value) else AsFactor(vector(value))


def level_order(factor: AsFactor) -> list[Any]:
    """The levels as R would list them: as given, or else sorted."""
    if factor.levels is not None:
        return factor.levels
    if is_factor(factor.values):
        return factor.values.cat.categories.tolist()
    present = factor.values.dropna().drop_duplicates().tolist()
    return sorted(present, key=alphabetical if kind_of(factor) == "text" else None)


def alphabetical(text: Any) -> tuple[str, str]:
    """A key that sorts as R does in an English locale: by the letters, and only then by accents and case."""
    parts = unicodedata.normalize("NFD", str(text))
    return "".join(part for part in parts if not unicodedata.combining(part)).casefold(), parts.swapcase()


def aligned(*values: Any) -> list[pd.Series]:
    """The vectors at one length. R would repeat a short one over the rows, which in a formula is a mistake."""
    vectors = [vector(value) for value in values]
    lengths = {len(one) for one in vectors} - {1}
    if len(lengths) > 1:
        raise ValueError(f"it pairs {min(lengths)} values with {max(lengths):,}. For one of several, write %in% c(...)")
    length = max(lengths, default=1)
    return [one if len(one) == length else one.repeat(length).reset_index(drop=True) for one in vectors]


def numbers(value: Any) -> np.ndarray:
    """Floats, with NaN for NA. TRUE is 1, a date counts in calendar years, and a duration in days."""
    values = vector(value)
    kind = kind_of(value)
    if kind == "text" and values.notna().any():
        raise TypeError(f"it needs a number, and has the text {values.dropna().iloc[0]!r}")
    if kind == "date":
        day = values.dt.day_of_year - 1 + (values - values.dt.normalize()) / pd.Timedelta(days=1)
        values = values.dt.year + day / (365 + values.dt.is_leap_year)
    if kind == "duration":
        values = values.dt.total_seconds() / 86400
    return values.to_numpy(float, na_value=np.nan)


def trend(value: Any) -> np.ndarray:
    """As `numbers`, but with years of equal length, so that a trend in a date is R's trend in days."""
    if kind_of(value) != "date":
        return numbers(value)
    return (1970 + (vector(value) - pd.Timestamp("1970")) / datetime.timedelta(days=365.2425)).to_numpy()


def whole_if_possible(values: np.ndarray) -> pd.Series:
    """The floats as integers if that changes none of them, so that a level is called 195 and not 195.0."""
    known = values[~np.isnan(values)]
    if not ((np.abs(known) < 2**53) & (known == np.floor(known))).all():
        return pd.Series(values)
    return pd.Series(values).astype("int64" if len(known) == len(values) else "Int64")


def like(result: np.ndarray, *sources: pd.Series) -> pd.Series:
    """The numbers as a vector: of integers, if they can be and their sources were."""
    return whole_if_possible(result) if all(one.dtype.kind in "biu" for one in sources) else pd.Series(result)


def logical(truth: Any, missing: Any = False) -> pd.Series:
    truth = np.asarray(truth, bool)
    return pd.Series(pd.arrays.BooleanArray(truth, np.broadcast_to(np.asarray(missing, bool), truth.shape).copy()))


def truths(value: Any) -> pd.Series:
    """TRUE, FALSE or NA: every number but 0 is TRUE."""
    values = numbers(value)
    return logical(values != 0, np.isnan(values))


def texts(value: Any) -> pd.Series:
    """R's as.character()."""
    return each(vector(value), _written)


def dates(value: Any, format: str = "ISO8601") -> pd.Series:
    values = vector(value)
    if kind_of(values) == "date":
        return values
    if kind_of(values) == "number" and format == "ISO8601":  # which R would take for days since 1970
        raise ValueError("it has numbers where it needs dates. Say what they are, as in as.Date(x, format='%Y%m%d')")
    written = texts(values)
    written = written.str.replace("/", "-") if format == "ISO8601" else written
    # Without its zone, which may differ from row to row, a time keeps the date as written.
    written = written.str.replace(r"(?<=:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", "", regex=True)
    parsed = pd.to_datetime(written, format=format.removesuffix("%z").strip(), errors="coerce")
    if odd := values[parsed.isna() & values.notna()].tolist():
        raise ValueError(f"{odd[0]!r} is no date. Write dates like '2020-12-31', or give as.Date() their format=")
    return parsed


def each(values: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """The function of every value but NA, as objects. It is called once per distinct value."""
    codes, distinct = pd.factorize(values)
    return pd.Series([*map(function, distinct.tolist()), None], dtype=object).iloc[codes].reset_index(drop=True)


def of_one_kind(*values: Any) -> list[pd.Series]:
    """The vectors, converted as R does to compare or join them. Text beside a date is read as a date."""
    vectors = [vector(value) for value in values]
    kinds = {kind_of(one) for one in vectors if len(one) > 1 or kind_of(one) != "logical" or one.notna().all()}
    if kinds <= {"logical"}:
        return [one.astype("boolean") for one in vectors]
    if "date" in kinds and kinds <= {"date", "text"}:
        return [dates(one).astype("datetime64[us]") for one in vectors]
    if "text" in kinds:
        return [texts(one) for one in vectors]
    if all(one.dtype.kind in "biu" for one in vectors):
        return [one.astype("Int64") for one in vectors]
    return [pd.Series(numbers(one)) for one in vectors]


def positions(value: Any, table: Any) -> np.ndarray:
    """R's match(), from 0: where each value first stands in `table`, or else -1."""
    values, table = of_one_kind(value, table)
    codes, _ = pd.factorize(pd.concat([table, values]), use_na_sentinel=False)
    first = np.full(len(codes), -1)
    known, places = np.unique(codes[: len(table)], return_index=True)
    first[known] = places
    return first[codes[len(table) :]]


def vector_of(values: list[Any]) -> pd.Series:
    return plain_column(pd.Series(values, dtype=object))


def constant(value: Any) -> Any:
    """What is written in a formula, as a vector of one value. NULL and a coding stay as they are."""
    if value is None or isinstance(value, Contrasts):
        return value
    return pd.Series([pd.NA], dtype="boolean") if value is pd.NA else vector_of([value])


def single(value: Any, argument: str) -> Any:
    """The one value of an argument. Its default is a plain value already."""
    if not isinstance(value, pd.Series | AsFactor):
        return value
    if len(values := vector(value)) != 1 or values.isna().any():
        raise ValueError(f"{argument} must be one value")
    return values.tolist()[0]


def count(value: Any, argument: str, least: int, most: int) -> int:
    number = single(value, argument)
    if not isinstance(number, int | float) or not least <= number <= most or number % 1:
        raise ValueError(f"{argument} must be a whole number from {least} to {most:,}")
    return int(number)


def flag(value: Any, argument: str) -> bool:
    if (truth := single(value, argument)) not in (True, False):
        raise ValueError(f"{argument} must be TRUE or FALSE")
    return bool(truth)


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value + 0:.15g}".replace("inf", "Inf")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _arithmetic(function: Callable[..., np.ndarray], x: Any, y: Any) -> pd.Series:
    x, y = aligned(x, y)
    result = function(numbers(x), numbers(y))
    return pd.Series(result) if function is np.divide else like(result, x, y)


def _plus(x: Any, y: Any = None) -> pd.Series:
    if y is not None and {kind_of(x), kind_of(y)} == {"date", "duration"}:
        return operator.add(*aligned(x, y))
    return _arithmetic(np.add, x, pd.Series([0]) if y is None else y)


def _minus(x: Any, y: Any = None) -> pd.Series:
    """One date less another is a duration, which counts in days as in R."""
    if y is None:
        return _arithmetic(np.subtract, pd.Series([0]), x)
    kinds = kind_of(x), kind_of(y)
    if kinds == ("date", "duration"):
        return operator.sub(*aligned(x, y))
    if "date" in kinds and set(kinds) <= {"date", "text"}:
        return operator.sub(*aligned(dates(x), dates(y)))
    return _arithmetic(np.subtract, x, y)


def _equality(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    x, y = aligned(*of_one_kind(x, y))
    known = (x.notna() & y.notna()).to_numpy()
    truth = np.zeros(len(x), bool)
    truth[known] = function(x[known], y[known])
    return logical(truth, ~known)


def _order(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    """<, <=, > or >=. An ordered factor goes by its levels, and other text by the alphabet."""
    factors = [as_factor(side) for side in (x, y) if is_factor(side) and kind_of(side) == "text"]
    kinds = {kind_of(x), kind_of(y)}
    if factors and factors[0].ordered:
        return _equality(function, *(_rank(side, level_order(factors[0])) for side in (x, y)))
    if kinds == {"text"}:
        levels = level_order(factors[0]) if factors else []
        if levels not in (sorted(levels), sorted(levels, key=alphabetical)):
            raise TypeError("its levels have no order. Give them one with ordered(x, levels=c(...))")
        return _equality(
            function, *(each(texts(side), lambda text: "\x01".join(alphabetical(text))) for side in (x, y))
        )
    if "text" in kinds and "date" not in kinds:  # R would compare them as text, in which '9' is more than '10'
        x, y = pd.Series(numbers(x)), pd.Series(numbers(y))
    return _equality(function, x, y)


def _rank(value: Any, levels: list[Any]) -> pd.Series:
    places = positions(value, vector_of(levels))
    if unknown := vector(value)[places < 0].dropna().tolist():
        raise ValueError(f"{unknown[0]!r} is none of the levels {listing(levels)}")
    return pd.Series(np.where(places < 0, np.nan, places))


def logic(function: Callable[..., Any], x: Any, y: Any) -> pd.Series:
    """pandas' booleans have R's rules: NA & FALSE is FALSE, and NA | TRUE is TRUE."""
    return function(*aligned(truths(x), truths(y)))


def _among(x: Any, table: Any, *, memory: Memory) -> pd.Series:
    return logical(positions(x, remembered(memory, lambda: vector(table).drop_duplicates())) >= 0)


def sequence(from_: Any, to: Any, by: Any = None, length_out: Any = None) -> pd.Series:
    """R's seq(), and from:to."""
    first, last = (single(pd.Series(numbers(end)), "each end of a sequence") for end in (from_, to))
    if length_out is not None:
        return pd.Series(np.linspace(first, last, count(length_out, "length.out", 1, _MAX_SEQUENCE)))
    step = np.copysign(1, last - first) if by is None else np.float64(single(by, "by"))
    steps = (last - first) / step + 1e-10
    if not 0 <= steps < _MAX_SEQUENCE:
        raise ValueError(f"a sequence must reach its end within {_MAX_SEQUENCE:,} steps")
    return whole_if_possible((first + np.arange(int(steps) + 1) * step).clip(min(first, last), max(first, last)))


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _plus,
    "-": _minus,
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, np.power),
    "%%": partial(_arithmetic, lambda x, y: x % y + 0.0),
    "%/%": partial(_arithmetic, lambda x, y: np.where(np.isinf(x), x / y, x // y)),
    "==": partial(_equality, operator.eq),
    "!=": partial(_equality, operator.ne),
    "<": partial(_order, operator.lt),
    "<=": partial(_order, operator.le),
    ">": partial(_order, operator.gt),
    ">=": partial(_order, operator.ge),
    "&": partial(logic, operator.and_),
    "|": partial(logic, operator.or_),
    "!": lambda x: ~truths(x),
    "%in%": _among,
    ":": sequence,
}
