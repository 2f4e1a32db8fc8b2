"""The loss of observed word pairs, and its gradients, in compiled loops."""

import numpy as np

from socembed._compute.kernels import kernel, offsets, run_in_ranges
from socembed._compute.prefetch import prefetch
from socembed._compute.sparse_products import add_multiples
from socembed.models.variational.series import softplus
from socembed.text.count_vectors import PairCounts

_CACHED = 2**17  # entries at the top of a table of contexts: the frequent words', which stay in the cache


def observed_pair_loss(
    counts: PairCounts, rows: np.ndarray, row_vectors: np.ndarray, context_vectors: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the loss of some rows' pairs, its gradient for `row_vectors` (rows, dim), and its slopes (pairs,).

    The loss is the sum of -count * log sigmoid(row . context), and a slope is its derivative in a pair's score.
    """
    bounds = offsets(counts.indptr[rows + 1] - counts.indptr[rows])
    losses, gradient = np.zeros(len(rows)), np.zeros_like(row_vectors)
    slopes = np.empty(bounds[-1], np.float32)
    inputs = (counts.indptr[rows], bounds, counts.context, counts.count, row_vectors, context_vectors)
    _row_pass(*inputs, slopes, losses, gradient)
    return float(losses.sum()), gradient, slopes


def context_gradient(counts: PairCounts, rows: np.ndarray, row_vectors: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the gradient (words, dim) of `observed_pair_loss` for the context vectors, from its slopes."""
    bounds = offsets(counts.indptr[rows + 1] - counts.indptr[rows])
    gradient = np.zeros((counts.n_words, row_vectors.shape[1]), np.float32)
    # Each thread owns a range of contexts, so none needs a lock or a copy of the gradient.
    pattern = (counts.indptr[rows], bounds, counts.context)
    # The first contexts are the frequent ones, which stay in the cache. A pair with another costs about double.
    starts = counts.context_starts
    cost = starts + (starts - starts[min(2**18 // row_vectors.shape[1], counts.n_words)]).clip(min=0)
    run_in_ranges(_context_pass, cost, *pattern, row_vectors, slopes, gradient)
    return gradient


def pair_loss_and_slopes(scores: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the sum of -count * log sigmoid(score), and its derivative in each score. May overwrite `scores`."""
    slopes = scores.ravel()
    return _scores_to_slopes(slopes, counts.ravel()), slopes.reshape(scores.shape)


@kernel
def _row_pass(
    firsts: np.ndarray,
    bounds: np.ndarray,
    context: np.ndarray,
    count: np.ndarray,
    row_vectors: np.ndarray,
    context_vectors: np.ndarray,
    slopes: np.ndarray,
    losses: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill `slopes` (pairs,), and add to `losses` (rows,) and `gradient` (rows, dim).

    Row i's pairs begin at `firsts[i]` in the counts, and at `bounds[i]` in `slopes`.
    """
    dim = row_vectors.shape[1]
    for i in range(len(firsts)):
        shift = firsts[i] - bounds[i]
        for run in range(bounds[i], bounds[i + 1], 64):  # short enough for its contexts to stay in the cache
            end = min(run + 64, bounds[i + 1])
            others, values = context[run + shift : end + shift], slopes[run:end]
            for j in range(len(others)):
                if others[j] * dim > _CACHED:
                    prefetch(context_vectors, others[j] * dim, dim)
            _dots(row_vectors[i], context_vectors, others, values)
            losses[i] += _scores_to_slopes(values, count[run + shift : end + shift])
            add_multiples(gradient[i], values, context_vectors, others)


@kernel
def _dots(vector: np.ndarray, table: np.ndarray, ids: np.ndarray, result: np.ndarray) -> None:
    """Set `result[j]` to the inner product of `vector` and `table[ids[j]]`.

    Four are computed at a time, so that their waits for memory overlap. The last id pads an incomplete four.
    """
    last = len(ids) - 1
    for j in range(0, len(ids), 4):
        k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        a, b, c, e = table[ids[j]], table[ids[k]], table[ids[m]], table[ids[n]]
        for_a = for_b = for_c = for_e = np.float32(0)
        for d in range(len(vector)):
            for_a += vector[d] * a[d]
            for_b += vector[d] * b[d]
            for_c += vector[d] * c[d]
            for_e += vector[d] * e[d]
        result[n], result[m], result[k], result[j] = for_e, for_c, for_b, for_a


@kernel
def _scores_to_slopes(scores: np.ndarray, counts: np.ndarray) -> float:
    """Return the sum of -count * log sigmoid(score), and replace each score by that sum's derivative in it."""
    loss = np.float32(0)
    for j in range(len(scores)):
        value, slope = softplus(-scores[j])
        loss += counts[j] * value
        scores[j] = -counts[j] * slope
    return float(loss)


@kernel
def _context_pass(
    start: int,
    stop: int,
    firsts: np.ndarray,
    bounds: np.ndarray,
    context: np.ndarray,
    row_vectors: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add each pair's slope times its row's vector to `gradient`, for the contexts from `start` up to `stop`."""
    dim = row_vectors.shape[1]
    for i in range(len(firsts)):
        shift, low, high = firsts[i] - bounds[i], bounds[i], bounds[i + 1]
        while low < high:  # to the row's first context in the range; np.searchsorted takes long to compile
            middle = (low + high) // 2
            low, high = (middle + 1, high) if context[middle + shift] < start else (low, middle)
        for j in range(low, bounds[i + 1]):
            other, slope = context[j + shift], slopes[j]
            if other >= stop:
                break
            ahead = context[min(j + 8, bounds[i + 1] - 1) + shift]
            if ahead * dim > _CACHED and ahead < stop:
                prefetch(gradient, ahead * dim, dim)
            for d in range(dim):
                gradient[other, d] += slope * row_vectors[i, d]
