"""What the user said about a file, and the notes on what was guessed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from socembed.design.table import Doubt, column_key
from socembed.errors import InputError, Note, as_list, check_choice, check_count, listing, warn
from socembed.formula.terms import names_in
from socembed.text.originals import Shelf

FORMATS = ["delimited", "excel", "parquet", "json", "stata", "spss", "r", "feather"]
KINDS = ["text", "number", "date"]


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_corpus`.

    For a fit, long cells go to the `shelf`, and `text` is the key of the column of texts. With `keep_errors`, a
    spreadsheet's errors are empty cells in a workbook, and elsewhere text: for labels, and where `Rules` say so.
    With `keep_dashes`, a cell that has only a dash, dot or question mark is text. A `header` of False means none.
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
    skip: int | Collection[int] | None = None
    keep_errors: bool = False
    keep_dashes: bool = False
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
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"encoding={self.encoding!r} is not known. Try 'utf-8', 'cp1252' or 'utf-16'.") from error
        if self.decimal is not None:
            check_choice("decimal", self.decimal, [".", ","])
        if self.header is not None and self.header is not False:
            check_count("header", self.header)
        for number in as_list(self.skip):
            check_count("skip", number, 0)
        if self.date_format is not None and not isinstance(self.date_format, str):
            raise InputError(f"date_format= takes one string such as '%Y%m', not {self.date_format!r}.")
        if self.sep is not None and (not isinstance(self.sep, str) or len(self.sep) != 1 or self.sep in '"\r\n'):
            raise InputError(f"sep={self.sep!r} must be one character, such as ';' or '\\t'.")
        if not isinstance(self.types, Mapping):
            raise InputError(f"types= takes a dict such as {{'zip': 'text'}}, not {self.types!r}.")
        for kind in self.types.values():
            check_choice("types", kind, KINDS)

    def note(self, message: str, topic: str, amount: str = "") -> None:
        """Tell of something in the summary of a fit. `topic` and `amount` are those of a `Note`."""
        if message not in self.notes:
            self.notes.append(Note(message, topic, amount=amount))

    def notice(self, message: str, topic: str, amount: str = "") -> None:
        """Warn of a guess now, and tell of it again in the summary."""
        if message not in self.notes:
            self.note(message, topic, amount)
            warn(message)

    def doubt(self, column: Any, message: str, topic: str = "", amount: str = "", fatal: bool = False) -> None:
        """Keep a warning about a column, or if `fatal` an error, for when that column is used."""
        self.doubts.append(Doubt(column, Note(message, topic, amount=amount, columns=[column]), fatal))

    def chosen(self, titles: list[str], usable: list[str], file: str, what: str) -> str:
        """Of a file's sheets or tables, the one that `sheet` names or counts to; by default, the only `usable` one."""
        if self.sheet is not None:
            by_name = [title for title in titles if title == str(self.sheet)]
            by_position = [title for position, title in enumerate(titles) if str(position) == str(self.sheet)]
            usable = (by_name or by_position) if isinstance(self.sheet, str) else (by_position or by_name)
        if len(usable) != 1:
            raise InputError(f"{file!r} has the {what} {listing(titles)}. Name one with sheet= in read_corpus().")
        return usable[0]

    def kind(self, column: Any) -> str | None:
        """What `types` says of the column, if anything."""
        return {column_key(name): kind for name, kind in self.types.items()}.get(column_key(column))

    def missing_values(self, column: Any) -> list[str]:
        """The empty string, and then what `na_values` lists for the column."""
        values = self.na_values
        if isinstance(values, Mapping):
            values = {column_key(name): listed for name, listed in values.items()}.get(column_key(column))
        return ["", *map(str, as_list(values))]
