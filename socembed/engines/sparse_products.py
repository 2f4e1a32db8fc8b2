"""Compiled products between the sparse pair counts and tables of vectors."""

import numpy as np

from socembed.corpus.pairs import PairCounts
from socembed.runtime.kernels import kernel, offsets, run_in_ranges


def weighted_row_sums(counts: PairCounts, values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The matrix with the pattern of `counts` and the given values, times `table`."""
    result = np.zeros((counts.n_rows, table.shape[1]), np.float32)
    table = np.ascontiguousarray(table, np.float32)
    run_in_ranges(_row_sums, counts.indptr, counts.indptr, counts.context, values, table, result)
    return result


def observed_pair_loss(
    counts: PairCounts, rows: np.ndarray, row_vectors: np.ndarray, context_vectors: np.ndarray, threads: bool = True
) -> tuple[float, np.ndarray, np.ndarray]:
    """The sum of -count * log sigmoid(row . context) over some rows' pairs.

    Also returns its gradient for `row_vectors`, and its slope at each pair's score.
    """
    bounds = offsets(counts.indptr[rows + 1] - counts.indptr[rows])
    losses, gradient = np.zeros(len(rows)), np.zeros_like(row_vectors)
    slopes = np.empty(bounds[-1], np.float32)
    inputs = (counts.indptr[rows], bounds, counts.context, counts.count, row_vectors, context_vectors)
    if threads:
        run_in_ranges(_row_pass, bounds, *inputs, slopes, losses, gradient)
    else:
        _row_pass(0, len(rows), *inputs, slopes, losses, gradient)
    return float(losses.sum()), gradient, slopes


def context_gradient(counts: PairCounts, rows: np.ndarray, row_vectors: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The gradient of `observed_pair_loss` for the context vectors, from its slopes."""
    bounds = offsets(counts.indptr[rows + 1] - counts.indptr[rows])
    gradient = np.zeros((counts.n_words, row_vectors.shape[1]), np.float32)
    # Each thread owns a range of contexts, so none needs a lock or a copy of the gradient.
    pattern = (counts.indptr[rows], bounds, counts.context)
    run_in_ranges(_context_pass, counts.context_starts, *pattern, row_vectors, slopes, gradient)
    return gradient


@kernel
def _row_sums(
    start: int,
    stop: int,
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    for row in range(start, stop):
        total = result[row]
        for entry in range(indptr[row], indptr[row + 1]):
            vector, value = table[columns[entry]], values[entry]
            for d in range(len(total)):
                total[d] += value * vector[d]


@kernel
def _row_pass(
    start: int,
    stop: int,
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
    zero, one = np.float32(0), np.float32(1)
    for i in range(start, stop):
        vector, total, shift = row_vectors[i], gradient[i], firsts[i] - bounds[i]
        # Short runs of three simple loops let loads overlap, and keep the contexts in the cache.
        for run in range(bounds[i], bounds[i + 1], 32):
            end = min(run + 32, bounds[i + 1])
            for pair in range(run, end):
                other, score = context_vectors[context[pair + shift]], zero
                for d in range(len(vector)):
                    score += vector[d] * other[d]
                slopes[pair] = score
            for pair in range(run, end):
                score, n = slopes[pair], count[pair + shift]
                small = np.exp(-abs(score))
                losses[i] += n * (np.log(one + small) + max(-score, zero))
                slopes[pair] = -n * (small if score > 0 else one) / (one + small)
            for pair in range(run, end):
                other, slope = context_vectors[context[pair + shift]], slopes[pair]
                for d in range(len(vector)):
                    total[d] += slope * other[d]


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
    for i in range(len(firsts)):
        vector, contexts = row_vectors[i], context[firsts[i] : firsts[i] + bounds[i + 1] - bounds[i]]
        for j in range(np.searchsorted(contexts, start), np.searchsorted(contexts, stop)):
            total, slope = gradient[contexts[j]], slopes[bounds[i] + j]
            for d in range(len(vector)):
                total[d] += slope * vector[d]
