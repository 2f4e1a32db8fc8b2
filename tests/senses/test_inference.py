"""The array functions against statsmodels, closed forms and simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import binomial_margin
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from socembed.design.hypotheses import Hypothesis
from socembed.senses.inventory import _ridge, predict_labels
from socembed.senses.shares import Outcomes, sense_effects, sense_tests, shares_by

TWO_LEVELS = Hypothesis(np.ones((2, 1)), np.eye(2), {})


def p_values(sense, level, ways):
    outcomes = Outcomes.exact(sense, 2, np.ones(len(sense)), np.ones(len(sense)))
    return np.array([p for p, _ in sense_tests(outcomes, level, level, ways, TWO_LEVELS)])


def test_independent_uses_get_wilsons_interval():
    sense, level = np.repeat([0, 1, 0], [700, 300, 1000]), np.repeat([0, 1], 1000)
    found = shares_by(Outcomes.exact(sense, 2, np.ones(2000), np.ones(2000)), level, np.arange(2000), [np.arange(2000)])
    expected = proportion_confint([300, 0], 1000, method="wilson")
    np.testing.assert_allclose([found.low[:, 1], found.high[:, 1]], expected, atol=1e-4)


def test_slopes_are_those_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    other, cell, weights = rng.normal(size=30), rng.integers(30, size=500), rng.uniform(1, 5, 500)
    own, y = other + rng.normal(size=30), np.eye(3)[rng.integers(3, size=500)]
    hypothesis = Hypothesis(sm.add_constant(other), 7 * own[:, None], {})
    found = sense_tests(
        Outcomes.exact(y.argmax(axis=1), 3, np.ones(500), weights), cell, cell, [np.arange(500)], hypothesis
    )
    expected = sm.WLS(y[:, 1], np.column_stack([hypothesis.nuisance, own])[cell], weights).fit(cov_type="HC2")
    assert sense_effects(weights[:, None] * y, weights, cell, hypothesis, own)[0][1] == pytest.approx(
        expected.params[2]
    )
    assert found[1][0] == pytest.approx(expected.pvalues[2], abs=0.08)


def test_a_rare_sense_that_a_small_level_lacks_is_no_finding():
    """12 of 200 speakers use it. By chance, none of them is among 15 given ones 38% of the time."""
    speaker = np.repeat(np.arange(200), 10)
    assert (p_values((speaker >= 188).astype(int), (speaker < 15).astype(int), [speaker]) > 0.1).all()


def test_two_cluster_columns_hold_the_error_rate_where_one_does_not():
    rng, found = np.random.default_rng(0), []
    for _ in range(120):
        speaker, year = rng.integers(12, size=600), rng.integers(12, size=600)
        sense, level = (rng.random(600) < rng.beta(2, 2, 12)[year]).astype(int), (rng.permutation(12) % 2)[year]
        found.append([p_values(sense, level, ways)[0] for ways in ([speaker], [speaker, year])])
    one, two = np.mean(np.array(found) < 0.05, axis=0)
    assert one > 0.25
    assert two < 0.05 + binomial_margin(0.05, 120)


@pytest.mark.parametrize(("signal", "widest"), [(0, 1.15), (4, 0.8)])
def test_coded_uses_correct_predictions_that_a_level_misleads(signal, widest):
    rng, n, covered, widths = np.random.default_rng(signal), 1500, [], []
    level, truth = np.arange(n) % 2, np.array([0.3, 0.6])
    for _ in range(100):
        sense, points = (rng.random(n) < truth[level]).astype(int), rng.standard_normal((n, 20)) / 5
        points[:, 0] += (signal * sense - level) / 5
        coded = rng.choice(n, 100, replace=False)
        predicted = predict_labels(points, coded, np.eye(2)[sense[coded]])
        outcomes = Outcomes(
            predicted, np.ones(n), np.ones(n), coded, np.eye(2)[sense[coded]] - predicted[coded], np.ones(len(coded))
        )
        found = shares_by(outcomes, level, np.arange(n), [np.arange(n)])
        low, high = proportion_confint(np.bincount(level[coded], sense[coded]), np.bincount(level[coded]))
        covered.append((found.low[:, 1] <= truth) & (truth <= found.high[:, 1]))
        widths.append((found.high - found.low)[:, 1] / (high - low))
    assert np.mean(covered) > 0.95 - binomial_margin(0.95, 200)
    assert np.mean(widths) < widest


def test_a_coded_use_is_predicted_without_its_label():
    rng = np.random.default_rng(0)
    x, y = (own - own.mean(axis=0) for own in (rng.normal(size=(12, 4)), rng.normal(size=(12, 2))))
    coefficients = _ridge(x[1:] - x[1:].mean(axis=0), y[1:] - y[1:].mean(axis=0), 1)[0]
    np.testing.assert_allclose(_ridge(x, y, 1)[1][0], y[1:].mean(axis=0) + (x[0] - x[1:].mean(axis=0)) @ coefficients)


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4, st.integers(1, 9)), min_size=1, max_size=30))
def test_shares_are_weighted_means_inside_their_intervals(rows):
    sense, level, speaker, year, weights = np.array(rows).T
    level = np.unique(level, return_inverse=True)[1]
    found = shares_by(
        Outcomes.exact(sense, 3, weights * 1.0, np.ones(len(rows))), level, np.arange(len(rows)), [speaker, year]
    )
    np.testing.assert_allclose(
        found.estimate[:, 0], np.bincount(level, weights * (sense == 0)) / np.bincount(level, weights)
    )
    assert ((found.low >= 0) & (found.low <= found.estimate) & (found.estimate <= found.high) & (found.high <= 1)).all()
    assert (found.low < found.high).all()
