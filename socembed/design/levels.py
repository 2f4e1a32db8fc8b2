"""The documents in groups: by the levels of a term, or by whatever `by=` names. `ordering.py` orders them."""

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed._compute.kernels import crossed
from socembed.design.cells import At, Design
from socembed.design.columns import is_missing, one_spelling, plain_covariate
from socembed.design.factors import Categorical
from socembed.design.ordering import sorted_levels
from socembed.design.table import InputTable
from socembed.errors import InputError, UnknownNameError, as_list, counted, listing, suggestion
from socembed.formula.terms import Node, Term, names_in, parse_atom
from socembed.formula.vectors import AsFactor, plain_column

By: TypeAlias = Hashable | pd.Series  # a column's name, an expression, or values with the data's index
MOST_LEVELS = 400  # that a contrast compares
_MANY_LEVELS = 9
PLOTTED_PERIODS, PLOTTED_CLUSTERS = 20, 3  # about so many points, each with at least so many clusters
_COMPUTES = re.compile(r"\w\(.*\)|[<>]|[=!]=|%.*%| [-+*/^] ")
_SPAN = re.compile("before (?P<before>.+)|(?P<since>.+) on|(?P<first>.+) to (?P<last>.+)")
_DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class Levels:
    """`codes` (documents,) has each one's place among the `values` of a column or term, or -1 if it has none.

    Unless the values are `ordered`, their sequence is only the alphabet's, and they have no first, last or trend.
    """

    column: Hashable
    values: pd.Index
    codes: np.ndarray
    ordered: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def positions(self) -> np.ndarray:
        """(levels,): the values as numbers, with dates in years and durations in days. Others count from 0."""
        values = self.values.to_timestamp() if isinstance(self.values, pd.PeriodIndex) else self.values
        if values.dtype.kind in "Mm":
            unit = pd.Timedelta(days=_DAYS_PER_YEAR if values.dtype.kind == "M" else 1)
            return np.asarray((values - values[0]) / unit)
        numbers = pd.to_numeric(values if values.dtype.kind in "iuf" else values.map(str), errors="coerce").to_numpy(
            float
        )
        return np.asarray(numbers) if (np.diff(numbers) > 0).all() else np.arange(float(self.size))

    @property
    def key(self) -> Hashable:
        """Equal for levels that group and order the documents alike."""
        return self.codes.tobytes(), self.positions.tobytes(), self.ordered

    @property
    def is_scale(self) -> bool:
        """Whether there are so many ordered levels that the question is one of a trend, a step or a curve."""
        return self.ordered and self.size >= _MANY_LEVELS

    @property
    def labels(self) -> pd.Index:
        """The values for a table. Text that has an order keeps it, as categories."""
        is_text = self.ordered and self.values.dtype.kind not in "iufMb" and not self.values.hasnans
        return pd.CategoricalIndex(self.values, self.values, ordered=True) if is_text else self.values

    def in_periods(self, periods: np.ndarray, named_by: str = "range") -> "Levels":
        """With neighbours pooled into `periods` (levels,), each named by its "range", "first" or "middle" value."""
        runs = [self.values[periods == period] for period in range(periods[-1] + 1)]
        values = [_range_name(run[0], run[-1]) for run in runs]
        if named_by == "first":
            values = [run[0] for run in runs]
        elif named_by == "middle" and self.values.dtype.kind in "iufM" and np.isfinite(self.positions).all():
            values = [run[0] + (run[-1] - run[0]) / 2 for run in runs]
        pooled = replace(self, values=pd.Index(values), codes=np.where(self.codes < 0, -1, periods[self.codes]))
        return pooled if len(runs) < self.size else self

    def check_ordered(self, purpose: str) -> None:
        if not self.ordered:
            raise InputError(
                f"{purpose} The values of {self.column!r} have no evident order. Give them one, as in "
                f"by=\"factor({self.column}, levels=c('first', 'second'))\", or with an ordered pd.Categorical."
            )


def column_levels(design: Design, table: InputTable, by: By, argument: str = "by=") -> Levels:
    """The levels of a covariate, another column, an expression or a Series. Every `by=` and `group=` comes here."""
    if isinstance(by, pd.Series):
        name, values = argument.rstrip("=") if by.name is None else by.name, _aligned(table, by, argument)
    elif not isinstance(by, Hashable):
        raise InputError(
            f"{argument} takes a column's name, an expression such as 'cut(year, 4)', or a Series with the data's "
            f"index, not a {type(by).__name__}."
        )
    elif (known := _covariate_levels(design, by)) is not None:
        return known
    elif (name := table.own_name(by)) not in table.frame and isinstance(by, str) and _COMPUTES.search(by):
        values = _computed(table, by, argument)
    else:
        table.check_has(name, argument)
        values = table.using([name]).whole([name])[name]
    present = ~is_missing(values)
    known = levels_of(design, name, plain_column(one_spelling(values[present])))
    codes = np.full(len(present), -1)
    codes[present] = known.codes
    return replace(known, codes=codes)


