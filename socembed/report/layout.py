"""Lay tables out as text, HTML, LaTeX and Word. Strings are plain text until then.

A table is a DataFrame. Its `attrs` may have a "title", "remarks" that stand under it, and "headings" by column.
"""

import html
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from socembed._compute.files import PathLike, atomic_write

_WIDTH, _NARROWEST = 100, 8
_WORD_CHARACTERS, _WORD_PADDING = 108, 4  # to a line of a Word table; of them, to a cell's margins
_LATEX_CHARACTERS, _LATEX_ROWS, _LONG_WORD = 86, 15, 20  # to a line of an article; to a tabular; to a word left whole
_PLAIN_WORD = re.compile("[A-Za-z]+,?")
_LATEX = {character: "\\" + character for character in "&%$#_{}"}
_LATEX |= {character: f"{{{character}}}" for character in "[]*"}  # else read as arguments of a line break
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
_TABLE_STYLE = "margin-left:0;table-layout:auto;font-variant-numeric:tabular-nums"


@dataclass(frozen=True, repr=False)
class Summary:
    """Facts, tables and notes. It prints as text, and shows as HTML in Jupyter.

    Attributes
    ----------
    title : str
    facts : list of (str, str)
    tables : list of Table
    legend, notes : list of str
    whole_texts : Table or None
        On a small corpus, the test of whole texts, which is shown before the `tables`.

    Examples
    --------
    >>> res.summary(top=100, rows=3).tables[0].shape[0]
    3
    """

    title: str = ""
    facts: list[tuple[str, str]] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    whole_texts: pd.DataFrame | None = None

    def as_text(self) -> str:
        """The summary as plain text, 100 characters wide.

        Returns
        -------
        str

        Examples
        --------
        >>> res.summary(top=100).as_text().splitlines()[0]
        'Conditional word embeddings'
        """
        indent = min(max((len(name) for name, _ in self.facts), default=0) + 2, _WIDTH // 2)
        lines = [self.title, "=" * len(self.title)]
        lines += [_wrap(value, printable(f"{name}: ").ljust(indent)) for name, value in self.facts]
        for table in self._results():
            body = "\n\n".join(map(_text_table, table.in_parts(_WIDTH, padding=2, beside_heading=2))).splitlines()
            lines += ["", _wrap(table.title), *body, *map(_wrap, table.remarks)]
        if self.legend:
            lines += ["---", *map(_wrap, self.legend)]
        if self.notes:
            lines += ["", "Notes:", *(_wrap(note, "- ") for note in self.notes)]
        return "\n".join(lines).strip("\n")

    def as_html(self) -> str:
        """The summary as HTML. It sets no colours, so it follows the notebook's theme.

        Returns
        -------
        str

        Examples
        --------
        >>> res.summary(top=100).as_html().count("<table")
        3
        """
        parts = []
        for table in self._all_tables():
            parts += [f"<p><strong>{_html(table.title)}</strong></p>"] if table.title else []
            body = table.escaped(lambda cell, _: _html(cell)).laid_out("unsafehtml") if table.rows else ""
            body = re.sub("<(t[dh])>", r'<\1 style="text-align: left;">', body)
            body = re.sub('(<t[dh] style=")', r"\1vertical-align: top; padding: 0.2em 0.5em; ", body)
            parts.append(body.replace("<table>", f'<table style="{_TABLE_STYLE}">'))
            parts += [f"<p><small>{_html(remark)}</small></p>" for remark in table.remarks]
        if self.legend:
            parts.append(f"<p><small>{'<br>'.join(map(_html, self.legend))}</small></p>")
        if self.notes:
            items = "".join(f"<li>{_html(note)}</li>" for note in self.notes)
            parts.append(f"<p><strong>Notes</strong></p><ul>{items}</ul>")
        # The classes keep MathJax from reading a $ in a word as a formula.
        return '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">' + "\n".join(parts) + "</div>"

    def as_latex(self) -> str:
        """The summary as a LaTeX fragment. It needs no package; non-Latin words need XeLaTeX or LuaLaTeX.

        Returns
        -------
        str

        Examples
        --------
        >>> "tabular" in res.summary(top=100).as_latex()
        True
        """
        parts = []
        for table in self._all_tables():
            parts += [rf"\medskip{{\raggedright\noindent\textbf{{{_latex(table.title)}}}\par}}\nopagebreak\smallskip"]
            for part in table.in_parts(_LATEX_CHARACTERS, padding=1):
                parts += _latex_tabulars(part)
            parts += [rf"{{\footnotesize\raggedright\noindent {_latex(remark)}\par}}" for remark in table.remarks]
        remarks = [rf"\noindent {_latex(line)}\par" for line in [*self.legend, *self.notes]]
        return "\n".join([*parts, r"\medskip{\footnotesize\raggedright", *remarks, "}"]) + "\n"

    def to_docx(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the summary as a Word document, whole or not at all.

        Parameters
        ----------
        path : str or Path
        overwrite : bool
            It replaces a document that it wrote before, unless that was edited. Any other file needs True.

        Examples
        --------
        >>> res.summary(top=100).to_docx(folder / "summary.docx")
        """
        import docx
        from docx.shared import Pt

        document = docx.Document()
        document.core_properties.author = document.core_properties.comments = ""
        style, page = document.styles["Normal"], document.sections[0]
        style.font.name, style.font.size = "Times New Roman", Pt(8)  # the font is narrow, so ten columns fit
        style.paragraph_format.space_after = 0
        page.left_margin = page.right_margin = Pt(72)
        for table in self._all_tables():
            _add_to_word(document, table)
        for line in ["", *self.legend, *self.notes]:
            document.add_paragraph(printable(line))
        with atomic_write(path, ["Word document"], overwrite) as file:
            document.save(file)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.as_text())

    def _all_tables(self) -> list["_Shown"]:
        """The facts, as a table without a header, and then the others."""
        facts = _Shown(self.title, [], [list(map(printable, fact)) for fact in self.facts], [False, False], [])
        return ([facts] if self.facts else []) + self._results()

    def _results(self) -> list["_Shown"]:
        return [_Shown.of(table) for table in (self.whole_texts, *self.tables) if table is not None]


class _Shown(NamedTuple):
    """A table as text. Columns of numbers are set to the right, and the others may be wrapped."""

    title: str
    header: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    remarks: list[str]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "_Shown":
        """The index is shown unless it only numbers the rows."""
        if any(table.index.names) or (len(table) and table.index.dtype.kind not in "iu"):
            table = table.rename_axis([name or "" for name in table.index.names]).reset_index(allow_duplicates=True)
        header = [printable(str(table.attrs.get("headings", {}).get(name, name))) for name in table.columns]
        columns = [_cells(values, str(name)) for name, values in table.items()]
        rows, is_number = list(map(list, zip(*columns, strict=True))), [dtype.kind in "iuf" for dtype in table.dtypes]
        return cls(table.attrs.get("title", ""), header, rows, is_number, table.attrs.get("remarks", []))

    def escaped(self, escape: Callable[[str, int], str]) -> "_Shown":
        """With `escape` applied to each cell and the number of its column."""
        header, *rows = ([escape(cell, i) for i, cell in enumerate(row)] for row in [self.header, *self.rows])
        return self._replace(header=header, rows=rows)

    def laid_out(self, style: str) -> str:
        from tabulate import tabulate

        sides = ["right" if is_number else "left" for is_number in self.is_number]
        return tabulate(self.rows, self.header, style, colalign=sides, disable_numparse=True)

    def in_parts(self, room: int, padding: int, beside_heading: int = 0) -> Iterator["_Shown"]:
        """A wide table in parts that fit the `room`, as R prints one. Each begins with the first column."""
        least = [width + padding for width in self.widths(0, beside_heading)]
        parts = [[0]]
        for column in range(1, len(least)):
            if len(parts[-1]) > 1 and sum(least[i] for i in [*parts[-1], column]) > room:
                parts.append([0])
            parts[-1].append(column)
        for part in parts if self.rows else []:
            header, *rows = ([row[i] for i in part if row] for row in [self.header, *self.rows])
            yield self._replace(header=header, rows=rows, is_number=[self.is_number[i] for i in part])

    def widths(self, room: int, beside_heading: int = 0, narrowest_first: int = _NARROWEST) -> list[int]:
        """In characters. Columns of text give way, the widest first, until all fit in the `room`."""
        headings = [_width(heading) + beside_heading for heading in self.header or [""] * len(self.is_number)]
        widths = [max([heading, *(_width(row[i]) for row in self.rows)]) for i, heading in enumerate(headings)]
        narrowest = [narrowest_first, *(max(_NARROWEST, min(heading, _LONG_WORD)) for heading in headings[1:])]
        while sum(widths) > room:
            flexible = [i for i, width in enumerate(widths) if width > narrowest[i] and not self.is_number[i]]
            if not flexible:
                break
            widths[max(flexible, key=widths.__getitem__)] -= 1
        return widths


def p_value_text(value: float) -> str:
    return "<2e-16" if value < 2e-16 else f"{value:.0e}" if value < 1e-3 else f"{value:.3f}"


def _cells(values: pd.Series, column: str) -> list[str]:
    """Tiny numbers keep their digits only if the column has no others."""
    is_tiny = values.dtype.kind == "f" and not (values.abs() >= 0.001).any()
    return [printable(_cell(value, column, is_tiny)) for value in values.tolist()]


def _cell(value: Any, column: str, is_tiny: bool) -> str:
    """A value, rounded as suits its column."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value.date() if isinstance(value, pd.Timestamp) and value == value.normalize() else value)
    if column.endswith(("p_value", "p_adjusted")):
        return p_value_text(value)
    if column.startswith("change") or column == "statistic":
        return f"{value:z.2f}"
    if column in ("n", "df", "nobs", "percentile") or column.startswith("n_"):
        return f"{value:,.0f}"
    return str(value) if isinstance(value, int) else f"{value:.2g}" if is_tiny and value else f"{value:z.3f}"


def printable(text: str) -> str:
    """The text with control characters escaped, which would otherwise break a table or steer a terminal."""
    unfit = (c in "\ufffe\uffff" or unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in text)
    return "".join(repr(c)[1:-1] if escaped else c for c, escaped in zip(text, unfit, strict=True))


def _wrap(text: str, prefix: str = "") -> str:
    """The text broken into lines, the first after `prefix` and the others indented as far."""
    wrapper = textwrap.TextWrapper(_WIDTH, prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _width(text: str) -> int:
    """The columns that the text takes in a terminal, where a wide character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _text_table(table: _Shown) -> str:
    widths = table.widths(_WIDTH - 2 * (len(table.header) - 1), beside_heading=2)  # tabulate adds that

    def wrapped(cell: str, column: int) -> str:
        widest = max(map(_width, cell), default=1)  # so that a line of wide characters fits too
        fits = _width(cell) <= widths[column]
        return cell if fits else textwrap.fill(cell, widths[column] // widest, break_on_hyphens=False)

    return table._replace(rows=table.escaped(wrapped).rows).laid_out("plain")


def _html(text: str) -> str:
    # Each $ in an element of its own, for renderers that ignore MathJax's classes.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _latex(text: str, longest: int = _LONG_WORD) -> str:
    """The text with its special characters escaped. A word of more than `longest` characters may be broken anywhere."""
    words = ([_LATEX.get(character, character) for character in word] for word in printable(text).split(" "))
    return " ".join(r"\allowbreak{}".join(word) if len(word) > longest else "".join(word) for word in words)


def _latex_tabulars(table: _Shown) -> Iterator[str]:
    """Tabulars that fit the page: several, if the table is long."""
    widths = table.widths(_LATEX_CHARACTERS - len(table.is_number), narrowest_first=_LONG_WORD)

    def cell(text: str, column: int) -> str:
        if table.is_number[column]:
            return re.sub("^-", "$-$", _latex(text))
        if _width(text) <= min(widths[column], _LONG_WORD):
            return _latex(text)
        # LaTeX hyphenates only words of plain letters, so others need places to break.
        words = [
            _latex(word, _LONG_WORD if _PLAIN_WORD.fullmatch(word) else widths[column]) for word in text.split(" ")
        ]
        box = rf"\parbox[t]{{{widths[column] / _LATEX_CHARACTERS:.3f}\linewidth}}"
        return rf"{box}{{\raggedright\hspace{{0pt}}{' '.join(words)}\strut}}"

    for first in range(0, len(table.rows), _LATEX_ROWS):
        tabular = table._replace(rows=table.rows[first : first + _LATEX_ROWS]).escaped(cell).laid_out("latex_raw")
        yield r"{\scriptsize\setlength{\tabcolsep}{2pt}\noindent" + re.sub(" +", " ", tabular) + r"\par}\smallskip"


def _add_to_word(document: Any, table: _Shown) -> None:
    """Every string goes in as the text of a run, so none is read as markup or a field."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Pt

    heading = document.add_paragraph()
    title = heading.add_run(printable(table.title))
    title.bold, title.font.size = True, Pt(11)
    heading.paragraph_format.keep_with_next, heading.paragraph_format.space_before = True, Pt(10)
    for number, part in enumerate(table.in_parts(_WORD_CHARACTERS, _WORD_PADDING)):
        if number:
            document.add_paragraph()  # or Word would join the two tables
        n_columns, page = len(part.is_number), document.sections[0]
        widths = [width + _WORD_PADDING for width in part.widths(_WORD_CHARACTERS - _WORD_PADDING * n_columns)]
        grid = document.add_table(0, n_columns, style="Light Shading" if part.header else None)
        grid.autofit = False
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = (page.page_width - page.left_margin - page.right_margin) * width // sum(widths)
        for row in filter(None, [part.header, *part.rows]):
            for cell, text, is_number in zip(grid.add_row().cells, row, part.is_number, strict=True):
                cell.text = text
                cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else WD_ALIGN_PARAGRAPH.LEFT
    for remark in table.remarks:
        document.add_paragraph(printable(remark))
