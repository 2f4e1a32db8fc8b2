"""Counts of (word, context) pairs, and vectors from them that never saw the covariates.

The vectors are a truncated SVD of positive pointwise mutual information (PMI). Training starts from a quick, random
one of subsampled text. The drift test describes contexts by an exact one.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits

from socembed._compute import large
from socembed._compute.kernels import kernel, offsets, run_in_ranges, split_by_cost, thread_map
from socembed._compute.progress import Progress
from socembed.errors import InputError
from socembed.text.stream import TokenStream, subsample

POWER_ITERATIONS = 5
_OVERSAMPLING = 20
LEAST_TEST_DIM = 100  # with fewer, unrelated topics can get the same vectors, and a move between them goes unseen
_EXACT_IN_SINGLE = 2**24  # up to here, float32 holds every whole number
_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True)
class PairCounts:
    """A sparse matrix in CSR form: a row per (word, cell) that occurs, a column per context word.

    Rows are ordered by word, then cell. Within a row, contexts are ascending. `count` is float32, unless that
    would round one.
    """

    word: np.ndarray
    cell: np.ndarray
    indptr: np.ndarray
    context: np.ndarray
    count: np.ndarray
    n_words: int

    @property
    def n_rows(self) -> int:
        return len(self.word)

    @cached_property
    def row_totals(self) -> np.ndarray:
        """The number of pairs in each row, (rows,)."""
        if self.n_rows == 0:
            return np.zeros(0)
        totals = np.add.reduceat(self.count, self.indptr[:-1]).astype(np.float64)
        for row in np.flatnonzero(totals >= _EXACT_IN_SINGLE):
            totals[row] = self.count[self.indptr[row] : self.indptr[row + 1]].sum(dtype=np.float64)
        return totals

    @cached_property
    def word_totals(self) -> np.ndarray:
        """The number of pairs of each word, (words,). Windows are symmetric, so these are the contexts' totals too."""
        return np.bincount(self.word, self.row_totals, self.n_words)

    @cached_property
    def word_starts(self) -> np.ndarray:
        """Word `w` has the rows from `word_starts[w]` up to `word_starts[w + 1]`."""
        return offsets(np.bincount(self.word, minlength=self.n_words))

    def by_word(self, row_values: np.ndarray, cell_table: np.ndarray) -> np.ndarray:
        """For each word, the sum over its rows of the row's value times its cell's line of `cell_table`.

        `row_values` is (rows,), `cell_table` is (cells, k), and the result is (words, k).
        """
        shape = (self.n_words, len(cell_table))
        return np.asarray(sparse.csr_array((row_values, self.cell, self.word_starts), shape) @ cell_table)


