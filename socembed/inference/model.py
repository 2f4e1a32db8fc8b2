"""Everything that a fit leaves behind for tests and comparisons."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socembed.corpus.corpus import Corpus
from socembed.design.cells import Design
from socembed.inference.units import UnitBuilder
from socembed.inference.windows import Windows
from socembed.posterior.gaussian import GaussianPosterior


@dataclass(frozen=True)
class FittedModel:
    """`clusters` numbers each document's cluster. `neutral_contexts` were fitted without the covariates."""

    corpus: Corpus
    design: Design
    clusters: np.ndarray
    posterior: GaussianPosterior
    neutral_contexts: np.ndarray
    window: int
    seed: int

    @cached_property
    def windows(self) -> Windows:
        return Windows(self.corpus.stream, self.neutral_contexts, self.window)

    @cached_property
    def unit_builder(self) -> UnitBuilder:
        return UnitBuilder(self.windows, self.design, self.clusters, self.seed)
