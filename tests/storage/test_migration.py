"""Older files keep their coding, and checkpoints resume. An early build wrote version-1-formulas and its answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import design_of
from released import formats
from storage import first_formulas
from storage.formula_corpus import AT, formula_corpus

import socembed as se
from socembed._compute.archive import read_archive
from socembed._compute.checkpoint import Checkpoint
from socembed.fitting import restoring
from socembed.formula.terms import Atom
from socembed.storage import migration

FIXTURES = Path(__file__).parents[1] / "fixtures"
OLD = FIXTURES / "version-1-formulas.socembed"
CSV = FIXTURES / "formats.csv"
DATA = formula_corpus()


@pytest.fixture
def data():
    return pd.read_csv(CSV, keep_default_na=False)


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


@pytest.mark.parametrize("name", ["version-1-formulas", "release-0.1-formulas-saved-again", "version-5-saved-again"])
def test_an_old_file_keeps_its_coding_through_data_update_and_saving(name, tmp_path, monkeypatch):
    old = se.load(path := FIXTURES / f"{name}.socembed")
    again = saved(old, tmp_path)
    bare = saved(again, tmp_path, corpus=False)
    assert_answers(bare, "version-1-formulas")
    # Giving data back makes the context vectors anew. At dim=2 most are rounding noise, which differs by processor.
    monkeypatch.setattr(restoring, "_context_vectors", lambda *_: old._tests.windows.context_vectors)
    for res in (old, again, se.load(tmp_path / "model", DATA), se.load(path, DATA).update(". ~ .")):
        assert codings(res) == codings(bare)
        named = [note.split(" keeps")[0][9:] for note in res._facts.notes.all if "keeps the coding" in note]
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


def test_files_of_format_version_3_open_with_their_own_knots():
    """Its breaks were learnt before they dropped a row, so learning them anew would give others."""
    assert_answers(se.load(FIXTURES / "version-3-formulas.socembed", DATA), "version-3-formulas")


def test_a_file_of_today_evaluates_no_formula_at_the_documents_values(tmp_path, monkeypatch):
    old = se.load(OLD)
    old.save(tmp_path / "model", corpus=True)
    monkeypatch.setattr(Atom, "evaluate", lambda *_: pytest.fail("an atom was evaluated"))
    res = se.load(tmp_path / "model")
    assert res.drift(top=3).equals(old.drift(top=3))
    assert res.vectors({"year": 1950}).equals(old.vectors({"year": 1950}))
    assert res.coef("sea1").equals(old.coef("sea1"))


@pytest.mark.parametrize("call", first_formulas.UNCHANGED + first_formulas.CHANGED)
def test_a_call_keeps_the_values_that_the_first_builds_gave_it(call):
    expected = json.loads((FIXTURES / "first-formulas.json").read_text())[call]
    factor = migration._factor(call, first_formulas.DATA, {"scalings": {"any": None}})
    found = first_formulas.coding(factor)
    assert found["levels"] == expected["levels"]
    assert found["values"] == pytest.approx(expected["values"], rel=1e-9, abs=1e-10)
    assert bool(factor.atom.coded_as) == (call in first_formulas.CHANGED)


def test_a_term_that_no_longer_has_its_saved_scale_is_warned_of():
    content = read_archive(OLD, "socembed model", 1)
    content["design"]["scalings"]["log(age)"]["whitening"] *= 1.001
    with pytest.warns(se.SocembedWarning, match=r"log\(age\) cannot be coded"):
        migration.migrated(content)


def test_a_terms_label_is_split_only_between_its_atoms():
    frame = pd.DataFrame(columns=["a", "b:c", "d e"])
    atoms = ["a", "`b:c`", "cut(a, 1:3)", "I(a == '):')", "d e", "splines::ns(a, 2)"]
    assert migration._atom_labels(":".join(atoms), frame) == atoms
    assert migration._atom_labels("b:c", frame) == ["b:c"]


@pytest.mark.parametrize("call", ["I((gov).to_csv('sprung'))", "I(gov + open('sprung', 'w'))", "I(lambda: gov)"])
def test_an_old_files_code_is_never_run(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(se.SocembedError):
        migration._factor(call, DATA, {"scalings": {}})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("from_file", [False, True])
def test_an_earlier_checkpoint_resumes_as_often_as_it_is_stopped(from_file, data, tmp_path):
    """Today's rules would change its tokens, its levels and its rows, and would refuse its phrase."""
    path, expected = (
        shutil.copy(FIXTURES / "release-0.1-half-trained.checkpoint", tmp_path),
        json.loads((FIXTURES / "release-0.1.json").read_text())["untidy"],
    )
    arguments = {"data": CSV if from_file else data, "checkpoint": path, **formats.UNTIDY}
    saved = Checkpoint(path).state["losses"]
    formats.stopped_fit(3, **arguments)
    assert Checkpoint(path).state["losses"][:-1] == saved
    res = se.fit(**arguments)
    assert res.diagnostics()["value"].tolist() == pytest.approx(expected["losses"], rel=1e-5)
    assert res.vectors().index.tolist() == expected["words"]
    assert res.vectors().to_numpy() == pytest.approx(np.array(expected["vectors"]), rel=2e-3, abs=2e-4)
    assert "The checkpoint was begun by" in str(res.summary())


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
