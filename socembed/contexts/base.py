"""What the questions ask of a way to describe uses. They need not know which kind they have."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from socembed.text.corpus import Corpus
from socembed.text.places import Places, places_at
from socembed.text.stream import evenly

TOPICAL_ABOVE = 1e-4  # more frequent words are set aside, as by word2vec's subsampling, where the topic is wanted
_SCALE_RANKS = 2000


@dataclass(frozen=True)
class Profile:
    """The mean context of some groups of uses.

    `overall` (dim,) is the mean of all uses, and `excess` (groups, dim) each group's difference from it.
    `sizes` (groups,) adds up the sizes of each group's uses.
    """

    overall: np.ndarray
    excess: np.ndarray
    sizes: np.ndarray

    @property
    def means(self) -> np.ndarray:
        return np.asarray(self.overall + self.excess)


class Uses(Protocol):
    """A vector for each of some uses. A common word has a million, so only their sums are asked for."""

    @property
    def sizes(self) -> np.ndarray:
        """(uses,): how much each use counts in a mean. It is 0 for a use that has no context."""

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean vector (dim,), and by group the sum of weight * size * (vector - mean): (n_groups, dim)."""


class Contexts(ABC):
    """Describes uses without looking at any covariate, so a placebo or a new cluster needs no new description.

    If a description `is_costly`, at most `max_uses` of a word are described, and the corpus is known by a sample.
    If it `varies_with_length`, a long text and a short one with the same content get different vectors.
    """

    corpus: Corpus
    is_costly: ClassVar[bool]
    varies_with_length: ClassVar[bool]
    scale_words: ClassVar[int]
    scale_uses: ClassVar[int]
    max_uses: int | None = None

    @abstractmethod
    def uses(self, places: Places) -> Uses:
        """The uses at some places of the corpus."""

    @abstractmethod
    def sense_vectors(self, places: Places) -> np.ndarray:
        """(uses, dim): a vector for each single use, by which to tell senses apart. Zero if it has no context."""

    @abstractmethod
    def document_profile(self) -> tuple[Profile, np.ndarray]:
        """The profile of each document's words, and the number of them that it rests on (documents,)."""

    @abstractmethod
    def text_vectors(self, show: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """(documents, dim): a vector for each whole text; and (documents,) how much it counts: 0 if it has none."""

    def by_words(self, windows: "Contexts") -> "Contexts":
        """Contexts whose `text_vectors` are means of word vectors: the built-in `windows`, if there are no better."""
        return windows

    @property
    def can_describe_texts(self) -> bool:
        """Whether `text_vectors` can be had. A saved model may lack what an encoder needs."""
        return True

    def prepare(self, places: Iterable[Places], show: bool = True) -> None:  # noqa: B027
        """Describe these uses in one run, if that is quicker than one word at a time. `show` allows a progress bar."""

    @property
    def topical(self) -> "Contexts":
        """What positions and cosines are read from."""
        return self

    def without_grammar(self, direction: np.ndarray) -> np.ndarray:
        """The part of a direction (dim,) that may serve as an axis of meaning."""
        return direction

    def profile(self, places: Places, groups: np.ndarray, n_groups: int) -> Profile:
        """The mean context of each group. `groups` (uses,) numbers them from 0."""
        uses = self.uses(places)
        sizes = np.bincount(groups, uses.sizes, n_groups)
        overall, sums = uses.sums(groups, np.ones(len(groups)), n_groups)
        return Profile(overall, sums / sizes.clip(min=1)[:, None], sizes)

    def halves(self, places: Places) -> Profile:
        """The profile of every other use, and of the rest."""
        return self.profile(places, np.arange(len(places)) % 2, 2)

    @cached_property
    def scale_places(self) -> list[Places]:
        """Some uses of some frequent words, from which `word_distance` is taken."""
        stream = self.corpus.stream
        words = evenly(np.arange(min(_SCALE_RANKS, stream.n_words)), self.scale_words)
        return [
            places_at(stream, stream.occurrences(word), [word]).in_order(self.corpus, self.scale_uses) for word in words
        ]

    @cached_property
    def word_distance(self) -> float:
        """The median squared distance between the mean contexts of two frequent words: the unit of effects."""
        halves = [found.means for found in map(self.halves, self.scale_places) if (found.sizes > 0).all()]
        if len(halves) < 2:
            return np.nan
        # Multiplying the differences from two halves of the uses leaves their sampling noise out.
        first, second = np.stack(halves, axis=1)
        products = first @ second.T
        squares = np.diag(products)
        distances = (squares[:, None] + squares - products - products.T)[np.triu_indices(len(squares), 1)]
        # In text with no structure that median is zero, and the noise is the only scale left.
        noise = np.median(((first - second) ** 2).sum(axis=1))
        return float(max(np.median(distances), 0.05 * noise))
