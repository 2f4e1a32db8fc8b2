"""The negative-sampling loss of a block of rows (Eq. 1 of Han et al., summed over pairs)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from socembed._compute.kernels import expand_ranges
from socembed.models.variational.batches import Block
from socembed.text.count_vectors import PairCounts


class PlainLikelihood(torch.nn.Module):
    """The path for any device, differentiated by autograd. The counts move with the module."""

    indptr: Tensor
    context: Tensor
    count: Tensor
    totals: Tensor

    def __init__(self, counts: PairCounts, on_device: tuple[str, ...] = ("indptr", "context", "count")) -> None:
        super().__init__()
        for name in on_device:
            self.register_buffer(name, torch.from_numpy(getattr(counts, name)), persistent=False)
        self.register_buffer("totals", torch.from_numpy(counts.row_totals).float(), persistent=False)

    def forward(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        """Return the loss of the block's pairs and negatives, at `vectors` (rows, dim) and `contexts` (words, dim)."""
        observed = self._observed(block, vectors, contexts)
        sampled = contexts.index_select(0, block.negatives)
        negative = self.totals[block.rows] @ functional.softplus(vectors @ sampled.T) @ block.negative_rates
        return observed + negative

    def _observed(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        pairs, scores = self._scores(block, vectors, contexts)
        return self.count[pairs].to(scores.dtype) @ functional.softplus(-scores)

    def _scores(self, block: Block, vectors: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the numbers of the rows' entries in the counts, and their log odds; both are (pairs,)."""
        rows = block.rows
        sizes = self.indptr[rows + 1] - self.indptr[rows]
        owner = torch.repeat_interleave(sizes, output_size=block.n_pairs)
        pairs = (self.indptr[rows + 1] - sizes.cumsum(0))[owner] + torch.arange(len(owner), device=rows.device)
        return pairs, (vectors.index_select(0, owner) * contexts.index_select(0, self.context[pairs])).sum(1)


class StreamedLikelihood(PlainLikelihood):
    """The same loss, for a device that cannot hold the counts or a block's pairs. It gets `pairs_at_once` at a time."""

    def __init__(self, counts: PairCounts, pairs_at_once: int) -> None:
        super().__init__(counts, on_device=())
        self._counts, self.pairs_at_once = counts, pairs_at_once

    def _observed(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        counts, rows = self._counts, block.rows.cpu().numpy()
        sizes = counts.indptr[rows + 1] - counts.indptr[rows]
        pairs, owners = expand_ranges(counts.indptr[rows], sizes), np.repeat(np.arange(len(rows)), sizes)

        def loss(vectors: Tensor, contexts: Tensor, part: slice) -> Tensor:
            arrays = (owners[part], counts.context[pairs[part]], counts.count[pairs[part]])
            owner, context, count = (torch.from_numpy(array).to(vectors.device) for array in arrays)
            scores = (vectors.index_select(0, owner) * contexts.index_select(0, context)).sum(1)
            return count.to(scores.dtype) @ functional.softplus(-scores)

        # A checkpoint keeps nothing of a part, and computes it again for its gradient.
        total = vectors.new_zeros(())
        for start in range(0, len(pairs), self.pairs_at_once):
            part = slice(start, start + self.pairs_at_once)
            total = total + checkpoint(loss, vectors, contexts, part, use_reentrant=False, preserve_rng_state=False)
        return total


class TunedLikelihood(PlainLikelihood):
    """The loss of `PlainLikelihood`. On the CPU, the module computes it from `counts` with `tuned.py` instead."""

    def __init__(self, counts: PairCounts) -> None:
        super().__init__(counts)
        self.counts = counts


class LabelledLikelihood(PlainLikelihood):
    """The binomial loss, for counts of trials that include their negatives. `successes` is (entries,)."""

    successes: Tensor

    def __init__(self, counts: PairCounts, successes: np.ndarray) -> None:
        super().__init__(counts)
        self.register_buffer("successes", torch.from_numpy(successes), persistent=False)

    def forward(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        pairs, scores = self._scores(block, vectors, contexts)
        return (self.count[pairs] * functional.softplus(scores) - self.successes[pairs] * scores).sum()
