"""Find designs that cannot be estimated, and those whose tests need a word of caution."""

from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping
from socembed.design.factors import Categorical
from socembed.design.formula import Atom, Term
from socembed.design.hypotheses import adjusting_terms, orthonormal_basis, with_intercept
from socembed.errors import NA_SPELLINGS, InputError, counted, listing, noted
from socembed.text.tokenizer import normalize

_FEW_CLUSTERS = 30
_POOR_OVERLAP = 0.2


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


def missing_level_notes(name: str, levels: list[Any]) -> list[str]:
    """A caution about groups that may be no group at all."""
    odd = [level for level in levels if " ".join(normalize(str(level)).split()) in NA_SPELLINGS]
    if not odd:
        return []
    return [
        f"{name} has the level {listing(odd)}, which is kept as a group. If it means missing, read the file with "
        f"read_corpus(path, na_values={odd!r}), or replace it with None."
    ]


def check_clusters(design: Design, clusters: Clusters) -> None:
    for way in clusters.named:
        if way.column is not None and way.size == 1 and design.terms:
            raise InputError(
                f"cluster={way.column!r} has only one group, so nothing could be tested. Name the column whose "
                "groups are independent, such as the speaker or author."
            )


def cluster_notes(design: Design, term: Term, clusters: Clusters) -> list[str]:
    """Why a term has no test; or cautions about few clusters, and about levels that are clusters."""
    if few := clusters.too_few:
        return [
            f"The term {term.label} has no p-values. It varies only between {few.size} groups ({few.column}), and "
            "those differ from each other anyway, so its effect cannot be told from theirs. The estimates describe "
            "these groups. A test needs more of them, or a term that varies within them. If they are no sample, but "
            f"the very groups that you mean, as the arms of an experiment are, pass cluster={clusters.argument!r}."
        ]
    notes = []
    for way in clusters.ways:
        of = f" of {way.column!r}" if len(clusters.named) == 2 else ""
        if way.size < _FEW_CLUSTERS:
            notes.append(f"Only {way.size} clusters{of}: the tests have little power, and a word needs 8 to be tested.")
        if _is_within(design, term, way):
            inside = [other for other in design.terms if _is_within(design, other, way)]
            notes.append(_within_cluster_note(design, term, way, inside))
        for atom in term.atoms:
            factor = design.factors[atom]
            if isinstance(factor, Categorical) and not _is_within(design, Term((atom,)), way):
                held_by = pd.Series(way.codes).groupby(factor.codes(design.frame)).nunique()
                if lone := [factor.levels[code] for code in held_by.index[held_by == 1]]:
                    notes.append(
                        f"Levels of {atom.label} held by one cluster{of}: {listing(lone, 6)}. Such a level cannot be "
                        "told from its cluster, so it adds almost nothing to the test."
                    )
    return notes


def design_notes(design: Design) -> list[str]:
    """Cautions about codings, and about terms that hardly overlap."""
    notes = [note for atom in design.dates_as_text for note in noted(design.date_advice(atom))]
    notes += earlier_notes(design)
    for name, n_missing in design.frame.isna().sum().items():
        if n_missing:
            notes.append(
                f"Kept as in R, since no term is NA there: {counted(n_missing, 'document')} with missing {name}."
            )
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
    return notes


def earlier_notes(design: Design) -> list[str]:
    return [
        f"The term {atom.label} keeps the coding of the earlier version that fitted it, which is not quite R's: see "
        "CHANGELOG.md. For R's, give update() the whole formula, with no dot."
        for atom in design.factors
        if atom.tree is None
    ]


def _confounding_advice(design: Design, term: Term, culprits: list[Term]) -> str:
    """What to fit instead: where a term is an attribute of groups, such as countries, those are its clusters."""
    for atom in dict.fromkeys(atom for culprit in culprits for atom in culprit.atoms):
        if atom in design.dates_as_text:
            return design.date_advice(atom)
        groups = _groups(design, atom)
        if groups is None or groups.size < MIN_CLUSTERS:
            continue
        fixed = [own for own in term.atoms if own != atom and _n_varying(design, own, groups) == 0]
        if fixed and _values(design, fixed[0]).size < groups.size:
            return (
                f"Each {atom.label} has one value of {fixed[0].label}, so terms with {atom.label} take up all its "
                f"differences. To test {term.label}, fit {_without(design, atom)!r} with cluster={groups.column!r}, "
                "which allows for the differences between those groups."
            )
    return "Drop one of them from the formula. If one identifies authors, pass it as cluster= instead."


