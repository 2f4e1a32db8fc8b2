"""Word vectors at given covariate values, and their nearest neighbours."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed.errors import check_choice, check_count
from socembed.inference.distances import cosine, euclidean, kl_divergence
from socembed.inference.model import FittedModel

Ids: TypeAlias = int | slice | np.ndarray


class Space:
    """All words' Gaussians at some covariate values, under one metric."""

    def __init__(self, model: FittedModel, at: Mapping[str, Any] | None, metric: str) -> None:
        check_choice("metric", metric, ["cosine", "kl", "euclidean"])
        cells = model.design.cells_at(at)
        self.metric, self.bounds = metric, (-1, 1) if metric == "cosine" else (0, np.inf)
        self.means = model.posterior.means(cells.matrix, cells.sizes)
        # All vectors share a large offset, which would make every cosine high.
        self.means -= self.means.mean(axis=0)
        self.cells, self._posterior = cells, model.posterior

    @cached_property
    def variances(self) -> np.ndarray:
        return self._posterior.variances(self.cells.matrix, self.cells.sizes)

    def score(self, word: Ids, mean: np.ndarray, others: Ids, other: np.ndarray) -> np.ndarray:
        """From `word` to `others`, were they at the given means."""
        if self.metric == "kl":
            return kl_divergence(mean, self.variances[word], other, self.variances[others])
        return cosine(mean, other) if self.metric == "cosine" else euclidean(mean, other)

    def scores(self, word: int) -> np.ndarray:
        """From `word` to every word."""
        return self.score(word, self.means[word], slice(None), self.means)

    def nearest(self, word: int) -> np.ndarray:
        """All other words, nearest first."""
        order = np.argsort(self.scores(word) * (-1 if self.metric == "cosine" else 1), kind="stable")
        return order[order != word]

    def ranks(self, word: int) -> np.ndarray:
        """Every word's rank among the neighbours of `word`, from 1."""
        ranks = np.zeros(len(self.means), np.int64)
        ranks[self.nearest(word)] = np.arange(1, len(ranks))
        return ranks


def vector_table(model: FittedModel, at: Mapping[str, Any] | None) -> pd.DataFrame:
    cells = model.design.cells_at(at)
    words = pd.Index(model.corpus.vocabulary.words, name="word")
    return pd.DataFrame(model.posterior.means(cells.matrix, cells.sizes), index=words)


def neighbor_table(model: FittedModel, word: str, at: Mapping[str, Any] | None, metric: str, k: int) -> pd.DataFrame:
    check_count("k", k)
    vocabulary, space = model.corpus.vocabulary, Space(model, at, metric)
    index = vocabulary.index(word)
    nearest = space.nearest(index)[:k]
    words = [vocabulary.words[i] for i in nearest]
    return pd.DataFrame({"word": words, "rank": np.arange(1, len(nearest) + 1), "score": space.scores(index)[nearest]})
