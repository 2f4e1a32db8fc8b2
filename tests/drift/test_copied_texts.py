import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_result, binomial_margin, quick_fit

import socembed as se
from socembed.datasets.nulls import add_form_letters


@pytest.fixture(scope="module")
def data(few_words):
    """Row 0 is sent again by three more authors in group a, and by two in group b."""
    letters = few_words.iloc[[2, 4, 6, 1, 3]].assign(text=[f"dear sea{i} {few_words['text'][0]}" for i in range(5)])
    return pd.concat([few_words, letters], ignore_index=True)


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ group", data, cluster="author", epochs=1)


def test_a_set_counts_once_per_level_and_in_one_cluster(res, data):
    documents = res._tests.documents
    left_out = np.flatnonzero(~documents.tested)
    used = sorted({0, 120, 121, 122, 123, 124} - set(left_out))
    assert (len(left_out), sorted(data["group"][used])) == (4, ["a", "b"])
    assert len(set(documents.tested_clusters.ways[0].codes[used])) == 1
    expected = data["text"].drop(left_out).str.count("ship").sum()
    assert res.drift(words=["ship"])["n"].item() == expected
    assert res.update(duplicates="keep").drift(words=["ship"])["n"].item() == data["text"].str.count("ship").sum()
    assert "5 documents with the same or nearly the same words" in " ".join(res.summary(top=3).notes)
    assert "leave out 4" in " ".join(res.summary(top=3).notes)


def test_a_long_header_does_not_make_documents_copies(topical):
    own = topical["text"].str.split().str[:60].str.join(" ")
    res = quick_fit("text ~ group", topical.assign(text=topical["text"][0] + " " + own)[1:], epochs=1)
    assert res._tests.documents.tested.all()
    assert res.drift(words=["ship"])["n"].item() == own[1:].str.count("ship").sum()


def test_update_and_files_keep_the_sets(res, data, tmp_path):
    kept = quick_fit("text ~ group", data, cluster="author", duplicates="keep", epochs=1)
    assert_same_result(res.update(duplicates="keep"), kept)
    assert_same_result(kept.update(duplicates="once"), res)
    for one, corpus in [(res, True), (res, False), (kept, True)]:
        one.save(path := tmp_path / "model", corpus=corpus)
        assert se.load(path).drift().equals(one.drift())
        assert_same_result(se.load(path, data=data), one)
    with pytest.raises(se.SocembedError, match="'once', 'keep'"):
        res.update(duplicates="drop")


def test_a_cell_of_nothing_but_copies_does_no_harm(data):
    table = quick_fit("text ~ day", data.assign(day=np.arange(len(data)) / 7), epochs=1).drift()
    assert table["p_value"].notna().all()


def test_form_letters_in_one_group_are_no_drift(sotu):
    data = add_form_letters(sotu.tail(40), n_passages=1500, share=0.3, seed=0)
    res = quick_fit("text ~ half", data, method="bbp-paper", dim=20, subsample=1e-4, epochs=1)
    once, kept = (one.drift(top=200)["p_value"].dropna() for one in (res, res.update(duplicates="keep")))
    assert min(len(once), len(kept)) > 190
    assert (kept < 0.05).mean() > 0.25
    assert (once < 0.05).mean() < 0.05 + binomial_margin(0.05, len(once))
