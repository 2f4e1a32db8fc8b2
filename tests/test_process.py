"""What a fit does to the process around it: output, files, signals and imports."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from helpers import quick_fit
from nbclient import NotebookClient

import socembed as se
from socembed._compute.interrupts import safely_interrupted
from socembed.cli import main
from socembed.models.variational import BayesByBackprop

SETUP = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); from helpers import *"


def python(*arguments, cwd=None):
    environment = {**os.environ, "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def test_a_log_gets_a_few_lines_of_progress_and_nothing_else(tmp_path):
    fits = (
        "[quick_fit('text ~ group', topical_corpus(), progress=show).summary(progress=False) for show in (False, True)]"
    )
    out, err = python("-c", f"{SETUP}; {fits}", cwd=tmp_path)
    assert out == ""
    assert 2 <= len(lines := err.splitlines()) <= 6
    assert all("%|" in line for line in lines)
    assert "100%" in lines[-1]
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module")
def in_jupyter(tmp_path_factory):
    """The outputs of these cells, run in turn in one kernel."""
    fit = "res = quick_fit('text ~ group', topical_corpus(), device='cpu', progress=True, devices={})"
    sources = {
        "setup": f"{SETUP}; import os; os.environ['OMP_NUM_THREADS'] = '2'",
        "fit": fit.format(1),
        "summary": "res.summary()",
        "misspelt": "res.drift('gruop')",
        "threaded work": "import torch; torch.set_num_threads(2); torch.ones(2000, 2000).exp().sum()",
        "forked fit": f"{fit.format(2)}; res.vectors({{'group': 'b'}}).shape",
    }
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources.values()])
    folder = tmp_path_factory.mktemp("jupyter")
    NotebookClient(notebook, timeout=300, allow_errors=True, resources={"metadata": {"path": str(folder)}}).execute()
    return {name: cell.outputs for name, cell in zip(sources, notebook.cells, strict=True)}


def test_jupyter_gets_one_bar_and_an_html_summary(in_jupyter):
    (bar,), (summary,) = in_jupyter["fit"], in_jupyter["summary"]
    assert bar["data"] == {"text/plain": ""}  # emptied at the end, with no widget that would die with the kernel
    assert "<table" in summary["data"]["text/html"]
    assert "Drift by group" in summary["data"]["text/plain"]


def test_jupyter_shows_an_error_without_its_traceback(in_jupyter):
    (error,) = in_jupyter["misspelt"]
    (line,) = error["traceback"]
    assert line.startswith("UnknownNameError: ")
    assert "Did you mean 'group'" in line


STOPPER = """
import os, signal

def stop():
    os.kill(os.getpid(), signal.SIGINT)

class StopsWhileImporting:
    def find_spec(self, name, path, target=None):
        if name in moments:
            moments.remove(name)
            stop()

moments = {"torch.nn.functional"}
sys.meta_path.insert(0, StopsWhileImporting())
"""


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A fresh kernel's outputs, when the same fit is stopped at several moments and then left to end."""
    fit = "res = quick_fit('text ~ group', topical_corpus(), device='cpu', progress=True)"
    stage = (
        "from socembed._compute.progress import Progress; plain = Progress.stage\n"
        "def stage(self, name, until):\n"
        "    plain(self, name, until)\n"
        "    if name in moments: moments.remove(name); stop()\n"
        "Progress.stage = stage"
    )
    sources = [f"{SETUP}\n{STOPPER}\n{stage}", fit]
    sources += [f"moments.add({name!r}); {fit}" for name in ("Counting pairs", "Training", "Word deviations")]
    sources += [f"{fit}; res.vectors().shape"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    folder = str(tmp_path_factory.mktemp("stopped"))
    NotebookClient(notebook, timeout=300, allow_errors=True, resources={"metadata": {"path": folder}}).execute()
    return [cell.outputs for cell in notebook.cells[1:]]


def test_a_kernel_fits_again_after_stop_is_pressed_at_any_stage(stopped):
    assert [outputs[-1].get("ename") for outputs in stopped[:-1]] == ["KeyboardInterrupt"] * 4
    assert stopped[-1][-1]["data"]["text/plain"] == "(74, 8)"


def test_a_notebook_forks_workers_after_threaded_work(in_jupyter):
    bar, shape = in_jupyter["forked fit"]
    assert bar["data"] == {"text/plain": ""}  # emptied at the end, with no widget that would die with the kernel
    assert shape["data"]["text/plain"] == "(74, 8)"


def test_an_interrupt_raises_and_the_next_one_works_too(topical, monkeypatch):
    monkeypatch.setattr(BayesByBackprop, "on_train_epoch_end", lambda _: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore SIGINT
    try:
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                quick_fit("text ~ group", topical)
    finally:
        signal.signal(signal.SIGINT, before)


def test_an_interrupt_that_lands_in_a_finalizer_is_not_lost():
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), safely_interrupted():
            Interrupted()
    finally:
        signal.signal(signal.SIGINT, before)


def test_global_state_is_left_alone(topical):
    def state():
        generators = (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist())  # noqa: NPY002
        return generators, logging.getLogger("pytorch_lightning").level, signal.getsignal(signal.SIGTERM)

    before = state()
    quick_fit("text ~ group", topical)
    assert state() == before


def test_importing_loads_no_heavy_library():
    out, _ = python("-c", "import socembed.cli, sys; print({'torch', 'pandas', 'numba'} & set(sys.modules))")
    assert out.strip() == "set()"


def test_the_package_runs_as_a_module():
    assert "usage: socembed demo" in python("-m", "socembed", "demo", "--help")[0]


def test_the_demo_prints_the_summary(sotu, monkeypatch, capsys):
    """On the openings of the addresses. The first tutorial makes the same fit to the whole of them."""
    monkeypatch.setattr(se.datasets, "load_sotu", lambda: sotu.assign(text=sotu["text"].str[:800]))
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    for fact in (
        "237 used",
        "president (43)",
        "Drift by decade",
        "Drift by party",
        "Convergence: converged",
    ):
        assert fact in out
