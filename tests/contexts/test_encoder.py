import copy
import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import Counting, neighbours
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed._compute.progress import Progress
from socembed.contexts import encoding
from socembed.contexts.encoding import excerpt_ranges, excerpts
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals


def corpus_of(texts):
    return build_corpus(Originals(pd.Series(texts)), TextOptions(), Progress())[0]


def test_every_question_uses_the_original_text(plain):
    res = plain.update(encoder=se.Encoder(neighbours))
    assert plain.drift(words=["bank"])["p_value"].item() > 0.01
    table = res.drift()
    assert set(table.loc[table["change"] > 0.1, "word"]) == {"bank", "river", "side"}
    assert res.drift(words={"both": ["bank side"]})["p_value"].item() < 1e-6
    assert res.compare("w1", "w2")["estimate"].item() == pytest.approx(1, abs=0.5)
    assert res.influence("bank", "group", k=2)["change"].min() > 0.1
    assert "[[bank]] Side," in res.examples("bank", at={"group": "b"})["passage"][0]
    assert res.robustness(["bank"], "group", windows=[], dims=[])["significant"].tolist() == [True, False, True]
    assert "<neighbours>, on at most 1,000 uses" in str(res.summary())
    assert res.update(encoder=None).drift().equals(plain.drift())
    assert copy.deepcopy(res).drift().equals(table)


def test_a_result_does_not_depend_on_what_was_asked_before(plain):
    first, second = (plain.update(encoder=se.Encoder(neighbours, max_uses=40)) for _ in range(2))
    second.drift(words=["w3", "river"])
    second.compare("bank", "w4", at={"group": "a"})
    assert first.drift(words=["bank"]).equals(second.drift(words=["bank"]))


def test_uses_are_encoded_on_demand_and_once(plain):
    function = Counting()
    res = plain.update(encoder=se.Encoder(function, max_uses=40, corpus_sample=50))
    assert function.seen == []
    assert res.drift(words=["bank"])["n"].item() == 40
    assert res.drift(words=["bank"], test="paper")["n"].item() == 80
    assert res.compare("bank", "river")[["n_a", "n_b"]].to_numpy().tolist() == [[40, 40]]
    assert len(function.seen) <= 2 * 40 + 3 * 50 + 30 * 4

    res.drift()
    so_far = len(function.seen)
    res.placebo("group", n=2, progress=False)
    res.influence("bank", "group")
    res.update(cluster=None).drift()
    assert len(function.seen) == so_far
    res.update(encoder=se.Encoder(function, max_uses=50, corpus_sample=50)).drift(words=["bank"])
    assert len(function.seen) <= so_far + 10
    res.update(". ~ . + place", progress=False).drift(words=["bank"])
    assert len(function.seen) == len(set(function.seen))


def test_two_functions_of_one_name_share_no_vectors(plain):
    first = plain.update(encoder=lambda passages, spans: neighbours(passages, spans))
    assert first.drift(words=["bank"])["significant"].item()
    second = first.update(encoder=lambda passages, spans: neighbours([p.lower() for p in passages], spans))
    assert not second.drift(words=["bank"])["significant"].item()


def test_an_interrupt_keeps_what_was_done(plain):
    function = Counting(patience=300)
    res = plain.update(encoder=function)
    with pytest.raises(KeyboardInterrupt):
        res.drift(words=["bank"])
    assert res.drift(words=["bank"]).equals(plain.update(encoder=neighbours).drift(words=["bank"]))
    assert len(function.seen) == len(set(function.seen))


def test_a_long_request_says_so_before_it_starts(plain, monkeypatch):
    function = Counting()
    monkeypatch.setattr(encoding, "monotonic", lambda: 10.0 * len(function.seen))
    with pytest.raises(se.SocembedWarning, match=r"4,480 uses will take about 12\.4 hours"):
        plain.update(encoder=function).summary()
    assert len(function.seen) == 16


def test_the_bar_shows_unless_it_is_turned_off(plain, monkeypatch, capsys):
    monkeypatch.setattr(encoding, "LONG", 0)
    plain.update(encoder=neighbours).drift(words=["bank"], progress=False)
    assert capsys.readouterr().err == ""
    plain.update(encoder=neighbours).drift(words=["bank"], progress=True)
    assert "Encoding" in capsys.readouterr().err


WORDS = st.sampled_from(["Peace", "naïve,", "«état»", "well-being", "1,000", "--", "\n", "can\u2019t", "ﬁne."])


@given(st.lists(st.lists(WORDS, max_size=25), min_size=1, max_size=3), st.integers(1, 5))
def test_a_passage_has_its_use_and_the_window_on_each_side(documents, window):
    corpus = corpus_of([" ".join(["a b", *words]) for words in documents])
    positions, bounds = np.arange(len(corpus.tokens.ids)), corpus.tokens.starts
    uses, document = np.array([positions, positions + 1]), corpus.tokens.documents
    starts, stops = excerpt_ranges(corpus, uses, window)
    assert (bounds[document] <= starts).all()
    assert (stops <= bounds[document + 1]).all()
    assert (starts <= np.maximum(positions - window, bounds[document])).all()
    assert (stops >= np.minimum(positions + 1 + window, bounds[document + 1])).all()
    assert len(set(zip(starts, stops, strict=True))) <= np.ceil(np.diff(bounds) / window).sum()
    for word, d, (text, start, end) in zip(corpus.tokens.ids, document, excerpts(corpus, uses, window), strict=True):
        assert text in corpus.originals[d]
        assert corpus.vocabulary.split(text[start:end]) == [corpus.vocabulary.types[word]]


def test_lists_of_tokens_are_joined():
    corpus = corpus_of([["the", "river", "bank"], ["the", "bank"]])
    assert excerpts(corpus, np.array([[2], [3]]), 12) == [("the river bank", 10, 14)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": 3}, "model's name or folder"),
        ({"model": " "}, "model's name or folder"),
        ({"model": "m", "layers": []}, "layers="),
        ({"model": "m", "layers": "last"}, "layers="),
        ({"model": "m", "layers": [1.5]}, "layers="),
        ({"model": "m", "max_uses": 0}, "max_uses="),
        ({"model": "m", "window": None}, "window="),
        ({"model": "m", "marks": "<t>"}, "two strings"),
        ({"model": neighbours, "layers": 3}, "no effect on a function"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(se.SocembedError, match=message):
        se.Encoder(**options)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda passages, spans: None, "returned None"),
        (lambda passages, spans: np.ones(len(passages)), r"returned \(8,\)"),
        (lambda passages, spans: np.ones((3, 4)), r"returned \(3, 4\)"),
        (lambda passages, spans: passages, "cannot be made one"),
        (lambda passages, spans, dims=itertools.count(2): np.ones((len(spans), next(dims))), r"here \(8, 2\)"),  # noqa: B008
        (lambda passages, spans: np.full((len(passages), 4), np.nan), r"NaN or infinity for .*\[\["),
    ],
)
def test_bad_functions(plain, function, message):
    with pytest.raises(se.SocembedError, match=message):
        plain.update(encoder=function).drift(words=["bank"])


def test_a_constant_function_gives_no_p_value(plain):
    row = plain.update(encoder=lambda passages, spans: np.ones((len(spans), 3))).drift(words=["bank"]).iloc[0]
    assert np.isnan(row["p_value"])
    assert "the same" in row["note"]


def test_without_transformers_the_error_has_the_command(texts, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "socembed.contexts.transformer", raising=False)
    with pytest.raises(se.SocembedError, match=r'pip install "\.\[encoders\]"'):
        se.fit("text ~ group", texts, encoder="google-bert/bert-base-uncased")
