"""Dictionary induction (Han et al. 2018, section 6): are a category's words each other's neighbours?"""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.usage import Usage
from socembed.errors import InputError, as_list, check_count
from socembed.models.embedding import Embedding
from socembed.text.vocabulary import Vocabulary
from socembed.vectors.neighbors import Space

Dictionary: TypeAlias = Mapping[Any, Iterable[str]] | pd.DataFrame


def dictionary_table(
    embedding: Embedding, usage: Usage, dictionary: Dictionary, at: At, metric: str, top: int | None, by_word: bool
) -> pd.DataFrame:
    """A row per category, or per word with `by_word`: the mean rank of fellow words, and that due to chance.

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
