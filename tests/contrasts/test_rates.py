"""Rates and keywords, against counts by hand, Mantel and Haenszel's ratio, and simulation."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit

import socembed as se

pytestmark = pytest.mark.filterwarnings("ignore:Not clustered")
NULLS = {kind: [f"{kind}{i}" for i in range(200)] for kind in ("even", "habit", "burst")}
DOCUMENTS, AUTHORS = 900, 60


@pytest.fixture(scope="module")
def data():
    """Party b writes longer texts, and later. "late" goes with the era alone, and "more" is doubled by party b."""
    rng = np.random.default_rng(0)
    author = np.arange(DOCUMENTS) % AUTHORS
    is_b = author % 3 == 0
    year = 2000 + (10 * rng.random(DOCUMENTS) ** np.where(is_b, 0.5, 1)).astype(int)
    length = np.where(is_b, 600, 300)
    rates = {
        "more": 0.005 * (1 + is_b),
        "late": 0.002 * 4.0 ** (year >= 2005),
        "rising": 0.002 * 2 ** ((year - 2000) / 5),
    }
    rates |= dict.fromkeys(NULLS["even"], 0.0002)
    rates |= {word: 0.0004 * rng.gamma(1, 1, AUTHORS)[author] for word in NULLS["habit"]}
    rates |= {word: 0.0004 * rng.gamma(0.03, 1 / 0.03, DOCUMENTS) for word in NULLS["burst"]}
    counts = np.array([rng.poisson(rate * length) for rate in rates.values()]).T
    texts = []
    for n, total in zip(counts, length, strict=True):
        fillers = [f"filler{i}" for i in rng.integers(30, size=total - n.sum())]
        texts.append(rng.permutation([*np.repeat(list(rates), n), *fillers]).tolist())
    columns = {"author": author, "party": np.where(is_b, "b", "a"), "year": year, "era": year >= 2005}
    return pd.DataFrame({"text": texts, **columns, "region": (author // 3 % 4).astype(str)})


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ party + era + region", data, cluster="author", method="bbp-paper", epochs=1)


def sums(data, word, by):
    return (
        data.assign(n=data["text"].map(lambda text: text.count(word)), words=data["text"].map(len))
        .groupby(by)[["n", "words"]]
        .sum()
    )


def test_a_rate_is_the_count_over_the_words(res, data):
    found, expected = (
        res.rate(["more", {"two": ["more", "late"]}], "year", group="party"),
        sums(data, "more", ["party", "year"]),
    )
    more = found[found["word"] == "more"]
    assert more[["party", "year"]].to_records(index=False).tolist() == expected.index.tolist()
    np.testing.assert_allclose(more["estimate"], 10_000 * expected["n"] / expected["words"])
    assert found.loc[found["word"] == "two", "n"].sum() == res.matches(["more", "late"])["n"].sum()
    assert res.rate("more")["n_words"].item() == data["text"].map(len).sum()
    assert res.rate(["more", "rising"], "year").groupby("word")["p_value"].first().lt(0.001).tolist() == [False, True]


def test_rates_intervals_cover_the_truth(res):
    for kind, truth in {"even": 2, "habit": 4, "burst": 4}.items():
        table = res.rate(NULLS[kind], "party")
        assert table.eval(f"conf_low <= {truth} <= conf_high").mean() > 0.95 - binomial_margin(0.95, len(table))


def test_a_keywords_ratio_is_mantel_and_haenszels(res, data):
    two_terms = res.update(". ~ . - region", progress=False)
    table = two_terms.keywords("party", words=["more", "late"]).set_index("word")
    for word in table.index:
        n, words = (sums(data, word, ["era", "party"])[column].unstack() for column in ("n", "words"))
        ratio = (n["b"] * words["a"] / words.sum(axis=1)).sum() / (n["a"] * words["b"] / words.sum(axis=1)).sum()
        assert table.loc[word, "estimate"] == pytest.approx(np.log2(ratio))
    assert table.loc["more", ["significant", "where", "against"]].tolist() == [True, "b", "a"]
    assert table.loc["more", "conf_low"] < 1 < table.loc["more", "conf_high"]
    assert table.loc["late", "p_value"] > 0.001 > res.update("text ~ party").keywords(words=["late"])["p_value"].item()
    assert two_terms.rate("late", "party")["p_value"].iloc[0] == pytest.approx(table.loc["late", "p_value"])
    reverse = two_terms.keywords("party", words=["more"], between=("b", "a"))
    assert (reverse["estimate"].item(), reverse["where"].item()) == (pytest.approx(-table.loc["more", "estimate"]), "b")


def test_a_ratio_is_over_two_standard_deviations_or_from_the_lowest_to_the_highest(res, data):
    row = res.update("text ~ year").keywords(words=["rising"]).iloc[0]
    assert row["conf_low"] < 2 * data["year"].std() / 5 < row["conf_high"]
    row, counts = res.update("text ~ C(year)").keywords(words=["rising"]).iloc[0], sums(data, "rising", "year")
    rates = counts["n"] / counts["words"]
    assert (row["where"], row["against"]) == (rates.idxmax(), rates.idxmin())
    assert row["estimate"] == pytest.approx(np.log2(rates.max() / rates.min()))


@pytest.mark.parametrize("cluster", ["author", ["author", "year"]])
def test_null_words_are_rejected_at_the_nominal_rate(res, cluster):
    words = [word for kind in NULLS.values() for word in kind]
    p_values = res.update(cluster=cluster).keywords(words=words).query("term != 'era'")["p_value"].dropna()
    assert len(p_values) > 1100
    assert 0.015 < (p_values < 0.05).mean() < 0.05 + binomial_margin(0.05, len(p_values))
    assert p_values.min() > 1 / 2000 / len(p_values)


def test_a_rare_word_that_a_small_group_lacks_is_no_keyword(data):
    """Three of sixty authors would have two of the word's forty uses, and have none 13% of the time."""
    texts = [[*text, "rare"] if row % AUTHORS >= 3 and row < 43 else text for row, text in enumerate(data["text"])]
    res = quick_fit(
        "text ~ small", data.assign(text=texts, small=data["author"] < 3), cluster=None, method="bbp-paper", epochs=1
    )
    row = res.keywords(words=["rare"]).iloc[0]
    assert row["p_value"] > 0.05
    assert row["conf_low"] < row["estimate"] < 0 < row["conf_high"]


def test_the_family_is_chosen_as_in_drift(res):
    options = {"top": 40, "exclude": ["filler1*"], "correction": "holm"}
    found, drift = res.keywords("party", **options), res.drift("party", **options)
    assert set(found["word"]) == set(drift["word"])
    assert found["significant"].is_monotonic_decreasing
    assert found["p_adjusted"].min() == pytest.approx(len(found) * found["p_value"].min())
    with pytest.raises(se.SocembedError, match="formula has none"):
        res.update("text ~ 1").keywords()
