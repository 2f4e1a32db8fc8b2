"""A term as groups of documents, for describing a drift. A trend is cut into ranges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.hypotheses import between_values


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
            own, levels = factor.codes(design.frame), factor.levels
            starts = list(levels) if _in_order(levels, column) else []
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


def _in_order(levels: Sequence[Any], column: pd.Series) -> bool:
    """Whether more than two levels are rising numbers or dates, or those of an ordered categorical."""
    index = pd.Index(list(levels))
    if getattr(column.dtype, "ordered", False) and index.isin(column.cat.categories).all():
        index = pd.Index(column.cat.categories.get_indexer(index))  # a formula may have put another level first
    return len(levels) > 2 and index.dtype.kind in "iufM" and index.is_monotonic_increasing


def _shown(value: Any) -> Any:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return float(f"{value:.6g}") if isinstance(value, float) else value
