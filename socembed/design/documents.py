"""From the user's table to the documents of a fit. Bad input stops here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design, build_design
from socembed.design.checks import check_clusters, check_estimable, design_notes, spelling_notes
from socembed.design.clusters import Clusters, Grouping, cluster_columns, group_by
from socembed.design.columns import check_column, count_dropped
from socembed.design.date_codes import date_code_notes
from socembed.design.factors import Categorical, States
from socembed.design.formula import Formula, names_in, parse_formula
from socembed.design.missing import usable_documents
from socembed.design.nesting import cluster_hints, find_nestings, largest_groups
from socembed.design.table import Table
from socembed.design.usage import Usage, count_usage
from socembed.errors import check_choice, counted, noted
from socembed.runtime.kernels import numbered
from socembed.runtime.progress import Progress
from socembed.text.copies import find_copies
from socembed.text.corpus import Corpus, TextOptions, build_corpus
from socembed.text.places import Places, find_places
from socembed.text.targets import Target

_MANY_COPIES = 0.25  # from this share of the documents on, the note is a warning too


@dataclass(frozen=True)
class Documents:
    """The rows of the user's table that are used: their tokens, their design, and their other columns in `table`.

    `copies` has for each document the first of its set of copies, or is None if copies count like other documents.
    `dropped` counts the other rows by reason. `likely_clusters` has for a covariate the groups to which it seems to
    have been assigned, if they are no cluster. `notes` are what the summary should say about all this.
    """

    corpus: Corpus
    design: Design
    clusters: Clusters
    table: Table
    copies: np.ndarray | None
    dropped: dict[str, int]
    likely_clusters: dict[str, Grouping] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def usage(self) -> Usage:
        return count_usage(self.corpus, self.design)

    @cached_property
    def has_copies(self) -> bool:
        return self.copies is not None and bool((self.copies != np.arange(len(self.copies))).any())

    @cached_property
    def tested(self) -> np.ndarray:
        """Marks the documents that tests use: of a set of copies, the first at each level of the factors."""
        if not self.has_copies:
            return np.ones(len(self.design.frame), bool)
        levels = [f.codes(self.design.frame) for f in self.design.factors.values() if isinstance(f, Categorical)]
        return ~pd.DataFrame(dict(enumerate([self.copies, *levels]))).duplicated().to_numpy()

    @cached_property
    def tested_clusters(self) -> Clusters:
        """The clusters that tests use: copies are in those of the first of their set."""
        return self.clusters.moved_to(self.copies) if self.copies is not None and self.has_copies else self.clusters

    def places(self, target: Target, marked: np.ndarray | None = None) -> Places:
        """The target's uses within the documents that are tested and `marked`."""
        places = find_places(self.corpus, target)
        if marked is None and not self.has_copies:
            return places
        inside = self.tested if marked is None else self.tested & marked
        return places[inside[places.documents]]

    def count_clusters(self, places: Places) -> int:
        """Of two columns, the lesser count."""
        return min(len(numbered(way.codes[places.documents])[0]) for way in self.tested_clusters.ways)


def read_documents(
    source: str,
    table: Table,
    cluster: Any,
    options: TextOptions,
    missing: str,
    duplicates: str,
    trends: bool,
    keep_places: bool,
    progress: Progress,
) -> Documents:
    """Check the table, drop the rows that cannot be used, and tokenise the rest."""
    check_choice("missing", missing, ["drop", "raise"])
    check_duplicates(duplicates)
    by = cluster_columns(cluster, table.frame.columns)
    table = table.spelled_as([*names_in(source), *by])
    for column in by:
        check_column(table.frame, column, "cluster=")
    formula = parse_formula(source, table.frame, by)
    needed = list(dict.fromkeys(formula.columns + by))
    table = table.using([formula.text_column, *needed])
    keep, dropped, states = usable_documents(table, formula, by, missing)
    table = table.rows(keep)
    design = checked_design(formula, table.whole(formula.columns), trends, states)
    check_clusters(design, group_by(table.frame, by))  # before the texts are read, which may take long

    progress.stage("Reading texts", 15)
    corpus, has_words = build_corpus(table.texts(formula.text_column), options, progress, keep_places)
    if not has_words.all():
        dropped |= count_dropped(table.frame.index[~has_words], "empty text", missing)
        table = table.rows(has_words)
        design = checked_design(formula, table.whole(formula.columns), trends, states)
    table = replace(table, notes=table.notes + corpus.notes)
    clusters, copies = group_by(table.frame, by), copies_in(corpus, duplicates)
    return reviewed(Documents(corpus, design, clusters, table.without(formula.text_column), copies, dropped))


def check_duplicates(duplicates: str) -> None:
    check_choice("duplicates", duplicates, ["once", "keep"])


def copies_in(corpus: Corpus, duplicates: str) -> np.ndarray | None:
    return find_copies(corpus.tokens) if duplicates == "once" else None


def checked_design(formula: Formula, covariates: pd.DataFrame, trends: bool, states: States) -> Design:
    design = build_design(formula, covariates, trends, states)
    check_estimable(design)
    return design


def reviewed(documents: Documents, saved: Sequence[Grouping] = ()) -> Documents:
    """The documents with their notes and likely clusters. `saved` stand for columns of which a file kept the codes."""
    design, clusters, frame = documents.design, documents.clusters, documents.table.frame
    check_clusters(design, clusters)
    nestings = find_nestings(design, {groups.column: groups.codes for groups in saved} | dict(frame.items()), clusters)
    levels = {atom.label: factor.levels for atom, factor in design.factors.items() if isinstance(factor, Categorical)}
    levels |= {
        f"cluster={name!r}": frame[name].drop_duplicates().tolist() for name in clusters.columns if name in frame
    }
    notes = [note for name, own in levels.items() for note in spelling_notes(name, own)]
    notes += date_code_notes(design)
    notes += cluster_hints(nestings, clusters) + _copy_notes(documents) + design_notes(design, clusters)
    if too_short := int((np.diff(documents.corpus.modelled.starts) < 2).sum()):
        notes.append(f"Too short to give a word pair: {counted(too_short, 'document')} of those used.")
    return replace(documents, likely_clusters=largest_groups(nestings), notes=notes)


def _copy_notes(documents: Documents) -> list[str]:
    if documents.copies is None:
        return _exact_copy_notes(documents)
    is_copy = documents.copies != np.arange(len(documents.copies))
    if not is_copy.any():
        return []
    note = (
        f"Duplicates: {counted(int(is_copy.sum()), 'document')} with the same or nearly the same words as an earlier "
        f"one, in {counted(len(np.unique(documents.copies[is_copy])), 'set')}. Tests use one of a set per level, in "
        f"one cluster, and so leave out {int((~documents.tested).sum()):,}. To use all, pass duplicates='keep'."
    )
    if is_copy.mean() < _MANY_COPIES:
        return [note]
    return noted(f"{note} If what they share is a header or a footer, cut that from the texts.")


def _exact_copy_notes(documents: Documents) -> list[str]:
    copies, across = min(documents.corpus.count_copies(way.codes) for way in documents.clusters.ways)
    found = f"Duplicates: {counted(copies, 'document')} with the same words as an earlier one"
    if across:
        advice = "Unless they are set phrases, drop them: they make p-values too small."
        return [f"{found}, {across:,} of them in another cluster. {advice}"]
    return [f"{found} in the same cluster."] if copies else []
