"""The priors' share of the variational objective."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class ScaleMixture:
    """weight N(0, wide^2) + (1 - weight) N(0, narrow^2) on each coordinate (Eq. 2 of Han et al.)."""

    weight: float
    wide: float
    narrow: float

    @property
    def precision(self) -> float:
        return self.weight / self.wide**2 + (1 - self.weight) / self.narrow**2

    def log_ratio(self, sample: Tensor, log_sd: Tensor, noise: Tensor) -> Tensor:
        """Return log q - log p for each row of `sample` (rows, dim): a one-draw estimate of its KL (Eq. 3).

        `sample` is mean + sd * noise, and `log_sd` (rows,) is each row's sum of log(sd).
        """
        # The wide component's log density plus the narrow one's share, which takes few passes over `sample`.
        squares, wide = sample.square(), math.log(self.weight / self.wide)
        odds = squares.mul(0.5 / self.wide**2 - 0.5 / self.narrow**2)
        odds += math.log((1 - self.weight) / self.narrow) - wide
        log_p = sample.shape[1] * wide - squares.sum(1) * (0.5 / self.wide**2) + functional.softplus(odds).sum(1)
        return -log_sd - 0.5 * torch.linalg.vector_norm(noise, dim=1).square() - log_p


def gaussian_kl(mean: Tensor, sd: Tensor, prior_sd: float) -> Tensor:
    """Return the KL (rows,) from N(mean, sd^2 I) to N(0, prior_sd^2 I). `mean` is (rows, dim), `sd` is (rows,)."""
    ratio = sd / prior_sd
    return mean.shape[1] * (0.5 * (ratio.square() - 1) - ratio.log()) + mean.square().sum(1) / (2 * prior_sd**2)
