"""The p-value of the robust test: step 6 in docs/methods.md."""

import math

import numpy as np

from socembed._compute.kernels import kernel, scalar
from socembed.drift.small_matrices import add, eigenvalues, inner

_HALVINGS = 70


@kernel
def p_value_and_positive(statistic: float, flips: np.ndarray) -> tuple[float, float]:
    """The `tail_probability` for `flips` of any scale, and the sum of their positive roots once they are scaled."""
    products, positive = np.zeros_like(flips), 0.0
    add(products, 1 / math.sqrt(2 * inner(flips, flips)), flips)
    roots = eigenvalues(products)
    for root in roots:
        positive += max(root, 0)
    return tail_probability(statistic, products, roots), positive


@kernel
def tail_probability(statistic: float, products: np.ndarray, roots: np.ndarray) -> float:
    """P(s' K s >= statistic) under random signs s.

    K is `products` (clusters, clusters), scaled to give variance 1, and `roots` are its eigenvalues, ascending.
    """
    n = len(roots)
    if abs(statistic) < 1e-3:  # the formula's limit at the mean
        cubes = 0.0
        for root in roots:
            cubes += root**3
        return _normal_tail(statistic + 8 * cubes / 6)
    dimension = max(n, _dimension(products))
    attainable = min(max(statistic, n * roots[0]), n * roots[-1])
    # The last entry stands for all the zeros that pad the roots.
    shifted, repeats = np.empty(n + 1), np.empty(n + 1)
    for i in range(n + 1):
        shifted[i] = (roots[i] if i < n else 0.0) - attainable / math.sqrt(dimension * (dimension + 2))
        repeats[i] = 1.0 if i < n else dimension - n

    saddlepoint = _saddlepoint(shifted, repeats)
    logs = squares = 0.0
    for i in range(n + 1):
        logs += repeats[i] * math.log1p(-2 * saddlepoint * shifted[i])
        squares += repeats[i] * (shifted[i] / (1 - 2 * saddlepoint * shifted[i])) ** 2
    depth = math.copysign(math.sqrt(logs), saddlepoint)
    slope = saddlepoint * math.sqrt(2 * squares)
    return _normal_tail(depth + math.log(slope / depth) / depth)


@scalar
def _dimension(products: np.ndarray) -> float:
    """That of the sphere whose random points have the fourth moment of the signs."""
    total = squares = 0.0
    for g in range(len(products)):
        share = 0.0
        for h in range(len(products)):
            share += products[g, h] ** 2
        total += share
        squares += share**2
    return 3 * total**2 / squares


@scalar
def _saddlepoint(shifted: np.ndarray, repeats: np.ndarray) -> float:
    """Where the cumulant function's derivative is zero, by bisection. It rises between its two poles."""
    low, high = 1 / (2 * shifted[0]), 1 / (2 * shifted[-2])
    for _ in range(_HALVINGS):
        middle, derivative = (low + high) / 2, 0.0
        for i in range(len(shifted)):
            derivative += repeats[i] * shifted[i] / (1 - 2 * middle * shifted[i])
        if derivative > 0:
            high = middle
        else:
            low = middle
    return (low + high) / 2


@scalar
def _normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2
