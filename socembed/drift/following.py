"""What it does to the robust test's total that a word's share in the corpus's shift was fitted: steps 4 and 7."""

import math
from typing import NamedTuple

import numpy as np

from socembed._compute.kernels import kernel
from socembed._compute.thin_products import product, transposed
from socembed.drift.products import CrossProducts, row_products, times
from socembed.drift.residuals import FOLLOWING, CellFit, Rows
from socembed.drift.sharing import Sharing, cluster_sums
from socembed.inference.two_way import joint_variance


class Following(NamedTuple):
    """The `amount` of the shift that a word follows, with its standard `error`, and the shift's own total.

    Fitting the amount adds x[u] y[v] + y[u] x[v] to the product of the units u and v.
    """

    amount: float
    error: float
    shift_size: float
    x: np.ndarray
    y: np.ndarray

    def sampling_excess(self, shift_noise: float) -> float:
        """What the total gains if the word follows the true shift, of which a sample gave this noisy estimate."""
        if shift_noise <= 0:
            return 0.0
        reliability = max(1 - shift_noise / max(self.shift_size, 1e-300), 1e-9)
        share = min(self.amount / reliability, FOLLOWING[1]) ** 2 * reliability
        if self.amount > reliability:  # the word shows more of a shift than the sample does, and may just follow it
            share = max(share, min(self.amount, 1))
        return float(share * shift_noise)

    def lean(self, shift_noise: float) -> float:
        """Step 7: the total's remaining mean under the null. It is approximate, so only the estimate uses it."""
        reach = (FOLLOWING[1] - FOLLOWING[0]) / 2
        z = reach / max(self.error, 1e-9)
        density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        from_bounds = 2 * reach * (reach * math.erfc(z / math.sqrt(2)) / 2 - self.error * density) * self.shift_size
        from_shared_noise = -(min(self.amount, 1) ** 2) * shift_noise
        return float(from_bounds + from_shared_noise)


@kernel
def find_following(sharing: Sharing, fit: CellFit, rows: Rows, weights: CrossProducts) -> Following:
    directions = transposed(fit.directions)
    residuals = product(rows.residuals[:, : len(directions)], directions)
    weighted_shift = times(sharing, weights, rows.shift)
    shift_size, pull = row_products(weighted_shift, rows.shift).sum(), row_products(weighted_shift, residuals)
    share, variances = row_products(rows.fitter, residuals), np.zeros(len(sharing.codes))
    for way in range(len(variances)):
        for part in cluster_sums(sharing.codes[way], share):
            variances[way] += part**2
    for u in range(len(share)):
        share[u] *= fit.is_free  # an amount set to a bound does not depend on the noise, and so brings no bias
        pull[u] -= share[u] * shift_size / 2
    return Following(fit.amount, math.sqrt(joint_variance(variances)), shift_size, share, pull)
