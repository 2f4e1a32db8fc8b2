"""Other programs' files, folders, zip files and tables in memory. Warnings are errors unless a test expects them."""

import io
import sys
import tracemalloc
import zipfile
from pathlib import Path

import docx
import matplotlib
import pandas as pd
import polars as pl
import pyarrow as pa
import pypdf
import pyreadstat
import pytest
from docx.enum.text import WD_BREAK
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import socembed as se
from socembed.read.sources import as_table

FROM_R = Path(__file__).parent / "from_r"
CODES = pd.DataFrame({"text": list("abcde"), "party": [3, 1, 2, 1, 3], "age": [34, 99, 51, 99, 27]})
LABELS = {"party": {1: "Whig", 2: "Other", 3: "Other"}, "age": {99: "Refused"}}


@pytest.fixture(params=["a.dta", "a.sav"])
def labelled(request, tmp_path):
    def write(table, labels):
        if request.param == "a.dta":
            table.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels, version=118)
        else:
            pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels)
        return tmp_path / request.param

    return write


def test_labels_make_a_factor_unless_most_codes_have_none(labelled):
    path = labelled(CODES, LABELS)
    with pytest.warns(se.SocembedWarning, match="Took 2 rows of 'age' as missing: 99 is 'Refused'"):
        table = se.read_corpus(path)
    assert table["party"].tolist() == ["Other", "Whig", "Other", "Whig", "Other"]
    assert table["party"].cat.categories.tolist() == ["Whig", "Other"]
    assert table["age"].fillna(0).tolist() == [34, 0, 51, 0, 27]
    for missing in ({"age": [99]}, ["Refused"]):
        assert se.read_corpus(path, na_values=missing)["age"].mean() == pytest.approx(112 / 3)
    told = se.read_corpus(path, types={"party": "number", "age": "text"})
    assert told.iloc[1, 1:].tolist() == [1, "Refused"]


def coded(labelled, values, labels):
    return labelled(pd.DataFrame({"text": "a", "x": values}), {"x": labels})


@pytest.mark.parametrize("label", ["Don't know", "DK", "-9. Refused", "No answer", "NA", "Not applicable"])
@pytest.mark.parametrize("types", [{}, {"x": "number"}])
def test_a_code_for_no_answer_is_no_number(labelled, label, types):
    path = coded(labelled, [1, 2, 3, 4, 5, 6, 7, 8], {1: "Left", 7: "Right", 8: label})
    with pytest.warns(se.SocembedWarning, match="Took 1 row of 'x' as missing"):
        assert se.read_corpus(path, types=types)["x"].mean() == 4


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 1, 2, 5, 8, 9, 10], {0: "Declined", 5: "Na metade", 10: "Improved"}),
        ([0, 15, 30, 70, 85, 100], {0: "Cold", 100: "Warm"}),
        ([18, 40, 87, 89], {89: "89 or older"}),
    ],
)
def test_labels_on_a_scale_leave_its_numbers_alone(labelled, values, labels):
    assert se.read_corpus(coded(labelled, values, labels))["x"].tolist() == values


@pytest.mark.parametrize("values", [[1, 2, 3, 9], [0, 1, 2, -1], [18, 50, 95, 99], [1990, 1991, 1995, 0]])
def test_a_labelled_code_off_the_scale_is_refused(labelled, values):
    path = coded(labelled, values, {values[-1]: "keine Angabe"})
    with pytest.raises(se.SocembedError, match=f"{values[-1]} is 'keine Angabe'.*na_values=.*types="):
        se.read_corpus(path)
    assert se.read_corpus(path, na_values={"x": values[-1:]})["x"].dropna().tolist() == values[:-1]
    assert se.read_corpus(path, types={"x": "number"})["x"].tolist() == values


