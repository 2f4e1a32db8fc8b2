"""Word vectors at given covariate values: their neighbours, a dictionary's ranks, and how far they move."""

import fnmatch
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.levels import between_values, describe_values, levels_of
from socembed.design.usage import Usage
from socembed.errors import InputError, as_list, check_choice, check_count, listing, warn
from socembed.models.embedding import Embedding, cosine, euclidean, kl_divergence
from socembed.text.targets import Target, blend
from socembed.text.vocabulary import Vocabulary

Ids: TypeAlias = int | slice | np.ndarray
Dictionary: TypeAlias = Mapping[Any, Iterable[str]] | pd.DataFrame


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
        concepts = [self.embedding.target_variances(self.at, self._concepts)] if self._concepts else []
        return np.vstack([self.embedding.variances(self.at), *concepts])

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
        itself = (
            [word] if word < self._size else blend([self._concepts[word - self._size]], self.embedding.vocabulary)[0]
        )
        return order[self.used[order] & ~np.isin(order, itself)]

    def ranks(self, word: int) -> np.ndarray:
        """Every row's rank among the neighbours of `word`, from 1. Its own is 0, as is that of a word not in use."""
        ranks, nearest, distances = np.zeros(len(self.means), np.int64), self.nearest(word), self._distances(word)
        ranks[nearest] = np.arange(1, len(nearest) + 1)
        ranks[self._size :] = 1 + np.searchsorted(distances[nearest], distances[self._size :])
        ranks[word] = 0
        return ranks

    def _distances(self, word: int) -> np.ndarray:
        return -self.scores(word) if self.metric == "cosine" else self.scores(word)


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
    table = pd.concat((rows.reindex([0]) if rows.empty else rows).assign(level=x) for x, rows in tables.items())
    table.attrs["trends"] = usage.trends([by])
    return table


def dictionary_table(
    embedding: Embedding, usage: Usage, dictionary: Dictionary, at: At, metric: str, top: int | None, by_word: bool
) -> pd.DataFrame:
    """A row per category, or per word with `by_word`: the mean rank of fellow words, and that due to chance.

    This is the dictionary induction of Han et al. (2018, section 6).
    Only the words that are used at the values in `at` are matched and ranked.
    """
    if top is not None:
        check_count("top", top)
    vocabulary, space = embedding.vocabulary, Space(embedding, usage, at, metric)
    summaries, rows, used = [], [], set(np.flatnonzero(space.used).tolist())
    for category, patterns in _categories(dictionary).items():
        matches = [_matching(vocabulary, pattern, top) & used for pattern in patterns]
        ids = np.array(sorted(set().union(*matches)), dtype=int)
        ranks = np.array([_mean_ranks(space, word, ids[ids != word], top) for word in ids])
        rows += [(category, vocabulary.words[word], *pair) for word, pair in zip(ids, ranks, strict=True)]
        means = ranks.mean(axis=0) if len(ids) else (np.nan, np.nan)
        summaries.append((category, len(patterns), sum(not found for found in matches), len(ids), *means))
    labels = ["word"] if by_word else ["n_patterns", "n_unmatched", "n_words"]
    table = pd.DataFrame(rows if by_word else summaries, columns=["category", *labels, "mean_rank", "chance_rank"])
    return table.assign(percentile=100 * table["mean_rank"] / max(len(used), 1))


def _mean_ranks(space: Space, word: int, fellows: np.ndarray, top: int | None) -> tuple[float, float]:
    """The mean rank of a word's fellows, and of all the words that a pattern could have matched."""
    if len(fellows) == 0:
        return np.nan, np.nan
    ranks = space.ranks(word)
    return ranks[fellows].mean(), ranks[:top][ranks[:top] > 0].mean()


def _categories(dictionary: Dictionary) -> dict[Any, list[str]]:
    """The patterns of each category, from a mapping or a table."""
    if isinstance(dictionary, pd.DataFrame):
        names = ["category", "pattern"]
        if len(dictionary.columns) == 2 and set(dictionary.columns) != set(names):
            dictionary = dictionary.set_axis(names, axis=1)
        if set(names) <= set(dictionary.columns):
            dictionary = dict(iter(dictionary.groupby("category", sort=False, dropna=False)["pattern"]))
    if isinstance(dictionary, Mapping) and all(
        isinstance(patterns, Iterable) and not isinstance(patterns, Mapping) for patterns in dictionary.values()
    ):
        categories = {category: as_list(patterns) for category, patterns in dictionary.items()}
        if categories and all(isinstance(p, str) for patterns in categories.values() for p in patterns):
            return categories
    raise InputError(
        "A dictionary maps each category to a list of patterns, such as {'economy': ['tax*', 'budget']}, "
        "or is a DataFrame with the columns 'category' and 'pattern'. Every pattern must be a string."
    )


def _matching(vocabulary: Vocabulary, pattern: str, top: int | None) -> set[int]:
    """The ids of the words, among the `top` most frequent, that match a pattern such as 'tax*'."""
    glob = re.compile(fnmatch.translate(vocabulary.spelling(pattern)), re.IGNORECASE)
    return {position for position, word in enumerate(vocabulary.words[:top]) if glob.match(word)}


def ranking_table(
    embedding: Embedding, usage: Usage, name: str | None, between: Sequence[Any] | None, ids: np.ndarray
) -> pd.DataFrame:
    """A row per word of `ids`, ranked by how far its vector moves `between` two values of the term `name`.

    By default those are the first and last levels. A word without a use at one of them has NaN, and comes last.
    """
    design = embedding.design
    if name is None and len(design.terms) != 1:
        raise InputError("drift_ranking() needs the term to move along, as in drift_ranking('decade').")
    term = design.terms[0] if name is None else design.find_term(name)
    if between is None:
        column = term.atoms[0].columns[0]
        levels = (
            getattr(design.factors[term.atoms[0]], "order", None)
            or levels_of(design, column, design.frame[column]).values
        )
        between = (levels[0], levels[-1])
    ends = between_values(design, term, between)
    means = [embedding.means(end, ids) for end in ends]
    (n_first, in_first), (n_second, in_second) = ((usage.word_counts(e)[ids], usage.used_words(e)[ids]) for e in ends)
    first, second = (describe_values(end) for end in ends)
    notes = [f"absent from {first} and {second}", f"absent from {first}", f"absent from {second}"]
    table = pd.DataFrame(
        {
            "word": [embedding.vocabulary.words[i] for i in ids],
            "n_first": n_first,
            "n_second": n_second,
            "l2": np.where(in_first & in_second, euclidean(*means), np.nan),
            "cosine": np.where(in_first & in_second, cosine(*means), np.nan),
            "note": np.select([~in_first & ~in_second, ~in_first, ~in_second], notes, ""),
        }
    ).sort_values("l2", ascending=False, kind="stable", ignore_index=True)
    table.insert(5, "rank", pd.Series(table.index + 1).where(table["l2"].notna()))
    return table
