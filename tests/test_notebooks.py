"""nbval runs the notebooks, but would pass one that was stored without outputs, and it never looks at figures."""

from pathlib import Path

import nbformat
import pytest
from hidden import hidden_cells

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("tutorials/*.ipynb")])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_as_it_ran_from_top_to_bottom(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1)), "run `make notebooks`"
    checked = [cell for cell in cells if "nbval-check-output" in cell.metadata.get("tags", [])]
    assert checked
    assert all(cell.outputs for cell in checked)
    for cell in cells:
        assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in cell.outputs)
        assert ".plot_" not in cell.source or any("image/png" in output.get("data", {}) for output in cell.outputs)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tutorials/*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_has_a_place_to_try_and_hides_its_solutions_and_checks(path):
    cells = nbformat.read(path, 4).cells
    places = [number for number, cell in enumerate(cells) if cell.source == "# Your turn"]
    assert places
    for number in places:
        assert cells[number + 1].source.startswith("<details>")
        assert len(hidden_cells(cells[number + 1])) >= 2  # the solution, and a check of it
    assert not any("assert " in cell.source for cell in cells if cell.cell_type == "code")


def test_the_samples_are_small():
    assert sum(path.stat().st_size for path in ROOT.glob("data_samples/*.*")) < 1e6
