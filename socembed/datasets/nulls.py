"""Changes to real text that are not drift, and that a test must let pass."""

import itertools
import string

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.text.corpus import Corpus, TextOptions, build_corpus
from socembed.text.originals import Originals

_REACH = 5  # tokens on each side of a copied passage: a default window, and room for rare words in it
_LOOK_ALIKES = {"e": "c", "h": "b", "i": "l", "l": "1", "n": "u", "o": "0", "s": "f"}


def add_null_words(data: pd.DataFrame, n_words: int, seed: int) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Add two kinds of new word, with 100 to 600 uses each, at random places in the column `text`.

    The first kind stands still: it comes inside the passages of one real word, copied from any date.
    The second comes alone, and so follows whatever the corpus does. Returns the data and both lists.
    """
    rng, corpus = np.random.default_rng(seed), _read(data)
    tokens, types = corpus.tokens, corpus.vocabulary.types
    still, following = ([f"_{kind}{i}" for i in range(n_words)] for kind in ("still", "following"))
    pieces = []
    for word, model in zip(still, rng.choice(np.arange(20, 300), n_words, replace=False), strict=True):
        for position in rng.choice(tokens.occurrences(model), rng.integers(100, 600)):
            around = [types[i] for i in tokens.ids.take(position + np.arange(-_REACH, _REACH + 1), mode="wrap")]
            pieces.append([*around[:_REACH], word, *around[_REACH + 1 :]])
    pieces += [[word] for word in following for _ in range(rng.integers(100, 600))]

    places = [[types[i]] for i in tokens.ids]
    for place, piece in zip(rng.integers(len(places), size=len(pieces)), pieces, strict=True):
        places[place] += piece
    bounds = itertools.pairwise(tokens.starts)
    texts = [[token for place in places[start:stop] for token in place] for start, stop in bounds]
    return data.assign(text=texts), still, following


def thin_words(data: pd.DataFrame, n_words: int, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """The data with four in five uses of some words deleted in a random half of the documents, and those words.

    The column `half` marks the thinned documents.
    """
    rng, corpus = np.random.default_rng(seed), _read(data)
    tokens, types = corpus.tokens, np.array(corpus.vocabulary.types, dtype=object)
    words = rng.choice(np.arange(100, 1500), n_words, replace=False)
    half = rng.permutation(len(data)) < len(data) // 2
    deleted = half[tokens.documents] & np.isin(tokens.ids, words) & (rng.random(len(tokens.ids)) < 0.8)
    kept = tokens.select(~deleted)
    texts = [types[ids].tolist() for ids in np.split(kept.ids, kept.starts[1:-1])]
    return data.assign(text=texts, half=half), types[words].tolist()


def cut_passages(data: pd.DataFrame, n_passages: int) -> pd.DataFrame:
    """The last `n_passages` runs of 100 words in the column `text`, as documents of their own."""
    words = " ".join(data["text"]).split()[-100 * n_passages :]
    return pd.DataFrame({"text": [" ".join(words[start : start + 100]) for start in range(0, len(words), 100)]})


def add_form_letters(data: pd.DataFrame, n_passages: int, share: float, seed: int) -> pd.DataFrame:
    """Passages in random halves, marked in `half`. In one, `share` of them become versions of ten letters.

    Each version has its own greeting and signature, and three words changed.
    """
    rng, passages = np.random.default_rng(seed), cut_passages(data, n_passages)
    texts = [text.split() for text in passages["text"]]
    half = rng.permutation(len(texts)) < len(texts) // 2
    letters = [texts[i] for i in rng.choice(np.flatnonzero(half), 10, replace=False)]
    for row in np.flatnonzero(half & (rng.random(len(texts)) < share)):
        own, version = texts[row], list(letters[rng.integers(len(letters))])
        for place in rng.integers(len(version), size=3):
            version[place] = own[place]
        texts[row] = own[:3] + version + own[-3:]
    return pd.DataFrame({"text": list(map(" ".join, texts)), "half": half})


def misread_letters(texts: pd.Series, rate: float, systematic: bool, seed: int) -> pd.Series:
    """The texts with a share of their small letters changed: to any other, or if `systematic` to a look-alike."""
    rng, damaged = np.random.default_rng(seed), []
    for text in texts:
        letters = np.array(list(text))
        is_small = np.isin(letters, list(string.ascii_lowercase))
        exposed = np.flatnonzero(np.isin(letters, list(_LOOK_ALIKES)) if systematic else is_small)
        for place in rng.permutation(exposed)[: round(rate * is_small.sum())]:
            others = _LOOK_ALIKES[letters[place]] if systematic else string.ascii_lowercase.replace(letters[place], "")
            letters[place] = others[rng.integers(len(others))]
        damaged.append("".join(letters))
    return pd.Series(damaged, texts.index)


def _read(data: pd.DataFrame) -> Corpus:
    return build_corpus(Originals(data["text"]), TextOptions(), Progress())[0]
