"""The one progress bar of a long call."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from socembed._compute.interrupts import safely_interrupted

LONG = 2.0  # seconds, after which a call that is often quick shows its bar
_QUIET = ContextVar("quiet", default=False)


class Progress:
    """A bar that runs through named stages. It opens with the first, so an early error leaves none behind.

    With a `delay` in seconds, it opens only once the work has taken that long.
    """

    def __init__(self, show: bool = False, delay: float = 0) -> None:
        self.show, self._opens = show and not _QUIET.get(), time.monotonic() + delay
        self.bar: Any = None
        self._name = ""
        self._start = self._stop = 0.0

    def stage(self, name: str, until: float) -> None:
        """Finish the current stage, and begin one that ends at `until` percent."""
        self._name, self._start, self._stop = name, self._stop, until
        if self.bar is not None:
            self.bar.set_description_str(name, refresh=False)
        self.advance(0.0)

    def advance(self, fraction: float) -> None:
        """Say how much of the current stage is done."""
        if self.bar is None and self.show and self._name and time.monotonic() >= self._opens:
            self.bar = _open_bar(self._name)
        if self.bar is not None:
            position = int(self._start + fraction * (self._stop - self._start))
            self.bar.update(position - self.bar.n)


class _Lines:
    """Stands in for the bar where standard error is a file or a pipe, in which each redrawing would be a line."""

    every = 25  # percent

    def __init__(self, name: str) -> None:
        self.n, self._name, self._begun, self._step = 0, name, time.monotonic(), -1

    def set_description_str(self, name: str, refresh: bool) -> None:
        self._name = name

    def update(self, more: int) -> None:
        self.n += more
        step = 100 if self._name == "Done" else min(self.n, 99) // self.every
        if step > self._step:
            self._step = step
            minutes, seconds = divmod(int(time.monotonic() - self._begun), 60)
            percent = 100 if self._name == "Done" else self.n
            self.write(f"{self._name:<18} {percent:3d}%|{'#' * (percent // 10):<10}| {minutes:02d}:{seconds:02d}")

    def write(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class _InNotebook(_Lines):
    """One line of output that is rewritten, and emptied at the end. A widget would be dead in the saved notebook."""

    every, _output = 1, None

    def write(self, line: str) -> None:
        from IPython.display import DisplayHandle

        self._output, is_new = self._output or DisplayHandle(), self._output is None
        (self._output.display if is_new else self._output.update)({"text/plain": line}, raw=True)

    def close(self) -> None:
        self.write("")


@contextmanager
def progress_bar(show: bool, delay: float = 0) -> Iterator[Progress]:
    """A bar on standard error, or a line in Jupyter. Long calls are those that users stop, so that is made safe."""
    progress = Progress(show, delay)
    try:
        with safely_interrupted():
            yield progress
        if progress.bar is not None:
            progress.stage("Done", 100)
            progress.advance(1.0)
    finally:
        if progress.bar is not None:
            progress.bar.close()


@contextmanager
def quietly(is_quiet: bool = True) -> Iterator[None]:
    """Within this, no new bar is shown."""
    before = _QUIET.set(is_quiet or _QUIET.get())
    try:
        yield
    finally:
        _QUIET.reset(before)


def _open_bar(name: str) -> Any:
    if type(sys.stderr).__module__.startswith("ipykernel") or "google.colab" in sys.modules:
        return _InNotebook(name)
    if not (sys.stderr and sys.stderr.isatty()):
        return _Lines(name)
    from tqdm import tqdm

    return tqdm(desc=name, total=100, miniters=0, bar_format="{desc:<18} {percentage:3.0f}%|{bar}| {elapsed}")
