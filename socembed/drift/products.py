"""Products between the units of different clusters, freed of the bias that residuals bring: step 2 in docs/methods.md.

Residuals r = M y of independent clusters are correlated, because M mixes them. `debias` takes r r' and
subtracts the matrix M D M, with D block-diagonal, that has the same blocks within clusters. What is left has
expectation zero whatever each cluster's variance. With M = I - H H' it is r r' + H E' + E H' between
clusters, so only thin matrices are kept.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from socembed.runtime.kernels import kernel, offsets

ROUNDS = 30
_PANEL = 64  # rows of a product that are made at a time, so that they stay in the cache
_NONE = np.empty(0, np.int64)


class Sharing:
    """Which units may depend on each other. Cluster `g` has the units from `starts[g]` on.

    With two cluster columns, `ways` (2, units) has each unit's codes, and `starts` marks their intersections.
    `codes` (1 or 3, units) are those of the clusters; or of both columns, and last of their intersections.
    `layout` has `starts`; and with two columns, the units of each cluster of both in a row, and where each begins.
    """

    def __init__(self, starts: np.ndarray, ways: np.ndarray | None = None) -> None:
        own = np.repeat(np.arange(len(starts) - 1), starts[1:] - starts[:-1])
        self.starts, self.codes, self.layout = starts, own[None], (starts, _NONE, _NONE)
        if ways is not None:
            self.codes = np.vstack([ways, own])
            sizes = np.concatenate([np.bincount(codes) for codes in ways])
            self.layout = (starts, np.argsort(ways, axis=1).ravel(), offsets(sizes))

    def sums(self, values: np.ndarray) -> list[np.ndarray]:
        """`values` (units,) summed by each of the `codes`."""
        return [np.bincount(codes, values) for codes in self.codes]

    @staticmethod
    def variance(parts: list[float]) -> float:
        """From one variance for each of the `codes`. It is at least that of either column alone."""
        if len(parts) == 1:
            return parts[0]
        first, second, both = parts
        return max(first, second, first + second - both)


@dataclass(frozen=True)
class Sums:
    """The total's part in each cluster, for each of the `codes`; its null SD; and each column's `flips`."""

    observed: list[np.ndarray]
    spread: float
    flips: list[np.ndarray]


class CrossProducts(NamedTuple):
    """The matrix r r' + H E' + E H', with zeros where two units share a cluster.

    r is `residuals` and H `nuisance`. Between clusters the matrix is `left` times the transpose of `right`.
    """

    sharing: Sharing
    residuals: np.ndarray
    nuisance: np.ndarray
    left: np.ndarray
    right: np.ndarray

    def times(self, values: np.ndarray) -> np.ndarray:
        """This matrix times `values` (units, any)."""
        return _other_blocks(*self.sharing.layout, self.left, self.right, np.ascontiguousarray(values))

    def pair_terms(self, other: "CrossProducts", dtype: type) -> np.ndarray:
        """(units, units): the elementwise product with `other`. Pairs that share a cluster are yet to be left out."""
        return _pair_terms(
            *(side.astype(dtype, copy=False) for side in (self.left, self.right, other.left, other.right))
        )

    def by_clusters(self, other: "CrossProducts", scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Twice (clusters, clusters): the elementwise product with `other`, summed within each pair of clusters.

        The second result has each entry [u, v] multiplied by scales[u] scales[v] first. Diagonals mean nothing.
        """
        starts, codes = self.sharing.starts, self.sharing.codes[0]
        if len(scales) <= 8 * (len(starts) - 1):
            terms = self.pair_terms(other, np.float64)
            plain, scaled = (sum_columns(sum_rows(terms, codes, s), codes, s) for s in (np.ones(len(scales)), scales))
            return plain, scaled
        # The same sums, in an order that avoids a matrix of all pairs of units.
        results = []
        for scale in (1, scales[:, None]):
            left, right = (
                np.array([(one[a:b].T @ two[a:b]).ravel() for a, b in itertools.pairwise(starts)])
                for one, two in ((scale * self.left, other.left), (scale * self.right, other.right))
            )
            results.append(left @ right.T)
        return results[0], results[1]


def debias(sharing: Sharing, nuisance: np.ndarray, residuals: np.ndarray, rounds: int = ROUNDS) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'. `nuisance` is H, with orthonormal columns."""
    nuisance, residuals = np.ascontiguousarray(nuisance), np.ascontiguousarray(residuals)
    correction = _correction(*sharing.layout, nuisance, residuals, rounds)
    left = np.concatenate([residuals, nuisance, correction], axis=1)
    right = np.concatenate([residuals, correction, nuisance], axis=1)
    return CrossProducts(sharing, residuals, nuisance, left, right)