def _covariate_levels(design: Design, name: Hashable) -> Levels | None:
    """Those of a covariate, also as 'C(decade)'; or of a factor that the formula makes, such as 'cut(year, 4)'."""
    for atom, factor in design.factors.items():
        if atom.label == name and isinstance(factor, Categorical) and factor.width < len(factor.seen):
            levels = _factor_levels(Term((atom,)), factor, design.frame)
            return replace(levels, ordered=factor.order is not None or sorted_levels(levels.values.to_series())[2])
    try:
        column = design.find_column(name)
    except UnknownNameError:
        return None
    return levels_of(design, column, design.frame[column])


def _aligned(table: InputTable, values: pd.Series, argument: str) -> pd.Series:
    """The Series' values for the documents. It may have further rows, such as those that the fit dropped."""
    index = table.frame.index
    if values.index.equals(index):
        return values
    if not values.index.is_unique or table.had_repeated_index or not index.is_unique:
        problem = "The index has repeated labels, so its rows cannot be matched with the documents"
    elif n_lacking := int((~index.to_flat_index().isin(values.index.to_flat_index())).sum()):
        problem = f"Its index lacks the labels of {counted(n_lacking, 'document')}"
    else:
        return values.reindex(index)
    raise InputError(f"{argument} is a Series. {problem}. Make it from the columns of res.data.")


def _computed(table: InputTable, expression: str, argument: str) -> pd.Series:
    """The values of an expression of the formula language. Levels that it lists keep their order."""
    table = table.spelled_as(names_in(f"text ~ {expression}"))
    try:
        atom = parse_atom(expression, table.frame, f"({expression})")
    except UnknownNameError as error:
        raise table.lacking(error) from None
    if atom.tree.function == "cut" and not any(name.startswith("dig") for name, _ in atom.tree.arguments):
        digits = ("dig.lab", Node(constant=4))  # R's three would write 1932 as 1.93e+03
        atom = replace(atom, tree=replace(atom.tree, arguments=(*atom.tree.arguments, digits)))
    columns = table.using(atom.columns).whole(atom.columns)
    values = atom.evaluate(pd.DataFrame({name: plain_covariate(columns[name]) for name in columns}), {})
    if isinstance(values, np.ndarray):
        raise InputError(f"{argument}{expression!r} gives several columns. Name the column itself.")
    if isinstance(values, AsFactor) and values.levels is not None:
        return values.values.astype(object).astype(pd.CategoricalDtype(values.levels, ordered=True))
    return values.values if isinstance(values, AsFactor) else values


