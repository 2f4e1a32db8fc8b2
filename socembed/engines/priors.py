"""The priors' share of the variational objective."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class ScaleMixture:
    """weight N(0, wide^2) + (1 - weight) N(0, narrow^2) on each coordinate (Eq. 2 of Han et al.)."""

    weight: float
    wide: float
    narrow: float

    @property
    def precision(self) -> float:
        return self.weight / self.wide**2 + (1 - self.weight) / self.narrow**2

    def log_ratio(self, sample: Tensor, sd: Tensor, noise: Tensor) -> Tensor:
        """log q - log p per row of `sample` = mean + sd * noise: a one-draw estimate of its KL (Eq. 3)."""
        squares = sample.square()
        wide = math.log(self.weight / self.wide) - squares * (0.5 / self.wide**2)
        narrow = math.log((1 - self.weight) / self.narrow) - squares * (0.5 / self.narrow**2)
        return -(sd.log() + 0.5 * noise.square() + torch.logaddexp(wide, narrow)).sum(1)


def gaussian_kl(mean: Tensor, sd: Tensor, prior_sd: float) -> Tensor:
    """KL from N(mean, sd^2 I) to N(0, prior_sd^2 I), for each row of `mean` and entry of `sd`."""
    ratio = sd / prior_sd
    return mean.shape[1] * (0.5 * (ratio.square() - 1) - ratio.log()) + mean.square().sum(1) / (
        2 * prior_sd**2
    )
