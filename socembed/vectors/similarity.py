"""How near two words are, level by level, with intervals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import At
from socembed.design.levels import describe_values
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace
from socembed.drift.table import two_targets
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import check_conf_level, joined, listing
from socembed.inference.regression import t_quantile
from socembed.models.embedding import Embedding, LinearPosterior, kl_divergence
from socembed.text.targets import Target, blend, word_targets
from socembed.vectors.neighbors import Space
from socembed.vectors.sampling_error import SamplingErrors, TargetError

_STEP = 0.01  # of numerical derivatives, in standard errors


def similarity_table(
    embedding: Embedding,
    tests: DriftTests | StoredTests,
    settings: Mapping[str, Any],
    a: Any,
    b: Any,
    by: str | None,
    at: At,
    metric: str,
    conf_level: float,
) -> pd.DataFrame:
    """A row per level. `tests` give each word's uses, and how much its contexts vary between clusters.

    `settings` are the fit's. `attrs["trends"]` has the covariates in `by` and `at` along which the model interpolates.
    """
    check_conf_level(conf_level)
    pair = two_targets(tests, a, b, "similarity()")
    posterior, rows, note = embedding.posterior, [], ""
    if isinstance(posterior, LinearPosterior):
        interval = partial(_from_draws, posterior, pair)
        if not posterior.has_variance:
            note = "no interval: this method gives a point estimate"
        elif metric == "kl":
            note = "no interval: KL compares the two posteriors as wholes"
    else:
        contexts = ContextSpace(posterior.context_mean.astype(float), embedding.vocabulary.counts)
        errors = SamplingErrors(posterior, contexts, tests, settings["negative_power"], settings.get("deviation_sd"))
        sides = [errors.of_target(target) for target in pair]
        # The most frequent word's clusters stand for the corpus's. A file without texts has them only for a term.
        everywhere = np.ones(len(embedding.design.cells.sizes), bool)
        commonest = word_targets(embedding.vocabulary, [0])
        by_term = [tests.for_term(term).counts(commonest, everywhere) for term in embedding.design.terms]
        n_clusters = min((counts["n_clusters"].item() for counts in by_term), default=np.inf)
        if tests.usage.pools is not None:
            note = "the interval is approximate, since the file pools the counts of small cells; see load(data=)"
        interval = partial(_from_sandwich, errors, sides, n_clusters)
    if "weights" in settings and embedding.transform is None:
        note = joined(note, "not weighted, since training ignores weights=")
    for level in _levels(tests.usage, pair, by, at):
        values = {**level, **(at or {})}
        space = Space(embedding, tests.usage, values, metric, pair)
        counts, used = tests.usage.target_counts(pair, values), tests.usage.used_targets(pair, values)
        if used.all():
            rows.append(
                (*level.values(), *interval(space, conf_level), space.ranks(space.ids[0])[space.ids[1]], *counts, note)
            )
        else:
            absent = listing(target.name for target, is_used in zip(pair, used, strict=True) if not is_used)
            rows.append((*level.values(), *[np.nan] * 4, *counts, f"{absent}: absent from {describe_values(values)}"))
    table = pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b", "note"])
    table.attrs["trends"] = tests.usage.trends(values)
    return table


def _levels(usage: Usage, pair: list[Target], by: str | None, at: At) -> list[dict[str, Any]]:
    """The levels of `by`. Of many numbers a few are chosen: if one lacks a word, then among those that have both."""
    levels = usage.design.levels_by(by, at)
    if by is None or (column := usage.design.find_column(by)) not in usage.design.binned_columns:
        return levels
    if all(usage.used_targets(pair, {**level, **(at or {})}).all() for level in levels):
        return levels
    return [{column: value} for value in usage.values_with_uses(pair, by, at)] or levels


def _from_draws(
    posterior: LinearPosterior, targets: list[Target], space: Space, conf_level: float
) -> tuple[float, float, float]:
    """The posterior mean and central interval of the score, which no rotation changes."""
    pair, (words, weights) = space.ids, blend(targets, space.embedding.vocabulary)
    if not posterior.has_variance or space.metric == "kl":
        return space.scores(pair[0])[pair[1]], np.nan, np.nan
    cells = space.embedding.design.cells_at(space.at)
    vectors = weights.toarray() @ posterior.word_draws(cells.matrix, cells.sizes, words, centre=True)
    scores = space.score(pair[0], vectors[:, :, 0], pair[1], vectors[:, :, 1])
    return scores.mean(), *np.quantile(scores, [(1 - conf_level) / 2, (1 + conf_level) / 2])


def _from_sandwich(
    errors: SamplingErrors, sides: list[TargetError], n_clusters: float, space: Space, conf_level: float
) -> tuple[float, float, float]:
    """The score of the means, and an interval by the delta method, which is symmetric for `_as_distance`."""
    pair, row, mains = space.ids, errors.row(space.at), [side.main for side in sides]
    effects = [_effects(space, pair, word, side.root(row)) for word, side in zip(pair, sides, strict=True)]
    linear, push, by_variance = np.array(effects).T
    estimate = space.scores(pair[0])[pair[1]]
    distance = _as_distance(estimate, space.metric)

    # Noise in many dimensions pushes two vectors apart, by an amount that varies as a chi-squared over the clusters.
    # At the limit here, the whole distance would be noise.
    push *= min(1, distance / max(2 * np.abs(push).sum(), 1e-300))
    from_push = 2 * push**2 / [error.clusters_at(row) for error in mains]
    # KL divides by posterior variances, which fall with a word's uses, or with their root under subsampling.
    by_uses = by_variance * [0.5 if error.thinned else 1 for error in mains]
    # Their squared coefficient of variation follows from how unevenly the clusters share them.
    from_uses = by_uses**2 * [max(1 / error.clusters - 1 / n_clusters, 0) for error in mains]

    linear = linear.clip(min=1e-30)
    variance = (linear + from_push + from_uses).sum()
    df = variance**2 / (linear**2 / [error.df for error in mains]).sum()  # Satterthwaite's
    margin = t_quantile(conf_level, df) * np.sqrt(variance)
    near, far = max(distance - margin, 0.0), distance + margin
    if space.metric == "cosine":
        return estimate, np.cos(min(far, np.pi)), np.cos(near)
    return (estimate, near**2, far**2) if space.metric == "kl" else (estimate, near, far)


def _effects(space: Space, pair: list[int], word: int, root: np.ndarray) -> tuple[float, float, float]:
    """What one word of the pair does to the distance, if its error has the covariance `root`' `root` (dim, dim).

    Returns the variance to first order, the mean to second order, and the slope in the log of its posterior variances.
    """
    side = pair.index(word)

    def distance(move: np.ndarray | float = 0.0, factor: float = 1.0) -> np.ndarray:
        """The distance (...), were the word moved by `move` (..., dim) and its variances multiplied by `factor`."""
        means = list(space.means[pair])
        means[side] = means[side] + move
        if space.metric != "kl":
            return _as_distance(space.score(pair[0], means[0], pair[1], means[1]), space.metric)
        variances = space.variances[pair]
        variances[side] *= factor
        return _as_distance(kl_divergence(means[0], variances[0], means[1], variances[1]), space.metric)

    unmoved = distance()
    forward, backward = distance(_STEP * root) - unmoved, distance(-_STEP * root) - unmoved
    slopes, bends = (forward - backward) / (2 * _STEP), (forward + backward) / _STEP**2
    return slopes @ slopes, bends.sum() / 2, float(distance(factor=1 + _STEP) - unmoved) / _STEP


def _as_distance(scores: np.ndarray, metric: str) -> np.ndarray:
    """The angle for a cosine, and the root of KL. Their errors depend less on their size than the scores' do."""
    if metric == "cosine":
        return np.asarray(np.arccos(scores))
    return np.sqrt(np.maximum(scores, 0)) if metric == "kl" else scores
