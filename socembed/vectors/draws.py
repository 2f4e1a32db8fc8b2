"""Tables and exports that come from posterior draws."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed._compute.interrupts import safely_interrupted
from socembed._compute.large import check_memory
from socembed.design.cells import At
from socembed.errors import InputError, check_conf_level, from_extra, listing
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.models.pairs import check_observations
from socembed.text.targets import Target, blend

_GAUSSIAN_DRAWS = 1000
_MAX_PAIRS, _BATCH_NUMBERS = 5_000_000, 2**23


def cooccurrence_table(
    embedding: Embedding, conf_level: float, words: list[Target], contexts: list[Target], at: At, seed: int
) -> pd.DataFrame:
    """A row per (word, context): the posterior mean of its probability, and a central interval."""
    check_conf_level(conf_level)
    if len(words) * len(contexts) > _MAX_PAIRS:
        raise InputError(
            f"That is {len(words) * len(contexts):,} pairs, over the limit of {_MAX_PAIRS:,}. Name words= or contexts=."
        )
    left, left_weights = blend(words, embedding.vocabulary)
    right, right_weights = blend(contexts, embedding.context_vocabulary)
    vectors, others = map(_blended, _pair_draws(embedding, left, right, at, seed), (left_weights, right_weights))
    parts = []
    n_batches = math.ceil(len(vectors) * len(words) * len(contexts) / _BATCH_NUMBERS)
    for batch in np.array_split(np.arange(len(words)), n_batches):
        chances = special.expit(vectors[:, batch] @ others.mT).reshape(len(vectors), -1)
        bounds = np.quantile(chances, [(1 - conf_level) / 2, (1 + conf_level) / 2], axis=0)
        parts.append([chances.mean(axis=0, dtype=float), *(bounds if len(vectors) > 1 else np.nan * bounds)])
    labels = [[target.name for target in side] for side in (words, contexts)]
    index = pd.MultiIndex.from_product(labels, names=["word", "context"])
    return pd.DataFrame(np.hstack(parts).T, index, ["mean", "conf_low", "conf_high"]).reset_index()


def log_likelihood(embedding: Embedding, pairs: Any, at: At, seed: int) -> float:
    """The mean log likelihood per observation of `pairs`, with each probability averaged over the draws."""
    observed = check_observations(pairs)
    left, rows = np.unique(embedding.vocabulary.indices(observed.words, "pairs"), return_inverse=True)
    right, columns = np.unique(embedding.context_vocabulary.indices(observed.contexts, "pairs"), return_inverse=True)
    signs = np.where(observed.y, 1, -1)
    (rows, columns, signs), repeats = np.unique([rows, columns, signs], axis=1, return_counts=True)
    vectors, others = _pair_draws(embedding, left, right, at, seed)
    total = np.full(len(repeats), -np.inf)
    for vector, other in zip(vectors, others, strict=True):
        total = np.logaddexp(total, special.log_expit(signs * (vector[rows] * other[columns]).sum(1)))
    return float(np.average(total, weights=repeats) - np.log(len(vectors)))


def cooccurrence_distance(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The root mean squared difference of two tables' probabilities."""
    sides = []
    for table in (first, second):
        names = [name for name in ("mean", "probability") if name in getattr(table, "columns", ())]
        if not names or not {"word", "context"} <= set(table.columns):
            raise InputError(
                "d_co takes fits, or tables with the columns 'word', 'context', and 'mean' or 'probability'."
            )
        sides.append(table.set_index(["word", "context"])[names[0]])
    if len(odd := sides[0].index.symmetric_difference(sides[1].index)) > 0:
        raise InputError(f"d_co needs the same pairs on both sides, but only one has {listing(odd, 3)}.")
    return float(np.sqrt(((sides[0] - sides[1]) ** 2).mean()))


