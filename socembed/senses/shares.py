"""The senses' shares and their tests, corrected by any coded sample. docs/senses.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from socembed._compute.kernels import crossed, numbered, sum_by
from socembed.design.hypotheses import Hypothesis
from socembed.drift.shares import ShareTest, ShareUnits
from socembed.inference.proportions import documents_showing, level_means, score_interval
from socembed.inference.regression import t_quantile

FEW_CODED = 5
UNSEEN_ERRORS = 1.0  # a sample in which the predictions make no error does not show that they never do


@dataclass(frozen=True)
class Outcomes:
    """`predicted` (uses, senses) has indicators or probabilities, and `weights` (uses,) the uses that each stands for.

    `coded` (coded uses,) has the positions of a random sample, and `errors` (coded uses, senses) their true
    indicators less their predictions. Without a sample, the predictions are taken for the truth.
    `coded_weights` (coded uses,) is inversely proportional to each one's chance to be in the sample.
    `sampling` (uses,) has the sampling weights of the uses' documents.
    """

    predicted: np.ndarray
    weights: np.ndarray
    sampling: np.ndarray
    coded: np.ndarray
    errors: np.ndarray
    coded_weights: np.ndarray

    @classmethod
    def exact(cls, senses: np.ndarray, n_senses: int, weights: np.ndarray, sampling: np.ndarray) -> "Outcomes":
        indicators = np.eye(n_senses, dtype=np.float32)[senses]
        return cls(indicators, weights, sampling, np.empty(0, int), np.empty((0, n_senses)), np.empty(0))

    @property
    def sizes(self) -> np.ndarray:
        """(uses,): what each stands for in the population."""
        return np.asarray(self.weights * self.sampling)

    def too_few_coded(self, levels: np.ndarray) -> np.ndarray:
        """(levels,): whether a level has too few coded uses to correct the predictions of its other uses."""
        n_coded = np.bincount(levels[self.coded], minlength=levels.max() + 1)
        return np.asarray((n_coded < np.bincount(levels, self.weights).clip(max=FEW_CODED)) & (len(self.coded) > 0))

    def coded_shares(self, levels: np.ndarray) -> np.ndarray:
        """(coded uses,): the share of its level that each stands for."""
        level, sizes = levels[self.coded], self.coded_weights * self.sampling[self.coded]
        return np.asarray(sizes / np.bincount(level, sizes)[level])

    def coded_sizes(self, levels: np.ndarray) -> np.ndarray:
        """(coded uses,): what each one's error is multiplied by in `totals`.

        At a level with too few, a coded use stands for itself alone, or one label would decide the level's share.
        """
        level = levels[self.coded]
        scaled_up = np.bincount(levels, self.sizes)[level] * self.coded_shares(levels)
        return np.where(self.too_few_coded(levels)[level], self.sampling[self.coded], scaled_up)

    def totals(self, levels: np.ndarray) -> np.ndarray:
        """(uses, senses): weighted predictions, plus the coded uses' errors scaled up to their level's size.

        A level's mean error is spread over all its uses. Left with the coded ones, it would pass for noise.
        """
        level, sizes = levels[self.coded], self.coded_sizes(levels)
        mean_errors = sum_by(level, self.errors, self.coded_shares(levels), levels.max() + 1)
        mean_errors[self.too_few_coded(levels)] = 0
        totals = self.sizes[:, None] * (self.predicted + mean_errors[levels])
        totals[self.coded] += sizes[:, None] * (self.errors - mean_errors[level])
        return np.asarray(totals)

    def unbiased_levels(self, levels: np.ndarray) -> np.ndarray:
        """The levels; or if one has too few coded uses, a single one, whose `totals` are free of bias at each."""
        return 0 * levels if self.too_few_coded(levels).any() else levels


@dataclass(frozen=True)
class Shares:
    """`estimate`, `low` and `high` are (levels, senses). `given` (levels,) marks those with one cluster."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    given: np.ndarray


def corrected_shares(outcomes: Outcomes, levels: np.ndarray) -> np.ndarray:
    """(levels, senses): the mean prediction plus the coded uses' mean error, kept from falling below zero."""
    shares = sum_by(levels, outcomes.totals(levels)).clip(min=0)
    return shares / shares.sum(axis=1, keepdims=True)


