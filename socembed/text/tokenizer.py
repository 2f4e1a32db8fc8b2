"""The default tokeniser."""

import string
import unicodedata

import regex

_APOSTROPHES = dict.fromkeys(map(ord, "\u2018\u2019\u02bc\u00b4`"), "'")
# Soft hyphens, word joiners, byte-order marks and direction marks: typesetting, not spelling.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u2060\ufeff\u200e\u200f"))
_TYPESETTING = {**_APOSTROPHES, **_INVISIBLE}
_PUNCTUATION = string.punctuation + "\u2018\u2019\u201c\u201d\u2013\u2014"  # with curly quotes and dashes

_TOKEN = regex.compile(
    r"""
    # A French, Italian or Catalan elision is a word of its own: l'état, dell'anno.
    (?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:a|co|da|de|ne|que|su)ll|quest)'(?=[aeiouhyà-æè-ïò-öù-üœ])
    |
    [\p{L}\p{N}]
    (?:
        [\p{L}\p{M}\p{N}]
        | ['\u200c\u200d](?=\p{L})  # apostrophes, and the joiners of Persian and Indic spelling
        | (?<=\d)[.,](?=\d)         # 1,000 and 3.5
    )*
    """,
    regex.VERBOSE,
)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def normalize(text: str) -> str:
    """The text in lower case, without differences of Unicode form and typesetting."""
    if text.isascii():
        return text.lower().replace("`", "'")
    composed = unicodedata.normalize("NFKC", text.translate(_TYPESETTING))
    return unicodedata.normalize("NFKC", composed.lower()).translate(_TYPESETTING)


def tokenize(text: str) -> list[str]:
    """Split a text into lower-case words and numbers.

    No token spans white space, so a corpus can be tokenised one distinct chunk at a time.

    Examples
    --------
    >>> tokenize("L'État can't spend $1,000 on well-being.")
    ["l'", 'état', "can't", 'spend', '1,000', 'on', 'well', 'being']
    """
    return list(_TOKEN.findall(normalize(text), concurrent=False))


def token_spans(normalized: str) -> list[tuple[int, int]]:
    """Where the tokens of a normalised text start and end."""
    return [match.span() for match in _TOKEN.finditer(normalized, concurrent=False)]


def plain_word(chunk: str) -> str:
    """The chunk without the punctuation around it, if that leaves only ASCII letters and digits; else ''.

    Most chunks are such, and that word in lower case is their only token.
    """
    word = chunk.strip(_PUNCTUATION)
    return word if word.isascii() and word.isalnum() else ""


def is_unspaced(token: str) -> bool:
    """Whether the token is in a script that puts no spaces between words."""
    return not token.isascii() and _UNSPACED.search(token) is not None