@pytest.mark.parametrize("form", ["MOYR8", "MOYR6", "QYR8", "WKYR10", "DATE11", "YMDHMS19"])
def test_every_date_format_of_spss_gives_dates(tmp_path, form):
    table = pd.DataFrame({"text": ["a", "b"], "x": [13_805_078_400, None], "seconds": 13_805_078_400})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_format={"x": form})
    found = se.read_corpus(tmp_path / "a.sav")
    assert found["x"].tolist() == [pd.Timestamp("2020-04-01"), pd.NaT]
    assert found["seconds"][0] == 13_805_078_400


def test_what_haven_declares_missing_is_missing_without_labels():
    table = se.read_corpus(FROM_R / "declared_missing.rds")
    assert table.iloc[1, 1:].isna().all()
    assert table.dropna().to_numpy().tolist() == [["a", 5, 5, 5, "x"], ["c", 7, 7, 7, "y"]]


def test_rs_midnights_in_an_unnamed_zone_do_not_fall_into_the_year_before():
    with pytest.raises(se.SocembedError, match=r"'berlin' seems to hold the midnights.*types=.*tzone"):
        se.read_corpus(FROM_R / "midnights.rds")
    table = se.read_corpus(FROM_R / "midnights.rds", types={"berlin": "date"})
    assert table.iloc[0, 1:].tolist() == [pd.Timestamp("2020-01-01"), pd.Timestamp("2019-12-31 23:00")]


def test_statas_bytes_that_cannot_be_decoded_are_refused(tmp_path):
    raw = "déjà vu, é".encode()[:-1].decode("latin-1")
    pd.DataFrame({"text": [raw]}).to_stata(tmp_path / "a.dta", write_index=False)
    with pytest.raises(se.SocembedError, match=r"1 string with bytes.*encoding='utf-8'"):
        se.read_corpus(tmp_path / "a.dta")
    with pytest.warns(se.SocembedWarning, match="1 string with bytes"):
        assert se.read_corpus(tmp_path / "a.dta", encoding="utf-8")["text"][0].startswith("déjà vu")


def test_a_factors_unlabelled_code_is_named(labelled):
    with pytest.warns(se.SocembedWarning, match="has none for '3'"):
        table = se.read_corpus(labelled(CODES, {"party": {1: "Whig", 2: "Tory"}, "age": {-1: "Unused"}}))
    assert table["party"].cat.categories.tolist() == ["Whig", "Tory", "3"]
    assert table["age"].tolist() == CODES["age"].tolist()


def test_what_spss_declares_missing_is_missing(tmp_path):
    pyreadstat.write_sav(CODES, tmp_path / "a.zsav", compress=True, missing_ranges={"age": [99]})
    assert se.read_corpus(tmp_path / "a.zsav")["age"].isna().sum() == 2


@pytest.mark.parametrize("version", [114, 117])
@pytest.mark.parametrize(
    ("encoding", "text", "options"),
    [
        ("utf-8", "Déjà vu – à “мир”", {}),
        ("cp1252", "Déjà vu – the “café” costs €3", {}),
        ("cp1251", "мир и война", {"encoding": "cp1251"}),
    ],
)
def test_accents_in_statas_old_versions(tmp_path, version, encoding, text, options):
    raw = text.encode(encoding).decode("latin-1")
    table = pd.DataFrame({"text": [raw], "party": [1]})
    table.to_stata(tmp_path / "a.dta", write_index=False, version=version, value_labels={"party": {1: raw}})
    assert se.read_corpus(tmp_path / "a.dta", **options).iloc[0].tolist() == [text, text]


def test_a_stata_file_with_two_encodings_or_another_script(tmp_path):
    table = pd.DataFrame({"text": ["Déjà vu – “мир”"], "party": ["Grüne"]})
    table.to_stata(tmp_path / "a.dta", write_index=False, version=117, convert_strl=["text"])
    assert se.read_corpus(tmp_path / "a.dta").to_dict() == table.to_dict()
    raw = "мир и война".encode("cp1251").decode("latin-1")
    pd.DataFrame({"text": [raw]}).to_stata(tmp_path / "a.dta")
    with pytest.raises(se.SocembedError, match=r"could not be decoded.*encoding="):
        se.read_corpus(tmp_path / "a.dta")


