"""What a question compares, and what it holds fixed. Every adjustment for other terms is made here."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from socembed._compute.kernels import crossed, numbered
from socembed.design.cells import At, Cells, Design
from socembed.design.clusters import Grouping
from socembed.design.factors import Categorical, learn_factor, row_numbers
from socembed.design.levels import Levels, between_values, describe_values, levels_of, term_levels
from socembed.errors import InputError, joined, listing
from socembed.formula.curves import ns
from socembed.formula.terms import Atom, Term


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
class Adjusters:
    """The `terms` that a comparison holds fixed. `matrix` has their distinct rows, and `row` (documents,) each one's.

    `note` names any levels that they leave unadjusted.
    """

    terms: list[Term]
    matrix: np.ndarray
    row: np.ndarray
    note: str = ""

    @classmethod
    def of(cls, design: Design, terms: list[Term], along: Levels | None = None) -> "Adjusters":
        """For a path `along` time, a factor's levels that had an era to themselves stand at the mean of its others.

        They are a stretch of time under another name, and holding them fixed would take that stretch off the path.
        """
        blocks, notes = [np.empty((len(design.cells.sizes), 0))], []
        for term in terms:
            blocks.append(block := design.cells.matrix[:, design.columns_of([term])])
            if along is not None and along.is_scale and (eras := _eras(design, term, along)):
                levels = term_levels(design, term)
                inside = np.isin(levels.codes[design.cells.first_documents], eras)
                block[inside] = np.average(block[~inside], axis=0, weights=design.cells.sizes[~inside])
                notes.append(f"{term.label} is not held fixed for {listing(levels.values[eras])}: each had its own era")
        matrix, row = np.unique(np.hstack(blocks).round(11), axis=0, return_inverse=True)
        return cls(terms, matrix, row.ravel()[design.cells.of_document], joined(*notes))

    @property
    def held_fixed(self) -> str:
        return ", ".join(term.label for term in self.terms)

    def centred(self, documents: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(documents, columns): less their weighted mean, so that a prediction at zero holds the terms there."""
        rows = self.matrix[self.row[documents]]
        return np.asarray(rows - weights @ rows / max(weights.sum(), 1e-300))

    def with_groups(self, groups: np.ndarray, columns: np.ndarray) -> Cells:
        """The cells that they make with `groups` (documents,). A row has theirs, and then its group's of `columns`."""
        cell, firsts = crossed(self.row, groups)
        return Cells(cell, np.hstack([self.matrix[self.row[firsts]], columns[groups[firsts]]]), np.bincount(cell))


def last_columns(cells: Cells, n: int) -> Hypothesis:
    """That the last `n` columns of the cells' matrix have no effect, given the rest."""
    return Hypothesis(with_intercept(cells.matrix[:, :-n]), cells.matrix[:, -n:])


def _eras(design: Design, term: Term, time: Levels) -> list[int]:
    """The levels of a factor that no other overlaps in time, if some do overlap and mostly stand apart from those."""
    if len(term.atoms) > 1 or not isinstance(design.factors[term.atoms[0]], Categorical):
        return []
    codes = term_levels(design, term).codes
    first, last = pd.Series(time.codes).groupby(codes).agg(["min", "max"]).to_numpy().T
    is_apart = ((last[:, None] <= first) | (first[:, None] >= last) | np.eye(len(first), dtype=bool)).all(axis=1)
    is_shared = np.isin(time.codes[is_apart[codes]], time.codes[~is_apart[codes]])
    return list(np.flatnonzero(is_apart)) if 0 < is_apart.sum() < len(first) and is_shared.mean() < 0.5 else []


def knots_of(codes: np.ndarray, df: int) -> np.ndarray:
    """The levels at which a spline has its knots, ends included: quantiles of some `codes`, or all of a few levels."""
    distinct = np.unique(codes)
    return (
        distinct
        if df + 1 >= len(distinct)
        else np.unique(np.quantile(codes, np.linspace(0, 1, df + 1), method="nearest"))
    )


def spline(levels: Levels, knots: np.ndarray) -> np.ndarray:
    """(levels, knots - 1): R's ns()."""
    x = pd.Series(levels.positions)
    return ns(x, knots=x[knots[1:-1]], boundary_knots=x[knots[[0, -1]]], memory={})


def shapes(levels: Levels, df: int) -> np.ndarray:
    """(levels, any): the ways in which something may depend on them. Along a scale, those of a spline."""
    if not levels.is_scale:
        return np.eye(levels.size)[:, 1:]
    return spline(levels, knots_of(levels.codes, df))


def term_of(design: Design, by: Levels) -> Term | None:
    """The term that has these very levels, as a factor or a trend, if its test holds the same terms fixed."""
    for term in design.terms:
        factor = design.factors[term.atoms[0]]
        codes = (
            factor.codes(design.frame)
            if isinstance(factor, Categorical)
            else row_numbers(design.frame[[*term.columns]])
        )
        is_the_same = len(term.atoms) == 1 and by.size == codes.max() + 1 == crossed(codes, by.codes)[0].max() + 1
        if is_the_same and adjusting_terms(design, term) == terms_held_fixed(design, by):
            return term
    return None


def with_factor(design: Design, by: Levels) -> Design:
    """The design of the terms that are held fixed beside `by`, and last of a factor that has its levels."""
    terms = terms_held_fixed(design, by)
    name = f"{by.column}_level" if any(by.column in term.columns for term in terms) else str(by.column)
    atom, frame = Atom.of_column(name, name), design.frame.copy()
    formula, frame[name] = replace(design.formula, terms=(*terms, Term((atom,)))), by.labels[by.codes]
    factors = {other: design.factors[other] for term in terms for other in term.atoms}
    return Design(formula, frame, factors | {atom: learn_factor(atom, frame, trends=False)})


def terms_held_fixed(design: Design, *by: Levels, within: Levels | None = None) -> list[Term]:
    """The terms to adjust for: those without any column that `by` compares, in any guise.

    Where groups are compared `within` levels, a finer cut of those stays: parties in an era differ in their decades.
    """
    same = {column for column in design.formula.columns if any(_stands_for(design, column, levels) for levels in by)}
    same |= {column for column in design.formula.columns if within and _is_constant_within(design, column, within)}
    return [term for term in design.terms if not term.columns & same]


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
    if not (levels.ordered and by.ordered):
        return (levels.ordered and _is_cut(by.codes, levels.codes)) or (by.ordered and _is_cut(levels.codes, by.codes))
    # Two scales must also run together. An income has each of its values in one year, and is no measure of time.
    low, high = pd.Series(levels.codes).groupby(by.codes).agg(["min", "max"]).to_numpy().T
    run_together = (low[1:] >= high[:-1]).all() or (high[1:] <= low[:-1]).all()
    factors = [factor for atom, factor in design.factors.items() if column in atom.columns]
    is_factor = all(isinstance(factor, Categorical) and factor.width == levels.size for factor in factors)
    return (run_together and _is_cut(by.codes, levels.codes)) or (is_factor and _is_cut(levels.codes, by.codes))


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
