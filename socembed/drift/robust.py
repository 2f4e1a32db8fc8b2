"""The robust drift test for one word. docs/methods.md derives it, in the numbered steps that the comments name."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.products import CrossProducts, compress, debias
from socembed.drift.units import CorpusMeans, Units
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


def robust_test(units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None = None) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the `corpus`, if that is given."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return WordTest(note=f"absent from {description}")
    if units.n_clusters < MIN_CLUSTERS:
        return WordTest(note=f"too few clusters ({units.n_clusters}; the test needs {MIN_CLUSTERS})")

    # Step 1: weigh the units, and project the other terms off.
    scale = np.sqrt(units.weight)[:, None]
    nuisance = orthonormal_basis(scale * hypothesis.nuisance[units.cell])
    effect = _residuals(nuisance, scale * hypothesis.tested[units.cell])
    y = _residuals(nuisance, scale * units.y)
    shift = np.zeros_like(y) if corpus is None else _residuals(nuisance, scale * corpus.means[units.cell])
    tested = orthonormal_basis(effect, float(np.linalg.norm(scale) * np.abs(hypothesis.tested).max()))
    if tested.shape[1] == 0:
        return WordTest(note="confounded: where this word occurs, the term does not vary given the others")
    shift_noise = 0.0 if corpus is None else ((corpus.noise[units.cell].T @ (scale * tested)) ** 2).sum()
    starts = offsets(np.bincount(units.cluster))
    starts, compressed = compress(starts, np.hstack([nuisance, tested]), nuisance, tested, effect, y, shift)
    nuisance, tested, effect, y, shift = compressed

    # Step 2: weigh each pair of units from different clusters.
    weights = debias(starts, nuisance, tested)
    unit_effect = _by_cluster(starts, effect, weights.times(effect))
    information = (tested * weights.times(tested)).sum()
    if information < _MIN_INFORMATION * tested.shape[1] or unit_effect.sum() <= 0:
        return WordTest(note="confounded: where this word occurs, the term cannot be told from the clusters")

    # Step 3: let the word follow the corpus.
    following = _CorpusShift(weights, tested, shift, y)
    residuals = following.residuals

    # Steps 4 and 5: sum the products for each pair of clusters, as observed and as sign flips would vary them.
    inflation = np.maximum(1 - (nuisance**2).sum(axis=1), 1e-3) ** -0.5
    observed, flips = weights.by_clusters(debias(starts, nuisance, residuals), inflation)
    observed -= following.fitting_bias(residuals)
    flips -= following.fitting_bias(inflation[:, None] * residuals)
    spread = np.sqrt(2 * (flips**2).sum())
    if not spread > 1e-20:
        return WordTest(note="its contexts are the same in every cluster")
    statistic = observed.sum() / spread

    # Step 6: the p-value.
    roots = np.linalg.eigvalsh(flips / spread)
    p_value = tail_probability(statistic, flips / spread, roots)

    # Steps 7 and 8: the estimate and its interval.
    estimate = (observed.sum() - following.lean(shift_noise)) / unit_effect.sum()
    noise = spread * (roots**2).sum() / roots.clip(min=0).sum()
    below, above = _margins(observed, unit_effect, spread, noise)
    return WordTest(estimate, estimate - below, estimate + above, statistic, float(tested.shape[1]), p_value)


def tail_probability(statistic: float, products: np.ndarray, roots: np.ndarray) -> float:
    """Step 6: P(s' K s >= statistic) under random signs s.

    K is `products` (clusters, clusters), scaled to give variance 1, and `roots` are its eigenvalues, ascending.
    """
    if abs(statistic) < 1e-3:  # the formula's limit at the mean
        return float(special.ndtr(-statistic - 8 * (roots**3).sum() / 6))
    shares = (products**2).sum(axis=1)
    dimension = max(len(roots), 3 * shares.sum() ** 2 / (shares**2).sum())
    attainable = np.clip(statistic, len(roots) * roots[0], len(roots) * roots[-1])
    shifted = np.append(roots, 0) - attainable / np.sqrt(dimension * (dimension + 2))
    repeats = np.append(np.ones(len(roots)), dimension - len(roots))
    bounds = (1 - 1e-12) / (2 * np.array([shifted.min(), shifted.max()]))
    saddlepoint = optimize.brentq(lambda s: repeats @ (shifted / (1 - 2 * s * shifted)), *bounds)
    depth = np.sign(saddlepoint) * np.sqrt(repeats @ np.log1p(-2 * saddlepoint * shifted))
    slope = saddlepoint * np.sqrt(2 * repeats @ (shifted / (1 - 2 * saddlepoint * shifted)) ** 2)
    return float(special.ndtr(-depth - np.log(slope / depth) / depth))


class _CorpusShift:
    """Step 3: the multiple of the corpus's `shift` (units, dim) that a word follows, kept within `FOLLOWING`."""

    def __init__(self, weights: CrossProducts, tested: np.ndarray, shift: np.ndarray, y: np.ndarray) -> None:
        along = tested @ (tested.T @ shift)
        fitter = along / max((along**2).sum(), 1e-30)
        amount = (fitter * y).sum()
        self._amount = np.clip(amount, *FOLLOWING)
        self.residuals = y - self._amount * shift
        self._starts, self._weighted_shift = weights.starts, weights.times(shift)
        self._shift_size = (self._weighted_shift * shift).sum()
        self._error = float(np.linalg.norm(_by_cluster(self._starts, fitter, self.residuals)))
        # An amount that was set to a bound does not depend on the noise, and so brings no bias.
        self._fitter = fitter if amount == self._amount else np.zeros_like(fitter)

    def fitting_bias(self, residuals: np.ndarray) -> np.ndarray:
        """(clusters, clusters): what fitting the amount adds to each pair's product. Its sum leans negative."""
        share = _by_cluster(self._starts, self._fitter, residuals)
        pull = _by_cluster(self._starts, self._weighted_shift, residuals)
        half = np.outer(share, pull - share * self._shift_size / 2)
        np.fill_diagonal(half, 0)
        return half + half.T

    def lean(self, shift_noise: float) -> float:
        """Step 7: the total's remaining mean under the null. It is approximate, so only the estimate uses it."""
        reach = (FOLLOWING[1] - FOLLOWING[0]) / 2
        z = reach / max(self._error, 1e-9)
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        from_bounds = 2 * reach * (reach * special.ndtr(-z) - self._error * density) * self._shift_size
        from_shared_noise = -(min(self._amount, 1) ** 2) * shift_noise
        return float(from_bounds + from_shared_noise)


def _margins(observed: np.ndarray, unit_effect: np.ndarray, spread: float, noise: float) -> tuple[float, float]:
    """Step 8: how far the 95% interval reaches below the estimate, and above it."""
    total = unit_effect.sum()
    rest = total - 2 * unit_effect
    if rest.min() < 0.01 * total:  # one cluster carries the contrast, so nothing shows how it would vary
        return np.inf, np.inf
    left_out = (observed.sum() - 2 * observed.sum(axis=1)) / rest
    jackknife = np.sqrt((len(left_out) - 1) * left_out.var())
    effective_clusters = total**2 / (unit_effect**2).sum()
    quantile = special.stdtrit(max(effective_clusters - 1, 1), 0.975)
    margin = quantile * max(jackknife, spread / total)
    growth = 2 * quantile**2 * noise / total
    return margin, growth + np.hypot(growth, margin)


def _residuals(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What the orthonormal columns of `basis` leave of `values`."""
    return values - basis @ (basis.T @ values)


def _by_cluster(starts: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(clusters,): the inner products of two arrays' rows, summed within each cluster."""
    return np.add.reduceat((left * right).sum(axis=1), starts[:-1])
