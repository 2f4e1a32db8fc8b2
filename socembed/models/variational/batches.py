"""Cut the rows of the counts into blocks, so that the blocks' losses add up to the whole objective."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from socembed.models.negatives import NegativeSampler
from socembed.text.count_vectors import PairCounts

_MAX_ROWS = 16_384
_MIN_NEGATIVES, _SCORES_PER_EPOCH = 256, 50_000_000


class Block(NamedTuple):
    """Rows of the counts, with the negatives that they share and their part of each KL term.

    `rows` ascend. `words` are distinct, and `repeats` has each row's place among them. They and `n_pairs` are
    found on the host, since a device would have to report their sizes back.

    Each non-zero entry of a row's design row brings in a deviation: its number in the table of
    deviations, the row that it belongs to, and the entry's value.
    """

    rows: Tensor
    words: Tensor
    repeats: Tensor
    cells: Tensor
    row_kl: Tensor
    negatives: Tensor
    negative_rates: Tensor
    kl_contexts: Tensor
    context_kl: Tensor
    deviations: Tensor
    deviation_rows: Tensor
    deviation_values: Tensor
    deviation_kl: Tensor
    n_pairs: int

    def to(self, device: torch.device | str) -> "Block":
        return Block._make(part.to(device) if isinstance(part, Tensor) else part for part in self)


class Noise(NamedTuple):
    """Standard normal draws for one step: a line per row of the block, or per context word."""

    words: Tensor
    deviations: Tensor
    contexts: Tensor


@dataclass(frozen=True)
class Blocks:
    """Makes each epoch's blocks. `row_kl` (rows,) and `context_kl` (contexts,) say how often each KL term counts."""

    counts: PairCounts
    design: np.ndarray
    sampler: NegativeSampler
    row_kl: np.ndarray
    context_kl: np.ndarray
    with_deviations: bool
    rng: np.random.Generator
    min_steps: int = 16

    def __len__(self) -> int:
        return min(self.counts.n_rows, max(self.min_steps, -(-self.counts.n_rows // _MAX_ROWS)))

    @property
    def n_negatives(self) -> int:
        """In each block. With few rows a word meets few sets of negatives, so each set is larger."""
        return min(max(_MIN_NEGATIVES, _SCORES_PER_EPOCH // self.counts.n_rows), len(self.sampler.rates))

    def epoch(self, rank: int = 0, world_size: int = 1, device: torch.device | str = "cpu") -> list[Block]:
        """Return one process's share of each block of an epoch, on its device. All processes draw the same blocks."""
        rows = np.array_split(self.rng.permutation(self.counts.n_rows), len(self))
        contexts = np.array_split(self.rng.permutation(len(self.context_kl)), len(self))
        own = slice(rank, None, world_size)
        return [self.block(np.sort(a[own]), b[own]).to(device) for a, b in zip(rows, contexts, strict=True)]

    def block(self, rows: np.ndarray, kl_contexts: np.ndarray) -> Block:
        """Return the block of these ascending `rows`, with fresh negatives and the KL terms of `kl_contexts`."""
        words, cells = self.counts.word[rows], self.counts.cell[rows]
        negatives = self.sampler.draw(self.n_negatives, self.rng)
        entries = self._sparse_design[cells].tocoo()
        deviations = words[entries.row] * self.design.shape[1] + entries.col
        deviation_kl = 1 / self.deviation_uses.ravel()[deviations]
        n_pairs = int((self.counts.indptr[rows + 1] - self.counts.indptr[rows]).sum())
        of_rows = (rows, *np.unique(words, return_inverse=True), cells, self.row_kl[rows])
        of_contexts = (*negatives, kl_contexts, self.context_kl[kl_contexts])
        arrays = (*of_rows, *of_contexts, deviations, entries.row, entries.data, deviation_kl)
        tensors = (torch.from_numpy(a.astype(np.float32 if a.dtype.kind == "f" else np.int64)) for a in arrays)
        return Block._make([*tensors, n_pairs])

    @cached_property
    def _sparse_design(self) -> sparse.csr_array:
        """The design entries (cells, columns) that bring in a deviation: none in a model without deviations."""
        return sparse.csr_array(self.design if self.with_deviations else np.zeros_like(self.design))

    @cached_property
    def deviation_uses(self) -> np.ndarray:
        """How many rows bring in each deviation: (words, columns)."""
        return self.counts.by_word(np.ones(self.counts.n_rows), self.design != 0)
