"""Undo what scraping and exporting do to a text. docs/texts.md lists the kinds.

A text is repaired only if one of its chunks between white space shows a sign of damage. So a corpus can be searched
one distinct chunk at a time, and a text comes out the same alone as in any corpus.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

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
_CODE_POINT = re.compile(r"_x([0-9A-Fa-f]{4})_|<U\+((?:000[0-9A-F])?[0-9A-F]{4})>")
_BYTES_OF_R = re.compile(r"<[c-fC-F][0-9a-fA-F]>(?:<[89abAB][0-9a-fA-F]>)+")

_CHUNK = re.compile(r"\S+", re.ASCII)
# One character that was read as several, of which the last may be lost; or a control code in place of a quote mark.
_MISREAD = re.compile("[^\x00-\x7f]{2}|[\x80-\x9f]|[\xc2\xc3](?![A-Za-z])")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
# The bytes of a German sharp s and a closing quote happen to be the UTF-8 of a letter of the N'Ko script.
_LONE_NKO = re.compile("[\u07c0-\u07ff](?<![\u07c0-\u07ff].)(?![\u07c0-\u07ff])")


class Repair(NamedTuple):
    """`shows` is true of a text only if it is true of one of the text's chunks."""

    what: str
    shows: Callable[[str], object]
    mend: Callable[[str], str]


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
    Repair("codes such as _x000D_", re.compile(r"_x\w{4}_|<U\+|<\w\w><").search, _with_characters),
    Repair(
        "HTML entities such as &amp;", re.compile(r"&#?\w+;").search, lambda text: _ftfy().fixes.unescape_html(text)
    ),
    Repair(
        "a terminal's colour codes", re.compile("\x1b").search, lambda text: _ftfy().fixes.remove_terminal_escapes(text)
    ),
    Repair("letters in the wrong encoding", _shows_mojibake, _without_mojibake),
]


def shows_damage(chunk: str) -> bool:
    return any(kind.shows(chunk) for kind in REPAIRS)


def repair(text: str) -> tuple[str, set[str]]:
    """The text without its damage, and what was repaired.

    Examples
    --------
    >>> repair("jobs &amp; wages")
    ('jobs & wages', {'HTML entities such as &amp;'})
    """
    done: set[str] = set()
    for _ in range(_ROUNDS):
        before = text
        for kind in REPAIRS:
            if kind.shows(text) and (mended := kind.mend(text)) != text:
                text = mended
                done.add(kind.what)
        if text == before:
            break
    return text, done
