"""Each word's test, computed from the documents on demand, or stored in a file that was saved without them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import thread_map
from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.protocol import Contexts, scale_places, word_distance
from socembed.contexts.windows import Windows
from socembed.design.cells import At, Design
from socembed.design.clusters import Clusters
from socembed.design.documents import Documents
from socembed.design.formula import Term
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.design.table import InputTable
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.fixed_phrases import PhraseFinder
from socembed.drift.percentiles import peers, percentiles
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import UnitBuilder
from socembed.errors import InputError, counted, listing
from socembed.inference.choice import combined
from socembed.text.corpus import Order
from socembed.text.kinds import WordKinds
from socembed.text.targets import Form, Target, TargetFinder, spelled, word_targets
from socembed.text.vocabulary import Vocabulary

Result = TypeVar("Result")
_MANY_USES = 20_000


@dataclass(frozen=True)
class Question:
    """Which terms to test, and `between` or `at` which values."""

    design: Design
    terms: list[Term]
    between: Sequence[Any] | None = None
    at: At = None

    @cached_property
    def hypotheses(self) -> list[Hypothesis]:
        return [build_hypothesis(self.design, term, self.between, self.at) for term in self.terms]


class DriftTests:
    """Tests on `contexts`, each remembered. Whatever names context words uses the built-in `windows`."""

    def __init__(self, documents: Documents, contexts: Contexts, windows: Windows) -> None:
        self.documents, self.contexts, self.windows = documents, contexts, windows
        self._reclustered: dict[Any, DriftTests] = {}
        self._known: dict[str, dict[tuple[Form, ...], WordTest]] = {}
        self._known_phrases: dict[str, dict[tuple[Form, ...], str]] = {}
        self._asked: dict[tuple[Form, ...], Target] = {}

    def with_texts(self) -> "DriftTests":
        return self

    def for_term(self, term: Term, at: At = None) -> "DriftTests":
        """The same with the clusters of one term. Its effect `at` others' values rests on its interactions too."""
        if self.documents.chosen is None or not at:
            return self.clustered(self.documents.clusters_of(term))
        terms = [other for other in self.documents.design.terms if other.contains(term)]
        return self.clustered(combined(list(map(self.documents.clusters_of, terms))))

    def clustered(self, clusters: Clusters) -> "DriftTests":
        """The same with these clusters for every question."""
        if self.documents.chosen is None and clusters is self.documents.clusters:
            return self
        key = (clusters.why_no_test, *((way.column, way.codes.tobytes()) for way in clusters.named))
        if key not in self._reclustered:
            other = DriftTests(replace(self.documents, clusters=clusters, chosen=None), self.contexts, self.windows)
            other.kinds, other._asked = self.kinds, self._asked
            self._reclustered[key] = other
        return self._reclustered[key]

    @property
    def table(self) -> InputTable:
        return self.documents.table

    @property
    def usage(self) -> Usage:
        return self.documents.usage

    @property
    def finder(self) -> TargetFinder:
        return TargetFinder(self.documents.corpus.vocabulary, self.documents.corpus.tokens)

    @cached_property
    def kinds(self) -> WordKinds:
        return WordKinds(self.documents.corpus.vocabulary, self.documents.corpus.tokens)

    def kind(self, target: Target) -> str:
        return self.kinds.of_target(target)

    @cached_property
    def builder(self) -> UnitBuilder:
        return UnitBuilder(self.contexts, self.documents)

    @cached_property
    def window_builder(self) -> UnitBuilder:
        return self.builder if self.contexts is self.windows else UnitBuilder(self.windows, self.documents)

    def encode(self, targets: list[Target], progress: Progress) -> None:
        """Let an encoder read all the targets' uses in one run, before threads test them one by one."""
        if isinstance(self.contexts, EncodedContexts) and targets:
            self._asked.update({target.forms: target for target in targets})
            self.contexts.prepare(map(self.builder.places, targets), progress.show)

    def encoded_targets(self) -> list[Target]:
        """The words, and the concepts asked about, that can be tested without any more encoding."""
        contexts = self.contexts
        assert isinstance(contexts, EncodedContexts)
        words = word_targets(self.documents.corpus.vocabulary, contexts.encoded_words())
        candidates = self._asked | {target.forms: target for target in words}
        return [target for target in candidates.values() if contexts.has(self.builder.places(target))]

    def counts(self, targets: list[Target], cells: np.ndarray, drawn: bool = True) -> pd.DataFrame:
        """A row per target: `n` and `n_clusters` in the marked cells, of the uses `drawn` for the test or of all."""
        marked = None if cells.all() else cells[self.documents.design.cells.of_document]
        source = self.builder if drawn else self.documents

        def count(target: Target) -> tuple[int, int]:
            places = source.places(target, marked)
            return len(places), self.documents.count_clusters(places)

        found = for_each(count, targets, Progress(), lambda target: target.n < _MANY_USES)
        return pd.DataFrame(list(found), columns=["n", "n_clusters"])

    def robust(
        self, question: Question, targets: list[Target], progress: Progress | None = None
    ) -> list[list[WordTest]]:
        """For each term, each target's test."""
        return self._by_term(question, lambda tests, hypotheses: tests._robust(hypotheses, targets, progress))

    def phrases(self, question: Question, targets: list[Target], progress: Progress) -> list[list[str]]:
        """For each term, the fixed phrase on which each ordinary word's drift rests, or ''."""
        return self._by_term(question, lambda tests, hypotheses: tests._phrases(hypotheses, targets, progress))

    def _by_term(
        self, question: Question, answer: Callable[["DriftTests", list[Hypothesis]], list[Result]]
    ) -> list[Result]:
        """Terms with the same clusters are answered together, since they share each word's units."""
        together: dict[DriftTests, list[int]] = {}
        for place, term in enumerate(question.terms):
            together.setdefault(self.for_term(term, question.at), []).append(place)
        answers: dict[int, Result] = {}
        for tests, places in together.items():
            answers |= zip(places, answer(tests, [question.hypotheses[place] for place in places]), strict=True)
        return [answers[place] for place in range(len(question.terms))]

    def _robust(
        self, hypotheses: list[Hypothesis], targets: list[Target], progress: Progress | None = None
    ) -> list[list[WordTest]]:
        caches = [self._known.setdefault(hypothesis.fingerprint(), {}) for hypothesis in hypotheses]
        pending = list({t.forms: t for t in targets if any(t.forms not in cache for cache in caches)}.values())
        self.encode(pending, progress or Progress())
        for target, results in zip(pending, run_tests(self.builder, hypotheses, pending, progress), strict=True):
            for cache, result in zip(caches, results, strict=True):
                cache[target.forms] = result
        return [[cache[target.forms] for target in targets] for cache in caches]

    def _phrases(self, hypotheses: list[Hypothesis], targets: list[Target], progress: Progress) -> list[list[str]]:
        tests = self._robust(hypotheses, targets)
        caches = [self._known_phrases.setdefault(hypothesis.fingerprint(), {}) for hypothesis in hypotheses]
        finder = PhraseFinder(self.documents, self.builder, self.kinds.is_function)

        def search(row: int) -> None:
            target = targets[row]
            due = [i for i, own in enumerate(tests) if own[row].p_value < 0.05 and target.forms not in caches[i]]
            if due:
                found = finder.phrases(target, [hypotheses[i] for i in due], [tests[i][row] for i in due])
                for i, phrase in zip(due, found, strict=True):
                    caches[i][target.forms] = phrase

        rows = [row for row, target in enumerate(targets) if any(own[row].p_value < 0.05 for own in tests)]
        rows = [row for row in rows if self.kind(targets[row]) == "word"]
        list(for_each(search, rows, progress, lambda row: self.builder.is_brief(targets[row])))
        return [[cache.get(target.forms, "") for target in targets] for cache in caches]

    def scaled(self, results: list[WordTest]) -> pd.DataFrame:
        """The results as rows, with effects in units of the distance between two words."""
        table = pd.DataFrame(list(map(vars, results)))
        table[["estimate", "conf_low", "conf_high", "error", "length", "length_error"]] /= self._word_distance
        return table

    @cached_property
    def _word_distance(self) -> float:
        if isinstance(self.contexts, EncodedContexts):
            return word_distance(self.contexts, self.contexts.scale_places)
        return word_distance(self.contexts, scale_places(self.documents.corpus))

    def spread(self, space: ContextSpace, word: int) -> Spread:
        return space.spread(word, self.windows, self.documents.design.cells, self.documents.tested_clusters)


