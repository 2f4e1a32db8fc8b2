"""Where training begins."""

import numpy as np
from scipy import optimize, special

from socembed._compute.kernels import kernel
from socembed.models.posterior.gaussian import Deviations, GaussianPosterior
from socembed.models.variational.batches import Blocks
from socembed.models.variational.priors import ScaleMixture
from socembed.text.count_vectors import Factorization, PairCounts

_OFFSET_ENTRY = 0.7  # every word's last coordinate; well inside the range of tanh
_SAMPLED_PAIRS = 50_000


def initial_posterior(
    blocks: Blocks, pmi: Factorization, init: str, prior: ScaleMixture, deviation_sd: float
) -> GaussianPosterior:
    """Return the starting posterior: means from the factorised PMI or at random, and SDs that suit them.

    A few epochs cannot move a standard deviation far, so each begins where the curvature of the likelihood would
    balance its prior.
    """
    counts, rng = blocks.counts, blocks.rng
    shape = (counts.n_words, pmi.words.shape[1] + 1)
    # Some noise also in a warm start, since a coordinate that is zero on both sides has no gradient.
    words, contexts = rng.normal(0, 0.1 if init == "random" else 0.001, (2, *shape))
    if init == "svd":
        warm_words, warm_contexts = _as_log_odds(pmi, counts, blocks.sampler.rates, rng)
        words, contexts = words + warm_words, contexts + warm_contexts
    words = words.clip(-0.95, 0.95)

    per_pair = blocks.sampler.rates.sum()
    totals, usage = counts.word_totals, counts.word_totals / counts.word_totals.sum()
    word_curvature, context_curvature = (per_pair / (2 + per_pair) * usage @ side**2 for side in (contexts, words))
    word_kl = np.bincount(counts.word, blocks.row_kl, counts.n_words)

    def balanced_sd(kl: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """Return the SDs (words, dim) that minimise the objective if each word's KL counts `kl` times."""
        return (prior.precision + np.outer(totals / kl.clip(min=1e-12), curvature)) ** -0.5

    deviations = None
    if blocks.with_deviations:
        exposure = counts.by_word(counts.row_totals, blocks.design**2)
        sd = (deviation_sd**-2 + exposure * word_curvature.mean()) ** -0.5
        deviations = Deviations(np.zeros((*sd.shape, shape[1]), np.float32), sd)
    word_sd, context_sd = balanced_sd(word_kl, word_curvature), balanced_sd(blocks.context_kl, context_curvature)
    covariate_input = np.zeros((blocks.design.shape[1], shape[1]))
    return GaussianPosterior(np.arctanh(words), covariate_input, word_sd, contexts, context_sd, deviations)


def _sample_entries(counts: PairCounts, rng: np.random.Generator) -> np.ndarray:
    """Return the numbers of some entries of the counts, drawn in proportion to their counts."""
    points = np.sort(rng.random(_SAMPLED_PAIRS)) * counts.row_totals.sum()
    return np.asarray(_entries_at(points, counts.count))


@kernel
def _entries_at(points: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return for each of the ascending `points` the first entry at which the counts add up to as much."""
    entries, entry, total = np.empty(len(points), np.int64), 0, np.float64(count[0])
    for i, point in enumerate(points):
        while total < point and entry + 1 < len(count):
            entry += 1
            total += count[entry]
        entries[i] = entry
    return entries


def _as_log_odds(
    pmi: Factorization, counts: PairCounts, rates: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return word and context vectors, each (words, dim), whose products are a pair's log odds against a negative.

    The best score is PMI plus an offset per context (Levy and Goldberg 2014), which takes the last dimension.
    Truncation shrinks PMI, so a slope and an intercept are fitted on sampled pairs.
    """
    usage = (counts.word_totals + 1) / (counts.word_totals + 1).sum()
    offset = np.log(usage / rates)
    entries = _sample_entries(counts, rng)
    words = counts.word[np.searchsorted(counts.indptr, entries, side="right") - 1]
    contexts = np.stack([counts.context[entries], rng.choice(len(rates), len(words), p=rates / rates.sum())])
    products = (pmi.words[words] * pmi.contexts[contexts]).sum(axis=2)

    def loss(line: np.ndarray) -> float:
        observed, negative = line[0] * products + line[1] + offset[contexts]
        return float(-special.log_expit(observed).mean() - rates.sum() * special.log_expit(-negative).mean())

    slope, intercept = optimize.minimize(loss, [1.0, 0.0], bounds=[(0.1, 4), (-5, 5)]).x
    word_vectors = np.column_stack([np.sqrt(slope) * pmi.words, np.full(len(rates), _OFFSET_ENTRY)])
    context_vectors = np.column_stack([np.sqrt(slope) * pmi.contexts, (offset + intercept) / _OFFSET_ENTRY])
    return word_vectors, context_vectors
