"""Write each word in one way, however it was typed. docs/languages.md says what is folded, and what is not."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache

import regex

_APOSTROPHES = dict.fromkeys(map(ord, "\u2018\u2019\u201b\u2032\u02bb\u02bc\u00b4`\u05f3"), "'")
# Unicode's invisible characters, but for the zero-width space, which parts words, and what holds an emoji together.
_INVISIBLE = regex.compile(r"(?![\u200b\u200d\U000e0020-\U000e007f])\p{Default_Ignorable_Code_Point}|\u0640|\u07fa")
_OPTIONAL = regex.compile(
    r"""(?<=[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Samaritan}\p{Mandaic}]) (?![\u0653-\u0655]) \p{Mn}+  # vowels, not hamza
    | (?<=\p{Cyrillic}) [\u0300\u0301]                                    # stress
    | (?<=\p{Devanagari}) [\u0951-\u0954]                                 # Vedic tones
    | (?<=[\p{L}\p{M}]) \u200d""",
    regex.VERBOSE,
)
_FOOTNOTE = regex.compile(r"(?<=(?:\p{L}\p{M}*){3})[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+|[\u2120\u2122]")
_USUAL = re.compile(r"[\0-\x7f\xa3\xc0-\xff\u2013\u2014\u2018\u2019\u201c\u201d]*")  # these need little done
_OTHER_DIGIT = regex.compile(r"(?![0-9])\p{Nd}")
# The small e of old German print is an umlaut. Compatibility forms split the vowel "am" of Thai and Lao.
_RESPELLED = {"\u0364": "\u0308", "\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}
# Two letters are twins, of which a keyboard or code page has only one, if their Unicode names differ in just this.
_TWIN_NAMES = {"CEDILLA": "COMMA BELOW", "LETTER YEH": "LETTER FARSI YEH", "LETTER KAF": "LETTER KEHEH"}
_DOTLESS_FROM = 0.02  # of the tokens, in a language whose capital I has no dot in lower case


def without_footnotes(text: str) -> str:
    """The text with a space for each raised digit after a word, so that all else keeps its place."""
    return str(_FOOTNOTE.sub(lambda marks: " " * len(marks[0]), text, concurrent=False))


def fold(text: str, letters: str) -> str:
    """The text in lower case and in one form. `letters` has in turn a letter, and the one that is written for it."""
    if _USUAL.fullmatch(text):
        return text.translate(_table(letters)).lower()
    before = None
    while text != before:  # taking a mark away can let two others combine
        before = text
        text = _INVISIBLE.sub("", without_footnotes(text).translate(_APOSTROPHES), concurrent=False)
        text = unicodedata.normalize("NFKC", text).translate(_table(letters)).lower().replace("i\u0307", "i")
        text = _OPTIONAL.sub("", text, concurrent=False)
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), text, concurrent=False)
        for old, new in _RESPELLED.items():
            text = text.replace(old, new)
    return text


@cache
def _table(letters: str) -> dict[int, str]:
    """With every Latin-1 character, since `translate` is slow on those that a table lacks."""
    same = {code: chr(code) for code in range(256)}
    return same | _APOSTROPHES | dict(zip(map(ord, letters[::2]), letters[1::2], strict=True))


def letters_of(counts: Mapping[str, int], n_tokens: int) -> str:
    """The `letters` for a corpus with these `counts` of words beyond ASCII. Of twins, the commoner is written."""
    using: Counter[str] = Counter()
    for word, count in counts.items():
        using.update(dict.fromkeys(word, count))
    letters = "I\u0131" if using["\u0131"] > _DOTLESS_FROM * n_tokens else ""
    for twins in _twins():
        if any(using[letter] for letter in twins):
            letters += "".join(sorted(twins, key=using.__getitem__))
    return letters


@cache
def _twins() -> list[tuple[str, str]]:
    named = {unicodedata.name(chr(code), ""): chr(code) for code in range(0x80, 0x700) if not chr(code).isupper()}
    pairs = ((name, name.replace(old, new)) for name in named for old, new in _TWIN_NAMES.items() if name.endswith(old))
    return [(named[name], named[other]) for name, other in pairs if other in named and named[name].isalpha()]
