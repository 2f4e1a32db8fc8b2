"""How near two words are, level by level, with intervals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.errors import InputError
from socembed.inference.clustering import Spread
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import Space
from socembed.posterior.linear import LinearPosterior

_DRAWS = 4000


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
        interval = partial(_from_gaussians, model, pair, [model.spread(word) for word in pair])
        note = "interval too narrow: it takes the scale of the space as known; prefer cosine" * (metric != "cosine")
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


def _from_gaussians(
    model: FittedModel, pair: list[int], spreads: list[Spread], space: Space
) -> tuple[float, float, float]:
    """The score of the means, and a 95% interval from its spread over posterior draws of each word in turn.

    Noise in many dimensions pushes any two vectors apart, so the draws give a width but no centre.
    """
    means, variances = space.means[pair], space.variances[pair]
    noise, total = np.random.default_rng(model.seed).standard_normal((_DRAWS, means.shape[1])), 0.0
    for side, spread in enumerate(spreads):
        moves, drawn = noise * np.sqrt(variances[side]), list(means)
        drawn[side] = means[side] + moves
        scores = space.score(pair[0], drawn[0], pair[1], drawn[1])
        total += scores.var() * model.context_space.design_effect(spread, (scores - scores.mean()) @ moves)
    margin = special.stdtrit(min(spread.df for spread in spreads), 0.975) * np.sqrt(total)
    estimate = space.scores(pair[0])[pair[1]]
    return estimate, *np.clip([estimate - margin, estimate + margin], *space.bounds)
