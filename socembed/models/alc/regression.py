"""Regress each word's mean contexts on the design, and estimate the transform."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed.design.cells import Cells
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError
from socembed.models.alc.neighborhoods import Neighborhoods
from socembed.runtime.kernels import thread_map
from socembed.runtime.progress import Progress
from socembed.text.stream import TokenStream

_FEWEST_WORDS = 10


@dataclass(frozen=True)
class Regressed:
    """Per word: coefficients of the windows' mean vectors, before any transform; their mean; and their number."""

    coefficients: np.ndarray
    means: np.ndarray
    uses: np.ndarray


def regress(stream: TokenStream, around: Neighborhoods, cells: Cells, n_words: int, progress: Progress) -> Regressed:
    """Least squares for each word. What its uses leave undetermined, such as a level without any, is zero."""
    design = with_intercept(cells.matrix)
    ridge = 1e-9 * np.diag(np.arange(design.shape[1]) > 0)

    def one(word: int) -> tuple[np.ndarray, np.ndarray, float]:
        positions = stream.occurrences(word)
        groups, present = pd.factorize(cells.of_document[stream.documents[positions]])
        (sums, counts), x = around.sums(positions, groups), design[present]
        shares, n = (counts if counts.any() else counts + 1), max(counts.sum(), 1)
        coefficients = np.linalg.solve(x.T * (shares / shares.sum()) @ x + ridge, x.T @ sums / n)
        progress.advance(float(stream.word_starts[word + 1] / stream.word_starts[n_words]))
        return coefficients.astype(np.float32), sums.sum(axis=0) / n, counts.sum()

    with threadpool_limits(1, user_api="blas"):
        return Regressed(*map(np.array, zip(*thread_map(one, range(n_words)), strict=True)))


def estimate_transform(regressed: Regressed, vectors: np.ndarray) -> tuple[np.ndarray, int, float]:
    """The A that takes a word's mean context to its own vector, how many words it rests on, and how well it does.

    Words weigh by the log of their uses. A small corpus has hardly more words than A has columns, so A is shrunk
    toward a multiple of the identity, by the amount with the least leave-one-out error. The last result is the
    share of the vectors' variance that A explains in that test.
    """
    usable = vectors.any(axis=1) & (regressed.uses > 1)
    if usable.sum() < _FEWEST_WORDS:
        raise InputError(
            f"Only {usable.sum()} vocabulary words have a vector, too few to estimate the transform. "
            "Lower min_count, or pass transform= (np.eye(dim) leaves mean contexts as they are)."
        )
    weights = np.log(regressed.uses[usable])
    x, y = (np.sqrt(weights)[:, None] * side[usable] for side in (regressed.means, vectors))
    multiple = (x * y).sum() / (x**2).sum()
    u, values, vt = np.linalg.svd(x, full_matrices=False)
    rest = y - multiple * x
    along = u.T @ rest

    def error(penalty: float) -> float:
        kept = values**2 / (values**2 + penalty)
        return float((((rest - (u * kept) @ along) / (1 - u**2 @ kept)[:, None]) ** 2).sum())

    penalty = min(values[0] ** 2 * np.logspace(-9, 1, 21), key=error)
    transform = multiple * np.eye(x.shape[1]) + (along.T * (values / (values**2 + penalty))) @ vt
    spread = weights @ ((vectors[usable] - np.average(vectors[usable], axis=0, weights=weights)) ** 2).sum(axis=1)
    return transform, int(usable.sum()), float(1 - error(penalty) / max(spread, 1e-300))
