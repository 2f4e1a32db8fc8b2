import pytest
from helpers import quick_fit

import socembed as se


def test_explain_names_each_groups_topic_with_true_counts(fitted, topical):
    table = fitted.explain("cell", "group", k=4)
    assert table.groupby("level")["context"].agg(lambda c: set(c.str.rstrip("0123456789"))).to_dict() == {
        "a": {"law"},
        "b": {"farm"},
    }
    first, count = table.iloc[0], 0
    for words in topical.loc[topical["group"] == "a", "text"].str.split():
        count += sum(words[i - 3 : i + 4].count(first["context"]) for i, word in enumerate(words) if word == "cell")
    assert first["n"] == count
    assert first["per_1000"] > first["per_1000_elsewhere"] == 0


def test_explain_cuts_a_trend_at_its_change_point(topical):
    res = quick_fit("text ~ year", topical.assign(year=topical["year"] + 100 * (topical["group"] == "b")))
    early, late = res.explain("cell", "year", k=1).to_dict("records")
    date = res.data.query("group == 'b'")["year"].min()
    assert (early["level"], early["context"][:3]) == (f"before {date}", "law")
    assert (late["level"], late["context"][:4]) == (f"{date} on", "farm")


def test_examples_are_real_passages_from_the_group_alone(topical):
    data = topical.set_axis([f"speech {i}" for i in range(len(topical))])
    res = quick_fit("text ~ group + era", data, cluster="author")
    table = res.examples("cell", at={"group": "b", "era": "late"}, k=8)
    sources = data.loc[table["row"]]
    assert set(sources["group"] + sources["era"]) == {"blate"}
    assert sources["author"].nunique() == 8
    for passage, text in zip(table["passage"], sources["text"], strict=True):
        assert "[[cell]]" in passage.split()
        assert passage.replace("[[cell]]", "cell") in text


def test_a_group_without_the_word_gets_no_passage_from_elsewhere(topical):
    data = topical.assign(text=topical["text"].where(topical["group"] == "a", topical["text"].str.replace("ship", "")))
    res = quick_fit("text ~ group", data)
    with pytest.warns(se.SocembedWarning, match="does not occur"):
        assert res.examples("ship", at={"group": "b"}).empty
    with pytest.warns(se.SocembedWarning, match="nothing to explain"):
        assert res.explain("ship", "group").empty
