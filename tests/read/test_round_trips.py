"""Generated tables come back from every writer, and generated junk ends in a table or a clear error."""

import contextlib
import csv
import datetime
import warnings

import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

import socembed as se

TEXTS = st.text(st.sampled_from("ab é€я,;\t|\"'\\\n"), max_size=12).map(lambda text: f"A{text}z")
ROWS = st.fixed_dictionaries(
    {
        "text": TEXTS,
        "party": st.sampled_from(["Whig", "New Tory", "Grüne", None]),
        "year": st.integers(-50, 3000),
        "share": st.none() | st.integers(-(10**6), 10**6).map(lambda number: number / 16),
        "date": st.none() | st.dates(datetime.date(1901, 1, 1), datetime.date(2100, 1, 1)).map(pd.Timestamp),
        "author": st.none() | st.integers(10**18, 10**18 + 3).map(str),
    }
)
FIRST = {"text": "Tea", "party": "Whig", "year": 1, "share": 0.5, "date": pd.Timestamp(1990, 1, 31), "author": "9" * 19}


def write_rds(table, path):
    """rdata writes no dates. Those that R wrote are in from_r/."""
    table = table.assign(date=table["date"].dt.strftime("%F"))
    strings = dict.fromkeys(["text", "party", "date", "author"], "string[python]")
    rdata.write_rds(path, table.astype(strings).set_axis(pd.RangeIndex(1, len(table) + 1)))


WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "quoted.csv": lambda table, path: table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC),
    "european.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "a.csv.zip": lambda table, path: table.to_csv(path, index=False, encoding="utf-16"),
    "a.xlsx": lambda table, path: table.to_excel(path, index=False),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "a.feather": lambda table, path: table.to_feather(path),
    "a.dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "a.sav": pyreadstat.write_sav,
    "a.rds": write_rds,
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
    **{
        f"{orient}.json": lambda table, path, orient=orient: table.to_json(path, orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
}


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=10)
@given(rows=st.lists(ROWS, max_size=6), order=st.permutations(list(FIRST)))
def test_a_table_comes_back_from_every_writer(tmp_path_factory, name, rows, order):
    rows, path = [*rows, FIRST], tmp_path_factory.getbasetemp() / name
    with warnings.catch_warnings(action="ignore"):
        WRITERS[name](pd.DataFrame(rows)[order], path)
    table = se.read_corpus(path)
    assert (table.columns.tolist(), cells(table)) == (order, rows)


PIECES = [
    *',;\t| "\n\r\\.-:{}[]\0\ufeffé٣',
    *["\n", "\n", ",", '""', "NA", '"NA"', "text", "sep=", "1", "007", "1e999", "9" * 30, "1,5", "Total", "true"],
    *["2020-13-45", "1/2/2020", "0000-01-01", "Wed Oct 99 25:61 +99 2018", "Mayor 2020", '{"ImportId":', "Start Date"],
]


@settings(max_examples=250)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map(lambda pieces: "".join(pieces).encode()) | st.binary(),
    st.sampled_from([b"", b"a,b\n", b'"a" "b"\n']),
    st.sampled_from([{}, {}, {"fill": True}, {"header": 2}, {"skip": 1}, {"quoted": False}, {"date_format": "%Y%m"}]),
)
def test_junk_ends_in_a_table_or_a_clear_error(tmp_path_factory, junk, header, options):
    path = tmp_path_factory.getbasetemp() / "junk.csv"
    path.write_bytes(header + junk)
    with warnings.catch_warnings(action="ignore", category=se.SocembedWarning), contextlib.suppress(se.SocembedError):
        assert isinstance(se.read_corpus(path, **options), pd.DataFrame)
