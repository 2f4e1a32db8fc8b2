"""A spreadsheet's errors are missing in a DataFrame, as in a file."""

import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.errors import SocembedWarning
from socembed.read.sources import as_table

ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#WERT!"]


def with_errors(data, column, dtype=object):
    return data.assign(**{column: pd.Series([*ERRORS, *data[column][len(ERRORS) :]], dtype=dtype)})


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_errors_are_missing_and_the_users_table_is_left_alone(few_words, dtype):
    data = with_errors(few_words, "group", dtype).set_axis([0] * len(few_words))
    before = data.copy()
    found = as_table(data, "text ~ group").frame["group"]
    assert found.isna().tolist() == [True] * 4 + [False] * (len(data) - 4)
    assert dtype != "category" or list(found.cat.categories) == ["a", "b"]
    pd.testing.assert_frame_equal(data, before)


def test_other_cells_stay():
    data = pd.DataFrame({"text": [["#N/A"], ["a", "b"]], "tag": ["#metoo", "N/A"], "x": [{"a": 1}, 2]})
    assert as_table(data, "text ~ tag").frame is data


@pytest.mark.filterwarnings("ignore:Not clustered")
@pytest.mark.parametrize("column", ["group", "year", "author"])
def test_their_rows_are_counted_and_the_model_takes_its_data_back(few_words, tmp_path, column):
    data = with_errors(few_words, column)
    with pytest.warns(SocembedWarning, match=f"as missing in 4 rows of '{column}'"):
        res = quick_fit("text ~ group + year", data, cluster="author")
    assert res.vectors().equals(quick_fit("text ~ group + year", few_words[4:], cluster="author").vectors())
    assert f"missing {column}" in str(res.summary())
    res.save(tmp_path / "model")
    assert se.load(tmp_path / "model", data=data).data.index.tolist() == data.index[4:].tolist()


@pytest.mark.filterwarnings("ignore:Took ")
def test_they_are_missing_for_every_purpose(few_words):
    data = with_errors(few_words, "era")
    with pytest.raises(se.SocembedError, match="4 rows with missing era"):
        quick_fit("text ~ era", data, missing="raise")
    with pytest.raises(se.SocembedError, match="by='era' is missing in 4 documents"):
        quick_fit("text ~ group", data, cluster=None).gap("cell", "group", by="era")
