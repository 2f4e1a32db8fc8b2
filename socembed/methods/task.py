"""What every method is given, and what it gives back."""

from dataclasses import dataclass, field

import numpy as np

from socembed.corpus.corpus import Corpus
from socembed.design.cells import Design
from socembed.inference.model import Posterior
from socembed.posterior.diagnostics import Diagnostics
from socembed.runtime.progress import Progress


@dataclass(frozen=True)
class Task:
    corpus: Corpus
    design: Design
    dim: int
    window: int
    negatives: int
    seed: int
    device: str
    progress: Progress


@dataclass(frozen=True)
class Fitted:
    """`neutral_contexts` are context vectors that never saw the covariates. `lines` and `notes` go in the summary."""

    posterior: Posterior
    diagnostics: Diagnostics
    neutral_contexts: np.ndarray
    device: str = "cpu"
    lines: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
