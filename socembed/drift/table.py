"""The drift table: a test per word and term, corrected over each term's family. And the test between two words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.cells import At, Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, tested_cells, with_intercept
from socembed.design.levels import describe_values
from socembed.drift.intervals import CHANGE_COLUMNS, tabulated, threshold_p_values, with_intervals
from socembed.drift.published import paper_tests, published_table
from socembed.drift.robust import robust_test
from socembed.drift.word_tests import DriftTests, Question, StoredTests
from socembed.errors import (
    InputError,
    as_list,
    check_between,
    check_choice,
    check_conf_level,
    check_count,
    counted,
    warn,
)
from socembed.inference.corrections import adjust, correction_name
from socembed.models.embedding import Embedding
from socembed.text.places import joined_places
from socembed.text.targets import Target, spelled, word_targets

_RESULT_COLUMNS = ["estimate", "conf_low", "conf_high", "statistic", "df", "p_value"]
TEST_COLUMNS = ["word", "term", "n", "n_clusters", *_RESULT_COLUMNS, "p_adjusted", "significant", "note"]
READING_COLUMNS = [*CHANGE_COLUMNS, "percentile", "kind"]
_STORED_CONF_LEVEL = 0.95
_SKIPPED_KINDS = {"names": "name", "numbers": "number", "stopwords": "function"}
_PEERS, _FEWEST_PEERS = 50, 10
_PANEL_PER_DOUBLING = 40  # of the rank; so the most frequent words are all in the panel
# The columns to sort by, and for each whether low values come first.
_ORDERS = {
    "estimate": {"significant": False, "estimate": False},
    "change": {"change_low": False, "change": False, "significant": False, "estimate": False},
    "p_value": {"p_value": True, "statistic": False},
}


@dataclass(frozen=True)
class Decision:
    """Which test to make, and how to judge and order its results. The fields are arguments of `drift`."""

    correction: str = "fdr_bh"
    alpha: float = 0.05
    min_change: float = 0
    conf_level: float = 0.95
    sort: str = "change"
    test: str = "robust"

    def __post_init__(self) -> None:
        check_between("alpha", self.alpha, 0, 1)
        check_conf_level(self.conf_level)
        check_choice("sort", self.sort, _ORDERS)
        correction_name(self.correction)
        if self.min_change != 0:
            check_between("min_change", self.min_change, 0, 1)
        if self.test == "paper" and (self.min_change or self.sort == "change"):
            raise InputError("The published test has no `change`. Use test='robust' for min_change= or sort='change'.")


def choose_family(
    tests: DriftTests | StoredTests, words: Any, top: int | None, skip: Iterable[str] = (), exclude: Any = ()
) -> tuple[list[Target], str]:
    """The targets that are tested, and so corrected over; and how they were chosen, in words.

    They are `words`, or else the `top` most frequent, less the kinds in `skip` and what `exclude` matches.
    """
    vocabulary = tests.finder.vocabulary
    if words is not None:
        targets = sorted(tests.finder.several(words, "words="), key=lambda target: (-target.n, target.forms))
        description = counted(len(targets), "named word")
    else:
        if top is not None:
            check_count("top", top)
        targets = word_targets(vocabulary, range(vocabulary.size)[:top])
        description = f"the {counted(len(targets), 'most frequent word')}"

    removed = []
    for name in dict.fromkeys(as_list(skip)):
        check_choice("skip", name, _SKIPPED_KINDS)
        if name == "names" and not any(map(vocabulary.is_name, vocabulary.words)):
            warn("skip='names' goes by capital letters, and found none. List the names in exclude= instead.")
        kept = [target for target in targets if tests.kind(target) != _SKIPPED_KINDS[name]]
        removed.append(f"{len(targets) - len(kept):,} {name}")
        targets = kept
    if unwanted := [exclude] if isinstance(exclude, Mapping) else as_list(exclude):
        kept = tests.finder.without(targets, unwanted)
        removed.append(f"{len(targets) - len(kept):,} excluded")
        targets = kept
    if not targets:
        raise InputError("skip= and exclude= leave no word to test. Raise top, or leave fewer words out.")
    return targets, f"{description}, less {', '.join(removed)}" if removed else description


def drift_table(
    tests: DriftTests | StoredTests,
    targets: list[Target],
    question: Question,
    decision: Decision,
    progress: Progress,
    embedding: Embedding | None = None,
) -> pd.DataFrame:
    """The table for the `targets`, which are the correction's family. Only the published test needs the `embedding`."""
    is_robust = decision.test == "robust"
    columns = TEST_COLUMNS + ([] if is_robust else ["l2", "cosine", "kl"]) + READING_COLUMNS
    if not question.terms:
        return pd.DataFrame(columns=columns)
    if embedding is None:
        results = robust_tables(tests, targets, question, progress)
    else:
        results = [
            paper_tests(embedding, tests.usage, term, targets, question.between, question.at) for term in question.terms
        ]
        results = [result.assign(kind=list(map(tests.kind, targets)), phrase="") for result in results]

    tables, order = [], _ORDERS[decision.sort]
    for term, result in zip(question.terms, results, strict=True):
        cells = tested_cells(tests.design, term, question.between, question.at)
        if not (is_robust and cells.all()):
            result = result.assign(**tests.for_term(term, question.at).counts(targets, cells, drawn=is_robust))
        if is_robust and decision.conf_level != _STORED_CONF_LEVEL:
            result = with_intervals(_having("noise", result, tests), decision.conf_level)
        if decision.min_change:
            result = result.assign(p_value=threshold_p_values(_having("length", result, tests), decision.min_change))
        adjusted = adjust(result["p_value"].to_numpy(), decision.correction, decision.alpha)
        rests = result["phrase"] != ""
        table = result.assign(
            word=[target.name for target in targets],
            term=term.label,
            p_adjusted=adjusted,
            significant=adjusted <= decision.alpha,
            kind=result["kind"].mask(rests, "phrase"),
            note=result["note"].mask(rests, result["phrase"].map('rests on the phrase "{}"'.format)),
        )
        tables.append(
            table.reindex(columns=columns).sort_values(list(order), ascending=list(order.values()), kind="stable")
        )
    return pd.concat(tables, ignore_index=True)


