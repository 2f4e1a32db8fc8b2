"""Keep a long fit's state on disk, so that it can resume."""

import hashlib
import time
from typing import Any

import numpy as np

from socembed._compute.archive import read_archive, write_archive
from socembed._compute.files import as_path
from socembed.errors import FileError, InputError, listing, warn

CHECKPOINT = "socembed checkpoint"
_VERSION = 1
_WORK_PER_SAVE = 10  # so saving takes about a tenth of the time at most


class Checkpoint:
    """`state` is what an earlier run left, if any. Without a path, nothing is kept.

    `identity` has whatever decides the result, by name: plain values, or lists of arrays. The file also records
    the `rules` by which the texts were read.
    """

    def __init__(self, path: Any = None, identity: dict[str, Any] | None = None, rules: str | None = None) -> None:
        self._path = path
        self._rules = rules
        self._next = 0.0
        self.state: dict[str, Any] | None = None
        if path is None:
            return
        self._identity = {name: _digest(value) for name, value in (identity or {}).items()}
        if not as_path(path).exists() or as_path(path).stat().st_size == 0:
            self.save(None)  # a path that cannot be written is better found now
            return
        content = read_archive(path, CHECKPOINT, _VERSION)
        if other := [name for name, value in self._identity.items() if content["identity"].get(name) != value]:
            raise InputError(
                f"The checkpoint {str(path)!r} is from a fit with other data or settings: it differs in "
                f"{listing(other)}. Name a new file, or delete that one to start afresh."
            )
        self.state = content["state"]

    @property
    def wanted(self) -> bool:
        return self._path is not None

    @property
    def due(self) -> bool:
        """Whether there is a file to save to, and enough work has passed since the last save."""
        return self.wanted and time.monotonic() >= self._next

    def save(self, state: dict[str, Any] | None) -> None:
        """Write `state`, and set when the next save is due."""
        start = time.monotonic()
        content = {"identity": self._identity, "rules": self._rules, "state": state}
        try:
            write_archive(self._path, CHECKPOINT, _VERSION, content)
        except FileError as error:  # as when a virus scanner or a backup has it open
            if state is None or not isinstance(error.__cause__, PermissionError):
                raise
            warn(f"The fit goes on, though its checkpoint could not be renewed this time. {error}")
        self._next = start if state is None else start + (time.monotonic() - start) * _WORK_PER_SAVE


def _digest(value: Any) -> Any:
    """A hash of a list of arrays, or any other value as it is."""
    if not isinstance(value, list):
        return value
    digest = hashlib.sha256()
    for array in value:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
