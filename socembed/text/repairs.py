"""Undo what scraping and exporting do to a text. docs/texts.md lists the kinds.

A text is repaired only if one of its chunks between white space shows a sign of damage. So a corpus can be searched
one distinct chunk at a time, and a text comes out the same alone as in any corpus. Words that a hyphen split are the
exception, since only the whole corpus can say which ones are words: they are rejoined after tokenising.
"""

import html
import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from socembed._compute.large import tally
from socembed.errors import Note, counted
from socembed.text.tokenizer import DEFAULT, Rules

_ROUNDS = 5  # damage comes in layers, as in &amp;amp;

_BYTES = re.compile(r"""\s*b(['"])((?:(?!\1)[ -\[\]-~]|\\[ -~])*)\1?\s*""")
_ESCAPE = re.compile(
    r"""(?P<bytes>(?:\\x[0-9a-fA-F]{2})+) | \\u(?P<code>[0-9a-fA-F]{4}) | \\U(?P<long_code>000[0-9a-fA-F]{5})
    | \\{1,4}(?P<space>[nrt]) | \\(?P<itself>['"/\\])""",
    re.VERBOSE,
)
# A Windows path, or TeX: an escape that does not exist, a formula, or a command that begins like an escape.
_MEANT_BACKSLASH = re.compile(
    r"""\\(?![nrt]|x[0-9a-fA-F]{2}|[uU][0-9a-fA-F]{4})[a-zA-Z] | \b[C-H]:\\[a-z](?![A-Z\W]) | \$\\[a-z]{2}
    | \\[a-z]{2,}(?:[{^$]|_[{\d]) | \\(?:times|theta|tau|rho|rm|rightarrow|neq|nabla)\b""",
    re.VERBOSE,
)
# Beside those, only line breaks and characters are taken for escapes, and TeX's usual commands with an n are not.
_ESCAPE_BESIDE_TEX = re.compile(
    r"(?:\\r)?\\n(?!(?:u|e|eg|i|ot|otin|ewline|ewcommand|oindent|onumber)(?![a-zA-Z]))"
    r"|(?:\\x[0-9a-f]{2})+|\\u[0-9a-f]{4}"
)
_CODE_POINT = re.compile(r"_x([0-9A-Fa-f]{4})_|<U\+((?:000[0-9A-F])?[0-9A-F]{4})>")
_BYTES_OF_R = re.compile(r"<[c-fC-F][0-9a-fA-F]>(?:<[89abAB][0-9a-fA-F]>)+")

