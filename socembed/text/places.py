"""Where the uses of a target stand: among a corpus's tokens, and in the texts as their authors wrote them."""

import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

from socembed.text.corpus import Corpus
from socembed.text.folding import without_footnotes
from socembed.text.stream import TokenStream, evenly
from socembed.text.targets import Target, find_forms
from socembed.text.tokenizer import Rules, as_token, normalize, token_spans

_EDGE = 8  # the most characters of punctuation that a passage takes in at each end


@dataclass(frozen=True)
class Places:
    """Use `i` is in `documents[i]`, and fills `starts[i]:stops[i]` of `corpus.stream`. All three are (uses,).

    That range is empty for a word that the stream lacks. `own` has the ids of the target's single words.
    A concept's places have `in_text` (2, uses), their ranges in `corpus.tokens`. Where the uses were drawn from
    more, `weights` (uses,) has the inverse of each one's chance.
    """

    documents: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    own: np.ndarray
    in_text: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Places":
        in_text = None if self.in_text is None else self.in_text[:, chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Places(self.documents[chosen], self.starts[chosen], self.stops[chosen], self.own, in_text, weights)

    def in_order(self, corpus: Corpus, limit: int | None = None) -> "Places":
        """The uses as their documents come in the corpus's `order`; at most `limit` of them, evenly spaced."""
        order = np.argsort(corpus.order.ranks[self.documents], kind="stable")
        return self[order if limit is None else evenly(order, limit)]

    def token_ranges(self, corpus: Corpus) -> np.ndarray:
        """(2, uses): where each use starts and stops in `corpus.tokens`."""
        if self.in_text is not None:
            return self.in_text
        starts = corpus.stream_positions[self.starts].astype(np.int64)
        return np.array([starts, starts + 1])


def places_at(stream: TokenStream, positions: np.ndarray, words: Sequence[int] = ()) -> Places:
    """The places of single tokens of the stream."""
    return Places(stream.documents_at(positions), positions, positions + 1, np.array(words, np.int64))


def find_places(corpus: Corpus, target: Target) -> Places:
    """The target's uses in all documents, in order."""
    if (word := target.word(corpus.vocabulary.size)) is not None:
        return places_at(corpus.stream, corpus.stream.occurrences(word), [word])
    starts, which = find_forms(corpus.tokens, target.forms)
    in_text = np.array([starts, starts + np.array([len(form) for form in target.forms])[which]])
    words = [form[0] for form in target.forms if len(form) == 1 and form[0] < corpus.stream.n_words]
    in_stream = np.searchsorted(corpus.stream_positions, in_text.astype(corpus.stream_positions.dtype))
    return Places(corpus.tokens.documents_at(starts), in_stream[0], in_stream[1], np.array(words, np.int64), in_text)


def joined_places(corpus: Corpus, first: Places, second: Places) -> Places:
    """The first's uses, then the second's."""
    in_text = weights = None
    if first.weights is not None or second.weights is not None:
        weights = np.concatenate([np.ones(len(one)) if one.weights is None else one.weights for one in (first, second)])
    if first.in_text is not None or second.in_text is not None:
        in_text = np.hstack([first.token_ranges(corpus), second.token_ranges(corpus)])
    return Places(
        np.concatenate([first.documents, second.documents]),
        np.concatenate([first.starts, second.starts]),
        np.concatenate([first.stops, second.stops]),
        np.concatenate([first.own, second.own]),
        in_text,
        weights,
    )


class Passage(NamedTuple):
    """The use is `text[start:end]`."""

    text: str
    start: int
    end: int

    def marked(self) -> str:
        """On one line, with the use between [[ and ]]."""
        before, use, after = self.text[: self.start], self.text[self.start : self.end], self.text[self.end :]
        return " ".join(f"{before}[[{use}]]{after}".split())


def passages(corpus: Corpus, places: Places, width: int) -> list[Passage]:
    """Each use with `width` tokens on each side, or as many as its document has."""
    ranges = places.token_ranges(corpus) - corpus.tokens.starts[places.documents]
    order = np.argsort(places.documents, kind="stable")
    found = {}
    for document, uses in itertools.groupby(order.tolist(), places.documents.__getitem__):
        text, spans = locate(corpus, int(document))
        for use in uses:
            first, stop = ranges[:, use]
            begin = spans[max(first - width, 0), 0]
            end = spans[min(stop + width, len(spans)) - 1, 1]
            begin -= _punctuation(text[max(begin - _EDGE, 0) : begin][::-1])
            end += _punctuation(text[end : end + _EDGE])
            found[use] = Passage(text[begin:end], int(spans[first, 0] - begin), int(spans[stop - 1, 1] - begin))
    return [found[use] for use in range(len(places))]


def whole_text(corpus: Corpus, document: int) -> str:
    """A document's text, as `locate` gives it."""
    text = None if corpus.at_hand is None else corpus.originals[document]
    return text if isinstance(text, str) else locate(corpus, document)[0]


def locate(corpus: Corpus, document: int) -> tuple[str, np.ndarray]:
    """A document's text, and (tokens, 2): where each token starts and ends in it.

    Where there is no original string, the text is the tokens with spaces between them.
    """
    ids = corpus.tokens.ids[corpus.tokens.starts[document] : corpus.tokens.starts[document + 1]]
    tokens = [corpus.vocabulary.types[i] for i in ids.tolist()]
    text = None if corpus.at_hand is None else corpus.originals[document]
    if not isinstance(text, str):
        lengths = np.array([len(token) for token in tokens])
        ends = np.cumsum(lengths + 1) - 1
        return " ".join(tokens), np.column_stack([ends - lengths, ends])
    # A phrase that the fit joined has several words.
    rules = corpus.vocabulary.rules
    parts = {token: normalize(token, rules).split() or [token] for token in set(tokens)}
    words = [parts[token] for token in tokens]
    lasts = np.cumsum(list(map(len, words))) - 1
    folded, offsets = _folded(text, rules)
    spans = _aligned(folded, list(itertools.chain.from_iterable(words)), rules)
    starts, ends = spans[np.append(0, lasts[:-1] + 1), 0], spans[lasts, 1]
    return text, np.column_stack([offsets[starts, 0], offsets[np.maximum(ends - 1, 0), 1]])


def _folded(text: str, rules: Rules) -> tuple[str, np.ndarray]:
    """The text as the tokeniser normalises it, and (characters + 1, 2): the range in `text` that each came from."""
    if text.isascii():
        return normalize(text, rules), np.arange(len(text) + 1)[:, None] + [0, 1]
    unmarked = without_footnotes(text) if rules.folds else text
    pieces = regex.findall(r"\X(?:\u0640\p{M}*)*", unmarked, concurrent=False)  # a letter with its marks and stretches
    forms = {piece: normalize(piece, rules) for piece in set(pieces)}
    ends = np.cumsum([len(piece) for piece in pieces])
    ranges = np.repeat(np.column_stack([np.append(0, ends[:-1]), ends]), [len(forms[p]) for p in pieces], axis=0)
    return "".join(forms[piece] for piece in pieces), np.vstack([ranges, [len(text)] * 2])


def _aligned(folded: str, words: list[str], rules: Rules) -> np.ndarray:
    """(words, 2): each word's range. A user's tokeniser may have dropped, split, joined or stemmed words."""
    written = token_spans(folded, rules)
    built_in = [as_token(folded, start, end, rules) for start, end in written]
    if built_in == words:
        return np.array(written)
    spans = []
    for kind, a, b, i, j in difflib.SequenceMatcher(None, built_in, words).get_opcodes():
        if kind == "equal" or b - a == j - i:
            spans += written[a:b]
        else:
            begin = written[a - 1][1] if a else 0
            end = written[b][0] if b < len(written) else len(folded)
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