def count_pairs(
    stream: TokenStream, window: int, document_cells: np.ndarray | None = None, before: bool = True
) -> PairCounts:
    """Count the contexts within `window` tokens after each token, and `before` it, inside the same document.

    Without `document_cells` (documents,), all documents are in one cell.
    """
    cells = np.zeros(stream.n_documents, np.int64) if document_cells is None else document_cells.astype(np.int64)
    n_cells, n_words = int(cells.max()) + 1, stream.n_words
    by_word, documents = stream.positions, stream.documents  # made once, before the threads begin

    def count_words(words: tuple[int, int]) -> tuple[np.ndarray, ...]:
        """For a range of words: each row's number and size, and each entry's context and count.

        A pair is one key, `(word * n_cells + cell) * n_words + context`, so that sorting counts them. The words are
        numbered from the range's first, since keys of 32 bits sort twice as fast.
        """
        first, stop = words
        positions = by_word[stream.word_starts[first] : stream.word_starts[stop]]
        in_documents = documents.take(positions)
        rows = (stream.ids.take(positions).astype(np.int64) - first) * n_cells + cells.take(in_documents)
        begins = np.maximum(positions - (window if before else 0), stream.starts.take(in_documents))
        ends = np.minimum(positions + window + 1, stream.starts.take(in_documents + 1))
        is_narrow = (stop - first) * n_cells * n_words < 2**31
        keys = large.zeros(len(positions) * 2 * window, np.int32 if is_narrow else np.int64)
        keys = _pair_keys(stream.ids, stream.pads, window, positions, begins, ends, rows * n_words, keys)
        keys.sort()
        keys, counts = _distinct(keys)
        rows = keys // n_words
        distinct_rows, sizes = _distinct(rows)
        return distinct_rows.astype(np.int64) + first * n_cells, sizes, keys - rows * n_words, counts

    most_entries = np.minimum(stream.counts * 2 * window, n_cells * n_words).sum()
    context = large.zeros(most_entries, np.int32)
    count = large.zeros(most_entries, np.float32)
    rows, sizes, done = [], [], 0
    ranges = large.group_ranges(stream.word_starts, _PAIRS_AT_ONCE // (2 * window))
    for new_rows, new_sizes, new_context, new_count in thread_map(count_words, ranges):
        if new_count.max(initial=0) >= _EXACT_IN_SINGLE:
            count = count.astype(np.float64, copy=False)
        context[done : done + len(new_count)] = new_context
        count[done : done + len(new_count)] = new_count
        done += len(new_count)
        rows.append(new_rows)
        sizes.append(new_sizes)
    word, cell = np.divmod(np.concatenate(rows), n_cells)
    return PairCounts(word, cell, offsets(np.concatenate(sizes)), context[:done], count[:done], n_words)


@kernel
def _pair_keys(
    ids: np.ndarray,
    pads: np.ndarray,
    window: int,
    positions: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
    row_keys: np.ndarray,
    keys: np.ndarray,
) -> np.ndarray:
    """The filled part of `keys`: for token `i`, its row's key plus each context from `begins[i]` to `ends[i]`."""
    done = 0
    for i in range(len(positions)):
        position = positions[i]
        for other in range(begins[i], ends[i]):
            if other != position and (len(pads) == 0 or abs(other - position + pads[other] - pads[position]) <= window):
                keys[done] = row_keys[i] + ids[other]
                done += 1
    return keys[:done]


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique_counts`, for values that are sorted already."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    firsts = np.flatnonzero(is_first)
    return values[firsts], np.diff(firsts, append=len(values))


@dataclass(frozen=True)
class Factorization:
    """Positive PMI is about `words @ contexts.T`. Both are (words, dim)."""

    words: np.ndarray
    contexts: np.ndarray


class Matrix(NamedTuple):
    """A symmetric matrix in CSR form."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray


Iteration = Callable[[Matrix, np.ndarray], tuple[np.ndarray, np.ndarray]]


def subspace_iteration(matrix: Matrix, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of about the leading eigenvectors (Halko et al. 2011), and the matrix times that."""

    def times(table: np.ndarray) -> np.ndarray:
        product = np.zeros(table.shape, np.float32)
        run_in_ranges(_add_product, matrix.indptr, matrix, np.ascontiguousarray(table), product)
        return product

    basis = start
    with threadpool_limits(1, user_api="blas"):  # its idle threads would spin on the cores that multiply
        for _ in range(POWER_ITERATIONS):
            basis = linalg.qr(times(basis), mode="economic", check_finite=False)[0]
    return basis, times(basis)


@kernel
def _add_product(first: int, stop: int, matrix: Matrix, table: np.ndarray, result: np.ndarray) -> None:
    """Add `matrix[first:stop] @ table` to `result[first:stop]`.

    Four entries at a time are faster than SciPy's product. Keep that order of the sums: a model of socembed 0.1 that
    was saved without texts makes its vectors again, and in a tiny corpus their rounding shows in its tests.
    """
    indptr, columns, values = matrix
    for row in range(first, stop):
        rest = indptr[row + 1] - (indptr[row + 1] - indptr[row]) % 4
        for j in range(indptr[row], rest, 4):
            a, b, c, e = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            of_a, of_b, of_c, of_e = values[j], values[j + 1], values[j + 2], values[j + 3]
            for d in range(table.shape[1]):
                result[row, d] += (of_a * table[a, d] + of_b * table[b, d]) + (of_c * table[c, d] + of_e * table[e, d])
        for j in range(rest, indptr[row + 1]):
            for d in range(table.shape[1]):
                result[row, d] += values[j] * table[columns[j], d]


def count_and_factorize(
    stream: TokenStream,
    document_cells: np.ndarray | None,
    threshold: float | None,
    window: int,
    dim: int,
    rng: np.random.Generator,
    progress: Progress,
    iterate: Iteration = subspace_iteration,
) -> tuple[PairCounts, Factorization]:
    """Counts after subsampling, and their PMI in `dim - 1` dimensions: one is left for negative sampling's offset."""
    progress.stage("Counting pairs", 25)
    if threshold is not None:
        stream = subsample(stream, threshold, rng)
    counts = count_pairs(stream, window, document_cells)
    if counts.n_rows == 0:
        raise InputError(
            "No two vocabulary words stand in the same document once frequent words are subsampled, so "
            "there is nothing to learn from. Use longer documents, lower min_count, or pass subsample=None."
        )
    progress.advance(0.5)
    pmi = factorize(count_pairs(stream, window), dim - 1, rng, iterate)
    if not pmi.contexts.any():
        raise InputError(
            f"No two of the vocabulary's {stream.n_words:,} words stand together more often than by chance, so there "
            f"is nothing to learn vectors of dim={dim} from. Check that the tokens are words, lower min_count, add "
            "text, or pass subsample=None."
        )
    return counts, pmi


def factorize(
    pooled: PairCounts, dim: int, rng: np.random.Generator, iterate: Iteration = subspace_iteration
) -> Factorization:
    """Factorise counts that have one cell. Columns past the matrix's rank are zero."""
    start = rng.standard_normal((pooled.n_words, min(pooled.n_words, dim + _OVERSAMPLING)), np.float32)
    basis, product = iterate(_positive_pmi(pooled), start)
    eigenvalues, rotation = np.linalg.eigh(basis.T @ product)
    top = np.argsort(-np.abs(eigenvalues))[:dim]
    contexts = basis @ (rotation[:, top] * np.sqrt(np.abs(eigenvalues[top])))
    contexts *= np.sign(contexts[np.abs(contexts).argmax(axis=0), np.arange(len(top))])  # or rounding would choose
    padding = ((0, 0), (0, dim - len(top)))
    return Factorization(np.pad(contexts * np.sign(eigenvalues[top]), padding), np.pad(contexts, padding))


def exact_vectors(stream: TokenStream, window: int, dim: int) -> np.ndarray:
    """(words, at most `max(dim, LEAST_TEST_DIM)`): the leading eigenvectors of all pairs' PMI. Nothing is random."""
    n_words = stream.n_words
    dim = max(dim, LEAST_TEST_DIM)
    blocks = _row_blocks(_positive_pmi(count_pairs(stream, window)))
    has_pairs = np.concatenate([block.sum(axis=1) > 0 for block in blocks])[:, None]
    if not has_pairs.any():
        raise InputError(
            f"No two of the vocabulary's {n_words:,} words stand together more often than by chance, so there is "
            "nothing to learn from. Check that the tokens are words, use longer documents, or lower min_count."
        )
    if n_words <= 4 * dim:
        values, vectors = np.linalg.eigh(sparse.vstack(blocks).toarray().astype(float))
    else:
        with ThreadPoolExecutor(len(blocks)) as pool, threadpool_limits(1, user_api="blas"):

            def times(vector: np.ndarray) -> np.ndarray:
                return np.concatenate(list(pool.map(lambda block: block @ vector, blocks)))

            operator = LinearOperator((n_words, n_words), times, dtype=np.float32)
            values, vectors = eigsh(operator, dim, v0=np.cos(np.arange(n_words, dtype=np.float32)), tol=1e-5)
    top = np.argsort(-np.abs(values), kind="stable")[:dim]
    return np.asarray(vectors[:, top] * np.sqrt(np.abs(values[top])) * has_pairs, np.float32)


def _row_blocks(matrix: Matrix) -> list[sparse.csr_array]:
    """The matrix without its zeros, in a block of rows for each core."""
    blocks = []
    for first, stop in split_by_cost(matrix.indptr):
        entries = slice(matrix.indptr[first], matrix.indptr[stop])
        starts = matrix.indptr[first : stop + 1] - entries.start
        starts = starts.astype(np.min_scalar_type(-starts[-1] - 1))  # or SciPy widens the columns to match
        shape = (stop - first, len(matrix.indptr) - 1)
        blocks.append(sparse.csr_array((matrix.values[entries], matrix.columns[entries], starts), shape))
        blocks[-1].eliminate_zeros()
    return blocks


def _positive_pmi(pooled: PairCounts) -> Matrix:
    """(words, words): max(0, log(count / expected count)), for counts that have one cell."""
    totals = pooled.word_totals.astype(np.float32)
    shares = totals[pooled.word] / totals.sum()
    values = large.zeros(len(pooled.count), np.float32)
    for piece in large.pieces(len(values)):
        entries_per_row = np.diff(pooled.indptr.clip(piece.start, piece.stop))
        expected = np.repeat(shares, entries_per_row) * totals[pooled.context[piece]]
        values[piece] = np.log(np.maximum(pooled.count[piece] / expected, 1))
    return Matrix(pooled.indptr[pooled.word_starts], pooled.context, values)
