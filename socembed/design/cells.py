"""The design: which covariate cell each document is in, and each cell's row of numbers, also as R would code it."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.large import check_memory
from socembed.design.columns import States, computed_columns, covariate_frame
from socembed.design.factors import Categorical, Factor, learn_factor, row_numbers
from socembed.design.ordering import sorted_levels
from socembed.errors import InputError, UnknownNameError, listing, suggestion
from socembed.formula.terms import Atom, Formula, Term
from socembed.formula.vectors import is_factor, kind_of, vector_of

At = Mapping[str, Any] | None  # covariate values, by column
MAX_BINS = 32
MAX_COLUMNS = 1000
_ISO_DATE = re.compile(r"\d{4}[-/](0?[1-9]|1[0-2])([-/][0-3]?\d([T ]\d\d?:\d\d.*)?)?")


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

    A column has missing values only where the terms give them a value, as is.na() does.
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

    @property
    def states(self) -> States:
        return {atom.meaning: factor.state for atom, factor in self.factors.items()}

    @property
    def dates_as_text(self) -> list[Atom]:
        """The columns that are factors only because their dates, such as '2020-12-31', are text."""
        dated = []
        for atom, factor in self.factors.items():
            if atom.is_column and isinstance(factor, Categorical):
                n_dates = sum(isinstance(x, str) and bool(_ISO_DATE.fullmatch(x.strip())) for x in factor.levels)
                dated += [atom] if n_dates > factor.width / 2 else []
        return dated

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
            frame[column] = self._as_column(column, value).repeat(len(frame)).set_axis(frame.index)
        return frame

    def documents_at(self, at: At, trends: bool = True) -> np.ndarray:
        """A mask, (documents,), of those that have the values in `at`. With `trends=False`, only factors restrict."""
        target = self.frame_at(at).head(1)
        named = {self.find_column(name) for name in at or {}}
        marked = np.ones(len(self.frame), dtype=bool)
        unmatched = set(named)
        for atom, factor in self.factors.items():
            if isinstance(factor, Categorical) and named.issuperset(atom.columns):
                marked &= factor.codes(self.frame) == factor.codes(target)[0]
                unmatched -= set(atom.columns)
        for column in unmatched if trends else ():
            marked &= (self.frame[column] == target[column].iloc[0]).to_numpy(bool, na_value=False)
        return marked

    def levels_by(self, by: str | None, at: At) -> list[dict[str, Any]]:
        """One `at` per level of a covariate, in its own order; for many numbers, at five quantiles."""
        if by is None:
            return [{}]
        column = self.find_column(by)
        self.frame_at(at)  # checks it
        if column in {self.find_column(name) for name in at or {}}:
            raise InputError(f"by= and at= both name {column!r}. Leave it out of one of them.")
        codes, distinct, _ = sorted_levels(self.frame[column])
        if column in self.binned_columns:
            distinct = distinct[np.unique(np.quantile(codes[codes >= 0], np.linspace(0, 1, 5), method="nearest"))]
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
            return self.factors[term.atoms[0]].description
        parts = (f"{atom.label} ({self.factors[atom].description.split(',')[0]})" for atom in term.atoms)
        return "interaction of " + " and ".join(parts)

    def check_size(self, bytes_per_column: float, other_bytes: float = 0) -> None:
        """Refuse a model that would not fit in memory, and name its widest term if that is the cause."""
        for_design = bytes_per_column * len(self.column_terms)
        less_text = "Use less text, or lower max_vocab, dim, window or subsample."
        check_memory(for_design + other_bytes, self.size_remedy() if for_design > other_bytes else less_text)

    def size_remedy(self) -> str:
        """Advice for an error message on how to make the design smaller."""
        widest = max(self.terms, key=self.width)
        if dated := [atom for atom in self.dates_as_text if atom in widest.atoms]:
            return self.date_advice(dated[0])
        return (
            f"The term {widest.label} alone has {self.width(widest):,} columns. Merge its levels; if it identifies "
            "authors or documents, pass it as cluster= instead; or, for memory, lower max_vocab or dim."
        )

    def date_advice(self, atom: Atom) -> str:
        return (
            f"The term {atom.label} has dates written as text, so each of its {self.factors[atom].width:,} values is "
            f"a level. For a trend, write as.Date({atom.label}) or convert it with pd.to_datetime(); to keep the "
            f"levels, write C({atom.label})."
        )

    def _as_column(self, column: str, value: Any) -> pd.Series:
        """A value from `at=` as a column of one row, typed as the formula's calls expect it."""
        values = self.frame[column]
        if (row := self._row_at_level(column, value)) is not None:
            return values.iloc[[row]]
        if values.dtype.kind == "M":
            value = _as_date(value, column)
        elif column in computed_columns(self.formula):
            if is_factor(values) and kind_of(values) == "text":  # whose order may matter
                spelled = [str(level) for level in values.cat.categories]
                if str(value) not in spelled:
                    hint = f"{suggestion(value, spelled)} Its levels are {listing(spelled, 40)}."
                    raise UnknownNameError(f"{value!r} is not a level of {column}.{hint}")
                return pd.Series(pd.Categorical.from_codes([spelled.index(str(value))], dtype=values.dtype))
            if isinstance(value, str) and kind_of(values) == "logical":
                raise InputError(f"{column!r} takes True or False, not {value!r}.")
            if isinstance(value, str) and kind_of(values) == "number":
                value = pd.to_numeric(value, "coerce")
            if pd.isna(value):
                made = [f for atom, f in self.factors.items() if column in atom.columns and isinstance(f, Categorical)]
                levels = f", or one of the levels {listing(made[0].levels, 40)}" if made else ""
                raise InputError(f"{column!r} is numeric, and needs a number{levels}.")
        return vector_of([value])

    def _row_at_level(self, column: str, value: Any) -> int | None:
        """A document at `value`, if that is no value of the column but a level made from it, such as '(18,30]'."""
        atoms = [atom for atom in self.factors if column in atom.columns]
        for atom in atoms:
            factor = self.factors[atom]
            if atom.is_column or not isinstance(value, str | bool) or not isinstance(factor, Categorical):
                continue
            if repr(value) not in map(repr, factor.levels) or repr(value) in map(repr, factor.seen[column].tolist()):
                continue
            if len(atoms) > 1 or len(atom.columns) > 1:
                raise InputError(f"{value!r} is a level of {atom.label}. Give a value of {column!r} itself here.")
            return int(np.argmax(factor.codes(self.frame) == factor.levels.index(value)))
        return None

    def _cells_of(self, frame: pd.DataFrame) -> Cells:
        """The cells formed by the rows of `frame` that have the same design row."""
        keys = [f.codes(frame) if isinstance(f, Categorical) else f.basis(frame) for f in self.factors.values()]
        first, groups, sizes = _distinct_rows(keys, len(frame))
        self.check_size(4 * 8 * len(first))
        return Cells(groups, self.matrix(self.bases(frame.iloc[first]), len(first)), sizes)


