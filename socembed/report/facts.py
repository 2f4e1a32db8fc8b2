"""What happened in a fit, in plain values. The summary shows them, and a saved model keeps them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Notes(NamedTuple):
    """The summary's notes, by the stage that gave them. An update replaces those of the stages that it repeats."""

    reading: list[str]
    documents: list[str]
    training: list[str]

    @property
    def all(self) -> list[str]:
        return [str(note) for stage in self for note in stage]


class TermClusters(NamedTuple):
    """A term's cluster `columns`, each with its number of groups; and any groups that are `too_few` for a test."""

    columns: list[tuple[Any, int]]
    too_few: tuple[Any, int] | None = None

    @property
    def deciding(self) -> list[tuple[Any, int]]:
        """The groups that the test, or the lack of one, rests on."""
        return [self.too_few] if self.too_few else self.columns


@dataclass(frozen=True)
class TextFacts:
    """How the texts were read. `dropped` counts documents by reason.

    `cluster` is what the user named, with `n_clusters`; for two columns both are lists. Under cluster="auto" it is
    None, and `chosen` is as in `Documents`. `weights` has their column, and the effective number of documents.
    """

    formula: str
    dropped: dict[str, int]
    n_tokens: int
    n_tokens_in_vocab: int
    min_count: int
    codings: dict[str, str]
    cluster: Any
    n_clusters: int | list[int]
    chosen: dict[str, TermClusters] | None = None
    weights: list[Any] | None = None

    @property
    def clusters(self) -> dict[str, TermClusters]:
        """By term, whether they were chosen or named."""
        sizes = self.n_clusters if isinstance(self.n_clusters, list) else [self.n_clusters]
        named = TermClusters(list(zip(self.cluster_columns, sizes, strict=False)))
        return {term: named if self.chosen is None else self.chosen[term] for term in self.codings}

    @property
    def cluster_columns(self) -> list[Any]:
        return self.cluster if isinstance(self.cluster, list) else [] if self.cluster is None else [self.cluster]


@dataclass(frozen=True)
class FitFacts:
    """A fit to word pairs has no `text`.

    `sizes` are the settings that the method used, of dim, window, negatives and seed, and `lines` its own facts.
    The defaults are those of a fit that has not been trained yet.
    """

    text: TextFacts | None
    method: str
    method_label: str
    nobs: int
    n_vocab: int
    sizes: dict[str, int]
    settings: dict[str, Any]
    versions: dict[str, str]
    lines: list[tuple[str, str]] = field(default_factory=list)
    device: str = "cpu"
    losses: list[float] = field(default_factory=list)
    converged: bool = False
    convergence: str = "not trained yet: the tests need no vectors, so those are trained when first asked for"
    notes: Notes = field(default_factory=lambda: Notes([], [], []))
