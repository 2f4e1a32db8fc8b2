"""Rank words by how far their vectors move, with no test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import between_values
from socembed.errors import InputError
from socembed.inference.distances import cosine, euclidean
from socembed.inference.model import FittedModel


def distance_table(
    model: FittedModel, name: str | None, between: Sequence[Any] | None, ids: np.ndarray
) -> pd.DataFrame:
    design = model.design
    if name is None and len(design.terms) != 1:
        raise InputError("drift_ranking() needs the term to move along, as in drift_ranking('decade').")
    term = design.terms[0] if name is None else design.find_term(name)
    if between is None:
        levels = getattr(design.factors[term.atoms[0]], "order", None) or [
            next(iter(level.values())) for level in design.levels_by(term.atoms[0].columns[0], None)
        ]
        between = (levels[0], levels[-1])
    ends = between_values(design, term, between)
    means = [model.posterior.means(cells.matrix, cells.sizes, ids) for cells in map(design.cells_at, ends)]
    first, second = (model.uses(ids, design.documents_at(end, trends=False)) for end in ends)
    table = pd.DataFrame(
        {"word": [model.corpus.vocabulary.words[i] for i in ids], "n_first": first, "n_second": second}
    )
    table = table.assign(l2=euclidean(*means), cosine=cosine(*means)).sort_values("l2", ascending=False, kind="stable")
    return table.reset_index(drop=True).assign(rank=np.arange(1, len(table) + 1))
