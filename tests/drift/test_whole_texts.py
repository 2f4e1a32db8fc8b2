"""`anova`, `typical` and `score_documents(term=)`, against known shares, nulls and a real survey."""

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import direction, neighbours
from helpers import binomial_margin, quick_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import socembed as se

TOPICS = np.array(["law", "farm", "sea", "bank"])
pytestmark = pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")


def answers(chances, rng, lengths=None):
    """An answer for each row of `chances` (answers, topics), on one topic, with some filling."""
    lengths = rng.integers(4, 16, len(chances)) if lengths is None else lengths
    topics = TOPICS[(rng.random((len(chances), 1)) > np.cumsum(chances, axis=1)).sum(axis=1)]
    return [
        " ".join(f"{topic if rng.random() < 0.6 else 'the'}{rng.integers(10)}" for _ in range(length))
        for topic, length in zip(topics, lengths, strict=True)
    ]


def experiment(n=300, seed=0):
    rng, treatment = np.random.default_rng(seed), np.arange(n) % 2
    chances = np.where(treatment[:, None], [0.1, 0.6, 0.15, 0.15], [0.6, 0.1, 0.15, 0.15])
    texts = [text.capitalize() + "!" for text in answers(chances, rng)]
    return pd.DataFrame({"text": texts, "treatment": treatment, "age": rng.integers(18, 80, n)}, 1000 + np.arange(n))


def fit(formula, data, **options):
    return quick_fit(formula, data, **{"method": "bbp-paper", "epochs": 1, "dim": 2, **options})


@pytest.fixture(scope="module")
def res():
    return fit("text ~ treatment + age", experiment())


def by_number(vectors):
    """An encoder that gives the text 'd7 x' the row 7 of `vectors`."""
    return lambda passages, spans: vectors[[int(passage.split()[0][1:]) for passage in passages]]


@pytest.mark.parametrize("n_levels", [2, 4])
def test_the_share_of_variance_is_the_true_one_and_its_interval_covers_it(n_levels):
    """Gaussian vectors in many dimensions have nearly one length, so an encoder's scaling leaves the share."""
    rng, n, dim, truth, rows = np.random.default_rng(0), 240, 64, 0.02, []
    level = np.arange(n) % n_levels
    res = fit("text ~ level", pd.DataFrame({"text": [f"d{i} x y" for i in range(n)], "level": level.astype(str)}))
    for _ in range(40):
        means = np.linalg.qr(rng.normal(size=(dim, n_levels))).Q.T
        means -= means.mean(axis=0)
        means *= np.sqrt(dim * truth / (1 - truth) / (means**2).sum(axis=1).mean())
        encoder = se.Encoder(by_number(rng.normal(size=(n, dim)) + means[level]), corpus_sample=400)
        rows.append(res.update(encoder=encoder).anova(progress=False))
    table = pd.concat(rows)
    assert set(table["df"]) == {n_levels - 1}
    assert table["estimate"].mean() == pytest.approx(truth, abs=3.5 * table["estimate"].sem())
    assert ((table["conf_low"] < truth) & (truth < table["conf_high"])).mean() > 0.95 - binomial_margin(0.95, 40)


