"""Simulated texts in which the senses of some words are known."""

import numpy as np
import pandas as pd

_TOPICS, _WORDS_PER_TOPIC, _LENGTH = ["sea", "farm", "law", "war", "bank", "art"], 20, 9
# The share of a word's uses that are about farms and not law, in groups a and b.
FARM_SHARES = {"steady": (0.5, 0.5), "twin": (0.5, 0.5), "shifting": (0.35, 0.65), "moving": (0.1, 0.9)}


def simulate_authors(n_authors: int, seed: int) -> pd.DataFrame:
    """Three documents per author, of one-topic sentences: the columns `text`, `group` and `author`.

    Authors have habits: their own favourites within each topic, and their own share for each word of
    `FARM_SHARES`. Only the group means of those shares differ.
    """
    rng, rows = np.random.default_rng(seed), []
    for author in range(n_authors):
        favourites = rng.dirichlet(np.full(_WORDS_PER_TOPIC, 5.0), len(_TOPICS))
        means = np.array([shares[author % 2] for shares in FARM_SHARES.values()])
        own_shares = rng.beta(8 * means, 8 * (1 - means))
        for _ in range(3):
            middles = [(topic, "") for topic in rng.integers(len(_TOPICS), size=30)]
            for word, share in zip(FARM_SHARES, own_shares, strict=True):
                middles += [(1 if about_farms else 2, word) for about_farms in rng.random(rng.poisson(3)) < share]
            words = []
            for position in rng.permutation(len(middles)):
                topic, middle = middles[position]
                sentence = [f"{_TOPICS[topic]}{i}" for i in rng.choice(_WORDS_PER_TOPIC, _LENGTH, p=favourites[topic])]
                sentence[_LENGTH // 2] = middle or sentence[_LENGTH // 2]
                words += sentence
            rows.append((" ".join(words), "ab"[author % 2], author))
    return pd.DataFrame(rows, columns=["text", "group", "author"])
