"""Products of a sparse matrix in CSR form with tables of vectors, which come from `lanes.padded`."""

import numpy as np

from socembed._compute.kernels import kernel, run_in_ranges, scalar
from socembed._compute.lanes import LANES, load, padded, repeated, store, total


def sparse_product(indptr: np.ndarray, columns: np.ndarray, values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The matrix times any `table`, on all cores where SciPy would use one: (rows, its width), in single precision."""
    wide = padded(table)
    result = np.zeros((len(indptr) - 1, wide.shape[1]), np.float32)
    run_in_ranges(add_product, indptr, indptr, columns, values, wide, result)
    return result[:, : table.shape[1]]


@kernel
def add_product(
    start: int,
    stop: int,
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add the matrix times `table` to `result`, in the rows from `start` up to `stop`."""
    for row in range(start, stop):
        add_rows(result, row, table, columns, values, indptr[row], indptr[row + 1])


@scalar
def add_rows(
    result: np.ndarray, row: int, table: np.ndarray, ids: np.ndarray, weights: np.ndarray, first: int, stop: int
) -> None:
    """Add `weights[first:stop] @ table[ids[first:stop]]` to `result[row]`, four of the table's rows at a time."""
    whole = stop - (stop - first) % 4
    for j in range(first, whole, 4):
        a, b, c, e = ids[j], ids[j + 1], ids[j + 2], ids[j + 3]
        of_a, of_b = repeated(weights[j]), repeated(weights[j + 1])
        of_c, of_e = repeated(weights[j + 2]), repeated(weights[j + 3])
        for d in range(0, table.shape[1], LANES):
            part = of_a * load(table, a, d) + of_b * load(table, b, d)
            part += of_c * load(table, c, d) + of_e * load(table, e, d)
            store(result, row, d, load(result, row, d) + part)
    for j in range(whole, stop):
        a, of_a = ids[j], repeated(weights[j])
        for d in range(0, table.shape[1], LANES):
            store(result, row, d, load(result, row, d) + of_a * load(table, a, d))


@scalar
def row_product(left: np.ndarray, u: int, right: np.ndarray, v: int) -> np.float32:
    """The inner product of `left[u]` and `right[v]`."""
    products = load(left, u, 0) * load(right, v, 0)
    for d in range(LANES, left.shape[1], LANES):
        products += load(left, u, d) * load(right, v, d)
    return total(products)


@kernel
def add_multiples(total: np.ndarray, weights: np.ndarray, table: np.ndarray, ids: np.ndarray) -> None:
    """Add `weights @ table[ids]` to `total`, four rows at a time."""
    whole = len(ids) - len(ids) % 4
    for j in range(0, whole, 4):
        a, b, c, e = table[ids[j]], table[ids[j + 1]], table[ids[j + 2]], table[ids[j + 3]]
        of_a, of_b, of_c, of_e = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for d in range(len(total)):
            total[d] += of_a * a[d] + of_b * b[d] + of_c * c[d] + of_e * e[d]
    for j in range(whole, len(ids)):
        a, of_a = table[ids[j]], weights[j]
        for d in range(len(total)):
            total[d] += of_a * a[d]
