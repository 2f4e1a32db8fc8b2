"""What a method makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from socembed.design.cells import At, Design
from socembed.models.posterior.diagnostics import Diagnostics
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.posterior.linear import LinearPosterior
from socembed.text.targets import Target, blend
from socembed.text.vocabulary import Vocabulary

Posterior: TypeAlias = GaussianPosterior | LinearPosterior


@dataclass(frozen=True)
class Embedding:
    """Word vectors at given covariates, with their uncertainty and diagnostics.

    Only a fit to word pairs has `own_contexts`, and only `alc` a `transform`.
    """

    vocabulary: Vocabulary
    design: Design
    posterior: Posterior
    diagnostics: Diagnostics
    own_contexts: Vocabulary | None = None
    transform: np.ndarray | None = None

    @property
    def context_vocabulary(self) -> Vocabulary:
        return self.own_contexts or self.vocabulary

    def means(self, at: At, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(words, dim). Covariates that `at` leaves out are averaged over the documents."""
        cells = self.design.cells_at(at)
        return self.posterior.means(cells.matrix, cells.sizes, words)

    def variances(self, at: At, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(words, dim): the posterior variance of each entry of `means`."""
        cells = self.design.cells_at(at)
        return self.posterior.variances(cells.matrix, cells.sizes, words)

    def target_means(self, at: At, targets: Sequence[Target]) -> np.ndarray:
        """(targets, dim): a concept has the mean of its forms' vectors, weighted by their uses."""
        words, weights = blend(targets, self.vocabulary)
        return np.asarray(weights @ self.means(at, words))

    def target_variances(self, at: At, targets: Sequence[Target]) -> np.ndarray:
        """(targets, dim). The words' posteriors are taken as independent."""
        words, weights = blend(targets, self.vocabulary)
        return np.asarray(weights.power(2) @ self.variances(at, words))
