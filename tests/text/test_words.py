"""What counts as a word: the social tokeniser, stop words and padding, also in saved models."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.toy_method import Bigrams
from text.test_damage import read, tokens

import socembed as se
from socembed import api
from socembed._compute.progress import Progress
from socembed.contexts.windows import Windows
from socembed.models.alc import Neighborhoods
from socembed.models.dbe_training import Batches
from socembed.models.pairs import NegativeSampler
from socembed.models.registry import METHODS
from socembed.storage.migration import RULES
from socembed.text.copies import NO_PASSAGES
from socembed.text.corpus import build_corpus
from socembed.text.count_vectors import count_pairs
from socembed.text.numbering import number_texts
from socembed.text.places import locate, places_at
from socembed.text.tokenizer import SOCIAL, tokenize


@pytest.mark.parametrize(
    "spellings",
    [
        ["istanbul", "İstanbul", "İSTANBUL", "I\u0307stanbul"],
        ["ארה״ב", 'ארה"ב', "ארה”ב"],
        ["ח״כים", 'ח"כים'],
        ["ג'ירפה", "ג׳ירפה"],
        ["col·lecció", "coŀlecció"],
    ],
)
def test_spellings_of_one_word(spellings):
    assert [tokenize(spelling) for spelling in spellings] == [spellings[:1]] * len(spellings)


def test_a_hebrew_quotation_is_no_acronym_and_a_turkish_name_is_a_name():
    assert tokenize('ב"הארץ"') == ["ב", "הארץ"]
    assert read(["we saw İzmir"]).vocabulary.names == {"izmir"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @Some_One: #MeToo#TimesUp, metoo!", "rt @some_one #metoo #timesup metoo"),
        ("see https://t.co/Ab1?x=1#top, www.bbc.co.uk (pic.twitter.com/x) bit.ly/y now", "see now"),
        ("wow😀😀 👍🏽 ❤️ ❤ 🇫🇷🇩🇪 👩‍👩‍👧 ©", "wow 😀 😀 👍🏽 ❤ ❤ 🇫🇷 🇩🇪 👩‍👩‍👧"),
        ("#1 in C# for ann@mail.org and/or #2020vision", "1 in c for ann mail org and or #2020vision"),
        ("@ann.Thanks @bo.bsky.social @cy@mas.to #été #भारत", "@ann thanks @bo.bsky.social @cy@mas.to #été #भारत"),
    ],
)
def test_social_tokens(text, expected):
    assert tokens(read([text], tokenizer="social")) == [expected.split()]


@given(
    st.lists(st.lists(st.sampled_from([*"aB1#@_. /😀\u200d'İ", "www.", "http://", "t.co/"])).map("".join), min_size=1)
)
def test_social_by_distinct_chunks_equals_whole_texts(texts):
    found = number_texts(texts, None, Progress(), SOCIAL)
    by_text = [[found.types[i] for i in ids] for ids in np.split(found.ids, found.starts[1:-1])]
    assert by_text == [tokenize(text, SOCIAL) for text in texts]


def test_tokens_are_found_again_in_the_repaired_text():
    corpus = read(["See https://t.co/see #MeToo &amp; ❤️ İzmir @Ann"], tokenizer="social")
    text, spans = locate(corpus, 0)
    assert [text[start:end] for start, end in spans] == ["See", "#MeToo", "❤️", "İzmir", "@Ann"]
    text, spans = locate(read(["The govern-\nment is a government"]), 0)
    assert [text[start:end] for start, end in spans[[0, 2, 3, 4]]] == ["The", "is", "a", "government"]


def test_social_stop_words_phrases_and_look_up():
    text = "RT @Bot #MeToo movement ❤️ bot #metoo"
    vocabulary = read([text], tokenizer="social", stopwords=["@BOT:"], phrases=["#MeToo movement"]).vocabulary
    assert set(vocabulary.words) == {"rt", "#metoo movement", "❤", "bot", "#metoo"}
    for typed, word in [("#MeToo", "#metoo"), ("❤️", "❤"), ("#MeToo  Movement", "#metoo movement")]:
        assert vocabulary.words[vocabulary.index(typed)] == word
    assert vocabulary.split("Go #MeToo! www.a.org") == ["go", "#metoo"]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("#metoo", "reads it as 'metoo'.*'social'"),
        ("@a_b", "reads it as 'a_b'.*'social'"),
        ("😀", "drops it.*'social'"),
    ],
)
def test_the_error_says_what_the_tokeniser_did(word, message):
    with pytest.raises(se.SocembedError, match=message):
        read(["metoo and more"]).vocabulary.index(word)


def test_stop_words_go_through_the_tokeniser():
    with pytest.warns(se.SocembedWarning, match="2 never occur: 'absent', '!'"):
        corpus = read(["C’est la vie, la belle vie"], stopwords=["c'est", "LA,", "absent", "!"])
    assert corpus.vocabulary.words == ["vie", "belle"]
    assert '"c\'est"' in corpus.notes[0]
    whole = read(["new york is new to york"], stopwords=["New-York"], phrases=["new york"])
    assert set(whole.vocabulary.words) == {"new", "york", "is", "to"}
    own = read(["having had fun"], stopwords=["having"], tokenizer=lambda text: [word[:3] for word in text.split()])
    assert own.vocabulary.words == ["fun", "had"]


@given(st.lists(st.lists(st.sampled_from(["", "", "aa", "bb", "cc"]), max_size=9), max_size=5), st.integers(1, 3))
def test_padding_holds_a_place_in_every_kind_of_window(texts, window):
    texts = [text for text in [["aa", "", "bb", "cc"], *texts] if any(text)]
    corpus = read(texts)
    stream, words = corpus.stream, corpus.vocabulary.words
    assert sorted(corpus.vocabulary.types) == ["aa", "bb", "cc"]
    around = [
        (word, {j - i: other for j, other in enumerate(text) if other and 0 < abs(j - i) <= window})
        for text in texts
        for i, word in enumerate(text)
        if word
    ]
    pairs = Counter((word, other) for word, near in around for other in near.values())

    counts = count_pairs(stream, window)
    owners = np.repeat(counts.word, np.diff(counts.indptr))
    assert {(words[w], words[c]): n for w, c, n in zip(owners, counts.context, counts.count, strict=True)} == pairs

    sampler = NegativeSampler.from_counts(stream.counts, 1, 1)
    seen = Counter()
    for batch in Batches(stream, np.zeros(len(texts), int), window, sampler, np.random.default_rng(0)):
        used = batch.weights > 0
        for word, others in zip(batch.words[used].tolist(), batch.contexts[used].tolist(), strict=True):
            seen.update((words[word], words[other]) for other in others if other < 3)
    assert seen == pairs

    for position, (word, near) in enumerate(around):
        left, right = (
            Windows(corpus, np.eye(3), window, NO_PASSAGES)
            .uses(places_at(stream, np.array([position]), [words.index(word)]))
            .words[0]
        )
        found = {
            sign * (i + 1): words[w] for sign, side in ((-1, left), (1, right)) for i, w in enumerate(side) if w >= 0
        }
        assert found == {offset: other for offset, other in near.items() if other != word}
        around = Neighborhoods(stream, np.eye(3), window, np.ones(stream.n_documents))
        sums, *_ = around.sums(np.array([position]), np.zeros(1, int))
        assert sums[0] * len(near) == pytest.approx([list(near.values()).count(other) for other in words])


def test_a_document_of_padding_alone_is_empty():
    corpus = read([["", ""], ["aa", "bb", ""]])
    assert tokens(corpus) == [["aa", "bb"]]
    assert corpus.notes == ["Took 3 empty tokens as padding, which holds a place and is no word."]


@pytest.fixture
def fit(monkeypatch):
    monkeypatch.setitem(METHODS, "bigrams", Bigrams)
    return lambda data, **options: se.fit("text ~ group", data, method="bigrams", dim=4, progress=False, **options)


@pytest.fixture(scope="module")
def scraped(topical):
    ending = " jobs &amp; wages, c'est İstanbul #MeToo"
    return topical.head(40).assign(text=lambda data: data["text"].str.replace("sea1 ", f"sea1{ending} "))


@pytest.mark.parametrize("with_texts", [True, False])
def test_a_social_model_is_saved_and_gets_its_texts_back(fit, scraped, tmp_path, with_texts):
    res = fit(scraped, tokenizer="social", stopwords=pd.DataFrame({"word": ["c'est"]}))
    assert not {"amp", "est"} & set(res.vocab)
    assert "Repaired HTML entities" in str(res.update(cluster="era").summary(top=3))
    res.save(tmp_path / "model", corpus=with_texts)
    loaded = se.load(tmp_path / "model", data=scraped)
    (found, found_notes), (expected, notes) = (str(own.summary(top=3)).split("Notes:") for own in (loaded, res))
    assert found == expected
    assert (found_notes == notes) == with_texts  # a file without texts keeps only their gist
    assert loaded.drift(words=["#MeToo", "ISTANBUL"]).equals(res.drift(words=["#metoo", "İstanbul"]))
    assert list(loaded._tests.documents.corpus.originals) == scraped["text"].str.replace("&amp;", "&").tolist()


@pytest.mark.parametrize("with_texts", [True, False])
def test_a_padded_model_is_saved(fit, topical, tmp_path, with_texts):
    data = topical.head(40).assign(text=lambda data: data["text"].str.replace("sea1", "").str.split(" "))
    res = fit(data)
    res.save(tmp_path / "model", corpus=with_texts)
    for loaded in (se.load(tmp_path / "model"), se.load(tmp_path / "model", data=data)):
        pd.testing.assert_frame_equal(loaded.drift(top=5), res.drift(top=5))


@pytest.mark.parametrize("with_texts", [True, False])
def test_an_earlier_file_keeps_its_own_tokens(fit, scraped, tmp_path, monkeypatch, with_texts):
    with monkeypatch.context() as patch:
        patch.setattr("socembed.design.documents.build_corpus", lambda *given: build_corpus(*given[:4], RULES["0.1.0"]))
        fit(scraped, repair=False, stopwords=["c'est"]).save(tmp_path / "old", corpus=with_texts)

    se.load(tmp_path / "old").save(tmp_path / "again")
    for name in ("old", "again"):
        loaded = se.load(tmp_path / name, data=scraped)
        assert set(loaded.drift(words=["amp", "est", "İstanbul"])["word"]) == {"amp", "est", "i\u0307stanbul"}
        assert list(loaded._tests.documents.corpus.originals) == scraped["text"].tolist()


@pytest.mark.parametrize("table", [pd.DataFrame({"sea1": ["sea0", "law0"]}), np.array([["sea0"], ["law0"]])])
def test_a_table_of_one_column_is_its_values(fit, fitted, topical, table):
    assert set(fitted.vocab) - set(fit(topical, stopwords=table).vocab) == {"sea0", "law0"}
    assert set(fitted.vocab) - set(fitted.drift("group", exclude=table)["word"]) == {"sea0", "law0"}
    assert set(fitted.drift("group", words=table)["word"]) == {"sea0", "law0"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stopwords": pd.DataFrame({"word": ["a"], "lexicon": ["b"]})}, "table with 2 columns"),
        ({"stopwords": pd.Series(["a", None])}, "keep_default_na"),
        ({"tokenizer": "twitter"}, "takes 'social'"),
        ({"repair": "no"}, "True or False"),
        ({"window": 100_000}, "window=100000 is too large"),
        ({"dim": 100_000}, "dim=100000 is too large"),
        ({"negatives": 100_000}, "negatives=100000 is too large"),
    ],
)
def test_bad_arguments_are_refused_before_the_data_is_read(options, message):
    with pytest.raises(se.SocembedError, match=message):
        api.fit("text ~ group", "no such file", **options)


def test_the_file_with_social_tokens_and_padding_still_opens(tmp_path):
    path = Path(__file__).parents[1] / "fixtures" / "version-3-social-padded.socembed"
    loaded = se.load(path)
    assert loaded.drift(words=["#MeToo"])["p_value"][0] == pytest.approx(0.82689, rel=2e-3)
    loaded.save(tmp_path / "again", corpus=True)
    assert se.load(tmp_path / "again").drift(words=["#MeToo"]).equals(loaded.drift(words=["#MeToo"]))
