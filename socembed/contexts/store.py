"""The vectors of the uses that have been encoded."""

import numpy as np

from socembed._compute import large

_LENGTHS = 2**12  # no phrase has as many tokens


def use_keys(ranges: np.ndarray) -> np.ndarray:
    """(uses,): a number for each of the `ranges` (2, uses) of tokens. They sort as the uses stand in the corpus."""
    starts, stops = ranges.astype(np.int64)
    return np.asarray(starts * _LENGTHS + stops - starts)


def use_ranges(keys: np.ndarray) -> np.ndarray:
    starts, lengths = np.divmod(keys, _LENGTHS)
    return np.array([starts, starts + lengths])


class Store:
    """Vectors by their uses' keys, as the encoder gave them. Many are kept on disk.

    `from_texts` says whether they come from the original texts or from the tokens. The two must never be mixed.
    """

    def __init__(self, from_texts: bool) -> None:
        self.from_texts = from_texts
        self._rows: dict[int, int] = {}
        self._vectors = np.empty((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def keys(self) -> np.ndarray:
        return np.fromiter(self._rows, np.int64, len(self))

    @property
    def vectors(self) -> np.ndarray:
        """(uses, dim), in the order of `keys`."""
        return self._vectors[: len(self)]

    def missing(self, keys: np.ndarray) -> np.ndarray:
        """Those without a vector, once each and in order."""
        return np.unique(np.array([key for key in keys.tolist() if key not in self._rows], np.int64))

    def get(self, keys: np.ndarray) -> np.ndarray:
        """(keys, dim): a copy of their vectors."""
        return self._vectors[np.array([self._rows[key] for key in keys.tolist()], np.int64)]

    def add(self, keys: np.ndarray, vectors: np.ndarray) -> None:
        """The keys must be new. They are entered last, so an interrupt leaves none without its vector."""
        first, stop = len(self), len(self) + len(keys)
        if stop > len(self._vectors):
            capacity, dim = max(stop, 2 * first), vectors.shape[1]
            grown = large.zeros(capacity * dim, np.float32).reshape(capacity, dim)
            if first:
                grown[:first] = self.vectors
            self._vectors = grown
        self._vectors[first:stop] = vectors
        self._rows.update(zip(keys.tolist(), range(first, stop), strict=True))
