"""Split many texts at white space and number the distinct pieces, without a Python object per piece."""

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


def split_texts(texts: Sequence[str]) -> Chunks:
    """Only ASCII white space splits here; the tokeniser does the rest."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    data = b" ".join([*encoded, b""])
    capacity = len(data) // 2 + 1
    ids, spans = np.empty(capacity, np.int32), np.empty((capacity, 2), np.int64)
    slots, starts = np.zeros(1 << (capacity + 1).bit_length(), np.int32), np.zeros(len(texts) + 1, np.int64)
    bounds = offsets(np.array([len(text) + 1 for text in encoded], np.int64))
    n_distinct = _number_chunks(np.frombuffer(data, np.uint8), bounds, slots, ids, spans, starts)
    distinct = [data[start:stop].decode("utf-8", "surrogatepass") for start, stop in spans[:n_distinct].tolist()]
    return Chunks(distinct, ids[: starts[-1]].copy(), starts)


@kernel
def _number_chunks(
    data: np.ndarray, bounds: np.ndarray, slots: np.ndarray, ids: np.ndarray, spans: np.ndarray, starts: np.ndarray
) -> int:
    """`slots` is an open hash table of chunk numbers plus one, and `spans` has where each first stands."""
    n_chunks, n_distinct, mask = 0, 0, len(slots) - 1
    for text in range(len(bounds) - 1):
        first, code = bounds[text], 0
        for stop in range(bounds[text], bounds[text + 1]):
            if data[stop] != 32 and not 9 <= data[stop] <= 13:
                code = (code ^ data[stop]) * 1099511628211 + 1
                continue
            if stop > first:
                slot = (code ^ (code >> 29)) & mask
                while slots[slot] != 0:
                    start, same = spans[slots[slot] - 1, 0], 0
                    if spans[slots[slot] - 1, 1] - start == stop - first:
                        while first + same < stop and data[start + same] == data[first + same]:
                            same += 1
                    if first + same == stop:
                        break
                    slot = (slot + 1) & mask
                if slots[slot] == 0:
                    spans[n_distinct, 0], spans[n_distinct, 1] = first, stop
                    n_distinct += 1
                    slots[slot] = n_distinct
                ids[n_chunks] = slots[slot] - 1
                n_chunks += 1
            first, code = stop + 1, 0
        starts[text + 1] = n_chunks
    return n_distinct
