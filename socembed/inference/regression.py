"""The regression of a number: weighted least squares, and contrasts of it with their errors between clusters.

The errors are CR2's, with Satterthwaite's degrees of freedom (Bell and McCaffrey 2002), as in R's `estimatr`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed._compute.kernels import numbered, offsets, sum_by
from socembed.errors import check_conf_level
from socembed.inference.covariance import joint_variance, with_intersections

ESTIMATE_COLUMNS = ["estimate", "conf_low", "conf_high"]
CONFOUNDED = "confounded with the other terms"
ONE_CLUSTER = "rests on one cluster"
ONE_GIVEN = "one cluster, which the interval takes as given"
# As shares of a contrast's variance that the differences between clusters can show.
_NEARLY_ALL, _HARDLY_ANY = 0.9, 0.05


@dataclass(frozen=True)
class Contrast:
    """Estimates of any shape. `given` marks those that rest on a single cluster, which the `error` takes as given."""

    estimate: np.ndarray
    error: np.ndarray
    df: np.ndarray
    given: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        """Two-sided, against zero."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(2 * special.stdtr(self.df, -np.abs(self.estimate / self.error)))

    def table(self, conf_level: float) -> pd.DataFrame:
        """A row per estimate, with its interval."""
        margin = t_quantile(conf_level, self.df) * self.error
        columns = {"estimate": self.estimate, "conf_low": self.estimate - margin, "conf_high": self.estimate + margin}
        return pd.DataFrame(columns)


class Regression:
    """Least squares on `x` (rows, k), whose columns may be collinear. It serves any number of outcomes.

    A row is the mean of `counts` observations, each of which has the row's entry in `weights`. `ways` has each row's
    cluster in one column or two. A column with only one cluster is taken as given; if none is left, rows stand in.
    """

    def __init__(
        self, x: np.ndarray, weights: np.ndarray, ways: Sequence[np.ndarray], counts: np.ndarray | None = None
    ) -> None:
        # Times the root of its count, a row acts as a single observation.
        self._root = np.ones((len(x), 1)) if counts is None else np.sqrt(counts)[:, None]
        self._weights = weights[:, None] / weights.mean()
        _, values, axes = np.linalg.svd(np.sqrt(self._weights) * self._root * x, full_matrices=False)
        rank = np.count_nonzero(values > 1e-8 * values[0])
        self._axes, self._to_basis = axes[:rank], axes[:rank].T / values[:rank]
        self._basis = self._root * x @ self._to_basis  # B, such that B' W B = I

        varying = [numbered(codes)[1] for codes in ways if np.ptp(codes) > 0]
        self._lacks_a_column = len(varying) < len(ways)
        groupings = with_intersections(varying or [np.arange(len(x))])
        self._sandwiches = [_Sandwich(self._basis, self._weights, codes) for codes in groupings]

    def row_weights(self, contrasts: np.ndarray) -> np.ndarray:
        """(rows, q): each of the `contrasts` (q, k) of the coefficients, as weights on the outcome.

        They are NaN for a contrast that the data do not determine.
        """
        weights = self._root * self._weights * self._basis @ (contrasts @ self._to_basis).T
        return np.where(self.determines(contrasts), weights, np.nan)

    def rests_on_several(self, contrasts: np.ndarray) -> np.ndarray:
        """(q,): marks the `contrasts` (q, k) that are still determined without any one cluster of the first column."""
        lone = self._sandwiches[0].fitted_exactly() @ self._basis @ (contrasts @ self._to_basis).T
        return np.asarray(self.determines(contrasts) & (np.abs(lone) < 1e-6).all(axis=0))

    def determines(self, contrasts: np.ndarray) -> np.ndarray:
        """(q,): marks the `contrasts` (q, k) that the data can estimate."""
        outside = np.linalg.norm(contrasts - contrasts @ self._axes.T @ self._axes, axis=1)
        return np.asarray(outside <= 1e-6 * np.linalg.norm(contrasts, axis=1))

    def contrast(self, y: np.ndarray, contrasts: np.ndarray) -> Contrast:
        """The `contrasts` (q, k) for one outcome (rows,), or for several (rows, outcomes)."""
        return self.weighted_sums(y, self.row_weights(contrasts))

    def weighted_sums(self, y: np.ndarray, row_weights: np.ndarray) -> Contrast:
        """(q,) or (q, outcomes): the sums of `y` under any `row_weights` (rows, q), with errors from the residuals."""
        outcomes = self._root * y.reshape(len(y), -1)
        residuals = outcomes - self._basis @ ((self._weights * self._basis).T @ outcomes)
        weights = np.nan_to_num(row_weights) / self._root
        variances, dfs, seen = zip(*(way.variances(weights, residuals) for way in self._sandwiches), strict=True)
        variance = joint_variance(variances)
        given = self._lacks_a_column | (np.min(seen[:2], axis=0) < _NEARLY_ALL)
        found = np.broadcast_arrays(np.sqrt(variance), _joint_df(variance, variances[:2], dfs[:2]), given)
        estimate = row_weights.T @ y
        return Contrast(estimate, *(values.reshape(estimate.shape) for values in found))


