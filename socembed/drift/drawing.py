"""Draw the uses of a word that an encoder reads, where there are too many."""

from dataclasses import replace

import numpy as np

from socembed.text.places import Places


def drawn(places: Places, cells: np.ndarray, limit: int | None, rng: np.random.Generator) -> Places:
    """At most `limit` of the uses, in order and with their `weights`. `cells` (uses,) has each one's covariate cell.

    Every cell has the same quota, and one with fewer uses keeps them all. Within a cell those with the lowest lots
    are drawn, so another limit or other cells draw many of the same uses.
    """
    if limit is None or len(places) <= limit:
        return places
    lots = rng.random(len(places))
    _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    expected = np.minimum(sizes, _quota(sizes, limit))
    # Fractions are rounded up with their own chance, in such a way that the total stays.
    whole, fractions = np.divmod(expected, 1)
    counts = whole + np.diff(np.floor(np.cumsum(fractions).round(9) + rng.random()), prepend=0)
    order = np.lexsort([lots, cell])
    ranks = np.arange(len(places)) - (np.cumsum(sizes) - sizes)[cell[order]]
    chosen = np.sort(order[ranks < counts[cell[order]]])
    return replace(places[chosen], weights=(sizes / expected)[cell[chosen]])


def _quota(sizes: np.ndarray, limit: int) -> float:
    """The q for which min(size, q) adds up to `limit`."""
    ascending = np.sort(sizes)
    left_for_each = (limit - (np.cumsum(ascending) - ascending)) / np.arange(len(sizes), 0, -1)
    return float(left_for_each[np.argmax(left_for_each < ascending)])
