"""Choose the clusters for a comparison from the groupings of the user's table. docs/methods.md gives the reasons.

Let Q be the compared columns, a row per document, orthonormal once the other terms are projected off. A grouping's
Moulton factor is the sum of Q Q' over the pairs of documents that share a group, divided by the number of columns.
It says how much the variance would grow if a group's documents were all alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from socembed.design.cells import Cells
from socembed.design.clusters import Clusters, Grouping, by_document, combined
from socembed.design.hypotheses import Hypothesis
from socembed.inference.groupings import runs_of

_LEAST_FACTOR = 1.1
_BEYOND_CHANCE = 3  # standard deviations
_RUNS_BEYOND_CHANCE = 2.33  # one-sided, at 1%
_SECOND_GAIN, _SECOND_SHARE = 0.5, 0.02  # what a second column must add to the first's factor: in all, and as a share
_LEAST_ADDED, _LEAST_ADDED_SECOND = 0.03, 0.1  # to the measured variance, by a first and by a second column
_SPARE_GROUPS, _SPARE_IN_TIME = 16, 8  # needed beyond the degrees of freedom
_CHECKED_BELOW, _COSTLY_BELOW = 50, 30  # groups: beside a finer grouping, and beside the documents
_MOSTLY_BETWEEN = 0.5  # of the compared columns' variance
_COLUMNS_AT_ONCE = 32


class Texts(Protocol):
    """What the rule cannot see in the table."""

    @property
    def is_rich(self) -> bool:
        """Whether there are so many words that groups which do not `differ` need no clustering at all."""

    def differ(self, grouping: Grouping, finer: Clusters) -> bool:
        """Whether the groups, tested as a term beside what is compared, give far more small p-values than chance."""

    def added_variance(self, groupings: Sequence[Grouping], first: Grouping) -> np.ndarray:
        """(groupings,): the share that each would add to the variance under `first`; 0 if chance could give it."""


@dataclass(frozen=True)
class Comparison:
    """What a question compares: a `hypothesis` on the `cells`, and as plain levels, the `labels` (documents,)."""

    cells: Cells
    hypothesis: Hypothesis
    labels: np.ndarray

    @cached_property
    def basis(self) -> np.ndarray:
        """(cells, df): Q, with a row per cell."""
        return self._basis(self.hypothesis)

    @property
    def df(self) -> int:
        return int(self.basis.shape[1])

    def squares(self, codes: np.ndarray) -> np.ndarray:
        """(groups,): each one's part of the Moulton factor."""
        return self._squares(codes, self.basis)

    def factor(self, grouping: Grouping) -> float:
        return float(self.squares(grouping.codes).sum())

    def gain(self, grouping: Grouping, other: Grouping) -> float:
        """What the pairs that share a group, but none of the `other`, add to the factor; 0 if chance could give it.

        By chance, the signs of the two groupings' intersections would be random.
        """
        both = grouping.crossed(other)
        squares, group = self.squares(both), grouping.codes[np.unique(both, return_index=True)[1]]
        gain = self.factor(grouping) - squares.sum()
        variance = 2 * ((np.bincount(group, squares) ** 2).sum() - squares @ squares)
        return float(gain) if gain > _BEYOND_CHANCE * np.sqrt(max(variance, 1e-18)) else 0.0

    def share_between(self, grouping: Grouping) -> float:
        """The share of the compared columns' variance that lies between the groups."""
        centred = self._basis(replace(self.hypothesis, nuisance=np.ones((len(self.cells.sizes), 1))))
        return float((self._squares(grouping.codes, centred) / np.bincount(grouping.codes)).sum())

    def persists(self, grouping: Grouping, time: Grouping) -> bool:
        """Whether groups that follow each other in time are more often on one side than chance would have it."""
        mean_times = np.bincount(grouping.codes, time.codes) / np.bincount(grouping.codes)
        sums = self._members(grouping.codes)[np.argsort(mean_times, kind="stable")] @ self.basis
        squares = (sums**2).sum(axis=1)
        return bool((sums[1:] * sums[:-1]).sum() > _RUNS_BEYOND_CHANCE * np.sqrt(squares[1:] @ squares[:-1]))

    def _basis(self, hypothesis: Hypothesis) -> np.ndarray:
        sizes = self.cells.sizes
        return np.asarray(hypothesis.adjust(np.arange(len(sizes)), sizes).tested / np.sqrt(sizes)[:, None])

    def _members(self, codes: np.ndarray) -> sparse.csr_array:
        shape = (codes.max() + 1, len(self.cells.sizes))
        return sparse.csr_array((np.ones(len(codes)), (codes, self.cells.of_document)), shape)

    def _squares(self, codes: np.ndarray, basis: np.ndarray) -> np.ndarray:
        members, squares = self._members(codes), np.zeros(codes.max() + 1)
        for first in range(0, basis.shape[1], _COLUMNS_AT_ONCE):
            squares += ((members @ basis[:, first : first + _COLUMNS_AT_ONCE]) ** 2).sum(axis=1)
        return squares / max(basis.shape[1], 1)


