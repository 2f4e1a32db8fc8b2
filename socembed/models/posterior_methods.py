"""What the methods for the poster's model share. docs/posterior.md has their options.

`Map` labels the pairs and finds the mode. `Sampling` adds draws that start from it, and `MarkovChains` adds chains.
"""

import math
import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from socembed._compute.files import PathLike
from socembed._compute.kernels import thread_map
from socembed._compute.large import memory_limit
from socembed.design.cells import Design, build_design
from socembed.design.documents import Documents
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError, Note, check_between, check_choice, check_count, counted, listing, noted, warn
from socembed.formula.terms import Formula
from socembed.models.bilinear import Parameters, Problem, Start, choose_anchors, find_mode
from socembed.models.diagnostics import Diagnostics, chain_diagnostics
from socembed.models.embedding import Embedding, LinearPosterior, cosine
from socembed.models.method import Method, Task, Trained
from socembed.models.pairs import LabelledPairs, Observations, add_negatives, aggregate
from socembed.text.stream import expected_pairs
from socembed.text.vocabulary import Vocabulary

TEXT_ONLY = ("deviation_sd", "subsample", "negative_power")
# Rough rates of one core, good to a factor of about three: enough to tell minutes from days.
MATRIX_FLOPS, _LOOP_FLOPS, _SECONDS_PER_ENTRY = 3e10, 5e9, 3e-8
_GRADIENTS_FOR_MODE = 400
_LIKELIHOOD_ENTRIES, _MONITORED_PAIRS, _MONITORED_COSINES, _PREDICTIVE_DRAWS = 50_000, 100, 20, 200
_FEWEST_DRAWS = 20
_INDEPENDENCE = (
    "The posterior treats word pairs as independent, and in text they are not, so intervals from its draws are too "
    "narrow. The default drift test does not: it takes its variance between clusters."
)


class Cost(NamedTuple):
    """What a method would need, known before it starts. `memory` is in bytes, beside the draws."""

    memory: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Size:
    """A problem's size. `n_entries` counts distinct (word, cell, context) triples."""

    n_words: int
    n_contexts: int
    n_columns: int
    dim: int
    n_entries: int

    @property
    def n_parameters(self) -> int:
        return (self.n_words * self.n_columns + self.n_contexts) * self.dim

    @property
    def gradient_seconds(self) -> float:
        per_entry = _SECONDS_PER_ENTRY + 6 * self.dim / _LOOP_FLOPS
        return self.n_entries * per_entry + 100 * self.n_parameters / _LOOP_FLOPS

    @property
    def blocks(self) -> Cost:
        """The cost of forming and factorising each word's and each context's block of the Hessian."""
        width = self.n_columns * self.dim
        flops = 4 * self.n_entries * self.dim**2 + self.n_words * width**3 + self.n_contexts * self.dim**3
        return Cost(24 * width**2, flops / MATRIX_FLOPS)


@dataclass(frozen=True)
class Plan:
    """Each chain discards `warmup` steps, then keeps every `thin`th until it has `kept`."""

    chains: int
    warmup: int
    kept: int
    thin: int

    @property
    def steps(self) -> int:
        return self.warmup + self.kept * self.thin

    def kept_after(self, steps: int) -> int:
        """Return how many draws a chain has kept after that many steps."""
        return max(steps - self.warmup, 0) // self.thin


@dataclass(frozen=True)
class Run:
    """One fit, of a size that was found to be feasible. Only word pairs have `separate_contexts`."""

    task: Task
    words: Vocabulary
    separate_contexts: Vocabulary | None
    design: Design
    size: Size
    plan: Plan
    rng: np.random.Generator

    @property
    def contexts(self) -> Vocabulary:
        return self.separate_contexts or self.words

    def embedding(self, posterior: LinearPosterior, diagnostics: Diagnostics) -> Embedding:
        return Embedding(self.words, self.design, posterior, diagnostics, self.separate_contexts)