@pytest.mark.parametrize("setting", ["weights", "three per person", "three answers in one"])
def test_random_labels_hold_the_error_rate(setting):
    rng, n, tables = np.random.default_rng(1), 180, []
    for _ in range(12):
        person = np.arange(n) // (3 if setting == "three per person" else 1)
        labels = {f"label{i}": rng.permutation(person[-1] + 1)[person] % 2 for i in range(1 if "one" in setting else 8)}
        tastes = rng.dirichlet(np.full(4, 0.3), n)[person]
        texts = pd.Series(answers(tastes, rng))
        if setting == "three answers in one":  # short answers are about law, so joining them changes a text's mean
            more = [answers(np.eye(4)[kind], rng, 2 + 12 * kind) for kind in rng.integers(2, size=(3, n))]
            texts = np.where(labels["label0"], list(map(" ".join, zip(*more, strict=True))), more[0])
        weight = rng.lognormal(tastes[:, 0], 0.6) if setting == "weights" else 1
        data = pd.DataFrame({"text": texts, "person": person, "w": weight, **labels})
        tables.append(fit(f"text ~ {' + '.join(labels)}", data, weights="w", duplicates="keep").anova())
    table = pd.concat(tables)
    assert (table["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, len(table))
    assert table["p_value"].mean() == pytest.approx(0.5, abs=3.5 / np.sqrt(12 * len(table)))
    assert table["estimate"].mean() == pytest.approx(0, abs=3.5 * table["estimate"].sem())


def sensing_length(passages, spans):
    return neighbours(passages, spans) + np.log([len(text.split()) for text in passages])[:, None] * 4 * direction("n")


@pytest.mark.parametrize(("longer", "held_fixed", "note"), [(1.25, "length", ""), (3, "", "differ much in length")])
def test_length_alone_is_no_difference_for_an_encoder_that_senses_it(longer, held_fixed, note):
    rng, group = np.random.default_rng(2), np.arange(1200) % 2
    lengths = (rng.lognormal(np.log(7), 0.45, len(group)) * longer**group).astype(int).clip(2, 36)
    data = pd.DataFrame({"text": answers(np.full((len(group), 4), 0.25), rng, lengths), "group": group})
    row = fit("text ~ group", data, encoder=sensing_length).anova(progress=False).iloc[0]
    assert row["p_value"] > 0.001
    assert row["held_fixed"] == held_fixed
    assert note in row["note"]


def test_an_experiment_from_its_test_to_its_typical_answers(res):
    table, data = res.anova().set_index("term"), experiment()
    assert table.loc["treatment", "p_value"] < 1e-6 < 0.001 < table.loc["age", "p_value"]
    assert table.loc["treatment", "conf_low"] > table.loc["age", "conf_high"]
    typical = res.typical("treatment", k=4)
    assert typical["level"].tolist() == [0] * 4 + [1] * 4 == data.loc[typical["row"], "treatment"].tolist()
    assert typical["text"].tolist() == data.loc[typical["row"], "text"].tolist()
    for topic, (_, rows) in zip(["law", "farm"], typical.groupby("level"), strict=True):
        assert rows["text"].str.lower().str.contains(topic).all()
        assert all(word.startswith(topic) for word in rows["words"].iloc[0].split(", "))
    scores = res.score_documents(term="treatment")["estimate"]
    assert roc_auc_score(data["treatment"], scores) > 0.72  # knowing each answer's topic gives 0.79
    assert scores[typical["row"]].abs().tolist() == pytest.approx(typical["estimate"].tolist())
    assert "do not differ beyond chance" in res.typical("age")["note"].iloc[0]


def test_no_document_is_scored_along_a_direction_that_it_helped_to_choose():
    """With more dimensions than documents, scores in the sample would part any labels."""
    rng, n = np.random.default_rng(3), 90
    data = pd.DataFrame({"text": [f"d{i} x y" for i in range(n)], "group": rng.permutation(n) % 2})
    res = fit("text ~ group", data)
    fits = (res.update(encoder=by_number(rng.normal(size=(n, 300)))) for _ in range(30))
    t = [np.corrcoef(one.score_documents(term="group")["estimate"], data["group"])[0, 1] * np.sqrt(n) for one in fits]
    assert abs(np.mean(t)) < 3.5 / np.sqrt(len(t))
    assert np.std(t) < 1 + 3.5 / np.sqrt(2 * len(t))


def test_several_levels_a_pair_of_them_and_an_interaction():
    rng, level = np.random.default_rng(4), np.arange(360) % 3
    data = pd.DataFrame({"text": answers(0.1 + 0.6 * np.eye(4)[level], rng), "arm": TOPICS[level]})
    res = fit("text ~ arm * sex", data.assign(sex=rng.choice(["f", "m"], len(data))))
    assert res.anova()["df"].tolist() == [2, 1, 2]
    assert res.anova("arm", between=("law", "sea"))["df"].item() == 1
    typical = res.typical("arm", k=3)
    assert all(row.level in row.text and row.words.startswith(row.level) for row in typical.itertuples())
    assert set(res.typical("arm", between=("law", "sea"))["level"]) == {"law", "sea"}
    assert len(res.typical("arm:sex", k=1)) == 6
    means = res.score_documents(term="arm", between=("sea", "law"))["estimate"].groupby(data["arm"]).mean()
    assert means["sea"] < means["farm"] < means["law"]
    assert np.ptp(res.score_documents(term="arm")["estimate"].groupby(data["arm"]).mean()) > 0.8


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_the_order_of_the_rows_changes_nothing(res, seed):
    other = fit("text ~ treatment + age", experiment().sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(other.anova(), res.anova(), rtol=1e-3)
    pd.testing.assert_frame_equal(other.typical("treatment"), res.typical("treatment"), rtol=1e-3)


def test_a_small_corpus_leads_with_whole_texts_and_no_table_is_left_empty(res, tmp_path):
    text = str(res.summary())
    assert text.index("Whole texts") < text.index("res.typical('treatment')") < text.index("Drift by treatment")
    assert res.summary().whole_texts["estimate"].equals(res.anova()["estimate"])
    assert res.summary(words=["law1"]).whole_texts is None
    res.save(tmp_path / "model")
    assert str(se.load(tmp_path / "model").summary()) == text
    tiny = fit("text ~ treatment", experiment(24), min_count=3).summary()
    assert tiny.tables[0].empty
    assert "Pool words into a concept" in str(tiny)


def test_a_treatment_of_zero_and_one_is_two_groups(res):
    assert "treatment: factor, 2 levels" in str(res.summary())
    assert set(res.explain("the1", "treatment")["level"]) == {0, 1}
    assert res.keywords("treatment", words=["farm1"])[["where", "against"]].values.tolist() == [[1, 0]]
    assert "treatment: linear" not in str(res.summary())
    # Without its main effect, R's model is another for a number than for a factor.
    assert fit("text ~ treatment:age", experiment()).anova()["df"].item() == 1
    linear = se.fit("text ~ treatment", experiment(), method="alc", vectors=res, progress=False)
    assert linear.coef("the1").index.tolist() == ["Intercept", "treatment"]


def test_the_summary_names_only_context_words_that_several_clusters_use():
    data = experiment(400)
    around = np.where(data["treatment"], "farm1 farm2 key farm3 ", "law1 law2 key law3 ")
    data["text"] = around + data["text"]
    data.loc[1001, "text"] = "odd key odd " * 12
    rose = fit("text ~ treatment", data, min_count=1).summary(words=["key"]).tables[0]["rose"].item()
    assert set(rose.split(", ")) == {"farm1", "farm2", "farm3"}
    data = data.head(60).assign(
        text=lambda rows: [f"{'ab'[t]} key once{i} x y z" for i, t in enumerate(rows["treatment"])]
    )
    assert fit("text ~ treatment", data, min_count=1).summary(words=["key"]).tables[0]["rose"].item() == "b"


def test_questions_that_belong_elsewhere_point_there(res):
    for ask in (lambda: res.drift(words=[{"all": ["*"]}]), lambda: res.update(encoder=neighbours).drift(words=["*"])):
        with pytest.raises(se.SocembedError, match=r"nearly every word.*anova\(\)"):
            ask()
    for arguments in ([], ["treatment"]):
        with pytest.raises(se.SocembedError, match="either an axis"):
            res.score_documents(*arguments)
    with pytest.raises(se.SocembedError, match="has none"):
        fit("text ~ 1", experiment()).anova()


def test_a_long_answer_that_many_gave_is_no_footer():
    data = experiment().assign(arm=np.arange(300) // 2 % 2)
    data.loc[data.index[data["arm"] == 1][:50], "text"] = "I do not know what to say about this question at all"
    row = fit("text ~ arm", data).anova().iloc[0]
    assert (row["n"], row["note"]) == (300, "")
    assert row["p_value"] < 0.001


def test_documents_without_a_vector_are_counted():
    data = experiment()
    data.loc[1000:1002, "text"] = ["Dunno", "Pass", "Nothing"]
    res = fit("text ~ treatment", data)
    row = res.anova().iloc[0]
    assert (row["n"], row["note"]) == (297, "leaves out 3 documents with no word that has a vector")
    assert res.score_documents(term="treatment")["estimate"].isna().tolist() == [True] * 3 + [False] * 297
