"""The poster's model with covariates, against autograd and against the sampler's own prior."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import stream_of
from scipy import special, stats

from socembed._compute.progress import Progress
from socembed.models import bilinear, laplace
from socembed.models.bilinear import Problem, Start, balance, choose_anchors, find_mode
from socembed.models.gibbs import Sweep, move_along_symmetry
from socembed.models.pairs import add_negatives
from socembed.text.count_vectors import count_pairs

DESIGN = np.array([[1, 0.7, 0], [1, 0, -0.5]])


def make_problem(length=6, seed=0):
    rng = np.random.default_rng(seed)
    observed = count_pairs(stream_of(rng.integers(0, 4, (2, length)).tolist(), 4), 1, np.arange(2))
    return Problem(add_negatives(observed, np.ones(4), 1, rng), DESIGN, np.array([1, 0.5, 0.5]), 0.8, 2)


def from_prior(problem, rng):
    return problem.unflatten(rng.normal(0, problem.prior_precision**-0.5))


def with_new_data(problem, parameters, rng):
    successes = rng.binomial(problem.pairs.trials.astype(int), special.expit(problem.scores(parameters)))
    return replace(problem, pairs=replace(problem.pairs, successes=successes.astype(float)))


def torch_loss(problem, values):
    words, contexts, counts = values[:24].reshape(4, 3, 2), values[24:].reshape(4, 2), problem.pairs.counts
    rows = problem.pairs.entry_rows
    vectors = torch.einsum("ep,epd->ed", torch.tensor(DESIGN[counts.cell[rows]]), words[counts.word[rows]])
    scores = (vectors * contexts[counts.context]).sum(1)
    likelihood = torch.distributions.Binomial(torch.tensor(problem.pairs.trials), logits=scores)
    prior = (words[:, 0] ** 2).sum() + (words[:, 1:] ** 2).sum() / 0.5**2 + (contexts**2).sum() / 0.8**2
    return prior / 2 - likelihood.log_prob(torch.tensor(problem.pairs.successes)).sum()


@pytest.fixture(scope="module")
def informed():
    """A problem with much data, and its MAP estimate."""
    rng, problem = np.random.default_rng(1), make_problem(4000)
    problem = with_new_data(problem, from_prior(problem, rng), rng)
    return problem, find_mode(problem, rng, Progress())[0]


def test_gradient_and_hessian_match_autograd(monkeypatch):
    monkeypatch.setattr(bilinear, "_BATCH_NUMBERS", 110)  # several batches, the last one short
    problem = make_problem(40)
    at = from_prior(problem, np.random.default_rng(0))
    values = torch.tensor(at.flatten())
    gradient = torch.autograd.functional.jacobian(lambda v: torch_loss(problem, v), values).numpy()
    hessian = torch.autograd.functional.hessian(lambda v: torch_loss(problem, v), values).numpy()
    loss, ours = problem.loss_and_gradient(at.flatten())
    assert ours == pytest.approx(gradient)
    rise = float(torch_loss(problem, values) - torch_loss(problem, values / 2))
    assert loss - problem.loss_and_gradient(at.flatten() / 2)[0] == pytest.approx(rise)
    assert laplace.hessian(problem, at) == pytest.approx(hessian)
    assert problem.conditional_sd(at) == pytest.approx(np.diag(hessian) ** -0.5)


@pytest.mark.parametrize("anchors", [[], [0, 2]])
def test_gibbs_passes_a_geweke_test(anchors):
    """Sweeps that alternate with fresh data must leave the prior as it is (Geweke 2004)."""
    rng, problem, finals = np.random.default_rng(0), make_problem(), []
    for _ in range(500):  # independent runs, so that the tests below need no allowance for autocorrelation
        state = from_prior(problem, rng)
        for _ in range(6):
            state = Sweep(with_new_data(problem, state, rng), np.array(anchors, int))(state, rng)
        finals.append(state.flatten() * np.sqrt(problem.prior_precision))
    finals = np.array(finals)
    words, contexts = finals[:, :24].reshape(-1, 4, 3, 2), finals[:, 24:]
    for part in (words[:, :, 0], words[:, :, 1:], contexts):
        squares = (part.reshape(len(finals), -1) ** 2).sum(axis=1)
        assert stats.kstest(squares, stats.chi2(part[0].size).cdf).pvalue > 0.001
    assert stats.kstest(finals.ravel(), "norm").pvalue > 0.001


def test_moves_along_the_symmetry_keep_the_likelihood_and_the_prior():
    rng, problem, moved = np.random.default_rng(0), make_problem(), []
    for _ in range(2000):
        before = after = from_prior(problem, rng)
        for _ in range(3):
            after = move_along_symmetry(problem, after, rng)
        moved.append([(side**2).sum() / 0.8**2 for side in (before.contexts, after.contexts)])
    assert problem.scores(after) == pytest.approx(problem.scores(before))
    assert problem.scores(balance(problem, after)) == pytest.approx(problem.scores(before))
    assert np.corrcoef(np.transpose(moved))[0, 1] < 0.9
    assert stats.kstest(np.array(moved)[:, 1], stats.chi2(8).cdf).pvalue > 0.001


def test_the_mode_is_a_minimum_whose_only_flat_direction_is_the_rotation(informed):
    problem, mode = informed
    assert np.abs(problem.loss_and_gradient(mode.flatten())[1] * problem.conditional_sd(mode)).max() < 0.01
    roots = np.linalg.eigvalsh(laplace.hessian(problem, mode))
    assert abs(roots[0]) < 0.01 < 0.5 < roots[1]


@pytest.mark.parametrize("kind", ["free", "fixed", "blocks"])
def test_laplace_draws_have_the_hessians_covariance(informed, kind):
    (problem, mode), n = informed, 20_000
    start = Start(mode, choose_anchors(problem, mode) if kind == "fixed" else np.empty(0, int))
    precision = laplace.hessian(problem, mode) * np.outer(start.free, start.free)
    if kind == "blocks":
        owner = np.repeat(np.arange(8), [6] * 4 + [2] * 4)
        precision *= owner[:, None] == owner
    roots, axes = np.linalg.eigh(precision)
    expected = (axes[:, roots > 0.01] / roots[roots > 0.01]) @ axes[:, roots > 0.01].T
    sample = laplace.sample_blocks if kind == "blocks" else laplace.sample_full
    drawn = sample(problem, start, n, np.random.default_rng(0))
    errors = np.hstack([drawn.words.reshape(n, -1), drawn.contexts.reshape(n, -1)]) - mode.flatten()
    sd = np.sqrt(np.diag(expected))
    assert (np.abs(errors.T @ errors / n - expected) <= 4.5 * np.sqrt(2 / n) * np.outer(sd, sd) + 1e-7).all()


def test_negatives_follow_their_chances_and_a_split_loses_nothing(monkeypatch):
    monkeypatch.setattr("socembed.models.pairs._DRAWS_AT_ONCE", 5000)
    rng = np.random.default_rng(0)
    observed = count_pairs(stream_of(rng.integers(0, 4, (2, 2000)).tolist(), 4), 1, np.arange(2))
    pairs = add_negatives(observed, np.array([1.0, 2, 3, 4]), 3, rng)
    ones, zeros = (pairs.matrix(n).toarray() for n in (pairs.successes, pairs.trials - pairs.successes))
    assert ones[ones > 0].tolist() == observed.count.tolist()
    assert zeros.sum(axis=1).tolist() == (3 * observed.row_totals).tolist()
    assert stats.chisquare(zeros.sum(axis=0), zeros.sum() * np.arange(1, 5) / 10).pvalue > 0.001
    rest, held = pairs.split(0.25, rng)
    assert (rest.successes + held.successes).tolist() == pairs.successes.tolist()
    assert stats.binomtest(int(held.trials.sum()), int(pairs.trials.sum()), 0.25).pvalue > 0.001
