"""Tables for spreadsheets."""

from typing import Any

import pandas as pd

from socembed._compute.files import PathLike, atomic_write
from socembed.report.frames import held_by


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV in which no cell runs as a formula. An index is included if it has a name."""
    safe = table if all(name is None for name in table.index.names) else table.reset_index()
    return str(safe.astype(object).map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n"))


def write_csv(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table as CSV that a spreadsheet opens safely.

    Text that begins with =, +, - or @ gets an apostrophe in front, or it would run as a formula. The file is UTF-8,
    marked so that Excel knows, and is written whole or not at all. An index is written if it has a name.

    It replaces a table that socembed wrote and nobody has edited, so a notebook can be run again. But results never
    replace your own data or a corpus, and a coding sheet never loses a label. Those, and any other file, need
    `overwrite=True`.

    Examples
    --------
    >>> write_csv(pd.DataFrame({"word": ["=sum"], "estimate": [-0.5]}), folder / "drift.csv")
    >>> (folder / "drift.csv").read_text("utf-8-sig").split()
    ['word,estimate', "'=sum,-0.5"]
    """
    with atomic_write(path, held_by(table), overwrite) as file:
        file.write(csv_text(table).encode("utf-8-sig", errors="backslashreplace"))


def as_typed(value: Any) -> Any:
    """The value without the apostrophe that `write_csv` may have put in front of it."""
    return value[1:] if isinstance(value, str) and _inert(value[1:]) == value else value


def _inert(value: Any) -> Any:
    """The value, with an apostrophe in front if a spreadsheet would take it for a formula."""
    risky = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r")))
    return f"'{value}" if risky else value
