"""However a step is cut up, and wherever it runs, all its numbers agree. `test_objective.py` holds it to the paper."""

import copy
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import stream_of
from hypothesis import given, settings
from hypothesis import strategies as st
from models.cards import CUDA, SimulatedCard
from scipy import special

from socembed._compute import kernels
from socembed.models import tensors, variational
from socembed.models.bbp import Bbp, BbpPaper
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.tensors import CPU
from socembed.models.variational import Adagrad, BayesByBackprop, Gradient, Noise, ScaleMixture, Settings, Step
from socembed.text.count_vectors import count_pairs

WORDS, CELLS, COLUMNS = 40, 12, 4


def build(options, dim=9, seed=0):
    rng = np.random.default_rng(seed)
    stream = stream_of([*rng.integers(0, WORDS, (CELLS - 1, 30)).tolist(), list(range(WORDS))], WORDS)
    counts, design = count_pairs(stream, 2, np.arange(CELLS)), rng.normal(size=(CELLS, COLUMNS - 1)).clip(min=0)
    blocks = replace(options.blocks(counts, design, stream.counts, 6, rng), min_steps=3)
    ones = np.ones((WORDS, dim))
    deviations = Deviations(np.ones((WORDS, COLUMNS, dim)), np.ones((WORDS, COLUMNS)))
    start = GaussianPosterior(ones, ones[:COLUMNS], ones, ones, ones, deviations if blocks.with_deviations else None)
    prior = ScaleMixture(rng.uniform(0.1, 0.9), *rng.uniform(0.1, 2, 2))
    module = BayesByBackprop(start, blocks, Settings(prior, 0.3, 0.05, 0))
    for name, parameter in module.named_parameters():
        parameter.data = torch.tensor(rng.normal(-2 * name.endswith("rho"), 0.4, parameter.shape)).float()
    return module


def first_step(module, part_cost, device=CPU, **share):
    """The block, and its loss and every gradient."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(variational, "_PART_COST", part_cost)
        patch.setattr(variational, "one_ahead", lambda prepare, steps: ((step, prepare(step)) for step in steps))
        block = next(module.batches.epoch(device=device, **share))
    rng, sizes = np.random.default_rng(0), (len(block.rows), len(block.rows), WORDS)
    noise = Noise(*(tensors.to_device(rng.normal(size=(n, len(module.bias))), device) for n in sizes))
    loss, gradients = Step(module, block, noise).loss_and_gradients()
    return block, [loss.cpu(), *(gradient.values.cpu() for gradient in module.whole_gradients(gradients))]


def assert_equal_but_for_rounding(found, expected):
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=2e-5 * other.abs().max().item())


@settings(max_examples=25)
@given(st.sampled_from([BbpPaper(), Bbp()]), st.integers(2, 40), st.integers(0, 1000))
def test_a_block_cut_into_parts_has_the_gradients_of_the_whole(options, dim, seed):
    whole, expected = first_step(build(options, dim, seed), 2**30)
    cut, found = first_step(build(options, dim, seed), 400)
    assert len(whole.row_parts) == 1 < min(len(cut.row_parts), len(cut.context_parts))
    assert_equal_but_for_rounding(found, expected)


@pytest.mark.parametrize("options", [BbpPaper(), Bbp()], ids=["bbp-paper", "bbp"])
def test_a_block_streamed_to_a_gpu_in_pieces_has_the_gradients_of_the_cpu(options, monkeypatch):
    """Steps are compared, and not whole fits: Adagrad's first step is the rate times the gradient's sign."""
    monkeypatch.setattr(tensors, "NUMBERS_AT_ONCE", 300)
    expected = first_step(build(options), 400)[1]
    module = build(options)
    with SimulatedCard() as card:
        card.hold(module)
        found = first_step(module, 400, CUDA)[1]
    assert "repeat_interleave" in card.calls
    assert_equal_but_for_rounding(found, expected)


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    results = []
    for n_threads in (1, 5):
        monkeypatch.setattr(kernels, "thread_count", lambda n=n_threads: n)
        results.append(first_step(build(Bbp()), 400)[1])
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_a_process_whose_share_has_no_rows_adds_nothing():
    block, results = first_step(build(Bbp()), 400, rank=999, world_size=1000)
    assert len(block.rows) == 0
    assert not any(values.any() for values in results)


@pytest.mark.parametrize("on_card", [False, True])
@pytest.mark.parametrize("lines", [slice(None), [1, 4, 29]], ids=["all", "some"])
def test_adagrad_takes_over_from_torchs_and_makes_the_same_steps(lines, on_card):
    rng = np.random.default_rng(0)
    steps = torch.zeros(4, 30, 7)
    steps[:, lines] = torch.tensor(rng.normal(size=steps[:, lines].shape)).float()
    theirs = torch.tensor(rng.normal(size=(30, 7))).float()
    reference = torch.optim.Adagrad([theirs], lr=0.1)
    for number, theirs.grad in enumerate(steps):
        reference.step()
        if number == 0:
            optimizer = Adagrad([{"params": [ours := theirs.clone()]}], rate=5.0)
            optimizer.load_state_dict(copy.deepcopy(reference.state_dict()))
    lines = lines if isinstance(lines, slice) else torch.tensor(lines)
    gradients = [Gradient(ours, lines, step[lines]) for step in steps[1:]]
    for tensor in [optimizer.state[ours]["sum"], *(part for gradient in gradients for part in gradient)] * on_card:
        if isinstance(tensor, torch.Tensor):
            tensor.on_card = True
    with SimulatedCard() if on_card else nullcontext(SimulatedCard()) as card:
        for gradient in gradients:
            optimizer.update([gradient])
    assert ("sqrt" in card.calls) == on_card
    torch.testing.assert_close(ours, theirs)


def test_softplus_and_its_slope_are_as_good_as_they_say():
    x = np.linspace(-20, 100, 5000, dtype="f")
    values, slopes = tensors.softplus_and_slope(torch.tensor(x))
    assert (np.abs(values.numpy() - np.logaddexp(0, x.astype(float))) <= 2e-7 * (1 + np.abs(x))).all()
    np.testing.assert_allclose(slopes, special.expit(x), rtol=1e-5)