def compress(starts: np.ndarray, design: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Rotate each cluster's units down to one per column of `design`, which changes no sum weighted by it.

    With a continuous covariate, a cluster can have thousands of units.
    """
    if starts[-1] <= max(design.shape[1], 4) * (len(starts) - 1):
        return starts, list(arrays)
    bases, new_starts = _cluster_bases(starts, design), offsets(np.diff(starts).clip(max=design.shape[1]))
    return new_starts, [_rotated(starts, new_starts, bases, array) for array in arrays]


@kernel
def _cluster_bases(starts: np.ndarray, design: np.ndarray) -> np.ndarray:
    """(units, columns): in each cluster's rows, an orthonormal basis of its rows of `design`."""
    bases = np.zeros_like(design)
    for g in range(len(starts) - 1):
        basis = np.linalg.qr(design[starts[g] : starts[g + 1]])[0]
        for u in range(basis.shape[0]):
            for j in range(basis.shape[1]):
                bases[starts[g] + u, j] = basis[u, j]
    return bases


@kernel
def _rotated(starts: np.ndarray, new_starts: np.ndarray, bases: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = np.zeros((new_starts[-1], values.shape[1]))
    for g in range(len(starts) - 1):
        for u in range(starts[g], starts[g + 1]):
            for new in range(new_starts[g], new_starts[g + 1]):
                factor = bases[u, new - new_starts[g]]
                for j in range(values.shape[1]):
                    result[new, j] += factor * values[u, j]
    return result


@kernel
def _own_blocks(
    starts: np.ndarray, members: np.ndarray, bounds: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The entries of left right' whose units share a cluster, times `values`. The rest is `Sharing.layout`."""
    result = np.zeros(values.shape)
    for way in range(2 if len(members) else 1):
        # With two columns, each one's blocks less those of their intersections.
        sign, ends = (1.0, bounds) if way else (-1.0 if len(members) else 1.0, starts)
        for cluster in range(len(ends) - 1):
            for i in range(ends[cluster], ends[cluster + 1]):
                u = members[i] if way else i
                for k in range(ends[cluster], ends[cluster + 1]):
                    v = members[k] if way else k
                    entry = 0.0
                    for j in range(left.shape[1]):
                        entry += left[u, j] * right[v, j]
                    entry *= sign
                    for j in range(values.shape[1]):
                        result[u, j] += entry * values[v, j]
    return result


@kernel
def _other_blocks(
    starts: np.ndarray, members: np.ndarray, bounds: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The entries of left right' whose units share no cluster, times `values`."""
    result, own = left @ (right.T @ values), _own_blocks(starts, members, bounds, left, right, values)
    for u in range(result.shape[0]):
        for j in range(result.shape[1]):
            result[u, j] -= own[u, j]
    return result


@kernel
def _correction(
    starts: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    nuisance: np.ndarray,
    residuals: np.ndarray,
    rounds: int,
) -> np.ndarray:
    """E = D H - H (H' D H) / 2, where D is the own blocks of r r' + H E' + E H'."""
    n_units, width = nuisance.shape
    own = _own_blocks(starts, members, bounds, residuals, residuals, nuisance)  # r r' 's part of D H
    moved, correction = own.copy(), np.zeros((n_units, width))
    left, right = np.empty((n_units, 2 * width)), np.empty((n_units, 2 * width))
    for _ in range(rounds):
        along, step, size = nuisance @ (nuisance.T @ moved), 0.0, 0.0
        for u in range(n_units):
            for j in range(width):
                new = moved[u, j] - along[u, j] / 2
                step, size = max(step, abs(new - correction[u, j])), max(size, abs(new))
                correction[u, j] = left[u, width + j] = right[u, j] = new
                left[u, j] = right[u, width + j] = nuisance[u, j]
        if step <= 1e-5 * size:
            break
        moved = _own_blocks(starts, members, bounds, left, right, nuisance)
        for u in range(n_units):
            for j in range(width):
                moved[u, j] += own[u, j]
    return correction


@kernel
def _pair_terms(left: np.ndarray, right: np.ndarray, other_left: np.ndarray, other_right: np.ndarray) -> np.ndarray:
    """The elementwise product of two symmetric matrices, each given as left right'. Half of it is computed."""
    terms = np.empty((len(left), len(left)), left.dtype)
    for first in range(0, len(left), _PANEL):
        stop = min(first + _PANEL, len(left))
        one, other = left[first:stop] @ right[:stop].T, other_left[first:stop] @ other_right[:stop].T
        for u in range(stop - first):
            for v in range(stop):
                terms[first + u, v] = one[u, v] * other[u, v]
        for v in range(first):
            for u in range(first, stop):
                terms[v, u] = terms[u, v]
    return terms


@kernel
def sum_rows(matrix: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(clusters, columns): the rows times their `scales`, summed by their `codes`."""
    sums = np.zeros((codes.max() + 1, matrix.shape[1]), matrix.dtype)
    for u in range(matrix.shape[0]):
        own, scale = sums[codes[u]], scales[u]
        for v in range(matrix.shape[1]):
            own[v] += scale * matrix[u, v]
    return sums


@kernel
def sum_columns(matrix: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(rows, clusters): the same for columns."""
    sums = np.zeros((matrix.shape[0], codes.max() + 1))
    for u in range(matrix.shape[0]):
        for v in range(matrix.shape[1]):
            sums[u, codes[v]] += scales[v] * matrix[u, v]
    return sums
