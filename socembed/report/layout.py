"""Lay tables out as text, HTML, LaTeX, Word and Excel. Strings are plain text until then."""

import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from socembed._compute.files import PathLike, atomic_write
from socembed.errors import from_extra
from socembed.report.cells import LONG_WORD, Shown, printable, width_of, without_advice

_WIDTH = 100
_WORD_SIZES, _WORD_PADDING = {10: 92, 8: 115}, 3  # by a font's points, the characters to a line; to a cell's margins
_LATEX_SIZES, _LATEX_LINES = {"small": 68, "scriptsize": 84}, 30  # the same in an article; the lines of a tabular
_FOR_METHODS = ("Tokens", "Vocabulary", "Term", "Method", "Convergence", "Test")  # and not for a table's note
_PLAIN_WORD = re.compile("[A-Za-z]+,?")
_LATEX = {character: "\\" + character for character in "&%$#_{}"}
_LATEX |= {character: f"{{{character}}}" for character in "[]*"}  # else read as arguments of a line break
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
_LATEX |= {"\u221e": r"$\infty$"}


@dataclass(frozen=True, repr=False)
class Summary:
    """Facts, tables and notes. It prints as text, and shows as HTML in Jupyter. Its exports are laid out for a journal.

    Attributes
    ----------
    title : str
    facts : list of (str, str)
    tables : list of Table
    legend, notes : list of str
    advice : list of str
        What to call next, which only the screen shows.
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
    advice: list[str] = field(default_factory=list)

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
        for table in map(Shown.plain, self._results):
            body = "\n\n".join(map(_text_table, table.in_parts(_WIDTH, padding=2))).splitlines()
            lines += ["", _wrap(table.title), *body, *map(_wrap, table.remarks)]
        if self.legend:
            lines += ["---", *map(_wrap, self.legend + self.advice)]
        if self.notes:
            lines += ["", "Notes:", *(_wrap(note, "- ") for note in self.notes)]
        return "\n".join(lines).strip("\n")

    def as_html(self) -> str:
        """The tables as an HTML fragment, with the facts and notes beneath. It sets no colours.

        Returns
        -------
        str

        Examples
        --------
        >>> res.summary(top=100).as_html().count("<table")
        2
        """
        return render("tables.html", tables=self._for_journal())

    def as_latex(self) -> str:
        """The same as a LaTeX fragment. It needs no package; non-Latin words need XeLaTeX or LuaLaTeX.

        Returns
        -------
        str

        Examples
        --------
        >>> "tabular" in res.summary(top=100).as_latex()
        True
        """
        return "\n".join(line for table in self._for_journal() for line in _latex_table(table)) + "\n"

    def to_docx(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the same as a Word document, whole or not at all.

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
        style.font.name, style.font.size = "Times New Roman", Pt(9)
        style.paragraph_format.space_after = 0
        page.left_margin = page.right_margin = Pt(72)
        for table in self._for_journal():
            _add_to_word(document, table)
        with atomic_write(path, ["Word document"], overwrite) as file:
            document.save(file)

    def to_excel(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the same as a workbook, with a sheet for each table. It needs the extra `files`.

        Parameters
        ----------
        path : str or Path
        overwrite : bool
            As in `to_docx`.

        Examples
        --------
        >>> res.summary(top=100).to_excel(folder / "summary.xlsx")
        """
        book = from_extra("openpyxl", "files", "Writing for Excel").Workbook()
        for number, table in enumerate(self._for_journal()):
            _add_to_sheet(book.create_sheet() if number else book.active, table)
        with atomic_write(path, ["workbook"], overwrite) as file:
            book.save(file)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        tables = [Shown.for_journal(table) for table in self._results]
        tables = [
            table._replace(remarks=[*table.remarks, *source.attrs.get("advice", [])])
            for table, source in zip(tables, self._results, strict=True)
        ]
        return render("tables.html", summary=self, tables=tables)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.as_text())

    @property
    def _results(self) -> list[pd.DataFrame]:
        return [table for table in (self.whole_texts, *self.tables) if table is not None]

    def _for_journal(self) -> list[Shown]:
        """What holds for all tables stands beneath the last."""
        *tables, last = map(Shown.for_journal, self._results or [pd.DataFrame()])
        chief = [fact for fact in self.facts if fact[0] not in _FOR_METHODS or not self.tables]
        facts = " ".join(f"{name}: {without_advice(value)}." for name, value in chief)
        general = [" ".join(self.legend), facts, " ".join(filter(None, map(without_advice, self.notes)))]
        return [*tables, last._replace(title=last.title or self.title, remarks=[*last.remarks, *filter(None, general)])]


