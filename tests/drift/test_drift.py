import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit, topical_corpus
from scipy import special, stats

import socembed as se
from socembed.drift.published import t_squared
from socembed.inference.corrections import adjust, correction_name

READING = ["change", "change_low", "change_high", "percentile", "kind"]
COLUMNS = ["word", "term", "n", "n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df"]
COLUMNS += ["p_value", "p_adjusted", "significant", "note"]


def test_the_word_that_drifts_leads_the_table(fitted, topical):
    table = fitted.drift("group")
    assert list(table.columns) == [*COLUMNS, *READING]
    first = table.iloc[0]
    assert (first["word"], first["n_clusters"], first["df"], first["significant"]) == ("cell", 40, 1, True)
    assert first["n"] == topical["text"].str.count("cell").sum()
    # It moved to another topic. Other words have a sixth of their window's weight in the next sentence; it has none.
    assert first["estimate"] == pytest.approx((6 / 5) ** 2, rel=0.3)
    assert table["change_low"].is_monotonic_decreasing
    table = fitted.drift("group", sort="estimate")
    order = list(zip(table["significant"], table["estimate"], strict=True))
    assert order == sorted(order, reverse=True)


def test_each_term_is_its_own_family(fitted):
    table = fitted.drift(top=30)
    pd.testing.assert_frame_equal(table, fitted.tidy(top=30))
    for _, rows in table.groupby("term"):
        assert set(rows["word"]) == set(fitted.vocab[:30])
        np.testing.assert_allclose(rows["p_adjusted"], stats.false_discovery_control(rows["p_value"]))


def test_named_words_are_the_family_and_keep_their_p_values(topical):
    whole = quick_fit("text ~ group", topical).drift().set_index("word")
    some = quick_fit("text ~ group", topical).drift(words=["ship", "Cell", "ship"], correction="bonferroni")
    np.testing.assert_array_equal(some["p_value"], whole.loc[some["word"], "p_value"])
    np.testing.assert_allclose(some["p_adjusted"], np.minimum(2 * some["p_value"], 1))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BH", [0.03, 0.045, 0.5]),
        ("BY", [0.055, 0.0825, 0.91666667]),
        ("holm", [0.03, 0.06, 0.5]),
        ("none", [0.01, 0.03, 0.5]),
    ],
)
def test_corrections_skip_untested_words(name, expected):
    adjusted = adjust(np.array([np.nan, 0.01, 0.03, 0.5]), correction_name(name), 0.05)
    np.testing.assert_allclose(adjusted, [np.nan, *expected])


def test_between_two_levels_of_two_is_the_joint_test(fitted):
    pd.testing.assert_frame_equal(
        fitted.drift("group", between=("b", "a")), fitted.drift("group"), rtol=1e-5, atol=1e-6
    )


def test_an_absent_word_keeps_its_row(topical):
    extra = np.where(topical["era"] == "early", "", " sea1 modern sea2")
    res = quick_fit("text ~ era", topical.assign(text=topical["text"] + extra))
    for test in ("robust", "paper"):
        last = res.drift("era", between=("early", "late"), test=test).iloc[-1]
        assert (last["word"], last["note"], last["significant"]) == ("modern", "absent from era = early", False)
        assert last[["estimate", "statistic", "p_value", "p_adjusted"]].isna().all()
    assert res.drift(words=["modern"])["df"].item() == 1


def test_at_tests_within_a_level_only_if_the_formula_can(topical, fitted):
    same = topical["text"].str.replace("cell", "prison")
    res = quick_fit("text ~ group * era", topical.assign(text=same.where(topical["era"] == "early", topical["text"])))
    assert res.drift("group", at={"era": "early"}, words=["cell"])["note"].item().startswith("confounded")
    assert res.drift("group", at={"era": "late"}, words=["cell"])["p_value"].item() < 1e-6
    with pytest.raises(se.SocembedError, match="no interaction"):
        fitted.drift("group", at={"era": "late"})


def test_clusters_repair_the_false_positives_of_authors_habits():
    data = topical_corpus(240).assign(side=lambda d: d.index % 40 < 20)
    rng = np.random.default_rng(0)
    for _, rows in data.groupby("author"):  # each author gives the words meanings of their own
        words = sorted(set(" ".join(rows["text"]).split()))
        habit = dict(zip(words, rng.permutation(words), strict=True))
        data.loc[rows.index, "text"] = [" ".join(map(habit.get, text.split())) for text in rows["text"]]
    naive, robust = (quick_fit("text ~ side", data, cluster=cluster).drift() for cluster in (None, "author"))
    assert (naive["p_value"] < 0.05).mean() > 0.5
    assert (robust["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, len(robust))


@pytest.mark.parametrize("formula", ["text ~ group", "text ~ age"])
def test_many_short_documents_of_unequal_length_are_merged_without_bias(formula):
    rng = np.random.default_rng(0)
    words, chance = np.array([f"w{i}" for i in range(400)]), 1 / np.arange(5, 405)
    group = rng.random(6000) < 0.2
    texts = [rng.choice(words, 120 if long else 12, p=chance / chance.sum()).tolist() for long in group]
    data = pd.DataFrame({"text": texts, "group": group, "age": group + rng.random(6000)})
    table = quick_fit(formula, data, epochs=1).drift()
    assert (table["n_clusters"] > 256).sum() > 100
    assert 0.01 < (table["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, 400)


def test_t_squared_gives_the_papers_p_values():
    variances, sizes = np.array([[[1.0] * 100], [[4.0] * 100]]), np.array([[3], [2]])  # pooled: 2
    for value, p_value in [(142.0, 0.0037), (124.8, 0.047), (99.7, 0.49)]:
        statistic = t_squared(np.full((1, 100), np.sqrt(2 * value / 100)), variances, sizes)
        assert special.chdtrc(100, statistic) == pytest.approx(p_value, rel=0.02)


def test_the_published_test_agrees_with_the_vectors(topical):
    res = quick_fit("text ~ group", topical, method="bbp-paper")
    table = res.drift(test="paper").set_index("word").loc[res.vocab]
    assert list(table.columns) == [*COLUMNS[1:], "l2", "cosine", "kl", *READING]
    difference = res.vectors({"group": "a"}) - res.vectors({"group": "b"})
    np.testing.assert_allclose(table["l2"], np.linalg.norm(difference, axis=1))
    np.testing.assert_allclose(table["statistic"], 2 * table["kl"])  # since the variance is shared
    np.testing.assert_allclose(table["p_value"], stats.chi2.sf(table["statistic"], 8))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"term": "grop"}, "Did you mean 'group'"),
        ({"between": ("a", "b")}, "needs the term"),
        ({"term": "group", "between": ("a", "z")}, "not a level"),
        ({"term": "group", "between": ("a", "a")}, "twice"),
        ({"term": "group", "between": "ab"}, "two levels"),
        ({"term": "group", "at": {"group": "a"}}, "what group compares"),
        ({"term": "era", "test": "paper"}, "between="),
        ({"test": "t"}, "'robust', 'paper'"),
        ({"correction": "magic"}, "'BH'"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"top": 0}, "at least 1"),
        ({"words": ["shp"]}, "Did you mean 'ship'"),
        ({"words": []}, "empty"),
    ],
)
def test_bad_arguments(fitted, arguments, message):
    with pytest.raises(se.SocembedError, match=message):
        fitted.drift(**arguments)
