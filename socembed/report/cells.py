"""A table as cells of text: with all its columns, or as a journal wants it.

A table is a DataFrame. Its `attrs` may have a "title"; "remarks" that stand under it, and "advice" for the screen;
"headings" by column, and others for text "as_in_r"; its "conf_level"; the "chief" columns, which are shown as long
as it has all its "columns"; the "decimals" to which the user rounded each; and those that go "beneath" it if they
say the same in every row.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

LONG_WORD = 20  # characters: a longer one may be broken
_NARROWEST, _WHOLE = 8, 14  # characters of a column; of a word that is kept whole, outside the first
_INTERVALS = {"estimate": "conf", "mean": "conf", "change": "change", "trend": "trend"}
_HEADINGS = {"n": "n", "df": "df", "p_value": "p", "p_adjusted": "Adj. p", "n_clusters": "Clusters", "stars": ""}
_HEADINGS |= {"std_error": "SE", "trend_p_value": "p of the trend", "n_words": "Words", "n_coded": "Coded"}
_HEADINGS |= {
    "per_1000": "Per 1,000",
    "per_1000_elsewhere": "Elsewhere",
    "first": "First group",
    "second": "Second group",
}
_CLAUSE = re.compile(r"(?<=[;:]) ")
_IMPERATIVE = "pass|use|see|try|write|name|give|add|pool|raise|lower|repeat|load|merge|code|leave|list|read|if|to|for"
_ADVICE = re.compile(rf"(^|, )({_IMPERATIVE})\b.*(\w=|\w\(|`|\bdf\b|column of authors|\w_\w)", re.IGNORECASE)


class Shown(NamedTuple):
    """Columns of numbers are set to the right, and the others may be wrapped."""

    title: str
    header: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    remarks: list[str]

    @classmethod
    def plain(cls, table: pd.DataFrame) -> "Shown":
        """Every column under its own name, and any advice."""
        attrs, table = table.attrs, _with_index(as_rounded(table))
        header = [printable(str(attrs.get("as_in_r", {}).get(name, name))) for name in table.columns]
        columns = [_cells(values, str(name), _as_in_r) for name, values in table.items()]
        rows, is_number = list(map(list, zip(*columns, strict=True))), [dtype.kind in "iuf" for dtype in table.dtypes]
        return cls(attrs.get("title", ""), header, rows, is_number, attrs.get("remarks", []) + attrs.get("advice", []))

    @classmethod
    def for_journal(cls, table: pd.DataFrame) -> "Shown":
        """An interval has one cell. Notes, and what is the same in every row, stand beneath. There is no advice."""
        attrs, table = table.attrs, _with_index(as_rounded(chief_columns(table)))
        is_ours, columns, beneath = "conf_level" in attrs, [], []  # the user's own columns stay as they are
        marks, notes = _footnotes(table["note"]) if is_ours and "note" in table else ([], [])
        for name, parts in _journal_columns(table.drop(columns="note", errors="ignore") if is_ours else table, attrs):
            parts = [part for part in parts if any(part.cells) or not is_ours]
            if parts and name in attrs.get("beneath", ()) and all(len(set(part.cells)) == 1 for part in parts):
                beneath.append(f"{parts[0].heading}: {' '.join(part.cells[0] for part in parts)}.")
            else:
                columns += parts
        columns += [_Column("", marks, False)] if marks else []
        rows = list(map(list, zip(*(column.cells for column in columns), strict=True)))
        header, is_number = [printable(column.heading) for column in columns], [column.is_number for column in columns]
        remarks = [" ".join([*map(without_advice, attrs.get("remarks", [])), *beneath]).strip(), *notes]
        return cls(attrs.get("title", ""), header, rows, is_number, list(filter(None, remarks)))

    def escaped(self, escape: Callable[[str, int], str]) -> "Shown":
        """With `escape` applied to each cell and the number of its column."""
        header, *rows = ([escape(cell, i) for i, cell in enumerate(row)] for row in [self.header, *self.rows])
        return self._replace(header=header, rows=rows)

    def in_parts(self, room: int, padding: int) -> Iterator["Shown"]:
        """A wide table in parts that fit the `room`, as R prints one. Each begins with the first column."""
        least = [width + padding for width in self.widths(0)]
        parts = [[0]]
        for column in range(1, len(least)):
            if len(parts[-1]) > 1 and sum(least[i] for i in [*parts[-1], column]) > room:
                parts.append([0])
            parts[-1].append(column)
        for part in parts if self.rows else []:
            header, *rows = ([row[i] for i in part] for row in [self.header, *self.rows])
            yield self._replace(header=header, rows=rows, is_number=[self.is_number[i] for i in part])

    def widths(self, room: int) -> list[int]:
        """In characters. Columns of text give way, the widest first, until all fit the `room` or a word would break."""
        widths, narrowest = [], []
        for cells, is_number in zip(zip(self.header, *self.rows, strict=True), self.is_number, strict=True):
            widths.append(max(map(width_of, cells)))
            whole = _WHOLE if len(widths) > 1 else LONG_WORD
            words = [width for cell in cells for word in cell.split(" ") if (width := width_of(word)) <= whole]
            narrowest.append(widths[-1] if is_number else max([*words, _NARROWEST]))
        while sum(widths) > room and (flexible := [i for i, width in enumerate(widths) if width > narrowest[i]]):
            widths[max(flexible, key=widths.__getitem__)] -= 1
        return widths


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    is_number: bool


def _journal_columns(table: pd.DataFrame, attrs: dict[Any, Any]) -> Iterator[tuple[Any, list[_Column]]]:
    """By name, each column; and after an estimate, its interval in place of the two ends."""
    headings, level = attrs.get("headings", {}), attrs.get("conf_level")
    ends = {name: [f"{stem}_low", f"{stem}_high"] for name, stem in _INTERVALS.items()}
    ends = {name: pair for name, pair in ends.items() if {name, *pair} <= set(table)}
    for name, values in table.drop(columns=[end for pair in ends.values() for end in pair]).items():
        digits, heading = _digits(values), _HEADINGS.get(name, _as_heading(headings.get(name, name)))
        parts = [_Column(heading, _cells(values, str(name), p_value_text, digits), values.dtype.kind in "iuf")]
        if name in ends:
            pairs = zip(*(_cells(table[end], end, p_value_text, digits) for end in ends[name]), strict=True)
            intervals = [f"[{low}, {high}]".replace("inf", "\u221e") if low and high else "" for low, high in pairs]
            parts.append(_Column("Interval" if level is None else f"{100 * level:g}% CI", intervals, True))
        yield name, parts


def chief_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A wide result's chief columns, unless the user has chosen among them."""
    is_whole = "chief" in table.attrs and list(table.columns) == table.attrs["columns"]
    return table[table.attrs["chief"]] if is_whole else table


