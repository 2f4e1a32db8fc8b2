"""Passages that show how a group uses a word."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from socembed.contexts.protocol import profile
from socembed.design.cells import At
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_count, warn
from socembed.models.embedding import cosine
from socembed.text.passages import passages
from socembed.text.places import find_places
from socembed.text.targets import Target

_SAMPLED_USES = 20_000


def example_table(
    tests: DriftTests, target: Target, at: At, k: int, width: int, columns: Sequence[Hashable]
) -> pd.DataFrame:
    """The passages most like the group's mean context, from as many clusters and documents as possible."""
    check_count("k", k)
    check_count("width", width)
    documents, design = tests.documents, tests.documents.design
    names = _further_columns(tests, columns)
    inside, places = design.documents_at(at), find_places(documents.corpus, target)
    places = places[inside[places.documents]].in_order(documents.corpus, max(_SAMPLED_USES, 2 * k))
    if len(places) == 0:
        warn(f"{target.name!r} does not occur in the {int(inside.sum()):,} documents with at={at!r}.")

    by_use = profile(tests.windows.topical.uses(places), np.arange(len(places)), len(places))
    clusters = documents.tested_clusters.ways[0].codes[places.documents]
    uses = pd.DataFrame({"document": places.documents, "cluster": clusters})
    uses = uses.iloc[np.argsort(-cosine(by_use.overall + by_use.excess, by_use.overall), kind="stable")]
    turns = [uses.groupby(column).cumcount() for column in ("cluster", "document")]
    places = places[uses.index[np.lexsort(turns)[:k]].to_numpy()]

    labels = pd.DataFrame({"row": documents.table.frame.index[places.documents].to_flat_index()})
    beside = [frame.iloc[places.documents].reset_index(drop=True) for frame in (design.frame, tests.table.whole(names))]
    quoted = [passage.marked() for passage in passages(documents.corpus, places, width)]
    return pd.concat([labels, *beside, pd.Series(quoted, dtype=str, name="passage")], axis=1)


def _further_columns(tests: DriftTests, columns: Sequence[Hashable]) -> list[Hashable]:
    """Those that are not shown anyway, by their names in the data."""
    formula, names = tests.documents.design.formula, dict.fromkeys(map(tests.table.own_name, columns))
    if formula.text_column in names:
        raise InputError("columns= cannot name the texts. Raise width= to see more of them.")
    for name in names:
        tests.table.check_has(name, "columns=")
    return [name for name in names if name not in formula.columns]
