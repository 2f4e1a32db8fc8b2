"""Write a model to a file, and read it back. docs/files.md describes the format.

What an earlier release would misread needs a new version, and a step in `migration`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.archive import (
    damage_reported,
    is_archive,
    manifest_at,
    read_archive,
    write_archive,
)
from socembed._compute.files import check_writable
from socembed.contexts.encoded import EncodedContexts, encoded_contexts
from socembed.contexts.encoding import Store, use_ranges
from socembed.contexts.windows import Windows
from socembed.design.cells import Design
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping
from socembed.design.columns import Missing
from socembed.design.documents import Documents
from socembed.design.factors import Categorical, Numeric
from socembed.design.table import Doubt, InputTable
from socembed.design.usage import Usage
from socembed.drift.design_effects import DesignEffect
from socembed.drift.word_tests import DriftTests, StoredEncoding, StoredTests
from socembed.errors import FileError, FormatError, InputError, UnknownNameError
from socembed.formula.terms import Atom, Formula, Term, parse_atom
from socembed.inference.clusters import as_saved
from socembed.models.diagnostics import Diagnostics
from socembed.models.embedding import Deviations, Embedding, GaussianPosterior, LinearPosterior, Posterior
from socembed.report.facts import FitFacts, Notes, TermClusters, TextFacts
from socembed.senses.inventory import CodedSenses, Guesses
from socembed.senses.sheets import Coding
from socembed.storage.migration import RULES, migrated
from socembed.storage.without_texts import TEXTS_LEFT_OUT, for_pairs, warn_of_ids_kept, without_names, without_texts
from socembed.text.corpus import Corpus, Order
from socembed.text.spellings import Respellings
from socembed.text.stream import TokenStream
from socembed.text.vocabulary import Vocabulary

FORMAT_VERSION = 7
_KIND = "socembed model"
_LINEAR = ["words", "contexts", "rotations"]
_GAUSSIAN = ["word_input", "covariate_input", "word_sd", "context_mean", "context_sd"]
_DESIGN_EFFECT = ["axes", "rest", "df"]

Packed = dict[str, Any]  # a tree of what an archive can hold
Tests = DriftTests | StoredTests


def check_model_path(path: Any, overwrite: bool) -> None:
    """Raise a `FileError` unless a model may be saved at `path`."""
    check_writable(path, overwrite=overwrite or is_archive(path, _KIND))


def write_model(
    path: Any,
    facts: FitFacts,
    embedding: Embedding,
    tests: Tests,
    senses: dict[str, CodedSenses],
    with_texts: bool,
    columns: Any,
    overwrite: bool,
) -> None:
    """If the names of `columns` are None, the file has those of the file that the model came from."""
    has_texts = with_texts and isinstance(tests, DriftTests)
    is_loaded = isinstance(tests, StoredTests) or tests.documents.corpus.at_hand is None
    if is_loaded and not has_texts and not overwrite and manifest_at(path).get("texts"):  # they may be the only copy
        raise FileError(
            f"{str(path)!r} holds texts, and saving this model there would take them out. To keep them, pass "
            "corpus=True or name another file; to take them out, pass overwrite=True."
        )
    columns = tests.table.saved_columns if columns is None else columns
    named = _pack_columns(tests.table, columns, embedding.design.formula.text_column)
    order = tests.order if isinstance(tests, StoredTests) else tests.documents.corpus.order
    rare_words = with_texts or isinstance(tests, StoredTests)
    if not with_texts or (facts.text and not has_texts):
        tests = without_texts(tests, embedding) if isinstance(tests, DriftTests) else tests
        warn_of_ids_kept(facts, embedding.design, tests.table.frame)
        facts = without_names(facts, embedding.design, embedding.diagnostics.problem)
        named["doubts"] = []  # they quote cells and files, and load(data=) finds them again
    content = {
        "facts": _pack_facts(facts),
        "order": _attributes(order, ["documents", "seed"]),
        "vocabulary": _pack_vocabulary(embedding.vocabulary, rare_words),
        "contexts": embedding.own_contexts and _pack_vocabulary(embedding.own_contexts, rare_words=True),
        "design": _pack_design(embedding.design),
        "columns": named,
        "posterior": _pack_posterior(embedding.posterior),
        "diagnostics": vars(embedding.diagnostics),
        "transform": embedding.transform,
        "kept": _pack_stored(tests) if isinstance(tests, StoredTests) and facts.text else None,
        "texts": _pack_texts(tests) if isinstance(tests, DriftTests) else None,
        "senses": {word: _pack_senses(coded, with_texts) for word, coded in senses.items()},
    }
    write_archive(path, _KIND, FORMAT_VERSION, content, overwrite)


def read_model(path: Any) -> tuple[FitFacts, Embedding, Tests, dict[str, CodedSenses]]:
    content = read_archive(path, _KIND, FORMAT_VERSION)
    with damage_reported(path):
        try:
            content = migrated(content)
            design = _unpack_design(content["design"])
        except (InputError, UnknownNameError) as error:
            raise FormatError(f"The saved formula is refused. {error}") from error
        facts = _unpack_facts(content["facts"])
        embedding = Embedding(
            vocabulary=_unpack_vocabulary(content["vocabulary"]),
            design=design,
            posterior=_unpack_posterior(content["posterior"]),
            diagnostics=Diagnostics(**content["diagnostics"]),
            own_contexts=content["contexts"] and _unpack_vocabulary(content["contexts"]),
            transform=content["transform"],
        )
        if facts.text is None:
            return facts, embedding, for_pairs(embedding), {}
        table = _unpack_columns(content["columns"], design.frame, facts.notes.reading)
        order = Order(**content["order"])
        _require(np.array_equal(np.sort(order.documents), np.arange(facts.nobs)), "order and documents")
        senses = {word: _unpack_senses(packed) for word, packed in content["senses"].items()}
        if content["texts"]:
            return facts, embedding, _unpack_texts(content["texts"], facts, embedding, table, order), senses
        return facts, embedding, _unpack_stored(content["kept"], embedding, table, order), senses


def _attributes(value: Any, names: list[str]) -> Packed:
    return {name: getattr(value, name) for name in names}


def _require(holds: Any, parts: str) -> None:
    """Compiled loops trust the numbers that they are given, so a file's are checked first."""
    if not holds:
        raise ValueError(f"its {parts} do not match")


