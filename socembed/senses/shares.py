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
_UNSEEN_ERRORS = 1.0  # a sample in which the predictions make no error does not show that they never do


@dataclass(frozen=True)
class Outcomes:
    """`predicted` (uses, senses) has indicators or probabilities, and `weights` (uses,) the uses that each stands for.

    `coded` (coded uses,) has the positions of a random sample, and `errors` (coded uses, senses) their true
    indicators less their predictions. Without a sample, the predictions are taken for the truth.
    `sampling` (uses,) has the sampling weights of the uses' documents.
    """

    predicted: np.ndarray
    weights: np.ndarray
    sampling: np.ndarray
    coded: np.ndarray
    errors: np.ndarray

    @classmethod
    def exact(cls, senses: np.ndarray, n_senses: int, weights: np.ndarray, sampling: np.ndarray) -> "Outcomes":
        indicators = np.eye(n_senses, dtype=np.float32)[senses]
        return cls(indicators, weights, sampling, np.empty(0, int), np.empty((0, n_senses)))

    @property
    def sizes(self) -> np.ndarray:
        """(uses,): what each stands for in the population."""
        return np.asarray(self.weights * self.sampling)

    def too_few_coded(self, levels: np.ndarray) -> np.ndarray:
        """(levels,): whether a level has too few coded uses to correct the predictions of its other uses."""
        n_coded = np.bincount(levels[self.coded], minlength=levels.max() + 1)
        return np.asarray((n_coded < np.bincount(levels, self.weights).clip(max=FEW_CODED)) & (len(self.coded) > 0))

    def totals(self, levels: np.ndarray) -> np.ndarray:
        """(uses, senses): weighted predictions, plus the coded uses' errors scaled up to their level's size.

        At a level with too few, a coded use stands for itself alone, or one label would decide the level's share.
        """
        level = levels[self.coded]
        scales = np.bincount(levels, self.sizes)[level] / np.bincount(level, self.sampling[self.coded])[level]
        return self._corrected(np.where(self.too_few_coded(levels)[level], 1, scales))

    def unbiased_totals(self, levels: np.ndarray) -> np.ndarray:
        """As `totals`, but if a level has too few coded uses, all errors are scaled up alike. Tests need these."""
        if not self.too_few_coded(levels).any():
            return self.totals(levels)
        return self._corrected(np.full(len(self.coded), self.sizes.sum() / self.sampling[self.coded].sum()))

    def _corrected(self, scales: np.ndarray) -> np.ndarray:
        totals = self.sizes[:, None] * self.predicted
        totals[self.coded] += (scales * self.sampling[self.coded])[:, None] * self.errors
        return totals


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

    Then, each (levels,), the variance from errors that the sample happens to lack, and its size.
    """
    level, n_levels, sampling = levels[outcomes.coded], levels.max() + 1, outcomes.sampling[outcomes.coded]
    n_coded, shares = np.bincount(level, minlength=n_levels), sampling / np.bincount(level, sampling)[level]
    influence = shares[:, None] * (outcomes.errors - sum_by(level, outcomes.errors, shares, n_levels)[level])
    uncoded = (1 - n_coded / np.bincount(levels, outcomes.weights)).clip(min=0)
    factor = uncoded * n_coded / (n_coded - 1).clip(min=1)
    unseen = _UNSEEN_ERRORS * uncoded * np.bincount(level, shares**2, n_levels) ** 2
    return influence, factor[:, None] * sum_by(level, influence**2, size=n_levels), unseen, n_coded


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
    totals = outcomes.unbiased_totals(levels) / outcomes.sampling[:, None]  # the units weigh them
    test, sums = ShareTest(units, hypothesis), units.members @ totals
    # In the joint test each sense is divided by the root of its share, as in Pearson's chi-squared.
    joint = sums / np.sqrt((sums.sum(axis=0) / weights.sum()).clip(min=1 / len(weights)))
    p_values = [*test.p_values(sums), *test.p_values(joint, width=sums.shape[1])]
    return [(p, test.note or ("its share is the same in every cluster" if np.isnan(p) else "")) for p in p_values]
