"""Products between the units of different clusters, freed of the bias that residuals bring: step 2 in docs/methods.md.

Residuals r = M y of independent clusters are correlated, because M mixes them. `debias` takes r r' and
subtracts the matrix M D M, with D block-diagonal, that has the same blocks within clusters. What is left has
expectation zero whatever each cluster's variance. With M = I - H H' it is r r' + H E' + E H' between
clusters, so only thin matrices are kept. They are in single precision and `padded`; sums over units are in double.
"""

from typing import NamedTuple

import numpy as np

from socembed._compute.kernels import kernel, scalar
from socembed._compute.lanes import LANES, blank, load, repeated, store, total
from socembed._compute.sparse_products import row_product
from socembed._compute.thin_products import product, transposed
from socembed.drift.sharing import Sharing

ROUNDS = 30
_TOLERANCE = 1e-5


class Sums(NamedTuple):
    """Each unit's part of the total, the total's null SD, and each cluster column's `flips`."""

    observed: np.ndarray
    spread: float
    flips: list[np.ndarray]


class CrossProducts(NamedTuple):
    """The matrix r r' + H E' + E H', with zeros where two units share a cluster.

    `factors` is (r, H, E), with `of_r`, `of_h` and `of_h` columns. The matrix is that times the transpose of
    (r, E, H), less the `own` entries of each unit's partners and the `diagonal`.
    """

    factors: np.ndarray
    of_r: int
    of_h: int
    own: np.ndarray
    diagonal: np.ndarray


@kernel
def debias(
    sharing: Sharing, nuisance: np.ndarray, of_h: int, residuals: np.ndarray, of_r: int, rounds: int
) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'.

    `nuisance` is H, with `of_h` orthonormal columns, and `residuals` r, with `of_r` columns.
    """
    correction, own, diagonal = _correction(sharing, nuisance, of_h, residuals, rounds)
    factors = blank(len(nuisance), of_r + 2 * of_h)
    for u in range(len(nuisance)):
        for d in range(0, residuals.shape[1], LANES):
            store(factors, u, d, load(residuals, u, d))
        for j in range(of_h):
            factors[u, of_r + j] = nuisance[u, j]
            factors[u, of_r + of_h + j] = correction[u, j]
    return CrossProducts(factors, of_r, of_h, own, diagonal)


@kernel
def _correction(
    sharing: Sharing, nuisance: np.ndarray, width: int, residuals: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """E = D H - H (H' D H) / 2, where D is the own blocks of r r' + H E' + E H'; and D, as by `_own_entries`."""
    n_units, (_, _, bounds, partners) = len(nuisance), sharing
    plain, plain_diagonal = _own_entries(sharing, residuals, residuals)
    entries, diagonal = plain.copy(), plain_diagonal.copy()
    moved, correction = blank(n_units, width), blank(n_units, width)
    correction[:] = 0
    for _ in range(rounds):
        _own_times(sharing, entries, diagonal, nuisance, moved)
        along = product(nuisance[:, :width], product(nuisance[:, :width].T, moved))
        step = size = repeated(0)
        for d in range(0, nuisance.shape[1], LANES):
            for u in range(n_units):
                new = load(moved, u, d) - repeated(0.5) * load(along, u, d)
                change = new - load(correction, u, d)
                step, size = step + change * change, size + new * new
                store(correction, u, d, new)
        for d in range(0, nuisance.shape[1], LANES):
            before, before_diagonal = (entries, diagonal) if d else (plain, plain_diagonal)
            for u in range(n_units):
                h, e = load(nuisance, u, d), load(correction, u, d)
                diagonal[u] = before_diagonal[u] + np.float32(2) * total(h * e)
                for k in range(np.uint64(bounds[u]), np.uint64(bounds[u + 1])):
                    v = partners[k]
                    entries[k] = before[k] + total(h * load(correction, v, d) + e * load(nuisance, v, d))
        if total(step) <= _TOLERANCE**2 * total(size):
            break
    return correction, entries, diagonal


@kernel
def _own_entries(sharing: Sharing, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of the symmetric matrix left right' for each unit's partners, and its diagonal."""
    entries, diagonal = np.empty(len(sharing.partners), np.float32), np.empty(len(left), np.float32)
    for u in range(len(left)):
        diagonal[u] = row_product(left, u, right, u)
        for k in range(sharing.bounds[u], sharing.bounds[u + 1]):
            entries[k] = row_product(left, u, right, sharing.partners[k])
    return entries, diagonal


@kernel
def _own_times(
    sharing: Sharing, entries: np.ndarray, diagonal: np.ndarray, values: np.ndarray, result: np.ndarray
) -> None:
    """Set `result` to the symmetric matrix with these own entries times `values`."""
    _, _, bounds, partners = sharing
    for u in range(len(values)):
        for d in range(0, values.shape[1], LANES):
            own = load(values, u, d)
            row = repeated(diagonal[u]) * own
            for k in range(np.uint64(bounds[u]), np.uint64(bounds[u + 1])):  # unsigned, which spares a check
                v, entry = partners[k], repeated(entries[k])
                row += entry * load(values, v, d)
                store(result, v, d, load(result, v, d) + entry * own)
            store(result, u, d, row)


@kernel
def strip(matrix: CrossProducts, first: int) -> np.ndarray:
    """`LANES` columns of the matrix, down to their part of the diagonal. Entries within clusters mean nothing."""
    factors = matrix.factors[: first + LANES, : width_of(matrix)]
    return product(factors, swapped(matrix, transposed(factors[first:])))


@scalar
def width_of(matrix: CrossProducts) -> int:
    """The number of columns of (r, H, E)."""
    return matrix.of_r + 2 * matrix.of_h


@scalar
def swapped_column(matrix: CrossProducts, j: int) -> int:
    """The column of (r, H, E) that is column `j` of (r, E, H)."""
    if j < matrix.of_r:
        return j
    return j + matrix.of_h if j < matrix.of_r + matrix.of_h else j - matrix.of_h


@kernel
def swapped(matrix: CrossProducts, table: np.ndarray) -> np.ndarray:
    """The `table`, with a row for each column of (r, H, E), rearranged in place for (r, E, H)."""
    for j in range(matrix.of_r, matrix.of_r + matrix.of_h):
        other = swapped_column(matrix, j)
        for d in range(table.shape[1]):
            table[j, d], table[other, d] = table[other, d], table[j, d]
    return table


@kernel
def times(sharing: Sharing, matrix: CrossProducts, values: np.ndarray) -> np.ndarray:
    """The matrix times `values` (units, any)."""
    factors = matrix.factors[:, : width_of(matrix)]
    whole = product(factors, swapped(matrix, product(factors.T, values)))
    result = blank(len(values), values.shape[1])
    _own_times(sharing, matrix.own, matrix.diagonal, values, result)
    for u in range(len(result)):
        for d in range(0, values.shape[1], LANES):
            store(result, u, d, load(whole, u, d) - load(result, u, d))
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


@kernel
def own_size(tested: np.ndarray, residuals: np.ndarray) -> float:
    """What each unit's product with itself would add to the total. Debiasing cancels terms of this size."""
    return float(row_products(tested, tested) @ row_products(residuals, residuals))
