"""Find the names of a corpus by how they are written, before the tokeniser lowers their case."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import regex

from socembed._compute.large import tally
from socembed.text.tokenizer import normalize, plain_word

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_ENDS_SENTENCE = regex.compile(r"[.!?:][\p{Pe}\p{Pf}\"']*$")
# The shares of its uses that a name may have in lower case: alone, and as part of a longer name ("United States").
# Common nouns that are often capitalised, such as "government", lie between the two.
_LOWER_ALONE, _LOWER_AS_PART = 0.02, 0.2
_AS_PART = 0.6
_CARELESS_FROM, _MOST_CARELESS = 0.15, 0.3
_ABBREVIATION_LENGTH, _DOTTED = 3, 0.95


class NameFinder:
    """Counts each chunk's uses: all, those that open a sentence, and the others that stand beside a capital.

    A chunk is a text between spaces.
    """

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._closes, self._capital = np.zeros(0, bool), np.zeros(0, bool)
        self._counts = np.zeros((3, 0), np.int64)

    @property
    def uses(self) -> np.ndarray:
        """How often each chunk was used, (chunks,)."""
        return np.asarray(self._counts[0])

    def add(self, new_chunks: list[str], ids: np.ndarray, starts: np.ndarray) -> None:
        """Count the chunks `ids` (uses,) of documents that begin at `starts`. `new_chunks` spells the new ids."""
        self._chunks += new_chunks
        closes = [not c[-1].isalnum() and bool(_ENDS_SENTENCE.search(c, concurrent=False)) for c in new_chunks]
        self._closes = np.append(self._closes, np.array(closes, bool))
        self._capital = np.append(self._capital, np.array([c[0].isupper() for c in new_chunks], bool))
        opens = np.roll(self._closes.take(ids), 1)
        opens[starts[starts < len(ids)]] = True
        inner = self._capital.take(ids) & ~opens
        beside = inner & (np.roll(inner, 1) | np.roll(inner, -1))
        counts = np.array([tally(some, len(self._chunks)) for some in (ids, ids[opens], ids[beside])])
        self._counts = np.pad(self._counts, ((0, 0), (0, len(new_chunks)))) + counts

    def names(self, pieces: Sequence[Sequence[str]]) -> frozenset[str]:
        """The tokens that are capitalised inside sentences and hardly ever in lower case, and abbreviations.

        `pieces` has the tokens of each chunk.
        """
        owners = np.repeat(np.arange(len(self._chunks)), np.fromiter(map(len, pieces), np.int64))
        uses, opening, beside = self._counts[:, owners]
        capital = np.fromiter(itertools.chain.from_iterable(map(_capitalised, self._chunks, pieces)), bool)
        token, tokens = pd.factorize(np.fromiter(itertools.chain.from_iterable(pieces), object))
        upper, lower = np.bincount(token, capital * (uses - opening)), np.bincount(token, ~capital * uses)

        # Writers who often begin sentences in lower case do the same to names.
        lower_openings = self._counts[1] @ [chunk[0].islower() for chunk in self._chunks] / max(opening.sum(), 1)
        careless = min(lower_openings, _MOST_CARELESS) if lower_openings >= _CARELESS_FROM else 0
        as_part = np.bincount(token, beside) >= _AS_PART * upper.clip(min=1)
        allowed = np.where(as_part, _LOWER_AS_PART, _LOWER_ALONE) + careless
        capitalised = (np.bincount(token, capital * uses) > 0) & (lower <= allowed * (upper + lower))

        short = np.fromiter(map(len, tokens), np.int64) <= _ABBREVIATION_LENGTH
        dotted = np.zeros(len(token), bool)
        for i in np.flatnonzero(short[token]).tolist():
            dotted[i] = f"{tokens[token[i]]}." in self._chunks[owners[i]].lower()
        abbreviated = np.bincount(token, dotted * uses) > _DOTTED * np.bincount(token, uses)
        return frozenset(tokens[capitalised | abbreviated])


def _capitalised(chunk: str, tokens: Sequence[str]) -> list[bool]:
    """For each of a chunk's tokens, whether it began with a capital letter."""
    if chunk.islower():
        return [False] * len(tokens)
    if word := plain_word(chunk):
        return [word[0].isupper()]
    capitals = [normalize(word) for word in _WORD.findall(chunk, concurrent=False) if word[0].isupper()]
    return [token.split("'")[0] in capitals for token in tokens]
