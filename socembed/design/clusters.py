"""Which documents may depend on each other: those that share a group of either cluster column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import crossed, numbered
from socembed.design.columns import is_missing, one_spelling
from socembed.errors import InputError, listing
from socembed.text.corpus import Order

AUTO = "auto"
MIN_CLUSTERS = 8  # with fewer, no word is tested


@dataclass(frozen=True)
class Grouping:
    """`codes` (documents,) numbers the groups from 0. Without a `column`, each document is a group.

    If the groups are times, the codes rise with them, and `years` is the length of one.
    The last `n_unknown` groups are the documents that have no value.
    """

    column: Hashable
    codes: np.ndarray
    years: float = 0
    n_unknown: int = 0

    @classmethod
    def of(cls, column: Hashable, values: Any) -> "Grouping":
        """Values that differ only in case or spaces are one group. A row without a value is a group of its own."""
        values = pd.Series(values)
        codes, distinct = pd.factorize(one_spelling(values.mask(is_missing(values))))
        codes[codes < 0] = len(distinct) + np.arange((codes < 0).sum())
        return cls(column, codes, n_unknown=int(codes.max()) + 1 - len(distinct))

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def sizes(self) -> np.ndarray:
        """Those of the groups that count as such. Some missing values do not make two parties into many groups."""
        sizes = np.bincount(self.codes)
        return sizes[: len(sizes) - self.n_unknown] if 2 * self.n_unknown < len(self.codes) else sizes

    def crossed(self, other: "Grouping") -> np.ndarray:
        """(documents,): the pairs of groups that occur, numbered in order."""
        return crossed(self.codes, other.codes)[0]

    def lies_within(self, other: "Grouping") -> bool:
        return bool(self.crossed(other).max() + 1 == self.size)

    def mostly_within(self, other: "Grouping") -> bool:
        """Whether nine in ten of the pairs that share a group share one of the `other`, as for names and their ids."""
        sizes, shared = np.bincount(self.codes), np.bincount(self.crossed(other))
        return bool(shared @ (shared - 1) >= 0.9 * sizes @ (sizes - 1))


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
        if (few := self.too_few) is None:
            return ""
        return f"no test: this varies only between {few.size} groups ({few.column}), which differ anyway"

    @property
    def columns(self) -> list[Hashable]:
        return [grouping.column for grouping in self.named if grouping.column is not None]

    @property
    def argument(self) -> Any:
        """The columns as `cluster=` takes them."""
        return self.columns if len(self.named) == 2 or self.columns == [AUTO] else self.named[0].column

    @cached_property
    def ways(self) -> tuple[Grouping, ...]:
        """The groupings that matter, the one with more groups first. Debates within years add nothing to the years."""
        *finer, coarsest = sorted(self.named, key=lambda grouping: -grouping.size)
        return (*(grouping for grouping in finer if not grouping.lies_within(coarsest)), coarsest)

    @cached_property
    def intersections(self) -> np.ndarray:
        """(documents,): the groups of documents that share all their clusters."""
        return self.ways[0].crossed(self.ways[-1])

    def without(self, columns: Sequence[Hashable]) -> "Clusters":
        """Less some columns. If none is left, each document is a cluster."""
        kept = tuple(way for way in self.named if way.column not in columns)
        return replace(self, named=kept or by_document(len(self.named[0].codes)).named)

    def in_order(self, order: Order, copies: np.ndarray | None) -> "Clusters":
        """Numbered as they come in the `order`, and with document `d` in the clusters of `copies[d]`."""
        named = []
        for way in self.named:
            codes = order.renumbered(way.codes)
            named.append(Grouping(way.column, codes if copies is None else numbered(codes[copies])[1]))
        return replace(self, named=tuple(named))


@dataclass(frozen=True)
class ClusterRequest:
    """What `cluster=` asks for: the rule's choice, or the none, one or two `columns` that it names."""

    columns: list[Hashable]
    is_auto: bool = False

    @classmethod
    def read(cls, cluster: Any, known: pd.Index) -> "ClusterRequest":
        """The one place where the argument is read. A tuple is several names, unless it is a `known` column's."""
        if cluster is None or (isinstance(cluster, str) and cluster == AUTO):
            return cls([], is_auto=cluster is not None)
        is_one_name = isinstance(cluster, tuple) and cluster in list(known)
        names = list(cluster) if isinstance(cluster, list | tuple | pd.Index) and not is_one_name else [cluster]
        if not all(isinstance(name, Hashable) for name in names):
            kind = type(cluster).__name__
            raise InputError(f"cluster= takes the name of one column or of two, not a {kind} of values.")
        if len(names) not in (1, 2) or names[:1] == names[1:]:
            raise InputError(
                "cluster= takes one column, or two different ones such as ['speaker', 'year'], not "
                f"[{listing(names, 4)}]. Where one column's groups lie within another's, as debates do within years, "
                "name only the larger."
            )
        return cls(names)


def group_by(frame: pd.DataFrame, columns: Sequence[Hashable], known: Sequence[Grouping] = ()) -> Clusters:
    """The clusters of some columns. `known` groupings stand for those of which a saved model kept only the codes."""
    saved = {grouping.column: grouping for grouping in known}
    named = tuple(saved.get(name) or Grouping.of(name, frame[name]) for name in columns)
    return Clusters(named) if named else by_document(len(frame))


def by_document(n_documents: int) -> Clusters:
    return Clusters((Grouping(None, np.arange(n_documents)),))


def combined(choices: Sequence[Clusters]) -> Clusters:
    """For a question that rests on several comparisons: their first columns before their second, and two at most."""
    kept: list[Grouping] = []
    for grouping in [way for place in (0, 1) for choice in choices for way in choice.named[place : place + 1]]:
        if grouping.column is not None and not any(grouping.mostly_within(other) for other in kept):
            kept = [*(other for other in kept if not other.mostly_within(grouping)), grouping][:2]
    too_few = next((choice.too_few for choice in choices if choice.too_few), None)
    return Clusters(tuple(kept) or choices[0].named, too_few)
