"""The built-in tokenisers. docs/languages.md describes them."""

import string
import unicodedata
from functools import cache
from typing import Any, NamedTuple

import regex

from socembed.errors import from_extra, listing
from socembed.text.folding import fold


class Rules(NamedTuple):
    """How data are read. A saved model is read by the rules that it was fitted with, which may have some parts off."""

    name: str
    social: bool = False  # hashtags, handles and emoji are tokens
    drops_links: bool = True
    inner_marks: bool = True  # those of Hebrew, Catalan and Turkish leave a word whole
    reads_lists: bool = True  # stop words go through the tokeniser, and an empty token is padding
    thorough: bool = True  # all repairs are made, and what cannot be mended is refused
    tidies_cells: bool = True  # a spreadsheet's errors are missing, and a level's spellings are one
    folds: bool = True  # as `folding.py` and `spellings.py` do; gender forms are whole; a dash for a value is missing
    letters: str = ""  # those of `fold`, which the corpus decides
    segments: bool = False  # scripts without spaces are cut into words


DEFAULT, SOCIAL = Rules("default 3"), Rules("social 3", social=True)

_APOSTROPHES = dict.fromkeys(map(ord, "\u2018\u2019\u02bc\u00b4`"), "'")
# Soft hyphens, word joiners, byte-order marks and direction marks: typesetting, not spelling.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u2060\ufeff\u200e\u200f"))
_TYPESETTING = {**_APOSTROPHES, **_INVISIBLE}
_PUNCTUATION = string.punctuation + "\u2018\u2019\u201c\u201d\u2013\u2014"  # with curly quotes and dashes

_GERESH, _GERSHAYIM = "\u05f3", "\u05f4"
# A Hebrew acronym is often typed with a quote mark. It stands before the last letter, or that and an ending.
_TYPED_GERSHAYIM = regex.compile(
    r"""(?<=\p{Hebrew})(?:["\u201c\u201d]|'')(?=\p{Hebrew}(?:\u05d9[\u05dd\u05ea]?|\u05d5\u05ea)?(?!\p{L}))"""
)

# A French, Italian or Catalan elision is a word of its own: l'état, dell'anno.
_ELISION = r"(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:a|co|da|de|ne|que|su)ll|quest)'(?=[aeiouhyà-æè-ïò-öù-üœ])"
_INSIDE_PLAIN = r"""
    [\p{L}\p{M}\p{N}]
    | ['\u200c\u200d](?=\p{L})  # apostrophes, and the joiners of Persian and Indic spelling
    | (?<=\d)[.,](?=\d)         # 1,000 and 3.5
"""
_INSIDE = rf"""{_INSIDE_PLAIN}
    | \u05f4(?=\p{{Hebrew}})    # the mark of a Hebrew acronym
    | \u00b7(?<=l.)(?=l)        # Catalan's raised dot
"""
_START = r"[\p{L}\p{N}]"
_WORD = rf"{_ELISION} | {_START}(?:{_INSIDE})*"
_DOTS, _FEMININE = "\u00b7\u2022\u2027\u2219\u22c5", "(?:[lnt]?e|rice|euse)"
# The sign in a form for all genders: Wähler:innen, étudiant·es. One that also parts words needs a sure ending.
_GENDER_SIGN = regex.compile(
    rf"""(?<=\p{{Latin}}{{2}}) (?:
        [{_DOTS}] (?=\p{{Latin}})
        | [:*_] (?=innen | (?:in|e[nrs]?|[mnrs])\b)
        | (?:/-?|[(.-]) (?=innen\b) | (?:/-?|\() (?=in\b)
        | (?<=\p{{Latin}}{{3}}) (?: \( (?={_FEMININE}s?\)) | [.-] (?={_FEMININE}[.-]s\b) | \.(?=es?\b(?![.-])) )
    )
    | (?<=\p{{Latin}}[(.{_DOTS}-]{_FEMININE}) [).{_DOTS}-] (?=s\b)""",
    regex.VERBOSE,
)
_WHOLE_WORD = rf"{_ELISION} | {_START}+(?:{_INSIDE} | _(?={_START}) | (?=.\w|/-)(?:{_GENDER_SIGN.pattern}))*"

