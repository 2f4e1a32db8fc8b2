"""(word, context, y) observations, aggregated to binomial counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute.kernels import offsets
from socembed.text.count_vectors import PairCounts

_DRAWS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class LabelledPairs:
    """Each entry of `counts` has that many trials, of which `successes` had y = 1."""

    counts: PairCounts
    successes: np.ndarray
    n_contexts: int

    @cached_property
    def trials(self) -> np.ndarray:
        return self.counts.count.astype(float, copy=False)

    @cached_property
    def entry_rows(self) -> np.ndarray:
        """The row that each entry belongs to, (entries,)."""
        return np.repeat(np.arange(self.counts.n_rows, dtype=np.int32), np.diff(self.counts.indptr))

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return `values` (entries,) as a sparse matrix (rows, contexts)."""
        counts = self.counts
        return sparse.csr_array((values, counts.context, counts.indptr), (counts.n_rows, self.n_contexts))

    def with_counts(self, successes: np.ndarray, trials: np.ndarray) -> "LabelledPairs":
        """Return these pairs with new counts (entries,), without the entries and rows that then have no trials."""
        counts, kept = self.counts, trials > 0
        sizes = np.bincount(self.entry_rows[kept], minlength=counts.n_rows)
        rows = (counts.word[sizes > 0], counts.cell[sizes > 0], offsets(sizes[sizes > 0]))
        new = PairCounts(*rows, counts.context[kept], trials[kept].astype(float), counts.n_words)
        return LabelledPairs(new, successes[kept].astype(float), self.n_contexts)

    def split(self, share: float, rng: np.random.Generator) -> tuple["LabelledPairs", "LabelledPairs"]:
        """Return the training and the held-out observations. Each one is held out with probability `share`."""
        ones, zeros = (rng.binomial(n.astype(np.int64), share) for n in (self.successes, self.trials - self.successes))
        return self.with_counts(self.successes - ones, self.trials - ones - zeros), self.with_counts(ones, ones + zeros)

    def sample(self, n_entries: int, rng: np.random.Generator) -> "LabelledPairs":
        """Return about `n_entries` random entries, each with all of its trials."""
        chosen = rng.random(len(self.trials)) < n_entries / len(self.trials)
        return self.with_counts(self.successes, self.trials * chosen)


def aggregate(words: np.ndarray, contexts: np.ndarray, y: np.ndarray, shape: tuple[int, int]) -> LabelledPairs:
    """Return binomial counts of single observations, all in one covariate cell. `shape` is (words, contexts)."""
    present, rows = np.unique(words, return_inverse=True)
    both = sparse.csr_array((y + 1j, (rows, contexts)), (len(present), shape[1]))
    return _from_complex(both, present, np.zeros_like(present), shape[0])


def add_negatives(observed: PairCounts, chances: np.ndarray, per_pair: int, rng: np.random.Generator) -> LabelledPairs:
    """Return the observed pairs with y = 1, and for each `per_pair` contexts drawn by `chances` with y = 0."""
    shape, cumulative = (observed.n_rows, observed.n_words), np.cumsum(chances)
    ones = sparse.csr_array((observed.count, observed.context, observed.indptr), shape)
    sizes, pieces = per_pair * observed.row_totals.astype(np.int64), []
    for rows in np.split(np.arange(shape[0]), np.flatnonzero(np.diff(np.cumsum(sizes) // _DRAWS_AT_ONCE)) + 1):
        owners = np.repeat(np.arange(len(rows)), sizes[rows])
        drawn = np.searchsorted(cumulative[:-1], rng.random(len(owners)) * cumulative[-1], side="right")
        zeros = sparse.csr_array((np.ones(len(owners)), (owners, drawn)), (len(rows), shape[1]))
        pieces.append(ones[rows] * (1 + 1j) + zeros * 1j)
    return _from_complex(sparse.vstack(pieces, format="csr"), observed.word, observed.cell, observed.n_words)


def _from_complex(both: sparse.csr_array, word: np.ndarray, cell: np.ndarray, n_words: int) -> LabelledPairs:
    """Return the pairs in a matrix (rows, contexts) with successes as real parts and trials as imaginary parts.

    Complex numbers let SciPy add up both counts on one pattern of entries.
    """
    both.sum_duplicates()
    entries = (both.indptr.astype(np.int64), both.indices.astype(np.int32), both.data.imag.copy())
    return LabelledPairs(PairCounts(word, cell, *entries, n_words), both.data.real.copy(), both.shape[1])
