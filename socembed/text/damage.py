"""Find the signs of damage in a corpus, which the summary counts. No note quotes a text."""

import enum
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from socembed._compute.large import looked_up
from socembed.errors import InputError, Note, counted, noted
from socembed.text.repairs import REPAIRS, ends_in_hyphen, repair
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import EMOJI, HANDLE, HASHTAG, LINK, is_unspaced

_COMMON, _STRAY = 0.05, 0.001  # shares of the documents; up to the latter, a sign is only counted
_MOST_BROKEN = 1 / 500  # the share of the words that may have lost a letter
_DRIFT = "Where only some sources have this, it shows as drift."


class Sign(enum.IntFlag):
    REPAIRABLE = enum.auto()
    HYPHEN = enum.auto()
    LOST_LETTERS = enum.auto()
    SOCIAL = enum.auto()
    LINKS = enum.auto()
    CUT = enum.auto()
    SENTENCES = enum.auto()
    LETTERS = enum.auto()


class _Finding(NamedTuple):
    """The words of a note. A sign that clean texts may have too is named only from a `share` of the documents on."""

    what: str
    advice: str
    share: float = 0


_FINDINGS = {
    Sign.LOST_LETTERS: _Finding("letters that a wrong encoding destroyed", "Read the source in its own encoding."),
    Sign.SOCIAL: _Finding(
        "hashtags, handles or emoji",
        "The default tokeniser drops #, @ and emoji, and tokenizer='social' keeps them.",
        _COMMON,
    ),
    Sign.LINKS: _Finding("links", "They are no words, and were left out."),
    Sign.CUT: _Finding(
        "only the ends of a list of tokens, with '...' for the rest",
        "NumPy and pandas print long ones so. Export the texts again, with each list joined by spaces.",
    ),
    Sign.SENTENCES: _Finding(
        "whole sentences as tokens",
        "Each item of a list counts as one word. Join a document's sentences into one string.",
        _COMMON,
    ),
    Sign.LETTERS: _Finding(
        "single letters as tokens",
        "list(text) and ' '.join(text) split a string so. Give the string itself, or its words.",
        _COMMON,
    ),
}

_PATTERNS = {
    Sign.LOST_LETTERS: regex.compile(r"\p{L}\ufffd|\ufffd\p{L}|\ufffd\ufffd|\u00e2\u20ac|\u00e2\?\?"),
    Sign.SOCIAL: regex.compile(f"{HASHTAG}|{HANDLE}|{EMOJI}"),
    Sign.LINKS: regex.compile(LINK, regex.IGNORECASE),
}
# A lost quote mark, at the edge of a word, leaves the word whole. These do not.
_BROKEN_WORD = regex.compile(r"\p{Ll}\ufffd+\p{Ll}\S*|\ufffd{4}\S*")
# Every chunk that has a sign matches this, and few others do.
_WORTH_A_LOOK = re.compile(
    r"""[&\\<\#@=\x1b] | _x | b['"] | :// | \.[a-zA-Z]{2,3}/ | [wW]{3}\. | -$
    | [^\0-\x7f]{2}                                  # two characters beyond ASCII
    | [\x80-\x9f\xac\xad\u058a\u2010\u2011\xc2\xc3\xe2]  # control codes, hyphens, and what mojibake begins with
    | [\u203c\u2040-\u3fff\uf000-\U0003ffff]         # symbols, but not the usual dashes and quotes""",
    re.VERBOSE,
)

_ITEM = r"""(?:np\.str_\()?[bu]?(?:'[^']*'|"[^"]*")\)?,?\s*"""
_PRINTED = re.compile(
    rf"""(?:array\()?\[(?:{_ITEM}){{1,10}}\.\.\.,?\s*(?:{_ITEM}){{1,10}}\]  # by NumPy
    | \[(?:[^\s,]+,\ )+[^\s,]*\.\.\.\]?\s*$                                # in a cell, by pandas
    | 0\ .*\n(?:.*\n){{4}}\ *\.\.\.\ *\n(?:.*\n){{5}}.*Length:\ \d+,\ dtype  # a Series""",
    re.VERBOSE,
)
_PROBED_TOKENS, _SENTENCE_WORDS = 10, 4


def signs_in(chunk: str) -> int:
    """The signs that one chunk between white space shows."""
    found: int = sum(sign for sign, pattern in _PATTERNS.items() if pattern.search(chunk, concurrent=False))
    if any(kind.shows(chunk) for kind in REPAIRS):
        found += Sign.REPAIRABLE
    return found + Sign.HYPHEN if ends_in_hyphen(chunk) else found


def signs_of(chunks: Sequence[str]) -> np.ndarray:
    """(chunks,): as `signs_in` of each, but faster."""
    return np.array([signs_in(chunk) if _WORTH_A_LOOK.search(chunk) else 0 for chunk in chunks], np.uint8)


def by_document(signs: np.ndarray, stream: TokenStream) -> np.ndarray:
    """Each document's signs, (documents,), given those of each of the stream's distinct chunks or tokens."""
    found = np.zeros(stream.n_documents, signs.dtype)
    filled = stream.lengths > 0
    found[filled] = np.bitwise_or.reduceat(looked_up(signs, stream.ids), stream.starts[:-1][filled])
    return found


