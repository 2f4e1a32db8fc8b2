"""The poster's methods: `gibbs`, `hmc`, `laplace`, `mfvi` and `map`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.corpus.observations import Observations
from socembed.corpus.stream import expected_pairs
from socembed.corpus.vocabulary import Vocabulary
from socembed.design.hypotheses import with_intercept
from socembed.engines import laplace
from socembed.engines.bilinear.budget import Size, plan_draws, uses_full_hessian
from socembed.engines.bilinear.chains import Plan
from socembed.engines.bilinear.mode import Mode, find_mode
from socembed.engines.bilinear.monitoring import monitored, predictive_log_likelihood
from socembed.engines.bilinear.options import (
    DrawOptions,
    GibbsOptions,
    HmcOptions,
    LaplaceOptions,
    MapOptions,
    MeanFieldOptions,
)
from socembed.engines.bilinear.pairs import LabelledPairs, add_negatives, aggregate
from socembed.engines.bilinear.problem import Problem
from socembed.engines.bilinear.symmetry import Start, choose_anchors
from socembed.engines.counting import count_and_factorize
from socembed.engines.gibbs import sampler as gibbs
from socembed.errors import InputError, counted, listing, warn
from socembed.methods.task import Fitted, Task, require_cpu
from socembed.posterior.convergence import noisy_loss_diagnostics
from socembed.posterior.diagnostics import Diagnostics, chain_diagnostics, loss_diagnostics
from socembed.posterior.linear import LinearPosterior
from socembed.runtime.checkpoint import Checkpoint
from socembed.runtime.progress import Progress

_INDEPENDENCE = (
    "The posterior treats word pairs as independent, and in text they are not, so intervals from its draws are too "
    "narrow. The default drift test does not: it takes its variance between clusters."
)


@dataclass(frozen=True)
class Run:
    """One fit. `names` are the words and the contexts."""

    method: str
    options: MapOptions
    size: Size
    names: tuple[Sequence[Any], Sequence[Any]]
    device: str
    rng: np.random.Generator
    progress: Progress
    checkpoint: Checkpoint

    def plan(self, remedy: str) -> Plan:
        """Check the device and the size, before any work."""
        if not isinstance(self.options, MeanFieldOptions):
            require_cpu(self.method, self.device)
        return plan_draws(self.method, self.options, self.size, remedy)


def fit_text(method: str, task: Task, options: MapOptions) -> Fitted:
    stream, cells, words = task.corpus.stream, task.design.coarse_cells, task.corpus.vocabulary.words
    n_pairs = (1 + task.negatives) * expected_pairs(stream.counts, options.subsample, task.window)
    n_entries = np.minimum(n_pairs, len(cells.sizes) * len(words)).sum()
    size = Size(len(words), len(words), cells.matrix.shape[1] + 1, task.dim, int(n_entries))
    run = Run(
        method,
        options,
        size,
        (words, words),
        task.device,
        np.random.default_rng(task.seed),
        task.progress,
        task.checkpoint,
    )
    plan = run.plan("Use method='bbp', or lower max_vocab, dim or the number of levels.")

    observed, pmi = count_and_factorize(
        stream, cells.of_document, options.subsample, task.window, task.dim, run.rng, task.progress
    )
    pairs = add_negatives(observed, stream.counts ** float(options.negative_power), task.negatives, run.rng)
    fitted = _fit_labelled(run, plan, pairs, with_intercept(cells.matrix))
    notes = fitted.notes + [_INDEPENDENCE] * isinstance(options, DrawOptions)
    return replace(fitted, neutral_contexts=pmi.contexts, notes=notes)


def fit_observations(
    method: str,
    options: MapOptions,
    observed: Observations,
    words: Vocabulary,
    contexts: Vocabulary,
    *,
    dim: int,
    seed: int,
    device: str,
    progress: Progress,
    checkpoint: Checkpoint,
) -> Fitted:
    rows, columns = (
        pd.Index(words.words).get_indexer(observed.words),
        pd.Index(contexts.words).get_indexer(observed.contexts),
    )
    pairs = aggregate(rows, columns, observed.y, (words.size, contexts.size))
    size = Size(words.size, contexts.size, 1, dim, len(pairs.trials))
    run = Run(
        method, options, size, (words.words, contexts.words), device, np.random.default_rng(seed), progress, checkpoint
    )
    cheaper = {"hmc": "method='gibbs' or 'map'", "map": "fewer words"}.get(method, "method='map'")
    return _fit_labelled(run, run.plan(f"Use {cheaper}, or lower dim."), pairs, np.ones((1, 1)))


def _fit_labelled(run: Run, plan: Plan, pairs: LabelledPairs, design: np.ndarray) -> Fitted:
    options, held_out = run.options, None
    if options.holdout:
        pairs, held_out = pairs.split(options.holdout, run.rng)
        if min(len(pairs.trials), len(held_out.trials)) == 0:
            raise InputError(f"holdout={options.holdout} leaves no pair on one side of the split. Change it.")
    prior_sd = options.prior_sd or run.size.dim**-0.5
    word_sd = np.array([prior_sd, *[options.deviation_sd or prior_sd / 2] * (design.shape[1] - 1)], float)
    problem = Problem(pairs, design, word_sd, float(prior_sd), run.size.dim)
    lines = [("Prior", f"Gaussian, SD {prior_sd:.3g}" + f"; {word_sd[-1]:.3g} for covariates" * (len(word_sd) > 1))]

    run.progress.stage("Finding the mode", 40 if isinstance(options, GibbsOptions | MeanFieldOptions) else 90)
    only_a_start = isinstance(options, GibbsOptions) and options.identify == "align"
    mode = find_mode(problem, run.rng, run.progress, rough=only_a_start)
    if isinstance(options, DrawOptions):
        fitted = _draw(run, options, plan, problem, mode)
    else:
        fitted = Fitted(LinearPosterior.point(*mode.parameters), _mode_diagnostics(mode), np.empty((0, 0)))
        if np.abs(mode.parameters.contexts).max() < 0.01 * prior_sd:
            fitted.notes.append("The MAP estimate is zero: the prior outweighs so little data. Use method='gibbs'.")
            warn(fitted.notes[-1])
    diagnostics, lines = fitted.diagnostics, lines + fitted.lines
    if held_out is not None:
        assert isinstance(fitted.posterior, LinearPosterior)
        value, of = predictive_log_likelihood(problem, fitted.posterior, held_out), int(held_out.trials.sum())
        diagnostics = diagnostics.with_value("held-out log likelihood", counted(of, "pair"), value)
        lines.append(("Held out", f"{counted(of, 'pair')}, with log likelihood {value:.5f} per pair"))
    if diagnostics.problem:
        warn(diagnostics.problem)
    return replace(fitted, diagnostics=diagnostics, lines=lines)


def _draw(run: Run, options: DrawOptions, plan: Plan, problem: Problem, mode: Mode) -> Fitted:
    fixing = options.identify == "fix"
    start = Start(mode.parameters, choose_anchors(problem, mode.parameters) if fixing else np.empty(0, int))
    run.progress.stage("Sampling", 97)
    device, notes, how = "cpu", [], counted(plan.kept, "draw")
    if isinstance(options, GibbsOptions):
        posterior, divergences = _chains(run, plan, problem, start)
        diagnostics = chain_diagnostics(monitored(problem, posterior, run.names, run.rng), divergences)
        how = f"{counted(plan.chains, 'chain')} of {how}, after {plan.warmup:,} of warm-up"
        how += f", thinned by {plan.thin}" * (plan.thin > 1)
    elif isinstance(options, LaplaceOptions):
        full = uses_full_hessian(options, run.size)
        posterior = (laplace.sample_full if full else laplace.sample_blocks)(problem, start, plan.kept, run.rng)
        diagnostics = _mode_diagnostics(mode)
        how += " from the full Hessian" if full else " from a block approximation of the Hessian"
        if not full:
            notes.append(
                "The block approximation ignores how words and contexts covary, so it understates uncertainty."
            )
    else:
        from socembed.engines import mfvi
        from socembed.engines.hardware import find_hardware

        assert isinstance(options, MeanFieldOptions)
        where = find_hardware(run.device)
        settings: dict[str, Any] = {"epochs": options.epochs, "learning_rate": options.learning_rate, "hardware": where}
        posterior, losses = mfvi.sample(
            problem, start, plan.kept, **settings, rng=run.rng, progress=run.progress, checkpoint=run.checkpoint
        )
        diagnostics, device = noisy_loss_diagnostics(losses), str(where.device)
        how += " from independent Gaussians"
    if plan.kept < options.draws:
        notes.append(
            f"Kept {plan.kept:,} of {options.draws:,} draws, to stay within max_draws_gb={options.max_draws_gb:g}."
        )

    if fixing:
        how += f"; fixed at the MAP: the context vectors of {listing(run.names[1][i] for i in start.anchors)}"
    elif isinstance(options, GibbsOptions):  # the approximations never leave the MAP's rotation
        posterior, how = posterior.aligned(*mode.parameters), f"{how}; aligned afterwards"
    return Fitted(posterior, diagnostics, np.empty((0, 0)), device, [("Draws", how)], notes)


def _chains(run: Run, plan: Plan, problem: Problem, start: Start) -> tuple[LinearPosterior, int]:
    if isinstance(run.options, HmcOptions):
        from socembed.engines import hmc

        return hmc.sample(problem, start, plan, run.options.target_accept, run.rng, run.progress, run.checkpoint)
    return gibbs.sample(problem, start, plan, run.rng, run.progress, run.checkpoint), 0


def _mode_diagnostics(mode: Mode) -> Diagnostics:
    problem = "" if mode.converged else "The search for the MAP estimate did not converge. Lower dim or prior_sd."
    details = f"{counted(len(mode.losses), 'round')} of L-BFGS, scaled gradient {mode.gradient:.1g}"
    return loss_diagnostics(mode.losses, "round", details, problem)
