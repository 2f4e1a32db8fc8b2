"""Get the text of a Word or PDF document."""

from pathlib import Path

from socembed.read.libraries import from_extra, read_as

_REMEDY = "If it has a password, save it without one. Or else take it out of the folder."
_NOT_BODY = "not(ancestor::w:txbxContent or ancestor::w:moveFrom)"


def word_text(path: Path, name: str) -> str:
    """The paragraphs of the body and its tables, with tracked changes accepted."""
    import docx

    with read_as("a Word document", name, _REMEDY), open(path, "rb") as file:
        body = docx.Document(file).element.body
        for page_or_column in body.xpath(".//w:br[@w:type]"):
            page_or_column.attrib.clear()  # now a line break, the only kind that python-docx gives a character
        # `paragraphs` would leave out tables, and `Paragraph.text` tracked insertions and form fields.
        paragraphs = body.xpath(f".//w:p[{_NOT_BODY}]")
        return "\n".join("".join(run.text for run in own.xpath(f".//w:r[{_NOT_BODY}]")) for own in paragraphs)


def pdf_text(path: Path, name: str) -> tuple[str, int]:
    """The text, and the number of pages that have an image and no text, as a scan does."""
    pypdf = from_extra("pypdf", name)
    with read_as("a PDF", name, _REMEDY):
        pages = pypdf.PdfReader(path).pages
        texts = [page.extract_text().strip() for page in pages]
        scanned = sum(not text and len(page.images) > 0 for text, page in zip(texts, pages, strict=True))
    return "\n".join(filter(None, texts)), scanned
