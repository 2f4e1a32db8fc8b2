"""The objective of `module.py` on the CPU, with its gradient worked out by hand.

Autograd makes dozens of passes over tables that do not fit in the cache. Here a thread takes a few hundred rows
from the draw to the gradient at once. The parts do not depend on the number of threads, so neither does the result.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from socembed._compute.kernels import offsets, thread_map
from socembed.models.variational import draws
from socembed.models.variational.batches import Block, Noise
from socembed.models.variational.pair_loss import context_gradient, observed_pair_loss, pair_loss_and_slopes
from socembed.models.variational.priors import ScaleMixture
from socembed.text.count_vectors import PairCounts

_PART_COST, _ROW_COST = 2**18, 50  # in word pairs; each six negatives of a row cost about one more
_PART_ENTRIES = 2**19


class Tables(NamedTuple):
    """The parameters. `shifts` is each cell's input to the network."""

    word_mean: Any
    word_rho: Any
    context_mean: Any
    context_rho: Any
    word_weight: Any
    shifts: Any
    deviation_mean: Any = None
    deviation_rho: Any = None


class _Sums(NamedTuple):
    """What some rows add to the loss, and to the gradients that all rows share."""

    loss: float
    for_weight: np.ndarray
    for_opposed: np.ndarray
    cells: np.ndarray
    for_shifts: np.ndarray


