"""From the user's table to the documents of a fit. Bad input stops here."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.design.cells import Design, build_design
from socembed.design.checks import check_estimable, cluster_hints, design_notes, find_nestings, spelling_notes
from socembed.design.columns import check_column, count_dropped, usable_rows
from socembed.design.factors import Categorical
from socembed.design.formula import Formula, names_in, parse_formula
from socembed.design.table import Table
from socembed.design.usage import Usage, count_usage
from socembed.errors import InputError, counted
from socembed.runtime.progress import Progress
from socembed.text.corpus import Corpus, TextOptions, build_corpus


@dataclass(frozen=True)
class Grouping:
    """`codes` numbers each document's group from 0. Without a `column`, each document is a group."""

    column: Hashable
    codes: np.ndarray

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Documents:
    """The rows of the user's table that are used: their tokens, their design, and their other columns in `table`.

    Where no cluster was named, `likely_clusters` has for a covariate the groups within which it is constant.
    `notes` are what the summary should say about all this, and `dropped` counts the other rows by reason.
    """

    corpus: Corpus
    design: Design
    clusters: Grouping
    table: Table
    likely_clusters: dict[str, Grouping]
    notes: list[str]
    dropped: dict[str, int]

    @cached_property
    def usage(self) -> Usage:
        return count_usage(self.corpus.modelled, self.design)

    def occurrences(self, word: int, marked: np.ndarray) -> np.ndarray:
        """The word's positions in `corpus.stream`, within the `marked` documents."""
        positions = self.corpus.stream.occurrences(word)
        return positions[marked[self.corpus.stream.documents[positions]]]

    def count_clusters(self, positions: np.ndarray) -> int:
        return len(pd.unique(self.clusters.codes[self.corpus.stream.documents[positions]]))


def read_documents(
    source: str,
    table: Table,
    cluster: Hashable,
    options: TextOptions,
    missing: str,
    trends: bool,
    keep_places: bool,
    progress: Progress,
) -> Documents:
    """Check the table, drop the rows that cannot be used, and tokenise the rest."""
    cluster_columns = [] if cluster is None else [cluster]
    table = table.spelled_as([*names_in(source), *cluster_columns])
    for column in cluster_columns:
        check_column(table.frame, column, "cluster=")
    formula = parse_formula(source, table.frame, cluster)
    needed = list(dict.fromkeys(formula.columns + cluster_columns))
    table = table.using([formula.text_column, *needed])
    keep, dropped = usable_rows(table.frame, formula.text_column, needed, missing)
    table = table.rows(keep)
    # Before the texts are read, which may take long.
    design, clusters = checked_design(formula, table.whole(formula.columns), trends), group_by(table, cluster)
    check_clusters(design, clusters)

    progress.stage("Reading texts", 15)
    corpus, has_words = build_corpus(table.texts(formula.text_column), options, progress, keep_places)
    if not has_words.all():
        dropped |= count_dropped(table.frame.index[~has_words], "empty text", missing)
        table = table.rows(has_words)
        design, clusters = checked_design(formula, table.whole(formula.columns), trends), group_by(table, cluster)
    return assemble_documents(corpus, design, clusters, table.without(formula.text_column), dropped, {})


def checked_design(formula: Formula, covariates: pd.DataFrame, trends: bool) -> Design:
    design = build_design(formula, covariates, trends)
    check_estimable(design)
    return design


def group_by(table: Table, column: Hashable) -> Grouping:
    return Grouping(column, np.arange(len(table.frame)) if column is None else pd.factorize(table.frame[column])[0])


def check_clusters(design: Design, clusters: Grouping) -> None:
    if clusters.column is not None and clusters.size == 1 and design.terms:
        raise InputError(
            f"cluster={clusters.column!r} has only one group, so nothing could be tested. Name the column whose "
            "groups are independent, such as the speaker or author."
        )


def assemble_documents(
    corpus: Corpus,
    design: Design,
    clusters: Grouping,
    table: Table,
    dropped: dict[str, int],
    saved_groups: Mapping[Hashable, np.ndarray],
) -> Documents:
    """The documents with their notes. `saved_groups` stand for columns of which a file kept only the codes."""
    check_clusters(design, clusters)
    nestings = []
    if clusters.column is None:
        columns = dict(saved_groups) | dict(table.frame.items())
        nestings = find_nestings(design, {n: v for n, v in columns.items() if n not in design.formula.columns})
    # The first nesting has the fewest groups, and so is the safest.
    likely = {nesting.covariate: Grouping(nesting.column, nesting.groups) for nesting in reversed(nestings)}

    levels = {atom.label: factor.levels for atom, factor in design.factors.items() if isinstance(factor, Categorical)}
    if clusters.column is not None and clusters.column in table.frame:
        levels[f"cluster={clusters.column!r}"] = table.frame[clusters.column].drop_duplicates().tolist()
    notes = [note for name, own in levels.items() for note in spelling_notes(name, own)]
    notes += cluster_hints(nestings) + _copy_notes(corpus, clusters) + design_notes(design, clusters.codes)
    if too_short := int((np.diff(corpus.modelled.starts) < 2).sum()):
        notes.append(f"Too short to give a word pair: {counted(too_short, 'document')} of those used.")
    return Documents(corpus, design, clusters, table, likely, notes, dropped)


def _copy_notes(corpus: Corpus, clusters: Grouping) -> list[str]:
    copies, across = corpus.count_copies(clusters.codes)
    found = f"Duplicates: {counted(copies, 'document')} with the same words as an earlier one"
    if across:
        advice = "Unless they are set phrases, drop them: they make p-values too small."
        return [f"{found}, {across:,} of them in another cluster. {advice}"]
    return [f"{found} in the same cluster."] if copies else []
