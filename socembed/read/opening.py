"""Open a user's files: unpack them, list those of a folder or a zip file, and decode their text."""

import bz2
import gzip
import io
import lzma
import math
import re
import tempfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from socembed._compute.files import reading
from socembed.errors import FileError, InputError, SocembedError, SocembedWarning, listing

GUESSED = "cp1252"
_NARROW, _WIDE = ["utf_8", GUESSED], ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MOST_CHAOS = 0.5  # read as Windows-1252, Western prose scores under 0.2, and Russian over 1.2
_BLOCK = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh91": bz2.open, b"\xfd7zXZ": lzma.open}
_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX|Thumbs\.db$|desktop\.ini$)")
_LOCKED, _UTF_8_NAME = 0x1, 0x800  # flags of a file within a zip file
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_EXPORT_AGAIN = "Export it again; or, if it is of another kind, pass format=."


def find_encoding(sample: bytes) -> str:
    """The Unicode form in which the bytes are text; or else Windows-1252, if that reads like prose; or else UTF-8."""
    known = _WIDE if b"\0" in sample else _NARROW
    fits = charset_normalizer.from_bytes(sample, cp_isolation=known, threshold=math.inf, preemptive_behaviour=False)
    plausible = [fit.encoding for fit in fits if fit.encoding != GUESSED or fit.chaos < _MOST_CHAOS]
    return min(plausible, key=lambda encoding: encoding == GUESSED, default="utf_8")


def guessed_encoding(what: str, remedy: str = "pass encoding= to read_corpus()") -> str:
    """The warning for a file that was read as Windows-1252."""
    return f"Read {what} as Windows-1252, not being UTF-8. If letters look wrong, {remedy}."


def sample_of(path: Path) -> bytes:
    """The file's first block that is not plain ASCII, up to the end of a character."""
    with unpacked(path) as file:
        sample = next(
            (block for block in iter(lambda: file.read(_BLOCK), b"") if not block.isascii() or b"\0" in block), b""
        )
        while not sample[-2:].isascii() and (more := file.read(4)):
            sample += more
    return sample


class TextFile:
    """Yields a file's lines with plain ends, as often as asked. `guessed` tells whether Windows-1252 was a guess."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self._path, self._name = path, name
        self._encoding = encoding or find_encoding(sample_of(path))
        self.guessed = not encoding and self._encoding == GUESSED

    def __iter__(self) -> Iterator[str]:
        try:
            with unpacked(self._path) as file, io.TextIOWrapper(file, self._encoding, "surrogateescape") as lines:
                for number, line in enumerate(lines, 1):
                    if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                        raise UnicodeError(f"line {number:,} has a zero byte, or one that is no character")
                    yield line.lstrip("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"{self._name!r} is not text in {self._encoding} ({error}). It may be cut short, mix encodings, or be "
                "in another script. Name its encoding, as in encoding='cp1251'; or its kind, with format=."
            ) from error


@contextmanager
def read_as(kind: str, name: str, remedy: str = _EXPORT_AGAIN) -> Iterator[None]:
    """Report a library's failure to read the file `name` as `kind` as an `InputError`."""
    try:
        yield
    except (SocembedError, SocembedWarning, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        cause = str(error)[:300] or type(error).__name__
        raise InputError(f"{name!r} cannot be read as {kind} ({cause}). It may be cut short. {remedy}") from error


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed if need be. A zip file must hold just one."""
    with reading(path), open(path, "rb") as file:
        if members := zip_members(path):
            if len(members) > 1:
                raise InputError(f"{path.name!r} holds the files {listing(members, 4)}. Unpack it, and name one.")
            with zipfile.ZipFile(file) as archive, archive.open(next(iter(members.values()))) as member:
                yield member
        else:
            opener = next((opener for magic, opener in _OPENERS.items() if file.peek(6).startswith(magic)), None)
            opener = bz2.open if path.suffix.lower() == ".bz2" else opener
            yield file if opener is None else opener(file)


def inner_suffix(path: Path) -> str:
    """The suffix under any compression: '.csv' for a.csv, a.CSV.gz, and a zip file that holds one .csv."""
    name = next(iter(zip_members(path)), path.name).lower()
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", name)).suffix


def zip_members(path: Path) -> dict[str, zipfile.ZipInfo]:
    """The files that a user sees in a zip file, by name. Any other file has none."""
    if path.suffix.lower() != ".zip":
        return {}
    with reading(path), zipfile.ZipFile(path) as archive:
        infos = archive.infolist()
    members = {}
    for info in infos:
        name = info.filename
        if not info.flag_bits & _UTF_8_NAME:  # macOS writes names in UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = re.sub(r"^(\.{0,2}/)+", "", unicodedata.normalize("NFC", name).replace("\\", "/"))
        if not name or name.endswith("/") or _HIDDEN.search(name):
            continue
        if name in members:
            raise InputError(f"{path.name!r} holds {name!r} twice. Unpack it, and keep one.")
        if info.flag_bits & _LOCKED or info.compress_type not in _ZIP_METHODS:
            how = "locked with a password" if info.flag_bits & _LOCKED else "compressed with Deflate64 or a rare method"
            raise FileError(f"{path.name!r} is {how}. Unpack it yourself, and name the file or the folder.")
        members[name] = info
    return members


@contextmanager
def files_in(path: Path) -> Iterator[dict[str, Path]]:
    """The files that a user sees in a folder, by their names within it, in order. A zip file is unpacked meanwhile."""
    if path.is_dir():
        with reading(path):
            found = filter(Path.is_file, path.rglob("*"))
            files = {unicodedata.normalize("NFC", file.relative_to(path).as_posix()): file for file in found}
        yield {name: files[name] for name in sorted(files) if not _HIDDEN.search(name)}
        return
    with tempfile.TemporaryDirectory() as scratch:
        files = {}
        with reading(path), zipfile.ZipFile(path) as archive:
            for name, info in sorted(zip_members(path).items()):
                # Each file gets a folder of its own. `extract` lets no name lead out of that.
                files[name] = Path(archive.extract(info, Path(scratch, str(len(files)))))
        # A zipped folder has its own name before each file's, unless that is a partition such as year=1990.
        tops = {"".join(name.partition("/")[:2]) for name in files}
        top = tops.pop() if len(tops) == 1 else ""
        top = top if top.endswith("/") and "=" not in top else ""
        yield {name.removeprefix(top): file for name, file in files.items()}
