"""The data behind the results, for reading or for R: a row per use, or per document."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.contrasts.curves import CurveQuestion
from socembed.design.levels import By, with_levels
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_choice, check_count
from socembed.text.places import Places, find_places, passages
from socembed.text.targets import Target


def use_table(
    tests: DriftTests, targets: list[Target], by: By, axis: Sequence[Any] | None, vectors: bool, width: int, per: str
) -> pd.DataFrame:
    """The targets' rows, in the order of the texts, with the data's columns."""
    check_choice("per", per, ["use", "document"])
    check_count("width", width)
    if per == "document" and (by is not None or vectors):
        raise InputError("per='document' gives counts. For positions and vectors, leave it out.")
    if axis is not None and by is None:
        raise InputError("axis= needs by=, as in curve(). For documents' positions on an axis, use score_documents().")
    question, data = None if by is None else CurveQuestion.of(tests, by, None, axis), tests.table.whole()
    labels, data = data.index.to_flat_index(), data.reset_index(drop=True)
    if question is not None:
        levels = pd.Series(question.by.labels[question.by.codes], name=question.by.column)
        data = (
            data if levels.name in data and data[levels.name].tolist() == levels.tolist() else with_levels(data, levels)
        )

    tables = []
    for target in targets:
        documents, own = _counts(tests, target) if per == "document" else _uses(tests, target, question, width)
        own = pd.DataFrame({"word": [target.name] * len(own), "row": labels[documents]}).join(own)
        last = _vectors(tests, target) if vectors else pd.DataFrame()
        beside = (
            data.iloc[documents].set_axis(own.index).rename(columns={name: f"{name}_data" for name in [*own, *last]})
        )
        tables.append(pd.concat([own, beside, last.reindex(own.index)], axis=1))
    return pd.concat(tables, ignore_index=True)


def _counts(tests: DriftTests, target: Target) -> tuple[np.ndarray, pd.DataFrame]:
    lengths = tests.documents.corpus.tokens.lengths
    n = np.bincount(find_places(tests.documents.corpus, target).documents, minlength=len(lengths))
    return np.arange(len(lengths)), pd.DataFrame({"n": n, "n_words": lengths})


def _uses(
    tests: DriftTests, target: Target, question: CurveQuestion | None, width: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each use's document; and its passage, with its position if there is a `question`."""
    places = find_places(tests.documents.corpus, target)
    table = pd.DataFrame(
        {"passage": [one.marked() for one in passages(tests.documents.corpus, places, width)]}, dtype=str
    )
    if question is not None:
        positions = question.positions(target)
        single = positions.of_uses(np.arange(len(positions.places))) if len(positions.places) else np.zeros(0)
        found = {"position": single, "weight": positions.weights[positions.row]}
        table = table.join(pd.DataFrame(found, _numbers(tests, target, positions.places)))
    return places.documents, table


def _vectors(tests: DriftTests, target: Target) -> pd.DataFrame:
    """Those of the uses that tests rest on, indexed by their numbers among all uses."""
    uses = tests.contexts.uses(places := tests.places(target))
    mean, sums = uses.sums(np.arange(len(places)), 1 / uses.sizes.clip(min=1), max(len(places), 1))
    return pd.DataFrame(mean + sums[: len(places)], _numbers(tests, target, places))[uses.sizes > 0].add_prefix("dim_")


def _numbers(tests: DriftTests, target: Target, some: Places) -> np.ndarray:
    corpus = tests.documents.corpus
    return np.searchsorted(find_places(corpus, target).token_ranges(corpus)[0], some.token_ranges(corpus)[0])
