"""`change` against simulations in which it is known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, design_of
from hypothesis import given
from hypothesis import strategies as st

from socembed.design.hypotheses import build_hypothesis
from socembed.drift import table as drift_table
from socembed.drift.intervals import threshold_p_values, with_intervals
from socembed.drift.robust import robust_test
from socembed.drift.units import Units
from socembed.text.targets import Target

RUNS, DIM = 250, 12


@cache
def simulated(angle, kind="uneven"):
    """Tests of a word whose two mean contexts have unit length and this angle, so its change is 1 - cos(angle)."""
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(48), 2)
    level = {"uneven": cluster % 4 == 0, "between": cluster % 3, "trend": cluster % 2}[kind].astype(int)
    data = pd.DataFrame({"x": level if kind == "trend" else level.astype(str), "other": np.arange(96) % 2 == 0})
    design = design_of("text ~ x + other", data)
    hypothesis = build_hypothesis(design, design.terms[0], ("0", "1") if kind == "between" else None)
    means = np.pad([[1, 0, 0], [np.cos(angle), np.sin(angle), 0], [0, 0, 3]], ((0, 0), (0, DIM - 3)))[level]
    tests = []
    for _ in range(RUNS):
        y = means + (rng.normal(size=(48, DIM))[cluster] + rng.normal(size=(96, DIM))) / 4
        units = Units(y - y.mean(axis=0), np.ones(96), design.cells.of_document, cluster, 48, mean=y.mean(axis=0))
        tests.append(robust_test(units, hypothesis))
    return pd.DataFrame(tests)


@pytest.mark.parametrize(
    ("angle", "kind"), [(0, "uneven"), (0.5, "uneven"), (1.1, "uneven"), (0.8, "between"), (0.8, "trend")]
)
def test_change_is_one_less_the_cosine_and_its_interval_and_test_hold(angle, kind):
    tests, truth = simulated(angle, kind), 1 - np.cos(angle)
    table = with_intervals(tests, 0.95)
    assert abs(table["change"].mean() - truth) < 0.01 + 3.5 * table["change"].sem()
    covered = (table["change_low"] <= truth) & (truth <= table["change_high"])
    assert covered.mean() > 0.95 - binomial_margin(0.95, RUNS)
    assert (table["change_high"] - table["change_low"]).median() < 2 * 3.92 * table["change"].std()
    if angle:
        assert (threshold_p_values(tests, truth) < 0.05).mean() < 0.05 + binomial_margin(0.05, RUNS)
    if angle > 0.5:
        assert (threshold_p_values(tests, truth / 4) < 0.05).mean() > 0.7


@given(st.floats(0.001, 0.99), st.sampled_from([0, 0.5, 1.1]))
def test_a_threshold_is_rejected_exactly_when_it_lies_under_the_interval(threshold, angle):
    tests = simulated(angle, "uneven")
    p_values, table = threshold_p_values(tests, threshold), with_intervals(tests, 0.95)
    assert ((p_values < 0.05) == (table["change_low"] > threshold)).all()
    assert (p_values >= threshold_p_values(tests, threshold / 2)).all()
    assert ((table["change_low"] > 0) == (tests["p_value"] < 0.05)).all()
    assert table["change"].between(table["change_low"], table["change_high"]).all()


def test_percentiles_are_even_in_every_band_although_rare_words_change_more():
    rng, counts = np.random.default_rng(0), (1e6 / np.arange(1, 5001)).astype(int)
    changes, ids = rng.normal(size=5000) - np.log(counts), drift_table._panel(5000)
    words = [Target(word, ((word,),), (count,)) for word, count in enumerate(counts)]
    found = drift_table._percentiles(changes, ids[drift_table._peers(words, [words[i] for i in ids])])
    assert len(ids) < 400
    for band in np.split(found, [200, 1000]):
        assert abs(band.mean() - 50) < 3.5 * 29 / np.sqrt(50)
    assert np.corrcoef(found, changes + np.log(counts))[0, 1] > 0.9
