"""Several processes on gloo: forked, under torchrun, and as two nodes on loopback."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import quick_fit

import socembed as se
from socembed.models.variational import BayesByBackprop

SETUP = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); from helpers import *"
FIT = "quick_fit('text ~ group', topical_corpus(), device='cpu', {}).vectors({{'group': 'b'}})"


@pytest.fixture(scope="module")
def forked(topical):
    return quick_fit("text ~ group", topical, device="cpu", devices=2)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def test_ranks_share_the_rows_and_end_with_equal_parameters(topical, forked, tmp_path, monkeypatch):
    step, rows = BayesByBackprop.training_step, []

    def recorded(module, block):
        rows.extend(block.rows.tolist() * (module.current_epoch == 0))
        return step(module, block)

    def save(module):
        values = torch.nn.utils.parameters_to_vector(module.parameters()).detach()
        np.savez(tmp_path / str(module.global_rank), rows=rows, values=values.numpy())

    alone = quick_fit("text ~ group", topical, device="cpu")  # threaded work in the parent comes first
    monkeypatch.setattr(BayesByBackprop, "training_step", recorded)
    monkeypatch.setattr(BayesByBackprop, "on_train_end", save)
    environment = dict(os.environ)
    res = quick_fit("text ~ group", topical, device="cpu", devices=2)
    first, second = (np.load(tmp_path / f"{rank}.npz") for rank in range(2))
    np.testing.assert_array_equal(first["values"], second["values"])
    assert sorted([*first["rows"], *second["rows"]]) == list(range(len(first["rows"]) + len(second["rows"])))
    assert abs(len(first["rows"]) - len(second["rows"])) <= 16  # an odd row per block
    assert res.vectors().equals(forked.vectors())
    np.testing.assert_allclose(res.diagnostics()["value"], alone.diagnostics()["value"], rtol=0.02)
    assert res.drift().equals(alone.drift())
    assert dict(os.environ) == environment


@pytest.mark.parametrize("how", ["torchrun", "two nodes"])
def test_every_caller_gets_the_whole_result(forked, how, tmp_path):
    fit = FIT.format("devices=2" if how == "torchrun" else "num_nodes=2")
    (tmp_path / "fit.py").write_text(f"{SETUP}; import os; np.save(str(os.getpid()), {fit})")
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    jobs = [([], meeting | {"NODE_RANK": str(node)}) for node in range(2)]
    if how == "torchrun":
        flags = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={meeting['MASTER_PORT']}"]
        jobs = [(["-m", "torch.distributed.run", *flags], {})]
    processes = [
        subprocess.Popen([sys.executable, *flags, "fit.py"], cwd=tmp_path, env=os.environ | more)
        for flags, more in jobs
    ]
    try:
        assert [process.wait(300) for process in processes] == [0] * len(jobs)
    finally:
        for process in processes:
            process.terminate()
    first, second = map(np.load, tmp_path.glob("*.npy"))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, forked.vectors({"group": "b"}), atol=0.01)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_worker_that_dies_ends_the_fit_which_can_resume(topical, forked, rank, tmp_path, monkeypatch):
    def die(module, *_):
        if module.global_rank == rank and module.current_epoch == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    options = {"device": "cpu", "devices": 2, "checkpoint": tmp_path / "state"}
    with monkeypatch.context() as patch:
        patch.setattr(BayesByBackprop, "on_train_batch_end", die)
        with pytest.raises(se.SocembedError, match="A worker process failed"):
            quick_fit("text ~ group", topical, **options)
    assert multiprocessing.active_children() == []
    assert quick_fit("text ~ group", topical, **options).vectors().equals(forked.vectors())


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        ({"num_nodes": 2}, {}, "torchrun, or set MASTER_ADDR"),
        ({"devices": 2}, {"LOCAL_RANK": "0", "WORLD_SIZE": "4"}, "started 4 processes"),
        ({"devices": 99, "device": "cuda"}, {}, "not available"),
        ({"devices": 0}, {}, "at least 1"),
    ],
)
def test_what_would_hang_is_refused(topical, options, environment, message, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(se.SocembedError, match=message):
        quick_fit("text ~ group", topical, **{"device": "cpu", **options})
