"""Say what changed: the context words, clusters and passages behind a drift, and the rows that a summary shows."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import for_each
from socembed.contexts.windows import WindowUses
from socembed.design.cells import At
from socembed.design.hypotheses import build_hypothesis
from socembed.design.levels import Levels, documents_with, term_levels
from socembed.drift.intervals import tabulated
from socembed.drift.robust import FOLLOWING, WordTest, robust_test
from socembed.drift.units import document_weights
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, as_list, check_choice, check_count, warn
from socembed.formula.terms import Term
from socembed.models.embedding import cosine
from socembed.text.corpus import Corpus
from socembed.text.kinds import KINDS
from socembed.text.places import Places, find_places, passages
from socembed.text.targets import Target

_COLUMNS = ["level", "context", "n", "per_1000", "per_1000_elsewhere", "share", "level_share"]
_STORY_WORDS, _STORY_USES, _EXAMPLE_USES = 3, 50_000, 20_000
_SPARE_CANDIDATES = 15
_ENOUGH_USES = 20
_SAME = 5  # words on each side, in which two passages that are one agree
_SEVERAL = (2, 2)
MARKING = (5, 3)  # the uses and clusters of a word that is said to mark a level


@dataclass(frozen=True)
class Departures:
    """How the windows of each level depart from the others, and which context words and documents make that so.

    Arrays have a row per document with a use, unless they say otherwise. `row` (uses,) has each use's.
    `contrasts` (documents, levels) are the levels' indicators given the other terms, times the `weights`.
    `excess` (documents, dim) is the mean context, less the word's and less its share of the corpus's shift.
    """

    uses: WindowUses
    row: np.ndarray
    documents: np.ndarray
    level: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    contrasts: np.ndarray
    excess: np.ndarray

    @classmethod
    def of(cls, tests: DriftTests, places: Places, term: Term, levels: Levels) -> "Departures":
        design = tests.documents.design
        documents, row = np.unique(places.documents, return_inverse=True)
        profile = tests.windows.profile(places, row, len(documents))
        cells, sizes, level = design.cells.of_document[documents], profile.sizes.clip(min=1), levels.codes[documents]
        weights = document_weights(tests.documents, design.cells, documents, sizes)
        model, root = build_hypothesis(design, term).adjust(cells, weights), np.sqrt(weights)[:, None]
        contrasts = root * model.residuals(root * (level[:, None] == np.arange(levels.size)))
        shift = tests.by_windows.builder.shift.means[cells]
        moves, shifts = contrasts.T @ profile.excess, contrasts.T @ shift
        amount = np.clip((moves * shifts).sum() / max((shifts**2).sum(), 1e-30), *FOLLOWING)
        excess = profile.excess - amount * shift
        return cls(tests.windows.uses(places), row, documents, level, sizes, weights, contrasts, excess)

    @cached_property
    def moves(self) -> np.ndarray:
        """(levels, dim): the direction in which each level departs."""
        return np.asarray(self.contrasts.T @ self.excess)

    @property
    def varying(self) -> list[int]:
        """The levels that have uses, and that the other terms do not determine."""
        return list(np.flatnonzero(np.abs(self.contrasts).max(axis=0) >= 1e-8).tolist())

    def separation(self, levels: list[int]) -> np.ndarray:
        """(levels,): the sum of squares that setting each against the rest explains."""
        return np.asarray((self.moves[levels] ** 2).sum(axis=1) / np.diag(self._gram)[levels].clip(min=1e-12))

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs,): the sum of squares that the difference within each of some `pairs` of levels explains."""
        inverse = np.linalg.pinv(self._gram, rcond=1e-10, hermitian=True)
        means, (a, b) = inverse @ self.moves, pairs.T
        return np.asarray(
            ((means[a] - means[b]) ** 2).sum(axis=1) / (inverse[a, a] + inverse[b, b] - 2 * inverse[a, b])
        )

    @cached_property
    def _gram(self) -> np.ndarray:
        return np.asarray(self.contrasts.T @ (self.contrasts / self.weights[:, None]))

    def merged(self, side: np.ndarray) -> "Departures":
        """With two levels: the unmarked ones of `side` (levels,), and the marked."""
        contrasts = self.contrasts @ np.column_stack([~side, side])
        return replace(self, level=side[self.level].astype(np.int64), contrasts=contrasts)

    def parts(self, level: int) -> np.ndarray:
        """(words,): each context word's part of the level's squared departure."""
        context, row, side, nearness = self._tokens
        alignment = self.uses.table[:, :-1] @ self.moves[level].reshape(2, -1).T.astype(np.float32)
        pull = self.contrasts[row, level] / self.sizes[row] * nearness
        return np.bincount(context, pull * alignment[context, side], len(self.uses.table))

    def marking_words(self, tests: DriftTests, level: int, k: int, fewest: tuple[int, int]) -> pd.DataFrame:
        """The `k` context words that do most to set a level apart. Function words come only after all others.

        They have the `fewest` uses there, in the `fewest` clusters or in all of the level's.
        """
        parts, context, inside = self.parts(level), self._tokens[0], self.level[self._tokens[1]] == level
        document = self.documents[self._tokens[1]]
        weights, cluster = tests.documents.weights[document], tests.documents.tested_clusters.ways[-1].codes[document]
        rate_here, rate_there = (
            1000 * np.bincount(context, weights * marked, len(parts)) / max(weights @ marked, 1e-300)
            for marked in (inside, ~inside)
        )
        here = np.bincount(context[inside], minlength=len(parts))
        n_clusters = np.bincount(pd.unique((cluster * len(parts) + context)[inside]) % len(parts), minlength=len(parts))
        is_common = (here >= fewest[0]) & (n_clusters >= min(fewest[1], len(pd.unique(cluster[inside]))))
        words = np.flatnonzero((rate_here > rate_there) & (parts > 0) & is_common)
        is_function = np.isin(np.arange(len(parts)), np.flatnonzero(tests.kinds.is_function))
        words = words[np.lexsort([-parts[words], is_function[words]])[:k]]
        names = pd.Series([tests.finder.vocabulary.types[word] for word in words], dtype=str)
        columns = [names, here[words], rate_here[words], rate_there[words], parts[words] / parts[parts > 0].sum()]
        return pd.DataFrame(dict(zip(_COLUMNS[1:-1], columns, strict=True))).assign(is_function=is_function[words])

    @cached_property
    def _tokens(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each token in a window: its word, its document's row, its side and its weight."""
        use, side, offset = np.nonzero(self.uses.words >= 0)
        return self.uses.words[use, side, offset], self.row[use], side, self.uses.nearness[offset]


def explanation_table(tests: DriftTests, target: Target, term: Term, levels: Levels, k: int) -> pd.DataFrame:
    """Split each level's departure from the others, in the space of the windows, among the context words."""
    check_count("k", k)
    places = tests.documents.places(target, levels.codes >= 0)
    if len(np.unique(levels.codes[places.documents])) < 2:
        warn(
            f"{target.name!r} occurs in fewer than two of those levels of {term.label}, so there is nothing to explain."
        )
        return pd.DataFrame(columns=_COLUMNS)
    found = Departures.of(tests.for_term(term), places, term, levels)
    if not found.varying:
        warn(f"Where {target.name!r} occurs, {term.label} does not vary given the other terms.")
        return pd.DataFrame(columns=_COLUMNS)
    squares = found.separation(found.varying)
    frames = [
        found.marking_words(tests, level, k, _SEVERAL).assign(level=levels.values[level], level_share=share)
        for level, share in zip(found.varying, squares / max(squares.sum(), 1e-300), strict=True)
    ]
    return pd.concat(frames, ignore_index=True)[_COLUMNS]


def checked_kinds(kinds: Sequence[str] | str | None) -> list[str]:
    """The kinds of word that `kinds=` names. None stands for all."""
    chosen = list(KINDS) if kinds is None else as_list(kinds)
    if not chosen:
        raise InputError("kinds= is empty. Name at least one, such as kinds=['word', 'name'], or pass None for all.")
    for kind in chosen:
        check_choice("kinds", kind, KINDS)
    return chosen


def leading_rows(
    drift: pd.DataFrame, kinds: list[str], rows: int, is_small: bool = False, any_kind: bool = False
) -> pd.DataFrame:
    """The first rows of each term that have an estimate, and are of the `kinds` or of none that is known.

    Where the corpus `is_small`, chance would put its many rare words first, so those must be significant.
    If the significant words are no more than the `rows`, all are shown; with `any_kind`, whatever their kind.
    """
    wanted = drift["estimate"].notna() & (drift["kind"].isin(kinds) | drift["kind"].isna())
    if is_small:
        wanted &= (drift["n"] >= _ENOUGH_USES) | drift["significant"]
    significant = drift["significant"] & (wanted | any_kind)
    is_first = significant & (significant.groupby(drift["term"]).transform("sum") <= rows)
    chosen = pd.concat([drift[is_first], drift[wanted & ~is_first]]).groupby("term").head(rows)
    return drift[drift.index.isin(chosen.index)]


def most_distinct(tests: DriftTests, term: Term, levels: Levels, target: Target) -> tuple[str, str, str]:
    """The level that stands most apart, or of two the second; and the context words that rose and fell there."""
    places = tests.documents.places(target).in_order(tests.documents.corpus, _STORY_USES)
    found = Departures.of(tests, places, term, levels)
    if len(present := found.varying) < 2:
        return "", "", ""
    best = present[1 if len(present) == 2 else int(found.separation(present).argmax())]
    halves = found.merged(np.arange(levels.size) == best)
    stories = []
    for side in (1, 0):
        words = halves.marking_words(tests, side, _STORY_WORDS, MARKING)
        stories.append(", ".join(words["context"][~words["is_function"] | words["is_function"].all()]))
    return str(levels.values[best]), stories[0], stories[1]


def influence_table(
    tests: DriftTests, target: Target, term: Term, between: Sequence[Any] | None, k: int
) -> pd.DataFrame:
    """Candidates are chosen by their part of the difference between the levels, and then left out one by one."""
    check_count("k", k)
    tests, design = tests.for_term(term), tests.documents.design
    hypothesis, places = build_hypothesis(design, term, between), tests.places(target)

    def test(uses: Places) -> WordTest:
        return robust_test(tests.builder.units(target, uses), hypothesis, tests.builder.shift)

    if (whole := test(places)).note:
        raise InputError(f"{target.name!r} cannot be tested for {term.label} ({whole.note}), so nothing has influence.")
    found = Departures.of(tests, places, term, term_levels(design, term, between))
    names, what, columns, omitted = zip(*_omissions(tests, places, found, k + _SPARE_CANDIDATES), strict=True)
    results = tabulated([*for_each(lambda marked: test(places[~marked]), omitted), whole])
    table = pd.DataFrame({"left_out": pd.Series(names, dtype=object), "what": what}).join(
        results[["change", "p_value"]]
    )
    table = table.assign(change_with_all=results["change"].iloc[-1], n_left_out=np.sum(omitted, axis=1))
    table = table.assign(column=columns, note=results["note"])
    moved = (table["change"] - table["change_with_all"]).abs().fillna(np.inf)  # what no test can do without comes first
    return table.iloc[np.argsort(-moved, kind="stable")].groupby("what").head(k).reset_index(drop=True)


def _omissions(tests: DriftTests, places: Places, found: Departures, n: int) -> Iterator[tuple[Any, str, Any, Any]]:
    """The `n` clusters of each column, and the `n` context words other than function words, with the largest parts.

    Each has its name, what it is, its column, and a mask of the uses that go with it.
    """
    frame, by_document = tests.table.frame, ((found.contrasts @ found.moves) * found.excess).sum(axis=1)
    for way in tests.documents.tested_clusters.named:
        present, cluster = np.unique(way.codes[found.documents], return_inverse=True)
        for code in present[np.argsort(-np.abs(np.bincount(cluster, by_document)), kind="stable")[:n]]:
            name = frame.index[first := np.argmax(way.codes == code)]
            if way.column is not None:  # a saved model may lack the column
                name = frame[way.column].iloc[first] if way.column in frame else f"that of row {name}"
            yield name, "cluster", way.column or "", way.codes[places.documents] == code
    parts = np.sum([found.parts(level) for level in found.varying], axis=0)
    parts[np.flatnonzero(tests.kinds.is_function)] = 0
    for word in np.argsort(-parts, kind="stable")[: min(n, np.count_nonzero(parts > 0))]:
        yield tests.finder.vocabulary.types[word], "context", "", (found.uses.words == word).any(axis=(1, 2))


def _distinct(corpus: Corpus, places: Places, k: int, width: int) -> Places:
    """The first `k` uses whose passages neither overlap, nor have the same words around the use."""
    chosen, seen = [], set()
    taken: set[int] = set()
    for use, (start, stop) in enumerate(places.token_ranges(corpus).T.tolist()):
        first, last = corpus.tokens.starts[places.documents[use] + np.arange(2)].tolist()
        words = tuple(corpus.tokens.ids[max(start - min(width, _SAME), first) : min(stop + min(width, _SAME), last)])
        if start not in taken and words not in seen:
            chosen.append(use)
            seen.add(words)
            taken.update(range(max(start - width, first), min(stop + width, last)))
        if len(chosen) == k:
            break
    return places[np.array(chosen, int)]


def example_table(
    tests: DriftTests, target: Target, at: At, k: int, width: int, columns: Sequence[Hashable]
) -> pd.DataFrame:
    """The passages most like the group's mean context, from as many clusters and documents as possible."""
    check_count("k", k)
    check_count("width", width)
    documents, design = tests.documents, tests.documents.design
    names = [name for name in dict.fromkeys(map(tests.table.own_name, columns)) if name not in design.formula.columns]
    if design.formula.text_column in names:
        raise InputError("columns= cannot name the texts. Raise width= to see more of them.")
    for name in names:
        tests.table.check_has(name, "columns=")
    inside, places = documents_with(design, tests.table, at), find_places(documents.corpus, target)
    places = places[inside[places.documents]].in_order(documents.corpus, max(_EXAMPLE_USES, 2 * k))
    if len(places) == 0:
        warn(f"{target.name!r} does not occur in the {int(inside.sum()):,} documents with at={at!r}.")

    by_use = tests.windows.topical.profile(places, np.arange(len(places)), len(places))
    clusters = documents.tested_clusters.ways[0].codes[places.documents]
    uses = pd.DataFrame({"document": places.documents, "cluster": clusters})
    uses = uses.iloc[np.argsort(-cosine(by_use.means, by_use.overall), kind="stable")]
    turns = [uses.groupby(column).cumcount() for column in ("cluster", "document")]
    places = _distinct(documents.corpus, places[uses.index[np.lexsort(turns)].to_numpy()], k, width)

    labels = pd.DataFrame({"row": documents.table.frame.index[places.documents].to_flat_index()})
    beside = [frame.iloc[places.documents].reset_index(drop=True) for frame in (design.frame, tests.table.whole(names))]
    quoted = [passage.marked() for passage in passages(documents.corpus, places, width)]
    return pd.concat([labels, *beside, pd.Series(quoted, dtype=str, name="passage")], axis=1)
