"""A model has a vector for every word everywhere. Where a word has no use, no query reports on it."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se

OLD, NEW = 1910, 1950


@pytest.fixture(scope="module")
def data(topical):
    """Before 1940, nobody says 'ship' or 'sea0'."""
    decade = 1900 + 10 * (np.arange(len(topical)) // 20)
    text = topical["text"].mask(decade < 1940, topical["text"].str.replace(r"ship|sea0", "", regex=True))
    return topical.assign(text=text, decade=decade)


@pytest.fixture(scope="module", params=["trend", "factor", "trend without texts"])
def res(request, data, tmp_path_factory):
    fit = quick_fit("text ~ C(decade)" if request.param == "factor" else "text ~ decade + group", data)
    if request.param != "trend without texts":
        return fit
    fit.save(path := tmp_path_factory.mktemp("saved") / "model.socembed", corpus=False)
    return se.load(path)


def test_an_absent_word_has_no_neighbours_and_is_none(res):
    with pytest.warns(se.SocembedWarning, match="no use of 'ship' in decade = 1910"):
        assert res.neighbors("ship", at={"decade": OLD}).empty
    old, new = (res.neighbors("sea1", at={"decade": decade}, k=99) for decade in (OLD, NEW))
    assert set(new["word"]) - set(old["word"]) == {"ship", "sea0"}
    assert old["rank"].tolist() == list(range(1, len(res.vocab) - 2))


def test_similarity_is_missing_where_a_word_is(res, data):
    table = res.similarity("sea1", "ship", by="decade").set_index("decade")
    assert table["n_b"].tolist() == data["text"].str.count("ship").groupby(data["decade"]).sum().tolist()
    for column in ("estimate", "conf_low", "conf_high", "rank"):
        assert table[column].isna().tolist() == (table.index < 1940).tolist()
    assert table.loc[OLD, "note"] == "'ship': absent from decade = 1910"


def test_graphs_dictionaries_and_rankings_leave_absent_words_out(res):
    with pytest.warns(se.SocembedWarning, match="no use of 'ship'"):
        graph = res.graph(["sea1", "ship"], at={"decade": OLD}, k=20)
    assert "sea1" in graph
    assert not {"ship", "sea0"} & set(graph)
    sizes = [res.dictionary_ranks({"sea": ["sea*", "ship"]}, at={"decade": decade}) for decade in (OLD, NEW)]
    assert pd.concat(sizes)[["n_words", "n_unmatched"]].to_numpy().tolist() == [[11, 1], [13, 0]]
    ranking = res.drift_ranking("decade")
    assert set(ranking["word"].tail(2)) == set(ranking.loc[ranking["l2"].isna(), "word"]) == {"ship", "sea0"}
    assert ranking["rank"].count() == len(ranking) - 2


def test_plots_show_only_what_is_used_and_say_what_is_interpolated(res):
    ax = res.plot_neighbors("ship")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1940", "1950"]
    for plot in (ax, res.plot_similarity("ship", "sea1"), res.plot_graph(["ship"], at={"decade": NEW})):
        assert ("interpolated" in plot.get_title("left")) == ("C(decade)" not in repr(res))
    with pytest.warns(se.SocembedWarning, match="no use"):
        labels = [text.get_text() for text in res.plot_neighbors("ship", levels=[OLD, NEW], k=3).texts]
    assert (len(labels), labels[-1]) == (4, "(no use)")


@pytest.mark.filterwarnings("ignore:There is no use")
@pytest.mark.parametrize(
    ("term", "values", "asked"),
    [
        ("x", lambda i: 1900 + i // 20 * 10, [1850, 1912, 1946, 2000]),
        ("x", lambda i: i / 7, [-1, 3.01, 14.01, 30]),
        ("x", lambda i: pd.Timestamp("2020") + pd.to_timedelta(i, "D"), ["2019", "2020-02", "2020-04-15", "2021"]),
        ("as.Date(x)", lambda i: [f"2020-0{j // 20 + 1}-01" for j in i], [f"2020-0{j}-01" for j in (1, 2, 6, 9)]),
    ],
)
def test_along_a_trend_the_nearest_documents_decide_and_none_is_near_beyond_its_ends(data, term, values, asked):
    res = quick_fit(f"text ~ {term}", data.assign(x=values(np.arange(len(data)))))
    assert [len(res.neighbors("ship", at={"x": x}, k=1)) for x in asked] == [0, 0, 1, 0]


def test_of_many_years_similarity_takes_some_that_have_both_words(data):
    res = quick_fit("text ~ year", data.assign(year=1860 + np.arange(len(data))))
    table = res.similarity("sea1", "ship", by="year")
    assert table["estimate"].count() == 5
    assert table["year"].min() >= 1940
