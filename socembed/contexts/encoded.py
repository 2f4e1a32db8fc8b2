"""The `Contexts` of an encoder: a use is its vector in its passage, standardised and scaled to unit length."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute.kernels import offsets
from socembed.contexts.encoder import Encoder
from socembed.contexts.encoding import encode, shares_passages
from socembed.contexts.excerpts import documents_of
from socembed.contexts.protocol import Profile, profile, scale_places
from socembed.contexts.store import Store, use_keys, use_ranges
from socembed.text.corpus import Corpus
from socembed.text.places import Places
from socembed.text.stream import keep_probabilities

_SCALE_WORDS, _SCALE_USES = 30, 4
_SAMPLE_SEED, _SAMPLED_IF_SHARED, _SAMPLED_IF_NOT = 0, 6, 3
_TOPICAL_ABOVE = 1e-4
_LEAST_SD = 0.25  # of the typical one: a dimension that hardly varies in the sample must not drown the others
_ENCODING = threading.RLock()  # one model runs at a time, and a result that held a lock could not be copied


@dataclass(frozen=True)
class VectorUses:
    """`vectors` is (uses, dim). Every use counts the same."""

    vectors: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.ones(len(self.vectors))

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        mean = self.vectors.sum(axis=0, dtype=float) / max(len(groups), 1)
        members = sparse.csr_array((weights, (groups, np.arange(len(groups)))), (n_groups, len(groups)))
        return mean, members @ (self.vectors - mean)


class EncodedContexts:
    """Encodes uses when they are first asked for, and keeps them in the `store`, which results may share.

    All that it knows of the corpus as a whole comes from a fixed sample, so no vector depends on what else was asked.
    """

    def __init__(self, encoder: Encoder, corpus: Corpus, store: Store | None = None) -> None:
        self.encoder, self.corpus = encoder, corpus
        self.store = Store(reads_texts(corpus)) if store is None else store

    def uses(self, places: Places) -> VectorUses:
        self.prepare([places])
        return VectorUses(self._standardised(self._keys(places)))

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """From the sample. A group without any of its passages has the size 0."""
        documents, vectors = self.sampled_passages
        return profile(VectorUses(vectors), document_groups[documents], document_groups.max() + 1)

    def prepare(self, places: Iterable[Places], show: bool = True) -> None:
        """Encode in one run whatever these uses, and the fixed sample, still lack. `show` allows a progress bar."""
        keys = np.concatenate([self._fixed_keys, *map(self._keys, places)])
        with _ENCODING:
            if len(missing := self.store.missing(keys)):
                encode(self.encoder, self.corpus, missing, self.store, show)

    def has(self, places: Places) -> bool:
        """Whether these uses can be tested without any encoding."""
        return not any(len(self.store.missing(keys)) for keys in (self._keys(places), self._fixed_keys))

    def encoded_words(self) -> np.ndarray:
        """The ids of the vocabulary's words of which any use is encoded."""
        words = np.unique(self.corpus.tokens.ids[use_ranges(self.store.keys)[0]])
        return np.asarray(words[words < self.corpus.vocabulary.size])

    @cached_property
    def scale_places(self) -> list[Places]:
        """The few uses from which the distance between two words is taken."""
        return list(scale_places(self.corpus, _SCALE_WORDS, _SCALE_USES))

    @cached_property
    def sampled_passages(self) -> tuple[np.ndarray, np.ndarray]:
        """Independent draws from the corpus: their documents (passages,) and their mean vectors (passages, dim)."""
        self.prepare([])
        vectors = self._standardised(self._sample_keys.ravel()).reshape(*self._sample_keys.shape, -1)
        return documents_of(self.corpus, use_ranges(self._sample_keys[:, 0])[0]), vectors.mean(axis=1, dtype=float)

    def _keys(self, places: Places) -> np.ndarray:
        return use_keys(places.token_ranges(self.corpus))

    @cached_property
    def _sample_keys(self) -> np.ndarray:
        """(passages, uses in each). Where further uses in a passage cost nothing, more are taken."""
        each = _SAMPLED_IF_SHARED if shares_passages(self.encoder) else _SAMPLED_IF_NOT
        positions = _sampled_positions(self.corpus, self.encoder.corpus_sample, each, self.encoder.window)
        return use_keys(np.array([positions, positions + 1]))

    @cached_property
    def _fixed_keys(self) -> np.ndarray:
        return np.unique(np.concatenate([self._sample_keys.ravel(), *map(self._keys, self.scale_places)]))

    @cached_property
    def _centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        sample = self.store.get(self._sample_keys.ravel()).astype(float)
        typical = np.sqrt(sample.var(axis=0).mean()) or 1.0
        return sample.mean(axis=0), sample.std(axis=0).clip(min=_LEAST_SD * typical)

    def _standardised(self, keys: np.ndarray) -> np.ndarray:
        vectors, (centre, scale) = self.store.get(keys), self._centre_and_scale
        vectors -= centre
        vectors /= scale
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
        return vectors


def reads_texts(corpus: Corpus) -> bool:
    """Whether the corpus was given as strings. One from a saved model is taken to have been."""
    return corpus.at_hand is None or any(isinstance(text, str) for text in corpus.at_hand)


def _sampled_positions(corpus: Corpus, n_passages: int, each: int, window: int) -> np.ndarray:
    """(n_passages, each): tokens from random blocks, with grammatical words set aside as by word2vec's subsampling."""
    tokens, rng = corpus.tokens, np.random.default_rng(_SAMPLE_SEED)
    chances, rows = keep_probabilities(tokens.counts, _TOPICAL_ABOVE), []
    starts = offsets(np.diff(tokens.starts)[corpus.order.documents])  # were the documents in their order
    for anchor in rng.integers(len(tokens.ids), size=n_passages):
        rank = np.searchsorted(starts, anchor, side="right") - 1
        document = corpus.order.documents[rank]
        first = tokens.starts[document] + (anchor - starts[rank]) // window * window
        block = np.arange(first, min(first + window, tokens.starts[document + 1]))
        own = chances[tokens.ids[block]]
        rows.append(rng.choice(block, each, replace=len(block) < each, p=own / own.sum()))
    return np.array(rows)
