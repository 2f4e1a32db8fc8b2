"""From the user's table to the documents, design and clusters of a fit. Bad input stops here."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed.corpus.corpus import Corpus, build_corpus
from socembed.corpus.encoding import Tokenizer, encode_texts
from socembed.corpus.phrases import join_phrases
from socembed.corpus.reading.shelf import Shelf, Texts
from socembed.design.cells import Design, build_design
from socembed.design.checks import Nesting, check_estimable, cluster_hints, design_notes, find_nestings, spelling_notes
from socembed.design.documents import check_column, usable_rows
from socembed.design.factors import Categorical
from socembed.design.formula import Formula, parse_formula
from socembed.errors import InputError, counted
from socembed.runtime.progress import Progress


@dataclass(frozen=True)
class Table:
    """The usable rows and their design. `dropped` counts the other rows by reason."""

    data: pd.DataFrame
    design: Design
    cluster: Hashable
    clusters: np.ndarray
    dropped: dict[str, int]

    @cached_property
    def nestings(self) -> list[Nesting]:
        """The columns that might have been named as the cluster, if none was."""
        used = [self.design.formula.text_column, *self.design.formula.columns]
        return find_nestings(self.design, self.data.drop(columns=used)) if self.cluster is None else []


def read_table(source: str, data: Any, cluster: Hashable, missing: str, trends: bool = True) -> Table:
    """Check all that can be checked without reading the texts."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"data must be a pandas DataFrame with a row per document, or a path, not a {type(data).__name__}."
        )
    if cluster is not None:
        check_column(data, cluster, "cluster=")
    formula = parse_formula(source, data, cluster)
    needed = list(dict.fromkeys([*formula.columns, *[cluster] * (cluster is not None)]))
    keep, dropped = usable_rows(data, formula.text_column, needed, missing)
    return _table(formula, data if keep.all() else data[keep], cluster, dropped, trends)


def read_texts(
    table: Table,
    shelf: Shelf | None,
    *,
    tokenizer: Tokenizer | None,
    stopwords: Iterable[str],
    phrases: Iterable[str],
    min_count: int,
    max_vocab: int | None,
    missing: str,
    progress: Progress,
) -> tuple[Table, Corpus]:
    """Tokenise, and drop the documents that turn out to have no words."""
    formula = table.design.formula
    texts = encode_texts(Texts(table.data[formula.text_column], shelf), tokenizer, progress)
    texts = join_phrases(texts, phrases, tokenizer)
    has_words = texts.lengths > 0
    if not has_words.any():
        raise InputError(f"Column {formula.text_column!r} has no text. Check that it holds words.")
    if empty := int((~has_words).sum()):
        if missing == "raise":
            raise InputError(
                f"Found {counted(empty, 'row')} with empty text (the first has the label "
                f"{table.data.index[~has_words].tolist()[0]!r}). Fill them in, or pass missing='drop'."
            )
        dropped, trends = table.dropped | {"empty text": empty}, not table.design.is_categorical
        table = _table(formula, table.data[has_words], table.cluster, dropped, trends)
    return table, build_corpus(texts.without_empty(), min_count=min_count, max_vocab=max_vocab, stopwords=stopwords)


def data_notes(table: Table, corpus: Corpus) -> list[str]:
    """What the summary should say about the data and the design."""
    groups = {atom.label: f.levels for atom, f in table.design.factors.items() if isinstance(f, Categorical)}
    if table.cluster is not None:
        groups[f"cluster={table.cluster!r}"] = table.data[table.cluster].drop_duplicates().tolist()
    notes = [note for name, levels in groups.items() for note in spelling_notes(name, levels)]
    notes += cluster_hints(table.nestings)
    copies, across = corpus.count_copies(table.clusters)
    if copies:
        notes.append(
            f"Duplicates: {counted(copies, 'document')} with the same words as an earlier one, {across:,} of them in "
            "another cluster. Unless they are set phrases, drop them: they make p-values too small."
            if across
            else f"Duplicates: {counted(copies, 'document')} with the same words as an earlier one in the same cluster."
        )
    notes += design_notes(table.design, table.clusters)
    if idle := int((np.diff(corpus.stream.starts) < 2).sum()):
        notes.append(f"Too short to give a word pair: {counted(idle, 'document')} of those used.")
    return notes


def _table(formula: Formula, data: pd.DataFrame, cluster: Hashable, dropped: dict[str, int], trends: bool) -> Table:
    design = build_design(formula, data, trends)
    check_estimable(design)
    clusters = np.arange(len(data)) if cluster is None else pd.factorize(data[cluster])[0]
    if cluster is not None and clusters.max() == 0 and formula.terms:
        raise InputError(
            f"cluster={cluster!r} has only one group, so nothing could be tested. Name the column whose "
            "groups are independent, such as the speaker or author."
        )
    return Table(data, design, cluster, clusters, dropped)
