"""Where a word's change stands among words of like frequency.

They come from a fixed panel of the vocabulary, so the answer does not depend on which other words were asked for.
"""

import numpy as np

_PEERS = 50
_PANEL_PER_DOUBLING = 40  # of the rank; so the most frequent words are all in the panel
_FEWEST_PEERS = 10


def panel(n_words: int) -> np.ndarray:
    """The ids of the panel's words, evenly spaced in the log of their rank."""
    steps = np.arange(0, np.log2(n_words) + 1e-9, 1 / _PANEL_PER_DOUBLING)
    return np.unique(np.round(2**steps).astype(np.int64).clip(max=n_words)) - 1


def peers(counts: np.ndarray, panel_counts: np.ndarray) -> np.ndarray:
    """(targets, peers): places in the panel, whose counts fall, of those around each target's count."""
    size = min(_PEERS, len(panel_counts))
    firsts = (np.searchsorted(-panel_counts, -counts) - size // 2).clip(0, len(panel_counts) - size)
    return np.asarray(firsts[:, None] + np.arange(size))


def percentiles(changes: np.ndarray, peer_changes: np.ndarray) -> np.ndarray:
    """(targets,): the percentage of the testable peers, (targets, peers), that changed less. Ties count half."""
    below = (peer_changes < changes[:, None]).sum(axis=1) + (peer_changes == changes[:, None]).sum(axis=1) / 2
    n = (~np.isnan(peer_changes)).sum(axis=1)
    return np.where(np.isnan(changes) | (n < _FEWEST_PEERS), np.nan, 100 * below / n.clip(min=1))
