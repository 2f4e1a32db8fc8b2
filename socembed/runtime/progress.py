"""The one progress bar of a fit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """A bar that runs through named stages. Without a tqdm bar it does nothing."""

    def __init__(self, bar: Any = None) -> None:
        self._bar = bar
        self._start = self._stop = 0.0

    def stage(self, name: str, until: float) -> None:
        """Finish the current stage, and begin one that ends at `until` percent."""
        self.advance(1.0)
        self._start, self._stop = self._stop, until
        if self._bar is not None:
            self._bar.set_description_str(name)

    def advance(self, fraction: float) -> None:
        """Say how much of the current stage is done."""
        if self._bar is not None:
            position = int(self._start + fraction * (self._stop - self._start))
            self._bar.update(position - self._bar.n)


@contextmanager
def progress_bar(show: bool) -> Iterator[Progress]:
    """Open a bar on standard error, or a widget in Jupyter."""
    if not show:
        yield Progress()
        return
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which is all that we need.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    with tqdm(total=100, miniters=0, bar_format="{desc:<18} {percentage:3.0f}%|{bar}| {elapsed}") as bar:
        progress = Progress(bar)
        yield progress
        progress.stage("Done", 100)
        progress.advance(1.0)
