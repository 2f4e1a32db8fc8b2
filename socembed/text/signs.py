"""Find the documents that show signs of damage, and word the notes about them. No note quotes a text."""

import enum
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from socembed._compute.large import looked_up
from socembed.errors import InputError, counted, noted
from socembed.text.chunks import Chunks
from socembed.text.hyphens import ends_in_hyphen
from socembed.text.repairs import REPAIRS, shows_damage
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


class _Note(NamedTuple):
    """A sign that clean texts may have too is named only from a `share` of the documents on."""

    what: str
    advice: str
    share: float = 0


_NOTES = {
    Sign.LOST_LETTERS: _Note("letters that a wrong encoding destroyed", "Read the source again in its own encoding."),
    Sign.SOCIAL: _Note(
        "hashtags, handles or emoji",
        "The default tokeniser drops #, @ and emoji, and tokenizer='social' keeps them.",
        _COMMON,
    ),
    Sign.LINKS: _Note("links", "They are no words, and were left out."),
    Sign.CUT: _Note(
        "only the ends of a list of tokens, with '...' for the rest",
        "NumPy and pandas print long ones so. Export the texts again, with each list joined by spaces.",
    ),
    Sign.SENTENCES: _Note(
        "whole sentences as tokens",
        "Each item of a list counts as one word. Join a document's sentences into one string.",
        _COMMON,
    ),
    Sign.LETTERS: _Note(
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
# Every chunk that has a sign matches this, as UTF-8. Few others do, and Arrow finds them quickly.
_WORTH_A_LOOK = "|".join(
    [
        r"""[&\\<#@=\x1b]|_x|b['"]|://|\.[a-zA-Z]{2,3}/|[wW]{3}\.|-$""",
        r"[\x80-\xbf][\xc2-\xf4]",  # two characters beyond ASCII
        r"\xc2[\x80-\x9f\xac\xad]|\xc3[\x82\x83\xa2]",  # control codes, hyphens, and what mojibake begins with
        r"\xe2[^\x80]|\xe2\x80[\x90\x91\xbc]|[\xe3\xef\xf0]",  # symbols, but not the usual dashes and quotes
    ]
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
    if shows_damage(chunk):
        found += Sign.REPAIRABLE
    return found + Sign.HYPHEN if ends_in_hyphen(chunk) else found


def by_document(signs: np.ndarray, ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each document's signs, (documents,), given those of each distinct chunk or token."""
    found, filled = np.zeros(len(starts) - 1, np.uint16), np.diff(starts) > 0
    if signs.any():
        found[filled] = np.bitwise_or.reduceat(looked_up(signs, ids), starts[:-1][filled])
    return found


class Survey:
    """Counts documents: those with each `Sign`, and those with each kind of damage that can be repaired."""

    def __init__(self) -> None:
        self.repairs: Counter[str] = Counter()
        self._signs: Counter[Sign] = Counter()
        self._known: dict[str, int] = {}
        self._broken_words = 0

    def look(self, batch: Chunks) -> np.ndarray:
        """The signs of each text of the batch, (texts,). Nothing is counted."""
        signs = np.zeros(len(batch.distinct), np.uint16)
        for position in batch.matching(_WORTH_A_LOOK).tolist():
            chunk = batch.distinct[position]
            if chunk not in self._known:
                self._known[chunk] = signs_in(chunk)
            signs[position] = self._known[chunk]
        return by_document(signs, batch.ids, batch.starts)

    def count(self, signs: np.ndarray) -> None:
        """Add documents with these `signs`, (documents,)."""
        self._signs.update({sign: int(np.count_nonzero(signs & sign.value)) for sign in Sign})

    def count_in_texts(self, texts: Sequence[str], signs: np.ndarray) -> None:
        """Add the printed lists and the words with a lost letter among `texts`, whose `signs` are (texts,)."""
        self._signs[Sign.CUT] += sum(_PRINTED.match(text) is not None for text in texts)
        for place in np.flatnonzero(signs & Sign.LOST_LETTERS.value).tolist():
            self._broken_words += len(_BROKEN_WORD.findall(texts[place], concurrent=False))

    def count_odd_tokens(self, types: list[str], ids: np.ndarray, starts: np.ndarray) -> None:
        """Add the documents whose tokens are not words, judged by a few from all over each."""
        is_sentence = np.array([" " in token and len(token.split()) >= _SENTENCE_WORDS for token in types], bool)
        is_letter = np.array([len(token) == 1 and _is_no_word(token) for token in types], bool)
        lengths, (sentences, letters) = np.diff(starts), np.zeros((2, len(starts) - 1), int)
        for place in range(_PROBED_TOKENS):
            spread = place * lengths.clip(min=_PROBED_TOKENS) // _PROBED_TOKENS
            tokens = ids[(starts[:-1] + spread)[lengths > place]]
            sentences[lengths > place] += is_sentence[tokens]
            letters[lengths > place] += is_letter[tokens]
        self._signs[Sign.SENTENCES] += int((2 * sentences > lengths.clip(max=_PROBED_TOKENS)).sum())
        self._signs[Sign.LETTERS] += int((letters == _PROBED_TOKENS).sum())
        if "..." in types:  # NumPy's three tokens on each side, parsed back into a list
            self._signs[Sign.CUT] += _often(ids[starts[:-1][lengths == 7] + 3] == types.index("..."))

    def notes(self, n_documents: int, n_tokens: int, without: Sign, strict: bool) -> list[str]:
        """A note for each sign that is frequent enough, and not among those in `without`.

        If `strict`, damage that cannot be repaired and is more than stray raises an error.
        """
        notes = []
        for sign, (what, advice, least_share) in _NOTES.items():
            share = self._signs[sign] / max(n_documents, 1)
            if sign in without or share <= least_share:
                continue
            note = f"Found {what} in {counted(self._signs[sign], 'document')}. {advice}"
            is_ruinous = sign in Sign.CUT | Sign.SENTENCES and share > _STRAY
            is_ruinous |= sign is Sign.LOST_LETTERS and self._broken_words > _MOST_BROKEN * n_tokens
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
            return [f"Repaired {kinds}. To read the texts as they are, pass repair=False."]
        if not wanted:
            return [f"Not repaired, since repair=False: {kinds}. {_DRIFT}"]
        return noted(
            f"Found {kinds}. Lists of tokens, and texts for your own tokenizer=, are not repaired. {_DRIFT} Mend the "
            "texts first, as with ftfy.fix_text; or, if your tokeniser does, pass repair=False."
        )


def _is_no_word(character: str) -> bool:
    """A digit may be a word, and so may a Chinese character or a Korean syllable."""
    return not (character.isdigit() or is_unspaced(character) or "\uac00" <= character <= "\ud7a3")


def _often(marked: np.ndarray) -> int:
    """How many are marked, if most are: a writer's own dots are seldom in the very middle."""
    return int(marked.sum()) if 2 * marked.sum() > len(marked) else 0
