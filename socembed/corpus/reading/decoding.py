"""From bytes to text, block by block."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from socembed.errors import InputError
from socembed.runtime.files import unpacked

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF8: "utf-8"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BLOCK, _HEAD = 2**20, 4000


class TextFile:
    """Yields lines with plain ends, as often as asked. `guessed` tells whether Windows-1252 was a guess.

    Statistical detectors mistake that code page for its neighbours, so the order is fixed: a byte-order mark,
    UTF-16 by its zero bytes, UTF-8, then Windows-1252.
    """

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self._path, self._name = path, name
        with unpacked(path) as file:
            known = encoding or _evident_codec(file.read(_HEAD))
        self._codec = known or "utf-8"
        try:
            "".encode(self._codec)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"encoding={encoding!r} is not known. Try 'utf-8', 'cp1252' or 'utf-16'.") from error
        line = self._first_bad_line()
        self.guessed = line is not None
        if self.guessed:
            self._codec = "cp1252"
            if known or not self._looks_western() or self._first_bad_line():
                raise InputError(
                    f"{name!r} is not {known or 'UTF-8'} (see line {line:,}), and its encoding cannot be guessed: it "
                    "may be cut short, mix encodings, or be in another script. Name one, as in encoding='cp1251'."
                )

    def __iter__(self) -> Iterator[str]:
        with unpacked(self._path) as file, io.TextIOWrapper(file, self._codec, newline="") as lines:
            previous = ""
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise InputError(
                        f"Line {number:,} of {self._name!r} has a zero byte, so it is not plain text. Remove stray "
                        "ones; or name the file's kind with format=, or its encoding with encoding=."
                    )
                if not (line == "\r\n" and previous.endswith("\r")):  # a line end that was translated twice
                    bare = line.rstrip("\r\n")
                    yield (bare if previous else bare.lstrip("\ufeff")) + "\n" * (len(bare) < len(line))
                previous = line

    def _blocks(self) -> Iterator[bytes]:
        with unpacked(self._path) as file:
            yield from iter(lambda: file.read(_BLOCK), b"")

    def _first_bad_line(self) -> int | None:
        decoder, line = codecs.getincrementaldecoder(self._codec)(), 1
        for block in itertools.chain(self._blocks(), [b""]):
            try:
                decoder.decode(block, final=not block)
            except UnicodeError as error:
                return line + block.count(b"\n", 0, getattr(error, "start", 0))
            line += block.count(b"\n")
        return None

    def _looks_western(self) -> bool:
        """Not if the file is mostly UTF-8, or has whole words of accented letters."""
        decoder, broken, sound, in_runs = codecs.getincrementaldecoder("utf-8")("replace"), 0, 0, 0
        for block in itertools.chain(self._blocks(), [b""]):
            lenient = decoder.decode(block, final=not block)
            broken += lenient.count("\ufffd")
            sound += len(re.findall(r"[^\x00-\x7f\ufffd]", lenient))
            in_runs += sum(map(len, re.findall(rb"[\xc0-\xff]{4,}", block)))
        return max(sound, in_runs) <= broken / 5


def guess_notice(what: str) -> str:
    return f"Read {what} as Windows-1252, not being UTF-8. If accents look wrong, pass encoding= to read_corpus()."


def _evident_codec(head: bytes) -> str | None:
    marked = next((codec for mark, codec in _MARKS.items() if head.startswith(mark)), None)
    if marked is None and head.count(0) > len(head) / 20:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return marked
