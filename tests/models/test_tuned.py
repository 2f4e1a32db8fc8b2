"""The compiled CPU step against torch. `test_objective.py` holds both to the paper, on blocks of one part."""

import copy

import numba
import numpy as np
import pytest
import torch
from helpers import stream_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from socembed.models.variational.likelihood import PlainLikelihood, TunedLikelihood

from socembed._compute import kernels
from socembed._compute.prefetch import prefetch
from socembed.models.bbp import Bbp, BbpPaper
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.variational import BayesByBackprop, Noise, ScaleMixture, Settings, adagrad, series, tuned
from socembed.text.count_vectors import count_pairs

WORDS, CELLS, COLUMNS = 40, 12, 4


@pytest.fixture(autouse=True, scope="module")
def small_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuned, "_PART_COST", 200)
        patch.setattr(tuned, "_PART_ENTRIES", 50)
        patch.setattr(adagrad, "_PART_ENTRIES", 50)
        yield


def build(likelihood, options, dim=9, seed=0):
    rng = np.random.default_rng(seed)
    stream = stream_of([*rng.integers(0, WORDS, (CELLS - 1, 30)).tolist(), list(range(WORDS))], WORDS)
    counts, design = count_pairs(stream, 2, np.arange(CELLS)), rng.normal(size=(CELLS, COLUMNS - 1)).clip(min=0)
    blocks = options.blocks(counts, design, stream.counts, 6, rng)
    ones = np.ones((WORDS, dim))
    deviations = Deviations(np.ones((WORDS, COLUMNS, dim)), np.ones((WORDS, COLUMNS)))
    start = GaussianPosterior(ones, ones[:COLUMNS], ones, ones, ones, deviations if blocks.with_deviations else None)
    prior = ScaleMixture(rng.uniform(0.1, 0.9), *rng.uniform(0.1, 2, 2))
    module = BayesByBackprop(start, blocks.design, likelihood(counts), Settings(prior, 0.3, 0.05, 0))
    for name, parameter in module.named_parameters():
        parameter.data = torch.tensor(rng.normal(-2 * name.endswith("rho"), 0.4, parameter.shape)).float()
    block = blocks.block(np.flatnonzero(rng.random(counts.n_rows) < 0.3), rng.permutation(WORDS)[:9])
    sizes = (len(block.rows), len(block.rows), WORDS)
    return module, block, Noise(*(torch.tensor(rng.normal(size=(n, dim))).float() for n in sizes))


def loss_and_gradients(module, block, noise, factor=1):
    loss = module.objective(block, noise)
    (factor * loss).backward()
    return {"loss": loss.detach()} | {name: value.grad.to_dense() for name, value in module.named_parameters()}


@settings(max_examples=25)
@given(
    st.sampled_from([BbpPaper(), Bbp()]),
    st.integers(2, 40),
    st.integers(0, 1000),
    st.booleans(),
    st.integers(1, 2),
)
def test_a_block_cut_into_parts_has_autograds_gradient(options, dim, seed, sparse, factor):
    module, block, noise = build(TunedLikelihood, options, dim, seed)
    module._sparse = sparse
    expected = loss_and_gradients(*build(PlainLikelihood, options, dim, seed), factor)
    for name, found in loss_and_gradients(module, block, noise, factor).items():
        torch.testing.assert_close(found, expected[name], rtol=0, atol=2e-5 * expected[name].abs().max().item())


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    results = []
    for n_threads in (1, 5):
        monkeypatch.setattr(kernels, "thread_count", lambda n=n_threads: n)
        results.append(loss_and_gradients(*build(TunedLikelihood, Bbp())))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("lines", [None, [1, 4, 29], [4, 1, 4]], ids=["dense", "sparse", "repeated"])
def test_adagrad_takes_over_from_torchs_and_makes_the_same_steps(lines):
    rng = np.random.default_rng(0)

    def normal(*shape):
        return torch.tensor(rng.normal(size=shape)).float()

    def step(*optimizers):
        table = normal(30, 7) if lines is None else torch.sparse_coo_tensor([lines], normal(3, 7), (30, 7))
        gradients = (table, normal(7))
        for optimizer in optimizers:
            for group, gradient in zip(optimizer.param_groups, gradients, strict=True):
                group["params"][0].grad = gradient.clone()
            optimizer.step()

    theirs = [{"params": [normal(30, 7)]}, {"params": [normal(7)], "lr": 0.3}]
    with torch.sparse.check_sparse_tensor_invariants():
        step(reference := torch.optim.Adagrad(theirs, lr=0.1))
        ours = [{"params": [group["params"][0].clone()]} for group in theirs]
        (optimizer := adagrad.CompiledAdagrad(ours)).load_state_dict(copy.deepcopy(reference.state_dict()))
        for _ in range(3):
            step(reference, optimizer)
    torch.testing.assert_close(*([group["params"] for group in groups] for groups in (ours, theirs)))


def test_the_series_are_as_good_as_they_say():
    @numba.njit(fastmath={"reassoc", "contract"})
    def evaluate(x, positive, result):
        for i in range(len(x)):
            result[0, i], result[1, i] = series.softplus(x[i])
            result[2, i] = series.log(positive[i])

    x, positive = np.linspace(-20, 100, 5000, dtype="f"), np.geomspace(1e-30, 1e30, 5000, dtype="f")
    evaluate(x, positive, result := np.empty((3, 5000), "f"))
    np.testing.assert_allclose(result[:2], [np.logaddexp(0, x.astype(float)), special.expit(x)], rtol=1e-5)
    np.testing.assert_allclose(result[2], np.log(positive.astype(float)), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_process_whose_share_has_no_rows_adds_only_its_contexts_prior(sparse):
    results = []
    for likelihood in (TunedLikelihood, PlainLikelihood):
        module, block, noise = build(likelihood, Bbp())
        kept = ("negatives", "negative_rates", "kl_contexts", "context_kl", "n_pairs")
        empty = block._replace(**{name: part[:0] for name, part in block._asdict().items() if name not in kept})
        module._sparse, noise = sparse, Noise(noise.words[:0], noise.deviations[:0], noise.contexts)
        results.append(loss_and_gradients(module, empty._replace(n_pairs=0), noise))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("first", [0, -3, 2, 2**40])
def test_a_prefetch_changes_nothing_even_outside_the_array(first):
    @numba.njit
    def total(values, first):
        prefetch(values, first, 100)
        return values.sum()

    assert total(np.arange(5.0), first) == 10
