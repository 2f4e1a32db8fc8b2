"""Passages that show how a group uses a word."""

import numpy as np
import pandas as pd

from socembed.contexts.protocol import evenly, profile
from socembed.contexts.windows import Windows
from socembed.design.cells import At
from socembed.design.documents import Documents
from socembed.errors import check_count, warn
from socembed.models.posterior.distances import cosine

_SAMPLED_USES = 20_000


def example_table(documents: Documents, windows: Windows, word: str, at: At, k: int, width: int) -> pd.DataFrame:
    """The passages most like the group's mean context, from as many clusters and documents as possible."""
    check_count("k", k)
    check_count("width", width)
    corpus, design = documents.corpus, documents.design
    index, inside = corpus.vocabulary.index(word), design.documents_at(at)
    positions = corpus.stream.occurrences(index)
    positions = positions[inside[corpus.stream.documents[positions]]]
    if len(positions) == 0:
        warn(f"{word!r} does not occur in the {int(inside.sum()):,} documents with at={at!r}.")
    # The same uses in the stream of all tokens, which has the rare words that a passage needs.
    in_text = np.flatnonzero(corpus.tokens.ids == index)
    in_text = in_text[inside[np.searchsorted(corpus.tokens.starts, in_text, side="right") - 1]]
    positions, in_text = (evenly(found, max(_SAMPLED_USES, 2 * k)) for found in (positions, in_text))

    by_use = profile(windows.topical.uses(positions), np.arange(len(positions)), len(positions))
    rows = corpus.stream.documents[positions]
    uses = pd.DataFrame(
        {"document": rows, "cluster": documents.tested_clusters.ways[0].codes[rows], "position": in_text}
    )
    uses = uses.iloc[np.argsort(-cosine(by_use.overall + by_use.excess, by_use.overall), kind="stable")]
    turns = [uses.groupby(column).cumcount() for column in ("cluster", "document")]
    uses = uses.iloc[np.lexsort(turns)[:k]]

    passages = []
    for document, position in zip(uses["document"], uses["position"], strict=True):
        start, stop = corpus.tokens.starts[document : document + 2]
        ids = corpus.tokens.ids[max(start, position - width) : min(stop, position + width + 1)]
        passages.append(" ".join(corpus.vocabulary.types[i] for i in ids))
    labels = pd.DataFrame({"row": documents.table.frame.index[uses["document"]].to_flat_index()})
    covariates = design.frame.iloc[uses["document"]].reset_index(drop=True)
    return pd.concat([labels, covariates, pd.Series(passages, dtype=str, name="passage")], axis=1)