def _pack_facts(facts: FitFacts) -> Packed:
    if facts.text is None:
        return vars(facts)
    missing = {why: [why.name, why.is_call, why.is_zero] for why in facts.text.dropped if isinstance(why, Missing)}
    return vars(facts) | {"text": vars(facts.text), "missing": missing}


def _unpack_facts(packed: Packed) -> FitFacts:
    if text := packed["text"]:
        missing = {reason: Missing.of(*fields) for reason, fields in packed.pop("missing").items()}
        text["dropped"] = {missing.get(reason, reason): count for reason, count in text["dropped"].items()}
        text["chosen"] = text["chosen"] and {term: TermClusters(*fields) for term, fields in text["chosen"].items()}
        packed["text"] = TextFacts(**text)
    packed["notes"] = Notes(*packed["notes"])
    return FitFacts(**packed)


def _pack_vocabulary(vocabulary: Vocabulary, rare_words: bool) -> Packed:
    """Without `rare_words`, only the modelled words are kept."""
    kept = slice(None if rare_words else vocabulary.size)
    parts = {part for word in vocabulary.types[kept] for part in str(word).split(" ")}
    return _attributes(vocabulary, ["size", "min_count", "normalized"]) | {
        "rules": vocabulary.rules.name,
        "adapted": _attributes(vocabulary.rules, ["letters", "segments"]),
        "types": vocabulary.types[kept],
        "type_counts": vocabulary.type_counts[kept],
        "stopwords": sorted(vocabulary.stopwords),
        "names": sorted(vocabulary.names & parts),
        "complete": vocabulary.complete and rare_words,
    }


def _unpack_vocabulary(packed: Packed) -> Vocabulary:
    _require(packed["rules"] in RULES, "tokeniser and the known ones")
    packed["rules"] = RULES[packed["rules"]]._replace(**packed.pop("adapted"))
    return Vocabulary(stopwords=frozenset(packed.pop("stopwords")), names=frozenset(packed.pop("names")), **packed)


def _pack_design(design: Design) -> Packed:
    """The covariates, each atom with its coding of them, and each term as the labels of its atoms."""
    factors = []
    for atom, factor in design.factors.items():
        factors.append(vars(factor) | {"atom": _attributes(atom, ["label", "coded_as", "columns", "is_column"])})
    terms = [[atom.label for atom in term.atoms] for term in design.terms]
    formula = _attributes(design.formula, ["source", "text_column"]) | {"terms": terms}
    return {"formula": formula, "covariates": design.frame, "factors": factors}


