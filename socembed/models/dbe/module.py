"""The model: a word is predicted from the sum of its context vectors, and word vectors follow a random walk."""

from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from socembed.models.dbe.batches import Batch
from socembed.text.count_vectors import Factorization


def first_vectors(
    pmi: Factorization, window: int, negatives: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return starting vectors for the words and the contexts, each (words, dim).

    The last dimension carries a word's log odds against its negatives.
    """
    offset = np.full((len(pmi.words), 1), np.sqrt(np.log(negatives + 1) / (2 * window)))  # shared out in the window
    words, contexts = np.hstack([pmi.words, -offset]), np.hstack([pmi.contexts / window, offset])
    return words, contexts + rng.normal(0, 0.001, words.shape)


class DynamicBernoulli(pl.LightningModule):
    """The parameters are a word's mean over the levels and the walk's steps, so the prior couples nothing.

    `step_sd` (levels - 1,) is the prior's for the step from each level to the next.
    """

    walk: Tensor
    step_sd: Tensor

    def __init__(
        self, words: np.ndarray, contexts: np.ndarray, prior_sd: float, step_sd: np.ndarray, rate: float
    ) -> None:
        super().__init__()
        self._prior_sd, self._rate = prior_sd, rate
        self.epoch_losses: list[float] = []
        self._step_losses: list[Tensor] = []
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
        own, others = chosen.split([batch.words.shape[1], batch.negatives.shape[1]], dim=1)
        padded = functional.pad(self.contexts, (0, 0, 0, 1))
        sums = functional.embedding_bag(batch.contexts.flatten(0, 1), padded, mode="sum").view(own.shape)
        losses = functional.softplus(-(own * sums).sum(2)) + batch.rate * functional.softplus(sums @ others.mT).sum(2)

        first = self.centres.view(-1) + self.walk[0] @ self.steps
        prior = (first.square().sum() + self.contexts.square().sum()) / self._prior_sd**2
        prior = prior + self.steps.square().sum(1) @ self.step_sd**-2
        return (batch.weights * losses).sum() + prior_share * prior / 2

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.objective(batch, 1 / self.trainer.num_training_batches)
        self._step_losses.append(loss.detach())
        return loss

    def on_train_epoch_end(self) -> None:
        self.epoch_losses.append(float(torch.stack(self._step_losses).sum()))
        self._step_losses.clear()

    def configure_optimizers(self) -> Any:
        # A level adds up many steps, which Adam would each move by the full rate.
        step_rate = self._rate / len(self.walk) ** 0.5
        groups: Any = [{"params": [self.centres, self.contexts]}, {"params": [self.steps], "lr": step_rate}]
        optimizer = torch.optim.Adam(groups, lr=self._rate, fused=True)
        # The rate falls to zero, so that no noise is left to be mistaken for drift.
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, int(self.trainer.estimated_stepping_batches))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
