"""The saved file. docs/files.md describes the format; a change to it needs a new version and a migration."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from socembed.corpus.corpus import Corpus
from socembed.errors import SocembedWarning
from socembed.inference.clustering import Spread
from socembed.inference.drift import DriftTests
from socembed.inference.model import FittedModel, Kept
from socembed.posterior.diagnostics import Diagnostics
from socembed.posterior.gaussian import GaussianPosterior
from socembed.report.summary import FitFacts, TextFacts
from socembed.runtime.archive import damage_reported, read_archive, write_archive
from socembed.runtime.kernels import thread_map
from socembed.storage import parts
from socembed.storage.values import pack_frame, pack_label, pack_values, unpack_frame, unpack_label, unpack_values

_KIND, FORMAT_VERSION = "socembed model", 1
_SUMMARY_WORDS = 2000
_LEFT_OUT = "this model was saved with corpus=False. Load a file that has them, or fit again."


def write_model(path: Any, model: FittedModel, facts: FitFacts, tests: DriftTests, with_texts: bool) -> None:
    corpus, vocabulary, diagnostics = model.corpus, model.corpus.vocabulary, model.diagnostics
    dropping = corpus.held is not None and not with_texts
    tokens, kept = (None, _keep(model, tests)) if dropping else (corpus.held, model.kept)
    if facts.text is not None:
        facts = replace(facts, text=replace(facts.text, cluster=pack_label(model.cluster)))
    content = {
        "facts": asdict(facts),
        "vocabulary": parts.pack_vocabulary(vocabulary, rare_words=not dropping),
        "contexts": None
        if model.context_vocabulary is vocabulary
        else parts.pack_vocabulary(model.context_vocabulary, True),
        "design": parts.pack_design(model.design),
        "posterior": parts.pack_posterior(model.posterior),
        "diagnostics": {**vars(diagnostics), "table": pack_frame(diagnostics.table)},
        "transform": model.transform,
        "why_no_texts": _LEFT_OUT if dropping else corpus.why_absent,
        "kept": kept and _pack_kept(kept),
        "texts": tokens
        and {
            "ids": tokens.ids,
            "starts": tokens.starts,
            "keep_places": corpus.keep_places,
            "row_labels": pack_values(model.row_labels.to_flat_index()),
            "clusters": model.clusters,
            "groupings": {column: [pack_label(name), groups] for column, (name, groups) in model.groupings.items()},
            "neutral_contexts": model.neutral_contexts,
        },
    }
    write_archive(path, _KIND, FORMAT_VERSION, content)


def read_model(path: Any) -> tuple[FittedModel, FitFacts]:
    content = read_archive(path, _KIND, FORMAT_VERSION)
    with damage_reported(path), warnings.catch_warnings(action="ignore", category=SocembedWarning):  # said when fitted
        text, texts, diagnostics = content["facts"]["text"], content["texts"], content["diagnostics"]
        cluster = unpack_label(text["cluster"]) if text else None
        facts = FitFacts(**content["facts"] | {"text": text and TextFacts(**text | {"cluster": cluster})})
        vocabulary, design = (
            parts.unpack_vocabulary(content["vocabulary"]),
            parts.unpack_design(content["design"], cluster),
        )
        model = FittedModel(
            corpus=Corpus(vocabulary, None, content["why_no_texts"]),
            design=design,
            row_labels=design.frame.index,
            cluster=cluster,
            clusters=np.zeros(len(design.frame), np.int64),
            groupings={},
            posterior=parts.unpack_posterior(content["posterior"]),
            diagnostics=Diagnostics(**diagnostics | {"table": unpack_frame(diagnostics["table"])}),
            context_vocabulary=parts.unpack_vocabulary(content["contexts"]) if content["contexts"] else vocabulary,
            neutral_contexts=np.empty((0, 0)),
            transform=content["transform"],
            window=facts.sizes.get("window", 0),
            seed=facts.sizes["seed"],
            kept=content["kept"] and _unpack_kept(content["kept"], vocabulary.size, len(design.cells.sizes)),
        )
        return (_with_texts(model, texts) if texts else model), facts


def _with_texts(model: FittedModel, texts: dict[str, Any]) -> FittedModel:
    vocabulary, n_documents = model.corpus.vocabulary, len(model.design.frame)
    n_contexts = len(vocabulary.types) if texts["keep_places"] else vocabulary.size
    if len(texts["neutral_contexts"]) != n_contexts or texts["clusters"].shape != (n_documents,) or model.window < 1:
        raise ValueError("its parts do not match")
    return replace(
        model,
        corpus=Corpus(vocabulary, parts.unpack_tokens(texts, vocabulary, n_documents), "", texts["keep_places"]),
        row_labels=unpack_values(texts["row_labels"]),
        clusters=texts["clusters"],
        groupings={column: (unpack_label(name), groups) for column, (name, groups) in texts["groupings"].items()},
        neutral_contexts=texts["neutral_contexts"],
    )


def _keep(model: FittedModel, tests: DriftTests) -> Kept:
    """What the default summary and the similarities need from the texts."""
    ids, spreads = np.arange(model.corpus.vocabulary.size), []
    drift = (
        tests.table(None, ids[:_SUMMARY_WORDS], correction="none", alpha=0.05) if model.design.terms else pd.DataFrame()
    )
    if isinstance(model.posterior, GaussianPosterior):
        with threadpool_limits(1, user_api="blas"):
            spreads = list(thread_map(model.spread, ids.tolist()))
    return Kept(model.cell_uses, drift, spreads)


def _pack_kept(kept: Kept) -> dict[str, Any]:
    spreads = {name: np.array([getattr(spread, name) for spread in kept.spreads]) for name in ("axes", "rest", "df")}
    uses = {"counts": kept.uses.data, "cells": kept.uses.indices, "starts": kept.uses.indptr}
    return {"uses": uses, "drift": pack_frame(kept.drift), "spreads": spreads}


def _unpack_kept(packed: dict[str, Any], n_words: int, n_cells: int) -> Kept:
    uses = sparse.csr_array(tuple(packed["uses"][name] for name in ("counts", "cells", "starts")), (n_words, n_cells))
    uses.check_format()
    spreads = map(Spread, *(packed["spreads"][name] for name in ("axes", "rest", "df")))
    return Kept(uses, unpack_frame(packed["drift"]), list(spreads))