def build_design(formula: Formula, data: pd.DataFrame, trends: bool = True, states: States | None = None) -> Design:
    """The design of `formula`, with its coding learnt from `data` unless `states` has it. No term may be NA."""
    frame, known = covariate_frame(formula, data), states or {}
    factors = {
        atom: learn_factor(atom, frame, trends and not _is_two_groups(formula, atom, frame), known.get(atom.meaning))
        for atom in formula.atoms
    }
    design = Design(formula, frame, factors)
    if (width := sum(map(design.width, design.terms))) > MAX_COLUMNS:
        raise InputError(f"The design has {width:,} columns, and the limit is {MAX_COLUMNS:,}. {design.size_remedy()}")
    return design


def _is_two_groups(formula: Formula, atom: Atom, frame: pd.DataFrame) -> bool:
    """Whether the atom is a column of two numbers, such as 0 and 1, that gives the same model as a factor."""
    if not atom.is_column or frame[atom.columns[0]].dtype.kind not in "iuf" or frame[atom.columns[0]].nunique() != 2:
        return False
    terms = [set(), *(set(term.atoms) for term in formula.terms)]
    return all(atoms - {atom} in terms for atoms in terms) and bool(np.isfinite(frame[atom.columns[0]]).all())


def treatment_matrix(design: Design) -> pd.DataFrame:
    """The design as R's `lm` codes it, (cells, columns): levels against their reference, and numbers in their units."""
    fitted = np.column_stack([np.ones(len(design.cells.sizes)), design.cells.matrix])
    matrix = _treatment_coded(design, centre=False)
    nearest = matrix.to_numpy() @ least_squares(matrix, np.ones(len(fitted)), fitted).fillna(0).to_numpy()
    # In an interaction without its main effects, where a number's zero lies changes the model. Ours is at its mean.
    return matrix if np.allclose(nearest, fitted, atol=1e-6) else _treatment_coded(design, centre=True)


