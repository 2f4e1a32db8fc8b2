"""Read a table of (word, context, y) observations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, counted, listing
from socembed.text.vocabulary import Vocabulary

_COLUMNS = ["word", "context", "y"]


@dataclass(frozen=True)
class Observations:
    words: pd.Series
    contexts: pd.Series
    y: np.ndarray

    @cached_property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """Of the words, and of the contexts."""
        return _vocabulary(self.words), _vocabulary(self.contexts)


def check_observations(pairs: Any) -> Observations:
    """The three columns. A label may be a string or a number."""
    if not isinstance(pairs, pd.DataFrame):
        raise InputError(
            f"pairs must be a DataFrame with the columns {listing(_COLUMNS)}, not a {type(pairs).__name__}."
        )
    if wrong := [name for name in _COLUMNS if list(pairs.columns).count(name) != 1]:
        raise InputError(
            f"pairs needs one column each of {listing(_COLUMNS)}, and lacks or repeats {listing(wrong)}. "
            f"It has {listing(pairs.columns)}. Rename them."
        )
    if pairs.empty:
        raise InputError("pairs has no rows. Give one per observation.")
    if missing := int(pairs[_COLUMNS].isna().any(axis=1).sum()):
        raise InputError(f"pairs has {counted(missing, 'row')} with a missing word, context or y. Drop or fill them.")
    if not (valid := pairs["y"].astype(object).isin([0, 1])).all():
        raise InputError(
            f"y must be 0 or 1, but has {listing(pairs['y'][~valid].drop_duplicates().tolist(), 4)}. "
            "Give a row per observation, with 1 for a pair that co-occurs and 0 for a negative sample."
        )
    return Observations(pairs["word"], pairs["context"], pairs["y"].to_numpy(float))


def _vocabulary(labels: pd.Series) -> Vocabulary:
    """Most frequent first. A categorical's unused categories are words too, of which only the prior is known."""
    counts = labels.value_counts(sort=False)
    order = sorted(zip(counts.index.tolist(), counts.tolist(), strict=True), key=lambda item: (-item[1], str(item[0])))
    types, sizes = zip(*order, strict=True)
    return Vocabulary(list(types), np.array(sizes), len(types), frozenset(), 0, False, frozenset())
