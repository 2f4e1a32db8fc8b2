"""The negative-sampling loss of a block of rows (Eq. 1 of Han et al., summed over pairs).

There are two paths to the same numbers: compiled loops for the CPU, and plain torch for any device.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from socembed.corpus.pairs import PairCounts
from socembed.engines.sparse_products import context_gradient, observed_pair_loss
from socembed.engines.variational.batches import Block


class TunedLikelihood(torch.nn.Module):
    """The CPU path. It never gathers a vector per pair, and writes its gradients by hand."""

    def __init__(self, counts: PairCounts) -> None:
        super().__init__()
        self.counts = counts

    def forward(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        return _TunedLoss.apply(
            vectors, contexts, self.counts, block.rows.numpy(), block.negatives, block.negative_rates
        )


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
        pairs, scores = self._scores(block, vectors, contexts)
        observed = self.count[pairs] @ functional.softplus(-scores)
        sampled = contexts.index_select(0, block.negatives)
        return observed + self.totals[block.rows] @ functional.softplus(vectors @ sampled.T) @ block.negative_rates

    def _scores(self, block: Block, vectors: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """The rows' entries in the counts, and their log odds."""
        rows = block.rows
        sizes = self.indptr[rows + 1] - self.indptr[rows]
        owner = torch.repeat_interleave(sizes, output_size=block.n_pairs)
        pairs = (self.indptr[rows + 1] - sizes.cumsum(0))[owner] + torch.arange(len(owner), device=rows.device)
        return pairs, (vectors.index_select(0, owner) * contexts.index_select(0, self.context[pairs])).sum(1)


class LabelledLikelihood(PlainLikelihood):
    """For counts of trials that hold their negatives already, with the `successes` among them."""

    successes: Tensor

    def __init__(self, counts: PairCounts, successes: np.ndarray) -> None:
        super().__init__(counts)
        self.register_buffer("successes", torch.from_numpy(successes), persistent=False)

    def forward(self, block: Block, vectors: Tensor, contexts: Tensor) -> Tensor:
        pairs, scores = self._scores(block, vectors, contexts)
        return (self.count[pairs] * functional.softplus(scores) - self.successes[pairs] * scores).sum()


class _TunedLoss(torch.autograd.Function):
    """An autograd function, so that hooks on the parameters see its gradients like any others."""

    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        contexts: Tensor,
        counts: PairCounts,
        rows: np.ndarray,
        negatives: Tensor,
        rates: Tensor,
    ) -> Tensor:
        row_vectors = vectors.detach().numpy()
        loss, row_gradient, slopes = observed_pair_loss(counts, rows, row_vectors, contexts.detach().numpy())
        for_vectors = torch.from_numpy(row_gradient)
        for_contexts = torch.from_numpy(context_gradient(counts, rows, row_vectors, slopes))

        totals, sampled = torch.from_numpy(counts.row_totals[rows]).float()[:, None], contexts[negatives]
        weighted, for_sampled = rates[:, None] * sampled, torch.zeros_like(sampled)
        step = max(64, 2**18 // len(negatives))  # rows whose scores fit in the cache
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            scores = vectors[part] @ sampled.T
            loss += float(totals[part, 0] @ (functional.softplus(scores) @ rates))
            chances = scores.sigmoid_()
            for_vectors[part] += totals[part] * (chances @ weighted)
            for_sampled.addmm_(chances.T, totals[part] * vectors[part])
        for_contexts.index_add_(0, negatives, rates[:, None] * for_sampled)
        ctx.save_for_backward(for_vectors, for_contexts)
        return torch.tensor(loss, dtype=vectors.dtype)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        for_vectors, for_contexts = ctx.saved_tensors
        return outer[0] * for_vectors, outer[0] * for_contexts, None, None, None, None
