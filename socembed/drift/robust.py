"""The robust drift test for one word. docs/methods.md derives it, in the numbered steps that the comments name."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse, special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.products import CrossProducts, Sharing, Sums, compress, debias
from socembed.drift.two_way import two_way_sums
from socembed.drift.units import CorpusMeans, Units
from socembed.runtime.kernels import offsets

MIN_CLUSTERS = 8
FOLLOWING = (0.0, 2.0)  # from standing still to moving twice as far as the corpus
_MIN_INFORMATION = 0.02
_BOUND_STEPS = 20


@dataclass(frozen=True)
class WordTest:
    """The outcome for one word: numbers, or the reason in `note` why there are none.

    `error` is the estimate's standard error, with `error_df` degrees of freedom. `length` is the squared length of
    the word's mean context, and `length_error` its standard error.
    """

    estimate: float = np.nan
    conf_low: float = np.nan
    conf_high: float = np.nan
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str = ""
    error: float = np.nan
    error_df: float = np.nan
    length: float = np.nan
    length_error: float = np.nan


def robust_test(units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None = None) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the `corpus`, if that is given."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return WordTest(note=f"absent from {description}")
    if units.n_clusters < MIN_CLUSTERS:
        return WordTest(note=f"too few clusters ({units.n_clusters}{units.scarce}; the test needs {MIN_CLUSTERS})")

    # Step 1: weigh the units, and project the other terms off.
    scale = np.sqrt(units.weight)[:, None]
    nuisance = orthonormal_basis(scale * hypothesis.nuisance[units.cell])
    effect = _residuals(nuisance, scale * hypothesis.tested[units.cell])
    y = _residuals(nuisance, scale * units.y)
    shift = np.zeros_like(y) if corpus is None else _residuals(nuisance, scale * corpus.means[units.cell])
    shift_noise = np.zeros_like(scale) if corpus is None else _residuals(nuisance, scale * corpus.noise_at(units.cell))
    tested = orthonormal_basis(effect, float(np.linalg.norm(scale) * np.abs(hypothesis.tested).max()))
    if tested.shape[1] == 0:
        return WordTest(note="confounded: where this word occurs, the term does not vary given the others")
    length = _squared_length(units, scale[:, 0] * np.linalg.norm(effect, axis=1))
    starts = offsets(np.bincount(units.cluster))
    starts, compressed = compress(
        starts, np.hstack([nuisance, tested]), nuisance, tested, effect, y, shift, shift_noise
    )
    nuisance, tested, effect, y, shift, shift_noise = compressed
    sharing = Sharing(starts) if units.ways is None else Sharing(starts, np.repeat(units.ways, np.diff(starts), axis=1))

    # Step 2: weigh each pair of units from different clusters.
    weights = debias(sharing, nuisance, tested)
    unit_effect = sharing.sums((effect * weights.times(effect)).sum(axis=1))
    information = (tested * weights.times(tested)).sum()
    if information < _MIN_INFORMATION * tested.shape[1] or unit_effect[0].sum() <= 0:
        return WordTest(note="confounded: where this word occurs, the term cannot be told from the clusters")

    # Step 3: let the word follow the corpus.
    following = _CorpusShift(weights, tested, shift, y)

    # Steps 4 and 5: sum the products between clusters, and standardise.
    if units.ways is None:
        sums = _one_way_sums(weights, debias(sharing, nuisance, following.residuals), following)
    else:
        sums = two_way_sums(weights, following.residuals, following.fitting_bias())
    if not sums.spread > 1e-20:
        return WordTest(note="its contexts are the same in every cluster")
    total, noise = sums.observed[0].sum(), (shift_noise * weights.times(shift_noise)).sum()
    if corpus is not None and corpus.sampled:  # docs/encoders.md derives this
        excess, own_noise = following.sampling_excess(noise), ((tested.T @ following.residuals) ** 2).sum() - total
        sums = replace(sums, spread=sums.spread * (1 + excess / max(own_noise, sums.spread)))
        total, noise = total - excess, 0.0
    statistic = total / sums.spread

    # Step 6: the p-value.
    p_value, positive = 0.0, np.inf
    for flips in sums.flips:
        flips = flips / np.sqrt(2 * (flips**2).sum())
        roots = np.linalg.eigvalsh(flips)
        p_value = max(p_value, tail_probability(statistic, flips, roots))
        positive = min(positive, roots.clip(min=0).sum())

    # Steps 7 and 8: the estimate and its interval.
    estimate = (total - following.lean(noise)) / unit_effect[0].sum()
    error, error_df = _standard_error(sharing, sums, unit_effect)
    quantile = special.stdtrit(error_df, 0.975)
    high = _upper_bound(estimate, error, quantile, sums.spread / unit_effect[0].sum(), positive)
    low = _lower_bound(estimate, quantile * error, p_value)
    return WordTest(estimate, low, high, statistic, float(tested.shape[1]), p_value, "", error, error_df, *length)


def _one_way_sums(weights: CrossProducts, products: CrossProducts, following: "_CorpusShift") -> Sums:
    inflation = np.maximum(1 - (weights.nuisance**2).sum(axis=1), 1e-3) ** -0.5
    observed, flips = weights.by_clusters(products, inflation)
    for pairs, scales in ((observed, 1), (flips, inflation)):
        half = np.outer(*(weights.sharing.sums(scales * side)[0] for side in following.fitting_bias()))
        np.fill_diagonal(half, 0)
        pairs -= half + half.T
    return Sums([observed.sum(axis=1)], np.sqrt(2 * (flips**2).sum()), [flips])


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
        weighted_shift = weights.times(shift)
        self._shift_size = (weighted_shift * shift).sum()
        share = (fitter * self.residuals).sum(axis=1)
        self._error = np.sqrt(weights.sharing.variance([part @ part for part in weights.sharing.sums(share)]))
        # An amount that was set to a bound does not depend on the noise, and so brings no bias.
        self._share = share if amount == self._amount else np.zeros_like(share)
        self._pull = (weighted_shift * self.residuals).sum(axis=1)

    def fitting_bias(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y, each (units,), such that fitting the amount adds x[u] y[v] + y[u] x[v] to a pair's product."""
        return self._share, self._pull - self._share * self._shift_size / 2

    def sampling_excess(self, shift_noise: float) -> float:
        """What the total gains if the word follows the true shift, of which a sample gave this noisy estimate."""
        if shift_noise <= 0:
            return 0.0
        reliability = max(1 - shift_noise / max(self._shift_size, 1e-300), 1e-9)
        share = min(self._amount / reliability, FOLLOWING[1]) ** 2 * reliability
        if self._amount > reliability:  # the word shows more of a shift than the sample does, and may just follow it
            share = max(share, min(self._amount, 1))
        return float(share * shift_noise)

    def lean(self, shift_noise: float) -> float:
        """Step 7: the total's remaining mean under the null. It is approximate, so only the estimate uses it."""
        reach = (FOLLOWING[1] - FOLLOWING[0]) / 2
        z = reach / max(self._error, 1e-9)
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        from_bounds = 2 * reach * (reach * special.ndtr(-z) - self._error * density) * self._shift_size
        from_shared_noise = -(min(self._amount, 1) ** 2) * shift_noise
        return float(from_bounds + from_shared_noise)


