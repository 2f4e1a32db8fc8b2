"""Find designs that cannot be estimated, and those whose tests need a word of caution."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.hypotheses import adjusting_terms, orthonormal_basis, with_intercept
from socembed.errors import NA_SPELLINGS, InputError, listing, noted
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
            "once those are known, it never varies, so its effect cannot be told from theirs. Drop one of "
            "them from the formula. If one identifies authors, pass it as cluster= instead."
        )


def spelling_notes(name: str, levels: list[Any]) -> list[str]:
    """Cautions about groups that may be one, or may be no group at all."""
    notes, spellings = [], pd.Series([" ".join(normalize(str(level)).split()) for level in levels])
    if alike := [levels[i] for i in np.flatnonzero(spellings.duplicated(keep=False))]:
        notes += noted(
            f"Levels of {name} differ only in case, spaces or type, and are fitted as separate groups: "
            f"{listing(alike)}. If they mean the same, give them one spelling."
        )
    if odd := [level for level, spelling in zip(levels, spellings, strict=True) if spelling in NA_SPELLINGS]:
        notes.append(
            f"{name} has the level {listing(odd)}, which is kept as a group. If it means missing, read the file with "
            f"read_corpus(path, na_values={odd!r}), or replace it with None."
        )
    return notes


def design_notes(design: Design, clusters: np.ndarray) -> list[str]:
    """Cautions about few clusters, levels in a single cluster, and terms that hardly overlap."""
    notes = []
    n_clusters = int(clusters.max()) + 1
    if design.terms and n_clusters < _FEW_CLUSTERS:
        notes.append(f"Only {n_clusters} clusters: the tests have little power, and a word needs 8 to be tested.")
    for atom, factor in design.factors.items():
        if isinstance(factor, Categorical):
            held_by = pd.Series(clusters).groupby(factor.codes(design.frame)).nunique()
            if lone := [factor.levels[code] for code in held_by.index[held_by == 1]]:
                notes.append(
                    f"Levels of {atom.label} held by one cluster: {listing(lone, 6)}. Such a level cannot be "
                    "told from its cluster, so it adds almost nothing to the test."
                )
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


@dataclass(frozen=True)
class Nesting:
    """A column outside the formula, within whose groups a covariate "never" or "almost never" varies."""

    covariate: str
    column: Hashable
    groups: np.ndarray
    n_groups: int
    how: str


def find_nestings(design: Design, others: Mapping[Hashable, Any]) -> list[Nesting]:
    """The nestings among the columns in `others`, those with the fewest groups first."""
    found = []
    for name, values in others.items():
        try:
            groups, distinct = pd.factorize(values)
        except TypeError:  # lists and the like cannot be groups
            continue
        known = groups >= 0
        repeats = int(known.sum()) - len(distinct)
        if repeats < max(2, 0.05 * len(groups)):  # nearly one group per document
            continue
        groups[~known] = len(distinct) + np.arange((~known).sum())
        for covariate in design.formula.columns:
            codes = pd.factorize(design.frame[covariate][known])[0]
            how = _constancy(groups[known], codes, repeats)
            if how and len(distinct) > codes.max() + 1 > 1:
                found.append(Nesting(covariate, name, groups, len(distinct), how))
    return sorted(found, key=lambda nesting: nesting.n_groups)


def cluster_hints(nestings: list[Nesting]) -> list[str]:
    if not nestings:
        return []
    facts = "; ".join(f"{n.covariate} {n.how} varies within {n.column!r} ({n.n_groups:,} groups)" for n in nestings)
    names = " or ".join(dict.fromkeys(f"cluster={nesting.column!r}" for nesting in nestings))
    return [
        f"No cluster was given, so each document counts as independent. But {facts}. If documents in such "
        f"a group resemble each other, the p-values are too small: fit again with {names}."
    ]


def _constancy(groups: np.ndarray, codes: np.ndarray, repeats: int) -> str:
    """'never', 'almost never' (a few members change party) or '', for how the codes vary within groups."""
    pairs = pd.DataFrame({"group": groups, "code": codes}).value_counts()
    exceptions = len(groups) - int(pairs.groupby(level="group").max().sum())
    by_chance = repeats * (1 - np.bincount(codes).max() / len(codes))
    return "never" if exceptions == 0 else "almost never" if exceptions < 0.05 * by_chance else ""


def _free_shares(design: Design, term: Term, given: list[Term]) -> np.ndarray:
    """For each contrast of the term that `given` leaves free, the share of its variance that is left."""
    weights = np.sqrt(design.cells.sizes)[:, None]
    own = orthonormal_basis(weights * design.cells.matrix[:, design.columns_of([term])])
    others = orthonormal_basis(weights * with_intercept(design.cells.matrix[:, design.columns_of(given)]))
    shares = np.linalg.svd(own - others @ (others.T @ own), compute_uv=False) ** 2
    return shares[shares > 1e-14]
