"""The loss and its gradients by hand, against the paper's equations written out pair by pair, and autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import stream_of
from models.cards import needs_cuda
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import logsigmoid, softplus

from socembed.models.bbp import Bbp, BbpPaper
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.pairs import NegativeSampler
from socembed.models.variational import BayesByBackprop, Noise, ScaleMixture, Settings, Step
from socembed.text.count_vectors import count_pairs

WORDS, DIM, WINDOW, NEGATIVES, DEVIATION_SD = 7, 5, 2, 6, 0.3
CELL_ROWS = np.array([[0.7, 0, -0.4], [0, 0.7, 0.1], [0.7, 0, 0.5]])
RNG = np.random.default_rng(0)
DOCUMENTS, CELLS = RNG.integers(0, WORDS, (6, 15)).tolist(), np.arange(6) % 3
PAIRS = [
    (word, cell, words[j])
    for words, cell in zip(DOCUMENTS, CELLS, strict=True)
    for i, word in enumerate(words)
    for j in range(max(0, i - WINDOW), min(len(words), i + WINDOW + 1))
    if j != i
]
CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])


def build(options):
    rng = np.random.default_rng(1)
    stream = stream_of(DOCUMENTS, WORDS)
    counts = count_pairs(stream, WINDOW, CELLS)
    blocks = options.blocks(counts, CELL_ROWS, stream.counts, NEGATIVES, rng)
    ones = np.ones((WORDS, DIM))
    deviations = Deviations(np.ones((WORDS, 4, DIM)), np.ones((WORDS, 4))) if blocks.with_deviations else None
    start = GaussianPosterior(ones, np.ones((4, DIM)), ones, ones, ones, deviations)
    settings = Settings(ScaleMixture(0.5, 1, 0.2), DEVIATION_SD, 0.05, 0)
    module = BayesByBackprop(start, blocks, settings)
    for name, parameter in module.named_parameters():
        parameter.data = torch.tensor(rng.normal(-2 * name.endswith("rho"), 0.5, parameter.shape)).float()
    sizes = (counts.n_rows, counts.n_rows, WORDS)
    return module, blocks, Noise(*(torch.tensor(rng.normal(size=(n, DIM))).float() for n in sizes))


def step(module, block, noise):
    draws = (noise.words[block.rows], noise.deviations[block.rows], noise.contexts)
    return Step(module, block, Noise(*(draw.to(module.device) for draw in draws))).loss_and_gradients()


def log_ratio(sample, mean, sd):
    prior = 0.5 * Normal(0, 1).log_prob(sample).exp() + 0.5 * Normal(0, 0.2).log_prob(sample).exp()
    return (Normal(mean, sd).log_prob(sample) - prior.log()).sum()


def free_energy(p, blocks, noise, options):
    """Equations 1 to 3, with the negatives' expectation in place of a sample of them."""
    has_deviations = isinstance(options, Bbp)
    noise_rates = torch.tensor(np.bincount(np.ravel(DOCUMENTS)) ** float(options.negative_power))
    noise_rates *= (NEGATIVES if options.negative_reduction == "sum" else 1) / noise_rates.sum()
    per_example = options.kl_batch_size / len(PAIRS)
    context_sd = softplus(p["context_rho"])
    contexts = p["context_mean"] + context_sd * noise.contexts
    total = 0
    for context in range(WORDS):
        weight = per_example * sum(pair[2] == context for pair in PAIRS) if options.kl == "example" else 1
        total += weight * log_ratio(contexts[context], p["context_mean"][context], context_sd[context])
    used = set()
    for row, (word, cell) in enumerate(sorted({pair[:2] for pair in PAIRS})):
        x = torch.tensor([1, *CELL_ROWS[cell]])
        mean = torch.tanh(p["weight"] @ torch.cat([p["word_mean"][word], x @ p["covariates"]]) + p["bias"])
        sd = softplus(p["word_rho"][word])
        vector = mean + sd * noise.words[row]
        seen = [pair[2] for pair in PAIRS if pair[:2] == (word, cell)]
        weight = len(seen) / sum(pair[0] == word for pair in PAIRS) if has_deviations else 1
        total += (per_example * len(seen) if options.kl == "example" else weight) * log_ratio(vector, mean, sd)
        if has_deviations:
            own = slice(4 * word, 4 * word + 4)
            spread = (x**2 @ softplus(p["deviation_rho"][own]) ** 2).sqrt()
            vector = vector + x @ p["deviation_mean"][own] + spread * noise.deviations[row]
            used |= {4 * word + j for j in range(4) if x[j] != 0}
        for context in seen:
            total -= logsigmoid(vector @ contexts[context]) + noise_rates @ logsigmoid(-contexts @ vector)
    for j in used:
        q = Normal(p["deviation_mean"][j], softplus(p["deviation_rho"][j]))
        total += kl_divergence(q, Normal(0, DEVIATION_SD)).sum()
    return total


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    "options",
    [BbpPaper(), Bbp(), BbpPaper(kl="example", negative_power=0)],
    ids=["bbp-paper", "bbp", "authors-code"],
)
def test_an_epochs_blocks_add_up_to_the_papers_objective_and_its_gradient(options, device):
    module, blocks, noise = build(options)
    exact = {name: value.detach().double().requires_grad_() for name, value in module.named_parameters()}
    expected = free_energy(exact, blocks, noise, options)
    expected.backward()

    module.to(device)
    total, gradients = 0, []
    for block in blocks.epoch(device=torch.device(device)):
        loss, found = step(module, block, noise)
        total += loss.item()
        gradients.append([gradient.values.cpu().double() for gradient in module.whole_gradients(found)])
    assert total == pytest.approx(expected.item(), rel=1e-5)
    for parameter, by_block in zip(exact.values(), zip(*gradients, strict=True), strict=True):
        torch.testing.assert_close(sum(by_block), parameter.grad, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("options", [BbpPaper(), Bbp()], ids=["bbp-paper", "bbp"])
def test_shards_add_up_to_the_same_objective_so_the_prior_counts_once(options):
    module, blocks, noise = build(options)
    total, rows = 0, []
    for rank in range(2):
        shard = list(replace(blocks, rng=np.random.default_rng(5), min_steps=3).epoch(rank, 2))
        rows.append(np.concatenate([block.rows for block in shard]).tolist())
        total += sum(step(module, block, noise)[0] for block in shard)
    assert sorted(rows[0] + rows[1]) == list(range(blocks.counts.n_rows))
    exact = {name: value.detach().double() for name, value in module.named_parameters()}
    assert total.item() == pytest.approx(free_energy(exact, blocks, noise, options).item(), rel=1e-5)


@pytest.mark.parametrize("device", ["meta", CUDA])
def test_a_step_on_a_device_asks_nothing_of_the_host(device):
    """A meta tensor has no values, so whatever would read one back fails. CUDA has a mode that does the same."""
    module, blocks, noise = build(Bbp())
    optimizer, block = module.to(device).configure_optimizers(), next(blocks.epoch(device=torch.device(device)))
    noise = Noise(*(draw.to(device) for draw in (*[noise.words[: len(block.rows)]] * 2, noise.contexts)))
    watch = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
    watch("error")
    try:
        gradients = Step(module, block, noise).loss_and_gradients()[1]
        optimizer.update(gradients)
    finally:
        watch("default")
    assert [gradient.values.device.type for gradient in gradients] == [device] * len(list(module.parameters()))


def test_the_posterior_has_the_networks_means():
    module, _, _ = build(Bbp())
    x = torch.tensor([1, *CELL_ROWS[2]]).float()
    inputs = torch.cat([module.word_mean, (x @ module.covariates).expand(WORDS, -1)], dim=1)
    expected = torch.tanh(inputs @ module.weight.T + module.bias) + x @ module.deviation_mean.view(WORDS, 4, DIM)
    np.testing.assert_allclose(module.posterior().means(CELL_ROWS[[2]], np.ones(1)), expected.detach(), atol=1e-5)


def test_the_papers_settings_are_the_defaults_of_bbp_paper():
    o = BbpPaper()
    assert (o.learning_rate, o.prior_weight, o.prior_sd_wide, o.prior_sd_narrow) == (0.05, 0.5, 1, 0.2)
    assert (o.negative_reduction, o.negative_power, o.subsample, o.kl) == ("mean", 1, None, "pass")


def test_shared_negatives_are_unbiased():
    sampler, rng = NegativeSampler.from_counts(1000 / np.arange(1, 41), 0.75, 6), np.random.default_rng(0)
    draws = np.array([np.bincount(*sampler.draw(8, rng), minlength=40) for _ in range(4000)])
    assert np.all(np.abs(draws.mean(0) - sampler.rates) < 4 * draws.std(0) / np.sqrt(4000))
