"""A function as an encoder, and short texts for it."""

import zlib
from functools import cache

import numpy as np
import pandas as pd

DIM = 32


@cache
def direction(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIM)


def neighbours(passages, spans):
    """The word's own direction, and those of the two words on each side, as written."""
    vectors = []
    for text, (start, end) in zip(passages, spans, strict=True):
        around = text[:start].split()[-2:] + text[end:].split()[:2]
        vectors.append(2 * direction(text[start:end]) + sum(map(direction, around)))
    return np.array(vectors)


class Counting:
    """`neighbours`, with a record of what it was given. It is interrupted after `patience` uses."""

    def __init__(self, patience=np.inf):
        self.seen, self.patience = [], patience

    def __call__(self, passages, spans):
        if len(self.seen) >= self.patience:
            self.patience = np.inf
            raise KeyboardInterrupt
        self.seen += zip(passages, spans, strict=True)
        return neighbours(passages, spans)


def short_texts(n=320, seed=0):
    """Every fourth text has "bank", whose neighbours are capitalised in group b. No token shows that."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(n):
        group, words = "ab"[row % 2], [f"w{i}" for i in rng.integers(0, 30, 14)]
        if row % 8 < 2:
            words[6:9] = ["River", "bank", "Side,"] if group == "b" else ["river", "bank", "side,"]
        rows.append((" ".join(words) + ".", group, f"author {row % 60}", "xyz"[row // 2 % 3]))
    return pd.DataFrame(rows, columns=["text", "group", "author", "place"])
