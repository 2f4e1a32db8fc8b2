"""The interval of the robust test's estimate, and the word's own length: steps 8 and 9 in docs/methods.md."""

import math

import numpy as np
from scipy import special

from socembed.drift.products import Sharing, Sums, sum_rows
from socembed.drift.units import Units
from socembed.runtime.kernels import kernel

_BOUND_STEPS = 20
_ONE_SIDED = special.ndtri(0.05)


def standard_error(sums: Sums, unit_effect: list[np.ndarray]) -> tuple[float, float]:
    """Step 8: the estimate's standard error, and its degrees of freedom."""
    total, variances = float(unit_effect[0].sum()), []
    for observed, own in zip(sums.observed, unit_effect, strict=True):
        rest = total - 2 * own
        if rest.min() < 0.01 * total:  # one cluster carries the contrast, so nothing shows how it would vary
            return np.inf, 1.0
        left_out = (observed.sum() - 2 * observed) / rest
        left_out -= left_out.sum() / len(left_out)
        variances.append((1 - 1 / len(left_out)) * (left_out @ left_out))
    jackknife = math.sqrt(Sharing.variance(variances))
    effective_clusters = min(total**2 / (own @ own) for own in unit_effect)
    return max(jackknife, sums.spread / total), max(effective_clusters - 1, 1)


@kernel
def upper_bound(estimate: float, error: float, quantile: float, null_error: float, positive: float) -> float:
    """Step 8: the effect from which the estimate would lie `quantile` standard errors below, on the scale of roots."""
    if error == np.inf:
        return np.inf
    noise = min(null_error / (2 * positive), error**2 / (4 * max(estimate, 1e-300)))
    square, excess = max(estimate + null_error * positive, 0.0), quantile * error
    for _ in range(_BOUND_STEPS):
        root_error = math.sqrt((error**2 + 4 * noise * excess) / (4 * (square + excess)))
        excess = (math.sqrt(square) + quantile * root_error) ** 2 - square
    return max(estimate + excess, 0.0)


def lower_bound(estimate: float, margin: float, p_value: float) -> float:
    """Step 8: a bound that is above zero exactly when the test rejects at 5%."""
    if p_value >= 0.05:
        return min(estimate, 0.0)
    from_test = estimate * (1 - _ONE_SIDED / special.ndtri(max(p_value, 1e-300))) ** 2
    return max(estimate - margin, from_test)


def squared_length(units: Units, weights: np.ndarray) -> tuple[float, float]:
    """Step 9: the squared length of the word's mean context, from products between clusters; and its standard error.

    `weights` (units,) say how much each unit counts in that mean.
    """
    shares = weights / weights.sum()
    centre = shares @ units.y
    mean = units.mean + centre
    noises, alongs = [], []
    for codes in [units.cluster] if units.ways is None else [*units.ways[:, units.cluster], units.cluster]:
        noise, along = _variances(sum_rows(units.y, codes, shares), np.bincount(codes, shares), centre, mean)
        noises.append(noise)
        alongs.append(along)
    error = max(2 * math.sqrt(Sharing.variance(alongs)), 1e-30)
    # A length within its error of zero would blow the ratio up.
    return max(mean @ mean - Sharing.variance(noises), error), error


@kernel
def _variances(parts: np.ndarray, shares: np.ndarray, centre: np.ndarray, mean: np.ndarray) -> tuple[float, float]:
    """The variance of the sum of the clusters' `parts` (clusters, dim): over all dimensions, and times the `mean`."""
    noise = along = 0.0
    for g in range(len(parts)):
        square = product = 0.0
        for d in range(len(centre)):
            centred = parts[g, d] - shares[g] * centre[d]
            square += centred**2
            product += centred * mean[d]
        # Centring takes from each cluster's part as much as its share of the whole, which is put back.
        kept = max(1 - shares[g], 0.05)
        noise += square / kept
        along += product**2 / kept
    return noise, along