@dataclass(frozen=True)
class StoredEncoding:
    """`forms` are those of the targets that an encoder had read, in the order of their stored rows.

    `by_windows` has by term the statistics that the windows give the most frequent words. They let `load(data=)`
    know the corpus again without encoding it.
    """

    forms: list[tuple[Form, ...]]
    by_windows: dict[str, np.ndarray]

    @cached_property
    def rows(self) -> dict[tuple[Form, ...], int]:
        return {forms: row for row, forms in enumerate(self.forms)}


@dataclass(frozen=True)
class StoredTests:
    """What is known without texts. `drift` has the joint tests of the most frequent words, in their order, by term.

    With an encoder it has those of the targets in `encoding`. `why` tells the user where the texts are and what to do.
    `order` is that of the corpus, and `digest` that of its tokens and clusters, by which `load(data=)` knows them.
    """

    why: str
    vocabulary: Vocabulary
    table: InputTable
    usage: Usage
    drift: dict[str, pd.DataFrame]
    spreads: list[Spread]
    order: Order
    digest: str | None = None
    encoding: StoredEncoding | None = None

    def with_texts(self) -> DriftTests:
        raise InputError(f"This needs the texts, and {self.why}")

    def for_term(self, term: Term, at: At = None) -> "StoredTests":
        return replace(self, drift={term.label: self.drift[term.label]})

    @property
    def finder(self) -> TargetFinder:
        return TargetFinder(self.vocabulary, None)

    @cached_property
    def kinds(self) -> WordKinds:
        return WordKinds(self.vocabulary, None)

    def kind(self, target: Target) -> str:
        """As the texts showed it, where that was saved."""
        stored = next(iter(self.drift.values()), pd.DataFrame())
        word = self._row(target, len(stored))
        known = word is not None and isinstance(stored["kind"].iloc[word], str)
        return str(stored["kind"].iloc[word]) if known else self.kinds.of_target(target)

    def counts(self, targets: list[Target], cells: np.ndarray, drawn: bool = True) -> pd.DataFrame:
        """The clusters of a part of the documents are not known, nor those of the uses that were not drawn."""
        if cells.all() and (drawn or self.encoding is None):
            return self.rows(next(iter(self.drift)), targets)[["n", "n_clusters"]]
        return pd.DataFrame({"n": self.usage.in_cells(targets, cells.astype(np.int64)), "n_clusters": np.nan})

    def spread(self, space: ContextSpace, word: int) -> Spread:
        return self.spreads[word]

    def rows(self, term: str, targets: list[Target]) -> pd.DataFrame:
        ids = [self._row(target, len(self.drift[term])) for target in targets]
        if None in ids and self.encoding is not None:
            names = [spelled_forms(forms, self.vocabulary) for forms in self.encoding.forms]
            raise InputError(
                f"{targets[ids.index(None)].name!r} had not been encoded when the model was saved. The file has the "
                f"tests of {counted(len(names), 'word')}, which you can name in words=: [{listing(names)}]. "
                f"Others need the texts, and {self.why}"
            )
        if None in ids:
            self.with_texts()
        rows = self.drift[term].iloc[ids].reset_index(drop=True)
        return rows if self.encoding is None else rows.assign(percentile=_percentiles_among(targets, rows["change"]))

    def _row(self, target: Target, n_rows: int) -> int | None:
        if self.encoding is not None:
            return self.encoding.rows.get(target.forms)
        return target.word(n_rows) if target.whole else None


