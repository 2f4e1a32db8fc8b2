"""The test's side of a saved model: the tokens, or the tables that stand in for them."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import thread_map
from socembed._compute.large import pieces
from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.registry import build_contexts
from socembed.contexts.store import Store, use_ranges
from socembed.contexts.windows import Windows
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping
from socembed.design.documents import Documents
from socembed.design.table import InputTable
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.explanation import STORY_COLUMNS
from socembed.drift.findings import with_stories
from socembed.drift.table import READING_COLUMNS, TEST_COLUMNS, ask, robust_tables
from socembed.drift.word_tests import DriftTests, StoredEncoding, StoredTests, spelled_forms
from socembed.inference.settled import as_saved
from socembed.models.embedding import Embedding, GaussianPosterior
from socembed.report.facts import FitFacts
from socembed.storage.parts import unpack_tokens
from socembed.storage.values import pack_frame, pack_label, pack_values, unpack_frame, unpack_label, unpack_values
from socembed.text.corpus import Corpus
from socembed.text.order import Order
from socembed.text.targets import Target, word_targets

_SUMMARY_WORDS, _CHECKED_WORDS = 2000, 20
_LEFT_OUT = "this model was saved with corpus=False, the default. Give them back with load(path, data=...), or --data."
# For a file that was saved before the table had these columns.
_NOT_STORED = dict.fromkeys([*READING_COLUMNS, "length"], np.nan) | dict.fromkeys(["phrase", *STORY_COLUMNS], "")


def pack_texts(tests: DriftTests) -> dict[str, Any]:
    documents, corpus = tests.documents, tests.documents.corpus
    codes = [way.codes for way in documents.named_clusters.named]
    # Columns of few values, such as a diagnosis, would be given away by their codes. They are no clusters anyway.
    too_few = [own.too_few.column for own in (documents.chosen or {}).values() if own.too_few]
    groupings = [own for own in documents.groupings if own.size >= MIN_CLUSTERS or own.column in too_few]
    packed = {
        "ids": corpus.tokens.ids,
        "starts": corpus.tokens.starts,
        "pads": corpus.tokens.pads if len(corpus.tokens.pads) else None,
        "keep_places": corpus.keep_places,
        "checksums": corpus.checksums if corpus.at_hand is None else corpus.at_hand.checksums(),
        "row_labels": pack_values(documents.table.frame.index.to_flat_index()),
        "clusters": codes[0] if len(codes) == 1 else np.array(codes),
        "copies": documents.copies if documents.has_copies else None,
        "repeated": np.packbits(documents.repeated),
        "misspellings": corpus.misspellings,
        "groupings": {str(i): [pack_label(g.column), g.codes, g.years] for i, g in enumerate(groupings)},
        "neutral_contexts": tests.windows.context_vectors,
    }
    if isinstance(tests.contexts, EncodedContexts):
        store = tests.contexts.store
        packed["encoded"] = {"keys": store.keys, "vectors": store.vectors, "from_texts": store.from_texts}
    return packed


def _unpack_store(packed: dict[str, Any], corpus: Corpus) -> Store:
    store, keys, vectors = Store(bool(packed["from_texts"])), packed["keys"], packed["vectors"]
    ranges = use_ranges(keys)
    inside = (ranges >= 0).all() and (ranges <= len(corpus.tokens.ids)).all()
    if not inside or vectors.ndim != 2 or len(vectors) != len(np.unique(keys)) or not np.isfinite(vectors).all():
        raise ValueError("its encoded uses do not match its texts")
    store.add(keys, vectors)
    return store


def unpack_texts(
    packed: dict[str, Any], facts: FitFacts, embedding: Embedding, table: InputTable, order: Order
) -> DriftTests:
    assert facts.text is not None
    vocabulary, n_documents = embedding.vocabulary, len(table.frame)
    tokens = unpack_tokens(packed, vocabulary, n_documents)
    corpus = Corpus(vocabulary, tokens, order, packed["keep_places"], checksums=packed.get("checksums"))
    corpus = replace(corpus, misspellings=packed.get("misspellings", corpus.misspellings))
    repeated = np.unpackbits(packed.get("repeated", np.empty(0, np.uint8)))[: len(tokens.ids)].astype(bool)
    windows = Windows(corpus, packed["neutral_contexts"], facts.sizes["window"], repeated)
    groupings = [Grouping(unpack_label(name), *rest) for name, *rest in packed.get("groupings", {}).values()]
    columns, codes = facts.text.cluster_columns or [None], np.atleast_2d(packed["clusters"])
    copies = packed.get("copies")
    if copies is None and facts.settings.get("duplicates") == "once":
        copies = np.arange(n_documents)
    sizes_match = len(windows.context_vectors) == corpus.stream.n_words and codes.shape == (len(columns), n_documents)
    sizes_match = sizes_match and len(repeated) in (0, len(tokens.ids))
    sizes_match = sizes_match and all(own.codes.shape == (n_documents,) for own in groupings)
    if not sizes_match or windows.window < 1 or (copies is not None and copies.shape != (n_documents,)):
        raise ValueError("its parts do not match")
    documents = Documents(
        corpus=corpus,
        design=embedding.design,
        clusters=Clusters(tuple(map(Grouping, columns, codes))),
        copies=copies,
        repeated=repeated,
        table=replace(table, frame=table.frame.set_axis(unpack_values(packed["row_labels"]))),
        groupings=groupings,
        notes=facts.notes.documents,
        dropped=facts.text.dropped,
    )
    documents = as_saved(documents, facts.text.chosen)
    contexts = build_contexts(facts.settings.get("encoder"), corpus, windows)
    if isinstance(contexts, EncodedContexts):
        contexts.store = _unpack_store(packed["encoded"], corpus)
    return DriftTests(documents, contexts, windows)


def without_texts(tests: DriftTests, embedding: Embedding) -> StoredTests:
    """What the default summary and the similarities need from the texts.

    Of an encoder's work it has the tests alone, since a passage could be guessed from its vectors.
    """
    vocabulary, spreads = embedding.vocabulary, []
    if isinstance(embedding.posterior, GaussianPosterior):
        space = ContextSpace(embedding.posterior.context_mean.astype(float), vocabulary.counts)
        with threadpool_limits(1, user_api="blas"):
            spreads = list(thread_map(partial(tests.spread, space), range(vocabulary.size)))
    targets, encoding = word_targets(vocabulary, range(vocabulary.size)[:_SUMMARY_WORDS]), None
    if isinstance(tests.contexts, EncodedContexts):  # such a file knows no rare word and no phrase
        targets = [t for t in tests.encoded_targets() if all(len(f) == 1 and f[0] < vocabulary.size for f in t.forms)]
        targets = [replace(t, name=spelled_forms(t.forms, vocabulary)) for t in targets]  # two may have had one name
        encoding = StoredEncoding([target.forms for target in targets], first_statistics(tests))
    tables = _tables(tests, embedding, targets)
    order, digest = tests.documents.corpus.order, digest_of(tests.documents)
    return StoredTests(_LEFT_OUT, vocabulary, tests.table, tests.usage, tables, spreads, order, digest, encoding)


def digest_of(documents: Documents) -> str:
    """One hash of all tokens and clusters together, from which nothing of a single document can be guessed."""
    tokens, digest = documents.corpus.tokens, hashlib.sha256()
    ways = [way for own in (documents.clusters, *(documents.chosen or {}).values()) for way in own.named]
    for values in (tokens.ids, tokens.starts, tokens.pads, *(pd.factorize(way.codes)[0] for way in ways)):
        for piece in pieces(len(values)):
            digest.update(values[piece].astype("<i8").data)
    return digest.hexdigest()


def first_statistics(tests: DriftTests) -> dict[str, np.ndarray]:
    """By term, the statistics of the most frequent words. The windows stand in for an encoder, which takes long."""
    if isinstance(tests.contexts, EncodedContexts):
        tests = DriftTests(tests.documents, tests.windows, tests.windows)
    vocabulary, question = tests.documents.corpus.vocabulary, ask(tests.documents.design, None)
    results = tests.robust(question, word_targets(vocabulary, range(vocabulary.size)[:_CHECKED_WORDS]))
    return {term.label: np.array([r.statistic for r in own]) for term, own in zip(question.terms, results, strict=True)}


def _tables(tests: DriftTests, embedding: Embedding, targets: list[Target]) -> dict[str, pd.DataFrame]:
    """By term, all that `drift` and `summary` use of the targets."""
    question = ask(embedding.design, None)
    if not question.terms or not targets:
        return {term.label: pd.DataFrame(columns=["term", "kind"]) for term in question.terms}
    everywhere, tables = np.ones(len(embedding.design.cells.sizes), bool), {}
    for term, table in zip(question.terms, robust_tables(tests, targets, question, Progress()), strict=True):
        counts = tests.for_term(term).counts(targets, everywhere)
        unadjusted = {"p_adjusted": table["p_value"], "significant": table["p_value"] <= 0.05}
        table = table.assign(word=[target.name for target in targets], term=term.label, **counts, **unadjusted)
        tables[term.label] = with_stories(table, tests, targets, [term], table["significant"])
    return tables


def for_pairs(embedding: Embedding) -> StoredTests:
    usage = Usage(embedding.design, sparse.csr_array(embedding.vocabulary.counts[:, None]))
    why = "this model was fitted to word pairs. Use fit() on the texts."
    return StoredTests(why, embedding.vocabulary, InputTable(pd.DataFrame()), usage, {}, [], Order(np.arange(0)))


def pack_stored(tests: StoredTests) -> dict[str, Any]:
    usage = tests.usage.shareable()
    drift = pd.concat(tests.drift.values(), ignore_index=True) if tests.drift else pd.DataFrame()
    first = [column for column in TEST_COLUMNS if column in drift]  # all that version 1 knows of
    encoding = tests.encoding and {"forms": tests.encoding.forms, "by_windows": tests.encoding.by_windows}
    return {
        **({"encoding": encoding} if encoding else {}),
        "uses": {"counts": usage.counts.data, "cells": usage.counts.indices, "starts": usage.counts.indptr},
        "pools": usage.pools,
        "digest": tests.digest,
        "drift": pack_frame(drift[first]),
        "drift_reading": pack_frame(drift.drop(columns=first)),
        "spreads": {name: np.array([getattr(s, name) for s in tests.spreads]) for name in ("axes", "rest", "df")},
    }


def unpack_stored(packed: dict[str, Any], embedding: Embedding, table: InputTable, order: Order) -> StoredTests:
    shape = (embedding.vocabulary.size, len(embedding.design.cells.sizes))
    uses = sparse.csr_array(tuple(packed["uses"][name] for name in ("counts", "cells", "starts")), shape)
    uses.check_format()
    drift = unpack_frame(packed["drift"])
    reading = unpack_frame(packed["drift_reading"]).items() if "drift_reading" in packed else _NOT_STORED.items()
    encoding = StoredEncoding(**packed["encoding"]) if "encoding" in packed else None
    by_term = _by_term(drift.assign(**dict(reading)), embedding, encoding)
    spreads = list(map(Spread, *(packed["spreads"][name] for name in ("axes", "rest", "df"))))
    usage, digest = Usage(embedding.design, uses, None, packed.get("pools")), packed.get("digest")
    return StoredTests(_LEFT_OUT, embedding.vocabulary, table, usage, by_term, spreads, order, digest, encoding)


def _by_term(drift: pd.DataFrame, embedding: Embedding, encoding: StoredEncoding | None) -> dict[str, pd.DataFrame]:
    words = embedding.vocabulary.words[:_SUMMARY_WORDS]
    own = {term.label: drift[drift["term"] == term.label] for term in embedding.design.terms}
    if encoding is not None:
        if any(len(rows) != len(encoding.forms) or label not in encoding.by_windows for label, rows in own.items()):
            raise ValueError("its tests do not match its words")
        return {label: rows.reset_index(drop=True) for label, rows in own.items()}
    return {label: rows.set_index("word").loc[words].reset_index() for label, rows in own.items()}
