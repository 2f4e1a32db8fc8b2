"""The documents in groups: by the levels of a term, or by the values of any column.

Values have an order only where it is evident. The alphabet is none: it puts "post" before "pre".
"""

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.columns import is_missing, one_spelling
from socembed.design.factors import Categorical
from socembed.design.table import InputTable
from socembed.errors import InputError, UnknownNameError, counted
from socembed.formula.terms import Term
from socembed.formula.vectors import plain_column

MOST_LEVELS = 400  # that a contrast compares
_DAYS_PER_YEAR = 365.25
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3], month[:4])}
_NUMBER_OR_WORD = re.compile(r"\d+|[^\W\d_]+")
_RANGE = re.compile(r"\s*\d+\s*(-|\u2013|to)\s*\d+")
_COUNTS_BACK = re.compile(r"(^|\s|\b[^\W\d]\s?)[-\u2212]\d|\b(bce?|ago|before|prior|pre)\b|\d\s?[ap]m\b", re.IGNORECASE)
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b")


@dataclass(frozen=True)
class Levels:
    """`codes` (documents,) has each one's place among the `values` of a column or term, or -1 if it has none.

    Unless the values are `ordered`, their sequence is only the alphabet's, and they have no first, last or trend.
    Where they are ranges of a trend, `starts` has the value at which each begins.
    """

    column: Hashable
    values: pd.Index
    codes: np.ndarray
    ordered: bool = False
    starts: list[Any] | None = None

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def positions(self) -> np.ndarray:
        """(levels,): the values as numbers, with dates in years. Other levels count 0, 1, 2 and so on."""
        if self.values.dtype.kind == "M":
            return np.asarray((self.values - self.values[0]) / pd.Timedelta(days=_DAYS_PER_YEAR))
        return self.values.to_numpy(float) if self.values.dtype.kind in "iuf" else np.arange(float(self.size))

    def check_ordered(self, purpose: str) -> None:
        if not self.ordered:
            column = f"data[{self.column!r}]"
            raise InputError(
                f"{purpose} The values of {self.column!r} have no evident order. Give them one, as in "
                f"{column} = pd.Categorical({column}, ['first', 'second'], ordered=True), and fit again."
            )


def column_levels(design: Design, table: InputTable, by: Hashable) -> Levels:
    """The levels of a covariate, or of any other column of the `table`. Every `by=` that takes one comes here."""
    try:
        column: Hashable = design.find_column(by if isinstance(by, Hashable) else repr(by))
        return levels_of(design, column, design.frame[column])
    except UnknownNameError:
        column = table.own_name(by)
    table.check_has(column, "by=")
    values = table.using([column]).whole([column])[column].reset_index(drop=True)
    present = ~is_missing(values)
    known = levels_of(design, column, plain_column(one_spelling(values[present])))
    codes = np.full(len(present), -1)
    codes[present] = known.codes
    return Levels(column, known.values, codes, known.ordered)


def compared_levels(design: Design, table: InputTable, by: Hashable) -> Levels:
    """`column_levels` for a contrast, which needs a level for every document, and neither one level nor very many."""
    levels = column_levels(design, table, by)
    if n_missing := int((levels.codes < 0).sum()):
        raise InputError(f"by={by!r} is missing in {counted(n_missing, 'document')}. Fit again without those rows.")
    if not 2 <= levels.size <= MOST_LEVELS:
        raise InputError(
            f"by={by!r} has {counted(levels.size, 'value')}, and this needs 2 to {MOST_LEVELS}. "
            "Name another column, such as one of years or decades."
        )
    return levels


def levels_of(design: Design, column: Hashable, values: pd.Series) -> Levels:
    """The levels of a column's `values`, in the order that the formula gives them, if it does."""
    for atom, factor in design.factors.items():
        order = _declared_order(factor) if atom.columns == (column,) and isinstance(factor, Categorical) else []
        if order and set(order) == set(values.dropna()):
            values = values.astype(object).astype(pd.CategoricalDtype(order, ordered=True))
            break
    codes, distinct, ordered = sorted_levels(values)
    return Levels(column, distinct, codes, ordered)


def term_levels(design: Design, term: Term, between: Sequence[Any] | None = None, ranges: int | None = None) -> Levels:
    """A term's levels, or the two `between` which it is compared. An interaction has all combinations.

    A trend is cut into one range more than it has columns, unless it stands alone and a number of `ranges` is given.
    """
    if between is not None:
        sides = [design.documents_at(end) for end in between_values(design, term, between)]
        return Levels(term.label, pd.Index(list(between), dtype=object), np.select(sides, [0, 1], -1))
    parts = []
    for atom in term.atoms:
        factor = design.factors[atom]
        if isinstance(factor, Categorical):
            parts.append(_factor_levels(term, factor, design.frame))
        else:
            n_ranges = ranges if ranges and len(term.atoms) == 1 else factor.width + 1
            parts.append(_ranges(term, design.frame[atom.columns[0]], n_ranges))
    if len(parts) == 1:
        return parts[0]
    names = [", ".join(map(str, name)) for name in itertools.product(*(part.values for part in parts))]
    codes = np.ravel_multi_index([part.codes for part in parts], [part.size for part in parts])
    return Levels(term.label, pd.Index(names, dtype=object), codes)


