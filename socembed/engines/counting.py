"""From tokens to pair counts by covariate cell, and to context vectors that never saw the covariates."""

import numpy as np

from socembed.corpus.pairs import PairCounts, count_pairs, pool_cells
from socembed.corpus.stream import TokenStream, subsample
from socembed.engines.warm_start import Factorization, factorize
from socembed.errors import InputError
from socembed.runtime.progress import Progress


def count_and_factorize(
    stream: TokenStream,
    document_cells: np.ndarray | None,
    threshold: float | None,
    window: int,
    dim: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[PairCounts, Factorization]:
    """Counts after subsampling, and their PMI in `dim - 1` dimensions: one is left for negative sampling's offset."""
    progress.stage("Counting pairs", 25)
    counts = count_pairs(stream if threshold is None else subsample(stream, threshold, rng), window, document_cells)
    if counts.n_rows == 0:
        raise InputError(
            "No two vocabulary words stand in the same document once frequent words are subsampled, so "
            "there is nothing to learn from. Use longer documents, lower min_count, or pass subsample=None."
        )
    progress.advance(0.5)
    return counts, factorize(pool_cells(counts), dim - 1, rng)
