"""Find designs that cannot be estimated, and those whose tests need a word of caution."""

from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS
from socembed.design.factors import Categorical, Numeric
from socembed.design.hypotheses import adjusting_terms, orthonormal_basis, with_intercept
from socembed.errors import NA_SPELLINGS, InputError, Note, counted, listing, noted
from socembed.formula.terms import Atom, Term
from socembed.text.tokenizer import normalize

_POOR_OVERLAP = 0.2
_DATE_DIGITS = {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H%M%S": 14}
_TAKE_APART = ["/", "%/%", "%%", "%in%", "<", "<=", ">", ">=", "floor", "round"]  # as I(month %/% 100) does


def check_estimable(design: Design) -> None:
    """Refuse a term that the other terms determine completely."""
    for term in design.terms:
        others = adjusting_terms(design, term)
        if len(_free_shares(design, term, others)) > 0:
            continue
        for other in list(others):
            without = [kept for kept in others if kept != other]
            if len(_free_shares(design, term, without)) == 0:
                others = without
        culprits = " and ".join(other.label for other in others) or "the intercept"
        raise InputError(
            f"The term {term.label} is fully confounded with {culprits}: "
            "once those are known, it never varies, so its effect cannot be told from theirs. "
            f"{_confounding_advice(design, term, others)}"
        )


def design_notes(design: Design) -> list[str]:
    """Cautions about codings, and about terms that hardly overlap."""
    notes = [note for atom in design.dates_as_text for note in noted(design.date_advice(atom))]
    notes += [recoding_note(atom.label, atom.coded_as) for atom in design.factors if atom.coded_as]
    for name, n in design.frame.isna().sum().items():
        if n:
            notes.append(f"Kept as in R, since no term is NA there: {counted(n, 'document')} with missing {name}.")
    notes += [note for term in design.terms for note in _few_changes_notes(design, term)]
    for term in design.terms:
        shares = _free_shares(design, term, adjusting_terms(design, term))
        # An interaction's columns span its main effects too, which is no fault of the data.
        margins = [other for other in adjusting_terms(design, term) if term.contains(other)]
        possible = len(_free_shares(design, term, margins))
        if (poor := possible - int((shares >= _POOR_OVERLAP).sum())) > 0:
            notes.append(
                f"Poor overlap: the other terms explain over {1 - _POOR_OVERLAP:.0%} of {poor} of the "
                f"{possible} contrasts of {term.label}. The test says little about those."
            )
    return [Note(note, quotes_user=False) for note in notes]


def recoding_note(label: str, coded_as: str) -> Note:
    remedy = "For R's, give update() the whole formula, with no dot."
    return Note(f"The term {label} keeps the coding that it was saved with, {coded_as}. {remedy}", quotes_user=False)


def missing_level_notes(name: Any, levels: list[Any], of_clusters: bool) -> list[str]:
    """A caution about the groups of an atom, or of a cluster column, that may be no group at all."""
    odd = [level for level in levels if " ".join(normalize(str(level)).split()) in NA_SPELLINGS]
    text = (
        f"{f'cluster={name!r}' if of_clusters else name} has the level {listing(odd)}, which is kept as a group. If it "
        f"means missing, read the file with read_corpus(path, na_values={odd!r}), or replace it with None."
    )
    return [Note(text, "values that are or may be missing", quotes_user=of_clusters, columns=[name])] if odd else []


def date_code_notes(design: Design) -> list[str]:
    """A caution for each trend over dates in disguise: from 201612 to 201701 is 89 steps, and from 201611 only one."""
    trends = [atom for atom, f in design.factors.items() if isinstance(f, Numeric) and not atom.calls(*_TAKE_APART)]
    notes: list[str] = []
    for column in dict.fromkeys(name for atom in trends for name in atom.columns):
        if form := date_format(design.frame[column]):
            text = (
                f"Column {column!r} is a trend over numbers such as {design.frame[column].iloc[0]:.0f}, which look "
                "like dates. As numbers they jump at each new year. To use them as dates, pass "
                f"date_format={form!r} to read_corpus(), or format={form!r} to pandas.to_datetime()."
            )
            notes += noted(Note(text, "dates", columns=[column]))
    return notes


def date_format(values: pd.Series) -> str | None:
    """The format in which every value is a date of the years 1500 to 2099, if there is one."""
    if values.dtype.kind not in "iuf":
        return None
    for form, digits in _DATE_DIGITS.items():
        if (values // 10 ** (digits - 4)).between(1500, 2099).all() and (values % 1 == 0).all():
            written = values.drop_duplicates().astype("int64").astype(str)
            if (pd.to_datetime(written, format=form, errors="coerce").dt.strftime(form) == written).all():
                return form
    return None


def _confounding_advice(design: Design, term: Term, culprits: list[Term]) -> str:
    """What to fit instead: where a term is an attribute of groups, such as countries, those are its clusters."""
    for atom in dict.fromkeys(atom for culprit in culprits for atom in culprit.atoms):
        if atom in design.dates_as_text:
            return design.date_advice(atom)
        if not _could_be_cluster(design, atom):
            continue
        fixed = [other for other in term.atoms if other != atom and _n_varying(design, other, atom) == 0]
        if fixed and _values(design, fixed[0]).nunique() < design.factors[atom].width:
            return (
                f"Each {atom.label} has one value of {fixed[0].label}, so terms with {atom.label} take up all its "
                f"differences. To test {term.label}, fit {_without(design, atom)!r} with cluster={atom.columns[0]!r}, "
                "which allows for the differences between those groups."
            )
    return "Drop one of them from the formula. If one identifies authors, pass it as cluster= instead."


def _few_changes_notes(design: Design, term: Term) -> list[str]:
    """A caution if fixed effects leave of a main effect only its changes within very few of their groups."""
    main_effects = [other.atoms[0] for other in adjusting_terms(design, term) if len(other.atoms) == 1]
    for atom in main_effects if len(term.atoms) == 1 else ():
        n_groups = design.factors[atom].width
        if not _could_be_cluster(design, atom) or n_groups <= _values(design, term.atoms[0]).nunique():
            continue
        if (changing := _n_varying(design, term.atoms[0], atom)) < min(MIN_CLUSTERS, n_groups / 4):
            return [
                f"The term {term.label} varies within only {changing} of the {n_groups:,} levels of {atom.label}. "
                f"With {atom.label} in the formula, its test rests on those alone. To compare all, fit "
                f"{_without(design, atom)} with cluster={atom.columns[0]!r}."
            ]
    return []


def _could_be_cluster(design: Design, atom: Atom) -> bool:
    """Whether the atom's levels are the values of its one column, and enough for a test."""
    factor = design.factors[atom]
    is_grouping = isinstance(factor, Categorical) and len(atom.columns) == 1
    return is_grouping and MIN_CLUSTERS <= factor.width == design.frame[atom.columns[0]].nunique()


def _values(design: Design, atom: Atom) -> pd.Series:
    """(cells,): the atom's distinct values, numbered."""
    factor = design.factors[atom]
    frame = design.frame.iloc[design.cells.first_documents]
    keys = factor.codes(frame) if isinstance(factor, Categorical) else factor.basis(frame).round(11)
    return pd.Series(np.unique(keys, axis=0, return_inverse=True)[1].ravel())


def _n_varying(design: Design, atom: Atom, within: Atom) -> int:
    """At how many levels of `within` the atom has several values."""
    return int((_values(design, atom).groupby(_values(design, within)).nunique() > 1).sum())


def _without(design: Design, atom: Atom) -> str:
    return design.formula.written(term for term in design.terms if atom not in term.atoms)


def _free_shares(design: Design, term: Term, given: list[Term]) -> np.ndarray:
    """For each contrast of the term that `given` leaves free, the share of its variance that is left."""
    weights = np.sqrt(design.cells.sizes)[:, None]
    tested = orthonormal_basis(weights * design.cells.matrix[:, design.columns_of([term])])
    others = orthonormal_basis(weights * with_intercept(design.cells.matrix[:, design.columns_of(given)]))
    shares = np.linalg.svd(tested - others @ (others.T @ tested), compute_uv=False) ** 2
    return shares[shares > 1e-14]
