"""The one progress bar of a fit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """A bar that runs through named stages. It opens with the first, so an early error leaves none behind."""

    def __init__(self, show: bool = False) -> None:
        self._show = show
        self.bar: Any = None
        self._start = self._stop = 0.0

    def stage(self, name: str, until: float) -> None:
        """Finish the current stage, and begin one that ends at `until` percent."""
        self.advance(1.0)
        self._start, self._stop = self._stop, until
        if self._show:
            self.bar = self.bar or _open_bar()
            self.bar.set_description_str(name)

    def advance(self, fraction: float) -> None:
        """Say how much of the current stage is done."""
        if self.bar is not None:
            position = int(self._start + fraction * (self._stop - self._start))
            self.bar.update(position - self.bar.n)


@contextmanager
def progress_bar(show: bool) -> Iterator[Progress]:
    """A bar on standard error, or a widget in Jupyter."""
    progress = Progress(show)
    try:
        yield progress
        if progress.bar is not None:
            progress.stage("Done", 100)
            progress.advance(1.0)
    finally:
        if progress.bar is not None:
            progress.bar.close()


def _open_bar() -> Any:
    with warnings.catch_warnings(action="ignore"):  # without ipywidgets tqdm warns, and a text bar will do
        from tqdm.auto import tqdm

    return tqdm(total=100, miniters=0, bar_format="{desc:<18} {percentage:3.0f}%|{bar}| {elapsed}")