def robust_tables(
    tests: DriftTests | StoredTests, targets: list[Target], question: Question, progress: Progress
) -> list[pd.DataFrame]:
    """For each term, a row per target: the fields of `WordTest`, its 95% intervals, and the `READING_COLUMNS`."""
    if isinstance(tests, StoredTests) and question.between is None and not question.at:
        tables = [tests.rows(term.label, targets) for term in question.terms]
        if tests.encoding is None:
            return tables
        peers = _peers(targets, targets)
        return [table.assign(percentile=_percentiles(table["change"].to_numpy(float), peers)) for table in tables]

    tests = tests.with_texts()
    vocabulary = tests.finder.vocabulary
    panel = targets if tests.contexts.is_costly else word_targets(vocabulary, _panel(vocabulary.size))
    needed, peers = np.unique(_peers(targets, panel), return_inverse=True)

    progress.stage("Testing words", 100)
    tables = []
    for results in tests.robust(question, targets + [panel[i] for i in needed], progress):
        table = tabulated(results, tests.contexts.word_distance)
        percentiles = _percentiles(table["change"].to_numpy(), len(targets) + peers.reshape(len(targets), -1))
        tables.append(table.head(len(targets)).assign(percentile=percentiles, kind=list(map(tests.kind, targets))))
    return tables


def _having(column: str, result: pd.DataFrame, tests: DriftTests | StoredTests) -> pd.DataFrame:
    """The result, if every test has a value in the `column`. What a file did not store needs the texts."""
    if result[column].count() < result["p_value"].count():
        tests.with_texts()
    return result


def _panel(n_words: int) -> np.ndarray:
    """Fixed words, evenly spaced in the log of their rank, so that no percentile depends on what else is asked."""
    ranks = np.round(2 ** np.arange(0, np.log2(n_words) + 1e-9, 1 / _PANEL_PER_DOUBLING))
    return np.unique(ranks.astype(np.int64).clip(max=n_words)) - 1


