"""Corpora as they are published: without a header, beside their metadata, as quanteda's objects, or with markup."""

import textwrap
from pathlib import Path
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.read import markup

FROM_R = Path(__file__).parent / "from_r"
SPEECHES = 'u1\tThe house will come to order.\nu2\tI thank the member.\nu3\t"Order" is what he said.\n'
TEI = """<?xml version="1.0"?><TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>
<u who="#Ann"><seg>Order, please.</seg></u><u who="#Bo"><seg>Thank</seg><seg>you.</seg></u></body></text></TEI>"""
CONLLU = "# sent_id = 1\n" + "".join(
    f"{i}\t{word}\t{word}\tX\t_\t_\t0\troot\t_\t_\n" for i, word in [(1, "We"), (2, "go")]
)
NEXIS = "Tax rises\nBody\nThe tax rose today.\nEnd of Document\n\nWar ends\nBody\nThe war is over.\nEnd of Document\n"


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def test_a_file_without_a_header_keeps_its_first_speech(tmp_path):
    path = written(tmp_path / "speeches.tsv", SPEECHES)
    told = se.read_corpus(path, header=False)
    assert told.columns.tolist() == ["column_1", "column_2"]
    assert told["column_2"].tolist() == [line.split("\t")[1] for line in SPEECHES.splitlines()]
    with pytest.warns(se.SocembedWarning, match="has no header"):
        assert se.read_corpus(path).equals(told)


def test_a_first_line_that_may_be_a_text_is_named(tmp_path):
    path = written(tmp_path / "speeches.tsv", "Ann\tThe house will come to order.\nBo\tI thank the member.\n")
    with pytest.warns(se.SocembedWarning, match="header=False"):
        se.read_corpus(path)


def test_parlamint_folders_are_joined_with_their_metadata(tmp_path):
    for year, first in ((2019, 1), (2020, 4)):
        ids = [f"GB_{year}.u{i}" for i in range(first, first + 3)]
        written(tmp_path / f"{year}/GB_{year}.txt", "".join(f"{one}\tWe thank {one} very much.\n" for one in ids))
        for ending, party in (("meta", "Llafur"), ("meta-en", "Labour")):
            rows = "".join(f"{one}\t{year}-01-02\t{party if one != ids[0] else '-'}\n" for one in reversed(ids))
            written(tmp_path / f"{year}/GB_{year}-{ending}.tsv", "ID\tDate\tSpeaker_party\n" + rows)
    written(tmp_path / "00README.txt", "About this corpus.")
    with pytest.warns(se.SocembedWarning, match="Took '-' as missing in 2 rows"):
        table = se.read_corpus(tmp_path, metadata=tmp_path, on="ID", header=False)
    assert table["Date"].dt.year.tolist() == [2019] * 3 + [2020] * 3
    assert table["Speaker_party"].fillna("").tolist() == ["", "Llafur", "Llafur"] * 2
    assert all(one in text for one, text in zip(table["ID"], table["column_2"], strict=True))


def test_a_join_counts_rows_without_a_partner_and_names_repeated_keys(tmp_path):
    path = written(tmp_path / "texts.csv", "id,text\n1,one\n2,two\n3,three\n")
    with pytest.warns(se.SocembedWarning) as caught:
        table = se.read_corpus(
            path, metadata=pd.DataFrame({"key": [2.0, 1.0, 9.0], "x": list("bac")}), on={"id": "key"}
        )
    assert table["x"].fillna("").tolist() == ["a", "b", ""]
    assert "No metadata for 1 row" in str(caught[0].message)
    assert "No text for 1 row" in str(caught[1].message)
    with pytest.raises(se.SocembedError, match="'2' more than once"):
        se.read_corpus(path, metadata=pd.DataFrame({"id": [1, 2, 2], "x": list("abc")}), on="id")
    with pytest.raises(se.SocembedError, match="No id of the texts"):
        se.read_corpus(path, metadata=pd.DataFrame({"id": ["u1"], "x": ["a"]}), on="id")


@pytest.mark.parametrize("sign", ["-", ".", "?", "--", "\u2014"])
@pytest.mark.parametrize("from_file", [False, True])
def test_a_sign_for_no_value_is_missing_and_counted(sign, from_file, topical, tmp_path):
    data = topical.assign(group=topical["group"].mask(topical.index < 7, sign))
    data.to_csv(tmp_path / "texts.csv", index=False)
    with pytest.warns(se.SocembedWarning) as caught:
        res = quick_fit("text ~ group", tmp_path / "texts.csv" if from_file else data, epochs=1)
    assert "missing in 7 rows of 'group'" in str(caught[0].message)
    assert (res.nobs, set(res.data["group"])) == (113, {"a", "b"})


