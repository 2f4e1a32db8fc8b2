"""The design: which covariate cell each document is in, and each cell's row of numbers."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.design.factors import Categorical, Factor, learn_factor, plain_column
from socembed.design.formula import Atom, Formula, Term
from socembed.errors import InputError, UnknownNameError, listing, suggestion
from socembed.runtime.memory import check_memory

At = Mapping[str, Any] | None  # covariate values, by column
MAX_BINS = 32
MAX_COLUMNS = 1000


@dataclass(frozen=True)
class Cells:
    """Groups of documents.

    `of_document` (documents,) is each document's cell, `matrix` (cells, columns) each cell's mean design row, and
    `sizes` (cells,) its number of documents.
    """

    of_document: np.ndarray
    matrix: np.ndarray
    sizes: np.ndarray

    @cached_property
    def first_documents(self) -> np.ndarray:
        """The first document of each cell, (cells,)."""
        return np.unique(self.of_document, return_index=True)[1]


@dataclass(frozen=True)
class Design:
    """A formula's right side, learnt from `frame`: the covariate columns of the documents used.

    Design matrices have no intercept column; every user of them supplies its own.
    """

    formula: Formula
    frame: pd.DataFrame
    factors: dict[Atom, Factor]

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.formula.terms

    def width(self, term: Term) -> int:
        return math.prod(self.factors[atom].width for atom in term.atoms)

    @cached_property
    def column_terms(self) -> np.ndarray:
        """The number of the term that each design column belongs to."""
        return np.repeat(np.arange(len(self.terms)), [self.width(term) for term in self.terms])

    @property
    def column_names(self) -> list[str]:
        """A name for each design column, such as 'party[Whig]:year[1]'."""
        parts = {}
        for atom, factor in self.factors.items():
            keys = factor.levels if isinstance(factor, Categorical) else range(1, factor.width + 1)
            parts[atom] = [f"{atom.label}[{key}]" for key in keys]
        return [":".join(names) for term in self.terms for names in itertools.product(*(parts[a] for a in term.atoms))]

    def columns_of(self, terms: list[Term]) -> np.ndarray:
        """A mask, (columns,), of the design columns that belong to `terms`."""
        return np.isin(self.column_terms, [self.terms.index(term) for term in terms])

    @property
    def is_categorical(self) -> bool:
        return all(isinstance(factor, Categorical) for factor in self.factors.values())

    def bases(self, frame: pd.DataFrame) -> dict[Atom, np.ndarray]:
        """Each atom's coded columns for the rows of `frame`, (rows, atom's width)."""
        return {atom: factor.basis(frame) for atom, factor in self.factors.items()}

    def matrix(self, bases: Mapping[Atom, np.ndarray], n_rows: int) -> np.ndarray:
        """The design matrix, (n_rows, columns). An interaction has all products of its atoms' columns in `bases`."""
        blocks = [reduce(_row_products, (bases[atom] for atom in term.atoms)) for term in self.terms]
        return np.hstack([np.empty((n_rows, 0)), *blocks])

    @cached_property
    def cells(self) -> Cells:
        """The exact cells: documents are grouped if they have the same design row."""
        return self._cells_of(self.frame)

    @cached_property
    def coarse_cells(self) -> Cells:
        """Cells in which a many-valued numeric column is cut into quantile bins, for training."""
        return self.cells_at({})

    @cached_property
    def binned_columns(self) -> list[str]:
        """The numeric covariates with more than `MAX_BINS` distinct values."""
        numeric = [atom for atom, factor in self.factors.items() if not isinstance(factor, Categorical)]
        columns = dict.fromkeys(column for atom in numeric for column in atom.columns)
        return [column for column in columns if self.frame[column].nunique() > MAX_BINS]

    def cells_at(self, at: At) -> Cells:
        """Coarse cells of the data, with the covariates in `at` set to the given values."""
        frame = self.frame_at(at)
        exact = self._cells_of(frame)
        if not self.binned_columns:
            return exact
        keys = []
        for atom, factor in self.factors.items():
            if isinstance(factor, Categorical):
                keys.append(factor.codes(frame))
            else:
                keys += [_bins(frame[column]) for column in atom.columns]
        _, groups, sizes = _distinct_rows(keys, len(frame))
        shares = sparse.csr_array((1 / sizes[groups], (groups, exact.of_document)))
        return Cells(groups, shares @ exact.matrix, sizes)

    def frame_at(self, at: At) -> pd.DataFrame:
        """The covariates of every document, with those in `at` replaced."""
        if at is not None and not isinstance(at, Mapping):
            raise InputError(f"at= takes a dict of covariate values, such as {{'decade': 1970}}, not {at!r}.")
        frame = self.frame.copy()
        for name, value in (at or {}).items():
            column = self.find_column(name)
            if not pd.api.types.is_scalar(value) or pd.isna(value):
                raise InputError(f"Give one value for {name!r}, not {value!r}.")
            if self.frame[column].dtype.kind == "M":
                value = _as_date(value, column)
            frame[column] = plain_column(pd.Series([value] * len(frame), dtype=object))
        return frame

    def documents_at(self, at: At, trends: bool = True) -> np.ndarray:
        """A mask, (documents,), of those that have the values in `at`. With `trends=False`, only factors restrict."""
        target = self.frame_at(at).head(1)
        named = {self.find_column(name) for name in at or {}}
        marked, unmatched = np.ones(len(self.frame), dtype=bool), set(named)
        for atom, factor in self.factors.items():
            if isinstance(factor, Categorical) and named.issuperset(atom.columns):
                marked &= factor.codes(self.frame) == factor.codes(target)[0]
                unmatched -= set(atom.columns)
        for column in unmatched if trends else ():
            marked &= (self.frame[column] == target[column].iloc[0]).to_numpy()
        return marked

    def levels_by(self, by: str | None, at: At) -> list[dict[str, Any]]:
        """One `at` per level of a covariate, in its own order; for many numbers, at five quantiles."""
        if by is None:
            return [{}]
        column = self.find_column(by)
        self.frame_at(at)  # checks it
        if column in {self.find_column(name) for name in at or {}}:
            raise InputError(f"by= and at= both name {column!r}. Leave it out of one of them.")
        codes, distinct = pd.factorize(self.frame[column], sort=True)
        if column in self.binned_columns:
            distinct = distinct[np.unique(np.quantile(codes, np.linspace(0, 1, 5), method="nearest"))]
        return [{column: value} for value in distinct.tolist()]

    def find_column(self, name: Any) -> str:
        """The covariate meant by a column name or by an atom such as 'C(decade)'."""
        columns = {atom.label: atom.columns[0] for atom in self.factors if len(atom.columns) == 1}
        columns |= {column: column for column in self.formula.columns}
        if name not in columns:
            known = f"Its covariates are {listing(self.formula.columns)}." if columns else "It has none."
            hint = suggestion(name, self.formula.columns)
            raise UnknownNameError(f"{name!r} is not a covariate of this model.{hint} {known}")
        return columns[name]

    def find_term(self, name: Any) -> Term:
        """The term meant by a label, whatever its spacing or order, or by the names of its columns."""
        if isinstance(name, str):
            wanted = sorted(_bare(name).split(":"))
            by_label = [term for term in self.terms if sorted(_bare(term.label).split(":")) == wanted]
            by_column = [t for t in self.terms if sorted(_bare(",".join(a.columns)) for a in t.atoms) == wanted]
            if len(found := by_label or by_column) == 1:
                return found[0]
        labels = [term.label for term in self.terms]
        known = f"Its terms are {listing(labels)}." if labels else "It has no covariates."
        raise UnknownNameError(f"{name!r} is not a term of this model.{suggestion(name, labels)} {known}")

    def describe(self, term: Term) -> str:
        """How a term is coded, in words, for the summary."""
        if len(term.atoms) == 1:
            return self.factors[term.atoms[0]].describe()
        parts = (f"{atom.label} ({self.factors[atom].describe().split(',')[0]})" for atom in term.atoms)
        return "interaction of " + " and ".join(parts)

    def check_size(self, bytes_per_column: float, other_bytes: float = 0) -> None:
        """Refuse a model that would not fit in memory, and name its widest term if that is the cause."""
        own = bytes_per_column * sum(map(self.width, self.terms))
        remedy = self.size_remedy() if own > other_bytes else "Use less text, or lower max_vocab, window or subsample."
        check_memory(own + other_bytes, remedy)

    def size_remedy(self) -> str:
        """Advice for an error message on how to make the design smaller."""
        widest = max(self.terms, key=self.width)
        return (
            f"The term {widest.label} alone has {self.width(widest):,} columns. Merge its levels; if it identifies "
            "authors or documents, pass it as cluster= instead; or, for memory, lower max_vocab or dim."
        )

    def _cells_of(self, frame: pd.DataFrame) -> Cells:
        """The cells formed by the rows of `frame` that have the same design row."""
        keys = [
            factor.codes(frame) if isinstance(factor, Categorical) else factor.basis(frame)
            for factor in self.factors.values()
        ]
        first, groups, sizes = _distinct_rows(keys, len(frame))
        self.check_size(4 * 8 * len(first))
        return Cells(groups, self.matrix(self.bases(frame.iloc[first]), len(first)), sizes)