def _standard_error(sharing: Sharing, sums: Sums, unit_effect: list[np.ndarray]) -> tuple[float, float]:
    """Step 8: the estimate's standard error, and its degrees of freedom."""
    total, variances = unit_effect[0].sum(), []
    for observed, own in zip(sums.observed, unit_effect, strict=True):
        rest = total - 2 * own
        if rest.min() < 0.01 * total:  # one cluster carries the contrast, so nothing shows how it would vary
            return np.inf, 1.0
        left_out = (observed.sum() - 2 * observed) / rest
        variances.append((len(left_out) - 1) * left_out.var())
    jackknife = np.sqrt(sharing.variance(variances))
    effective_clusters = min(total**2 / (own**2).sum() for own in unit_effect)
    return max(jackknife, sums.spread / total), max(effective_clusters - 1, 1)


def _upper_bound(estimate: float, error: float, quantile: float, null_error: float, positive: float) -> float:
    """Step 8: the effect from which the estimate would lie `quantile` standard errors below, on the scale of roots."""
    if error == np.inf:
        return np.inf
    noise = min(null_error / (2 * positive), error**2 / (4 * max(estimate, 1e-300)))
    square, excess = max(estimate + null_error * positive, 0), quantile * error
    for _ in range(_BOUND_STEPS):
        root_error = np.sqrt((error**2 + 4 * noise * excess) / (4 * (square + excess)))
        excess = (np.sqrt(square) + quantile * root_error) ** 2 - square
    return max(estimate + excess, 0.0)


def _lower_bound(estimate: float, margin: float, p_value: float) -> float:
    """Step 8: a bound that is above zero exactly when the test rejects at 5%."""
    if p_value >= 0.05:
        return min(estimate, 0.0)
    from_test = estimate * (1 - special.ndtri(0.05) / special.ndtri(max(p_value, 1e-300))) ** 2
    return max(estimate - margin, from_test)


def _squared_length(units: Units, weights: np.ndarray) -> tuple[float, float]:
    """Step 9: the squared length of the word's mean context, from products between clusters; and its standard error.

    `weights` (units,) say how much each unit counts in that mean.
    """
    shares, n_clusters = weights / weights.sum(), units.cluster.max() + 1
    centre = shares @ units.y
    mean = units.mean + centre
    parts = sparse.csr_array((shares, (units.cluster, np.arange(len(shares))))) @ units.y
    shares = np.bincount(units.cluster, shares)
    parts -= shares[:, None] * centre

    sharing = (
        Sharing(np.arange(n_clusters + 1)) if units.ways is None else Sharing(np.arange(n_clusters + 1), units.ways)
    )
    members = [sparse.csr_array((np.ones(n_clusters), (codes, np.arange(n_clusters)))) for _, codes in sharing.signed]
    # Centring takes from each cluster's part as much as its share of the whole, which is put back.
    kept = [np.maximum(1 - own, 0.05) for own in sharing.sums(shares)]
    noise = sharing.variance([((own @ parts) ** 2).sum(axis=1) @ (1 / k) for own, k in zip(members, kept, strict=True)])
    along = sharing.variance([own**2 @ (1 / k) for own, k in zip(sharing.sums(parts @ mean), kept, strict=True)])
    error = max(2 * np.sqrt(along), 1e-30)
    return max(mean @ mean - noise, error), error  # a length within its error of zero would blow the ratio up


def _residuals(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What the orthonormal columns of `basis` leave of `values`."""
    return values - basis @ (basis.T @ values)
