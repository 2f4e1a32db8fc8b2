"""What the user said about a file, and what was guessed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from socembed.design.formula import names_in
from socembed.design.table import Doubt, column_key
from socembed.errors import InputError, check_choice, check_count, warn
from socembed.text.originals import Shelf

FORMATS = ["delimited", "excel", "parquet", "json", "stata"]
KINDS = ["text", "number", "date"]


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_corpus`.

    For a fit, long cells go to the `shelf`, and `text` is the key of the column of texts.
    """

    format: str | None = None
    encoding: str | None = None
    sep: str | None = None
    quoted: bool | None = None
    header: int | None = None
    fill: bool = False
    sheet: str | int | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    na_values: Any = ()
    types: Mapping[str, Any] = field(default_factory=dict)
    text: str | None = None
    shelf: Shelf | None = None
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @classmethod
    def streaming(cls, formula: Any, **given: Any) -> "ReadOptions":
        """Options under which the formula's texts are never all in memory."""
        return cls(**given, text=column_key([*names_in(formula), ""][0]), shelf=Shelf())

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("format", self.format, FORMATS)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, [".", ","])
        if self.header is not None:
            check_count("header", self.header)
        if self.sep is not None and (not isinstance(self.sep, str) or len(self.sep) != 1 or self.sep in '"\r\n'):
            raise InputError(f"sep={self.sep!r} must be one character, such as ';' or '\\t'.")
        if not isinstance(self.types, Mapping):
            raise InputError(f"types= takes a dict such as {{'zip': 'text'}}, not {self.types!r}.")
        for kind in self.types.values():
            check_choice("types", kind, KINDS)

    def notice(self, message: str) -> None:
        """Tell of a guess now, and again in the summary of a fit."""
        self.notes.append(message)
        warn(message)

    def kind(self, column: Any) -> str | None:
        return {column_key(name): kind for name, kind in self.types.items()}.get(column_key(column))

    def missing_values(self, column: Any) -> list[str]:
        values = self.na_values
        if isinstance(values, Mapping):
            values = {column_key(name): own for name, own in values.items()}.get(column_key(column), ())
        many = isinstance(values, Collection) and not isinstance(values, str)
        return ["", *map(str, values if many else [] if values is None else [values])]
