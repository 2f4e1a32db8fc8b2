"""Say what changed: the context words behind a drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.levels import Levels, term_levels
from socembed.drift.departures import Departures, departures
from socembed.drift.word_tests import DriftTests
from socembed.errors import check_count, warn
from socembed.formula.terms import Term
from socembed.text.targets import Target

_COLUMNS = ["level", "context", "n", "per_1000", "per_1000_elsewhere", "share", "level_share"]
STORY_COLUMNS = ["where", "rose", "fell"]
_STORY_WORDS, _STORY_USES = 3, 50_000


def explanation_table(
    tests: DriftTests, target: Target, term: Term, between: Sequence[Any] | None, k: int
) -> pd.DataFrame:
    """Split each level's departure from the others, in the space of the windows, among the context words."""
    check_count("k", k)
    levels = term_levels(tests.documents.design, term, between)
    places = tests.documents.places(target, levels.of_document >= 0)
    if len(np.unique(levels.of_document[places.documents])) < 2:
        warn(
            f"{target.name!r} occurs in fewer than two of those levels of {term.label}, so there is nothing to explain."
        )
        return pd.DataFrame(columns=_COLUMNS)
    found = departures(tests.for_term(term), places, term, levels)
    if not found.varies.any():
        warn(f"Where {target.name!r} occurs, {term.label} does not vary given the other terms.")
        return pd.DataFrame(columns=_COLUMNS)
    frames = [
        _marking_words(tests, found, level, k).assign(level=levels.names[level], level_share=found.shares[level])
        for level in np.flatnonzero(found.varies).tolist()
    ]
    return pd.concat(frames, ignore_index=True)[_COLUMNS]


def story(tests: DriftTests, target: Target, term: Term, levels: Levels) -> tuple[str, str, str]:
    """A drift in brief: where it is, and the context words that rose and fell there.

    Levels with an order are split at the point that parts them best. Of others, the most distinct stands against
    the rest, and of two, the second.
    """
    places = tests.documents.places(target).in_order(tests.documents.corpus, _STORY_USES)
    by_level = departures(tests.for_term(term), places, term, levels) if len(places) else None
    if by_level is None or by_level.varies.sum() < 2:
        return "", "", ""
    present, numbers = np.flatnonzero(by_level.varies), np.arange(len(levels.names))
    candidates = present[1:] if levels.ordered or len(present) == 2 else present
    sides = numbers >= candidates[:, None] if levels.ordered else numbers == candidates[:, None]
    best = int(by_level.separation(sides).argmax())
    halves = by_level.merged(sides[best])
    fell, rose = (", ".join(_marking_words(tests, halves, side, _STORY_WORDS)["context"]) for side in (0, 1))
    return (
        f"{levels.starts[candidates[best]]} on" if levels.ordered else str(levels.names[candidates[best]]),
        rose,
        fell,
    )


def _marking_words(tests: DriftTests, found: Departures, level: int, k: int) -> pd.DataFrame:
    """The `k` context words that do most to set a level apart. Function words come only after all others."""
    parts, (here, there) = found.parts(level), found.counts(level)
    rate_here, rate_there = 1000 * here / max(here.sum(), 1), 1000 * there / max(there.sum(), 1)
    words = np.flatnonzero((rate_here > rate_there) & (parts > 0))
    is_function = np.isin(words, np.flatnonzero(tests.kinds.is_function))
    words = words[np.lexsort([-parts[words], is_function])[:k]]
    return pd.DataFrame(
        {
            "context": pd.Series([tests.documents.corpus.vocabulary.types[i] for i in words], dtype=str),
            "n": here[words],
            "per_1000": rate_here[words],
            "per_1000_elsewhere": rate_there[words],
            "share": parts[words] / parts[parts > 0].sum(),
        }
    )