HASHTAG = r"\#[\d_]*\p{L}\w*"
HANDLE = r"(?<!\w)@\w+(?:@[\w-]+(?:\.[\w-]+)+|(?:\.[\w-]+)*\.social\b)?"  # with a Mastodon or Bluesky server
_PICTURE = r"(?![\u00a9\u00ae])\p{Extended_Pictographic}\p{Emoji_Modifier}?[\U000e0020-\U000e007f]*"
EMOJI = rf"\p{{Regional_Indicator}}{{2}}|[\d\#*]\u20e3|{_PICTURE}(?:\u200d{_PICTURE})*"
LINK = (
    r"(?:https?://|\bwww\.(?=\w)|(?<![\w.-])(?:[a-z\d-]+\.){1,4}(?:com|org|net|gov|edu|co|ly|be|gl|io|tt|uk)/)"
    r"[\p{L}\p{M}\p{N}!-~]*"
)
_LINK, _MARK = regex.compile(LINK), regex.compile("[#@]")

# Unlike the punctuation in "anti-war" or "U.S.", these signs make another word: C++, $100, #metoo, .NET, -5.
_SIGN = regex.compile(r"[\p{S}#@%§‰]|(?<!\S)[.-](?=\w)")
_IDEOGRAPHIC = regex.compile(r"[\p{Han}\p{Hiragana}]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def normalize(text: str, rules: Rules = DEFAULT) -> str:
    """The text in lower case, without differences of Unicode form and typesetting."""
    if text.isascii() and "I" not in rules.letters:
        return text.lower().replace("`", "'")
    text = fold(text, rules.letters) if rules.folds else _unfolded(text, rules)
    if rules.inner_marks and ('"' in text or "''" in text or "\u201c" in text or "\u201d" in text):
        text = _TYPED_GERSHAYIM.sub(_GERSHAYIM, text, concurrent=False)
    return text


def _unfolded(text: str, rules: Rules) -> str:
    """What a saved model whose rules do not fold makes of a text."""
    lowered = unicodedata.normalize("NFKC", text.translate(_TYPESETTING)).lower()
    if not rules.inner_marks:
        return unicodedata.normalize("NFKC", lowered).translate(_TYPESETTING)
    lowered = lowered.replace("i\u0307", "i")  # Python lowers the Turkish capital to an i with a second dot
    if rules.social:
        lowered = lowered.replace("\ufe0e", "").replace("\ufe0f", "")  # these only say how to draw an emoji
    return unicodedata.normalize("NFKC", lowered).translate(_TYPESETTING).replace(_GERESH, "'")


def tokenize(text: str, rules: Rules = DEFAULT) -> list[str]:
    """Split a text into lower-case words and numbers. Links are left out.

    No token spans white space, so a corpus can be tokenised one distinct chunk at a time.

    Examples
    --------
    >>> tokenize("L'État can't spend $1,000 on well-being.")
    ["l'", 'état', "can't", 'spend', '1,000', 'on', 'well', 'being']
    >>> tokenize("@Ann: #MeToo https://example.org/a", SOCIAL)
    ['@ann', '#metoo']
    """
    normalized = normalize(text, rules)
    if not rules.segments:  # the quick way, which does unless a token may be a form for all genders
        tokens = _pattern(rules).findall(_without_links(normalized, rules), concurrent=False)
        if "".join(tokens).replace("'", "").isalnum():
            return list(tokens)
    return [as_token(normalized, *span, rules) for span in token_spans(normalized, rules)]


def as_token(normalized: str, start: int, end: int, rules: Rules) -> str:
    """The token at one of the `token_spans`. A form for all genders has one raised dot, whatever its signs were."""
    token = normalized[start:end]
    if token.isalnum() or not rules.folds or token[0] in "#@":
        return token
    stem, *endings = _GENDER_SIGN.split(token + ")" * normalized.startswith(")", end), concurrent=False)
    return f"{stem}\u00b7{''.join(endings)}".removesuffix(")") if endings else token


def misreading(entry: str, parts: list[str], rules: Rules) -> str:
    """A message if the user's `entry` lost a sign on its way to these tokens, which match another word; else ''."""
    lost = [sign for sign in dict.fromkeys(_SIGN.findall(normalize(entry, rules))) if sign not in "".join(parts)]
    if not parts or not lost:
        return ""
    is_social = not rules.social and all(sign in "".join(tokenize(entry, SOCIAL)) for sign in lost)
    tokenizer = "tokenizer='social'" if is_social else "a tokenizer= of your own that keeps it, such as str.split"
    return (
        f"The tokeniser drops {listing(lost)}, here and in the texts, so it reads {entry!r} as "
        f"{' '.join(parts)!r}. If you mean every use of that, write it so. If not, fit again with {tokenizer}."
    )


def token_spans(normalized: str, rules: Rules = DEFAULT) -> list[tuple[int, int]]:
    """Where the tokens of a normalised text start and end."""
    matches = _pattern(rules).finditer(_without_links(normalized, rules), concurrent=False)
    return [span for match in matches for span in (_segments(match) if rules.segments else [match.span()])]


def _segments(match: Any) -> list[tuple[int, int]]:
    """The words in a run of letters, by ICU's dictionaries."""
    if not is_unspaced(match[0]):
        return [match.span()]
    breakers = from_extra("icu4py.breakers", "segmenter", "A script without spaces between words, such as Chinese,")
    return [
        (match.start() + start, match.start() + end) for start, end in breakers.WordBreaker(match[0], "en").segments()
    ]


@cache
def _pattern(rules: Rules) -> Any:
    word = _WHOLE_WORD if rules.folds else _WORD if rules.inner_marks else f"{_ELISION} | {_START}(?:{_INSIDE_PLAIN})*"
    return regex.compile(f"{HASHTAG} | {HANDLE} | {EMOJI} | {word}" if rules.social else word, regex.VERBOSE)


def _without_links(normalized: str, rules: Rules) -> str:
    """The text with a space for each character of a link."""
    if not rules.drops_links or not ("/" in normalized or "www." in normalized):
        return normalized
    return str(_LINK.sub(lambda link: " " * len(link[0]), normalized, concurrent=False))


def plain_word(chunk: str) -> str:
    """The chunk without the punctuation around it, if that leaves only ASCII letters and digits; else ''.

    Most chunks are such, and that word in lower case is their only token, but for the social tokeniser.
    """
    word = chunk.strip(_PUNCTUATION)
    return word if word.isascii() and word.isalnum() and "://" not in chunk else ""


def tokenize_chunks(chunks: list[str], rules: Rules) -> list[tuple[str, ...]]:
    """The tokens of each chunk between white space, as by `tokenize`, but faster."""
    words = list(map(plain_word, chunks))
    if rules.social:
        words = ["" if _MARK.search(chunk) else word for chunk, word in zip(chunks, words, strict=True)]
    if "I" in rules.letters:
        words = ["" if "I" in word else word for word in words]
    # Tuples, which the garbage collector need not visit.
    return [
        (word.lower(),) if word else tuple(tokenize(chunk, rules)) for chunk, word in zip(chunks, words, strict=True)
    ]


def is_whole_phrase(token: str) -> bool:
    """Whether it is too long for a word of a script without spaces. A Chinese character counts for more."""
    return len(token) > (6 if _IDEOGRAPHIC.search(token) else 15) and is_unspaced(token)


def is_unspaced(token: str) -> bool:
    """Whether the token is in a script that puts no spaces between words."""
    return not token.isascii() and _UNSPACED.search(token) is not None
