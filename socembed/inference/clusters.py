"""Put chosen clusters into `Documents`, in which they travel to every question; and word the cautions about them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import crossed
from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping, by_document, combined
from socembed.design.documents import Documents, spelling_notes
from socembed.design.factors import Categorical
from socembed.design.levels import Levels, term_levels
from socembed.errors import Note, listing, warn
from socembed.formula.terms import Term
from socembed.inference.groupings import groupings_in, runs_of

MEAN = "1"  # the key in `Documents.chosen` of the clusters for a mean, as R writes a formula without terms
_FEW_CLUSTERS = 30


def with_groupings(documents: Documents, saved: Sequence[Grouping] = ()) -> Documents:
    """The documents with their table's groupings. The `saved` ones stand for columns that a model's file lacks."""
    found = {way.column: way for way in groupings_in(documents.table) if way.column != documents.weighted_by}
    lacking = {way.column: way for way in saved if way.column is not None and way.column not in found}
    return replace(documents, groupings=[*found.values(), *lacking.values()])


def with_chosen(documents: Documents, chosen: dict[str, Clusters]) -> Documents:
    """The documents with each term's clusters.

    What is about no term in particular, such as a similarity, takes all the choices together. Groups that are too few
    for their term may still do there.
    """
    few = [choice.too_few for choice in chosen.values() if choice.too_few and choice.too_few.size >= MIN_CLUSTERS]
    in_all = combined([*(Clusters((grouping,)) for grouping in few), *chosen.values()])
    return replace(documents, chosen=chosen, clusters=replace(in_all, too_few=None))


def as_saved(documents: Documents, saved: Mapping[str, tuple[Sequence[Any], Any]] | None) -> Documents:
    """The documents with the choice that a file has, if any: by term, the columns and the groups that are too few.

    Each is a grouping's name with its size. One that the documents lack raises a `KeyError`.
    """
    if saved is None:
        return documents
    chosen, design = {}, documents.design
    labels = {term.label: term_levels(design, term).codes for term in design.terms}
    for name, (columns, too_few) in saved.items():
        runs = [runs_of(labels[name], time) for time in documents.groupings if time.years and name in labels]
        known = {(way.column, way.size): way for way in [*documents.groupings, *runs] if way is not None}
        named = tuple(known[column] for column in columns) or by_document(len(design.frame)).named
        chosen[name] = Clusters(named, too_few and known[too_few])
    return with_chosen(documents, chosen)


def taken_as_given(clusters: Clusters, levels: Levels, *sides: np.ndarray) -> list[Hashable]:
    """The cluster columns that say nothing within one of some `sides` (documents,).

    There a level is one cluster; or it has a few of its own, as a period has years, and another column remains.
    """
    given: list[Hashable] = []
    for way in clusters.named if clusters.columns else ():
        fewest = min(len(pd.unique(way.codes[side])) for side in sides)
        is_nested = len(clusters.named) == 2 and not given and way.lies_within(Grouping(None, levels.codes))
        if fewest == 1 or (fewest < MIN_CLUSTERS and is_nested):
            given.append(way.column)
    return given


def given_note(given: list[Hashable]) -> str:
    return f"takes {listing(given)} as given: one cluster, or too few" if given else ""


def with_cluster_notes(documents: Documents, advised: dict[str, Clusters]) -> Documents:
    """The documents with cautions about each term's clusters, and about what they lack of the `advised` ones."""
    notes = _advice(advised, documents.clusters) if documents.chosen is None else []
    columns = {name for choice in (documents.clusters, *(documents.chosen or {}).values()) for name in choice.columns}
    for name, values in documents.table.frame.items():
        notes += spelling_notes(values) if name in columns else []
    notes += [doubt.message for doubt in documents.table.doubts if doubt.column in columns and not doubt.fatal]
    for term in documents.design.terms:
        notes += (
            Note(text, quotes_user=False) for text in _cautions(documents.design, term, documents.clusters_of(term))
        )
    return replace(documents, notes=[*dict.fromkeys(notes), *documents.notes])


def _advice(advised: dict[str, Clusters], given: Clusters) -> list[Note]:
    """A note if the rule allows for more than the user's clusters do. Where the user named columns, it warns too."""
    parts = []
    for term, choice in advised.items():
        wanted = [way for way in (choice.too_few, *choice.named) if way and way.column is not None]
        if missed := [way.column for way in wanted if not any(way.mostly_within(other) for other in given.named)]:
            would = "give it no test" if choice.too_few else f"cluster it by {choice.columns}"
            parts.append(f"the term {term} goes with the groups of {listing(missed)}, and cluster='auto' would {would}")
    if not parts:
        return []
    text = f"Not clustered: {'; '.join(parts)}. If documents in such a group are alike, the p-values are too small."
    if given.columns:
        warn(text)
    return [Note(text, quotes_user=False)]


def _cautions(design: Design, term: Term, clusters: Clusters) -> Iterator[str]:
    """Why a term has no test; or cautions about few clusters, and about levels that are clusters."""
    if few := clusters.too_few:
        yield (
            f"The term {term.label} has no p-values. It varies only between {few.size} groups ({few.column}), and "
            "those differ from each other anyway, so its effect cannot be told from theirs. The estimates describe "
            "these groups. A test needs more of them, or a term that varies within them. If they are no sample, but "
            f"the very groups that you mean, as the arms of an experiment are, pass cluster={clusters.argument!r}."
        )
        return
    for way in clusters.ways:
        of = f" of {way.column!r}" if len(clusters.named) == 2 else ""
        if way.size < _FEW_CLUSTERS:
            yield f"Only {way.size} clusters{of}: the tests have little power, and a word needs 8 to be tested."
        if _is_within(design, term, way):
            rest = [other for other in design.terms if not _is_within(design, other, way)]
            instead = (
                f"fit {design.formula.written(rest)} and keep the clusters" if rest else "fit that attribute instead"
            )
            yield (
                f"The term {term.label} cannot be told from the clusters: each of its levels is held by one cluster of "
                f"{way.column!r}, so nothing shows how far such levels differ by chance. It adjusts the other terms, "
                f"and has no test to rely on. To test what groups of clusters share, {instead}. To compare these very "
                "levels, cluster by smaller units within them, such as speakers or documents."
            )
        for atom in term.atoms:
            factor = design.factors[atom]
            if isinstance(factor, Categorical) and not _is_within(design, Term((atom,)), way):
                held_by = pd.Series(way.codes).groupby(factor.codes(design.frame)).nunique()
                if lone := [factor.levels[code] for code in held_by.index[held_by == 1]]:
                    yield (
                        f"Levels of {atom.label} held by one cluster{of}: {listing(lone, 6)}. Such a level cannot be "
                        "told from its cluster, so it adds almost nothing to the test."
                    )


def _is_within(design: Design, term: Term, way: Grouping) -> bool:
    """Whether each level of the term, or combination of levels, lies within one cluster."""
    factors = [factor for atom in term.atoms if isinstance(factor := design.factors[atom], Categorical)]
    if not factors or way.column is None:
        return False
    return Grouping(None, crossed(*(factor.codes(design.frame) for factor in factors))[0]).lies_within(way)
