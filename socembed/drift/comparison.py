"""The across-word test: do two words have the same vector?"""

import numpy as np
import pandas as pd

from socembed.design.cells import At, Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, describe_values, with_intercept
from socembed.drift.hotelling import published_table
from socembed.drift.robust import robust_test
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_choice
from socembed.models.embedding import Embedding


def compare_words(tests: DriftTests, embedding: Embedding, a: str, b: str, at: At, test: str) -> pd.DataFrame:
    """One row. Only the published test uses the embedding."""
    check_choice("test", test, ["robust", "paper"])
    documents, vocabulary = tests.documents, embedding.vocabulary
    ids = np.array([vocabulary.index(a), vocabulary.index(b)])
    if ids[0] == ids[1]:
        raise InputError(f"compare() needs two different words, but got {a!r} twice.")
    inside = documents.design.documents_at(at, trends=False)
    positions = [documents.occurrences(word, inside) for word in ids]
    sizes = np.array([[len(found)] for found in positions])
    words = [vocabulary.words[i] for i in ids]
    places = [f"{describe_values(at or {}) or 'the texts'} ({word!r})" for word in words]

    if test == "paper":
        result = published_table(
            embedding.means(at, ids)[:, None], embedding.variances(at, ids)[:, None], sizes, places
        )
    else:
        units = tests.builder.paired_units(*positions)
        result = tests.scaled([robust_test(units, _hypothesis(documents.design, at, places))])
    n_clusters = documents.count_clusters(np.concatenate(positions))
    counts = {"a": words[0], "b": words[1], "n_a": sizes[0], "n_b": sizes[1], "n_clusters": n_clusters}
    return pd.DataFrame(counts).join(result)


def _hypothesis(design: Design, at: At, places: list[str]) -> Hypothesis:
    """The word as a term, given the covariates: a row per cell for the first word, then for the second."""
    matrix, target = design.cells.matrix, design.frame_at(at).head(1)
    second = np.repeat([0.0, 1.0], len(matrix))[:, None]
    nuisance = [with_intercept(np.tile(matrix, (2, 1)))]
    # Along a trend the words' difference gets a slope of its own, which is zero at the value asked for.
    fixed = {design.find_column(name) for name in at or {}}
    for atom, factor in design.factors.items():
        if not isinstance(factor, Categorical) and fixed.issuperset(atom.columns):
            distance = factor.basis(design.frame.iloc[design.cells.first_documents]) - factor.basis(target)
            nuisance.append(second * np.tile(distance, (2, 1)))
    required = {place: second[:, 0] == side for side, place in enumerate(places)}
    return Hypothesis(np.hstack(nuisance), second, required)
