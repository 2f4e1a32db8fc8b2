"""Groups of documents that an analysis compares, whether or not the formula has a column for each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.design.cells import Cells, Design
from socembed.design.clusters import Grouping
from socembed.design.columns import is_missing, one_spelling
from socembed.design.documents import Documents
from socembed.design.levels import levels_in
from socembed.design.ordering import how_to_order
from socembed.errors import InputError, UnknownNameError, counted
from socembed.formula.terms import Term
from socembed.formula.vectors import plain_column

_MOST_LEVELS = 400
_DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class Split:
    """The documents by the values of one `column`, sorted. `codes` is (documents,).

    Unless the values are `ordered`, their sequence is only the alphabet's, and they have no first, last or trend.
    """

    column: Hashable
    values: pd.Index
    codes: np.ndarray
    ordered: bool

    def check_ordered(self, purpose: str) -> None:
        if not self.ordered:
            raise InputError(f"{purpose} {how_to_order(self.column)}")

    @property
    def positions(self) -> np.ndarray:
        """(levels,): the values as numbers, with dates in years. Other levels count 0, 1, 2 and so on."""
        if self.values.dtype.kind == "M":
            return np.asarray((self.values - self.values[0]) / pd.Timedelta(days=_DAYS_PER_YEAR))
        return self.values.to_numpy(float) if self.values.dtype.kind in "iuf" else np.arange(float(len(self.values)))


def split_by(documents: Documents, by: Hashable) -> Split:
    """`by` is a covariate, or any other column of the data."""
    try:
        column: Hashable = documents.design.find_column(by if isinstance(by, Hashable) else repr(by))
        values = documents.design.frame[column]
    except UnknownNameError:
        column = documents.table.own_name(by)
        documents.table.check_has(column, "by=")
        values = documents.table.using([column]).whole([column])[column]
        if missing := int(is_missing(values).sum()):
            raise InputError(
                f"by={by!r} is missing in {counted(missing, 'document')}. Fit again without those rows."
            ) from None
        values = plain_column(one_spelling(values.reset_index(drop=True)))
    codes, distinct, ordered = levels_in(documents.design, column, values)
    if not 2 <= len(distinct) <= _MOST_LEVELS:
        raise InputError(
            f"by={by!r} has {counted(len(distinct), 'value')}, and this needs 2 to {_MOST_LEVELS}. "
            "Name another column, such as one of years or decades."
        )
    return Split(column, distinct, codes, ordered)


def other_terms(design: Design, splits: Sequence[Split], compared: Term | None = None) -> list[Term]:
    """The terms to adjust for: those without the `compared` term, and without a split's column in any guise.

    A term is compared within each level, so there a finer cut stays: parties within an era differ in their decades.
    """
    relation = _stands_for if compared is None else _is_constant_within
    own = {column for column in design.formula.columns for split in splits if relation(design, column, split)}
    return [t for t in design.terms if not (t.columns & own or (compared is not None and t.contains(compared)))]


def _is_constant_within(design: Design, column: str, split: Split) -> bool:
    return Grouping(None, split.codes).lies_within(Grouping.of(column, design.frame[column]))


def _stands_for(design: Design, column: str, split: Split) -> bool:
    """Whether a covariate measures what the split does, as decades, years and eras all measure time.

    A bloc that is in office in some years and then again in others does not.
    """
    codes, _, ordered = levels_in(design, column, design.frame[column])
    own, by = Grouping(None, pd.factorize(codes)[0]), Grouping(None, split.codes)
    if (own.lies_within(by) and not ordered) or (by.lies_within(own) and not split.ordered):
        return True  # one has the other's members, as blocs have countries
    return (ordered and _is_cut(split.codes, codes)) or (split.ordered and _is_cut(codes, split.codes))


def _is_cut(codes: np.ndarray, scale: np.ndarray) -> bool:
    """Whether the groups follow each other along an ordered `scale`, sharing at most the value at which they meet."""
    ranges = pd.Series(scale).groupby(codes).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    if (ranges[1:, 0] < ranges[:-1, 1]).any():
        return False
    if min(len(ranges), len(np.unique(scale))) > 2:
        return True
    # With two levels that can be chance, as where women speak only in the last period. Each must stand alone somewhere.
    two, other = (codes, scale) if len(ranges) == 2 else (scale, codes)
    sides = pd.Series(two).groupby(other).agg(["min", "max"])
    return bool(sides.loc[sides["min"] == sides["max"], "min"].nunique() == 2)


@dataclass(frozen=True)
class Regrouped(Design):
    """A design with only the `adjusting` terms' columns, and after them one for each of the `groups` (documents,).

    Its cells are all that differs, which is what the test reads of a design.
    """

    adjusting: list[Term]
    groups: np.ndarray

    @classmethod
    def of(cls, design: Design, adjusting: list[Term], groups: np.ndarray) -> "Regrouped":
        return cls(design.formula, design.frame, design.factors, adjusting, groups)

    @property
    def held_fixed(self) -> str:
        return ", ".join(term.label for term in self.adjusting)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def cells(self) -> Cells:
        old = self._cells_of(self.frame)
        rows, row = np.unique(old.matrix[:, self.columns_of(self.adjusting)].round(11), axis=0, return_inverse=True)
        keys = row.ravel()[old.of_document] * self.n_groups + self.groups
        keys, cell, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return Cells(cell, np.hstack([rows[keys // self.n_groups], np.eye(self.n_groups)[keys % self.n_groups]]), sizes)

    @cached_property
    def coarse_cells(self) -> Cells:
        return Cells(self.groups, np.eye(self.n_groups), np.bincount(self.groups))

    @property
    def adjusters(self) -> np.ndarray:
        """(cells, columns): the adjusting terms."""
        return self.cells.matrix[:, : -self.n_groups]

    @property
    def indicators(self) -> np.ndarray:
        """(cells, groups)."""
        return self.cells.matrix[:, -self.n_groups :]
