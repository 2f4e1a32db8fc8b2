"""From the user's table to the documents of a fit. Bad input stops here."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.cells import Design, build_design
from socembed.design.checks import check_estimable, date_code_notes, design_notes, missing_level_notes
from socembed.design.clusters import ClusterRequest, Clusters, Grouping, by_document, group_by
from socembed.design.columns import States, count_dropped, one_spelling, plain_factors, usable_documents
from socembed.design.factors import Categorical
from socembed.design.levels import By, Levels, compared_levels
from socembed.design.table import InputTable
from socembed.design.usage import Usage, count_usage
from socembed.design.weights import sampling_weights, weight_columns, without_zero_weights
from socembed.errors import InputError, Note, check_choice, counted
from socembed.formula.terms import Formula, Term, check_column, names_in, parse_formula
from socembed.text.copies import MIN_DOCUMENTS, NO_PASSAGES, RUN, copies_and_passages, find_copies
from socembed.text.corpus import Corpus, TextOptions, build_corpus, ready_for_tests
from socembed.text.places import Places, find_places
from socembed.text.targets import Target
from socembed.text.tokenizer import Rules

DUPLICATES = ["once", "keep"]


@dataclass(frozen=True)
class Documents:
    """The rows of the user's table that are used: their tokens, their design, and their other columns in `table`.

    `copies` has for each document the first of its set of copies, or is None if copies count like other documents.
    `repeated` (tokens,) marks the passages that tests leave out, and is empty if there is none.
    `dropped` counts the other rows by reason. `weights` (documents,) are the sampling weights of the column
    `weighted_by`, with a mean of 1; without one, all are 1. `groupings` are all that could be clusters.
    Under cluster="auto", `chosen` has the clusters of each term by its label, and under "1" those of a mean.
    `notes` are what the summary should say about all this.
    """

    corpus: Corpus
    design: Design
    clusters: Clusters
    table: InputTable
    copies: np.ndarray | None
    repeated: np.ndarray
    dropped: dict[str, int]
    weights: np.ndarray
    weighted_by: Hashable
    groupings: list[Grouping] = field(default_factory=list)
    chosen: dict[str, Clusters] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def named_clusters(self) -> Clusters:
        """Those that `cluster=` names. "auto" names none."""
        return self.clusters if self.chosen is None else by_document(len(self.design.frame))

    def clusters_of(self, term: Term) -> Clusters:
        return self.clusters if self.chosen is None else self.chosen[term.label]

    def levels(self, by: By, argument: str = "by=") -> Levels:
        """The documents by a column, an expression or a Series, for a contrast between its levels."""
        return compared_levels(self.design, self.table, by, argument)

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
        in_order = pd.DataFrame(dict(enumerate([self.copies, *levels]))).iloc[self.corpus.order.documents]
        return np.asarray(~in_order.duplicated().to_numpy()[self.corpus.order.ranks])

    @cached_property
    def tested_clusters(self) -> Clusters:
        """The clusters that tests use: copies are in those of the first of their set."""
        return self.clusters.in_order(self.corpus.order, self.copies)

    def places(self, target: Target, marked: np.ndarray | None = None) -> Places:
        """The target's uses within the documents that are tested and `marked`, and outside repeated passages."""
        places = find_places(self.corpus, target)
        if marked is None and not self.has_copies and not len(self.repeated) and not len(self.corpus.written_apart[0]):
            return places
        return places[self.is_tested(places) & (True if marked is None else marked[places.documents])]

    def is_tested(self, places: Places) -> np.ndarray:
        """(uses,): marks those that are neither in a further copy, nor in a repeated passage, nor half of a word."""
        tested, (starts, stops) = self.tested[places.documents], places.token_ranges(self.corpus)
        if len(halves := self.corpus.written_apart[0]):
            tested &= (stops - starts > 1) | ~np.isin(starts, np.append(halves, halves + 1))
        return np.asarray(tested & ~self.repeated[starts] if len(self.repeated) else tested)

    def count_clusters(self, places: Places) -> int:
        """The number of clusters that have one of these uses; of two columns, the lesser count."""
        ways = self.tested_clusters.ways
        return min(int(np.count_nonzero(np.bincount(way.codes[places.documents]))) for way in ways)