def build_design(formula: Formula, data: pd.DataFrame, trends: bool = True) -> Design:
    """The design of `formula`, with its coding learnt from `data`, which has no missing values."""
    columns = {column: plain_column(data[column].reset_index(drop=True)) for column in formula.columns}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(data)))
    design = Design(formula, frame, {atom: learn_factor(atom, frame, trends) for atom in formula.atoms})
    if (width := sum(map(design.width, design.terms))) > MAX_COLUMNS:
        raise InputError(f"The design has {width:,} columns, and the limit is {MAX_COLUMNS:,}. {design.size_remedy()}")
    return design


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product of each column of `left` (n, a) with each of `right` (n, b), as (n, a * b)."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _distinct_rows(keys: list[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's first row (groups,), each row's group (n_rows,), and the groups' sizes (groups,).

    Rows are grouped if they agree in all `keys`.
    """
    # Rounded, since a matrix product may give equal rows results that differ in the last bit.
    stacked = np.column_stack([np.zeros(n_rows), *keys]).round(11)
    _, first, groups, sizes = np.unique(stacked, axis=0, return_index=True, return_inverse=True, return_counts=True)
    return first, groups.ravel(), sizes


def _bins(values: pd.Series) -> np.ndarray:
    """Each value's quantile bin, (values,). Up to `MAX_BINS` distinct values get a bin each."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= MAX_BINS:
        return np.asarray(codes)
    return np.asarray((pd.Series(codes).rank() - 1) * MAX_BINS // len(codes))


def _as_date(value: Any, column: str) -> pd.Timestamp:
    try:
        return pd.Timestamp(str(value))  # as text, so that 1970 is a year and not nanoseconds
    except ValueError as error:
        raise InputError(f"{column!r} holds dates. Write {value!r} like '1970-12-31'.") from error


def _bare(label: str) -> str:
    """The label without spaces and backticks, and with one kind of quote mark."""
    return "".join(label.replace("`", "").replace('"', "'").split())
