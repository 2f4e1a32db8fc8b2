"""The user's table, with whatever a reader found out about it."""

import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from socembed.errors import InputError, Note, UnknownNameError, warn
from socembed.formula.terms import check_column
from socembed.text.originals import Originals, Shelf


def column_key(name: Any) -> str:
    """Equal for headers that differ only in case, spaces or underscores, or in how their accents are stored."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())


class Doubt(NamedTuple):
    """A reader's guess about a column, or if `fatal` its refusal to guess. It matters once the column is used."""

    column: Hashable
    message: Note
    fatal: bool = False


@dataclass(frozen=True)
class InputTable:
    """`notes` are the guesses that the user was told of. Long cells of `frame` may be tickets for the `shelf`.

    A `partial` table has only the columns that a saved model kept, of which `saved_columns` were asked for.
    `had_repeated_index` says whether rows shared a label before some were dropped.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    shelf: Shelf | None = None
    from_file: bool = False
    partial: bool = False
    had_repeated_index: bool = False
    saved_columns: tuple[Hashable, ...] = ()

    def check_has(self, name: Hashable, argument: str) -> None:
        try:
            check_column(self.frame, name, argument)
        except UnknownNameError as error:
            raise self.lacking(error) from None

    def lacking(self, error: UnknownNameError) -> UnknownNameError:
        """The error about a column that is not here, with where to get it."""
        remedy = "A saved model has only its covariates and save(columns=). Give it the rest with load(path, data=...)."
        return UnknownNameError(f"{error} {remedy}") if self.partial else error

    def spelled_as(self, names: Iterable[Hashable]) -> "InputTable":
        """A file's columns that differ from `names` only in case, spaces or underscores, under those names."""
        if not self.from_file:
            return self
        # Of several spellings, the column's own wins: `treatment` must not follow the function `Treatment`.
        own_last = sorted(map(str, names), key=lambda name: name in self.frame.columns)
        asked = {column_key(name): name for name in own_last}
        keys = {name: column_key(name) for name in self.frame.columns}
        new = {name: asked[key] for name, key in keys.items() if key in asked and list(keys.values()).count(key) == 1}
        doubts = [doubt._replace(column=new.get(doubt.column, doubt.column)) for doubt in self.doubts]
        return replace(self, frame=self.frame.rename(columns=new), doubts=doubts)

    def own_name(self, name: Any) -> Any:
        """The one column of a file that differs from `name` only in case, spaces or underscores; or else `name`."""
        alike = [own for own in self.frame.columns if column_key(own) == column_key(name)]
        return alike[0] if self.from_file and len(alike) == 1 else name

    def using(self, columns: Iterable[Hashable]) -> "InputTable":
        """The table with the doubts about `columns` raised: as an error, or as warnings and notes."""
        used = set(columns)
        due = [doubt for doubt in self.doubts if doubt.column in used]
        for doubt in due:
            if doubt.fatal:
                raise InputError(doubt.message)
            warn(doubt.message)
        notes = self.notes + [doubt.message for doubt in due]
        return replace(self, notes=notes, doubts=[doubt for doubt in self.doubts if doubt not in due])

    def whole(self, columns: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """A copy of some columns, or of all, with the long cells back from the shelf."""
        frame = self.frame.copy() if columns is None else self.frame[list(columns)].copy()
        for name, values in frame.items():
            if self.shelf is not None and pd.api.types.infer_dtype(values) == "string":
                frame[name] = values.map(self.shelf.get)
        return frame

    def texts(self, column: str) -> Originals:
        texts = Originals(self.frame[column], self.shelf)
        are_wrapped = all(not isinstance(text, str) and len(text) <= 1 for text in texts)
        return replace(texts, are_wrapped=are_wrapped)

    def rows(self, marked: np.ndarray) -> "InputTable":
        repeated = self.had_repeated_index or not self.frame.index.is_unique
        return self if marked.all() else replace(self, frame=self.frame[marked], had_repeated_index=repeated)

    def without(self, column: str) -> "InputTable":
        return replace(self, frame=self.frame.drop(columns=column).copy())
