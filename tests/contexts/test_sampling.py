"""The two samples of an encoder: of a word's uses, and of the corpus."""

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import direction, neighbours
from helpers import binomial_margin, quick_fit
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed.design.hypotheses import Hypothesis
from socembed.drift.robust import robust_test
from socembed.drift.units import CorpusShift, Units, drawn
from socembed.text.places import Places


def places_of(n):
    return Places(np.arange(n), np.arange(n), np.arange(n) + 1, np.array([0]))


@given(st.lists(st.integers(1, 60), min_size=1, max_size=30), st.integers(10, 100), st.integers(0, 99))
def test_the_limit_is_met_and_small_cells_keep_their_uses(sizes, limit, seed):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    found = drawn(places_of(len(cells)), cells, limit, rng)
    assert len(found) == min(limit, len(cells))
    assert (np.diff(found.starts) > 0).all()
    assert (np.bincount(cells[found.starts], minlength=len(sizes)) >= np.minimum(sizes, limit // len(sizes))).all()


@pytest.mark.parametrize("sizes", [[2, 9, 30], [1, 2, 3] * 6])
def test_weights_are_the_inverse_chances(sizes):
    cells, rng, n = np.repeat(np.arange(len(sizes)), sizes), np.random.default_rng(0), 1500
    times, weights = np.zeros(len(cells)), np.zeros(len(cells))
    for _ in range(n):
        found = drawn(places_of(len(cells)), cells, 11, rng)
        times[found.starts] += 1
        weights[found.starts] = found.weights
    assert (np.abs(times / n - 1 / weights) <= binomial_margin(1 / weights, n) * 1.2 + 1e-12).all()


def test_drawn_uses_estimate_what_all_would():
    """The word differs by group only in a small place, which the draw favours sevenfold."""
    rng, rows = np.random.default_rng(0), []
    for row in range(1400):
        group, place = "ab"[row % 2], "small" if row < 100 else "large"
        beside = "Odd" if (group, place) == ("b", "small") else "odd"
        rows.append((f"w{rng.integers(5)} {beside} bank {beside}{' filler' * 20}", group, place))
    data = pd.DataFrame(rows, columns=["text", "group", "place"])
    res = quick_fit("text ~ group + place", data, epochs=1, duplicates="keep")
    whole, part = (
        res.update(encoder=se.Encoder(neighbours, max_uses=limit)).drift("group", words=["bank"]).iloc[0]
        for limit in (None, 200)
    )
    assert (whole["n"], part["n"]) == (1400, 200)
    assert part["change_low"] - 0.005 < whole["change"] < part["change_high"]
    assert part["change"] < 0.03  # without weights it would be 49 times the whole's, about 0.1


@pytest.fixture(scope="module")
def unchanged():
    rng = np.random.default_rng(1)
    texts = [" ".join(f"w{i}" for i in rng.integers(0, 100, 30)) for _ in range(400)]
    data = pd.DataFrame({"text": texts, "era": ["early", "late", "late"] * 133 + ["early"]})
    data.loc[data["era"] == "late", "text"] += "!"
    return quick_fit("text ~ era", data, epochs=1)


def test_random_labels_keep_the_error_rate(unchanged):
    rates = unchanged.update(encoder=se.Encoder(neighbours, max_uses=60)).placebo("era", n=4, progress=False)
    assert 0.005 < rates["rate"][0] < 0.05 + binomial_margin(0.05, 400)


def test_a_word_may_follow_a_shift_that_a_small_sample_shows(unchanged):
    def shifted(passages, spans):
        return neighbours(passages, spans) + np.outer([p.endswith("!") for p in passages], 1.5 * direction("late"))

    table = unchanged.update(encoder=se.Encoder(shifted, corpus_sample=100)).drift()
    assert (table["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, 100)


def rejections(following, size, sampled, n=200):
    """The share of p < .05 for words with 100 uses a level, where 100 passages a level show the corpus's shift."""
    rng, cell, dim, found = np.random.default_rng(0), np.arange(40) % 2, 50, []
    hypothesis = Hypothesis(np.ones((2, 1)), np.array([[0.0], [1.0]]), {})
    for _ in range(n):
        shift = np.outer([-0.5, 0.5], rng.normal(size=dim)) * np.sqrt(size / dim)
        corpus = CorpusShift(shift + rng.normal(size=(2, dim)) / np.sqrt(100 * dim), np.eye(2) / 10, sampled)
        y = following * shift[cell] + rng.normal(size=(40, dim)) / np.sqrt(5 * dim)
        found.append(robust_test(Units(y, np.ones(40), cell, np.arange(40), 40), hypothesis, corpus).p_value)
    return np.mean(np.array(found) < 0.05)


def test_the_noise_of_a_sampled_shift_is_no_drift():
    assert rejections(1, 0.1, sampled=True) < 0.05 + binomial_margin(0.05, 200)
    assert rejections(1, 0.1, sampled=False, n=30) > 0.5
