"""From `Documents` and a `Method` to the three parts of a result: its facts, its embedding and its tests."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.registry import build_contexts
from socembed.contexts.windows import Windows
from socembed.design.documents import Documents
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.fitting.provenance import library_versions, open_checkpoint
from socembed.io.saved.testing import for_pairs
from socembed.models.bilinear.method import Map
from socembed.models.bilinear.observations import check_observations
from socembed.models.embedding import Embedding
from socembed.models.method import Method, Task, Trained
from socembed.report.facts import FitFacts, Notes, TextFacts
from socembed.runtime.progress import Progress
from socembed.text.corpus import Corpus
from socembed.text.count_vectors import count_and_factorize

_SUBSAMPLE = 1e-4  # for count vectors, where the method has no such option


class Parts(NamedTuple):
    facts: FitFacts
    embedding: Embedding
    tests: DriftTests | StoredTests


def train_on_documents(
    method: Method,
    documents: Documents,
    settings: dict[str, Any],
    given_vectors: np.ndarray | None,
    device: str,
    progress: Progress,
    encoded: EncodedContexts | None = None,
) -> Parts:
    """`settings` are the arguments of `fit`, as plain values. `encoded` are the contexts of any encoder among them."""
    corpus, cells = documents.corpus, documents.design.cells
    data = [corpus.tokens.ids, corpus.tokens.starts, cells.of_document, cells.matrix]
    sizes = {name: settings[name] for name in ("dim", "window", "negatives", "seed")}
    task = Task(device, progress, open_checkpoint(method, settings, data), **sizes, given_vectors=given_vectors)
    trained = method.fit(documents, task)
    if given_vectors is not None:
        sizes = {"dim": given_vectors.shape[1], "window": task.window, "seed": task.seed}
    vectors = trained.count_vectors if given_vectors is None else given_vectors
    tests = build_tests(documents, count_vectors(corpus, settings) if vectors is None else vectors, settings, encoded)
    facts = _facts(method, trained, len(documents.table.frame), sizes, settings)
    return Parts(with_documents(facts, documents), trained.embedding, tests)


def train_on_pairs(
    method: Map, pairs: pd.DataFrame, settings: dict[str, Any], device: str, progress: Progress
) -> Parts:
    observed, sizes = check_observations(pairs), {"dim": settings["dim"], "seed": settings["seed"]}
    digest = pd.util.hash_pandas_object(pairs[["word", "context", "y"]], index=False).to_numpy()
    checkpoint = open_checkpoint(method, settings, [digest, np.array([side.size for side in observed.vocabularies])])
    trained = method.fit_pairs(observed, Task(device, progress, checkpoint, **sizes))
    facts = _facts(method, trained, len(pairs), sizes, settings)
    return Parts(facts, trained.embedding, for_pairs(trained.embedding, sizes["seed"]))


def build_tests(
    documents: Documents, context_vectors: np.ndarray, settings: dict[str, Any], encoded: EncodedContexts | None = None
) -> DriftTests:
    windows = Windows(documents.corpus.stream, context_vectors, settings["window"])
    contexts = encoded or build_contexts(settings.get("encoder"), documents.corpus, windows)
    return DriftTests(documents, contexts, windows, settings["seed"])


def count_vectors(corpus: Corpus, settings: dict[str, Any]) -> np.ndarray:
    """(words, dim - 1): the same that a method makes as its first use of the seed."""
    threshold, rng = settings.get("subsample", _SUBSAMPLE), np.random.default_rng(settings["seed"])
    _, pmi = count_and_factorize(corpus.stream, None, threshold, settings["window"], settings["dim"], rng, Progress())
    return pmi.contexts


def with_documents(facts: FitFacts, documents: Documents) -> FitFacts:
    """The facts, with those that come from the documents filled in or replaced."""
    vocabulary, design = documents.corpus.vocabulary, documents.design
    sizes = [way.size for way in documents.clusters.named]
    text = TextFacts(
        formula=design.formula.source,
        dropped=documents.dropped,
        n_tokens=len(documents.corpus.tokens.ids),
        n_tokens_in_vocab=int(vocabulary.counts.sum()),
        min_count=int(vocabulary.min_count),
        codings={term.label: design.describe(term) for term in design.terms},
        cluster=documents.clusters.argument,
        n_clusters=sizes[0] if len(sizes) == 1 else sizes,
    )
    return replace(facts, text=text, notes=Notes(documents.table.notes, documents.notes, facts.notes.training))


def _facts(method: Method, trained: Trained, nobs: int, sizes: dict[str, int], settings: dict[str, Any]) -> FitFacts:
    diagnostics = trained.embedding.diagnostics
    return FitFacts(
        text=None,
        method=method.name,
        method_label=method.label,
        nobs=nobs,
        n_vocab=trained.embedding.vocabulary.size,
        sizes=sizes,
        lines=trained.lines,
        device=trained.device,
        losses=diagnostics.losses,
        converged=not diagnostics.problem,
        convergence=diagnostics.description,
        notes=Notes([], [], [diagnostics.problem, *trained.notes] if diagnostics.problem else trained.notes),
        settings=settings,
        versions=library_versions(),
    )
