"""The size of a change in the senses' shares, with an interval. docs/senses.md has the method."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, special

from socembed._compute.kernels import crossed, numbered, sum_by
from socembed.design.hypotheses import Hypothesis
from socembed.inference.regression import Regression, effective_number, t_quantile
from socembed.senses.shares import UNSEEN_ERRORS, Outcomes

_DRAWS, _MOST_VALUES, _MOST_CLUSTERS = 2000, 60, 500


def dissimilarity(
    outcomes: Outcomes,
    levels: np.ndarray,
    cells: np.ndarray,
    ways: Sequence[np.ndarray],
    hypothesis: Hypothesis,
    lower_order: np.ndarray,
    conf_level: float,
) -> tuple[float, float, float]:
    """The dissimilarity index between the term's values, given the other terms; and the ends of its interval.

    `levels`, within which predictions are corrected, `cells` and the `ways` have a code per use. `lower_order`
    (cells, any) has the intercept, and for an interaction its main effects. All is NaN if the term is confounded.
    """
    row, firsts = crossed(cells, *ways)
    sizes, x = np.bincount(row, outcomes.sizes), np.hstack([hypothesis.nuisance, hypothesis.tested])[cells[firsts]]
    y, row_ways = sum_by(row, outcomes.totals(levels)) / sizes[:, None], [codes[firsts] for codes in ways]
    regression = Regression(x, sizes, row_ways)
    contrasts, weights = _deviations(regression, hypothesis, lower_order, cells[firsts], sizes)
    row_weights = regression.row_weights(contrasts)
    if len(contrasts) < 2 or np.isnan(row_weights).any():
        return np.nan, np.nan, np.nan
    found = regression.weighted_sums(y, row_weights)

    def index(deviations: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(deviations).sum(axis=-1) @ weights)

    if np.isnan(found.error).all():  # one cluster carries each contrast
        return min(float(index(found.estimate)), 1), np.nan, np.nan
    errors = np.where(np.isnan(found.error), np.nanmax(found.error, axis=0), found.error)
    rng = np.random.default_rng(0)
    noise = errors * _standard_draws(row_weights, y - x @ _coefficients(x, y, sizes), row_ways[0], rng)
    estimate = _matching(found.estimate, noise, index, 0.5)

    # How far one label moves each contrast gives the error that the sample may not show, and the degrees of freedom.
    labelled = outcomes.coded if len(outcomes.coded) else np.arange(len(row))
    stands_for = outcomes.coded_sizes(levels) if len(outcomes.coded) else outcomes.sizes
    squares = (row_weights[row[labelled]] * (stands_for / sizes[row[labelled]])[:, None]) ** 2
    n_labels = effective_number(squares)[:, None]
    unseen = np.sqrt(UNSEEN_ERRORS * squares.sum(axis=0)[:, None] / n_labels.clip(min=1))
    df, tail = np.fmin(found.df, n_labels - 1).clip(min=1), (1 + conf_level) / 2
    noise = (noise + unseen * rng.standard_normal(noise.shape)) * t_quantile(conf_level, df) / special.ndtri(tail)
    low = _matching(found.estimate, noise, index, tail)
    signs = np.sign(found.estimate + 1e-12 * noise[0])
    high = index(found.estimate) + np.quantile((signs * noise).sum(axis=-1) @ weights, tail)

    unknown, estimate = _uncorrected(outcomes, levels), min(estimate, 1)
    return estimate, float(np.clip(low - unknown, 0, estimate)), float(min(high + unknown, 1))


def _uncorrected(outcomes: Outcomes, levels: np.ndarray) -> float:
    """The most by which the levels with too few coded uses could move the index: they may have any shares."""
    shares, too_few = np.bincount(levels, outcomes.sizes) / outcomes.sizes.sum(), outcomes.too_few_coded(levels)
    if too_few[shares > 0].all():
        return 1.0
    return float(2 * (shares * (1 - shares)) @ too_few / max(1 - shares @ shares, 1e-12))


def _deviations(
    regression: Regression, hypothesis: Hypothesis, lower_order: np.ndarray, cells: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each value of the term: the contrast (values, columns) of its shares with the mean, and its weight.

    Values that the other terms keep from being compared with the commonest are left out.
    """
    effect = hypothesis.tested[cells] - lower_order[cells] @ _coefficients(
        lower_order[cells], hypothesis.tested[cells], sizes
    )
    _, firsts, value = np.unique(effect.round(9), axis=0, return_index=True, return_inverse=True)
    shares = np.bincount(value.ravel(), sizes)
    contrasts = np.hstack([np.zeros((len(firsts), hypothesis.nuisance.shape[1])), effect[firsts]])
    kept = regression.determines(contrasts - contrasts[shares.argmax()])
    shares = shares[kept] / shares[kept].sum()
    contrasts, weights = contrasts[kept] - shares @ contrasts[kept], shares / 2 / max(1 - shares @ shares, 1e-12)
    if len(shares) <= _MOST_VALUES:
        return contrasts, weights
    quantiles = np.searchsorted(shares.cumsum(), (np.arange(_MOST_VALUES) + 0.5) / _MOST_VALUES)  # as along a trend
    chosen, counts = np.unique(quantiles, return_counts=True)
    return contrasts[chosen], weights.sum() * counts / _MOST_VALUES


def _coefficients(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)[:, None]
    return np.asarray(np.linalg.lstsq(root * x, root * y, rcond=1e-8)[0])


def _standard_draws(
    row_weights: np.ndarray, residuals: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(draws, values, senses): standard normal, and correlated as the contrasts' errors are between clusters."""
    clusters = (numbered(clusters)[1] if np.ptp(clusters) else np.arange(len(clusters))) % _MOST_CLUSTERS
    scores = np.stack([sum_by(clusters, residuals, weights) for weights in row_weights.T], axis=1)
    scores /= np.sqrt((scores**2).sum(axis=0)).clip(min=1e-300)
    draws = np.tensordot(rng.standard_normal((_DRAWS // 2, len(scores))), scores, 1)
    return np.concatenate([draws, -draws])  # so that they add nothing to a large change


def _matching(
    deviations: np.ndarray, noise: np.ndarray, index: Callable[[np.ndarray], np.ndarray], quantile: float
) -> float:
    """The index of the truth under which, with this `noise`, the observed one would stand at the `quantile`.

    Noise adds most where a true deviation is zero, so the truths that are tried have the least sure ones at zero.
    """
    errors = noise.std(axis=0).clip(min=1e-12)

    def shrunk(by: float) -> np.ndarray:
        return np.asarray(np.sign(deviations) * (np.abs(deviations) - by * errors).clip(min=0))

    def excess(by: float) -> float:
        return float(np.quantile(index(shrunk(by) + noise), quantile) - index(deviations))

    wholly = (np.abs(deviations) / errors).max()
    if excess(wholly) >= 0:
        return 0.0
    return float(index(shrunk(0 if excess(0) <= 0 else optimize.brentq(excess, 0, wholly, xtol=1e-3, maxiter=500))))
