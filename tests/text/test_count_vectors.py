from collections import Counter

import numpy as np
import pytest
from helpers import binomial_margin, stream_of
from hypothesis import given
from hypothesis import strategies as st

from socembed.text import count_vectors
from socembed.text.count_vectors import PairCounts, count_pairs, exact_vectors
from socembed.text.stream import TokenStream, subsample


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 5), max_size=12), st.integers(0, 2)), min_size=1, max_size=6),
    st.integers(1, 4),
    st.sampled_from([range(6), [0, 1, 2, 3, 50_000, 50_001]]),  # the second need keys of 64 bits
)
def test_counts_equal_a_direct_count_within_documents(documents, window, ids):
    documents = [([ids[word] for word in words], cell) for words, cell in documents]
    expected = Counter(
        (word, cell, words[j])
        for words, cell in documents
        for i, word in enumerate(words)
        for j in range(max(0, i - window), min(len(words), i + window + 1))
        if j != i
    )
    texts, cells = zip(*documents, strict=True)
    counts = count_pairs(stream_of(texts, ids[-1] + 1), window, np.array(cells))
    found = [
        ((counts.word[row], counts.cell[row], counts.context[entry]), counts.count[entry])
        for row in range(counts.n_rows)
        for entry in range(counts.indptr[row], counts.indptr[row + 1])
    ]
    assert found == sorted(expected.items())


def test_a_long_document_is_used_whole():
    length = 300_000
    counts = count_pairs(stream_of([[0] * (length - 1) + [1]], 2), 3)
    assert counts.word_totals.tolist() == [6 * length - 12 - 3, 3]


def test_counts_beyond_single_precision_are_exact():
    length, window = 20_001, 500
    counts = count_pairs(
        TokenStream(np.zeros(2 * length, np.int32), np.array([0, length, 2 * length]), 1), window, np.arange(2)
    )
    in_one = 2 * window * length - window * (window + 1)
    assert in_one > 2**24
    assert counts.count.tolist() == counts.row_totals.tolist() == [in_one, in_one]
    single = PairCounts(*np.zeros((2, 1), int), np.array([0, 2]), np.arange(2), np.float32([2**24 - 1, 2]), 2)
    assert single.row_totals.tolist() == [2**24 + 1]


def test_subsampling_keeps_the_stated_share_and_the_document_bounds():
    stream = stream_of([[0] * 99_990, [1] * 10], 2)
    thinned = subsample(stream, 0.01, np.random.default_rng(0))
    assert abs(thinned.counts[0] / 99_990 - 0.1) < binomial_margin(0.1, 99_990)
    assert thinned.ids[thinned.starts[1] :].tolist() == [1] * 10


def test_the_size_of_the_pieces_decides_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    stream = stream_of(((rng.zipf(1.3, (40, 30)) - 1) % 60).tolist(), 70)
    expected = count_pairs(stream, 3, np.arange(40) % 3)
    monkeypatch.setattr(count_vectors, "_PAIRS_AT_ONCE", 50)
    found = count_pairs(stream, 3, np.arange(40) % 3)
    for name in ("word", "cell", "indptr", "context", "count"):
        assert getattr(found, name).tolist() == getattr(expected, name).tolist()


@pytest.mark.parametrize("n_words", [150, 500], ids=["dense", "Lanczos"])
@pytest.mark.parametrize("threads", ["1", "2"])
def test_exact_vectors_are_the_leading_eigenvectors_of_positive_pmi(n_words, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    rng = np.random.default_rng(0)
    texts = (rng.zipf(1.1, (400, 60)) + rng.integers(n_words, size=(400, 1))) % n_words
    counts = np.zeros((n_words, n_words))
    for step in (1, 2):
        np.add.at(counts, (texts[:, :-step], texts[:, step:]), 1)
    counts += counts.T
    pmi = np.log(np.maximum(counts * counts.sum() / np.outer(counts.sum(axis=0), counts.sum(axis=0)), 1))
    left, values, _ = np.linalg.svd(pmi)
    found = exact_vectors(stream_of(texts.tolist(), n_words), 2, 10)
    np.testing.assert_allclose(found @ found.T, left[:, :100] * values[:100] @ left[:, :100].T, atol=5e-3)
