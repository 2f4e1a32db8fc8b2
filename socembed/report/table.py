"""The one type of table that users are given, and how tables are written for spreadsheets."""

import html
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.files import PathLike, as_path, atomic_write
from socembed.errors import InputError, from_extra
from socembed.report.cells import as_rounded, chief_columns, is_p_value, p_value_text
from socembed.report.layout import Summary

TABLE = "table"
_MOST_ROWS, _FIRST_ROWS = 200, 10  # that show whole; that show at each end of a longer table
_MOST_COLUMNS = 20  # as in Jupyter
_NO_FILE = re.compile(r"://|^/dev/(std|null)")
_OUR_PROSE = ("passage", "example", "words", "measure", "note")
_SHORTEST_TEXT = 4  # words


class Table(pd.DataFrame):
    """The DataFrame in which every result comes. It shows its passages and notes whole, and exports itself.

    For a journal, a result has a title, rounded numbers, each interval in one cell, and its notes beneath. A wide one
    shows and exports its chief columns, unless you select others.

    Its writers keep users' text as text, and destroy no work: they replace only what `socembed.write_csv` would.
    What pandas makes of a `Table`, such as some of its rows, is one too.

    Examples
    --------
    >>> print(Table({"word": ["tax"], "n": [1200], "p_value": [0.00004]}).as_text())
    word      n  p_value
    tax   1,200    4e-05
    """

    @property
    def _constructor(self) -> type["Table"]:
        return type(self)

    def __repr__(self) -> str:
        with self._uncut():
            return "\n".join([repr(self._for_screen()), *self._further_columns()])

    def _repr_html_(self) -> str | None:
        with self._uncut():
            shown = self._for_screen()._repr_html_()
        return shown and shown + "".join(
            f"<p><small>{html.escape(line)}</small></p>" for line in self._further_columns()
        )

    def round(self, decimals: Any = 0, *args: Any, **kwargs: Any) -> "Table":
        """As in pandas. A p-value that becomes zero then shows as a bound.

        Parameters
        ----------
        decimals : int, or dict by column
        *args, **kwargs
            For NumPy, which passes its own.

        Returns
        -------
        Table

        Examples
        --------
        >>> print(Table({"p_value": [0.004]}).round(2).as_text())
        p_value
        <.01
        """
        rounded = Table(super().round(decimals, *args, **kwargs))
        by_column = dict.fromkeys(self.columns, decimals) if np.isscalar(decimals) else dict(decimals)
        rounded.attrs = self.attrs | {"decimals": self.attrs.get("decimals", {}) | by_column}
        return rounded

    def as_text(self, title: str | None = None) -> str:
        """All rows as aligned text, with rounded numbers.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        str

        Examples
        --------
        >>> Table({"word": ["tax"]}).as_text("Words").split()
        ['Words', 'word', 'tax']
        """
        return self._page(title).as_text()

    def as_html(self, title: str | None = None) -> str:
        """An HTML fragment, laid out for a journal.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        str

        Examples
        --------
        >>> "&lt;b&gt;" in Table({"word": ["<b>"]}).as_html()
        True
        """
        return self._page(title).as_html()

    def as_latex(self, title: str | None = None) -> str:
        """A LaTeX fragment, laid out for a journal. It needs no package.

        Parameters
        ----------
        title : str, optional

        Returns
        -------
        str

        Examples
        --------
        >>> "tabular" in Table({"word": ["50%"]}).as_latex()
        True
        """
        return self._page(title).as_latex()

    def to_docx(self, path: PathLike, *, title: str | None = None, overwrite: bool = False) -> None:
        """Write a Word document, laid out for a journal.

        Parameters
        ----------
        path : str or Path
        title : str, optional
        overwrite : bool
            It replaces a document that it wrote before, unless that was edited. Any other file needs True.

        Examples
        --------
        >>> Table({"word": ["tax"]}).to_docx(folder / "table.docx", title="Words")
        """
        self._page(title).to_docx(path, overwrite=overwrite)

    def to_csv(self, path_or_buf: Any = None, *, overwrite: bool = False, **options: Any) -> Any:
        """Write CSV as pandas does. For a file that a spreadsheet opens safely, use `socembed.write_csv`.

        Parameters
        ----------
        path_or_buf : str, Path or buffer, optional
        overwrite : bool
            A file that was edited, or that socembed did not write, needs True.
        **options
            Those of `pandas.DataFrame.to_csv`.

        Returns
        -------
        str or None
            The text, if there is nowhere to write it.

        Examples
        --------
        >>> Table({"word": ["tax"]}).to_csv(index=False).split()
        ['word', 'tax']
        """
        write = super().to_csv
        if "w" not in options.get("mode", "w"):  # appending replaces nothing
            return write(path_or_buf, **options)
        return self._write(path_or_buf, overwrite, lambda target: write(target, **options))

    def to_excel(self, excel_writer: Any, *, title: str | None = None, overwrite: bool = False, **options: Any) -> None:
        """Write a sheet as pandas does, in which text such as "=3+1" stays text.

        Parameters
        ----------
        excel_writer : str, Path, buffer or ExcelWriter
        title : str, optional
            With a title, and a path, the sheet is laid out for a journal instead.
        overwrite : bool
            As in `to_csv`.
        **options
            Those of `pandas.DataFrame.to_excel`.

        Examples
        --------
        >>> Table({"word": ["=3+1"]}).to_excel(folder / "table.xlsx")
        """
        if title is not None:
            self._page(title).to_excel(excel_writer, overwrite=overwrite)
            return
        if isinstance(excel_writer, pd.ExcelWriter):
            _write_sheet(self, excel_writer, **options)
            return
        if "engine" not in options and str(excel_writer).endswith(".xlsx"):
            from_extra("openpyxl", "files", "Writing for Excel")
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

    def _page(self, title: str | None) -> Summary:
        table = self.copy(deep=False)
        table.attrs |= {} if title is None else {"title": title}
        return Summary(tables=[table])

    def _for_screen(self) -> pd.DataFrame:
        """The chief columns, with p-values as in a journal."""
        shown = as_rounded(chief_columns(self))
        for place, (name, values) in enumerate(shown.items()):
            if is_p_value(name) and values.dtype.kind == "f":
                shown.isetitem(place, values.map(lambda value: p_value_text(value) or "NaN"))
        return shown

    def _further_columns(self) -> list[str]:
        further = self.columns.difference(chief_columns(self).columns, sort=False)
        return [f"Further columns: {', '.join(further)}"] if len(further) else []

    def _uncut(self) -> AbstractContextManager[None]:
        """pandas would cut a passage off before the word in its middle, and take a $ for the start of a formula."""
        options: dict[str, Any] = {"max_colwidth": None, "max_rows": _MOST_ROWS, "html.use_mathjax": False}
        options["min_rows"] = 2 * _FIRST_ROWS
        is_default = pd.get_option("display.float_format") is None and pd.get_option("display.precision") == 6
        if is_default and "decimals" not in self.attrs:
            options["float_format"] = lambda value: f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
        if "passage" in self or "example" in self or "chief" in self.attrs:
            options |= {"max_columns": None, "expand_frame_repr": False}
        elif pd.get_option("display.max_columns") == 0:  # in a terminal, pandas would leave out the middle ones
            options["max_columns"] = _MOST_COLUMNS
        context: AbstractContextManager[None] = pd.option_context(
            *(item for name, value in options.items() for item in (f"display.{name}", value))
        )
        return context


