"""Count (word, context) pairs within each covariate cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute import large
from socembed._compute.kernels import kernel, offsets, scalar, split_by_cost, thread_map
from socembed._compute.prefetch import prefetch
from socembed.text.stream import TokenStream, distance

# A count per word, a bit for each count in use, and a bit for each 32 of those. The bits give the words in order.
_Tally = tuple[np.ndarray, np.ndarray, np.ndarray]
_EXACT_IN_SINGLE = 2**24  # up to here, float32 holds every whole number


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

    @cached_property
    def context_starts(self) -> np.ndarray:
        """The index pointer that the matrix would have in CSC form."""
        return offsets(large.tally(self.context, self.n_words))

    def by_word(self, row_values: np.ndarray, cell_table: np.ndarray) -> np.ndarray:
        """For each word, the sum over its rows of the row's value times its cell's line of `cell_table`.

        `row_values` is (rows,), `cell_table` is (cells, k), and the result is (words, k).
        """
        shape = (self.n_words, len(cell_table))
        return np.asarray(sparse.csr_array((row_values, self.cell, self.word_starts), shape) @ cell_table)


def count_pairs(stream: TokenStream, window: int, document_cells: np.ndarray | None = None) -> PairCounts:
    """Count the contexts within `window` tokens on each side, inside the same document.

    Without `document_cells`, all documents are in one cell.
    """
    if document_cells is None:
        n_cells = 1
        rows, keys = stream, np.arange(stream.n_words)
    else:
        n_cells = int(document_cells.max()) + 1
        token_rows, keys = _number_rows(stream, document_cells, n_cells)
        rows = TokenStream(token_rows, stream.starts, len(keys))
    walk = (rows.word_starts, rows.positions, stream.ids, stream.documents, stream.pads, window)
    sizes, context, count = _tallied(_count_rows, rows.word_starts, stream.n_words, *walk)
    word, cell = np.divmod(keys[sizes > 0], n_cells)
    return PairCounts(word, cell, offsets(sizes[sizes > 0]), context, count, stream.n_words)


def _number_rows(stream: TokenStream, document_cells: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token's row, (tokens,), and each row's key `word * n_cells + cell`, (rows,), ascending."""

    def keys_of(piece: slice) -> np.ndarray:
        return stream.ids[piece].astype(np.int64) * n_cells + document_cells[stream.documents[piece]]

    keys, rows = np.empty(0, np.int64), large.zeros(len(stream.ids), np.int32)
    if stream.n_words * n_cells <= min(len(rows), large.PIECE):  # few enough to number those that never occur too
        for piece in large.pieces(len(rows)):
            rows[piece] = keys_of(piece)
        return rows, np.arange(stream.n_words * n_cells)
    for piece in large.pieces(len(rows)):
        keys = pd.unique(np.concatenate([keys, keys_of(piece)]))
    index = pd.Index(np.sort(keys))
    for piece in large.pieces(len(rows)):
        rows[piece] = index.get_indexer(keys_of(piece))
    return rows, index.to_numpy()


def pool_cells(counts: PairCounts) -> PairCounts:
    """The same counts with all cells taken as one. That is cheaper than counting again."""
    bounds = counts.indptr[counts.word_starts]
    sizes, context, count = _tallied(_pool_words, bounds, counts.n_words, bounds, counts.context, counts.count)
    words = np.flatnonzero(sizes)
    return PairCounts(words, np.zeros_like(words), offsets(sizes[words]), context, count, counts.n_words)


