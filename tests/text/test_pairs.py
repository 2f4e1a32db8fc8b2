from collections import Counter

import numpy as np
from helpers import binomial_margin, stream_of
from hypothesis import given
from hypothesis import strategies as st

from socembed.text.pairs import PairCounts, count_pairs, pool_cells
from socembed.text.stream import TokenStream, subsample


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 5), max_size=12), st.integers(0, 2)), min_size=1, max_size=6),
    st.integers(1, 4),
    st.sampled_from([range(6), [0, 31, 32, 1023, 1024, 3071]]),  # the second are at the edges of the tally's bits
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
    assert pool_cells(counts).count.tolist() == [2 * in_one]
    single = PairCounts(*np.zeros((2, 1), int), np.array([0, 2]), np.arange(2), np.float32([2**24 - 1, 2]), 2)
    assert single.row_totals.tolist() == [2**24 + 1]


def test_subsampling_keeps_the_stated_share_and_the_document_bounds():
    stream = stream_of([[0] * 99_990, [1] * 10], 2)
    thinned = subsample(stream, 0.01, np.random.default_rng(0))
    assert abs(thinned.counts[0] / 99_990 - 0.1) < binomial_margin(0.1, 99_990)
    assert thinned.ids[thinned.starts[1] :].tolist() == [1] * 10


@given(st.lists(st.lists(st.integers(0, 5), max_size=12), min_size=1, max_size=6))
def test_pooling_cells_equals_counting_without_them(documents):
    stream = stream_of([[0, 1], *([word**5 for word in words] for words in documents)], 4000)
    pooled, direct = pool_cells(count_pairs(stream, 2, np.arange(stream.n_documents) % 3)), count_pairs(stream, 2)
    for name in ("word", "cell", "indptr", "context", "count"):
        assert getattr(pooled, name).tolist() == getattr(direct, name).tolist()
