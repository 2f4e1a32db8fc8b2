"""Polya-Gamma draws at a cost that does not grow with the count.

PG(n, z) is the sum over k of Gamma(n) / (2 pi^2 (k - 1/2)^2 + z^2 / 2) (Polson, Scott and Windle 2013). The first
two terms are drawn as they are. The rest is an inverse Gaussian with the exact mean and variance, which is also the
limit of the whole sum as z grows. docs/posterior.md gives the size of the error.
"""

import numpy as np

from socembed._compute.kernels import kernel

_INVERSE_GAUSSIAN_FROM = 12.0  # from this |z| on, the limit alone is the more accurate


@kernel
def polya_gamma(counts: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a draw of PG(count, score) for each entry, (entries,). A score that is not finite gives NaN."""
    draws = np.empty(len(counts))
    for i, n in enumerate(counts):
        z = abs(scores[i])
        if z < 0.01:  # the closed forms cancel here
            mean, variance = 1 / 4 - z**2 / 48 + z**4 / 480, 1 / 24 - z**2 / 120 + 17 * z**4 / 13440
        else:
            small = np.exp(-z)
            tanh = (1 - small) / (1 + small)
            mean, variance = tanh / (2 * z), (2 * tanh - z * (1 - tanh**2)) / (4 * z**3)
        head = 0.0
        for k in range(2 if z < _INVERSE_GAUSSIAN_FROM else 0):
            scale = 1 / (2 * np.pi**2 * (k + 0.5) ** 2 + z**2 / 2)
            head += scale * rng.standard_gamma(n)
            mean, variance = mean - scale, variance - scale**2
        # Michael, Schucany and Haas (1976), in a form that does not cancel.
        spread = rng.standard_normal() ** 2 * variance / (2 * n * mean**2)
        ratio = 1 + spread + np.sqrt(spread * (spread + 2))
        draws[i] = head + n * mean * (ratio if rng.random() * (1 + ratio) < 1 else 1 / ratio)
    return draws
