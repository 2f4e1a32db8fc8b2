"""Vectors that are trained when first asked for equal those of a fit that trained them at once."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import socembed as se
from socembed._compute.progress import Progress
from socembed.fitting import training
from socembed.models import bbp_deviations
from socembed.models.bbp import Bbp

pytestmark = pytest.mark.filterwarnings("ignore:Training did not converge")
AT = {"group": "b"}


def fit(data, **options):
    return se.fit("text ~ group", data, dim=8, device="cpu", progress=False, **options)


@pytest.fixture(scope="module")
def at_once(topical):
    return fit(topical)


@pytest.fixture
def runs(at_once, monkeypatch):
    """Makes a small corpus count as large. The list grows with each run of training."""
    calls, run = [], Bbp.fit
    monkeypatch.setattr(training, "_LARGE_CORPUS", 1000)
    monkeypatch.setattr(Bbp, "fit", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


def test_tests_need_no_training_and_vectors_train_once(topical, runs, at_once):
    res = fit(topical)
    assert "not trained yet" in str(res.summary())
    pd.testing.assert_frame_equal(res.drift(), at_once.drift())
    res.placebo("group", n=2, top=5, progress=False)
    res.compare("cell", "ship")
    res.explain("cell", "group")
    res.robustness("cell", "group", dims=[])
    res.update("text ~ era").summary(top=5)
    updated = res.update(duplicates="keep")
    assert runs == []
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda one: one.vectors(AT).equals(at_once.vectors(AT)), [res, updated, res]))
    assert runs == [1]
    assert str(res.summary()) == str(at_once.summary())


@pytest.mark.parametrize("option", [{"epochs": 2}, {"subsample": None}, {"checkpoint": "state"}])
def test_an_option_of_training_trains_at_once(topical, runs, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit(topical, **option)
    assert runs == [1]


def test_files_copies_and_glance_have_them_trained(topical, runs, at_once, tmp_path):
    fit(topical).save(tmp_path / "model")
    for res in (se.load(tmp_path / "model"), copy.deepcopy(fit(topical)), pickle.loads(pickle.dumps(fit(topical)))):
        assert res.glance().equals(at_once.glance())
        assert res.vectors(AT).equals(at_once.vectors(AT))


def test_an_interrupt_loses_nothing(topical, runs, at_once, monkeypatch):
    def interrupt_halfway(_, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    res = fit(topical)
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "advance", interrupt_halfway)
        with pytest.raises(KeyboardInterrupt):
            res.vectors()
    assert res.vectors(AT).equals(at_once.vectors(AT))


def test_a_failure_to_converge_is_reported_when_it_is_found(topical, runs, monkeypatch):
    res = fit(topical)
    monkeypatch.setattr(bbp_deviations, "_MAX_STEPS", 1)
    with pytest.warns(se.SocembedWarning, match="did not converge"):
        res.vectors()
    assert "NOT converged" in str(res.summary(top=5))
