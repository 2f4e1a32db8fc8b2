"""The SVD and the Newton steps as they run on a GPU: on a simulated card, and on a real one where there is one."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import quick_fit
from scipy import sparse
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from socembed.models.bbp import newton, observed, subspace
from socembed.models.trainer import Hardware
from socembed.text.count_vectors import PairCounts, subspace_iteration

CUDA = torch.device("cuda")
needs_cuda = pytest.mark.skipif(torch.cuda.device_count() == 0, reason="no CUDA device")


class SimulatedCard(TorchFunctionMode):
    """Marks the tensors that are sent to CUDA, and refuses to mix them with others or to show them to NumPy."""

    def __init__(self, is_full):
        super().__init__()
        self.is_full, self.calls = is_full, set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        marks = {hasattr(tensor, "on_card") for tensor in tensors}
        assert len(marks) < 2, f"{name} mixes devices"
        there = True in marks
        if there and function == torch.Tensor.device.__get__:
            return CUDA
        assert not (there and name in ("numpy", "__array__")), "NumPy cannot read a GPU's memory"
        if name == "cpu" or (name == "to" and args[1] is CUDA):
            function, args, there = torch.clone, args[:1], name == "to"
        elif kwargs.get("device") is CUDA:
            kwargs["device"], there = "cpu", True
        if there:
            self.calls.add(name)
            if self.is_full and name in ("linalg_qr", "linalg_eigh"):
                raise torch.OutOfMemoryError("CUDA out of memory")
        result = function(*args, **kwargs)
        for leaf in tree_leaves(result):
            if there and isinstance(leaf, torch.Tensor):
                leaf.on_card = True
        return result


@pytest.fixture(params=["simulated", "full", pytest.param("real", marks=[pytest.mark.gpu, needs_cuda])])
def card(request):
    """A full one runs out of memory halfway, and the CPU takes over."""
    yield (card := nullcontext() if request.param == "real" else SimulatedCard(request.param == "full"))
    assert request.param == "real" or {"embedding_bag", "repeat_interleave"} < card.calls


def fit(data):
    """The epochs stay on the CPU."""
    with mock.patch("socembed.models.lightning.hardware.choose_device", return_value=torch.device("cpu")):
        return quick_fit("text ~ group", data, duplicates="keep", device="auto")


def test_the_svd_and_the_drift_test_are_the_same(topical, monkeypatch, card):
    """A singular vector's sign is arbitrary, so the word vectors are not compared."""
    expected = fit(topical).drift().set_index("word")["statistic"].sort_index()
    monkeypatch.setattr(Hardware, "own_device", CUDA)
    with card:
        found = fit(topical)
    np.testing.assert_allclose(
        found.drift().set_index("word")["statistic"].sort_index(), expected, atol=1e-3, rtol=1e-3
    )
    assert not isinstance(card, SimulatedCard) or "linalg_qr" in card.calls


def test_the_deviations_are_the_same(topical, monkeypatch, card):
    """Solved closely, since rounding can change the step at which a word is let go."""
    monkeypatch.setattr(newton, "_STEP_TOLERANCE", 1e-3)
    monkeypatch.setattr(newton, "_SCALE_TOLERANCE", 1e-4)
    monkeypatch.setattr(newton, "_MAX_STEPS", 400)
    expected = fit(topical)
    monkeypatch.setattr(Hardware, "own_device", CUDA)
    monkeypatch.setattr(subspace, "iterate", lambda _, *arguments: subspace_iteration(*arguments))
    monkeypatch.setattr(observed, "_ENTRIES_AT_ONCE", 5000)
    with card:
        found = fit(topical)
    for group in "ab":
        np.testing.assert_allclose(found.vectors(at={"group": group}), expected.vectors(at={"group": group}), atol=0.02)


def test_the_plain_gradient_is_the_compiled_one(monkeypatch):
    monkeypatch.setattr(observed, "_ENTRIES_AT_ONCE", 100)
    rng = np.random.default_rng(0)
    table = sparse.csr_array(rng.poisson(0.5, (30, 30)).astype("f"))
    counts = PairCounts(np.arange(30), np.zeros(30, int), table.indptr.astype(int), table.indices, table.data, 30)
    contexts, vectors = (torch.from_numpy(rng.normal(size=(n, 6)).astype("f")) for n in (30, 4))
    rows, chosen = np.arange(3, 30, 2), np.array([0, 4, 5, 11])
    plain, compiled = (kind(counts, rows, contexts) for kind in (observed.PlainPairs, observed.CompiledPairs))
    torch.testing.assert_close(plain.gradient(chosen, vectors), compiled.gradient(chosen, vectors))


def test_several_processes_leave_cuda_to_their_workers():
    assert Hardware(CUDA).own_device == CUDA
    assert Hardware(CUDA, devices=2).own_device.type == "cpu"
