"""Leave the deviations of a large fit until they are first needed. The drift test and the summary never need them."""

import copy
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from socembed._compute.memory import running_out_explained
from socembed._compute.progress import LONG, Progress, progress_bar
from socembed.errors import warn
from socembed.models.bbp.finishing import Finisher
from socembed.models.posterior.convergence import Settling
from socembed.models.posterior.gaussian import AnyDeviations, Deviations, GaussianPosterior
from socembed.models.variational.batches import Blocks

_MANY_CHUNKS = 20  # fewer take about a second
_SURELY_SETTLED = 0.995  # of the sample; with less, all words are solved at once, so that the fit reports on them


def with_deviations(
    posterior: GaussianPosterior,
    blocks: Blocks,
    column_terms: np.ndarray,
    fixed_scale: float | None,
    device: torch.device,
    progress: Progress,
) -> tuple[GaussianPosterior, Settling]:
    """The posterior with its deviations solved, or about to be when they are read. The values are the same."""
    if device.type != "cpu":
        with suppress(torch.OutOfMemoryError):
            own = replace(blocks, rng=copy.deepcopy(blocks.rng))  # so that the CPU would draw the same negatives
            return posterior, Settling(Finisher(posterior, own, column_terms, fixed_scale, device).finish(progress))
    finisher = Finisher(posterior, blocks, column_terms, fixed_scale, torch.device("cpu"))
    if finisher.n_chunks < _MANY_CHUNKS or (share := finisher.sample()) < _SURELY_SETTLED:
        return posterior, Settling(finisher.finish(progress))
    assert posterior.deviations is not None
    deferred = DeferredDeviations(posterior.deviations, finisher, progress.show)
    return replace(posterior, deviations=deferred), Settling(share, is_sample=True)


class DeferredDeviations:
    """Reads like `Deviations`. The `finisher` overwrites the `unfinished` ones, and is then let go with its counts."""

    def __init__(self, unfinished: AnyDeviations, finisher: Finisher, show_progress: bool) -> None:
        self._deviations, self._show_progress, self._lock = unfinished, show_progress, threading.Lock()
        self._finisher: Finisher | None = finisher

    @property
    def mean(self) -> np.ndarray:
        return self._finished().mean

    @property
    def sd(self) -> np.ndarray:
        return self._finished().sd

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has the plain values."""
        return Deviations, (self.mean, self.sd)

    def _finished(self) -> AnyDeviations:
        with self._lock:
            if self._finisher is not None:
                with progress_bar(self._show_progress, LONG) as progress, running_out_explained():
                    progress.stage("Word deviations", 100)
                    settling = Settling(self._finisher.finish(progress))
                self._finisher = None
                if settling.problem:
                    warn(settling.problem)
        return self._deviations
