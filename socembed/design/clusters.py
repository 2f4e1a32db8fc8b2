"""Which documents may depend on each other: those that share a group of either cluster column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, listing


@dataclass(frozen=True)
class Grouping:
    """`codes` (documents,) numbers the groups from 0. Without a `column`, each document is a group."""

    column: Hashable
    codes: np.ndarray

    @classmethod
    def of(cls, column: Hashable, values: Any) -> "Grouping":
        """A row with a missing value is a group of its own."""
        codes, distinct = pd.factorize(values)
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


@dataclass(frozen=True)
class Clusters:
    """`named` has a grouping per cluster column, or else one of the documents themselves."""

    named: tuple[Grouping, ...]

    @property
    def columns(self) -> list[Hashable]:
        return [grouping.column for grouping in self.named if grouping.column is not None]

    @property
    def argument(self) -> Any:
        """As `cluster=` takes it."""
        return self.columns if len(self.named) == 2 else self.named[0].column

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

    def moved_to(self, documents: np.ndarray) -> "Clusters":
        """The clusters, were document `d` in those of `documents[d]`."""
        moved = (Grouping(way.column, np.unique(way.codes[documents], return_inverse=True)[1]) for way in self.named)
        return Clusters(tuple(moved))


def cluster_columns(cluster: Any, columns: pd.Index) -> list[Hashable]:
    """The none, one or two columns that `cluster=` names. A tuple is several, unless the table has it as a name."""
    if cluster is None:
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
    return Clusters(named or (Grouping(None, np.arange(len(frame))),))