@cache
def _templates() -> jinja2.Environment:
    def as_text(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    loader = jinja2.PackageLoader("socembed.report")
    return jinja2.Environment(loader=loader, autoescape=True, finalize=as_text, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: Any) -> str:
    """A template's HTML, in which every string is escaped."""
    return _templates().get_template(template).render(values)


def _wrap(text: str, prefix: str = "") -> str:
    """The text broken into lines, the first after `prefix` and the others indented as far."""
    wrapper = textwrap.TextWrapper(_WIDTH, prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _text_table(table: Shown) -> str:
    widths, lines = table.widths(_WIDTH - 2 * (len(table.header) - 1)), []

    def wrapped(cell: str, width: int) -> list[str]:
        widest = max(map(width_of, cell), default=1)  # so that a line of wide characters fits too
        return [cell] if width_of(cell) <= width else textwrap.wrap(cell, width // widest, break_on_hyphens=False)

    def padded(text: str, width: int, is_number: bool) -> str:
        space = " " * (width - width_of(text))
        return space + text if is_number else text + space

    for row in [table.header, *table.rows]:
        for line in itertools.zip_longest(*map(wrapped, row, widths), fillvalue=""):
            lines.append("  ".join(map(padded, line, widths, table.is_number)).rstrip())
    return "\n".join(lines)


def _size(table: Shown, sizes: dict[Any, int], padding: int) -> tuple[Any, int]:
    """The larger font, with its characters to a line, if the table needs few breaks in it; or else the smaller."""
    large, small = sizes.items()
    return large if sum(min(width, 25) + padding for width in table.widths(10**6)) <= large[1] else small


def _latex(text: str, longest: int = LONG_WORD) -> str:
    """The text with its special characters escaped. A word of more than `longest` characters may be broken anywhere."""
    words = ([_LATEX.get(character, character) for character in word] for word in printable(text).split(" "))
    return " ".join(r"\allowbreak{}".join(word) if len(word) > longest else "".join(word) for word in words)


def _latex_prose(text: str) -> str:
    return re.sub(r"(?<![^ (])'(?=[^ '][^']*')", "`", _latex(text))  # an opening quote mark


def _latex_table(table: Shown) -> Iterator[str]:
    """A float with a caption. A table that is too long for a page stands in the text, in several tabulars."""
    size, room = _size(table, _LATEX_SIZES, 1)
    tabulars = [tabular for part in table.in_parts(room, 1) for tabular in _latex_tabulars(part, room)]
    floats = len(tabulars) == 1
    yield r"\begin{table}[htbp]" if floats else r"\begingroup\medskip"
    if table.title:
        yield (
            rf"\caption{{{_latex_prose(table.title)}}}"
            if floats
            else rf"\noindent\textbf{{{_latex_prose(table.title)}}}\par"
        )
    yield rf"\smallskip\{size}\setlength{{\tabcolsep}}{{2.5pt}}\renewcommand{{\arraystretch}}{{1.15}}"
    yield from (rf"{{\centering {tabular}\par}}\smallskip" for tabular in tabulars)
    yield from (rf"{{\scriptsize\raggedright\noindent {_latex_prose(remark)}\par}}" for remark in table.remarks)
    yield r"\end{table}" if floats else r"\endgroup"


def _latex_tabulars(table: Shown, room: int) -> Iterator[str]:
    widths = table.widths(room - len(table.header))

    def cell(text: str, column: int) -> str:
        if table.is_number[column]:
            return re.sub(r"-(?=[\d$])", "$-$", _latex(text, len(text)))
        if width_of(text) <= min(widths[column], LONG_WORD):
            return _latex(text)
        # LaTeX hyphenates only words of plain letters, so others need places to break.
        words = [_latex(word, LONG_WORD if _PLAIN_WORD.fullmatch(word) else widths[column]) for word in text.split(" ")]
        box = rf"\parbox[t]{{{widths[column] / room:.3f}\linewidth}}"
        return rf"{box}{{\raggedright\hspace{{0pt}}{' '.join(words)}\strut}}"

    escaped, sides = table.escaped(cell), "".join("r" if is_number else "l" for is_number in table.is_number)
    header, *rows = (" & ".join(row) + r" \\" for row in [escaped.header, *escaped.rows])
    lines = [max(-(-width_of(text) // width) for text, width in zip(row, widths, strict=True)) for row in table.rows]
    pages = [total // _LATEX_LINES for total in itertools.accumulate(lines)]
    for _, page in itertools.groupby(zip(pages, rows, strict=True), lambda pair: pair[0]):
        body = [r"\hline", header, r"\hline", *(row for _, row in page), r"\hline"]
        yield "\n".join([rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}"])


def _add_to_word(document: Any, table: Shown) -> None:
    """Every string goes in as the text of a run, so none is read as markup or a field."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Pt

    heading = document.add_paragraph()
    title = heading.add_run(printable(table.title))
    title.bold, title.font.size = True, Pt(11)
    heading.paragraph_format.keep_with_next = True
    heading.paragraph_format.space_before, heading.paragraph_format.space_after = Pt(14), Pt(5)
    (size, room), page = _size(table, _WORD_SIZES, _WORD_PADDING), document.sections[0]
    for part in table.in_parts(room, _WORD_PADDING):
        widths = [width + _WORD_PADDING for width in part.widths(room - _WORD_PADDING * len(part.header))]
        grid = document.add_table(0, len(widths))
        grid.autofit = False
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = (page.page_width - page.left_margin - page.right_margin) * width // sum(widths)
        for number, texts in enumerate([part.header, *part.rows]):
            row, rules = grid.add_row(), ["top", "bottom"] if number == 0 else ["bottom"] * (number == len(part.rows))
            for flag in ["cantSplit", "tblHeader"][: 2 if number == 0 else 1]:  # a header is repeated on each page
                row._tr.get_or_add_trPr().append(parse_xml(f"<w:{flag} {nsdecls('w')}/>"))
            borders = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in rules)
            for cell, text, is_number in zip(row.cells, texts, part.is_number, strict=True):
                cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{borders}</w:tcBorders>"))
                paragraph = cell.paragraphs[0]
                paragraph.add_run(text).font.size = Pt(size)
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else WD_ALIGN_PARAGRAPH.LEFT
                paragraph.paragraph_format.space_before = Pt(2)
        document.add_paragraph().paragraph_format.line_spacing = Pt(4)  # or Word would join two tables
    for remark in table.remarks:
        document.add_paragraph(printable(remark))


def _add_to_sheet(sheet: Any, table: Shown) -> None:
    """Every cell is text as it is shown, so none runs as a formula."""
    from openpyxl.styles import Alignment, Border, Font, Side

    last, rule = len(table.rows) + 1, Side("thin")
    for number, texts in enumerate([[table.title], table.header, *table.rows, *([remark] for remark in table.remarks)]):
        for column, text in enumerate(texts):
            cell = sheet.cell(number + 1, column + 1, printable(text))
            cell.data_type, cell.font = "s", Font(bold=number <= 1)
            if 1 <= number <= last:
                side = "right" if table.is_number[column] else "left"
                cell.alignment = Alignment(horizontal=side, vertical="top", wrap_text=True)
                cell.border = Border(top=rule if number == 1 else None, bottom=rule if number in (1, last) else None)
    for column, width in enumerate(table.widths(_WIDTH)):
        sheet.column_dimensions[sheet.cell(2, column + 1).column_letter].width = width + 3
