"""The across-word test: do two words have the same vector?"""

from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import At, Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, describe_values, with_intercept
from socembed.drift.change import change_table
from socembed.drift.hotelling import published_table
from socembed.drift.robust import robust_test
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_choice
from socembed.models.embedding import Embedding
from socembed.text.places import joined_places
from socembed.text.targets import spelled

_COLUMNS = ["estimate", "conf_low", "conf_high", "statistic", "df", "p_value", "note"]


def compare_words(tests: DriftTests, embedding: Embedding, a: Any, b: Any, at: At, test: str) -> pd.DataFrame:
    """One row. Only the published test uses the embedding."""
    check_choice("test", test, ["robust", "paper"])
    documents, targets = tests.documents, [tests.finder.one(a, "a"), tests.finder.one(b, "b")]
    if shared := set(targets[0].forms) & set(targets[1].forms):
        word = spelled(min(shared), embedding.vocabulary)
        raise InputError(f"compare() needs two different words, but got {word!r} twice.")
    inside = documents.design.documents_at(at, trends=False)
    uses = [(documents if test == "paper" else tests.builder).places(target, inside) for target in targets]
    sizes = np.array([[len(found)] for found in uses])
    words = [target.name for target in targets]
    places = [f"{describe_values(at or {}) or 'the texts'} ({word!r})" for word in words]

    if test == "paper":
        means, variances = embedding.target_means(at, targets), embedding.target_variances(at, targets)
        result = published_table(means[:, None], variances[:, None], sizes, places)
    else:
        units = tests.builder.paired_units(*uses)
        result = tests.scaled([robust_test(units, _hypothesis(documents.design, at, places))])
        result = result[_COLUMNS].join(change_table(result))
    n_clusters = documents.count_clusters(joined_places(documents.corpus, *uses))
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
