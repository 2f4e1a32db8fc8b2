import numpy as np
import pandas as pd
import pytest

from socembed.runtime.progress import Progress
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.kinds import WordKinds
from socembed.text.originals import Originals


def kinds_in(texts, min_count=1):
    corpus = build_corpus(Originals(pd.Series(texts)), TextOptions(min_count=min_count), Progress())[0]
    kinds = WordKinds(corpus.vocabulary, corpus.modelled)
    return lambda words: {word: kinds.of_word(corpus.vocabulary.index(word)) for word in words.split()}


@pytest.fixture(scope="module")
def addresses(sotu):
    return kinds_in(sotu["text"], 10)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("number", "30 1st 1980 seven twenty fourth millions june march"),
        ("name", "mr u s china lincoln soviet united"),
        ("function", "the i may upon shall she however"),
        ("word", "state government men information world interest system war bill"),
    ],
)
def test_the_kinds_of_english_words(addresses, kind, words):
    assert addresses(words) == dict.fromkeys(words.split(), kind)


def test_a_german_noun_is_no_name():
    text = (
        "Heute spricht Merkel in Berlin, dass die Freiheit und das Recht in der Welt zählen. Doch im März wollen "
        "zwanzig Leute zu einer Feier, weil sie mit der Freiheit und mit dem Recht auch ein Ziel haben."
    )
    assert kinds_in([text] * 30)("merkel berlin freiheit recht märz zwanzig weil spricht") == {
        **dict.fromkeys(["merkel", "berlin"], "name"),
        **dict.fromkeys(["freiheit", "recht", "spricht"], "word"),
        **dict.fromkeys(["märz", "zwanzig"], "number"),
        "weil": "function",
    }


def test_french_months_and_abbreviations():
    text = (
        "En mars, la ville de Lyon et les trente villes du pays ont voté, cf. art. 3 de la loi, pour un impôt à la fin"
    )
    expected = {"mars": "number", "trente": "number", "lyon": "name", "cf": "name", "les": "function", "ville": "word"}
    assert kinds_in([text] * 30)(" ".join(expected)) == expected


def test_careless_writers_keep_their_names():
    texts = ["So we met Obama at the park"] * 8 + ["so we met obama at the park"] * 2
    assert kinds_in(texts)("obama park") == {"obama": "name", "park": "word"}


def test_in_an_unknown_language_the_common_and_even_words_are_function_words():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"zuk q{d % 8}x q{d % 8}y{rng.integers(40)}" for _ in range(700)) for d in range(16)]
    assert kinds_in(texts)("zuk q0x q0y0") == {"zuk": "function", "q0x": "word", "q0y0": "word"}
