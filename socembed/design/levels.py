"""A term as groups of documents, for describing a drift. A trend is cut into ranges."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import between_values
from socembed.design.ordering import sorted_levels
from socembed.formula.terms import Term


@dataclass(frozen=True)
class Levels:
    """`of_document` (documents,) numbers each one's level, or is -1 if it is left out.

    If the levels have an order, `starts` has the value at which each begins.
    """

    of_document: np.ndarray
    names: list[Any]
    starts: list[Any]

    @property
    def ordered(self) -> bool:
        return bool(self.starts)


def term_levels(design: Design, term: Term, between: Sequence[Any] | None = None, ranges: int | None = None) -> Levels:
    """A trend has one range more than it has columns, unless it stands alone and a number of `ranges` is given."""
    if between is not None:
        ends = between_values(design, term, between)
        sides = [design.documents_at(end) for end in ends]
        return Levels(np.select(sides, [0, 1], -1), [next(iter(end.values())) for end in ends], [])
    codes, alone = np.zeros(len(design.frame), np.int64), len(term.atoms) == 1
    names: list[tuple[Any, ...]] = [()]
    for atom in term.atoms:
        factor, column = design.factors[atom], design.frame[atom.columns[0]]
        if isinstance(factor, Categorical):
            own, levels, ordered = _factor_levels(design, factor)
            starts = list(levels) if ordered and len(levels) > 2 else []
        else:
            order = pd.Series(pd.factorize(column, sort=True)[0]).rank() - 0.5
            own = pd.factorize(order * (ranges if ranges and alone else factor.width + 1) // len(order), sort=True)[0]
            known = [values.dropna().tolist() or [None] for _, values in column.groupby(own)]
            bounds = [(_shown(min(values)), _shown(max(values))) for values in known]
            levels, starts = [f"{low} to {high}" for low, high in bounds], [low for low, _ in bounds]
        codes, names = codes * len(levels) + own, [(*name, level) for name in names for level in levels]
    if alone:
        return Levels(codes, [name[0] for name in names], starts)
    return Levels(codes, [", ".join(map(str, name)) for name in names], [])


def levels_in(design: Design, column: Hashable, values: pd.Series) -> tuple[np.ndarray, pd.Index, bool]:
    """`sorted_levels` of a column's values, in the order that the formula gives them, if it does."""
    for atom, factor in design.factors.items():
        order = _declared_order(factor) if atom.columns == (column,) and isinstance(factor, Categorical) else []
        if order and set(order) == set(values.dropna()):
            return sorted_levels(values.astype(object).astype(pd.CategoricalDtype(order, ordered=True)))
    return sorted_levels(values)


def _factor_levels(design: Design, factor: Categorical) -> tuple[np.ndarray, list[Any], bool]:
    """Each document's level, the levels, and whether they have an order. If so, they are in it."""
    levels = pd.Series(factor.levels, dtype=object)
    if order := _declared_order(factor):
        levels = levels.astype(pd.CategoricalDtype(order, ordered=True))
    places, _, ordered = sorted_levels(levels)
    return places[factor.codes(design.frame)], [factor.levels[i] for i in np.argsort(places)], ordered


def _declared_order(factor: Categorical) -> list[Any]:
    """The order that the user gave to levels that are text, if any. For numbers, that only chooses a reference."""
    return factor.order or [] if all(isinstance(level, str) for level in factor.levels) else []


def _shown(value: Any) -> Any:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return float(f"{value:.6g}") if isinstance(value, float) else value