def choose_clusters(comparison: Comparison, groupings: Sequence[Grouping], texts: Texts) -> Clusters:
    """The grouping with the largest Moulton factor, and a second if that adds to it; or else the documents."""
    times = [grouping for grouping in groupings if grouping.years]
    runs = [(time, run) for time in times if (run := runs_of(comparison.labels, time)) is not None]
    is_time = any(run.size <= len(np.unique(comparison.labels)) for _, run in runs)  # no level comes back
    rule = _Rule(comparison, texts, times if is_time else [])

    kept, clusters = [], by_document(len(comparison.labels))
    for grouping in sorted(rule.candidates(groupings), key=lambda way: round(comparison.factor(way), 6)):
        clusters = rule.after(grouping, clusters)
        if clusters.named[0] is grouping:
            kept.append(grouping)
    for time, run in [] if is_time or clusters.too_few else runs:
        if comparison.factor(run) > comparison.factor(first := clusters.named[0]) and comparison.persists(first, time):
            clusters = rule.after(run, clusters)

    first = clusters.named[0]
    gains = [comparison.gain(grouping, first) for grouping in kept]
    if max(gains, default=0) >= max(_SECOND_GAIN, _SECOND_SHARE * comparison.factor(first)):
        return replace(clusters, named=(first, kept[int(np.argmax(gains))]))
    # The factor misses groups that hold both sides, as authors do before and after, and each change in their own way.
    enough = [way for way in groupings if way.size >= comparison.df + _SPARE_GROUPS]
    return with_measured(clusters, [way for way in enough if comparison.share_between(way) < _MOSTLY_BETWEEN], texts)


def with_measured(clusters: Clusters, groupings: Sequence[Grouping], texts: Texts) -> Clusters:
    """The clusters, of at most one column, with the grouping that adds most to the texts' own variance, if any does."""
    first = clusters.named[0]
    fewest, least = (_SPARE_GROUPS, _LEAST_ADDED) if first.column is None else (_COSTLY_BELOW, _LEAST_ADDED_SECOND)
    groupings = [way for way in groupings if _effective_size(way) > fewest and way.years <= 1]
    groupings = [way for way in groupings if not way.lies_within(first)]
    if clusters.too_few or not groupings or (added := texts.added_variance(groupings, first).round(6)).max() < least:
        return clusters
    return combined([clusters, Clusters((groupings[int(added.argmax())],))])


def _effective_size(grouping: Grouping) -> float:
    """Twenty tiny parties do not make many groups. In the test, a group weighs by the root of its size."""
    return float(min(len(grouping.sizes), 2 * np.sqrt(grouping.sizes).sum() ** 2 / grouping.sizes.sum()))


@dataclass(frozen=True)
class _Rule:
    """`times` are given if the comparison is of time itself. Its null is then that years are independent."""

    comparison: Comparison
    texts: Texts
    times: list[Grouping]

    def candidates(self, groupings: Sequence[Grouping]) -> list[Grouping]:
        """Those whose groups lie on one side of the comparison more than any finer groups explain."""
        comparison, documents = self.comparison, by_document(len(self.comparison.labels)).named[0]
        found = [
            way for way in groupings if comparison.factor(way) >= _LEAST_FACTOR and comparison.gain(way, documents)
        ]
        if any(time.years <= 1 for time in self.times):
            found = [way for way in found if way.years <= 1]  # a decade would be a piece of the very thing compared
        return [way for way in found if all(comparison.gain(way, other) for other in found if other.size > way.size)]

    def after(self, grouping: Grouping, clusters: Clusters) -> Clusters:
        """The clusters, once a grouping with a larger factor than theirs has been looked at."""
        finer, df, n_groups = clusters.named[0], self.comparison.df, _effective_size(grouping)
        if clusters.too_few or (finer.size == grouping.size and finer.lies_within(grouping)):
            return clusters
        if n_groups >= df + (_SPARE_IN_TIME if self.times else _SPARE_GROUPS):
            has_finer = finer.column is not None and finer.mostly_within(grouping)
            is_costly = n_groups < df + _SPARE_GROUPS or (self.texts.is_rich and grouping.size < _COSTLY_BELOW)
            is_checked = n_groups < _CHECKED_BELOW and (has_finer or is_costly)
            return clusters if is_checked and not self.texts.differ(grouping, clusters) else Clusters((grouping,))
        holds_the_comparison = self.comparison.share_between(grouping) >= _MOSTLY_BETWEEN
        if len(grouping.sizes) <= df + 1 or not holds_the_comparison or self._is_era(grouping):
            return clusters
        return replace(clusters, too_few=grouping) if self.texts.differ(grouping, clusters) else clusters

    def _is_era(self, grouping: Grouping) -> bool:
        """Whether the groups are stretches of the time that is compared, as governments are of years."""
        runs = [runs_of(grouping.codes, time) for time in self.times]
        return not 0 < grouping.years <= 1 and any(run is not None and run.size < 1.5 * grouping.size for run in runs)
