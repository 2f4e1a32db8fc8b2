import pytest
from helpers import quick_fit
from statsmodels.stats.multitest import multipletests

import socembed as se


@pytest.fixture(scope="module")
def res(topical):
    ending = " with Lincoln in 1860. Social security, not social work. Work"
    data = topical.assign(text=topical["text"] + ending)
    return quick_fit("text ~ group", data, phrases=["Social Security"], duplicates="keep")


@pytest.mark.parametrize(
    ("arguments", "left_out"),
    [
        ({"skip": "names"}, {"lincoln"}),  # a capital that opens a sentence makes no name
        ({"skip": ["numbers"]}, {"1860"}),
        ({"skip": ["stopwords"], "exclude": ["Cell"]}, {"with", "in", "not", "cell"}),
    ],
)
def test_words_left_out_leave_the_family(res, arguments, left_out):
    table = res.drift(**arguments)
    assert set(res.vocab) - set(table["word"]) == left_out
    tested = table.dropna(subset="p_value")
    assert tested["p_adjusted"].to_numpy() == pytest.approx(multipletests(tested["p_value"], method="fdr_bh")[1])
    assert f"group {len(tested)} (" in str(res.summary(**arguments))


def test_a_phrase_is_one_word_under_any_spelling(res):
    table = res.drift(words=["Social_Security", "social security", "social"]).set_index("word")
    assert table["n"].to_dict() == {"social security": 120, "social": 120}
    assert "security" not in res.vocab


def test_what_finds_nothing_says_so(fitted, topical):
    with pytest.warns(se.SocembedWarning, match="capital letters"):
        fitted.drift(skip="names", top=5)
    with pytest.warns(se.SocembedWarning, match="never occur.*'cold war'"):
        quick_fit("text ~ 1", topical, phrases=["cold war"])
    with pytest.raises(se.SocembedError, match="leave no word"):
        fitted.drift(words=["cell"], exclude=["cell"])
    with pytest.raises(se.SocembedError, match="'stopwords'"):
        fitted.drift(skip=["verbs"])
