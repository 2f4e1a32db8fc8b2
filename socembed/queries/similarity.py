"""How near two words are, level by level, with intervals."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.cells import At
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError
from socembed.models.embedding import Embedding
from socembed.models.posterior.linear import LinearPosterior
from socembed.queries.neighbors import Space

_DRAWS = 4000


def similarity_table(
    embedding: Embedding, tests: DriftTests | StoredTests, a: str, b: str, by: str | None, at: At, metric: str
) -> pd.DataFrame:
    """A row per level. `tests` give each word's uses, and how much its contexts vary between clusters."""
    pair = [embedding.vocabulary.index(a), embedding.vocabulary.index(b)]
    if pair[0] == pair[1]:
        raise InputError(f"similarity() needs two different words, but got {a!r} twice.")
    posterior, rows, note = embedding.posterior, [], ""
    if isinstance(posterior, LinearPosterior):
        interval = partial(_from_draws, posterior, pair)
        if not posterior.has_variance:
            note = "no interval: this method gives a point estimate"
        elif metric == "kl":
            note = "no interval: KL compares the two posteriors as wholes"
    else:
        contexts = ContextSpace(posterior.context_mean.astype(float), embedding.vocabulary.counts)
        interval = partial(_from_gaussians, contexts, pair, [tests.spread(contexts, word) for word in pair], tests.seed)
        if metric != "cosine":
            note = "interval too narrow: it takes the scale of the space as known; prefer cosine"
    for level in embedding.design.levels_by(by, at):
        values = {**level, **(at or {})}
        space = Space(embedding, values, metric)
        rows.append((*level.values(), *interval(space), space.ranks(pair[0])[pair[1]], *tests.usage.at(pair, values)))
    table = pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b"])
    table["note"] = note
    table.loc[(table["n_a"] == 0) | (table["n_b"] == 0), "note"] = "a word is absent; this rests on the other levels"
    return table


def _from_draws(posterior: LinearPosterior, pair: list[int], space: Space) -> tuple[float, float, float]:
    """The posterior mean and central 95% of the score, which no rotation changes."""
    if not posterior.has_variance or space.metric == "kl":
        return space.scores(pair[0])[pair[1]], np.nan, np.nan
    cells = space.embedding.design.cells_at(space.at)
    vectors = posterior.word_draws(cells.matrix, cells.sizes, np.array(pair), centre=True).astype(float)
    scores = space.score(pair[0], vectors[:, :, 0], pair[1], vectors[:, :, 1])
    return scores.mean(), *np.quantile(scores, [0.025, 0.975])


def _from_gaussians(
    contexts: ContextSpace, pair: list[int], spreads: list[Spread], seed: int, space: Space
) -> tuple[float, float, float]:
    """The score of the means, and a 95% interval from its spread over posterior draws of each word in turn.

    Noise in many dimensions pushes any two vectors apart, so the draws give a width but no centre.
    """
    means, variances = space.means[pair], space.variances[pair]
    noise, total = np.random.default_rng(seed).standard_normal((_DRAWS, means.shape[1])), 0.0
    for side, spread in enumerate(spreads):
        moves, drawn = noise * np.sqrt(variances[side]), list(means)
        drawn[side] = means[side] + moves
        scores = space.score(pair[0], drawn[0], pair[1], drawn[1])
        total += scores.var() * contexts.design_effect(spread, (scores - scores.mean()) @ moves)
    margin = special.stdtrit(min(spread.df for spread in spreads), 0.975) * np.sqrt(total)
    estimate = space.scores(pair[0])[pair[1]]
    return estimate, *np.clip([estimate - margin, estimate + margin], *space.bounds)
