"""Headers, survey exports, R's text files and JSON layouts. Warnings are errors unless a test expects them."""

import csv
import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import socembed as se
from socembed.read.sources import as_table

FROM_R = Path(__file__).parent / "from_r"
QUESTIONS = ["Resp. no.", "Party", "Please tell us in your own words what freedom means to you."]
ANSWERS = {
    "short": [["R1", "Left", "Free speech"], ["R2", "Right", "Low taxes"]],
    "short ones late": [["R1", "Left", "To be free."], ["R2", "Right", "Yes!"], ["R3", "Green", "Clean air"]],
    "nothing repeats": [["Ann", "Left", "Free speech"], ["Bob", "Right", "That I can say just what I like."]],
    "a missing number": [["Ann", "NA", "Free speech"], ["Bob", "34", "Low taxes"], ["Cy", "51", "Air"]],
}
QUALTRICS = [
    ["StartDate", "ResponseId", "age", "party", "text"],
    ["Start Date", "Response ID", "How old are you?", "Which party,\nif any?", "What is freedom? " * 20],
    [json.dumps({"ImportId": name, "timeZone": "Z"}) for name in ("startDate", "_recordId", "QID1", "QID2", "QID3")],
    ["2020-01-31 10:00:00", "R_1", "34", "Left", "Free speech"],
    ["2020-02-01 11:00:00", "R_2", "51", "Right", "Low taxes"],
]
TABLE = pd.DataFrame(
    {
        "text": ["Peace, at last.", "War", "Tea"],
        "party": ["Whig", "Tory", "Whig"],
        "year": [1913, 1914, 1915],
        "day": pd.to_datetime(["1913-01-31", "1970-01-01", "2020-12-31"]).as_unit("ns"),
    }
)
ROWS = TABLE.astype({"day": str}).to_dict("records")


def as_csv(rows, sep=","):
    return pd.DataFrame(rows).to_csv(index=False, header=False, sep=sep)


