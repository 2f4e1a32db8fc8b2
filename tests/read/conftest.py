from functools import partial

import pytest
from models.toy_method import Bigrams

import socembed as se
from socembed.models.registry import METHODS


@pytest.fixture
def read(tmp_path):
    """Save bytes or text under a name, and read that file."""

    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return se.read_corpus(tmp_path / name, **options)

    return read


@pytest.fixture
def toy_fit(monkeypatch):
    """`fit` with a method that trains nothing."""
    monkeypatch.setitem(METHODS, "bigrams", Bigrams)
    return partial(se.fit, method="bigrams", dim=8, progress=False)
