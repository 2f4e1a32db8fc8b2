"""A report's content, and its rendering as text, HTML and LaTeX. Strings are plain text until then."""

import html
import itertools
import re
import textwrap
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from socembed._compute.files import PathLike
from socembed.report.word import WordReport

_WIDTH, _NARROWEST = 100, 8
_WORD_CHARACTERS, _WORD_PADDING = 108, 4  # to a line of a Word table; of them, to a cell's margins
_LATEX_CHARACTERS, _LATEX_ROWS, _LONG_WORD = 86, 15, 20  # to a line of an article; to a tabular; to a word left whole
_PLAIN_WORD = re.compile("[A-Za-z]+,?")
_LATEX = {character: "\\" + character for character in "&%$#_{}"}
_LATEX |= {character: f"{{{character}}}" for character in "[]*"}  # else read as arguments of a line break
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}


@dataclass(frozen=True)
class Table:
    """`align` has a letter per column: "l" for left, "r" for right, or "w" for text that may be wrapped.

    `remarks` stand under the table.
    """

    title: str
    header: list[str]
    align: str
    rows: list[list[str]]
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Summary:
    """Model facts, a drift table per term, and notes. Prints as text, and shows as HTML in Jupyter."""

    title: str
    facts: list[tuple[str, str]]
    tables: list[Table]
    legend: list[str]
    notes: list[str]

    def as_text(self) -> str:
        """The summary as aligned plain text."""
        indent = min(max(len(name) for name, _ in self.facts) + 2, _WIDTH // 2)
        lines = [self.title, "=" * len(self.title)]
        lines += [_wrap(value, printable(f"{name}: ").ljust(indent)) for name, value in self.facts]
        for table in self.tables:
            lines += ["", _wrap(table.title), *_text_table(table), *map(_wrap, table.remarks)]
        if self.legend:
            lines += ["---", *map(_wrap, self.legend)]
        if self.notes:
            lines += ["", "Notes:", *(_wrap(note, "- ") for note in self.notes)]
        return "\n".join(lines)

    def as_html(self) -> str:
        """The summary as HTML. It sets no colours, so it follows the notebook's theme."""
        facts = "".join(
            f"<tr>{_html_cell('th', name, 'l')}{_html_cell('td', value, 'l')}</tr>" for name, value in self.facts
        )
        parts = [f"<p><strong>{_html(self.title)}</strong></p>", f"<table {_TABLE_STYLE}>{facts}</table>"]
        for table in self.tables:
            parts += [f"<p><strong>{_html(table.title)}</strong></p>", _html_table(table)]
            parts += [f"<p><small>{_html(remark)}</small></p>" for remark in table.remarks]
        if self.legend:
            parts.append(f"<p><small>{'<br>'.join(map(_html, self.legend))}</small></p>")
        if self.notes:
            items = "".join(f"<li>{_html(note)}</li>" for note in self.notes)
            parts.append(f"<p><strong>Notes</strong></p><ul>{items}</ul>")
        # The classes keep MathJax from reading a $ in a word as a formula.
        return '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">' + "\n".join(parts) + "</div>"

    def as_latex(self) -> str:
        """The summary as a LaTeX fragment. It needs no package; non-Latin words need XeLaTeX or LuaLaTeX."""
        facts = [rf"{_latex(name)} & \raggedright {_latex(value)} \tabularnewline" for name, value in self.facts]
        parts = [rf"\noindent\textbf{{{_latex(self.title)}}}\par\smallskip"]
        parts += [r"{\small\noindent\begin{tabular}{@{}lp{0.75\linewidth}@{}}", *facts, r"\end{tabular}\par}"]
        for table in self.tables:
            parts += [rf"\medskip{{\raggedright\noindent\textbf{{{_latex(table.title)}}}\par}}\nopagebreak\smallskip"]
            parts += _latex_table(table)
            parts += [rf"{{\footnotesize\raggedright\noindent {_latex(remark)}\par}}" for remark in table.remarks]
        remarks = [rf"\noindent {_latex(line)}\par" for line in [*self.legend, *self.notes]]
        return "\n".join([*parts, r"\medskip{\footnotesize\raggedright", *remarks, "}"]) + "\n"

    def to_docx(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the summary as a Word document, whole or not at all.

        It replaces a document that it wrote before, unless that was edited. Any other file needs `overwrite=True`.
        """
        report = WordReport(printable(self.title))
        report.table([[printable(name), printable(value)] for name, value in self.facts], "ll", [1, 4], False)
        for table in self.tables:
            report.heading(printable(table.title))
            if table.rows:
                rows = [list(map(printable, row)) for row in [table.header, *table.rows]]
                widths = _column_widths(rows, table.align, _WORD_CHARACTERS - _WORD_PADDING * len(table.align))
                report.table(rows, table.align, [width + _WORD_PADDING for width in widths], True)
            for remark in table.remarks:
                report.note(printable(remark))
        for line in ["", *self.legend, *self.notes]:
            report.note(printable(line))
        report.save(path, overwrite)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.as_text())


_TABLE_STYLE = 'style="margin-left:0;table-layout:auto;font-variant-numeric:tabular-nums"'


def printable(text: str) -> str:
    """The text with control characters escaped, which would otherwise break a table or steer a terminal."""
    unfit = (c in "\ufffe\uffff" or unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in text)
    return "".join(repr(c)[1:-1] if escaped else c for c, escaped in zip(text, unfit, strict=True))


def _wrap(text: str, prefix: str = "") -> str:
    """The text broken into lines, the first after `prefix` and the others indented as far."""
    wrapper = textwrap.TextWrapper(_WIDTH, prefix, subsequent_indent=" " * len(prefix), break_on_hyphens=False)
    return wrapper.fill(printable(text))


def _display_width(text: str) -> int:
    """The columns that the text takes in a terminal: none for an accent, two for a wide character."""
    spacing = (character for character in text if unicodedata.category(character) != "Mn")
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _text_table(table: Table) -> list[str]:
    """The table's lines with aligned columns; none if it has no rows."""
    if not table.rows:
        return []
    rows = [[printable(cell) for cell in row] for row in [table.header, *table.rows]]
    widths = _column_widths(rows, table.align, _WIDTH - 2 * (len(table.align) - 1))

    def pad(cell: str, width: int, align: str) -> str:
        spaces = " " * (width - _display_width(cell))
        return spaces + cell if align == "r" else cell + spaces

    lines = (line for row in rows for line in itertools.zip_longest(*map(_cell_lines, row, widths), fillvalue=""))
    return ["  ".join(map(pad, line, widths, table.align)).rstrip() for line in lines]


def _column_widths(rows: list[list[str]], align: str, room: int, narrowest_first: int = _NARROWEST) -> list[int]:
    """In characters. Columns that may be wrapped give way, the widest first, until all fit in the `room`."""
    widths = [max(map(_display_width, column)) for column in zip(*rows, strict=True)]
    narrowest = [narrowest_first] + [_NARROWEST] * (len(widths) - 1)
    while sum(widths) > room:
        flexible = [place for place, letter in enumerate(align) if letter == "w" and widths[place] > narrowest[place]]
        if not flexible:
            break
        widths[max(flexible, key=widths.__getitem__)] -= 1
    return widths


def _cell_lines(cell: str, width: int) -> list[str]:
    if _display_width(cell) <= width:
        return [cell]
    widest = max(map(_display_width, cell))  # so that a line of wide characters fits too
    return textwrap.wrap(cell, width // widest, break_on_hyphens=False)


def _html(text: str) -> str:
    # Each $ in an element of its own, for renderers that ignore MathJax's classes.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _html_cell(tag: str, text: str, align: str) -> str:
    return f'<{tag} style="text-align:{"right" if align == "r" else "left"}">{_html(text)}</{tag}>'


def _html_table(table: Table) -> str:
    """The table as HTML; '' if it has no rows."""
    if not table.rows:
        return ""

    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(_html_cell(tag, c, a) for c, a in zip(cells, table.align, strict=True))}</tr>"

    body = "".join(line("td", row) for row in table.rows)
    return f"<table {_TABLE_STYLE}><thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table>"


def _latex(text: str, longest: int = _LONG_WORD) -> str:
    """The text with its special characters escaped. A word of more than `longest` characters may be broken anywhere."""
    words = ([_LATEX.get(character, character) for character in word] for word in printable(text).split(" "))
    return " ".join(r"\allowbreak{}".join(word) if len(word) > longest else "".join(word) for word in words)


def _latex_wrapped(text: str, width: int) -> str:
    """For a column of this width. LaTeX hyphenates only words of plain letters, so others need places to break."""
    words = [_latex(word, _LONG_WORD if _PLAIN_WORD.fullmatch(word) else width) for word in text.split(" ")]
    return r"\raggedright\hspace{0pt}" + " ".join(words)


def _latex_table(table: Table) -> list[str]:
    """The lines of LaTeX tabulars that fit the page: several, if the table is long; none, if it has no rows."""
    rows, room = [table.header, *table.rows], _LATEX_CHARACTERS - len(table.align)
    widths = _column_widths(rows, table.align, room, narrowest_first=_LONG_WORD)
    columns = [
        rf"p{{{width / _LATEX_CHARACTERS:.3f}\linewidth}}" if align == "w" else align
        for width, align in zip(widths, table.align, strict=True)
    ]

    def cell(text: str, align: str, width: int) -> str:
        if align == "r" and text.startswith("-"):  # only numbers are right-aligned, so this is a minus sign
            return "$-$" + _latex(text[1:])
        return _latex_wrapped(text, width) if align == "w" else _latex(text)

    def line(cells: list[str]) -> str:
        return " & ".join(map(cell, cells, table.align, widths)) + r" \tabularnewline"

    lines = []
    for first in range(0, len(table.rows), _LATEX_ROWS):
        lines += [
            r"{\scriptsize\setlength{\tabcolsep}{2pt}\noindent",
            rf"\begin{{tabular}}{{@{{}}{''.join(columns)}@{{}}}}",
        ]
        lines += [r"\hline", line(table.header), r"\hline", *map(line, table.rows[first : first + _LATEX_ROWS])]
        lines += [r"\hline", r"\end{tabular}\par}\smallskip"]
    return lines
