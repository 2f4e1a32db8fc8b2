"""The code that a notebook keeps out of sight, in its text cells. The tests run it at its place.

A solution is a Python block within <details>. A check of what the text claims is a comment, `<!-- check ... -->`.
"""

import re

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

_HIDDEN = re.compile(r"<!-- check\n(.*?)-->|<details>.*?```python\n(.*?)```", re.DOTALL)


def hidden_cells(cell: NotebookNode) -> list[NotebookNode]:
    found = _HIDDEN.findall(cell.source) if cell.cell_type == "markdown" else []
    return [new_code_cell(check or solution) for check, solution in found]