def _tallied(
    tally_rows: Callable[..., None], cumulative_cost: np.ndarray, n_words: int, *inputs: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's number of distinct contexts, (rows,), and all rows' contexts and counts, each (entries,).

    The kernel `tally_rows` runs twice: to find the sizes, and to fill the arrays. For a count that float32
    may have rounded, it fills them once more.
    """

    def run(cursors: np.ndarray, context: np.ndarray, count: np.ndarray) -> None:
        def one(ends: tuple[int, int]) -> None:
            totals = np.zeros(n_words, count.dtype)
            marks, groups = np.zeros(n_words // 32 + 1, np.int64), np.zeros(n_words // 1024 + 1, np.int64)
            tally_rows(*ends, *inputs, (totals, marks, groups), cursors, context, count)

        list(thread_map(one, split_by_cost(cumulative_cost, per_thread=4)))

    sizes = np.zeros(len(cumulative_cost) - 1, np.int64)
    run(sizes, np.empty(0, np.int32), np.empty(0, np.float32))
    context, count = large.zeros(sizes.sum(), np.int32), large.zeros(sizes.sum(), np.float32)
    run(offsets(sizes), context, count)
    if count.max(initial=0) >= _EXACT_IN_SINGLE:
        count = large.zeros(sizes.sum(), np.float64)
        run(offsets(sizes), context, count)
    return sizes, context, count


@kernel
def _count_rows(
    start: int,
    stop: int,
    row_starts: np.ndarray,
    positions: np.ndarray,
    ids: np.ndarray,
    documents: np.ndarray,
    pads: np.ndarray,
    window: int,
    tally: _Tally,
    cursors: np.ndarray,
    context: np.ndarray,
    count: np.ndarray,
) -> None:
    """Tally the contexts around the tokens of each row from `start` to `stop`, and write them at its cursor."""
    totals, marks, groups = tally
    for row in range(start, stop):
        for i in range(row_starts[row], row_starts[row + 1]):
            position, ahead = positions[i], positions[min(i + 12, len(positions) - 1)]
            prefetch(ids, ahead - window, 2 * window + 1)
            prefetch(documents, ahead - window, 2 * window + 1)
            for other in range(max(0, position - window), min(len(ids), position + window + 1)):
                if documents[other] == documents[position] and 0 < distance(pads, position, other) <= window:
                    word = ids[other]
                    totals[word] += 1
                    marks[word >> 5] |= 1 << (word & 31)
                    groups[word >> 10] |= 1 << (word >> 5 & 31)
        cursors[row] = _empty_out(totals, marks, groups, cursors[row], context, count)


@kernel
def _pool_words(
    start: int,
    stop: int,
    bounds: np.ndarray,
    cell_context: np.ndarray,
    cell_count: np.ndarray,
    tally: _Tally,
    cursors: np.ndarray,
    context: np.ndarray,
    count: np.ndarray,
) -> None:
    """Add up the cells' counts for each word from `start` to `stop`, and write them at its cursor."""
    totals, marks, groups = tally
    for row in range(start, stop):
        for entry in range(bounds[row], bounds[row + 1]):
            word = cell_context[entry]
            totals[word] += cell_count[entry]  # as in _count_rows: a shared helper slows both loops
            marks[word >> 5] |= 1 << (word & 31)
            groups[word >> 10] |= 1 << (word >> 5 & 31)
        cursors[row] = _empty_out(totals, marks, groups, cursors[row], context, count)


@kernel
def _empty_out(
    totals: np.ndarray, marks: np.ndarray, groups: np.ndarray, cursor: int, context: np.ndarray, count: np.ndarray
) -> int:
    """The cursor, advanced once per word in the tally, which is cleared.

    The words and their totals go to `context` and `count`, unless those are empty.
    """
    for group in range(len(groups)):
        in_group, groups[group] = groups[group], 0
        while in_group:
            mark = 32 * group + _lowest_bit(in_group)
            in_mark, marks[mark] = marks[mark], 0
            while in_mark:
                word = 32 * mark + _lowest_bit(in_mark)
                if len(context) > 0:
                    context[cursor], count[cursor] = word, totals[word]
                totals[word] = 0
                cursor += 1
                in_mark &= in_mark - 1
            in_group &= in_group - 1
    return cursor


@scalar
def _lowest_bit(bits: int) -> np.int64:
    """The place of the lowest set bit, read from the exponent of that bit alone as a float."""
    return (np.float64(bits & -bits).view(np.int64) >> 52) - 1023
