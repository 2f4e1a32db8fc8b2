"""Call the libraries that read other programs' files, and say what to do when one is absent or fails."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from socembed.errors import InputError, SocembedError, SocembedWarning

_REMEDY = "Export it again; or, if it is of another kind, pass format=."


def from_extra(module: str, name: str) -> Any:
    """A module of the extra `files`, which is needed to read the file `name`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {name!r} needs {module}, which is in socembed's extra 'files'. In the folder that you "
            'installed socembed from, run: pip install ".[files]"'
        ) from error


@contextmanager
def read_as(kind: str, name: str, remedy: str = _REMEDY) -> Iterator[None]:
    """Report a library's failure to read the file `name` as `kind` as an `InputError`."""
    try:
        yield
    except (SocembedError, SocembedWarning, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        cause = str(error)[:300] or type(error).__name__
        raise InputError(f"{name!r} cannot be read as {kind} ({cause}). It may be cut short. {remedy}") from error
