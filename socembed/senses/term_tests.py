"""Test whether senses depend on a term: a linear model of their indicators. docs/senses.md has the method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from socembed._compute.kernels import crossed, numbered, sum_by
from socembed.design.hypotheses import Hypothesis
from socembed.drift.robust import ALL_ALIKE, WordTest, robust_test
from socembed.drift.units import Units, merge_clusters

_MOST_CLUSTERS, _MOST_UNITS, _FEWEST_GROUPS = 256, 1000, 24
_SAME = "its share is the same in every cluster"


def sense_effects(
    totals: np.ndarray, weights: np.ndarray, cells: np.ndarray, hypothesis: Hypothesis, step: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """The term's effect on each sense's share (senses,), and its degrees of freedom. The arguments are as below.

    If it has one, coded as `step` (cells,), that is its coefficient. Otherwise it is twice the standard deviation over
    uses of what the term adds to the fit.
    """
    present, cell = numbered(cells)
    root = np.sqrt(np.bincount(cell, weights))
    tested = hypothesis.adjust(present, root**2).tested
    scores, df = tested.T @ (sum_by(cell, totals) / root[:, None]), tested.shape[1]
    if step is not None and df == 1:
        return scores[0] / (tested[:, 0] @ (root * step[present])), df
    return 2 * np.sqrt((scores**2).sum(axis=0) / (weights.sum() if df else np.nan)), df


def sense_tests(
    totals: np.ndarray, weights: np.ndarray, cells: np.ndarray, ways: Sequence[np.ndarray], hypothesis: Hypothesis
) -> list[tuple[float, str]]:
    """The p-value and the note of each sense, and last of the joint test.

    `totals` (uses, senses) are outcomes times `weights`. `cells` and each of the `ways` have a code per use.
    """
    ways = [numbered(codes)[1] for codes in ways]
    unit, first = crossed(*ways, cells)
    sizes, sums = np.bincount(unit, weights), sum_by(unit, totals)
    unit_ways, root = [codes[first] for codes in ways], np.sqrt(sizes)[:, None]
    model = hypothesis.adjust(cells[first], sizes)
    scores, under_null = model.tested.T @ (sums / root), (sums / root - model.residuals(sums / root)) / root
    pooled = _Pooled(totals - weights[:, None] * under_null[unit], weights, unit, model.tested / root, unit_ways)
    units = _merged_units(sums, sizes, cells[first], unit_ways)

    # In the joint test each sense is divided by the root of its share, as in Pearson's chi-squared.
    shares = sums.sum(axis=0) / sizes.sum()
    results = []
    for chosen in [*np.eye(len(shares))[:, :, None], np.diag(shares.clip(min=1 / len(weights)) ** -0.5)]:
        test = WordTest(note=_SAME)
        if np.ptp(units.y @ chosen, axis=0).max() >= 1e-6:
            test = robust_test(replace(units, y=units.y @ chosen), hypothesis)
        p_value = np.nan if test.note else max(test.p_value, pooled.p_value(scores, chosen))
        results.append((p_value, _SAME if test.note == ALL_ALIKE else test.note))
    return results


class _Pooled:
    """A test that takes uses and clusters to vary alike at all levels.

    The robust test learns each level's variance from that level. Where a rare sense happens to be absent from one, it
    would see no variance there and reject. This test does not, and the larger p-value counts.
    """

    def __init__(
        self, residuals: np.ndarray, weights: np.ndarray, unit: np.ndarray, tested: np.ndarray, ways: list[np.ndarray]
    ) -> None:
        """`residuals` (uses, senses) are weighted. `tested` (units, df) and the `ways` are by unit."""
        sizes, squares, sums = np.bincount(unit, weights), np.bincount(unit, weights**2), sum_by(unit, residuals)

        def pairs_within(codes: np.ndarray) -> _Pairs:
            totals, design = sum_by(codes, sums), sum_by(codes, sizes[:, None] * tested)
            return _Pairs((np.bincount(codes, sizes) ** 2).sum(), totals.T @ totals, design.T @ design)

        # Kinds of pairs: a use and itself, two uses of one unit, and two of one cluster that are in different units.
        itself = _Pairs(squares.sum(), residuals.T @ residuals, tested.T @ (squares[:, None] * tested))
        in_unit = pairs_within(np.arange(len(sizes)))
        kinds = [itself, in_unit.less(itself), *(pairs_within(codes).less(in_unit) for codes in ways)]
        # The scores' covariance is a sum of Kronecker products: of the senses' covariance, and of the tested columns.
        self._parts = [
            (kind.residuals / kind.weight, kind.tested) for kind in kinds if kind.weight > 1e-9 * itself.weight
        ]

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


def _merged_units(sums: np.ndarray, sizes: np.ndarray, cells: np.ndarray, ways: list[np.ndarray]) -> Units:
    """The units as the robust test takes them. It looks at all pairs, so very many clusters are merged at random."""
    main_cells = [pd.Series(cells).iloc[pd.Series(sizes).groupby(codes).idxmax()].to_numpy() for codes in ways]
    n_groups, rng = _MOST_CLUSTERS, np.random.default_rng(0)
    while True:
        merged = [merge_clusters(main, n_groups, rng)[codes] for main, codes in zip(main_cells, ways, strict=True)]
        unit, first = crossed(*merged, cells)
        if len(ways) == 1 or len(first) <= _MOST_UNITS or n_groups == _FEWEST_GROUPS:
            break
        n_groups = max(n_groups * 3 // 4, _FEWEST_GROUPS)
    cluster, heads = crossed(*(codes[first] for codes in merged))
    both = np.array([codes[first][heads] for codes in merged]) if len(ways) == 2 else None
    weight, n_clusters = np.bincount(unit, sizes), min(int(codes.max()) + 1 for codes in ways)
    return Units(sum_by(unit, sums) / weight[:, None], weight, cells[first], cluster, n_clusters, both)
