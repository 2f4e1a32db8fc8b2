"""Dates, time zones and long ids. Warnings are errors unless a test expects them."""

import datetime
import json

import pandas as pd
import pyarrow as pa
import pytest
from helpers import design_of
from pyarrow import parquet

import socembed as se
from socembed.design.checks import date_code_notes
from socembed.read.sources import as_table

EVE = pd.Timestamp("2020-12-31 21:30")
IDS = [1234567890123456789, 1234567890123456790]


def column(*values):
    return pd.DataFrame({"text": "a", "x": values}).to_csv(index=False)


@pytest.mark.parametrize(
    "written",
    [
        "2020-12-31 21:30:00-05:00",
        "2020-12-31T21:30:00.000+0900",
        "2020-12-31T21:30Z",
        "2020-12-31 21:30:00 EST",
        "2020-12-31 21:30:00 -0500 EST",
        "2020-12-31T21:30+01:00[Europe/Paris]",
        "31/12/2020 21:30 +13",
        "12/31/2020 9:30 PM PST",
        "Thu Dec 31 21:30:00 +0000 2020",
        "Thu Dec 31 21:30:00 -0500 2020",
        "Thu Dec 31 21:30:00 CET 2020",
        "Thu Dec 31 21:30:00 2020",
        "Thu, 31 Dec 2020 21:30:00 -0500",
        "Thu Dec 31 2020 21:30:00 GMT-0500 (Eastern Standard Time)",
        "December 31, 2020 at 9:30 p.m.",
    ],
)
def test_a_date_is_the_one_that_was_written(read, written):
    assert read(column(written, "2021-06-01 00:00:00+02:00"))["x"].tolist() == [EVE, pd.Timestamp("2021-06-01")]


def test_zones_are_dropped_in_formats_and_in_typed_columns_too(read):
    table = read(column("2020.366 21:30 -0500", "2020.366 21:30 +0100"), date_format="%Y.%j %H:%M %z")
    assert table["x"].tolist() == [EVE, EVE]
    zoned = pd.DataFrame({"text": ["a"], "x": [EVE.tz_localize("America/New_York")]})
    assert read(zoned.to_parquet(), "a.parquet")["x"].tolist() == [EVE]
    times = [datetime.datetime.fromisoformat(f"2020-12-31T21:30{zone}") for zone in ("-05:00", "+09:00")]
    assert as_table({"text": ["a", "b"], "x": times}, "text ~ x").frame["x"].tolist() == [EVE, EVE]


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet"])
def test_date_format_turns_just_the_numbers_that_spell_dates(read, name):
    table = pd.DataFrame({"month": [201611, 201701, None], "id": [100001, 100002, 100003], "year": [2011, 2012, 2013]})
    table = table.astype({"month": "Int64"}).assign(text="a", day="2020-01-31")
    writers = {"a.csv": table.to_csv(index=False), "a.json": table.to_json(), "a.parquet": table.to_parquet()}
    found = read(writers[name], name, date_format="%Y%m")
    assert found["month"].tolist() == [pd.Timestamp("2016-11-01"), pd.Timestamp("2017-01-01"), pd.NaT]
    assert found.iloc[0, 1:].tolist() == [100001, 2011, "a", pd.Timestamp("2020-01-31")]


def test_a_date_format_that_does_not_fit_is_named(read):
    assert read(column("01022020"), date_format="%d%m%Y")["x"][0] == pd.Timestamp("2020-02-01")
    with pytest.warns(se.SocembedWarning) as caught:
        read(column(201611, 201612, 201613), date_format="%Y%m")
    assert "No column has dates" in str(caught[0].message)
    assert "because of '201613'" in str(caught[1].message)
    with pytest.raises(se.SocembedError, match="date_format="):
        read(column(201611), types={"x": "date"})


@pytest.mark.parametrize(
    ("codes", "form"), [([201611, 201612, 201701], "%Y%m"), ([20161130.0, 20161201, 20161202], "%Y%m%d")]
)
def test_a_trend_over_date_codes_is_named(codes, form):
    data = pd.DataFrame({"x": codes, "income": [code + 47 for code in codes], "year": range(2001, 2001 + len(codes))})
    with pytest.warns(se.SocembedWarning, match=f"'x' is a trend.*date_format='{form}'"):
        assert len(date_code_notes(design_of("text ~ x", data))) == 1
    for formula in ("text ~ C(x)", "text ~ I(x // 100)", "text ~ income", "text ~ year"):
        assert date_code_notes(design_of(formula, data)) == []


