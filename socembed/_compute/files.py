"""Open users' files with errors that say what to do, and write files whole, never over someone's work."""

import hashlib
import lzma
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from socembed.errors import FileError, InputError, MissingFileError, suggestion

PathLike = str | os.PathLike[str]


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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn failures to read or unpack into one kind of error."""
    try:
        yield
    except FileError:
        raise
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise FileError(f"Cannot read {str(path)!r} ({error}). Check that it is a whole, readable file.") from error


def check_writable(path: Any, holds: Collection[str] = (), overwrite: bool = False) -> None:
    """Raise, before any long work, the `FileError` that `atomic_write` would raise for new content."""
    target = _target(path)
    if not overwrite:
        _check_replaceable(path, target, holds)


@contextmanager
def atomic_write(path: Any, holds: Collection[str] = (), overwrite: bool = False) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once everything is on disk.

    `holds` names the kind of file, and anything in it that could not be made again. That is recorded under the
    file's digest. Without `overwrite`, a file that is there is replaced only if it is empty, or the same as the new
    one, or still has a recorded digest and holds nothing that the new one lacks. Without `holds`, nothing is recorded.
    """
    target = _target(path)
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                shutil.copymode(target, partial)  # a confidential file stays so
            yield file
            file.flush()
            os.fsync(file.fileno())
        digest = _digest(partial) if holds else ""
        if not overwrite:
            _check_replaceable(path, target, holds, digest)
        os.replace(partial, target)
    except FileError:
        raise
    except OSError as error:
        raise _write_error(path, error.strerror or error) from error
    finally:
        if os.path.exists(partial):
            partial.unlink()
    if holds:
        with suppress(OSError, RuntimeError):  # without a record, the file merely counts as the user's own
            _record(digest).parent.mkdir(parents=True, exist_ok=True)
            _record(digest).write_text("\n".join(_hashed(holds)), "ascii")


def _target(path: Any) -> Path:
    """The path with its links followed, if a regular file can be written there."""
    target = Path(os.path.realpath(as_path(path)))
    if target.exists() and not target.is_file():
        raise _write_error(path, "it is a folder or a device")
    if not target.parent.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise _write_error(path, "its folder is absent, or it is read-only")
    return target


def _write_error(path: Any, cause: Any) -> FileError:
    return FileError(
        f"Cannot write {str(path)!r}: {cause}. Any earlier file there is unchanged. "
        "Check that the folder exists, may be written to, and has room."
    )


def _check_replaceable(path: Any, target: Path, holds: Collection[str], new_digest: str = "") -> None:
    """Raise a `FileError` if a file at `target` may hold work that the new file would destroy."""
    if not target.exists() or target.stat().st_size == 0:
        return
    cause = "it is a file of another kind"
    if holds:
        cause = "it has been edited, or socembed did not write it on this computer"
        with suppress(OSError, RuntimeError, UnicodeError):  # there is no record, or no home folder to keep one in
            digest = _digest(target)
            if digest == new_digest or set() < set(_record(digest).read_text("ascii").split()) <= _hashed(holds):
                return
            cause = "it holds data, labels or another kind of result that would be lost"
    raise FileError(
        f"{str(path)!r} exists and was left as it is: {cause}. Name another file, or pass overwrite=True to replace it."
    )


def _digest(path: Path) -> str:
    """A hash of the file's content. For Word and Excel files, which are zipped, it leaves out when they were made."""
    with open(path, "rb") as file:
        if file.peek(2).startswith(b"PK"):
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
                members = [(m.filename, m.CRC) for m in archive.infolist() if m.filename != "docProps/core.xml"]
                return hashlib.sha256(ascii(members).encode()).hexdigest()
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(digest: str) -> Path:
    """Where the record of a written file is kept: in the user's cache folder, so that none lies among their files."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(os.environ.get("SOCEMBED_CACHE") or Path(cache, "socembed"), "written", digest).expanduser()


def _hashed(holds: Collection[str]) -> set[str]:
    """The items as hashes, so that a record shows nobody's labels."""
    return {hashlib.sha256(ascii(item).encode()).hexdigest()[:16] for item in holds}
