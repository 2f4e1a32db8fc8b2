"""A saved model keeps its coding. socembed 0.1.0 wrote version-1-formulas, and the answers beside it."""

import json
from pathlib import Path

import pandas as pd
import pytest
from design.formula_corpus import AT, OPTIONS, TODAY, formula_corpus
from helpers import design_of, with_own_clusters

import socembed as se
from socembed.design import curves
from socembed.design.earlier import evaluate_as_earlier
from socembed.fitting import restoring

FIXTURES = Path(__file__).parents[1] / "fixtures"
OLD = FIXTURES / "version-1-formulas.socembed"
DATA = formula_corpus()


@pytest.fixture(scope="module")
def today():
    return se.fit(TODAY, DATA, **OPTIONS)


def saved(res, path, corpus=True):
    res.save(path / "model", corpus=corpus, overwrite=True)
    return se.load(path / "model")


def assert_answers(res, name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    p_values = res.drift(words=["sea1"]).set_index("term")["p_value"].to_dict()
    assert p_values == pytest.approx(expected["p_value"], rel=1e-3)
    assert res.vectors(AT).loc["sea1"].tolist() == pytest.approx(expected["vector"], abs=1e-5)
    assert res.coef("sea1").index.tolist() == expected["coef"]


def codings(of):
    design = of._embedding.design if isinstance(of, se.Results) else of
    return {atom.label: basis.round(9).tolist() for atom, basis in design.bases(design.frame).items()}


def test_an_old_file_keeps_its_coding_through_data_update_and_saving(tmp_path, monkeypatch):
    old = se.load(OLD)
    again = saved(old, tmp_path)
    bare = saved(again, tmp_path, corpus=False)
    assert_answers(bare, "version-1-formulas")
    # Giving data back makes the context vectors anew. At dim=2 most are rounding noise, which differs by processor.
    monkeypatch.setattr(restoring, "_seeded_vectors", lambda *_: old._tests.windows.context_vectors)
    for res in (old, again, se.load(tmp_path / "model", DATA), se.load(OLD, DATA).update(". ~ .")):
        assert codings(res) == codings(bare)
        named = [note.split(" keeps")[0][9:] for note in res._facts.notes.all if "earlier version" in note]
        assert named == ["I(gov == 1 & female)", "I(female + war)", "ns(year, df=3)", "C(floor(date))"]


def test_a_dot_keeps_the_old_coding_beside_new_terms_and_a_whole_formula_is_read_anew(tmp_path):
    old = se.load(OLD, DATA)
    mixed = old.update(". ~ . - I(female+war) - log(age) + I(!(age > 50))", progress=False)
    again = saved(mixed, tmp_path)
    kept = {label: basis for label, basis in codings(old).items() if label not in ("I(female + war)", "log(age)")}
    assert codings(again) == codings(mixed)
    assert codings(mixed).keys() == {*kept, "I(!(age > 50))"}
    assert {label: codings(mixed)[label] for label in kept} == kept

    formula = "text ~ I(gov == 1 & female) + I(female + war) + ns(year, df=3) + C(floor(date))"
    anew = codings(old.update(formula, progress=False))
    assert anew == codings(design_of(formula, DATA))
    assert all(basis != codings(old)[label] for label, basis in anew.items())


def test_files_of_format_version_3_open_with_their_own_knots(monkeypatch):
    monkeypatch.setattr(curves, "_knots", lambda *_: pytest.fail("the knots were placed again"))
    assert_answers(se.load(FIXTURES / "version-3-formulas.socembed", DATA), "version-3-formulas")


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
        assert codings(restored) == codings(res)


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


@pytest.mark.parametrize(
    "code",
    ["_0 . to_csv ( 'sprung' )", "open ( 'sprung' , 'w' )", "_0 + 9 ** 9 ** 9", "[ _0 ] * 10 ** 12", "lambda : _0"],
)
def test_an_old_files_code_is_never_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, OverflowError, TypeError), match=r"not available|range error|only numbers"):
        evaluate_as_earlier(code, [DATA["gov"]], {})
    assert not list(tmp_path.iterdir())
