"""List the files of a folder or a zip file, without those that the user does not see."""

import re
import shutil
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from socembed._compute.files import open_member, reading
from socembed.errors import InputError

_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX|Thumbs\.db$|desktop\.ini$)")
_UTF_8_NAME = 0x800


def is_zipped_folder(path: Path, wants_folder: bool) -> bool:
    """Whether this is a zip file of more than one table's file."""
    if path.suffix.lower() != ".zip":
        return False
    with reading(path), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    return wants_folder or len(names) != 1 or names[0].lower().endswith((".docx", ".pdf"))


@contextmanager
def files_in(path: Path) -> Iterator[dict[str, Path]]:
    """The files by their names within `path`, in order. Those of a zip file are unpacked for the while."""
    if path.is_dir():
        with reading(path):
            files = {_plain(own.relative_to(path).as_posix()): own for own in path.rglob("*") if own.is_file()}
        yield {name: files[name] for name in sorted(files) if not _HIDDEN.search(name)}
        return
    with tempfile.TemporaryDirectory() as scratch:
        files = _unpack(path, Path(scratch))
        tops = {name.partition("/")[:2] for name in files}
        # A zipped folder has its own name before each file's, unless that is a partition such as year=1990.
        top = "".join(tops.pop()) if len(tops) == 1 else ""
        top = top if top.endswith("/") and "=" not in top else ""
        yield {name.removeprefix(top): files[name] for name in sorted(files)}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _unpack(path: Path, scratch: Path) -> dict[str, Path]:
    """Each file gets a numbered folder of its own, so that no name in the archive can lead out of `scratch`."""
    files: dict[str, Path] = {}
    with reading(path), zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            name = re.sub(r"^(\.{0,2}/)+", "", _member_name(info))
            if not name or name.endswith("/") or _HIDDEN.search(name):
                continue
            if name in files:
                raise InputError(f"{path.name!r} holds {name!r} twice. Unpack it, and keep one.")
            files[name] = scratch / str(len(files)) / re.sub(r'[:*?"<>|]', "_", PurePosixPath(name).name)
            files[name].parent.mkdir()
            with open_member(archive, info.filename) as member, open(files[name], "wb") as file:
                shutil.copyfileobj(member, file)
    return files


def _member_name(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and some Windows programs write backslashes."""
    name = info.filename
    if not info.flag_bits & _UTF_8_NAME and "\ufffd" not in (unicode := name.encode("cp437").decode(errors="replace")):
        name = unicode
    return _plain(name.replace("\\", "/"))
