"""Files of each format open, answer as they did, and take their data back. `formats.py` wrote them."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import formats

import socembed as se
from socembed._compute.checkpoint import Checkpoint

FIXTURES = Path(__file__).parents[1] / "fixtures"
CSV = FIXTURES / "formats.csv"
HAS_TEXTS = {"release-0.1": True, "release-0.1-without-texts": False, "version-4": False, "version-4-with-texts": True}
UNTIDY = ["release-0.1-untidy", "release-0.1-untidy-without-texts"]


@pytest.fixture
def data():
    return pd.read_csv(CSV, keep_default_na=False)


@cache
def recorded(name):
    writer = "version-4" if name.startswith("version-4") else "release-0.1"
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


@pytest.mark.parametrize("from_file", [False, True])
def test_an_earlier_checkpoint_resumes_as_often_as_it_is_stopped(from_file, data, tmp_path):
    """Today's rules would change its tokens, its levels and its rows, and would refuse its phrase."""
    path, expected = (
        shutil.copy(FIXTURES / "release-0.1-half-trained.checkpoint", tmp_path),
        recorded("release-0.1")["untidy"],
    )
    arguments = {"data": CSV if from_file else data, "checkpoint": path, **formats.UNTIDY}
    saved = Checkpoint(path).state["losses"]
    formats.stopped_fit(3, **arguments)
    assert Checkpoint(path).state["losses"][:-1] == saved
    res = se.fit(**arguments)
    assert res.diagnostics()["value"].tolist() == pytest.approx(expected["losses"], rel=1e-5)
    assert res.vectors().index.tolist() == expected["words"]
    assert res.vectors().to_numpy() == pytest.approx(np.array(expected["vectors"]), rel=2e-3, abs=2e-4)
    assert "The checkpoint was begun by socembed 0.1" in str(res.summary())


def test_an_earlier_checkpoint_is_kept_from_other_data(data, tmp_path):
    path = Path(shutil.copy(FIXTURES / "release-0.1-half-trained.checkpoint", tmp_path))
    with pytest.raises(se.SocembedError, match="it differs in 'data'"):
        se.fit(data=data[1:], checkpoint=path, **formats.UNTIDY)
    assert path.read_bytes() == (FIXTURES / path.name).read_bytes()


def test_a_new_checkpoint_resumes_under_the_current_rules(data, tmp_path):
    arguments = {"formula": "text ~ era", "data": data, "cluster": None, **formats.SMALL}
    formats.stopped_fit(2, checkpoint=tmp_path / "state", **arguments)
    res = se.fit(checkpoint=tmp_path / "state", **arguments)
    assert res.vectors().equals(se.fit(**arguments).vectors())
    assert "https" not in res.vectors().index
