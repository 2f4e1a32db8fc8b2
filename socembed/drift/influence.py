"""Which single cluster, or single context word, does most to make a word's drift?"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.clusters import Grouping
from socembed.design.hypotheses import build_hypothesis
from socembed.design.levels import term_levels
from socembed.drift.change import change_table
from socembed.drift.departures import Departures, departures
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.word_tests import DriftTests, for_each
from socembed.errors import InputError, check_count
from socembed.formula.terms import Term
from socembed.text.places import Places
from socembed.text.targets import Target

_SPARE_CANDIDATES = 15


class _Omission(NamedTuple):
    """`uses` (uses,) marks what is left out."""

    left_out: Any
    what: str
    column: Any
    uses: np.ndarray


def influence_table(
    tests: DriftTests, target: Target, term: Term, between: Sequence[Any] | None, k: int
) -> pd.DataFrame:
    """Candidates are chosen by their part of the difference between the levels, and then left out one by one."""
    check_count("k", k)
    tests = tests.for_term(term)
    design, builder = tests.documents.design, tests.builder
    hypothesis, places = build_hypothesis(design, term, between), builder.places(target)

    def test(uses: Places) -> WordTest:
        return robust_test(builder.units(target, uses), hypothesis, builder.corpus)

    if (whole := test(places)).note:
        raise InputError(f"{target.name!r} cannot be tested for {term.label} ({whole.note}), so nothing has influence.")
    found = departures(tests, places, term, term_levels(design, term, between))
    n = k + _SPARE_CANDIDATES
    omissions = [*_clusters(tests, places, found, n), *_context_words(tests, found, n)]
    results = for_each(lambda omission: test(places[~omission.uses]), omissions, Progress())
    outcomes = pd.DataFrame(list(map(vars, [whole, *results])))
    changes = change_table(outcomes)["change"].to_numpy()
    table = pd.DataFrame(
        {
            "left_out": pd.Series([omission.left_out for omission in omissions], dtype=object),
            "what": [omission.what for omission in omissions],
            "change": changes[1:],
            "p_value": outcomes["p_value"].to_numpy()[1:],
            "change_with_all": changes[0],
            "n_left_out": [int(omission.uses.sum()) for omission in omissions],
            "column": [omission.column for omission in omissions],
            "note": outcomes["note"].to_numpy()[1:],
        }
    )
    moved = np.nan_to_num(np.abs(changes[1:] - changes[0]), nan=np.inf)  # a test that cannot do without it comes first
    return table.iloc[np.argsort(-moved, kind="stable")].groupby("what").head(k).reset_index(drop=True)


def _clusters(tests: DriftTests, places: Places, found: Departures, n: int) -> Iterator[_Omission]:
    """Of each cluster column, the `n` clusters with the largest parts."""
    for way in tests.documents.tested_clusters.named:
        present, cluster = np.unique(way.codes[found.documents], return_inverse=True)
        for code in present[np.argsort(-np.abs(np.bincount(cluster, found.document_parts())), kind="stable")[:n]]:
            uses = way.codes[places.documents] == code
            yield _Omission(_label(tests, way, int(np.argmax(way.codes == code))), "cluster", way.column or "", uses)


def _label(tests: DriftTests, way: Grouping, document: int) -> Any:
    """The name of a document's cluster, which a saved model may lack."""
    frame = tests.table.frame
    row = frame.index[document]
    if way.column is None:
        return row
    return frame[way.column].iloc[document] if way.column in frame else f"that of row {row}"


def _context_words(tests: DriftTests, found: Departures, n: int) -> Iterator[_Omission]:
    """The `n` words with the largest parts, other than function words. Each goes with the uses that it stands near."""
    parts = np.sum([found.parts(level) for level in np.flatnonzero(found.varies).tolist()], axis=0)
    parts[np.flatnonzero(tests.kinds.is_function)] = 0
    for word in np.argsort(-parts, kind="stable")[: min(n, np.count_nonzero(parts > 0))]:
        uses = (found.uses.words == word).any(axis=(1, 2))
        yield _Omission(tests.documents.corpus.vocabulary.types[word], "context", "", uses)