# html.parser would take all from the < of "x<y" to the next > for a tag, and its rules change with Python's version,
# while a saved model needs the same tokens again.
_INLINE_TAGS = "a|abbr|b|big|cite|code|em|font|i|ins|mark|small|span|strike|strong|tt|u|wbr"
_BLOCK_TAGS = "blockquote|body|br|center|dd|div|dl|dt|h[1-6]|head|hr|html|li|ol|p|pre|table|td|th|tr|ul"
_SHOWS_HTML = re.compile(
    rf"<(?:/[a-z][\w:-]*>|(?:{_BLOCK_TAGS})/?>|(?:{_BLOCK_TAGS}|a|img|span|font)(?!\S)|!--)", re.ASCII | re.IGNORECASE
)
_UNSEEN = re.compile(
    r"<(script|style)\b[^<>]*>.*?</\1\s*>|<!--.*?-->|<!doctype[^<>]*>|<\?xml[^<>]*>|<!\[CDATA\[|\]\]>",
    re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = r"""\s*[\w:-]++\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>]*+)"""
_TAG = re.compile(
    rf"""<(?P<closing>/)?(?P<name>[a-zA-Z][\w:-]*+)
    (?: (?P<attributes>(?:(?:\s+[\w-]++){{0,2}}?{_ATTRIBUTE})++)
        (?:(?:\s+[\w-]++){{0,3}}\s*/?>)?  # the end may be cut off
      | \s*(?P<empty>/)?> )""",
    re.VERBOSE,
)
_BARE_ENTITY = re.compile(r"&(?:amp|quot|nbsp)\b(?!;)")

_CONTRACTION = r"(?:s|t|d|m|ll|re|ve)\b"

# E-mail's quoted-printable. Certain signs: a character of UTF-8, a line's end, and Windows' apostrophe.
# Likely ones: a long line that ends in =, and a letter of Latin-1.
_CERTAIN_MAIL = re.compile(rf"=[C-F][0-9A-F]=[89AB][0-9A-F]|=0D=0A|[a-z]=92{_CONTRACTION}")
_LIKELY_MAIL = re.compile(r"(?m)^.{60,}[^=\s]=\r?\n|[a-zA-Z]=[C-F][0-9A-F][a-z]|[a-z]=E\d\b")
_NO_MAIL_CODE = re.compile(r"=(?![0-9A-F]{2}|\s*\n|\s*$)")
_SHOWS_MAIL = re.compile(r"=(?:[C-F][0-9A-F]|0D|92|(?<=\S=)(?!\S))", re.ASCII)
_SOFT_BREAK = re.compile(r"=[ \t]*\r?\n|(?<=[a-zA-Z])= (?=[a-z])")
_MAIL_BYTES = re.compile(r"(?:=[0-9A-F]{2})+")

_LOST_APOSTROPHE = re.compile(rf"(?:\ufffd(?<=[a-zA-Z].)\ufffd{{0,2}}|\xe2(?<=[a-zA-Z].)\?\?)(?={_CONTRACTION})")
_CHUNK = re.compile(r"\S+", re.ASCII)
# One character that was read as several, of which the last may be lost; or a control code in place of a quote mark.
_MISREAD = re.compile("[^\x00-\x7f]{2}|[\x80-\x9f]|[\xc2\xc3](?![A-Za-z])")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
# The bytes of a German sharp s and a closing quote happen to be the UTF-8 of a letter of the N'Ko script.
_LONE_NKO = re.compile("[\u07c0-\u07ff](?<![\u07c0-\u07ff].)(?![\u07c0-\u07ff])")

_HYPHENS = "-\u2010\u2011\u00ad\u00ac"  # with the soft hyphen, and the sign that OCR programs write for it
_OTHER_HYPHENS = "\u2e17\u2e40\u058a\ufe63\uff0d"  # of Fraktur, Armenian and East Asian print
_BREAK = re.compile(rf"[{_HYPHENS}{_OTHER_HYPHENS}](?<=[^\W\d_].)(?:(?P<line>[ \t]*[\r\n\f]\s*)|[ \t])(?=[^\W\d_])")
# Shares of the tokens. Clean corpora have a stray break or two, and keep their tokens.
_COMMON_BREAKS, _STRAY_BREAKS = 1 / 2000, 1 / 20_000


class Repair(NamedTuple):
    """`shows` is true of a text only if it is true of one of the text's chunks.

    A repair that is not `is_basic` is made only under thorough rules.
    """

    what: str
    shows: Callable[[str], object]
    mend: Callable[[str], str]
    is_basic: bool = True


def _ftfy() -> Any:
    """Imported on first use, which a clean corpus never makes."""
    import ftfy

    return ftfy


def _as_windows(data: bytes) -> str:
    _ftfy()  # which brings this codec
    return data.decode("sloppy-windows-1252")


def _decoded(data: bytes) -> str:
    """Python writes the bytes of UTF-8 and the characters of Latin-1 alike."""
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return _as_windows(data)


def _unescaped_one(match: re.Match[str]) -> str:
    if match["bytes"]:
        return _decoded(bytes.fromhex(match["bytes"].replace("\\x", "")))
    if match["space"]:
        return {"n": "\n", "r": "\r", "t": "\t"}[match["space"]]
    return match["itself"] or chr(int(match["code"] or match["long_code"], 16))


def _unescaped(text: str) -> str:
    return text if _MEANT_BACKSLASH.search(text) else _ftfy().fixes.fix_surrogates(_ESCAPE.sub(_unescaped_one, text))


def _unescaped_beside_tex(text: str) -> str:
    """The text without its escapes, but for those in a chunk that is itself a path or TeX."""

    def unescaped(chunk: re.Match[str]) -> str:
        if _MEANT_BACKSLASH.search(chunk[0]):
            return chunk[0]
        return _ESCAPE_BESIDE_TEX.sub(lambda found: _ESCAPE.sub(_unescaped_one, found[0]), chunk[0])

    return _ftfy().fixes.fix_surrogates(_CHUNK.sub(unescaped, text))


def _without_html(text: str) -> str:
    """The words that a browser would show. An unknown name that is never closed, as in <laughter>, is no tag."""

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if re.fullmatch(_INLINE_TAGS, name):
            return ""
        is_tag = re.fullmatch(_BLOCK_TAGS, name) or tag["closing"] or tag["attributes"] or tag["empty"]
        return "\n" if is_tag or f"</{tag['name']}>" in text else tag[0]

    return _TAG.sub(replacement, _UNSEEN.sub(" ", text))


def _without_mail_codes(text: str) -> str:
    """The text decoded, if it is quoted-printable. Without a certain sign of that, every = must begin a code."""
    if not (_CERTAIN_MAIL.search(text) or (_LIKELY_MAIL.search(text) and not _NO_MAIL_CODE.search(text))):
        return text
    return _MAIL_BYTES.sub(lambda codes: _decoded(bytes.fromhex(codes[0].replace("=", ""))), _SOFT_BREAK.sub("", text))


def _unwrapped(text: str) -> str:
    match = _BYTES.fullmatch(text)
    # An export may have cut the closing quote off. Then only an escape tells the bytes from a word such as b'day.
    if match and (text.rstrip()[-1] == match[1] or "\\x" in text):
        return _ESCAPE.sub(_unescaped_one, match[2])
    return text


def _with_characters(text: str) -> str:
    text = _CODE_POINT.sub(lambda match: chr(int(match[1] or match[2], 16)), text)
    text = _BYTES_OF_R.sub(lambda match: _decoded(bytes.fromhex(re.sub("[<>]", "", match[0]))), text)
    return _ftfy().fixes.fix_surrogates(text)


def _shows_mojibake(text: str) -> bool:
    return bool(_MISREAD.search(text)) and any(
        _ftfy().badness.is_bad(f"{chunk} ") or _SURROGATE_PAIR.search(chunk)
        for chunk in _CHUNK.findall(text)
        if _MISREAD.search(chunk)
    )


def _without_mojibake(text: str) -> str:
    mended = _ftfy().fix_encoding(text)
    if not _LONE_NKO.search(text):
        mended = _LONE_NKO.sub(lambda match: _as_windows(match[0].encode()), mended)
    return _ftfy().fixes.fix_surrogates(mended)


REPAIRS = [
    Repair("the wrapping b'...'", re.compile(r"""(?<!\S)b['"]""").search, _unwrapped),
    Repair("escapes such as \\n", re.compile(r"""\\[nrtxuU'"]""").search, _unescaped),
    Repair("escapes beside a path or TeX", re.compile(r"\\[nxu]").search, _unescaped_beside_tex, is_basic=False),
    Repair("e-mail's codes such as =E2=80=99", _SHOWS_MAIL.search, _without_mail_codes, is_basic=False),
    Repair("codes such as _x000D_", re.compile(r"_x\w{4}_|<U\+|<\w\w><").search, _with_characters),
    Repair("HTML tags", _SHOWS_HTML.search, _without_html, is_basic=False),
    Repair(
        "HTML entities such as &amp;", re.compile(r"&#?\w+;").search, lambda text: _ftfy().fixes.unescape_html(text)
    ),
    Repair(
        "HTML entities without their semicolon",
        _BARE_ENTITY.search,
        lambda text: _BARE_ENTITY.sub(lambda entity: html.unescape(entity[0]), text),
        is_basic=False,
    ),
    Repair(
        "a terminal's colour codes", re.compile("\x1b").search, lambda text: _ftfy().fixes.remove_terminal_escapes(text)
    ),
    Repair("letters in the wrong encoding", _shows_mojibake, _without_mojibake),
    Repair(
        "apostrophes that a wrong encoding destroyed",
        _LOST_APOSTROPHE.search,
        lambda text: _LOST_APOSTROPHE.sub("'", text),
        is_basic=False,
    ),
]


def repair(text: str, rules: Rules = DEFAULT) -> tuple[str, set[str]]:
    """The text without its damage, and what was repaired.

    Examples
    --------
    >>> repair("jobs &amp; wages")
    ('jobs & wages', {'HTML entities such as &amp;'})
    """
    kinds = [kind for kind in REPAIRS if kind.is_basic or rules.thorough]
    done: set[str] = set()
    for _ in range(_ROUNDS):
        before = text
        for kind in kinds:
            if kind.shows(text) and (mended := kind.mend(text)) != text:
                text = mended
                done.add(kind.what)
        if text == before:
            break
    return text, done


def ends_in_hyphen(chunk: str) -> bool:
    return len(chunk) > 1 and chunk[-1] in _HYPHENS + _OTHER_HYPHENS and chunk[-2].isalpha()


def cut_at_hyphens(texts: dict[int, str], n_chunks: int, rules: Rules) -> dict[int, tuple[list[str], list[bool]]]:
    """Cut texts where a hyphen and white space stand between letters. They are some of a batch of `n_chunks` chunks.

    Returns each text's parts, and for each cut whether it ends a line. Where cuts are rare, a text without one at
    the end of a line is left out.
    """
    cuts = {}
    for number, text in texts.items():
        breaks = [match for match in _BREAK.finditer(text) if match["line"] or text[match.end()].islower()]
        breaks = [match for match in breaks if rules.folds or match[0][0] in _HYPHENS]
        bounds = [0, *(match.end() for match in breaks), len(text)]
        parts = [text[start:stop] for start, stop in itertools.pairwise(bounds)]
        cuts[number] = parts, [bool(match["line"]) for match in breaks]
    are_rare = sum(len(end_lines) for _, end_lines in cuts.values()) <= _COMMON_BREAKS / 2 * n_chunks
    return {number: (parts, end_lines) for number, (parts, end_lines) in cuts.items() if any(end_lines) or not are_rare}


def rejoin_words(
    types: list[str], ids: np.ndarray, breaks: dict[int, bool], compounds: Counter[tuple[str, ...]], rules: Rules
) -> list[str]:
    """Write each rejoined word into `ids`, with -1 after it, and append it to `types` if it is new. Returns notes.

    `breaks` has the position of the token after each cut, and whether the cut ends a line. `compounds` counts the
    pairs that stand with a hyphen inside a line. The halves are joined if the corpus has them as one word, and no
    less often than as a compound. They are also joined if the second is nowhere a word by itself. `rules` that are not
    thorough have only the first condition, and only at the end of a line.
    """
    if sum(breaks.values()) <= _STRAY_BREAKS * len(ids) and len(breaks) <= _COMMON_BREAKS * len(ids):
        return []
    index = {word: i for i, word in enumerate(types)}
    counts = Counter(dict(zip(types, tally(ids, len(types)).tolist(), strict=True)))
    as_second = Counter(types[ids[position]] for position in breaks)
    words = {}
    n_unknown = n_spaced = 0
    for position, ends_line in breaks.items():
        first, second = types[ids[position - 1]], types[ids[position]]
        as_one = counts[first + second]
        if compounds[first, second] > as_one:
            continue
        n_spaced += as_one > 0 and not ends_line
        if as_one > 0 or (rules.thorough and as_second[second] == counts[second]):
            words[position] = first + second
        else:
            n_unknown += ends_line

    # In a clean corpus, a rare hyphen before a space is a dash, or is as in 'pre- and post-war'.
    joins_spaced = rules.thorough and n_spaced > _COMMON_BREAKS * len(ids)
    n_joined: Counter[bool] = Counter()
    for position, word in words.items():
        if (breaks[position] or joins_spaced) and ids[position - 1] >= 0:
            if index.setdefault(word, len(types)) == len(types):
                types.append(word)
            ids[position - 1 : position + 1] = index[word], -1
            n_joined[breaks[position]] += 1
    outcomes = {
        "Repaired {} that a hyphen split at the end of a line.": n_joined[True],
        "Repaired {} that a hyphen and a space split, as in 'govern- ment'.": n_joined[False],
        "Took {} with a hyphen at the end of a line as two words, since the corpus has the second half by itself, "
        "and never the whole.": n_unknown,
    }
    return [Note(text.format(counted(n, "word")), quotes_user=False) for text, n in outcomes.items() if n]
