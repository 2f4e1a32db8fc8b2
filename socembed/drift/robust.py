"""The robust drift test for one word. docs/methods.md derives it, in the numbered steps that the comments name."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from socembed._compute.kernels import kernel, offsets, sum_by
from socembed.design.hypotheses import Adjusted, Hypothesis
from socembed.drift.pairs import Debiased, SharedPairs, debias, fitting_bias, pair_sums
from socembed.drift.units import CorpusShift, Units, too_few_clusters
from socembed.inference.covariance import joint_variance

FOLLOWING = (0.0, 2.0)  # from standing still to moving twice as far as the corpus
ALL_ALIKE = "its contexts are the same in every cluster"
MIN_INFORMATION = 0.02
_ROUNDING = 1e-5  # residuals that are smaller, as a share of the outcome, are mere rounding
# As a share of the units' products with themselves, of which debiasing leaves a few millionths as rounding error.
_LEAST_NULL_SD = 1e-4


@dataclass(frozen=True)
class WordTest:
    """The outcome for one word: numbers, or the reason in `note` why there are none. `intervals.py` reads them.

    `error` is the estimate's standard error, with `error_df` degrees of freedom, and `null_error` that under the null.
    `noise` is what sampling adds to a plain squared distance. `length` is the squared length of the word's mean
    context, and `length_error` its standard error. `DriftTests` adds the word's uses, its clusters and any `phrase`.
    """

    estimate: float = np.nan
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str = ""
    error: float = np.nan
    error_df: float = np.nan
    null_error: float = np.nan
    noise: float = np.nan
    length: float = np.nan
    length_error: float = np.nan
    n: int = 0
    n_clusters: int = 0
    phrase: str = ""


def robust_test(units: Units, hypothesis: Hypothesis, shift: CorpusShift | None = None) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the corpus's `shift`, if given."""
    if units.why_no_test:
        found = robust_estimate(units, hypothesis, shift)
        return replace(found, note=found.note or units.why_no_test)
    fit = _fit(units, hypothesis, shift)
    if isinstance(fit, str):
        return WordTest(note=fit)

    # Steps 4 and 5: sum the products between clusters, and standardise.
    by_unit, null_sd, flips = pair_sums(fit.weights, fit.model, fit.residuals, fit.fitting, fit.variances)
    if not null_sd > 1e-20:
        return WordTest(note=ALL_ALIKE)
    with_themselves = np.vecdot(fit.model.tested, fit.model.tested) @ np.vecdot(fit.residuals, fit.residuals)
    null_sd = max(null_sd, _LEAST_NULL_SD * with_themselves)  # as where one cluster alone differs
    total = by_unit.sum()
    if fit.sampling_excess > 0:  # docs/encoders.md derives this
        word_noise = ((fit.model.tested.T @ fit.residuals) ** 2).sum() - total
        null_sd *= 1 + fit.sampling_excess / max(word_noise, null_sd)
    statistic = (total - fit.sampling_excess) / null_sd

    # Step 6: the p-value, under each cluster column's changes of sign.
    flips = [matrix / (np.sqrt(2) * np.linalg.norm(matrix)) for matrix in flips]
    roots = [_eigenvalues(matrix.astype(np.float32)).astype(float) for matrix in flips]
    p_value = max(tail_probability(statistic, *pair) for pair in zip(flips, roots, strict=True))

    # Steps 7 and 8: the estimate and its standard error.
    null_error = null_sd / fit.unit_effect.sum()
    error, error_df = _jackknife(fit.weights.pairs.groupings, by_unit, fit.unit_effect)
    noise = null_error * min(values[values > 0].sum() for values in roots)
    errors = (max(error, null_error), error_df, null_error, noise)
    return WordTest(fit.estimate(total), statistic, float(fit.model.tested.shape[1]), p_value, "", *errors, *fit.length)


def robust_estimate(units: Units, hypothesis: Hypothesis, shift: CorpusShift | None = None) -> WordTest:
    """Only the test's `estimate` and `length`, or its note. They need no pairs of units, and so take far less time."""
    fit = _fit(units, hypothesis, shift)
    if isinstance(fit, str):
        return WordTest(note=fit)
    total = np.vdot(fit.residuals, fit.weights @ fit.residuals) - fitting_bias(fit.weights.pairs, fit.fitting).sum()
    return WordTest(estimate=fit.estimate(total), length=fit.length[0])


