"""The negative-sampling loss of a block of rows (Eq. 1 of Han et al., summed over pairs)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from socembed.models.variational.batches import Block
from socembed.text.pairs import PairCounts


class PlainLikelihood(torch.nn.Module):
    """The path for any device, differentiated by autograd. The counts move with the module."""

    indptr: Tensor
    context: Tensor
    count: Tensor
    totals: Tensor

    def __init__(self, counts: PairCounts) -> None:
        super().__init__()
        for name in ("indptr", "context", "count"):
            self.register_buffer(name, torch.from_numpy(getattr(counts, name)), persistent=False)
        self.register_buffer("totals", torch.from_numpy(counts.row_totals).float(), persistent=False)

    def forward(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        """Return the loss of the block's pairs and negatives, at `vectors` (rows, dim) and `contexts` (words, dim)."""
        pairs, scores = self._scores(block, vectors, contexts)
        observed = self.count[pairs].to(scores.dtype) @ functional.softplus(-scores)
        sampled = contexts.index_select(0, block.negatives)
        negative = self.totals[block.rows] @ functional.softplus(vectors @ sampled.T) @ block.negative_rates
        return observed + negative

    def _scores(self, block: Block, vectors: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the numbers of the rows' entries in the counts, and their log odds; both are (pairs,)."""
        rows = block.rows
        sizes = self.indptr[rows + 1] - self.indptr[rows]
        owner = torch.repeat_interleave(sizes, output_size=block.n_pairs)
        pairs = (self.indptr[rows + 1] - sizes.cumsum(0))[owner] + torch.arange(len(owner), device=rows.device)
        return pairs, (vectors.index_select(0, owner) * contexts.index_select(0, self.context[pairs])).sum(1)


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