def between_values(design: Design, term: Term, between: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two ends of a contrast, each in the form that `at=` takes."""
    if len(term.atoms) > 1 or len(term.columns) > 1:
        raise InputError(
            f"between= compares two values of one column, but {term.label} has several. Name one of its "
            "main effects, and fix the other columns with at=."
        )
    if isinstance(between, str | Mapping | set) or not hasattr(between, "__len__") or len(between) != 2:
        raise InputError(f"between= takes two levels or values, such as (1940, 2000), not {between!r}.")
    first, second = ({term.atoms[0].columns[0]: value} for value in between)
    factor = design.factors[term.atoms[0]]
    ends = [factor.basis(design.frame_at(end).head(1)) for end in (first, second)]
    if np.abs(ends[0] - ends[1]).max() < 1e-12:
        raise InputError(f"between={between!r} names the same value of {term.label} twice. Give two.")
    return first, second


def describe_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _factor_levels(term: Term, factor: Categorical, frame: pd.DataFrame) -> Levels:
    """Two levels count as unordered: they have no point at which to be split."""
    levels = pd.Series(factor.levels, dtype=object)
    if order := _declared_order(factor):
        levels = levels.astype(pd.CategoricalDtype(order, ordered=True))
    places, _, ordered = sorted_levels(levels)
    values = pd.Index([factor.levels[i] for i in np.argsort(places)], dtype=object, tupleize_cols=False)
    return Levels(term.label, values, places[factor.codes(frame)], ordered and len(values) > 2)


def _ranges(term: Term, column: pd.Series, n_ranges: int) -> Levels:
    """Ranges with about equal numbers of documents."""
    ranks = pd.Series(pd.factorize(column, sort=True)[0]).rank() - 0.5
    codes = pd.factorize(ranks * n_ranges // len(ranks), sort=True)[0]
    known = [values.dropna().tolist() or [None] for _, values in column.groupby(codes)]
    names = [f"{_shown(min(values))} to {_shown(max(values))}" for values in known]
    return Levels(term.label, pd.Index(names, dtype=object), codes, True, [_shown(min(values)) for values in known])


def _declared_order(factor: Categorical) -> list[Any]:
    """The order that the user gave to levels that are text, if any. For numbers, that only chooses a reference."""
    return factor.order or [] if all(isinstance(level, str) for level in factor.levels) else []


def _shown(value: Any) -> Any:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return float(f"{value:.6g}") if isinstance(value, float) else value


def sorted_levels(values: pd.Series) -> tuple[np.ndarray, pd.Index, bool]:
    """Each value's place among the distinct ones (-1 if it is missing), those, and whether their order means anything.

    It does for numbers, dates and booleans; for categories that the user ordered; and for text that counts or dates.
    """
    try:
        codes, distinct = pd.factorize(values, sort=True)
    except TypeError:  # values of several types
        codes, distinct = pd.factorize(values.astype(str).where(values.notna()), sort=True)
    levels = pd.Index(list(distinct), tupleize_cols=False)
    if not any(isinstance(level, str) for level in levels):
        return codes, levels, True
    is_alphabetical = list(map(str, levels)) == sorted(map(str, levels))
    if isinstance(values.dtype, pd.CategoricalDtype) and (values.dtype.ordered or not is_alphabetical):
        return codes, levels, True
    if (keys := _sort_keys([str(level) for level in levels])) is None:
        return codes, levels, False
    order = sorted(range(len(levels)), key=keys.__getitem__)
    return np.where(codes < 0, -1, np.argsort(order)[codes]), levels[order], True


def _sort_keys(labels: list[str]) -> list[Any] | None:
    """A different key for each label, or None if they have no evident order."""
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    keys = numbers.tolist() if numbers.notna().all() else _keys_from_parts(labels)
    return keys if keys is not None and len(set(keys)) == len(labels) else None


def _keys_from_parts(labels: list[str]) -> list[Any] | None:
    """For labels such as 'W12', '9th Congress', 'Q3 2020', 'March', '5 May 1990', '31/12/1999' or '18-24' and '65+'."""
    parts = [_NUMBER_OR_WORD.findall(_ORDINAL_ENDING.sub("", label.casefold())) for label in labels]
    words = {tuple(part for part in label if not part.isdigit() and part not in _MONTH_NUMBERS) for label in parts}
    months = [[_MONTH_NUMBERS[part] for part in label if part in _MONTH_NUMBERS] for label in parts]
    numbers = [[int(part) for part in label if part.isdigit()] for label in parts]
    if any(map(_COUNTS_BACK.search, labels)) or _passes_a_century(parts):
        return None
    if len(words) > 1 or len({(len(a), len(b)) for a, b in zip(months, numbers, strict=True)}) > 1:
        are_ranges = any(map(_RANGE.match, labels)) and all(label and label[0].isdigit() for label in parts)
        return [int(label[0]) for label in parts] if are_ranges else None

    table, n_months = np.array([a + b for a, b in zip(months, numbers, strict=True)], float), len(months[0])
    is_year = np.asarray(((table >= 1000) & (table <= 2200)).all(axis=0))
    years, others = table[:, is_year], table[:, ~is_year]
    if n_months and not is_year.any() and others.shape[1] > 1:  # 'Jan 05' may be a day or a year
        return None
    if not n_months and table.shape[1] == 3 and not is_year[0]:  # the day comes first, or the month
        could_be_month = (others <= 12).all(axis=0)
        if not is_year[2] or could_be_month.all():
            return None
        others = others[:, np.argsort(~could_be_month)]
    elif not is_year.any() and not n_months and others.shape[1] > 1 and not all(map(_RANGE.match, labels)):
        return None  # 'Q1 15' or '12/19'
    return list(map(tuple, np.hstack([years, others]).tolist()))


def _passes_a_century(parts: list[list[str]]) -> bool:
    """Whether years of two digits may run from the 90s on to 00, as in 'FY98' and 'FY03'."""
    last = [next((part for part in reversed(label) if part.isdigit()), "") for label in parts]
    return {len(number) for number in last} == {2} and np.diff(sorted(map(int, last))).max(initial=0) > 50
