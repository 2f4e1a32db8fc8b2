"""Sampling weights reach every question, and recover the population's numbers from a lopsided sample."""

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import neighbours
from helpers import quick_fit

import socembed as se
from socembed.cli import main
from socembed.design.hypotheses import Hypothesis
from socembed.drift.robust import robust_test
from socembed.drift.units import Units

AXIS = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])
QUESTIONS = {
    "drift": lambda res: res.drift(words=["apart0", "ramp0"]),
    "anova": lambda res: res.anova(),
    "compare": lambda res: res.compare("apart0", "still0"),
    "project": lambda res: res.project(["ramp0"], AXIS, by="bloc"),
    "curve": lambda res: res.curve("ramp0", "year"),
    "lead": lambda res: res.lead("ramp0", "year", group="bloc"),
    "gap": lambda res: res.gap("closing0", "bloc", by="period"),
    "trajectory": lambda res: res.trajectory("ramp0", "period"),
    "change_point": lambda res: res.change_point("step0", "year")["change"].rename("estimate").to_frame(),
    "rate": lambda res: res.rate("ramp0", "bloc"),
    "keywords": lambda res: res.keywords("bloc", top=9),
    "association": lambda res: res.association((["apart0"], ["still0"]), AXIS, by="bloc"),
    "contrast_neighbors": lambda res: res.contrast_neighbors("apart0", "bloc", k=2),
    "score_documents": lambda res: res.score_documents(term="year"),
    "shares": lambda res: res.senses("apart0", k=2).shares("bloc"),
    "senses' test": lambda res: res.senses("apart0", k=2).test("bloc"),
}
pytestmark = pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")


@pytest.fixture(scope="module")
def history():
    data = se.datasets.simulate_history(1, seed=0, uses=500)
    return data.assign(same=0.3, w=np.random.default_rng(0).lognormal(0, 0.6, len(data)))


@pytest.fixture(scope="module")
def fits(history):
    plain = quick_fit("text ~ year + bloc", history, cluster="speaker", epochs=1)
    return plain, plain.update(weights="same"), plain.update(weights="w")


@pytest.mark.parametrize("name", QUESTIONS)
def test_equal_weights_change_nothing_and_others_reach_every_question(fits, name):
    plain, equal, unequal = map(QUESTIONS[name], fits)
    pd.testing.assert_frame_equal(equal, plain, check_exact=True)
    assert not np.allclose(unequal["estimate"], plain["estimate"], rtol=1e-4, equal_nan=True)


def test_their_scale_does_not_matter_and_an_update_is_a_fresh_fit(history, fits):
    fresh = quick_fit("text ~ year + bloc", history.assign(w=1e6 * history["w"]), weights="w", cluster="speaker")
    for name in ("drift", "rate", "anova"):
        pd.testing.assert_frame_equal(QUESTIONS[name](fresh), QUESTIONS[name](fits[2]), rtol=1e-3)
    assert "weights" not in fits[2].update(weights=None).settings


def lopsided(seed, n=1600):
    """In both groups of the population, half speak of law around 'cell'. Group b's sample has nine in ten of them."""
    rng = np.random.default_rng(seed)
    in_b = np.arange(n) % 2 == 1
    of_law = rng.random(n) < np.where(in_b, 0.9, 0.5)
    texts = []
    for topic in np.where(of_law, "law", "farm"):
        words = [f"{topic}{i}" for i in rng.integers(8, size=8)] + [f"sea{i}" for i in rng.integers(40, size=30)]
        texts.append(" ".join([*words[:4], "cell", *words[4:]]))
    weights = np.where(in_b, np.where(of_law, 0.5 / 0.9, 0.5 / 0.1), 1)
    return pd.DataFrame({"text": texts, "group": np.where(in_b, "b", "a"), "w": weights})


@pytest.mark.parametrize("encoder", [None, neighbours])
def test_a_difference_that_only_the_sampling_makes_goes_away(encoder):
    data = lopsided(0)
    weighted = quick_fit("text ~ group", data, weights="w", encoder=encoder, epochs=1)

    def p_values(res):
        tables = [res.drift(words=["cell"]), res.anova(), res.keywords(words={"law": ["law*"]})]
        tables += [
            res.senses("cell", k=2).test("group").tail(1),
            res.project(["cell"], AXIS, by="group", relative=False),
        ]
        return np.array([table["p_value"].iloc[0] for table in tables])

    assert weighted.clusters == {"group": []}  # the weights repeat and go with the group, but are no clusters
    assert (p_values(weighted) > 0.001).all()
    assert (p_values(weighted.update(weights=None, cluster=None))[1:] < 1e-6).all()
    shares = weighted.senses("cell", k=2).shares("group")
    assert (abs(shares["estimate"] - 0.5) < 0.11).all()  # 3.5 standard errors in group b


