"""What every method is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np

from socembed._compute.checkpoint import Checkpoint
from socembed._compute.progress import Progress
from socembed.design.documents import Documents
from socembed.errors import InputError, Note, check_between, check_count
from socembed.models.embedding import Embedding
from socembed.text.count_vectors import Factorization, Iteration, PairCounts, count_and_factorize, subspace_iteration


@dataclass(frozen=True)
class Task:
    """The arguments of a fit that all methods share. `given_vectors` has a row per distinct token."""

    device: str
    progress: Progress
    checkpoint: Checkpoint
    dim: int
    seed: int
    window: int = 0
    negatives: int = 0
    given_vectors: np.ndarray | None = None

    def count(
        self,
        documents: Documents,
        threshold: float | None,
        rng: np.random.Generator,
        by_cell: bool = True,
        iterate: Iteration = subspace_iteration,
    ) -> tuple[PairCounts, Factorization]:
        """Return the counts of word pairs after subsampling at `threshold`, and the factors of their PMI."""
        cells = documents.design.coarse_cells.of_document if by_cell else None
        stream = documents.corpus.stream
        return count_and_factorize(stream, cells, threshold, self.window, self.dim, rng, self.progress, iterate)


@dataclass(frozen=True)
class Trained:
    """What a method returns. `lines` (a label and its text) and `notes` go in the summary."""

    embedding: Embedding
    device: str = "cpu"
    lines: list[tuple[str, str]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Method(ABC):
    """A subclass's fields are its options, which `fit` takes by name. docs/api.md describes them."""

    name: ClassVar[str]
    label: ClassVar[str]
    has_trends: ClassVar[bool] = True  # if not, each value of a numeric covariate is a level
    takes_vectors: ClassVar[bool] = False  # if so, its option `vectors` is read into `Task.given_vectors`

    @abstractmethod
    def fit(self, documents: Documents, task: Task) -> Trained: ...

    @classmethod
    def with_options(cls, options: Mapping[str, Any]) -> Self:
        """Return the method with these options. Override this where one option sets the defaults of others."""
        return cls(**options)

    @property
    def usual_negatives(self) -> int | None:
        """The default of `negatives`, if it is not that of `fit`."""
        return None

    @classmethod
    def as_before(cls, settings: Mapping[str, Any], transform: np.ndarray | None) -> Self:
        """Return the method with an earlier fit's `settings` and any `transform`, but without its checkpoint."""
        names = {option.name for option in fields(cls)} - {"checkpoint"}
        return cls(**{name: value for name, value in settings.items() if name in names})

    def check_cpu(self, device: str) -> None:
        if str(device) not in ("auto", "cpu"):
            raise InputError(f"method={self.name!r} runs on the CPU, not on device={device!r}. Use 'cpu'.")

    def check_positive(self, *names: str, unless: tuple[Any, ...] = ()) -> None:
        for name in names:
            if getattr(self, name) not in unless:
                check_between(name, getattr(self, name), 0)

    def check_counts(self, *names: str, unless: tuple[Any, ...] = ()) -> None:
        for name in names:
            if getattr(self, name) not in unless:
                check_count(name, getattr(self, name))
