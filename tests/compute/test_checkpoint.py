import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import quick_fit, topical_corpus

import socembed as se
from socembed._compute import checkpoint
from socembed._compute.checkpoint import Checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed", "ignore:Training did not converge")
CHAINS = {"draws": 6, "warmup": 5, "thin": 2}
OPTIONS = {
    "bbp": {},
    "bbp-paper": {"epochs": 5},
    "dbe": {"epochs": 5},
    "mfvi": {"epochs": 5},
    "gibbs": CHAINS,
    "hmc": CHAINS,
}


class KilledError(Exception):
    pass


@pytest.mark.parametrize("method", OPTIONS)
def test_a_fit_stopped_after_any_save_resumes_to_the_same_result(topical, method, tmp_path, monkeypatch):
    def fit(**more):
        options = {"dim": 3, "min_count": 5, "subsample": None, "progress": False, **OPTIONS[method], **more}
        return se.fit("text ~ group", topical.head(12), method=method, **options)

    def save_and_die(self, state):
        save(self, state)
        raise KilledError

    expected, save, deaths = fit(), Checkpoint.save, 0
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    while deaths < 60:  # a fit that began afresh each time would never end
        try:
            res = fit(checkpoint=tmp_path / "state")
            break
        except KilledError:
            deaths += 1
    assert 5 <= deaths < 60
    assert res.vectors({"group": "b"}).equals(expected.vectors({"group": "b"}))
    assert res.diagnostics().equals(expected.diagnostics())


def test_a_killed_process_leaves_a_checkpoint_that_resumes(topical, tmp_path):
    script = f"""
import os, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from helpers import *
calls, fsync = [], os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if len(calls) == 2 else calls.append(fsync(file))  # while it writes
quick_fit("text ~ group", topical_corpus(), epochs=6, checkpoint="state")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert Checkpoint(tmp_path / "state").state["losses"]
    resumed = quick_fit("text ~ group", topical, epochs=6, checkpoint=tmp_path / "state")
    assert resumed.vectors().equals(quick_fit("text ~ group", topical, epochs=6).vectors())


def test_training_goes_on_while_the_checkpoint_is_locked(topical, tmp_path, monkeypatch):
    calls = []

    def locked_once(*paths, replace=os.replace):
        calls.append(Path(paths[1]).name)
        if calls[-1] == "state" and calls.count("state") == 2:
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", locked_once)
    with pytest.warns(se.SocembedWarning, match="checkpoint could not be renewed"):
        res = quick_fit("text ~ group", topical, epochs=6, checkpoint=tmp_path / "state")
    assert res.vectors().equals(quick_fit("text ~ group", topical, epochs=6).vectors())


def test_another_fits_checkpoint_or_another_file_is_refused_and_kept(topical, tmp_path):
    quick_fit("text ~ group", topical, checkpoint=(path := tmp_path / "state"))
    before = path.read_bytes()
    swapped = topical.assign(group=topical["group"].iloc[::-1].to_numpy())
    for data, options, name in [(topical[1:], {}, "data"), (swapped, {}, "data"), (topical, {"seed": 1}, "seed")]:
        with pytest.raises(se.SocembedError, match=f"other data or settings: it differs in '{name}'"):
            quick_fit("text ~ group", data, checkpoint=path, **options)
    assert path.read_bytes() == before
    path.write_text("my thesis")
    with pytest.raises(se.SocembedError, match="not a socembed checkpoint"):
        quick_fit("text ~ group", topical, checkpoint=path)
    assert path.read_text() == "my thesis"


def test_a_checkpoint_of_format_version_1_resumes_as_its_release_would_have(tmp_path):
    """The file was written after two epochs by commit 825e951, whose own four epochs had these losses."""
    path = shutil.copy(Path(__file__).parents[1] / "fixtures" / "version-1-half-trained.checkpoint", tmp_path)
    res = quick_fit("text ~ group", topical_corpus(12), dim=3, min_count=5, epochs=4, checkpoint=path)
    losses = res.diagnostics()["value"].tolist()
    assert losses[:2] == [2.7450851451808354, 2.692905866948639]  # read from the file, not computed again
    assert losses[2:] == pytest.approx([2.6569822, 2.6399306], rel=1e-5)
