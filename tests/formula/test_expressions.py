"""What R cannot vouch for: Python's spellings, dates beside numbers, other scripts, refusals and junk."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import pytest
from formula.test_as_in_r import DATA, computed
from helpers import design_of
from hypothesis import given, settings
from hypothesis import strategies as st

import socembed as se
from socembed.design.checks import check_estimable, design_notes
from socembed.design.table import InputTable
from socembed.formula.functions import CONSTANTS, FUNCTIONS
from socembed.formula.terms import names_in, parse_formula, respelled
from socembed.formula.vectors import numbers

COMPLETE = DATA.dropna().reset_index(drop=True)


def rows(right, data=DATA):
    cells = design_of(f"text ~ {right}", data).cells
    return cells.matrix[cells.of_document]


def test_categories_that_are_numbers_count_as_those():
    data = DATA.assign(year=pd.Categorical(DATA["year"]))
    for right in ("I(year > 1945)", "I(year)", "as.numeric(year)", "ns(year, 3)", "cut(year, 3)"):
        np.testing.assert_array_equal(rows(right, data), rows(right))


def test_beside_a_number_a_date_counts_in_calendar_years():
    first_days = pd.to_datetime([f"{year}-01-01" for year in range(1790, 2030)])
    data = pd.DataFrame({"text": "", "date": first_days.append(first_days - pd.Timedelta(seconds=1))})
    year = data["date"].dt.year
    for call in ("floor(date)", "as.integer(date)", "I(date %/% 1)", "lubridate::year(date)"):
        np.testing.assert_array_equal(numbers(computed(call, data)), year)
    for call in ("I(date >= 2020)", "I(date - 2020 >= 0)", "cut(date, c(0, 2020, Inf), right=F, labels=F) "):
        np.testing.assert_array_equal(numbers(computed(call, data)) - call.startswith("cut"), year >= 2020)


def test_a_time_keeps_the_date_of_its_own_zone():
    written = ["2020-12-31 21:30:00-05:00", "2021-01-01 00:30:00+02:00"]
    one_zone = pd.to_datetime(["2020-12-31 21:30", "2021-01-01 00:30"]).tz_localize("Etc/GMT+5")
    for column in (one_zone, pd.Series(map(pd.Timestamp, written), dtype=object), written):
        data = pd.DataFrame({"text": "", "date": column})
        assert numbers(computed("floor(as.Date(date))", data)).tolist() == [2020, 2021]


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d"])
def test_dates_written_as_text_are_named(dtype, layout):
    data = DATA.assign(date=DATA["date"].dt.strftime(layout).astype(dtype))
    with pytest.warns(se.SocembedWarning, match=r"date has dates written as text.*24 values.*as.Date\(date\)"):
        assert "written as text" in design_notes(design_of("text ~ date", data))[0]
    assert "written as text" not in str(design_notes(design_of("text ~ C(date) + party", data)))
    np.testing.assert_allclose(rows("as.Date(date)", data), rows("date"))
    with pytest.raises(se.SocembedError, match="written as text"):
        check_estimable(design_of("text ~ party + date", data))


def test_too_many_dates_written_as_text_are_named_too():
    with pytest.raises(se.SocembedError, match="written as text"):
        design_of("text ~ date", pd.DataFrame({"date": pd.date_range("2000", periods=1100).astype(str)}))


@pytest.mark.parametrize("name", ["पार्टी", "พรรคการเมือง", "מִפְלָגָה", "政党", "parte\u0301", "حزب\u200cها", ".party"])
def test_names_in_any_script(name):
    data = DATA.rename(columns={"party": name, "text": "текст"})
    assert parse_formula(f"текст ~ {name} + I({name} == 'Lab')", data).columns == [name]
    assert respelled("текст ~ x", {"x": name, "текст": "текст"}.get) == f"текст ~ {name}"


def test_a_files_columns_are_not_renamed_after_functions_arguments_or_constants():
    source = "text ~ treatment + C(party, Treatment('Lab')) + poly(t, Degree=2, raw=T) + C(sum, Sum) + degree + c"
    frame = pd.DataFrame(columns=["Text", "treatment", "party", "t", "sum", "degree", "c"])
    formula = parse_formula(source, InputTable(frame, from_file=True).spelled_as(names_in(source)).frame)
    assert formula.columns == ["treatment", "party", "t", "sum", "degree", "c"]


@pytest.mark.parametrize(
    ("right", "column"),
    [
        ("I(year > median(year))", "year"),
        ("cut(share, quantile(share), include.lowest=TRUE)", "share"),
        ("as.numeric(school)", "school"),
        ("I(school > 'little')", "school"),
        ("as.numeric(factor(party))", "party"),
        ("factor(party, labels=c('a', 'b', 'c'))", "party"),
        ("I(ordered(party) > 'Con')", "party"),
        ("I(date - min(date))", "date"),
        ("ns(date, 3)", "date"),
        ("ifelse(is.na(age), mean(age, na.rm=TRUE), age)", "age"),
    ],
)
def test_at_codes_a_value_as_the_documents_with_it_were(right, column):
    design = design_of(f"text ~ {right}", DATA)
    for row, value in DATA[column].dropna().head(5).items():
        np.testing.assert_allclose(design.cells_at({column: value}).matrix, rows(right)[[row]], atol=1e-12)


def test_at_takes_a_level_that_the_formula_made():
    design = design_of("text ~ cut(year, c(0, 1945, 2000), c('old', 'new')) + I(gov == 0)", DATA)
    expected = (DATA["year"] > 1945) & (DATA["gov"] == 0)
    assert design.documents_at({"year": "new", "gov": True}).tolist() == expected.tolist()
    with pytest.raises(se.SocembedError, match="needs a number, or one of the levels 'new', 'old'"):
        design.cells_at({"year": "late"})
    with pytest.raises(se.SocembedError, match="value of 'party' itself"):
        design_of("text ~ ifelse(party == 'Lab', 'l', 'r') + party:year", DATA).cells_at({"party": "l"})


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(gov == c(1, 2))", "%in%"),
        ("I(gov + 1:24)", "one value for each row"),
        ("I(mean(year))", "one value for each row"),
        ("I(1900 < year < 1950)", "1 < x & x < 3"),
        ("I(female && war)", "Write &"),
        ("I(female and war)", "Write &"),
        ("I(gov = 1)", "uses no column"),
        ("I(party == \u201cLab\u201d)", "straight quote marks"),
        ("year > 1945", r"inside I\(\)"),
        ("I(party > 3)", "needs a number"),
        ("I(school > 'phd')", "none of the levels"),
        ("I(factor(party, c('Lib', 'Con', 'Lab')) > 'Con')", "no order"),
        ("I(date > '01/02/2020')", "no date"),
        ("as.Date(year)", "numbers where it needs dates"),
        ("I(female & age > median(age))", "na.rm=TRUE"),
        ("cut(year, quantile(year))", "not all different"),
        ("cut(year, 3, labels=c('a', 'b'))", "3 levels"),
        ("ns(year, dof=3)", "cannot take dof=.*'Boundary.knots'"),
        ("ns(year, knots=1800)", "must lie between"),
        ("poly(gov, 3)", "distinct values, 3"),
        ("log(year, 2, 3)", "too many"),
        ("ifelse(female, 1)", "too few"),
        ("ifesle(female, 1, 0)", "Did you mean 'ifelse'"),
    ],
)
def test_a_refusal_names_the_cause(right, message):
    with pytest.raises(se.SocembedError, match=message):
        design_of(f"text ~ {right}", DATA)


@pytest.mark.parametrize(
    "right",
    [
        "I(year + 9^9^9^9)",
        "I(party * 10^12)",
        "I(year %in% 1:1e15)",
        "poly(year, 1e9)",
        "ns(year, 1e9)",
        "cut(year, 1e12)",
        "grepl('((a{999}){999}){999}', party)",
        "(" * 5000 + "year" + ")" * 5000,
        "I(" + "-" * 5000 + "year)",
        "I(" + "year + " * 3000 + "1)",
        " * ".join(f"I(year + {i})" for i in range(40)),
    ],
    ids=range(11),
)
def test_what_would_run_for_hours_is_refused(right):
    with pytest.raises(se.SocembedError):
        design_of(f"text ~ {right}", DATA)


VALUES = [*DATA.columns, *CONSTANTS, "0", "1", "2", "3", "1950", "1e308", "0.5", "'Lab'", "''", "'2020-01-01'"]
SIGNS = "+ - * / ^ : %% %/% %in% // % & | == != < >= ** ~ ! , = . ( ) [ ] ` ' \" \\ $ {".split()  # noqa: SIM905
NAMES = ["", "", "", "df=", "levels=", "labels=", "knots=", "na.rm=", "memory=", "x="]


def calls(inner):
    arguments = st.lists(st.tuples(st.sampled_from(NAMES), inner).map("".join), max_size=3).map(", ".join)
    return st.builds("{}({})".format, st.sampled_from(list(FUNCTIONS)), arguments)


EXPRESSIONS = st.recursive(
    st.sampled_from(VALUES) | st.sampled_from(list(DATA.columns)),
    lambda inner: calls(inner) | st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS[:17]), inner),
    max_leaves=5,
)
SOUP = st.lists(st.sampled_from([*VALUES, *SIGNS, *SIGNS, "I(", "ns("]) | st.text(max_size=2), max_size=9).map(" ".join)


@settings(max_examples=200)
@given(calls(EXPRESSIONS) | EXPRESSIONS.map("I({})".format) | SOUP | SOUP.map("I({})".format))
def test_junk_ends_in_a_design_or_an_error_of_ours(right):
    with contextlib.suppress(se.SocembedError), warnings.catch_warnings(action="ignore", category=se.SocembedWarning):
        design = design_of(f"text ~ {right}", COMPLETE)
        assert np.isfinite(design.cells.matrix).all()
