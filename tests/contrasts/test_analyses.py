"""The analyses, on words whose histories are known."""

from types import SimpleNamespace

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import binomial_margin, quick_fit, with_own_clusters
from scipy import special

import socembed as se
from socembed.contexts.encoded import VectorUses
from socembed.contrasts.groups import Groups, contrast
from socembed.datasets.simulation import STEP_YEAR, simulate_history
from socembed.design.hypotheses import Adjusters, terms_held_fixed
from socembed.text.places import places_at

COPIES = 6
AXIS = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])


@pytest.fixture(scope="module")
def data():
    return simulate_history(COPIES, seed=0).rename("speech {}".format)


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ C(period) * bloc", data, cluster=["speaker", "year"], method="bbp-paper", epochs=1)


def each(kind):
    return [f"{kind}{copy}" for copy in range(COPIES)]


def few(rejections):
    return np.mean(rejections) < 0.05 + binomial_margin(0.05, len(rejections))


@with_own_clusters
def test_adjusted_means_and_their_jackknife_are_those_of_refitted_regressions(res, data):
    tests = res.update(cluster="year")._tests
    documents, by = tests.documents, tests.documents.levels("bloc")
    frame = data.assign(y=np.random.default_rng(0).normal(size=len(data)))
    frame["w"] = 1 / np.sqrt(frame.groupby(["year", "bloc"])["y"].transform("size"))  # a unit has the root of its size
    one_use_each = places_at(documents.corpus.stream, documents.corpus.stream.starts[:-1])
    given = SimpleNamespace(uses=lambda _: VectorUses(frame[["y"]].to_numpy()))
    others = Adjusters.of(documents.design, terms_held_fixed(documents.design, by))
    means = Groups(tests, by.codes, others).means(given, one_use_each)
    found = contrast(lambda own: own[..., 1, 0] - own[..., 0, 0], means, means.clusters.min(axis=1))

    def effect(rows):
        return smf.wls("y ~ bloc + C(period)", rows, weights=rows["w"]).fit().params["bloc[T.west]"]

    left_out = np.array([effect(frame[frame["year"] != year]) for year in frame["year"].unique()])
    assert found.estimate == pytest.approx(effect(frame))
    assert found.error == pytest.approx(np.linalg.norm(left_out - effect(frame)))


def test_a_constant_gap_has_no_trend_although_the_text_grows_and_a_closing_one_has(res):
    gaps = {kind: [res.gap(word, "bloc", by="year") for word in each(kind)] for kind in ("still", "apart", "closing")}
    assert few([gap["trend_p_value"][0] < 0.05 for gap in gaps["still"] + gaps["apart"]])
    slopes = pd.Series([gap["trend"][0] for gap in gaps["apart"]])
    assert abs(slopes.mean()) < 3.5 * slopes.sem()
    assert all(gap["trend"][0] < 0 and gap["trend_p_value"][0] < 0.05 for gap in gaps["closing"])
    assert "takes 'year' as given" in gaps["apart"][0]["note"].iloc[-1]
    assert gaps["apart"][0]["n"].sum() == 800


def test_a_gap_is_the_distance_between_the_blocs_shares_in_standard_deviations(res):
    """Uses are plainly of law or of farms, and half are of each. So shares of 0.2 and 0.8 are 0.6 / 0.5 apart."""
    gaps = res.gap(each("apart"), "bloc", by="period")
    by_word = gaps.groupby("word")["estimate"].mean()
    true_shares = special.expit(
        special.logit([[0.2], [0.8]]) + np.random.default_rng(0).normal(0, np.hypot(0.5, 0.3), 10**5)
    )
    assert by_word.mean() == pytest.approx(np.ptp(true_shares.mean(axis=1)) / 0.5, abs=3.5 * by_word.sem() + 0.05)
    assert gaps.columns[:2].tolist() == ["word", "period"]


def test_a_trajectory_rises_for_a_word_that_moves_and_not_for_one_that_follows(res):
    path = res.trajectory("ramp0", "period")
    assert path["estimate"][0] == 0
    assert path["estimate"][3] > path["conf_high"][1]
    paths = pd.concat(res.trajectory(word, "period")[1:] for word in each("follower"))
    assert few(paths["conf_low"] > 0)
    assert paths["conf_high"].notna().all()
    assert res.trajectory("ramp0", "period", baseline=1965)["estimate"].idxmax() == 0


def test_a_step_is_dated_and_steady_drift_is_told_from_it(res):
    found = {
        kind: pd.concat(res.change_point(w, "year") for w in each(kind))
        for kind in ("step", "ramp", "follower", "still")
    }
    assert (found["step"]["p_value"] < 0.05).all()
    assert ((found["step"]["estimate"] - STEP_YEAR).abs() <= 1).sum() >= COPIES - 1
    assert ((found["step"]["conf_low"] <= STEP_YEAR) & (found["step"]["conf_high"] >= STEP_YEAR)).sum() >= COPIES - 1
    assert (found["step"]["shape"] == "step").mean() > 0.5
    assert not (found["ramp"]["shape"] == "step").any()
    assert (found["ramp"]["shape"] == "line").any()
    assert not (found["step"]["shape"] == "line").any()
    assert few(pd.concat([found["follower"], found["still"]])["p_value"] < 0.05)


