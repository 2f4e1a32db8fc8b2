"""The regression of a number, against its definition in dense algebra, statsmodels and Student's test."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from socembed.inference.regression import Contrast, Regression, fieller


def dense_cr2(x, y, weights, clusters, contrast):
    """The variance and its degrees of freedom, as Pustejovsky and Tipton (2018) write them."""
    solver = np.linalg.pinv(x.T * weights @ x) @ x.T * weights
    left = np.eye(len(x)) - x @ solver
    parts = []
    for cluster in np.unique(clusters):
        rows = clusters == cluster
        values, vectors = np.linalg.eigh(left[rows] @ left[rows].T)
        parts.append((contrast @ solver)[rows] @ (vectors / np.sqrt(values) @ vectors.T) @ left[rows])
    parts = np.array(parts)
    return ((parts @ y) ** 2).sum(), np.trace(parts @ parts.T) ** 2 / ((parts @ parts.T) ** 2).sum()


@given(st.integers(0, 1000), st.integers(0, 3))
def test_rows_of_several_observations_give_the_cr2_of_the_single_ones(seed, n_covariates):
    rng, n = np.random.default_rng(seed), 40
    clusters, weights, counts = rng.permutation(n) ** 2 // 200, rng.uniform(0.2, 5, n), rng.integers(1, 4, n)
    x, contrast = sm.add_constant(rng.normal(size=(n, n_covariates + 1))), rng.normal(size=n_covariates + 2)
    row = np.arange(n).repeat(counts)
    y = rng.normal(size=len(row))
    found = Regression(x, weights, [clusters], counts).contrast(np.bincount(row, y) / counts, contrast[None])
    assert found.estimate == pytest.approx(sm.WLS(y, x[row], weights[row]).fit().params @ contrast)
    expected = dense_cr2(x[row], y, weights[row], clusters[row], contrast)
    assert (found.error[0] ** 2, found.df[0]) == pytest.approx(expected)


def test_two_columns_add_their_variances_less_that_of_their_intersections():
    rng = np.random.default_rng(0)
    a, b = rng.integers(12, size=(2, 200))
    x, y = np.ones((200, 1)), rng.normal(size=12)[a] + rng.normal(size=12)[b] + rng.normal(size=200)
    parts = [dense_cr2(x, y, np.ones(200), codes, np.ones(1)) for codes in (a, b, 12 * a + b)]
    found = Regression(x, np.ones(200), [a, b]).contrast(y, np.ones((1, 1)))
    assert found.error[0] ** 2 == pytest.approx(parts[0][0] + parts[1][0] - parts[2][0])
    assert min(parts[0][1], parts[1][1]) <= found.df[0] - 1e-9 <= max(parts[0][1], parts[1][1])


@pytest.mark.parametrize("conf_level", [0.8, 0.95])
def test_a_mean_gets_students_test(conf_level):
    y = np.random.default_rng(0).normal(0.5, size=9)
    found = Regression(np.ones((9, 1)), np.ones(9), [np.arange(9)]).contrast(y, np.ones((1, 1)))
    expected = stats.ttest_1samp(y, 0)
    assert found.p_value == pytest.approx(expected.pvalue)
    bounds = found.table(conf_level).loc[0, ["conf_low", "conf_high"]]
    assert tuple(bounds) == pytest.approx(expected.confidence_interval(conf_level))


def test_what_the_data_do_not_determine_is_nan_and_one_cluster_shows_no_error():
    level, y = np.arange(30) // 10, np.random.default_rng(0).normal(size=30)
    clusters = np.where(level == 0, 0, np.arange(30))
    found = Regression(np.eye(4)[level], np.ones(30), [clusters]).contrast(y, np.eye(4))
    assert np.isnan(found.estimate).tolist() == [False, False, False, True]
    assert np.isnan(found.error).tolist() == [True, False, False, True]
    assert found.given[:3].tolist() == [True, False, False]


def test_at_fiellers_bounds_the_ratios_own_test_just_rejects():
    estimates, covariance = np.array([2.0, 5.0]), np.array([[1.0, 0.4], [0.4, 0.8]])
    rows = np.array([[1, 0], [0, 1], [1, 1]])
    found = Contrast(rows @ estimates, np.sqrt(np.diag(rows @ covariance @ rows.T)), np.full(3, 20), np.zeros(3, bool))
    for bound in fieller(found, 0.95):
        contrast = np.array([1, -bound])
        assert abs(contrast @ estimates) / np.sqrt(contrast @ covariance @ contrast) == pytest.approx(
            stats.t.isf(0.025, 20)
        )
    assert np.isnan(fieller(found, 1 - 1e-6)).all()
