"""Word vectors at given covariate values, and their nearest neighbours."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.hypotheses import describe_values
from socembed.design.usage import Usage
from socembed.errors import InputError, check_choice, check_count, listing, warn
from socembed.models.embedding import Embedding, cosine, euclidean, kl_divergence
from socembed.text.targets import Target, blend

Ids: TypeAlias = int | slice | np.ndarray


class Space:
    """All words' Gaussians at some covariate values, under one metric.

    `ids` are those of the `targets`. A concept gets a row of its own, after the vocabulary's. Only the words that are
    `used` at those values are anyone's neighbours.
    """

    def __init__(self, embedding: Embedding, usage: Usage, at: At, metric: str, targets: Sequence[Target] = ()) -> None:
        check_choice("metric", metric, ["cosine", "kl", "euclidean"])
        self.metric, self.bounds = metric, (-1, 1) if metric == "cosine" else (0, np.inf)
        self.embedding, self.at, self._size = embedding, at, embedding.vocabulary.size
        self._concepts = [target for target in targets if target.word(self._size) is None]
        self.names = [*embedding.vocabulary.words, *(concept.name for concept in self._concepts)]
        self.ids = [self._id(target) for target in targets]
        self.means, self.used = embedding.means(at), usage.used_words(at)
        offset = self.means.mean(axis=0)  # all vectors share a large one, which would make every cosine high
        if self._concepts:
            self.means = np.vstack([self.means, embedding.target_means(at, self._concepts)])
        self.means -= offset

    def _id(self, target: Target) -> int:
        word = target.word(self._size)
        return self._size + self._concepts.index(target) if word is None else word

    @cached_property
    def variances(self) -> np.ndarray:
        own = [self.embedding.target_variances(self.at, self._concepts)] if self._concepts else []
        return np.vstack([self.embedding.variances(self.at), *own])

    def score(self, word: Ids, mean: np.ndarray, others: Ids, other: np.ndarray) -> np.ndarray:
        """The metric from `word` to `others`, were their vectors `mean` and `other`: (..., dim) gives (...)."""
        if self.metric == "kl":
            return kl_divergence(mean, self.variances[word], other, self.variances[others])
        return cosine(mean, other) if self.metric == "cosine" else euclidean(mean, other)

    def scores(self, word: int) -> np.ndarray:
        """The metric from `word` to every word, (words,)."""
        return self.score(word, self.means[word], slice(None), self.means)

    def nearest(self, word: int) -> np.ndarray:
        """The ids of the other words in use, nearest first. A concept's own words are left out."""
        order = np.argsort(self._distances(word)[: self._size], kind="stable")
        own = [word] if word < self._size else blend([self._concepts[word - self._size]], self.embedding.vocabulary)[0]
        return order[self.used[order] & ~np.isin(order, own)]

    def ranks(self, word: int) -> np.ndarray:
        """Every row's rank among the neighbours of `word`, from 1. Its own is 0, as is that of a word not in use."""
        ranks, nearest, distances = np.zeros(len(self.means), np.int64), self.nearest(word), self._distances(word)
        ranks[nearest] = np.arange(1, len(nearest) + 1)
        ranks[self._size :] = 1 + np.searchsorted(distances[nearest], distances[self._size :])
        ranks[word] = 0
        return ranks

    def _distances(self, word: int) -> np.ndarray:
        return -self.scores(word) if self.metric == "cosine" else self.scores(word)


def vector_table(embedding: Embedding, at: At) -> pd.DataFrame:
    """The mean vectors at `at`, (words, dim), indexed by word."""
    return pd.DataFrame(embedding.means(at), index=pd.Index(embedding.vocabulary.words, name="word"))


def used_targets(usage: Usage, targets: Sequence[Target], at: At) -> list[Target]:
    """The targets that occur at the values in `at`. A warning says why the others have no neighbours."""
    used = usage.used_targets(targets, at)
    if absent := [target.name for target, is_used in zip(targets, used, strict=True) if not is_used]:
        warn(f"There is no use of {listing(absent, 5)} in {describe_values(at or {})}, and so no neighbours there.")
    return list(itertools.compress(targets, used))


def neighbor_table(embedding: Embedding, usage: Usage, target: Target, at: At, metric: str, k: int) -> pd.DataFrame:
    """The `k` nearest neighbours of a word: the columns `word`, `rank` and `score`. Where it has no use, no rows."""
    check_count("k", k)
    vocabulary, space = embedding.vocabulary, Space(embedding, usage, at, metric, [target])
    (index,) = space.ids
    nearest = space.nearest(index)[: k if used_targets(usage, [target], at) else 0]
    words = [vocabulary.words[i] for i in nearest]
    return pd.DataFrame({"word": words, "rank": np.arange(1, len(nearest) + 1), "score": space.scores(index)[nearest]})


def neighbors_by_level(
    embedding: Embedding, usage: Usage, target: Target, by: str, levels: Sequence[Any] | None, metric: str, k: int
) -> pd.DataFrame:
    """`neighbor_table` at each `level` of `by`; by default, at those in which the word occurs.

    A level without neighbours has one row, of NaN. `attrs["trends"]` has `by` if the model interpolates along it.
    """
    if levels is None:
        levels = usage.values_with_uses([target], by)
    elif isinstance(levels, str) or not isinstance(levels, Iterable) or len(levels) == 0:
        raise InputError(f"levels= takes a list of values of {by!r}, not {levels!r}.")
    tables = {x: neighbor_table(embedding, usage, target, {by: x}, metric, k) for x in levels}
    if all(table.empty for table in tables.values()):
        raise InputError(f"{target.name!r} has no neighbours at these values of {by}. Choose levels= where it occurs.")
    table = pd.concat((own.reindex([0]) if own.empty else own).assign(level=x) for x, own in tables.items())
    table.attrs["trends"] = usage.trends([by])
    return table
