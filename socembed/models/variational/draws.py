"""Compiled loops for the tuned objective: reparameterised draws, and the gradients back through them."""

import math

import numpy as np

from socembed._compute.kernels import kernel
from socembed.models.variational.series import log, softplus

f = np.float32
_VARIANCE_FLOOR = 1e-12  # for a design row that is all zeros


@kernel
def draw(mean: np.ndarray, rho: np.ndarray, lines: np.ndarray, noise: np.ndarray, sample: np.ndarray) -> None:
    """Set row i of `sample` (rows, dim) to `mean[i] + softplus(rho[lines[i]]) * noise[i]`."""
    for i in range(len(lines)):
        line = lines[i]
        for d in range(sample.shape[1]):
            sample[i, d] = mean[i, d] + softplus(rho[line, d])[0] * noise[i, d]


@kernel
def back_through_draw(
    mean: np.ndarray,
    rho: np.ndarray,
    lines: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
    prior: tuple[float, float, float],
    gradient: np.ndarray,
    places: np.ndarray,
    for_rho: np.ndarray,
) -> float:
    """Return the rows' weighted sum of `ScaleMixture.log_ratio`, where `prior` has the mixture's fields.

    `gradient` (rows, dim) is the gradient for the sample, and this sum's gradient is added to it in place. The whole
    gradient for row i's rho is added to `for_rho[places[i]]`.
    """
    share, wide, narrow = prior
    precision, gap = f(1 / (wide * wide)), f(1 / (narrow * narrow) - 1 / (wide * wide))
    log_wide = math.log(share / wide)
    odds, total = f(math.log((1 - share) / narrow) - log_wide), 0.0
    for i in range(len(lines)):
        line, place, weight, ratio = lines[i], places[i], weights[i], f(0)
        if weight == 0:  # as for most contexts in a block
            for d in range(mean.shape[1]):
                for_rho[place, d] += gradient[i, d] * noise[i, d] * softplus(rho[line, d])[1]
            continue
        for d in range(mean.shape[1]):
            sd, slope = softplus(rho[line, d])
            z = noise[i, d]
            x = mean[i, d] + sd * z
            extra, narrow_chance = softplus(odds - f(0.5) * gap * x * x)
            ratio += f(0.5) * (precision * x * x - z * z) - extra - log(sd)
            for_x = gradient[i, d] + weight * x * (precision + gap * narrow_chance)
            gradient[i, d] = for_x
            for_rho[place, d] += (for_x * z - weight / sd) * slope
        total += weight * (ratio - mean.shape[1] * log_wide)
    return total


@kernel
def add_deviations(
    mean: np.ndarray,
    sd: np.ndarray,
    lines: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    noise: np.ndarray,
    sample: np.ndarray,
    sample_sd: np.ndarray,
) -> None:
    """Add to row i a draw of the sum of `values[j] * N(mean[lines[j]], sd[j]^2)`, over j from `starts[i]`."""
    for i in range(len(sample)):
        variance = _VARIANCE_FLOOR
        for j in range(starts[i], starts[i + 1]):
            line, value = lines[j], values[j]
            variance += value * value * sd[j] * sd[j]
            for d in range(sample.shape[1]):
                sample[i, d] += value * mean[line, d]
        spread = f(math.sqrt(variance))
        sample_sd[i] = spread
        for d in range(sample.shape[1]):
            sample[i, d] += spread * noise[i, d]


@kernel
def back_to_deviations(
    mean: np.ndarray,
    lines: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    penalties: np.ndarray,
    gradient: np.ndarray,
    places: np.ndarray,
    for_mean: np.ndarray,
) -> float:
    """Return half the sum of the deviations' squared means, weighted by `penalties`.

    Entry j's gradient, from that sum and from the rows' `gradient` (rows, dim), is added to `for_mean[places[j]]`.
    """
    total = 0.0
    for i in range(len(gradient)):
        for j in range(starts[i], starts[i + 1]):
            line, place, value, penalty, squares = lines[j], places[j], values[j], penalties[j], f(0)
            for d in range(gradient.shape[1]):
                own = mean[line, d]
                squares += own * own
                for_mean[place, d] += value * gradient[i, d] + penalty * own
            total += 0.5 * penalty * squares
    return total


@kernel
def back_through_tanh(
    outputs: np.ndarray,
    gradient: np.ndarray,
    words: np.ndarray,
    cells: np.ndarray,
    for_words: np.ndarray,
    for_cells: np.ndarray,
) -> None:
    """Carry `gradient` (rows, dim) back through the tanh, and add it to `for_words` and `for_cells`.

    Row i of `outputs` is the tanh of the input of `words[i]` plus that of `cells[i]`.
    """
    for i in range(len(outputs)):
        word, cell = words[i], cells[i]
        for d in range(outputs.shape[1]):
            slope = gradient[i, d] * (f(1) - outputs[i, d] * outputs[i, d])
            for_words[word, d] += slope
            for_cells[cell, d] += slope
