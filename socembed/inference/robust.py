"""The robust drift test for one word. docs/methods.md derives it.

The statistic is T, the sum of A[u, v] (r[u] . r[v]) over pairs of units from different clusters. Here r holds
the residuals under the null, and A is the debiased projection on the tested columns.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.inference.products import CrossProducts, compress, debias
from socembed.inference.units import Units
from socembed.runtime.kernels import offsets

MIN_CLUSTERS = 8
FOLLOWING = (0.0, 2.0)  # from standing still to moving twice as far as the corpus
_MIN_INFORMATION = 0.02


@dataclass(frozen=True)
class WordTest:
    """The outcome for one word: numbers, or the reason in `note` why there are none."""

    estimate: float = np.nan
    conf_low: float = np.nan
    conf_high: float = np.nan
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str = ""


def robust_test(units: Units, corpus_means: np.ndarray, hypothesis: Hypothesis, corpus_noise: Any = None) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the corpus."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return WordTest(note=f"absent from {description}")
    if units.n_clusters < MIN_CLUSTERS:
        return WordTest(note=f"too few clusters ({units.n_clusters}; the test needs {MIN_CLUSTERS})")

    scale = np.sqrt(units.weight)[:, None]
    nuisance = orthonormal_basis(scale * hypothesis.nuisance[units.cell])
    columns = (hypothesis.tested[units.cell], units.y, corpus_means[units.cell])
    effect, y, shift = (scale * c - nuisance @ (nuisance.T @ (scale * c)) for c in columns)
    tested = orthonormal_basis(effect, float(np.linalg.norm(scale) * np.abs(hypothesis.tested).max()))
    if tested.shape[1] == 0:
        return WordTest(note="confounded: where this word occurs, the term does not vary given the others")

    shift_noise = 0.0 if corpus_noise is None else ((corpus_noise[units.cell].T @ (scale * tested)) ** 2).sum()
    starts, (nuisance, tested, effect, y, shift) = compress(
        offsets(np.bincount(units.cluster)), np.hstack([nuisance, tested]), nuisance, tested, effect, y, shift
    )
    weights = debias(starts, nuisance, tested)
    unit_effect = np.add.reduceat((effect * weights.times(effect)).sum(axis=1), starts[:-1])
    information = (tested * weights.times(tested)).sum()  # the squared norm of A
    if information < _MIN_INFORMATION * tested.shape[1] or unit_effect.sum() <= 0:
        return WordTest(note="confounded: where this word occurs, the term cannot be told from the clusters")

    following = _CorpusShift(weights, tested, shift, y)
    residuals = following.residuals
    # Residuals are smaller than errors, the more so at units with high leverage.
    inflation = np.maximum(1 - (nuisance**2).sum(axis=1), 1e-3) ** -0.5
    observed, flips = weights.by_clusters(debias(starts, nuisance, residuals), inflation)
    observed -= following.fitting_bias(residuals)
    flips -= following.fitting_bias(inflation[:, None] * residuals)
    spread = np.sqrt(2 * (flips**2).sum())
    if not spread > 1e-20:
        return WordTest(note="its contexts are the same in every cluster")
    statistic = observed.sum() / spread
    roots = np.linalg.eigvalsh(flips / spread)
    p_value = tail_probability(statistic, flips / spread, roots)
    noise = spread * (roots**2).sum() / roots.clip(min=0).sum()  # along a typical direction
    estimate, low, high = (
        np.array(_effect(observed, unit_effect, spread, noise)) - following.lean(shift_noise) / unit_effect.sum()
    )
    return WordTest(estimate, low, high, statistic, float(tested.shape[1]), p_value)


def tail_probability(statistic: float, products: np.ndarray, roots: np.ndarray) -> float:
    """P(s' K s >= statistic) under random signs s, for K = `products` scaled to give variance 1.

    `roots` are its eigenvalues, ascending. A point on a sphere stands in for the signs; the sphere's dimension
    gives it their fourth moment. The tail is then that of a ratio of quadratic forms, by the saddlepoint
    approximation (Kuonen 1999). Unlike permutations it has no floor, which a correction over thousands of
    words needs.
    """
    own = (products**2).sum(axis=1)
    if abs(statistic) < 1e-3:  # the formula's limit at the mean
        return float(special.ndtr(-statistic - 8 * (roots**3).sum() / 6))
    dimension = max(len(roots), 3 * own.sum() ** 2 / (own**2).sum())
    ratio = np.clip(statistic, *(len(roots) * roots[[0, -1]])) / np.sqrt(dimension * (dimension + 2))
    roots, repeats = np.append(roots, 0) - ratio, np.append(np.ones(len(roots)), dimension - len(roots))
    bounds = (1 - 1e-12) / (2 * np.array([roots.min(), roots.max()]))
    point = optimize.brentq(lambda s: repeats @ (roots / (1 - 2 * s * roots)), *bounds)
    depth = np.sign(point) * np.sqrt(repeats @ np.log1p(-2 * point * roots))
    slope = point * np.sqrt(2 * repeats @ (roots / (1 - 2 * point * roots)) ** 2)
    return float(special.ndtr(-depth - np.log(slope / depth) / depth))


class _CorpusShift:
    """A word may follow the corpus-wide shift, within `FOLLOWING`. That one number is fitted and taken out.

    Without bounds, a shift that is mere noise could be multiplied until it hid any drift in its direction.
    """

    def __init__(self, weights: CrossProducts, tested: np.ndarray, shift: np.ndarray, y: np.ndarray) -> None:
        along = tested @ (tested.T @ shift)
        self._fitter = along / max((along**2).sum(), 1e-30)
        self._starts, self._shift, self._weighted = weights.starts[:-1], shift, weights.times(shift)
        amount = (self._fitter * y).sum()
        self._amount = np.clip(amount, *FOLLOWING)
        self.residuals = y - self._amount * shift
        self._error = float(np.linalg.norm(np.add.reduceat((self._fitter * self.residuals).sum(axis=1), self._starts)))
        if not FOLLOWING[0] < amount < FOLLOWING[1]:  # at a bound, nothing is fitted
            self._fitter[:] = 0

    def fitting_bias(self, residuals: np.ndarray) -> np.ndarray:
        """What fitting the number takes from each pair of clusters; without it, T would lean negative."""
        share, pull = (
            np.add.reduceat((side * residuals).sum(axis=1), self._starts) for side in (self._fitter, self._weighted)
        )
        half = np.outer(share, pull - share * (self._weighted * self._shift).sum() / 2)
        np.fill_diagonal(half, 0)
        return half + half.T

    def lean(self, shift_noise: float) -> float:
        """T's remaining mean under the null. It is negative and approximate, so only the estimate has it taken out.

        One part comes from the bounds; it is computed for a true number midway between them. The other arises because
        the corpus's means share the word's clusters, and so its noise, by as much as the word follows them.
        """
        reach = (FOLLOWING[1] - FOLLOWING[0]) / 2
        z = reach / max(self._error, 1e-9)
        at_bounds = 2 * reach * (reach * special.ndtr(-z) - self._error * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        return float(at_bounds * (self._weighted * self._shift).sum() - min(self._amount, 1) ** 2 * shift_noise)


def _effect(observed: np.ndarray, own: np.ndarray, spread: float, noise: float) -> tuple[float, float, float]:
    """T over its value for a unit effect, and a 95% interval from leaving out each cluster.

    `own` has each cluster's part of that value, and `spread` is T's standard deviation under the null.
    """
    total = own.sum()
    estimate, rest = observed.sum() / total, total - 2 * own
    if rest.min() < 0.01 * total:  # one cluster carries the contrast, so nothing shows how it would vary
        return estimate, -np.inf, np.inf
    left_out = (observed.sum() - 2 * observed.sum(axis=1)) / rest
    effective_clusters = total**2 / (own**2).sum()
    quantile = special.stdtrit(max(effective_clusters - 1, 1), 0.975)
    # Where a few clusters carry the contrast, the jackknife can come out near zero by chance.
    margin = quantile * max(np.sqrt((len(own) - 1) * left_out.var()), spread / total)
    # A squared distance varies more the larger it is, so the upper bound uses the variance that it would have.
    growth = 2 * quantile**2 * noise / total
    return estimate, estimate - margin, estimate + growth + np.hypot(growth, margin)
