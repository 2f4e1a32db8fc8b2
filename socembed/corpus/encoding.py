"""Turn texts into one array of token ids."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from socembed.corpus.chunks import split_texts
from socembed.corpus.tokenizer import is_unspaced, tokenize
from socembed.corpus.word_classes import find_names
from socembed.errors import InputError, warn
from socembed.runtime.kernels import expand_ranges, offsets, thread_map
from socembed.runtime.progress import Progress

Tokenizer = Callable[[str], Iterable[str]]


@dataclass(frozen=True)
class EncodedTexts:
    """Document `d` is `types[i] for i in ids[starts[d]:starts[d + 1]]`."""

    types: list[str]
    ids: np.ndarray
    starts: np.ndarray
    normalized: bool  # whether the default tokeniser made any of the tokens
    names: frozenset[str]  # of those, the ones that were capitalised like names

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def select(self, keep: np.ndarray) -> "EncodedTexts":
        """The documents marked in `keep`."""
        if keep.all():
            return self
        ids = self.ids[np.repeat(keep, self.lengths)]
        return replace(self, ids=ids, starts=offsets(self.lengths[keep]))


class _Encoder:
    """Numbers tokens in order of first appearance."""

    def __init__(self) -> None:
        self.index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)

    def __call__(self, tokens: Iterable[Any]) -> np.ndarray:
        return np.fromiter(map(self.index.__getitem__, tokens), np.int32)


def encode_texts(texts: Sequence[Any], tokenizer: Tokenizer | None, progress: Progress) -> EncodedTexts:
    """Encode strings (through the tokeniser) and token lists (as they are)."""
    words, documents = _Encoder(), {}
    chunked = [row for row, text in enumerate(texts) if isinstance(text, str) and tokenizer is None]
    for row in sorted(set(range(len(texts))) - set(chunked)):
        text = texts[row]
        documents[row] = _encode_tokens(tokenizer(text) if tokenizer and isinstance(text, str) else text, words)
        progress.advance(row / len(texts))
    encoded_strings, names = _encode_strings([texts[row] for row in chunked], words, progress)
    documents |= zip(chunked, encoded_strings, strict=True)
    ordered = [documents[row] for row in range(len(texts))]

    encoded = EncodedTexts(
        types=_checked_types(words.index),
        ids=np.concatenate([np.empty(0, np.int32), *ordered]),
        starts=offsets(np.array([len(document) for document in ordered], dtype=np.int64)),
        normalized=bool(chunked),
        names=names,
    )
    if chunked:
        _warn_if_unspaced(encoded)
    return encoded


def _encode_strings(texts: list[str], words: _Encoder, progress: Progress) -> tuple[list[np.ndarray], frozenset[str]]:
    """A corpus has far fewer distinct chunks between spaces than tokens, so each is tokenised once."""
    chunks, batches = _Encoder(), []
    for batch in split_texts(texts):
        batches.append((chunks(batch.distinct)[batch.ids], batch.starts))
        progress.advance(0.6 * sum(len(starts) - 1 for _, starts in batches) / max(len(texts), 1))
    pieces = [tokenize(chunk) for chunk in chunks.index]
    sizes = np.array([len(piece) for piece in pieces], dtype=np.int64)
    piece_ids, piece_starts = words(itertools.chain.from_iterable(pieces)), offsets(sizes)

    def expand(batch: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
        ids, starts = batch
        tokens = piece_ids[expand_ranges(piece_starts[ids], sizes[ids])]
        return np.split(tokens, offsets(sizes[ids])[starts[1:]])[:-1]

    return list(itertools.chain(*thread_map(expand, batches))), find_names(list(chunks.index), pieces, batches)


def _encode_tokens(tokens: Any, words: _Encoder) -> np.ndarray:
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InputError(f"tokenizer= must return a list of strings, but returned a {type(tokens).__name__}.")
    try:
        return words(tokens)
    except TypeError as error:
        raise InputError(
            f"A document must be one flat list of strings ({error}). Join lists of sentences into one list."
        ) from error


def _checked_types(index: Iterable[Any]) -> list[str]:
    for token in index:
        if not isinstance(token, str):
            raise InputError(
                f"Tokens must be strings, but one is {token!r} ({type(token).__name__}). Convert each token with str()."
            )
    return [str(token) for token in index]


def _warn_if_unspaced(encoded: EncodedTexts) -> None:
    # Text that was segmented beforehand has short tokens; long ones are whole phrases.
    suspect = np.array([len(token) > 6 and is_unspaced(token) for token in encoded.types], dtype=bool)
    if suspect.any() and suspect[encoded.ids].mean() > 0.1:
        warn(
            "Much of the text is in a script without spaces between words, so whole phrases became tokens. "
            "Pass a word segmenter as tokenizer=, or give lists of tokens."
        )
