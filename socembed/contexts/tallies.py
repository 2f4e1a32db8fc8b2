"""Sums of the rows of a table of words. Each tallies the words first, so that a distinct one's row is added once.

`contexts` is (uses, 2, window) and `table` (words, dim + 1), as in `WindowUses`.
"""

import numpy as np

from socembed.runtime.kernels import kernel, scalar
from socembed.runtime.sparse_products import add_multiples


@kernel
def offset_totals(contexts: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(2, window, dim + 1): the sum of the words' rows at each offset."""
    totals = np.zeros((2, contexts.shape[2], table.shape[1]))
    tally, seen, amounts = _empty_tally(table)
    for side in range(2):
        for offset in range(contexts.shape[2]):
            n_seen = 0
            for i in range(len(contexts)):
                word = contexts[i, side, offset]
                if word >= 0:
                    n_seen = _note(tally, seen, n_seen, word, 1.0)
            _add_tallied(totals[side, offset], table, tally, seen[:n_seen], amounts)
    return totals


@kernel
def group_sums(
    contexts: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    offset_means: np.ndarray,
) -> np.ndarray:
    """(groups, 2 dim). Group `g` has the uses `members[bounds[g]:bounds[g + 1]]`."""
    window, dim = contexts.shape[2], table.shape[1] - 1
    sums, own, masses = np.empty((len(bounds) - 1, 2 * dim)), np.empty(dim + 1), np.empty(window)
    tally, seen, amounts = _empty_tally(table)
    for g in range(len(sums)):
        for side in range(2):
            n_seen, own[:] = 0, 0
            for offset in range(window):
                mass = 0.0
                for k in range(bounds[g], bounds[g + 1]):
                    word, amount = contexts[members[k], side, offset], weights[members[k]] * (window - offset)
                    if word >= 0 and amount != 0:
                        n_seen = _note(tally, seen, n_seen, word, amount)
                        mass += amount * table[word, dim]
                masses[offset] = mass
            _add_tallied(own, table, tally, seen[:n_seen], amounts)
            for offset in range(window):
                mean, mass = offset_means[side, offset], masses[offset]
                for d in range(dim):
                    own[d] -= mass * mean[d]
            row = sums[g, side * dim :]
            for d in range(dim):
                row[d] = own[d]
    return sums


@kernel
def sum_documents(
    start: int,
    stop: int,
    bounds: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """For the groups of documents from `start` up to `stop`, sum the tokens' rows, and count those with a weight."""
    tally, seen, amounts = _empty_tally(table)
    for g in range(start, stop):
        n_seen = 0
        for document in members[bounds[g] : bounds[g + 1]]:
            for word in ids[starts[document] : starts[document + 1]]:
                n_seen = _note(tally, seen, n_seen, word, 1.0)
        for word in seen[:n_seen]:
            sizes[g] += tally[word] if table[word, -1] > 0 else 0
        _add_tallied(sums[g], table, tally, seen[:n_seen], amounts)


@scalar
def _empty_tally(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An amount for each word, and room for the words that are seen and for their amounts."""
    return np.zeros(len(table)), np.empty(len(table) + 1, np.int32), np.empty(len(table))


@scalar
def _note(tally: np.ndarray, seen: np.ndarray, n_seen: int, word: int, amount: float) -> int:
    """Add a positive amount for a word, and return how many distinct words have been seen."""
    seen[n_seen], is_new = word, tally[word] == 0
    tally[word] += amount
    return n_seen + is_new


@kernel
def _add_tallied(total: np.ndarray, table: np.ndarray, tally: np.ndarray, seen: np.ndarray, room: np.ndarray) -> None:
    """Add the tallied words' rows to `total`, and clear the tally."""
    for j, word in enumerate(seen):
        room[j], tally[word] = tally[word], 0
    add_multiples(total, room, table, seen)
