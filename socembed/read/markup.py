"""Documents with markup: the text of a Word file; and formats that would pass for plain, with how to convert each."""

import re
from pathlib import Path

from socembed.errors import InputError
from socembed.read.opening import read_as

XML = (
    "Take the texts out with Python's XML library. For TEI's speeches:\n"
    "    from xml.etree import ElementTree\n"
    "    speeches = ElementTree.parse(path).iterfind('.//{*}u')\n"
    "    data = pd.DataFrame({**u.attrib, 'text': ' '.join(u.itertext())} for u in speeches)"
)
CONLLU = (
    "Read it with the package conllu:\n"
    "    sentences = conllu.parse(Path(path).read_text('utf-8'))\n"
    "    data = pd.DataFrame({**s.metadata, 'text': [word['form'] for word in s]} for s in sentences)"
)
NEXIS = (
    "Split it with R's package LexisNexisTools, and read the file that this writes:\n"
    "    articles <- LexisNexisTools::lnt_read(path)\n"
    "    saveRDS(LexisNexisTools::lnt_convert(articles, to = 'data.frame'), 'articles.rds')"
)
_XML = re.compile(r"\s*(<\?xml|<TEI|<teiCorpus|<(?!html)(\w+)[^<>]*>\s*<\w.*</\2>\s*$)", re.DOTALL)
_CONLLU = re.compile(r"(\s*#.*\n)*\s*1(-\d+)?(\t[^\t\n]+){9}\n\d.*\t_(\t|\n)")
_ARTICLE_ENDS = re.compile(
    r"^\s*(End of Document|(Do[ck]ument )?\d+ (of|von|de) \d+( DOCUMENTS)|Dokument \d+ von \d+)\s*$", re.MULTILINE
)
IF_LOCKED = "If it has a password, save it without one. Or else take it out of the folder."
_NOT_BODY = "not(ancestor::w:txbxContent or ancestor::w:moveFrom)"


def word_text(path: Path, name: str) -> str:
    """The paragraphs of the body and its tables, with tracked changes accepted."""
    import docx

    with read_as("a Word document", name, IF_LOCKED), open(path, "rb") as file:
        body = docx.Document(file).element.body
        for page_or_column in body.xpath(".//w:br[@w:type]"):
            page_or_column.attrib.clear()  # now a line break, the only kind that python-docx gives a character
        # `paragraphs` would leave out tables, and `Paragraph.text` tracked insertions and form fields.
        paragraphs = (paragraph.xpath(f".//w:r[{_NOT_BODY}]") for paragraph in body.xpath(f".//w:p[{_NOT_BODY}]"))
        return "\n".join("".join(run.text for run in runs) for runs in paragraphs)


def check_is_plain(text: str, name: str, as_table: bool = False) -> None:
    """Refuse a file that begins with this `text`, if it is of such a format. A table may hold whole articles."""
    if _XML.match(text):
        raise InputError(f"{name!r} is XML, whose tags would count as text. {XML}")
    if _CONLLU.match(text):
        raise InputError(f"{name!r} is CoNLL-U, which has a row for each word. {CONLLU}")
    if not as_table and len(_ARTICLE_ENDS.findall(text)) > 1:
        raise InputError(f"{name!r} is a Nexis export of several articles, which would count as one. {NEXIS}")
