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

_ROUNDS = 30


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
        own = _own_blocks(self.sharing.starts, self.sharing.ways, left, right, np.ascontiguousarray(values))
        return left @ (right.T @ values) - own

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


def debias(sharing: Sharing, nuisance: np.ndarray, residuals: np.ndarray) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'. `nuisance` is H, with orthonormal columns."""
    nuisance, residuals = np.ascontiguousarray(nuisance), np.ascontiguousarray(residuals)
    own = _own_blocks(sharing.starts, sharing.ways, residuals, residuals, nuisance)
    return CrossProducts(sharing, residuals, nuisance, _correction(sharing.starts, sharing.ways, nuisance, own))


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
def _own_blocks(
    starts: np.ndarray, ways: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The within-cluster blocks of left right', times `values`."""
    result = np.zeros_like(values)
    for cluster in range(len(starts) - 1):
        for u in range(starts[cluster], starts[cluster + 1]):
            for v in range(starts[cluster], starts[cluster + 1]):
                entry = 0.0
                for j in range(left.shape[1]):
                    entry += left[u, j] * right[v, j]
                for j in range(values.shape[1]):
                    result[u, j] += entry * values[v, j]
    if len(ways) > 0:  # each column's blocks, less those of their intersections
        result *= -1
        for way in range(len(ways)):
            _add_blocks(ways[way], left, right, values, result)
    return result


@kernel
def _add_blocks(codes: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    """Add the same for large clusters whose units stand anywhere, by way of each cluster's right' `values`."""
    sums = np.zeros((codes.max() + 1, right.shape[1], values.shape[1]))
    for u in range(len(codes)):
        own, row = sums[codes[u]], values[u]  # named rows let the innermost loops be vectorised
        for i in range(len(own)):
            total, factor = own[i], right[u, i]
            for j in range(len(row)):
                total[j] += factor * row[j]
    for u in range(len(codes)):
        own, row = sums[codes[u]], result[u]
        for i in range(len(own)):
            total, factor = own[i], left[u, i]
            for j in range(len(row)):
                row[j] += factor * total[j]


@kernel
def _correction(starts: np.ndarray, ways: np.ndarray, nuisance: np.ndarray, own: np.ndarray) -> np.ndarray:
    """E = D H - H (H' D H) / 2, where D is the own blocks of r r' + H E' + E H'. `own` is r r' 's part of D H."""
    moved, correction = own, np.zeros_like(own)
    for _ in range(_ROUNDS):
        previous, correction = correction, moved - nuisance @ (nuisance.T @ moved) / 2
        if np.abs(correction - previous).max() <= 1e-5 * np.abs(correction).max():
            break
        moved = own + _own_blocks(starts, ways, nuisance, correction, nuisance)
        moved += _own_blocks(starts, ways, correction, nuisance, nuisance)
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
