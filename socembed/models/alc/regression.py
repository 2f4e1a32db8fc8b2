"""Regress each word's mean contexts on the design, and estimate the transform."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import thread_map
from socembed._compute.progress import Progress
from socembed.design.cells import Cells
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError
from socembed.models.alc.neighborhoods import Neighborhoods
from socembed.text.stream import TokenStream

_FEWEST_WORDS = 10


@dataclass(frozen=True)
class Regressed:
    """Each word's regression of its windows' mean vectors on the design, before any transform.

    `coefficients` is (words, design columns, dim), `means` (words, dim) averages the windows, and `uses` (words,)
    counts them.
    """

    coefficients: np.ndarray
    means: np.ndarray
    uses: np.ndarray


def regress(stream: TokenStream, around: Neighborhoods, cells: Cells, n_words: int, progress: Progress) -> Regressed:
    """Return each word's least-squares regression of its windows' mean vectors on the design.

    A coefficient that the word's uses leave undetermined, such as that of a level where it never occurs, is zero.
    """
    design = with_intercept(cells.matrix)
    ridge = 1e-9 * np.diag(np.arange(design.shape[1]) > 0)  # on all but the intercept

    def regress_word(word: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the coefficients (design columns, dim), the mean context (dim,) and the number of uses."""
        positions = stream.occurrences(word)
        groups, present = pd.factorize(cells.of_document[stream.documents[positions]])
        sums, counts = around.sums(positions, groups)
        x, n = design[present], max(counts.sum(), 1)
        shares = counts / n if counts.any() else np.full(len(counts), 1 / max(len(counts), 1))
        coefficients = np.linalg.solve(x.T * shares @ x + ridge, x.T @ sums / n)
        progress.advance(float(stream.word_starts[word + 1] / stream.word_starts[n_words]))
        return coefficients.astype(np.float32), sums.sum(axis=0) / n, counts.sum()

    with threadpool_limits(1, user_api="blas"):
        return Regressed(*map(np.array, zip(*thread_map(regress_word, range(n_words)), strict=True)))


def estimate_transform(regressed: Regressed, vectors: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Return the transform A (dim, dim), the number of words it rests on, and how well it predicts.

    A takes a word's mean context to its own row of `vectors` (words, dim).

    Words weigh by the log of their uses. A small corpus has hardly more words than A has columns, so A is shrunk
    toward a multiple of the identity, by the amount with the least leave-one-out error. The last result is the share
    of the vectors' variance that A explains in that test.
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
        """Return the ridge regression's sum of squared leave-one-out residuals."""
        kept = values**2 / (values**2 + penalty)
        residuals, leverage = rest - (u * kept) @ along, u**2 @ kept
        return float(((residuals / (1 - leverage)[:, None]) ** 2).sum())

    penalty = min(values[0] ** 2 * np.logspace(-9, 1, 21), key=error)
    transform = multiple * np.eye(x.shape[1]) + (along.T * (values / (values**2 + penalty))) @ vt
    spread = weights @ ((vectors[usable] - np.average(vectors[usable], axis=0, weights=weights)) ** 2).sum(axis=1)
    return transform, int(usable.sum()), float(1 - error(penalty) / max(spread, 1e-300))
