"""How often each word occurs in each covariate cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from socembed.design.cells import At, Design
from socembed.text.corpus import Corpus
from socembed.text.places import find_places
from socembed.text.targets import Target


@dataclass(frozen=True)
class Usage:
    """`counts` is (words, cells)."""

    design: Design
    counts: sparse.csr_array
    corpus: Corpus | None = None

    def at(self, words: Sequence[int] | np.ndarray, at: At) -> np.ndarray:
        """Each word's uses in the documents that have the factor levels in `at`. A trend restricts nothing."""
        return np.asarray(self.counts[list(words)] @ self._inside(at))

    def of_target(self, target: Target) -> np.ndarray:
        """(cells,): a target's uses. Without the texts, only those of its modelled words are known."""
        if self.corpus is None or target.word(self.counts.shape[0]) is not None:
            words = [form[0] for form in target.forms if len(form) == 1 and form[0] < self.counts.shape[0]]
            return np.asarray(self.counts[words].sum(axis=0))
        cells = self.design.cells.of_document[find_places(self.corpus, target).documents]
        return np.bincount(cells, minlength=self.counts.shape[1])

    def targets_at(self, targets: Sequence[Target], at: At) -> np.ndarray:
        """As `at`, for targets."""
        inside = self._inside(at)
        return np.array([self.of_target(target) @ inside for target in targets])

    def _inside(self, at: At) -> np.ndarray:
        return np.asarray(self.design.documents_at(at, trends=False)[self.design.cells.first_documents], np.int64)


def count_usage(corpus: Corpus, design: Design) -> Usage:
    stream, n_cells = corpus.modelled, len(design.cells.sizes)
    by_cell = sparse.csr_array((n_cells, stream.n_words), dtype=np.int64)
    for documents, tokens in stream.bags():
        members = sparse.eye_array(n_cells, dtype=np.int64, format="csr")[design.cells.of_document[documents]]
        by_cell += members.T @ tokens.astype(np.int64)
    return Usage(design, by_cell.T.tocsr(), corpus)