@dataclass(frozen=True)
class Map(Method):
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
        stream = documents.corpus.stream
        cells = documents.design.coarse_cells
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
        """Return the draws to make, and the limit that forbids them, if any does."""
        return Plan(chains=1, warmup=0, kept=1, thin=1), ""

    def cost(self, size: Size) -> Cost:
        """Return what the method needs beyond finding the mode."""
        return Cost()

    def estimate(self, run: Run, problem: Problem) -> Trained:
        run.task.progress.stage("Finding the mode", 90)
        mode, diagnostics = find_mode(problem, run.rng, run.task.progress)
        notes = []
        if np.abs(mode.contexts).max() < 0.01 * problem.context_sd:
            text = "The MAP estimate is zero: the prior outweighs so little data. Use method='gibbs'."
            notes = noted(Note(text, quotes_user=False))
        return Trained(run.embedding(LinearPosterior.point(*mode), diagnostics), notes=notes)

    def _checked_plan(self, size: Size, task: Task, remedy: str) -> Plan:
        """Return the plan, or refuse a problem that is too large, before any work."""
        self.check_cpu(task.device)
        plan, limit = self.plan(size)
        cost = self.cost(size)
        draw_bytes = 4 * size.n_parameters * plan.chains * plan.kept
        gigabytes = (90.0 * size.n_entries + 250 * size.n_parameters + cost.memory + draw_bytes) / 1e9
        hours = (_GRADIENTS_FOR_MODE * size.gradient_seconds + cost.seconds) / 3600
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
        embedding = trained.embedding
        lines = [("Prior", f"Gaussian, SD {prior_sd:.3g}{for_covariates}"), *trained.lines]
        if held_out is not None:
            assert isinstance(embedding.posterior, LinearPosterior)
            value = predictive_log_likelihood(problem, embedding.posterior, held_out)
            of = counted(int(held_out.trials.sum()), "pair")
            row = pd.DataFrame({"quantity": ["held-out log likelihood"], "of": of, "value": value})
            table = pd.concat([embedding.diagnostics.table, row], ignore_index=True)
            embedding = replace(embedding, diagnostics=replace(embedding.diagnostics, table=table))
            lines.append(("Held out", f"{of}, with log likelihood {value:.5f} per pair"))
        if embedding.diagnostics.problem:
            warn(embedding.diagnostics.problem)
        return replace(trained, embedding=embedding, lines=lines)


def predictive_log_likelihood(problem: Problem, posterior: LinearPosterior, pairs: LabelledPairs) -> float:
    """Return the mean log probability of the observations in `pairs`, averaging probabilities over spaced draws."""
    other = replace(problem, pairs=pairs)
    chosen = range(0, posterior.n_draws, math.ceil(posterior.n_draws / _PREDICTIVE_DRAWS))
    chances = np.zeros(len(pairs.trials))
    for number in chosen:
        place = np.unravel_index(number, posterior.words.shape[:2])
        chances += special.expit(other.scores(Parameters(posterior.words[place], posterior.contexts[place])))
    return other.log_likelihood(special.logit((chances / len(chosen)).clip(1e-15, 1 - 1e-15)))


