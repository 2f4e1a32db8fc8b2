"""A corpus ready for counting: its vocabulary, its tokens as ids, and the way back to its texts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socembed._compute.kernels import offsets
from socembed._compute.large import looked_up
from socembed._compute.progress import Progress
from socembed.errors import InputError, check_count, counted
from socembed.text.numbering import Tokenizer, number_texts
from socembed.text.order import Order, order_by_content
from socembed.text.originals import Originals
from socembed.text.phrases import join_phrases
from socembed.text.spelling import find_misspellings
from socembed.text.stopwords import stop_tokens
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import DEFAULT, FIRST_RELEASE, SOCIAL
from socembed.text.vocabulary import Vocabulary, build_vocabulary


@dataclass(frozen=True)
class TextOptions:
    """The arguments of `fit` that decide the tokens and the vocabulary."""

    tokenizer: Tokenizer | str | None = None
    stopwords: Sequence[str] = ()
    phrases: Sequence[str] = ()
    min_count: int = 1
    max_vocab: int | None = None
    repair: bool = True

    def __post_init__(self) -> None:
        check_count("min_count", self.min_count)
        if self.max_vocab is not None:
            check_count("max_vocab", self.max_vocab, 2)
        is_social = isinstance(self.tokenizer, str) and self.tokenizer == "social"
        if not (self.tokenizer is None or is_social or callable(self.tokenizer)):
            raise InputError(
                f"tokenizer= takes 'social', or a function from a string to its tokens, not {self.tokenizer!r}."
            )
        if not isinstance(self.repair, bool | np.bool_):
            raise InputError(f"repair={self.repair!r} must be True or False.")

    @property
    def function(self) -> Tokenizer | None:
        """The user's own tokeniser, if there is one."""
        return self.tokenizer if callable(self.tokenizer) else None


@dataclass(frozen=True)
class Corpus:
    """`tokens` has every token, as an id into `vocabulary.types`.

    With `keep_places`, a word outside the vocabulary keeps its place in a window. A corpus from a saved model has no
    texts `at_hand`, and may have their `checksums`. `notes` say what reading the texts found. `misspellings` (2, any)
    has the ids of words that the tests' windows read as others, and below them the ids of those.
    """

    vocabulary: Vocabulary
    tokens: TokenStream
    order: Order
    keep_places: bool = False
    at_hand: Originals | None = None
    checksums: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    misspellings: np.ndarray = field(default_factory=lambda: np.empty((2, 0), np.int64))

    @property
    def originals(self) -> Originals:
        if self.at_hand is None:
            raise InputError("This needs the original texts, and a saved model has only tokens. Pass data= to load().")
        return self.at_hand

    @cached_property
    def modelled(self) -> TokenStream:
        """The tokens of vocabulary words. As in word2vec, the gaps close."""
        return self.tokens.select(self.tokens.ids < self.vocabulary.size, self.vocabulary.size)

    @cached_property
    def stream(self) -> TokenStream:
        """The tokens that windows are formed on."""
        return self.tokens.select(self._in_stream()) if self.keep_places else self.modelled

    @cached_property
    def stream_positions(self) -> np.ndarray:
        """(stream's tokens,): the position of each in `tokens`."""
        numbered = np.arange(len(self.tokens.ids), dtype=np.int32 if len(self.tokens.ids) < 2**31 else np.int64)
        return numbered[self._in_stream()]

    @cached_property
    def window_ids(self) -> np.ndarray:
        """(types,): the word of `stream` as which each is read in a test's window, or -1 if the gap closes."""
        ids = np.arange(len(self.vocabulary.types), dtype=np.int32)
        ids[self.misspellings[0]] = self.misspellings[1]
        return np.where(self._types_in_stream()[ids], ids, -1)

    def _in_stream(self) -> np.ndarray:
        return looked_up(self._types_in_stream(), self.tokens.ids)

    def _types_in_stream(self) -> np.ndarray:
        if not self.keep_places:
            return np.arange(len(self.vocabulary.types)) < self.vocabulary.size
        return np.array([word not in self.vocabulary.stopwords for word in self.vocabulary.types])

    def count_copies(self, clusters: np.ndarray) -> tuple[int, int]:
        """Documents that repeat an earlier one token for token, and how many of those are in another cluster."""
        first_cluster: dict[int, int] = {}
        copies = across = 0
        for ids, cluster in zip(np.split(self.tokens.ids, self.tokens.starts[1:-1]), clusters.tolist(), strict=True):
            key = hash(ids.tobytes())
            copies += key in first_cluster
            across += first_cluster.setdefault(key, cluster) != cluster
        return copies, across


def build_corpus(
    texts: Originals, options: TextOptions, progress: Progress, keep_places: bool = False, rules: str | None = None
) -> tuple[Corpus, np.ndarray]:
    """The corpus of the texts that have any words, and a mask (texts,) of those.

    `rules` are those of a saved model. The first release's matched stop words whole and knew no padding.
    """
    rules = rules or (SOCIAL if options.tokenizer == "social" else DEFAULT)
    as_first = rules == FIRST_RELEASE
    numbered = number_texts(texts, options.function, progress, rules, options.repair)
    numbered = join_phrases(numbered, options.phrases, options.function)
    stream, notes = TokenStream(numbered.ids, numbered.starts, len(numbered.types)), numbered.notes
    if "" in numbered.types and not as_first:
        stream = stream.padded_by(numbered.types.index(""))
        n_pads = len(numbered.ids) - len(stream.ids)
        notes = [*notes, f"Took {counted(n_pads, 'empty token')} as padding, which holds a place and is no word."]

    lengths = np.diff(stream.starts)
    has_words = lengths > 0
    if not has_words.any():
        raise InputError(f"Column {texts.column.name!r} has no text. Check that it holds words.")
    numbered = replace(numbered, ids=stream.ids, starts=offsets(lengths[has_words]))
    stops, stop_notes = (
        (set(options.stopwords), []) if as_first else stop_tokens(numbered, options.stopwords, options.function)
    )
    vocabulary, new_ids = build_vocabulary(numbered, options.min_count, options.max_vocab, stops)
    tokens = TokenStream(looked_up(new_ids, numbered.ids), numbered.starts, len(vocabulary.types), stream.pads)
    originals = Originals(texts.column[has_words], texts.shelf, options.repair and numbered.normalized, rules)
    by_rows = Order(np.arange(tokens.n_documents))
    return Corpus(vocabulary, tokens, by_rows, keep_places, originals, notes=notes + stop_notes), has_words


def ready_for_tests(corpus: Corpus, columns: pd.DataFrame, repair: bool) -> Corpus:
    """The corpus with its order and, if it is to be repaired, its misspellings. `columns` are the table's others."""
    corpus = replace(corpus, order=order_by_content(corpus.tokens, columns))
    return replace(corpus, misspellings=find_misspellings(corpus.tokens, corpus.vocabulary)) if repair else corpus
