"""Give a loaded model its original texts and columns back, if they are the ones that it was fitted to."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.design.clusters import Grouping, group_by
from socembed.design.columns import (
    Missing,
    one_spelling,
    plain_covariate,
    required_columns,
    undefined_rows,
    usable_rows,
)
from socembed.design.documents import Documents, repeats_in, with_one_spelling
from socembed.design.table import InputTable
from socembed.design.weights import sampling_weights, weight_columns, without_zero_weights
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, SocembedWarning, as_list
from socembed.fitting.training import Parts, build_tests
from socembed.formula.terms import check_column, names_in, parse_formula
from socembed.inference.clusters import as_saved, with_groupings
from socembed.models.registry import METHODS
from socembed.read.sources import as_table
from socembed.read.word_vectors import GivenVectors
from socembed.report.facts import TextFacts
from socembed.storage.without_texts import digest_of, first_statistics
from socembed.text.corpus import Corpus, TextOptions, build_corpus
from socembed.text.count_vectors import count_and_factorize
from socembed.text.originals import Originals
from socembed.text.spellings import find_respellings


def restore(saved: Parts, data: Any, tokenizer: Any, vectors: Any) -> Parts:
    """The model with the texts and columns of `data`. `tokenizer` and `vectors` are the fit's, which no file holds."""
    if (text := saved.facts.text) is None:
        raise InputError("data= gives texts back to a model, and this one was fitted to word pairs. Leave it out.")
    design = saved.embedding.design
    table = as_table(data, text.formula, saved.embedding.vocabulary.rules)
    with warnings.catch_warnings(action="ignore", category=SocembedWarning):  # they were given when it was fitted
        table = _usable_rows(table, saved, text)
        corpus, used = _same_corpus(table.texts(design.formula.text_column), saved, text, tokenizer)
        table = table.rows(used)
        named = _named_clusters(table, text) if isinstance(saved.tests, StoredTests) else []
        table = table.without(design.formula.text_column)
        for name, values in table.whole(design.formula.columns).items():
            _require(_same_covariate(values, design.frame[name]), f"its column {name!r} differs")
        merged = [name for name in design.formula.columns if table.frame[name].nunique() > design.frame[name].nunique()]
        table = with_one_spelling(table, merged)
        in_file = saved.tests.table
        lacking = {name: values.array for name, values in in_file.frame.items() if name not in table.frame}
        frame = pd.concat([table.frame, pd.DataFrame(lacking, table.frame.index)], axis=1)
        table = replace(table, frame=frame, notes=in_file.notes, saved_columns=in_file.saved_columns)
        given = None if vectors is None else GivenVectors.of(vectors, corpus.vocabulary)
        if isinstance(saved.tests, DriftTests):
            tests = _with_tokens(saved.tests, corpus, table, saved.facts.settings, given)
        else:
            tests = _without_tokens(saved, corpus, table, named, given)
    return Parts(saved.facts, replace(saved.embedding, vocabulary=corpus.vocabulary), tests)


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise InputError(
            f"data= is not the corpus that this model was fitted to: {otherwise}. Give the same rows in the same "
            "order, or use fit() on the new data."
        )


def _usable_rows(table: InputTable, saved: Parts, text: TextFacts) -> InputTable:
    """The rows that have all values, also of the columns and calls that an update has taken out of the formula."""
    design = saved.embedding.design
    missing = [reason for reason in text.dropped if isinstance(reason, Missing) and not reason.is_zero]
    zeros = [reason.name for reason in text.dropped if isinstance(reason, Missing) and reason.is_zero]
    weights = [*zeros, *weight_columns(saved.facts.settings.get("weights"))]
    former = [reason.name for reason in missing if not reason.is_call]
    calls = " + ".join([design.formula.written([]), *(reason.name for reason in missing if reason.is_call)])
    needed = design.formula.columns + text.cluster_columns
    table = table.spelled_as([*names_in(calls), *needed, *former, *weights])
    for name in [design.formula.text_column, *needed, *weights]:
        check_column(table.frame, name, "The model given data=")
    table = without_zero_weights(table, zeros[0] if zeros else None)[0]
    former = [name for name in table.frame if str(name) in map(str, former) and name != design.formula.text_column]
    table = table.using(needed + former)
    needed = required_columns(design.formula) + text.cluster_columns + former
    table = table.rows(usable_rows(table.frame, design.formula.text_column, needed, "drop")[0])
    if len(table.frame) <= _most_rows(saved, text):
        return table
    formula = parse_formula(calls, table.frame)
    undefined = undefined_rows(formula, table.whole(formula.columns), copy.deepcopy(design.states))
    return table.rows(~np.any([np.zeros(len(table.frame), bool), *undefined.values()], axis=0))


