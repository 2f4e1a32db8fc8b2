"""Which of a word's units may depend on each other, and sums by cluster."""

from typing import NamedTuple

import numpy as np

from socembed._compute.kernels import kernel

ONE_WAY = np.empty((0, 0), np.int64)


class Sharing(NamedTuple):
    """Cluster `g` has the units from `starts[g]` on. With two cluster columns, those are their intersections.

    `codes` (1 or 3, units) are those of the clusters; or of both columns, and last of their intersections.
    The earlier units that share a cluster with unit `u` are `partners[bounds[u]:bounds[u + 1]]`.
    """

    starts: np.ndarray
    codes: np.ndarray
    bounds: np.ndarray
    partners: np.ndarray


@kernel
def find_sharing(starts: np.ndarray, ways: np.ndarray) -> Sharing:
    """`ways` (2, intersections) has their codes in two cluster columns, or is `ONE_WAY`."""
    n, codes, most = starts[-1], unit_codes(starts, ways), 0
    earlier = np.empty((min(len(codes), 2), n), np.int64)  # by column, the unit before each one in the same cluster
    for way in range(len(earlier)):
        latest, sizes = np.full(codes[way].max() + 1, -1), np.zeros(codes[way].max() + 1, np.int64)
        for u, g in enumerate(codes[way]):
            earlier[way, u], latest[g] = latest[g], u
            most, sizes[g] = most + sizes[g], sizes[g] + 1

    bounds, partners, done = np.zeros(n + 1, np.int64), np.empty(most, np.uint32), 0
    for u in range(n):
        for way in range(len(earlier)):
            v = earlier[way, u]
            while v >= 0:
                if way == 0 or codes[0, v] != codes[0, u]:
                    partners[done], done = v, done + 1
                v = earlier[way, v]
        bounds[u + 1] = done
    return Sharing(starts, codes, bounds, partners[:done])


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
        sums[u] -= values[u]
        for k in range(sharing.bounds[u], sharing.bounds[u + 1]):
            sums[u] -= values[sharing.partners[k]]
            sums[sharing.partners[k]] -= values[u]
    return sums


@kernel
def cluster_sums(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.bincount(codes, values)`, which takes long to compile."""
    sums = np.zeros(codes.max() + 1)
    for u in range(len(codes)):
        sums[codes[u]] += values[u]
    return sums


@kernel
def sum_rows(matrix: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """(clusters, columns): the rows times their `scales`, summed by their `codes`."""
    sums = np.zeros((codes.max() + 1, matrix.shape[1]), matrix.dtype)
    for u in range(matrix.shape[0]):
        own, scale = sums[codes[u]], scales[u]
        for v in range(matrix.shape[1]):
            own[v] += scale * matrix[u, v]
    return sums
