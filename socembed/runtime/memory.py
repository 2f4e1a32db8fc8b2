"""Refuse work that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from socembed.errors import InputError


def memory_limit() -> int:
    """Bytes of memory in the machine, or in the container if that is less."""
    try:
        container = int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):  # no container, or "max"
        return int(psutil.virtual_memory().total)
    return min(container, int(psutil.virtual_memory().total))


def check_memory(needed: float, cause: str) -> None:
    """Raise if `needed` bytes exceed the machine's memory; `cause` says why, and what to do."""
    limit = memory_limit()
    if needed > limit:
        raise InputError(
            f"This model needs at least {needed / 1e9:,.1f} GB of memory, and the machine has "
            f"{limit / 1e9:,.1f} GB. {cause}"
        )
