"""How often each word occurs in each covariate cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from socembed.design.cells import At, Design
from socembed.text.stream import TokenStream


@dataclass(frozen=True)
class Usage:
    """`counts` is (words, cells)."""

    design: Design
    counts: sparse.csr_array

    def at(self, words: Sequence[int] | np.ndarray, at: At) -> np.ndarray:
        """Each word's uses in the documents that have the factor levels in `at`. A trend restricts nothing."""
        inside = self.design.documents_at(at, trends=False)[self.design.cells.first_documents]
        return np.asarray(self.counts[list(words)] @ inside.astype(np.int64))


def count_usage(stream: TokenStream, design: Design) -> Usage:
    n_cells = len(design.cells.sizes)
    by_cell = sparse.csr_array((n_cells, stream.n_words), dtype=np.int64)
    for documents, tokens in stream.bags():
        members = sparse.eye_array(n_cells, dtype=np.int64, format="csr")[design.cells.of_document[documents]]
        by_cell += members.T @ tokens.astype(np.int64)
    return Usage(design, by_cell.T.tocsr())
