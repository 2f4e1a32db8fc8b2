"""`method="map"`, and the steps that all of the poster's methods share: label the pairs, and find the mode."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from socembed._compute.memory import memory_limit
from socembed.design.cells import Design, build_design
from socembed.design.documents import Documents
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError, check_between, counted, noted, warn
from socembed.formula.terms import Formula
from socembed.models.bilinear.budget import Cost, Size
from socembed.models.bilinear.chains import Plan
from socembed.models.bilinear.mode import Mode, find_mode
from socembed.models.bilinear.monitoring import predictive_log_likelihood
from socembed.models.bilinear.observations import Observations
from socembed.models.bilinear.pairs import LabelledPairs, add_negatives, aggregate
from socembed.models.bilinear.problem import Problem
from socembed.models.embedding import Embedding
from socembed.models.method import Method, Task, Trained
from socembed.models.posterior.diagnostics import Diagnostics
from socembed.models.posterior.linear import LinearPosterior
from socembed.text.stream import expected_pairs
from socembed.text.vocabulary import Vocabulary

TEXT_ONLY = ("deviation_sd", "subsample", "negative_power")
_GRADIENTS_FOR_MODE = 400


@dataclass(frozen=True)
class Run:
    """One fit, of a size that was found to be feasible."""

    task: Task
    words: Vocabulary
    own_contexts: Vocabulary | None
    design: Design
    size: Size
    plan: Plan
    rng: np.random.Generator

    @property
    def contexts(self) -> Vocabulary:
        return self.own_contexts or self.words

    def embedding(self, posterior: LinearPosterior, diagnostics: Diagnostics) -> Embedding:
        return Embedding(self.words, self.design, posterior, diagnostics, self.own_contexts)


@dataclass(frozen=True)
class Map(Method):
    """The poster's other methods start from the mode, and so extend this one. docs/posterior.md has their options."""

    name = "map"
    label = "maximum a posteriori estimate"
    cheaper = "fewer words"

    prior_sd: float | None = None
    deviation_sd: float | None = None
    subsample: float | None = 1e-4
    negative_power: float = 1.0
    holdout: float = 0.0
    max_hours: float = 1.0

    def __post_init__(self) -> None:
        self.check_positive("prior_sd", "deviation_sd", "subsample", unless=(None,))
        self.check_positive("negative_power", unless=(0,))
        self.check_positive("max_hours")
        if self.holdout != 0:
            check_between("holdout", self.holdout, 0, 1)

    def fit(self, documents: Documents, task: Task) -> Trained:
        stream, cells = documents.corpus.stream, documents.design.coarse_cells
        n_pairs = (1 + task.negatives) * expected_pairs(stream.counts, self.subsample, task.window)
        n_entries = int(np.minimum(n_pairs, len(cells.sizes) * stream.n_words).sum())
        size = Size(stream.n_words, stream.n_words, cells.matrix.shape[1] + 1, task.dim, n_entries)
        plan = self._checked_plan(size, task, "Use method='bbp', or lower max_vocab, dim or the number of levels.")
        rng = np.random.default_rng(task.seed)

        observed, _ = task.count(documents, self.subsample, rng)
        pairs = add_negatives(observed, stream.counts ** float(self.negative_power), task.negatives, rng)
        run = Run(task, documents.corpus.vocabulary, None, documents.design, size, plan, rng)
        return self._fit_labelled(run, pairs)

    def fit_pairs(self, observed: Observations, task: Task) -> Trained:
        words, contexts = observed.vocabularies
        rows = pd.Index(words.words).get_indexer(observed.words.to_numpy())
        columns = pd.Index(contexts.words).get_indexer(observed.contexts.to_numpy())
        pairs = aggregate(rows, columns, observed.y, (words.size, contexts.size))
        size = Size(words.size, contexts.size, 1, task.dim, len(pairs.trials))
        plan = self._checked_plan(size, task, f"Use {self.cheaper}, or lower dim.")
        one_cell = build_design(Formula.without_covariates(), pd.DataFrame(index=[0]))
        run = Run(task, words, contexts, one_cell, size, plan, np.random.default_rng(task.seed))
        return self._fit_labelled(run, pairs)

    def plan(self, size: Size) -> tuple[Plan, str]:
        """The draws to make, and the limit that forbids them, if any does."""
        return Plan(chains=1, warmup=0, kept=1, thin=1), ""

    def cost(self, size: Size) -> Cost:
        """What the method needs beyond finding the mode."""
        return Cost()

    def estimate(self, run: Run, problem: Problem) -> Trained:
        mode = self.find_mode(run, problem, until=90)
        notes = []
        if np.abs(mode.parameters.contexts).max() < 0.01 * problem.context_sd:
            notes = noted("The MAP estimate is zero: the prior outweighs so little data. Use method='gibbs'.")
        return Trained(run.embedding(LinearPosterior.point(*mode.parameters), mode.diagnostics()), notes=notes)

    def find_mode(self, run: Run, problem: Problem, until: float, rough: bool = False) -> Mode:
        run.task.progress.stage("Finding the mode", until)
        return find_mode(problem, run.rng, run.task.progress, rough)

    def _checked_plan(self, size: Size, task: Task, remedy: str) -> Plan:
        """Refuse a problem that is too large, before any work."""
        self.check_cpu(task.device)
        (plan, limit), own = self.plan(size), self.cost(size)
        draw_bytes = 4 * size.n_parameters * plan.chains * plan.kept
        gigabytes = (90.0 * size.n_entries + 250 * size.n_parameters + own.memory + draw_bytes) / 1e9
        hours = (_GRADIENTS_FOR_MODE * size.gradient_seconds + own.seconds) / 3600
        if gigabytes > memory_limit() / 1e9:
            limit = f"the machine has {memory_limit() / 1e9:,.1f} GB"
        elif hours > self.max_hours:
            limit = limit or f"max_hours={self.max_hours:g}"
        if limit:
            raise InputError(
                f"This problem is too large for method={self.name!r}: {size.n_parameters:,} parameters need about "
                f"{gigabytes:,.2f} GB of memory and {hours:,.2f} hours, and {limit}. {remedy}"
            )
        return plan

    def _fit_labelled(self, run: Run, pairs: LabelledPairs) -> Trained:
        held_out = None
        if self.holdout:
            pairs, held_out = pairs.split(self.holdout, run.rng)
            if min(len(pairs.trials), len(held_out.trials)) == 0:
                raise InputError(f"holdout={self.holdout} leaves no pair on one side of the split. Change it.")
        prior_sd = float(self.prior_sd or run.size.dim**-0.5)
        word_sd = np.full(run.size.n_columns, self.deviation_sd or prior_sd / 2, float)
        word_sd[0] = prior_sd
        problem = Problem(pairs, with_intercept(run.design.coarse_cells.matrix), word_sd, prior_sd, run.size.dim)
        for_covariates = f"; {word_sd[-1]:.3g} for covariates" if run.design.terms else ""

        trained = self.estimate(run, problem)
        embedding, lines = (
            trained.embedding,
            [("Prior", f"Gaussian, SD {prior_sd:.3g}{for_covariates}"), *trained.lines],
        )
        if held_out is not None:
            assert isinstance(embedding.posterior, LinearPosterior)
            value = predictive_log_likelihood(problem, embedding.posterior, held_out)
            of = counted(int(held_out.trials.sum()), "pair")
            embedding = replace(
                embedding, diagnostics=embedding.diagnostics.with_value("held-out log likelihood", of, value)
            )
            lines.append(("Held out", f"{of}, with log likelihood {value:.5f} per pair"))
        if embedding.diagnostics.problem:
            warn(embedding.diagnostics.problem)
        return replace(trained, embedding=embedding, lines=lines)
