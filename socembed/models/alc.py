"""`method="alc"`: embedding regression (Rodriguez, Spirling and Stewart 2023).

It rests on the a la carte embeddings of Khodak et al. (2018): a use of a word is a matrix times its mean context.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import kernel, thread_map
from socembed._compute.progress import Progress
from socembed.design.documents import Documents
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError, Note, counted, listing, noted
from socembed.models.diagnostics import loss_diagnostics
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.models.method import Method, Task, Trained
from socembed.text.corpus import Corpus
from socembed.text.stream import TokenStream, distance

_LOW_COVERAGE = 0.5
_FEWEST_WORDS = 10


@dataclass(frozen=True)
class Alc(Method):
    name = "alc"
    label = "embedding regression"
    takes_vectors = True

    vectors: Any = None
    transform: Any = None

    @classmethod
    def as_before(cls, settings: Mapping[str, Any], transform: np.ndarray | None) -> Self:
        return cls(transform=None if settings["transform"] is None else transform)

    def fit(self, documents: Documents, task: Task) -> Trained:
        self.check_cpu(task.device)
        corpus, design = documents.corpus, documents.design
        table = task.given_vectors
        assert table is not None
        vocabulary = corpus.vocabulary
        transform = None if self.transform is None else _checked(self.transform, table.shape[1])
        design.check_size(3 * 4 * vocabulary.size * table.shape[1])

        task.progress.stage("Regressing", 95)
        around = Neighborhoods(corpus.stream, table, task.window, documents.weights)
        coefficients, means, uses = regress(documents, around, task.progress)
        how = "as given"
        if transform is None:
            transform, n_words, explained = estimate_transform(means, uses, table[: vocabulary.size])
            how = f"estimated from {counted(n_words, 'word')} of this corpus; leave-one-out R-squared {explained:.2f}"

        coverage, notes = _coverage(corpus, around.known)
        if dropped := int(vocabulary.counts.sum() - uses.sum()):
            text = f"Left out, having no neighbour with a vector: {counted(dropped, 'use')} of vocabulary words."
            notes.append(Note(text, "what was skipped", quotes_user=False, amount=counted(dropped, "use")))
        posterior = LinearPosterior.point(coefficients @ transform.T.astype(np.float32))
        diagnostics = replace(loss_diagnostics([], "", "", ""), description="exact (least squares)")
        embedding = Embedding(vocabulary, design, posterior, diagnostics, transform=transform)
        return Trained(embedding, lines=[("Vectors", coverage), ("Transform", how)], notes=notes)


def _coverage(corpus: Corpus, known: np.ndarray) -> tuple[str, list[Note]]:
    """Return a line on how much of the text has a vector, and a note if that is little."""
    counts = corpus.stream.counts
    share = counts @ known / counts.sum()
    present = counts > 0
    line = f"cover {share:.1%} of the tokens, and {(known & present).sum():,} of {present.sum():,} distinct words"
    if share >= _LOW_COVERAGE:
        return line, []
    lacking = listing((corpus.vocabulary.types[i] for i in np.flatnonzero(present & ~known)[:5]), 5)
    note = f"The vectors cover only {share:.0%} of the tokens, and lack {lacking}. Check their language and case."
    return line, noted(Note(note, "words that the vectors lack"))


def _checked(transform: Any, dim: int) -> np.ndarray:
    """Return the user's transform as a matrix (dim, dim), or raise InputError."""
    remedy = "Leave it out to have it estimated."
    try:
        matrix = np.array(transform, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"transform= takes a matrix of numbers ({error}). {remedy}") from error
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise InputError(
            f"transform= must be {dim} by {dim} finite numbers, to suit the vectors, but has the shape "
            f"{matrix.shape} and {(~np.isfinite(matrix)).sum()} missing. {remedy}"
        )
    return matrix


