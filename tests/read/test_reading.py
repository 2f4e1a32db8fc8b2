import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest
from helpers import quick_fit, with_own_clusters
from hypothesis import given
from hypothesis import strategies as st

import socembed as se

CLEAN = pd.DataFrame(
    {
        "text": ['He said, "peace"; then\nwar.', "NA", "Café – déjà vu", "null"],
        "party": ["Whig", "NA", "Tory", "Whig"],
        "year": [1990, 1991, 1992, 1993],
        "share": [0.5, 1.25, -3.0, 1000.125],
        "date": pd.to_datetime(["1990-01-31", "1991-02-03", "1992-12-01", "1993-06-15"]),
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def same(table, expected=CLEAN):
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_column_type=False)
    assert [dtype.kind for dtype in table.dtypes] == [dtype.kind for dtype in expected.dtypes]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


SAVED = {
    "plain.csv": CSV,
    "semicolons.csv": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted-decimal-commas.csv": CLEAN.to_csv(index=False, decimal=",", quoting=csv.QUOTE_ALL),
    "tabs.txt": CLEAN.to_csv(index=False, sep="\t"),
    "declared.csv": "sep=|\n" + CLEAN.to_csv(index=False, sep="|"),
    **{f"{codec}.csv": CSV.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "empty-rows.csv": "\n" + CSV.replace("\nNA", "\n\n,,,,\nNA") + ",,,,\n \n",
    "spaces.csv": CSV.replace("text,party", " text , party").replace(",Tory,1992", ", Tory , 1992"),
    "trailing-separators.csv": CLEAN.assign(**{"": ""}).to_csv(index=False),
    "thousands.csv": CSV.replace("1000.125", '"1,000.125"').replace("-3.0", "\u22123.0"),
    **{f"a.csv.{suffix}": pack(CSV.encode()) for suffix, pack in {"gz": gzip.compress, "bz2": bz2.compress}.items()},
    "a.csv.xz": lzma.compress(CSV.encode()),
    "a.zip": zipped(CSV),
    **{
        f"dates-{i}.csv": CLEAN.to_csv(index=False, date_format=form)
        for i, form in enumerate(
            ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y", "%Y/%m/%d", "%d-%b-%Y", "%FT%TZ"]
        )
    },
    "a.jsonl": CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "a.json": CLEAN.to_json(orient="records", date_format="iso", indent=2),
    "a.parquet": CLEAN.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, name):
    same(read(SAVED[name], name))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (CSV.encode("cp1252"), "Windows-1252"),
        ("Speeches, all of them\nExported today\n\n" + CSV, "line 4.*skipped 2 rows"),
        ("Speeches,,,,\nSource:,Hansard,,,\n" + CSV, "skipped 2 rows"),
        (CSV.replace("\nNA", "\ntext,party,year,share,date\nNA"), "repeated the header"),
    ],
)
def test_guesses_that_could_be_wrong_are_announced(read, content, notice):
    with pytest.warns(se.SocembedWarning, match=notice):
        same(read(content))


def test_excel_and_stata(tmp_path):
    CLEAN.to_stata(tmp_path / "a.dta", write_index=False, version=118)
    same(se.read_corpus(tmp_path / "a.dta"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame([["A title"]]).to_excel(writer, sheet_name="notes", header=False, index=False)
        CLEAN.to_excel(writer, sheet_name="data", startrow=2, startcol=1, index=False)
    with pytest.raises(se.SocembedError, match=r"'notes', 'data'.*sheet="):
        se.read_corpus(tmp_path / "a.xlsx")
    same(se.read_corpus(tmp_path / "a.xlsx", sheet="data"))


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("text,x\na,01/02/1990\nb,03/04/1990", "dayfirst=", {"dayfirst": True}, pd.Timestamp("1990-02-01")),
        ("text,x\na,31/01/90\nb,03/04/91", "century", {"date_format": "%d/%m/%y"}, pd.Timestamp("1990-01-31")),
        ("text,x\na,13/01/1990\nb,01/13/1990", "dayfirst=", {"types": {"x": "text"}}, "13/01/1990"),
        ("text,x\na,1990-01-13\nb,1990-13-01", "impossible", {"na_values": ["1990-13-01"]}, pd.Timestamp("1990-01-13")),
        ('text,x\na,"1,234"\nb,5', "decimal=", {"decimal": "."}, 1234),
        ("text;x\na;1.234\nb;5", "decimal=", {"decimal": "."}, 1.234),
        ("a,b;x\nc,d;e\n", "sep=", {"sep": ";"}, "e"),
        ("text,x\na,b\nc\nd,e\n", "Line 3.*fill=True", {"fill": True}, "b"),
        ('text,x\n"a,b\nc,d\n', "line 2.*quoted=False", {"quoted": False}, "b"),
        ("text,x\nмир,война\n".encode("cp1251"), "encoding=", {"encoding": "cp1251"}, "война"),
    ],
)
def test_what_is_ambiguous_names_the_argument_that_settles_it(read, content, message, options, first):
    with pytest.raises(se.SocembedError, match=message):
        read(content)
    assert read(content, **options)["x"][0] == first


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "no rows"),
        ("text,x\none, two,3\nfour, five,6\n", "a.csv", "Line 2.*3 cells"),
        ("text,text\na,b\n", "a.csv", "several columns named 'text'"),
        ("text\né é\n".encode() + b"\xe9\n", "a.csv", "line 3.*mix encodings"),
        (gzip.compress(CSV.encode())[:-20], "a.csv.gz", "Cannot read"),
        (CLEAN.to_parquet()[:-20], "a.parquet", "cut short"),
        ('{"text": "a"}\n{"text": ', "a.jsonl", "Line 2"),
        ("x", "a.rds", "Export"),
    ],
    ids=range(8),
)
def test_broken_files(read, content, name, message):
    with pytest.raises(se.SocembedError, match=message):
        read(content, name)


