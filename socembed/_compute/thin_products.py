"""Matrix products for kernels, where one side has few rows or columns.

BLAS first copies both sides into a layout of its own, which at these shapes takes as long as the product.
"""

import numpy as np

from socembed._compute.kernels import kernel, scalar
from socembed._compute.lanes import LANES, blank, load, repeated, store

_DEPTH = 256  # rows of the right side that are taken at a time, so that they stay in the cache


@kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left` (rows, depth) times the first `depth` rows of `right`. That and the result are `padded`."""
    result, last = blank(len(left), right.shape[1]), len(left) - 1
    for first in range(0, max(left.shape[1], 1), _DEPTH):
        columns, rows = left[:, first : first + _DEPTH], right[first:]
        for d in range(0, right.shape[1], LANES):
            for u in range(0, len(left), 6):
                six = (u, min(u + 1, last), min(u + 2, last), min(u + 3, last), min(u + 4, last), min(u + 5, last))
                _six_rows(columns, six, rows, d, result, first > 0)
    return result


@scalar
def _six_rows(left: np.ndarray, six: tuple[int, ...], right: np.ndarray, d: int, result: np.ndarray, add: bool) -> None:
    """Set `LANES` columns of six rows of the result, or `add` to them. More would not fit in the registers."""
    s0 = s1 = s2 = s3 = s4 = s5 = repeated(0)
    if add:
        s0, s1, s2 = load(result, six[0], d), load(result, six[1], d), load(result, six[2], d)
        s3, s4, s5 = load(result, six[3], d), load(result, six[4], d), load(result, six[5], d)
    for k in range(left.shape[1]):
        values = load(right, k, d)
        s0 += repeated(left[six[0], k]) * values
        s1 += repeated(left[six[1], k]) * values
        s2 += repeated(left[six[2], k]) * values
        s3 += repeated(left[six[3], k]) * values
        s4 += repeated(left[six[4], k]) * values
        s5 += repeated(left[six[5], k]) * values
    store(result, six[0], d, s0)
    store(result, six[1], d, s1)
    store(result, six[2], d, s2)
    store(result, six[3], d, s3)
    store(result, six[4], d, s4)
    store(result, six[5], d, s5)


@kernel
def transposed(values: np.ndarray) -> np.ndarray:
    """The transpose of `values`, `padded`."""
    table = blank(values.shape[1], len(values))
    for i in range(len(values)):
        for j in range(values.shape[1]):
            table[j, i] = values[i, j]
    return table