def _unpack_design(packed: Packed) -> Design:
    """A call is parsed, which lets only the known functions through, but nothing is evaluated."""
    factors = {}
    for fields in packed["factors"]:
        saved = fields["atom"]
        if saved["is_column"]:
            atom = Atom.of_column(saved["label"], *saved["columns"])
        else:
            atom = parse_atom(saved["label"], fields["seen"], saved["coded_as"])
        factors[atom] = (Categorical if "levels" in fields else Numeric)(**fields | {"atom": atom})
    atoms = {atom.label: atom for atom in factors}
    terms = tuple(Term(tuple(atoms[label] for label in labels)) for labels in packed["formula"]["terms"])
    return Design(Formula(**packed["formula"] | {"terms": terms}), packed["covariates"], factors)


def _pack_posterior(posterior: Posterior) -> Packed:
    if isinstance(posterior, LinearPosterior):
        return {"kind": "linear", **_attributes(posterior, _LINEAR)}
    deviations = None if posterior.deviations is None else _attributes(posterior.deviations, ["mean", "sd"])
    return {"kind": "gaussian", **_attributes(posterior, _GAUSSIAN), "deviations": deviations}


def _unpack_posterior(packed: Packed) -> Posterior:
    if packed.pop("kind") == "linear":
        return LinearPosterior(**packed)
    deviations = packed.pop("deviations")
    return GaussianPosterior(**packed, deviations=deviations and Deviations(**deviations))


def _pack_columns(table: InputTable, columns: Sequence[Hashable], text_column: str) -> Packed:
    columns = list(dict.fromkeys(map(table.own_name, columns)))
    if text_column in columns:
        raise InputError("columns= cannot name the texts, which are saved as tokens. Give them back with load(data=).")
    for name in columns:
        table.check_has(name, "columns=")
    doubts = [doubt for doubt in table.doubts if doubt.column in columns]
    return {"values": dict(table.whole(columns).items()), "doubts": doubts, "from_file": table.from_file}


def _unpack_columns(packed: Packed, covariates: pd.DataFrame, notes: list[str]) -> InputTable:
    plain = {name: values.tolist() if values.dtype == object else values for name, values in covariates.items()}
    frame = pd.DataFrame(plain | packed["values"], covariates.index)
    doubts = [Doubt(*fields) for fields in packed["doubts"]]
    names = tuple(packed["values"])
    return InputTable(frame, notes, doubts, from_file=packed["from_file"], partial=True, saved_columns=names)


def _pack_texts(tests: DriftTests) -> Packed:
    documents = tests.documents
    corpus = documents.corpus
    # Columns of few values, such as a diagnosis, would be given away by their codes. They are no clusters anyway.
    too_few = [clusters.too_few.column for clusters in (documents.chosen or {}).values() if clusters.too_few]
    groupings = [each for each in documents.groupings if each.size >= MIN_CLUSTERS or each.column in too_few]
    store = tests.contexts.store if isinstance(tests.contexts, EncodedContexts) else None
    return _attributes(corpus.tokens, ["ids", "starts", "pads"]) | {
        "keep_places": corpus.keep_places,
        "checksums": corpus.checksums if corpus.at_hand is None else corpus.at_hand.checksums(),
        "misspellings": corpus.respellings.misspelled,
        "spellings": list(corpus.respellings[1:]),
        "row_labels": documents.table.frame.index.to_flat_index(),
        "clusters": np.array([way.codes for way in documents.named_clusters.named]),
        "groupings": [[each.column, each.codes, each.years, each.n_unknown] for each in groupings],
        "weights": None if documents.weighted_by is None else documents.weights,
        "copies": documents.copies,
        "repeated": np.packbits(documents.repeated),
        "neutral_contexts": tests.windows.context_vectors,
        "encoded": None if store is None else _attributes(store, ["keys", "vectors", "from_texts"]),
    }


def _unpack_texts(packed: Packed, facts: FitFacts, embedding: Embedding, table: InputTable, order: Order) -> DriftTests:
    assert facts.text is not None
    tokens = _unpack_tokens(packed, embedding.vocabulary, facts.nobs)
    corpus = Corpus(embedding.vocabulary, tokens, order, packed["keep_places"], checksums=packed["checksums"])
    corpus = replace(corpus, respellings=Respellings(packed["misspellings"], *packed["spellings"]))
    repeated = np.unpackbits(packed["repeated"])[: len(tokens.ids)].astype(bool)
    _require(len(repeated) in (0, len(tokens.ids)), "passages and tokens")
    windows = Windows(corpus, packed["neutral_contexts"], facts.sizes["window"], repeated)
    _require(len(windows.context_vectors) == corpus.stream.n_words and windows.window >= 1, "windows and words")
    named = [Grouping(*way) for way in zip(facts.text.cluster_columns or [None], packed["clusters"], strict=True)]
    groupings = [Grouping(*fields) for fields in packed["groupings"]]
    weights = np.ones(facts.nobs) if packed["weights"] is None else packed["weights"]
    per_document = [packed["copies"], weights, *(each.codes for each in named + groupings)]
    _require(all(codes is None or codes.shape == (facts.nobs,) for codes in per_document), "clusters and documents")
    documents = Documents(
        corpus=corpus,
        design=embedding.design,
        clusters=Clusters(tuple(named)),
        copies=packed["copies"],
        repeated=repeated,
        table=replace(table, frame=table.frame.set_axis(packed["row_labels"])),
        groupings=groupings,
        notes=facts.notes.documents,
        dropped=facts.text.dropped,
        weights=weights,
        weighted_by=facts.settings.get("weights"),
    )
    contexts = encoded_contexts(facts.settings.get("encoder"), corpus) or windows
    if isinstance(contexts, EncodedContexts):
        contexts.store = _unpack_store(len(tokens.ids), **packed["encoded"])
    return DriftTests(as_saved(documents, facts.text.chosen), contexts, windows)