class _Fit(NamedTuple):
    """What steps 1 to 3 give. `unit_effect` (units,) is each one's part of the total under an effect of size 1.

    `fitting` and `variances` are those of `pair_sums`. Under the null, the total gains `sampling_excess` if the
    corpus's shift comes from a sample, and beyond that has the mean `null_bias`. `length` is that of `_squared_length`.
    """

    model: Adjusted
    weights: Debiased
    unit_effect: np.ndarray
    residuals: np.ndarray
    fitting: np.ndarray
    variances: np.ndarray
    sampling_excess: float
    null_bias: float
    length: tuple[float, float]

    def estimate(self, total: float) -> float:
        return float((total - self.sampling_excess - self.null_bias) / self.unit_effect.sum())


def _fit(units: Units, hypothesis: Hypothesis, corpus: CorpusShift | None) -> _Fit | str:
    """Steps 1 to 3; or else the reason why the word cannot be tested."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return f"absent from {description}"
    if too_few := too_few_clusters(units.n_clusters, units.worth, units.scarce):
        return too_few

    # Step 1: weigh the units, and project the other terms off.
    model, root = hypothesis.adjust(units.cell, units.weight), np.sqrt(units.weight)[:, None]
    if model.tested.shape[1] == 0:
        return "confounded: in the documents tested, the term does not vary given the others"
    length = _squared_length(units, root[:, 0] * np.linalg.norm(model.effect, axis=1))
    n_cells = len(hypothesis.tested)
    corpus = corpus or CorpusShift(np.zeros((n_cells, units.y.shape[1])), np.zeros((n_cells, 0)))
    coordinates, directions = corpus.reduced
    outcomes = [np.multiply(root, units.y, dtype=np.float32)]  # it is wide, and single precision halves the work
    outcomes += [root * coordinates[units.cell], root * corpus.noise_at(units.cell)]
    variances = np.ones(len(units.y)) * units.variances
    if len(units.y) > max(model.nuisance.shape[1] + model.tested.shape[1], 4) * (units.cluster[-1] + 1):
        rotation, cluster = compression(units.cluster, np.hstack([model.nuisance, model.tested]))
        model, outcomes = Adjusted(*(rotation @ values for values in model)), [rotation @ values for values in outcomes]
        units, variances = replace(units, cluster=cluster), (rotation * rotation) @ variances
    y, shift, shift_noise = map(model.residuals, outcomes)
    if np.vdot(y, y) <= _ROUNDING**2 * np.vdot(outcomes[0], outcomes[0]):
        return ALL_ALIKE

    # Step 2: weigh each pair of units from different clusters.
    weights = debias(SharedPairs.of(units.groupings), model.nuisance, model.tested)
    unit_effect = np.vecdot(model.effect, weights @ model.effect)
    information = np.vdot(model.tested, weights @ model.tested)
    if information < MIN_INFORMATION * model.tested.shape[1] or unit_effect.sum() <= 0:
        return "confounded: in the documents tested, the term cannot be told from the clusters"

    # Step 3: let the word follow the corpus. The shift is in coordinates along its `directions`.
    fitter = model.tested @ (model.tested.T @ shift)
    fitter /= max(np.vdot(fitter, fitter), 1e-30)
    y_along = y @ directions.T
    unbounded = np.vdot(fitter, y_along)
    amount = float(np.clip(unbounded, *FOLLOWING))
    residuals, residuals_along = y - (amount * shift).astype(np.float32) @ directions, y_along - amount * shift

    # Steps 4 and 7: what fitting that amount does to the total. At a bound it does not depend on the noise.
    weighted_shift, share = weights @ shift, np.vecdot(fitter, residuals_along)
    shift_size, noise_size = np.vdot(shift, weighted_shift), np.vdot(shift_noise, weights @ shift_noise)
    amount_error = np.sqrt(joint_variance([(np.bincount(codes, share) ** 2).sum() for codes in units.groupings]))
    share *= amount == unbounded
    fitting = np.column_stack([share, np.vecdot(weighted_shift, residuals_along) - share * shift_size / 2])
    excess = _sampling_excess(amount, shift_size, noise_size) if corpus.sampled else 0.0
    bias = _bias_from_bounds(amount_error) * shift_size - (0 if corpus.sampled else min(amount, 1) ** 2 * noise_size)
    return _Fit(model, weights, unit_effect, residuals, fitting, variances, excess, bias, length)


def compression(cluster: np.ndarray, design: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """A rotation of each cluster's units down to one per column of `design`, and the clusters of the new units.

    It changes no sum that the design weights. With a continuous covariate, a cluster can have thousands of units.
    """
    sizes, (n_units, width) = np.bincount(cluster), design.shape
    place = np.arange(n_units) - offsets(sizes)[cluster]
    blocks = np.zeros((len(sizes), max(sizes.max(), width), width))
    blocks[cluster, place] = design
    new_sizes = sizes.clip(max=width)
    unit, column = np.nonzero(np.arange(width) < new_sizes[cluster, None])
    entries = np.linalg.qr(blocks).Q[cluster[unit], place[unit], column]
    rotation = sparse.csr_array((entries, (offsets(new_sizes)[cluster[unit]] + column, unit)))
    return rotation, np.repeat(np.arange(len(sizes)), new_sizes)


def _sampling_excess(amount: float, shift_size: float, noise_size: float) -> float:
    """What the total gains if the word follows the true shift, of which a sample gave this noisy estimate."""
    if noise_size <= 0:
        return 0.0
    reliability = max(1 - noise_size / max(shift_size, 1e-300), 1e-9)
    share = min(amount / reliability, FOLLOWING[1]) ** 2 * reliability
    if amount > reliability:  # the word shows more of a shift than the sample does, and may just follow it
        share = max(share, min(amount, 1))
    return share * noise_size


def _bias_from_bounds(error: float) -> float:
    """Step 7: the total's mean per unit of the shift's own, if the amount is normal about 1 with this `error`."""
    z = 1 / max(error, 1e-9)
    return float(2 * (special.ndtr(-z) - error * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))


@kernel
def _eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """LAPACK's, ascending. Called from NumPy it would keep the other threads waiting."""
    return np.linalg.eigvalsh(matrix)


