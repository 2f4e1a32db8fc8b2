"""The robust drift test for one word. docs/methods.md derives it, in the numbered steps that the comments name."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.intervals import lower_bound, squared_length, standard_error, upper_bound
from socembed.drift.products import CrossProducts, Sharing, Sums, compress, debias
from socembed.drift.tails import tail_probability
from socembed.drift.two_way import two_way_sums
from socembed.drift.units import CorpusMeans, Units
from socembed.runtime.kernels import kernel, offsets

MIN_CLUSTERS = 8
FOLLOWING = (0.0, 2.0)  # from standing still to moving twice as far as the corpus
_MIN_INFORMATION = 0.02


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


class _Projected(NamedTuple):
    """What step 1 gives. Each has a row per unit."""

    nuisance: np.ndarray
    tested: np.ndarray
    effect: np.ndarray
    y: np.ndarray
    shift: np.ndarray
    shift_noise: np.ndarray


def robust_test(
    units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None = None, with_effect: bool = True
) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the `corpus`, if that is given.

    Without `with_effect`, it stops at the p-value.
    """
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return WordTest(note=f"absent from {description}")
    if units.n_clusters < MIN_CLUSTERS:
        return WordTest(note=f"too few clusters ({units.n_clusters}{units.scarce}; the test needs {MIN_CLUSTERS})")

    # Step 1: weigh the units, and project the other terms off.
    projected = _project(units, hypothesis, corpus)
    if projected.tested.shape[1] == 0:
        return WordTest(note="confounded: where this word occurs, the term does not vary given the others")
    design = np.concatenate([projected.nuisance, projected.tested], axis=1)
    starts, compressed = compress(offsets(np.bincount(units.cluster)), design, *projected)
    nuisance, tested, effect, y, shift, shift_noise = compressed
    sharing = Sharing(starts, None if units.ways is None else np.repeat(units.ways, np.diff(starts), axis=1))

    # Step 2: weigh each pair of units from different clusters.
    weights = debias(sharing, nuisance, tested)
    unit_effect = sharing.sums(np.vecdot(effect, weights.times(effect)))
    information = np.vdot(tested, weights.times(tested))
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
    total, is_sampled = sums.observed[0].sum(), corpus is not None and corpus.sampled
    noise = float(np.vdot(shift_noise, weights.times(shift_noise))) if with_effect or is_sampled else 0.0
    if is_sampled:  # docs/encoders.md derives this
        excess, own_noise = following.sampling_excess(noise), ((tested.T @ following.residuals) ** 2).sum() - total
        sums = replace(sums, spread=sums.spread * (1 + excess / max(own_noise, sums.spread)))
        total, noise = total - excess, 0.0
    statistic = total / sums.spread

    # Step 6: the p-value.
    p_value, positive = 0.0, np.inf
    for flips in sums.flips:
        flips = flips / math.sqrt(2 * np.vdot(flips, flips))
        roots = np.linalg.eigvalsh(flips)
        p_value = max(p_value, tail_probability(statistic, flips, roots))
        positive = min(positive, roots[roots > 0].sum())
    df = float(tested.shape[1])
    if not with_effect:
        return WordTest(statistic=statistic, df=df, p_value=p_value)

    # Steps 7 to 9: the estimate, its interval, and the word's own length.
    estimate = (total - following.lean(noise)) / unit_effect[0].sum()
    error, error_df = standard_error(sums, unit_effect)
    quantile = special.stdtrit(error_df, 0.975)
    high = upper_bound(estimate, error, quantile, sums.spread / unit_effect[0].sum(), positive)
    low = lower_bound(estimate, quantile * error, p_value)
    length = squared_length(units, np.sqrt(units.weight * np.vecdot(projected.effect, projected.effect)))
    return WordTest(estimate, low, high, statistic, df, p_value, "", error, error_df, *length)


def _project(units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None) -> _Projected:
    """Step 1. All but `y` is the same throughout a cell, so it is worked out for the cells and then shared out."""
    cells, place, root, share = units.by_cell
    nuisance = orthonormal_basis(root * hypothesis.nuisance[cells])
    effect = _residuals(nuisance, root, hypothesis.tested[cells])
    tested = orthonormal_basis(effect, math.sqrt(np.vdot(root, root)) * hypothesis.largest)
    if corpus is None:
        shift, noise = np.zeros((len(cells), units.y.shape[1])), np.zeros_like(root)
    else:
        shift, noise = (_residuals(nuisance, root, own) for own in (corpus.means[cells], corpus.noise_at(cells)))
    nuisance, tested, effect, shift, noise = (
        _shared_out(own, place, share) for own in (nuisance, tested, effect, shift, noise)
    )
    return _Projected(
        nuisance, tested, effect, _residuals(nuisance, np.sqrt(units.weight)[:, None], units.y), shift, noise
    )


def _one_way_sums(weights: CrossProducts, products: CrossProducts, following: "_CorpusShift") -> Sums:
    inflation = np.maximum(1 - np.vecdot(weights.nuisance, weights.nuisance), 1e-3) ** -0.5
    observed, flips = weights.by_clusters(products, inflation)
    for pairs, scales in ((observed, 1), (flips, inflation)):
        _subtract_bias(pairs, *(weights.sharing.sums(scales * side)[0] for side in following.fitting_bias()))
    return Sums([observed.sum(axis=1)], math.sqrt(2 * np.vdot(flips, flips)), [flips])


@kernel
def _subtract_bias(pairs: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """In place, for `pairs` (clusters, clusters). A cluster's pair with itself becomes zero."""
    for g in range(len(x)):
        for h in range(len(x)):
            pairs[g, h] -= x[g] * y[h] + y[g] * x[h]
        pairs[g, g] = 0


class _CorpusShift:
    """Step 3: the multiple of the corpus's `shift` (units, dim) that a word follows, kept within `FOLLOWING`."""

    def __init__(self, weights: CrossProducts, tested: np.ndarray, shift: np.ndarray, y: np.ndarray) -> None:
        along = tested.T @ shift
        fitter = along / max(np.vdot(along, along), 1e-30)  # F, in the basis of the tested columns
        amount = float(np.vdot(fitter, tested.T @ y))
        self._amount = min(max(amount, FOLLOWING[0]), FOLLOWING[1])
        self.residuals = shift * -self._amount
        self.residuals += y
        weighted_shift = weights.times(shift)
        self._shift_size = float(np.vdot(weighted_shift, shift))
        share = np.vecdot(tested, self.residuals @ fitter.T)
        self._error = math.sqrt(Sharing.variance([part @ part for part in weights.sharing.sums(share)]))
        # An amount that was set to a bound does not depend on the noise, and so brings no bias.
        self._share = share if amount == self._amount else np.zeros_like(share)
        self._pull = np.vecdot(weighted_shift, self.residuals)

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
        density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        from_bounds = 2 * reach * (reach * special.ndtr(-z) - self._error * density) * self._shift_size
        from_shared_noise = -(min(self._amount, 1) ** 2) * shift_noise
        return float(from_bounds + from_shared_noise)


def _residuals(basis: np.ndarray, scale: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What the orthonormal columns of `basis` leave of `values`, once those are multiplied by `scale`."""
    scaled = scale * values
    scaled -= basis @ (basis.T @ scaled)
    return scaled


def _shared_out(values: np.ndarray, place: np.ndarray, share: np.ndarray) -> np.ndarray:
    """From a row per cell to a row per unit."""
    rows = values.take(place, axis=0)
    rows *= share
    return rows
