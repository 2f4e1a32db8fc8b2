"""Find uses again in the texts as their authors wrote them."""

import difflib
import itertools
from typing import NamedTuple

import numpy as np
import regex

from socembed.text.corpus import Corpus
from socembed.text.places import Places
from socembed.text.tokenizer import normalize, token_spans

OPEN, CLOSE = "[[", "]]"
_EDGE = 8  # the most characters of punctuation that a passage takes in at each end


class Passage(NamedTuple):
    """The use is `text[start:end]`."""

    text: str
    start: int
    end: int

    def marked(self) -> str:
        """On one line, with the use between `OPEN` and `CLOSE`."""
        before, use, after = self.text[: self.start], self.text[self.start : self.end], self.text[self.end :]
        return " ".join(f"{before}{OPEN}{use}{CLOSE}{after}".split())


class Located(NamedTuple):
    """A document's text, in which its token `i` is `text[spans[i, 0]:spans[i, 1]]`."""

    text: str
    spans: np.ndarray


def passages(corpus: Corpus, places: Places, width: int) -> list[Passage]:
    """Each use with `width` tokens on each side, or as many as its document has."""
    ranges = places.token_ranges(corpus) - corpus.tokens.starts[places.documents]
    found, order = {}, np.argsort(places.documents, kind="stable")
    for document, uses in itertools.groupby(order.tolist(), places.documents.__getitem__):
        text, spans = locate(corpus, int(document))
        for use in uses:
            first, stop = ranges[:, use]
            begin, end = spans[max(first - width, 0), 0], spans[min(stop + width, len(spans)) - 1, 1]
            begin -= _punctuation(text[max(begin - _EDGE, 0) : begin][::-1])
            end += _punctuation(text[end : end + _EDGE])
            found[use] = Passage(text[begin:end], int(spans[first, 0] - begin), int(spans[stop - 1, 1] - begin))
    return [found[use] for use in range(len(places))]


def locate(corpus: Corpus, document: int) -> Located:
    """Where there is no original string, the text is the tokens with spaces between them."""
    ids = corpus.tokens.ids[corpus.tokens.starts[document] : corpus.tokens.starts[document + 1]]
    tokens = [corpus.vocabulary.types[i] for i in ids.tolist()]
    text = None if corpus.at_hand is None else corpus.originals[document]
    if not isinstance(text, str):
        lengths = np.array([len(token) for token in tokens])
        ends = np.cumsum(lengths + 1) - 1
        return Located(" ".join(tokens), np.column_stack([ends - lengths, ends]))
    # A phrase that the fit joined has several words.
    rules = corpus.vocabulary.rules
    words = [normalize(token, rules).split() or [token] for token in tokens]
    lasts = np.cumsum([len(own) for own in words]) - 1
    folded, offsets = _folded(text, rules)
    spans = _aligned(folded, list(itertools.chain.from_iterable(words)), rules)
    starts, ends = spans[np.append(0, lasts[:-1] + 1), 0], spans[lasts, 1]
    return Located(text, np.column_stack([offsets[starts, 0], offsets[np.maximum(ends - 1, 0), 1]]))


def _folded(text: str, rules: str) -> tuple[str, np.ndarray]:
    """The text as the tokeniser normalises it, and (characters + 1, 2): the range in `text` that each came from."""
    if text.isascii():
        return normalize(text), np.arange(len(text) + 1)[:, None] + [0, 1]
    pieces = regex.findall(r"\X", text, concurrent=False)  # a letter with its accents
    forms = {piece: normalize(piece, rules) for piece in set(pieces)}
    ends = np.cumsum([len(piece) for piece in pieces])
    ranges = np.repeat(np.column_stack([np.append(0, ends[:-1]), ends]), [len(forms[p]) for p in pieces], axis=0)
    return "".join(forms[piece] for piece in pieces), np.vstack([ranges, [len(text)] * 2])


def _aligned(folded: str, words: list[str], rules: str) -> np.ndarray:
    """(words, 2): each word's range. A user's tokeniser may have dropped, split, joined or stemmed words."""
    written = token_spans(folded, rules)
    own = [folded[start:end] for start, end in written]
    if own == words:
        return np.array(written)
    spans = []
    for kind, a, b, i, j in difflib.SequenceMatcher(None, own, words).get_opcodes():
        if kind == "equal" or b - a == j - i:
            spans += written[a:b]
        else:
            begin, end = written[a - 1][1] if a else 0, written[b][0] if b < len(written) else len(folded)
            spans += _within(folded, words[i:j], begin, end)
    return np.array(spans)


def _within(folded: str, words: list[str], begin: int, end: int) -> list[tuple[int, int]]:
    """The words' ranges between two places. One that is not written there gets the next run of letters."""
    spans = []
    for word in words:
        if (start := folded.find(word, begin, end)) >= 0:
            begin = start + len(word)
            spans.append((start, begin))
        else:
            run = regex.compile(r"\w+").search(folded, begin, end)
            spans.append(run.span() if run else (begin, min(begin + 1, len(folded))))
    return spans


def _punctuation(text: str) -> int:
    """How many characters at the start are neither letters, digits nor space."""
    return len(list(itertools.takewhile(lambda character: not (character.isalnum() or character.isspace()), text)))
