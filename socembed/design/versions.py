"""Compare today's coding of a formula with that of `earlier` versions, which saved files hold."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from socembed.design.cells import Design, build_design
from socembed.design.factors import Categorical, Factor, Numeric, learn_factor
from socembed.design.formula import Atom, Formula, Term, parse_as_earlier, parse_formula
from socembed.errors import SocembedError


def design_as_fitted(
    source: str, columns: pd.DataFrame, clusters: Sequence[Hashable], covariates: pd.DataFrame, trends: bool
) -> Design:
    """The design that an earlier version made. An atom is read as today only if that codes the documents alike."""
    old = build_design(parse_as_earlier(source, columns, clusters), covariates, trends)
    factors = {atom: _today(factor, old, columns, trends) for atom, factor in old.factors.items()}
    terms = tuple(Term(tuple(factors[atom].atom for atom in term.atoms)) for term in old.terms)
    formula = replace(old.formula, terms=terms)
    if not _says_the_same(formula, columns, clusters):  # so that it has these terms when it is saved and read again
        formula = replace(formula, source=formula.written(terms))
    return Design(formula, old.frame, {factor.atom: factor for factor in factors.values()})


def _today(old: Factor, design: Design, columns: pd.DataFrame, trends: bool) -> Factor:
    """Today's coding of the atom if it is the same, and otherwise the old one."""
    if old.atom.tree is not None:
        return old
    try:
        atom: Atom = parse_formula(design.formula.written([Term((old.atom,))]), columns).atoms[0]
        new = learn_factor(atom, design.frame, trends)
    except SocembedError:
        return old
    return new if _alike(old, new, design.frame) else old


def _says_the_same(formula: Formula, columns: pd.DataFrame, clusters: Sequence[Hashable]) -> bool:
    try:
        return parse_formula(formula.source, columns, clusters, formula.earlier).meaning == formula.meaning
    except SocembedError:
        return False


def _alike(first: Factor, second: Factor, frame: pd.DataFrame) -> bool:
    if isinstance(first, Categorical) and isinstance(second, Categorical):
        same_levels = repr((first.levels, first.reference)) == repr((second.levels, second.reference))
        return same_levels and np.array_equal(first.codes(frame), second.codes(frame))
    if isinstance(first, Numeric) and isinstance(second, Numeric):
        one, other = first.values(frame), second.values(frame)
        return one.shape == other.shape and bool((np.abs(one - other) <= 1e-11 * np.ptp(one, axis=0)).all())
    return False
