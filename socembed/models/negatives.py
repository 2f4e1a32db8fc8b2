"""Negative samples that a whole block of rows shares."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class NegativeSampler:
    """`rates[c]` is how often context `c` serves as a negative, per observed pair, in expectation."""

    rates: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray, power: float, per_pair: float) -> "NegativeSampler":
        """Return a sampler with rates proportional to `counts` (contexts,) to the `power`, which sum to `per_pair`."""
        weights = (counts / counts.max()) ** power
        return cls(per_pair * weights / weights.sum())

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return at most `size` distinct contexts and a weight for each. A context's expected weight is its rate."""
        if size >= len(self.rates):
            return np.arange(len(self.rates)), self.rates.astype(np.float32)
        # One draw from each equal slice of the distribution: less noise than independent draws.
        cumulative = np.cumsum(self.rates)
        points = (np.arange(size) + rng.random(size)) * (cumulative[-1] / size)
        drawn = np.searchsorted(cumulative[:-1], points, side="right")
        contexts, times = np.unique(drawn, return_counts=True)
        return contexts, (times * cumulative[-1] / size).astype(np.float32)