def least_squares(matrix: pd.DataFrame, weights: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """The weighted least-squares coefficients, (columns, k), of `values` (cells, k) on `matrix` (cells, columns).

    As in R, a column that the earlier ones determine gets NaN.
    """
    root = np.sqrt(weights)[:, None]
    weighted = root * matrix.to_numpy()
    norms = np.linalg.norm(weighted, axis=0).clip(min=1e-300)
    scaled = weighted / norms
    basis = np.empty((len(root), 0))
    kept = []
    for number, column in enumerate(scaled.T):
        for _ in range(2):  # once more for what rounding left
            column = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(column)) > 1e-9:
            basis = np.column_stack([basis, column / length])
            kept.append(number)
    result = np.full((len(norms), values.shape[1]), np.nan)
    result[kept] = np.linalg.lstsq(scaled[:, kept], root * values)[0] / norms[kept, None]
    return pd.DataFrame(result, index=pd.Index(matrix.columns, name="term"))


def _treatment_coded(design: Design, centre: bool) -> pd.DataFrame:
    """The treatment-coded matrix, (cells, columns). With `centre`, numbers are measured from their means."""
    frame = design.frame.iloc[design.cells.first_documents]
    columns = {"Intercept": np.ones(len(frame))}
    for term in design.terms:
        parts = [_atom_columns(design, term, atom, frame, centre).items() for atom in term.atoms]
        for combination in itertools.product(*parts[::-1]):  # the first atom varies fastest
            names, values = zip(*combination[::-1], strict=True)
            columns[":".join(names)] = np.prod(values, axis=0)
    return pd.DataFrame(columns)


def _atom_columns(design: Design, term: Term, atom: Atom, frame: pd.DataFrame, centre: bool) -> dict[str, np.ndarray]:
    """An atom's columns within a term, by name, each (rows,).

    A factor loses its reference level if the model also has the term without that factor.
    """
    factor = design.factors[atom]
    if not isinstance(factor, Categorical):
        values = factor.values(frame) - (factor.center if centre else 0)
        label = f"center({atom.label})" if centre else atom.label
        return {f"{label}[{i}]" if values.shape[1] > 1 else label: column for i, column in enumerate(values.T, 1)}
    if atom.is_column and frame[atom.columns[0]].dtype.kind in "iuf":  # two numbers, which R takes as they are
        return {atom.label: frame[atom.columns[0]].to_numpy(float)}
    rest = set(term.atoms) - {atom}
    has_margin = not rest or any(set(other.atoms) == rest for other in design.terms)
    codes = factor.codes(frame)
    indicators = {level: (codes == code).astype(float) for code, level in enumerate(factor.levels)}
    if has_margin:
        return {f"{atom.label}[T.{level}]": column for level, column in indicators.items() if level != factor.reference}
    return {f"{atom.label}[{level}]": column for level, column in indicators.items()}


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product of each column of `left` (n, a) with each of `right` (n, b), as (n, a * b)."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _distinct_rows(keys: list[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's first row (groups,), each row's group (n_rows,), and the groups' sizes (groups,).

    Rows are grouped if they agree in all `keys`.
    """
    # Rounded, since a matrix product may give equal rows results that differ in the last bit.
    groups = row_numbers(pd.DataFrame(np.column_stack([np.empty((n_rows, 0)), *keys]).round(11)), sort=True)
    return np.unique(groups, return_index=True)[1], groups, np.bincount(groups)


def _bins(values: pd.Series) -> np.ndarray:
    """Each value's quantile bin, (values,). Up to `MAX_BINS` distinct values get a bin each."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= MAX_BINS:
        return np.asarray(codes)
    return np.where(codes < 0, -1, (pd.Series(codes).rank() - 1) * MAX_BINS // len(codes))


def _as_date(value: Any, column: str) -> pd.Timestamp:
    try:
        return pd.Timestamp(str(value))  # as text, so that 1970 is a year and not nanoseconds
    except ValueError as error:
        raise InputError(f"{column!r} holds dates. Write {value!r} like '1970-12-31'.") from error


def _bare(label: str) -> str:
    """The label without spaces and backticks, and with one kind of quote mark."""
    return "".join(label.replace("`", "").replace('"', "'").split())
