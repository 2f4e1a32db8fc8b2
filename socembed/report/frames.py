"""The tables that users are given, and how they are written to files."""

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

from socembed._compute.files import as_path, atomic_write
from socembed.errors import InputError

TABLE = "table"
_MOST_ROWS = 500
_NO_FILE = re.compile(r"://|^/dev/(std|null)")
_OUR_PROSE = ("passage", "example", "words", "measure", "note")
_SHORTEST_TEXT = 4  # words


class ResultFrame(pd.DataFrame):
    """A DataFrame whose `to_csv` and `to_excel` destroy no work: they replace only what `socembed.write_csv` would."""

    @property
    def _constructor(self) -> type["ResultFrame"]:
        return type(self)

    def to_csv(self, path_or_buf: Any = None, *, overwrite: bool = False, **options: Any) -> Any:
        """As in pandas, but a file that was edited, or that socembed did not write, needs `overwrite=True`."""
        write = super().to_csv
        if "w" not in options.get("mode", "w"):  # appending replaces nothing
            return write(path_or_buf, **options)
        return self._write(path_or_buf, overwrite, lambda target: write(target, **options))

    def to_excel(self, excel_writer: Any, *, overwrite: bool = False, **options: Any) -> None:
        """As in pandas, but text such as "=3+1" stays text, and `overwrite` is as in `to_csv`."""
        if isinstance(excel_writer, pd.ExcelWriter):
            _write_sheet(self, excel_writer, **options)
            return
        opening = {name: options.pop(name, None) for name in ("engine", "engine_kwargs", "storage_options")}

        def write(target: Any) -> None:
            with pd.ExcelWriter(target, **opening) as writer:
                _write_sheet(self, writer, **options)

        self._write(excel_writer, overwrite, write)

    def _write(self, target: Any, overwrite: bool, write: Callable[[Any], Any]) -> Any:
        """Call `write`: on a draft if `target` is the path of a file; on a buffer, URL or device as it is."""
        if not isinstance(target, str | os.PathLike) or _NO_FILE.search(str(target)):
            return write(target)
        with tempfile.TemporaryDirectory() as folder, atomic_write(target, held_by(self), overwrite) as file:
            draft = Path(folder, as_path(target).name)  # pandas takes the format and compression from the name
            write(str(draft))
            file.write(draft.read_bytes())
        return None


class WholeFrame(ResultFrame):
    """A DataFrame that shows its rows and cells whole. pandas would cut a passage off before the word in its middle."""

    def __repr__(self) -> str:
        with _uncut():
            return str(super().__repr__())

    def _repr_html_(self) -> str | None:
        with _uncut():
            html: str | None = super()._repr_html_()
        return html


def held_by(table: pd.DataFrame) -> list[str]:
    """What a file of this table holds, for `atomic_write`.

    Results can be computed again. A sheet's labels, the user's own data and a corpus cannot, so they are named.
    """
    columns = {str(name).strip().casefold(): values for name, values in table.items()}
    if str(table.index.name).strip().casefold() == "use":
        columns["use"] = table.index.to_series()
    if "use" in columns and "label" in columns:
        labels = columns["label"].astype(object).where(columns["label"].notna(), "")
        # 1.0 is how a column with blanks has 1.
        written = (str(label).strip().removesuffix(".0") for label in labels)
        return [TABLE, *(f"{use}: {label}" for use, label in zip(columns["use"], written, strict=True) if label)]
    holds = [TABLE] if isinstance(table, ResultFrame) else [TABLE, "data"]
    has_texts = any(_has_texts(values) for name, values in columns.items() if name not in _OUR_PROSE)
    return [*holds, "texts"] if has_texts else holds


def _has_texts(values: pd.Series) -> bool:
    """Whether most of the first cells that are filled have several words."""
    cells = values.dropna().head(100).tolist()
    return sum(isinstance(cell, str) and len(cell.split()) >= _SHORTEST_TEXT for cell in cells) > len(cells) / 2


def _write_sheet(table: pd.DataFrame, writer: pd.ExcelWriter, sheet_name: str = "Sheet1", **options: Any) -> None:
    """Write the table with every string as text. Formulas that the workbook already has stay formulas."""

    def write() -> None:
        pd.DataFrame.to_excel(table, writer, sheet_name=sheet_name, **options)

    if writer.engine == "xlsxwriter":
        sheet = writer.sheets.get(sheet_name) or writer.book.add_worksheet(sheet_name)
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell) if cell[2] else None)
        write()
        del sheet.write_handlers[str]
    elif writer.engine == "openpyxl":
        if writer.book.write_only:
            raise InputError("A write-only workbook would take text such as '=3+1' for a formula. Drop write_only.")
        earlier = _formulas(writer.book)
        write()
        for cell, _ in _formulas(writer.book) - earlier:
            cell.data_type = "s"
    else:  # OpenDocument, where a string is always text
        write()


def _formulas(book: Any) -> set[tuple[Any, Any]]:
    """The cells that openpyxl takes for a formula or for an error such as #N/A, with their values."""
    cells = (cell for sheet in book.worksheets for row in sheet.iter_rows() for cell in row)
    return {(cell, cell.value) for cell in cells if cell.data_type in ("f", "e")}


def _uncut() -> AbstractContextManager[None]:
    options = {"max_colwidth": None, "max_rows": _MOST_ROWS, "max_columns": None, "expand_frame_repr": False}
    options["html.use_mathjax"] = False  # or a $ would begin a formula
    context: AbstractContextManager[None] = pd.option_context(
        *(item for name, value in options.items() for item in (f"display.{name}", value))
    )
    return context
