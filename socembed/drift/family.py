"""Which words are tested, and so corrected over."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from socembed.errors import InputError, as_list, check_choice, check_count, counted, warn
from socembed.text.vocabulary import Vocabulary
from socembed.text.word_classes import ENGLISH_STOPWORDS, is_number


@dataclass(frozen=True)
class Family:
    """Word ids, and how they were chosen in words."""

    ids: np.ndarray
    description: str


def choose_family(
    vocabulary: Vocabulary,
    words: Iterable[str] | None,
    top: int | None,
    skip: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> Family:
    """`words`, or else the `top` most frequent, less the kinds in `skip` and the words in `exclude`."""
    if words is not None:
        ids = np.unique(vocabulary.indices(words, "words="))
        description = counted(len(ids), "named word")
    else:
        if top is not None:
            check_count("top", top)
        ids = np.arange(vocabulary.size)[:top]
        description = f"the {counted(len(ids), 'most frequent word')}"

    unwanted = {vocabulary.spelling(word) for word in as_list(exclude)}
    kinds = {
        "names": vocabulary.is_name,
        "numbers": is_number,
        "stopwords": lambda word: word.lower() in ENGLISH_STOPWORDS,
    }
    for kind in as_list(skip):
        check_choice("skip", kind, kinds)
    filters = {kind: kinds[kind] for kind in as_list(skip)} | ({"excluded": unwanted.__contains__} if unwanted else {})
    if "names" in filters and not any(map(vocabulary.is_name, vocabulary.words)):
        warn("skip='names' goes by capital letters, and found none. List the names in exclude= instead.")
    removed = []
    for kind, belongs in filters.items():
        marked = np.array([belongs(vocabulary.words[i]) for i in ids], dtype=bool)
        ids = ids[~marked]
        removed.append(f"{int(marked.sum()):,} {kind}")
    if len(ids) == 0:
        raise InputError("skip= and exclude= leave no word to test. Raise top, or leave fewer words out.")
    return Family(ids, f"{description}, less {', '.join(removed)}" if removed else description)
