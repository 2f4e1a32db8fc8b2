import numpy as np
import pytest
import torch
from scipy import optimize, special

from socembed._compute.progress import Progress
from socembed.models import bbp_deviations
from socembed.models.bbp_deviations import BASE_SCALE, ContextGeometry, solve_deviations
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.pairs import NegativeSampler
from socembed.models.variational import Blocks
from socembed.text.count_vectors import PairCounts, factorize

WORDS, DIM, CPU = 60, 10, torch.device("cpu")
DESIGN = np.column_stack([np.ones(2), np.eye(2) / np.sqrt(2)])


def as_counts(table):
    words, cells, contexts = table.shape
    word, cell = np.divmod(np.arange(words * cells), cells)
    context = np.tile(np.arange(contexts, dtype=np.int32), words * cells)
    return PairCounts(word, cell, np.arange(words * cells + 1) * contexts, context, table.ravel().astype("f"), words)


def simulate(true_deviations, pairs=3000):
    """Counts from the model, and a posterior that is right about everything but the deviations."""
    rng = np.random.default_rng(0)
    inputs, contexts = rng.normal(0, 0.4, (2, WORDS, DIM)).astype("f")
    contexts[:, -1] = -2  # with the words' last coordinate, an offset
    inputs[:, -1] = 2
    odds = np.exp((np.tanh(inputs)[:, None] + DESIGN @ true_deviations) @ contexts.T)
    table = rng.multinomial(pairs, odds / odds.sum(axis=2, keepdims=True))
    sampler = NegativeSampler.from_counts(np.ones(WORDS), 1, 6)
    blocks = Blocks(as_counts(table), DESIGN, sampler, np.ones(2 * WORDS), np.ones(WORDS), True, rng)
    deviations = Deviations(np.zeros((WORDS, 3, DIM), "f"), np.ones((WORDS, 3), "f"))
    return (GaussianPosterior(inputs, np.zeros((3, DIM), "f"), inputs, contexts, contexts, deviations), blocks, table)


def test_newton_steps_reach_the_optimum_that_scipy_finds(monkeypatch):
    monkeypatch.setattr(bbp_deviations, "_STEP_TOLERANCE", 1e-3)
    posterior, blocks, table = simulate(np.random.default_rng(1).normal(0, 0.3, (WORDS, 3, DIM)) * [[0], [1], [1]])
    geometry = ContextGeometry(posterior, blocks, CPU)
    monkeypatch.setattr(bbp_deviations, "ContextGeometry", lambda *_: geometry)
    assert solve_deviations(posterior, blocks, np.zeros(2, int), 0.2, CPU, Progress()) == 1

    contexts, counts = torch.tensor(posterior.context_mean).double(), torch.tensor(table[0]).double()
    base = torch.tensor(np.tanh(posterior.word_input[[0, 0]])).double()

    def likelihood(vectors):
        scores, softplus = vectors @ contexts.T, torch.nn.functional.softplus
        return (counts * softplus(-scores) + 3000 * 6 / WORDS * softplus(scores)).sum() / geometry.dispersion

    def objective(flat):
        values = torch.tensor(flat.reshape(3, DIM), requires_grad=True)
        shifts = torch.tensor(DESIGN) @ values
        penalty = (values / torch.tensor([[BASE_SCALE], [0.2], [0.2]])).square().sum() / 2
        loss = likelihood(base + shifts) + penalty
        return loss.item(), torch.autograd.grad(loss, values)[0].numpy().ravel()

    best = optimize.minimize(objective, np.zeros(3 * DIM), jac=True, method="BFGS").x.reshape(3, DIM)
    assert np.abs(best).max() > 0.1
    np.testing.assert_allclose(posterior.deviations.mean[0], best, atol=2e-3)


def test_scales_from_the_data_free_the_words_that_drift_and_shrink_the_rest():
    truth = np.zeros((WORDS, 3, DIM))
    truth[:4, 1:, :-1] = np.random.default_rng(1).normal(0, 0.4, (4, 2, DIM - 1))
    posterior, blocks, _ = simulate(truth)
    solve_deviations(posterior, blocks, np.zeros(2, int), None, CPU, Progress())
    found, true = ((DESIGN[1] - DESIGN[0]) @ values[:, :, :-1] for values in (posterior.deviations.mean, truth))
    assert (found[:4] * true[:4]).sum() / (true[:4] ** 2).sum() == pytest.approx(1, abs=0.2)
    unshrunk, blocks, _ = simulate(truth)
    solve_deviations(unshrunk, blocks, np.zeros(2, int), 0.4, CPU, Progress())
    noise = (DESIGN[1] - DESIGN[0]) @ unshrunk.deviations.mean[4:, :, :-1]
    assert (found[4:] ** 2).sum() < 0.5 * (noise**2).sum()


