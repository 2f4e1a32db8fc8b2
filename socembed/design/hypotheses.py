"""What a question compares, and what it holds fixed. Every adjustment for other terms is made here."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from socembed._compute.kernels import crossed, numbered
from socembed.design.cells import At, Cells, Design
from socembed.design.clusters import Grouping
from socembed.design.factors import Categorical
from socembed.design.levels import Levels, between_values, describe_values, levels_of
from socembed.errors import InputError, listing
from socembed.formula.terms import Term


class Adjusted(NamedTuple):
    """A hypothesis for some weighted rows, by Frisch, Waugh and Lovell. Each row is multiplied by its weight's root.

    `nuisance` (rows, p) is an orthonormal basis of the other terms. `effect` (rows, q) is what they leave of the tested
    columns, and `tested` (rows, df) an orthonormal basis of that.
    """

    nuisance: np.ndarray
    effect: np.ndarray
    tested: np.ndarray

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """What the other terms leave of weighted `values` (rows, any)."""
        basis = self.nuisance.astype(values.dtype, copy=False)
        return np.asarray(values - basis @ (basis.T @ values))


@dataclass(frozen=True)
class Hypothesis:
    """The null that an outcome depends on `nuisance` (cells, p) alone, and not on `tested` (cells, q).

    `tested` is scaled to a unit effect. `required` maps a description to a mask, (cells,), of cells among which a
    word must occur.
    """

    nuisance: np.ndarray
    tested: np.ndarray
    required: dict[str, np.ndarray] = field(default_factory=dict)

    def adjust(self, cells: np.ndarray, weights: np.ndarray) -> Adjusted:
        """Project the other terms off, for rows that lie in these `cells` (rows,) and have these `weights` (rows,)."""
        present, place = numbered(cells)  # the rows of a cell are alike, so the algebra is done for the cells
        root = np.sqrt(np.bincount(place, weights))[:, None]
        nuisance = orthonormal_basis(root * self.nuisance[present])
        effect = root * self.tested[present]
        effect -= nuisance @ (nuisance.T @ effect)
        tested = orthonormal_basis(effect, float(np.linalg.norm(root)) * self._largest)
        shares = np.sqrt(weights)[:, None] / root[place]
        return Adjusted(shares * nuisance[place], shares * effect[place], shares * tested[place])

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for equal hypotheses, however they were asked for."""
        shape = repr((self.nuisance.shape, list(self.required))).encode()
        return hashlib.sha256(shape + self.nuisance.tobytes() + self.tested.tobytes()).hexdigest()

    @cached_property
    def _largest(self) -> float:
        return float(np.abs(self.tested).max())


def orthonormal_basis(matrix: np.ndarray, scale: float | None = None) -> np.ndarray:
    """An orthonormal basis of the columns' span, (rows, rank).

    Directions negligible beside `scale`, by default the matrix's norm, are left out.
    """
    vectors, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, : np.count_nonzero(values > 1e-8 * (np.sqrt(values @ values) if scale is None else scale))]


def with_intercept(matrix: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(matrix)), matrix])


def adjusting_terms(design: Design, term: Term) -> list[Term]:
    """The terms that a test of `term` adjusts for: all that do not contain it, as in R's Type II tests."""
    return [other for other in design.terms if not other.contains(term)]


def build_hypothesis(design: Design, term: Term, between: Sequence[Any] | None = None, at: At = None) -> Hypothesis:
    """The hypothesis that a term has no effect, or none `between` two values, optionally `at` others' values."""
    matrix = design.cells.matrix
    model = adjusting_terms(design, term)
    if between is None and not at:
        others = with_intercept(matrix[:, design.columns_of(model)])
        return Hypothesis(others, matrix[:, design.columns_of([term])])

    fixed = fixed_columns(design, term, at)
    carriers = [t for t in design.terms if t == term or (t.contains(term) and t.columns & fixed)]
    if unused := sorted(fixed - set().union(*(carrier.columns for carrier in carriers))):
        raise InputError(
            f"The formula has no interaction of {term.label} with {listing(unused)}, so {term.label} has one effect "
            f"at all its values, and at= cannot test within one. Join the two with * in the formula, or use "
            f"gap(word, {term.label!r}, by={unused[0]!r})."
        )
    model += [t for t in design.terms if t.contains(term) and any(c.contains(t) for c in carriers)]
    contrasts = _term_effects(design, term, at) * design.columns_of(carriers)
    required = {}
    if between is not None:
        first, second = between_values(design, term, between)
        factor = design.factors[term.atoms[0]]
        ends = [factor.basis(design.frame_at(end).head(1))[0] for end in (first, second)]
        contrasts = ((ends[1] - ends[0]) @ contrasts)[None, :]
        if isinstance(factor, Categorical):
            for values in ({**first, **(at or {})}, {**second, **(at or {})}):
                documents = design.documents_at(values, trends=False)
                required[describe_values(values)] = documents[design.cells.first_documents]

    used = design.columns_of(model)
    matrix, contrasts = matrix[:, used], contrasts[:, used]
    nuisance = with_intercept(matrix @ linalg.null_space(contrasts, rcond=1e-10))
    return Hypothesis(nuisance, matrix @ np.linalg.pinv(contrasts, rcond=1e-10), required)


