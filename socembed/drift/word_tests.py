"""Each word's test, computed from the documents on demand, or stored in a file that was saved without them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from socembed._compute.kernels import for_each
from socembed._compute.progress import Progress
from socembed.contexts.base import Contexts
from socembed.contexts.windows import Windows
from socembed.design.cells import At, Design
from socembed.design.clusters import Clusters, combined
from socembed.design.documents import Documents
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.design.table import InputTable
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, DesignEffect
from socembed.drift.phrases import PhraseFinder
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import CorpusShift, UnitBuilder, drawn
from socembed.errors import InputError, counted, listing
from socembed.formula.terms import Term
from socembed.text.corpus import Order
from socembed.text.kinds import WordKinds
from socembed.text.places import Places
from socembed.text.spellings import Respellings
from socembed.text.targets import Form, Target, TargetFinder, spelled
from socembed.text.vocabulary import Vocabulary

Made = TypeVar("Made")
_NEARLY_ALL = 0.9  # of the tokens


@dataclass(frozen=True)
class Question:
    """Which terms to test, and `between` or `at` which values."""

    terms: list[Term]
    between: Sequence[Any] | None = None
    at: At = None

    @classmethod
    def about(cls, design: Design, term: str | None, between: Sequence[Any] | None = None, at: At = None) -> "Question":
        """The question about the named term, or else about each."""
        terms = list(design.terms) if term is None else [design.find_term(term)]
        if between is not None and len(terms) != 1:
            raise InputError("between= needs the term whose values it names, as in drift('decade', between=...).")
        return cls(terms, between, at)


class DriftTests:
    """Tests on `contexts`, each remembered. Whatever names context words uses the built-in `windows`.

    `asked` has the targets that have been tested under any clusters, by their forms.
    """

    def __init__(self, documents: Documents, contexts: Contexts, windows: Windows) -> None:
        self.documents, self.contexts, self.windows = documents, contexts, windows
        self.table, self.design = documents.table, documents.design
        self.finder = TargetFinder(documents.corpus.vocabulary, documents.corpus.tokens)
        self.kinds = WordKinds(documents.corpus.vocabulary, documents.corpus.tokens)
        self.asked: dict[tuple[Form, ...], Target] = {}
        self._remembered: dict[Hashable, Any] = {}
        self._known: dict[tuple[str, tuple[Form, ...]], WordTest] = {}

    def with_texts(self) -> "DriftTests":
        return self

    def for_term(self, term: Term, at: At = None) -> "DriftTests":
        """The same with the clusters of one term. Its effect `at` others' values rests on its interactions too."""
        if self.documents.chosen is None or not at:
            return self.clustered(self.documents.clusters_of(term))
        terms = [other for other in self.design.terms if other.contains(term)]
        return self.clustered(combined(list(map(self.documents.clusters_of, terms))))

    def clustered(self, clusters: Clusters) -> "DriftTests":
        """The same with these clusters for every question."""
        if self.documents.chosen is None and clusters is self.documents.clusters:
            return self

        def reclustered() -> DriftTests:
            other = DriftTests(replace(self.documents, clusters=clusters, chosen=None), self.contexts, self.windows)
            other.kinds, other.asked = self.kinds, self.asked
            return other

        ways = ((way.column, way.codes.tobytes()) for way in clusters.named)
        return self.remembered((clusters.why_no_test, *ways), reclustered)

    def remembered(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gave the first time. Choosing clusters takes seconds, and serves any word."""
        if key not in self._remembered:
            self._remembered[key] = make()
        made: Made = self._remembered[key]
        return made

    @property
    def usage(self) -> Usage:
        return self.documents.usage

    def kind(self, target: Target) -> str:
        return self.kinds.of_target(target)

    @cached_property
    def builder(self) -> UnitBuilder:
        return UnitBuilder(self.contexts, self.documents)

    @cached_property
    def by_windows(self) -> "DriftTests":
        """The same with the built-in windows, whatever the fit's contexts are."""
        return self if self.contexts is self.windows else DriftTests(self.documents, self.windows, self.windows)

    def places(self, target: Target, marked: np.ndarray | None = None) -> Places:
        """The uses that the target's tests rest on, within the `marked` documents. Of very many, some may be drawn."""
        corpus, limit = self.documents.corpus, self.contexts.max_uses
        if 2 * len(target.forms) > len(corpus.vocabulary.types) and target.n > _NEARLY_ALL * len(corpus.tokens.ids):
            raise InputError(
                f"{target.name!r} matches nearly every word, so its contexts are no word's own. To test whether whole "
                "texts differ, use anova()."
            )
        places = self.documents.places(target)
        if limit is not None and len(places := places.in_order(corpus)) > limit:
            cells = self.design.coarse_cells.of_document[places.documents]
            places = drawn(places, cells, limit, corpus.order.lots(*min(target.forms), 1))
        return places if marked is None else places[marked[places.documents]]

    def prepare(self, targets: list[Target], progress: Progress) -> None:
        """Let an encoder read all the targets' uses in one run, before threads test them one by one."""
        self.asked.update({target.forms: target for target in targets})
        if targets:
            self.contexts.prepare(map(self.places, targets), progress.show)

    def counts(self, targets: list[Target], cells: np.ndarray, drawn: bool = True) -> pd.DataFrame:
        """A row per target: `n` and `n_clusters` in the marked cells, of the uses `drawn` for the test or of all."""
        marked = cells[self.design.cells.of_document]
        found = ((self if drawn else self.documents).places(target, marked) for target in targets)
        return pd.DataFrame([(len(p), self.documents.count_clusters(p)) for p in found], columns=["n", "n_clusters"])

    def robust(
        self, question: Question, targets: list[Target], progress: Progress | None = None
    ) -> list[list[WordTest]]:
        """For each term, each target's test. Terms with the same clusters are tested together, on the same units."""
        asked = [
            (
                self.for_term(term, question.at),
                build_hypothesis(self.design, term, question.between, question.at),
            )
            for term in question.terms
        ]
        for tests in dict.fromkeys(tests for tests, _ in asked):
            tests._run([hypothesis for other, hypothesis in asked if other is tests], targets, progress or Progress())
        return [[tests._known[hypothesis.fingerprint, t.forms] for t in targets] for tests, hypothesis in asked]

    def design_effect(self, space: ContextSpace, word: int) -> DesignEffect:
        return space.design_effect(word, self.windows, self.documents)

    def _run(self, hypotheses: list[Hypothesis], targets: list[Target], progress: Progress) -> None:
        """Make and remember the tests that are not known yet."""
        pending = {t.forms: t for t in targets for h in hypotheses if (h.fingerprint, t.forms) not in self._known}
        self.prepare(list(pending.values()), progress)
        if pending:
            for_each(partial(self._test, hypotheses, self.builder.shift), list(pending.values()), progress)

    def _test(self, hypotheses: list[Hypothesis], shift: CorpusShift, target: Target) -> None:
        places, phrases = self.places(target), None
        units, n_clusters = self.builder.units(target, places), self.documents.count_clusters(places)
        for hypothesis in hypotheses:
            test = robust_test(units, hypothesis, shift)
            if len(places) == 0:
                test = WordTest(note="only in repeated passages: to test those, pass duplicates='keep'")
            if test.p_value < 0.05 and self.kind(target) == "word":
                phrases = phrases or PhraseFinder(self.builder, self.kinds.is_function, target, places)
                test = replace(test, phrase=phrases.phrase(hypothesis, test))
            self._known[hypothesis.fingerprint, target.forms] = replace(test, n=len(places), n_clusters=n_clusters)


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
    `whole_texts` has their tests, if the corpus is small or an encoder had read them.
    """

    why: str
    vocabulary: Vocabulary
    table: InputTable
    usage: Usage
    drift: dict[str, pd.DataFrame]
    design_effects: list[DesignEffect]
    order: Order
    digest: str | None = None
    encoding: StoredEncoding | None = None
    whole_texts: pd.DataFrame | None = None
    respellings: Respellings = field(default_factory=Respellings)

    def with_texts(self) -> DriftTests:
        raise InputError(f"This needs the texts, and {self.why}")

    def for_term(self, term: Term, at: At = None) -> "StoredTests":
        return replace(self, drift={term.label: self.drift[term.label]})

    @property
    def design(self) -> Design:
        return self.usage.design

    @property
    def finder(self) -> TargetFinder:
        return TargetFinder(self.vocabulary, None)

    @cached_property
    def kinds(self) -> WordKinds:
        return WordKinds(self.vocabulary, None)

    def kind(self, target: Target) -> str:
        """The kind that the texts showed, where that was saved."""
        stored = next(iter(self.drift.values()), pd.DataFrame())
        word = self._row(target, len(stored))
        known = word is not None and isinstance(stored["kind"].iloc[word], str)
        return str(stored["kind"].iloc[word]) if known else self.kinds.of_target(target)

    def counts(self, targets: list[Target], cells: np.ndarray, drawn: bool = True) -> pd.DataFrame:
        """The clusters of a part of the documents are not known, nor those of the uses that were not drawn."""
        if cells.all() and (drawn or self.encoding is None):
            return self.rows(next(iter(self.drift)), targets)[["n", "n_clusters"]]
        return pd.DataFrame({"n": self.usage.in_cells(targets, cells.astype(np.int64)), "n_clusters": np.nan})

    def design_effect(self, space: ContextSpace, word: int) -> DesignEffect:
        return self.design_effects[word]

    def rows(self, term: str, targets: list[Target]) -> pd.DataFrame:
        """The targets' stored rows for a term. A target that has none needs the texts."""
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
        return self.drift[term].iloc[ids].reset_index(drop=True)

    def _row(self, target: Target, n_rows: int) -> int | None:
        if self.encoding is not None:
            return self.encoding.rows.get(target.forms)
        return target.word(n_rows) if target.whole else None


def spelled_forms(forms: tuple[Form, ...], vocabulary: Vocabulary) -> str:
    return " / ".join(spelled(form, vocabulary) for form in forms)