def cells(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


@pytest.mark.filterwarnings("ignore:Took 'NA' as missing")
@pytest.mark.parametrize("sep", ",;\t")
@pytest.mark.parametrize("answers", ANSWERS)
def test_a_surveys_questions_are_its_header(read, answers, sep):
    table = read(as_csv([QUESTIONS, *ANSWERS[answers]], sep))
    assert table.columns.tolist() == QUESTIONS
    assert table[QUESTIONS[2]].tolist() == [row[2] for row in ANSWERS[answers]]


@pytest.mark.parametrize("names", [["Id.", "", "Party:", "Why?!"], ["id", "2019", "2020", "text"]])
def test_other_headers_that_do_not_look_like_names(read, names):
    table = read(as_csv([names, ["R1", "North", "Left", "Free speech"], ["R2", "South", "Right", "Low taxes"]]))
    assert table.columns.tolist() == [name or "column_2" for name in names]
    assert len(table) == 2


@pytest.mark.parametrize(
    ("above", "rows"),
    [
        ("Wave 2\n", [QUESTIONS, *ANSWERS["short"]]),
        ("Source:,Our panel,\n", [QUESTIONS, *ANSWERS["short"]]),
        ("Speeches, all of them, by year.\n", [["speech", "party", "year"], ["a", "x", 1990], ["b", "y", 1991]]),
        ("Speeches, all of them, by party.\n\n", [["speech", "party", "who"], ["a", "x", "m"], ["b", "y", "n"]]),
        ("Details,,Values\n", [["speech", "party", "year"], ["a", "x", 1990], ["b", "y", 1991]]),
    ],
)
def test_titles_are_still_skipped(read, above, rows):
    with pytest.warns(se.SocembedWarning, match="skipped 1 row above"):
        table = read(above + as_csv(rows))
    assert [table.columns.tolist(), *cells(table)] == rows


@pytest.mark.parametrize(("sep", "encoding"), [(",", "utf-8-sig"), ("\t", "utf-16")])
def test_a_qualtrics_export_gives_the_answers_only(read, tmp_path, sep, encoding):
    table = read(as_csv(QUALTRICS, sep).encode(encoding))
    assert cells(table[["age", "party"]]) == [[34, "Left"], [51, "Right"]]
    assert table["StartDate"][0] == pd.Timestamp("2020-01-31 10:00")
    streamed = as_table(tmp_path / "a.csv", "text ~ age")
    assert streamed.frame.equals(table)
    assert "Skipped 2 rows of Qualtrics" in streamed.notes[0]


def test_second_headers_without_ids_and_totals_are_announced(read, tmp_path):
    rows = [*QUALTRICS[:2], *QUALTRICS[3:]]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    with pytest.warns(se.SocembedWarning, match="line 2 .*second header.*skip=0"):
        assert se.read_corpus(tmp_path / "a.xlsx")["age"].tolist() == [34, 51]
    assert len(se.read_corpus(tmp_path / "a.xlsx", skip=0)) == 3
    with pytest.warns(se.SocembedWarning, match="line 4 .*totals"):
        assert read("text,party,n\na,x,1\nb,y,2\nTotal,,3\n")["n"].tolist() == [1, 2]
    assert len(read("text,party,n\na,x,1\nb,y,2\nTotal,,3\n", skip=0)) == 3


def test_skip(read):
    content = "text,age\nYour answer,Your age\n(open)\na,34\nb,51\n"
    titled = "Wave 2\nof 3\ntext,age\nYour answer,Your age\na,34\nb,51\n"
    for table in (
        read(content, skip=2),
        read(content, skip=[2, 3]),
        read(titled, header=3, skip=1),
        read("Wave 2\nof 3\ntext,age\na,34\nb,51\n", skip=2),  # as in R
    ):
        assert cells(table) == [["a", 34], ["b", 51]]
    for text, skip, message in [(titled, 1, "above it or under"), (content, 9, "no rows"), (content, [9], "no row of")]:
        with pytest.raises(se.SocembedError, match=message):
            read(text, skip=skip)
    with pytest.raises(se.SocembedError, match="skip=-1"):
        read(content, skip=-1)
    with pytest.warns(se.SocembedWarning, match="'Your age'.*skip=1"):
        read("text,age\nYour answer,Your age\n" + "a,34\n" * 9)


@pytest.mark.parametrize(
    "name",
    [
        *("write_csv.csv", "write_csv2.csv", "write_table.txt", "write_table_tabs.txt", "write_table_commas.csv"),
        *("speeches.rds", "version2_xz.rds", "one.RData"),
    ],
)
def test_one_data_frame_as_r_writes_it_in_each_way(name):
    table = se.read_corpus(FROM_R / name)
    if name.startswith("write"):
        assert table.pop("column_1").tolist() == [1, 2, 3, 4]
    assert table.columns.tolist() == ["text", "party", "year", "seats", "share", "ruling", "date"]
    assert cells(table) == [
        ['He said, "peace"; then\nwar.', "Whig", 1990, 1, 0.5, True, pd.Timestamp("1790-01-31")],
        ["NA", "NA", 1991, None, 1.25, False, None],
        [None, "Tory", 1992, 3, None, None, pd.Timestamp("1992-12-01")],
        ["Café,NA, déjà vu", None, 1993, 4, 1000.125, True, pd.Timestamp("2020-01-01")],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "text,region\na,NA\nb,EU\n",
        'text,region\n"a, b",NA\n"c, d",NA\n',
        '"text","region"\n"a",NA\n"b",EU\n',
        pd.DataFrame({"text": ["a"], "region": ["NA"]}).to_csv(index=False, quoting=csv.QUOTE_ALL),
    ],
)
def test_na_is_a_level_unless_every_string_is_quoted(read, content):
    assert read(content)["region"][0] == "NA"


def test_rows_of_rs_na_are_kept_to_be_counted(read):
    assert cells(read('"text","party"\nNA,NA\n"a","x"\n')) == [[None, None], ["a", "x"]]
    assert cells(read('"text"\n"NA"\nNA\n')) == [["NA"], [None]]


