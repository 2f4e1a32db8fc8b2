"""From `Documents` and a `Method` to the three parts of a result: its facts, its embedding and its tests."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.large import running_out_explained
from socembed._compute.progress import Progress, progress_bar
from socembed.contexts.base import Contexts
from socembed.contexts.encoded import encoded_contexts
from socembed.contexts.windows import Windows
from socembed.design.clusters import Clusters
from socembed.design.documents import Documents
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, check_count
from socembed.fitting.provenance import library_versions, open_checkpoint
from socembed.inference.regression import effective_number
from socembed.models.bbp import Bbp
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
_LARGE_CORPUS = 5_000_000  # tokens, which take a quarter of a minute to train on
_ONE_AT_A_TIME = threading.Lock()  # a result that held its own lock could not be copied


def check_size(argument: str, value: Any, least: int | None = None) -> None:
    """Refuse a `dim`, `window`, `negatives` or `seed` that is no whole number within its limits."""
    check_count(argument, value, _LEAST[argument] if least is None else least)
    if argument in LIMITS and value > LIMITS[argument][0]:
        most, usual = LIMITS[argument]
        raise InputError(f"{argument}={value} is too large: the most is {most:,}, and {usual} is usual. Lower it.")


class Training:
    """A run of a method that waits until its vectors are asked for. Results that share it train once."""

    def __init__(self, method: Method, documents: Documents, task: Task) -> None:
        self._method, self._documents, self._shows_progress = method, documents, task.progress.show
        self._task = replace(task, progress=Progress())
        self._trained: Trained | None = None

    def result(self) -> Trained:
        """If it is interrupted, the next call begins again."""
        with _ONE_AT_A_TIME:
            if self._trained is None:
                with progress_bar(self._shows_progress) as bar, running_out_explained():
                    self._trained = self._method.fit(self._documents, replace(self._task, progress=bar))
            return self._trained


@dataclass(frozen=True)
class Parts:
    """What a result is made of. While its `vectors` are a `Training`, the `facts` lack how that went."""

    facts: FitFacts
    vectors: Embedding | Training
    tests: DriftTests | StoredTests

    def trained(self) -> "Parts":
        """The same, with the vectors trained if they were waiting."""
        if isinstance(self.vectors, Embedding):
            return self
        trained = self.vectors.result()
        embedding = replace(trained.embedding, design=self.tests.design)  # an update may have respelled the formula
        return Parts(_with_outcome(self.facts, trained), embedding, self.tests)

    @property
    def embedding(self) -> Embedding:
        return self.vectors if isinstance(self.vectors, Embedding) else self.trained().embedding


def train_on_documents(
    method: Method, tests: DriftTests, settings: dict[str, Any], device: str, progress: Progress
) -> Parts:
    """`settings` are the arguments of `fit`, as plain values. Training takes only the documents from the `tests`.

    The tests need no trained vectors. So on a large corpus, or beside an encoder, training waits unless the user has
    said how it should go.
    """
    documents, given_vectors = tests.documents, tests.windows.context_vectors if method.takes_vectors else None
    corpus, cells = documents.corpus, documents.design.cells
    data = [corpus.tokens.ids, corpus.tokens.starts, cells.of_document, cells.matrix]
    sizes = {name: settings[name] for name in ("dim", "window", "negatives", "seed")}
    task = Task(device, progress, open_checkpoint(method, settings, data), **sizes, given_vectors=given_vectors)
    if given_vectors is not None:
        sizes = {"dim": given_vectors.shape[1], "window": task.window, "seed": task.seed}
    facts = _facts(method, len(documents.table.frame), corpus.vocabulary.size, sizes, settings)
    facts = with_documents(replace(facts, device=str(device)), documents)
    may_wait = len(corpus.tokens.ids) >= _LARGE_CORPUS or tests.contexts.is_costly
    if method == (default := Bbp()) and device in ("auto", "cpu") and may_wait:
        default.check_memory(documents, task)
        return Parts(facts, Training(method, documents, task), tests)
    trained = method.fit(documents, task)
    return Parts(_with_outcome(facts, trained), trained.embedding, tests)


def train_on_pairs(
    method: Map, pairs: pd.DataFrame, settings: dict[str, Any], device: str, progress: Progress
) -> Parts:
    observed, sizes = check_observations(pairs), {"dim": settings["dim"], "seed": settings["seed"]}
    digest = pd.util.hash_pandas_object(pairs[["word", "context", "y"]], index=False).to_numpy()
    checkpoint = open_checkpoint(method, settings, [digest, np.array([side.size for side in observed.vocabularies])])
    trained = method.fit_pairs(observed, Task(device, progress, checkpoint, **sizes))
    facts = _facts(method, len(pairs), trained.embedding.vocabulary.size, sizes, settings)
    return Parts(_with_outcome(facts, trained), trained.embedding, for_pairs(trained.embedding))


def build_tests(
    documents: Documents,
    context_vectors: np.ndarray | None,
    settings: dict[str, Any],
    encoded: Contexts | None = None,
    look_up: Callable[[list[str]], np.ndarray] | None = None,
) -> DriftTests:
    """Without `context_vectors`, they are counted from the corpus. `encoded` are an encoder's contexts, if any."""
    if context_vectors is None:
        context_vectors = exact_vectors(documents.corpus.stream, settings["window"], settings["dim"])
    windows = Windows(documents.corpus, context_vectors, settings["window"], documents.repeated, look_up)
    return DriftTests(
        documents, encoded or encoded_contexts(settings.get("encoder"), documents.corpus) or windows, windows
    )


def with_documents(facts: FitFacts, documents: Documents) -> FitFacts:
    """The facts, with those that come from the documents filled in or replaced."""
    vocabulary, design = documents.corpus.vocabulary, documents.design
    named = documents.named_clusters
    chosen = None if documents.chosen is None else {term: _described(c) for term, c in documents.chosen.items()}
    sizes, effective = [way.size for way in named.named], float(effective_number(documents.weights))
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
        weights=None if documents.weighted_by is None else [documents.weighted_by, round(effective)],
    )
    return replace(facts, text=text, notes=Notes(documents.table.notes, documents.notes, facts.notes.training))


def _described(clusters: Clusters) -> TermClusters:
    too_few = (clusters.too_few.column, clusters.too_few.size) if clusters.too_few else None
    return TermClusters([(way.column, way.size) for way in clusters.named if way.column is not None], too_few)


def _facts(method: Method, nobs: int, n_vocab: int, sizes: dict[str, int], settings: dict[str, Any]) -> FitFacts:
    return FitFacts(None, method.name, method.label, nobs, n_vocab, sizes, settings, library_versions())


def _with_outcome(facts: FitFacts, trained: Trained) -> FitFacts:
    """The facts, with how the training went."""
    diagnostics = trained.embedding.diagnostics
    return replace(
        facts,
        lines=trained.lines,
        device=trained.device,
        losses=diagnostics.losses,
        converged=not diagnostics.problem,
        convergence=diagnostics.description,
        notes=facts.notes._replace(training=list(filter(None, [diagnostics.problem, *trained.notes]))),
    )
