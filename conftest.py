"""Fixtures shared by the tests and by the examples in docstrings."""

import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

import socembed as se

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sotu() -> pd.DataFrame:
    return se.datasets.load_sotu()


@pytest.fixture(scope="session")
def recent(sotu: pd.DataFrame) -> se.Results:
    """The fit that the examples in `Results` call `res`."""
    return se.fit("text ~ decade + party", sotu.tail(60), dim=20, progress=False)


@pytest.fixture(scope="session")
def reference_data() -> Path:
    if not (folder := os.environ.get("SOCEMBED_REFERENCE_DATA")):
        pytest.skip("SOCEMBED_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def _examples(request: pytest.FixtureRequest) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        names = request.getfixturevalue("doctest_namespace")
        names["folder"] = request.getfixturevalue("tmp_path")
        if request.node.name.startswith(("socembed.results", "socembed.files.load")):
            names["res"] = request.getfixturevalue("recent")
