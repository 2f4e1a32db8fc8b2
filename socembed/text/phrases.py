"""Join named phrases into single tokens."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from socembed.errors import InputError, listing, warn
from socembed.text.numbering import NumberedTexts, Tokenizer


def join_phrases(texts: NumberedTexts, phrases: Sequence[str], tokenizer: Tokenizer | None) -> NumberedTexts:
    """The texts with each run of a phrase's tokens as one token, with spaces inside. Longer phrases go first."""
    for phrase in phrases:
        if problem := texts.misreading(phrase):
            raise InputError(f"phrases= has {phrase!r}. {problem}")
    wanted = {tuple(texts.split(phrase, tokenizer)): phrase for phrase in phrases}
    if not wanted:
        return texts
    index = {word: position for position, word in enumerate(texts.types)}
    ids, unseen = texts.ids.copy(), []
    for parts in sorted(wanted, key=len, reverse=True):
        starts = _find(ids, texts.starts, [index.get(part) for part in parts])
        if len(starts) == 0:
            unseen.append(wanted[parts])
            continue
        ids[starts[:, None] + np.arange(len(parts))] = -1
        ids[starts] = index.setdefault(" ".join(parts), len(index))
    if unseen:
        warn(f"These phrases never occur, or only inside longer ones: {listing(unseen)}. Check their spelling.")
    return replace(texts, types=list(index), ids=ids).select(ids >= 0)


def _find(ids: np.ndarray, bounds: np.ndarray, parts: list[int | None]) -> np.ndarray:
    """The positions in `ids`, (matches,), where `parts` begin in a row within one document, without overlaps."""
    if not parts or None in parts:
        return np.empty(0, np.int64)
    starts = np.flatnonzero(ids == parts[0])
    starts = starts[starts + len(parts) <= bounds[np.searchsorted(bounds, starts, side="right")]]
    for offset, part in enumerate(parts[1:], start=1):
        starts = starts[ids[starts + offset] == part]
    apart: list[int] = []
    for start in starts.tolist():
        if not apart or start >= apart[-1] + len(parts):
            apart.append(start)
    return np.array(apart, dtype=np.int64)
