"""Single-precision functions for compiled loops. Calls to exp and log would keep a loop from being vectorised."""

import numpy as np

from socembed._compute.kernels import scalar

f = np.float32


@scalar
def _twice_arctanh(z: np.float32) -> np.float32:
    """log((1 + z) / (1 - z)), for z up to 1/3."""
    u = z * z
    return z * (f(2) + u * (f(2 / 3) + u * (f(2 / 5) + u * (f(2 / 7) + u * (f(2 / 9) + u * f(2 / 11))))))


@scalar
def softplus(x: np.float32) -> tuple[np.float32, np.float32]:
    """log(1 + exp(x)), and its slope, the sigmoid. Good to 1e-5 of their values, which stop falling at x = -20."""
    y = min(abs(x), f(20)) * f(-1 / 32)
    tail = f(1 / 120) + y * (f(1 / 720) + y * (f(1 / 5040) + y * f(1 / 40320)))
    small = f(1) + y * (f(1) + y * (f(1 / 2) + y * (f(1 / 6) + y * (f(1 / 24) + y * tail))))
    small *= small  # five times, to exp(-|x|)
    small *= small
    small *= small
    small *= small
    small *= small
    return _twice_arctanh(small / (f(2) + small)) + max(x, f(0)), (small if x < 0 else f(1)) / (f(1) + small)


@scalar
def log(x: np.float32) -> np.float32:
    """Return the natural logarithm of a positive x, from its exponent and mantissa."""
    bits = f(x).view(np.int32)
    mantissa = np.int32(bits & 0x007FFFFF | 0x3F800000).view(np.float32)
    exponent = f(np.int32((bits >> 23) - 127))
    return exponent * f(0.6931471805599453) + _twice_arctanh((mantissa - f(1)) / (mantissa + f(1)))
