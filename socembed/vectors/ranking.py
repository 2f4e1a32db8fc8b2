"""Rank words by how far their vectors move, with no test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import between_values, describe_values
from socembed.design.usage import Usage
from socembed.errors import InputError
from socembed.models.embedding import Embedding, cosine, euclidean


def distance_table(
    embedding: Embedding, usage: Usage, name: str | None, between: Sequence[Any] | None, ids: np.ndarray
) -> pd.DataFrame:
    """A row per word of `ids`, ranked by how far its vector moves `between` two values of the term `name`.

    By default those are the first and last levels. A word without a use at one of them has NaN, and comes last.
    """
    design = embedding.design
    if name is None and len(design.terms) != 1:
        raise InputError("drift_ranking() needs the term to move along, as in drift_ranking('decade').")
    term = design.terms[0] if name is None else design.find_term(name)
    if between is None:
        atom = term.atoms[0]
        declared = getattr(design.factors[atom], "order", None)
        levels = declared or [value for at in design.levels_by(atom.columns[0], None) for value in at.values()]
        between = (levels[0], levels[-1])
    ends = between_values(design, term, between)
    means = [embedding.means(end, ids) for end in ends]
    (n_first, in_first), (n_second, in_second) = ((usage.word_counts(e)[ids], usage.used_words(e)[ids]) for e in ends)
    first, second = (describe_values(end) for end in ends)
    notes = [f"absent from {first} and {second}", f"absent from {first}", f"absent from {second}"]
    table = pd.DataFrame(
        {
            "word": [embedding.vocabulary.words[i] for i in ids],
            "n_first": n_first,
            "n_second": n_second,
            "l2": np.where(in_first & in_second, euclidean(*means), np.nan),
            "cosine": np.where(in_first & in_second, cosine(*means), np.nan),
            "note": np.select([~in_first & ~in_second, ~in_first, ~in_second], notes, ""),
        }
    ).sort_values("l2", ascending=False, kind="stable", ignore_index=True)
    table.insert(5, "rank", pd.Series(table.index + 1).where(table["l2"].notna()))
    return table
