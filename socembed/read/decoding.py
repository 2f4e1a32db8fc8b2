"""From bytes to text, for tables and vector files alike."""

import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from socembed._compute.files import unpacked
from socembed.errors import InputError

GUESSED = "cp1252"
_NARROW, _WIDE = ["utf_8", GUESSED], ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MOST_CHAOS = 0.5  # read as Windows-1252, Western prose scores under 0.2, and Russian over 1.2
_BLOCK = 2**16
_UNREADABLE = re.compile("[\0\udc80-\udcff]")


def find_encoding(sample: bytes, most_chaos: float = _MOST_CHAOS) -> str:
    """A Unicode form, or else Windows-1252. If neither fits it is UTF-8, so that reading names the line at fault."""
    candidates = _WIDE if b"\0" in sample else _NARROW
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    unicode_forms = [match.encoding for match in matches if match.encoding != GUESSED]
    guesses = [match.encoding for match in matches if match.chaos < most_chaos and not _is_mostly_utf_8(sample)]
    return [*unicode_forms, *guesses, "utf_8"][0]


def _is_mostly_utf_8(sample: bytes) -> bool:
    """One stray byte must not garble every other accent."""
    accents = re.findall(r"[^\0-\x7f]", sample.decode(errors="replace"))
    return accents.count("\ufffd") <= len(accents) / 2


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"encoding={encoding!r} is not known. Try 'utf-8', 'cp1252' or 'utf-16'.") from error


def telling_sample(path: Path) -> bytes:
    """The file's first block that is not plain ASCII, up to the end of a character."""
    with unpacked(path) as file:
        blocks = iter(lambda: file.read(_BLOCK), b"")
        sample = bytearray(next((block for block in blocks if not block.isascii() or b"\0" in block), b""))
        while not sample[-2:].isascii() and (more := file.read(4)):
            sample += more
    return bytes(sample)


class TextFile:
    """Yields lines with plain ends, as often as asked. `guessed` tells whether Windows-1252 was a guess."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self._path, self._name = path, name
        self._encoding = encoding or find_encoding(telling_sample(path))
        self.guessed = not encoding and self._encoding == GUESSED
        check_encoding(self._encoding)

    def __iter__(self) -> Iterator[str]:
        with unpacked(self._path) as file, io.TextIOWrapper(file, self._encoding, "surrogateescape", "") as lines:
            previous = ""
            for number in itertools.count(1):
                try:
                    line = lines.readline()
                except UnicodeError as error:
                    raise self._refusal(number, "") from error
                if not line:
                    return
                if ("\0" in line or not line.isascii()) and (found := _UNREADABLE.search(line)):
                    raise self._refusal(number, found[0])
                if not (line == "\r\n" and previous.endswith("\r")):  # a line end that was translated twice
                    bare = line.rstrip("\r\n")
                    end = "\n" if bare != line else ""
                    yield (bare if previous else bare.lstrip("\ufeff")) + end
                previous = line

    def _refusal(self, number: int, character: str) -> InputError:
        if character == "\0":
            return InputError(
                f"Line {number:,} of {self._name!r} has a zero byte, so it is not plain text. Remove stray "
                "ones; or name the file's kind with format=, or its encoding with encoding=."
            )
        return InputError(
            f"{self._name!r} is not {self._encoding.replace('_', '-')} (see line {number:,}), and its encoding cannot "
            "be guessed: it may be cut short, mix encodings, or be in another script. Name it, as in encoding='cp1251'."
        )


def guess_notice(what: str, remedy: str = "pass encoding= to read_corpus()") -> str:
    return f"Read {what} as Windows-1252, not being UTF-8. If accents look wrong, {remedy}."
