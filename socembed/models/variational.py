"""Bayes-by-Backprop: the blocks of word pairs, the variational objective with its gradient, and Adagrad.

`bbp` and `mfvi` share this, on every device. A name that begins with `for_` is the loss's gradient for what follows.
It is worked out by hand, a few hundred rows at a time, since autograd would make dozens of passes over tables that do
not fit in the cache. The tests hold it to the paper's equations, differentiated by autograd.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from socembed._compute.kernels import kernel, one_ahead
from socembed.errors import InputError
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.pairs import NegativeSampler, as_matrix, design_by_word
from socembed.models.tensors import CPU, SparseMatrix, map_parts, softplus_and_slope, to_device, to_numpy
from socembed.models.trainer import Trainable
from socembed.text.count_vectors import PairCounts

_LEAST_ROOT = 1e-10  # of Adagrad's sums, as in torch
_MAX_ROWS = 16_384
_MIN_NEGATIVES, _SCORES_PER_EPOCH = 256, 50_000_000
_PART_COST, _ROW_COST = 2**18, 50  # in word pairs; each six negatives of a row cost about one more


class RowPart(NamedTuple):
    """A run of a block's rows. No word is in two parts, so no two of them have a gradient for the same vector."""

    span: slice  # its place in the block
    words: Tensor  # distinct
    word_of_row: Tensor  # each row's place among `words`
    cells: Tensor
    kl_weights: Tensor
    totals: Tensor  # each row's number of pairs
    pairs: SparseMatrix  # (rows, contexts), of counts
    failures: Tensor | None
    deviations: Tensor  # the lines of the table of deviations that these rows use
    design: SparseMatrix  # (rows, deviations)
    design_transposed: SparseMatrix
    deviation_kl_weights: Tensor


class ContextPart(NamedTuple):
    """A run of the context words."""

    span: slice
    pairs: SparseMatrix  # (contexts, the block's rows); its values are the pairs' numbers in the block
    kl_contexts: Tensor  # those whose KL term is in this block, counted from the start of the run
    kl_weights: Tensor


class Block(NamedTuple):
    """One step's data: ascending `rows` of the counts, and the negatives that they share."""

    rows: np.ndarray
    row_parts: list[RowPart]
    context_parts: list[ContextPart]
    negatives: Tensor
    negative_rates: Tensor


