"""Steps 4 and 5 of the robust test with one cluster column. docs/methods.md derives them."""

import math

import numpy as np

from socembed._compute.kernels import kernel
from socembed._compute.lanes import LANES, blank, load, repeated, store, total
from socembed._compute.sparse_products import row_product
from socembed._compute.thin_products import product, transposed
from socembed.drift.products import CrossProducts, Sums, row_products, strip, swapped, swapped_column, times, width_of
from socembed.drift.residuals import Rows
from socembed.drift.sharing import Sharing, sums_apart


def one_way_sums(
    sharing: Sharing, rows: Rows, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> Sums:
    """The total over pairs of units from different clusters, and its variance under changes of sign.

    The fitting bias of a pair (u, v) is x[u] y[v] + y[u] x[v].
    """
    n_units, n_clusters = len(rows.nuisance), len(sharing.starts) - 1
    width, other_width = weights.factors.shape[1], products.factors.shape[1]
    has_few_units = n_units**2 * (width + other_width) <= (n_clusters**2 + 8 * n_units) * width * other_width
    observed, spread, flips = (_by_units if has_few_units else _by_columns)(sharing, rows, weights, products, x, y)
    return Sums(observed, spread, [flips])


@kernel
def _inflation(nuisance: np.ndarray) -> np.ndarray:
    inflation = np.empty(len(nuisance), np.float32)
    for u in range(len(nuisance)):
        inflation[u] = 1 / math.sqrt(max(1 - row_product(nuisance, u, nuisance, u), 1e-3))
    return inflation


@kernel
def _by_units(
    sharing: Sharing, rows: Rows, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """The fields of `Sums`, from the elementwise product of the two matrices. Half of it is made, and none kept."""
    starts, codes, inflation = sharing.starts, sharing.codes[0], _inflation(rows.nuisance)
    n_units, n_clusters = len(codes), len(starts) - 1
    observed, of_strip = np.zeros(n_units), blank(1, LANES)
    by_cluster = blank(n_clusters, n_units)  # each unit's inflated sum with each earlier cluster
    for first in range(0, n_units, LANES):
        stop = min(first + LANES, n_units)
        one, other = strip(weights, first), strip(products, first)
        for u in range(first, stop):
            one[starts[codes[u]] :, u - first] = 0
        plain = repeated(0)
        for g in range(codes[stop - 1]):
            inflated = repeated(0)
            for v in range(starts[g], starts[g + 1]):
                terms = load(one, v, 0) * load(other, v, 0)
                observed[v] += total(terms)
                plain += terms
                inflated += repeated(inflation[v]) * terms
            store(by_cluster, g, first, inflated)
        store(of_strip, 0, 0, plain)
        for u in range(first, stop):
            observed[u] += of_strip[0, u - first]

    flips = np.zeros((n_clusters, n_clusters))
    for g in range(n_clusters):
        for u in range(starts[g + 1], n_units):
            flips[g, codes[u]] += by_cluster[g, u] * inflation[u]
    return observed, _subtract_bias(sharing, observed, flips, inflation, x, y), flips


@kernel
def _by_columns(
    sharing: Sharing, rows: Rows, weights: CrossProducts, products: CrossProducts, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """The same sums in another order, which is faster where clusters have many units."""
    inflation = _inflation(rows.nuisance)
    sums, width = _cluster_products(sharing.starts, inflation, weights, products), width_of(products)
    n_clusters = len(sharing.starts) - 1
    flips = np.zeros((n_clusters, n_clusters))
    for j in range(len(sums)):
        left, right = sums[j, :, :width], sums[swapped_column(weights, j), :, :width]
        for first in range(0, n_clusters, LANES):
            part = product(left[: first + LANES], swapped(products, transposed(right[first : first + LANES])))
            for g in range(len(part)):
                row = flips[g, first : first + LANES]
                for h in range(len(row)):
                    row[h] += part[g, h]
    weighted = times(sharing, weights, products.factors)
    swapped(products, weighted.T)
    observed = row_products(products.factors, weighted)
    return observed, _subtract_bias(sharing, observed, flips, inflation, x, y), flips


@kernel
def _cluster_products(
    starts: np.ndarray, inflation: np.ndarray, weights: CrossProducts, products: CrossProducts
) -> np.ndarray:
    """(the weights' columns, clusters, the products' columns): a cluster's sum of the inflation times both columns."""
    sums = np.empty((width_of(weights), len(starts) - 1, products.factors.shape[1]), np.float32)
    for g in range(len(starts) - 1):
        own = weights.factors[starts[g] : starts[g + 1]].copy()
        for u in range(len(own)):
            for j in range(own.shape[1]):
                own[u, j] *= inflation[starts[g] + u]
        both = product(own[:, : len(sums)].T, products.factors[starts[g] :])
        for j in range(len(sums)):
            for d in range(0, both.shape[1], LANES):
                store(sums[j], g, d, load(both, j, d))
    return sums


@kernel
def _subtract_bias(
    sharing: Sharing, observed: np.ndarray, flips: np.ndarray, inflation: np.ndarray, x: np.ndarray, y: np.ndarray
) -> float:
    """In place. `flips` is read above its diagonal, and made symmetric with zeros on it. Returns the null SD."""
    other_x, other_y = sums_apart(sharing, x), sums_apart(sharing, y)
    inflated_x, inflated_y, squares = np.zeros(len(flips)), np.zeros(len(flips)), 0.0
    for u, g in enumerate(sharing.codes[0]):
        observed[u] -= x[u] * other_y[u] + y[u] * other_x[u]
        inflated_x[g] += inflation[u] * x[u]
        inflated_y[g] += inflation[u] * y[u]
    for g in range(len(flips)):
        flips[g, g] = 0
        for h in range(g + 1, len(flips)):
            flips[g, h] -= inflated_x[g] * inflated_y[h] + inflated_y[g] * inflated_x[h]
            flips[h, g] = flips[g, h]
            squares += 2 * flips[g, h] ** 2
    return math.sqrt(2 * squares)
