"""Word vectors at given covariate values, and their nearest neighbours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import check_choice, check_count
from socembed.inference.distances import cosine, euclidean, kl_divergence
from socembed.inference.model import FittedModel


def vector_table(model: FittedModel, at: Mapping[str, Any] | None) -> pd.DataFrame:
    cells = model.design.cells_at(at)
    words = pd.Index(model.corpus.vocabulary.words, name="word")
    return pd.DataFrame(model.posterior.means(cells.matrix, cells.sizes), index=words)


def neighbor_table(
    model: FittedModel, word: str, at: Mapping[str, Any] | None, metric: str, k: int
) -> pd.DataFrame:
    check_choice("metric", metric, ["cosine", "kl", "euclidean"])
    check_count("k", k)
    vocabulary, cells = model.corpus.vocabulary, model.design.cells_at(at)
    index = vocabulary.index(word)
    means = model.posterior.means(cells.matrix, cells.sizes)
    if metric == "cosine":
        # All vectors share a large offset, which would make every cosine high.
        means -= means.mean(axis=0)
        scores = cosine(means[index], means)
    elif metric == "kl":
        variances = model.posterior.variances(cells.matrix, cells.sizes)
        scores = kl_divergence(means[index], variances[index], means, variances)
    else:
        scores = euclidean(means[index], means)
    order = np.argsort(-scores if metric == "cosine" else scores, kind="stable")
    nearest = order[order != index][:k]
    words = [vocabulary.words[i] for i in nearest]
    return pd.DataFrame({"word": words, "rank": np.arange(1, len(nearest) + 1), "score": scores[nearest]})
