"""The corpus as a stream of word ids."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute import large
from socembed._compute.kernels import kernel, offsets, scalar


@dataclass(frozen=True)
class TokenStream:
    """Document `d` is `ids[starts[d]:starts[d + 1]]`, and every id is below `n_words`.

    `pads` (tokens,) counts the empty places before each token, which take up room in a window. Without any it is empty.
    """

    ids: np.ndarray
    starts: np.ndarray
    n_words: int
    pads: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def n_documents(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each document, (documents,)."""
        return np.diff(self.starts)

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each word occurs, (words,)."""
        return large.tally(self.ids, self.n_words)

    @cached_property
    def documents(self) -> np.ndarray:
        """The document of each token, (tokens,)."""
        documents = large.zeros(len(self.ids), np.int32)
        for first, stop in large.group_ranges(self.starts, large.PIECE):
            numbers = np.arange(first, stop, dtype=np.int32)
            documents[self.starts[first] : self.starts[stop]] = np.repeat(numbers, self.lengths[first:stop])
        return documents

    def documents_at(self, positions: np.ndarray) -> np.ndarray:
        """`documents[positions]`, in the 64 bits with which NumPy indexes fastest."""
        return self.documents[positions].astype(np.int64)

    @cached_property
    def word_starts(self) -> np.ndarray:
        return offsets(self.counts)

    @cached_property
    def positions(self) -> np.ndarray:
        """All token positions grouped by word, (tokens,): word `w` has those from `word_starts[w]` on."""
        positions = large.zeros(len(self.ids), np.int32 if len(self.ids) < 2**30 else np.int64)
        _group_positions(self.ids, self.word_starts, positions)
        return positions

    def occurrences(self, word: int) -> np.ndarray:
        """Where a word stands in the stream, in order."""
        return self.positions[self.word_starts[word] : self.word_starts[word + 1]].astype(np.int64)

    def select(self, keep: np.ndarray, n_words: int | None = None) -> "TokenStream":
        """The stream of the tokens marked in `keep` (tokens,). The gaps close, and every document keeps its number."""
        ids = large.zeros(int(np.count_nonzero(keep)), self.ids.dtype)
        starts = np.zeros(len(self.starts), np.int64)
        _select(self.ids, self.starts, keep, ids, starts)
        return TokenStream(ids, starts, n_words or self.n_words, self.pads[keep] if len(self.pads) else self.pads)

    def padded_by(self, pad: int) -> "TokenStream":
        """The stream with an empty place for each token whose id is `pad`."""
        is_pad = self.ids == pad
        words = TokenStream(self.ids, self.starts, self.n_words, np.cumsum(is_pad, dtype=np.int64)).select(~is_pad)
        between_words = (np.diff(words.pads) > 0) & (np.diff(words.documents) == 0)
        return words if between_words.any() else TokenStream(words.ids, words.starts, self.n_words)

    def bags(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Runs of documents, each with its matrix of documents by words: a 1 for every token."""
        for first, stop in large.group_ranges(self.starts, large.PIECE):
            starts = self.starts[first : stop + 1]
            ids = self.ids[starts[0] : starts[-1]].copy()
            entries = (np.ones(len(ids), np.float32), ids, starts - starts[0])
            yield slice(first, stop), sparse.csr_array(entries, (stop - first, self.n_words))


def evenly(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the items, evenly spaced."""
    return np.ascontiguousarray(items[:: max(1, -(-len(items) // limit))])


def keep_probabilities(counts: np.ndarray, threshold: float) -> np.ndarray:
    """The chance that subsampling keeps a token of each word, (words,): min(1, sqrt(threshold / frequency))."""
    return np.minimum(1.0, np.sqrt(threshold * counts.sum() / np.maximum(counts, 1)))


def expected_pairs(counts: np.ndarray, threshold: float | None, window: int) -> np.ndarray:
    """About how many pairs each word has after subsampling, (words,)."""
    return 2.0 * window * counts * (1 if threshold is None else keep_probabilities(counts, threshold))


def subsample(stream: TokenStream, threshold: float, rng: np.random.Generator) -> TokenStream:
    """The stream with tokens of frequent words dropped at random (Mikolov et al. 2013), which widens the windows."""
    chance = keep_probabilities(stream.counts, threshold).astype(np.float32)
    keep = large.zeros(len(stream.ids), bool)
    for piece in large.pieces(len(keep)):
        keep[piece] = rng.random(len(keep[piece]), dtype=np.float32) < chance[stream.ids[piece]]
    return stream.select(keep)


@scalar
def distance(pads: np.ndarray, position: int, other: int) -> int:
    """How many places apart two tokens of a stream are."""
    if len(pads) == 0:
        return abs(other - position)
    return abs(other - position + pads[other] - pads[position])


@kernel
def _select(ids: np.ndarray, starts: np.ndarray, keep: np.ndarray, kept: np.ndarray, new_starts: np.ndarray) -> None:
    """Fill `kept` with the ids that are marked in `keep`, and `new_starts` with their documents' bounds."""
    done = 0
    for document in range(len(starts) - 1):
        for position in range(starts[document], starts[document + 1]):
            if done < len(kept):  # writing every token, and moving on only after those to keep, spares a branch
                kept[done] = ids[position]
                done += keep[position]
        new_starts[document + 1] = done


@kernel
def _group_positions(ids: np.ndarray, word_starts: np.ndarray, positions: np.ndarray) -> None:
    """Fill `positions` (tokens,) with the token positions in order of word, by a counting sort."""
    cursor = word_starts.copy()
    for position in range(len(ids)):
        positions[cursor[ids[position]]] = position
        cursor[ids[position]] += 1
