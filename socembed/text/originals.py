"""The texts as their authors wrote them. Long ones from a file wait on disk, so that its table stays small."""

import hashlib
import json
import threading
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.large import scratch_errors, scratch_file
from socembed.text.repairs import repair
from socembed.text.tokenizer import DEFAULT, Rules

_LONG, _SHOWN = 200, 60
EXCEL_CELL = 32_767


class Shelf:
    """A long cell is swapped for a ticket: its beginning and its digest, so equal cells stay equal."""

    def __init__(self, content: bytes = b"", places: dict[str, tuple[int, int, bool]] | None = None) -> None:
        self._file, self._lock = scratch_file(), threading.Lock()
        self._end, self._places = self._file.write(content), places or {}
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """A result holds its shelf, and may be copied or sent to another process."""
        return Shelf, (self._read(0, self._end), self._places)

    def put(self, cell: Any) -> Any:
        """The ticket for a long string or a list of tokens. Any other cell is returned as it is."""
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
            self._places[ticket] = (self._end, len(data), is_list)
            self._end += len(data)
        return ticket

    def get(self, cell: Any) -> Any:
        """What a ticket stands for; any other cell as it is. Nothing can be put after this."""
        if not isinstance(cell, str) or cell not in self._places:
            return cell
        start, size, is_list = self._places[cell]
        text = self._read(start, size).decode(errors="surrogatepass")
        return json.loads(text) if is_list else text

    def _read(self, start: int, size: int) -> bytes:
        with self._lock, scratch_errors():
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Originals:
    """Each document's string or list of tokens, by position. Those on the shelf are fetched one at a time.

    With `repaired`, a string comes as it was tokenised: repaired by these `rules`, but with its hyphens.
    """

    column: pd.Series
    shelf: Shelf | None = None
    repaired: bool = False
    rules: Rules = DEFAULT
    are_wrapped: bool = False  # each string in a list of its own

    def __len__(self) -> int:
        return len(self.column)

    def __iter__(self) -> Iterator[Any]:
        return map(self._fetch, self.column)

    def __getitem__(self, document: int) -> Any:
        return self._fetch(self.column.iloc[document])

    def checksums(self) -> np.ndarray:
        """A number per document, by which a saved model knows its texts again. It is of the text before any repair."""
        raw = replace(self, repaired=False)
        strings = (text if isinstance(text, str) else "\0".join(map(str, text)) for text in raw)
        return np.array([zlib.crc32(text.encode(errors="surrogatepass")) for text in strings], np.uint32)

    def _fetch(self, cell: Any) -> Any:
        text = cell if self.shelf is None else self.shelf.get(cell)
        text = text[0] if self.are_wrapped and len(text) else text
        return repair(text, self.rules)[0] if self.repaired and isinstance(text, str) else text
