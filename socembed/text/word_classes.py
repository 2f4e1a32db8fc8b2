"""Kinds of word that users often leave out of the tests: names, numbers and stop words."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import regex

from socembed.text.tokenizer import plain_word

# English closed-class words: determiners, pronouns, auxiliaries, prepositions, conjunctions, some adverbs.
_STOPWORDS = """
    a an the this that these those each every either neither some any no all both such other another
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves who whom whose which what whatever
    am is are was were be been being have has had having do does did doing
    can cannot could may might must shall should will would ought
    about above across after against along among around at before behind below between beyond by down during
    for from in into of off on onto out over since through throughout to toward towards under until up upon
    with within without and but or nor so yet if because although though unless whether while as than
    not here there then when where why how also again ever never just only too very more most much thus
    i'm i've i'll i'd we're we've we'll we'd you're you've you'll you'd he's he'll he'd she's she'll she'd it's
    they're they've they'll they'd that's there's what's who's let's isn't aren't wasn't weren't hasn't haven't
    hadn't don't doesn't didn't can't couldn't won't wouldn't shouldn't mustn't
"""
ENGLISH_STOPWORDS = frozenset(_STOPWORDS.split())

_NUMBER = regex.compile(r"[\p{Sc}+-]?\p{N}[\p{N}.,:/-]*(?:st|nd|rd|th|d|s|'s|%)?")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_ENDS_SENTENCE = regex.compile(r"[.!?:][\p{Pe}\p{Pf}\"']*$")
_LOWER_CASE_SHARE = 0.2


def is_number(word: str) -> bool:
    """Whether the word is written in digits, as 1,000, 1990s or 21st. Numbers that are spelled out are words."""
    return _NUMBER.fullmatch(word) is not None


class NameFinder:
    """Counts each chunk's uses, and those that open a sentence. A chunk is a text between spaces."""

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._closes, self._counts = np.zeros(0, bool), np.zeros((2, 0), np.int64)

    def add(self, new_chunks: list[str], ids: np.ndarray, starts: np.ndarray) -> None:
        """Count the chunks `ids` (uses,) of documents that begin at `starts`. `new_chunks` spells the new ids."""
        self._chunks += new_chunks
        closes = [not c[-1].isalnum() and bool(_ENDS_SENTENCE.search(c, concurrent=False)) for c in new_chunks]
        self._closes = np.append(self._closes, np.array(closes, bool))
        opens = np.roll(self._closes[ids], 1)
        opens[starts[starts < len(ids)]] = True
        counts = np.array([np.bincount(some, minlength=len(self._chunks)) for some in (ids, ids[opens])])
        self._counts = np.pad(self._counts, ((0, 0), (0, len(new_chunks)))) + counts

    def names(self, pieces: Sequence[Sequence[str]]) -> frozenset[str]:
        """The tokens that are seldom in lower case, against their capitalised uses inside a sentence.

        `pieces` has the tokens of each chunk.
        """
        uses, opening = self._counts
        owners = np.repeat(np.arange(len(self._chunks)), np.fromiter(map(len, pieces), np.int64))
        capital = np.fromiter(itertools.chain.from_iterable(map(_capitalised, self._chunks, pieces)), bool)
        token, tokens = pd.factorize(np.fromiter(itertools.chain.from_iterable(pieces), object))
        upper = np.bincount(token, capital * (uses - opening)[owners])
        lower = np.bincount(token, ~capital * uses[owners])
        return frozenset(tokens[(np.bincount(token, capital) > 0) & (lower <= _LOWER_CASE_SHARE * (upper + lower))])


def _capitalised(chunk: str, tokens: Sequence[str]) -> list[bool]:
    """For each of a chunk's tokens, whether it began with a capital letter."""
    if chunk.islower():
        return [False] * len(tokens)
    if word := plain_word(chunk):
        return [word[0].isupper()]
    capitals = [word.lower() for word in _WORD.findall(chunk, concurrent=False) if word[0].isupper()]
    return [token.split("'")[0] in capitals for token in tokens]
