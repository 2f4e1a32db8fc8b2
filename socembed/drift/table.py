"""The drift table: a test per word and term, corrected over each term's family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.cells import At, Design
from socembed.design.hypotheses import tested_cells
from socembed.drift.change import CHANGE_COLUMNS, change_table, threshold_p_values
from socembed.drift.corrections import adjust, correction_name
from socembed.drift.hotelling import paper_tests
from socembed.drift.percentiles import panel, peers, percentiles
from socembed.drift.word_tests import DriftTests, Question, StoredTests
from socembed.errors import InputError, check_between, check_choice
from socembed.models.embedding import Embedding
from socembed.text.targets import Target, word_targets

TEST_COLUMNS = ["word", "term", "n", "n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df"]
TEST_COLUMNS += ["p_value", "p_adjusted", "significant", "note"]
PAPER_COLUMNS = ["l2", "cosine", "kl"]
READING_COLUMNS = [*CHANGE_COLUMNS, "percentile", "kind"]
# The columns to sort by, and for each whether low values come first.
_ORDERS = {
    "estimate": {"significant": False, "estimate": False},
    "change": {"change_low": False, "change": False, "significant": False, "estimate": False},
    "p_value": {"p_value": True, "statistic": False},
}


@dataclass(frozen=True)
class Decision:
    """Which test to make, and how to judge and order its results. The fields are arguments of `drift`.

    A `brief` table leaves out what needs further tests: percentiles and phrases.
    """

    correction: str = "fdr_bh"
    alpha: float = 0.05
    min_change: float = 0
    sort: str = "change"
    test: str = "robust"
    brief: bool = False

    def __post_init__(self) -> None:
        check_choice("test", self.test, ["robust", "paper"])
        check_between("alpha", self.alpha, 0, 1)
        check_choice("sort", self.sort, _ORDERS)
        correction_name(self.correction)
        if self.min_change != 0:
            check_between("min_change", self.min_change, 0, 1)
        if self.test == "paper" and (self.min_change or self.sort == "change"):
            raise InputError("The published test has no `change`. Use test='robust' for min_change= or sort='change'.")


def ask(design: Design, term: str | None, between: Sequence[Any] | None = None, at: At = None) -> Question:
    """The question about the named term, or else about each."""
    terms = list(design.terms) if term is None else [design.find_term(term)]
    if between is not None and len(terms) != 1:
        raise InputError("between= needs the term whose values it names, as in drift('decade', between=...).")
    return Question(design, terms, between, at)


def drift_table(
    tests: DriftTests | StoredTests,
    embedding: Embedding,
    targets: list[Target],
    question: Question,
    decision: Decision,
    progress: Progress,
) -> pd.DataFrame:
    """The table for the `targets`, which are the correction's family. Only the published test uses the vectors."""
    columns = TEST_COLUMNS + (PAPER_COLUMNS if decision.test == "paper" else []) + READING_COLUMNS
    if not question.terms:
        return pd.DataFrame(columns=columns)
    if decision.brief:
        results = [
            table.assign(kind="", phrase="") for table in _measured(tests.with_texts(), targets, question, progress)
        ]
    elif decision.test == "robust":
        results = robust_tables(tests, targets, question, progress)
    else:
        own = {"kind": list(map(tests.kind, targets)), "phrase": ""}
        results = [
            paper_tests(embedding, tests.usage, term, targets, question.between, question.at).assign(**own)
            for term in question.terms
        ]

    words, tables = pd.DataFrame({"word": [target.name for target in targets]}), []
    for term, result in zip(question.terms, results, strict=True):
        cells = tested_cells(embedding.design, term, question.between, question.at)
        counts = words.join(tests.for_term(term, question.at).counts(targets, cells, drawn=decision.test == "robust"))
        if decision.min_change and result["length"].count() < result["p_value"].count():  # an older file's table
            tests.with_texts()
        table = _decided(result, decision).assign(**counts, term=term.label).reindex(columns=columns)
        order = _ORDERS[decision.sort]
        tables.append(table.sort_values(list(order), ascending=list(order.values()), kind="stable"))
    return pd.concat(tables, ignore_index=True)


def robust_tables(
    tests: DriftTests | StoredTests, targets: list[Target], question: Question, progress: Progress
) -> list[pd.DataFrame]:
    """For each term, a row per target: the fields of `WordTest`, the `READING_COLUMNS`, and any `phrase`."""
    if isinstance(tests, StoredTests) and question.between is None and not question.at:
        return [tests.rows(term.label, targets) for term in question.terms]
    tests = tests.with_texts()
    reference, places = _peers(tests, targets)
    progress.stage("Testing words", 80)
    measured = _measured(tests, targets + reference, question, progress)
    progress.stage("Finding phrases", 100)
    tables = []
    for table, phrases in zip(measured, tests.phrases(question, targets, progress), strict=True):
        changes, peer_changes = np.split(table["change"].to_numpy(), [len(targets)])
        reading = {"percentile": percentiles(changes, peer_changes[places]), "kind": list(map(tests.kind, targets))}
        tables.append(table.head(len(targets)).assign(**reading, phrase=phrases))
    return tables


def _measured(tests: DriftTests, targets: list[Target], question: Question, progress: Progress) -> list[pd.DataFrame]:
    tables = map(tests.scaled, tests.robust(question, targets, progress))
    return [table.join(change_table(table)) for table in tables]


def _peers(tests: DriftTests, targets: list[Target]) -> tuple[list[Target], np.ndarray]:
    """The words that the targets are compared with, and (targets, peers): the places of each target's among them."""
    vocabulary = tests.documents.corpus.vocabulary
    if tests.contexts is tests.windows:
        candidates = word_targets(vocabulary, panel(vocabulary.size))
    else:  # describing a panel of further words could take hours
        candidates = sorted(targets, key=lambda target: -target.n)
    found = peers(*(np.array([target.n for target in some]) for some in (targets, candidates)))
    needed, places = np.unique(found, return_inverse=True)
    return [candidates[i] for i in needed], places.reshape(found.shape)


def _decided(result: pd.DataFrame, decision: Decision) -> pd.DataFrame:
    """The results with their corrected p-values, and with phrases as kinds and notes."""
    p_values = threshold_p_values(result, decision.min_change) if decision.min_change else result["p_value"]
    adjusted = adjust(p_values.to_numpy(), correction_name(decision.correction), decision.alpha)
    rests = result["phrase"] != ""
    return result.assign(
        p_value=p_values,
        p_adjusted=adjusted,
        significant=adjusted <= decision.alpha,
        kind=result["kind"].mask(rests, "phrase"),
        note=result["note"].mask(rests, result["phrase"].map('rests on the phrase "{}"'.format)),
    )
