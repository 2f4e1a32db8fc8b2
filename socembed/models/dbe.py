"""`method="dbe"`: dynamic Bernoulli embeddings (Rudolph and Blei 2018)."""

import math
import numbers
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from socembed._compute.files import PathLike
from socembed.design.cells import Design
from socembed.design.documents import Documents
from socembed.design.factors import Categorical
from socembed.design.ordering import sorted_levels
from socembed.errors import InputError, listing, warn
from socembed.models.diagnostics import epoch_diagnostics, scaled_losses
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.models.method import Method, Task, Trained
from socembed.models.pairs import NegativeSampler
from socembed.text.stream import subsample

_STEPS, _FEWEST_EPOCHS = 320, 4


@dataclass(frozen=True)
class Dbe(Method):
    name = "dbe"
    label = "dynamic Bernoulli embeddings"
    has_trends = False

    epochs: int | None = None
    learning_rate: float = 0.02
    subsample: float | None = 1e-4
    prior_sd: float = 1.0
    step_sd: float = 0.1
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        self.check_counts("epochs", unless=(None,))
        self.check_positive("subsample", unless=(None,))
        self.check_positive("learning_rate", "prior_sd", "step_sd")

    def fit(self, documents: Documents, task: Task) -> Trained:
        design, stream = documents.design, documents.corpus.stream
        factor, times = _timeline(design)
        design.check_size(8 * 4 * stream.n_words * task.dim)  # the steps, the levels, their gradients, and Adam's sums
        order = np.argsort(times)
        place_in_time = np.argsort(order)

        from socembed.models.dbe_training import Batches, DynamicBernoulli, first_vectors  # torch takes seconds to load
        from socembed.models.trainer import find_hardware, run_trainer

        rng = np.random.default_rng(task.seed)
        hardware = find_hardware(task.device)
        _, pmi = task.count(documents, self.subsample, rng, by_cell=False)
        thinned = stream if self.subsample is None else subsample(stream, self.subsample, rng)
        sampler = NegativeSampler.from_counts(stream.counts, 0.75, task.negatives)
        batches = Batches(thinned, place_in_time[factor.codes(design.frame)], task.window, sampler, rng)
        if len(batches) == 0:
            raise InputError("Subsampling leaves no document with two words. Pass subsample=None, or add text.")
        gaps = np.diff(times[order])
        step_sd = self.step_sd * np.sqrt(gaps / np.median(gaps))
        words, contexts = first_vectors(pmi, task.window, task.negatives, rng)
        module = DynamicBernoulli(batches, words, contexts, self.prior_sd, step_sd, self.learning_rate)
        epochs = self.epochs or max(_FEWEST_EPOCHS, math.ceil(_STEPS / len(batches)))
        task.progress.stage("Training", 100)
        run_trainer(module, epochs, epochs, hardware, task)

        diagnostics = epoch_diagnostics(scaled_losses(module.epoch_losses, len(thinned.ids), self.learning_rate))
        if diagnostics.problem and self.epochs is None:
            warn(diagnostics.problem)
        posterior = _as_coefficients(module.vectors().detach().cpu().numpy(), place_in_time)
        walk = f"steps of SD {self.step_sd:g} through {listing((factor.levels[i] for i in order), 6)}"
        embedding = Embedding(documents.corpus.vocabulary, design, posterior, diagnostics)
        return Trained(embedding, str(hardware.device), lines=[("Walk", walk)])


def _as_coefficients(vectors: np.ndarray, place_in_time: np.ndarray) -> LinearPosterior:
    """Return the coefficients that give `vectors` (levels in time, words, dim). A design row is a dummy over root 2."""
    centre = vectors.mean(axis=0, keepdims=True)
    coefficients = np.concatenate([centre, (vectors[place_in_time] - centre) * 2**0.5])
    return LinearPosterior.point(np.ascontiguousarray(coefficients.swapaxes(0, 1)))


def _timeline(design: Design) -> tuple[Categorical, np.ndarray]:
    """Return the one factor, and each level's place in time."""
    if len(design.terms) != 1 or len(design.factors) != 1 or not design.is_categorical:
        raise InputError(
            "method='dbe' takes exactly one ordered term, as in 'text ~ decade', and this formula has "
            f"{listing(term.label for term in design.terms) or 'none'}. For anything else use method='bbp'."
        )
    (factor,) = design.factors.values()
    assert isinstance(factor, Categorical)
    if all(isinstance(level, numbers.Real) for level in factor.levels):
        return factor, np.array(factor.levels, float)
    if all(isinstance(level, pd.Timestamp) for level in factor.levels):
        return factor, np.array([level.timestamp() for level in factor.levels])
    leading = [re.match(r"\d+", str(level)) for level in factor.levels]  # '1990s', '9th Congress'
    times = [float(found[0]) for found in leading if found]
    places, _, ordered = sorted_levels(pd.Series(factor.levels, dtype=object))
    if factor.order is None and len(set(times)) == factor.width and (np.argsort(times) == np.argsort(places)).all():
        return factor, np.array(times)
    if factor.order is None and not ordered and factor.width > 2:
        raise InputError(
            f"method='dbe' needs the order of {factor.atom.label}, whose levels are {listing(factor.levels, 6)}. Give "
            f"it as in C({factor.atom.columns[0]}, levels=['first', 'second']), or use an ordered Categorical."
        )
    return factor, np.array(places if factor.order is None else list(map(factor.order.index, factor.levels)), float)
