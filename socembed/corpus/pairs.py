"""Count (word, context) pairs within each covariate cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.corpus.stream import TokenStream
from socembed.runtime import large
from socembed.runtime.kernels import kernel, offsets, run_in_ranges, split_by_cost, thread_map


@dataclass(frozen=True)
class PairCounts:
    """A sparse matrix in CSR form: a row per (word, cell) that occurs, a column per context word.

    Rows are ordered by word, then cell. Within a row, contexts are ascending.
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
        if self.n_rows == 0:
            return np.zeros(0)
        return np.add.reduceat(self.count, self.indptr[:-1]).astype(np.float64)

    @cached_property
    def word_totals(self) -> np.ndarray:
        """Pairs per word. Windows are symmetric, so these are the contexts' totals too."""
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
        """For each word, the sum over its rows of the row's value times its cell's line of `cell_table`."""
        shape = (self.n_words, len(cell_table))
        return np.asarray(sparse.csr_array((row_values, self.cell, self.word_starts), shape) @ cell_table)


def count_pairs(stream: TokenStream, window: int, document_cells: np.ndarray | None = None) -> PairCounts:
    """Count the contexts within `window` tokens on each side, inside the same document.

    Without `document_cells`, all documents are in one cell.
    """
    if document_cells is None:
        n_cells, token_rows, keys = 1, stream.ids, np.arange(stream.n_words)
    else:
        n_cells = int(document_cells.max()) + 1
        token_rows, keys = _number_rows(stream, document_cells, n_cells)
    walk = (stream.positions, stream.documents, token_rows, window)
    # Each thread takes a range of context words, and writes its own stretch of every row.
    ranges = split_by_cost(stream.word_starts)

    def visit(cursors: np.ndarray, context: np.ndarray, count: np.ndarray) -> None:
        def one(i: int) -> None:
            _visit_pairs(*ranges[i], stream.word_starts, *walk, cursors[i], context, count)

        list(thread_map(one, range(len(ranges))))

    parts = np.zeros((len(ranges), len(keys)), np.int64)
    visit(parts, np.empty(0, np.int32), np.empty(0, np.float32))
    sizes = parts.sum(axis=0)
    context, count = large.zeros(sizes.sum(), np.int32), large.zeros(sizes.sum(), np.float32)
    visit(offsets(sizes)[:-1] + parts.cumsum(axis=0) - parts, context, count)

    word, cell = np.divmod(keys[sizes > 0], n_cells)
    return PairCounts(word, cell, offsets(sizes[sizes > 0]), context, count, stream.n_words)


def _number_rows(stream: TokenStream, document_cells: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token's row, and each row's word * n_cells + cell, ascending."""

    def keys_of(piece: slice) -> np.ndarray:
        return stream.ids[piece].astype(np.int64) * n_cells + document_cells[stream.documents[piece]]

    keys, rows = np.empty(0, np.int64), large.zeros(len(stream.ids), np.int32)
    for piece in large.pieces(len(rows)):
        keys = pd.unique(np.concatenate([keys, keys_of(piece)]))
    index = pd.Index(np.sort(keys))
    for piece in large.pieces(len(rows)):
        rows[piece] = index.get_indexer(keys_of(piece))
    return rows, index.to_numpy()


def pool_cells(counts: PairCounts) -> PairCounts:
    """The same counts with all cells taken as one. That is cheaper than counting again."""
    bounds, sizes = counts.indptr[counts.word_starts], np.zeros(counts.n_words, np.int64)
    inputs = (bounds, counts.context, counts.count)
    run_in_ranges(_pool_words, bounds, *inputs, sizes, np.empty(0, np.int32), np.empty(0, np.float32))
    context, count = large.zeros(sizes.sum(), np.int32), large.zeros(sizes.sum(), np.float32)
    run_in_ranges(_pool_words, bounds, *inputs, offsets(sizes)[:-1], context, count)
    words = np.flatnonzero(sizes)
    return PairCounts(words, np.zeros_like(words), offsets(sizes[words]), context, count, counts.n_words)


@kernel
def _pool_words(
    start: int,
    stop: int,
    bounds: np.ndarray,
    context: np.ndarray,
    count: np.ndarray,
    cursor: np.ndarray,
    pooled_context: np.ndarray,
    pooled_count: np.ndarray,
) -> None:
    """Advance each word's cursor once per distinct context, and fill the outputs unless they are empty."""
    totals = np.zeros(len(cursor), np.float32)
    for word in range(start, stop):
        for entry in range(bounds[word], bounds[word + 1]):
            totals[context[entry]] += count[entry]
        for other in range(len(totals)):
            if totals[other] > 0:
                if len(pooled_context) > 0:
                    pooled_context[cursor[word]], pooled_count[cursor[word]] = other, totals[other]
                cursor[word] += 1
                totals[other] = 0


@kernel
def _visit_pairs(
    start: int,
    stop: int,
    word_starts: np.ndarray,
    positions: np.ndarray,
    documents: np.ndarray,
    token_rows: np.ndarray,
    window: int,
    cursor: np.ndarray,
    context: np.ndarray,
    count: np.ndarray,
) -> None:
    """Advance each row's cursor once per distinct context, and fill the outputs unless they are empty.

    Taking context words in order makes each row come out sorted and merged.
    """
    fill = len(context) > 0
    latest = np.full(len(cursor), -1, np.int32)
    for word in range(start, stop):
        for position in positions[word_starts[word] : word_starts[word + 1]]:
            for other in range(max(0, position - window), min(len(documents), position + window + 1)):
                if other == position or documents[other] != documents[position]:
                    continue
                row = token_rows[other]
                cursor[row] += latest[row] != word
                latest[row] = word
                if fill:
                    context[cursor[row] - 1] = word
                    count[cursor[row] - 1] += 1
