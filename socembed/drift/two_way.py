"""Steps 4 and 5 of the robust test with two cluster columns. docs/methods.md derives them."""

import numpy as np

from socembed._compute.kernels import kernel
from socembed._compute.lanes import LANES, blank, load, repeated, store, total
from socembed._compute.sparse_products import row_product
from socembed.drift.products import CrossProducts, Sums, strip
from socembed.drift.residuals import Rows
from socembed.drift.sharing import Sharing, sum_rows
from socembed.inference.two_way import joint_variance

# Debiasing the residuals leaves the total as it is, and serves only its variance. So a few rounds will do.
RESIDUAL_ROUNDS = 5


def two_way_sums(
    sharing: Sharing, rows: Rows, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> Sums:
    """The total over pairs of units that share neither cluster, and its variance by inclusion and exclusion.

    The fitting bias of a pair (u, v) is x[u] y[v] + y[u] x[v].
    """
    terms = _pair_terms(sharing, weights, products, x, y)

    tested = np.ascontiguousarray(rows.tested[:, rows.tested.any(axis=0)])  # without its padding
    # Each grouping is its units' codes, and their clusters' inflation.
    first, second, both = ((codes, _inflation(codes, rows.nuisance, tested)) for codes in sharing.codes)
    observed, *halves = _halves(terms, *first, *second)
    flips = [sum_rows(halves[0], *first).astype(float), sum_rows(halves[1], *second).astype(float)]
    one_way = [2 * _squares(block) for block in flips]
    overlap = 4 * sum(_squares(sum_rows(half, *both)) for half in halves) - 4 * _squares(sum_rows(halves[1], *first))
    overlap -= 2 * _squares_of_blocks(terms, sharing.starts, both[1])
    return Sums(observed, np.sqrt(joint_variance([*one_way, overlap])), flips)


@kernel
def _pair_terms(
    sharing: Sharing, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """W (units, units), padded. It is symmetric, so half of it is computed."""
    terms, x_and_y = blank(len(x), len(x)), blank(2, len(x))
    for u in range(len(x)):
        x_and_y[0, u], x_and_y[1, u] = x[u], y[u]
    for first in range(0, len(x), LANES):
        stop = min(first + LANES, len(x))
        one, other = strip(weights, first), strip(products, first)
        for v in range(stop):
            bias = repeated(x[v]) * load(x_and_y, 1, first) + repeated(y[v]) * load(x_and_y, 0, first)
            store(terms, v, first, load(one, v, 0) * load(other, v, 0) - bias)
        for v in range(first):
            for u in range(first, stop):
                terms[u, v] = terms[v, u]
    for u in range(len(x)):
        terms[u, u] = 0
        for v in sharing.partners[sharing.bounds[u] : sharing.bounds[u + 1]]:
            terms[u, v] = terms[v, u] = 0
    return terms


@kernel
def _halves(
    terms: np.ndarray, first: np.ndarray, of_first: np.ndarray, second: np.ndarray, of_second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row sums of W, and W Z (units, clusters) for both columns, given their codes and inflation."""
    n, sums = len(terms), np.empty(len(terms))
    one, other = blank(first.max() + 1, n), blank(second.max() + 1, n)
    one[:], other[:] = 0, 0
    for u in range(n):
        g, h, for_one, for_other, row = first[u], second[u], repeated(of_first[u]), repeated(of_second[u]), repeated(0)
        for v in range(0, n, LANES):
            own = load(terms, u, v)
            store(one, g, v, load(one, g, v) + for_one * own)
            store(other, h, v, load(other, h, v) + for_other * own)
            row += own
        sums[u] = total(row)
    return sums, one[:, :n].T.copy(), other[:, :n].T.copy()


@kernel
def _squares_of_blocks(terms: np.ndarray, starts: np.ndarray, inflation: np.ndarray) -> float:
    """The squared norm of Z' W Z for the intersections, without that large matrix. `inflation` is (units,)."""
    squares, row = 0.0, np.empty(len(terms), np.float32)
    shared = np.flatnonzero(starts[1:] - starts[:-1] > 1)
    for g in range(len(starts) - 1):
        earlier, own = starts[g], np.float32(0)
        row[:earlier] = 0
        for u in range(earlier, starts[g + 1]):
            for v in range(earlier):
                row[v] += terms[u, v] * inflation[v]
        for h in shared:
            if h >= g:
                break
            for v in range(starts[h] + 1, starts[h + 1]):
                row[starts[h]], row[v] = row[starts[h]] + row[v], 0
        for v in range(earlier):
            own += row[v] * row[v]
        squares += 2 * own * inflation[earlier] ** 2  # W is symmetric, and zero within an intersection
    return squares


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))


@kernel
def _inflation(codes: np.ndarray, nuisance: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """(units,): the `inflation` of each one's cluster, by its leverage along the tested columns."""
    n_clusters, n_tested = codes.max() + 1, tested.shape[1]
    overlaps, sizes = np.zeros((n_clusters * n_tested, nuisance.shape[1]), np.float32), np.zeros(n_clusters)
    for u, g in enumerate(codes):
        for j in range(n_tested):
            sizes[g] += tested[u, j] ** 2
            for d in range(0, nuisance.shape[1], LANES):
                row = g * n_tested + j
                store(overlaps, row, d, load(overlaps, row, d) + repeated(tested[u, j]) * load(nuisance, u, d))
    leverages = np.zeros(n_clusters)
    for row in range(len(overlaps)):
        leverages[row // n_tested] += row_product(overlaps, row, overlaps, row) / max(sizes[row // n_tested], 1e-30)
    inflation = np.empty(len(codes), np.float32)
    for u, g in enumerate(codes):
        inflation[u] = 1 / np.sqrt(max(1 - leverages[g], 1e-3))
    return inflation
