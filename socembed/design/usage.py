"""How often each word occurs in each covariate cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.design.cells import MAX_BINS, At, Design
from socembed.design.factors import Categorical
from socembed.design.ordering import sorted_levels
from socembed.errors import InputError
from socembed.text.corpus import Corpus
from socembed.text.places import find_places
from socembed.text.targets import Target

_FEWEST_DOCUMENTS = 5  # in a cell whose counts a file without texts may hold
_MOST_LEVELS = 500  # distinct whole numbers that each stand for a group of documents, as years and ages do


@dataclass(frozen=True)
class Usage:
    """`counts` is (words, cells).

    A model gives every word a vector at any covariate values. `used_words` and `used_targets` say where that vector
    has uses to rest on. A file without texts pools its small cells: `pools` (cells,) has the first cell of each one's
    pool, whose column has the counts of all. Where that leaves a count unknown it is NaN, and the word has uses nearby.
    """

    design: Design
    counts: sparse.csr_array
    corpus: Corpus | None = None
    pools: np.ndarray | None = None

    def used_words(self, at: At) -> np.ndarray:
        """(words,): whether each occurs in the documents at these values."""
        return self.word_counts(at) != 0 if at else np.ones(self.counts.shape[0], bool)

    def used_targets(self, targets: Sequence[Target], at: At) -> np.ndarray:
        """(targets,): whether each occurs in the documents at these values."""
        return self.target_counts(targets, at) != 0 if at else np.ones(len(targets), bool)

    def word_counts(self, at: At) -> np.ndarray:
        """(words,): the uses in the documents at these values. For a trend, those are the nearest documents."""
        return self._within(self._cells_near(at), self.counts)

    def target_counts(self, targets: Sequence[Target], at: At) -> np.ndarray:
        """(targets,), as `word_counts`."""
        return self.in_cells(targets, self._cells_near(at))

    def in_cells(self, targets: Sequence[Target], inside: np.ndarray) -> np.ndarray:
        """(targets,): the uses in the cells for which `inside` (cells,) is 1."""
        return self._within(inside, np.array([self._as_counted(target) for target in targets]))

    def shareable(self) -> "Usage":
        """The same with small cells pooled, since their counts would give a document's words away.

        Cells are sorted by their covariates, so a pool of years is a few that follow each other.
        """
        sizes = self.design.cells.sizes
        pools, waiting, last = np.arange(len(sizes)), [], None
        for cell in np.flatnonzero(sizes < _FEWEST_DOCUMENTS):
            waiting.append(cell)
            if sizes[waiting].sum() >= _FEWEST_DOCUMENTS:
                pools[waiting], last, waiting = waiting[0], waiting[0], []
        # Those that are left over join the last pool, or else the smallest of the other cells.
        pools[waiting] = np.argmin(np.where(sizes < _FEWEST_DOCUMENTS, np.inf, sizes)) if last is None else last
        if self.pools is not None or (pools == np.arange(len(sizes))).all():
            return self
        members = sparse.eye_array(len(sizes), dtype=int, format="csr")[pools]
        return Usage(self.design, self.counts @ members, None, pools)

    def values_with_uses(self, targets: Sequence[Target], by: str, at: At = None) -> list[Any]:
        """The values of a covariate at which all targets occur, given `at`, in order; of many numbers, five of them."""
        design, inside = self.design, self._cells_near(at)
        column = design.find_column(by)
        values = design.frame[column]
        uses = [values[(self.of_target(target) * inside)[design.cells.of_document] > 0] for target in targets]
        codes, distinct, _ = sorted_levels(values[np.all([values.isin(used) for used in uses], axis=0)])
        if column in design.binned_columns and len(distinct) > 0:
            distinct = distinct[np.unique(np.quantile(codes[codes >= 0], np.linspace(0, 1, 5), method="nearest"))]
        return list(distinct.tolist())

    def trends(self, names: Iterable[str]) -> list[str]:
        """Those of the named covariates along which the model interpolates, since they are no factors."""
        smooth = [atom for atom, factor in self.design.factors.items() if not isinstance(factor, Categorical)]
        return [column for column in map(self.design.find_column, names) if any(column in a.columns for a in smooth)]

    def of_target(self, target: Target) -> np.ndarray:
        """(cells,): a target's uses. Without the texts, only those of its modelled words are known."""
        return self._shared_out(self._as_counted(target))

    def of_words(self, words: list[int]) -> np.ndarray:
        """(cells,): the words' uses."""
        return self._shared_out(self.counts[words].sum(axis=0))

    def targets_at(self, targets: Sequence[Target], at: At) -> np.ndarray:
        """The published test's sample sizes: the uses at the factor levels in `at`. All of a trend's uses count."""
        inside = self.design.documents_at(at, trends=False)[self.design.cells.first_documents].astype(np.int64)
        if np.isnan(sizes := self.in_cells(targets, inside)).any():
            raise InputError("The published test needs counts that this file has pooled. Pass data= to load().")
        return sizes

    def _as_counted(self, target: Target) -> np.ndarray:
        """(cells,): a target's uses, laid out as a row of `counts`."""
        if self.corpus is None or target.word(self.counts.shape[0]) is not None:
            words = [form[0] for form in target.forms if len(form) == 1 and form[0] < self.counts.shape[0]]
            return np.asarray(self.counts[words].sum(axis=0))
        cells = self.design.cells.of_document[find_places(self.corpus, target).documents]
        return np.bincount(cells, minlength=self.counts.shape[1])

    def _shared_out(self, uses: np.ndarray) -> np.ndarray:
        """A pool's uses go to its cells by their numbers of documents."""
        if self.pools is None:
            return uses
        sizes = self.design.cells.sizes
        return np.asarray(uses[self.pools] * sizes / np.bincount(self.pools, sizes)[self.pools])

    def _within(self, inside: np.ndarray, counts: Any) -> np.ndarray:
        """(rows,): the sums of `counts` (rows, cells) over the cells for which `inside` (cells,) is 1."""
        if self.pools is None:
            return np.asarray(counts @ inside)
        n_inside, n_outside = (np.bincount(self.pools, side, len(inside)) for side in (inside, 1 - inside))
        is_unknown = counts @ (n_inside * n_outside) > 0  # it has uses in a pool that is only partly inside
        known = np.asarray(counts @ (n_inside > 0).astype(np.int64))
        return np.where(is_unknown, np.nan, known) if is_unknown.any() else known

    def _cells_near(self, at: At) -> np.ndarray:
        """(cells,): 1 for those with a document that has the factor levels in `at`, and is near it along each trend."""
        design = self.design
        inside, asked = design.documents_at(at, trends=False), design.frame_at(at)
        for column in self.trends(at or {}):
            inside = _nearest(design.frame[column], asked[column].iloc[0], inside)
        return np.bincount(design.cells.of_document[inside], minlength=len(design.cells.sizes)).clip(max=1)


