"""In stopwords= and phrases=, "C++" does not stand for "c"."""

import string

import pandas as pd
import pytest
import stopwordsiso
from helpers import quick_fit

import socembed as se
from socembed._compute.progress import Progress
from socembed.errors import SocembedWarning
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals

pytestmark = pytest.mark.filterwarnings("ignore:Found hashtags")
TEXT = "C++ code isn't vitamin C and it's $100 or 100 more for #metoo on .NET so don't"


def vocabulary(text=TEXT, **options):
    return build_corpus(Originals(pd.Series([text])), TextOptions(**options), Progress())[0].vocabulary


@pytest.mark.parametrize(("entry", "word"), [("C++", "c"), ("$100", "100"), ("#metoo", "metoo"), ("C++ code", "code")])
def test_a_stop_word_with_a_sign_removes_no_other_word(entry, word):
    with pytest.warns(SocembedWarning, match="Nothing was removed for the stop words") as caught:
        words = vocabulary(stopwords=[entry, "and"]).words
    assert f"reads {entry!r} as" in str(caught[-1].message)
    assert word in words
    assert "and" not in words


def test_nothing_is_said_if_the_list_has_the_other_word_too():
    assert "c" not in vocabulary(stopwords=["C++", "C"]).words


@pytest.mark.parametrize("phrase", ["C++ code", "$100", "on .NET"])
def test_a_phrase_with_a_sign_is_refused(phrase):
    with pytest.raises(se.SocembedError, match=r"phrases= has .* The tokeniser drops"):
        vocabulary(phrases=["vitamin C", phrase])


def test_a_tokeniser_that_keeps_the_sign_takes_the_entry():
    words = vocabulary(tokenizer=str.split, stopwords=["$100"], phrases=["C++ code"]).words
    assert {"C++ code", "100"} <= set(words)
    assert "$100" not in words
    assert "#metoo" not in vocabulary(tokenizer="social", stopwords=["#MeToo"]).words
    assert "for #metoo" in vocabulary(tokenizer="social", phrases=["for #MeToo"]).words


@pytest.mark.filterwarnings("ignore:Of the stop words", "ignore:Nothing was removed")
def test_published_lists_work():
    entries = ["don't", "isn’t", "'s", "’s", "n't", "it's", "--", "...", *string.punctuation]
    assert not {"don't", "isn't", "it's"} & set(vocabulary(stopwords=entries).words)
    greek = sorted(stopwordsiso.stopwords("el"))  # some have the mathematical ∆ for a letter
    assert set(vocabulary("και νόμος ια γη", stopwords=greek).words) == {"νόμος", "ια", "γη"}


@pytest.mark.parametrize("with_texts", [False, True])
def test_such_a_model_takes_its_data_back(few_words, tmp_path, with_texts):
    data = few_words.assign(text=few_words["text"] + " C++ c")
    with pytest.warns(SocembedWarning, match="Nothing was removed"):
        res = quick_fit("text ~ group", data, cluster=None, stopwords=["C++"])
    res.save(tmp_path / "model", corpus=with_texts)
    assert len(se.load(tmp_path / "model", data=data).examples("c")) > 0