class Survey:
    """Counts documents: those with each `Sign`, and in `repairs` those with each kind of damage that can be mended."""

    def __init__(self) -> None:
        self.repairs: Counter[str] = Counter()
        self._signs: Counter[Sign] = Counter()
        self._broken_words = 0

    def count_strings(self, texts: Sequence[str], signs: np.ndarray) -> None:
        """Add texts whose `signs` are (texts,), with the printed lists and the words that lost a letter among them."""
        self._count(signs)
        self._signs[Sign.CUT] += sum(_PRINTED.match(text) is not None for text in texts)
        for place in np.flatnonzero(signs & Sign.LOST_LETTERS.value).tolist():
            self._broken_words += len(_BROKEN_WORD.findall(texts[place], concurrent=False))

    def count_lists(self, types: list[str], stream: TokenStream) -> None:
        """Add documents that came as lists of tokens."""
        signs = signs_of(types)
        self._count(by_document(signs, stream))
        kinds = {i: repair(types[i])[1] for i in np.flatnonzero(signs & Sign.REPAIRABLE.value).tolist()}
        for kind in set().union(*kinds.values()):
            is_damaged = np.zeros(len(types), bool)
            is_damaged[[i for i in kinds if kind in kinds[i]]] = True
            self.repairs[kind] += int(by_document(is_damaged, stream).sum())

    def _count(self, signs: np.ndarray) -> None:
        self._signs.update({sign: int(np.count_nonzero(signs & sign.value)) for sign in Sign})

    def count_odd_tokens(self, types: list[str], stream: TokenStream) -> None:
        """Add the documents whose tokens are not words, judged by a few from all over each."""
        is_sentence = np.array([" " in token and len(token.split()) >= _SENTENCE_WORDS for token in types], bool)
        is_letter = np.array([len(token) == 1 and _is_no_word(token) for token in types], bool)
        lengths = stream.lengths
        sentences, letters = np.zeros((2, stream.n_documents), int)
        for probe in range(_PROBED_TOKENS):
            places = probe * lengths.clip(min=_PROBED_TOKENS) // _PROBED_TOKENS
            tokens = stream.ids[(stream.starts[:-1] + places)[lengths > probe]]
            sentences[lengths > probe] += is_sentence[tokens]
            letters[lengths > probe] += is_letter[tokens]
        self._signs[Sign.SENTENCES] += int((2 * sentences > lengths.clip(max=_PROBED_TOKENS)).sum())
        self._signs[Sign.LETTERS] += int((letters == _PROBED_TOKENS).sum())
        if "..." in types:  # NumPy's three tokens on each side, parsed back into a list
            has_dots = stream.ids[stream.starts[:-1][lengths == 7] + 3] == types.index("...")
            if 2 * has_dots.sum() > len(has_dots):  # a writer's dots are seldom in the very middle
                self._signs[Sign.CUT] += int(has_dots.sum())

    def notes(self, stream: TokenStream, without: Sign, strict: bool) -> list[str]:
        """A note for each sign that is frequent enough, and not among those in `without`.

        If `strict`, damage that cannot be repaired and is more than stray raises an error.
        """
        notes: list[str] = []
        for sign, (what, advice, least_share) in _FINDINGS.items():
            share = self._signs[sign] / max(stream.n_documents, 1)
            if sign in without or share <= least_share:
                continue
            note = Note(f"Found {what} in {counted(self._signs[sign], 'document')}. {advice}", quotes_user=False)
            is_ruinous = sign in Sign.CUT | Sign.SENTENCES and share > _STRAY
            is_ruinous |= sign is Sign.LOST_LETTERS and self._broken_words > _MOST_BROKEN * len(stream.ids)
            if strict and is_ruinous:
                raise InputError(f"{note} To fit the texts as they are, pass repair=False.")
            notes += noted(note) if strict and sign in Sign.SOCIAL | Sign.LETTERS else [note]
        return notes

    def repair_notes(self, repaired: bool, wanted: bool) -> list[str]:
        """What was repaired, or could have been. It is a warning only if repair was `wanted`, and not done."""
        counts = [(kind.what, self.repairs[kind.what]) for kind in REPAIRS]
        kinds = "; ".join(f"{what} in {counted(n, 'document')}" for what, n in counts if n)
        if not kinds:
            return []
        if repaired:
            return [Note(f"Repaired {kinds}. To read the texts as they are, pass repair=False.", quotes_user=False)]
        if not wanted:
            return [Note(f"Not repaired, since repair=False: {kinds}. {_DRIFT}", quotes_user=False)]
        message = (
            f"Found {kinds}. Lists of tokens, and texts for your own tokenizer=, are not repaired. {_DRIFT} Mend the "
            "texts first, as with ftfy.fix_text; or, if your tokeniser does, pass repair=False."
        )
        return noted(Note(message, quotes_user=False))


def _is_no_word(character: str) -> bool:
    """A digit may be a word, and so may a Chinese character or a Korean syllable."""
    return not (character.isdigit() or is_unspaced(character) or "\uac00" <= character <= "\ud7a3")
