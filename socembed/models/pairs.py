"""Word pairs as the models take them: with sampled negatives, or as (word, context, y) observations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.kernels import kernel, offsets
from socembed.errors import InputError, counted, listing
from socembed.text.count_vectors import PairCounts
from socembed.text.vocabulary import Vocabulary

_COLUMNS = ["word", "context", "y"]
_DRAWS_AT_ONCE = 4_000_000


def as_matrix(counts: PairCounts, values: np.ndarray, n_contexts: int) -> sparse.csr_array:
    """Return `values` (entries,) as a sparse matrix (rows, contexts) with the pattern of the `counts`."""
    indptr = counts.indptr.astype(np.int32 if len(values) < 2**31 else np.int64)  # or SciPy widens every context's id
    return sparse.csr_array((values, counts.context, indptr), (counts.n_rows, n_contexts))


def design_by_word(design: sparse.csr_array, words: np.ndarray, n_words: int) -> sparse.csr_array:
    """Return the design (rows, words * columns) of a regression in which each word has coefficients of its own.

    Row i is `design[i]`, placed in the columns of `words[i]`.
    """
    n_rows, width = design.shape
    columns = design.indices + width * np.repeat(words, np.diff(design.indptr))
    return sparse.csr_array((design.data, columns, design.indptr), (n_rows, n_words * width))


@kernel
def pair_scores(indptr: np.ndarray, context: np.ndarray, vectors: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """Return for each entry of a CSR pattern the inner product of its row's vector and its context's, (entries,)."""
    scores = np.empty(len(context), vectors.dtype)
    for row in range(len(vectors)):
        for entry in range(indptr[row], indptr[row + 1]):
            score = vectors.dtype.type(0)
            for d in range(vectors.shape[1]):
                score += vectors[row, d] * contexts[context[entry], d]
            scores[entry] = score
    return scores


@dataclass(frozen=True)
class NegativeSampler:
    """`rates[c]` is how often context `c` serves as a negative, per observed pair, in expectation."""

    rates: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray, power: float, per_pair: float) -> "NegativeSampler":
        """Return a sampler with rates proportional to `counts` (contexts,) to the `power`, which sum to `per_pair`."""
        weights = (counts / counts.max()) ** power
        return cls(per_pair * weights / weights.sum())

    def stratified(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Return contexts, along the last axis one from each equal slice of the distribution, which lessens noise."""
        cumulative = np.cumsum(self.rates)
        points = (np.arange(shape[-1]) + rng.random(shape)) * (cumulative[-1] / shape[-1])
        return np.searchsorted(cumulative[:-1], points, side="right")

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return at most `size` distinct contexts and a weight for each. A context's expected weight is its rate."""
        if size >= len(self.rates):
            return np.arange(len(self.rates)), self.rates.astype(np.float32)
        contexts, times = np.unique(self.stratified((size,), rng), return_counts=True)
        return contexts, (times * self.rates.sum() / size).astype(np.float32)


@dataclass(frozen=True)
class LabelledPairs:
    """Binomial counts: each entry of `counts` has that many trials, of which `successes` had y = 1."""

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
        return as_matrix(self.counts, values, self.n_contexts)

    def with_counts(self, successes: np.ndarray, trials: np.ndarray) -> "LabelledPairs":
        """Return these pairs with new counts (entries,), without the entries and rows that then have no trials."""
        counts = self.counts
        kept = trials > 0
        sizes = np.bincount(self.entry_rows[kept], minlength=counts.n_rows)
        rows = (counts.word[sizes > 0], counts.cell[sizes > 0], offsets(sizes[sizes > 0]))
        new = PairCounts(*rows, counts.context[kept], trials[kept].astype(float), counts.n_words)
        return LabelledPairs(new, successes[kept].astype(float), self.n_contexts)

    def split(self, share: float, rng: np.random.Generator) -> tuple["LabelledPairs", "LabelledPairs"]:
        """Return the training and the held-out observations. Each one is held out with probability `share`."""
        ones = rng.binomial(self.successes.astype(np.int64), share)
        zeros = rng.binomial((self.trials - self.successes).astype(np.int64), share)
        return self.with_counts(self.successes - ones, self.trials - ones - zeros), self.with_counts(ones, ones + zeros)


