"""What a posterior method would cost, known before it starts."""

from dataclasses import dataclass
from typing import NamedTuple

# Rough rates of one core, good to a factor of about three: enough to tell minutes from days.
MATRIX_FLOPS, _LOOP_FLOPS, _SECONDS_PER_ENTRY = 3e10, 5e9, 3e-8


class Cost(NamedTuple):
    """`memory` is in bytes, beside the draws."""

    memory: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Size:
    """`n_entries` counts distinct (word, cell, context) triples."""

    n_words: int
    n_contexts: int
    n_columns: int
    dim: int
    n_entries: int

    @property
    def n_parameters(self) -> int:
        return (self.n_words * self.n_columns + self.n_contexts) * self.dim

    @property
    def gradient_seconds(self) -> float:
        per_entry = _SECONDS_PER_ENTRY + 6 * self.dim / _LOOP_FLOPS
        return self.n_entries * per_entry + 100 * self.n_parameters / _LOOP_FLOPS

    @property
    def blocks(self) -> Cost:
        """The cost of forming and factorising each word's and each context's block of the Hessian."""
        width = self.n_columns * self.dim
        flops = 4 * self.n_entries * self.dim**2 + self.n_words * width**3 + self.n_contexts * self.dim**3
        return Cost(24 * width**2, flops / MATRIX_FLOPS)
