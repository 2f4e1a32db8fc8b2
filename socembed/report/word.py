"""A report as a Word document. Every string goes in as the text of a run, so none is read as markup or a field."""

from typing import Any

from socembed._compute.files import PathLike, atomic_write

_FONT, _SMALL_POINTS, _MARGIN_POINTS = "Times New Roman", 8, 72  # the font is narrow, so ten columns fit


class WordReport:
    """Collects paragraphs and tables. It takes text without control characters, which Word's format forbids."""

    def __init__(self, title: str) -> None:
        import docx

        self._document = docx.Document()
        self._document.core_properties.author = self._document.core_properties.comments = ""
        self._document.styles["Normal"].font.name = _FONT
        page = self._document.sections[0]
        page.left_margin = page.right_margin = _points(_MARGIN_POINTS)
        self.heading(title)

    def heading(self, text: str) -> None:
        paragraph = self._document.add_paragraph()
        paragraph.add_run(text).bold = True
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = _points(10)

    def note(self, text: str) -> None:
        self._write(self._document.add_paragraph(), text)

    def table(self, rows: list[list[str]], align: str, widths: list[int], has_header: bool) -> None:
        """`align` has an "r" for each column that is set to the right. The page is shared out by the `widths`."""
        from docx.enum.text import WD_ALIGN_PARAGRAPH

        page = self._document.sections[0]
        whole, left, right = (int(length or 0) for length in (page.page_width, page.left_margin, page.right_margin))
        unit = (whole - left - right) / sum(widths)
        table = self._document.add_table(0, len(align), style="Light Shading" if has_header else None)
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = int(unit * width)
        for row in rows:
            for cell, text, letter in zip(table.add_row().cells, row, align, strict=True):
                self._write(cell.paragraphs[0], text)
                cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if letter == "r" else WD_ALIGN_PARAGRAPH.LEFT

    def save(self, path: PathLike, overwrite: bool) -> None:
        with atomic_write(path, ["Word document"], overwrite) as file:
            self._document.save(file)

    @staticmethod
    def _write(paragraph: Any, text: str) -> None:
        paragraph.add_run(text).font.size = _points(_SMALL_POINTS)
        paragraph.paragraph_format.space_after = 0


def _points(size: int) -> Any:
    from docx.shared import Pt

    return Pt(size)
