"""Give a loaded model its original texts and columns back, if they are the ones that it was fitted to."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.design.clusters import Grouping, group_by
from socembed.design.columns import check_column, usable_rows
from socembed.design.documents import Documents, repeats_in, with_one_spelling
from socembed.design.formula import names_in
from socembed.design.missing import required_columns, rows_defined_in
from socembed.design.table import InputTable
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, SocembedWarning, as_list
from socembed.fitting.training import Parts, build_tests
from socembed.inference.settled import as_saved, with_groupings
from socembed.models.registry import METHODS
from socembed.read.sources import as_table
from socembed.read.word_vectors import pretrained_table
from socembed.report.facts import TextFacts
from socembed.storage.testing import digest_of, first_statistics
from socembed.text.corpus import Corpus, TextOptions, build_corpus
from socembed.text.count_vectors import count_and_factorize
from socembed.text.damage import find_misspellings
from socembed.text.numbering import Tokenizer
from socembed.text.originals import Originals


def restore(saved: Parts, data: Any, tokenizer: Tokenizer | str | None, vectors: Any) -> Parts:
    text, design = saved.facts.text, saved.embedding.design
    if text is None:
        raise InputError("data= gives texts back to a model, and this one was fitted to word pairs. Leave it out.")
    table = as_table(data, text.formula, saved.embedding.vocabulary.rules)
    with warnings.catch_warnings(action="ignore", category=SocembedWarning):  # said when fitted
        table = _usable_rows(table, saved, text)
        corpus, used = _same_corpus(table.texts(design.formula.text_column), saved, text, tokenizer)
        table = table.rows(used)
        named = _named_clusters(table, text) if isinstance(saved.tests, StoredTests) else []
        table = table.without(design.formula.text_column)
        for name, values in table.whole(design.formula.columns).items():
            _require(design.has_values(name, values), f"its column {name!r} differs")
        merged = [name for name in design.formula.columns if table.frame[name].nunique() > design.frame[name].nunique()]
        table = with_one_spelling(table, merged)
        kept = {name: values.array for name, values in saved.tests.table.frame.items() if name not in table.frame}
        frame = pd.concat([table.frame, pd.DataFrame(kept, table.frame.index)], axis=1)
        table = replace(
            table, frame=frame, notes=saved.facts.notes.reading, saved_columns=saved.tests.table.saved_columns
        )
        if isinstance(saved.tests, DriftTests):
            tests = _with_tokens(saved, saved.tests, corpus, table)
        else:
            tests = _without_tokens(saved, saved.tests, corpus, table, text, named, vectors)
    return Parts(saved.facts, replace(saved.embedding, vocabulary=corpus.vocabulary), tests)


def _with_tokens(saved: Parts, old: DriftTests, corpus: Corpus, table: InputTable) -> DriftTests:
    """The file has all that the tests need, and the data add the texts as they were written, and the columns."""
    then = old.documents
    for way in (way for own in (then.clusters, *(then.chosen or {}).values()) for way in own.named):
        if way.column in table.frame:
            readings = [pd.factorize(own.codes)[0] for own in _readings(table, way.column)]
            same = any(np.array_equal(codes, pd.factorize(way.codes)[0]) for codes in readings)
            _require(same, f"its column {way.column!r} differs")
    corpus = replace(corpus, order=then.corpus.order, misspellings=then.corpus.misspellings)
    documents = with_groupings(replace(then, corpus=corpus, table=table), then.groupings)
    contexts = old.contexts
    encoded = (
        EncodedContexts(contexts.encoder, corpus, contexts.store) if isinstance(contexts, EncodedContexts) else None
    )
    return build_tests(documents, old.windows.context_vectors, saved.facts.settings, encoded)


def _without_tokens(
    saved: Parts,
    stored: StoredTests,
    corpus: Corpus,
    table: InputTable,
    text: TextFacts,
    named: list[Grouping],
    vectors: Any,
) -> DriftTests:
    """All that the tests need is made again, as the fit made it."""
    settings, corpus = saved.facts.settings, replace(corpus, order=stored.order)
    if stored.order.seed is None and settings.get("repair"):
        corpus = replace(corpus, misspellings=find_misspellings(corpus.tokens, corpus.vocabulary))
    clusters = group_by(table.frame, text.cluster_columns, known=named)
    repeats = repeats_in(corpus, settings.get("duplicates", "keep"))
    documents = with_groupings(Documents(corpus, saved.embedding.design, clusters, table, *repeats, text.dropped))
    try:
        documents = as_saved(documents, text.chosen)
    except KeyError as error:
        raise _other_data("it lacks the {1:,} clusters of {0!r}".format(*error.args[0])) from None
    _require(stored.digest in (None, digest_of(documents)), "its texts or its clusters differ")
    tests = build_tests(documents, _context_vectors(corpus, saved, vectors), settings)
    if stored.digest is None or vectors is not None:
        _check_against_stored(tests, stored)
    return tests


def _named_clusters(table: InputTable, text: TextFacts) -> list[Grouping]:
    named = []
    for column, size in zip(text.cluster_columns, as_list(text.n_clusters), strict=False):
        alike = [own for own in _readings(table, column) if own.size == size]
        _require(len(alike) > 0, "its clusters differ")
        named.append(alike[0])
    return named


def _readings(table: InputTable, column: Any) -> list[Grouping]:
    """A cluster column as it is read today, and as socembed 0.1 read it, with every spelling apart."""
    return [Grouping.of(column, table.frame[column]), Grouping(column, pd.factorize(table.frame[column])[0])]


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _other_data(otherwise)


def _other_data(how: str) -> InputError:
    return InputError(
        f"data= is not the corpus that this model was fitted to: {how}. Give the same rows in the same "
        "order, or use fit() on the new data."
    )


def _usable_rows(table: InputTable, saved: Parts, text: TextFacts) -> InputTable:
    """Rows were dropped for columns that an update may since have taken out of the formula."""
    formula = saved.embedding.design.formula
    needed = formula.columns + text.cluster_columns
    earlier = [reason.removeprefix("missing ") for reason in text.dropped if reason.startswith("missing ")]
    table = table.spelled_as([*names_in(" + ".join(earlier)), formula.text_column, *needed, *earlier])
    for name in [formula.text_column, *needed]:
        check_column(table.frame, name, "The model given data=")
    columns = [name for name in table.frame if str(name) in earlier and name != formula.text_column]
    table = table.using(needed + columns)
    needed = required_columns(formula) + text.cluster_columns + columns
    table = table.rows(usable_rows(table.frame, formula.text_column, needed, "drop")[0])
    if len(table.frame) <= saved.facts.nobs + text.dropped.get("empty text", 0):
        return table
    atoms = [label for label in earlier if label not in map(str, table.frame) and label.endswith(")")]
    return table.rows(rows_defined_in(atoms, saved.embedding.design, table))


def _same_corpus(
    texts: Originals, saved: Parts, text: TextFacts, tokenizer: Tokenizer | str | None
) -> tuple[Corpus, np.ndarray]:
    """The corpus with its originals, and which of the texts it has. Checksums spare the tokeniser, where they match."""
    n_rows, settings = saved.facts.nobs, saved.facts.settings
    counts_match = n_rows <= len(texts) <= n_rows + text.dropped.get("empty text", 0)
    _require(counts_match, f"it has {len(texts):,} usable rows, not {n_rows:,}")
    vocabulary, repair = saved.embedding.vocabulary, settings.get("repair", False)
    kept = saved.tests.documents.corpus if isinstance(saved.tests, DriftTests) else None
    if kept is not None and kept.checksums is not None:
        checksums = texts.checksums()
        used = np.isin(checksums, kept.checksums)
        if np.array_equal(checksums[used], kept.checksums):
            originals = Originals(texts.column[used], texts.shelf, repair and vocabulary.normalized, vocabulary.rules)
            return replace(kept, at_hand=originals), used
    if settings["tokenizer"] == "social":
        tokenizer = "social"
    if settings["tokenizer"] is not None and tokenizer is None:
        raise InputError(
            "To check that data= is this model's corpus, its texts must be tokenised again, and a file holds no "
            f"function. Pass the fit's own, {settings['tokenizer']}, as load(path, data, tokenizer=...)."
        )
    as_fitted = {name: settings[name] for name in ("stopwords", "phrases", "min_count", "max_vocab")}
    options = TextOptions(tokenizer, **as_fitted, repair=repair)
    keep_places = METHODS[saved.facts.method].takes_vectors
    corpus, used = build_corpus(texts, options, Progress(), keep_places, vocabulary.rules)
    same = used.sum() == n_rows and len(corpus.tokens.ids) == text.n_tokens
    same = same and corpus.vocabulary.types[: len(vocabulary.types)] == vocabulary.types
    if kept is not None:
        same = same and np.array_equal(corpus.tokens.ids, kept.tokens.ids)
        same = same and np.array_equal(corpus.tokens.starts, kept.tokens.starts)
        same = same and np.array_equal(corpus.tokens.pads, kept.tokens.pads)
    _require(same, "its texts differ")
    return corpus, used


def _context_vectors(corpus: Corpus, saved: Parts, vectors: Any) -> np.ndarray | None:
    """None, if they are to be counted as in a new fit."""
    if not METHODS[saved.facts.method].takes_vectors:
        return None if corpus.order.seed is None else _seeded_vectors(corpus, saved.facts.settings)
    if vectors is None:
        raise InputError(
            "A file without texts lacks the fit's vectors= too. Pass them as load(path, data, vectors=...)."
        )
    return pretrained_table(vectors, corpus.vocabulary)


def _seeded_vectors(corpus: Corpus, settings: dict[str, Any]) -> np.ndarray:
    """Those of socembed 0.1, whose tests used the vectors that training starts from."""
    threshold, rng = settings.get("subsample", 1e-4), np.random.default_rng(settings["seed"])
    _, pmi = count_and_factorize(corpus.stream, None, threshold, settings["window"], settings["dim"], rng, Progress())
    return pmi.contexts


def _check_against_stored(tests: DriftTests, stored: StoredTests) -> None:
    """The counts by cell must be equal, and the first words must test as they did."""
    counts = (tests.usage if stored.usage.pools is None else tests.usage.shareable()).counts
    _require((counts != stored.usage.counts).nnz == 0, "its texts differ")
    for term, now in first_statistics(tests).items():
        then = stored.encoding.by_windows[term] if stored.encoding else stored.drift[term]["statistic"][: len(now)]
        same = np.allclose(now, then, rtol=0.01, atol=0.01, equal_nan=True)
        _require(same, "it gives other tests than those saved, so its texts, clusters or vectors differ")
