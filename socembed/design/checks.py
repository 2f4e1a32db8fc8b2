"""Find designs that cannot be estimated, and those whose tests need a word of caution."""

from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.clusters import Clusters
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


def check_clusters(design: Design, clusters: Clusters) -> None:
    for way in clusters.named:
        if way.column is not None and way.size == 1 and design.terms:
            raise InputError(
                f"cluster={way.column!r} has only one group, so nothing could be tested. Name the column whose "
                "groups are independent, such as the speaker or author."
            )


def design_notes(design: Design, clusters: Clusters) -> list[str]:
    """Cautions about few clusters, levels in a single cluster, and terms that hardly overlap."""
    notes = []
    for way in clusters.ways:
        of = f" of {way.column!r}" if len(clusters.named) == 2 else ""
        if design.terms and way.size < _FEW_CLUSTERS:
            notes.append(f"Only {way.size} clusters{of}: the tests have little power, and a word needs 8 to be tested.")
        for atom, factor in design.factors.items():
            if isinstance(factor, Categorical):
                held_by = pd.Series(way.codes).groupby(factor.codes(design.frame)).nunique()
                if lone := [factor.levels[code] for code in held_by.index[held_by == 1]]:
                    notes.append(
                        f"Levels of {atom.label} held by one cluster{of}: {listing(lone, 6)}. Such a level cannot be "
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


def _free_shares(design: Design, term: Term, given: list[Term]) -> np.ndarray:
    """For each contrast of the term that `given` leaves free, the share of its variance that is left."""
    weights = np.sqrt(design.cells.sizes)[:, None]
    own = orthonormal_basis(weights * design.cells.matrix[:, design.columns_of([term])])
    others = orthonormal_basis(weights * with_intercept(design.cells.matrix[:, design.columns_of(given)]))
    shares = np.linalg.svd(own - others @ (others.T @ own), compute_uv=False) ** 2
    return shares[shares > 1e-14]