def test_the_summary_names_date_codes(topical, toy_fit):
    with pytest.warns(se.SocembedWarning, match="look like dates"):
        res = toy_fit("text ~ month", topical.assign(month=topical["year"] * 100 + 11))
    assert "date_format='%Y%m'" in str(res.summary())


def test_long_ids_stay_exact_beside_a_missing_one(read, tmp_path):
    columns = {"text": ["a", "b", "c"], "x": [*IDS, None]}
    rows = [{"text": "a", "x": value} for value in columns["x"]]
    parquet.write_table(pa.table(columns), tmp_path / "b.parquet")
    for table in (
        read(column(*map(str, IDS), None)),
        read(json.dumps(rows), "a.json"),
        read(json.dumps(columns), "a.json"),
        read(json.dumps([*rows[:2], {"text": "c"}]), "a.json"),
        read(json.dumps([*rows[:2], {"text": "c", "x": -1}]), "a.json", na_values=[-1]),
        read(json.dumps([{"user": {"id": x}} for x in columns["x"]]), "a.json").rename(columns={"user.id": "x"}),
        *(as_table(data, "text ~ 1").frame for data in (tmp_path / "b.parquet", pa.table(columns), columns, rows)),
    ):
        assert table["x"][:2].tolist() == list(map(str, IDS))
        assert table["x"].isna().tolist() == [False, False, True]
    assert read(column(*(-value for value in IDS)))["x"].nunique() == 2


def test_ids_that_rounding_may_have_merged_are_refused(read, tmp_path):
    pd.DataFrame({"text": "a", "x": list(map(float, IDS))}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(se.SocembedError, match=r"2 numbers of over 15 digits.*types="):
        se.read_corpus(tmp_path / "a.xlsx")
    with pytest.raises(se.SocembedError, match="2 numbers of over 15 digits"):
        read(column("1.23457E+18", "1.23457E+18"))
    assert read(column("1.23457E+18", "1.23457E+18"), types={"x": "number"})["x"].tolist() == [1.23457e18] * 2
    assert read(column("1.23457E+18", "1.23458E+18"))["x"].nunique() == 2


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#SPILL!", "#WERT!", "Err:502"])
@pytest.mark.parametrize(
    ("written", "value"), [("Whig", "Whig"), ("#WOW!", "#WOW!"), ("1.5", 1.5), ("2020-12-31 21:30", EVE)]
)
def test_a_spreadsheets_error_is_missing_and_counted(read, error, written, value):
    with pytest.warns(se.SocembedWarning, match="as missing in 2 rows of 'x'"):
        assert read(column(written, error, error))["x"].dropna().tolist() == [value]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_rows_of_errors_are_counted_as_dropped(topical, toy_fit, tmp_path, name):
    table = topical[["text", "group"]].head(40).astype(object)
    table.iloc[[3, -1]], table.iloc[5, 1] = "#REF!", "#N/A"
    (table.to_csv if name == "a.csv" else table.to_excel)(tmp_path / name, index=False)
    with pytest.warns(se.SocembedWarning, match="'#REF!'.* as missing"):
        res = toy_fit("text ~ group", tmp_path / name)
    assert res._facts.text.dropped == {"missing text": 2, "missing group": 1}


def test_a_sheets_rows_without_values_are_counted(tmp_path):
    pd.DataFrame({"text": ["a", None, "b"], "x": [1, None, 2]}).to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    assert as_table(tmp_path / "a.xlsx", "text ~ x").notes == [
        "Skipped 1 row of 'a.xlsx' in which no cell has a value."
    ]


def test_types_apply_to_stored_numbers(read):
    content = pd.DataFrame({"text": ["a"], "x": [7]}).to_parquet()
    assert read(content, "a.parquet", types={"x": "text"})["x"].tolist() == ["7"]


@pytest.mark.parametrize("text", ["cut \ud83d", "word " * 30 + "\ud83d"], ids=["short", "long"])
def test_half_an_emoji_in_json_is_just_text(read, text):
    assert read(json.dumps([{"text": text, "x": 1}]), "a.json")["text"][0] == text
