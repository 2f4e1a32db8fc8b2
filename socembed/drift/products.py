"""Products between the units of different clusters, freed of the bias that residuals bring: step 2 in docs/methods.md.

Residuals r = M y of independent clusters are correlated, because M mixes them. `debias` takes r r' and
subtracts the matrix M D M, with D block-diagonal, that has the same blocks within clusters. What is left has
expectation zero whatever each cluster's variance. With M = I - H H' it is r r' + H E' + E H' between
clusters, so only thin matrices are kept.
"""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from socembed.runtime.kernels import kernel, offsets

ROUNDS = 30


@dataclass(frozen=True)
class Sharing:
    """Which units may depend on each other. Cluster `g` has the units from `starts[g]` on.

    With two cluster columns, `ways` (2, units) has each unit's codes, and `starts` marks their intersections.
    """

    starts: np.ndarray
    ways: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int64))

    @cached_property
    def signed(self) -> list[tuple[int, np.ndarray]]:
        """Codes by which to sum, with signs, so that each pair of units that share a cluster counts once."""
        own = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return [(1, own)] if len(self.ways) == 0 else [(1, self.ways[0]), (1, self.ways[1]), (-1, own)]

    def sums(self, values: np.ndarray) -> list[np.ndarray]:
        """`values` (units,) summed by each of the `signed` codes."""
        return [np.bincount(codes, values) for _, codes in self.signed]

    @cached_property
    def layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`starts`; and with two columns, the units of each cluster of both in a row, and where each cluster begins."""
        members = np.argsort(self.ways, axis=1).ravel()
        sizes = [size for codes in self.ways for size in np.bincount(codes)]
        return self.starts, members, offsets(np.array(sizes, np.int64))

    def variance(self, parts: list[float]) -> float:
        """From one variance for each of the `signed` codes. It is at least that of either column alone."""
        return max(*parts[:2], sum(sign * part for (sign, _), part in zip(self.signed, parts, strict=True)))


@dataclass(frozen=True)
class Sums:
    """The total's part in each cluster, for each of the `signed` codes; its null SD; and each column's `flips`."""

    observed: list[np.ndarray]
    spread: float
    flips: list[np.ndarray]


@dataclass(frozen=True)
class CrossProducts:
    """The matrix r r' + H E' + E H', with zeros where two units share a cluster."""

    sharing: Sharing
    residuals: np.ndarray
    nuisance: np.ndarray
    correction: np.ndarray

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Two matrices whose product, left right', is this one between clusters."""
        r, h, e = self.residuals, self.nuisance, self.correction
        return np.hstack([r, h, e]), np.hstack([r, e, h])

    def times(self, values: np.ndarray) -> np.ndarray:
        """This matrix times `values` (units, any)."""
        left, right = self.factors()
        return left @ (right.T @ values) - _own_blocks(*self.sharing.layout, left, right, np.ascontiguousarray(values))

    def by_clusters(self, other: "CrossProducts", scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Twice (clusters, clusters): the elementwise product with `other`, summed within each pair of clusters.

        The second result has each entry [u, v] multiplied by scales[u] scales[v] first.
        """
        if len(scales) <= 8 * (len(self.sharing.starts) - 1):
            dense = [(m.residuals @ m.residuals.T, m.nuisance @ m.correction.T) for m in (self, other)]
            return _sum_blocks(self.sharing.starts, *dense[0], *dense[1], scales)
        # The same sums, in an order that avoids a matrix of all pairs of units.
        results = []
        for scale in (1, scales[:, None]):
            left, right = (
                np.array([(one[a:b].T @ two[a:b]).ravel() for a, b in itertools.pairwise(self.sharing.starts)])
                for one, two in zip([scale * side for side in self.factors()], other.factors(), strict=True)
            )
            results.append(left @ right.T * (1 - np.eye(len(left))))
        return results[0], results[1]


def debias(sharing: Sharing, nuisance: np.ndarray, residuals: np.ndarray, rounds: int = ROUNDS) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'. `nuisance` is H, with orthonormal columns."""
    nuisance, residuals = np.ascontiguousarray(nuisance), np.ascontiguousarray(residuals)
    own = _own_blocks(*sharing.layout, residuals, residuals, nuisance)
    return CrossProducts(sharing, residuals, nuisance, _correction(*sharing.layout, nuisance, own, rounds))


def compress(starts: np.ndarray, design: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Rotate each cluster's units down to one per column of `design`, which changes no sum weighted by it.

    With a continuous covariate, a cluster can have thousands of units.
    """
    if np.diff(starts).mean() <= max(design.shape[1], 4):
        return starts, list(arrays)
    stacked = np.hstack(arrays)
    pieces = [np.linalg.qr(design[a:b])[0].T @ stacked[a:b] for a, b in itertools.pairwise(starts)]
    widths = offsets(np.array([array.shape[1] for array in arrays]))
    return offsets(np.array([len(piece) for piece in pieces])), np.hsplit(np.vstack(pieces), widths[1:-1])


@kernel
def _adjacent_blocks(starts: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The blocks of left right' that `starts` marks, times `values`."""
    result = np.zeros_like(values)
    for cluster in range(len(starts) - 1):
        for u in range(starts[cluster], starts[cluster + 1]):
            for v in range(starts[cluster], starts[cluster + 1]):
                entry = 0.0
                for j in range(left.shape[1]):
                    entry += left[u, j] * right[v, j]
                for j in range(values.shape[1]):
                    result[u, j] += entry * values[v, j]
    return result


@kernel
def _own_blocks(
    starts: np.ndarray, members: np.ndarray, bounds: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The entries of left right' whose units share a cluster, times `values`. The rest is `Sharing.layout`."""
    result = _adjacent_blocks(starts, left, right, values)
    if len(members) == 0:
        return result
    left, right, values = left[members], right[members], values[members]
    blocks = np.empty_like(values)
    for cluster in range(len(bounds) - 1):
        a, b = bounds[cluster], bounds[cluster + 1]
        np.dot(left[a:b] @ right[a:b].T, values[a:b], blocks[a:b])
    result *= -1  # each column's blocks, less those of their intersections
    for i, unit in enumerate(members):
        for j in range(result.shape[1]):
            result[unit, j] += blocks[i, j]
    return result


@kernel
def _correction(
    starts: np.ndarray, members: np.ndarray, bounds: np.ndarray, nuisance: np.ndarray, own: np.ndarray, rounds: int
) -> np.ndarray:
    """E = D H - H (H' D H) / 2, where D is the own blocks of r r' + H E' + E H'. `own` is r r' 's part of D H."""
    moved, correction = own, np.zeros_like(own)
    left, right, width = np.hstack((nuisance, own)), np.hstack((own, nuisance)), own.shape[1]
    for _ in range(rounds):
        previous, correction = correction, moved - nuisance @ (nuisance.T @ moved) / 2
        if np.abs(correction - previous).max() <= 1e-5 * np.abs(correction).max():
            break
        left[:, width:], right[:, :width] = correction, correction
        moved = own + _own_blocks(starts, members, bounds, left, right, nuisance)
    return correction


@kernel
def _sum_blocks(
    starts: np.ndarray,
    gram: np.ndarray,
    mixed: np.ndarray,
    other_gram: np.ndarray,
    other_mixed: np.ndarray,
    scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    n = len(starts) - 1
    plain, scaled = np.zeros((n, n)), np.zeros((n, n))
    for g in range(n):
        for h in range(g):
            for u in range(starts[g], starts[g + 1]):
                for v in range(starts[h], starts[h + 1]):
                    entry = gram[u, v] + mixed[u, v] + mixed[v, u]
                    entry *= other_gram[u, v] + other_mixed[u, v] + other_mixed[v, u]
                    plain[g, h] += entry
                    scaled[g, h] += entry * scales[u] * scales[v]
            plain[h, g], scaled[h, g] = plain[g, h], scaled[g, h]
    return plain, scaled
