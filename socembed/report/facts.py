"""What happened in a fit, in plain values. The summary shows them, and a saved model keeps them."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Notes(NamedTuple):
    """The summary's notes, by the stage that gave them. An update replaces those of the stages that it repeats."""

    reading: list[str]
    documents: list[str]
    training: list[str]

    @property
    def all(self) -> list[str]:
        return self.reading + self.documents + self.training


@dataclass(frozen=True)
class TextFacts:
    """How the texts were read. `dropped` counts documents by reason. For two cluster columns, the last are lists."""

    formula: str
    dropped: dict[str, int]
    n_tokens: int
    n_tokens_in_vocab: int
    min_count: int
    codings: dict[str, str]
    cluster: Any
    n_clusters: int | list[int]

    @property
    def cluster_columns(self) -> list[Any]:
        return self.cluster if isinstance(self.cluster, list) else [] if self.cluster is None else [self.cluster]


@dataclass(frozen=True)
class FitFacts:
    """A fit to word pairs has no `text`.

    `sizes` are the settings that the method used, of dim, window, negatives and seed, and `lines` its own facts.
    """

    text: TextFacts | None
    method: str
    method_label: str
    nobs: int
    n_vocab: int
    sizes: dict[str, int]
    lines: list[tuple[str, str]]
    device: str
    losses: list[float]
    converged: bool
    convergence: str
    notes: Notes
    settings: dict[str, Any]
    versions: dict[str, str]
