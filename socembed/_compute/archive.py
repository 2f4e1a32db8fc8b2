"""One zip file of JSON and NumPy arrays. Reading it runs no code from it."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from socembed._compute.files import as_path, atomic_write, existing, reading
from socembed.errors import FormatError, SocembedError

_MANIFEST = "manifest.json"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_CONTENT_ERRORS = (LookupError, TypeError, ValueError, AttributeError)


def write_archive(path: Any, kind: str, version: int, content: dict[str, Any], overwrite: bool = False) -> None:
    """Write `content`, a tree of dicts, lists, tuples, arrays and plain scalars, whole or not at all.

    Without `overwrite`, it replaces only an archive of this `kind`.
    """
    arrays: list[np.ndarray] = []
    manifest = json.dumps({"format": kind, "format_version": version, **_encode(content, arrays)}, allow_nan=False)
    with (
        atomic_write(path, overwrite=overwrite or is_archive(path, kind)) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_MANIFEST, manifest, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def is_archive(path: Any, kind: str) -> bool:
    """Whether there is an archive of this `kind` at `path`, of any version."""
    return manifest_at(path).get("format") == kind


def manifest_at(path: Any) -> dict[str, Any]:
    """An archive's content without its arrays. It is empty if there is no archive at `path`."""
    if not as_path(path).is_file():
        return {}
    try:
        with zipfile.ZipFile(as_path(path)) as archive:
            return dict(json.loads(archive.read(_MANIFEST)))
    except (OSError, *_ZIP_ERRORS, *_CONTENT_ERRORS):
        return {}


def read_archive(path: Any, kind: str, newest: int) -> dict[str, Any]:
    """The content of an archive, which must be of this `kind` and of a version up to `newest`."""
    found = existing(path)
    with reading(found), open(found, "rb") as file:
        foreign = FormatError(f"{str(path)!r} is not a {kind}. Check the path.")
        if file.read(2) != b"PK":
            raise foreign
        with damage_reported(path), zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
            if not isinstance(manifest, dict) or manifest.get("format") != kind:
                raise foreign
            if manifest["format_version"] > newest:
                raise FormatError(
                    f"{str(path)!r} has format version {manifest['format_version']}, from a newer socembed; this one "
                    f"reads up to version {newest}. Upgrade socembed."
                )
            return dict(_decode(manifest, archive))


@contextmanager
def damage_reported(path: Any) -> Iterator[None]:
    """Turn the errors that a damaged file causes into a `FormatError`."""
    try:
        yield
    except SocembedError:
        raise
    except _ZIP_ERRORS + _CONTENT_ERRORS as error:
        raise FormatError(f"{str(path)!r} is cut short or damaged ({error}). Copy or make it again.") from error


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """The value in a form that JSON can hold, with its arrays appended to `arrays`.

    What JSON lacks becomes an object whose one key begins with $.
    """
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"$array": len(arrays) - 1}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, arrays) for key, item in value.items()}
        return {"$dict": _encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    return value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    """The value that `_encode` was given, with its arrays read from `archive`."""
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        with archive.open(f"arrays/{value['$array']}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end is what verifies the checksum
                raise ValueError("an array is longer than its header says")
            return array
    for tag, make in (("$float", float), ("$tuple", tuple), ("$dict", dict)):
        if tag in value:
            return make(_decode(value[tag], archive))
    return {key: _decode(item, archive) for key, item in value.items()}
