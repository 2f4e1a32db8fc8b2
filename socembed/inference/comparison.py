"""The across-word test: do two words have the same vector?"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, describe_values, with_intercept
from socembed.errors import InputError, check_choice
from socembed.inference.drift import scaled_table
from socembed.inference.hotelling import published_table
from socembed.inference.model import FittedModel
from socembed.inference.robust import robust_test


def compare_words(model: FittedModel, a: str, b: str, at: Mapping[str, Any] | None, test: str) -> pd.DataFrame:
    check_choice("test", test, ["robust", "paper"])
    vocabulary, design = model.corpus.vocabulary, model.design
    ids = np.array([vocabulary.index(a), vocabulary.index(b)])
    if ids[0] == ids[1]:
        raise InputError(f"compare() needs two different words, but got {a!r} twice.")
    documents = design.documents_at(at, trends=False)
    positions = [model.occurrences(word, documents) for word in ids]
    sizes, words = np.array([[len(found)] for found in positions]), [vocabulary.words[i] for i in ids]
    places = [f"{describe_values(at or {}) or 'the texts'} ({word!r})" for word in words]

    if test == "paper":
        cells = design.cells_at(at)
        means, variances = (
            f(cells.matrix, cells.sizes, ids)[:, None] for f in (model.posterior.means, model.posterior.variances)
        )
        result = published_table(means, variances, sizes, places)
    else:
        units = model.unit_builder.paired_units(*positions)
        hypothesis = _hypothesis(model, at or {}, places)
        no_shift = np.zeros((len(hypothesis.nuisance), units.y.shape[1]))
        result = scaled_table([robust_test(units, no_shift, hypothesis)], model.windows.word_distance)
    clusters = model.clusters[model.corpus.stream.documents[np.concatenate(positions)]]
    usage = {"a": words[0], "b": words[1], "n_a": sizes[0], "n_b": sizes[1], "n_clusters": len(np.unique(clusters))}
    return pd.DataFrame(usage).join(result)


def _hypothesis(model: FittedModel, at: Mapping[str, Any], places: list[str]) -> Hypothesis:
    """The word as a term, given the covariates: a row per cell for the first word, then for the second."""
    design = model.design
    matrix, target = design.cells.matrix, design.frame_at(at).head(1)
    second = np.repeat([0.0, 1.0], len(matrix))[:, None]
    nuisance = [with_intercept(np.tile(matrix, (2, 1)))]
    # Along a trend the words' difference gets a slope of its own, which is zero at the value asked for.
    fixed = {design.find_column(name) for name in at}
    for atom, factor in design.factors.items():
        if not isinstance(factor, Categorical) and fixed.issuperset(atom.columns):
            distance = factor.basis(design.frame.iloc[design.cells.first_documents]) - factor.basis(target)
            nuisance.append(second * np.tile(distance, (2, 1)))
    required = {place: second[:, 0] == side for side, place in enumerate(places)}
    return Hypothesis(np.hstack(nuisance), second, required)
