"""Small versions of the calibration benchmarks, on the later State of the Union addresses."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit

import socembed as se
from socembed.datasets.nulls import add_null_words, thin_words
from socembed.datasets.simulation import simulate_authors

LABELLINGS = 6


@pytest.fixture(scope="module")
def addresses(sotu):
    """The opening of every address, as tokens."""
    return sotu.assign(text=sotu["text"].str.lower().str.findall("[a-z]+").str[:1200], modern=sotu["year"] > 1900)


def refit(formula, data, cluster=None, **options):
    options = {"method": "bbp-paper", "dim": 20, "subsample": 1e-4, "epochs": 1, "max_vocab": 1600, **options}
    return se.fit(formula, data, cluster=cluster, progress=False, **options)


def test_p_values_do_not_depend_on_training(addresses):
    data = addresses.tail(80)
    default = se.fit("text ~ party", data, dim=20, max_vocab=1600, progress=False)
    pd.testing.assert_frame_equal(default.drift(top=100), refit("text ~ party", data).drift(top=100))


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


def test_words_that_stand_still_or_follow_the_corpus(addresses):
    data, still, following = add_null_words(addresses, n_words=40, seed=0)
    res = refit("text ~ decade", data)
    for words in (still, following):
        assert (res.drift(words=words)["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, len(words))


def test_words_made_rarer_in_one_group(addresses):
    data, words = thin_words(addresses, n_words=200, seed=0)
    res = refit("text ~ half", data, max_vocab=None, min_count=5)
    p_values = res.drift(words=set(words) & set(res.vocab))["p_value"].dropna()
    assert (p_values < 0.05).mean() < 0.05 + binomial_margin(0.05, len(p_values))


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
        tables = {
            "drift": res.drift(words=["steady", "shifting", "moving"]).sort_values("word"),
            "compare": pd.concat([res.compare("steady", other, at={"group": "b"}) for other in ("twin", "moving")]),
            "project": res.project(["steady", "moving"], axis, by="group"),
            "similarity": pd.concat([res.similarity(word, "farm0", by="group") for word in ("steady", "moving")]),
        }
        rows += [table.assign(tool=tool, row=range(len(table))) for tool, table in tables.items()]
    rows = pd.concat(rows, ignore_index=True)
    truth = rows.groupby(["tool", "row"])["estimate"].transform("mean")
    for _, covers in truth.between(rows["conf_low"], rows["conf_high"]).groupby(rows["tool"]):
        assert covers.mean() > 0.95 - binomial_margin(0.95, len(covers))