def as_rounded(table: pd.DataFrame) -> pd.DataFrame:
    """With p-values that the user has rounded as text, so that a zero claims no more than is known."""
    shown = pd.DataFrame(table).copy(deep=False)
    for place, (name, values) in enumerate(table.items()):
        if (decimals := table.attrs.get("decimals", {}).get(name)) is None or not is_p_value(name):
            continue
        texts = [f"{p:.{decimals}f}" if p else f"<{10**-decimals:.{decimals}f}" for p in values.astype(float)]
        shown.isetitem(place, [text.replace("0.", ".").replace("nan", "") for text in texts])
    return shown


def without_advice(note: str) -> str:
    """The note without the clauses that tell a user what to type. Notes come as text, also from saved models."""
    kept = []
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", note):
        clauses = _CLAUSE.split(sentence)
        first = next((place for place, clause in enumerate(clauses) if _ADVICE.search(clause)), len(clauses))
        if first:
            kept.append(
                sentence if first == len(clauses) else " ".join(clauses[:first])[:-1] + "." * sentence.endswith(".")
            )
    return " ".join(kept)


def _footnotes(notes: pd.Series) -> tuple[list[str], list[str]]:
    """Each row's letter, and the notes with theirs. A note on all rows needs none."""
    texts = [without_advice(printable(note)) if isinstance(note, str) else "" for note in notes]
    distinct = [f"{text[0].upper()}{text[1:].removesuffix('.')}." for text in dict.fromkeys(filter(None, texts))]
    if len(set(texts)) == 1:
        return [], distinct
    letters = [*string.ascii_lowercase, *map(str, range(27, len(distinct) + 1))]
    marks = dict(zip(dict.fromkeys(filter(None, texts)), (f"({letter})" for letter in letters), strict=False))
    return [marks.get(text, "") for text in texts], [
        f"{mark} {note}" for mark, note in zip(marks.values(), distinct, strict=True)
    ]


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """The index is shown unless it only numbers the rows."""
    if any(table.index.names) or (len(table) and table.index.dtype.kind not in "iu"):
        return table.rename_axis([name or "" for name in table.index.names]).reset_index(allow_duplicates=True)
    return table