def _most_rows(saved: Parts, text: TextFacts) -> int:
    """The number of rows that lacked no value. It counts those whose texts proved to have no word."""
    return saved.facts.nobs + sum(count for reason, count in text.dropped.items() if not isinstance(reason, Missing))


def _same_corpus(texts: Originals, saved: Parts, text: TextFacts, tokenizer: Any) -> tuple[Corpus, np.ndarray]:
    """The corpus with its originals, and which of the texts it has. Checksums spare the tokeniser, where they match."""
    n_rows = saved.facts.nobs
    _require(n_rows <= len(texts) <= _most_rows(saved, text), f"it has {len(texts):,} usable rows, not {n_rows:,}")
    settings = saved.facts.settings
    vocabulary = saved.embedding.vocabulary
    kept = saved.tests.documents.corpus if isinstance(saved.tests, DriftTests) else None
    if kept is not None and kept.checksums is not None:
        checksums = texts.checksums()
        used = np.isin(checksums, kept.checksums)
        if np.array_equal(checksums[used], kept.checksums):
            repair = settings["repair"] and vocabulary.normalized
            return replace(
                kept, at_hand=replace(texts, column=texts.column[used], repaired=repair, rules=vocabulary.rules)
            ), used
    if settings["tokenizer"] in ("social", "icu"):
        tokenizer = settings["tokenizer"]
    if settings["tokenizer"] is not None and tokenizer is None:
        raise InputError(
            "To check that data= is this model's corpus, its texts must be tokenised again, and a file holds no "
            f"function. Pass the fit's own, {settings['tokenizer']}, as load(path, data, tokenizer=...)."
        )
    as_fitted = {name: settings[name] for name in ("stopwords", "phrases", "min_count", "max_vocab", "repair")}
    keep_places = METHODS[saved.facts.method].takes_vectors
    corpus, used = build_corpus(texts, TextOptions(tokenizer, **as_fitted), Progress(), keep_places, vocabulary.rules)
    _require(used.sum() == n_rows and len(corpus.tokens.ids) == text.n_tokens, "its texts differ")
    _require(corpus.vocabulary.types[: len(vocabulary.types)] == vocabulary.types, "its texts differ")
    if kept is not None:
        for name in ("ids", "starts", "pads"):
            _require(np.array_equal(getattr(corpus.tokens, name), getattr(kept.tokens, name)), "its texts differ")
    return corpus, used


def _same_covariate(values: pd.Series, saved: pd.Series) -> bool:
    """A model may have the values as they are or in one spelling, and times as they were written or in UTC."""
    readings = [plain_covariate(values), plain_covariate(one_spelling(values))]
    if saved.dtype.kind == readings[0].dtype.kind == "M":
        readings.append(plain_covariate(pd.to_datetime(values, utc=True)))
    return any(one.isna().equals(saved.isna()) and one.dropna().tolist() == saved.dropna().tolist() for one in readings)


def _groupings(table: InputTable, column: Any) -> list[Grouping]:
    """A model may have a cluster column with its spellings merged, or apart."""
    return [Grouping.of(column, table.frame[column]), Grouping(column, pd.factorize(table.frame[column])[0])]


def _named_clusters(table: InputTable, text: TextFacts) -> list[Grouping]:
    named = []
    for column, size in zip(text.cluster_columns, as_list(text.n_clusters), strict=False):
        alike = [grouping for grouping in _groupings(table, column) if grouping.size == size]
        _require(alike, "its clusters differ")
        named.append(alike[0])
    return named


