"""Refuse work that cannot fit in memory, before it starts."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from socembed.errors import InputError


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
