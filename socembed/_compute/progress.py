"""The one progress bar of a long call."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from socembed._compute.interrupts import safely_interrupted

LONG = 2.0  # seconds, after which a call that is often quick shows its bar
_LINE_EVERY = 25  # percent


class Progress:
    """A bar that runs through named stages. It opens with the first, so an early error leaves none behind.

    With a `delay` in seconds, it opens only once the work has taken that long.
    """

    def __init__(self, show: bool = False, delay: float = 0) -> None:
        self.show, self._opens = show, time.monotonic() + delay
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

    def __init__(self, name: str) -> None:
        self.n, self._name, self._begun, self._step = 0, name, time.monotonic(), -1

    def set_description_str(self, name: str, refresh: bool) -> None:
        self._name = name

    def update(self, more: int) -> None:
        self.n += more
        step = 100 if self._name == "Done" else min(self.n, 99) // _LINE_EVERY
        if step > self._step:
            self._step = step
            minutes, seconds = divmod(int(time.monotonic() - self._begun), 60)
            percent = 100 if self._name == "Done" else self.n
            bar = "#" * (percent // 10)
            print(f"{self._name:<18} {percent:3d}%|{bar:<10}| {minutes:02d}:{seconds:02d}", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


@contextmanager
def progress_bar(show: bool, delay: float = 0) -> Iterator[Progress]:
    """A bar on standard error, or a widget in Jupyter. Long calls are those that users stop, so that is made safe."""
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


def _open_bar(name: str) -> Any:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if not in_notebook and not (sys.stderr and sys.stderr.isatty()):
        return _Lines(name)
    with warnings.catch_warnings(action="ignore"):  # without ipywidgets tqdm warns, and a text bar will do
        from tqdm.auto import tqdm

    return tqdm(desc=name, total=100, miniters=0, bar_format="{desc:<18} {percentage:3.0f}%|{bar}| {elapsed}")
