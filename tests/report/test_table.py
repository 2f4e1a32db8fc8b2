"""Any result goes to text, HTML, LaTeX and Word with the same cells, in which users' text stays text."""

import io

import docx
import pandas as pd

import socembed as se

TABLE = se.Table({"word": ["<b>&x", "50%_$"], "n": [1200, 7], "change": [0.5049, None], "p_value": [1e-30, 0.04321]})
CELLS = [["<b>&x", "1,200", "0.50", "<2e-16"], ["50%_$", "7", "", "0.043"]]


def test_text_and_word_have_the_rounded_cells(tmp_path):
    lines = TABLE.as_text("Words").splitlines()
    assert [line.split() for line in lines] == [["Words"], list(TABLE), *(list(filter(None, row)) for row in CELLS)]
    TABLE.to_docx(tmp_path / "table.docx", title="Words")
    document = docx.Document(tmp_path / "table.docx")
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [list(TABLE), *CELLS]
    assert document.paragraphs[0].text == "Words"


def test_html_and_latex_escape_them():
    assert "&lt;b&gt;&amp;x" in TABLE.as_html()
    assert "<b>" not in TABLE.as_html("<b>")
    for cell in (r"\textless{}b\textgreater{}\&x", r"50\%\_\$", "1,200", r"p\_value"):
        assert cell in TABLE.as_latex()


def test_what_pandas_makes_of_a_table_is_one_and_a_named_index_shows():
    part = TABLE.query("n > 10").set_index("word")[["n"]]
    assert isinstance(part, se.Table)
    assert part.as_text().split() == ["word", "n", "<b>&x", "1,200"]
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(TABLE.to_csv(index=False))), pd.DataFrame(TABLE))


def test_a_wide_table_is_cut_into_parts_that_fit_and_each_names_the_words(fitted, tmp_path):
    table = fitted.drift("group", words=["cell", "ship"])
    lines = table.as_text().splitlines()
    headers = [line.split() for line in lines if line.startswith("word")]
    assert max(map(len, lines)) <= 100
    assert [name for header in headers for name in header[1:]] == list(table)[1:]
    assert sum(line.startswith("cell") for line in lines) == len(headers) > 1
    assert table.as_latex().count("cell") > 1
    table.to_docx(tmp_path / "table.docx")
    parts = docx.Document(tmp_path / "table.docx").tables
    assert [cell.text for part in parts for cell in part.rows[0].cells[1:]] == list(table)[1:]
    assert len(parts) > 1