def test_rs_classes_and_workspaces():
    with pytest.raises(se.SocembedError, match=r"'classes', 'speeches'.*sheet="):
        se.read_corpus(FROM_R / "two.RData")
    assert se.read_corpus(FROM_R / "two.RData", sheet=1)["party"].cat.categories.tolist() == ["Whig", "Tory", "NA"]
    with pytest.warns(se.SocembedWarning, match="99 is 'Refused'"):
        table = se.read_corpus(FROM_R / "two.RData", sheet="classes")
    assert list(map(list, table.pop("tokens"))) == [["a", "b"], ["c"], ["d", "e"]]
    assert table.iloc[0].tolist() == ["x", pd.Timestamp("2020-12-31 21:30"), "Tory", 34, str(2**60 + 1)]
    assert table.isna().sum().tolist() == [0, 1, 1, 1, 1]
    with pytest.raises(se.SocembedError, match="no data frame"):
        se.read_corpus(FROM_R / "vector.rds")


def test_one_long_text_in_an_r_file_does_not_pad_the_others():
    se.read_corpus(FROM_R / "speeches.rds")  # imports the library
    tracemalloc.start()
    try:
        assert len(se.read_corpus(FROM_R / "one_long.rds")) == 401
        assert tracemalloc.get_traced_memory()[1] < 40e6  # padded, 400 MB
    finally:
        tracemalloc.stop()


def write_pdf(path, *pages):
    """A page that is None has an image and no text."""
    with matplotlib.rc_context({"pdf.use14corefonts": True, "font.weight": "medium"}), PdfPages(path) as file:
        for text in pages:
            figure = Figure((3, 1))
            figure.figimage([[0, 1]]) if text is None else figure.text(0, 0.5, text)
            file.savefig(figure)


