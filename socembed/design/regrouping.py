"""Groups of documents that an analysis compares, whether or not the formula has a column for each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.design.cells import Cells, Design
from socembed.design.columns import is_missing
from socembed.design.documents import Documents
from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.vectors import plain_column
from socembed.errors import InputError, UnknownNameError, counted

_MOST_LEVELS = 400
_DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class Split:
    """The documents by the values of one `column`, in its own order. `codes` is (documents,)."""

    column: Hashable
    values: pd.Index
    codes: np.ndarray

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
        values = plain_column(values.reset_index(drop=True))
    codes, distinct = pd.factorize(values, sort=True)
    if not 2 <= len(distinct) <= _MOST_LEVELS:
        raise InputError(
            f"by={by!r} has {counted(len(distinct), 'value')}, and this needs 2 to {_MOST_LEVELS}. "
            "Name another column, such as one of years or decades."
        )
    return Split(column, pd.Index(list(distinct)), codes)


def other_terms(design: Design, splits: Sequence[Split], compared: Term | None = None) -> list[Term]:
    """The terms to adjust for: those without the `compared` term, and without a split's column in any guise."""
    own = {column for column in design.formula.columns for split in splits if _stands_for(design, column, split)}
    return [t for t in design.terms if not (t.columns & own or (compared is not None and t.contains(compared)))]


def _stands_for(design: Design, column: str, split: Split) -> bool:
    """Whether a covariate is the split's column, or a coarser or finer cut of it, as decades are of years."""
    pairs = pd.DataFrame({"own": pd.factorize(design.frame[column], sort=True)[0], "split": split.codes})
    pairs = pairs.drop_duplicates().sort_values("own")
    is_factor = any(isinstance(f, Categorical) and column in atom.columns for atom, f in design.factors.items())
    in_step = pairs["split"].is_monotonic_increasing or pairs["split"].is_monotonic_decreasing
    return bool(pairs["split"].is_unique or (pairs["own"].is_unique and (is_factor or in_step)))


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
