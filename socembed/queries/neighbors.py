"""Word vectors at given covariate values, and their nearest neighbours."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.usage import Usage
from socembed.errors import InputError, check_choice, check_count
from socembed.models.embedding import Embedding
from socembed.models.posterior.distances import cosine, euclidean, kl_divergence

Ids: TypeAlias = int | slice | np.ndarray


class Space:
    """All words' Gaussians at some covariate values, under one metric."""

    def __init__(self, embedding: Embedding, at: At, metric: str) -> None:
        check_choice("metric", metric, ["cosine", "kl", "euclidean"])
        self.metric, self.bounds = metric, (-1, 1) if metric == "cosine" else (0, np.inf)
        self.embedding, self.at = embedding, at
        self.means = embedding.means(at)
        self.means -= self.means.mean(axis=0)  # all vectors share a large offset, which would make every cosine high

    @cached_property
    def variances(self) -> np.ndarray:
        return self.embedding.variances(self.at)

    def score(self, word: Ids, mean: np.ndarray, others: Ids, other: np.ndarray) -> np.ndarray:
        """The metric from `word` to `others`, were their vectors `mean` and `other`: (..., dim) gives (...)."""
        if self.metric == "kl":
            return kl_divergence(mean, self.variances[word], other, self.variances[others])
        return cosine(mean, other) if self.metric == "cosine" else euclidean(mean, other)

    def scores(self, word: int) -> np.ndarray:
        """The metric from `word` to every word, (words,)."""
        return self.score(word, self.means[word], slice(None), self.means)

    def nearest(self, word: int) -> np.ndarray:
        """The ids of all other words, (words - 1,), nearest first."""
        order = np.argsort(-self.scores(word) if self.metric == "cosine" else self.scores(word), kind="stable")
        return order[order != word]

    def ranks(self, word: int) -> np.ndarray:
        """Every word's rank among the neighbours of `word`, (words,), from 1. Its own is 0."""
        ranks = np.zeros(len(self.means), np.int64)
        ranks[self.nearest(word)] = np.arange(1, len(ranks))
        return ranks


def vector_table(embedding: Embedding, at: At) -> pd.DataFrame:
    """The mean vectors at `at`, (words, dim), indexed by word."""
    return pd.DataFrame(embedding.means(at), index=pd.Index(embedding.vocabulary.words, name="word"))


def neighbor_table(embedding: Embedding, word: str, at: At, metric: str, k: int) -> pd.DataFrame:
    """The `k` nearest neighbours of a word: the columns `word`, `rank` and `score`."""
    check_count("k", k)
    vocabulary, space = embedding.vocabulary, Space(embedding, at, metric)
    index = vocabulary.index(word)
    nearest = space.nearest(index)[:k]
    words = [vocabulary.words[i] for i in nearest]
    return pd.DataFrame({"word": words, "rank": np.arange(1, len(nearest) + 1), "score": space.scores(index)[nearest]})


def neighbors_by_level(
    embedding: Embedding, usage: Usage, word: str, by: str, levels: Sequence[Any] | None, metric: str, k: int
) -> pd.DataFrame:
    """`neighbor_table` at each `level` of `by`; by default, at those in which the word occurs."""
    ids = [embedding.vocabulary.index(word)]
    if levels is None:
        levels = [at[by] for at in embedding.design.levels_by(by, None) if usage.at(ids, at)[0]]
    if isinstance(levels, str) or not isinstance(levels, Iterable) or len(levels) == 0:
        raise InputError(f"levels= takes a list of values of {by!r}, not {levels!r}.")
    return pd.concat(neighbor_table(embedding, word, {by: x}, metric, k).assign(level=x) for x in dict.fromkeys(levels))
