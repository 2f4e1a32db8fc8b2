"""Formulas against R's own numbers, which from_r/make.R wrote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import design_of

from socembed.design.columns import covariate_frame, usable_documents
from socembed.design.table import InputTable
from socembed.formula.terms import parse_formula
from socembed.formula.vectors import is_factor, kind_of, level_order, numbers, texts

FROM_R = Path(__file__).parent / "from_r"
DATA = pd.read_csv(FROM_R / "data.csv", parse_dates=["date"]).assign(text="a b")
DATA["school"] = pd.Categorical(DATA["school"], ["none", "little", "some", "degree"], ordered=True)


def lines(name):
    return [line.split("\t") for line in (FROM_R / name).read_text().splitlines()]


def floats(values):
    return np.array(values.replace("NA", "nan").split(";"), float)


def computed(call, data=DATA):
    formula = parse_formula(f"text ~ {call}", data)
    return formula.atoms[0].evaluate(covariate_frame(formula, data), {})


def assert_as_in_r(found, kind, levels, values):
    if kind in ("factor", "text"):
        assert texts(found).fillna("NA").tolist() == values.split(";")
        assert is_factor(found) == (kind == "factor") or kind == "text"
        if kind == "factor":
            assert texts(pd.Series(level_order(found))).tolist() == levels.split(";")
    else:
        assert kind == ("number" if isinstance(found, np.ndarray) else kind_of(found))
        found = found.ravel("F") if isinstance(found, np.ndarray) else numbers(found)
        np.testing.assert_allclose(found, floats(values), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("name", ["calls.tsv", "generated.tsv"])
def test_values(name):
    assert len(lines(name)) > 200
    for call, *expected in lines(name):
        print(call)  # shown if it fails
        assert_as_in_r(computed(call), *expected)


def test_nullable_columns_give_the_same():
    nullable = DATA.convert_dtypes()
    for call, *expected in lines("calls.tsv"):
        if any(name in call for name in ("age", "voted", "region")):
            assert_as_in_r(computed(call, nullable), *expected)


def test_the_rows_used_are_those_that_r_keeps():
    checked = 0
    for call, _, _, values in lines("calls.tsv") + lines("generated.tsv")[:100]:
        own = np.array(values.split(";"))
        may_be_nan = any(sign in call for sign in ("/", "%%", "^"))  # which is refused, where R drops the row
        if any(name in call for name in ("NA", "age", "voted", "region", "cut", "factor")) and not may_be_nan:
            keep, dropped, _ = usable_documents(InputTable(DATA), parse_formula(f"text ~ {call}", DATA), [], "drop")
            assert keep.tolist() == (own != "NA").tolist(), call
            assert sum(dropped.values()) == (own == "NA").sum()
            checked += 1
    assert checked > 60


@pytest.mark.filterwarnings("ignore:bs.. is extended")
@pytest.mark.parametrize(("call", "values"), lines("predicted.tsv"), ids=lambda text: text[:60] * (";" not in text))
def test_bases_at_other_values(call, values):
    (factor,) = design_of(f"text ~ {call}", DATA).factors.values()
    found = factor.values(pd.DataFrame({"year": [1890, 1933.5, 2020]}))
    np.testing.assert_allclose(found.ravel("F"), floats(values), rtol=1e-9, atol=1e-10)


def test_operators_between_terms():
    columns = pd.DataFrame(columns=["y", *"abcde"])
    for right, labels in lines("terms.tsv"):
        found = [{atom.label for atom in term.atoms} for term in parse_formula(f"y ~ {right}", columns).terms]
        assert found == [set(label.split(":")) for label in labels.split(";") if label], right
