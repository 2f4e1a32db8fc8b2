"""What the drift test asks of a way to describe uses, and what follows from that for every kind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from socembed.text.corpus import Corpus
from socembed.text.places import Places, places_at
from socembed.text.stream import evenly

_SCALE_RANKS, _SCALE_WORDS, _SCALE_USES = 2000, 700, 500


@dataclass(frozen=True)
class Profile:
    """The mean context of some groups of uses.

    `overall` (dim,) is the mean of all uses, and `excess` (groups, dim) each group's difference from it.
    `sizes` (groups,) adds up the sizes of each group's uses.
    """

    overall: np.ndarray
    excess: np.ndarray
    sizes: np.ndarray


class Uses(Protocol):
    """A vector for each of some uses. A common word has a million, so only their sums are asked for."""

    @property
    def sizes(self) -> np.ndarray:
        """(uses,): how much each use counts in a mean. It is 0 for a use that has no context."""

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector (dim,), and by group the sum of weight * size * (vector - mean): (n_groups, dim)."""


class Contexts(Protocol):
    """Describes uses without looking at any covariate, so a placebo or a new cluster needs no new description."""

    def uses(self, places: Places) -> Uses:
        """The uses at some places of the corpus."""

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """The profile of all words' uses, by groups of documents that are numbered from 0."""


def profile(uses: Uses, groups: np.ndarray, n_groups: int) -> Profile:
    """The mean context of each group. `groups` (uses,) numbers them from 0."""
    sizes = np.bincount(groups, uses.sizes, n_groups)
    overall, sums = uses.sums(groups, np.ones(len(groups)), n_groups)
    return Profile(overall, sums / sizes.clip(min=1)[:, None], sizes)


def scale_places(corpus: Corpus, n_words: int = _SCALE_WORDS, n_uses: int = _SCALE_USES) -> Iterator[Places]:
    """For each of at most `n_words` frequent words, at most `n_uses` of its uses."""
    stream = corpus.stream
    for word in evenly(np.arange(min(_SCALE_RANKS, stream.n_words)), n_words):
        yield places_at(stream, stream.occurrences(word), [word]).in_order(corpus, n_uses)


def word_distance(contexts: Contexts, words: Iterable[Places]) -> float:
    """The median squared distance between the mean contexts of two of the `words`."""
    halves = []
    for places in words:
        by_half = profile(contexts.uses(places), np.arange(len(places)) % 2, 2)
        if (by_half.sizes > 0).all():
            halves.append(by_half.overall + by_half.excess)
    if len(halves) < 2:
        return np.nan
    # Multiplying the differences from two halves of the uses leaves their sampling noise out.
    first, second = np.stack(halves, axis=1)
    products = first @ second.T
    own = np.diag(products)
    distances = (own[:, None] + own - products - products.T)[np.triu_indices(len(own), 1)]
    # In text with no structure that median is zero, and the noise is the only scale left.
    noise = np.median(((first - second) ** 2).sum(axis=1))
    return float(max(np.median(distances), 0.05 * noise))
