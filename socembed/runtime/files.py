"""Open users' files with errors that say what to do, and write files whole or not at all."""

import bz2
import gzip
import lzma
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from socembed.errors import FileError, InputError, MissingFileError, listing, suggestion

PathLike = str | os.PathLike[str]
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh91": bz2.open, b"\xfd7zXZ": lzma.open}
_PACKED = (".gz", ".bz2", ".xz", ".zip")


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def existing(path: Any) -> Path:
    """The path as a `Path`. If nothing is there, the error suggests a similar name."""
    found = as_path(path)
    if not os.path.exists(found):
        near = suggestion(found.name, os.listdir(found.parent)) if os.path.isdir(found.parent) else ""
        raise MissingFileError(f"There is no file {str(found)[:200]!r}; the working folder is {os.getcwd()!r}.{near}")
    return found


def inner_suffix(path: Path) -> str:
    """The suffix under any compression: '.csv' for a.csv, a.CSV.gz, and a zip file that holds one .csv."""
    if path.suffix.lower() == ".zip":
        with reading(path), zipfile.ZipFile(path) as archive:
            return Path(_only_member(archive, path)).suffix.lower()
    return Path(path.stem if path.suffix.lower() in _PACKED else path.name).suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn failures to read or unpack into one kind of error."""
    try:
        yield
    except FileError:
        raise
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise FileError(f"Cannot read {str(path)!r} ({error}). Check that it is a whole, readable file.") from error


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed if need be."""
    with reading(path), open(path, "rb") as file:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive, open_member(archive, _only_member(archive, path)) as member:
                yield member
            return
        start = file.peek(6)
        opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
        if path.suffix.lower() == ".bz2":
            opener = bz2.open
        yield file if opener is None else opener(file)


def open_member(archive: zipfile.ZipFile, member: str) -> IO[bytes]:
    """A file within a zip archive. A password, or a compression that Python lacks, is named."""
    info, name = archive.getinfo(member), Path(str(archive.filename)).name
    if info.flag_bits & 1:
        raise FileError(f"{name!r} is locked with a password. Unpack it yourself, and name the file or the folder.")
    try:
        return archive.open(info)
    except NotImplementedError as error:
        method = "Deflate64, as Windows does for large files" if info.compress_type == 9 else "a rare method"
        raise FileError(
            f"{name!r} was compressed with {method}, which Python cannot unpack. Unpack it yourself, and name the "
            "file or the folder."
        ) from error


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    """The name of the one file in a zip archive."""
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{path.name!r} holds {len(names)} files ({listing(names, 4)}). Unpack it, and name one.")
    return names[0]


def check_writable(path: Any) -> None:
    """Raise a `FileError` unless a regular file can be written at `path`."""
    target = Path(os.path.realpath(as_path(path)))
    if target.exists() and not target.is_file():
        raise _write_error(path, "it is a folder or a device")
    if not target.parent.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise _write_error(path, "its folder is absent, or it is read-only")


def _write_error(path: Any, cause: Any) -> FileError:
    return FileError(
        f"Cannot write {str(path)!r}: {cause}. Any earlier file there is unchanged. "
        "Check that the folder exists, may be written to, and has room."
    )


@contextmanager
def atomic_write(path: Any) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once everything is on disk."""
    target = Path(os.path.realpath(as_path(path)))
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    check_writable(path)
    try:
        with open(partial, "xb") as file:
            if target.exists():
                shutil.copymode(target, partial)  # a confidential file stays so
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise _write_error(path, error.strerror or error) from error
    finally:
        if os.path.exists(partial):
            partial.unlink()
