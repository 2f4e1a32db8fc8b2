"""A report's content, and its rendering as text, HTML and LaTeX. Strings are plain text until then."""

import html
import textwrap
import unicodedata
from dataclasses import dataclass
from typing import Any

_WIDTH = 100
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
    """`align` has an "l" or an "r" per column."""

    title: str
    header: list[str]
    align: str
    rows: list[list[str]]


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
        indent = max(len(name) for name, _ in self.facts) + 2
        lines = [self.title, "=" * len(self.title)]
        lines += [_wrap(value, f"{name}:".ljust(indent)) for name, value in self.facts]
        for table in self.tables:
            lines += ["", _wrap(table.title), *_text_table(table)]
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
        if self.legend:
            parts.append(f"<p><small>{'<br>'.join(map(_html, self.legend))}</small></p>")
        if self.notes:
            items = "".join(f"<li>{_html(note)}</li>" for note in self.notes)
            parts.append(f"<p><strong>Notes</strong></p><ul>{items}</ul>")
        # The classes keep MathJax from reading a $ in a word as a formula.
        return '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">' + "\n".join(parts) + "</div>"

    def as_latex(self) -> str:
        """The summary as a LaTeX fragment. It needs no package; non-Latin words need XeLaTeX or LuaLaTeX."""
        facts = [f"{_latex(name)} & {_latex(value)} \\\\" for name, value in self.facts]
        parts = [rf"\noindent\textbf{{{_latex(self.title)}}}\par\smallskip"]
        parts += [r"{\small\noindent\begin{tabular}{@{}lp{0.75\linewidth}@{}}", *facts, r"\end{tabular}\par}"]
        for table in self.tables:
            parts += [rf"\medskip\noindent\textbf{{{_latex(table.title)}}}\par\nopagebreak\smallskip"]
            parts += _latex_table(table)
        remarks = [rf"\noindent {_latex(line)}\par" for line in [*self.legend, *self.notes]]
        return "\n".join([*parts, r"\medskip{\footnotesize", *remarks, "}"]) + "\n"

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.as_text())


_TABLE_STYLE = 'style="margin-left:0;table-layout:auto;font-variant-numeric:tabular-nums"'


def printable(text: str) -> str:
    """The text with control characters escaped, which would otherwise break a table or steer a terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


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
    widths = [max(map(_display_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, width: int, align: str) -> str:
        spaces = " " * (width - _display_width(cell))
        return cell + spaces if align == "l" else spaces + cell

    return ["  ".join(map(pad, row, widths, table.align)).rstrip() for row in rows]


def _html(text: str) -> str:
    # Each $ in an element of its own, for renderers that ignore MathJax's classes.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _html_cell(tag: str, text: str, align: str) -> str:
    return f'<{tag} style="text-align:{"left" if align == "l" else "right"}">{_html(text)}</{tag}>'


def _html_table(table: Table) -> str:
    """The table as HTML; '' if it has no rows."""
    if not table.rows:
        return ""

    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(_html_cell(tag, c, a) for c, a in zip(cells, table.align, strict=True))}</tr>"

    body = "".join(line("td", row) for row in table.rows)
    return f"<table {_TABLE_STYLE}><thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table>"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def _latex_table(table: Table) -> list[str]:
    """The lines of a LaTeX tabular; none if the table has no rows."""
    if not table.rows:
        return []

    def line(cells: list[str]) -> str:
        # Only numbers are right-aligned, so a hyphen that begins one is a minus sign.
        escaped = (
            "$-$" + _latex(cell[1:]) if align == "r" and cell.startswith("-") else _latex(cell)
            for cell, align in zip(cells, table.align, strict=True)
        )
        return " & ".join(escaped) + r" \\"

    opening = rf"{{\footnotesize\setlength{{\tabcolsep}}{{4pt}}\noindent\begin{{tabular}}{{{table.align}}}"
    return [opening, r"\hline", line(table.header), r"\hline", *map(line, table.rows), r"\hline", r"\end{tabular}\par}"]