def shares_by(
    outcomes: Outcomes, levels: np.ndarray, documents: np.ndarray, ways: Sequence[np.ndarray], conf_level: float = 0.95
) -> Shares:
    """`levels`, `documents` and each of the one or two `ways` of clustering have a code per use. No level is empty."""
    estimate, sizes = corrected_shares(outcomes, levels), np.bincount(levels, outcomes.sizes)
    coded_errors, coding_variance, unseen, n_coded = _coding_errors(outcomes, levels)
    totals = outcomes.sizes[:, None] * outcomes.predicted
    totals[outcomes.coded] += sizes[levels[outcomes.coded], None] * coded_errors
    row, firsts = crossed(documents, levels)
    weights, row_ways = np.bincount(row, outcomes.sizes), [codes[firsts] for codes in ways]
    found = level_means(sum_by(row, totals), weights, levels[firsts], row_ways)

    # The coding's error has a quantile of its own, as its degrees of freedom differ widely from the clusters'.
    sampling = replace(found, estimate=estimate, error=np.sqrt((found.error**2 - coding_variance).clip(min=0)))
    coding = t_quantile(conf_level, (n_coded[:, None] - 1).clip(min=1)) ** 2 * (coding_variance + unseen[:, None])
    n_uses = np.bincount(row, outcomes.weights)
    showing = documents_showing(sum_by(row, outcomes.predicted, outcomes.weights), n_uses, levels[firsts])
    low, high = score_interval(sampling, sizes**2 / np.bincount(levels, outcomes.sizes**2), showing, conf_level, coding)
    unknown = outcomes.too_few_coded(levels)  # nothing bounds the error of uncorrected predictions
    low[unknown], high[unknown] = 0, 1
    return Shares(estimate, low, high, found.given[:, 0])


def _coding_errors(outcomes: Outcomes, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each coded use's part in its level's error, and the variance (levels, senses) from coding only a sample.

    Then, each (levels,), the variance from errors that the sample happens to lack, and its effective size.
    """
    level, n_levels, shares = levels[outcomes.coded], levels.max() + 1, outcomes.coded_shares(levels)
    influence = shares[:, None] * (outcomes.errors - sum_by(level, outcomes.errors, shares, n_levels)[level])
    n_coded, weights = np.bincount(level, minlength=n_levels), outcomes.coded_weights
    chances = np.bincount(level, weights)[level] / (weights * np.bincount(levels, outcomes.weights)[level])
    uncoded = (1 - chances).clip(min=0)
    variance = sum_by(level, influence**2, uncoded, n_levels) * (n_coded / (n_coded - 1).clip(min=1))[:, None]
    squares = np.bincount(level, shares**2, n_levels)
    unseen = UNSEEN_ERRORS * np.bincount(level, uncoded * shares**2, n_levels) * squares
    return influence, variance, unseen, np.minimum(n_coded, 1 / squares.clip(min=1e-12))


def sense_effects(
    totals: np.ndarray, weights: np.ndarray, cells: np.ndarray, hypothesis: Hypothesis, step: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """The term's effect on each sense's share (senses,), and its degrees of freedom.

    `totals` (uses, senses) are outcomes times `weights`, and `cells` has a code per use.
    With one column, coded as `step` (cells,), the effect is its coefficient. Otherwise it is twice the standard
    deviation over uses of what the term adds to the fit.
    """
    present, cell = numbered(cells)
    root = np.sqrt(np.bincount(cell, weights))
    tested = hypothesis.adjust(present, root**2).tested
    scores, df = tested.T @ (sum_by(cell, totals) / root[:, None]), tested.shape[1]
    if step is not None and df == 1:
        return scores[0] / (tested[:, 0] @ (root * step[present])), df
    return 2 * np.sqrt((scores**2).sum(axis=0) / (weights.sum() if df else np.nan)), df


def sense_tests(
    outcomes: Outcomes, levels: np.ndarray, cells: np.ndarray, ways: Sequence[np.ndarray], hypothesis: Hypothesis
) -> list[tuple[float, str]]:
    """The p-value and the note of each sense, and last of the joint test.

    `levels`, `cells` and each of the `ways` have a code per use.
    """
    units, weights = ShareUnits.of(outcomes.weights, outcomes.sampling, cells, ways), outcomes.sizes
    totals = outcomes.totals(outcomes.unbiased_levels(levels)) / outcomes.sampling[:, None]  # the units weigh them
    test, sums = ShareTest(units, hypothesis), units.members @ totals
    # In the joint test each sense is divided by the root of its share, as in Pearson's chi-squared.
    joint = sums / np.sqrt((sums.sum(axis=0) / weights.sum()).clip(min=1 / len(weights)))
    p_values = [*test.p_values(sums), *test.p_values(joint, width=sums.shape[1])]
    return [(p, test.note or ("its share is the same in every cluster" if np.isnan(p) else "")) for p in p_values]