def test_a_dash_for_no_speaker_is_no_cluster(topical):
    habits = topical["author"].str.replace(" ", "").map(lambda habit: f" {habit} law1 " * 20)
    data = topical.assign(text=topical["text"] + habits, author=topical["author"].mask(topical.index < 30, "-"))
    res = quick_fit("text ~ group", data, epochs=1)
    assert res.clusters == {"group": ["author"]}
    assert res.drift()["n_clusters"].max() == 40 + 30
    assert "30 rows of 'author'" in " ".join(str(res.summary()).split())


def test_a_minus_beside_a_plus_is_a_level(tmp_path):
    path = written(tmp_path / "texts.csv", "text,tone\none,-\ntwo,+\nthree,0\n")
    assert se.read_corpus(path)["tone"].tolist() == ["-", "+", "0"]


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("quanteda_corpus.rda", ["Peace, at last", "Café and tax", "The war"]),
        ("quanteda_tokens.rds", [["Peace", "", "last"], ["Café", "", "tax"], ["The", "war"]]),
    ],
)
def test_quanteda_objects_come_with_their_document_variables(name, texts):
    table = se.read_corpus(FROM_R / name)
    assert table.columns.tolist() == ["doc_id", "text", "year", "party", "day"]
    assert table["text"].tolist() == texts
    assert table["doc_id"].tolist() == ["first", "second", "third"]
    assert table["party"].cat.categories.tolist() == ["Whig", "Tory"]
    assert table["year"].fillna(0).tolist() == [1990, 1991, 0]
    assert table["day"].dt.day.tolist() == [1, 2, 3]


def test_texts_that_are_each_a_list_of_one_string_are_read_as_strings(few_words):
    wrapped = quick_fit("text ~ group", few_words.assign(text=few_words["text"].map(lambda text: [text])), epochs=1)
    assert wrapped.examples("cell").equals(quick_fit("text ~ group", few_words, epochs=1).examples("cell"))


@pytest.mark.parametrize(("text", "kind"), [(TEI, "XML"), (CONLLU, "CoNLL-U"), (NEXIS, "Nexis")])
@pytest.mark.parametrize("name", ["corpus.txt", "folder/corpus.txt"])
def test_markup_is_named(text, kind, name, tmp_path):
    written(tmp_path / name, text)
    with pytest.raises(se.SocembedError, match=kind):
        se.read_corpus(tmp_path / name.split("/")[0])


def test_a_nexis_export_for_word_is_named(tmp_path):
    document = docx.Document()
    for line in NEXIS.splitlines():
        document.add_paragraph(line)
    document.save(tmp_path / "export.docx")
    for path in (tmp_path, tmp_path / "export.docx"):
        with pytest.raises(se.SocembedError, match="lnt_read"):
            se.read_corpus(path)


@pytest.mark.parametrize(
    ("text", "recipe", "texts"),
    [(TEI, markup.XML, ["Order, please.", "Thank you."]), (CONLLU, markup.CONLLU, [["We", "go"]])],
)
def test_the_recipes_run(text, recipe, texts, tmp_path):
    names = {"path": written(tmp_path / "corpus", text), "pd": pd, "Path": Path, "ElementTree": ElementTree}
    exec("import conllu\n" + textwrap.dedent(recipe.partition("\n")[2]), names)
    assert names["data"]["text"].tolist() == texts


def test_a_date_before_1678_is_read(tmp_path):
    path = written(tmp_path / "texts.csv", "text,date\none,1641-11-22\ntwo,1990-01-31\n")
    for options in ({}, {"date_format": "%Y-%m-%d"}):
        assert se.read_corpus(path, **options)["date"].dt.year.tolist() == [1641, 1990]


def test_vectors_with_word_classes_or_cut_short_are_named(few_words, tmp_path):
    lines = [f"{word}_NOUN {i} 1 2\n" for i, word in enumerate(sorted(set(few_words["text"][0].split())))]
    for header, message in (("", "word class"), ("2000000 3\n", "cut short")):
        path = written(tmp_path / "words.vec", header + "".join(lines))
        with pytest.raises(se.SocembedError, match=message):
            se.fit("text ~ group", few_words, method="alc", vectors=path, progress=False)
