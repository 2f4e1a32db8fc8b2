"""The variance under one cluster column or two. Every interval and test takes the rule for two from here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from socembed._compute.kernels import crossed


def with_intersections(ways: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The codes by which a variance is taken: those of one column; or of two, and then of their intersections."""
    return [*ways, crossed(*ways)[0]] if len(ways) == 2 else list(ways)


def inclusion_exclusion(parts: Sequence[Any]) -> Any:
    """A sum over the pairs that share a cluster, from its `parts` by each grouping of `with_intersections`.

    With two columns, a pair that shares both was counted twice (Cameron, Gelbach and Miller 2011).
    """
    return parts[0] if len(parts) == 1 else parts[0] + parts[1] - parts[2]


def joint_variance(variances: Sequence[Any]) -> Any:
    """The same for variances, each of which may be an array.

    The sum can come out too low by chance, so it is at least either column's. A variance that is NaN is passed over.
    """
    if len(variances) == 1:
        return variances[0]
    return np.fmax(np.fmax(variances[0], variances[1]), inclusion_exclusion(variances))
