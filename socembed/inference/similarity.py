"""How near two words are, level by level, with intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.errors import InputError
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import Space
from socembed.inference.windows import evenly

_DRAWS = 4000
_SAMPLED_USES = 20_000


def similarity_table(
    model: FittedModel, a: str, b: str, by: str | None, at: Mapping[str, Any] | None, metric: str
) -> pd.DataFrame:
    vocabulary, design = model.corpus.vocabulary, model.design
    pair = [vocabulary.index(a), vocabulary.index(b)]
    if pair[0] == pair[1]:
        raise InputError(f"similarity() needs two different words, but got {a!r} twice.")
    clustering, rows = [_Clustering(model, word) for word in pair], []
    for level in design.levels_by(by, at):
        values = {**level, **(at or {})}
        space = Space(model, values, metric)
        estimate, margin = space.scores(pair[0])[pair[1]], _margin(space, pair, clustering, model.seed)
        low, high = np.clip([estimate - margin, estimate + margin], *space.bounds)
        documents = design.documents_at(values, trends=False)
        n_a, n_b = (len(model.occurrences(word, documents)) for word in pair)
        rows.append((*level.values(), estimate, low, high, space.ranks(pair[0])[pair[1]], n_a, n_b))
    table = pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b"])
    table["note"] = "interval too narrow: it takes the variances as known" if metric == "kl" else ""
    table.loc[(table["n_a"] == 0) | (table["n_b"] == 0), "note"] = "a word is absent; this rests on the other levels"
    return table


class _Clustering:
    """The posterior takes word pairs as independent. This measures how far that is from true for one word."""

    def __init__(self, model: FittedModel, word: int) -> None:
        stream, cells = model.corpus.stream, model.design.cells
        positions = evenly(stream.occurrences(word), _SAMPLED_USES)
        self._sampled = len(positions) / stream.counts[word]
        contexts = model.windows.contexts(positions).reshape(len(positions), -1)
        use, place = np.nonzero(contexts >= 0)
        self._contexts, documents = contexts[use, place], stream.documents[positions[use]]
        self._vectors = model.posterior.context_mean
        self._clusters = np.unique(model.clusters[documents], return_inverse=True)[1]
        present, self._cells = np.unique(cells.of_document[documents], return_inverse=True)
        root = np.sqrt(np.bincount(self._cells))[:, None]
        self._basis = orthonormal_basis(root * with_intercept(cells.matrix[present])) / root
        shares = np.bincount(self._clusters) / max(len(use), 1)
        self.df = max(1 / max((shares**2).sum(), 1e-9) - self._basis.shape[1], 3)

    def design_effect(self, direction: np.ndarray) -> float:
        """The variance of the contexts' sum along a direction, between clusters over between pairs; at least 1."""
        values = (self._vectors @ direction)[self._contexts]
        residuals = values - (self._basis @ (self._basis.T @ np.bincount(self._cells, values)))[self._cells]
        # Fitting the design takes a share of the variation between clusters, which is put back.
        between = (np.bincount(self._clusters, residuals) ** 2).sum() * (1 + self._basis.shape[1] / self.df)
        excess = between / max((residuals**2).sum(), 1e-30) - 1
        # The excess grows with the uses per cluster, of which the sample has only a part.
        return 1 + max(float(excess), 0.0) / self._sampled


def _margin(space: Space, pair: list[int], clustering: list[_Clustering], seed: int) -> float:
    """Half the width of a 95% interval, from the score's spread over posterior draws of each word in turn.

    Noise in many dimensions pushes any two vectors apart, so the draws give a width but no centre.
    """
    means, variances = space.means[pair], space.variances[pair]
    noise, total = np.random.default_rng(seed).standard_normal((_DRAWS, means.shape[1])), 0.0
    for side, word in enumerate(clustering):
        moves, drawn = noise * np.sqrt(variances[side]), list(means)
        drawn[side] = means[side] + moves
        scores = space.score(drawn[0], variances[0], drawn[1], variances[1])
        total += scores.var() * word.design_effect((scores - scores.mean()) @ moves)
    return float(special.stdtrit(min(word.df for word in clustering), 0.975) * np.sqrt(total))
