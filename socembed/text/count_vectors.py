"""Vectors that never saw the covariates: a truncated SVD of positive pointwise mutual information (PMI).

Training starts from a quick, random one of subsampled text. The drift test describes contexts by an exact one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from socembed._compute import large
from socembed._compute.progress import Progress
from socembed._compute.sparse_products import sparse_product
from socembed.errors import InputError
from socembed.text.pairs import PairCounts, count_pairs, pool_cells
from socembed.text.stream import TokenStream, subsample

POWER_ITERATIONS = 5
_OVERSAMPLING = 20
LEAST_TEST_DIM = 100  # with fewer, unrelated topics can get the same vectors, and a move between them goes unseen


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
    basis = start
    for _ in range(POWER_ITERATIONS):
        basis = linalg.qr(sparse_product(*matrix, basis), mode="economic", check_finite=False)[0]
    return basis, sparse_product(*matrix, basis)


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
    counts = count_pairs(stream if threshold is None else subsample(stream, threshold, rng), window, document_cells)
    if counts.n_rows == 0:
        raise InputError(
            "No two vocabulary words stand in the same document once frequent words are subsampled, so "
            "there is nothing to learn from. Use longer documents, lower min_count, or pass subsample=None."
        )
    progress.advance(0.5)
    pmi = factorize(pool_cells(counts), dim - 1, rng, iterate)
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
    matrix = Matrix(pooled.indptr[pooled.word_starts], pooled.context, _positive_pmi(pooled))
    start = rng.standard_normal((pooled.n_words, min(pooled.n_words, dim + _OVERSAMPLING)), np.float32)
    basis, product = iterate(matrix, start)
    eigenvalues, rotation = np.linalg.eigh(basis.T @ np.ascontiguousarray(product))
    top = np.argsort(-np.abs(eigenvalues))[:dim]
    contexts = basis @ (rotation[:, top] * np.sqrt(np.abs(eigenvalues[top])))
    padding = ((0, 0), (0, dim - len(top)))
    return Factorization(np.pad(contexts * np.sign(eigenvalues[top]), padding), np.pad(contexts, padding))


def exact_vectors(stream: TokenStream, window: int, dim: int) -> np.ndarray:
    """(words, at most `max(dim, LEAST_TEST_DIM)`): the leading eigenvectors of all pairs' PMI. Nothing is random."""
    pairs, n_words, dim = count_pairs(stream, window), stream.n_words, max(dim, LEAST_TEST_DIM)
    starts = pairs.indptr[pairs.word_starts].astype(np.min_scalar_type(-len(pairs.context) - 1))  # or SciPy widens all
    matrix = sparse.csr_array((_positive_pmi(pairs), pairs.context, starts), (n_words, n_words))
    matrix.eliminate_zeros()
    if matrix.nnz == 0:
        raise InputError(
            f"No two of the vocabulary's {n_words:,} words stand together more often than by chance, so there is "
            "nothing to learn from. Check that the tokens are words, use longer documents, or lower min_count."
        )
    if n_words <= 4 * dim:
        values, vectors = np.linalg.eigh(matrix.toarray().astype(float))
    else:
        values, vectors = eigsh(matrix, dim, v0=np.cos(np.arange(n_words, dtype=np.float32)), tol=1e-5)
    top = np.argsort(-np.abs(values), kind="stable")[:dim]
    has_pairs = matrix.sum(axis=1)[:, None] > 0
    return np.asarray(vectors[:, top] * np.sqrt(np.abs(values[top])) * has_pairs, np.float32)


def _positive_pmi(pooled: PairCounts) -> np.ndarray:
    totals, values = pooled.word_totals.astype(np.float32), large.zeros(len(pooled.count), np.float32)
    shares = totals[pooled.word] / totals.sum()
    for piece in large.pieces(len(values)):
        entries_per_row = np.diff(pooled.indptr.clip(piece.start, piece.stop))
        expected = np.repeat(shares, entries_per_row) * totals[pooled.context[piece]]
        values[piece] = np.log(np.maximum(pooled.count[piece] / expected, 1))
    return values
