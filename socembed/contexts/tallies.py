"""Sums of the rows of a table of words. Each tallies the words first, so that a distinct one's row is added once.

`contexts` is (uses, 2, window) and `table` (words, dim + 1), as in `WindowUses`.
"""

import numpy as np

from socembed._compute.kernels import grouped, kernel, scalar
from socembed._compute.prefetch import prefetch
from socembed._compute.sparse_products import add_multiples

_AHEAD = 16  # uses that are fetched from memory before they are needed


@kernel
def window_sums(
    contexts: np.ndarray, groups: np.ndarray, n_groups: int, weights: np.ndarray, table: np.ndarray, masses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`WindowUses.sums`. `masses` (words,) is the table's last column."""
    window, dim = contexts.shape[2], table.shape[1] - 1
    totals, n_tokens = _offset_totals(contexts, table)
    mean, side_mass = np.zeros((2, dim)), 1e-30
    for side in range(2):
        for offset in range(window):
            side_mass += (window - offset) * totals[side, offset, dim] / 2
    for side in range(2):
        for offset in range(window):
            total, mass = totals[side, offset], max(totals[side, offset, dim], 1e-30)
            for d in range(dim):
                mean[side, d] += (window - offset) * total[d] / side_mass
                total[d] /= mass
    scale = max(n_tokens, 1) / side_mass
    return mean.ravel(), _group_sums(contexts, groups, n_groups, weights, scale, table, masses, totals)


@kernel
def _offset_totals(contexts: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, int]:
    """The sum of the words' rows at each offset, (2, window, dim + 1), and the number of words."""
    window = contexts.shape[2]
    totals, n_tokens = np.zeros((2, window, table.shape[1])), 0
    tally, seen, room = _empty_tally(table)
    for side in range(2):
        for offset in range(window):
            n_seen = 0
            for i in range(len(contexts)):
                word = contexts[i, side, offset]
                if word >= 0:
                    n_seen, n_tokens = _note(tally, seen, n_seen, word, 1.0), n_tokens + 1
            _add_tallied(totals[side, offset], table, tally, seen[:n_seen], room)
    return totals, n_tokens


@kernel
def _group_sums(
    contexts: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
    weights: np.ndarray,
    scale: float,
    table: np.ndarray,
    masses: np.ndarray,
    offset_means: np.ndarray,
) -> np.ndarray:
    """(groups, 2 dim): `scale` times the weighted sum of the rows, each less its mass times its offset's mean."""
    window, dim = contexts.shape[2], table.shape[1] - 1
    bounds, members = grouped(groups, n_groups)
    sums, own, mass = np.empty((n_groups, 2 * dim)), np.empty(dim + 1), np.empty(window)
    tally, seen, room = _empty_tally(table)
    for g in range(n_groups):
        for side in range(2):
            n_seen, own[:], mass[:] = 0, 0, 0
            for k in range(bounds[g], bounds[g + 1]):
                ahead = members[min(k + _AHEAD, len(members) - 1)]
                prefetch(contexts, ahead * 2 * window, 2 * window)
                prefetch(weights, ahead, 1)
                use, weight = members[k], weights[members[k]]
                for offset in range(window if weight > 0 else 0):
                    word, amount = contexts[use, side, offset], weight * (window - offset)
                    if word >= 0:
                        n_seen = _note(tally, seen, n_seen, word, amount)
                        mass[offset] += amount * masses[word]
            _add_tallied(own, table, tally, seen[:n_seen], room)
            for offset in range(window):
                own_mass = mass[offset]
                for d in range(dim):
                    own[d] -= own_mass * offset_means[side, offset, d]
            row = sums[g, side * dim :]
            for d in range(dim):
                row[d] = scale * own[d]
    return sums


@kernel
def sum_documents(
    start: int,
    stop: int,
    bounds: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    ids: np.ndarray,
    window_ids: np.ndarray,
    repeated: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """For the groups of documents from `start` up to `stop`, sum the tokens' rows, and count those with a weight."""
    tally, seen, amounts = _empty_tally(table)
    for g in range(start, stop):
        n_seen = 0
        for document in members[bounds[g] : bounds[g + 1]]:
            for position in range(starts[document], starts[document + 1]):
                word = window_ids[ids[position]]
                if word >= 0 and not (len(repeated) and repeated[position]):
                    n_seen = _note(tally, seen, n_seen, word, 1.0)
        for word in seen[:n_seen]:
            sizes[g] += tally[word] if table[word, -1] > 0 else 0
        _add_tallied(sums[g], table, tally, seen[:n_seen], amounts)


@scalar
def _empty_tally(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An amount for each word, and room for the words that are seen and for their amounts."""
    return np.zeros(len(table)), np.empty(len(table) + 1, np.uint32), np.empty(len(table))


@scalar
def _note(tally: np.ndarray, seen: np.ndarray, n_seen: int, word: int, amount: float) -> int:
    """Add a positive amount for a word, and return how many distinct words have been seen."""
    place = np.uint32(word)  # a signed index is checked for counting from the end
    seen[np.uint32(n_seen)], is_new = place, tally[place] == 0
    tally[place] += amount
    return n_seen + is_new


@kernel
def _add_tallied(total: np.ndarray, table: np.ndarray, tally: np.ndarray, seen: np.ndarray, room: np.ndarray) -> None:
    """Add the tallied words' rows to `total`, and clear the tally."""
    for j, word in enumerate(seen):
        prefetch(table, word * table.shape[1], table.shape[1])
        room[j], tally[word] = tally[word], 0
    add_multiples(total, room, table, seen)
