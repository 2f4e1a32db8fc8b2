"""The robust drift test for one word. docs/methods.md derives it, in the numbered steps that the comments name."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from socembed._compute.kernels import kernel
from socembed.design.clusters import MIN_CLUSTERS
from socembed.design.hypotheses import Hypothesis
from socembed.drift.following import Following, find_following
from socembed.drift.intervals import lower_bound, squared_length, standard_error, upper_bound
from socembed.drift.one_way import one_way_sums
from socembed.drift.products import ROUNDS, CrossProducts, debias, form, own_size
from socembed.drift.residuals import CellFit, Rows, fit_cells, unit_rows
from socembed.drift.sharing import Sharing, find_sharing, sums_apart
from socembed.drift.tails import p_value_and_positive
from socembed.drift.two_way import RESIDUAL_ROUNDS, two_way_sums
from socembed.drift.units import CorpusMeans, Units

_MIN_INFORMATION = 0.02
# As a share of `own_size`: the total rounds at a few millionths, and noise gives it an SD near sqrt(2 / (dim df)).
_LEAST_SPREAD = 1e-4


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


def robust_test(
    units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None = None, with_effect: bool = True
) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the `corpus`, if that is given.

    Without `with_effect`, it stops at the p-value.
    """
    if units.why_no_test:
        found = robust_estimate(units, hypothesis, corpus)
        return replace(found, note=found.note or units.why_no_test)
    prepared = _prepared(units, hypothesis, corpus)
    if isinstance(prepared, str):
        return WordTest(note=prepared)
    fit, rows, word = prepared
    sharing, following, effect = word.sharing, word.following, word.effect

    # Steps 4 and 5: sum the products between clusters, and standardise.
    rounds, summed = (ROUNDS, one_way_sums) if units.ways is None else (RESIDUAL_ROUNDS, two_way_sums)
    products = debias(sharing, rows.nuisance, fit.nuisance.shape[1], rows.residuals, units.y.shape[1], rounds)
    observed, spread, flips = summed(sharing, rows, word.weights, products, following.x, following.y)
    if not spread > 1e-20:
        return WordTest(note="its contexts are the same in every cluster")
    spread = max(spread, _LEAST_SPREAD * own_size(rows.tested, rows.residuals))  # as where one cluster alone differs
    total, (excess, lean) = observed.sum(), word.corrections(corpus)
    if excess > 0:  # docs/encoders.md derives this
        own_noise = ((rows.tested.T @ rows.residuals) ** 2).sum(dtype=float) - total
        spread *= 1 + excess / max(own_noise, spread)
    statistic = (total - excess) / spread

    # Step 6: the p-value.
    p_values, positives = zip(*(p_value_and_positive(statistic, own) for own in flips), strict=True)
    p_value, df = max(p_values), float(fit.tested.shape[1])
    if not with_effect:
        return WordTest(statistic=statistic, df=df, p_value=p_value)

    # Steps 7 to 9: the estimate, its interval, and the word's own length.
    estimate = (total - excess - lean) / effect
    error, error_df = standard_error(sharing.codes, observed, spread, word.unit_effect)
    quantile = special.stdtrit(error_df, 0.975)
    high = upper_bound(estimate, error, quantile, spread / effect, min(positives))
    low = lower_bound(estimate, quantile * error, p_value)
    length = squared_length(units, fit.effect)
    return WordTest(estimate, low, high, statistic, df, p_value, "", error, error_df, *length)


def robust_estimate(units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None = None) -> WordTest:
    """Only the test's `estimate` and `length`, or its note. They need no pairs of units, and so take far less time."""
    prepared = _prepared(units, hypothesis, corpus)
    if isinstance(prepared, str):
        return WordTest(note=prepared)
    fit, rows, word = prepared
    bias = 2 * word.following.x @ sums_apart(word.sharing, word.following.y)
    total = form(word.sharing, word.weights, rows.residuals).sum() - bias - sum(word.corrections(corpus))
    return WordTest(estimate=total / word.effect, length=squared_length(units, fit.effect)[0])


class _Weighing(NamedTuple):
    """What steps 2 and 3 give. `effect` is the total under a unit effect, and `unit_effect` each one's part."""

    sharing: Sharing
    weights: CrossProducts
    effect: float
    unit_effect: np.ndarray
    information: float
    following: Following
    shift_noise: float

    def corrections(self, corpus: CorpusMeans | None) -> tuple[float, float]:
        """What the total gains because the corpus's shift comes from a sample; and its remaining mean (step 7)."""
        if corpus is not None and corpus.sampled:
            return self.following.sampling_excess(self.shift_noise), self.following.lean(0.0)
        return 0.0, self.following.lean(self.shift_noise)


def _prepared(
    units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None
) -> tuple[CellFit, Rows, _Weighing] | str:
    """Steps 1 to 3; or else the reason why the word cannot be tested."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return f"absent from {description}"
    if units.n_clusters < MIN_CLUSTERS:
        return f"too few clusters ({units.n_clusters}{units.scarce}; the test needs {MIN_CLUSTERS})"

    # Steps 1 and 3: weigh the units, project the other terms off, and let the word follow the corpus.
    fit = fit_cells(units, hypothesis, corpus)
    if fit.tested.shape[1] == 0:
        return "confounded: where this word occurs, the term does not vary given the others"
    rows = unit_rows(units, hypothesis, fit)

    word = _weigh(fit, rows, units.ways_or_none)
    if word.information < _MIN_INFORMATION * fit.tested.shape[1] or word.effect <= 0:
        return "confounded: where this word occurs, the term cannot be told from the clusters"
    return fit, rows, word


@kernel
def _weigh(fit: CellFit, rows: Rows, ways: np.ndarray) -> _Weighing:
    """Step 2: weigh each pair of units from different clusters."""
    sharing = find_sharing(rows.starts, ways)
    weights = debias(sharing, rows.nuisance, fit.nuisance.shape[1], rows.tested, fit.tested.shape[1], np.int64(ROUNDS))
    unit_effect, information = form(sharing, weights, rows.effect), form(sharing, weights, rows.tested).sum()
    following, shift_noise = find_following(sharing, fit, rows, weights), form(sharing, weights, rows.shift_noise).sum()
    return _Weighing(sharing, weights, unit_effect.sum(), unit_effect, information, following, shift_noise)
