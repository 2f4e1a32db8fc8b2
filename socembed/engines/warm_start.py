"""First vectors, from a truncated SVD of positive pointwise mutual information (PMI)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from socembed.corpus.pairs import PairCounts
from socembed.engines.sparse_products import weighted_row_sums
from socembed.runtime import large

_POWER_ITERATIONS = 5
_OVERSAMPLING = 20


@dataclass(frozen=True)
class Factorization:
    """Positive PMI is about `words @ contexts.T`."""

    words: np.ndarray
    contexts: np.ndarray


def factorize(pooled: PairCounts, dim: int, rng: np.random.Generator) -> Factorization:
    """Factorise counts that have one cell. Columns past the matrix's rank are zero."""
    values = _positive_pmi(pooled)

    def multiply(table: np.ndarray) -> np.ndarray:
        result = np.zeros(table.shape, np.float32)
        result[pooled.word] = weighted_row_sums(pooled, values, table)
        return result

    # The matrix is symmetric, so subspace iteration (Halko et al. 2011) needs no transpose.
    basis = rng.standard_normal((pooled.n_words, min(pooled.n_words, dim + _OVERSAMPLING)), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = linalg.qr(multiply(basis), mode="economic", check_finite=False)[0]
    eigenvalues, rotation = np.linalg.eigh(basis.T @ multiply(basis))
    top = np.argsort(-np.abs(eigenvalues))[:dim]
    contexts = basis @ (rotation[:, top] * np.sqrt(np.abs(eigenvalues[top])))
    padding = ((0, 0), (0, dim - len(top)))
    return Factorization(np.pad(contexts * np.sign(eigenvalues[top]), padding), np.pad(contexts, padding))


def _positive_pmi(pooled: PairCounts) -> np.ndarray:
    totals, values = pooled.word_totals.astype(np.float32), large.zeros(len(pooled.count), np.float32)
    shares = totals[pooled.word] / totals.sum()
    for piece in large.pieces(len(values)):
        expected = (
            np.repeat(shares, np.diff(pooled.indptr.clip(piece.start, piece.stop))) * totals[pooled.context[piece]]
        )
        values[piece] = np.log(np.maximum(pooled.count[piece] / expected, 1))
    return values
