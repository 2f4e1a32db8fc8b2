"""The regression of a number and its jackknife, against statsmodels and Student's test."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from socembed.inference.regression import Contrast, Means, Regression, contrast


@given(st.integers(0, 1000), st.integers(0, 3))
def test_predictions_are_those_of_weighted_least_squares_without_each_fold(seed, n_covariates):
    rng, n = np.random.default_rng(seed), 60
    groups, folds, weights = np.arange(n) % 3, np.arange(n) % 5, rng.uniform(0.2, 5, n)
    x, y, at = rng.normal(size=(n, n_covariates)) + groups[:, None], rng.normal(size=n), rng.normal(size=n_covariates)
    found = Regression(y[:, None], x, weights, groups, folds, (5, 3)).predict(at)[..., 0]
    for left_out, predictions in enumerate(found, -1):
        kept = folds != left_out
        fit = sm.WLS(y[kept], np.hstack([np.eye(3)[groups], x - at])[kept], weights[kept]).fit()
        np.testing.assert_allclose(predictions, fit.params[:3], atol=1e-9)


def test_the_jackknife_of_a_mean_is_students_but_for_its_known_factor():
    """Summed about the whole estimate, the squares are n / (n - 1) times the usual variance."""
    n, y = 12, np.random.default_rng(0).normal(0.5, size=12)
    fits = Regression(y[:, None], np.empty((n, 0)), np.ones(n), np.zeros(n, int), np.arange(n), (n, 1)).predict(0)
    means = Means(fits[0], [fits[1:]], np.array([n]), np.array([[n]]), np.array([n]))
    found = contrast(lambda values: values[:, 0], means, means.clusters)
    assert (found.estimate, found.df) == (pytest.approx(y.mean()), n - 1)
    assert found.error == pytest.approx(stats.sem(y) * np.sqrt(n / (n - 1)))


@pytest.mark.parametrize("conf_level", [0.8, 0.95])
def test_p_values_and_intervals_are_students(conf_level):
    y = np.random.default_rng(0).normal(0.5, size=9)
    found, expected = Contrast(*map(np.atleast_1d, (y.mean(), stats.sem(y), 8, False))), stats.ttest_1samp(y, 0)
    assert found.p_value == pytest.approx(expected.pvalue)
    bounds = found.table(conf_level).loc[0, ["conf_low", "conf_high"]]
    assert tuple(bounds) == pytest.approx(expected.confidence_interval(conf_level))
