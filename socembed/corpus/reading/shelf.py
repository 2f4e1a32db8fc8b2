"""Set long texts aside while a file is read, so that the table of a large corpus stays small."""

import hashlib
import json
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from socembed.runtime.large import scratch_errors, scratch_file

_LONG, _SHOWN = 200, 60
EXCEL_CELL = 32_767


class Shelf:
    """A long cell is swapped for a ticket: its beginning and its digest, so equal cells stay equal."""

    def __init__(self) -> None:
        self._file, self._end = scratch_file(), 0
        self._places: dict[str, tuple[int, int, bool]] = {}
        weakref.finalize(self, self._file.close)

    def __deepcopy__(self, memo: Any) -> "Shelf":
        return self  # pandas copies a table's `attrs` at every step

    def put(self, cell: Any) -> Any:
        is_list = isinstance(cell, list)
        # A cell of Excel's greatest length stays, as the reader reports those.
        if not is_list and not (isinstance(cell, str) and len(cell.strip()) > _LONG and len(cell) != EXCEL_CELL):
            return cell
        text = json.dumps(cell, default=lambda _: None) if is_list else cell
        data = text.encode(errors="surrogatepass")
        ticket = f"{text[:_SHOWN]}... {hashlib.sha256(data).hexdigest()[:32]}."
        if ticket not in self._places:
            with scratch_errors():
                self._file.write(data)
            self._places[ticket], self._end = (self._end, len(data), is_list), self._end + len(data)
        return ticket

    def get(self, cell: Any) -> Any:
        """What a ticket stands for. Nothing can be put after this."""
        if not isinstance(cell, str) or cell not in self._places:
            return cell
        start, size, is_list = self._places[cell]
        with scratch_errors():
            self._file.seek(start)
            text = self._file.read(size).decode(errors="surrogatepass")
        return json.loads(text) if is_list else text


@dataclass(frozen=True)
class Texts:
    """A column of texts, some of which may be on a shelf, one at a time."""

    column: pd.Series
    shelf: Shelf | None

    def __len__(self) -> int:
        return len(self.column)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.column) if self.shelf is None else map(self.shelf.get, self.column)
