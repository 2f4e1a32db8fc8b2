"""The errors and warnings that a user can act on, and the helpers that word them."""

import contextlib
import difflib
import importlib
import math
import numbers
import os
import sys
import traceback
import warnings
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any

# What some programs write for a missing value, in lower case. None of them is missing for certain.
NA_SPELLINGS = frozenset({"na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null", "none", ".", "-", "?"})


class SocembedError(Exception):
    """Root of every error that the user can mend."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback, since the message says it all. %debug still has the frames."""
        return [f"{type(self).__name__}: {self}"]


class InputError(SocembedError, ValueError):
    """An argument or the data cannot be used as given."""


class UnknownNameError(SocembedError, KeyError, ValueError):
    """A column, term, level or word does not exist."""

    def __str__(self) -> str:
        # KeyError would print the message's repr, in quotes.
        return Exception.__str__(self)


class CallError(SocembedError, TypeError):
    """A call has arguments that its function does not take, or lacks one."""


class NoSuchCallError(SocembedError, AttributeError):
    """A result has no method of that name."""


class FileError(SocembedError, OSError):
    """A file cannot be read or written."""


class FormatError(FileError, ValueError):
    """A saved file is damaged, foreign or too new."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class MissingLibraryError(SocembedError, ImportError):
    """An optional library is not installed."""


class WorkerError(SocembedError, RuntimeError):
    """One of the processes of a fit died."""


class SocembedWarning(UserWarning):
    """Root of every warning."""


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line, even from within a library that we called."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    level = max(place for place, file in enumerate(files, 2) if file.startswith(os.path.dirname(__file__) + os.sep))
    while level <= len(files) and files[level - 1] == contextlib.__file__:  # which runs our decorators
        level += 1
    warnings.warn(message, SocembedWarning, stacklevel=level)


class Note(str):
    """A remark for the summary, with what a file without texts may keep of it.

    Unless it `quotes_user`, it holds only counts and the names of the model's columns, terms and levels, and is saved
    whole. Otherwise only its `topic` (fixed words, such as "the encoding"), its `amount` (such as "3 files") and those
    of its `columns` that the model uses are saved.
    """

    topic: str
    quotes_user: bool
    amount: str
    columns: tuple[Any, ...]

    def __new__(
        cls, text: str, topic: str = "", *, quotes_user: bool = True, amount: str = "", columns: Iterable[Any] = ()
    ) -> "Note":
        note = super().__new__(cls, text)
        note.topic, note.quotes_user, note.amount, note.columns = topic, quotes_user, amount, tuple(columns)
        return note


def noted(note: Any) -> list[Any]:
    """Warn now, and return the note as a list for the summary."""
    warn(str(note))
    return [note]


def from_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library. If it is absent, the error says what needs it, and names the extra that has it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingLibraryError(
            f'{purpose} needs {module.partition(".")[0]}. In socembed\'s folder, run: pip install ".[{extra}]"'
        ) from error


def joined(*notes: str) -> str:
    """The notes that are not empty, as one."""
    return "; ".join(filter(None, notes))


def listing(values: Iterable[Any], limit: int = 12) -> str:
    """Quote values for a message, up to `limit` of them."""
    items = list(values)
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(number: int, noun: str) -> str:
    """Write '1 document' or '1,200 documents'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest spellings, or nothing when none is near."""
    folded = {str(item).casefold(): item for item in known}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=3)
    return f" Did you mean {' or '.join(repr(folded[key]) for key in near)}?" if near else ""


def check_choice(argument: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument}={value!r} is not known. Use one of {listing(choices, 20)}.")


def check_count(argument: str, value: Any, minimum: int = 1) -> None:
    """Refuse anything but a whole number from `minimum` up."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(f"{argument}={value!r} must be a whole number of at least {minimum}.")


def check_between(argument: str, value: Any, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between the bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low < float(value) < high:
        bounds = f"above {low}" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{argument}={value!r} must be a number {bounds}.")


def check_conf_level(conf_level: Any) -> None:
    """Refuse anything but a share, such as 0.95."""
    check_between("conf_level", conf_level, 0, 1)


def as_list(value: Any) -> list[Any]:
    """An argument that takes one name or several, as a list. A table of one column gives its values."""
    if value is None:
        return []
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) == 2:
        import numpy as np

        if shape[1] != 1:
            raise InputError(f"Expected a list, but got a table with {shape[1]:,} columns. Give one of its columns.")
        return list(np.asarray(value)[:, 0].tolist())
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
