import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import DIM, Counting, neighbours

import socembed as se

FIXTURES = Path(__file__).parents[1] / "fixtures"
WORDS = ["bank", "w29", {"river": ["river", "side"]}]  # a concept may have a word's name


@pytest.fixture
def asked(plain):
    res = plain.update(encoder=se.Encoder(Counting(), max_uses=60, corpus_sample=50))
    res.drift(words=[*WORDS, *(f"w{i}" for i in range(12))])
    return res


def reloaded(res, folder, data=None, **options):
    function = res._tests.contexts.encoder.model
    so_far = len(function.seen)
    res.save(folder / "model", **options)
    assert len(function.seen) == so_far
    return se.load(folder / "model", data=data)


@pytest.mark.parametrize("corpus", [True, False])
def test_a_file_keeps_the_results_of_its_encoded_uses(asked, tmp_path, corpus):
    loaded = reloaded(asked, tmp_path, corpus=corpus)
    assert loaded.settings == asked.settings
    for words in (WORDS, [f"w{i}" for i in range(11)]):
        pd.testing.assert_frame_equal(loaded.drift(words=words), asked.drift(words=words))
    assert str(loaded.summary(words=WORDS)) == str(asked.summary(words=WORDS))
    with pytest.raises(se.SocembedError, match="data="):
        loaded.summary()


def test_with_tokens_a_file_answers_new_questions_about_those_uses(asked, texts, tmp_path):
    for data in (None, texts):
        loaded = reloaded(asked, tmp_path, data, corpus=True).update(cluster=None)
        assert loaded.compare("bank", "w29").equals(asked.update(cluster=None).compare("bank", "w29"))


def test_without_texts_a_file_has_no_vector_of_a_use(asked, tmp_path):
    reloaded(asked, tmp_path, corpus=False)
    archive = zipfile.ZipFile(tmp_path / "model")
    shapes = [np.load(archive.open(name)).shape for name in archive.namelist() if name.endswith(".npy")]
    assert not [shape for shape in shapes if shape[1:] == (DIM,)]
    assert b"Side," not in archive.read("manifest.json")


def test_data_is_checked_without_encoding(asked, texts, tmp_path):
    loaded = reloaded(asked, tmp_path, texts, corpus=False)
    with pytest.raises(se.SocembedError, match=r"update\(encoder="):
        loaded.drift(words=WORDS)
    again = loaded.update(encoder=se.Encoder(neighbours, max_uses=60, corpus_sample=50))
    assert again.drift(words=WORDS).equals(asked.drift(words=WORDS))
    reordered = texts["text"].str.split().map(lambda words: " ".join(words[1::-1] + words[2:]))
    with pytest.raises(se.SocembedError, match="not the corpus"):
        se.load(tmp_path / "model", data=texts.assign(text=reordered))


@pytest.mark.parametrize("corpus", [True, False])
def test_a_file_from_before_any_encoding(plain, tmp_path, corpus):
    loaded = reloaded(plain.update(encoder=Counting()), tmp_path, corpus=corpus)
    assert loaded.neighbors("bank").equals(plain.neighbors("bank"))
    with pytest.raises(se.SocembedError, match="data="):
        loaded.drift(words=["bank"])


def test_tokens_stand_in_for_the_texts_with_a_warning(plain, tmp_path):
    plain.save(tmp_path / "model", corpus=True)
    with pytest.warns(se.SocembedWarning, match="only tokens"):
        table = se.load(tmp_path / "model").update(encoder=neighbours).drift(words=["bank"])
    assert table["p_value"].item() > 0.01


@pytest.mark.parametrize("name", ["version-3-encoder", "version-3-encoder-without-texts"])
def test_files_of_version_3_open(name):
    expected = json.loads((FIXTURES / "version-3-encoder.json").read_text())
    row = se.load(FIXTURES / f"{name}.socembed").drift(words=["bank"]).iloc[0]
    assert row[list(expected)].tolist() == pytest.approx(list(expected.values()), rel=1e-4)
