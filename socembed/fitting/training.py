"""From `Documents` and a `Method` to the three parts of a result: its facts, its embedding and its tests."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.contexts.base import Contexts
from socembed.contexts.encoded import encoded_contexts
from socembed.contexts.windows import Windows
from socembed.design.clusters import Clusters
from socembed.design.documents import Documents
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, check_count
from socembed.fitting.provenance import library_versions, open_checkpoint
from socembed.models.embedding import Embedding
from socembed.models.method import Method, Task, Trained
from socembed.models.pairs import check_observations
from socembed.models.posterior_methods import Map
from socembed.report.facts import FitFacts, Notes, TermClusters, TextFacts
from socembed.storage.without_texts import for_pairs
from socembed.text.count_vectors import exact_vectors

# The most that an argument may be, and what is usual. Work grows with each, and memory with the square of dim.
LIMITS = {"dim": (5_000, "50 to 300"), "window": (1_000, "2 to 10"), "negatives": (1_000, "2 to 20")}
_LEAST = {"dim": 2, "window": 1, "negatives": 1, "seed": 0}


def check_size(argument: str, value: Any, least: int | None = None) -> None:
    """Refuse a `dim`, `window`, `negatives` or `seed` that is no whole number within its limits."""
    check_count(argument, value, _LEAST[argument] if least is None else least)
    if argument in LIMITS and value > LIMITS[argument][0]:
        most, usual = LIMITS[argument]
        raise InputError(f"{argument}={value} is too large: the most is {most:,}, and {usual} is usual. Lower it.")


class Parts(NamedTuple):
    facts: FitFacts
    embedding: Embedding
    tests: DriftTests | StoredTests


def train_on_documents(
    method: Method, tests: DriftTests, settings: dict[str, Any], device: str, progress: Progress
) -> Parts:
    """`settings` are the arguments of `fit`, as plain values. Training takes only the documents from the `tests`."""
    documents, given_vectors = tests.documents, tests.windows.context_vectors if method.takes_vectors else None
    corpus, cells = documents.corpus, documents.design.cells
    data = [corpus.tokens.ids, corpus.tokens.starts, cells.of_document, cells.matrix]
    sizes = {name: settings[name] for name in ("dim", "window", "negatives", "seed")}
    task = Task(device, progress, open_checkpoint(method, settings, data), **sizes, given_vectors=given_vectors)
    trained = method.fit(documents, task)
    if given_vectors is not None:
        sizes = {"dim": given_vectors.shape[1], "window": task.window, "seed": task.seed}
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
    return Parts(facts, trained.embedding, for_pairs(trained.embedding))


def build_tests(
    documents: Documents, context_vectors: np.ndarray | None, settings: dict[str, Any], encoded: Contexts | None = None
) -> DriftTests:
    """Without `context_vectors`, they are counted from the corpus. `encoded` are an encoder's contexts, if any."""
    if context_vectors is None:
        context_vectors = exact_vectors(documents.corpus.stream, settings["window"], settings["dim"])
    windows = Windows(documents.corpus, context_vectors, settings["window"], documents.repeated)
    return DriftTests(
        documents, encoded or encoded_contexts(settings.get("encoder"), documents.corpus) or windows, windows
    )


def with_documents(facts: FitFacts, documents: Documents) -> FitFacts:
    """The facts, with those that come from the documents filled in or replaced."""
    vocabulary, design = documents.corpus.vocabulary, documents.design
    named = documents.named_clusters
    chosen = None if documents.chosen is None else {term: _described(c) for term, c in documents.chosen.items()}
    sizes = [way.size for way in named.named]
    text = TextFacts(
        formula=design.formula.source,
        dropped=documents.dropped,
        n_tokens=len(documents.corpus.tokens.ids),
        n_tokens_in_vocab=int(vocabulary.counts.sum()),
        min_count=int(vocabulary.min_count),
        codings={term.label: design.describe(term) for term in design.terms},
        cluster=named.argument,
        n_clusters=sizes[0] if len(sizes) == 1 else sizes,
        chosen=chosen,
    )
    return replace(facts, text=text, notes=Notes(documents.table.notes, documents.notes, facts.notes.training))


def _described(clusters: Clusters) -> TermClusters:
    too_few = (clusters.too_few.column, clusters.too_few.size) if clusters.too_few else None
    return TermClusters([(way.column, way.size) for way in clusters.named if way.column is not None], too_few)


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
