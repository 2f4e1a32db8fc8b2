import re

import numpy as np
import pandas as pd
import pytest
import stopwordsiso
from helpers import quick_fit

from socembed._compute.progress import Progress
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.kinds import Language, WordKinds
from socembed.text.originals import Originals


def kinds_in(texts, min_count=1):
    corpus = build_corpus(Originals(pd.Series(texts)), TextOptions(min_count=min_count), Progress())[0]
    kinds = WordKinds(corpus.vocabulary, corpus.tokens)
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


def test_german_nouns_are_words_however_few_they_are_and_whatever_the_vocabulary_leaves_out():
    texts = [
        f"Da sagte Goethe, dass die Frau nie weiß, ob sie der rar{i} Welt oder einer Welt seit 10 Minuten bloß "
        f"die Wahrheit sagen will, weil der selten{i} und das kaum{i} nicht so sind, wie man gern glauben mag."
        for i in range(30)
    ]
    expected = dict.fromkeys(["frau", "welt", "wahrheit", "minuten"], "word") | {"goethe": "name", "man": "function"}
    assert kinds_in(texts, 5)(" ".join(expected)) == expected


@pytest.mark.parametrize(
    ("text", "nouns", "function_words"),
    [
        ("If man is to work at home, he will need help, however old", "man work home help", "if he however"),
        ("Il a la parole, et les personnes ont une valeur pour un état", "parole personnes valeur état", "il et pour"),
        ("El trabajo es la verdad de un tiempo que no para", "trabajo verdad tiempo", "el de que"),
    ],
)
def test_the_nouns_of_a_stop_list_are_words(text, nouns, function_words):
    expected = dict.fromkeys(nouns.split(), "word") | dict.fromkeys(function_words.split(), "function")
    assert kinds_in([text] * 12)(" ".join(expected)) == expected


def test_a_text_in_capitals_is_not_all_names():
    assert kinds_in(["SO THE ARMY MUST ADVANCE TO THE RIVER"] * 5)("advance the") == {
        "advance": "word",
        "the": "function",
    }


def test_the_order_of_the_documents_decides_no_kind():
    texts = ["La ville est cependant loin de la mer et de tout"] * 40 + [
        "La ville est loin de la mer et de tout"
    ] * 4000
    shuffled = np.random.default_rng(0).permutation(texts).tolist()
    assert kinds_in(texts)("cependant") == kinds_in(shuffled)("cependant") == {"cependant": "function"}


@pytest.mark.parametrize("code", sorted(stopwordsiso.langs()))
def test_every_listed_language_has_kinds(code):
    words = sorted(word for word in stopwordsiso.stopwords(code) if len(word) > 1 and "'" not in word)
    assert Language(dict.fromkeys(words, 1 / len(words))).recognised
    kind_of = kinds_in([[*words, "1980", "zzyzx"]] * 3)
    assert kind_of("1980 zzyzx") == {"1980": "number", "zzyzx": "word"}


def test_a_significant_name_is_listed_and_showing_it_keeps_the_family(topical):
    res = quick_fit("text ~ group", topical.assign(text=topical["text"].str.replace("cell", "Cell")), cluster="author")
    options = {"exclude": ["ship"], "correction": "bonferroni", "rows": 0}
    summary = str(res.summary(**options))
    assert "Significant among them: 'cell' (name)." in " ".join(summary.split())
    advice = eval(f"dict({re.search(r'repeat this call with (.*)[.]', summary)[1]})")
    shown = res.summary(**options | advice).tables[0].to_numpy().tolist()
    assert shown == [
        row
        for row in res.summary(**options | {"kinds": None, "rows": 99}).tables[0].to_numpy().tolist()
        if row[0] == "cell"
    ]
    assert len(shown) == 1