def titled(table: pd.DataFrame, title: str, remarks: list[str], **attrs: Any) -> Table:
    """The table with what stands above and under it when it is laid out. `cells.py` names the other `attrs`."""
    result = Table(table)
    result.attrs = table.attrs | {"title": title, "remarks": remarks} | attrs
    return result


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
    holds = [TABLE] if isinstance(table, Table) else [TABLE, "data"]
    has_texts = any(_has_texts(values) for name, values in columns.items() if name not in _OUR_PROSE)
    return [*holds, "texts"] if has_texts else holds


def _has_texts(values: pd.Series) -> bool:
    """Whether most of the first cells that are filled have several words."""
    cells = values.dropna().head(100).tolist()
    return sum(isinstance(cell, str) and len(cell.split()) >= _SHORTEST_TEXT for cell in cells) > len(cells) / 2


def _write_sheet(table: pd.DataFrame, writer: pd.ExcelWriter, sheet_name: str = "Sheet1", **options: Any) -> None:
    """Write the table with every string as text. Formulas that the workbook already has stay formulas."""
    table = table.copy(deep=False)
    for place in np.flatnonzero([isinstance(dtype, pd.DatetimeTZDtype) for dtype in table.dtypes]):
        table.isetitem(place, table.iloc[:, place].dt.tz_localize(None))  # a sheet has no zones, so it gets local times

    def write() -> None:
        pd.DataFrame.to_excel(table, writer, sheet_name=sheet_name, **options)

    if writer.engine == "xlsxwriter":
        sheet = writer.sheets.get(sheet_name) or writer.book.add_worksheet(sheet_name)
        sheet.add_write_handler(str, lambda page, *cell: page.write_string(*cell) if cell[2] else None)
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


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV in which no cell runs as a formula. An index is included if it has a name."""
    safe = table if all(name is None for name in table.index.names) else table.reset_index()
    return str(safe.astype(object).map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n"))


def write_csv(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table as CSV that a spreadsheet opens safely.

    Text that begins with =, +, - or @ gets an apostrophe in front, or it would run as a formula. The file is UTF-8,
    marked so that Excel knows, and is written whole or not at all. An index is written if it has a name.

    Parameters
    ----------
    table : DataFrame
    path : str or Path
    overwrite : bool
        It replaces a table that socembed wrote and nobody has edited, so a notebook can be run again. But results
        never replace your own data or a corpus, and a coding sheet never loses a label. Those, and any other file,
        need True.

    Examples
    --------
    >>> write_csv(pd.DataFrame({"word": ["=sum"], "estimate": [-0.5]}), folder / "drift.csv")
    >>> (folder / "drift.csv").read_text("utf-8-sig").split()
    ['word,estimate', "'=sum,-0.5"]
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"write_csv(table, path) takes one table, not a {type(table).__name__}. For all rows of a summary, give it "
            "res.drift(); for a paper, use the summary's to_docx() or to_excel()."
        )
    with atomic_write(path, held_by(table), overwrite) as file:
        file.write(csv_text(table).encode("utf-8-sig", errors="backslashreplace"))


def as_typed(value: Any) -> Any:
    """The value without the apostrophe that `write_csv` may have put in front of it."""
    return value[1:] if isinstance(value, str) and _inert(value[1:]) == value else value


def _inert(value: Any) -> Any:
    """The value, with an apostrophe in front if a spreadsheet would take it for a formula."""
    risky = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r")))
    return f"'{value}" if risky else value