def _peers(targets: list[Target], panel: list[Target]) -> np.ndarray:
    """(targets, peers): the places in the `panel` of the words that are about as frequent as each target."""
    counts, panel_counts = (np.array([target.n for target in some]) for some in (targets, panel))
    order, size = np.argsort(-panel_counts, kind="stable"), min(_PEERS, len(panel))
    firsts = (np.searchsorted(-panel_counts[order], -counts) - size // 2).clip(0, len(panel) - size)
    return np.asarray(order[firsts[:, None] + np.arange(size)])


def _percentiles(changes: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """(targets,): the percentage of the testable peers that changed less. The targets' `changes` come first."""
    of_target, of_peers = changes[: len(peers), None], changes[peers]
    below = (of_peers < of_target).sum(axis=1) + (of_peers == of_target).sum(axis=1) / 2
    n = (~np.isnan(of_peers)).sum(axis=1)
    return np.where(np.isnan(of_target[:, 0]) | (n < _FEWEST_PEERS), np.nan, 100 * below / n.clip(min=1))


def two_targets(tests: DriftTests | StoredTests, a: Any, b: Any, caller: str) -> list[Target]:
    """The targets of the arguments `a` and `b`, which must have no form in common."""
    targets = [tests.finder.one(a, "a"), tests.finder.one(b, "b")]
    if shared := set(targets[0].forms) & set(targets[1].forms):
        word = spelled(min(shared), tests.finder.vocabulary)
        raise InputError(f"{caller} needs two different words, but got {word!r} twice.")
    return targets


def comparison_table(
    tests: DriftTests, a: Any, b: Any, at: At, conf_level: float, embedding: Embedding | None
) -> pd.DataFrame:
    """One row: do two words have the same vector? With an `embedding`, by the published test."""
    documents, targets = tests.documents, two_targets(tests, a, b, "compare()")
    inside = documents.design.documents_at(at, trends=False)
    uses = [(documents if embedding else tests).places(target, inside) for target in targets]
    both, sizes = joined_places(documents.corpus, *uses), np.array([len(places) for places in uses])
    names = [f"{describe_values(at or {}) or 'the texts'} ({target.name!r})" for target in targets]
    if embedding:
        means, variances = embedding.target_means(at, targets), embedding.target_variances(at, targets)
        result = published_table(means[:, None], variances[:, None], sizes[:, None], names)
    else:
        units = tests.builder.units(None, both, sides=np.repeat([0, 1], sizes))
        found = robust_test(units, _word_as_term(documents.design, at, names))
        result = tabulated([found], tests.contexts.word_distance, conf_level)[
            [*_RESULT_COLUMNS, "note", *CHANGE_COLUMNS]
        ]
    counts = {"n_a": sizes[0], "n_b": sizes[1], "n_clusters": documents.count_clusters(both)}
    return pd.DataFrame([{"a": targets[0].name, "b": targets[1].name, **counts}]).join(result)


def _word_as_term(design: Design, at: At, names: list[str]) -> Hypothesis:
    """That the word makes no difference, given the covariates: a row per cell for the first word, then the second."""
    matrix, target = design.cells.matrix, design.frame_at(at).head(1)
    second = np.repeat([0.0, 1.0], len(matrix))[:, None]
    nuisance = [with_intercept(np.tile(matrix, (2, 1)))]
    # Along a trend the words' difference gets a slope of its own, which is zero at the value asked for.
    fixed = {design.find_column(name) for name in at or {}}
    for atom, factor in design.factors.items():
        if not isinstance(factor, Categorical) and fixed.issuperset(atom.columns):
            distance = factor.basis(design.frame.iloc[design.cells.first_documents]) - factor.basis(target)
            nuisance.append(second * np.tile(distance, (2, 1)))
    return Hypothesis(np.hstack(nuisance), second, {name: second[:, 0] == side for side, name in enumerate(names)})
