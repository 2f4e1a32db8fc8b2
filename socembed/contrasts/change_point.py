"""When did a word change? The split that parts its contexts best, with a test that pays for the search."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from socembed.contrasts.distances import Comparer
from socembed.contrasts.means import Groups, Means, contrast
from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.design.regrouping import Regrouped, other_terms, split_by
from socembed.drift.change import change_table
from socembed.drift.clustering import by_split
from socembed.drift.residuals import FOLLOWING
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError
from socembed.text.targets import Target

_CRITICAL = -2 * np.log(1 - np.sqrt(0.95))  # of the likelihood ratio for a threshold (Hansen 2000)
_LEAST_SHARE = 0.05  # of the weight, on each side of a split
_LEAST_CLUSTERS = 4  # on each side: with fewer, one author's habits would win the search and then fail the test
_NOTES = {
    "none": "no change was found, so the date means nothing",
    "line": "a line fits as well: this may be steady drift, and no change point",
    "step": "",
}


def change_point_table(tests: DriftTests, target: Target, by: Hashable) -> pd.DataFrame:
    design, split = tests.documents.design, split_by(tests.documents, by)
    split.check_ordered("A change point needs an earlier and a later.")
    tests = by_split(tests, split, is_step=True)
    comparer = Comparer(tests, target, Regrouped.of(design, other_terms(design, [split]), split.codes))
    means = _own_means(comparer)
    present, numbers = np.flatnonzero(means.weights), np.arange(len(split.values))
    if len(present) < 2:
        raise InputError(f"{target.name!r} occurs at fewer than two levels of {split.column!r}, so it has no change.")
    later = (numbers >= present[1:, None]) @ means.weights / means.weights.sum()
    clusters = _fewest_clusters(comparer, present[1:])
    balance = np.where(clusters >= min(_LEAST_CLUSTERS, clusters.max()), np.minimum(later, 1 - later), -1)
    candidates = present[1:][balance >= min(_LEAST_SHARE, balance.max())]
    after = numbers >= candidates[:, None]

    paths = np.vstack([after, split.positions])  # each step, and last a line
    fits = _Fits(means, paths, _fixed_within_levels(comparer.design))
    best = int(fits.explained[:-1].argmax())
    test = comparer.test(np.array([~after[best], after[best]]))
    p_value = np.minimum(test.p_value * len(candidates), 1)  # Bonferroni's bound holds however the split was chosen
    plausible, shape = present[1:], "none"
    if p_value < 0.05:
        as_good = fits.explained[best] - fits.explained <= _CRITICAL * fits.noise_along(best)
        near, is_steady = as_good[:-1], as_good[-1] and len(present) > 2
        # The search leaves out the edges, so an interval that reaches one goes on to the end.
        ends = [present[1] if near[0] else candidates[near][0], present[-1] if near[-1] else candidates[near][-1]]
        plausible, shape = np.array(ends), "line" if is_steady else "step"
    dates = split.values[[candidates[best], plausible[0], plausible[-1]]]
    row = dict(zip(["estimate", "conf_low", "conf_high"], dates, strict=True))
    row |= {"n": len(comparer.places), "p_value": p_value, "change": change_table(pd.DataFrame([test]))["change"][0]}
    row |= {"shape": shape, "note": test.note or _NOTES[shape], "held_fixed": comparer.design.held_fixed}
    return pd.DataFrame([{"word": target.name, **row}])


def _fewest_clusters(comparer: Comparer, splits: np.ndarray) -> np.ndarray:
    """(splits,): the clusters that use the word on the scarcer side of each split, by the scarcer cluster column."""
    documents, counts = comparer.places.documents, []
    for way in comparer.tests.documents.tested_clusters.ways:
        levels = pd.Series(comparer.design.groups[documents]).groupby(way.codes[documents])
        counts.append((levels.min().to_numpy() < splits[:, None]).sum(axis=1))
        counts.append((levels.max().to_numpy() >= splits[:, None]).sum(axis=1))
    return np.asarray(np.min(counts, axis=0))


def _own_means(comparer: Comparer) -> Means:
    """The levels' means, less the multiple of the corpus's shift that the word follows."""
    groups = Groups(comparer.tests.documents, comparer.design)
    sample = groups.sample(comparer.tests.contexts, comparer.places)
    shift = comparer.builder().corpus.means[comparer.design.cells.of_document[sample.documents]]
    shift = shift - sample.weights @ shift / max(sample.weights.sum(), 1e-300)
    weighted = sample.weights[:, None] * shift
    amount = np.clip((weighted * sample.y).sum() / max((weighted * shift).sum(), 1e-30), *FOLLOWING)
    return groups.means(sample.less(amount * shift))


def _fixed_within_levels(design: Regrouped) -> np.ndarray:
    """(levels, any): the intercept, and the other terms that never vary within a level, such as a ruling party.

    The levels' means cannot be adjusted for those, so the paths are.
    """
    level_means = np.linalg.lstsq(design.indicators, design.adjusters)[0]
    varying = orthonormal_basis(
        (design.adjusters - design.indicators @ level_means).T, float(np.linalg.norm(level_means))
    )
    return with_intercept(level_means - level_means @ varying @ varying.T)


class _Fits:
    """Regressions of the levels' means on each of some `paths` (paths, levels), given the columns of `others`."""

    def __init__(self, means: Means, paths: np.ndarray, others: np.ndarray) -> None:
        self._means, self._paths, self._others = means, paths.astype(float), orthonormal_basis(others)
        self._lengths = np.sqrt((means.weights * self._centred(means.weights[None]) ** 2).sum(axis=-1, keepdims=True))
        self._effects = self._fitted(means.estimate)
        self.explained = (self._effects**2).sum(axis=-1) - means.noise_of(self._fitted, means.in_all)

    def _centred(self, weights: np.ndarray) -> np.ndarray:
        """The paths less their weighted fit on the others. `weights` is (..., 1, levels)."""
        weighted = weights.mT * self._others
        inverse = np.linalg.pinv(self._others.T @ weighted, rcond=1e-10, hermitian=True)
        return np.asarray(self._paths - self._paths @ weighted @ inverse @ self._others.T)

    def _fitted(self, levels: np.ndarray) -> np.ndarray:
        """(..., paths, dim): each slope, scaled so that its square is the sum of squares that the path explains."""
        weights = np.where(np.isnan(levels[..., 0]), 0, self._means.weights)[..., None, :]
        centred = self._centred(weights)
        spread = (weights * centred**2).sum(axis=-1, keepdims=True).clip(min=1e-12)
        return np.asarray(self._lengths * weights * centred / spread @ np.nan_to_num(levels))

    def noise_along(self, path: int) -> float:
        """The variance of the noise in the direction of a path's effect, raised as far as that direction is noise."""
        effect = self._effects[path]
        found = contrast(lambda levels: self._fitted(levels)[..., path, :] @ effect, [self._means], self._means.in_all)
        return float(found.error**2 / max(self.explained[path], 1e-30))
