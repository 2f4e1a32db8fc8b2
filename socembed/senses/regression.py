"""Test whether senses depend on a term: a linear model of their indicators. docs/senses.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.robust import robust_test
from socembed.drift.units import Units, merge_clusters
from socembed.senses.outcomes import sums_by

_MOST_CLUSTERS, _MOST_UNITS, _FEWEST_GROUPS = 256, 1000, 24
_SAME = "its share is the same in every cluster"


@dataclass(frozen=True)
class SenseTests:
    """`p_values` and `notes` have an entry per sense, and last that of the joint test.

    `scores` (df, senses) are the outcomes along an orthonormal basis of what the term adds to the other terms, and
    `loadings` (df, cells) give the same for any column. `n` is the uses' total weight.
    """

    p_values: np.ndarray
    notes: list[str]
    scores: np.ndarray
    loadings: np.ndarray
    n: float

    @property
    def df(self) -> int:
        return len(self.scores)

    @property
    def spreads(self) -> np.ndarray:
        """(senses,): the standard deviation over uses of what the term adds to the fit."""
        return np.sqrt((self.scores**2).sum(axis=0) / self.n) if self.df else np.full(self.scores.shape[1], np.nan)

    def with_estimates_of(self, totals: np.ndarray, weights: np.ndarray, cells: np.ndarray) -> "SenseTests":
        """The same tests, with the `slopes` and `spreads` of other outcomes, given as to `sense_tests`."""
        means = sums_by(cells, totals / np.bincount(cells, weights)[cells, None], self.loadings.shape[1])
        return replace(self, scores=self.loadings @ means)

    def slopes(self, column: np.ndarray) -> np.ndarray:
        """(senses,): the coefficients of a term with one degree of freedom, coded as `column` (cells,)."""
        return np.asarray(self.scores[0] / (self.loadings[0] @ column))


def sense_tests(
    totals: np.ndarray, weights: np.ndarray, cells: np.ndarray, ways: Sequence[np.ndarray], hypothesis: Hypothesis
) -> SenseTests:
    """`totals` (uses, senses) are outcomes times `weights`. `cells` and each of the `ways` have a code per use."""
    ways = [np.unique(codes, return_inverse=True)[1] for codes in ways]
    unit, first = _crossed([*ways, cells])
    sizes, sums = np.bincount(unit, weights), sums_by(unit, totals)
    unit_ways, unit_cells = [codes[first] for codes in ways], cells[first]

    # Least squares on the uses is weighted least squares on the cells.
    cell, present = pd.factorize(unit_cells)
    root = np.sqrt(np.bincount(cell, sizes))[:, None]
    nuisance, own = orthonormal_basis(root * hypothesis.nuisance[present]), root * hypothesis.tested[present]
    effect, y = own - nuisance @ (nuisance.T @ own), sums_by(cell, sums) / root
    tested = orthonormal_basis(effect, float(np.linalg.norm(root) * np.abs(hypothesis.tested).max()))
    scores = tested.T @ y
    under_null = nuisance @ (nuisance.T @ y) / root

    residuals = totals - weights[:, None] * under_null[cell[unit]]
    pooled = _Pooled(residuals, weights, unit, (tested / root)[cell], unit_ways)
    units = _merged_units(sums, sizes, unit_cells, unit_ways)

    # In the joint test each sense is divided by the root of its share, as in Pearson's chi-squared.
    shares = sums.sum(axis=0) / sizes.sum()
    joint = np.diag(shares.clip(min=1 / len(weights)) ** -0.5)
    p_values, notes = [], []
    for chosen in [*np.eye(len(shares))[:, :, None], joint]:
        if np.ptp(units.y @ chosen, axis=0).max() < 1e-6:
            p_values.append(np.nan)
            notes.append(_SAME)
            continue
        robust = robust_test(replace(units, y=units.y @ chosen), hypothesis)
        p_values.append(robust.p_value if robust.note else max(robust.p_value, pooled.p_value(scores, chosen)))
        notes.append(_SAME if "same in every cluster" in robust.note else robust.note)
    loadings = np.zeros((len(scores), len(hypothesis.tested)))
    loadings[:, present] = (root * tested).T
    return SenseTests(np.array(p_values), notes, scores, loadings, float(sizes.sum()))


class _Pooled:
    """A test that takes uses and clusters to vary alike at all levels.

    The robust test learns each level's variance from that level. Where a rare sense happens to be absent from one, it
    would see no variance there and reject. This test does not, and the larger p-value counts.
    """

    def __init__(
        self, residuals: np.ndarray, weights: np.ndarray, unit: np.ndarray, tested: np.ndarray, ways: list[np.ndarray]
    ) -> None:
        """`residuals` (uses, senses) are weighted. `tested` (units, df) and the `ways` are by unit."""
        sizes, squares, sums = np.bincount(unit, weights), np.bincount(unit, weights**2), sums_by(unit, residuals)

        def pairs_within(codes: np.ndarray) -> _Pairs:
            totals, design = sums_by(codes, sums), sums_by(codes, sizes[:, None] * tested)
            return _Pairs((np.bincount(codes, sizes) ** 2).sum(), totals.T @ totals, design.T @ design)

        # Kinds of pairs: a use and itself, two uses of one unit, and two of one cluster that are in different units.
        own = _Pairs(squares.sum(), residuals.T @ residuals, tested.T @ (squares[:, None] * tested))
        in_unit = pairs_within(np.arange(len(sizes)))
        kinds = [own, in_unit.less(own), *(pairs_within(codes).less(in_unit) for codes in ways)]
        # The scores' covariance is a sum of Kronecker products: of the senses' covariance, and of the tested columns.
        self._parts = [(kind.residuals / kind.weight, kind.tested) for kind in kinds if kind.weight > 1e-9 * own.weight]

    def p_value(self, scores: np.ndarray, chosen: np.ndarray) -> float:
        """For the squared length of `scores @ chosen`, by the scaled chi-squared with its mean and variance."""
        parts = [(_positive(chosen.T @ senses @ chosen), design) for senses, design in self._parts]
        mean = sum(np.trace(senses) * np.trace(design) for senses, design in parts)
        half_variance = sum((a * c).sum() * (b * d).sum() for a, b in parts for c, d in parts)
        if mean < 1e-12:
            return 0.0
        return float(special.chdtrc(mean**2 / half_variance, ((scores @ chosen) ** 2).sum() * mean / half_variance))


class _Pairs(NamedTuple):
    """Sums over some pairs of uses: of the products of their weights, their residuals and their tested columns."""

    weight: float
    residuals: np.ndarray
    tested: np.ndarray

    def less(self, other: "_Pairs") -> "_Pairs":
        return _Pairs(self.weight - other.weight, self.residuals - other.residuals, self.tested - other.tested)


def _positive(covariance: np.ndarray) -> np.ndarray:
    """The matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray((vectors * values.clip(min=0)) @ vectors.T)