def _nearest(values: pd.Series, value: Any, among: np.ndarray) -> np.ndarray:
    """Marks the documents `among` those marked whose value is the nearest. Beyond the range of the values, none is.

    Dates and measurements seldom repeat, so of those it takes as many as one of the training's bins holds.
    """
    is_year_like = values.dtype.kind in "iuf" and values.nunique() <= _MOST_LEVELS and (values.dropna() % 1 == 0).all()
    if values.dtype.kind == "M":
        offsets = ((values - value) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    elif values.dtype.kind in "iufb":
        offsets = values.to_numpy(float, na_value=np.nan) - float(value)
    else:  # text that the formula converts, as as.Date() does, goes by its order
        ranks = pd.concat([values, pd.Series([value], dtype=values.dtype)]).rank(method="dense").to_numpy(float)
        offsets = ranks[:-1] - ranks[-1]
    if not ((offsets <= 0).any() and (offsets >= 0).any()):
        return np.zeros(len(values), bool)
    distances = np.abs(offsets)
    radius = np.nanmin(distances)
    if not is_year_like and values.nunique() > MAX_BINS and (candidates := among & ~np.isnan(distances)).any():
        radius = np.quantile(distances[candidates], 1 / MAX_BINS, method="higher")
    return np.asarray(among & (distances <= radius))


def count_usage(corpus: Corpus, design: Design) -> Usage:
    stream, n_cells = corpus.modelled, len(design.cells.sizes)
    by_cell = sparse.csr_array((n_cells, stream.n_words), dtype=np.int64)
    for documents, tokens in stream.bags():
        members = sparse.eye_array(n_cells, dtype=np.int64, format="csr")[design.cells.of_document[documents]]
        by_cell += members.T @ tokens.astype(np.int64)
    return Usage(design, by_cell.T.tocsr(), corpus)
