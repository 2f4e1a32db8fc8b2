"""Calls that could give an ordinary-looking answer, or none, say what is the matter."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.models.variational import BayesByBackprop
from socembed.text import count_vectors


@pytest.fixture(scope="module")
def one_sided(topical):
    """Group b never says 'ship'."""
    data = topical.assign(text=topical["text"].mask(topical["group"] == "b", topical["text"].str.replace("ship", "")))
    words = sorted(set(" ".join(data["text"]).split()))
    vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(len(words), 4)), words)
    return se.fit("text ~ group", data, method="alc", vectors=vectors, progress=False)


def test_a_word_that_is_absent_from_a_level_is_named(one_sided):
    one_sided.neighbors("ship", at={"group": "a"})
    one_sided.neighbors("ship")
    for ask in (
        lambda: one_sided.neighbors("ship", at={"group": "b"}),
        lambda: one_sided.plot_neighbors("ship", levels=["a", "b"]),
        lambda: one_sided.graph(["cell", "ship"], at={"group": "b"}, metric="cosine"),
    ):
        with pytest.warns(se.SocembedWarning, match="no use of 'ship' in group = b"):
            ask()
    table = one_sided.drift_ranking()
    assert table.loc[table["note"] != "", ["word", "note"]].values.tolist() == [["ship", "absent from group = b"]]


def test_a_fit_with_neither_loss_nor_chains_has_nothing_to_plot(one_sided, fitted):
    for plot in (one_sided.plot_loss, one_sided.plot_trace):
        with pytest.raises(se.SocembedError, match="nothing to plot"):
            plot()
    with pytest.raises(se.SocembedError, match="plot_loss"):
        fitted.plot_trace()


def test_a_vocabulary_smaller_than_dim_is_named():
    data = pd.DataFrame({"text": ["aa aa aa aa"] * 20 + ["bb"] * 20, "group": ["x", "y"] * 20})
    with (
        pytest.warns(se.SocembedWarning, match="2 words, fewer than dim=8"),
        pytest.raises(se.SocembedError, match="more often than by chance"),
    ):
        quick_fit("text ~ group", data)


def test_averaged_negatives_do_not_depend_on_their_number_as_documented(topical):
    def vectors(negatives, **options):
        return quick_fit("text ~ 1", topical.head(20), method="bbp-paper", negatives=negatives, **options).vectors()

    assert vectors(1).equals(vectors(9))
    assert not vectors(1, negative_reduction="sum").equals(vectors(9, negative_reduction="sum"))


def test_counts_in_double_precision_train_alike(topical, monkeypatch):
    expected, count_pairs = quick_fit("text ~ group", topical.head(20)).vectors(), count_vectors.count_pairs

    def in_double(*arguments):
        counts = count_pairs(*arguments)
        return replace(counts, count=counts.count.astype(np.float64))

    monkeypatch.setattr(count_vectors, "count_pairs", in_double)
    np.testing.assert_allclose(quick_fit("text ~ group", topical.head(20)).vectors(), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The chains have not mixed")
def test_hmc_gives_the_same_draws_in_two_threads():
    pairs = se.datasets.simulate_pairs(500, n_words=3, dim=2).pairs

    def draws(_):
        res = se.fit_pairs(pairs, dim=2, method="hmc", draws=4, warmup=3, chains=1, progress=False)
        return res.draws(res.vocab[0], aligned=False)

    alone = draws(0)
    with ThreadPoolExecutor(2) as pool:
        assert all(found.equals(alone) for found in pool.map(draws, range(2)))


TERMINATED = f"""
import signal, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from helpers import quick_fit, topical_corpus
from socembed.models.variational import BayesByBackprop

def on_train_batch_start(module, *_):
    if module.current_epoch == 1:
        signal.raise_signal(signal.SIGTERM)

BayesByBackprop.on_train_batch_start = on_train_batch_start
try:
    quick_fit("text ~ group", topical_corpus(20), checkpoint=sys.argv[1])
except BaseException:
    pass
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_sigterm_ends_the_process_and_the_fit_resumes(topical, tmp_path):
    done = subprocess.run([sys.executable, "-c", TERMINATED, tmp_path / "state"], capture_output=True)
    assert done.returncode == -signal.SIGTERM, done.stderr.decode()
    resumed = quick_fit("text ~ group", topical.head(20), checkpoint=tmp_path / "state")
    assert resumed.vectors().equals(quick_fit("text ~ group", topical.head(20)).vectors())


def test_a_handler_of_sigterm_is_called_once_and_the_fit_exits(topical, monkeypatch):
    monkeypatch.setattr(BayesByBackprop, "on_train_batch_start", lambda *_: signal.raise_signal(signal.SIGTERM))
    calls = []
    before = signal.signal(signal.SIGTERM, lambda number, _: calls.append(number))
    try:
        with pytest.raises(SystemExit, match="143"):
            quick_fit("text ~ group", topical.head(20))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert calls == [signal.SIGTERM]
