"""How near two words are, level by level, with intervals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.hypotheses import orthonormal_basis, with_intercept
from socembed.errors import InputError
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import Space
from socembed.inference.windows import evenly
from socembed.posterior.linear import LinearPosterior

_DRAWS = 4000
_SAMPLED_USES = 20_000


def similarity_table(
    model: FittedModel, a: str, b: str, by: str | None, at: Mapping[str, Any] | None, metric: str
) -> pd.DataFrame:
    vocabulary, design = model.corpus.vocabulary, model.design
    pair = [vocabulary.index(a), vocabulary.index(b)]
    if pair[0] == pair[1]:
        raise InputError(f"similarity() needs two different words, but got {a!r} twice.")
    posterior, rows = model.posterior, []
    if isinstance(posterior, LinearPosterior):
        interval = partial(_from_draws, posterior, pair)
        note = "no interval: this method gives a point estimate" if not posterior.has_variance else ""
        note = note or "no interval: KL compares the two posteriors as wholes" * (metric == "kl")
    else:
        clustering = [_Clustering(model, word, posterior.context_mean) for word in pair]
        interval = partial(_from_gaussians, pair, clustering, model.seed)
        note = "interval too narrow: it takes the variances as known" * (metric == "kl")
    for level in design.levels_by(by, at):
        values = {**level, **(at or {})}
        space, uses = Space(model, values, metric), model.uses(pair, design.documents_at(values, trends=False))
        rows.append((*level.values(), *interval(space), space.ranks(pair[0])[pair[1]], *uses))
    table = pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b"])
    table["note"] = note
    table.loc[(table["n_a"] == 0) | (table["n_b"] == 0), "note"] = "a word is absent; this rests on the other levels"
    return table


def _from_draws(posterior: LinearPosterior, pair: list[int], space: Space) -> tuple[float, float, float]:
    """The posterior mean and central 95% of the score, which no rotation changes."""
    if not posterior.has_variance or space.metric == "kl":
        return space.scores(pair[0])[pair[1]], np.nan, np.nan
    vectors = posterior.word_draws(space.cells.matrix, space.cells.sizes, np.array(pair), centre=True).astype(float)
    scores = space.score(pair[0], vectors[:, :, 0], pair[1], vectors[:, :, 1])
    return scores.mean(), *np.quantile(scores, [0.025, 0.975])


class _Clustering:
    """The posterior takes word pairs as independent. This measures how far that is from true for one word."""

    def __init__(self, model: FittedModel, word: int, context_vectors: np.ndarray) -> None:
        stream, cells = model.corpus.stream, model.design.cells
        positions = evenly(stream.occurrences(word), _SAMPLED_USES)
        self._sampled = len(positions) / stream.counts[word]
        contexts = model.windows.contexts(positions).reshape(len(positions), -1)
        use, place = np.nonzero(contexts >= 0)
        self._contexts, documents = contexts[use, place], stream.documents[positions[use]]
        self._vectors = context_vectors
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


def _from_gaussians(
    pair: list[int], clustering: list[_Clustering], seed: int, space: Space
) -> tuple[float, float, float]:
    """The score of the means, and a 95% interval from its spread over posterior draws of each word in turn.

    Noise in many dimensions pushes any two vectors apart, so the draws give a width but no centre.
    """
    means, variances = space.means[pair], space.variances[pair]
    noise, total = np.random.default_rng(seed).standard_normal((_DRAWS, means.shape[1])), 0.0
    for side, word in enumerate(clustering):
        moves, drawn = noise * np.sqrt(variances[side]), list(means)
        drawn[side] = means[side] + moves
        scores = space.score(pair[0], drawn[0], pair[1], drawn[1])
        total += scores.var() * word.design_effect((scores - scores.mean()) @ moves)
    margin = special.stdtrit(min(word.df for word in clustering), 0.975) * np.sqrt(total)
    estimate = space.scores(pair[0])[pair[1]]
    return estimate, *np.clip([estimate - margin, estimate + margin], *space.bounds)