def tested_cells(design: Design, term: Term, between: Sequence[Any] | None, at: At) -> np.ndarray:
    """(cells,): a mask of those at the factor levels that a test compares. The others only help to adjust."""
    interacting = {column for other in design.terms if other.contains(term) for column in other.columns}
    within = {name: value for name, value in (at or {}).items() if design.find_column(name) in interacting}
    ends = [{}] if between is None else between_values(design, term, between)
    marked = np.any([design.documents_at({**end, **within}, trends=False) for end in ends], axis=0)
    return np.asarray(marked)[design.cells.first_documents]


def fixed_columns(design: Design, term: Term, at: At) -> set[str]:
    """The columns that `at` sets, which must not be the term's own."""
    design.cells_at(at)  # checks the names and values
    fixed = {design.find_column(name) for name in at or {}}
    if own := fixed & term.columns:
        raise InputError(
            f"at= fixes {listing(own)}, which is what {term.label} compares. Name another term, or "
            "choose two of its values with between=."
        )
    return fixed


def _term_effects(design: Design, term: Term, at: At) -> np.ndarray:
    """The change in the mean design row along each of the term's columns, (term's width, columns).

    The other covariates are as `at` says, or else as in the data.
    """
    rows = design.frame_at(at).value_counts(normalize=True, sort=False, dropna=False)
    rows = rows[rows > 0]
    bases = design.bases(rows.index.to_frame(index=False))
    steps = []
    for atom in term.atoms:
        step = np.eye(design.factors[atom].width)
        if isinstance(design.factors[atom], Categorical):
            step -= 1 / len(step)  # a shift of all levels together is no effect of the factor
        steps.append(step)
    effects = []
    for directions in itertools.product(*steps):
        moved = {atom: np.tile(row, (len(rows), 1)) for atom, row in zip(term.atoms, directions, strict=True)}
        effects.append(rows.to_numpy() @ design.matrix(bases | moved, len(rows)))
    return np.array(effects)


@dataclass(frozen=True)
class GroupDesign:
    """A design for comparing `groups` (documents,) of documents, whether or not the formula has a column for each.

    The matrix of its `cells` has the columns of the terms that are `held_fixed`, and then one for each group.
    """

    groups: np.ndarray
    cells: Cells
    held_fixed: str

    @classmethod
    def of(cls, design: Design, groups: np.ndarray, by: Levels | None, compared: Term | None = None) -> "GroupDesign":
        terms = terms_held_fixed(design, by, compared)
        rows, row = np.unique(design.cells.matrix[:, design.columns_of(terms)].round(11), axis=0, return_inverse=True)
        row = row.ravel()[design.cells.of_document]
        cell, firsts = crossed(row, groups)
        matrix = np.hstack([rows[row[firsts]], np.eye(groups.max() + 1)[groups[firsts]]])
        return cls(groups, Cells(cell, matrix, np.bincount(cell)), ", ".join(term.label for term in terms))

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def adjusters(self) -> np.ndarray:
        """(cells, columns): the terms that are held fixed."""
        return self.cells.matrix[:, : -self.n_groups]

    @property
    def indicators(self) -> np.ndarray:
        """(cells, groups)."""
        return self.cells.matrix[:, -self.n_groups :]


def terms_held_fixed(design: Design, by: Levels | None, compared: Term | None = None) -> list[Term]:
    """The terms to adjust for: those without the `compared` term, and without the column `by` in any guise.

    A term is compared within each level, so there a finer cut stays: parties within an era differ in their decades.
    """
    terms = list(design.terms) if compared is None else adjusting_terms(design, compared)
    is_the_same = _stands_for if compared is None else _is_constant_within
    same = {column for column in design.formula.columns if by is not None and is_the_same(design, column, by)}
    return [term for term in terms if not term.columns & same]


def _is_constant_within(design: Design, column: str, by: Levels) -> bool:
    return Grouping(None, by.codes).lies_within(Grouping.of(column, design.frame[column]))


def _stands_for(design: Design, column: str, by: Levels) -> bool:
    """Whether a covariate measures what `by` does, as decades, years and eras all measure time.

    A bloc that is in office in some years and then again in others does not.
    """
    levels = levels_of(design, column, design.frame[column])
    of_column, of_by = Grouping(None, pd.factorize(levels.codes)[0]), Grouping(None, by.codes)
    if (of_column.lies_within(of_by) and not levels.ordered) or (of_by.lies_within(of_column) and not by.ordered):
        return True  # one has the other's members, as blocs have countries
    return (levels.ordered and _is_cut(by.codes, levels.codes)) or (by.ordered and _is_cut(levels.codes, by.codes))


def _is_cut(codes: np.ndarray, scale: np.ndarray) -> bool:
    """Whether the groups follow each other along an ordered `scale`, sharing at most the value at which they meet."""
    ranges = pd.Series(scale).groupby(codes).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    if (ranges[1:, 0] < ranges[:-1, 1]).any():
        return False
    if min(len(ranges), len(np.unique(scale))) > 2:
        return True
    # With two levels that can be chance, as where women speak only in the last period. Each must stand alone somewhere.
    two, other = (codes, scale) if len(ranges) == 2 else (scale, codes)
    sides = pd.Series(two).groupby(other).agg(["min", "max"])
    return bool(sides.loc[sides["min"] == sides["max"], "min"].nunique() == 2)
