"""Products between the units of different clusters, freed of the bias that residuals bring: step 2 in docs/methods.md.

Residuals r = M y of independent clusters are correlated, because M mixes them. `debias` takes r r' and
subtracts the matrix M D M, with D block-diagonal, that has the same blocks within clusters. What is left has
expectation zero whatever each cluster's variance. With M = I - H H' it is r r' + H E' + E H' between
clusters, so only thin matrices are kept. They are in single precision and `padded`; sums over units are in double.
"""

from typing import NamedTuple

import numpy as np

from socembed.drift.sharing import Sharing
from socembed.runtime.kernels import kernel, scalar
from socembed.runtime.lanes import LANES, blank, load, repeated, store, total
from socembed.runtime.sparse_products import add_rows, row_product

ROUNDS = 30
PANEL = 64  # rows of a product of all pairs that are made at a time, so that they stay in the cache
_TOLERANCE = 1e-5


class Sums(NamedTuple):
    """Each unit's part of the total, the total's null SD, and each cluster column's `flips`."""

    observed: np.ndarray
    spread: float
    flips: list[np.ndarray]


class CrossProducts(NamedTuple):
    """The matrix r r' + H E' + E H', with zeros where two units share a cluster.

    Between clusters it is `left` times the transpose of `right`.
    """

    left: np.ndarray
    right: np.ndarray


@kernel
def debias(
    sharing: Sharing, nuisance: np.ndarray, of_h: int, residuals: np.ndarray, of_r: int, rounds: int
) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'.

    `nuisance` is H, with `of_h` orthonormal columns, and `residuals` r, with `of_r` columns.
    """
    correction = _correction(sharing, nuisance, of_h, residuals, rounds)
    left, right = blank(len(nuisance), of_r + 2 * of_h), blank(len(nuisance), of_r + 2 * of_h)
    for u in range(len(nuisance)):
        for d in range(0, residuals.shape[1], LANES):
            store(left, u, d, load(residuals, u, d))
            store(right, u, d, load(residuals, u, d))
        for j in range(of_h):
            left[u, of_r + j] = right[u, of_r + of_h + j] = nuisance[u, j]
            right[u, of_r + j] = left[u, of_r + of_h + j] = correction[u, j]
    return CrossProducts(left, right)


@kernel
def _correction(sharing: Sharing, nuisance: np.ndarray, width: int, residuals: np.ndarray, rounds: int) -> np.ndarray:
    """E = D H - H (H' D H) / 2, where D is the own blocks of r r' + H E' + E H'."""
    _, _, bounds, partners, mirrors = sharing
    n_units, plain = len(nuisance), _own_entries(sharing, residuals, residuals)
    own, moved, correction = plain.copy(), blank(n_units, width), blank(n_units, width)
    correction[:] = 0
    for _ in range(rounds):
        for d in range(0, nuisance.shape[1], LANES):  # D H
            for u in range(n_units):
                row = repeated(0)
                for k in range(bounds[u], bounds[u + 1]):
                    row += repeated(own[k]) * load(nuisance, partners[k], d)
                store(moved, u, d, row)
        along = nuisance @ (nuisance.T @ moved)
        step = size = repeated(0)
        for d in range(0, nuisance.shape[1], LANES):
            for u in range(n_units):
                new = load(moved, u, d) - repeated(0.5) * load(along, u, d)
                change = new - load(correction, u, d)
                step, size = step + change * change, size + new * new
                store(correction, u, d, new)
        if total(step) <= _TOLERANCE**2 * total(size):
            break
        for u in range(n_units):
            for k in range(bounds[u], bounds[u + 1]):
                if partners[k] > u:
                    break
                own[k] = own[mirrors[k]] = plain[k] + _both_ways(nuisance, correction, u, partners[k])
    return correction


@scalar
def _both_ways(a: np.ndarray, b: np.ndarray, u: int, v: int) -> np.float32:
    """Entry [u, v] of a b' + b a'."""
    products = load(a, u, 0) * load(b, v, 0) + load(b, u, 0) * load(a, v, 0)
    for d in range(LANES, a.shape[1], LANES):
        products += load(a, u, d) * load(b, v, d) + load(b, u, d) * load(a, v, d)
    return total(products)


@kernel
def _own_entries(sharing: Sharing, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(pairs,): the entries of the symmetric matrix left right' whose units share a cluster."""
    _, _, bounds, partners, mirrors = sharing
    entries = np.empty(len(partners), np.float32)
    for u in range(len(left)):
        for k in range(bounds[u], bounds[u + 1]):
            if partners[k] > u:
                break
            entries[k] = entries[mirrors[k]] = row_product(left, u, right, partners[k])
    return entries


@kernel
def times(sharing: Sharing, matrix: CrossProducts, values: np.ndarray) -> np.ndarray:
    """The matrix times `values` (units, any)."""
    result, own = blank(len(values), values.shape[1]), _own_entries(sharing, matrix.left, matrix.right)
    np.dot(matrix.left, matrix.right.T @ values, result)
    for k in range(len(own)):
        own[k] = -own[k]
    for u in range(len(result)):
        add_rows(result, u, values, sharing.partners, own, sharing.bounds[u], sharing.bounds[u + 1])
    return result


@kernel
def form(sharing: Sharing, matrix: CrossProducts, values: np.ndarray) -> np.ndarray:
    """(units,): each one's part of the inner product of `values` with the matrix times them."""
    return row_products(times(sharing, matrix, values), values)


@kernel
def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(rows,): the inner product of each row of `left` with the same of `right`."""
    products = np.empty(len(left))
    for u in range(len(left)):
        products[u] = row_product(left, u, right, u)
    return products
