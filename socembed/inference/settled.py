"""Put groupings and chosen clusters into `Documents`, in which they travel to every question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping, by_document
from socembed.design.documents import Documents
from socembed.design.levels import term_levels
from socembed.inference.choice import combined
from socembed.inference.groupings import groupings_in, runs_of


def with_groupings(documents: Documents, saved: Sequence[Grouping] = ()) -> Documents:
    """The documents with their table's groupings. The `saved` ones stand for columns that a model's file lacks."""
    found = {grouping.column: grouping for grouping in groupings_in(documents.table)}
    lacking = {own.column: own for own in saved if own.column is not None and own.column not in found}
    return replace(documents, groupings=[*found.values(), *lacking.values()])


def with_chosen(documents: Documents, chosen: dict[str, Clusters]) -> Documents:
    """What is about no term in particular, such as a similarity, takes all the choices together.

    Groups that are too few for their term may still do there.
    """
    few = [Clusters((own.too_few,)) for own in chosen.values() if own.too_few and own.too_few.size >= MIN_CLUSTERS]
    in_all = combined([*few, *chosen.values()])
    return replace(documents, chosen=chosen, clusters=replace(in_all, too_few=None))


def as_saved(documents: Documents, saved: Mapping[str, tuple[Sequence[Any], Any]] | None) -> Documents:
    """The documents with the choice that a file has, if any: by term, the columns and the groups that are too few.

    Each is a grouping's name with its size. One that the documents lack raises a `KeyError`.
    """
    if saved is None:
        return documents
    chosen, design = {}, documents.design
    labels = {term.label: term_levels(design, term).of_document for term in design.terms}
    for name, (columns, too_few) in saved.items():
        runs = [runs_of(labels[name], own) for own in documents.groupings if own.years and name in labels]
        known = {(own.column, own.size): own for own in [*documents.groupings, *runs] if own is not None}
        named = tuple(known[column] for column in columns) or by_document(len(design.frame)).named
        chosen[name] = Clusters(named, too_few and known[too_few])
    return with_chosen(documents, chosen)