def _is_within(design: Design, term: Term, way: Grouping) -> bool:
    """Whether each level of the term, or combination of levels, lies within one cluster."""
    factors = [factor for atom in term.atoms if isinstance(factor := design.factors[atom], Categorical)]
    if not factors or way.column is None:
        return False
    levels = np.ravel_multi_index([f.codes(design.frame) for f in factors], [f.width for f in factors])
    return Grouping.of(None, levels).lies_within(way)


def _within_cluster_note(design: Design, term: Term, way: Grouping, inside: list[Term]) -> str:
    rest = [other for other in design.terms if other not in inside]
    instead = f"fit {design.formula.written(rest)} and keep the clusters" if rest else "fit that attribute instead"
    return (
        f"The term {term.label} cannot be told from the clusters: each of its levels is held by one cluster of "
        f"{way.column!r}, so nothing shows how far such levels differ by chance. It adjusts the other terms, and has "
        f"no test to rely on. To test what groups of clusters share, {instead}. To compare these very levels, "
        "cluster by smaller units within them, such as speakers or documents."
    )


def _few_changes_notes(design: Design, term: Term) -> list[str]:
    """A caution if fixed effects leave of a main effect only its changes within very few of their groups."""
    for other in adjusting_terms(design, term) if len(term.atoms) == 1 else ():
        groups = _groups(design, other.atoms[0]) if len(other.atoms) == 1 else None
        if groups is None or groups.size < max(MIN_CLUSTERS, _values(design, term.atoms[0]).size + 1):
            continue
        if (changing := _n_varying(design, term.atoms[0], groups)) < min(MIN_CLUSTERS, groups.size / 4):
            return [
                f"The term {term.label} varies within only {changing} of the {groups.size:,} levels of {other.label}. "
                f"With {other.label} in the formula, its test rests on those alone. To compare all, fit "
                f"{_without(design, other.atoms[0])} with cluster={groups.column!r}."
            ]
    return []


def _groups(design: Design, atom: Atom) -> Grouping | None:
    """The atom's levels, if they are the values of its one column, which can then be a cluster."""
    factor = design.factors[atom]
    if (
        isinstance(factor, Categorical)
        and len(atom.columns) == 1
        and factor.width == design.frame[atom.columns[0]].nunique()
    ):
        return Grouping(atom.columns[0], factor.codes(design.frame))
    return None


def _values(design: Design, atom: Atom) -> Grouping:
    """The documents grouped by their value of the atom."""
    factor, cells = design.factors[atom], design.cells
    frame = design.frame.iloc[cells.first_documents]
    keys = factor.codes(frame) if isinstance(factor, Categorical) else factor.basis(frame).round(11)
    return Grouping(None, np.unique(keys, axis=0, return_inverse=True)[1].ravel()[cells.of_document])


def _n_varying(design: Design, atom: Atom, groups: Grouping) -> int:
    """In how many of the groups the atom has several values."""
    return int((pd.Series(_values(design, atom).codes).groupby(groups.codes).nunique() > 1).sum())


def _without(design: Design, atom: Atom) -> str:
    return design.formula.written(term for term in design.terms if atom not in term.atoms)


def _free_shares(design: Design, term: Term, given: list[Term]) -> np.ndarray:
    """For each contrast of the term that `given` leaves free, the share of its variance that is left."""
    weights = np.sqrt(design.cells.sizes)[:, None]
    own = orthonormal_basis(weights * design.cells.matrix[:, design.columns_of([term])])
    others = orthonormal_basis(weights * with_intercept(design.cells.matrix[:, design.columns_of(given)]))
    shares = np.linalg.svd(own - others @ (others.T @ own), compute_uv=False) ** 2
    return shares[shares > 1e-14]
