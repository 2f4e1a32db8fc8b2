"""A sparse matrix times a table of vectors, on all cores. SciPy's product uses one."""

import numpy as np

from socembed.runtime.kernels import kernel, run_in_ranges


def sparse_product(indptr: np.ndarray, columns: np.ndarray, values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A matrix in CSR form times `table`: (rows, the width of `table`), in single precision."""
    width = table.shape[1]
    padded = np.zeros((len(table), width + -width % 16), np.float32)  # so that vector instructions leave no remainder
    padded[:, :width] = table
    result = np.zeros((len(indptr) - 1, padded.shape[1]), np.float32)
    run_in_ranges(_row_sums, indptr, indptr, columns, values, padded, result)
    return result[:, :width]


@kernel
def _row_sums(
    start: int,
    stop: int,
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    for row in range(start, stop):
        own = slice(indptr[row], indptr[row + 1])
        add_multiples(result[row], values[own], table, columns[own])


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
