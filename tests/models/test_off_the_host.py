"""The SVD and the Newton steps as they run on a GPU: on a simulated card, and on a real one where there is one."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import quick_fit
from models.cards import CUDA, SimulatedCard, needs_cuda

from socembed.models import bbp_deviations, bbp_training, tensors
from socembed.models.trainer import Hardware
from socembed.text.count_vectors import subspace_iteration


@pytest.fixture(params=["simulated", "full", pytest.param("real", marks=[pytest.mark.gpu, needs_cuda])])
def card(request):
    """A full one runs out of memory halfway, and the CPU takes over."""
    yield (card := nullcontext() if request.param == "real" else SimulatedCard(request.param == "full"))
    assert request.param == "real" or {"embedding_bag", "repeat_interleave"} < card.calls


def fit(data):
    """The epochs stay on the CPU."""
    with (
        mock.patch("socembed.models.trainer.choose_device", return_value=torch.device("cpu")),
        mock.patch.object(bbp_training, "with_room", lambda hardware, *_: hardware),
    ):
        return quick_fit("text ~ group", data, duplicates="keep", device="auto")


def test_the_svd_and_the_drift_test_are_the_same(topical, monkeypatch, card):
    """A singular vector's sign is arbitrary, so the word vectors are not compared."""
    expected = fit(topical).drift().set_index("word")["statistic"].sort_index()
    monkeypatch.setattr(Hardware, "main_device", CUDA)
    with card:
        found = fit(topical)
    np.testing.assert_allclose(
        found.drift().set_index("word")["statistic"].sort_index(), expected, atol=1e-3, rtol=1e-3
    )
    assert not isinstance(card, SimulatedCard) or "linalg_qr" in card.calls


def test_the_deviations_are_the_same(topical, monkeypatch, card):
    """Solved closely, since rounding can change the step at which a word is let go."""
    monkeypatch.setattr(bbp_deviations, "_STEP_TOLERANCE", 1e-3)
    monkeypatch.setattr(bbp_deviations, "_SCALE_TOLERANCE", 1e-4)
    monkeypatch.setattr(bbp_deviations, "_MAX_STEPS", 400)
    expected = fit(topical)
    monkeypatch.setattr(Hardware, "main_device", CUDA)
    monkeypatch.setattr(bbp_training, "iterate_on", lambda _, *arguments: subspace_iteration(*arguments))
    monkeypatch.setattr(tensors, "NUMBERS_AT_ONCE", 5000)
    with card:
        found = fit(topical)
    for group in "ab":
        np.testing.assert_allclose(found.vectors(at={"group": group}), expected.vectors(at={"group": group}), atol=0.02)


def test_several_processes_leave_cuda_to_their_workers():
    assert Hardware(CUDA).main_device == CUDA
    assert Hardware(CUDA, devices=2).main_device.type == "cpu"
