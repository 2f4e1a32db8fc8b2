"""Concepts, kinds, stories, influence and robustness, on a corpus in which each has a known answer."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TOPICS, quick_fit

import socembed as se
from socembed._compute.progress import progress_bar

PRISON = {"prison": ["cell*", "holding pen"]}


def corpus(cell_forms=("cell", "cells", "holding pen")):
    """From 1930 on, the cell forms leave law for farms, and half of "mass" is in "mass transit".

    "lone" is about war, but for two authors. "cellule" is too rare for the vocabulary.
    """
    rng, rows = np.random.default_rng(0), []
    for document in range(120):
        decade, author = 1900 + 10 * (document % 6), document % 24

        def about(topic, middle):
            words = [f"{topic}{i}" for i in rng.integers(0, 12, 8)]
            return " ".join(["the", *words[:4], middle, *words[4:]]) + " of it."

        sentences = [about(topic, "and") for topic in rng.choice(TOPICS, 10)]
        forms = [cell_forms[i % len(cell_forms)] for i in rng.integers(3, size=3)]
        forms += ["cellule" if len(cell_forms) > 1 else cell_forms[0]] * (document < 5)
        sentences += [about("farm" if decade >= 1930 else "law", form) for form in forms]
        sentences += [about("art", "mass"), about("sea", "mass transit") if decade >= 1930 else about("art", "mass")]
        sentences += [about("war", "lone")] + [about("bank", "lone") for _ in range(12 * (author in (5, 11)))]
        sentences += [about("sea" if decade >= 1930 else "war", word) for word in ("Lincoln", "twenty")]
        rows.append((" ".join(text[0].upper() + text[1:] for text in sentences), decade, f"author {author}"))
    return pd.DataFrame(rows, columns=["text", "decade", "author"])


@pytest.fixture(scope="module")
def data():
    return corpus()


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ C(decade)", data, cluster="author", epochs=2)


def test_a_concept_is_tested_as_its_forms_rewritten_as_one_word(res, data):
    def tested(texts, words):  # with the same context vectors
        fit = se.fit("text ~ C(decade)", texts, cluster="author", method="alc", vectors=res, progress=False)
        return fit.drift(words=words).iloc[0]

    pooled, single = tested(data, PRISON), tested(corpus(["cell"]), ["cell"])
    assert (pooled["word"], pooled["n"]) == ("prison", single["n"])
    assert pooled["n"] == res.matches(PRISON)["n"].sum() == data["text"].str.count("cell|holding pen").sum()
    assert pooled["change"] == pytest.approx(single["change"], abs=0.05)
    assert res.drift(words=["cell*", "holding pen"])["significant"].tolist() == [True, True]


def test_a_concepts_vector_is_the_mean_of_its_forms_by_their_uses(res, data):
    vectors, uses = res.vectors(), {word: data["text"].str.count(rf"\b{word}\b").sum() for word in ("cell", "cells")}
    vectors -= vectors.mean()
    mean = np.average(vectors.loc[list(uses)], axis=0, weights=list(uses.values()))
    distances = np.sqrt(((vectors - mean) ** 2).sum(axis=1)).drop(list(uses)).sort_values()
    found = res.neighbors("cell*", metric="euclidean", k=5)
    assert found["word"].tolist() == distances.index[:5].tolist()
    assert found["score"].to_numpy() == pytest.approx(distances[:5].to_numpy())
    row = res.similarity("cell*", distances.index[2], metric="euclidean").iloc[0]
    assert (row["estimate"], row["rank"], row["n_a"]) == (pytest.approx(distances.iloc[2]), 3, sum(uses.values()) + 5)
    assert row["conf_low"] < row["estimate"] < row["conf_high"]


def test_every_method_that_takes_a_word_takes_a_concept(res):
    axis = ({"law": ["law*"]}, "farm*")
    assert res.project(PRISON, axis, by="decade")["estimate"].round().tolist() == [-1, -1, -1, 1, 1, 1]
    assert res.compare(PRISON, "mass").loc[0, ["a", "n_b"]].tolist() == ["prison", 240]
    assert res.drift(words=PRISON, between=(1900, 1950), test="paper")["l2"].item() > 0
    assert res.graph([PRISON, "mass"]).nodes["prison"] == {"seed": True, "n": 365}
    assert res.cooccurrence(words=PRISON, contexts=["law*"])["word"].tolist() == ["prison"]
    assert "'prison'" in res.plot_neighbors(PRISON).get_title("left")
    assert res.plot_similarity("mass", PRISON).get_legend().get_texts()[0].get_text() == "prison"
    with pytest.raises(se.SocembedError, match="no vector"):
        res.neighbors({"rare": ["cellule"]})


def test_kinds_and_the_phrase_that_a_drift_rests_on(res):
    table = res.drift(sort="change").set_index("word")
    expected = {"twenty": "number", "lincoln": "name", "the": "function", "mass": "phrase", "cell": "word"}
    assert table.loc[list(expected), "kind"].to_dict() == expected
    assert table.loc["mass", "note"] == 'rests on the phrase "mass transit"'
    assert table["change_low"].dropna().is_monotonic_decreasing
    assert res.drift(sort="p_value")["p_value"].dropna().is_monotonic_increasing
    assert table.loc["cell", "percentile"] == res.drift(words=["cell"])["percentile"].item() > 80


def test_a_threshold_changes_the_p_values_and_drops_no_row(res):
    plain, strict = (res.drift(min_change=least).set_index("word").sort_index() for least in (0, 0.45))
    assert strict["change"].equals(plain["change"])
    assert plain.loc[["cell", "mass"], "significant"].all()
    assert (strict.loc[["cell", "mass"], "p_value"] < 0.05).tolist() == [True, False]
    for bad in ({"min_change": 1}, {"min_change": "0.1"}, {"sort": "size"}, {"min_change": 0.1, "test": "paper"}):
        with pytest.raises(se.SocembedError, match=next(iter(bad))):
            res.drift(**bad)


def rows_of(summary):
    return {row[0]: row for row in summary.tables[0].to_numpy().tolist()}


def test_the_summary_tells_what_changed_and_counts_what_it_set_aside(res):
    summary, kinds = res.summary(rows=4), res.drift().dropna(subset="p_value")["kind"].value_counts()
    where, rose, fell = rows_of(summary)["cell"][-3:]
    assert where == "1930 on"
    assert [{word.rstrip("0123456789") for word in words.split(", ")} for words in (rose, fell)] == [{"farm"}, {"law"}]
    assert not {"mass", "lincoln", "twenty"} & set(rows_of(summary))
    assert f"{kinds['phrase']} resting on one phrase, 1 name, 1 number, {kinds['function']} function" in str(summary)
    assert list(rows_of(res.summary(kinds="name"))) == ["lincoln"]
    assert res.summary(kinds="name").facts == summary.facts
    assert set(rows_of(res.summary(words=[PRISON, "twenty", "sea0"], rows=1))) == {"prison", "twenty", "sea0"}
    assert "Nearly every word" not in str(summary)
    assert "Nearly every word" in str(res.summary(words=[{f"c{i}": ["cell"] for i in range(20)}]))
    labels = [label.get_text() for label in res.plot_drift(k=4).get_yticklabels()]
    assert labels == list(rows_of(summary))


def test_a_file_without_texts_keeps_the_table(res, tmp_path):
    res.save(tmp_path / "model", corpus=False)
    loaded = se.load(tmp_path / "model")
    for options in ({}, {"min_change": 0.3, "kinds": None}, {"words": ["mass"]}, {"skip": "stopwords"}):
        assert str(loaded.summary(**options)) == str(res.summary(**options))
    assert loaded.drift().equals(res.drift())
    assert loaded.neighbors("cell*").equals(res.neighbors("cell*"))
    with pytest.raises(se.SocembedError, match="data="):
        loaded.drift(words=PRISON)


def test_a_version_1_file_without_texts_shows_its_stored_table():
    old = se.load(Path(__file__).parents[1] / "fixtures" / "version-1-without-texts.socembed")
    table = old.drift()
    assert table[["change", "change_low", "change_high", "percentile", "kind"]].isna().all(axis=None)
    assert list(rows_of(old.summary(rows=3))) == table.query("n >= 20 or significant")["word"][:3].tolist()
    assert "estimate" in old.summary().tables[0].columns
    with pytest.raises(se.SocembedError, match="data="):
        old.drift(min_change=0.1)


def test_examples_show_the_written_text_and_other_columns(res, data):
    table = res.examples("lincoln", columns=["author"], k=3, width=40)
    assert table["author"].tolist() == data.loc[table["row"], "author"].tolist()
    for passage, text in zip(table["passage"], data.loc[table["row"], "text"], strict=True):
        assert passage.replace("[[Lincoln]]", "Lincoln", 1) in text
        assert "[[Lincoln]]" in passage
        assert passage in repr(table)
        assert passage in table._repr_html_()
    with pytest.raises(se.SocembedError, match="Did you mean 'author'"):
        res.examples("lincoln", columns=["autor"])


def test_influence_finds_the_one_author_and_the_one_context_word(res, data):
    first = res.influence("lone", "decade").query("what == 'cluster'").iloc[0]
    assert first["left_out"] in ("author 5", "author 11")
    assert first["n_left_out"] == data.loc[data["author"] == first["left_out"], "text"].str.count("lone").sum()
    first = res.influence("mass", "decade").iloc[0]
    assert (first["left_out"], first["what"]) == ("transit", "context")
    assert first["change_with_all"] == pytest.approx(res.drift(words=["mass"])["change"].item())
    assert abs(first["change"]) < first["change_with_all"] / 5


def test_robustness_gives_what_other_fits_would(res, data):
    table = res.robustness(["cell"], "decade", seeds=[4], dims=[])
    assert table[["varied", "seed", "window"]].to_numpy().tolist() == [
        ["nothing", 0, 3],
        ["seed", 4, 3],
        ["window", 0, 1],
        ["window", 0, 6],
        ["topic", 0, 3],
    ]
    refit = quick_fit("text ~ C(decade)", data, cluster="author", epochs=1, window=1).drift(words=["cell"])
    assert table.loc[2, ["change", "p_value"]].tolist() == pytest.approx(refit.loc[0, ["change", "p_value"]].tolist())


@pytest.mark.parametrize(("delay", "lines"), [(0, 5), (3600, 0)])
def test_outside_a_terminal_a_bar_is_a_few_lines_and_a_quick_call_has_none(monkeypatch, delay, lines):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with progress_bar(True, delay) as bar:
        bar.stage("Testing words", 100)
        for done in range(1000):
            bar.advance(done / 1000)
    assert len(sys.stderr.getvalue().splitlines()) == lines


def test_explain_and_examples_take_the_summarys_sides(recent):
    table = recent.explain("care", "decade")
    date = recent.change_point("care", "decade")["estimate"].item()
    assert table["level"].unique().tolist() == [f"before {date}", f"{date} on"]
    assert len(table) <= 10
    assert table["n"].min() >= 2
    for at, low, high in [
        ({"decade": "1990 on"}, 1990, 2030),
        ({"decade": "before 1985"}, 0, 1989),
        ({"decade": [1970, 1980]}, 1970, 1989),
        ({"year": "1975 to 1981", "party": "Democratic"}, 1977, 1981),
        ({"year": 1995}, 1995, 1995),
    ]:
        found = recent.examples("people", at=at, k=4, columns=["year"])
        assert found["year"].between(low, high).all()
        assert found["passage"].nunique() == 4


def test_examples_never_repeat_a_passage(few_words):
    texts = "ship sea0 sea1 ship sea2 sea3 sea0 sea1 sea2 " + few_words["text"].str.replace("ship", "sea0")
    res = quick_fit("text ~ group", few_words.assign(text=texts), epochs=1, duplicates="keep")
    assert len(res.examples("ship", width=4)) <= 2