@dataclass(frozen=True)
class DocumentOptions:
    """The arguments of `fit` that decide which rows are used, what they weigh, and which may depend on each other."""

    formula: str
    clusters: ClusterRequest
    weights: Hashable
    missing: str
    duplicates: str

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ["drop", "raise"])
        check_choice("duplicates", self.duplicates, DUPLICATES)


def read_documents(
    table: InputTable,
    options: DocumentOptions,
    reading: TextOptions,
    rules: Rules,
    trends: bool,
    keep_places: bool,
    progress: Progress,
) -> Documents:
    """Check the table, drop the rows that cannot be used, and tokenise the rest by the `rules`."""
    by, weights, missing = options.clusters.columns, weight_columns(options.weights), options.missing
    table = table.spelled_as([*names_in(options.formula), *by, *weights])
    for column in by + weights:
        check_column(table.frame, column, "cluster=" if column in by else "weights=")
    formula = parse_formula(options.formula, table.frame, by + weights)
    table = table.using([formula.text_column, *formula.columns, *by, *weights])
    table, unweighted = without_zero_weights(table, options.weights)
    keep, dropped, states = usable_documents(table, formula, by, missing)
    table = with_one_spelling(table.rows(keep), plain_factors(formula) if rules.tidies_cells else [])
    design = checked_design(formula, table.whole(formula.columns), trends, states)
    _check_clusters(design, group_by(table.frame, by))  # before the texts are read, which may take long

    progress.stage("Reading texts", 15)
    corpus, has_words = build_corpus(table.texts(formula.text_column), reading, progress, keep_places, rules)
    if not has_words.all():
        dropped |= count_dropped(table.frame.index[~has_words], "empty text", missing)
        table = table.rows(has_words)
        design = checked_design(formula, table.whole(formula.columns), trends, states)
    clusters = group_by(table.frame, by)  # while the texts are there, which may be the clusters
    weighted = (sampling_weights(table, options.weights), options.weights)
    table = replace(table, notes=table.notes + corpus.notes).without(formula.text_column)
    corpus = ready_for_tests(corpus, table.frame, reading.repair)
    copies, repeated = repeats_in(corpus, options.duplicates)
    return with_notes(Documents(corpus, design, clusters, table, copies, repeated, unweighted | dropped, *weighted))


def with_one_spelling(table: InputTable, columns: Sequence[Hashable]) -> InputTable:
    """The table, in which levels that differ only in case or spaces are one level. Its notes count them."""
    for name in columns:
        if notes := spelling_notes(table.frame[name]):
            frame = table.frame.copy()
            frame[name] = one_spelling(frame[name]).array
            table = replace(table, frame=frame, notes=table.notes + notes)
    return table


def spelling_notes(values: pd.Series) -> list[Note]:
    """A note that counts the values of a column that `one_spelling` merges, if there are any."""
    merged = one_spelling(values)
    if merged is values:
        return []
    spellings = counted(values.nunique() - merged.nunique(), "spelling")
    rows = counted(int((merged.astype(str) != values.astype(str)).sum()), "document")
    text = (
        f"Spellings: in {values.name!r}, values that differ only in case or spaces count as one. That merged "
        f"{spellings} into a commoner one, in {rows}."
    )
    return [Note(text, quotes_user=False)]


def repeats_in(corpus: Corpus, duplicates: str) -> tuple[np.ndarray | None, np.ndarray]:
    """The `copies` and `repeated` of `Documents`."""
    if duplicates == "keep":
        return None, NO_PASSAGES
    if corpus.order.seed is not None:
        return find_copies(corpus.tokens, corpus.order.ranks), NO_PASSAGES
    return copies_and_passages(corpus.tokens, corpus.order.ranks)


