"""The interval of the robust test's estimate, and the word's own length: steps 8 and 9 in docs/methods.md."""

import math

import numpy as np
from scipy import special

from socembed._compute.kernels import brief_kernel, kernel
from socembed.drift.sharing import cluster_sums, sum_rows, unit_codes
from socembed.drift.units import ByCell, Units
from socembed.inference.two_way import joint_variance

_BOUND_STEPS = 20
_ONE_SIDED = special.ndtri(0.05)


@brief_kernel
def standard_error(
    codes: np.ndarray, observed: np.ndarray, spread: float, unit_effect: np.ndarray
) -> tuple[float, float]:
    """Step 8: the estimate's standard error, and its degrees of freedom. `codes` are those of `Sharing`."""
    total, effect = observed.sum(), unit_effect.sum()
    variances, effective_clusters = np.zeros(len(codes)), np.inf
    for way in range(len(codes)):
        left_out, own, squares = cluster_sums(codes[way], observed), cluster_sums(codes[way], unit_effect), 0.0
        for g in range(len(own)):
            if effect - 2 * own[g] < 0.01 * effect:  # one cluster carries the contrast: nothing shows how it would vary
                return np.inf, 1.0
            left_out[g] = (total - 2 * left_out[g]) / (effect - 2 * own[g])
            squares += own[g] ** 2
        mean = left_out.sum() / len(own)
        for g in range(len(own)):
            variances[way] += (1 - 1 / len(own)) * (left_out[g] - mean) ** 2
        effective_clusters = min(effective_clusters, effect**2 / squares)
    return max(math.sqrt(joint_variance(variances)), spread / effect), max(effective_clusters - 1, 1)


@brief_kernel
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


def squared_length(units: Units, effect: np.ndarray) -> tuple[float, float]:
    """Step 9: the squared length of the word's mean context, from products between clusters; and its standard error.

    In that mean a unit weighs by the size of its `effect`, which has a row per cell.
    """
    y, overall = np.ascontiguousarray(units.y), np.zeros(units.y.shape[1]) + units.mean
    length, error = _squared_length(y, overall, units.ways_or_none, units.by_cell, effect)
    return length, error


@kernel
def _squared_length(
    y: np.ndarray, mean: np.ndarray, ways: np.ndarray, by_cell: ByCell, effect: np.ndarray
) -> tuple[float, float]:
    """`mean` is that from which `y` departs, and is overwritten."""
    shares, codes = np.empty(len(y)), unit_codes(by_cell.starts, ways)
    for u, c in enumerate(by_cell.place):
        square = 0.0
        for j in range(effect.shape[1]):
            square += effect[c, j] ** 2
        shares[u] = by_cell.share[u] ** 2 * by_cell.root[c] * math.sqrt(square)
    shares /= shares.sum()
    centre = shares @ y
    mean += centre
    noises, alongs = np.empty(len(codes)), np.empty(len(codes))
    for way in range(len(codes)):
        parts, own = sum_rows(y, codes[way], shares), cluster_sums(codes[way], shares)
        noises[way], alongs[way] = _variances(parts, own, centre, mean)
    error = max(2 * math.sqrt(joint_variance(alongs)), 1e-30)
    # A length within its error of zero would blow the ratio up.
    return max(mean @ mean - joint_variance(noises), error), error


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
