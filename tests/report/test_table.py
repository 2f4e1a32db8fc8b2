"""Any result goes to text, HTML, LaTeX and Word with the same cells, in which users' text stays text."""

import io
import re

import docx
import openpyxl
import pandas as pd
import pytest

import socembed as se
from socembed.report.cells import without_advice

TABLE = se.Table({"word": ["<b>&x", "50%_$"], "n": [1200, 7], "change": [0.5049, None], "p_value": [1e-30, 0.04321]})


def test_a_p_value_that_was_rounded_to_zero_claims_no_more_than_is_known():
    table = se.Table({"estimate": [0.123, 291.0], "p_value": [0.004, 0.034]}).round(2)
    assert table["p_value"].tolist() == [0, 0.03]
    for shown in (repr(table), table._repr_html_(), table.as_text(), table.as_html(), table[["p_value"]].as_latex()):
        assert ".01" in shown
        assert "001" not in shown
        assert "2e-16" not in shown
    assert "291.000" not in repr(table)


def test_a_terminal_gets_every_column_and_a_quotation_has_no_escapes():
    table = se.Table({"row": [1], "text": ["jobs\nand crime " * 9], "estimate": [0.25], "note": ["a long note " * 5]})
    with pd.option_context("display.max_columns", 0):
        assert "0.25" in repr(table)
    assert "jobs and crime" in table.as_html()


def test_text_and_word_have_the_rounded_cells(tmp_path):
    lines = TABLE.as_text("Words").splitlines()
    assert [line.split() for line in lines[1:]] == [
        list(TABLE),
        ["<b>&x", "1,200", "0.50", "<2e-16"],
        ["50%_$", "7", "0.043"],
    ]
    TABLE.to_docx(tmp_path / "table.docx", title="Words")
    document = docx.Document(tmp_path / "table.docx")
    cells = [["Word", "n", "Change", "p"], ["<b>&x", "1,200", "0.50", "<.001"], ["50%_$", "7", "", ".043"]]
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == cells
    assert lines[0] == document.paragraphs[0].text == "Words"


def test_a_result_goes_to_a_journal_with_a_title_intervals_and_notes_but_no_advice(fitted, tmp_path):
    table = fitted.gap("cell", "group", by="cut(year, c(1899, 1900, 1950, 2000))", conf_level=0.9)
    table.loc[0, "note"] = "too few uses: pool levels with cut()"
    assert table["note"][0] in table._repr_html_()
    table.to_docx(tmp_path / "gap.docx")
    table.to_excel(tmp_path / "gap.xlsx", title="=1+1")
    document, sheet = docx.Document(tmp_path / "gap.docx"), openpyxl.load_workbook(tmp_path / "gap.xlsx").active
    in_word = "\n".join(document.element.xpath("//w:t/text()"))
    in_excel = "\n".join(cell.value or "" for row in sheet for cell in row)
    assert (sheet["A1"].value, sheet["A1"].data_type) == ("=1+1", "s")
    assert document.paragraphs[0].text == "The gap by group in the use of 'cell'"
    for text in (in_word, in_excel, table.as_html(), re.sub(r"[{}\\]", "", table.as_latex())):
        assert "[{conf_low:.2f}, {conf_high:.2f}]".format(**table.iloc[2]) in text
        assert all(part in text for part in ("90% CI", "(a) Too few uses", "Held fixed: era", "First group: a"))
        assert "cut(" not in text


@pytest.mark.parametrize(
    ("note", "kept"),
    [
        ("Left out: 3 tokens. To use them, pass duplicates='keep'.", "Left out: 3 tokens."),
        (
            "too few uses (2 in one group; it needs 5): pool levels with cut()",
            "too few uses (2 in one group; it needs 5)",
        ),
        ("Poor overlap: the other terms explain over 80% of ns(year, df=4).", None),
        (
            "rows count as independent; if one author wrote several rows, add a column of authors",
            "rows count as independent",
        ),
    ],
)
def test_advice_is_taken_out_of_a_note(note, kept):
    assert without_advice(note) == (kept or note)


def test_the_screen_has_the_summarys_numbers_and_whole_notes(fitted):
    table = fitted.drift("group", words=["cell", "ship"]).assign(note="a long note " * 20)
    for shown in (repr(table), table._repr_html_().replace("&lt;", "<")):
        assert all(part in shown for part in ("change_low", "<.001", table["note"][0].strip(), "Further columns: n_c"))
    assert "Further" not in repr(table[["word", "estimate"]])


def test_html_and_latex_escape_them():
    assert "&lt;b&gt;&amp;x" in TABLE.as_html()
    assert "<b>" not in TABLE.as_html("<b>")
    for cell in (r"\textless{}b\textgreater{}\&x", r"50\%\_\$", "1,200"):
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
    fitted.vectors().head(2).round(1).join(fitted.vectors(), rsuffix="_again").to_docx(tmp_path / "table.docx")
    headers = [[cell.text for cell in part.rows[0].cells] for part in docx.Document(tmp_path / "table.docx").tables]
    assert sum(len(header) - 1 for header in headers) == 16
    assert [header[0] for header in headers] == ["Word", "Word"]
