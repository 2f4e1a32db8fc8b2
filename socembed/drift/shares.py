"""The drift test for shares, of words among the tokens or of senses among the uses. docs/methods.md has the method.

All outcomes have the same units, so the test's weights are found once, and thousands of words are tested together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import LinearOperator, eigsh

from socembed._compute.kernels import crossed, numbered
from socembed.design.hypotheses import Adjusted, Hypothesis
from socembed.drift.pairs import SharedPairs, debias
from socembed.drift.robust import MIN_INFORMATION, compression
from socembed.drift.units import clusters_worth, merge_clusters, too_few_clusters
from socembed.inference.covariance import inclusion_exclusion, with_intersections

_MOST_CLUSTERS, _MOST_UNITS = 256, 3000
_FEWEST_GROUPS = (24, 96)  # of two columns. Merging the scarcer, such as years, would cost most of the power
_BURST = 4  # times the residuals' root mean square


@dataclass(frozen=True)
class ShareUnits:
    """`members` (units, rows) has the weights of each unit's rows. `sizes`, `cell` and the `ways` are each (units,).

    Unweighted rows of the `effective_sizes` would be as precise.
    `n_clusters` is the scarcer column's count before any were merged, and `worth` their effective number.
    """

    members: sparse.csr_array
    sizes: np.ndarray
    effective_sizes: np.ndarray
    cell: np.ndarray
    ways: list[np.ndarray]
    n_clusters: int
    worth: float

    @classmethod
    def of(cls, sizes: np.ndarray, weights: np.ndarray, cells: np.ndarray, ways: Sequence[np.ndarray]) -> "ShareUnits":
        """From rows with these `sizes`, sampling `weights`, `cells` and clusters. Very many clusters are merged."""
        ways, n_groups = [numbered(codes)[1] for codes in ways], _MOST_CLUSTERS
        main_cells = [sparse.csr_array((sizes, (codes, cells))).argmax(axis=1).ravel() for codes in ways]
        while True:
            lots, merged = np.random.default_rng(0), []
            for main, codes, fewest in zip(main_cells, ways, _FEWEST_GROUPS, strict=False):
                merged.append(merge_clusters(main, max(n_groups, fewest), lots)[codes])
            unit, first = crossed(*merged, cells)
            if len(ways) == 1 or len(first) <= _MOST_UNITS or n_groups <= _FEWEST_GROUPS[0]:
                break
            n_groups = n_groups * 3 // 4
        members = sparse.csr_array((weights, (unit, np.arange(len(unit)))))
        counts = min(int(codes.max()) + 1 for codes in ways), clusters_worth(weights, ways)
        effective = (members @ sizes) ** 2 / (members @ (weights * sizes))
        return cls(members, members @ sizes, effective, cells[first], [codes[first] for codes in merged], *counts)


class ShareTest:
    """The test of one hypothesis on some units. `note` says why there is none, if so."""

    def __init__(self, units: ShareUnits, hypothesis: Hypothesis) -> None:
        model, groupings = hypothesis.adjust(units.cell, units.sizes), with_intersections(units.ways)
        self._to_rows = sparse.diags_array(units.sizes**-0.5).tocsr()
        if len(units.sizes) > 2 * (model.nuisance.shape[1] + model.tested.shape[1]) * (groupings[-1].max() + 1):
            rotation, cluster = compression(groupings[-1], design := np.hstack([model.nuisance, model.tested]))
            is_real = np.abs(rotation @ design).max(axis=1) > 1e-9  # any other row's direction is rounding's choice
            rotation, cluster = rotation[np.flatnonzero(is_real)], cluster[is_real]
            firsts = np.unique(groupings[-1], return_index=True)[1]
            model, self._to_rows = Adjusted(*(rotation @ values for values in model)), rotation @ self._to_rows
            groupings = [codes[firsts][cluster] for codes in groupings]
        self._model, self.df, self.note = model, model.tested.shape[1], ""
        self._weights = debias(SharedPairs.of(groupings), model.nuisance, model.tested)
        # Sampling weights make a row vary more. For the shuffles, all are brought to the variance of those compared.
        variances = self._to_rows.power(2) @ (units.sizes**2 / units.effective_sizes)
        compared = np.vecdot(model.tested, model.tested) @ variances / max(self.df, 1)
        self._to_alike = np.sqrt(compared / variances)[:, None]
        self._information = np.vdot(model.tested, self._weights @ model.tested)
        if too_few := too_few_clusters(units.n_clusters, units.worth):
            self.note = too_few
        elif self.df == 0 or self._information < MIN_INFORMATION * self.df:
            self.note = "confounded: the term cannot be told from the other terms and the clusters"
        else:
            self._scores = [_score_matrix(model, codes) for codes in groupings]
            self._cancelled = [_cancelled(model, self._to_rows @ units.sizes, codes) for codes in groupings[:2]]
            # The weights' largest eigenvalue bounds the total.
            weights = LinearOperator((len(model.tested),) * 2, lambda x: self._weights @ x.reshape(-1, 1), dtype=float)
            start = model.tested.sum(axis=1) + np.random.default_rng(0).normal(size=len(model.tested))
            self._largest = eigsh(weights, 1, which="LA", v0=start, tol=1e-6)[0][0]

    def p_values(self, sums: Any, width: int = 1) -> np.ndarray:
        """(tests,), from `sums` (units, tests * width): each test is a joint one of `width` outcomes.

        It is NaN for an outcome that the other terms explain.
        """
        n_tests = sums.shape[1] // width
        if self.note:
            return np.full(n_tests, np.nan)
        y = self._to_rows @ sums
        residuals = self._model.residuals(y := y.toarray() if sparse.issparse(y) else y)
        total = (residuals * (self._weights @ residuals)).sum(axis=0).reshape(n_tests, width).sum(axis=1)
        squares, sizes = ((values**2).sum(axis=0).reshape(n_tests, width).sum(axis=1) for values in (residuals, y))

        most = self._largest * squares

        # A burst in one unit would drag the other terms' fit, and so raise all residuals. It is cut down for that fit.
        bound = _BURST * np.sqrt((residuals**2).mean(axis=0))
        within_bounds = residuals.clip(-bound, bound)
        residuals += self._model.residuals(within_bounds) - within_bounds

        # The total's distribution if each cluster's score could have had the other sign.
        scores = [_by_test(matrix @ residuals, n_tests, self.df) for matrix in self._scores]
        covariances = [values.mT @ values for values in scores]
        in_all, p_values = (inclusion_exclusion(covariances) ** 2).sum(axis=(1, 2)), []
        for values, covariance in zip(scores[:2], covariances, strict=False):
            variance, third = _cumulants(values, covariance)
            growth = np.maximum(in_all / (covariance**2).sum(axis=(1, 2)).clip(min=1e-300), 1)
            p_values.append(_upper_tail(total, growth * variance, growth**1.5 * third, most))

        # That sees no variance in a small level from which a rare word is absent by chance. Shuffling the units does.
        # As far as the term varies within clusters, their own rates cancel, and must not count as variance.
        for members, share in self._cancelled:
            residuals = residuals - (1 - np.sqrt(1 - share)) * (members.T @ (members @ residuals))
            residuals /= np.sqrt(1 - share * members.shape[0] / len(residuals))
        rows, n = _by_test(self._to_alike * residuals, n_tests, 1), len(residuals)
        variance, third = _cumulants(rows, rows.mT @ rows)
        scale = self._information / (n * (n - 1))
        p_values.append(
            _upper_tail(total, scale * variance, scale * third / (n - 2) * self._information / self.df, most)
        )
        return np.where(squares > 1e-12 * sizes, np.max(p_values, axis=0), np.nan)


def _score_matrix(model: Adjusted, codes: np.ndarray) -> sparse.csr_array:
    """(clusters * df, units): it gives each cluster's scores from the residuals, raised for what fitting takes away."""
    n, df = model.tested.shape
    places = (df * codes[:, None] + np.arange(df)).ravel(), np.arange(n).repeat(df)
    matrix = sparse.csr_array((model.tested.ravel(), places))
    fitted = ((matrix @ model.nuisance) ** 2).reshape(codes.max() + 1, -1).sum(axis=1)
    leverage = fitted / np.bincount(codes, (model.tested**2).sum(axis=1)).clip(min=1e-30)
    return sparse.diags_array((1 - leverage).clip(min=1e-3).repeat(df) ** -0.5) @ matrix


