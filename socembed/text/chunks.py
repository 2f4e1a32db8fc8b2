"""Split many texts at white space and number the distinct pieces, without a Python object per piece."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyarrow import compute

from socembed._compute.kernels import kernel, offsets
from socembed._compute.large import tally


@dataclass(frozen=True)
class Chunks:
    """Text `t` of a batch is `distinct[i] for i in ids[starts[t]:starts[t + 1]]`. `encoded` is `distinct` in UTF-8."""

    distinct: list[str]
    ids: np.ndarray
    starts: np.ndarray
    encoded: pa.Array

    def matching(self, pattern: str) -> np.ndarray:
        """The numbers of the distinct chunks whose bytes have a match for a regular expression."""
        return np.flatnonzero(compute.match_substring_regex(self.encoded, pattern).to_numpy(zero_copy_only=False))

    def emptied(self, texts: list[int]) -> "Chunks":
        """The batch with no chunks in these texts."""
        if not texts:
            return self
        lengths, kept = np.diff(self.starts), np.ones(len(self.starts) - 1, bool)
        kept[texts] = False
        return replace(self, ids=self.ids[np.repeat(kept, lengths)], starts=offsets(lengths * kept))

    def expanded(self, tokens: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
        """Each text's tokens, given those of the distinct chunks in a row, and how many each chunk has."""
        result, starts = np.empty(sizes @ tally(self.ids, len(sizes)), np.int32), np.zeros_like(self.starts)
        _expand(self.ids, self.starts, tokens, offsets(sizes), result, starts)
        return [result[start:stop] for start, stop in itertools.pairwise(starts.tolist())]


def split_texts(texts: Sequence[str]) -> Chunks:
    """The chunks between ASCII white space, numbered in order of first appearance. The tokeniser splits further."""
    # By way of bytes, since Arrow refuses a string with half of a surrogate pair, which scraped text can have.
    stripped = (text.encode("utf-8", "surrogatepass").strip() for text in texts)
    strings = pa.array([text or None for text in stripped], pa.large_binary()).view(pa.large_string())
    lists = compute.ascii_split_whitespace(strings)
    numbered = lists.flatten().dictionary_encode()
    encoded = numbered.dictionary.view(pa.large_binary())
    return Chunks(
        distinct=[chunk.decode("utf-8", "surrogatepass") for chunk in encoded.to_pylist()],
        ids=numbered.indices.to_numpy(),
        starts=lists.offsets.to_numpy().astype(np.int64),
        encoded=encoded,
    )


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
