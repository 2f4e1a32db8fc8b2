"""Settle a fit's clusters, term by term, and say what there is to say about them."""

from dataclasses import replace

from socembed.design.cluster_checks import cluster_notes
from socembed.design.clusters import Clusters
from socembed.design.documents import cluster_spelling_notes
from socembed.drift.clustering import clusters_for_means, clusters_for_term
from socembed.drift.word_tests import DriftTests
from socembed.errors import listing, noted
from socembed.inference.choice import left_out
from socembed.inference.settled import with_chosen, with_groupings
from socembed.report.facts import TermClusters


def with_clusters(tests: DriftTests, auto: bool) -> DriftTests:
    """The tests with each term's clusters chosen; or with the user's own, and a note on what those leave out."""
    documents = with_groupings(tests.documents, tests.documents.groupings)
    tests = DriftTests(documents, tests.contexts, tests.windows)
    chosen = {term.label: clusters_for_term(tests, term) for term in documents.design.terms}
    if auto:
        documents, notes = with_chosen(documents, chosen | {"1": clusters_for_means(tests)}), []
    else:
        documents, notes = replace(documents, chosen=None), _advice(chosen, documents.clusters)
    columns = [name for own in (documents.clusters, *(documents.chosen or {}).values()) for name in own.columns]
    notes += cluster_spelling_notes(documents.table, columns)
    for term in documents.design.terms:
        notes += cluster_notes(documents.design, term, documents.clusters_of(term))
    return DriftTests(
        replace(documents, notes=[*dict.fromkeys(notes), *documents.notes]), tests.contexts, tests.windows
    )


def described(clusters: Clusters) -> TermClusters:
    too_few = (clusters.too_few.column, clusters.too_few.size) if clusters.too_few else None
    return TermClusters([(way.column, way.size) for way in clusters.named if way.column is not None], too_few)


def _advice(chosen: dict[str, Clusters], given: Clusters) -> list[str]:
    """A note if the rule allows for more than the user's clusters do. Where the user named columns, it warns too."""
    parts = []
    for term, own in chosen.items():
        if missed := left_out(own, given):
            would = "give it no test" if own.too_few else f"cluster it by {own.columns}"
            groups = listing(each.column for each in missed)
            parts.append(f"the term {term} goes with the groups of {groups}, and cluster='auto' would {would}")
    if not parts:
        return []
    note = f"Not clustered: {'; '.join(parts)}. If documents in such a group are alike, the p-values are too small."
    return noted(note) if given.columns else [note]
