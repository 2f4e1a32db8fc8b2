"""The passage in which an encoder reads a use. It depends on the use's place alone, and neighbours share it."""

import re

import numpy as np

from socembed.text.corpus import Corpus
from socembed.text.places import Passage, locate

_EDGE = 8  # the most characters that a passage takes in at each end, to reach white space
_TO_SPACE = re.compile(r"\S*")


def excerpt_ranges(corpus: Corpus, uses: np.ndarray, window: int) -> np.ndarray:
    """(2, uses): where each one's passage starts and stops in `corpus.tokens`, as `uses` (2, uses) has the use.

    A document is cut into blocks of `window` tokens. A use's passage is its block with one more on each side, moved
    inward at the document's ends.
    """
    bounds = corpus.tokens.starts
    documents = documents_of(corpus, uses[0])
    first, last = bounds[documents], bounds[documents + 1]
    block = first + (uses[0] - first) // window * window
    starts = np.maximum(np.minimum(block - window, last - 3 * window), first)
    stops = np.maximum(starts + 3 * window, uses[1] + window)  # a phrase may reach out of its block
    return np.array([starts, np.minimum(stops, last)])


def excerpts(corpus: Corpus, uses: np.ndarray, window: int) -> list[Passage]:
    """The passages of `uses` (2, uses). That is quickest when a document's uses come together."""
    documents = documents_of(corpus, uses[0])
    ranges = np.vstack([uses, excerpt_ranges(corpus, uses, window)]) - corpus.tokens.starts[documents]
    found, current = [], -1
    for document, (use_start, use_stop, start, stop) in zip(documents.tolist(), ranges.T.tolist(), strict=True):
        if document != current:
            current, (text, spans) = document, locate(corpus, document)
        own = spans[start:stop]
        begin, end = int(own.min()), int(own.max())
        begin -= _to_space(text[max(begin - _EDGE, 0) : begin][::-1])
        end += _to_space(text[end : end + _EDGE])
        found.append(Passage(text[begin:end], int(spans[use_start, 0]) - begin, int(spans[use_stop - 1, 1]) - begin))
    return found


def documents_of(corpus: Corpus, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(corpus.tokens.starts, positions, side="right") - 1


def _to_space(text: str) -> int:
    return len(_TO_SPACE.findall(text)[0])
