"""The documents in groups: by the levels of a term, or by the values of any column. `ordering.py` orders them."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.columns import is_missing, one_spelling
from socembed.design.factors import Categorical
from socembed.design.ordering import sorted_levels
from socembed.design.table import InputTable
from socembed.errors import InputError, UnknownNameError, counted
from socembed.formula.terms import Term
from socembed.formula.vectors import plain_column

MOST_LEVELS = 400  # that a contrast compares
_DAYS_PER_YEAR = 365.25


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
