"""Rank words by how far their vectors move, with no test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import between_values, describe_values
from socembed.design.usage import Usage
from socembed.errors import InputError, counted, listing, warn
from socembed.models.embedding import Embedding
from socembed.models.posterior.distances import cosine, euclidean


def distance_table(
    embedding: Embedding, usage: Usage, name: str | None, between: Sequence[Any] | None, ids: np.ndarray
) -> pd.DataFrame:
    """A row per word of `ids`, ranked by how far its vector moves `between` two values of the term `name`.

    By default those are the first and last levels.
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
    words = [embedding.vocabulary.words[i] for i in ids]
    table = pd.DataFrame({"word": words, "n_first": usage.at(ids, ends[0]), "n_second": usage.at(ids, ends[1])})
    table = table.assign(l2=euclidean(*means), cosine=cosine(*means)).sort_values("l2", ascending=False, kind="stable")
    table = table.reset_index(drop=True).assign(rank=np.arange(1, len(table) + 1))

    first, second = (describe_values(end) for end in ends)
    absent = [table["n_first"] == 0, table["n_second"] == 0]
    notes = [f"absent from {first} and {second}", f"absent from {first}", f"absent from {second}"]
    table["note"] = np.select([absent[0] & absent[1], *absent], notes, "")
    if len(guessed := table.loc[table["note"] != "", "word"]):
        warn(
            f"Found {counted(len(guessed), 'word')} with no use in {first} or none in {second}: {listing(guessed, 5)}. "
            "Their distances rest on the model alone. To leave them out, keep the rows whose note is empty."
        )
    return table