def spelled_forms(forms: tuple[Form, ...], vocabulary: Vocabulary) -> str:
    return " / ".join(spelled(form, vocabulary) for form in forms)


def _percentiles_among(targets: list[Target], changes: pd.Series) -> np.ndarray:
    """With an encoder, a word's peers are among those that were asked for with it."""
    counts, own = np.array([target.n for target in targets]), changes.to_numpy(float)
    order = np.argsort(-counts, kind="stable")
    return percentiles(own, own[order][peers(counts, counts[order])])


def run_tests(
    builder: UnitBuilder, hypotheses: list[Hypothesis], targets: list[Target], progress: Progress | None = None
) -> Iterator[list[WordTest]]:
    """Each target's test of each hypothesis."""
    corpus = builder.corpus

    def test_target(target: Target) -> list[WordTest]:
        if not len(places := builder.places(target)):
            return [WordTest(note="only in repeated passages: to test those, pass duplicates='keep'")] * len(hypotheses)
        units = builder.units(target, places)
        return [robust_test(units, hypothesis, corpus) for hypothesis in hypotheses]

    return for_each(test_target, targets, progress or Progress(), builder.is_brief)


def for_each(
    function: Callable[[Any], Result],
    items: Sequence[Any],
    progress: Progress,
    is_brief: Callable[[Any], bool] = lambda _: False,
) -> Iterator[Result]:
    """The results in order. Brief items run one by one: threads would spend longer on taking turns at Python."""
    runs = ((map if brief else thread_map)(function, list(run)) for brief, run in itertools.groupby(items, is_brief))
    # The matrices are small, so threads do better on words than inside BLAS.
    with threadpool_limits(1, user_api="blas"):
        for done, result in enumerate(itertools.chain.from_iterable(runs)):
            progress.advance((done + 1) / len(items))
            yield result
