"""Passages that many documents repeat word for word, such as footers, oaths and quoted motions.

Their words have the same contexts in every document that has them, which a test would take for independent evidence.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from socembed._compute import large
from socembed._compute.kernels import expand_ranges, kernel
from socembed.text.copies import find_copies
from socembed.text.stream import TokenStream

RUN = 8  # tokens
MIN_DOCUMENTS = 10
NO_PASSAGES = np.empty(0, bool)
_OWN_SHARE, _OWN_TOKENS = 0.25, 40  # either is more than the greeting and the slips in a version of a form letter
_BASE = np.uint64(0x9E3779B97F4A7C15)  # any large odd number


@dataclass(frozen=True)
class Runs:
    """Runs of `RUN` tokens that may be repeated. Each begins at one of `positions`; equal ones have equal `numbers`."""

    tokens: TokenStream
    positions: np.ndarray
    numbers: np.ndarray

    def repeated(self, sets: np.ndarray) -> np.ndarray:
        """(tokens,): marks the runs that stand in enough documents, unless those all have one number in `sets`."""
        documents = self.tokens.documents_at(self.positions)
        is_repeated = (self._distinct(documents) >= MIN_DOCUMENTS) & (self._distinct(sets[documents]) > 1)
        starts = self.positions[is_repeated[self.numbers]]
        marked = large.zeros(len(self.tokens.ids), bool)
        for piece in large.pieces(len(starts)):
            marked[expand_ranges(starts[piece], np.full(len(starts[piece]), RUN))] = True
        return marked

    def _distinct(self, owners: np.ndarray) -> np.ndarray:
        """(distinct runs,): how many different `owners` (positions,) each has."""
        is_first = ~pd.DataFrame({"run": self.numbers, "owner": owners}).duplicated().to_numpy()
        return np.bincount(self.numbers, is_first)


def copies_and_passages(tokens: TokenStream, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `find_copies` gives, and a mask (tokens,) of the repeated passages, which is empty if there is none.

    A long footer would make short documents into copies. So those with text of their own are compared without it.
    """
    runs, lengths = frequent_runs(tokens), np.diff(tokens.starts)
    shared = runs.repeated(np.arange(tokens.n_documents))
    if not shared.any():
        return find_copies(tokens, ranks), NO_PASSAGES
    n_own = np.diff(tokens.select(~shared).starts)
    has_own = n_own >= np.minimum(_OWN_SHARE * lengths, _OWN_TOKENS)
    copies = find_copies(tokens.select(~(shared & large.looked_up(has_own, tokens.documents))), ranks)
    repeated = runs.repeated(copies)
    return copies, repeated if repeated.any() else NO_PASSAGES


def frequent_runs(tokens: TokenStream) -> Runs:
    """A first pass counts the runs by the leading bits of their hash, which leaves few to be told apart in full."""
    bits = max(len(tokens.ids).bit_length() - 1, 1)
    counts, positions, hashes = large.zeros(2**bits, np.uint8), [], []
    shift = np.uint64(64 - bits)
    for piece in large.pieces(len(tokens.ids)):
        _count_up_to(counts, _hashes(tokens, piece)[1] >> shift, MIN_DOCUMENTS)
    for piece in large.pieces(len(tokens.ids)):
        starts, found = _hashes(tokens, piece)
        frequent = counts[found >> shift] >= MIN_DOCUMENTS
        positions.append(starts[frequent])
        hashes.append(found[frequent])
    return Runs(tokens, np.concatenate(positions), pd.factorize(np.concatenate(hashes))[0])


def _hashes(tokens: TokenStream, piece: slice) -> tuple[np.ndarray, np.ndarray]:
    """The positions in the piece at which a run begins within one document, and each run's hash."""
    starts = np.arange(piece.start, piece.stop)
    starts = starts[starts + RUN <= tokens.starts[tokens.documents[piece] + 1]]
    return starts, hash_ranges(tokens.ids, starts, starts + RUN)


@kernel
def hash_ranges(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """A number of 64 bits for each `ids[start:stop]`."""
    hashes = np.empty(len(starts), np.uint64)
    for i in range(len(starts)):
        value = np.uint64(0)
        for position in range(starts[i], stops[i]):
            value = (value ^ (value >> np.uint64(29))) * _BASE + np.uint64(ids[position] + 1)
        hashes[i] = (value ^ (value >> np.uint64(29))) * _BASE
    return hashes


@kernel
def _count_up_to(counts: np.ndarray, slots: np.ndarray, most: int) -> None:
    for slot in slots:
        counts[slot] = min(counts[slot] + 1, most)