@dataclass(frozen=True)
class Blocks:
    """Cuts the rows of the counts into blocks, whose losses add up to the whole objective.

    `row_kl` (rows,) and `context_kl` (contexts,) say how often each KL term counts. With `failures` (entries,), the
    counts are binomial trials of which so many had y = 0.
    """

    counts: PairCounts
    design: np.ndarray
    sampler: NegativeSampler
    row_kl: np.ndarray
    context_kl: np.ndarray
    with_deviations: bool
    rng: np.random.Generator
    min_steps: int = 16
    failures: np.ndarray | None = None

    def __len__(self) -> int:
        return min(self.counts.n_rows, max(self.min_steps, math.ceil(self.counts.n_rows / _MAX_ROWS)))

    @property
    def n_negatives(self) -> int:
        """The number in each block. With few rows a word meets few sets of negatives, so each set is larger."""
        return min(max(_MIN_NEGATIVES, _SCORES_PER_EPOCH // self.counts.n_rows), len(self.sampler.rates))

    @cached_property
    def pairs(self) -> sparse.csr_array:
        """The counts, (rows, contexts)."""
        return as_matrix(self.counts, self.counts.count, len(self.context_kl))

    @cached_property
    def deviation_uses(self) -> np.ndarray:
        """How many rows use each deviation, (words, columns)."""
        return self.counts.by_word(np.ones(self.counts.n_rows), self.design != 0)

    @cached_property
    def _deviation_design(self) -> sparse.csr_array:
        """The design (rows, deviations), which has no entries in a model without deviations."""
        by_row = sparse.csr_array(self.design * self.with_deviations, dtype=np.float32)[self.counts.cell]
        return design_by_word(by_row, self.counts.word, self.counts.n_words)

    def epoch(self, rank: int = 0, world_size: int = 1, device: torch.device = CPU) -> Iterator[Block]:
        """Yield one process's share of each block of an epoch. All processes draw the same blocks.

        The counts stay on the host. A thread prepares the next block, and sends it to the device.
        """
        all_rows = np.array_split(self.rng.permutation(self.counts.n_rows), len(self))
        all_contexts = np.array_split(self.rng.permutation(len(self.context_kl)), len(self))
        all_negatives = [self.sampler.draw(self.n_negatives, self.rng) for _ in all_rows]

        def prepare(step: int) -> Block:
            rows = np.sort(all_rows[step][rank::world_size])
            pairs = self.pairs[rows]
            row_parts = [self._row_part(rows, pairs, span, device) for span in self._row_spans(rows, pairs, device)]
            context_parts = self._context_parts(pairs, all_contexts[step][rank::world_size], device)
            return Block(rows, row_parts, context_parts, *(to_device(array, device) for array in all_negatives[step]))

        for _, block in one_ahead(prepare, range(len(self))):
            yield block

    def _row_spans(self, rows: np.ndarray, pairs: sparse.csr_array, device: torch.device) -> list[slice]:
        """Return runs of the `rows` of about equal cost, each of which begins at a word's first row."""
        firsts = np.flatnonzero(np.diff(self.counts.word[rows], prepend=-1))
        return _spans(firsts, pairs.indptr[firsts] + firsts * (_ROW_COST + self.n_negatives // 6), len(rows), device)

    def _row_part(self, block_rows: np.ndarray, pairs: sparse.csr_array, span: slice, device: torch.device) -> RowPart:
        counts = self.counts
        rows = block_rows[span]
        words, word_of_row = np.unique(counts.word[rows], return_inverse=True)
        failures = None
        if self.failures is not None:
            failures = to_device(as_matrix(counts, self.failures, pairs.shape[1])[rows].data, device)
        whole = self._deviation_design[rows]
        deviations, columns, uses = np.unique(whole.indices, return_inverse=True, return_counts=True)
        design = sparse.csr_array((whole.data, columns, whole.indptr), (len(rows), len(deviations)))
        return RowPart(
            span,
            words=to_device(words.astype(np.int64), device),
            word_of_row=to_device(word_of_row, device),
            cells=to_device(counts.cell[rows].astype(np.int64), device),
            kl_weights=to_device(self.row_kl[rows], device),
            totals=to_device(counts.row_totals[rows], device),
            pairs=SparseMatrix.of(pairs, device, span),
            failures=failures,
            deviations=to_device(deviations.astype(np.int64), device),
            design=SparseMatrix.of(design, device),
            design_transposed=SparseMatrix.of(design.T.tocsr(), device),
            deviation_kl_weights=to_device(uses / self.deviation_uses.ravel()[deviations], device),
        )

    def _context_parts(self, pairs: sparse.csr_array, with_kl: np.ndarray, device: torch.device) -> list[ContextPart]:
        numbers = np.arange(pairs.nnz, dtype=pairs.indices.dtype)
        by_context = sparse.csr_array((numbers, pairs.indices, pairs.indptr), pairs.shape).T.tocsr()
        contexts = np.arange(len(self.context_kl))
        parts = []
        for span in _spans(contexts, by_context.indptr[:-1] + contexts * _ROW_COST, len(contexts), device):
            chosen = with_kl[(span.start <= with_kl) & (with_kl < span.stop)]
            kl_terms = (to_device(chosen - span.start, device), to_device(self.context_kl[chosen], device))
            parts.append(ContextPart(span, SparseMatrix.of(by_context, device, span), *kl_terms))
        return parts


def _spans(starts: np.ndarray, cost_before: np.ndarray, length: int, device: torch.device) -> list[slice]:
    """Return runs that cover `length` items and begin at some of the `starts`: one on a GPU, and many on the CPU.

    They do not depend on the number of threads, so neither does the result.
    """
    chosen = starts[np.flatnonzero(np.diff(cost_before // _PART_COST, prepend=-1))].tolist()
    return [slice(*ends) for ends in itertools.pairwise([*(chosen if device.type == "cpu" else chosen[:1]), length])]


@dataclass(frozen=True)
class ScaleMixture:
    """The prior weight N(0, wide^2) + (1 - weight) N(0, narrow^2) on each coordinate (Eq. 2 of Han et al.)."""

    weight: float
    wide: float
    narrow: float

    @property
    def precision(self) -> float:
        return self.weight / self.wide**2 + (1 - self.weight) / self.narrow**2

    def kl(self, sample: Tensor, sd: Tensor, noise: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the rows' weighted sum of log q - log p, and its gradients for `sample` and, given that, for `sd`.

        This is the one-draw estimate of the KL (Eq. 3), at `sample` = mean + `sd` * `noise`, each (rows, dim).
        """
        # log p is the wide component's log density, plus the softplus of the log odds for the narrow one.
        gap = self.narrow**-2 - self.wide**-2
        log_wide = math.log(self.weight / self.wide)
        squares = sample.square()
        odds = squares.mul(-gap / 2).add_(math.log((1 - self.weight) / self.narrow) - log_wide)
        log_p, narrow_chance = softplus_and_slope(odds)
        log_p.sub_(squares, alpha=self.wide**-2 / 2).add_(log_wide)
        log_q = sd.log().neg_().addcmul_(noise, noise, value=-0.5)
        for_sample = narrow_chance.mul_(gap).add_(self.wide**-2).mul_(sample).mul_(weights[:, None])
        return weights @ log_q.sub_(log_p).sum(1), for_sample, -weights[:, None] / sd


@dataclass(frozen=True)
class Settings:
    """Without `network`, a word's mean is its parameter itself. Training leaves `fixed_contexts` as they are."""

    prior: ScaleMixture
    deviation_sd: float
    learning_rate: float
    seed: int
    network: bool = True
    fixed_contexts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


class Noise(NamedTuple):
    """Standard normal draws for one step: a line per row of the block, or per context word."""

    words: Tensor
    deviations: Tensor
    contexts: Tensor


class Gradient(NamedTuple):
    """The gradient for some distinct lines of a parameter."""

    parameter: Tensor
    lines: Tensor | slice
    values: Tensor


class Adagrad(torch.optim.Optimizer):
    """Steps only on the lines that have a gradient. On the CPU that is one pass, where torch's makes a dozen."""

    def __init__(self, groups: list[dict[str, Any]], rate: float) -> None:
        super().__init__(groups, {"lr": rate})
        for parameter in (parameter for group in groups for parameter in group["params"]):
            self.state[parameter]["sum"] = to_device(np.zeros(parameter.shape, np.float32), parameter.device)

    def update(self, gradients: list[Gradient]) -> None:
        rates = {parameter: group["lr"] for group in self.param_groups for parameter in group["params"]}

        def step(gradient: Gradient) -> None:
            parameter, lines, values = gradient
            sums = self.state[parameter]["sum"]
            if parameter.is_cpu:
                tables = (to_numpy(table).reshape(len(table), -1) for table in (parameter, sums, values))
                numbers = np.arange(*lines.indices(len(sums))) if isinstance(lines, slice) else to_numpy(lines)
                _adagrad(*tables, numbers, np.float32(rates[parameter]))
            else:
                sums[lines] += values**2
                parameter[lines] -= rates[parameter] * values / (sums[lines].sqrt() + _LEAST_ROOT)

        list(map_parts(step, gradients, gradients[0].values.device))


@kernel
def _adagrad(parameter: np.ndarray, sums: np.ndarray, gradient: np.ndarray, lines: np.ndarray, rate: float) -> None:
    """Take an Adagrad step in place on some `lines` of a parameter. `sums` accumulates the squared gradients."""
    for i, line in enumerate(lines):
        for d in range(gradient.shape[1]):
            sums[line, d] += gradient[i, d] ** 2
            parameter[line, d] -= rate * gradient[i, d] / (np.sqrt(sums[line, d]) + np.float32(_LEAST_ROOT))


class BayesByBackprop(Trainable):
    """A word's mean in a cell is tanh(W [word vector; covariate vector] + b), plus any deviations.

    In the paper's symbols, `word_mean` is mu_v, `design @ covariates` is mu_x, `weight` and `bias` are psi,
    and each `*_rho` gives a standard deviation through softplus. The network begins as tanh of the sum.
    """

    design: Tensor

    def __init__(self, start: GaussianPosterior, blocks: Blocks, settings: Settings) -> None:
        super().__init__(blocks)
        dim = start.word_input.shape[1]
        self.automatic_optimization = False
        self.settings = settings
        self.register_buffer("design", to_device(blocks.design, CPU), persistent=False)
        self.word_mean = _parameter(start.word_input)
        self.word_rho = _rho(start.word_sd)
        self.context_mean = _parameter(start.context_mean)
        self.context_rho = _rho(start.context_sd)
        self.covariates = _parameter(start.covariate_input)
        self.weight = _parameter(np.tile(np.eye(dim), 2))
        self.bias = _parameter(np.zeros(dim))
        if start.deviations is not None:
            self.deviation_mean = _parameter(start.deviations.mean.reshape(-1, dim))
            self.deviation_rho = _rho(start.deviations.sd.reshape(-1, 1))

    def epoch(self) -> Iterator[Block]:
        # The noise is seeded by the epoch, so that a resumed fit draws the same numbers.
        self._noise_rng = np.random.default_rng([self.settings.seed, len(self.epoch_losses), self.global_rank])
        self._generator = torch.Generator(self.device).manual_seed(int(self._noise_rng.integers(2**63)))
        self._pool = torch.empty(0)
        return self.batches.epoch(self.global_rank, self.trainer.world_size, self.device)

    def _noise(self, block: Block) -> Noise:
        """Return a step's draws, cut from a pool at a random place: drawing them afresh takes a tenth of a step.

        Within a step they are independent, so its gradient is unbiased.
        """
        sizes = [len(block.rows), len(block.rows) * self.batches.with_deviations, len(self.context_mean)]
        size = sum(sizes) * len(self.bias)
        if len(self._pool) < 2 * size:
            length = 2 * size + 2**16
            self._pool = torch.randn(length, generator=self._generator, device=self.device, dtype=torch.float32)
        start = int(self._noise_rng.integers(len(self._pool) - size))
        return Noise(*self._pool[start : start + size].view(sum(sizes), -1).split(sizes))

    def transfer_batch_to_device(self, batch: Block, *_: Any, **__: Any) -> Block:
        return batch  # it is there already, and Lightning's search of it would take a twentieth of a step

    def on_train_start(self) -> None:
        identity = (self.settings.seed, self.batches.counts.row_totals.sum().item(), len(self.epoch_losses))
        if not self.trainer.strategy.reduce_boolean_decision(self.trainer.strategy.broadcast(identity) == identity):
            raise InputError("The processes differ in their data, seed or checkpoint. Give every node the same.")

    def training_step(self, block: Block) -> None:
        loss, gradients = Step(self, block, self._noise(block)).loss_and_gradients()
        if self.trainer.world_size > 1:  # the objective is the sum of the processes' shares
            gradients = self.whole_gradients(gradients)
            for gradient in gradients:
                torch.distributed.all_reduce(gradient.values)
        self.optimizer.update(gradients)
        self.step_losses.append(loss)

    def whole_gradients(self, gradients: list[Gradient]) -> list[Gradient]:
        """Return the same gradients as one for each parameter, in order, with zeros on the other lines."""
        whole: dict[Tensor, Tensor] = {parameter: torch.zeros_like(parameter) for parameter in self.parameters()}
        for parameter, lines, values in gradients:
            whole[parameter][lines] = values
        return [Gradient(parameter, slice(None), values) for parameter, values in whole.items()]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate = self.settings.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": [self.word_mean, self.word_rho, self.context_mean, self.context_rho]},
            # Adagrad's first steps move every entry by the full rate, and each output sums `dim` weights.
            {"params": [self.weight], "lr": rate / len(self.bias)},
            {"params": [self.bias, self.covariates], "lr": rate / 5},
        ]
        if self.batches.with_deviations:
            groups.append({"params": [self.deviation_mean, self.deviation_rho], "lr": rate / 5})
        self.optimizer = Adagrad(groups, rate)
        return self.optimizer

    def posterior(self) -> GaussianPosterior:
        """Return the fitted posterior as NumPy arrays, with the network's affine layer applied."""
        word_weight, covariate_weight = self.weight.chunk(2, dim=1)
        deviations = None
        if self.batches.with_deviations:
            sd = to_numpy(_softplus(self.deviation_rho)).reshape(len(self.word_mean), -1)
            deviations = Deviations(to_numpy(self.deviation_mean).reshape(*sd.shape, -1), sd)
        word_input = to_numpy(self.word_mean @ word_weight.T + self.bias)
        covariate_input = to_numpy(self.covariates @ covariate_weight.T)
        contexts = (to_numpy(self.context_mean), to_numpy(_softplus(self.context_rho)))
        return GaussianPosterior(word_input, covariate_input, to_numpy(_softplus(self.word_rho)), *contexts, deviations)


def _parameter(values: np.ndarray) -> nn.Parameter:
    return nn.Parameter(to_device(values, CPU))


def _rho(sd: np.ndarray) -> nn.Parameter:
    """Return the parameter whose softplus is `sd`."""
    return _parameter(np.log(np.expm1(sd)))


def _softplus(rho: Tensor) -> Tensor:
    return rho.exp().log1p()


class Step:
    """A block's share of the negative variational lower bound (Eq. 3 of Han et al.), at one posterior draw."""

    @torch.no_grad()
    def __init__(self, model: BayesByBackprop, block: Block, noise: Noise) -> None:
        self.model, self.block, self.noise = model, block, noise
        self.word_weight, self.covariate_weight = model.weight.chunk(2, dim=1)
        self.covariate_vectors = model.design @ model.covariates
        self.shifts = self.covariate_vectors @ self.covariate_weight.T + model.bias  # each cell's input to the tanh
        # The parts fill these in: the draws of the contexts, and of the rows' vectors.
        self.context_sd = torch.empty_like(noise.contexts)
        self.contexts = torch.empty_like(noise.contexts)
        self.vectors = torch.empty_like(noise.words)

    @torch.no_grad()
    def loss_and_gradients(self) -> tuple[Tensor, list[Gradient]]:
        """Return the loss, and its gradients for the lines of the parameters that the block uses."""
        model, block = self.model, self.block
        list(map_parts(self._draw_contexts, block.context_parts, model.device))
        self.negatives = self.contexts.index_select(0, block.negatives)

        loss = self.shifts.new_zeros(())
        gradients: list[Gradient] = []
        slopes = [loss.new_empty(0)]
        for_weight, for_shifts, for_negatives = map(torch.zeros_like, (self.word_weight, self.shifts, self.negatives))
        for part_gradients, part_slopes, shares in map_parts(self._rows, block.row_parts, model.device):
            gradients += part_gradients
            slopes.append(part_slopes)
            for total, share in zip((loss, for_weight, for_shifts, for_negatives), shares, strict=True):
                total += share

        self.slopes = torch.cat(slopes)
        self.for_contexts = torch.zeros_like(self.contexts).index_add_(0, block.negatives, for_negatives)
        for kl, part_gradients in map_parts(self._back_to_contexts, block.context_parts, model.device):
            loss += kl
            gradients += part_gradients

        if model.settings.network:
            gradients += [
                Gradient(model.weight, slice(None), torch.hstack([for_weight, for_shifts.T @ self.covariate_vectors])),
                Gradient(model.bias, slice(None), for_shifts.sum(0)),
                Gradient(model.covariates, slice(None), model.design.T @ for_shifts @ self.covariate_weight),
            ]
        return loss, gradients

    def _draw_contexts(self, part: ContextPart) -> None:
        span = part.span
        self.context_sd[span] = sd = _softplus(self.model.context_rho[span])
        torch.addcmul(self.model.context_mean[span], sd, self.noise.contexts[span], out=self.contexts[span])

    def _back_to_contexts(self, part: ContextPart) -> tuple[Tensor, list[Gradient]]:
        """Return some contexts' share of the KL, and the gradients for their means and rho."""
        model, span = self.model, part.span
        noise = self.noise.contexts[span]
        chosen = (
            table.index_select(0, part.kl_contexts) for table in (self.contexts[span], self.context_sd[span], noise)
        )
        kl, kl_for_sample, kl_for_sd = model.settings.prior.kl(*chosen, part.kl_weights)  # type: ignore[call-arg]

        for_mean = self.for_contexts[span]
        for_mean += part.pairs.with_values(self.slopes.index_select(0, part.pairs.values)) @ self.vectors
        for_mean.index_add_(0, part.kl_contexts, kl_for_sample)
        for_rho = (for_mean * noise).index_add_(0, part.kl_contexts, kl_for_sd).mul_(model.context_rho[span].sigmoid())
        for context in model.settings.fixed_contexts.tolist():
            if span.start <= context < span.stop:
                for_mean[context - span.start] = for_rho[context - span.start] = 0
        return kl, [Gradient(model.context_mean, span, for_mean), Gradient(model.context_rho, span, for_rho)]

    def _rows(self, part: RowPart) -> tuple[list[Gradient], Tensor, tuple[Tensor, ...]]:
        """Return the gradients for some rows' words and deviations, their pairs' slopes, and their shares of four sums.

        The sums are the loss, and the gradients for the words' weights, the cells' shifts and the negatives.
        """
        model, network = self.model, self.model.settings.network
        inputs = model.word_mean.index_select(0, part.words)
        means = (inputs @ self.word_weight.T if network else inputs).index_select(0, part.word_of_row)
        if network:
            means += self.shifts.index_select(0, part.cells)
            means.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, in half the time
        rho = model.word_rho.index_select(0, part.words)
        sd = _softplus(rho).index_select(0, part.word_of_row)
        noise = self.noise.words[part.span]
        vectors = torch.addcmul(means, sd, noise, out=self.vectors[part.span])
        kl, for_sample, for_sd = model.settings.prior.kl(vectors, sd, noise, part.kl_weights)

        deviations = _DeviationDraw(model, part, self.noise) if model.batches.with_deviations else None
        if deviations:
            vectors += deviations.sample
        loss, for_vectors, slopes, for_negatives = self._likelihood(part, vectors)
        gradients: list[Gradient] = []
        if deviations:
            deviation_kl, gradients = deviations.kl_and_gradients(for_vectors)
            kl += deviation_kl

        for_sample += for_vectors
        for_sd.addcmul_(for_sample, noise)
        for_rho = torch.zeros_like(rho).index_add_(0, part.word_of_row, for_sd).mul_(rho.sigmoid_())
        if network:
            for_sample.addcmul_(for_sample, means.square_(), value=-1)  # the slope of tanh is 1 - tanh^2
        for_shifts = torch.zeros_like(self.shifts).index_add_(0, part.cells, for_sample)
        by_word = torch.zeros_like(inputs).index_add_(0, part.word_of_row, for_sample)
        for_mean = by_word @ self.word_weight if network else by_word
        gradients += [Gradient(model.word_mean, part.words, for_mean), Gradient(model.word_rho, part.words, for_rho)]
        return gradients, slopes, (loss + kl, by_word.T @ inputs, for_shifts, for_negatives)

    def _likelihood(self, part: RowPart, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the rows' loss (Eq. 1), and its gradients for their `vectors`, their pairs' scores and the negatives.

        An observed pair with the score s costs softplus(-s), and a negative softplus(s).
        """
        scores = part.pairs.scores(vectors, self.contexts)
        losses, chances = softplus_and_slope(-scores)
        loss = part.pairs.values @ losses
        slopes = chances.mul_(part.pairs.values).neg_()
        if part.failures is not None:  # softplus(s) = softplus(-s) + s
            loss += part.failures @ scores
            slopes += part.failures
        for_vectors = part.pairs.with_values(slopes) @ self.contexts

        # A row meets each negative as often as its number of pairs times the negative's rate.
        rates = self.block.negative_rates
        losses, chances = softplus_and_slope(vectors @ self.negatives.T)
        loss += part.totals @ (losses @ rates)
        negative_slopes = chances.mul_(rates).mul_(part.totals[:, None])
        return loss, for_vectors.addmm_(negative_slopes, self.negatives), slopes, negative_slopes.T @ vectors


class _DeviationDraw:
    """A `sample` (rows, dim) of each row's design row times its word's deviations. That is Gaussian: one draw a row."""

    def __init__(self, model: BayesByBackprop, part: RowPart, noise: Noise) -> None:
        self.model, self.part = model, part
        self.noise = noise.deviations[part.span]
        self.mean = model.deviation_mean.index_select(0, part.deviations)
        self.rho = model.deviation_rho.index_select(0, part.deviations)
        self.sd = _softplus(self.rho)
        # The floor keeps the gradient finite where a design row is all zeros.
        self.row_sd = (part.design.with_values(part.design.values**2) @ self.sd**2 + 1e-12).sqrt()
        self.sample = (part.design @ self.mean).addcmul_(self.row_sd, self.noise)

    def kl_and_gradients(self, for_sample: Tensor) -> tuple[Tensor, list[Gradient]]:
        """Return the rows' share of the KL to the deviations' Gaussian prior, and the gradients for mean and rho."""
        model, part = self.model, self.part
        dim = self.mean.shape[1]
        precision = model.settings.deviation_sd**-2
        weights = part.deviation_kl_weights[:, None]
        ratio = self.sd**2 * precision
        squares = torch.linalg.vector_norm(self.mean, dim=1, keepdim=True) ** 2
        kl = (weights * (dim * (ratio - 1 - ratio.log()) + squares * precision)).sum() / 2

        transposed = part.design_transposed
        for_mean = (transposed @ for_sample).addcmul_(weights * precision, self.mean)
        for_row_sd = (for_sample * self.noise).sum(1, keepdim=True)
        for_sd = self.sd * (transposed.with_values(transposed.values**2) @ (for_row_sd / self.row_sd))
        for_rho = (for_sd + weights * dim * (ratio - 1) / self.sd) * self.rho.sigmoid()
        lines = part.deviations
        return kl, [Gradient(model.deviation_mean, lines, for_mean), Gradient(model.deviation_rho, lines, for_rho)]
