"""What every method is given, and what it gives back."""

from dataclasses import dataclass, field

import numpy as np

from socembed.corpus.corpus import Corpus
from socembed.design.cells import Design
from socembed.errors import InputError
from socembed.inference.model import Posterior
from socembed.posterior.diagnostics import Diagnostics
from socembed.runtime.checkpoint import Checkpoint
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
    checkpoint: Checkpoint


def require_cpu(method: str, device: str) -> None:
    if str(device) not in ("auto", "cpu"):
        raise InputError(f"method={method!r} runs on the CPU, not on device={device!r}. Use 'cpu'.")


@dataclass(frozen=True)
class Fitted:
    """`neutral_contexts` are context vectors that never saw the covariates. `lines` and `notes` go in the summary.

    `alc` also gives its `transform`, and the `corpus` with the windows that it used.
    """

    posterior: Posterior
    diagnostics: Diagnostics
    neutral_contexts: np.ndarray
    device: str = "cpu"
    lines: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    corpus: Corpus | None = None
    transform: np.ndarray | None = None