class _Sandwich:
    """The CR2 variance by one grouping. Its working model is that observations are independent and vary alike.

    Residuals then have the covariance (I - H)(I - H)' = I - L C L', with L = [B, W B]. CR2 multiplies each cluster's
    by the inverse root of its block of that matrix, which is I + U diag(factors) U' for a thin U.
    """

    def __init__(self, basis: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> None:
        weighted, identity = weights * basis, np.eye(basis.shape[1])
        self._codes, self._left = codes, np.hstack([basis, weighted])
        self._core = np.block([[-weighted.T @ weighted, identity], [identity, 0 * identity]])
        sizes, in_order = np.bincount(codes), np.argsort(codes, kind="stable")
        starts, blocks, factors = offsets(sizes)[:-1], [], []
        for size in np.unique(sizes):  # clusters of one size are solved together
            rows = in_order[starts[sizes == size, None] + np.arange(size)]
            q, r = np.linalg.qr(self._left[rows])
            values, vectors = np.linalg.eigh(np.eye(r.shape[1]) - r @ self._core @ r.mT)
            factors.append(np.where(values > 1e-9, values, np.inf).ravel() ** -0.5 - 1)
            entries = ((q @ vectors).mT.ravel(), rows.repeat(values.shape[1], axis=0).ravel())
            blocks.append(sparse.csr_array((*entries, size * np.arange(values.size + 1)), (values.size, len(codes))))
        self._thin, self._factors = sparse.vstack(blocks, "csr"), np.concatenate(factors)[:, None]

    def fitted_exactly(self) -> sparse.csr_array:
        """(any, rows): the combinations of one cluster's rows whose residual is zero whatever the outcome."""
        return self._thin[np.flatnonzero(self._factors == -1)]

    def variances(self, weights: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For sums under `weights` (rows, q): the variances (q, outcomes), their df, and the share that they see.

        That share is under 1 where a cluster is fitted exactly. The variance is scaled up for it, or else is NaN.
        """
        adjusted = weights + self._thin.T @ (self._factors * (self._thin @ weights))
        variances = np.array([(sum_by(self._codes, residuals, column) ** 2).sum(axis=0) for column in adjusted.T])
        mean, half_variance = np.array([self._moments(column) for column in adjusted.T]).T[..., None]
        seen = mean / (weights**2).sum(axis=0).clip(min=1e-300)[:, None]
        is_known = np.where(seen > _HARDLY_ANY, 1, np.nan)
        return variances / (is_known * seen), mean**2 / (is_known * half_variance), seen

    def _moments(self, adjusted: np.ndarray) -> tuple[float, float]:
        """The trace of G and that of its square, where G is the covariance of the clusters' sums of residuals."""
        squares, left = np.bincount(self._codes, adjusted**2), sum_by(self._codes, self._left, adjusted)
        fitted, product = np.vecdot(left @ self._core, left), self._core @ (left.T @ left)
        return (squares - fitted).sum(), squares @ (squares - 2 * fitted) + (product * product.T).sum()


def _joint_df(variance: np.ndarray, variances: Sequence[np.ndarray], dfs: Sequence[np.ndarray]) -> np.ndarray:
    """Satterthwaite's for a `variance` that is made of each column's, and no fewer than the scarcer column has."""
    with np.errstate(invalid="ignore", divide="ignore"):
        combined = variance**2 / np.nansum(np.square(variances) / dfs, axis=0)
    return np.asarray(np.fmax(np.fmin(combined, np.fmax.reduce(dfs)), np.fmin.reduce(dfs)))


def fieller(found: Contrast, conf_level: float) -> tuple[float, float]:
    """The interval of a ratio (Fieller 1954), from contrasts for its numerator, its denominator and their sum.

    It is NaN if the denominator cannot be told from zero.
    """
    (top, bottom, _), squares = found.estimate, t_quantile(conf_level, found.df[0]) ** 2 * found.error**2
    largest = np.sqrt(squares[0] * squares[1])
    product = np.clip((squares[2] - squares[0] - squares[1]) / 2, -largest, largest)
    a, b, c = bottom**2 - squares[1], top * bottom - product, top**2 - squares[0]
    if not a > 0:
        return np.nan, np.nan
    root = np.sqrt(max(b**2 - a * c, 0))
    return (b - root) / a, (b + root) / a


def effective_number(weights: np.ndarray) -> np.ndarray:
    """Kish's effective number of the entries along the first axis."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0).clip(min=1e-300))


def t_quantile(conf_level: float, df: Any) -> Any:
    """The number of standard errors on each side of an interval. Every interval of Student's comes here."""
    check_conf_level(conf_level)
    return special.stdtrit(df, (1 + conf_level) / 2)