def _with_tokens(
    old: DriftTests, corpus: Corpus, table: InputTable, settings: dict[str, Any], given: GivenVectors | None
) -> DriftTests:
    """The file has all that the tests need, and the data add the texts as they were written, and the columns."""
    then = old.documents
    _require(np.allclose(sampling_weights(table, then.weighted_by), then.weights), "its weights differ")
    for way in (way for clusters in (then.clusters, *(then.chosen or {}).values()) for way in clusters.named):
        if way.column in table.frame:
            readings = [pd.factorize(grouping.codes)[0].tolist() for grouping in _groupings(table, way.column)]
            _require(pd.factorize(way.codes)[0].tolist() in readings, f"its column {way.column!r} differs")
    corpus = replace(corpus, order=then.corpus.order, respellings=then.corpus.respellings)
    documents = with_groupings(replace(then, corpus=corpus, table=table), then.groupings)
    encoded = None
    if isinstance(old.contexts, EncodedContexts):
        encoded = EncodedContexts(old.contexts.encoder, corpus, old.contexts.store)
    return build_tests(documents, old.windows.context_vectors, settings, encoded, given)


def _without_tokens(
    saved: Parts, corpus: Corpus, table: InputTable, named: list[Grouping], given: GivenVectors | None
) -> DriftTests:
    """All that the tests need is made again, as the fit made it."""
    stored = saved.tests
    text = saved.facts.text
    settings = saved.facts.settings
    assert isinstance(stored, StoredTests)
    assert text is not None
    corpus = replace(corpus, order=stored.order)
    if stored.order.seed is None and settings["repair"]:  # the split ones are saved, as they depend on the columns
        misspelled = find_respellings(corpus.tokens, corpus.vocabulary, pd.DataFrame()).misspelled
        corpus = replace(corpus, respellings=stored.respellings._replace(misspelled=misspelled))
    clusters = group_by(table.frame, text.cluster_columns, known=named)
    repeats = repeats_in(corpus, settings["duplicates"])
    weights = (sampling_weights(table, settings.get("weights")), settings.get("weights"))
    documents = Documents(corpus, saved.embedding.design, clusters, table, *repeats, text.dropped, *weights)
    documents = with_groupings(documents)
    try:
        documents = as_saved(documents, text.chosen)
    except KeyError as error:
        _require(False, "it lacks the {1:,} clusters of {0!r}".format(*error.args[0]))
    _require(stored.digest in (None, digest_of(documents)), "its texts, clusters or weights differ")
    tests = build_tests(documents, _context_vectors(corpus, saved, given), settings, look_up=given)
    if stored.digest is None or given is not None:
        _check_against_stored(tests, stored)
    return tests


def _context_vectors(corpus: Corpus, saved: Parts, given: GivenVectors | None) -> np.ndarray | None:
    """None, if they are to be counted as in a new fit. A test with a seed uses those that training starts from."""
    if METHODS[saved.facts.method].takes_vectors:
        if given is None:
            raise InputError("A file without texts lacks the fit's vectors= too. Pass load(path, data, vectors=...).")
        return given.of_corpus()
    if corpus.order.seed is None:
        return None
    subsample, window, dim = [saved.facts.settings[name] for name in ("subsample", "window", "dim")]
    rng = np.random.default_rng(corpus.order.seed)
    return count_and_factorize(corpus.stream, None, subsample, window, dim, rng, Progress())[1].contexts


def _check_against_stored(tests: DriftTests, stored: StoredTests) -> None:
    """The counts by cell must be equal, and the first words must test as they did."""
    counts = (tests.usage if stored.usage.pools is None else tests.usage.shareable()).counts
    _require((counts != stored.usage.counts).nnz == 0, "its texts differ")
    for term, now in first_statistics(tests).items():
        then = stored.encoding.by_windows[term] if stored.encoding else stored.drift[term]["statistic"][: len(now)]
        same = np.allclose(now, then, rtol=0.01, atol=0.01, equal_nan=True)
        _require(same, "it gives other tests than those saved, so its texts, clusters or vectors differ")
