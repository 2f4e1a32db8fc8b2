"""Load large libraries sooner."""

import gc
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def collector_paused() -> Iterator[None]:
    """For imports, which make many objects and little garbage. Searching for that takes a seventh of their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def imported_meanwhile(*modules: str) -> Iterator[Callable[[], object]]:
    """Import in another thread while the block runs compiled loops. The function that it gives waits for that.

    Until then the block must not warn, since an import may switch warnings off for a moment.
    """
    with collector_paused(), warnings.catch_warnings(), ThreadPoolExecutor(1) as pool:
        loading = pool.submit(lambda: [import_module(name) for name in modules])
        yield loading.result
        loading.result()
