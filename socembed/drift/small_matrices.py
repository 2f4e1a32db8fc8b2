"""Linear algebra for kernels. At the size of one word's matrices, LAPACK's routines take several times as long."""

import math

import numpy as np

from socembed._compute.kernels import kernel, scalar
from socembed._compute.lanes import LANES, blank, load, repeated, store

_NEGLIGIBLE = 1e-8
_HALVINGS = 24  # the digits of single precision


@kernel
def inner(a: np.ndarray, b: np.ndarray) -> float:
    """The sum of the products of two matrices' entries."""
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += a[i, j] * b[i, j]
    return total


@kernel
def add(a: np.ndarray, factor: float, b: np.ndarray) -> None:
    """`a += factor * b`."""
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] += factor * b[i, j]


@kernel
def spanning_basis(matrix: np.ndarray, scale: float) -> np.ndarray:
    """An orthonormal basis of the columns' span, (rows, rank), without directions negligible beside `scale`.

    The method is Gram and Schmidt's, taking the largest column that is left.
    """
    rest, order = matrix.T.copy(), np.arange(matrix.shape[1])  # the first `rank` in that order are the basis
    rank = 0
    while rank < min(matrix.shape):
        largest, best = (_NEGLIGIBLE * scale) ** 2, -1
        for j in range(rank, len(order)):
            size = _rows_inner(rest, order[j], order[j])
            if size > largest:
                largest, best = size, j
        if best < 0:
            break
        order[rank], order[best] = order[best], order[rank]
        new = order[rank]
        for j in range(rank):  # a second time, against rounding
            _take_off(rest, new, order[j])
        length = math.sqrt(_rows_inner(rest, new, new))
        for i in range(len(matrix)):
            rest[new, i] /= length
        rank += 1
        for j in range(rank, len(order)):
            _take_off(rest, order[j], new)
    basis = np.empty((len(matrix), rank))
    for i in range(len(matrix)):
        for j in range(rank):
            basis[i, j] = rest[order[j], i]
    return basis


@scalar
def _rows_inner(table: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for i in range(table.shape[1]):
        total += table[a, i] * table[b, i]
    return total


@scalar
def _take_off(table: np.ndarray, row: int, unit: int) -> None:
    """Make one row orthogonal to another, which has length 1."""
    along = _rows_inner(table, row, unit)
    for i in range(table.shape[1]):
        table[row, i] -= along * table[unit, i]


@kernel
def eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Those of a symmetric matrix whose squared entries sum to about 1, ascending, and to single precision.

    All are found at once by bisection. As many lie under x as T - x I has negative pivots, for the tridiagonal T.
    """
    diagonal, squares = _tridiagonal(matrix)
    n, reach = len(matrix), np.float32(math.sqrt(inner(matrix, matrix)))
    wide = n + -n % LANES
    guesses, pivots, under = np.zeros(wide, np.float32), np.empty(wide, np.float32), np.empty(wide, np.int32)
    for _ in range(_HALVINGS):
        pivots[:], under[:] = 1, 0
        for i in range(n):
            entry, square = diagonal[i], squares[i]
            for k in range(wide):
                pivots[k] = (entry - guesses[k]) - square / pivots[k]  # after a pivot of zero comes minus infinity
                under[k] += pivots[k] < 0
        reach /= np.float32(2)
        for k in range(wide):
            guesses[k] += -reach if under[k] > k else reach
    return guesses[:n].astype(np.float64)


@kernel
def _tridiagonal(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal of a tridiagonal matrix with the same eigenvalues, and the square of the entry before each.

    Each of Householder's reflections clears the last row that is left, by A <- A - v w' - w v'.
    """
    n = len(matrix)
    a, work = blank(n, n), blank(2, n)
    for i in range(n):
        for j in range(n):
            a[i, j] = matrix[i, j]
    v, w = work[0], work[1]
    diagonal, squares = np.empty(n, np.float32), np.full(n, 1e-30, np.float32)  # never 0, which would give 0 / 0
    for m in range(n - 1, -1, -1):
        diagonal[m], square = a[m, m], 0.0
        for j in range(m):
            square += float(a[m, j]) ** 2
        if square <= 1e-30:
            continue
        squares[m], length = square, math.copysign(math.sqrt(square), a[m, m - 1])
        scale = 1 / math.sqrt(square + length * a[m, m - 1])  # so that v' v = 2
        work[:] = 0
        for j in range(m):
            v[j] = scale * a[m, j]
        v[m - 1] += scale * length

        for d in range(0, m, LANES):  # A v
            even = odd = repeated(0)
            for j in range(0, m, 2):  # past the end, v is 0
                even += repeated(v[j]) * load(a, j, d)
                odd += repeated(v[j + 1]) * load(a, j + 1, d)
            store(work, 1, d, even + odd)
        half = np.float32(0)
        for j in range(m):
            half += np.float32(0.5) * v[j] * w[j]
        for j in range(m):
            w[j] -= half * v[j]
        for d in range(0, m, LANES):
            of_v, of_w = load(work, 0, d), load(work, 1, d)
            for j in range(m):
                store(a, j, d, load(a, j, d) - repeated(v[j]) * of_w - repeated(w[j]) * of_v)
    return diagonal, squares
