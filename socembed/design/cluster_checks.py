"""Stand-in."""

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.clusters import Clusters, Grouping
from socembed.design.factors import Categorical
from socembed.errors import InputError, listing
from socembed.formula.terms import Term

_FEW_CLUSTERS = 30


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
