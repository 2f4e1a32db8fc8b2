"""Fixtures shared by the tests and by the examples in docstrings."""

import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import settings

import socembed as se

matplotlib.use("Agg")
os.environ.setdefault("SOCEMBED_HANSARD_PART", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Long files go first, so that parallel workers end together. The poster needs few of the compiled loops for texts,
# so it runs while the other worker compiles those.
FIRST = (
    "notebooks/posterior",
    "tests/drift",
    "notebooks",
    "tutorials",
    "tests/test_process",
    "socembed",
    "tests/models",
)
EXAMPLES_WITH_RESULTS = ("socembed.results", "socembed.word_senses", "socembed.api.load", "socembed.specifications")


def place_in_order(item: pytest.Item) -> int:
    return next((place for place, start in enumerate(FIRST) if item.nodeid.startswith(start)), len(FIRST))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=place_in_order)
    for item in items:
        if item.path.name == "han_hansard.ipynb" and not os.environ.get("SOCEMBED_REFERENCE_DATA"):
            item.add_marker(pytest.mark.skip("SOCEMBED_REFERENCE_DATA is not set, so there is no Hansard file"))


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
        if request.node.name.startswith(EXAMPLES_WITH_RESULTS):
            names["res"] = request.getfixturevalue("recent")
