"""Deviations that are solved when first read equal those of a fit that solved them at once."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import quick_fit

import socembed as se
from socembed._compute.progress import Progress
from socembed.models.bbp import deferral, finishing, newton

AT = {"group": "b"}


@pytest.fixture
def finished(monkeypatch):
    """Makes a small fit count as large. The list grows each time that all words are solved."""
    calls, finish = [], finishing.Finisher.finish
    monkeypatch.setattr(deferral, "_MANY_CHUNKS", 3)
    monkeypatch.setattr(finishing, "_chunks", lambda _, words: np.array_split(words, 4))
    monkeypatch.setattr(finishing.Finisher, "finish", lambda *arguments: calls.append(1) or finish(*arguments))
    return calls


@pytest.fixture
def expected(topical, finished, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(deferral, "_MANY_CHUNKS", np.inf)
        vectors = fit(topical).vectors(at=AT)
    finished.clear()
    return vectors


def fit(data):
    return quick_fit("text ~ group", data, epochs=None, device="cpu")


def test_tests_need_no_deviations_and_vectors_solve_them_once(topical, finished, expected):
    res = fit(topical)
    assert "100% of sampled words settled" in " ".join(res.summary().as_text().split())
    res.placebo("group", n=2, top=5)
    updated = res.update(duplicates="keep")
    assert finished == []
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda own: own.vectors(at=AT).equals(expected), [res, updated, res]))
    assert finished == [1]


def test_files_and_copies_have_them_solved(topical, expected, tmp_path):
    fit(topical).save(tmp_path / "model.socembed")
    for res in (
        se.load(tmp_path / "model.socembed"),
        copy.deepcopy(fit(topical)),
        pickle.loads(pickle.dumps(fit(topical))),
    ):
        assert res.vectors(at=AT).equals(expected)


def test_an_interrupt_loses_nothing(topical, expected, monkeypatch):
    def interrupt_halfway(_, fraction):
        if fraction == 0.5:
            raise KeyboardInterrupt

    res = fit(topical)
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "advance", interrupt_halfway)
        with pytest.raises(KeyboardInterrupt):
            res.vectors()
    assert res.vectors(at=AT).equals(expected)


def test_words_that_do_not_settle_are_reported_at_once_or_when_found(topical, finished, monkeypatch):
    deferred = fit(topical)
    monkeypatch.setattr(newton, "_MAX_STEPS", 1)
    with pytest.warns(se.SocembedWarning, match="did not settle"):
        assert not fit(topical).glance()["converged"].item()
    with pytest.warns(se.SocembedWarning, match="did not settle"):
        deferred.vectors()