def test_only_an_empty_cell_is_missing_for_certain(read):
    content = "text,region,age,zip\nNA,NA,NA,01234\nb,,30,98765\n"
    with pytest.warns(se.SocembedWarning, match="'NA' as missing in 1 row of 'age'"):
        table = read(content)
    assert table.isna().to_numpy().tolist() == [[False, False, True, False], [False, True, False, False]]
    assert table["zip"][0] == "01234"
    told = read(content, na_values={"Region": "NA"}, types={"age": "text", "zip": "number"})
    assert told.iloc[0].fillna("missing").tolist() == ["NA", "missing", "NA", 1234]


def test_a_stray_word_among_numbers_is_reported(read):
    with pytest.warns(se.SocembedWarning, match=r"mostly numbers.*'unknown'"):
        read("text,year\n" + "a,1990\n" * 9 + "b,unknown\n")


def test_long_cells_one_column_and_tabs_without_quoting(read):
    limit = csv.field_size_limit()
    assert len(read(f'text,x\n"{"word, " * 10**6}end",1\n')["text"][0]) == 6 * 10**6 + 3
    assert csv.field_size_limit() == limit
    lines = ["One thing, then another.", "Two things, and more.", "Three, at last."]
    assert read("\n".join(["text", *lines]), "a.txt")["text"].tolist() == lines
    texts = ['"An opening quote', "plain", 'and a closing one"']
    with pytest.warns(se.SocembedWarning, match="quoted=True"):
        assert read("text\tx\n" + "".join(f"{text}\t1\n" for text in texts), "a.tsv")["text"].tolist() == texts
    assert read('text\tx\n"Yes," he said\t1\n', "a.tsv")["text"].tolist() == ['"Yes," he said']
    assert read('text\tx\ty\n"A\n\t\tz."\t1\t2\n', "a.tsv")["text"].tolist() == ["A\n\t\tz."]


@given(
    st.lists(
        st.text(st.sampled_from('ab é,;\t|"\n'), max_size=15).map(lambda text: f"A{text}z."), min_size=1, max_size=8
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.permutations(["text", "party", "share"]),
)
def test_any_text_survives_any_dialect(tmp_path_factory, texts, sep, encoding, line_end, order):
    table, path = (
        pd.DataFrame({"text": texts, "party": "Whig", "share": 0.25})[order],
        tmp_path_factory.getbasetemp() / "p.csv",
    )
    table.to_csv(
        path, index=False, sep=sep, decimal="," if sep == ";" else ".", encoding=encoding, lineterminator=line_end
    )
    same(se.read_corpus(path), table)


def test_folders(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "1990_Whig.txt").write_bytes("Café\r\nnoir".encode("utf-16"))
    (tmp_path / "old" / "1850_New Tory.TXT").write_text("Tea")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    files = {"file": ["1990_Whig.txt", "old/1850_New Tory.TXT"], "text": ["Café\nnoir", "Tea"]}
    expected = pd.DataFrame(files | {"year": [1990, 1850], "party": ["Whig", "New Tory"]})
    for pattern in ("{year}_{party}.txt", r"(?P<year>\d+)_(?P<party>.+)"):
        same(se.read_corpus(tmp_path, pattern=pattern), expected)
    with pytest.raises(se.SocembedError, match="no fields in 'old/"):
        se.read_corpus(tmp_path, pattern="{year}_Whig")
    (tmp_path / "meta.csv").write_text("year;file;party\n1850;1850_new tory;New Tory\n1990;1990_Whig.txt;Whig\n")
    same(se.read_corpus(tmp_path), expected)
    (tmp_path / "meta.csv").write_text("name,year\n1990_Whig,1990\ngone,1700\n")
    with pytest.warns(se.SocembedWarning) as caught:
        assert se.read_corpus(tmp_path)["year"].isna().tolist() == [False, True]
    assert [str(warning.message)[:22] for warning in caught] == ["No metadata for 1 file", "No file for 1 row of t"]


@pytest.mark.filterwarnings("ignore:Took line 2")
@with_own_clusters
def test_a_messy_file_fits_like_the_clean_table(topical, tmp_path):
    clean = topical.assign(
        date=pd.to_datetime(topical["year"].astype(str) + "-03-25"), group=topical["group"].replace("a", "NA")
    )
    messy = clean.rename(columns=lambda name: f" {name.title()}").assign(unused="01/02/1990")
    (tmp_path / "a.csv").write_text(
        "My corpus\n" + messy.to_csv(sep=";", index=False, date_format="%d/%m/%Y"), "utf-16"
    )
    expected, res = (quick_fit("text ~ group + date", data, cluster="author") for data in (clean, tmp_path / "a.csv"))
    pd.testing.assert_frame_equal(res.drift(), expected.drift())
    summary = " ".join(str(res.summary()).split())
    for fact in ("date: linear trend", "skipped 1 row", "na_values=['NA']"):
        assert fact in summary


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "speeches.csv").touch()
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'speeches.csv'"):
        se.fit("text ~ 1", tmp_path / "speches.csv")