def test_row_names(read):
    assert cells(read('"text" "party"\n"doc a" "Tea" "Whig"\n"doc b" "War" NA\n')) == [
        ["doc a", "Tea", "Whig"],
        ["doc b", "War", None],
    ]
    for sep in "\t,":  # with quote = FALSE
        with pytest.warns(se.SocembedWarning, match="one name short"):
            table = read("text,party\n1,Tea,Whig\n2,War,Tory\n".replace(",", sep))
        assert table["text"].tolist() == ["Tea", "War"]
    with pytest.raises(se.SocembedError, match="3 cells"):
        read("id,text\n1,Hello, world\n2,Bye, now\n")
    assert read("share;text\n0,5;a\n1,5;b\n")["share"].tolist() == [0.5, 1.5]
    assert read('text,x\n"a \\"b\\", c",1\n')["text"][0] == 'a "b", c'
    assert read('"text","x"\n"C:\\",NA\n')["text"][0] == "C:\\"


with warnings.catch_warnings(action="ignore"):  # pandas means to drop its dates in milliseconds
    LAYOUTS = {orient: TABLE.to_json(orient=orient) for orient in ("columns", "index", "split", "table", "records")}
LAYOUTS |= {
    "lists": json.dumps(TABLE.astype({"day": str}).to_dict("list")),
    "wrapped": json.dumps({"data": ROWS, "errors": [], "meta": {"next": None}}),
    "wrapped beside others": json.dumps({"data": ROWS, "includes": {"users": [{"id": 1}]}}),
    "wrapped deeply": json.dumps({"response": {"found": 3, "docs": ROWS}}),
    "wrapped lists": json.dumps({"data": TABLE.astype({"day": str}).to_dict("list")}),
    "pages": "\n".join(json.dumps({"data": rows}) for rows in (ROWS[:2], ROWS[2:])),
    "strings": TABLE.astype(str).to_json(orient="records"),
    "some strings": json.dumps([ROWS[0] | {"year": "1913"}, *ROWS[1:]]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_json_layout_gives_the_table(read, layout):
    table = read(LAYOUTS[layout], "a.json")
    assert (table.columns.tolist(), cells(table)) == (TABLE.columns.tolist(), cells(TABLE))
    assert table["year"].dtype == "int64"


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_json_keeps_the_labels_of_its_rows(read, orient):
    table = read(TABLE.drop(columns="day").set_axis(["ann", "bob", "cy"]).to_json(orient=orient), "a.json")
    assert cells(table[["index", "year"]]) == [["ann", 1913], ["bob", 1914], ["cy", 1915]]


def test_json_that_is_no_one_table_is_named(read):
    with pytest.warns(se.SocembedWarning, match="read as one row"):
        read('{"a.txt": "Peace", "b.txt": "War"}', "a.json")
    with pytest.raises(se.SocembedError, match="'text' has 2, 'party' has 1"):
        read('{"text": ["a", "b"], "party": ["x"]}', "a.json")
    two = json.dumps({"Whig": ROWS[:1], "Tory": ROWS[1:]})
    with pytest.raises(se.SocembedError, match=r"'Whig', 'Tory'.*sheet="):
        read(two, "a.json")
    assert len(read(two, "a.json", sheet="Tory")) == 2
    assert read('{"text": "a", "data": [{"x": 1}]}', "a.json")["text"].tolist() == ["a"]
    with pytest.raises(se.SocembedError, match="nested too deeply"):
        read("[" * 10**5, "a.json")


def test_a_column_keeps_its_name_beside_a_function_that_is_spelled_alike(tmp_path):
    (tmp_path / "a.csv").write_text("text,treatment,Anne\u0301e\na,1,2\n", "utf-8")
    table = as_table(tmp_path / "a.csv", "text ~ 1")
    for names in (["treatment", "Treatment", "ann\xe9e"], ["Treatment", "treatment", "ann\xe9e"]):
        assert table.spelled_as(names).frame.columns.tolist() == ["text", "treatment", "ann\xe9e"]