def write_docx(path, *paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(path)


@pytest.mark.parametrize(("module", "name"), [("pyreadstat", "a.sav"), ("rdata", "a.rds"), ("pypdf", "a.pdf")])
def test_without_its_library_a_format_names_the_extra(tmp_path, monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"x")
    with pytest.raises(se.SocembedError, match=rf'needs {module}.*pip install "\.\[files\]"'):
        se.read_corpus(tmp_path)


@pytest.mark.parametrize("name", ["a.sav", "a.RData", "a.dta", "a.feather", "a.docx", "a.pdf"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\1\2\3 not this")
    with pytest.raises(se.SocembedError, match=f"'{name}' cannot be read as"):
        se.read_corpus(tmp_path)


def test_a_folder_of_word_pdf_and_plain_documents(tmp_path):
    write_docx(tmp_path / "1990_Whig.docx", "Café", "noir")
    write_pdf(tmp_path / "1991_Tory.PDF", "First page", "Second page")
    (tmp_path / "1992_Whig.txt").write_text("Tea")
    (tmp_path / "~$90_Whig.docx").write_text("Word's lock")
    expected = {"text": ["Café\nnoir", "First page\nSecond page", "Tea"], "year": [1990, 1991, 1992]}
    assert se.read_corpus(tmp_path, pattern="{year}_{party}.docx")[["text", "year"]].to_dict("list") == expected
    for name in ("1992_Whig.pdf", "guide.pdf"):
        (tmp_path / name).write_text("never opened")
    metadata = {"file": ["1990_Whig", "1991_Tory.pdf", "1992_Whig"], "year": [1990, 1991, 1992]}
    for options in ({"pattern": "{year}_{party}"}, {"metadata": metadata}):
        with pytest.warns(se.SocembedWarning, match="Skipped 2 files.*'1992_Whig.pdf', 'guide.pdf'"):
            assert se.read_corpus(tmp_path, **options)[["text", "year"]].to_dict("list") == expected


def test_word_tables_and_tracked_changes(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("We want ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>war</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>peace</w:t></w:r></w:ins>"))
    table = document.add_table(1, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "in a cell"
    document.add_paragraph("and\tafter")
    document.save(tmp_path / "a.docx")
    assert se.read_corpus(tmp_path)["text"][0] == "We want peace\nin a cell\nand\tafter"


@pytest.mark.parametrize("kind", ["PAGE", "COLUMN", "LINE", "LINE_CLEAR_ALL"])
def test_every_break_in_word_parts_two_words(tmp_path, kind):
    document = docx.Document()
    run = document.add_paragraph().add_run("end")
    run.add_break(WD_BREAK[kind])
    run.add_text("next")
    document.save(tmp_path / "a.docx")
    assert se.read_corpus(tmp_path)["text"][0] == "end\nnext"


def test_scans_and_locked_pdfs_are_named(tmp_path):
    write_pdf(tmp_path / "scan.pdf", None)
    with pytest.raises(se.SocembedError, match=r"no text in 1 PDF file.*'scan.pdf'.*OCR"):
        se.read_corpus(tmp_path)
    write_pdf(tmp_path / "some.pdf", "Cover", None, None)
    with pytest.warns(se.SocembedWarning) as caught:
        assert se.read_corpus(tmp_path)["text"].isna().tolist() == [True, False]
    assert "'scan.pdf'" in str(caught[0].message)
    assert "2 pages of 'some.pdf'" in str(caught[1].message)
    locked = pypdf.PdfWriter(tmp_path / "some.pdf")
    locked.encrypt("secret")
    locked.write(tmp_path / "locked.pdf")
    with pytest.raises(se.SocembedError, match=r"'locked.pdf'.*password"):
        se.read_corpus(tmp_path)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("top", ["", "corpus/", "corpus\\", "../"])
def test_a_zip_file_reads_as_its_folder(read, top):
    files = {"1990_é.txt": "Café".encode("utf-16"), "old/1850_b.txt": "Tea", ".DS_Store": b"\0"}
    files = {top + name: content for name, content in files.items()} | {"__MACOSX/._a.txt": b"\0"}
    expected = {"file": ["1990_é.txt", "old/1850_b.txt"], "text": ["Café", "Tea"], "year": [1990, 1850]}
    assert read(zipped(files), "a.zip", pattern=r"(?P<year>\d+)_.").to_dict("list") == expected
    files[top + "meta.csv"] = "file,year\n1850_b,1850\n1990_é,1990\n"
    for options in ({}, {"metadata": "meta.csv"}):
        assert read(zipped(files), "a.zip", **options).to_dict("list") == expected


def test_a_zipped_table_beside_its_readme_and_names_from_a_mac(read):
    with pytest.warns(se.SocembedWarning, match="'README.txt'"):
        assert len(read(zipped({"a.csv": "text,x\na,1\nb,2\n", "README.txt": "Hello"}), "a.zip")) == 2
    unmarked = zipped({"XX.txt": "a", "b.txt": "b"}).replace(b"XX", "é".encode())
    assert read(unmarked, "a.zip")["file"].tolist() == ["b.txt", "é.txt"]


@pytest.mark.parametrize("names", [["a.csv"], ["a.txt", "b.txt"]])
@pytest.mark.parametrize(("offset", "value", "message"), [(8, 1, "password"), (10, 9, "Deflate64")])
def test_zip_files_that_python_cannot_open_are_named(read, names, offset, value, message):
    content = bytearray(zipped(dict.fromkeys(names, "text\na\n")))
    content[content.index(b"PK\1\2") + offset] = value  # the first member's flags, or its method
    with pytest.raises(se.SocembedError, match=f"{message}.*Unpack it"):
        read(bytes(content), "a.zip")


def test_a_folder_of_parquet_parts(tmp_path):
    table = pd.DataFrame({"text": [f"{i} " + "word " * 50 for i in range(12)], "party": "New / Tory", "year": 1990})
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for i in range(12):
        table[i : i + 1].to_parquet(tmp_path / "parts" / f"part-{i}.parquet")
    table.to_parquet(tmp_path / "hive", partition_cols=["party", "year"])
    for folder in (tmp_path / "parts", tmp_path / "hive"):
        assert se.read_corpus(folder).to_dict("list") == table.to_dict("list")
        streamed = as_table(folder, "text ~ year")
        assert streamed.frame["text"].str.len().max() < 100
        assert streamed.whole().to_dict("list") == table.to_dict("list")
    table[["text"]].to_parquet(tmp_path / "parts" / "part-12.parquet")
    with pytest.warns(se.SocembedWarning, match="'part-12.parquet' lacks 'party', 'year'"):
        se.read_corpus(tmp_path / "parts")


IN_MEMORY = {
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "pyarrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "lists": lambda table: table.to_dict("list"),
    "arrays": lambda table: {name: values.to_numpy() for name, values in table.items()},
    "dicts": lambda table: table.to_dict("records"),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_in_memory(kind):
    table = pd.DataFrame(
        {"text": [["a", "b"], ["c", "d"]], "code": ["10", "20"], "share": [0.5, None], "ruling": [True, False]}
    )
    found = as_table(IN_MEMORY[kind](table.assign(day=["2020-01-31", "2020-02-01"])), "text ~ 1").frame
    assert list(map(list, found.pop("text"))) == table.pop("text").tolist()
    assert found.pop("day")[1] == pd.Timestamp("2020-02-01")
    pd.testing.assert_frame_equal(found.astype({"code": object}), table.astype({"code": object}))


def test_only_an_enum_of_polars_orders_its_levels():
    levels = ["Whig", "Tory"]
    table = pl.DataFrame({"met": levels, "told": levels}, {"met": pl.Categorical, "told": pl.Enum(levels)})
    found = as_table(table, "text ~ 1").frame
    assert not isinstance(found["met"].dtype, pd.CategoricalDtype)
    assert found["told"].cat.categories.tolist() == levels


def test_other_tables_fit_and_restore_as_a_data_frame_does(topical, toy_fit, tmp_path):
    data = pl.from_pandas(topical)
    res, fitted = (toy_fit("text ~ group + era", own, cluster="author") for own in (data, topical))
    pd.testing.assert_frame_equal(res.drift(top=9), fitted.drift(top=9))
    res.save(tmp_path / "model")
    assert se.load(tmp_path / "model", data=topical.to_dict("records")).data.to_dict() == fitted.data.to_dict()
    words = {"category": ["sea"], "pattern": ["sea*"]}
    expected = fitted.dictionary_ranks({"sea": ["sea*"]}, metric="euclidean")
    assert res.dictionary_ranks(pa.table(words), metric="euclidean").equals(expected)
    assert len(se.datasets.plant_drift(data, n_words=1, ranks=(1, 9)).data) == len(topical)


def test_word_pairs_may_be_any_table():
    pairs = se.datasets.simulate_pairs(300, n_words=4, dim=2).pairs
    res, expected = (se.fit_pairs(own, dim=2, method="map", progress=False) for own in (pa.table(pairs), pairs))
    assert res.log_likelihood(pairs.to_dict("list")) == expected.log_likelihood(pairs)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["one text", "another"], "list of dicts.*not a list"),
        ({"text": ["a", "b"], "x": [1]}, "differ in length"),
        ({"text": "a", "x": 1}, "cannot be made a table"),
        (pa.table([["a"], ["b"]], names=["text", "text"]), "several columns"),
        (pl.Series(["a"]), "not a Series"),
        (7, "not a int"),
    ],
)
def test_what_is_no_table_is_named(data, message):
    with pytest.raises(se.SocembedError, match=message):
        se.fit("text ~ x", data)


def test_documents_of_other_kinds_are_not_passed_over_for_their_metadata(read):
    with pytest.raises(se.SocembedError, match=r"no .txt files.*only 'a.doc'"):
        read(zipped({"a.doc": "x", "meta.csv": "file,year\na.doc,1990\n"}), "a.zip")