class Neighborhoods:
    """The windows of a token stream, with a vector for each word.

    `table` is (words, dim). An unknown word has zeros there, and still takes up a place in the window.
    `weights` (documents,) are the sampling weights.
    """

    def __init__(self, stream: TokenStream, table: np.ndarray, window: int, weights: np.ndarray) -> None:
        self.known, self._weights = np.asarray(table.any(axis=1)), weights
        self._stream, self._table, self._window = stream, np.ascontiguousarray(table), window

    def sums(self, positions: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Return each group's weighted sum of its windows' mean vectors (groups, dim), its weight, and n in all.

        `groups` numbers the group of each position. Windows with no known word are left out.
        """
        stream = self._stream
        n_groups = groups.max(initial=-1) + 1
        sums = np.zeros((n_groups, self._table.shape[1]))
        counts = np.zeros(n_groups)
        text = (stream.ids, stream.documents, stream.pads, self._window, self._weights)
        n = _add_windows(text, (self._table, self.known), positions, groups.astype(np.int64), sums, counts)
        return sums, counts, n


@kernel
def _add_windows(
    text: Any, vectors: Any, positions: np.ndarray, groups: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> int:
    """Fill in the `sums` and `counts` that `Neighborhoods.sums` describes, and return the number of windows."""
    ids, documents, pads, window, weights = text
    table, known = vectors
    found, n_windows = np.empty(2 * window, np.int64), 0
    for i, position in enumerate(positions):
        n = 0
        for other in range(max(0, position - window), min(len(ids), position + window + 1)):
            is_near = 0 < distance(pads, position, other) <= window and documents[other] == documents[position]
            if is_near and known[ids[other]]:
                found[n] = ids[other]
                n += 1
        weight = weights[documents[position]] if n > 0 else 0.0
        counts[groups[i]] += weight
        n_windows += n > 0
        for word in found[:n]:
            for d in range(table.shape[1]):
                sums[groups[i], d] += weight / n * table[word, d]
    return n_windows


def regress(documents: Documents, around: Neighborhoods, progress: Progress) -> list[np.ndarray]:
    """Regress each word's windows' mean vectors on the design, by least squares and before any transform.

    Returns the coefficients (words, design columns, dim), the mean over each word's windows (words, dim), and their
    number (words,). A coefficient that the uses leave undetermined, as that of a level without any, is zero.
    """
    stream, cells = documents.corpus.stream, documents.design.cells
    n_words = documents.corpus.vocabulary.size
    design = with_intercept(cells.matrix)
    ridge = 1e-9 * np.diag(np.arange(design.shape[1]) > 0)  # on all but the intercept

    def regress_word(word: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the coefficients (design columns, dim), the mean context (dim,) and the number of uses."""
        positions = stream.occurrences(word)
        groups, present = pd.factorize(cells.of_document[stream.documents[positions]])
        sums, counts, n_uses = around.sums(positions, groups)
        x = design[present]
        n = counts.sum() or 1
        shares = counts / n if counts.any() else np.full(len(counts), 1 / max(len(counts), 1))
        coefficients = np.linalg.solve(x.T * shares @ x + ridge, x.T @ sums / n)
        progress.advance(float(stream.word_starts[word + 1] / stream.word_starts[n_words]))
        return coefficients.astype(np.float32), sums.sum(axis=0) / n, n_uses

    with threadpool_limits(1, user_api="blas"):
        by_word = list(thread_map(regress_word, range(n_words)))
    return [np.array(values) for values in zip(*by_word, strict=True)]


def estimate_transform(means: np.ndarray, uses: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Return the transform A (dim, dim), the number of words it rests on, and how well it predicts.

    A takes a word's row of `means` to its row of `vectors` (words, dim).

    Words weigh by the log of their uses. A small corpus has hardly more words than A has columns, so A is shrunk
    toward a multiple of the identity, by the amount with the least leave-one-out error. The last result is the share
    of the vectors' variance that A explains in that test.
    """
    usable = vectors.any(axis=1) & (uses > 1)
    if usable.sum() < _FEWEST_WORDS:
        raise InputError(
            f"Only {usable.sum()} vocabulary words have a vector, too few to estimate the transform. "
            "Lower min_count, or pass transform= (np.eye(dim) leaves mean contexts as they are)."
        )
    weights = np.log(uses[usable])
    x, y = (np.sqrt(weights)[:, None] * side[usable] for side in (means, vectors))
    multiple = (x * y).sum() / (x**2).sum()
    u, values, vt = np.linalg.svd(x, full_matrices=False)
    rest = y - multiple * x
    along = u.T @ rest

    def error(penalty: float) -> float:
        """Return the ridge regression's sum of squared leave-one-out residuals."""
        kept = values**2 / (values**2 + penalty)
        residuals = rest - (u * kept) @ along
        leverage = u**2 @ kept
        return float(((residuals / (1 - leverage)[:, None]) ** 2).sum())

    penalty = min(values[0] ** 2 * np.logspace(-9, 1, 21), key=error)
    transform = multiple * np.eye(x.shape[1]) + (along.T * (values / (values**2 + penalty))) @ vt
    variance = weights @ ((vectors[usable] - np.average(vectors[usable], axis=0, weights=weights)) ** 2).sum(axis=1)
    return transform, int(usable.sum()), float(1 - error(penalty) / max(variance, 1e-300))
