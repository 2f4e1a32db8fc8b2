"""`compare`, `similarity` and `project`, on simulated authors whose senses are known."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit
from scipy import stats

import socembed as se
from socembed.datasets.simulation import FARM_SHARES, simulate_authors

METRICS = ["cosine", "euclidean", "kl"]
AXIS = [[f"{topic}{i}" for i in range(20)] for topic in ("law", "farm")]


@pytest.fixture(scope="module")
def res():
    return quick_fit("text ~ group", simulate_authors(80, seed=0), cluster="author", dim=10, epochs=8)


def test_compare_tells_twins_from_different_words(res):
    twins, strangers = res.compare("steady", "twin").iloc[0], res.compare("sea0", "war0").iloc[0]
    assert twins["p_value"] > 0.001
    assert abs(twins["estimate"]) < 0.05
    assert strangers["p_value"] < 1e-6
    assert strangers["estimate"] == pytest.approx(1, abs=0.3)
    assert res.compare("twin", "steady")["p_value"].item() == pytest.approx(twins["p_value"])


def test_compare_at_a_level_uses_that_levels_documents(res):
    # 'moving' is 0.4 to one side of 'steady' in each group, and level with it over both.
    sides = [res.compare("steady", "moving", at={"group": group}).iloc[0] for group in "ab"]
    overall = res.compare("steady", "moving").iloc[0]
    assert sum(side["n_b"] for side in sides) == overall["n_b"]
    assert all(side["p_value"] < 0.001 and side["n_clusters"] == 40 for side in sides)
    assert overall["estimate"] < min(side["conf_low"] for side in sides)


def test_compare_as_published_is_chi_squared_on_the_vectors(res):
    row, vectors = res.compare("sea0", "war0", test="paper").iloc[0], res.vectors()
    assert row["l2"] == pytest.approx(np.linalg.norm(vectors.loc["sea0"] - vectors.loc["war0"]))
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], 10))
    assert res.compare("sea0", "sea1", test="paper")["statistic"].item() < row["statistic"]


@pytest.mark.parametrize("metric", METRICS)
def test_similarity_agrees_with_neighbors_and_follows_the_sense(res, metric):
    table = res.similarity("moving", "farm0", by="group", metric=metric).set_index("group")
    for group, row in table.iterrows():
        near = res.neighbors("moving", at={"group": group}, metric=metric, k=999).set_index("word").loc["farm0"]
        assert (row["estimate"], row["rank"]) == pytest.approx((near["score"], near["rank"]))
        assert row["conf_low"] < row["estimate"] < row["conf_high"]
        assert row["note"] == ""
    assert table.loc["b", "rank"] < table.loc["a", "rank"]


def test_similarity_intervals_are_as_wide_as_the_spread_between_corpora():
    tables = []
    for seed in range(12):
        res = quick_fit("text ~ group", simulate_authors(24, seed), cluster="author", dim=10, epochs=None, seed=seed)
        for word in ("steady", "moving", "law0"):
            tables += [res.similarity(word, "farm0", by="group", metric=m).assign(word=word, metric=m) for m in METRICS]
    for _, rows in pd.concat(tables, ignore_index=True).groupby("metric"):
        estimates = rows.groupby(["word", "group"])["estimate"]
        assert estimates.transform("mean").between(rows["conf_low"], rows["conf_high"]).mean() >= 0.9
        assert ((rows["conf_high"] - rows["conf_low"]) / (3.92 * estimates.transform("std"))).median() < 2


def test_similarity_intervals_widen_when_the_clusters_are_copies():
    data = simulate_authors(20, seed=0)
    copied = quick_fit("text ~ group", pd.concat([data] * 8, ignore_index=True), cluster="author", duplicates="keep")
    clustered, unclustered = (
        fit.similarity("steady", "farm0").iloc[0] for fit in (copied, copied.update(cluster=None))
    )
    assert clustered["estimate"] == unclustered["estimate"]
    assert clustered["conf_high"] - clustered["conf_low"] > 2 * (unclustered["conf_high"] - unclustered["conf_low"])


@pytest.mark.parametrize(
    ("formula", "options"),
    [("text ~ 1", {}), ("text ~ group + year", {"subsample": 1e-3}), ("text ~ group", {"method": "bbp-paper"})],
)
def test_similarity_intervals_need_no_texts(topical, tmp_path, formula, options):
    data = topical.assign(year=topical["year"] // 25)  # cells of five or more documents, whose counts are saved
    res = quick_fit(formula, data, cluster="author", **options)
    res.save(tmp_path / "model.socembed", corpus=False)
    loaded = se.load(tmp_path / "model.socembed")
    for metric in METRICS:
        table = res.similarity("cell", "law0", metric=metric)
        assert table["conf_low"].item() < table["estimate"].item() < table["conf_high"].item() < np.inf
        pd.testing.assert_frame_equal(loaded.similarity("cell", "law0", metric=metric), table)


def test_similarity_says_when_a_word_is_absent(topical):
    data = topical.assign(text=topical["text"].where(topical["group"] == "a", topical["text"].str.replace("ship", "")))
    notes = quick_fit("text ~ group", data).similarity("ship", "sea0", by="group")["note"]
    assert notes.str.contains("absent").tolist() == [False, True]


def test_project_recovers_the_shares_of_each_sense(res):
    table = res.project(list(FARM_SHARES), AXIS, by="group")
    truth = 2 * np.concatenate(list(FARM_SHARES.values())) - 1
    # These words stand mid-sentence, where no context is from the next sentence, so the poles are overshot.
    assert np.corrcoef(table["estimate"], truth)[0, 1] > 0.98
    assert 1 < np.polyfit(truth, table["estimate"], 1)[0] < 1.5
    p_values = table.groupby("word")["p_value"].first()
    assert p_values["moving"] < 1e-6 < 1e-3 < p_values["steady"]


def test_a_level_of_another_term_that_one_author_holds_does_not_spoil_the_positions(topical):
    data = topical.assign(school=np.where(topical["author"] == "author 0", "lone", "usual"))
    axis = (["law1", "law2"], ["farm1", "farm2"])
    plain, adjusted = (
        quick_fit(formula, data, cluster="author").project(["cell"], axis, by="group")
        for formula in ("text ~ group", "text ~ group + school")
    )
    assert adjusted["note"].str.contains("the rest do not overlap").all()
    columns = ["estimate", "conf_low", "conf_high"]
    np.testing.assert_allclose(adjusted[columns], plain[columns], atol=0.05)


def test_the_poles_are_at_minus_one_and_one(res):
    assert [res.project(pole, AXIS)["estimate"].mean() for pole in AXIS] == pytest.approx([-1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda res: res.compare("twin", "Twin"), "two different words"),
        (lambda res: res.similarity("twin", "twin"), "two different words"),
        (lambda res: res.similarity("twin", "steady", by="party"), "not a covariate"),
        (lambda res: res.similarity("twin", "steady", by="group", at={"group": "a"}), "both name"),
        (lambda res: res.project(["twin"], "law0"), "two poles"),
        (lambda res: res.project(["twin"], (["law0"], ["law0", "farm0"])), "Both sides"),
        (lambda res: res.project([], AXIS), "is empty"),
    ],
)
def test_bad_arguments(res, call, message):
    with pytest.raises(se.SocembedError, match=message):
        call(res)


@pytest.mark.parametrize(("name", "value"), [("negative_power", 1.0), ("deviation_sd", 0.5)])
def test_similarity_intervals_use_the_fits_own_settings(topical, monkeypatch, name, value):
    res = quick_fit("text ~ group", topical, **{name: value})
    own = res.similarity("cell", "law0", by="group")
    monkeypatch.setitem(res._facts.settings, name, 0.75 if name == "negative_power" else None)
    other = res.similarity("cell", "law0", by="group")
    assert own["estimate"].equals(other["estimate"])
    assert (own["conf_low"] != other["conf_low"]).all()
