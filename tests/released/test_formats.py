"""Files of each format open, answer as they did, and take their data back. `formats.py` and
`formula_fixtures.py` wrote them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import formats, formula_fixtures

import socembed as se
from socembed.text.tokenizer import tokenize

FIXTURES = Path(__file__).parents[1] / "fixtures"
CSV = FIXTURES / "formats.csv"
HAS_TEXTS = {"release-0.1": True, "release-0.1-without-texts": False, "version-4": False, "version-4-with-texts": True}
UNTIDY = ["release-0.1-untidy", "release-0.1-untidy-without-texts"]


@pytest.fixture
def data():
    return pd.read_csv(CSV, keep_default_na=False)


@cache
def recorded(name):
    writer = name[: len("version-4")] if name.startswith("version") else "release-0.1"
    return json.loads((FIXTURES / f"{writer}.json").read_text())


def assert_answers(res, name, how, with_texts):
    found, expected = formats.answers(res, with_texts), recorded(name)[name][how]
    assert list(found) == list(expected)
    for question, table in expected.items():
        assert list(found[question]) == list(table), question
        for column, values in table.items():
            if column == "p_value":  # rounding acts on its exponent
                assert np.log(found[question][column]) == pytest.approx(np.log(values), 2e-3, 2e-4, nan_ok=True)
            else:
                assert found[question][column] == pytest.approx(values, abs=1e-6), (question, column)


@pytest.mark.parametrize("name", HAS_TEXTS)
def test_a_file_opens_with_its_answers(name):
    res = se.load(FIXTURES / f"{name}.socembed")
    assert_answers(res, name, "loaded", HAS_TEXTS[name])
    assert "cell" in str(res.summary())


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("name", HAS_TEXTS)
def test_a_file_takes_its_data_back(name, from_file, data):
    res = se.load(FIXTURES / f"{name}.socembed", data=CSV if from_file else data)
    assert_answers(res, name, "fitted", True)


@pytest.mark.parametrize("name", HAS_TEXTS)
def test_a_file_refuses_other_data(name, data):
    moved = {column: np.roll(data[column], 1) for column in ("text", "party")}
    moved["author"] = data["author"].where(data.index != 0, "author 2")
    for other in [data[1:], *(data.assign(**{column: values}) for column, values in moved.items())]:
        with pytest.raises(se.SocembedError, match="data= is not the corpus"):
            se.load(FIXTURES / f"{name}.socembed", data=other)


@pytest.mark.parametrize("name", HAS_TEXTS)
def test_a_file_can_be_saved_again(name, data, tmp_path):
    se.load(FIXTURES / f"{name}.socembed").save(tmp_path / "same", corpus=HAS_TEXTS[name])
    assert_answers(se.load(tmp_path / "same"), name, "loaded", HAS_TEXTS[name])
    se.load(FIXTURES / f"{name}.socembed").save(tmp_path / "plain")
    assert_answers(se.load(tmp_path / "plain", data=data), name, "fitted", True)


@pytest.mark.parametrize("name", ["version-4", "version-4-with-texts"])
def test_a_file_keeps_the_clusters_that_were_chosen(name):
    res = se.load(FIXTURES / f"{name}.socembed")
    assert res.clusters == recorded(name)["clusters"]
    assert "author" in res.clusters["party"]
    assert "Repeated passages" in str(res.summary())


@pytest.mark.parametrize("name", ["version-6", "version-6-with-texts"])
def test_a_file_keeps_its_weights_and_its_test_of_whole_texts(name, data):
    path, data = FIXTURES / f"{name}.socembed", formats.with_weights(data)
    for res, how in ((se.load(path), "loaded"), (se.load(path, data=data), "fitted")):
        assert_answers(res, name, how, how == "fitted" or "texts" in name)
        assert np.log(res.anova()["p_value"]).tolist() == pytest.approx(np.log(recorded(name)["anova"]), 2e-3, 2e-4)
    with pytest.raises(se.SocembedError, match="weights differ"):
        se.load(path, data=data.assign(w=data["w"] ** 2))


@pytest.mark.filterwarnings("ignore:Took '-' as missing")
@pytest.mark.parametrize("name", ["version-7", "version-7-with-texts"])
def test_a_file_keeps_its_folding_its_spellings_and_its_coded_senses(name, data):
    path = FIXTURES / f"{name}.socembed"
    assert_answers(se.load(path), name, "loaded", "texts" in name)
    assert se.load(path).neighbors("NA\u0162IE").equals(se.load(path).neighbors("na\u021bie"))
    res = se.load(path, data=formats.in_two_ways(data))
    assert_answers(res, name, "fitted", True)
    assert "two spellings split" in str(res.summary())
    assert res.senses("cell").shares("party")["estimate"].tolist() == pytest.approx(recorded(name)["shares"], abs=1e-4)


def test_an_earlier_model_keeps_the_tokens_that_today_are_folded():
    words = " \u062d\u064f\u0631 W\u00e4hler:innen a_b"
    rules = se.load(FIXTURES / "release-0.1.socembed")._embedding.vocabulary.rules
    assert tokenize(words, rules) == ["\u062d\u064f\u0631", "w\u00e4hler", "innen", "a", "b"]


@pytest.mark.parametrize("name", UNTIDY)
def test_an_earlier_model_keeps_its_untidy_levels(name):
    res = se.load(FIXTURES / f"{name}.socembed")
    assert set(res.data["bloc"]) == {"left", "Left", "right", "#N/A"}
    assert res.vectors().to_numpy() == pytest.approx(np.array(recorded(name)["untidy"]["vectors"]), abs=1e-6)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("name", UNTIDY)
def test_an_earlier_model_with_untidy_levels_takes_its_data_back(name, from_file, data):
    res = se.load(FIXTURES / f"{name}.socembed", data=CSV if from_file else data)
    assert res.data["bloc"].tolist() == data["bloc"].tolist()
    assert set(res.examples("cell", at={"bloc": "#N/A"})["bloc"]) == {"#N/A"}


@pytest.mark.parametrize("kind", ["", "-without-texts"])
@pytest.mark.parametrize("name", formula_fixtures.FITS)
@pytest.mark.parametrize("writer", ["release-0.1-formulas", "version-5"])
def test_a_file_with_calls_in_its_formula_keeps_its_numbers(writer, name, kind, tmp_path):
    path, data = FIXTURES / f"{writer}-{name}{kind}.socembed", formula_fixtures.corpus()
    expected = json.loads((FIXTURES / f"{writer}.json").read_text())[path.name]
    se.load(path).save(again := tmp_path / "again", corpus=True)
    for res in (se.load(path), se.load(again), se.load(path, data=data), se.load(again, data=data)):
        found = formula_fixtures.answers(res, formula_fixtures.AT[name])
        assert (found["nobs"], found["terms"]) == (expected["nobs"], expected["terms"])
        assert set(found["columns"]) >= set(expected["columns"])
        assert np.log(found["p_value"]) == pytest.approx(np.log(expected["p_value"]), 2e-3, 2e-4, nan_ok=True)
        # Without texts, the context vectors are computed again in single precision, which each BLAS rounds otherwise.
        assert found["estimate"] == pytest.approx(expected["estimate"], 1e-3 if kind else 0, 1e-5, nan_ok=True)
        for key in ("vector", "vector at"):
            assert found[key] == pytest.approx(expected[key], abs=1e-5, nan_ok=True), key


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.socembed")), ids=lambda path: path.stem)
def test_every_file_is_the_same_model_when_it_is_saved_again(path, tmp_path):
    res = se.load(path)
    res.save(tmp_path / "again", corpus=True)
    again = se.load(tmp_path / "again")
    words = ["bank"] if "encoder" in path.stem else res.vocab[:3]
    for ask in (lambda one: one.vectors(), lambda one: one.data, lambda one: one.drift(words=words)):
        pd.testing.assert_frame_equal(ask(again), ask(res), check_exact=True)
    assert (again.glance().equals(res.glance()), again.clusters) == (True, res.clusters)
