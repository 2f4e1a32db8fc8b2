"""Cut the tokens into groups from one level each, which share their negative samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from socembed.models.negatives import NegativeSampler
from socembed.text.stream import TokenStream

_GROUP, _NEGATIVES = 64, 32
_MIN_STEPS, _MAX_GROUPS = 16, 1024


class Batch(NamedTuple):
    """Groups of tokens, each from one level.

    `levels` is (groups,), `words` and `weights` are (groups, tokens), and `contexts` is (groups, tokens, 2 * window).
    Each of the `negatives` (groups, negatives) has the weight `rate`. Padding has the weight 0, and a place outside
    the document has the id `n_words`.
    """

    levels: Tensor
    words: Tensor
    contexts: Tensor
    weights: Tensor
    negatives: Tensor
    rate: float


@dataclass(frozen=True)
class Batches:
    """Iterating over this yields the batches of one epoch, shuffled afresh each time."""

    stream: TokenStream
    document_levels: np.ndarray
    window: int
    sampler: NegativeSampler
    rng: np.random.Generator

    def __len__(self) -> int:
        n_groups = sum(-(-len(positions) // _GROUP) for positions in self._by_level)
        return min(n_groups, max(_MIN_STEPS, -(-n_groups // _MAX_GROUPS)))

    def __iter__(self) -> Iterator[Batch]:
        padded = [np.pad(self.rng.permutation(p), (0, -len(p) % _GROUP), constant_values=-1) for p in self._by_level]
        groups = np.concatenate(padded).reshape(-1, _GROUP)
        for step in self.rng.permutation(len(self)):
            yield self._batch(groups[step :: len(self)])  # every level has its share of each step

    @cached_property
    def _by_level(self) -> list[np.ndarray]:
        """For each level, the positions of its tokens, except those that are alone in their document."""
        levels, has_context = self.document_levels[self.stream.documents], np.diff(self.stream.starts) > 1
        usable = has_context[self.stream.documents]
        return [np.flatnonzero(usable & (levels == level)) for level in range(self.document_levels.max() + 1)]

    def _batch(self, positions: np.ndarray) -> Batch:
        """Return the batch of the tokens at `positions` (groups, tokens), where -1 is padding."""
        stream, cumulative = self.stream, np.cumsum(self.sampler.rates)
        documents, steps = stream.documents[positions], np.arange(1, self.window + 1)
        places = positions[:, :, None] + np.concatenate([-steps, steps])
        inside = (places >= stream.starts[documents, None]) & (places < stream.starts[documents + 1, None])
        if len(stream.pads):
            apart = (
                places - positions[:, :, None] + stream.pads.take(places, mode="clip") - stream.pads[positions, None]
            )
            inside &= np.abs(apart) <= self.window
        contexts = np.where(inside, stream.ids.take(places, mode="clip"), stream.n_words)
        rate = cumulative[-1] / _NEGATIVES  # one draw from each equal slice of the distribution
        points = (np.arange(_NEGATIVES) + self.rng.random((len(positions), _NEGATIVES))) * rate
        negatives = np.searchsorted(cumulative[:-1], points, side="right")
        arrays = (self.document_levels[documents[:, 0]], stream.ids[positions], contexts, negatives)
        levels, words, around, sampled = (torch.from_numpy(array.astype(np.int64)) for array in arrays)
        return Batch(levels, words, around, torch.from_numpy(positions >= 0).float(), sampled, float(rate))