def aggregate(words: np.ndarray, contexts: np.ndarray, y: np.ndarray, shape: tuple[int, int]) -> LabelledPairs:
    """Return binomial counts of single observations, all in one covariate cell. `shape` is (words, contexts)."""
    present, rows = np.unique(words, return_inverse=True)
    both = sparse.csr_array((y + 1j, (rows, contexts)), (len(present), shape[1]))
    return _from_complex(both, present, np.zeros_like(present), shape[0])


def add_negatives(observed: PairCounts, chances: np.ndarray, per_pair: int, rng: np.random.Generator) -> LabelledPairs:
    """Return the observed pairs with y = 1, and for each `per_pair` contexts drawn by `chances` with y = 0."""
    cumulative = np.cumsum(chances)
    ones = as_matrix(observed, observed.count, observed.n_words)
    sizes = per_pair * observed.row_totals.astype(np.int64)
    pieces = []
    for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(np.cumsum(sizes) // _DRAWS_AT_ONCE)) + 1):
        row_of_draw = np.repeat(np.arange(len(rows)), sizes[rows])
        drawn = np.searchsorted(cumulative[:-1], rng.random(len(row_of_draw)) * cumulative[-1], side="right")
        zeros = sparse.csr_array((np.ones(len(drawn)), (row_of_draw, drawn)), (len(rows), observed.n_words))
        pieces.append(ones[rows] * (1 + 1j) + zeros * 1j)
    return _from_complex(sparse.vstack(pieces, format="csr"), observed.word, observed.cell, observed.n_words)


def _from_complex(both: sparse.csr_array, word: np.ndarray, cell: np.ndarray, n_words: int) -> LabelledPairs:
    """Return the pairs in a matrix (rows, contexts) with successes as real parts and trials as imaginary parts.

    Complex numbers let SciPy add up both counts on one pattern of entries.
    """
    both.sum_duplicates()
    entries = (both.indptr.astype(np.int64), both.indices.astype(np.int32), both.data.imag.copy())
    return LabelledPairs(PairCounts(word, cell, *entries, n_words), both.data.real.copy(), both.shape[1])


@dataclass(frozen=True)
class Observations:
    """The columns of a table with a row for each (word, context, y)."""

    words: pd.Series
    contexts: pd.Series
    y: np.ndarray

    @cached_property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """The vocabulary of the words, and that of the contexts."""
        return _vocabulary(self.words), _vocabulary(self.contexts)


def check_observations(pairs: Any) -> Observations:
    """Return the three columns, or raise InputError. A label may be a string or a number."""
    if not isinstance(pairs, pd.DataFrame):
        raise InputError(
            f"pairs must be a DataFrame with the columns {listing(_COLUMNS)}, not a {type(pairs).__name__}."
        )
    if wrong := [name for name in _COLUMNS if list(pairs.columns).count(name) != 1]:
        raise InputError(
            f"pairs needs one column each of {listing(_COLUMNS)}, and lacks or repeats {listing(wrong)}. "
            f"It has {listing(pairs.columns)}. Rename them."
        )
    if pairs.empty:
        raise InputError("pairs has no rows. Give one per observation.")
    if missing := int(pairs[_COLUMNS].isna().any(axis=1).sum()):
        raise InputError(f"pairs has {counted(missing, 'row')} with a missing word, context or y. Drop or fill them.")
    if not (valid := pairs["y"].astype(object).isin([0, 1])).all():
        raise InputError(
            f"y must be 0 or 1, but has {listing(pairs['y'][~valid].drop_duplicates().tolist(), 4)}. "
            "Give a row per observation, with 1 for a pair that co-occurs and 0 for a negative sample."
        )
    return Observations(pairs["word"], pairs["context"], pairs["y"].to_numpy(float))


def _vocabulary(labels: pd.Series) -> Vocabulary:
    """Return the labels, most frequent first. A categorical's unused categories are words too, with only a prior."""
    counts = labels.value_counts(sort=False)
    order = sorted(zip(counts.index.tolist(), counts.tolist(), strict=True), key=lambda item: (-item[1], str(item[0])))
    types, sizes = zip(*order, strict=True)
    return Vocabulary(list(types), np.array(sizes), len(types), frozenset(), 0, False, frozenset())
