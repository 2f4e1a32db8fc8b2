"""When did a word change? The split that parts its contexts best, with a test that pays for the search."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from socembed.contrasts.groups import Groups
from socembed.design.hypotheses import GroupDesign, orthonormal_basis, with_intercept
from socembed.drift.clustering import clustered_by
from socembed.drift.intervals import as_change
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_conf_level
from socembed.inference.regression import Means, contrast
from socembed.text.targets import Target

_LEAST_SHARE = 0.05  # of the weight, on each side of a split
_LEAST_CLUSTERS = 4  # on each side: with fewer, one author's habits would win the search and then fail the test
_NOTES = {
    "none": "no change was found, so the date means nothing",
    "line": "a line fits as well: this may be steady drift, and no change point",
    "step": "",
}


def change_point_table(tests: DriftTests, target: Target, by: Hashable, conf_level: float) -> pd.DataFrame:
    """One row: the first level after the best split, with the splits that fit about as well as its interval."""
    check_conf_level(conf_level)
    levels = tests.documents.levels(by)
    levels.check_ordered("A change point needs an earlier and a later.")
    tests = clustered_by(tests, levels, is_step=True)
    groups, places = Groups(tests, levels.codes, levels), tests.places(target)
    means = groups.means(tests.contexts, places, less_shift=True)
    present, numbers = np.flatnonzero(means.weights), np.arange(levels.size)
    if len(present) < 2:
        raise InputError(f"{target.name!r} occurs at fewer than two levels of {levels.column!r}, so it has no change.")

    later = (numbers >= present[1:, None]) @ means.weights / means.weights.sum()
    clusters = _fewest_clusters(groups, places.documents, present[1:])
    balance = np.where(clusters >= min(_LEAST_CLUSTERS, clusters.max()), np.minimum(later, 1 - later), -1)
    candidates = present[1:][balance >= min(_LEAST_SHARE, balance.max())]
    after = numbers >= candidates[:, None]
    fits = _Fits(means, np.vstack([after, levels.positions]), _fixed_within_levels(groups.design))  # last, a line
    best = int(fits.explained[:-1].argmax())
    test = groups.test(target, places, np.array([~after[best], after[best]]))
    p_value = np.minimum(test.p_value * len(candidates), 1)  # Bonferroni's bound holds however the split was chosen

    low, high, shape = present[1], present[-1], "none"
    if p_value < 0.05:
        shape = "line" if fits.as_good(best, 0.95)[-1] and len(present) > 2 else "step"
    if p_value < 1 - conf_level:
        # The search leaves out the edges, so an interval that reaches one goes on to the end.
        near = fits.as_good(best, conf_level)[:-1]
        low, high = low if near[0] else candidates[near][0], high if near[-1] else candidates[near][-1]
    row = dict(zip(["estimate", "conf_low", "conf_high"], levels.values[[candidates[best], low, high]], strict=True))
    row |= {"n": len(places), "p_value": p_value, "change": as_change(test.estimate / test.length)}
    row |= {"shape": shape, "note": test.note or _NOTES[shape], "held_fixed": groups.design.held_fixed}
    return pd.DataFrame([{"word": target.name, **row}])


def _fewest_clusters(groups: Groups, documents: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """(splits,): the clusters among the `documents` on the scarcer side of each split, by the scarcer column."""
    counts = []
    for way in groups.tests.documents.tested_clusters.ways:
        levels = pd.Series(groups.design.groups[documents]).groupby(way.codes[documents])
        counts.append((levels.min().to_numpy() < splits[:, None]).sum(axis=1))
        counts.append((levels.max().to_numpy() >= splits[:, None]).sum(axis=1))
    return np.asarray(np.min(counts, axis=0))


def _fixed_within_levels(design: GroupDesign) -> np.ndarray:
    """(levels, any): the intercept, and the other terms that never vary within a level, such as a ruling party.

    The levels' means cannot be adjusted for those, so the paths are.
    """
    level_means = np.linalg.lstsq(design.indicators, design.adjusters)[0]
    within = design.adjusters - design.indicators @ level_means
    varying = orthonormal_basis(within.T, float(np.linalg.norm(level_means)))
    return with_intercept(level_means - level_means @ varying @ varying.T)


class _Fits:
    """Regressions of the levels' means on each of some `paths` (paths, levels), given the columns of `others`."""

    def __init__(self, means: Means, paths: np.ndarray, others: np.ndarray) -> None:
        self._means, self._paths, self._others = means, paths.astype(float), orthonormal_basis(others)
        self._lengths = np.sqrt((means.weights * self._centred(means.weights) ** 2).sum(axis=-1, keepdims=True))
        self._effects = self._fitted(means.estimate)
        self.explained = (self._effects**2).sum(axis=-1) - means.noise_of(self._fitted, means.in_all)

    def _centred(self, weights: np.ndarray) -> np.ndarray:
        """The paths less their weighted fit on the others. `weights` is (levels,)."""
        weighted = weights[:, None] * self._others
        inverse = np.linalg.pinv(self._others.T @ weighted, rcond=1e-10, hermitian=True)
        return np.asarray(self._paths - self._paths @ weighted @ inverse @ self._others.T)

    def _fitted(self, levels: np.ndarray) -> np.ndarray:
        """(paths, dim): each slope, scaled so that its square is the sum of squares that the path explains."""
        weights = np.where(np.isnan(levels[:, 0]), 0, self._means.weights)
        centred = self._centred(weights)
        squares = (weights * centred**2).sum(axis=-1, keepdims=True).clip(min=1e-12)
        return np.asarray(self._lengths * weights * centred / squares @ np.nan_to_num(levels))

    def as_good(self, best: int, conf_level: float) -> np.ndarray:
        """(paths,): marks those that a likelihood ratio against the `best` does not reject (Hansen 2000)."""
        effect = self._effects[best]
        found = contrast(lambda levels: self._fitted(levels)[best] @ effect, self._means, self._means.in_all)
        # The variance of the noise in the effect's direction, raised as far as that direction is noise.
        variance = found.error**2 / max(self.explained[best], 1e-30)
        return np.asarray(self.explained[best] - self.explained <= -2 * np.log(1 - np.sqrt(conf_level)) * variance)
