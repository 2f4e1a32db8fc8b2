"""A writer replaces its own unedited output, so that a notebook can be run again, and nothing else."""

import io
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import docx
import openpyxl
import pandas as pd
import pytest

import socembed as se
from socembed._compute.checkpoint import Checkpoint

FIXTURES = Path(__file__).parents[1] / "fixtures"
WORDS = [["cell"], ["cell", "ship"]]
# Each writes one of two versions of its file.
WRITERS = {
    "write_csv": lambda res, i, path, **more: se.write_csv(res.drift(words=WORDS[i]).iloc[:, i:], path, **more),
    "to_csv": lambda res, i, path, **more: res.drift(words=WORDS[i]).to_csv(path, **more),
    "to_excel": lambda res, i, path, **more: res.drift(words=WORDS[i]).to_excel(path, engine="openpyxl", **more),
    "save": lambda res, i, path, **more: res.save(path, corpus=True, columns=["year"] * i, **more),
    "to_word2vec": lambda res, i, path, **more: res.to_word2vec(path, binary=bool(i), **more),
    "summary": lambda res, i, path, **more: res.summary(words=WORDS[i]).to_docx(path, **more),
    "side_by_side": lambda res, i, path, **more: se.side_by_side({"A": res}, WORDS[i], "group").to_docx(path, **more),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("SOCEMBED_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=WRITERS)
def writer(request, fitted):
    """The function that writes a version, and the path that it writes to."""
    path = Path("out.xlsx" if request.param == "to_excel" else "out")
    return lambda version, **more: WRITERS[request.param](fitted, version, path, **more), path


def assert_refused(write, path, cause=""):
    before, others = Path(path).read_bytes(), os.listdir()
    with pytest.raises(se.SocembedError, match=f"{path}' exists.*{cause}.*overwrite=True"):
        write()
    assert (Path(path).read_bytes(), os.listdir()) == (before, others)


def test_a_writer_replaces_its_own_output_and_leaves_no_other_file(writer):
    write, path = writer
    path.touch()
    write(0)
    first = path.read_bytes()
    write(1)
    assert b"" != first != path.read_bytes()
    assert os.listdir() == [path.name]


@pytest.mark.parametrize("by", [pd.DataFrame.to_csv, se.write_csv])
def test_the_corpus_is_replaced_only_on_request(writer, topical, by):
    write, path = writer
    by(topical, path)
    assert_refused(lambda: write(0), path)
    write(0, overwrite=True)
    assert b"author 1" not in path.read_bytes()[:10_000]
    write(1)


def test_one_writer_does_not_replace_anothers_file(fitted):
    kinds = ["write_csv", "save", "to_word2vec", "summary"]
    for first in kinds:
        WRITERS[first](fitted, 0, first)
        for second in set(kinds) - {first}:
            assert_refused(lambda: WRITERS[second](fitted, 0, first), first)  # noqa: B023
        with pytest.raises(se.SocembedError, match="not a socembed checkpoint"):
            Checkpoint(first)


def test_a_checkpoint_spares_a_file_that_took_its_place_and_is_no_model(fitted):
    checkpoint = Checkpoint("state")
    assert_refused(lambda: fitted.save("state"), "state", "another kind")
    Path("state").write_text("my thesis")
    assert_refused(lambda: checkpoint.save({}), "state")


def test_a_model_of_an_earlier_release_is_replaced(fitted):
    shutil.copy(FIXTURES / "version-1.socembed", "model")
    fitted.save("model")
    assert se.load("model").nobs == fitted.nobs


def test_edited_files_are_kept(fitted):
    for name in ("write_csv", "to_word2vec"):
        WRITERS[name](fitted, 0, name)
        Path(name).write_bytes(Path(name).read_bytes().replace(b"cell", b"jail"))
    WRITERS["summary"](fitted, 0, "summary")
    document = docx.Document("summary")
    document.add_paragraph("As the table shows")
    document.save("summary")
    for name in ("write_csv", "to_word2vec", "summary"):
        assert_refused(lambda: WRITERS[name](fitted, 0, name), name, "edited")  # noqa: B023


def test_results_and_other_tables_do_not_replace_the_users_data(fitted, topical):
    se.write_csv(topical.drop(columns="text"), "metadata.csv")
    assert_refused(lambda: se.write_csv(fitted.glance(), "metadata.csv"), "metadata.csv", "holds data")
    for corpus in (topical, topical.head(50), fitted.data.assign(text=topical["text"])):
        se.write_csv(corpus, "corpus.csv", overwrite=corpus.columns[0] != "text")
        counts = pd.DataFrame({"word": ["cell"], "n": [3]})
        assert_refused(lambda: se.write_csv(counts, "corpus.csv"), "corpus.csv", "holds data")  # noqa: B023


def test_a_coded_sheet_loses_no_label(fitted):
    senses = fitted.senses("cell", k=2)

    def draw(n=30):
        se.write_csv(senses.sample(n), "sheet.csv")

    draw(20)
    draw()
    for n_coded in (10, 30):  # in two sittings
        sheet = pd.read_csv("sheet.csv")
        sheet.loc[: n_coded - 1, "label"] = 1
        se.write_csv(sheet, "sheet.csv")
        assert_refused(draw, "sheet.csv", "labels")
    for other in (sheet.head(29), sheet.assign(label=2), fitted.glance()):
        assert_refused(lambda: se.write_csv(other, "sheet.csv"), "sheet.csv", "labels")  # noqa: B023
    sheet.to_csv("sheet.csv", sep=";")  # as a spreadsheet saves it
    assert_refused(draw, "sheet.csv", "edited")

    senses.sample(30).to_excel("sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    book.active["E2"] = "prison"
    book.save("sheet.xlsx")
    assert_refused(lambda: senses.sample(30).to_excel("sheet.xlsx"), "sheet.xlsx", "edited")


def test_another_process_knows_our_output_by_the_users_cache_folder(tmp_path, monkeypatch):
    for name in ("SOCEMBED_CACHE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    se.write_csv(pd.DataFrame({"a": [1]}), "a.csv")
    script = "import pandas, socembed; socembed.write_csv(pandas.DataFrame({'b': [2]}), 'a.csv')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("a.csv").read_text("utf-8-sig").split() == ["b", "2"]
    assert (tmp_path / ".cache" / "socembed").is_dir()


def test_without_a_cache_the_same_content_is_written_again(fitted, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    paths = {name: f"{name}.xlsx" if name == "to_excel" else name for name in WRITERS}
    for name, path in paths.items():
        WRITERS[name](fitted, 0, path)
    time.sleep(2)  # zip files are stamped with the time, in steps of two seconds
    for name, path in paths.items():
        WRITERS[name](fitted, 0, path)
    assert_refused(lambda: WRITERS["summary"](fitted, 1, "summary"), "summary")


def test_to_csv_is_otherwise_that_of_pandas(fitted):
    table = fitted.drift(top=3)
    expected = pd.DataFrame(table).to_csv(sep=";")
    table.to_csv(buffer := io.StringIO(), sep=";")
    assert table.to_csv(sep=";") == buffer.getvalue() == expected
    table.to_csv("/dev/null")
    table.to_csv("a.csv.gz")
    assert len(pd.read_csv("a.csv.gz")) == len(table)
    Path("log.csv").write_text("earlier\n")
    table.to_csv("log.csv", mode="a", sep=";")
    assert Path("log.csv").read_text().split() == ["earlier", *expected.split()]
