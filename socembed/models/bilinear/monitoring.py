"""Quantities that do not depend on the rotation, draw by draw; and the likelihood of held-out pairs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from socembed.models.bilinear.pairs import LabelledPairs
from socembed.models.bilinear.problem import Parameters, Problem
from socembed.models.posterior.linear import LinearPosterior

_LIKELIHOOD_ENTRIES, _PAIRS, _COSINES, _PREDICTIVE_DRAWS = 50_000, 100, 20, 200


def monitored(
    problem: Problem, posterior: LinearPosterior, names: tuple[Sequence[Any], Sequence[Any]], rng: np.random.Generator
) -> dict[tuple[str, str], np.ndarray]:
    """Return traces (chains, draws) of the log likelihood, some pairs' probabilities and some words' cosines.

    A key names the quantity and what it is of. `names` holds the labels of the words and of the contexts.
    """
    pairs, counts = problem.pairs, problem.pairs.counts
    part = replace(problem, pairs=pairs.sample(_LIKELIHOOD_ENTRIES, rng))
    states = [map(Parameters, *sides) for sides in zip(posterior.words, posterior.contexts, strict=True)]
    of = "all pairs" if len(part.pairs.trials) == len(pairs.trials) else "a sample of pairs"
    traces = {("log likelihood", of): np.array([[part.log_likelihood(part.scores(s)) for s in c] for c in states])}

    # Half of the pairs are chosen by their counts, since frequent words mix at another pace than rare ones.
    chances = pairs.trials / pairs.trials.sum() + 1 / len(pairs.trials)
    for entry in np.unique(rng.choice(len(chances), _PAIRS, p=chances / chances.sum())):
        row, context = pairs.entry_rows[entry], counts.context[entry]
        vectors = problem.design[counts.cell[row]] @ posterior.words[:, :, counts.word[row]]
        scores = (vectors * posterior.contexts[:, :, context]).sum(axis=2)
        traces["co-occurrence", f"{names[0][counts.word[row]]}, {names[1][context]}"] = special.expit(scores)

    if problem.dim > 1 and counts.n_words > 2:
        typical = problem.design.mean(axis=0)
        for _ in range(_COSINES):
            pair = np.sort(rng.choice(counts.n_words, 2, replace=False))
            vectors = typical @ (posterior.words[:, :, pair] - posterior.centres[:, :, None])
            norms = np.linalg.norm(vectors, axis=3).prod(axis=2).clip(min=1e-30)
            traces["cosine", f"{names[0][pair[0]]}, {names[0][pair[1]]}"] = vectors.prod(axis=2).sum(axis=2) / norms
    return traces


def predictive_log_likelihood(problem: Problem, posterior: LinearPosterior, pairs: LabelledPairs) -> float:
    """Return the mean log probability of the observations in `pairs`, averaging probabilities over spaced draws."""
    other = replace(problem, pairs=pairs)
    chosen = range(0, posterior.n_draws, -(-posterior.n_draws // _PREDICTIVE_DRAWS))
    chances = np.zeros(len(pairs.trials))
    for number in chosen:
        place = np.unravel_index(number, posterior.words.shape[:2])
        chances += special.expit(other.scores(Parameters(posterior.words[place], posterior.contexts[place])))
    return other.log_likelihood(special.logit((chances / len(chosen)).clip(1e-15, 1 - 1e-15)))
