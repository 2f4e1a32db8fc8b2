"""Which documents may depend on each other: those that share a group of either cluster column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import numbered
from socembed.design.columns import is_missing, one_spelling
from socembed.errors import InputError, listing
from socembed.text.corpus import Order

AUTO = "auto"
MIN_CLUSTERS = 8  # with fewer, no word is tested


@dataclass(frozen=True)
class Grouping:
    """`codes` (documents,) numbers the groups from 0. Without a `column`, each document is a group.

    If the groups are times, the codes rise with them, and `years` is the length of one.
    """

    column: Hashable
    codes: np.ndarray
    years: float = 0

    @classmethod
    def of(cls, column: Hashable, values: Any) -> "Grouping":
        """Values that differ only in case or spaces are one group. A row without a value is a group of its own."""
        values = pd.Series(values)
        codes, distinct = pd.factorize(one_spelling(values.mask(is_missing(values))))
        codes[codes < 0] = len(distinct) + np.arange((codes < 0).sum())
        return cls(column, codes)

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    def crossed(self, other: "Grouping") -> np.ndarray:
        """(documents,): the pairs of groups that occur, numbered in order."""
        return np.unique(self.codes.astype(np.int64) * other.size + other.codes, return_inverse=True)[1]

    def lies_within(self, other: "Grouping") -> bool:
        return bool(self.crossed(other).max() + 1 == self.size)

    def mostly_within(self, other: "Grouping") -> bool:
        """Whether nine in ten of the pairs that share a group share one of the `other`, as for names and their ids."""
        own, both = np.bincount(self.codes), np.bincount(self.crossed(other))
        return bool(both @ (both - 1) >= 0.9 * own @ (own - 1))


@dataclass(frozen=True)
class Clusters:
    """`named` has a grouping per cluster column, or else one of the documents themselves.

    `too_few` are larger groups that differ, and hold what is compared, but are too few to cluster by. Nothing can then
    be tested, and `named` serves the estimates alone.
    """

    named: tuple[Grouping, ...]
    too_few: Grouping | None = None

    @property
    def why_no_test(self) -> str:
        """A note for the rows of a table, or ''."""
        if self.too_few is None:
            return ""
        return (
            f"no test: this varies only between {self.too_few.size} groups ({self.too_few.column}), which differ anyway"
        )

    @property
    def columns(self) -> list[Hashable]:
        return [grouping.column for grouping in self.named if grouping.column is not None]

    @property
    def argument(self) -> Any:
        """As `cluster=` takes it."""
        return self.columns if len(self.named) == 2 or self.columns == [AUTO] else self.named[0].column

    @cached_property
    def ways(self) -> tuple[Grouping, ...]:
        """Those that matter, the one with more groups first. Debates within years add nothing to the years."""
        *finer, coarsest = sorted(self.named, key=lambda grouping: -grouping.size)
        return (*(grouping for grouping in finer if not grouping.lies_within(coarsest)), coarsest)

    @cached_property
    def signed(self) -> list[tuple[int, np.ndarray]]:
        """Codes by which to sum, with signs, so that each pair of documents that share a cluster counts once."""
        plus = [(1, way.codes) for way in self.ways]
        return plus if len(plus) == 1 else [*plus, (-1, self.ways[0].crossed(self.ways[1]))]

    def in_order(self, order: Order, copies: np.ndarray | None) -> "Clusters":
        """Numbered as they come in the `order`, and with document `d` in the clusters of `copies[d]`."""
        named = []
        for way in self.named:
            codes = order.renumbered(way.codes)
            named.append(Grouping(way.column, codes if copies is None else numbered(codes[copies])[1]))
        return replace(self, named=tuple(named))


def cluster_columns(cluster: Any, columns: pd.Index) -> list[Hashable]:
    """The none, one or two columns that `cluster=` names. A tuple is several, unless the table has it as a name."""
    if cluster is None or is_auto(cluster):
        return []
    several = isinstance(cluster, list | tuple | pd.Index) and not (
        isinstance(cluster, tuple) and cluster in list(columns)
    )
    names = list(cluster) if several else [cluster]
    if not all(isinstance(name, Hashable) for name in names):
        raise InputError(f"cluster= takes the name of one column or of two, not a {type(cluster).__name__} of values.")
    if several and (len(names) not in (1, 2) or names[:1] == names[1:]):
        raise InputError(
            f"cluster= takes one column, or two different ones such as ['speaker', 'year'], not [{listing(names, 4)}]. "
            "Where one column's groups lie within another's, as debates do within years, name only the larger."
        )
    return names


def group_by(frame: pd.DataFrame, columns: Sequence[Hashable], known: Sequence[Grouping] = ()) -> Clusters:
    """`known` groupings stand for columns of which a saved model kept only the codes."""
    saved = {grouping.column: grouping for grouping in known}
    named = tuple(saved.get(name) or Grouping.of(name, frame[name]) for name in columns)
    return Clusters(named) if named else by_document(len(frame))


def by_document(n_documents: int) -> Clusters:
    return Clusters((Grouping(None, np.arange(n_documents)),))


def is_auto(cluster: Any) -> bool:
    return isinstance(cluster, str) and cluster == AUTO