def test_an_association_follows_the_words_and_its_interval_covers(res):
    table = res.association((["ramp0", "ramp2"], ["ramp1", "ramp3"]), AXIS, by="period")
    assert table["conf_low"][0] > 0 > table["conf_high"][3]
    assert table["effect_size"][0] == pytest.approx(np.sqrt(3), abs=0.1)  # two tight pairs
    nulls = pd.concat(res.association(([a], [b]), AXIS, by="period") for a, b in np.reshape(each("still"), (-1, 2)))
    assert few((nulls["conf_low"] > 0) | (nulls["conf_high"] < 0))
    east, west = (res.association((["apart0"], ["apart1"]), AXIS, at={"bloc": bloc}) for bloc in ("east", "west"))
    assert east["conf_high"].item() < 0 < west["conf_low"].item()


def test_neighbours_differ_where_the_groups_do(res):
    table = res.contrast_neighbors("apart0", "bloc", k=3)
    mostly_about = {"west": "law|step[024]|ramp[135]", "east": "farm|step[135]|ramp[024]"}
    for bloc, pattern in mostly_about.items():
        assert table.loc[table["nearer_in"] == bloc, "word"].str.match(pattern).tolist() == [True] * 3
    assert (table["p_adjusted"] < 0.05).all()
    assert few([(res.contrast_neighbors(word, "bloc")["p_adjusted"] < 0.05).any() for word in each("still")])
    with pytest.raises(se.SocembedError, match="between="):
        res.contrast_neighbors("apart0", "period")


def test_scores_merge_back_and_follow_the_documents_words(res, data):
    scored = data.join(res.score_documents(AXIS))
    assert scored["estimate"].corr(data["text"].str.count("farm") - data["text"].str.count("law")) > 0.9
    scored = data.join(res.score_documents(AXIS, around="apart0"))
    assert scored["n"].equals(data["text"].str.count("apart0"))
    assert scored["estimate"].isna().equals(scored["n"] == 0)
    assert scored.groupby("bloc")["estimate"].mean().diff().iloc[1] < -1


def test_positions_by_two_columns_and_at_one_of_them_agree(res):
    both = res.project(["closing0"], AXIS, by=["period", "bloc"])
    east = res.project(["closing0"], AXIS, by="period", at={"bloc": "east"})
    assert east["estimate"].tolist() == pytest.approx(both.query("bloc == 'east'")["estimate"].tolist())
    assert east["n"].tolist() == both.query("bloc == 'east'")["n"].tolist()
    assert both["estimate"][0] - both["estimate"][1] > 2 * abs(both["estimate"][6] - both["estimate"][7])
    with pytest.warns(se.SocembedWarning, match="too alike"):
        res.project(["closing0"], (["law0"], ["law1"]))
    with pytest.warns(se.SocembedWarning, match="too rare"):
        res.project(["closing0"], (["law0 law1 law*"], ["farm0 farm1 farm2"]))


def test_they_work_after_loading_and_refuse_what_makes_no_sense(res, tmp_path):
    res.save(tmp_path / "model", corpus=True, columns=["year"])
    loaded = se.load(tmp_path / "model")
    assert loaded.gap("apart0", "bloc", by="year").equals(res.gap("apart0", "bloc", by="year"))
    for message, call in {
        "by= is that": lambda: res.gap("apart0", "bloc", by="bloc"),
        "Did you mean 'year'": lambda: res.change_point("step0", "yaer"),
        "no value of 'period'": lambda: res.trajectory("step0", "period", baseline=1951),
        "both a target and an attribute": lambda: res.association((["law0"], ["still0"]), AXIS),
    }.items():
        with pytest.raises(se.SocembedError, match=message):
            call()


@with_own_clusters
def test_specifications_stand_side_by_side_and_names_stay_text(res, tmp_path):
    fits = {"<w:b/> & {x}\x07": res, "By speaker": res.update(cluster="speaker")}
    table = se.side_by_side(fits, ["Apart0", {"=still": ["still*"]}], "bloc")
    row = fits["By speaker"].drift("bloc", words=["apart0"]).iloc[0]
    assert table.tables[0].iloc[1, 2] == f"[{row['change_low']:.2f}, {row['change_high']:.2f}]"
    table.to_docx(tmp_path / "table.docx")
    written = [[cell.text for cell in row.cells] for row in docx.Document(tmp_path / "table.docx").tables[-1].rows]
    assert written == [["", "<w:b/> & {x}\\x07", "By speaker"], *table.tables[0].to_numpy().tolist()]
    assert "<w:b/>" not in table.as_html()
    assert r"\& \{x\}" in table.as_latex()
    res.summary(top=5).to_docx(tmp_path / "summary.docx")
    assert "Drift by bloc" in " ".join(part.text for part in docx.Document(tmp_path / "summary.docx").paragraphs)
    with pytest.raises(se.SocembedError, match="never occurs"):
        se.side_by_side(fits, ["zebra"], "bloc")
