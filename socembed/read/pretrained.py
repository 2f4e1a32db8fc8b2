"""Match a user's word vectors to the words of a corpus."""

import os
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, counted, listing, warn
from socembed.read.vector_files import read_vectors
from socembed.text.tokenizer import normalize
from socembed.text.vocabulary import Vocabulary


def pretrained_table(source: Any, vocabulary: Vocabulary) -> np.ndarray:
    """The vectors of `vocabulary.types`, (types, dim), with zeros where `source` has none.

    A word that lacks a vector under its own spelling takes the first that the tokeniser would spell alike.
    """
    positions = {word: position for position, word in enumerate(vocabulary.types)}

    def spelled(word: str) -> str:
        return (normalize(word, vocabulary.rules) if vocabulary.normalized else word).replace("_", " ")

    def wanted(word: str) -> bool:
        return word in positions or spelled(word) in positions

    given = _as_frame(read_vectors(source, wanted) if isinstance(source, str | os.PathLike) else source)
    given = given[np.array([isinstance(word, str) and wanted(word) for word in given.index], bool)]
    if given.empty:
        raise InputError(
            f"vectors= has none of the texts' words, such as {listing(vocabulary.words[:3])}. Check that it is "
            "indexed by word, and has the texts' language and letter case."
        )
    if given.index.has_duplicates:
        repeated = given.index[given.index.duplicated()].unique()
        warn(f"vectors= repeats {counted(len(repeated), 'word')} ({listing(repeated, 3)}). The first of each is used.")
    values = given.to_numpy(np.float32, na_value=np.nan)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"vectors= has missing or infinite values for {listing(given.index[~finite], 5)}. Drop them.")
    table = np.zeros((len(positions), values.shape[1]), np.float32)
    for spelling in (spelled, str):  # later writes win: exact spellings, and within those the first
        for word, vector in zip(given.index[::-1], values[::-1], strict=True):
            if spelling(word) in positions:
                table[positions[spelling(word)]] = vector
    return table


def _as_frame(source: Any) -> pd.DataFrame:
    """The vectors of a DataFrame, a gensim object or another fit, as a numeric table indexed by word."""
    source = getattr(source, "wv", source) if not isinstance(source, pd.DataFrame) else source  # a gensim model
    if isinstance(source, pd.DataFrame):
        frame = source
    elif hasattr(source, "index_to_key"):
        frame = pd.DataFrame(source.vectors[: len(source.index_to_key)], index=source.index_to_key, copy=False)
    elif callable(getattr(source, "vectors", None)):  # another fit
        frame = source.vectors()
    else:
        raise InputError(
            "method='alc' needs vectors=: a DataFrame indexed by word, gensim KeyedVectors, the path of a GloVe or "
            f"word2vec file, or another fit. It got {'none' if source is None else 'a ' + type(source).__name__}."
        )
    if text := [name for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise InputError(
            f"vectors= must hold numbers only, but has {listing(text, 3)}. Use .set_index() for the words."
        )
    return frame
