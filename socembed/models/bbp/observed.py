"""The gradient of the observed pairs' loss for some rows' vectors, with the context vectors held fixed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from socembed._compute.kernels import expand_ranges, offsets
from socembed.models.bbp.tensors import SparseMatrix, on
from socembed.models.variational.pair_loss import observed_pair_loss
from socembed.text.count_vectors import PairCounts

_ENTRIES_AT_ONCE = 2**25  # of the pairs' vectors


@dataclass(frozen=True)
class CompiledPairs:
    """On the CPU, where the plain way takes several times as long."""

    counts: PairCounts
    rows: np.ndarray
    contexts: Tensor

    def gradient(self, chosen: np.ndarray, vectors: Tensor) -> Tensor:
        """Return the gradient (chosen, dim) at the `vectors` of the `chosen` among the rows."""
        _, gradient, _ = observed_pair_loss(self.counts, self.rows[chosen], vectors.numpy(), self.contexts.numpy())
        return torch.from_numpy(gradient)


class PlainPairs:
    """The same on any device, which is sent the rows' pairs once."""

    def __init__(self, counts: PairCounts, rows: np.ndarray, contexts: Tensor) -> None:
        self._contexts, self._sizes = contexts, counts.indptr[rows + 1] - counts.indptr[rows]
        pairs = expand_ranges(counts.indptr[rows], self._sizes)
        self._context, self._count = (on(contexts.device, own[pairs]) for own in (counts.context, counts.count))

    def gradient(self, chosen: np.ndarray, vectors: Tensor) -> Tensor:
        device, bounds = vectors.device, offsets(self._sizes[chosen])
        owner = torch.repeat_interleave(on(device, self._sizes[chosen]), output_size=int(bounds[-1]))
        pairs = on(device, offsets(self._sizes)[chosen] - bounds[:-1])[owner] + torch.arange(len(owner), device=device)
        context, step = self._context[pairs], max(_ENTRIES_AT_ONCE // vectors.shape[1], 1)
        scores = [
            torch.linalg.vecdot(vectors.index_select(0, own), self._contexts.index_select(0, others))
            for own, others in zip(owner.split(step), context.split(step), strict=True)
        ]
        slopes = -self._count[pairs] * torch.sigmoid(-torch.cat(scores))
        return SparseMatrix(on(device, bounds), context, slopes) @ self._contexts


def observed_pairs(counts: PairCounts, rows: np.ndarray, contexts: Tensor) -> CompiledPairs | PlainPairs:
    """Return the kind that suits the device of the `contexts` (words, dim)."""
    return (CompiledPairs if contexts.device.type == "cpu" else PlainPairs)(counts, rows, contexts)
