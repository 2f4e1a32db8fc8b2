"""Each document's position on an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import expand_ranges
from socembed.contexts.protocol import profile
from socembed.contrasts.axes import build_axis, reading_contexts
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError
from socembed.text.places import Places, find_places, places_at
from socembed.text.stream import TokenStream
from socembed.text.targets import Target

_ENCODED_PER_DOCUMENT = 16


def score_table(tests: DriftTests, axis: Sequence[Any], around: Target | None, with_data: bool) -> pd.DataFrame:
    """A row per document, indexed as the data. `n` counts the words or uses that its position rests on."""
    if not with_data and (tests.table.had_repeated_index or not tests.table.frame.index.is_unique):
        raise InputError(
            "The data's index has repeated labels, as after pd.concat(), so joining the scores to it would mix up the "
            "documents. Pass with_data=True, which gives each document's columns beside its score."
        )
    line, corpus, contexts = build_axis(tests, axis), tests.documents.corpus, reading_contexts(tests)
    stream, n_documents = corpus.stream, corpus.stream.n_documents
    if around is None and tests.contexts is tests.windows:
        by_document, n = contexts.corpus_profile(np.arange(n_documents)), np.diff(stream.starts)
    else:
        places = _spread_over_documents(stream) if around is None else find_places(corpus, around)
        by_document = profile(contexts.uses(places), places.documents, n_documents)
        n = np.bincount(places.documents, minlength=n_documents)
    positions = np.where(by_document.sizes >= 1, line.positions(by_document.overall + by_document.excess), np.nan)
    if not with_data:
        return pd.DataFrame({"estimate": positions, "n": n}, tests.table.frame.index)
    return (
        tests.table.whole().rename(columns={"estimate": "estimate_data", "n": "n_data"}).assign(estimate=positions, n=n)
    )


def _spread_over_documents(stream: TokenStream) -> Places:
    """Evenly spaced words of each document, for an encoder, which could not read them all."""
    lengths = np.diff(stream.starts)
    sizes = lengths.clip(max=_ENCODED_PER_DOCUMENT)
    turn, document = expand_ranges(np.zeros_like(sizes), sizes), np.repeat(np.arange(len(sizes)), sizes)
    return places_at(stream, stream.starts[document] + (2 * turn + 1) * lengths[document] // (2 * sizes[document]))
