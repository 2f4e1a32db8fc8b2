"""From bytes to text."""

import codecs
import re

from socembed.errors import InputError

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF8: "utf-8"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def decode(data: bytes, name: str, encoding: str | None) -> tuple[str, bool]:
    """The text with plain line ends, and whether Windows-1252 was guessed.

    Statistical detectors mistake that code page for its neighbours, so the order is fixed: a byte-order mark,
    UTF-16 by its zero bytes, UTF-8, then Windows-1252.
    """
    known = encoding or next((codec for mark, codec in _MARKS.items() if data.startswith(mark)), None)
    if known is None and data[:4000].count(0) > len(data[:4000]) / 20:
        known = "utf-16-le" if data[1:4000:2].count(0) > data[0:4000:2].count(0) else "utf-16-be"
    try:
        text, guessed = data.decode(known or "utf-8"), False
    except LookupError as error:
        raise InputError(f"encoding={encoding!r} is not known. Try 'utf-8', 'cp1252' or 'utf-16'.") from error
    except UnicodeDecodeError as error:
        text, guessed = "" if known else _western(data), True
        if not text:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{name!r} is not {known or 'UTF-8'} (see line {line:,}), and its encoding cannot be guessed: it "
                "may be cut short, mix encodings, or be in another script. Name one with encoding=, such as 'cp1251'."
            ) from error
    if "\0" in text:
        raise InputError(f"{name!r} is not plain text. Name its kind with format=, or its encoding with encoding=.")
    return text.lstrip("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), guessed


def guess_notice(what: str) -> str:
    return f"Read {what} as Windows-1252, not being UTF-8. If accents look wrong, pass encoding= to read_corpus()."


def _western(data: bytes) -> str:
    """The text in Windows-1252, or '' if it is mostly UTF-8, or has whole words of accented letters."""
    lenient = data.decode(errors="replace")
    broken = lenient.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f]", lenient)) - broken > broken / 5:
        return ""
    if sum(map(len, re.findall(rb"[\xc0-\xff]{4,}", data))) > broken / 5:
        return ""
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return ""
