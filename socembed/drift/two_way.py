"""Steps 4 and 5 of the robust test with two cluster columns. docs/methods.md derives them."""

import numpy as np
from scipy import sparse

from socembed.drift.products import CrossProducts, Sums, debias
from socembed.runtime.kernels import kernel, offsets

# Debiasing the residuals leaves the total as it is, and serves only its variance. So a few rounds will do.
_RESIDUAL_ROUNDS = 5


def two_way_sums(weights: CrossProducts, residuals: np.ndarray, bias: tuple[np.ndarray, np.ndarray]) -> Sums:
    """The total over pairs of units that share neither cluster, and its variance by inclusion and exclusion.

    The fitting bias of a pair (u, v) is x[u] y[v] + y[u] x[v], for `bias` = (x, y).
    """
    sharing = weights.sharing
    products = debias(sharing, weights.nuisance, residuals, _RESIDUAL_ROUNDS)
    terms = _dense(*weights.factors())
    x, y = np.array(bias, np.float32)
    by_unit = _finish_terms(terms, _dense(*products.factors()), sharing.ways.astype(np.int32), x, y)
    first, second, both = (_inflated_members(codes, weights) for _, codes in sharing.signed)
    halves = [np.ascontiguousarray((members @ terms).T) for members in (first, second)]
    flips = [(first @ halves[0]).astype(float), (second @ halves[1]).astype(float)]
    one_way = [2 * _squares(block) for block in flips]
    variance = sum(one_way) + 4 * _squares(first @ halves[1])
    variance -= 4 * sum(_squares(both @ half) for half in halves)
    variance += 2 * _squares_of_blocks(terms, sharing.starts, both.data)
    return Sums(sharing.sums(by_unit), np.sqrt(max(variance, *one_way)), flips)


@kernel
def _finish_terms(
    terms: np.ndarray, products: np.ndarray, ways: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Turn the weights in `terms` into W, in place, and return its row sums."""
    sums = np.zeros(len(terms))
    for u in range(len(terms)):
        total = 0.0
        for v in range(len(terms)):
            apart = (ways[0, u] != ways[0, v]) & (ways[1, u] != ways[1, v])
            terms[u, v] = apart * (terms[u, v] * products[u, v] - x[u] * y[v] - y[u] * x[v])
            total += terms[u, v]
        sums[u] = total
    return sums


@kernel
def _squares_of_blocks(terms: np.ndarray, starts: np.ndarray, inflation: np.ndarray) -> float:
    """The squared norm of Z' W Z for the intersections, without that large matrix. `inflation` is (units,)."""
    total = 0.0
    for g in range(len(starts) - 1):
        row = terms[starts[g], : starts[g]].copy()
        for u in range(starts[g] + 1, starts[g + 1]):
            row += terms[u, : starts[g]]
        own = 0.0
        for h in range(g):
            entry = 0.0
            for v in range(starts[h], starts[h + 1]):
                entry += row[v]
            own += (entry * inflation[starts[h]]) ** 2
        total += 2 * own * inflation[starts[g]] ** 2  # W is symmetric, and zero within an intersection
    return total


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))


def _dense(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(units, units). Single precision halves the time of the test."""
    return left.astype(np.float32) @ right.astype(np.float32).T


def _inflated_members(codes: np.ndarray, weights: CrossProducts) -> sparse.csr_array:
    """(clusters, units): each cluster's `inflation` at its units, by its leverage along the tested columns."""
    tested, nuisance, n = weights.residuals, weights.nuisance, len(codes)
    order, starts = np.argsort(codes, kind="stable"), offsets(np.bincount(codes))
    inflation = np.maximum(1 - _leverages(starts, nuisance[order], tested[order]), 1e-3) ** -0.5
    return sparse.csr_array((inflation[codes[order]].astype(np.float32), order, starts), (len(inflation), n))


@kernel
def _leverages(starts: np.ndarray, nuisance: np.ndarray, tested: np.ndarray) -> np.ndarray:
    leverages = np.empty(len(starts) - 1)
    for g in range(len(leverages)):
        own = slice(starts[g], starts[g + 1])
        leverages[g] = ((nuisance[own].T @ tested[own]) ** 2).sum() / max((tested[own] ** 2).sum(), 1e-30)
    return leverages
