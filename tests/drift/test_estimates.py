"""The estimate, its interval and the counts beside it say what the test says."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit

import socembed as se
from socembed.datasets.nulls import add_null_words, cut_passages


def test_an_interval_leaves_out_zero_exactly_when_the_test_rejects(recent):
    table = recent.update(cluster="president").drift(top=300).dropna(subset="p_value")
    rejects = table["p_value"] < 0.05
    assert 20 < rejects.sum() < len(table) - 20
    assert ((table["conf_low"] > 0) == rejects).all()
    assert (table["conf_high"] >= 0).all()
    assert table["estimate"].between(table["conf_low"], table["conf_high"]).all()


def test_many_random_levels_leave_the_most_frequent_words_at_zero(sotu):
    data = cut_passages(sotu, 3000).assign(level=np.random.default_rng(0).integers(250, size=3000).astype(str))
    table = quick_fit("text ~ level", data, method="bbp-paper", dim=20, subsample=1e-4, epochs=1).drift(top=12)
    assert abs(table["estimate"].median()) < 0.02 + 3.5 * table["estimate"].sem()
    assert table["estimate"].abs().max() < 0.2


def test_counts_describe_the_documents_tested(topical, tmp_path):
    res = quick_fit("text ~ group * era", topical, cluster="author", epochs=1)

    def counted(rows):
        uses = rows["text"].str.count("ship")
        return [uses.sum(), rows.loc[uses > 0, "author"].nunique()]

    two_eras = {"term": "era", "between": ("early", "late")}
    for options, rows in [
        (two_eras, topical.query("era != 'middle'")),
        (two_eras | {"test": "paper"}, topical.query("era != 'middle'")),
        (two_eras | {"at": {"group": "a"}}, topical.query("era != 'middle' and group == 'a'")),
        ({"term": "era", "at": {"group": "b"}}, topical.query("group == 'b'")),
        ({"term": "era"}, topical),
    ]:
        assert res.drift(words=["ship"], **options).loc[0, ["n", "n_clusters"]].tolist() == counted(rows)
    res.save(tmp_path / "model", corpus=False)
    row = se.load(tmp_path / "model").drift(words=["ship"], test="paper", **two_eras).iloc[0]
    assert (row["n"], pd.isna(row["n_clusters"])) == (counted(topical.query("era != 'middle'"))[0], True)


@pytest.fixture(scope="module")
def null_words(sotu):
    addresses = sotu.assign(text=sotu["text"].str.lower().str.findall("[a-z]+").str[:1200])
    data, still, following = add_null_words(addresses, n_words=40, seed=0)
    res = quick_fit("text ~ year", data, method="bbp-paper", dim=20, subsample=1e-4, epochs=1)
    return res, still, following


def test_a_position_may_stand_still_or_follow_the_corpus(null_words):
    res, still, following = null_words
    axis = (["treaty", "vessels", "commerce"], ["jobs", "families", "children"])
    released = res.project(following, axis, by="year", relative=False)
    assert "baseline" not in released
    assert (released["p_value"] < 0.05).mean() > 0.9
    for words in (still, following):
        table = res.project(words, axis, by="year")
        assert table["p_value"].notna().all()
        assert (table["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, len(words))


def test_the_baseline_is_the_path_of_a_word_that_stands_anywhere(sotu):
    data = sotu.assign(text=sotu["text"].str[:8000].str.replace(r"((?:\S+\s+){20})", r"\1anywhere ", regex=True))
    res = quick_fit("text ~ year", data, method="bbp-paper", dim=20, subsample=1e-4, epochs=1)
    table = res.project(["anywhere"], (["treaty", "vessels"], ["jobs", "families"]), by="year")
    assert table["baseline"].between(table["conf_low"], table["conf_high"]).all()
    assert np.ptp(table["baseline"]) > 5 * (table["conf_high"] - table["conf_low"]).max()


def test_a_move_along_the_axis_is_found_beside_a_flat_baseline(fitted):
    table = fitted.project(["cell"], (["law0", "law1"], ["farm0", "farm1"]), by="group")
    assert table["p_value"][0] < 1e-6
    assert np.ptp(table["baseline"]) < np.ptp(table["estimate"]) / 10