class Step:
    """The objective of one block at one draw.

    With `sparse`, the gradients for words and deviations are sparse tensors with only the block's own lines.
    """

    def __init__(
        self, counts: PairCounts, block: Block, noise: Noise, prior: ScaleMixture, deviation_sd: float, sparse: bool
    ) -> None:
        self._counts, self._sparse = counts, sparse
        self._deviation_sd = deviation_sd
        self._prior = (float(prior.weight), float(prior.wide), float(prior.narrow))
        self._block: Any = Block._make(map(_array, block))
        self._noise: Any = Noise._make(map(_array, noise))
        rows = self._block.rows
        self._pair_starts = offsets(counts.indptr[rows + 1] - counts.indptr[rows])

    def objective(self, tables: Tables) -> Tensor:
        """Return the loss as a tensor that autograd can differentiate."""
        return _Objective.apply(self, *tables)

    @np.errstate(all="ignore")  # the caller reports a loss that is not finite
    def loss_and_gradients(self, parameters: Tables) -> tuple[float, list[Tensor | None]]:
        """Return the loss, and its gradient for each of the `Tables` in order (None for absent deviations)."""
        block, tables = self._block, Tables._make(map(_array, parameters))
        n_contexts, dim = tables.context_mean.shape
        self._tables, self._slopes = tables, np.empty(self._pair_starts[-1], np.float32)
        self._contexts, self._vectors = (np.empty((n, dim), np.float32) for n in (n_contexts, len(block.rows)))
        self._for_words = np.empty((2, len(block.words), dim), np.float32)
        self._deviations = None
        if tables.deviation_mean is not None:
            self._deviations = _Deviations(block, tables, self._noise.deviations, self._deviation_sd)

        list(thread_map(self._draw_contexts, self._context_parts()))
        self._opposed = -self._contexts[block.negatives]  # a negative is a pair observed with the opposite context
        loss, for_opposed = 0.0, np.zeros_like(self._opposed)
        for_weight, for_shifts = np.zeros((dim, dim), np.float32), np.zeros_like(tables.shifts)
        for part in thread_map(self._rows, self._row_parts()):
            loss += part.loss
            for_weight += part.for_weight
            for_opposed += part.for_opposed
            for_shifts[part.cells] += part.for_shifts

        self._for_contexts = context_gradient(self._counts, block.rows, self._vectors, self._slopes)
        self._for_contexts[block.negatives] -= for_opposed
        self._context_kl = np.bincount(block.kl_contexts, block.context_kl, n_contexts).astype(np.float32)
        loss += sum(thread_map(self._back_to_contexts, self._context_parts()))

        by_word = [self._spread(block.words, each, parameters.word_mean) for each in self._for_words]
        whole = map(torch.from_numpy, (self._for_contexts, self._contexts, for_weight, for_shifts))
        if (deviations := self._deviations) is None:
            return loss, [*by_word, *whole, None, None]
        sd_kl, for_rho = deviations.back_to_rho()
        for_mean = self._spread(deviations.distinct, deviations.for_mean, parameters.deviation_mean)
        for_deviations = (for_mean, self._spread(deviations.distinct, for_rho, parameters.deviation_rho))
        return loss + sd_kl, [*by_word, *whole, *for_deviations]

    def _context_parts(self) -> list[slice]:
        size = _PART_ENTRIES // self._contexts.shape[1] + 1
        return [slice(start, start + size) for start in range(0, len(self._contexts), size)]

    def _row_parts(self) -> list[slice]:
        """Return runs of rows of about equal cost. No word is in two, so each writes its own gradient lines."""
        firsts = np.flatnonzero(np.diff(self._block.repeats, prepend=-1))
        cost = self._pair_starts[firsts] + firsts * (_ROW_COST + len(self._opposed) // 6)
        starts = firsts[np.flatnonzero(np.diff(cost // _PART_COST, prepend=-1))]
        return [slice(*ends) for ends in itertools.pairwise([*starts.tolist(), len(self._vectors)])]

    def _context_gaussians(self, part: slice) -> tuple[np.ndarray, ...]:
        """Return the arguments `mean`, `rho`, `lines` and `noise` of `draws.draw` for some contexts."""
        mean = self._tables.context_mean[part]
        return mean, self._tables.context_rho[part], np.arange(len(mean)), self._noise.contexts[part]

    def _draw_contexts(self, part: slice) -> None:
        draws.draw(*self._context_gaussians(part), self._contexts[part])

    def _back_to_contexts(self, part: slice) -> float:
        """Return some contexts' part of the block's KL, and complete their gradients.

        Their draws are no longer needed, so the gradient for rho overwrites them.
        """
        gaussians, for_rho = self._context_gaussians(part), self._contexts[part]
        for_rho[:] = 0
        gradients = (self._for_contexts[part], np.arange(len(for_rho)), for_rho)
        return draws.back_through_draw(*gaussians, self._context_kl[part], self._prior, *gradients)

    @np.errstate(all="ignore")
    def _rows(self, part: slice) -> _Sums:
        """Return some rows' loss and shared gradients, and store the gradients for their own words."""
        block, tables = self._block, self._tables
        own = slice(block.repeats[part][0], block.repeats[part][-1] + 1)
        words, repeats = block.words[own], block.repeats[part] - own.start
        inputs = tables.word_mean.take(words, axis=0)
        means = (inputs @ tables.word_weight.T).take(repeats, axis=0)
        means += tables.shifts.take(block.cells[part], axis=0)
        gaussians = (np.tanh(means, out=means), tables.word_rho, words[repeats], self._noise.words[part])
        draws.draw(*gaussians, self._vectors[part])
        if self._deviations is not None:
            self._deviations.add(part, self._vectors[part])

        loss, gradient, for_opposed = self._likelihood(part)
        if self._deviations is not None:
            loss += self._deviations.back(part, gradient)
        for_mean, for_rho = self._for_words[:, own]
        for_rho[:] = 0
        loss += draws.back_through_draw(*gaussians, block.row_kl[part], self._prior, gradient, repeats, for_rho)
        cells, places = np.unique(block.cells[part], return_inverse=True)
        for_inputs, for_shifts = np.zeros_like(inputs), np.zeros((len(cells), inputs.shape[1]), np.float32)
        draws.back_through_tanh(means, gradient, repeats, places, for_inputs, for_shifts)
        np.matmul(for_inputs, tables.word_weight, out=for_mean)
        return _Sums(loss, for_inputs.T @ inputs, for_opposed, cells, for_shifts)

    def _likelihood(self, part: slice) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the rows' loss, and its gradients for their vectors (rows, dim) and for the opposed negatives."""
        rows, vectors = self._block.rows[part], self._vectors[part]
        loss, gradient, slopes = observed_pair_loss(self._counts, rows, vectors, self._contexts)
        self._slopes[self._pair_starts[part.start] : self._pair_starts[part.stop]] = slopes
        expected = np.outer(self._counts.row_totals[rows].astype(np.float32), self._block.negative_rates)
        negative_loss, slopes = pair_loss_and_slopes(vectors @ self._opposed.T, expected)
        gradient += slopes @ self._opposed
        return loss + negative_loss, gradient, slopes.T @ vectors

    def _spread(self, lines: np.ndarray, gradient: np.ndarray, table: Tensor) -> Tensor:
        """Return the gradient for a whole table, from the `gradient` for some of its `lines`."""
        indices, values = torch.from_numpy(lines), torch.from_numpy(gradient)
        if self._sparse:
            return torch.sparse_coo_tensor(indices[None], values, table.shape, check_invariants=False)
        return torch.zeros_like(table).index_copy_(0, indices, values)


class _Deviations:
    """The deviations' share of a step. Arrays have an entry for each that a row brings in, as in `Block`."""

    def __init__(self, block: Any, tables: Tables, noise: np.ndarray, prior_sd: float) -> None:
        self._block, self._noise = block, noise
        self._mean, self._prior_sd = tables.deviation_mean, prior_sd
        self.distinct, self._places = np.unique(block.deviations, return_inverse=True)
        self._starts = offsets(np.bincount(block.deviation_rows, minlength=len(block.rows)))
        self._rho = tables.deviation_rho[self.distinct, 0]
        self._sd = np.logaddexp(0, self._rho)
        self._entry_sd, self._penalties = self._sd[self._places], block.deviation_kl / np.float32(prior_sd**2)
        self._row_sd, self._for_row_sd = np.empty((2, len(block.rows)), np.float32)
        self.for_mean = np.zeros((len(self.distinct), noise.shape[1]), np.float32)

    def _entries(self, part: slice) -> tuple[np.ndarray, ...]:
        """Return the arguments `lines`, `starts` and `values` of `draws.add_deviations` for some rows."""
        return self._block.deviations, self._starts[part.start : part.stop + 1], self._block.deviation_values

    def add(self, part: slice, vectors: np.ndarray) -> None:
        """Add a draw of some rows' deviations to their `vectors` (rows, dim), in place."""
        gaussians = (self._mean, self._entry_sd)
        draws.add_deviations(*gaussians, *self._entries(part), self._noise[part], vectors, self._row_sd[part])

    def back(self, part: slice, gradient: np.ndarray) -> float:
        """Return the means' share of some rows' KL, and accumulate the `gradient` (rows, dim) for their vectors."""
        self._for_row_sd[part] = np.vecdot(gradient, self._noise[part])
        entries = (self._mean, *self._entries(part), self._penalties)
        return draws.back_to_deviations(*entries, gradient, self._places, self.for_mean)

    def back_to_rho(self) -> tuple[float, np.ndarray]:
        """Return the SDs' share of the KL, and the gradient for rho (deviations, 1). Call it after all rows."""
        block, ratio = self._block, (self._sd / self._prior_sd) ** 2
        weights = self._mean.shape[1] * np.bincount(self._places, block.deviation_kl)
        by_entry = block.deviation_values**2 * (self._for_row_sd / self._row_sd)[block.deviation_rows]
        for_sd = self._sd * np.bincount(self._places, by_entry) + weights * (ratio - 1) / self._sd
        for_rho = (for_sd * special.expit(self._rho)).astype(np.float32)[:, None]
        return float(0.5 * weights @ (ratio - 1 - np.log(ratio))), for_rho


class _Objective(torch.autograd.Function):
    """An autograd function, so that DDP's hooks on the parameters see its gradients like any others."""

    @staticmethod
    def forward(ctx: Any, step: Step, *tables: Tensor) -> Tensor:
        loss, ctx.gradients = step.loss_and_gradients(Tables(*tables))
        return torch.tensor(loss, dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # autograd would copy a tensor that is held elsewhere
        if outer[0] != 1:
            gradients = [None if each is None else each.mul_(outer[0]) for each in gradients]
        return None, *gradients


def _array(value: Any) -> Any:
    return value.detach().numpy() if isinstance(value, Tensor) else value
