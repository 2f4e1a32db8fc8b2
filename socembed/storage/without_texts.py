"""What a file without texts holds in their place, and what it may say of its fit: nothing that names a cluster or file.

A note is copied only if it is marked as not quoting the user. Any other, also a plain string, is replaced by a sentence
made of its topic, its amount, and the names of the model's columns.
"""

import hashlib
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.kernels import for_each
from socembed._compute.large import pieces
from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.contrasts.change_point import with_stories
from socembed.design.cells import Design
from socembed.design.documents import Documents
from socembed.design.table import InputTable
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace
from socembed.drift.table import robust_tables
from socembed.drift.whole_texts import text_tests
from socembed.drift.word_tests import DriftTests, Question, StoredEncoding, StoredTests, spelled_forms
from socembed.errors import Note, listing, warn
from socembed.formula.vectors import kind_of
from socembed.models.embedding import Embedding, GaussianPosterior
from socembed.report.facts import FitFacts, Notes
from socembed.text.corpus import SMALL_CORPUS, Order
from socembed.text.targets import Target, word_targets

TEXTS_LEFT_OUT = (
    "this model was saved with corpus=False, the default. Give them back with load(path, data=...), or --data."
)
_SUMMARY_WORDS = 2000
_CHECKED_WORDS = 20
_FILE_NAME = re.compile(r"[/\\]|\w\.[^\W\d]\w*\b")
_STAGES = {"reading": "reading the data", "documents": "the documents", "training": "training"}


def without_texts(tests: DriftTests, embedding: Embedding) -> StoredTests:
    """What the default summary and the similarities need from the texts.

    Of an encoder's work it has the tests alone, since a passage could be guessed from its vectors.
    """
    vocabulary = embedding.vocabulary
    effects = []
    if isinstance(embedding.posterior, GaussianPosterior):
        space = ContextSpace(embedding.posterior.context_mean.astype(float), vocabulary.counts)
        effects = for_each(partial(tests.design_effect, space), range(vocabulary.size))
    targets = word_targets(vocabulary, range(vocabulary.size)[:_SUMMARY_WORDS])
    encoding = None
    if isinstance(tests.contexts, EncodedContexts):  # such a file knows no rare word and no phrase
        targets = [
            t
            for t in _encoded_targets(tests, tests.contexts)
            if all(len(f) == 1 and f[0] < vocabulary.size for f in t.forms)
        ]
        targets = [replace(t, name=spelled_forms(t.forms, vocabulary)) for t in targets]  # two may have had one name
        encoding = StoredEncoding([target.forms for target in targets], first_statistics(tests))
    tables = _tables(tests, embedding, targets)
    order = tests.documents.corpus.order
    digest = digest_of(tests.documents)
    stored = StoredTests(TEXTS_LEFT_OUT, vocabulary, tests.table, tests.usage, tables, effects, order, digest, encoding)
    stored = replace(stored, respellings=tests.documents.corpus.respellings)
    is_wanted = len(tests.documents.corpus.tokens.ids) < SMALL_CORPUS
    if isinstance(tests.contexts, EncodedContexts):
        is_wanted = tests.contexts.has_text_vectors
    if not (is_wanted and tests.design.terms):
        return stored
    return replace(stored, whole_texts=text_tests(tests, Question.about(tests.design, None), show=False))


def _encoded_targets(tests: DriftTests, contexts: EncodedContexts) -> list[Target]:
    """The words, and the concepts asked about, that can be tested without any more encoding."""
    words = word_targets(tests.finder.vocabulary, contexts.encoded_words())
    candidates = tests.asked | {target.forms: target for target in words}
    return [target for target in candidates.values() if contexts.has(tests.places(target))]


def digest_of(documents: Documents) -> str:
    """One hash of all tokens, clusters and weights together, from which nothing of a single document can be guessed."""
    tokens = documents.corpus.tokens
    digest = hashlib.sha256()
    ways = [way for clusters in (documents.clusters, *(documents.chosen or {}).values()) for way in clusters.named]
    for values in (tokens.ids, tokens.starts, tokens.pads, *(pd.factorize(way.codes)[0] for way in ways)):
        for piece in pieces(len(values)):
            digest.update(values[piece].astype("<i8").data)
    if documents.weighted_by is not None:
        digest.update(documents.weights.astype("<f4").data)
    return digest.hexdigest()


