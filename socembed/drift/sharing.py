"""Which of a word's units may depend on each other, and sums by cluster."""

from typing import NamedTuple

import numpy as np

from socembed.runtime.kernels import kernel, scalar

ONE_WAY = np.empty((0, 0), np.int64)


class Sharing(NamedTuple):
    """Cluster `g` has the units from `starts[g]` on. With two cluster columns, those are their intersections.

    `codes` (1 or 3, units) are those of the clusters; or of both columns, and last of their intersections.
    Unit `u` shares a cluster with `partners[bounds[u]:bounds[u + 1]]`, which ascend and include itself.
    `mirrors` has for each such pair the place of the same two units the other way round.
    """

    starts: np.ndarray
    codes: np.ndarray
    bounds: np.ndarray
    partners: np.ndarray
    mirrors: np.ndarray


@kernel
def find_sharing(starts: np.ndarray, ways: np.ndarray) -> Sharing:
    """`ways` (2, intersections) has their codes in two cluster columns, or is `ONE_WAY`."""
    n, codes = starts[-1], unit_codes(starts, ways)
    earlier = np.empty((min(len(codes), 2), n), np.int64)  # by column, the unit before each one in the same cluster
    for way in range(len(earlier)):
        latest = np.full(codes[way].max() + 1, -1)
        for u in range(n):
            earlier[way, u], latest[codes[way, u]] = latest[codes[way, u]], u

    # Going back through both columns' chains at once meets each partner up to `u` once, in descending order.
    bounds, below = np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    for u in range(n):
        v = first = second = u
        while v >= 0:
            below[u] += 1
            bounds[v + 1] += v != u
            v, first, second = _step_back(earlier, v, first, second)
    for u in range(n):
        bounds[u + 1] += bounds[u] + below[u]

    partners, mirrors, free = np.empty(bounds[n], np.uint32), np.empty(bounds[n], np.uint32), np.empty(n, np.int64)
    for u in range(n):
        v = first = second = u
        free[u] = k = bounds[u] + below[u] - 1
        while v >= 0:
            partners[k], mirrors[k] = v, free[v]
            partners[free[v]], mirrors[free[v]] = u, k
            k, free[v] = k - 1, free[v] + 1
            v, first, second = _step_back(earlier, v, first, second)
    return Sharing(starts, codes, bounds, partners, mirrors)


@scalar
def _step_back(earlier: np.ndarray, v: int, first: int, second: int) -> tuple[int, int, int]:
    """The partner before `v`, and the place in each chain."""
    first, second = earlier[0, v] if first == v else first, earlier[-1, v] if second == v else second
    return max(first, second), first, second


@kernel
def unit_codes(starts: np.ndarray, ways: np.ndarray) -> np.ndarray:
    """The `codes` of `Sharing`."""
    codes = np.empty((len(ways) + 1, starts[-1]), np.int64)
    for g in range(len(starts) - 1):
        for u in range(starts[g], starts[g + 1]):
            for way in range(len(codes)):
                codes[way, u] = ways[way, g] if way < len(ways) else g
    return codes


@kernel
def sums_apart(sharing: Sharing, values: np.ndarray) -> np.ndarray:
    """(units,): for each one, the sum of the `values` of those that share no cluster with it."""
    sums = np.full(len(values), values.sum())
    for u in range(len(values)):
        for k in range(sharing.bounds[u], sharing.bounds[u + 1]):
            sums[u] -= values[sharing.partners[k]]
    return sums


@kernel
def cluster_sums(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.bincount(codes, values)`, which takes long to compile."""
    sums = np.zeros(codes.max() + 1)
    for u in range(len(codes)):
        sums[codes[u]] += values[u]
    return sums


@scalar
def joint_variance(parts: np.ndarray) -> float:
    """From one variance for each of the `codes`. It is at least that of either column alone."""
    return parts[0] if len(parts) == 1 else max(parts[0], parts[1], parts[0] + parts[1] - parts[2])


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
