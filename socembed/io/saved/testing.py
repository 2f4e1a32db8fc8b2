"""The test's side of a saved model: the tokens, or the tables that stand in for them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from socembed.contexts.registry import build_contexts
from socembed.contexts.windows import Windows
from socembed.design.clusters import Clusters, Grouping
from socembed.design.documents import Documents
from socembed.design.table import Table
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.explanation import STORY_COLUMNS
from socembed.drift.findings import with_stories
from socembed.drift.table import READING_COLUMNS, TEST_COLUMNS, ask, robust_tables
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.io.saved.parts import unpack_tokens
from socembed.io.saved.values import pack_frame, pack_label, pack_values, unpack_frame, unpack_label, unpack_values
from socembed.models.embedding import Embedding
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.report.facts import FitFacts
from socembed.runtime.kernels import thread_map
from socembed.runtime.progress import Progress
from socembed.text.corpus import Corpus
from socembed.text.targets import word_targets

_SUMMARY_WORDS = 2000
_LEFT_OUT = "this model was saved with corpus=False. Give them back with load(path, data=...), or fit again."
# For a file that was saved before the table had these columns.
_NOT_STORED = dict.fromkeys([*READING_COLUMNS, "length"], np.nan) | dict.fromkeys(["phrase", *STORY_COLUMNS], "")


def pack_texts(tests: DriftTests) -> dict[str, Any]:
    documents, corpus = tests.documents, tests.documents.corpus
    codes = [way.codes for way in documents.clusters.named]
    return {
        "ids": corpus.tokens.ids,
        "starts": corpus.tokens.starts,
        "pads": corpus.tokens.pads if len(corpus.tokens.pads) else None,
        "keep_places": corpus.keep_places,
        "checksums": corpus.checksums if corpus.at_hand is None else corpus.at_hand.checksums(),
        "row_labels": pack_values(documents.table.frame.index.to_flat_index()),
        "clusters": codes[0] if len(codes) == 1 else np.array(codes),
        "copies": documents.copies if documents.has_copies else None,
        "groupings": {name: [pack_label(g.column), g.codes] for name, g in documents.likely_clusters.items()},
        "neutral_contexts": tests.windows.context_vectors,
    }


def unpack_texts(packed: dict[str, Any], facts: FitFacts, embedding: Embedding, table: Table) -> DriftTests:
    assert facts.text is not None
    vocabulary, n_documents = embedding.vocabulary, len(table.frame)
    tokens = unpack_tokens(packed, vocabulary, n_documents)
    corpus = Corpus(vocabulary, tokens, packed["keep_places"], checksums=packed.get("checksums"))
    windows = Windows(corpus.stream, packed["neutral_contexts"], facts.sizes["window"])
    columns, codes = facts.text.cluster_columns or [None], np.atleast_2d(packed["clusters"])
    copies = packed.get("copies")
    if copies is None and facts.settings.get("duplicates") == "once":
        copies = np.arange(n_documents)
    sizes_match = len(windows.context_vectors) == corpus.stream.n_words and codes.shape == (len(columns), n_documents)
    if not sizes_match or windows.window < 1 or (copies is not None and copies.shape != (n_documents,)):
        raise ValueError("its parts do not match")
    documents = Documents(
        corpus=corpus,
        design=embedding.design,
        clusters=Clusters(tuple(map(Grouping, columns, codes))),
        copies=copies,
        table=replace(table, frame=table.frame.set_axis(unpack_values(packed["row_labels"]))),
        likely_clusters={name: Grouping(unpack_label(by), codes) for name, (by, codes) in packed["groupings"].items()},
        notes=facts.notes.documents,
        dropped=facts.text.dropped,
    )
    contexts = build_contexts(facts.settings.get("encoder"), corpus, windows)
    return DriftTests(documents, contexts, windows, facts.sizes["seed"])


def without_texts(tests: DriftTests, embedding: Embedding) -> StoredTests:
    """What the default summary and the similarities need from the texts."""
    vocabulary, spreads = embedding.vocabulary, []
    if isinstance(embedding.posterior, GaussianPosterior):
        space = ContextSpace(embedding.posterior.context_mean.astype(float), vocabulary.counts)
        with threadpool_limits(1, user_api="blas"):
            spreads = list(thread_map(partial(tests.spread, space), range(vocabulary.size)))
    return StoredTests(_LEFT_OUT, vocabulary, tests.table, tests.usage, _tables(tests, embedding), spreads, tests.seed)


def _tables(tests: DriftTests, embedding: Embedding) -> dict[str, pd.DataFrame]:
    """By term, all that `drift` and `summary` use of the most frequent words."""
    targets = word_targets(embedding.vocabulary, range(embedding.vocabulary.size)[:_SUMMARY_WORDS])
    question = ask(embedding.design, None)
    if not question.terms:
        return {}
    counts = tests.counts(targets, np.ones(len(embedding.design.cells.sizes), bool))
    tables = {}
    for term, table in zip(question.terms, robust_tables(tests, targets, question, Progress()), strict=True):
        unadjusted = {"p_adjusted": table["p_value"], "significant": table["p_value"] <= 0.05}
        table = table.assign(word=[target.name for target in targets], term=term.label, **counts, **unadjusted)
        tables[term.label] = with_stories(table, tests, targets, [term], table["significant"])
    return tables


def for_pairs(embedding: Embedding, seed: int) -> StoredTests:
    usage = Usage(embedding.design, sparse.csr_array(embedding.vocabulary.counts[:, None]))
    why = "this model was fitted to word pairs. Use fit() on the texts."
    return StoredTests(why, embedding.vocabulary, Table(pd.DataFrame()), usage, {}, [], seed)


def pack_stored(tests: StoredTests) -> dict[str, Any]:
    uses = tests.usage.counts
    drift = pd.concat(tests.drift.values(), ignore_index=True) if tests.drift else pd.DataFrame()
    first = [column for column in TEST_COLUMNS if column in drift]  # all that version 1 knows of
    return {
        "uses": {"counts": uses.data, "cells": uses.indices, "starts": uses.indptr},
        "drift": pack_frame(drift[first]),
        "drift_reading": pack_frame(drift.drop(columns=first)),
        "spreads": {name: np.array([getattr(s, name) for s in tests.spreads]) for name in ("axes", "rest", "df")},
    }


def unpack_stored(packed: dict[str, Any], facts: FitFacts, embedding: Embedding, table: Table) -> StoredTests:
    shape = (embedding.vocabulary.size, len(embedding.design.cells.sizes))
    uses = sparse.csr_array(tuple(packed["uses"][name] for name in ("counts", "cells", "starts")), shape)
    uses.check_format()
    drift = unpack_frame(packed["drift"])
    reading = unpack_frame(packed["drift_reading"]).items() if "drift_reading" in packed else _NOT_STORED.items()
    by_term = _by_term(drift.assign(**dict(reading)), embedding)
    spreads = list(map(Spread, *(packed["spreads"][name] for name in ("axes", "rest", "df"))))
    usage = Usage(embedding.design, uses)
    return StoredTests(_LEFT_OUT, embedding.vocabulary, table, usage, by_term, spreads, facts.sizes["seed"])


def _by_term(drift: pd.DataFrame, embedding: Embedding) -> dict[str, pd.DataFrame]:
    words = embedding.vocabulary.words[:_SUMMARY_WORDS]
    own = {term.label: drift[drift["term"] == term.label] for term in embedding.design.terms}
    return {label: rows.set_index("word").loc[words].reset_index() for label, rows in own.items()}
