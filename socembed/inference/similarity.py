"""How near two words are, level by level, with intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.errors import InputError
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import Space
from socembed.inference.windows import evenly

_DRAWS = 4000
_SAMPLED_USES = 4000


def similarity_table(
    model: FittedModel, a: str, b: str, by: str | None, at: Mapping[str, Any] | None, metric: str
) -> pd.DataFrame:
    vocabulary, design = model.corpus.vocabulary, model.design
    pair = [vocabulary.index(a), vocabulary.index(b)]
    if pair[0] == pair[1]:
        raise InputError(f"similarity() needs two different words, but got {a!r} twice.")
    widening = np.array([design_effect(model, word) for word in pair])[:, None]
    rows = []
    for level in design.levels_by(by, at):
        values = {**level, **(at or {})}
        space = Space(model, values, metric)
        noise = np.random.default_rng(model.seed).standard_normal((_DRAWS, *space.means[pair].shape))
        draws = space.means[pair] + noise * np.sqrt(widening * space.variances[pair])
        drawn = space.score(draws[:, 0], space.variances[pair[0]], draws[:, 1], space.variances[pair[1]])
        estimate = space.scores(pair[0])[pair[1]]
        # Noise in many dimensions pushes any two vectors apart, so the draws give the width, not the centre.
        low, high = np.clip(estimate + np.quantile(drawn - np.median(drawn), [0.025, 0.975]), *space.bounds)
        documents = design.documents_at(values, trends=False)
        n_a, n_b = (len(model.occurrences(word, documents)) for word in pair)
        rows.append((*level.values(), estimate, low, high, space.ranks(pair[0])[pair[1]], n_a, n_b))
    return pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b"])


def design_effect(model: FittedModel, word: int) -> float:
    """How much more a word's contexts vary between clusters than independent uses would; at least 1."""
    positions = model.corpus.stream.occurrences(word)
    sample = evenly(positions, _SAMPLED_USES)
    uses = model.topical_windows.profile(sample, np.arange(len(sample)), len(sample))
    documents = model.corpus.stream.documents[sample]
    root = np.sqrt(uses.sizes)[:, None]
    basis = orthonormal_basis(
        root * with_intercept(model.design.cells.matrix)[model.design.cells.of_document[documents]]
    )
    residuals = root * (root * uses.excess - basis @ (basis.T @ (root * uses.excess)))
    by_cluster = pd.DataFrame(residuals).groupby(model.clusters[documents]).sum().to_numpy()
    # Fitting the design takes a share of the variation between clusters, which is put back.
    fitted = (pd.DataFrame(root * basis).groupby(model.clusters[documents]).sum().to_numpy() ** 2).sum()
    left = max(1 - fitted / max(uses.sizes.sum(), 1), 0.1)
    excess = (by_cluster**2).sum() / left / max((residuals**2).sum(), 1e-30) - 1
    # The excess grows with the uses per cluster, of which the sample has only a part.
    return 1 + max(float(excess), 0.0) * len(positions) / len(sample)