def _cancelled(model: Adjusted, root: np.ndarray, codes: np.ndarray) -> tuple[sparse.csr_array, float]:
    """The clusters' orthonormal indicators (clusters, units), and the share of the tested columns within clusters."""
    lengths = np.sqrt(np.bincount(codes, root**2))
    members = sparse.csr_array((root / lengths[codes], (codes, np.arange(len(codes)))))
    return members, float(np.clip(1 - ((members @ model.tested) ** 2).sum() / model.tested.shape[1], 0, 1))


def _by_test(values: np.ndarray, n_tests: int, df: int) -> np.ndarray:
    """From (clusters * df, tests * width) to (tests, clusters, df * width)."""
    n_clusters = len(values) // df
    by_test = values.reshape(n_clusters, df, n_tests, -1).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(by_test).reshape(n_tests, n_clusters, -1)


def _cumulants(scores: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(tests,): the variance and the third cumulant, under random signs, of the sum of all products of two scores.

    They are 2 trace(K^2) and 8 trace(K^3), where K has the products between different rows of `scores`.
    """
    squares, through_all = np.vecdot(scores, scores), np.vecdot(scores @ covariance, scores)
    cubed = (covariance @ covariance * covariance).sum(axis=(1, 2))
    variance = 2 * ((covariance**2).sum(axis=(1, 2)) - np.vecdot(squares, squares))
    return variance, 8 * (cubed - np.vecdot(squares, 3 * through_all - 2 * squares**2))


def _upper_tail(total: np.ndarray, variance: np.ndarray, third: np.ndarray, most: np.ndarray) -> np.ndarray:
    """P(X >= total), for the beta distribution that has the mean 0, these cumulants, and the upper end `most`."""
    sd = np.sqrt(variance.clip(min=1e-100))
    skew = (third / sd**3).clip(0, np.sqrt(8))
    end = (most / sd).clip(skew + 2, 1e4)  # no such distribution ends very near its mean
    odds = end * (2 + skew * end) / (2 * end - skew)  # the second shape parameter over the first
    a = (end**2 / odds - 1) / (1 + odds)
    return np.asarray(special.betaincc(a, a * odds, ((1 + odds * total / (sd * end)) / (1 + odds)).clip(0, 1 - 1e-3)))
