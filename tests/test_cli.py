import subprocess
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.cli import main


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(topical, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    topical.to_csv("texts.csv", sep=";", index=False)


def test_fit_then_summary_and_drift(capsys):
    assert (
        main(["fit", "text ~ group + year", "texts.csv", "--cluster", "author", "--dim", "8", "-o", "m", "--corpus"])
        == 0
    )
    fitting = capsys.readouterr()
    assert "%|" in fitting.err
    assert main(["summary", "m"]) == 0
    assert capsys.readouterr().out == fitting.out == f"{se.load('m').summary()}\n"
    assert main(["drift", "m", "--term", "year", "--between", "1910", "1990", "--csv", "out.csv"]) == 0
    expected = se.load("m").drift("year", between=(1910, 1990))
    pd.testing.assert_frame_equal(expected.drop(columns="note"), pd.read_csv("out.csv").drop(columns="note"))
    assert main(["drift", "m", "--words", "cell"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 3


def test_flags_for_reading_the_table(topical, capsys):
    (res := quick_fit("text ~ group", topical, cluster="author")).save("m", corpus=True)
    assert main(["drift", "m", "--min-change", "0.2", "--sort", "change", "--csv", "out.csv"]) == 0
    expected, table = res.drift(min_change=0.2, sort="change"), pd.read_csv("out.csv")
    assert table["word"].tolist() == expected["word"].tolist()
    assert table["p_value"].tolist() == pytest.approx(expected["p_value"].tolist(), nan_ok=True)
    capsys.readouterr()
    assert main(["summary", "m", "--kinds", "word", "number"]) == 0
    assert capsys.readouterr().out == f"{res.summary(kinds=['word', 'number'])}\n"


@pytest.mark.parametrize(
    ("flags", "texts"),
    [
        (["--sheet", "0"], ["unit", "a", "b"]),
        (["--sheet", "2020"], ["c"]),
        (["--sheet", "0", "--skip", "1"], ["a", "b"]),
        (["--sheet", "0", "--skip", "2,4"], ["a"]),
    ],
)
def test_sheets_by_position_or_name_and_skipped_rows(fit, flags, texts):
    with pd.ExcelWriter("a.xlsx") as writer:
        pd.DataFrame({"text": ["unit", "a", "b"], "x": 1}).to_excel(writer, sheet_name="2019", index=False)
        pd.DataFrame({"text": ["c"], "x": 1}).to_excel(writer, sheet_name="2020", index=False)
    assert main(["fit", "text ~ x", "a.xlsx", *flags]) == 0
    assert fit.call_args.args[1].frame["text"].tolist() == texts


@pytest.fixture
def fit(monkeypatch):
    monkeypatch.setattr(se, "fit", fit := mock.Mock())
    return fit


@pytest.mark.parametrize(
    ("flags", "column", "passed"),
    [
        ([], "x", {}),
        (["--cluster", "auto"], "x", {"cluster": "auto"}),
        (["--cluster", "none"], "x", {"cluster": None}),
        (["--cluster", "auto"], "Auto", {"cluster": ["auto"]}),
        (["--cluster", "none"], "none", {"cluster": ["none"]}),
        (["--cluster", "author, year"], "x", {"cluster": ["author", "year"]}),
    ],
)
def test_what_cluster_passes_to_fit(topical, fit, flags, column, passed):
    topical.assign(**{column: 1}).to_csv("texts.csv", index=False)
    assert main(["fit", "text ~ group", "texts.csv", *flags]) == 0
    assert fit.call_args.kwargs == {"progress": True, **passed}


def test_the_demo_is_the_plain_call(fit):
    assert main(["demo"]) == 0
    assert fit.call_args.kwargs == {}


@pytest.mark.parametrize(("flags", "corpus"), [([], False), (["--no-corpus"], False), (["--corpus"], True)])
def test_texts_are_saved_only_when_asked_for(fit, flags, corpus):
    assert main(["fit", "text ~ group", "texts.csv", "-o", "m", *flags]) == 0
    assert fit.return_value.save.call_args.kwargs["corpus"] is corpus


def test_data_gives_the_texts_back(topical, fitted, capsys):
    fitted.save("m", corpus=False)
    question = ["drift", "m", "--term", "era", "--between", "early", "late", "--words", "cell", "--csv", "out.csv"]
    assert main(question) == 1
    assert "--data FILE" in capsys.readouterr().err
    pd.concat([topical.head(1), topical]).to_csv("odd.dta", sep="\t", index=False)
    reading = ["--data", "odd.dta", "--data-format", "delimited", "--sep", "tab"]
    assert main([*question, *reading]) == 1
    assert "not the corpus" in capsys.readouterr().err
    assert main([*question, *reading, "--data-skip", "1"]) == 0
    expected = fitted.drift("era", between=("early", "late"), words=["cell"])
    assert pd.read_csv("out.csv")["p_value"].item() == pytest.approx(expected["p_value"].item(), rel=0.01)
    assert main(["summary", "m", "--data", "texts.csv", "--words", "law*"]) == 0
    assert "law*" in capsys.readouterr().out


def test_data_takes_the_fits_vectors(fitted, capsys):
    fitted.to_word2vec("vectors.txt")
    assert main(["fit", "text ~ group", "texts.csv", "--method", "alc", "--vectors", "vectors.txt", "-o", "m"]) == 0
    question = ["drift", "m", "--words", "law*", "--data", "texts.csv"]
    assert main(question) == 1
    assert "vectors=...). (Errors name arguments as Python does" in capsys.readouterr().err
    assert main([*question, "--vectors", "vectors.txt"]) == 0


@pytest.mark.parametrize("target", ["speeches.csv", "~/speeches.csv", "folder/metadata.csv", "folder/1.txt"])
@pytest.mark.parametrize("command", [["fit", "text ~ group", "folder", "-o"], ["drift", "m", "--csv"]])
def test_an_output_onto_the_users_file_is_refused_before_the_work(topical, fit, monkeypatch, capsys, command, target):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setattr(se, "load", fit)
    Path("folder").mkdir()
    Path("folder/1.txt").write_text("The house will come to order.")
    se.write_csv(pd.DataFrame({"file": ["1.txt"], "group": ["a"]}), "folder/metadata.csv")
    se.write_csv(topical, "speeches.csv")
    before = Path(target).expanduser().read_bytes()
    assert main([*command, target]) == 1
    assert "overwrite=True is --overwrite" in capsys.readouterr().err
    assert not fit.called
    assert Path(target).expanduser().read_bytes() == before


def test_commands_can_be_run_again_and_overwrite_replaces_the_rest():
    fit = ["fit", "text ~ group", "texts.csv", "--dim", "8", "--epochs", "1", "--quiet", "-o", "m"]
    for name in ("m", "out.csv"):
        Path(name).write_text("my notes")
    assert [main([*fit, "--overwrite"]), main(fit)] == [0, 0]
    drift = ["drift", "m", "--csv", "out.csv"]
    assert [main(drift), main([*drift, "--overwrite"]), main([*drift, "--top", "3"])] == [1, 0, 0]
    assert len(pd.read_csv("out.csv")) == 3


def test_exported_words_are_not_formulas(topical):
    tokens = topical["text"].str.replace("cell", "=cmd()").str.replace("ship", "-2+3").str.split()
    quick_fit("text ~ group", topical.assign(text=tokens)).save("m")
    assert main(["drift", "m", "--csv", "out.csv"]) == 0
    table = pd.read_csv("out.csv")
    assert {"'=cmd()", "'-2+3"} <= set(table["word"])
    assert table["estimate"].min() < 0  # numbers stay numbers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "text ~ grup", "texts.csv"], "Did you mean 'group'"),
        (["fit", "text ~ group", "text.csv"], "Did you mean 'texts.csv'"),
        (["fit", "text ~ group", "texts.csv", "-o", "texts.csv"], "replace the input"),
        (["fit", "text ~ group", "texts.csv", "-o", "./texts.csv", "--overwrite"], "replace the input"),
        (["fit", "text ~ group", "texts.csv", "-o", "m", "--checkpoint", "m"], "replace the input"),
        (["drift", "m", "--data", "texts.csv", "--csv", "texts.csv", "--overwrite"], "replace the input"),
        (["fit", "text ~ group", "texts.csv", "-o", "absent/m"], "Cannot write"),
        (["fit", "text ~ group", "texts.csv", "--draws", "5"], "no option 'draws'"),
        (["summary", "texts.csv"], "not a socembed model"),
        (["drift", "."], "Cannot read"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_1(capsys, arguments, message):
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize(
    ("arguments", "code"), [*(([c, "--help"], 0) for c in ("demo", "fit", "summary", "drift")), ([], 2)]
)
def test_help_and_usage(capsys, arguments, code):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == code
    assert "usage: socembed" in "".join(capsys.readouterr())


def test_an_id_column_is_refused_by_name():
    data = pd.DataFrame({"text": "a b c", "id": [f"doc {i}" for i in range(50_000)]})
    with pytest.raises(se.SocembedError, match=r"term id alone has 50,000 columns.*cluster="):
        se.fit("text ~ id", data)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_a_memory_cap_counts_as_the_machines_memory(sotu):
    sotu.assign(id=sotu.index.astype(str) + "th").to_parquet("sotu.parquet")
    command = f"ulimit -v 4000000; exec {sys.executable} -m socembed fit 'text ~ id' sotu.parquet --dim 300 --quiet"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert done.returncode == 1
    assert "the machine has 4.1 GB. The term id alone has 237 columns" in done.stderr
