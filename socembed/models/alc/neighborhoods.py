"""Average given vectors over the windows around some positions."""

import numpy as np

from socembed._compute.kernels import kernel
from socembed.text.stream import TokenStream, distance


class Neighborhoods:
    """The windows of a token stream, with a vector for each word.

    `table` is (words, dim). An unknown word has zeros there, and still takes up a place in the window.
    """

    def __init__(self, stream: TokenStream, table: np.ndarray, window: int) -> None:
        self.known = np.asarray(table.any(axis=1))
        self._inputs = (stream.ids, stream.documents, stream.pads, np.ascontiguousarray(table), self.known, window)

    def sums(self, positions: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's sum of its windows' mean vectors (groups, dim), and its number of windows (groups,).

        `groups` numbers the group of each position. Windows with no known word are left out.
        """
        return _sums(*self._inputs, positions, groups.astype(np.int64), int(groups.max(initial=-1)) + 1)


@kernel
def _sums(
    ids: np.ndarray,
    documents: np.ndarray,
    pads: np.ndarray,
    table: np.ndarray,
    known: np.ndarray,
    window: int,
    positions: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums and counts that `Neighborhoods.sums` describes."""
    sums, counts = np.zeros((n_groups, table.shape[1])), np.zeros(n_groups)
    found = np.empty(2 * window, np.int64)
    for i, position in enumerate(positions):
        n, total = 0, sums[groups[i]]
        for other in range(max(0, position - window), min(len(ids), position + window + 1)):
            is_near = 0 < distance(pads, position, other) <= window and documents[other] == documents[position]
            if is_near and known[ids[other]]:
                found[n] = ids[other]
                n += 1
        counts[groups[i]] += n > 0
        for word in found[:n]:
            vector, share = table[word], 1 / n
            for d in range(len(total)):
                total[d] += share * vector[d]
    return sums, counts
