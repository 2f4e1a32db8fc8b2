"""What a plain `save` leaves out, and what it never takes away."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se


@pytest.fixture(scope="module")
def data(few_words):
    """An interview a year. "modern" is said from 1990 on."""
    data = few_words.assign(year=1900 + np.arange(120), diagnosis=["well", "ill", "unsure"] * 40)
    data.loc[90:, "text"] += " modern sea1"
    data.loc[0, "text"] += " Zebulon"
    return data.set_axis([f"person{i}@example.org" for i in range(120)])


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ year + group", data, epochs=1)


def content(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist())).lower()


def test_it_holds_no_text_row_label_or_cluster_name(res, data, tmp_path):
    res.save(path := tmp_path / "model")
    assert res.clusters["group"] == ["author"]
    for secret in (b"zebulon", b"example.org", b"author 1", b"diagnosis"):
        assert secret not in content(path)
    with pytest.raises(se.SocembedError, match="data="):
        se.load(path).examples("cell")
    assert se.load(path).drift().equals(res.drift())
    assert se.load(path, data=data).examples("cell").equals(res.examples("cell"))
    with pytest.raises(se.SocembedError, match="not the corpus"):
        se.load(path, data=data.assign(author=np.roll(data["author"], 1)[np.arange(120) // 2]))


def test_with_texts_it_holds_no_column_of_few_values(res, tmp_path):
    res.save(path := tmp_path / "model", corpus=True)
    assert [own.column for own in se.load(path)._tests.documents.groupings] == ["year", "author"]


def test_counts_are_of_five_documents_or_more_and_still_show_where_a_word_is_absent(res, data, tmp_path):
    res.save(path := tmp_path / "model")
    loaded = se.load(path)
    stored = loaded._tests.usage.counts.toarray()[res.vocab.index("ship")]
    assert stored[::5].tolist() == data["text"].str.count("ship").to_numpy().reshape(-1, 5).sum(axis=1).tolist()
    assert stored.sum() == stored[::5].sum()
    table = loaded.similarity("modern", "sea1", at={"year": 1950})
    assert (table["n_a"].item(), table["estimate"].isna().item()) == (0, True)
    table = loaded.similarity("modern", "sea1", at={"year": 2000})
    assert (table["n_a"].isna().item(), table["estimate"].isna().item()) == (True, False)
    assert loaded.similarity("modern", "sea1")["n_a"].item() == 30
    by_group = quick_fit("text ~ year + group", data.assign(year=data["year"] // 2), epochs=1)
    by_group.save(path)
    with pytest.raises(se.SocembedError, match=r"pooled.*data="):
        se.load(path).drift("group", test="paper")


def test_a_glob_needs_the_texts_since_it_may_match_rare_words(res, tmp_path):
    res.save(path := tmp_path / "model")
    for words in (["shi*"], {"ships": ["shi*"]}):
        with pytest.raises(se.SocembedError, match="data="):
            se.load(path).drift(words=words)


def test_saving_a_loaded_model_loses_no_column_and_no_text(res, tmp_path):
    res.save(path := tmp_path / "model", corpus=True, columns=["diagnosis"])
    with pytest.raises(se.SocembedError, match="holds texts"):
        se.load(path).save(path)
    for corpus in (True, False):
        se.load(path).save(path, corpus=corpus, overwrite=not corpus)
        pd.testing.assert_series_equal(se.load(path).data["diagnosis"], res.data["diagnosis"], check_index=False)