@dataclass(frozen=True)
class Sampling(Map):
    cheaper = "method='map'"

    draws: int = 1000
    identify: str = "align"
    max_draws_gb: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("draws", self.draws, 2)
        check_choice("identify", self.identify, ["align", "fix"])
        self.check_positive("max_draws_gb")

    def fit(self, documents: Documents, task: Task) -> Trained:
        trained = super().fit(documents, task)
        return replace(trained, notes=[*trained.notes, Note(_INDEPENDENCE, quotes_user=False)])

    @property
    def asked(self) -> Plan:
        return Plan(chains=1, warmup=0, kept=self.draws, thin=1)

    def plan(self, size: Size) -> tuple[Plan, str]:
        """Return the draws that were asked for, thinned to fit `max_draws_gb`."""
        asked = self.asked
        room = int(self.max_draws_gb / (4 * size.n_parameters / 1e9) / asked.chains)
        if room < min(_FEWEST_DRAWS, asked.kept):
            return asked, f"max_draws_gb={self.max_draws_gb:g} holds only {room} draws a chain"
        factor = math.ceil(asked.kept / room)
        return replace(asked, kept=asked.kept // factor, thin=asked.thin * factor), ""

    def start(self, run: Run, problem: Problem, until: float, rough: bool = False) -> tuple[Start, Diagnostics]:
        """Return where the draws start, and how the search for the mode went. That takes the bar `until` a percent."""
        run.task.progress.stage("Finding the mode", until)
        mode, diagnostics = find_mode(problem, run.rng, run.task.progress, rough)
        anchors = choose_anchors(problem, mode) if self.identify == "fix" else np.empty(0, int)
        run.task.progress.stage("Sampling", 97)
        return Start(mode, anchors), diagnostics

    def described(self, run: Run, start: Start, posterior: LinearPosterior, checks: Diagnostics, how: str) -> Trained:
        """Return the result, with the summary's line on `how` the draws were made."""
        if self.identify == "fix":
            how += f"; fixed at the MAP: the context vectors of {listing(run.contexts.words[i] for i in start.anchors)}"
        notes = []
        if run.plan.kept < self.draws:
            text = f"Kept {run.plan.kept:,} of {self.draws:,} draws, to stay within max_draws_gb={self.max_draws_gb:g}."
            notes = [Note(text, quotes_user=False)]
        return Trained(run.embedding(posterior, checks), lines=[("Draws", how)], notes=notes)


State = dict[str, Any]  # a chain's, in plain values and arrays; "values" has the flattened parameters


class Sampler(NamedTuple):
    """How a chain begins, and takes a step. With `begins_warm`, its warm-up is part of `begin`."""

    begin: Callable[[np.random.Generator], State]
    step: Callable[[State, np.random.Generator], State]
    begins_warm: bool = False
    in_threads: bool = False


@dataclass(frozen=True)
class MarkovChains(Sampling):
    chains: int = 2
    warmup: int = 300
    thin: int = 1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_counts("chains", "thin")
        check_count("warmup", self.warmup, 0)

    @property
    def asked(self) -> Plan:
        return Plan(self.chains, self.warmup, self.draws, self.thin)

    @abstractmethod
    def sampler(self, problem: Problem, start: Start) -> Sampler: ...

    def estimate(self, run: Run, problem: Problem) -> Trained:
        plan = run.plan
        start, _ = self.start(run, problem, until=40, rough=self.identify == "align")
        posterior, states = run_chains(self.sampler(problem, start), problem, run)
        divergences = sum(state.get("divergences", 0) for state in states)
        diagnostics = chain_diagnostics(_monitored(problem, posterior, run), divergences)
        how = f"{counted(plan.chains, 'chain')} of {counted(plan.kept, 'draw')}, after {plan.warmup:,} of warm-up"
        if plan.thin > 1:
            how += f", thinned by {plan.thin}"
        if self.identify == "align":
            posterior = posterior.aligned(*start.mode)
            how += "; aligned afterwards"
        return self.described(run, start, posterior, diagnostics, how)


def run_chains(sampler: Sampler, problem: Problem, run: Run) -> tuple[LinearPosterior, list[State]]:
    """Run the chains, or resume them from the checkpoint, and return their draws and each one's last state.

    Each chain has its own generator, so neither threads nor pauses change the draws. The chains advance in stretches
    of up to about a second, between which progress is reported and saved.
    """
    checkpoint = run.task.checkpoint
    plan = replace(run.plan, warmup=0) if sampler.begins_warm else run.plan
    shapes = [side.shape for side in problem.unflatten(problem.prior_precision)]
    sides = [np.empty((plan.chains, plan.kept, *shape), np.float32) for shape in shapes]  # words, and contexts
    generators = run.rng.spawn(plan.chains)
    abandoned = threading.Event()
    done = 0
    states: list[State] = []
    if (saved := checkpoint.state) is not None:
        done, states = saved["steps"], saved["states"]
        checkpoint.state = None
        for side, drawn in zip(sides, saved["draws"], strict=True):
            side[:, : drawn.shape[1]] = drawn
        for generator, position in zip(generators, saved["generators"], strict=True):
            generator.bit_generator.state = position

    def save() -> None:
        draws = [side[:, : plan.kept_after(done)] for side in sides]
        positions = [generator.bit_generator.state for generator in generators]
        checkpoint.save({"steps": done, "states": states, "draws": draws, "generators": positions})

    def advance(steps: range, chain: int) -> None:
        """Take one chain through `steps`, and store the draws that the plan keeps."""
        for step in steps:
            if abandoned.is_set():
                return
            states[chain] = sampler.step(states[chain], generators[chain])
            if (kept := plan.kept_after(step + 1)) > plan.kept_after(step):
                sides[0][chain, kept - 1], sides[1][chain, kept - 1] = problem.unflatten(states[chain]["values"])

    for generator in generators[len(states) :]:
        states.append(sampler.begin(generator))
        if checkpoint.due:
            save()
    stretch = 1
    threads = sampler.in_threads and plan.chains > 1
    with threadpool_limits(1 if threads else None, user_api="blas"):
        while done < plan.steps:
            start = time.monotonic()
            steps = range(done, min(done + stretch, plan.steps))
            work = partial(advance, steps)
            chains = range(plan.chains)
            list(thread_map(work, chains, on_exit=abandoned.set) if threads else map(work, chains))
            abandoned.clear()
            done = steps.stop
            if time.monotonic() - start < 0.5:
                stretch *= 2
            run.task.progress.advance(done / plan.steps)
            if checkpoint.due or (checkpoint.wanted and done == plan.steps):
                save()
    return LinearPosterior(sides[0], sides[1]), states


def _monitored(problem: Problem, posterior: LinearPosterior, run: Run) -> dict[tuple[str, str], np.ndarray]:
    """Return traces (chains, draws) that no rotation changes: the log likelihood, probabilities and cosines.

    A key names the quantity and what it is of.
    """
    pairs, counts = problem.pairs, problem.pairs.counts
    chosen = run.rng.random(len(pairs.trials)) < _LIKELIHOOD_ENTRIES / len(pairs.trials)
    part = replace(problem, pairs=pairs.with_counts(pairs.successes, pairs.trials * chosen))
    likelihoods = np.empty(posterior.words.shape[:2])
    for draw in np.ndindex(likelihoods.shape):
        scores = part.scores(Parameters(posterior.words[draw], posterior.contexts[draw]))
        likelihoods[draw] = part.log_likelihood(scores)
    traces = {("log likelihood", "all pairs" if chosen.all() else "a sample of pairs"): likelihoods}

    # Half of the pairs are chosen by their counts, since frequent words mix at another pace than rare ones.
    chances = pairs.trials / pairs.trials.sum() + 1 / len(pairs.trials)
    for entry in np.unique(run.rng.choice(len(chances), _MONITORED_PAIRS, p=chances / chances.sum())):
        row = pairs.entry_rows[entry]
        word, context = counts.word[row], counts.context[entry]
        vectors = problem.design[counts.cell[row]] @ posterior.words[:, :, word]
        scores = (vectors * posterior.contexts[:, :, context]).sum(axis=2)
        traces["co-occurrence", f"{run.words.words[word]}, {run.contexts.words[context]}"] = special.expit(scores)

    if problem.dim > 1 and counts.n_words > 2:
        for _ in range(_MONITORED_COSINES):
            pair = np.sort(run.rng.choice(counts.n_words, 2, replace=False))
            vectors = problem.design.mean(axis=0) @ (posterior.words[:, :, pair] - posterior.centres[:, :, None])
            names = ", ".join(str(run.words.words[word]) for word in pair)
            traces["cosine", names] = cosine(vectors[:, :, 0], vectors[:, :, 1])
    return traces
