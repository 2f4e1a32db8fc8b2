"""`fit` with no `cluster=`, on texts whose authors and years have habits."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit, with_own_clusters
from models.untrained import untrained_fit

import socembed as se
from socembed.datasets import simulate_panel

HABITS = [f"habit{i}" for i in range(20)]


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(45, 24, seed=1)


@pytest.fixture(scope="module")
def res(panel):
    return quick_fit("text ~ group + era", panel, epochs=1)


@with_own_clusters
def test_each_term_has_the_test_that_naming_its_clusters_gives(res):
    assert res.clusters == {"group": ["speaker"], "era": ["year"]}
    for term, columns in res.clusters.items():
        named = res.update(cluster=columns)
        pd.testing.assert_frame_equal(res.drift(term, top=30), named.drift(term, top=30))
        assert named.clusters == {"group": columns, "era": columns}
    assert res.update(cluster=None).clusters == {"group": [], "era": []}


def test_habits_are_no_drift_and_a_change_is_found(res):
    panels = [simulate_panel(60, 48, seed) for seed in range(3)]
    plain, unclustered = (
        pd.concat(untrained_fit("text ~ group + era", data, cluster=cluster).drift(words=HABITS) for data in panels)
        for cluster in ("auto", None)
    )
    limit = 0.05 + binomial_margin(0.05, len(plain))
    assert (plain["p_value"] < 0.05).mean() < limit < (unclustered["p_value"] < 0.05).mean()
    assert res.drift("group").loc[0, ["word", "significant"]].tolist() == ["cell", True]


@with_own_clusters
def test_a_column_in_by_gets_its_own_clusters(panel):
    res, axis = quick_fit("text ~ 1", panel, epochs=1), (["law0", "law1"], ["farm0", "farm1"])
    for by, baseline, cluster in [("group", "a", "speaker"), ("era", "early", "year")]:
        tables = [one.trajectory("habit0", by, baseline=baseline) for one in (res, res.update(cluster=cluster))]
        pd.testing.assert_frame_equal(*tables)
        tables = [one.association((["habit0"], ["habit1"]), axis, by=by) for one in (res, res.update(cluster=cluster))]
        pd.testing.assert_frame_equal(*tables)


def test_a_term_between_a_few_groups_that_differ_has_estimates_and_no_p_values(sotu, tmp_path):
    res = quick_fit("text ~ party", sotu.tail(60), max_vocab=300, epochs=1)
    res.save(tmp_path / "model")
    for one in (res, se.load(tmp_path / "model"), se.load(tmp_path / "model", data=sotu.tail(60))):
        table = one.drift(top=50)
        assert one.clusters == {"party": ["president"]}
        assert table["change"].notna().all()
        assert table[["p_value", "p_adjusted", "change_low"]].isna().all(axis=None)
        assert not table["significant"].any()
        assert table["note"].str.contains(r"only between 11 groups \(president\)").all()
        assert "The term party has no p-values" in " ".join(one.summary(top=50).notes)
    axis = (["war", "nuclear"], ["budget", "tax"])
    for table in (
        res.project(["people"], axis, by="party"),
        res.trajectory("people", "party", baseline="Democratic"),
        res.contrast_neighbors("people", "party", k=2),
        res.senses("people", k=2).test("party"),
    ):
        assert table["p_value"].isna().all()


def test_a_few_groups_that_do_not_differ_cost_nothing(topical):
    data = topical.assign(batch=np.arange(len(topical)) % 10)
    res = quick_fit("text ~ group", data, epochs=1)
    assert res.clusters == {"group": ["author"]}
    assert res.drift().equals(quick_fit("text ~ group", topical, epochs=1).drift())


def test_random_labels_by_president_keep_the_error_rate(sotu):
    rates, presidents = [], pd.factorize(sotu["president"])[0]
    openings = sotu.assign(text=sotu["text"].str[:15_000])
    for seed in range(6):
        labels = (np.random.default_rng(seed).permutation(43) % 2)[presidents]
        res = untrained_fit("text ~ C(label)", openings.assign(label=labels), max_vocab=600)
        rates.append((res.drift(top=150)["p_value"] < 0.05).mean())
    assert np.mean(rates) < 0.05 + 3.5 * np.std(rates, ddof=1) / np.sqrt(6)  # words are correlated
    assert np.mean(rates) < 0.2  # without clusters it is over a half
