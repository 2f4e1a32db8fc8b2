"""Refuse work that cannot fit in memory, before it starts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from socembed.errors import InputError


def memory_limit() -> int:
    """Bytes of memory in the machine, or less if a container or `ulimit -v` says so."""
    limits = [int(psutil.virtual_memory().total)]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap)
    return min(limits)


@contextmanager
def running_out_explained() -> Iterator[None]:
    """Turn running out of memory into an `InputError` with advice, for when `check_memory` let a fit pass."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("can't allocate memory|out of memory", str(error)):
            raise
        remedy = "Lower max_vocab or dim, merge levels, or use less text."
        raise InputError(f"The fit ran out of memory. {remedy}") from error


def check_memory(needed: float, cause: str) -> None:
    """Raise if `needed` bytes exceed the machine's memory; `cause` says why, and what to do."""
    limit = memory_limit()
    if needed > limit:
        raise InputError(
            f"This model needs at least {needed / 1e9:,.1f} GB of memory, and the machine has "
            f"{limit / 1e9:,.1f} GB. {cause}"
        )
