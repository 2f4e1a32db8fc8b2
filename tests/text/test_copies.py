import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from helpers import stream_of
from hypothesis import given
from hypothesis import strategies as st

from socembed.text import copies

N_WORDS = 5000


def find(texts):
    return copies.find_copies(stream_of(texts, N_WORDS), np.arange(len(texts))).tolist()


def words(rng, n):
    """With Zipf's law, so that independent texts share their common words."""
    return ((rng.zipf(1.2, n) - 1) % N_WORDS).tolist()


def altered(rng, text, before=0, after=0, changed=0.0):
    text = np.array(text)
    places = rng.permutation(len(text))[: round(changed * len(text))]
    text[places] = rng.integers(N_WORDS, size=len(places))
    return [*rng.integers(N_WORDS, size=before), *text, *rng.integers(N_WORDS, size=after)]


def exact_sets(texts, share, shared_runs):
    """The components of all the pairs that share so much, by Python's sets."""
    runs = [{tuple(text[i : i + 5]) for i in range(len(text) - 4)} for text in texts]
    graph = nx.empty_graph(len(texts))
    for (i, one), (j, other) in itertools.combinations(enumerate(runs), 2):
        if len(one & other) >= max(shared_runs, share * (len(one) + len(other)) / 2):
            graph.add_edge(i, j)
    return [min(nx.node_connected_component(graph, i)) for i in range(len(texts))]


def within(firsts, coarser):
    return all(coarser[document] == coarser[first] for document, first in enumerate(firsts))


@pytest.fixture(scope="module")
def mixed():
    """Families of texts, from exact copies to unrelated."""
    rng = np.random.default_rng(0)
    originals = [words(rng, rng.integers(20, 200)) for _ in range(80)]
    texts = [altered(rng, text, changed=rng.uniform(0, 0.25)) for text in originals for _ in range(4)]
    return [texts[i] for i in rng.permutation(len(texts))]


@pytest.mark.parametrize(
    ("lengths", "change"),
    [
        ((20, 30), {"after": 3}),
        ((20, 30), {"before": 2}),
        ((50, 300), {"before": 4, "after": 6}),
        ((50, 300), {"changed": 0.05}),
    ],
    ids=["link", "retweet", "greeting and signature", "changed words"],
)
def test_near_copies_are_joined_and_nothing_else(lengths, change):
    rng = np.random.default_rng(1)
    originals = [words(rng, rng.integers(*lengths)) for _ in range(200)]
    firsts = np.array(find(originals + [altered(rng, text, **change) for text in originals]))
    assert (firsts % 200 == np.arange(400) % 200).all()
    assert np.mean(firsts[200:] < 200) >= 0.99


def test_sets_lie_between_those_of_a_stricter_and_a_looser_exact_rule(mixed):
    strict, found, loose = exact_sets(mixed, 0.6, 20), find(mixed), exact_sets(mixed, 0.2, 10)
    assert len(mixed) > len(set(strict)) > len(set(found)) > len(set(loose))
    assert within(strict, found)
    assert within(found, loose)


def test_the_order_of_the_rows_decides_nothing(mixed):
    order = np.random.default_rng(2).permutation(len(mixed))
    found, shuffled = find(mixed), order[find([mixed[i] for i in order])][np.argsort(order)]
    assert within(found, shuffled)
    assert within(shuffled, found)


def test_the_size_of_the_pieces_decides_nothing(mixed, monkeypatch):
    texts = [text for long in mixed for text in (long, long[:19], [], long[:19])]
    expected = find(texts)
    for name, size in {"_DOCUMENTS_AT_ONCE": 7, "_RUNS_AT_ONCE": 33, "_PAIRS_AT_ONCE": 3}.items():
        monkeypatch.setattr(copies, name, size)
    assert find(texts) == expected


def test_a_shared_formula_joins_nothing():
    rng = np.random.default_rng(3)
    formula = words(rng, 15)
    assert find([altered(rng, formula, after=6) for _ in range(200)]) == list(range(200))


def test_a_chain_of_copies_is_one_set():
    text = words(np.random.default_rng(4), 400)
    assert find([text[start : start + 100] for start in range(0, 300, 20)]) == [0] * 15


def test_ten_thousand_near_copies_are_one_set():
    rng = np.random.default_rng(5)
    letter = words(rng, 60)
    assert set(find([altered(rng, letter, 3, 3, 0.03) for _ in range(10_000)])) == {0}


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 1, 4, 5, 19, 20, 30, 90])), max_size=12))
def test_exact_copies_point_to_the_first_unless_they_are_short(documents):
    texts = [list(range(1200 * kind + 10 * n, 1200 * kind + 11 * n)) for kind, n in documents]
    assert find(texts) == [texts.index(text) if len(text) >= 20 else i for i, text in enumerate(texts)]


def test_no_thread_is_started():
    """A pool of rensa's would hang a process forked later. It lasts, so this needs a fresh process."""
    script = """
import numpy as np, psutil
from socembed.text.copies import find_copies
from socembed.text.stream import TokenStream
starts = np.cumsum([0] + [20] * 2000 + [200_000] * 2)
before = psutil.Process().num_threads()
find_copies(TokenStream(np.random.default_rng(0).integers(99, size=starts[-1]), starts, 99), np.arange(2002))
print(psutil.Process().num_threads() - before)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("0\n", "")
