"""Matrix products for kernels, where one side has few rows or columns.

BLAS first copies both sides into a layout of its own, which at these shapes takes as long as the product.
"""

import numpy as np

from socembed.runtime.kernels import kernel, scalar
from socembed.runtime.lanes import LANES, blank, load, repeated, store


@kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left` (rows, depth) times the first `depth` rows of `right`. That and the result are `padded`.

    Six rows are summed at a time, which is as many as most processors can hold in registers.
    """
    result, last = blank(len(left), right.shape[1]), len(left) - 1
    for d in range(0, right.shape[1], LANES):
        for u in range(0, len(left), 6):
            rows = (u, min(u + 1, last), min(u + 2, last), min(u + 3, last), min(u + 4, last), min(u + 5, last))
            _six_rows(left, rows, right, d, result)
    return result


@scalar
def _six_rows(left: np.ndarray, rows: tuple[int, ...], right: np.ndarray, d: int, result: np.ndarray) -> None:
    """Set `LANES` columns of the result, from `d` on, in these rows."""
    s0 = s1 = s2 = s3 = s4 = s5 = repeated(0)
    for k in range(left.shape[1]):
        values = load(right, k, d)
        s0 += repeated(left[rows[0], k]) * values
        s1 += repeated(left[rows[1], k]) * values
        s2 += repeated(left[rows[2], k]) * values
        s3 += repeated(left[rows[3], k]) * values
        s4 += repeated(left[rows[4], k]) * values
        s5 += repeated(left[rows[5], k]) * values
    store(result, rows[0], d, s0)
    store(result, rows[1], d, s1)
    store(result, rows[2], d, s2)
    store(result, rows[3], d, s3)
    store(result, rows[4], d, s4)
    store(result, rows[5], d, s5)


@kernel
def transposed(values: np.ndarray) -> np.ndarray:
    """The transpose of `values`, `padded`."""
    table = blank(values.shape[1], len(values))
    for i in range(len(values)):
        for j in range(values.shape[1]):
            table[j, i] = values[i, j]
    return table