def compared_levels(design: Design, table: InputTable, by: By, argument: str = "by=") -> Levels:
    """`column_levels` for a contrast, which needs a level for every document, and neither one level nor very many.

    Very many numbers or dates are cut into equal stretches, each known by its first value.
    """
    levels = column_levels(design, table, by, argument)
    if n_missing := int((levels.codes < 0).sum()):
        raise InputError(
            f"{argument}{levels.column!r} is missing in {counted(n_missing, 'document')}. Give those a value, in a "
            "Series or with ifelse() or wider breaks; or fit again without them."
        )
    if not np.isfinite(levels.positions).all():
        raise InputError(
            f"{argument}{levels.column!r} is infinite for some documents. Use another transform, or cut() it."
        )
    if levels.size > MOST_LEVELS and levels.values.dtype.kind in "iufM":
        levels = levels.in_periods(pd.factorize(pd.cut(levels.positions, MOST_LEVELS // 2, labels=False))[0], "first")
        if levels.values.dtype.kind == "M" and levels.values.normalize().is_unique:
            levels = replace(levels, values=levels.values.normalize())
    if not 2 <= levels.size <= MOST_LEVELS:
        raise InputError(
            f"{argument}{levels.column!r} has {counted(levels.size, 'value')}, and this needs 2 to {MOST_LEVELS}. "
            "Name another column, such as one of years or decades."
        )
    return levels


def crossed_levels(several: Sequence[Levels], documents: np.ndarray) -> tuple[np.ndarray, list[pd.Series]]:
    """Each of the `documents`' combination of levels, numbered in order; and the combinations' values, by column."""
    codes, firsts = crossed(0 * documents, *(levels.codes[documents] for levels in several))
    return codes, [pd.Series(levels.labels[levels.codes[documents[firsts]]], name=levels.column) for levels in several]


def with_levels(table: pd.DataFrame, *columns: pd.Series) -> pd.DataFrame:
    """The table after some columns of levels. One whose name the table has too ends in '_level'."""
    for place, values in enumerate(columns):
        name = values.name
        while name in table or name == "word":
            name = f"{name}_level"
        table = table.copy()
        table.insert(place, name, values.array)
    return table


def periods_of(by: Levels, documents: np.ndarray, clusters: np.ndarray, fewest: tuple[float, int]) -> np.ndarray:
    """(levels,): each level's period, when ordered ones are pooled until they have the `fewest` uses and clusters.

    `documents` (uses,) has each use's, and `clusters` each document's cluster. What is left joins the last period.
    Unequal clusters count as their effective number, with weights as in the test.
    """
    if not by.ordered:
        return np.arange(by.size)
    periods, period, uses = np.empty(by.size, np.int64), 0, np.zeros(clusters.max() + 1)
    levels, clusters = by.codes[documents], clusters[documents]
    for level in range(by.size):
        periods[level] = period
        uses += np.bincount(clusters[levels == level], minlength=len(uses))
        if uses.sum() >= fewest[0] and round(np.sqrt(uses).sum() ** 2 / uses.sum()) >= fewest[1]:
            period, uses = period + 1, 0 * uses
    return periods.clip(max=max(period - 1, 0))


def evenly_pooled(by: Levels, clusters: np.ndarray) -> Levels:
    """For a plot: equal stretches of a scale, each known by its middle, and pooled until it has several clusters."""
    if by.size > 1.5 * PLOTTED_PERIODS:
        by = by.in_periods(pd.factorize(pd.cut(by.positions, PLOTTED_PERIODS, labels=False))[0], "middle")
    return by.in_periods(periods_of(by, np.arange(len(by.codes)), clusters, (1, PLOTTED_CLUSTERS)), "middle")


def levels_of(design: Design, column: Hashable, values: pd.Series) -> Levels:
    """The levels of a column's `values`, in the order that the formula gives them, if it does."""
    for atom, factor in design.factors.items():
        order = _declared_order(factor) if atom.columns == (column,) and isinstance(factor, Categorical) else []
        if order and set(order) == set(values.dropna()):
            values = values.astype(object).astype(pd.CategoricalDtype(order, ordered=True))
            break
    codes, distinct, ordered = sorted_levels(values)
    return Levels(column, distinct, codes, ordered)


def term_levels(design: Design, term: Term, between: Sequence[Any] | None = None) -> Levels:
    """A term's levels, or the two `between` which it is compared. An interaction has all combinations.

    A trend is cut into one range more than it has columns.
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
            parts.append(_ranges(term, design.frame[atom.columns[0]], factor.width + 1))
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


def term_parts(design: Design, term: Term) -> dict[str, bool]:
    """For each of the term's variables, what to name in `by=`, and whether it has an order and over two values."""
    parts = {}
    for atom in term.atoms:
        is_factor = isinstance(design.factors[atom], Categorical) and not atom.is_column
        parts[atom.label if is_factor else atom.columns[0]] = term_levels(design, Term((atom,))).ordered
    return parts


def documents_with(design: Design, table: InputTable, at: At) -> np.ndarray:
    """(documents,): marks those that have, in each column of `at`, its value, one of its list, or one in its range."""
    marked = design.documents_at(None if isinstance(at, Mapping) else at)
    for name, wanted in (at or {}).items():
        levels = column_levels(design, table, name, "at=")
        masks = [_documents_at(design, levels, name, value) for value in as_list(wanted)]
        marked &= np.any([np.zeros_like(marked), *masks], axis=0)
    return marked


def _documents_at(design: Design, levels: Levels, name: Any, value: Any) -> np.ndarray:
    names = [str(shown(level)) for level in levels.values]
    span = _SPAN.fullmatch(value) if isinstance(value, str) and value not in names and levels.ordered else None
    if span is not None:
        place = np.arange(levels.size)
        first, last, before = (span["first"] or span["since"], span["last"], span["before"])
        inside = (
            place < _place(levels, names, before)
            if before
            else (place >= _place(levels, names, first))
            & (place < (_place(levels, names, last, True) if last else np.inf))
        )
        return np.isin(levels.codes, place[inside])
    if _covariate_levels(design, name) is not None:
        return design.documents_at({name: value})
    if str(shown(value)).removesuffix(".0") not in (names := [name.removesuffix(".0") for name in names]):
        raise UnknownNameError(f"No document has {name} = {value!r}.{suggestion(value, names)}")
    return np.asarray(levels.codes == names.index(str(shown(value)).removesuffix(".0")))


def _place(levels: Levels, names: list[str], end: str, is_last: bool = False) -> int:
    """How many levels come before one end of a range; or if it `is_last`, up to it."""
    if end in names:
        return names.index(end) + is_last
    try:
        if levels.values.dtype.kind not in "iufM":
            raise ValueError
        value = pd.Timestamp(end) if levels.values.dtype.kind == "M" else float(end)
    except ValueError:
        raise UnknownNameError(f"{end!r} is no value of {levels.column!r}, which has {listing(names)}.") from None
    return int(levels.values.searchsorted(value, "right" if is_last else "left"))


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
    names = [_range_name(min(values), max(values)) for values in known]
    return Levels(term.label, pd.Index(names, dtype=object), codes, True)


def _declared_order(factor: Categorical) -> list[Any]:
    """The order that the user gave to levels that are text, if any. For numbers, that only chooses a reference."""
    return factor.order or [] if all(isinstance(level, str) for level in factor.levels) else []


def _range_name(first: Any, last: Any) -> str:
    return f"{shown(first)}" if first == last else f"{shown(first)} to {shown(last)}"


def shown(value: Any) -> Any:
    """A value as a label has it: a date without midnight, and a number without its last digits."""
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return float(f"{value:.6g}") if isinstance(value, float) else value