def draw_table(embedding: Embedding, target: Target, at: At, aligned: bool) -> pd.DataFrame:
    """The draws of one word's vector, (chains * draws, dim), indexed by chain and draw."""
    posterior, cells = _sampled(embedding, "draws()"), embedding.design.cells_at(at)
    words, weights = blend([target], embedding.vocabulary)
    vectors = weights.toarray() @ posterior.word_draws(cells.matrix, cells.sizes, words)
    vectors = vectors if aligned else posterior.unaligned(vectors)
    index = pd.MultiIndex.from_product(map(range, vectors.shape[:2]), names=["chain", "draw"])
    return pd.DataFrame(vectors.reshape(len(index), -1).astype(float), index)


@safely_interrupted()
def arviz_data(embedding: Embedding, aligned: bool) -> Any:
    """The draws as ArviZ's InferenceData, or from ArviZ 1.0 on as a DataTree."""
    posterior, design = _sampled(embedding, "to_arviz()"), embedding.design
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version on import
        arviz = from_extra("arviz", "arviz", "to_arviz()")

    words, contexts = (side if aligned else posterior.unaligned(side) for side in (posterior.words, posterior.contexts))
    variables = {"word_vectors": words[:, :, :, 0], "context_vectors": contexts}
    dims = {"word_vectors": ["word", "dimension"], "context_vectors": ["context", "dimension"]}
    coords = {"word": embedding.vocabulary.words, "context": embedding.context_vocabulary.words}
    if design.terms:
        variables["deviations"], dims["deviations"] = words[:, :, :, 1:], ["word", "column", "dimension"]
        coords["column"] = design.column_names
    traces, table = embedding.diagnostics.traces, embedding.diagnostics.table
    if len(traces) > 0:
        variables["monitored"], dims["monitored"] = np.moveaxis(traces, 0, 2), ["quantity"]
        coords["quantity"] = (table["quantity"] + ": " + table["of"]).tolist()[: len(traces)]
    variables = {name: np.broadcast_to(values, values.shape) for name, values in variables.items()}  # read-only views
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=variables, coords=coords, dims=dims)
    return arviz.from_dict({"posterior": variables}, coords=coords, dims=dims)


def _sampled(embedding: Embedding, caller: str) -> LinearPosterior:
    """The embedding's posterior, which must hold draws."""
    if not isinstance(embedding.posterior, LinearPosterior) or not embedding.posterior.has_variance:
        raise InputError(f"{caller} needs draws, and this method keeps none. Use 'gibbs', 'hmc', 'laplace' or 'mfvi'.")
    return embedding.posterior


def _blended(draws: np.ndarray, weights: sparse.csr_array) -> np.ndarray:
    """(draws, targets, dim) from (draws, words, dim)."""
    return np.array([weights.astype(draws.dtype) @ draw for draw in draws])


def _pair_draws(
    embedding: Embedding, words: np.ndarray, contexts: np.ndarray, at: At, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the word vectors, (draws, words, dim), and of the context vectors, (draws, contexts, dim)."""
    posterior, cells = embedding.posterior, embedding.design.cells_at(at)
    if isinstance(posterior, LinearPosterior):
        if posterior.contexts.size == 0:
            raise InputError("This method has no model of single word pairs. Use method='bbp' or 'gibbs' for that.")
        vectors = posterior.word_draws(cells.matrix, cells.sizes, words)
        others = posterior.contexts[:, :, contexts]
        return vectors.reshape(-1, *vectors.shape[2:]), others.reshape(-1, *others.shape[2:])
    size = 24 * _GAUSSIAN_DRAWS * (len(words) + len(contexts)) * posterior.context_mean.shape[1]
    check_memory(size, "Ask for fewer words and contexts.")
    rng = np.random.default_rng(seed)
    means, sd = embedding.means(at, words), np.sqrt(embedding.variances(at, words))
    vectors = rng.normal(means, sd, (_GAUSSIAN_DRAWS, *means.shape))
    means, sd = posterior.context_mean[contexts], posterior.context_sd[contexts]
    return vectors, rng.normal(means, sd, (_GAUSSIAN_DRAWS, *means.shape))
