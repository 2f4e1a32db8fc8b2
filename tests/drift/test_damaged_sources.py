"""A footer or misread letters in one group are no change of meaning."""

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit, stream_of
from hypothesis import given
from hypothesis import strategies as st
from models.untrained import untrained_fit

import socembed as se
from socembed.datasets.nulls import cut_passages, misread_letters
from socembed.text.copies import MIN_DOCUMENTS, RUN, repeated_runs, tokens_in

FOOTER = "this record is provided by the national office for public use under the general terms of service"
PIECES = st.sampled_from([[0, 1, 2, 3, 4, 5, 6, 7], [0, 1, 2, 3], [4, 5, 6, 7, 8], [9]])


@given(st.lists(st.lists(PIECES, min_size=1, max_size=4), min_size=10, max_size=30))
def test_the_marked_tokens_are_those_in_runs_that_enough_documents_share(pieces):
    texts = [[word for piece in own for word in piece] for own in pieces]
    runs = [[tuple(text[i : i + RUN]) for i in range(len(text) - RUN + 1)] for text in texts]
    expected = [np.zeros(len(text), bool) for text in texts]
    for marks, own in zip(expected, runs, strict=True):
        for start, run in enumerate(own):
            marks[start : start + RUN] |= sum(run in other for other in runs) >= MIN_DOCUMENTS
    tokens = stream_of(texts, 10)
    found = tokens_in(repeated_runs(tokens), tokens)
    assert found.tolist() == np.concatenate(expected).tolist()


@pytest.fixture(scope="module")
def with_footer(sotu):
    data, rng = cut_passages(sotu.tail(40), 1500), np.random.default_rng(0)
    data["group"] = rng.permutation(1500) % 2 == 0
    data.loc[data["group"] & (rng.random(1500) < 0.6), "text"] += f" {FOOTER}"
    return data


def test_a_footer_is_left_out_of_the_tests_and_counted(with_footer, tmp_path):
    res, words = quick_fit("text ~ group", with_footer, min_count=5, epochs=1), sorted(set(FOOTER.split()))
    once, kept = (one.drift(words=words) for one in (res, res.update(duplicates="keep")))
    assert not once["significant"].any()
    assert kept["significant"].mean() > 0.5
    n_footers = with_footer["text"].str.endswith(FOOTER).sum()
    assert res.matches("office")["n"].item() - once.set_index("word").loc["office", "n"] == n_footers
    assert "Repeated passages: tests leave out" in " ".join(res.summary(top=5).notes)
    res.save(tmp_path / "model", corpus=True)
    assert se.load(tmp_path / "model").drift(words=words).equals(once)


def test_a_word_that_stands_only_in_a_footer_says_so(topical):
    res = quick_fit("text ~ group", topical.assign(text=topical["text"] + f" {FOOTER}"), epochs=1)
    assert res.drift(words=["office"])["note"].item().startswith("only in repeated passages")


@pytest.mark.parametrize("systematic", [False, True])
def test_misread_letters_in_one_group_are_read_as_the_common_word(sotu, systematic):
    data = sotu[["text"]].assign(group=np.random.default_rng(0).permutation(len(sotu)) % 2 == 0)
    data.loc[data["group"], "text"] = misread_letters(data["text"][data["group"]], 0.03, systematic, seed=0)
    res, raw = (untrained_fit("text ~ group", data, repair=repair) for repair in (True, False))
    mended, damaged = ((one.drift(top=300)["p_value"] < 0.05).mean() for one in (res, raw))
    assert mended < 0.05 + binomial_margin(0.05, 300) < damaged
    assert "Misspellings: " in " ".join(res.summary(top=5).notes)
    pd.testing.assert_frame_equal(res.matches("th?"), raw.matches("th?"))  # the word that is asked about stays


def test_nothing_is_respelled_in_clean_text(recent):
    assert recent._tests.documents.corpus.respellings.misspelled.size == 0
