"""The drift table: a test per word and term, corrected over each term's family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.hypotheses import tested_cells
from socembed.drift.corrections import adjust, correction_name
from socembed.drift.hotelling import paper_tests
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, check_between, check_choice
from socembed.models.embedding import Embedding

COLUMNS = ["word", "term", "n", "n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df"]
COLUMNS += ["p_value", "p_adjusted", "significant", "note"]
PAPER_COLUMNS = ["l2", "cosine", "kl"]


def drift_table(
    tests: DriftTests | StoredTests,
    embedding: Embedding,
    ids: np.ndarray,
    correction: str,
    alpha: float,
    term: str | None = None,
    between: Sequence[Any] | None = None,
    at: At = None,
    test: str = "robust",
) -> pd.DataFrame:
    """The table for the words `ids`, which are the correction's family. Only the published test uses the vectors."""
    check_choice("test", test, ["robust", "paper"])
    check_between("alpha", alpha, 0, 1)
    correction, design = correction_name(correction), embedding.design
    terms = list(design.terms) if term is None else [design.find_term(term)]
    if between is not None and len(terms) != 1:
        raise InputError("between= needs the term whose values it names, as in drift('decade', between=...).")
    columns = COLUMNS + PAPER_COLUMNS if test == "paper" else COLUMNS
    if not terms:
        return pd.DataFrame(columns=columns)
    if test == "robust":
        results = tests.robust(terms, ids, between, at)
    else:
        results = [paper_tests(embedding, tests.usage, one, ids, between, at) for one in terms]

    words, tables = pd.DataFrame({"word": [embedding.vocabulary.words[i] for i in ids]}), []
    counts: dict[bytes, pd.DataFrame] = {}  # most terms are tested in the same cells
    for one, result in zip(terms, results, strict=True):
        cells = tested_cells(design, one, between, at)
        if cells.tobytes() not in counts:
            counts[cells.tobytes()] = words.join(tests.counts(ids, cells))
        adjusted = adjust(result["p_value"].to_numpy(), correction, alpha)
        table = (
            counts[cells.tobytes()]
            .assign(**result)
            .assign(term=one.label, p_adjusted=adjusted, significant=adjusted <= alpha)
        )
        tables.append(table[columns].sort_values(["significant", "estimate"], ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)
