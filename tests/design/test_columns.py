"""Which rows a formula uses, and that a saved model knows them again."""

import pandas as pd
import pytest
from helpers import with_own_clusters
from storage.formula_corpus import OPTIONS, TODAY, formula_corpus

import socembed as se

DATA = formula_corpus()


@pytest.fixture(scope="module")
def today():
    return se.fit(TODAY, DATA, **OPTIONS)


def test_rows_are_dropped_and_kept_by_their_terms(today):
    assert today.data.index.tolist() == DATA.index[DATA["age"] > DATA["age"].min()].tolist()
    text = " ".join(str(today.summary(top=1)).split())
    assert "1 missing cut(age, " in text
    assert f"{today.data['region'].isna().sum()} documents with missing region" in text
    with pytest.raises(se.SocembedError, match=r"1 row with missing cut\(age"):
        se.fit(TODAY, DATA, missing="raise", **OPTIONS)
    with pytest.raises(se.SocembedError, match="undefined"):
        se.fit("text ~ sqrt(age - 30)", DATA, **OPTIONS)
    for change in (". ~ . + region", ". ~ . + cut(year, c(1900, 1950, 2000))"):
        with pytest.raises(se.SocembedError, match=r"is missing in \d+ documents.*fit\(\)"):
            today.update(change)


@pytest.mark.parametrize("change", [None, "text ~ female"])
def test_data_is_given_back_after_terms_dropped_rows(today, tmp_path, change):
    res = today.update(change, progress=False)
    res.save(tmp_path / "model")
    for data in (DATA, DATA.loc[res.data.index]):
        restored = se.load(tmp_path / "model", data)
        pd.testing.assert_frame_equal(restored.data, res.data)
        assert restored.drift(top=3).equals(res.drift(top=3))


@with_own_clusters
def test_queries_cope_with_a_covariate_that_has_missing_values():
    data = DATA.assign(age=DATA["age"].mask(DATA["gov"] == 0).astype("Int64"))
    data = data.assign(filled=data["age"].fillna(40))
    res = se.fit("text ~ ifelse(is.na(age), 40, age) * female", data, **OPTIONS)
    plain = se.fit("text ~ filled * female", data, **OPTIONS)
    for ask in (
        lambda one, _: one.drift("female", between=(False, True))["p_value"],
        lambda one, name: one.drift(name, between=(30, 60), at={"female": True})["p_value"],
    ):
        pd.testing.assert_series_equal(ask(res, "age"), ask(plain, "filled"))
    assert len(res.similarity("sea1", "sea2", by="age")) == 5
    assert len(res.explain("sea1", "age"))
    assert res.placebo("age", n=2, top=3, progress=False)["rate"].notna().all()
