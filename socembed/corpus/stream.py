"""The corpus as a stream of word ids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socembed.runtime.kernels import kernel, offsets


@dataclass(frozen=True)
class TokenStream:
    """Document `d` is `ids[starts[d]:starts[d + 1]]`, and every id is below `n_words`."""

    ids: np.ndarray
    starts: np.ndarray
    n_words: int

    @property
    def n_documents(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.ids, minlength=self.n_words)

    @cached_property
    def documents(self) -> np.ndarray:
        """The document of each token."""
        return np.repeat(np.arange(self.n_documents, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def word_starts(self) -> np.ndarray:
        return offsets(self.counts)

    @cached_property
    def positions(self) -> np.ndarray:
        """Token positions, word by word: word `w` has those from `word_starts[w]` on."""
        return _group_positions(self.ids, self.word_starts)

    def occurrences(self, word: int) -> np.ndarray:
        """Where a word stands in the stream, in order."""
        return self.positions[self.word_starts[word] : self.word_starts[word + 1]]

    def select(self, keep: np.ndarray, n_words: int | None = None) -> "TokenStream":
        """The tokens marked in `keep`. The gaps close, and every document keeps its number."""
        kept = np.flatnonzero(keep)
        return TokenStream(self.ids[kept], np.searchsorted(kept, self.starts), n_words or self.n_words)


def keep_probabilities(counts: np.ndarray, threshold: float) -> np.ndarray:
    """The chance that subsampling keeps a token: min(1, sqrt(threshold / frequency))."""
    return np.minimum(1.0, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)))


def expected_pairs(counts: np.ndarray, threshold: float | None, window: int) -> np.ndarray:
    """About how many pairs each word has after subsampling."""
    return 2.0 * window * counts * (1 if threshold is None else keep_probabilities(counts, threshold))


def subsample(stream: TokenStream, threshold: float, rng: np.random.Generator) -> TokenStream:
    """Drop tokens of frequent words at random (Mikolov et al. 2013), which also widens the windows."""
    chance = keep_probabilities(stream.counts, threshold).astype(np.float32)
    return stream.select(rng.random(len(stream.ids), dtype=np.float32) < chance[stream.ids])


@kernel
def _group_positions(ids: np.ndarray, word_starts: np.ndarray) -> np.ndarray:
    cursor = word_starts.copy()
    positions = np.empty(len(ids), np.int64)
    for position in range(len(ids)):
        positions[cursor[ids[position]]] = position
        cursor[ids[position]] += 1
    return positions
