"""The variance under two cluster columns."""

from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable  # kernels call it too
def joint_variance(variances: Any) -> Any:
    """From one variance, or from three: by each column, and by their intersections. Each may be an array.

    It is the sum of the first two less the third (Cameron, Gelbach and Miller 2011). That can come out too low by
    chance, so it is at least either column's own. A variance that is NaN is passed over.
    """
    if len(variances) == 1:
        return variances[0]
    return np.fmax(np.fmax(variances[0], variances[1]), variances[0] + variances[1] - variances[2])
