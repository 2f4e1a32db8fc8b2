"""Rank words by how far their vectors move, with no test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import between_values
from socembed.design.usage import Usage
from socembed.errors import InputError
from socembed.models.embedding import Embedding
from socembed.models.posterior.distances import cosine, euclidean


def distance_table(
    embedding: Embedding, usage: Usage, name: str | None, between: Sequence[Any] | None, ids: np.ndarray
) -> pd.DataFrame:
    design = embedding.design
    if name is None and len(design.terms) != 1:
        raise InputError("drift_ranking() needs the term to move along, as in drift_ranking('decade').")
    term = design.terms[0] if name is None else design.find_term(name)
    if between is None:
        levels = getattr(design.factors[term.atoms[0]], "order", None) or [
            next(iter(level.values())) for level in design.levels_by(term.atoms[0].columns[0], None)
        ]
        between = (levels[0], levels[-1])
    ends = between_values(design, term, between)
    means = [embedding.means(end, ids) for end in ends]
    words = [embedding.vocabulary.words[i] for i in ids]
    table = pd.DataFrame({"word": words, "n_first": usage.at(ids, ends[0]), "n_second": usage.at(ids, ends[1])})
    table = table.assign(l2=euclidean(*means), cosine=cosine(*means)).sort_values("l2", ascending=False, kind="stable")
    return table.reset_index(drop=True).assign(rank=np.arange(1, len(table) + 1))
