"""The paths for large corpora, with their thresholds lowered until a small one takes them."""

import errno
import gc
import os
import sys
import tempfile
import tracemalloc

import pandas as pd
import psutil
import pytest
from helpers import quick_fit

import socembed as se
from socembed._compute import large
from socembed.read.sources import as_table
from socembed.text import numbering


@pytest.fixture
def shrink(monkeypatch, tmp_path):
    def shrink():
        monkeypatch.setattr(large, "ON_DISK_FROM", 4000)
        monkeypatch.setattr(large, "PIECE", 1000)
        monkeypatch.setattr(numbering, "_BATCH_CHARACTERS", 5000)
        (tmp_path / "scratch").mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    return shrink


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "tokens.parquet"])
def test_a_streamed_file_gives_the_dataframes_result(topical, name, shrink, tmp_path):
    data = topical.assign(group=topical["group"] * 300)  # a long cell that is no text
    data.loc[[3, 4, 5], "text"] = [None, "sea1 sea2", data["text"][6]]
    if name.startswith("tokens"):
        data["text"] = data["text"].str.split()
    if name.endswith("parquet"):
        data.to_parquet(tmp_path / name)
    else:
        data.to_csv(tmp_path / name, sep="\t" if "tsv" in name else ",", index=False)
    expected = quick_fit("text ~ group + year", data, phrases=["sea1 sea2"], epochs=1)
    shrink()
    res = quick_fit("text ~ group + year", tmp_path / name, phrases=["sea1 sea2"], epochs=1)
    assert res.vectors().equals(expected.vectors())
    assert str(res.summary()) == str(expected.summary())
    pd.testing.assert_frame_equal(
        res.similarity("cell", "law1", by="year"), expected.similarity("cell", "law1", by="year")
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_reading_for_a_fit_never_holds_the_texts(suffix, shrink, tmp_path):
    data = pd.DataFrame({"text": [f"{i} " + "word " * 1000 for i in range(6000)], "group": "a"})
    getattr(data, f"to_{suffix}")(tmp_path / f"a.{suffix}")
    shrink()
    tracemalloc.start()
    try:
        table = as_table(tmp_path / f"a.{suffix}", "text ~ group")
        assert tracemalloc.get_traced_memory()[1] < data["text"].str.len().sum() / 2
    finally:
        tracemalloc.stop()
    assert len(table.frame) == len(data)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's mapped files")
def test_the_files_belong_to_the_result_and_go_with_it(topical, shrink, tmp_path):
    def held():
        gc.collect()
        return [part for part in psutil.Process().memory_maps() if str(tmp_path) in part.path]

    shrink()
    res = quick_fit("text ~ group", topical)
    res.save(tmp_path / "model")
    assert held()
    assert list((tmp_path / "scratch").iterdir()) == []
    table = res.drift()
    del res
    assert held() == []
    assert se.load(tmp_path / "model").drift().equals(table)


def test_a_full_disk_is_a_clear_error(topical, shrink, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shrink()
    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    with pytest.raises(se.SocembedError, match=r"No space left.*TMPDIR"):
        quick_fit("text ~ group", topical)
