"""Put groupings and chosen clusters into `Documents`, in which they travel to every question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from socembed.design.clusters import Clusters, Grouping, by_document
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
    """What is about no term in particular, such as a similarity, takes the terms' columns together."""
    in_all = combined([*chosen.values(), by_document(len(documents.design.frame))])
    return replace(documents, chosen=chosen, clusters=replace(in_all, too_few=None))


def as_saved(documents: Documents, saved: Mapping[str, tuple[Sequence[Any], Any]] | None) -> Documents:
    """The documents with the choice that a file has, if any: by term, the columns and the groups that are too few.

    Each is a grouping's name with its size. One that the documents lack raises a `KeyError`.
    """
    if saved is None:
        return documents
    chosen, design = {}, documents.design
    for term in design.terms:
        labels, (columns, too_few) = term_levels(design, term).of_document, saved[term.label]
        runs = [runs_of(labels, grouping) for grouping in documents.groupings if grouping.years]
        known = {(own.column, own.size): own for own in [*documents.groupings, *runs] if own is not None}
        named = tuple(known[column] for column in columns) or by_document(len(labels)).named
        chosen[term.label] = Clusters(named, too_few and known[too_few])
    return with_chosen(documents, chosen)