def checked_design(formula: Formula, covariates: pd.DataFrame, trends: bool, states: States) -> Design:
    design = build_design(formula, covariates, trends, states)
    check_estimable(design)
    return design


def with_notes(documents: Documents) -> Documents:
    """The documents with their notes, but for those that depend on each term's clusters."""
    design, frame = documents.design, documents.table.frame
    _check_clusters(design, documents.clusters)
    factors = {atom: factor for atom, factor in design.factors.items() if isinstance(factor, Categorical)}
    notes = [note for atom, f in factors.items() for note in missing_level_notes(atom.label, f.levels, False)]
    for name in (name for name in documents.clusters.columns if name in frame):
        notes += missing_level_notes(name, frame[name].drop_duplicates().tolist(), of_clusters=True)
    counts = [Note(text, quotes_user=False) for text in [*_copy_notes(documents), *_damage_notes(documents)]]
    return replace(documents, notes=notes + date_code_notes(design) + counts + design_notes(design))


def _check_clusters(design: Design, clusters: Clusters) -> None:
    for way in clusters.named:
        if way.column is not None and way.size == 1 and design.terms:
            raise InputError(
                f"cluster={way.column!r} has only one group, so nothing could be tested. Name the column whose "
                "groups are independent, such as the speaker or author."
            )


def _damage_notes(documents: Documents) -> Iterator[str]:
    tokens = documents.corpus.tokens
    if n := int(np.count_nonzero(documents.repeated)):
        n_documents = len(np.unique(tokens.documents_at(np.flatnonzero(documents.repeated))))
        yield (
            f"Repeated passages: tests leave out {counted(n, 'token')} ({n / len(tokens.ids):.1%}) in "
            f"{counted(n_documents, 'document')}, which stand in runs of {RUN} words that {MIN_DOCUMENTS} or more "
            "documents share. To use them, pass duplicates='keep'."
        )
    if n := int(tokens.counts[documents.corpus.respellings.misspelled[0]].sum()):
        yield (
            f"Misspellings: some documents have far more than others. Beside a tested word, {counted(n, 'token')} "
            f"({n / len(tokens.ids):.1%}) are read as a much commoner word one letter away. To stop that, pass "
            "repair=False."
        )
    _, split, joined = documents.corpus.respellings
    if n := int(tokens.counts[split[0]].sum()) + len(documents.corpus.written_apart[0]):
        n_words = len(np.union1d(split[1], joined[2]))
        yield (
            f"Spellings: for {counted(n_words, 'word')}, two spellings split by "
            f"group or period, as 'to-day' and 'today' do. Beside a tested word, {counted(n, 'token')} are read in the "
            "other way. To stop that, pass repair=False."
        )
    if too_short := int((np.diff(documents.corpus.modelled.starts) < 2).sum()):
        yield f"Too short to give a word pair: {counted(too_short, 'document')} of those used."


def _copy_notes(documents: Documents) -> Iterator[str]:
    if documents.copies is None:
        copies, across = min(documents.corpus.count_copies(way.codes) for way in documents.clusters.ways)
        found = f"Duplicates: {counted(copies, 'document')} with the same words as an earlier one"
        advice = "Unless they are set phrases, drop them: they make p-values too small."
        if copies:
            yield (
                f"{found}, {across:,} of them in another cluster. {advice}"
                if across
                else f"{found} in the same cluster."
            )
    elif documents.has_copies:
        firsts = documents.copies[documents.copies != np.arange(len(documents.copies))]
        yield (
            f"Duplicates: {counted(len(firsts), 'document')} with the same or nearly the same words as an earlier "
            f"one, in {counted(len(np.unique(firsts)), 'set')}. Tests use one of a set per level, in one cluster, "
            f"and so leave out {int((~documents.tested).sum()):,}. To use all, pass duplicates='keep'."
        )