def without_cut(name: Any) -> str:
    """The column of "cut(year, 4)", since the levels show the rest."""
    return re.sub(r"^cut\((\w+),.*\)$", r"\1", str(name))


def _as_heading(name: Any) -> str:
    """A plain name gets spaces and a capital. An expression stays as it was written."""
    name = without_cut(name)
    return str(name).replace("_", " ").capitalize() if re.fullmatch("[a-z_ ]+", str(name)) else str(name)


def p_value_text(value: float) -> str:
    return "" if np.isnan(value) else "<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0")


def p_text(p_value: float) -> str:
    return "< .001" if p_value < 0.001 else f"= {p_value_text(p_value)}"


def _as_in_r(p_value: float) -> str:
    return "<2e-16" if p_value < 2e-16 else f"{p_value:.0e}" if p_value < 1e-3 else f"{p_value:.3f}"


def is_p_value(column: Any) -> bool:
    return str(column).endswith(("p_value", "p_adjusted"))


def _digits(values: pd.Series) -> int:
    """The decimals for a column in a journal: two, or enough for two figures of its largest value."""
    sizes = values.abs()[np.isfinite(values)] if values.dtype.kind == "f" else pd.Series()
    if not sizes.any():
        return 2
    if (sizes % 1 == 0).all() and sizes.max() > 1:
        return 0
    return 1 if sizes.max() >= 100 else int(np.clip(1 - np.floor(np.log10(sizes.max())), 2, 8))


def _cells(values: pd.Series, column: str, p_text: Callable[[float], str], digits: int | None = None) -> list[str]:
    """The values, rounded as suits their column. Without `digits`, they have three, or more if all are tiny."""
    if digits is None:
        digits = 3 if _digits(values) < 5 else _digits(values)
    digits = 2 if column.startswith("change") or column == "statistic" else digits

    def cell(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value.date() if isinstance(value, pd.Timestamp) and value == value.normalize() else value)
        if is_p_value(column):
            return p_text(value)
        if column in ("n", "df", "nobs", "percentile") or column.startswith("n_"):
            return f"{value:,.0f}"
        return str(value) if isinstance(value, int) else f"{value:z.{digits}f}"

    is_quoted = column in ("text", "passage", "example")  # whose line breaks mean no more than spaces
    return [printable(" ".join(cell(value).split()) if is_quoted else cell(value)) for value in values.tolist()]


def printable(text: str) -> str:
    """The text with control characters escaped, which would otherwise break a table or steer a terminal."""
    unfit = (c in "\ufffe\uffff" or unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in text)
    return "".join(repr(c)[1:-1] if escaped else c for c, escaped in zip(text, unfit, strict=True))


def width_of(text: str) -> int:
    """The columns that the text takes in a terminal, where a wide character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)
