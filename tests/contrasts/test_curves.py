"""Curves, leads and the table of uses, on words whose paths are known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import binomial_margin, quick_fit
from scipy import special

import socembed as se

pytestmark = pytest.mark.filterwarnings("ignore:Not clustered")
COPIES, YEARS, DOCUMENTS = 16, 12, 960
AXIS = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])
# The share of a word's uses that are about farms and not law, by year and group.
PATHS = {
    "still": lambda year, late: 0.5 + 0 * year,
    "together": lambda year, late: special.expit(year - 5.5),
    "leading": lambda year, late: special.expit(year - 4.5 - 2 * late),
    "back": lambda year, late: np.sin(np.pi * year / (YEARS - 1)) ** 2,
}


def each(kind):
    return [f"{kind}{copy}" for copy in range(COPIES)]


@pytest.fixture(scope="module")
def data():
    """A sentence has seven words of one topic. The corpus turns from the sea to banks, and "follower" with it."""
    rng = np.random.default_rng(0)
    year, author = rng.integers(YEARS, size=DOCUMENTS), np.arange(DOCUMENTS) % 40
    sentences = []
    for kind, path in PATHS.items():
        for copy, word in enumerate(each(kind)):
            share = special.expit(
                special.logit(path(year, author % 2).clip(1e-3, 1 - 1e-3)) + rng.normal(0, 0.4, 40)[author]
            )
            documents = rng.integers(DOCUMENTS, size=400)
            farms = (rng.random(400) < share[documents]) ^ copy % 2
            sentences += [(d, "farm" if f else "law", word) for d, f in zip(documents, farms, strict=True)]
    documents = rng.integers(DOCUMENTS, size=30_000)
    banks = rng.random(30_000) < 0.1 + 0.8 * year[documents] / YEARS
    sentences += [(d, "bank" if b else "sea", "") for d, b in zip(documents, banks, strict=True)]
    words = np.array([[f"{topic}{i}" for i in rng.integers(12, size=7)] for _, topic, _ in sentences], object)
    words[:, 3] = [middle or word for (*_, middle), word in zip(sentences, words[:, 3], strict=True)]
    words[rng.choice(len(words), 400 * COPIES, replace=False), 0] = np.repeat(each("follower"), 400)
    texts = pd.Series(map(" ".join, words), [d for d, *_ in sentences]).sample(frac=1, random_state=0)
    columns = {"year": 2000 + year, "author": author, "group": np.where(author % 2, "late", "early")}
    return pd.DataFrame({"text": texts.groupby(level=0).agg(" ".join), **columns}).rename("speech {}".format)


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ year + group", data, cluster="author", method="bbp-paper", epochs=1)


def covers(table, truth):
    return (table["conf_low"] <= truth) & (truth <= table["conf_high"])


@pytest.mark.parametrize("kind", ["together", "leading", "back"])
def test_a_band_covers_the_true_path(res, kind):
    curves, by_word = res.curve(each(kind), "year", group="group"), []
    for _, curve in curves.groupby("word"):
        path = PATHS[kind](curve["year"] - 2000, curve["group"] == "late")
        slope, intercept = np.polyfit(path, curve["estimate"], 1, w=np.sqrt(curve["n"]))
        assert 1.4 < (abs(slope) if kind == "back" else slope) < 2.2  # the two senses are about 2 SD apart
        by_word.append(covers(curve, intercept + slope * path).mean())
    assert np.mean(by_word) > 0.9
    assert (curves["p_adjusted"] < 0.01).all()


def test_a_word_that_stands_still_or_follows_the_corpus_has_no_slope_and_no_lead(res):
    words = each("still") + each("follower")
    limit, curves = 0.05 + binomial_margin(0.05, len(words)), res.curve(words, "year")
    assert (curves["p_value"] < 0.05).mean() < limit
    assert 1 - covers(curves, 0).mean() < limit
    slopes = pd.Series(
        smf.wls("position ~ year", uses, weights=uses["weight"])
        .fit("pinv", "cluster", {"groups": uses["author"]})
        .tvalues["year"]
        for _, uses in res.uses(words, by="year", width=1).groupby("word")
    )
    assert abs(slopes.mean()) < 3.5 / np.sqrt(len(words))
    leads = res.lead(words, "year", group="group")
    assert leads["note"].str.contains("did not move").mean() > 1 - limit
    assert leads.loc[leads["note"].str.contains("did not move"), "estimate"].isna().all()


def test_a_lead_of_two_years_is_found_and_none_where_there_is_none(res):
    leading, together, back = (res.lead(each(kind), "year", group="group") for kind in ("leading", "together", "back"))
    assert leading[["first", "second"]].iloc[0].tolist() == ["early", "late"]
    assert leading["estimate"].mean() == pytest.approx(2, abs=3.5 * leading["estimate"].sem())
    assert (leading["conf_low"] > 0).mean() > 0.5
    assert 1 - pd.concat([covers(leading, 2), covers(together, 0)]).mean() < 0.05 + binomial_margin(0.05, 2 * COPIES)
    assert ((together["p_value"] < 0.05) == ~covers(together, 0)).all()
    assert back["note"].str.contains("end too near").all()
    assert res.change_point(each("back"), "year")["note"].str.contains("turns back").all()


def test_a_lead_is_in_years_for_dates(res):
    dates = pd.to_datetime(res.data["year"].astype(str))
    by_year, by_date = (res.lead("leading0", by, group="group")["estimate"].item() for by in ("year", dates))
    assert by_date == pytest.approx(by_year, rel=0.01)


def test_an_axis_gives_the_direction_and_a_moving_word_finds_its_own(res):
    along, own = res.curve(["together0", "together1"], "year", axis=AXIS), res.curve("together1", "year")
    assert np.sign(along.groupby("word")["estimate"].agg(lambda path: path.iloc[-1] - path.iloc[0])).tolist() == [1, -1]
    assert own["estimate"].iloc[-1] > 0 > own["estimate"].iloc[0]
    assert [own[end].iloc[0][:3] for end in ("low_end", "high_end")] == ["far", "law"]


def test_uses_have_their_rows_passages_and_positions(res, data):
    concept = {"both": ["together0", "together2"]}
    uses = res.uses(concept, by="year", vectors=True, width=2)
    assert (
        uses["row"]
        .value_counts()
        .reindex(data.index, fill_value=0)
        .equals(data["text"].str.count(r"together[02]\b").rename("count"))
    )
    assert uses["passage"].str.contains(r"\[\[together[02]\]\]").all()
    assert uses["year"].tolist() == data.loc[uses["row"], "year"].tolist()
    assert (uses["position"].mean(), uses["position"].std(ddof=0)) == pytest.approx((0, 1), abs=1e-6)
    about_farms = uses["passage"].str.contains("farm")
    assert uses["position"].corr(about_farms) > 0.9
    vectors = uses.filter(like="dim_").to_numpy()
    apart = vectors[about_farms].mean(axis=0) - vectors[~about_farms].mean(axis=0)
    assert np.corrcoef(vectors @ apart, uses["position"])[0, 1] > 0.95


def test_neither_the_order_of_the_rows_nor_a_saved_model_changes_a_curve(res, data, tmp_path):
    res.save(tmp_path / "model", corpus=True, columns=["author"])
    shuffled = quick_fit(
        "text ~ year + group", data.sample(frac=1, random_state=1), cluster="author", method="bbp-paper", epochs=1
    )
    for other in (shuffled, se.load(tmp_path / "model")):
        for word in ("leading0", "still0"):
            pd.testing.assert_frame_equal(*(one.curve(word, "year", group="group") for one in (res, other)), atol=1e-3)


def test_an_encoder_that_sees_some_uses_gives_the_same_lead(res):
    def encode(passages, spans):
        near = [text[max(start - 18, 0) : end + 18] for text, (start, end) in zip(passages, spans, strict=True)]
        return np.array([[text.count(topic) for topic in ("law", "farm", "sea", "bank")] for text in near], float)

    encoded = res.update(encoder=se.Encoder(encode, max_uses=300))
    leads = encoded.lead(each("leading")[:6], "year", group="group")
    assert leads["estimate"].mean() == pytest.approx(2, abs=3.5 * leads["estimate"].sem())
    assert encoded.uses("leading0", by="year")["position"].agg(["size", "count"]).tolist() == [400, 300]


def test_little_text_gives_nan_and_the_reason(res):
    rare = {"rare": ["law0 still0 law1"]}
    for table in (res.curve(rare, "year"), res.gap(rare, "group", by="year"), res.lead(rare, "year", group="group")):
        assert table["estimate"].isna().all()
        assert table["note"].str.contains("too few").all()
    with pytest.raises(se.SocembedError, match="too few"):
        res.plot_curve(rare, "year")
    thin = res.gap({"thin": ["law0 still0", "law1 still0"]}, "group", by="year")
    assert thin.loc[thin["n"] < 10, "estimate"].isna().all()


def test_by_takes_an_expression_or_a_series(res, data):
    era = pd.cut(data["year"], [1999, 2003, 2007, 2011]).sample(frac=1, random_state=0)
    senses = res.senses("together0", k=2)
    for ask in (
        lambda by: res.curve("together0", by),
        lambda by: res.rate("together0", "group", group=by),
        lambda by: res.gap("leading0", "group", by=by),
        lambda by: res.trajectory(["together0", "still0"], by),
        lambda by: res.project("together0", AXIS, by=by),
        lambda by: res.association((["together0"], ["together1"]), AXIS, by=by),
        lambda by: senses.shares([by, "group"]),
    ):
        first, second = (ask(by) for by in ("cut(year, c(1999, 2003, 2007, 2011))", era))
        assert first["cut(year, c(1999, 2003, 2007, 2011))"].unique().tolist() == [
            "(1999,2003]",
            "(2003,2007]",
            "(2007,2011]",
        ]
        np.testing.assert_allclose(first[["estimate", "conf_low"]], second[["estimate", "conf_low"]])
    assert res.change_point("together0", "year >= 2006")["estimate"].item()


def test_columns_may_have_the_names_of_ours(few_words):
    data = few_words.assign(note=few_words["year"] // 20, word=few_words["group"], position=1)
    res = quick_fit("text ~ group", data, epochs=1)
    for table in (
        res.curve("ship", "note", group="word"),
        res.rate("ship", "note", group="word"),
        res.gap(["ship"], "group", by="note"),
        res.trajectory("ship", "note"),
        res.project("ship", AXIS, by="note"),
        res.senses("ship", k=2).shares("note"),
    ):
        assert table.columns.is_unique
        assert set(table["note_level"]) == set(data["note"])
    assert {"word_data", "position_data", "note"} < set(res.uses("ship", by="note").columns)


def test_what_makes_no_sense_is_named(res, data):
    for message, call in {
        "no evident order": lambda: res.curve("still0", "group"),
        "Name their column": lambda: res.lead("still0", "year", group=None),
        "the most is 20": lambda: res.curve("still0", "year", group="author"),
        "has no curve": lambda: res.curve("still0", "year", group="year"),
        "Did you mean 'year'": lambda: res.curve("still0", "cut(yaer, 3)"),
        "missing in .* wider breaks": lambda: res.curve("still0", "cut(year, c(2003, 2007, 2011))"),
        "lacks the labels of 960 documents": lambda: res.curve("still0", data["year"].reset_index(drop=True)),
        "not a ndarray": lambda: res.curve("still0", data["year"].to_numpy()),
        "several columns": lambda: res.curve("still0", "ns(year, 3)"),
    }.items():
        with pytest.raises(se.SocembedError, match=message):
            call()


def test_plots_show_the_curves_and_pool_thin_years(res):
    curve, ax = res.curve("leading0", "year", group="group"), res.plot_curve("leading0", "year", group="group")
    np.testing.assert_allclose(np.concatenate([line.get_ydata() for line in ax.lines]), curve["estimate"])
    path = res.trajectory("together0", "year")
    assert path.groupby("pooled")["n"].sum().min() >= 60
    assert len(res.plot_trajectory("together0", "year").lines[0].get_xdata()) == path["pooled"].nunique() < YEARS
    senses = res.senses("together0", k=2)
    sheet = senses.sample(100)
    coded = senses.label(sheet.assign(label=sheet["passage"].str.contains(r"farm\d+ \[\[")))
    assert 3 <= len(coded.plot("year").lines[0].get_xdata()) <= 5  # twenty coded uses each


def test_a_corpus_that_differs_by_group_and_drifts_gives_no_lead(data):
    """The late group talks far more of farms, and so does everyone with time. The words move that way together."""
    rng = np.random.default_rng(1)
    n_farms = 100 * (data["group"] == "late") + 5 * (data["year"] - 2000)
    more = [" ".join(f"{'farm' if i < n else 'law'}{rng.integers(12)}" for i in range(160)) for n in n_farms]
    res = quick_fit(
        "text ~ year + group",
        data.assign(text=data["text"] + " " + more),
        cluster="author",
        method="bbp-paper",
        epochs=1,
    )
    for kind, truth in {"together": 0, "leading": 2}.items():
        leads = res.lead(each(kind)[::2], "year", group="group")["estimate"]
        assert leads.mean() == pytest.approx(truth, abs=3.5 * leads.sem())
