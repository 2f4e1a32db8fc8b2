"""The rows that a summary shows, each with its story."""

from collections.abc import Sequence

import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.levels import term_levels
from socembed.drift.explanation import STORY_COLUMNS, story
from socembed.drift.family import Family
from socembed.drift.table import Decision, ask, drift_table
from socembed.drift.word_tests import DriftTests, StoredTests, for_each
from socembed.errors import InputError, as_list, check_choice, check_count
from socembed.formula.terms import Term
from socembed.models.embedding import Embedding
from socembed.text.kinds import KINDS
from socembed.text.targets import Target

_RANGES = 8  # into which a trend is cut, to find where it is steepest


def findings(
    tests: DriftTests | StoredTests,
    embedding: Embedding,
    family: Family,
    decision: Decision,
    kinds: Sequence[str] | None,
    rows: int,
    show_all: bool,
    progress: Progress,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The drift table of all terms, the rows of it to show, and the kinds that those are chosen from."""
    check_count("rows", rows, 0)
    chosen, question = checked_kinds(kinds), ask(embedding.design, None)
    drift = drift_table(tests, embedding, family.targets, question, decision, progress)
    shown = drift if show_all else leading_rows(drift, chosen, rows)
    shown = with_stories(shown, tests, family.targets, question.terms, shown["significant"])
    return drift, shown, list(KINDS) if show_all else chosen


def checked_kinds(kinds: Sequence[str] | str | None) -> list[str]:
    """None stands for all."""
    chosen = list(KINDS) if kinds is None else as_list(kinds)
    if not chosen:
        raise InputError("kinds= is empty. Name at least one, such as kinds=['word', 'name'], or pass None for all.")
    for kind in chosen:
        check_choice("kinds", kind, KINDS)
    return chosen


def leading_rows(drift: pd.DataFrame, kinds: list[str], rows: int) -> pd.DataFrame:
    """The first rows of each term that have an estimate, and are of the `kinds` or of none that is known."""
    wanted = drift["estimate"].notna() & (drift["kind"].isin(kinds) | drift["kind"].isna())
    return drift[wanted].groupby("term", sort=False).head(rows)


def with_stories(
    shown: pd.DataFrame, tests: DriftTests | StoredTests, targets: list[Target], terms: Sequence[Term], told: pd.Series
) -> pd.DataFrame:
    """Rows of a drift table, with the `STORY_COLUMNS` filled in where `told`. Noise would make a story too."""
    by_name, table = {target.name: target for target in targets}, shown.assign(**dict.fromkeys(STORY_COLUMNS, ""))
    for term in terms:
        rows = table.index[(table["term"] == term.label) & told]
        own = [by_name[name] for name in table.loc[rows, "word"]]
        if own:
            table.loc[rows, STORY_COLUMNS] = _stories(tests, own, term)
    return table


def _stories(tests: DriftTests | StoredTests, targets: list[Target], term: Term) -> list[Sequence[str]]:
    if isinstance(tests, StoredTests):
        return list(tests.rows(term.label, targets)[STORY_COLUMNS].to_numpy())
    levels = term_levels(tests.documents.design, term, ranges=_RANGES)
    return list(for_each(lambda target: story(tests, target, term, levels), targets, Progress()))
