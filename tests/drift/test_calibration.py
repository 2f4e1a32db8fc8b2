"""Small versions of the calibration benchmarks, on the later State of the Union addresses."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit
from models.untrained import untrained_fit
from scipy import stats

import socembed as se
from socembed.datasets.nulls import add_null_words, thin_words
from socembed.datasets.simulation import simulate_authors

LABELLINGS = 6
# Measured on 16 simulated corpora of 24 authors: how a corpus's mean estimate varies where the truth is zero,
# and the intervals' mean widths, which have standard errors of 5% at most.
NULL_SDS = {"compare": 0.022, "drift": 0.005, "project": 0.077}
MEAN_WIDTHS = {"compare": 0.25, "drift": 0.17, "project": 0.75, "similarity": 0.36}


@pytest.fixture(scope="module")
def addresses(sotu):
    """The opening of every address, as tokens."""
    return sotu.assign(text=sotu["text"].str.lower().str.findall("[a-z]+").str[:1200], modern=sotu["year"] > 1900)


def refit(formula, data, cluster=None, **options):
    return untrained_fit(formula, data, cluster=cluster, **{"dim": 20, "max_vocab": 1600, **options})


def test_p_values_do_not_depend_on_training(addresses):
    data = addresses.tail(80)
    expected = refit("text ~ party", data).drift(top=100)
    for options in ({}, {"method": "bbp-paper", "subsample": 1e-4, "epochs": 1}):
        trained = se.fit("text ~ party", data, cluster=None, dim=20, max_vocab=1600, progress=False, **options)
        pd.testing.assert_frame_equal(trained.drift(top=100), expected)


@pytest.mark.parametrize(
    ("formula", "cluster", "chances"),
    [
        ("text ~ label", None, [0.5, 0.5]),
        ("text ~ label", None, [0.2, 0.8]),
        ("text ~ label", None, [1 / 8] * 8),
        ("text ~ label", None, None),
        ("text ~ modern * label", None, [0.5, 0.5]),
        ("text ~ decade + label", "president", [0.5, 0.5]),
    ],
)
def test_random_labels(addresses, formula, cluster, chances):
    groups = np.arange(len(addresses)) if cluster is None else pd.factorize(addresses[cluster])[0]
    rng, n, tables = np.random.default_rng(0), groups.max() + 1, []
    for seed in range(LABELLINGS):
        labels = rng.normal(size=n) if chances is None else rng.choice(len(chances), n, p=chances).astype(str)
        res = refit(formula, addresses.assign(label=labels[groups]), cluster, seed=seed)
        term = "modern:label" if "*" in formula else "label"
        tables.append(res.drift(term, words=res.vocab[seed:1200:LABELLINGS]).dropna(subset="p_value"))
    words = pd.concat(tables, keys=range(LABELLINGS))
    for level in (0.05, 0.001):
        rates = (words["p_value"] < level).groupby(level=0).mean()
        assert abs(rates.mean() - level) < max(3.5 * rates.sem(), binomial_margin(level, len(words)))
    for _, band in words.groupby(pd.qcut(words["n"], 3)):
        by_labelling = band["estimate"].groupby(level=0).mean()
        assert abs(by_labelling.mean()) < 3.5 * max(by_labelling.sem(), band["estimate"].sem())
    assert ((words["conf_low"] <= 0) & (words["conf_high"] >= 0)).mean() > 0.9


def assert_null(p_values):
    """The p-values are all there, and about uniform. Their mean shows a bias long before their tail does."""
    assert p_values.notna().all()
    assert (p_values < 0.05).sum() <= stats.binom.isf(1 / 2000, len(p_values), 0.05)
    margin = 3.5 * np.sqrt(1 / 12 / len(p_values))
    assert 0.5 - margin < p_values.mean() < 0.6 + margin  # the test may be conservative: means reach 0.57


def test_words_that_stand_still_or_follow_the_corpus(addresses):
    data, still, following = add_null_words(addresses, n_words=70, seed=0)
    res = refit("text ~ decade", data)
    for words in (still, following):
        assert_null(res.drift(words=words)["p_value"])


def test_words_made_rarer_in_one_group(addresses):
    data, words = thin_words(addresses, n_words=200, seed=0)
    res = refit("text ~ half", data, max_vocab=None, min_count=5)
    p_values = res.drift(words=set(words) & set(res.vocab))["p_value"].dropna()
    assert len(p_values) > 150  # about one word in eight becomes too rare to test
    assert_null(p_values)


def test_words_repeated_in_one_group_only():
    """Among independent tokens nothing drifts, unless a word that comes in pairs counts as its own context."""
    rng, words = np.random.default_rng(0), [f"w{i}" for i in range(200)]
    half, texts = np.arange(60) % 2 == 1, []
    for doubled in half:
        ids = rng.integers(len(words), size=600)
        texts.append([words[i] for i in np.repeat(ids, 1 + doubled * (ids < 40))])
    res = refit("text ~ half", pd.DataFrame({"text": texts, "half": half}))
    assert_null(res.drift(words=words[:40])["p_value"])


def test_the_estimate_rises_with_the_planted_share(addresses):
    means = []
    for share in (0.2, 0.5, 1):
        planted = se.datasets.plant_drift(addresses, share=share, ranks=(50, 300))
        means.append(refit("text ~ half", planted.data).drift(words=planted.truth["target"])["estimate"].median())
    assert 0 < 2 * means[0] < means[1] < means[2] / 2  # a squared distance grows about as the share's square


def test_intervals_cover_over_simulated_corpora():
    axis, rows = [[f"{topic}{i}" for i in range(10)] for topic in ("law", "farm")], []
    for seed in range(16):
        res = quick_fit("text ~ group", simulate_authors(24, seed), cluster="author", dim=10, epochs=None, seed=seed)
        tables = [res.drift(words=["steady", "twin", "shifting", "moving"]).assign(tool="drift")]
        tables.append(res.project(["steady", "twin", "moving"], axis, by="group").assign(tool="project"))
        for word in ("twin", "moving"):
            tables.append(res.compare("steady", word, at={"group": "b"}).assign(tool="compare", word=word))
        for word in ("steady", "moving"):
            tables.append(res.similarity(word, "farm0", by="group").assign(tool="similarity", word=word))
        rows += [table.assign(seed=seed) for table in tables]
    rows = pd.concat(rows, ignore_index=True)

    # "steady" and "twin" are half law and half farms in both groups: no drift, no difference, the middle of the axis.
    # Other truths depend on the fitted space, so they are means over the corpora: one for both groups of "steady".
    still = rows["word"].isin(["steady", "twin"])
    zero = still & (rows["tool"] != "similarity")
    level = rows["group"].astype(object).mask(still).fillna("both")
    means = rows.groupby(["tool", "word", level])["estimate"].mean()
    truth = rows.groupby(["tool", "word", level])["estimate"].transform("mean").mask(zero, 0)
    assert (
        0 < means["drift", "shifting", "both"] < means["compare", "moving", "both"] < means["drift", "moving", "both"]
    )
    assert means["project", "moving", "a"] < -0.8 < 0.8 < means["project", "moving", "b"]  # at least 2 * share - 1
    assert (
        means["similarity", "moving", "a"] < means["similarity", "steady", "both"] < means["similarity", "moving", "b"]
    )

    for _, covers in truth.between(rows["conf_low"], rows["conf_high"]).groupby(rows["tool"]):
        assert (~covers).sum() <= stats.binom.isf(1 / 2000, len(covers), 0.05)
    for tool, sd in NULL_SDS.items():
        errors = rows[zero & (rows["tool"] == tool)].groupby("seed")["estimate"].mean()
        assert abs(errors.mean()) < 3.5 * max(sd, errors.std()) / np.sqrt(len(errors)), tool
    widths = (rows["conf_high"] - rows["conf_low"]).groupby(rows["tool"]).mean()
    assert np.isfinite(rows[["conf_low", "conf_high"]]).all(axis=None)
    assert widths.to_dict() == pytest.approx(MEAN_WIDTHS, rel=0.25)
