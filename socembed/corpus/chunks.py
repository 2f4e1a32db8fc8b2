"""Split many texts at white space and number the distinct pieces, without a Python object per piece."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socembed.runtime.kernels import kernel, offsets


@dataclass(frozen=True)
class Chunks:
    """Text `t` of a batch is `distinct[i] for i in ids[starts[t]:starts[t + 1]]`."""

    distinct: list[str]
    ids: np.ndarray
    starts: np.ndarray

    def expanded(self, tokens: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
        """Each text's tokens, given those of the distinct chunks in a row, and how many each chunk has."""
        result, starts = np.empty(sizes.take(self.ids).sum(), np.int32), np.zeros_like(self.starts)
        _expand(self.ids, self.starts, tokens, offsets(sizes), result, starts)
        return [result[start:stop] for start, stop in itertools.pairwise(starts.tolist())]


def split_texts(texts: Sequence[str]) -> Chunks:
    """Only ASCII white space splits here; the tokeniser does the rest."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    data = np.frombuffer(b" ".join([*encoded, b""]), np.uint8)
    bounds = offsets(np.array([len(text) + 1 for text in encoded], np.int64))
    ids, starts, listed = np.empty(len(data) // 2, np.int32), np.zeros(len(bounds), np.int64), np.empty_like(data)
    used, n_slots = -1, 1 << (len(data) // 32 + 1).bit_length()  # room for most prose, and small enough for the cache
    while used < 0:
        slots, places = np.zeros(n_slots, np.int32), np.zeros(n_slots // 2 + 1, np.int64)
        used, n_slots = _number_chunks(data, bounds, slots, places, listed, ids, starts), 4 * n_slots
    distinct = listed[:used].tobytes().decode("utf-8", "surrogatepass").split(" ")[:-1]
    return Chunks(distinct, ids[: starts[-1]].copy(), starts)


@kernel
def _number_chunks(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    places: np.ndarray,
    listed: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
) -> int:
    """Copy each distinct chunk and a space to `listed`, at its entry of `places`, and return the bytes used.

    `slots` is an open hash table of chunk numbers plus one. Returns -1 if `places` is too short.
    """
    n_chunks, n_distinct, mask = 0, 0, len(slots) - 1
    for text in range(len(bounds) - 1):
        first, code = bounds[text], 0
        for stop in range(bounds[text], bounds[text + 1]):
            if data[stop] != 32 and not 9 <= data[stop] <= 13:
                code = (code ^ data[stop]) * 1099511628211 + 1
                continue
            size = stop - first
            if size > 0:
                slot = (code ^ (code >> 29)) & mask
                while slots[slot] != 0:
                    place, same = places[slots[slot] - 1], 0
                    while same < size and listed[place + same] == data[first + same]:
                        same += 1
                    if same == size and listed[place + size] == 32:
                        break
                    slot = (slot + 1) & mask
                if slots[slot] == 0:
                    if n_distinct + 1 == len(places):
                        return -1
                    place = places[n_distinct]
                    for i in range(size):
                        listed[place + i] = data[first + i]
                    n_distinct += 1
                    listed[place + size], places[n_distinct], slots[slot] = 32, place + size + 1, n_distinct
                ids[n_chunks] = slots[slot] - 1
                n_chunks += 1
            first, code = stop + 1, 0
        starts[text + 1] = n_chunks
    return places[n_distinct]


@kernel
def _expand(
    ids: np.ndarray, bounds: np.ndarray, tokens: np.ndarray, firsts: np.ndarray, result: np.ndarray, starts: np.ndarray
) -> None:
    done = 0
    for text in range(len(bounds) - 1):
        for chunk in range(bounds[text], bounds[text + 1]):
            for token in range(firsts[ids[chunk]], firsts[ids[chunk] + 1]):
                result[done] = tokens[token]
                done += 1
        starts[text + 1] = done
