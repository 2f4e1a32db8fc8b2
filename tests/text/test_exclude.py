"""What `exclude=` takes out of the family."""

import pytest
from helpers import quick_fit

import socembed as se


@pytest.fixture(scope="module")
def res(few_words):
    data = few_words.assign(text=few_words["text"] + " tax taxes income tax social work")
    return quick_fit("text ~ group", data, phrases=["income tax"], cluster="author")


@pytest.mark.parametrize(
    ("exclude", "left_out"),
    [
        (["tax*"], {"tax", "taxes", "income tax"}),
        ("Tax", {"tax"}),
        (["Income-Tax", "sea?"], {"income tax", "sea0", "sea1", "sea2", "sea3"}),
        ({"fiscal": ["taxe*", "ship"]}, {"taxes", "ship"}),
    ],
)
def test_exclude_takes_what_words_takes(res, exclude, left_out):
    assert set(res.vocab) - set(res.drift(exclude=exclude)["word"]) == left_out


def test_exclude_takes_out_phrases_concepts_and_a_concepts_forms(res):
    words = ["social work", {"fiscal": ["tax*"], "the boats": ["ship"]}, "cell"]
    table = res.drift(words=words, exclude=["Social wor*", "the boats", "taxes"])
    assert table.set_index("word")["n"]["fiscal"] == 240
    assert set(table["word"]) == {"fiscal", "cell"}


def test_an_entry_that_excludes_nothing_is_named(res):
    with pytest.warns(se.SocembedWarning, match=r"matches 'unseen', 'zz\*', 'social work'\.$"):
        table = res.drift(exclude=["unseen", "cell", "zz*", "social work"])
    assert set(res.vocab) - set(table["word"]) == {"cell"}