def tail_probability(statistic: float, flips: np.ndarray, roots: np.ndarray) -> float:
    """Step 6: P(s' K s >= statistic) under random signs s, by the saddlepoint approximation.

    K is `flips` (clusters, clusters), scaled to give variance 1, and `roots` are its eigenvalues, ascending.
    """
    if abs(statistic) < 1e-3:  # the formula's limit at the mean
        return float(special.ndtr(-statistic - 8 * (roots**3).sum() / 6))
    n, row_squares = len(roots), np.vecdot(flips, flips)
    dimension = max(n, 3 * row_squares.sum() ** 2 / (row_squares @ row_squares))
    attainable = np.clip(statistic, n * roots[0], n * roots[-1])
    # The last entry stands for all the zeros that pad the roots to that dimension.
    a = np.append(roots, 0) - attainable / np.sqrt(dimension * (dimension + 2))
    repeats = np.append(np.ones(n), dimension - n)
    poles = (1 - 1e-12) / (2 * a[[0, -2]])
    s = optimize.brentq(lambda s: repeats @ (a / (1 - 2 * s * a)), *poles, maxiter=500)
    w = np.sign(s) * np.sqrt(repeats @ np.log1p(-2 * s * a))
    v = s * np.sqrt(2 * repeats @ (a / (1 - 2 * s * a)) ** 2)
    return float(special.ndtr(-w - np.log(v / w) / w))


def _jackknife(groupings: list[np.ndarray], by_unit: np.ndarray, unit_effect: np.ndarray) -> tuple[float, float]:
    """Step 8: the estimate's standard error by leaving out clusters, and its degrees of freedom."""
    effect, variances, n_clusters = unit_effect.sum(), [], []
    for codes in groupings:
        effects = np.bincount(codes, unit_effect)
        if (effect - 2 * effects).min() < 0.01 * effect:  # one cluster carries the contrast: nothing shows its variance
            return np.inf, 1.0
        left_out = (by_unit.sum() - 2 * np.bincount(codes, by_unit)) / (effect - 2 * effects)
        variances.append((len(left_out) - 1) * left_out.var())
        n_clusters.append(effect**2 / (effects @ effects))
    return float(np.sqrt(joint_variance(variances))), max(min(n_clusters) - 1, 1)


def _squared_length(units: Units, weights: np.ndarray) -> tuple[float, float]:
    """Step 9: the squared length of the word's mean context under these `weights`, less its noise; and its error."""
    shares = weights / weights.sum()
    centre = shares @ units.y
    mean, noises, variances = units.mean + centre, [], []
    for codes in units.groupings:
        cluster_shares = np.bincount(codes, shares)
        parts = sum_by(codes, units.y, shares) - np.outer(cluster_shares, centre)
        kept = (1 - cluster_shares).clip(min=0.05)  # centring takes its share of the whole from each cluster's part
        noises.append((np.vecdot(parts, parts) / kept).sum())
        variances.append(((parts @ mean) ** 2 / kept).sum())
    error = max(2 * np.sqrt(joint_variance(variances)), 1e-30)
    return max(mean @ mean - joint_variance(noises), error), error  # a length near zero would blow the ratio up
