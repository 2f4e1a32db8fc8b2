"""Work that may not fit in memory: refuse it, or keep its arrays on disk and go through them piece by piece.

Those files have no name, so the system removes each with the last use of its array, even after a crash.
"""

import errno
import itertools
import math
import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from socembed._compute.kernels import kernel
from socembed.errors import FileError, InputError

ON_DISK_FROM = 2**28  # bytes
PIECE = 2**22


def pieces(length: int, size: int | None = None) -> Iterator[slice]:
    """Consecutive slices that cover `length`, each of at most `size` items, which is `PIECE` by default."""
    size = size or PIECE
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def group_ranges(starts: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """Ranges (first, stop) of whole groups with about `size` items in all. Group `g` begins at item `starts[g]`."""
    ends = np.flatnonzero(np.diff(starts[:-1] // size)) + 1
    return itertools.pairwise([0, *ends.tolist(), len(starts) - 1])


def zeros(length: int, dtype: DTypeLike) -> np.ndarray:
    """An array of zeros, (length,), backed by a temporary file if it is large."""
    size = int(length) * np.dtype(dtype).itemsize
    if size < ON_DISK_FROM:
        return np.zeros(length, dtype)
    with scratch_errors(), tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # else a full disk would end the process at some later write
            os.posix_fallocate(file.fileno(), 0, size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype)


def looked_up(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`table[ids]`, without NumPy's 64-bit copy of all the ids."""
    result = zeros(len(ids), table.dtype)
    for piece in pieces(len(ids)):
        result[piece] = table.take(ids[piece])
    return result


@kernel
def tally(ids: np.ndarray, n: int) -> np.ndarray:
    """How often each id below `n` occurs, (n,): `np.bincount` without its 64-bit copy of the ids."""
    counts = np.zeros(n, np.int64)
    for id_ in ids:
        if not 0 <= id_ < n:
            raise IndexError("An id is out of range.")
        counts[id_] += 1
    return counts


def scratch_file() -> IO[bytes]:
    """A temporary file for data of unknown size, which stays in memory until it is large."""
    return tempfile.SpooledTemporaryFile(ON_DISK_FROM // 4)


def read_back(file: IO[bytes], dtype: DTypeLike) -> np.ndarray:
    """All that was written to a scratch file."""
    result = zeros(file.tell() // np.dtype(dtype).itemsize, dtype)
    file.seek(0)
    for piece in pieces(len(result)):
        result[piece] = np.frombuffer(file.read(result[piece].nbytes), dtype)
    return result


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Turn a failure of a temporary file into an error that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from error
        raise FileError(
            f"Cannot keep working data in {tempfile.gettempdir()!r}: {error.strerror}. Free some room there, or name "
            "another folder in the environment variable TMPDIR."
        ) from error


def memory_limit() -> float:
    """Return the machine's bytes of memory, or less if a container or `ulimit -v` says so. On Windows, infinity."""
    if os.name != "posix":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min((limit for limit in limits if limit > 0), default=math.inf)


@contextmanager
def running_out_explained() -> Iterator[None]:
    """Turn running out of memory into an `InputError` with advice, for when `check_memory` let a fit pass."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("can't allocate memory|out of memory", str(error)):
            raise
        raise InputError(
            "The fit ran out of memory. Lower max_vocab or dim, merge levels, or use less text."
        ) from error


def check_memory(needed: float, cause: str) -> None:
    """Raise if `needed` bytes exceed the machine's memory; `cause` says why, and what to do."""
    if needed > (limit := memory_limit()):
        sizes = f"at least {needed / 1e9:,.1f} GB of memory, and the machine has {limit / 1e9:,.1f} GB"
        raise InputError(f"This model needs {sizes}. {cause}")
