"""Given one side's vectors, each word of the other side is a regression of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from socembed._compute.kernels import kernel

_BATCH_NUMBERS = 2**21


@dataclass(frozen=True)
class Regressions:
    """Word `w` has the rows from `starts[w]` on, and row `r` has a design row and the entries from `indptr[r]` on.

    An entry's regressors are its design row times the other side's vector number `other[entry]`. `order` takes
    values from the order of the counts to the order of these entries.
    """

    starts: np.ndarray
    cells: np.ndarray
    indptr: np.ndarray
    other: np.ndarray
    order: np.ndarray | slice
    design: np.ndarray
    prior_precision: np.ndarray

    def precisions(self, weights: np.ndarray, table: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the words, each with its words' posterior precisions (words, coefficients, coefficients).

        A precision is X' diag(weights) X plus the prior's. `weights` is (entries,), and `table` holds the other
        side's vectors.
        """
        n_words, roots = len(self.starts) - 1, np.sqrt(weights)[self.order]
        size, table = max(1, _BATCH_NUMBERS // len(self.prior_precision) ** 2), np.ascontiguousarray(table)
        for first in range(0, n_words, size):
            rows = (self.starts[first : first + size + 1], self.cells, self.design, self.indptr, self.other)
            yield slice(first, first + size), _precisions(*rows, roots, table, self.prior_precision)


@kernel
def _precisions(
    starts: np.ndarray,
    cells: np.ndarray,
    design: np.ndarray,
    indptr: np.ndarray,
    other: np.ndarray,
    roots: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """Return one batch of `Regressions.precisions`, where `roots` are the square roots of the weights."""
    dim, run = table.shape[1], 256  # a run of entries stays in the cache
    result, scaled = np.zeros((len(starts) - 1, len(prior), len(prior))), np.empty((run, dim))
    for word, precision in enumerate(result):
        for i in range(len(prior)):
            precision[i, i] = prior[i]
        for row in range(starts[word], starts[word + 1]):
            x = design[cells[row]]
            for first in range(indptr[row], indptr[row + 1], run):
                n = min(run, indptr[row + 1] - first)
                for entry in range(n):
                    vector, root, line = table[other[first + entry]], roots[first + entry], scaled[entry]
                    for d in range(dim):
                        line[d] = root * vector[d]
                gram = np.dot(scaled[:n].T, scaled[:n])
                for p in range(len(x)):
                    for q in range(len(x) if x[p] != 0 else 0):
                        for i in range(dim if x[q] != 0 else 0):
                            for j in range(dim):
                                precision[p * dim + i, q * dim + j] += x[p] * x[q] * gram[i, j]
    return result
