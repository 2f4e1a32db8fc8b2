"""Fixtures shared by the tests and by the examples in docstrings."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from hidden import hidden_cells
from hypothesis import settings

import socembed as se

matplotlib.use("Agg")
os.environ.setdefault("SOCEMBED_HANSARD_PART", "1")
# The records of written files stay out of the home folder. They outlive a run, as the lessons' output does.
os.environ["SOCEMBED_CACHE"] = str(Path(__file__).parent / ".pytest_cache" / "socembed")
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
EXAMPLES_WITH_RESULTS = (
    "socembed.results",
    "socembed.word_senses",
    "socembed.api.load",
    "socembed.api.side_by_side",
    "socembed.report.layout",
    "socembed.report.pages",
    "socembed.studies.comparisons",
)


def place_in_order(item: pytest.Item) -> int:
    return next((place for place, start in enumerate(FIRST) if item.nodeid.startswith(start)), len(FIRST))


def with_hidden_code(item: pytest.Item) -> Iterator[pytest.Item]:
    """The item, and for a notebook's cell the solutions and checks in the text between it and the next."""
    yield item
    if type(item).__name__ == "IPyNbCell":
        cells = item.parent.nb.cells
        texts = takewhile(lambda cell: cell.cell_type != "code", cells[cells.index(item.cell) + 1 :])
        for number, cell in enumerate(own for text in texts for own in hidden_cells(text)):
            options = {"cell_num": item.cell_num, "cell": cell, "options": defaultdict(bool, check=False)}
            yield type(item).from_parent(item.parent, name=f"{item.name}, hidden {number}", **options)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [own for item in sorted(items, key=place_in_order) for own in with_hidden_code(item)]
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
def _close_figures() -> Iterator[None]:
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _examples(request: pytest.FixtureRequest) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        names = request.getfixturevalue("doctest_namespace")
        names["folder"] = request.getfixturevalue("tmp_path")
        if request.node.name.startswith(EXAMPLES_WITH_RESULTS):
            names["res"] = request.getfixturevalue("recent")
