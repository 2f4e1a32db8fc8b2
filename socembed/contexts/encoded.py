"""The `Contexts` of an encoder: a use is its vector in its passage, standardised or projected, of unit length."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from socembed._compute.interrupts import safely_interrupted
from socembed._compute.kernels import expand_ranges, offsets, sum_by
from socembed.contexts.base import TOPICAL_ABOVE, Contexts, Profile
from socembed.contexts.encoder import PROJECTIONS, Encoder, is_function, model_name, same_vectors
from socembed.contexts.encoding import Store, encode, shares_passages, text_keys, use_keys, use_ranges
from socembed.contexts.windows import Windows
from socembed.errors import InputError
from socembed.text.corpus import Corpus
from socembed.text.places import Places, places_at
from socembed.text.stream import keep_probabilities

_SAMPLE_SEED, _SAMPLED_IF_SHARED, _SAMPLED_IF_NOT = 0, 6, 3
_WORDS_PER_DOCUMENT = 16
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
        return mean, sum_by(groups, self.vectors - mean, weights, n_groups)


class EncodedContexts(Contexts):
    """Encodes uses when they are first asked for, and keeps them in the `store`, which results may share.

    All that it knows of the corpus as a whole comes from a fixed sample, so no vector depends on what else was asked.
    """

    is_costly = varies_with_length = True
    scale_words, scale_uses = 30, 4

    def __init__(self, encoder: Encoder, corpus: Corpus, store: Store | None = None) -> None:
        self.encoder, self.corpus, self.max_uses = encoder, corpus, encoder.max_uses
        self.store = Store(reads_texts(corpus)) if store is None else store

    def uses(self, places: Places) -> VectorUses:
        self.prepare([places])
        return VectorUses(self._standardised(self._keys(places)))

    def sense_vectors(self, places: Places) -> np.ndarray:
        return self.uses(places).vectors

    def document_profile(self) -> tuple[Profile, np.ndarray]:
        """From a few evenly spaced words of each document, since an encoder could not read them all."""
        places = self._document_places
        profile = self.profile(places, places.documents, self.corpus.tokens.n_documents)
        return profile, profile.sizes.astype(int)

    def text_vectors(self, show: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """A model reads each text whole. A function knows only of uses, so it gives the mean of some."""
        if is_function(self.encoder):
            self.prepare([self._document_places], show)
            profile, sizes = self.document_profile()
            return profile.means, 1.0 * (sizes > 0)
        self._encode(keys := text_keys(self.corpus), show)
        return self.store.get(keys), np.ones(len(keys))

    def by_words(self, windows: Contexts) -> Contexts:
        """With the model's own vectors for single words, rare ones too."""
        if is_function(self.encoder):
            return windows
        from socembed.contexts.transformer import word_vectors

        assert isinstance(windows, Windows)
        vectors = word_vectors(self.encoder, self.corpus.vocabulary.types)
        return replace(windows, corpus=replace(self.corpus, keep_places=True), context_vectors=vectors)

    @property
    def has_text_vectors(self) -> bool:
        """Whether `text_vectors` needs no more encoding."""
        if is_function(self.encoder):
            return self.has(self._document_places)
        return len(self.store.missing(text_keys(self.corpus))) == 0

    @property
    def can_describe_texts(self) -> bool:
        has_model = callable(self.encoder.model) or not is_function(self.encoder)
        return (has_model and self.corpus.at_hand is not None) or self.has_text_vectors

    def prepare(self, places: Iterable[Places], show: bool = True) -> None:
        """Encode in one run whatever these uses, and the fixed sample, still lack. `show` allows a progress bar."""
        self._encode(np.concatenate([self._fixed_keys, *map(self._keys, places)]), show)

    def has(self, places: Places) -> bool:
        """Whether these uses can be tested without any encoding."""
        return not any(len(self.store.missing(keys)) for keys in (self._keys(places), self._fixed_keys))

    def encoded_words(self) -> np.ndarray:
        """The ids of the vocabulary's words of which any use is encoded."""
        words = np.unique(self.corpus.tokens.ids[use_ranges(self.store.keys)[0]])
        return np.asarray(words[words < self.corpus.vocabulary.size])

    @cached_property
    def sampled_passages(self) -> tuple[np.ndarray, np.ndarray]:
        """Independent draws from the corpus: their documents (passages,) and their mean vectors (passages, dim)."""
        self.prepare([])
        vectors = self._standardised(self._sample_keys.ravel()).reshape(*self._sample_keys.shape, -1)
        return self.corpus.tokens.documents_at(use_ranges(self._sample_keys[:, 0])[0]), vectors.mean(
            axis=1, dtype=float
        )

    def _encode(self, keys: np.ndarray, show: bool) -> None:
        with _ENCODING:
            if len(missing := self.store.missing(keys)):
                encode(self.encoder, self.corpus, missing, self.store, show)

    @cached_property
    def _document_places(self) -> Places:
        stream = self.corpus.stream
        lengths = np.diff(stream.starts)
        sizes = lengths.clip(max=_WORDS_PER_DOCUMENT)
        turn, document = expand_ranges(np.zeros_like(sizes), sizes), np.repeat(np.arange(len(sizes)), sizes)
        return places_at(stream, stream.starts[document] + (2 * turn + 1) * lengths[document] // (2 * sizes[document]))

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
        if self.encoder.space == "senses":
            vectors = vectors @ np.load(PROJECTIONS[model_name(self.encoder)]).astype(np.float32)
        else:
            vectors /= scale
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
        return vectors


@safely_interrupted()
def chosen_encoder(given: Any, device: Any = "auto") -> str | Encoder | None:
    """The argument `encoder=` as "windows" or an `Encoder`. A model is looked up now, so a wrong name costs no fit.

    It runs on the fit's `device`, unless it names its own.
    """
    if given is None or (isinstance(given, str) and given == "windows"):
        return given
    encoder = given if isinstance(given, Encoder) else Encoder(given)
    if callable(encoder.model):
        return encoder
    if is_function(encoder):
        raise InputError(f"{model_name(encoder)} is only the name of a function. Pass the function itself.")
    from socembed.contexts.transformer import resolved

    return resolved(replace(encoder, device=device) if encoder.device == "auto" else encoder)


def encoded_contexts(encoder: Any, corpus: Corpus, old: Contexts | None = None) -> EncodedContexts | None:
    """The contexts of an `Encoder` or of its settings; None for the windows. No model is loaded until it is needed.

    They keep the `old` ones' vectors, if those are what the encoder would give.
    """
    encoder = Encoder(**encoder) if isinstance(encoder, dict) else encoder
    if not isinstance(encoder, Encoder):
        return None
    if isinstance(old, EncodedContexts) and same_vectors(encoder, old.encoder):
        can_go_on = old.store.from_texts == reads_texts(corpus) if corpus.at_hand else not old.store.from_texts
        return EncodedContexts(encoder, corpus, old.store if can_go_on else None)
    return EncodedContexts(encoder, corpus)


def reads_texts(corpus: Corpus) -> bool:
    """Whether the corpus was given as strings. One from a saved model is taken to have been."""
    return corpus.at_hand is None or any(isinstance(text, str) for text in corpus.at_hand)


def _sampled_positions(corpus: Corpus, n_passages: int, each: int, window: int) -> np.ndarray:
    """(n_passages, each): tokens from random blocks, with grammatical words set aside as by word2vec's subsampling."""
    tokens, rng = corpus.tokens, np.random.default_rng(_SAMPLE_SEED)
    chances, rows = keep_probabilities(tokens.counts, TOPICAL_ABOVE), []
    starts = offsets(np.diff(tokens.starts)[corpus.order.documents])  # were the documents in their order
    for anchor in rng.integers(len(tokens.ids), size=n_passages):
        rank = np.searchsorted(starts, anchor, side="right") - 1
        document = corpus.order.documents[rank]
        first = tokens.starts[document] + (anchor - starts[rank]) // window * window
        block = np.arange(first, min(first + window, tokens.starts[document + 1]))
        odds = chances[tokens.ids[block]]
        rows.append(rng.choice(block, each, replace=len(block) < each, p=odds / odds.sum()))
    return np.array(rows)