def _unpack_tokens(packed: Packed, vocabulary: Vocabulary, n_documents: int) -> TokenStream:
    ids, starts, pads = packed["ids"], packed["starts"], packed["pads"]
    tokens = TokenStream(ids, starts, len(vocabulary.types), pads)
    _require(len(pads) in (0, len(ids)) and pads.dtype == np.int64 and _rises(pads), "padding and tokens")
    _require(len(starts) == n_documents + 1 and starts[0] == 0 and _rises(starts), "starts and documents")
    _require(starts[-1] == len(ids) and ids.max() < tokens.n_words, "documents and tokens")
    _require(np.array_equal(tokens.counts, vocabulary.type_counts), "tokens and words")
    return tokens


def _rises(positions: np.ndarray) -> bool:
    return bool((positions[:1] >= 0).all() and (positions[1:] >= positions[:-1]).all())


def _unpack_store(n_tokens: int, keys: np.ndarray, vectors: np.ndarray, from_texts: bool) -> Store:
    _require(((use_ranges(keys) >= 0) & (use_ranges(keys) <= n_tokens)).all(), "encoded uses and tokens")
    _require(vectors.ndim == 2 and len(vectors) == len(np.unique(keys)) and np.isfinite(vectors).all(), "encodings")
    store = Store(bool(from_texts))
    store.add(keys, vectors)
    return store


def _pack_senses(coded: CodedSenses, with_names: bool) -> Packed:
    """The coders are known by the names of their files, which only a model with texts may keep."""
    numbered = [f"coder_{place + 1}" for place in range(len(coded.coding.coders))]
    return asdict(coded if with_names else replace(coded, coding=replace(coded.coding, coders=numbered)))


def _unpack_senses(packed: Packed) -> CodedSenses:
    packed["coding"] = Coding(**packed["coding"])
    packed["guesses"] = packed["guesses"] and Guesses(**packed["guesses"])
    return CodedSenses(**packed)


def _pack_stored(tests: StoredTests) -> Packed:
    usage = tests.usage.shareable()
    return {
        "uses": {"counts": usage.counts.data, "cells": usage.counts.indices, "starts": usage.counts.indptr},
        "pools": usage.pools,
        "digest": tests.digest,
        "drift": tests.drift,
        "spreads": {name: np.array([getattr(one, name) for one in tests.design_effects]) for name in _DESIGN_EFFECT},
        "encoding": tests.encoding and _attributes(tests.encoding, ["forms", "by_windows"]),
        "whole_texts": tests.whole_texts,
        "spellings": list(tests.respellings[1:]),
    }


def _unpack_stored(packed: Packed, embedding: Embedding, table: InputTable, order: Order) -> StoredTests:
    shape = (embedding.vocabulary.size, len(embedding.design.cells.sizes))
    uses = sparse.csr_array(tuple(packed["uses"][name] for name in ("counts", "cells", "starts")), shape)
    uses.check_format()
    usage = Usage(embedding.design, uses, None, packed["pools"])
    drift = {term.label: packed["drift"][term.label] for term in embedding.design.terms}
    if encoding := packed["encoding"] and StoredEncoding(**packed["encoding"]):
        for label, rows in drift.items():
            _require(len(rows) == len(encoding.forms) and label in encoding.by_windows, "tests and words")
    effects = list(map(DesignEffect, *(packed["spreads"][name] for name in _DESIGN_EFFECT)))
    respellings = Respellings(Respellings().misspelled, *packed["spellings"])
    known = (drift, effects, order, packed["digest"], encoding, packed["whole_texts"], respellings)
    return StoredTests(TEXTS_LEFT_OUT, embedding.vocabulary, table, usage, *known)