def first_statistics(tests: DriftTests) -> dict[str, np.ndarray]:
    """By term, the statistics of the most frequent words. The windows stand in for an encoder, which takes long."""
    if isinstance(tests.contexts, EncodedContexts):
        tests = DriftTests(tests.documents, tests.windows, tests.windows)
    vocabulary = tests.documents.corpus.vocabulary
    question = Question.about(tests.documents.design, None)
    results = tests.robust(question, word_targets(vocabulary, range(vocabulary.size)[:_CHECKED_WORDS]))
    return {term.label: np.array([r.statistic for r in row]) for term, row in zip(question.terms, results, strict=True)}


def _tables(tests: DriftTests, embedding: Embedding, targets: list[Target]) -> dict[str, pd.DataFrame]:
    """By term, all that `drift` and `summary` use of the targets."""
    question = Question.about(embedding.design, None)
    if not question.terms or not targets:
        return {term.label: pd.DataFrame(columns=["term", "kind"]) for term in question.terms}
    everywhere = np.ones(len(embedding.design.cells.sizes), bool)
    tables = {}
    for term, table in zip(question.terms, robust_tables(tests, targets, question, Progress()), strict=True):
        counts = tests.for_term(term).counts(targets, everywhere)
        unadjusted = {"p_adjusted": table["p_value"], "significant": table["p_value"] <= 0.05}
        table = table.assign(word=[target.name for target in targets], term=term.label, **counts, **unadjusted)
        tables[term.label] = with_stories(table, tests, targets, [term])
    return tables


def for_pairs(embedding: Embedding) -> StoredTests:
    """A fit to word pairs has no texts and no tests, but counts."""
    usage = Usage(embedding.design, sparse.csr_array(embedding.vocabulary.counts[:, None]))
    why = "this model was fitted to word pairs. Use fit() on the texts."
    return StoredTests(why, embedding.vocabulary, InputTable(pd.DataFrame()), usage, {}, [], Order(np.arange(0)))


def without_names(facts: FitFacts, design: Design, problem: str | None = None) -> FitFacts:
    """The facts, with only what may be shared. That includes the `problem` that the diagnostics hold anyway."""
    columns = [*design.formula.columns, *cluster_columns(facts)]

    def shared(note: str, stage: str) -> str:
        note = note if isinstance(note, Note) else Note(note)
        if not note.quotes_user or note == problem:
            return note
        details = [repr(name) for name in note.columns if name in columns] + ([note.amount] if note.amount else [])
        gist = f"Withheld, as it may name files or clusters: a note on {note.topic or _STAGES[stage]}"
        return Note(f"{gist} ({', '.join(details)})." if details else f"{gist}.", quotes_user=False)

    notes = Notes(**{stage: [shared(note, stage) for note in said] for stage, said in facts.notes._asdict().items()})
    lines = [(name, "withheld" if _FILE_NAME.search(line) else line) for name, line in facts.lines]
    settings = {name: "<file>" if _names_a_file(name, value) else value for name, value in facts.settings.items()}
    return replace(facts, notes=notes, lines=lines, settings=settings)


def warn_of_ids_kept(facts: FitFacts, design: Design, columns: pd.DataFrame) -> None:
    """Warn where clusters' names are among what a model cannot do without. Years and other numbers name nobody."""
    for name in cluster_columns(facts):
        if name not in columns or kind_of(columns[name]) != "text":
            continue
        listed = {word.casefold() for setting in ("stopwords", "phrases") for word in facts.settings[setting]}
        if name in design.frame:
            warn(
                f"The file holds the values of {name!r}, since that cluster column is a covariate too. If they must "
                "stay private, replace them by codes and fit again."
            )
        elif shared := [value for value in columns[name].unique() if str(value).casefold() in listed]:
            warn(
                f"The file holds stopwords= and phrases=, in which are values of {name!r}: {listing(shared, 3)}. If "
                "they must stay private, take them out of the texts instead, and fit again."
            )


def cluster_columns(facts: FitFacts) -> list[Any]:
    if facts.text is None:
        return []
    chosen = [name for clusters in (facts.text.chosen or {}).values() for name, _ in clusters.columns]
    return list(dict.fromkeys([*facts.text.cluster_columns, *chosen]))


def _names_a_file(setting: str, value: Any) -> bool:
    """A table or a function is recorded as <its kind>."""
    if not isinstance(value, str) or setting in ("formula", "cluster", "weights") or re.fullmatch(r"<[\w.<>]+>", value):
        return False
    if setting == "vectors" and "/" in value:  # a public model's name, since a file's folder is never recorded
        return False
    return setting in ("vectors", "checkpoint") or _FILE_NAME.search(value) is not None