def _crossed(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's combination of codes, numbered in sorted order; and the first row of each."""
    keys = np.ravel_multi_index(tuple(columns), [codes.max() + 1 for codes in columns])
    _, first, combination = np.unique(keys, return_index=True, return_inverse=True)
    return combination, first


def _merged_units(sums: np.ndarray, sizes: np.ndarray, cells: np.ndarray, ways: list[np.ndarray]) -> Units:
    """The units as the robust test takes them. It looks at all pairs, so very many clusters are merged at random."""
    main_cells = [pd.Series(cells).iloc[pd.Series(sizes).groupby(codes).idxmax()].to_numpy() for codes in ways]
    n_groups, rng = _MOST_CLUSTERS, np.random.default_rng(0)
    while True:
        merged = [merge_clusters(main, n_groups, rng)[codes] for main, codes in zip(main_cells, ways, strict=True)]
        unit, first = _crossed([*merged, cells])
        if len(ways) == 1 or len(first) <= _MOST_UNITS or n_groups == _FEWEST_GROUPS:
            break
        n_groups = max(n_groups * 3 // 4, _FEWEST_GROUPS)
    cluster, heads = _crossed([codes[first] for codes in merged])
    both = np.array([codes[first][heads] for codes in merged]) if len(ways) == 2 else None
    weight, n_clusters = np.bincount(unit, sizes), min(int(codes.max()) + 1 for codes in ways)
    return Units(sums_by(unit, sums) / weight[:, None], weight, cells[first], cluster, n_clusters, both)
