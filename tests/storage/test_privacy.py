"""A file saved with corpus=False names no cluster and no file."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from storage.formula_corpus import OPTIONS, formula_corpus

import socembed as se
from socembed.errors import Note
from socembed.fitting.training import Parts
from socembed.report.facts import Notes

pytestmark = pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = formula_corpus()[["text", "female", "age"]].assign(
    speaker=["quill2", "NULL", *(f"Quill{i % 30}" for i in range(2, 60))]
)


def secrets_in(path, secrets=("quill", "ward-seven", "'null'")):
    with zipfile.ZipFile(path) as archive:
        content = b"".join([path.read_bytes(), *map(archive.read, archive.namelist())]).lower()
    return [secret for secret in secrets if secret.encode() in content]


@pytest.fixture(scope="module")
def res(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward-seven")
    data = DATA.assign(age=["NA", *range(59)], is_Quill2=DATA["speaker"] == "Quill2")
    (folder / "ward-seven.csv").write_text(f"Exported today\n{data.to_csv(index=False)}")
    options = {"method": "gibbs", "draws": 4, "warmup": 2, "chains": 1, "checkpoint": folder / "ward-seven"}
    return se.fit("text ~ female", folder / "ward-seven.csv", **OPTIONS | options)


def test_notes_settings_doubts_and_other_columns_name_nothing(res, tmp_path):
    res.save(path := tmp_path / "model", corpus=True, columns=["speaker"])
    assert secrets_in(path) == ["quill", "ward-seven", "'null'"]
    for one in (res, se.load(path)):
        one.save(path, corpus=False, columns=["age"] * (one is res), overwrite=True)
        assert secrets_in(path) == []
    notes = se.load(path).summary().notes
    assert len(notes) == len(res.summary().notes)
    se.load(path).save(path)
    assert se.load(path).summary().notes == notes


def test_the_packages_notes_say_what_may_be_kept_of_them(res, tmp_path):
    res.save(path := tmp_path / "model")
    notes = se.load(path).summary().notes
    assert "the header" in notes[0]
    assert notes[0].endswith("(1 row).")
    assert "in 'speaker', values that differ only in case or spaces" in notes[1]
    assert notes[3:] == res.summary().notes[3:]


def test_a_note_is_saved_whole_or_as_its_topic_count_and_the_models_columns(res, tmp_path):
    harmless = Note("Only 12 clusters of 'speaker'.", quotes_user=False)
    quoting = Note("Quill7 has odd dates.", "dates", amount="3 rows", columns=["female", "is_Quill2"])
    facts = replace(res._facts, notes=Notes([quoting], [harmless], []))
    se.Results(Parts(facts, res._embedding, res._tests)).save(path := tmp_path / "model", corpus=True)
    se.load(path).save(path, overwrite=True)
    gist = "Withheld, as it may name files or clusters: a note on dates ('female', 3 rows)."
    assert se.load(path)._facts.notes.all == [gist, harmless]


def test_an_older_files_notes_are_kept_only_if_they_were_filtered(tmp_path):
    for name, are_kept in [("version-4", True), ("version-4-with-texts", False)]:
        se.load(FIXTURES / f"{name}.socembed").save(tmp_path / "model", overwrite=True)
        assert ("Only 24 clusters" in " ".join(se.load(tmp_path / "model")._facts.notes.all)) == are_kept


@pytest.mark.parametrize(
    "note",
    [
        "Something new about Quill7 and ward-seven.csv, in 12 documents.",
        "Repaired the encoding of 12 documents, such as /home/ward-seven/notes and 80417.",
        "Duplicates: 12 documents, most of them by 'Quill7'.",
        'Only 12 clusters, as "O\'Quill" has 12 documents.',
        "ward-seven's 12 documents have an open 'quote Quill7",
    ],
)
def test_a_note_or_setting_that_is_added_later_is_safe_too(res, tmp_path, note):
    more = {"settings": res._facts.settings | {"lexicon": "ward-seven.txt"}, "lines": [("Read", "from ward-seven.txt")]}
    facts = replace(res._facts, notes=Notes([note], [note], [note]), **more)
    se.Results(Parts(facts, res._embedding, res._tests)).save(tmp_path / "model", corpus=False)
    assert secrets_in(tmp_path / "model", ["quill", "ward-seven", "and 80417"]) == []
    notes = se.load(tmp_path / "model").summary().notes
    assert [said.startswith("Withheld") for said in notes] == [True] * 3


@pytest.mark.parametrize("corpus", [True, False])
def test_an_old_file_without_texts_loses_its_names_when_saved_again(tmp_path, corpus):
    old = FIXTURES / "version-1-names-in-notes.socembed"
    assert secrets_in(old) == ["quill", "ward-seven", "'null'"]
    se.load(old).save(tmp_path / "model", corpus=corpus)
    assert secrets_in(tmp_path / "model") == []
    assert se.load(tmp_path / "model").drift().equals(se.load(old).drift())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("text ~ I(speaker == 'Quill3')", {}, "covariate too"),
        ("text ~ female", {"stopwords": ["quill3"]}, "stopwords=.*'Quill3'"),
    ],
)
def test_ids_that_the_model_needs_are_warned_of(tmp_path, formula, options, message):
    res = se.fit(formula, DATA, **OPTIONS, **options)
    with pytest.warns(se.SocembedWarning, match=message):
        res.save(tmp_path / "model", corpus=False)
