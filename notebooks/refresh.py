"""Run notebooks with their hidden code, and store their outputs. Widgets, progress bars and reports are left out."""

import sys
from pathlib import Path

import nbformat
from hidden import hidden_cells
from nbclient import NotebookClient

OPTIONS = {"timeout": None, "record_timing": False, "store_widget_state": False, "coalesce_streams": True}


def _is_live(data: dict[str, object]) -> bool:
    """Whether an output is a widget, the empty line of a progress bar, or a whole report."""
    is_report = str(data.get("text/html", "")).startswith("<iframe")
    return "application/vnd.jupyter.widget-view+json" in data or data == {"text/plain": ""} or is_report


def refresh(path: Path) -> list[str]:
    """Returns the errors. The outputs are stored all the same, since they show what the text should say."""
    notebook = nbformat.read(path, 4)
    shown = notebook.cells
    notebook.cells = [own for cell in shown for own in (cell, *hidden_cells(cell))]
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, allow_errors=True, **OPTIONS).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]

    notebook.cells = shown
    for number, cell in enumerate((cell for cell in shown if cell.cell_type == "code"), 1):
        cell.outputs = [o for o in cell.outputs if not _is_live(o.get("data", {}))]
        for numbered in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            numbered.execution_count = number
    nbformat.write(notebook, path)
    return ["\n".join([str(path), *output.traceback]) for output in outputs if output.output_type == "error"]


if __name__ == "__main__":
    sys.exit("\n\n".join(error for path in sys.argv[1:] for error in refresh(Path(path))) or None)
