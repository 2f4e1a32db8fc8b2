"""Steps 4 and 5 of the robust test with two cluster columns. docs/methods.md derives them."""

import numpy as np

from socembed.drift.products import PANEL, CrossProducts, Sums
from socembed.drift.residuals import Rows
from socembed.drift.sharing import Sharing, sum_columns, sum_rows
from socembed.runtime.kernels import kernel

# Debiasing the residuals leaves the total as it is, and serves only its variance. So a few rounds will do.
RESIDUAL_ROUNDS = 5


def two_way_sums(
    sharing: Sharing, rows: Rows, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> Sums:
    """The total over pairs of units that share neither cluster, and its variance by inclusion and exclusion.

    The fitting bias of a pair (u, v) is x[u] y[v] + y[u] x[v].
    """
    terms = _pair_terms(*weights, *products)
    by_unit = _finish_terms(terms, sharing.codes.astype(np.int32), x.astype(np.float32), y.astype(np.float32))

    # Each grouping is its units' codes, and their clusters' inflation.
    first, second, both = ((codes, _inflation(codes, rows.nuisance, rows.tested)) for codes in sharing.codes)
    halves = [sum_rows(terms, *first), sum_rows(terms, *second)]
    flips = [sum_columns(halves[0], *first), sum_columns(halves[1], *second)]
    one_way = [2 * _squares(block) for block in flips]
    variance = sum(one_way) + 4 * _squares(sum_columns(halves[1], *first))
    variance -= 4 * sum(_squares(sum_columns(half, *both)) for half in halves)
    variance += 2 * _squares_of_blocks(terms, sharing.starts, both[1])
    return Sums(by_unit, np.sqrt(max(variance, *one_way)), flips)


@kernel
def _pair_terms(left: np.ndarray, right: np.ndarray, other_left: np.ndarray, other_right: np.ndarray) -> np.ndarray:
    """The elementwise product of two symmetric matrices, each given as left right'. Half of it is computed."""
    terms = np.empty((len(left), len(left)), left.dtype)
    for first in range(0, len(left), PANEL):
        stop = min(first + PANEL, len(left))
        one, other = left[first:stop] @ right[:stop].T, other_left[first:stop] @ other_right[:stop].T
        for u in range(stop - first):
            for v in range(stop):
                terms[first + u, v] = one[u, v] * other[u, v]
        for v in range(first):
            for u in range(first, stop):
                terms[v, u] = terms[u, v]
    return terms


@kernel
def _finish_terms(terms: np.ndarray, ways: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Turn `terms` into W, in place, and return its row sums."""
    sums = np.zeros(len(terms))
    for u in range(len(terms)):
        total = 0.0
        first, second, own_x, own_y = ways[0, u], ways[1, u], x[u], y[u]
        for v in range(len(terms)):
            is_apart = (first != ways[0, v]) & (second != ways[1, v])
            term = terms[u, v] - own_x * y[v] - own_y * x[v] if is_apart else np.float32(0)
            terms[u, v] = term
            total += float(term)
        sums[u] = total
    return sums


@kernel
def _squares_of_blocks(terms: np.ndarray, starts: np.ndarray, inflation: np.ndarray) -> float:
    """The squared norm of Z' W Z for the intersections, without that large matrix. `inflation` is (units,)."""
    total, row = 0.0, np.empty(len(terms), terms.dtype)
    for g in range(len(starts) - 1):
        row[:] = 0
        for u in range(starts[g], starts[g + 1]):
            for v in range(starts[g]):
                row[v] += terms[u, v]
        own = 0.0
        for h in range(g):
            entry = float(row[starts[h]])
            for v in range(starts[h] + 1, starts[h + 1]):
                entry += row[v]
            own += (entry * inflation[starts[h]]) ** 2
        total += 2 * own * inflation[starts[g]] ** 2  # W is symmetric, and zero within an intersection
    return total


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))


@kernel
def _inflation(codes: np.ndarray, nuisance: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """(units,): the `inflation` of each one's cluster, by its leverage along the tested columns."""
    n_clusters = codes.max() + 1
    overlaps, sizes = np.zeros((n_clusters, nuisance.shape[1], tested.shape[1])), np.zeros(n_clusters)
    for u, g in enumerate(codes):
        for j in range(tested.shape[1]):
            sizes[g] += tested[u, j] ** 2
            for i in range(nuisance.shape[1]):
                overlaps[g, i, j] += nuisance[u, i] * tested[u, j]
    leverages = np.zeros(n_clusters)
    for g in range(n_clusters):
        for overlap in overlaps[g].ravel():
            leverages[g] += overlap**2 / max(sizes[g], 1e-30)
    inflation = np.empty(len(codes), np.float32)
    for u, g in enumerate(codes):
        inflation[u] = 1 / np.sqrt(max(1 - leverages[g], 1e-3))
    return inflation
