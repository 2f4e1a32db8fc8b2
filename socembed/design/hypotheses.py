"""Express "this term has no effect, given the others" as two sets of columns."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from socembed.design.cells import At, Design
from socembed.design.factors import Categorical
from socembed.errors import InputError, listing
from socembed.formula.terms import Term


@dataclass(frozen=True)
class Hypothesis:
    """The null that a word's contexts depend on `nuisance` (cells, p) alone, and not on `tested` (cells, q).

    `tested` is scaled to a unit effect. `required` maps a description to a mask, (cells,), of cells among which a
    word must occur.
    """

    nuisance: np.ndarray
    tested: np.ndarray
    required: dict[str, np.ndarray]

    @cached_property
    def largest(self) -> float:
        """The size of the largest entry of `tested`."""
        return float(np.abs(self.tested).max())

    @cached_property
    def by_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """`nuisance` and `tested` in the layout that kernels take."""
        return np.ascontiguousarray(self.nuisance, float), np.ascontiguousarray(self.tested, float)

    def fingerprint(self) -> str:
        """A hash that is equal for equal hypotheses, however they were asked for."""
        shape = repr((self.nuisance.shape, list(self.required))).encode()
        content = shape + self.nuisance.tobytes() + self.tested.tobytes()
        return hashlib.sha256(content).hexdigest()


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
        return Hypothesis(others, matrix[:, design.columns_of([term])], {})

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


def between_values(design: Design, term: Term, between: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two ends of a contrast, each in the form that `at=` takes."""
    if len(term.atoms) > 1 or len(term.columns) > 1:
        raise InputError(
            f"between= compares two values of one column, but {term.label} has several. Name one of its "
            "main effects, and fix the other columns with at=."
        )
    if isinstance(between, str | Mapping | set) or not hasattr(between, "__len__") or len(between) != 2:
        raise InputError(f"between= takes two levels or values, such as (1940, 2000), not {between!r}.")
    first, second = ({term.atoms[0].columns[0]: value} for value in between)
    factor = design.factors[term.atoms[0]]
    ends = [factor.basis(design.frame_at(end).head(1)) for end in (first, second)]
    if np.abs(ends[0] - ends[1]).max() < 1e-12:
        raise InputError(f"between={between!r} names the same value of {term.label} twice. Give two.")
    return first, second


def describe_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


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