def test_coded_senses_are_weighted_too():
    data = lopsided(1)
    senses = quick_fit("text ~ group", data, weights="w", epochs=1).senses("cell", k=1)
    sheet = senses.sample(500)
    by_topic = np.where(sheet["passage"].str.contains("law"), "law", "farm")
    row = senses.label(sheet.assign(label=by_topic)).shares("group").query("group == 'b' and sense == 'law'").iloc[0]
    in_b = data[data["group"] == "b"]
    assert row["estimate"] == pytest.approx(np.average(in_b["text"].str.contains("law"), weights=in_b["w"]), abs=0.03)


def test_a_whole_weight_counts_like_so_many_rows_in_the_regression_on_given_vectors(few_words):
    data = few_words.assign(w=1 + few_words.index % 3)
    vectors = quick_fit("text ~ 1", data).vectors()
    options = {"method": "alc", "vectors": vectors, "transform": np.eye(8), "cluster": "author", "progress": False}
    weighted = se.fit("text ~ group", data, **options).update(weights="w", progress=False)
    repeated = se.fit("text ~ group", data.loc[data.index.repeat(data["w"])], duplicates="keep", **options)
    np.testing.assert_allclose(weighted.coef("cell"), repeated.coef("cell"), atol=1e-5)
    numbers = ["squared_norm", "squared_norm_debiased", "std_error"]
    np.testing.assert_allclose(weighted.coef_norms("cell")[numbers], repeated.coef_norms("cell")[numbers], rtol=0.01)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, np.nan], "'w' is missing in 60 rows.*labels 1, 3"),
        ([1, -9], "'w' is negative in 60 rows"),
        ([1, np.inf], "'w' is infinite"),
        ([0, 0], "'w' is zero in every row"),
        (["1", "heavy"], "must hold numbers, but has 'heavy'"),
    ],
)
def test_bad_weights_are_named(few_words, weights, message):
    with pytest.raises(se.SocembedError, match=message):
        quick_fit("text ~ group", few_words.assign(w=weights * 60), weights="w")


@pytest.mark.parametrize("two_way", [False, True])
def test_one_heavy_row_among_several_terms_leaves_the_statistic_its_variance(two_way):
    rng, n, rows, statistics = np.random.default_rng(0), 200, np.arange(200), []
    weights, ways = np.where(rows == 0, 60.0, 1), np.array([rows // 2, rows % 100]) if two_way else None
    for _ in range(500):
        x = np.column_stack([np.ones(n), rng.integers(2, size=(n, 6))])
        units = Units(rng.normal(size=(n, 40)), weights, rows, rows, 100, ways, variances=weights)
        statistics.append(robust_test(units, Hypothesis(x[:, :-1], x[:, -1:])).statistic)
    assert np.std(statistics) < 1 + 3.5 / np.sqrt(len(statistics))


def test_a_code_for_missing_among_the_weights_gives_a_warning_and_no_discovery(few_words):
    data = few_words.assign(w=np.where(few_words.index == 3, 999, 1))
    with pytest.warns(se.SocembedWarning, match=r"over 100 times its median in 1 row \(labels 3\)"):
        res = quick_fit("text ~ era", data, weights="w", cluster=None)
    for table in (res.anova(), res.drift(words=["law0"]), res.keywords(), res.senses("cell").test()):
        assert table["p_value"].isna().all()
        assert table["note"].str.contains("the weights leave the worth of 1").all()


def test_weights_are_a_columns_name(few_words):
    with pytest.raises(se.SocembedError, match="name of a column, not a Series"):
        quick_fit("text ~ group", few_words, weights=few_words["year"])
    with pytest.raises(se.SocembedError, match=r"weights=.*'yaer'.*Did you mean 'year'"):
        quick_fit("text ~ group", few_words, weights="yaer")


def test_rows_without_weight_or_answer_are_counted_and_the_model_takes_its_data_back(few_words, tmp_path):
    data = few_words[["text", "group"]].assign(w=1.0 + few_words.index % 4)
    data.loc[:4, "w"], data.loc[5, ["text", "w"]] = 0, ("", np.nan)
    res = quick_fit("text ~ .", data, weights="w")
    assert list(res.clusters) == ["group"]
    assert "114 used, 6 dropped (5 zero w, 1 empty text)" in str(res.summary())
    for one in (res, res.update(weights=None)):
        one.save(tmp_path / "model")
        pd.testing.assert_frame_equal(se.load(tmp_path / "model", data).rate("cell"), one.rate("cell"))
    with pytest.raises(se.SocembedError, match=r"zero in 5 rows.*use fit"):
        quick_fit("text ~ group", data.drop(5)).update(weights="w")


def test_what_cannot_be_weighted_says_so(fits):
    assert "w, which leaves the worth of" in str(fits[2].summary(top=5))
    assert "not weighted" in fits[2].similarity("law0", "law1")["note"].item()
    with pytest.raises(se.SocembedError, match="cannot use weights="):
        fits[2].drift("bloc", test="paper")


def test_the_command_line_takes_weights(few_words, tmp_path, capsys):
    few_words.to_csv(path := tmp_path / "survey.csv", index=False)
    assert main(["fit", "text ~ group", str(path), "--weights", "Year", "--dim", "4", "--epochs", "1", "--quiet"]) == 0
    assert "Year, which leaves the worth of 120 documents" in capsys.readouterr().out
