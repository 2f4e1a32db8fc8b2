"""Cut the rows of the counts into blocks, so that the blocks' losses add up to the whole objective."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from socembed.corpus.pairs import PairCounts
from socembed.engines.negatives import NegativeSampler

_MAX_ROWS = 16_384
_MIN_NEGATIVES, _SCORES_PER_EPOCH = 256, 50_000_000


class Block(NamedTuple):
    """Rows of the counts, with the negatives that they share and their part of each KL term.

    Each non-zero entry of a row's design row brings in a deviation: its number in the table of
    deviations, the row that it belongs to, and the entry's value.
    """

    rows: Tensor
    words: Tensor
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


@dataclass(frozen=True)
class Blocks:
    """One epoch per iteration. `row_kl` and `context_kl` say how often each KL term counts in an epoch.

    This is a plain iterable, since a DataLoader warns about workers that it has no use for.
    """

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

    def __iter__(self) -> Iterator[Block]:
        rows = np.array_split(self.rng.permutation(self.counts.n_rows), len(self))
        contexts = np.array_split(self.rng.permutation(len(self.context_kl)), len(self))
        for some_rows, some_contexts in zip(rows, contexts, strict=True):
            yield self.block(np.sort(some_rows), some_contexts)

    def block(self, rows: np.ndarray, kl_contexts: np.ndarray) -> Block:
        words, cells = self.counts.word[rows], self.counts.cell[rows]
        # With few rows a word meets few sets of negatives, so each set is larger.
        negatives = self.sampler.draw(max(_MIN_NEGATIVES, _SCORES_PER_EPOCH // self.counts.n_rows), self.rng)
        entries = self._sparse_design[cells].tocoo()
        deviations = words[entries.row] * self.design.shape[1] + entries.col
        arrays = (
            *(rows, words, cells, self.row_kl[rows], *negatives, kl_contexts, self.context_kl[kl_contexts]),
            *(deviations, entries.row, entries.data, 1 / self._deviation_uses[deviations]),
        )
        return Block(*(torch.from_numpy(a.astype(np.float32 if a.dtype.kind == "f" else np.int64)) for a in arrays))

    @cached_property
    def _sparse_design(self) -> sparse.csr_array:
        return sparse.csr_array(self.design * self.with_deviations)

    @cached_property
    def _deviation_uses(self) -> np.ndarray:
        """How many rows bring in each deviation."""
        return self.counts.by_word(np.ones(self.counts.n_rows), self.design != 0).ravel()
