import numpy as np
import pytest
from polyagamma import random_polyagamma
from scipy import stats

from socembed.models.gibbs import polya_gamma


def draw(count, score, size, seed=0):
    return polya_gamma(np.full(size, float(count)), np.full(size, float(score)), np.random.default_rng(seed))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 50, 51, 1000, 1e6])
def test_moments_match_the_defining_series(count):
    size, k = 40_000, np.arange(1, 200_001)
    for seed, score in enumerate([0, 1e-7, 0.009, -0.011, 1, -5, 11.9, 12.1, 28, -40, 200]):
        scales = 1 / (2 * np.pi**2 * (k - 0.5) ** 2 + score**2 / 2)
        mean, variance = count * (scales.sum() + 1 / (2 * np.pi**2 * k[-1])), count * (scales**2).sum()
        errors = (draw(count, score, size, seed) - mean) / np.sqrt(variance)
        excess_kurtosis = 6 * count * (scales**4).sum() / variance**2
        # 4.5 standard errors, as this makes 176 comparisons in all.
        assert abs(errors.mean()) < 4.5 / np.sqrt(size)
        assert abs((errors**2).mean() - 1) < 4.5 * np.sqrt((2 + excess_kurtosis) / size)


@pytest.mark.parametrize(("count", "score"), [(1, 0), (1, 3), (1, 11), (1, 13), (3, 1), (10, 6)])
def test_the_whole_distribution_matches_an_exact_sampler(count, score):
    exact = random_polyagamma(count, score, size=200_000, method="devroye", random_state=1)
    assert stats.ks_2samp(draw(count, score, len(exact)), exact).pvalue > 0.001


def test_a_score_that_is_not_a_number_gives_no_number():
    assert np.isnan([draw(1, np.nan, 1), draw(5, np.inf, 1)]).all()