@pytest.mark.parametrize("dim", [5, 80])
def test_the_warm_start_matches_a_dense_svd(dim):
    rng = np.random.default_rng(0)
    topic = np.arange(WORDS) % 5
    table = rng.poisson(np.where(topic[:, None] == topic, 50, 5))
    table = table + table.T
    pmi = np.log(np.maximum(table * table.sum() / np.outer(table.sum(1), table.sum(0)), 1))
    left, values, right = np.linalg.svd(pmi)
    found = factorize(as_counts(table[:, None, :]), dim, rng)
    np.testing.assert_allclose(found.words @ found.contexts.T, left[:, :dim] * values[:dim] @ right[:dim], atol=1e-3)


def test_a_large_vocabulary_and_absent_levels_still_give_the_optimum(monkeypatch):
    """Samples of negatives are smaller than this vocabulary, and each word is solved on the columns that it uses."""
    monkeypatch.setattr(bbp_deviations, "_STEP_TOLERANCE", 1e-3)
    rng, n, design = np.random.default_rng(0), 6000, np.column_stack([np.ones(4), np.eye(4)])
    inputs, contexts = rng.normal(0, 0.4, (2, n, DIM)).astype("f")
    contexts[:, -1], inputs[:, -1] = -2, 2
    word, cell = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 2, 3, 1, 3, 2])
    pairs = np.array([50_000, 100, 5000, 1000, 200, 300])
    odds = np.exp((np.tanh(inputs[word]) + rng.normal(0, 0.3, (6, DIM))) @ contexts.T)
    table = rng.multinomial(pairs, odds / odds.sum(axis=1, keepdims=True))
    counts = PairCounts(word, cell, np.arange(7) * n, np.tile(np.arange(n, dtype="i"), 6), table.ravel().astype("f"), n)
    blocks = Blocks(counts, design, NegativeSampler.from_counts(np.ones(n), 1, 6), np.ones(6), np.ones(n), True, rng)
    deviations = Deviations(np.zeros((n, 5, DIM), "f"), np.ones((n, 5), "f"))
    posterior = GaussianPosterior(inputs, np.zeros((5, DIM), "f"), inputs, contexts, contexts, deviations)
    geometry = ContextGeometry(posterior, blocks, CPU)
    monkeypatch.setattr(bbp_deviations, "ContextGeometry", lambda *_: geometry)
    solve_deviations(posterior, blocks, np.zeros(4, int), 0.2, CPU, Progress())

    def objective(flat):
        values, precision = flat.reshape(3, 5, DIM), np.array([BASE_SCALE, *[0.2] * 4])[:, None] ** -2
        scores = (np.tanh(inputs[word]) + np.einsum("rj,rjd->rd", design[cell], values[word])) @ contexts.T
        negatives, chances = pairs[:, None] * 6 / n, special.expit(scores)
        loss = (table * np.logaddexp(0, -scores) + negatives * np.logaddexp(0, scores)).sum() / geometry.dispersion
        by_row = (table * (chances - 1) + negatives * chances) @ contexts / geometry.dispersion
        gradient = np.einsum("rw,rj,rd->wjd", np.eye(3)[word], design[cell], by_row) + precision * values
        return loss + (precision * values**2).sum() / 2, gradient.ravel()

    best = optimize.minimize(objective, np.zeros(15 * DIM), jac=True, method="BFGS")
    # A tenth of what a draw from the posterior loses, which is half a unit per coordinate of the six rows.
    assert objective(deviations.mean[:3].ravel())[0] - best.fun < 0.1 * 0.5 * 6 * DIM
    absent = ([0, 1, 1, 2], [2, 1, 3, 4])
    assert not deviations.mean[absent].any()
    np.testing.assert_allclose(deviations.sd[absent], 0.2)
    assert (deviations.sd[word, cell + 1] < 0.19).all()
