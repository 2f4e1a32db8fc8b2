"""The model of `dbe` and its batches.

A word is predicted from the sum of its context vectors, and word vectors follow a random walk over the levels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from socembed.models.pairs import NegativeSampler
from socembed.models.trainer import Trainable
from socembed.text.count_vectors import Factorization
from socembed.text.stream import TokenStream

_GROUP, _NEGATIVES = 64, 32
_MIN_STEPS, _MAX_GROUPS = 16, 1024


class Batch(NamedTuple):
    """Groups of tokens, each from one level, which share their negative samples.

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
        n_groups = sum(math.ceil(len(positions) / _GROUP) for positions in self._by_level)
        return min(n_groups, max(_MIN_STEPS, math.ceil(n_groups / _MAX_GROUPS)))

    def __iter__(self) -> Iterator[Batch]:
        padded = [np.pad(self.rng.permutation(p), (0, -len(p) % _GROUP), constant_values=-1) for p in self._by_level]
        groups = np.concatenate(padded).reshape(-1, _GROUP)
        for step in self.rng.permutation(len(self)):
            yield self._batch(groups[step :: len(self)])  # every level has its share of each step

    @cached_property
    def _by_level(self) -> list[np.ndarray]:
        """For each level, the positions of its tokens, except those that are alone in their document."""
        levels = self.document_levels[self.stream.documents]
        usable = (np.diff(self.stream.starts) > 1)[self.stream.documents]
        return [np.flatnonzero(usable & (levels == level)) for level in range(self.document_levels.max() + 1)]

    def _batch(self, positions: np.ndarray) -> Batch:
        """Return the batch of the tokens at `positions` (groups, tokens), where -1 is padding."""
        stream = self.stream
        documents = stream.documents[positions]
        steps = np.arange(1, self.window + 1)
        shifts = np.concatenate([-steps, steps])
        places = positions[:, :, None] + shifts
        inside = (places >= stream.starts[documents, None]) & (places < stream.starts[documents + 1, None])
        if len(stream.pads):
            apart = shifts + stream.pads.take(places, mode="clip") - stream.pads[positions, None]
            inside &= np.abs(apart) <= self.window
        contexts = np.where(inside, stream.ids.take(places, mode="clip"), stream.n_words)
        negatives = self.sampler.stratified((len(positions), _NEGATIVES), self.rng)
        arrays = (self.document_levels[documents[:, 0]], stream.ids[positions], contexts, negatives)
        levels, words, around, sampled = (torch.from_numpy(array.astype(np.int64)) for array in arrays)
        rate = float(self.sampler.rates.sum() / _NEGATIVES)
        return Batch(levels, words, around, torch.from_numpy(positions >= 0).float(), sampled, rate)


def first_vectors(
    pmi: Factorization, window: int, negatives: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return starting vectors for the words and the contexts, each (words, dim).

    The last dimension carries a word's log odds against its negatives.
    """
    offset = np.full((len(pmi.words), 1), np.sqrt(np.log(negatives + 1) / (2 * window)))  # shared out in the window
    contexts = np.hstack([pmi.contexts / window, offset])
    return np.hstack([pmi.words, -offset]), contexts + rng.normal(0, 0.001, contexts.shape)


class DynamicBernoulli(Trainable):
    """The parameters are a word's mean over the levels and the walk's steps, so the prior couples nothing.

    `step_sd` (levels - 1,) is the prior's for the step from each level to the next.
    """

    walk: Tensor
    step_sd: Tensor

    def __init__(
        self,
        batches: Batches,
        words: np.ndarray,
        contexts: np.ndarray,
        prior_sd: float,
        step_sd: np.ndarray,
        rate: float,
    ) -> None:
        super().__init__(batches)
        self._prior_sd, self._rate = prior_sd, rate
        self.centres = nn.Parameter(torch.from_numpy(words).float())
        self.contexts = nn.Parameter(torch.from_numpy(contexts).float())
        self.steps = nn.Parameter(torch.zeros(len(step_sd), words.size, dtype=torch.float32))
        taken = np.tri(len(step_sd) + 1, len(step_sd), -1)
        self.register_buffer("walk", torch.from_numpy(taken - taken.mean(axis=0)).float())
        self.register_buffer("step_sd", torch.from_numpy(step_sd).float())

    def vectors(self) -> Tensor:
        """Return every word's vector at every level, (levels, words, dim)."""
        return torch.addmm(self.centres.view(1, -1), self.walk, self.steps).view(-1, *self.centres.shape)

    def objective(self, batch: Batch, prior_share: float) -> Tensor:
        """Return the batch's negative log likelihood plus `prior_share` of the negative log prior."""
        n_words, dim = self.centres.shape
        ids = torch.cat([batch.words, batch.negatives], dim=1) + n_words * batch.levels[:, None]
        chosen = self.vectors().view(-1, dim).index_select(0, ids.view(-1)).view(*ids.shape, dim)
        words, negatives = chosen.split([batch.words.shape[1], batch.negatives.shape[1]], dim=1)
        padded = functional.pad(self.contexts, (0, 0, 0, 1))
        sums = functional.embedding_bag(batch.contexts.flatten(0, 1), padded, mode="sum").view(words.shape)
        losses = functional.softplus(-(words * sums).sum(2))
        losses = losses + batch.rate * functional.softplus(sums @ negatives.mT).sum(2)

        first = self.centres.view(-1) + self.walk[0] @ self.steps
        prior = (first.square().sum() + self.contexts.square().sum()) / self._prior_sd**2
        prior = prior + self.steps.square().sum(1) @ self.step_sd**-2
        return (batch.weights * losses).sum() + prior_share * prior / 2

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.objective(batch, 1 / self.trainer.num_training_batches)
        self.step_losses.append(loss.detach())
        return loss

    def configure_optimizers(self) -> Any:
        # A level adds up many steps, which Adam would each move by the full rate.
        step_rate = self._rate / len(self.walk) ** 0.5
        groups: Any = [{"params": [self.centres, self.contexts]}, {"params": [self.steps], "lr": step_rate}]
        optimizer = torch.optim.Adam(groups, lr=self._rate, fused=True)
        # The rate falls to zero, so that no noise is left to be mistaken for drift.
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, int(self.trainer.estimated_stepping_batches))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
