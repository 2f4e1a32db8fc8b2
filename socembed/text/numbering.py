"""Turn texts into one array of token ids."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socembed.errors import InputError, warn
from socembed.runtime.kernels import expand_ranges, offsets, one_ahead
from socembed.runtime.large import read_back, scratch_errors, scratch_file, tally
from socembed.runtime.progress import Progress
from socembed.text.chunks import Chunks, split_texts
from socembed.text.originals import Originals
from socembed.text.tokenizer import is_unspaced, plain_word, tokenize
from socembed.text.word_classes import NameFinder

Tokenizer = Callable[[str], Iterable[str]]
_BATCH_CHARACTERS, _TOKEN_CHARACTERS = 2**23, 6


@dataclass(frozen=True)
class NumberedTexts:
    """Document `d` is `types[i] for i in ids[starts[d]:starts[d + 1]]`."""

    types: list[str]
    ids: np.ndarray
    starts: np.ndarray
    normalized: bool  # whether the default tokeniser made any of the tokens
    names: frozenset[str]  # of those, the ones that were capitalised like names

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def without_empty(self) -> "NumberedTexts":
        return replace(self, starts=offsets(self.lengths[self.lengths > 0]))


class _Encoder:
    """Numbers tokens in order of first appearance."""

    def __init__(self) -> None:
        self.index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)

    def __call__(self, tokens: Iterable[Any]) -> np.ndarray:
        return np.fromiter(map(self.index.__getitem__, tokens), np.int32)


def number_texts(texts: Sequence[Any] | Originals, tokenizer: Tokenizer | None, progress: Progress) -> NumberedTexts:
    """The texts as token ids. Strings go through the tokeniser, and token lists are taken as they are."""
    words = _Encoder()
    strings = _Strings(words)
    lengths: list[int] = []
    normalized = False

    def is_plain(text: Any) -> bool:
        return tokenizer is None and isinstance(text, str)

    with scratch_file() as file:
        for batch, chunks in one_ahead(lambda some: split_texts(list(filter(is_plain, some))), _batches(texts)):
            normalized = normalized or len(chunks.starts) > 1
            plain = iter(strings(chunks))
            documents = [next(plain) if is_plain(text) else _encode_text(text, tokenizer, words) for text in batch]
            lengths += map(len, documents)
            with scratch_errors():
                file.write(np.concatenate(documents).data)
            progress.advance(len(lengths) / len(texts))
        ids = read_back(file, np.int32)

    starts = offsets(np.array(lengths, np.int64))
    encoded = NumberedTexts(_checked_types(words.index), ids, starts, normalized, strings.names())
    if normalized:
        _warn_if_unspaced(encoded)
    return encoded


def _batches(texts: Iterable[Any]) -> Iterator[list[Any]]:
    """Consecutive lists of texts, of about `_BATCH_CHARACTERS` each."""
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text) * (1 if isinstance(text, str) else _TOKEN_CHARACTERS)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Strings:
    """Encodes strings with the default tokeniser.

    A corpus has far fewer distinct chunks between spaces than tokens, so each chunk is tokenised once.
    """

    def __init__(self, words: _Encoder) -> None:
        self._words, self._chunks = words, _Encoder()
        self._finder = NameFinder()
        self._pieces: list[tuple[str, ...]] = []  # tuples, which the garbage collector need not visit
        self._sizes, self._tokens = np.empty(0, np.int64), np.empty(0, np.int32)

    def __call__(self, batch: Chunks) -> list[np.ndarray]:
        """An array of token ids for each document of the batch."""
        numbers = self._chunks(batch.distinct)
        new = [batch.distinct[i] for i in np.flatnonzero(numbers >= len(self._pieces))]
        pieces = [(word.lower(),) if (word := plain_word(chunk)) else tuple(tokenize(chunk)) for chunk in new]
        self._finder.add(new, numbers.astype(np.intp).take(batch.ids), batch.starts)
        self._pieces += pieces
        self._sizes = np.append(self._sizes, np.fromiter(map(len, pieces), np.int64))
        self._tokens = np.append(self._tokens, self._words(itertools.chain.from_iterable(pieces)))
        sizes = self._sizes[numbers]
        return batch.expanded(self._tokens[expand_ranges(offsets(self._sizes)[numbers], sizes)], sizes)

    def names(self) -> frozenset[str]:
        return self._finder.names(self._pieces)


def _encode_text(text: Any, tokenizer: Tokenizer | None, words: _Encoder) -> np.ndarray:
    """The token ids, (tokens,), of a list of tokens or of a string that the user's tokeniser splits."""
    tokens = tokenizer(text) if tokenizer and isinstance(text, str) else text
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InputError(f"tokenizer= must return a list of strings, but returned a {type(tokens).__name__}.")
    try:
        return words(tokens)
    except TypeError as error:
        raise InputError(
            f"A document must be one flat list of strings ({error}). Join lists of sentences into one list."
        ) from error


def _checked_types(index: Iterable[Any]) -> list[str]:
    """The distinct tokens as plain strings. A token of another type raises an error."""
    for token in index:
        if not isinstance(token, str):
            raise InputError(
                f"Tokens must be strings, but one is {token!r} ({type(token).__name__}). Convert each token with str()."
            )
    return [str(token) for token in index]


def _warn_if_unspaced(encoded: NumberedTexts) -> None:
    # Text that was segmented beforehand has short tokens; long ones are whole phrases.
    suspect = np.array([len(token) > 6 and is_unspaced(token) for token in encoded.types], dtype=bool)
    if suspect.any() and tally(encoded.ids, len(suspect)) @ suspect > 0.1 * len(encoded.ids):
        warn(
            "Much of the text is in a script without spaces between words, so whole phrases became tokens. "
            "Pass a word segmenter as tokenizer=, or give lists of tokens."
        )
