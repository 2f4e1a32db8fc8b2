"""The built-in `Contexts`: a use is the mean vector of the words on its left, beside that of those on its right."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from socembed._compute.kernels import expand_ranges, grouped, kernel, offsets, run_in_ranges
from socembed._compute.prefetch import prefetch
from socembed.contexts.protocol import Profile
from socembed.contexts.tallies import sum_documents, window_sums
from socembed.text.corpus import Corpus
from socembed.text.places import Places
from socembed.text.stream import keep_probabilities

_TOPICAL_ABOVE = 1e-4
_AHEAD = 16  # uses whose tokens are fetched from memory before they are needed


@dataclass(frozen=True)
class WindowUses:
    """`words` (uses, 2, window) has the ids to the left and right of each use, nearest first, or -1 for none.

    `sizes` (uses,) counts the ids. `masses` is the last column of the `table`.
    """

    words: np.ndarray
    sizes: np.ndarray
    table: np.ndarray
    masses: np.ndarray

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean context, and each group's weighted sum of its tokens' differences from it. Nearer ones weigh more.

        The differences are to first order. Dividing by each group's own total weight would bias small groups,
        and so mistake a change in a word's frequency for drift. Centring each offset by itself does the same
        for the edges of short documents.
        """
        groups, weights = np.ascontiguousarray(groups, np.int64), np.ascontiguousarray(weights, float)
        mean, sums = window_sums(self.words, groups, int(n_groups), weights, self.table, self.masses)
        return mean, sums


@dataclass(frozen=True)
class Windows:
    """`context_vectors` (words, dim) come from counts or from the user. A word with a vector of zeros is no context.

    A window ends at a token that `repeated` (tokens,) marks; that is empty if there is none.
    Words more frequent than `downweight_above` weigh less. By default none does: grammatical words tell senses apart.
    """

    corpus: Corpus
    context_vectors: np.ndarray
    window: int
    repeated: np.ndarray
    downweight_above: float = 1.0

    @cached_property
    def topical(self) -> "Windows":
        """The same windows for reading, with grammatical words set aside as by word2vec's subsampling."""
        return replace(self, downweight_above=_TOPICAL_ABOVE)

    @cached_property
    def _unknown(self) -> np.ndarray:
        return np.asarray(~self.context_vectors.any(axis=1))

    @cached_property
    def _masses(self) -> np.ndarray:
        return self.table[:, -1].copy()

    def uses(self, places: Places) -> WindowUses:
        """A target is not its own context, or a change in its frequency would count as drift."""
        tokens, window_ids, ignored = self.corpus.tokens, self.corpus.window_ids, self._unknown.copy()
        own = window_ids[places.own]
        ignored[own[own >= 0]] = True
        starts, stops = np.ascontiguousarray(places.token_ranges(self.corpus), np.int64)
        # A word of a phrase is ignored only where it stands in the phrase.
        covered = np.empty(0, np.int64) if places.in_text is None else np.sort(expand_ranges(starts, stops - starts))
        text = (tokens.ids, tokens.starts, tokens.pads, window_ids, self.repeated)
        documents = np.ascontiguousarray(places.documents, np.int64)
        words, sizes = _words_around(*text, documents, starts, stops, self.window, ignored, covered)
        return WindowUses(words, sizes, self.table, self._masses)

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """The mean of all tokens in each group of documents. It stands for the left side and the right alike."""
        tokens, n_groups = self.corpus.tokens, document_groups.max() + 1
        sums, sizes = np.zeros((n_groups, self.table.shape[1])), np.zeros(n_groups)
        bounds, documents = grouped(document_groups, n_groups)
        cost = offsets(np.diff(tokens.starts)[documents])[bounds]
        text = (tokens.starts, tokens.ids, self.corpus.window_ids, self.repeated)
        run_in_ranges(sum_documents, cost, bounds, documents, *text, self.table, sums, sizes)
        sizes = sizes.clip(min=1e-9)
        # The table is centred on the corpus, so the overall mean is zero.
        masses = sizes * sums[:, -1].sum() / sizes.sum()
        excess = np.tile(sums[:, :-1] / masses[:, None], 2)
        return Profile(np.zeros(excess.shape[1]), excess, sizes)

    @cached_property
    def table(self) -> np.ndarray:
        """(words, dim + 1): each word's direction, centred, half whitened and weighted; and last, its weight."""
        counts = self.corpus.stream.counts
        weights = keep_probabilities(counts, self.downweight_above) * ~self._unknown
        usage = weights * counts / (weights @ counts)
        # Lengths say how topical a word is, and would let a few such words make most of the noise.
        unit = self.context_vectors / np.linalg.norm(self.context_vectors, axis=1, keepdims=True).clip(min=1e-6)
        centred = unit - usage @ unit
        variances, axes = np.linalg.eigh(centred.T @ (usage[:, None] * centred))
        real = variances > 1e-8 * variances[-1]
        vectors = centred @ (axes[:, real] * variances[real] ** -0.25)
        return (weights[:, None] * np.column_stack([vectors, np.ones(len(vectors))])).astype(np.float32)


@kernel
def _words_around(
    ids: np.ndarray,
    bounds: np.ndarray,
    pads: np.ndarray,
    window_ids: np.ndarray,
    repeated: np.ndarray,
    documents: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    window: int,
    ignored: np.ndarray,
    covered: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    contexts, sizes = np.full((len(starts), 2, window), -1, np.int32), np.zeros(len(starts), np.int64)
    for i, document in enumerate(documents):
        prefetch(ids, starts[min(i + _AHEAD, len(starts) - 1)] - window, 2 * window + 1)
        for side in range(2):
            edge, step = (stops[i] - 1, 1) if side else (starts[i], -1)
            other, n_between = edge + step, 0
            while bounds[document] <= other < bounds[document + 1] and not (len(repeated) and repeated[other]):
                place = n_between + (abs(pads[other] - pads[edge]) if len(pads) else 0)
                if place >= window:
                    break
                word = window_ids[ids[other]]
                is_covered = len(covered) and covered[min(np.searchsorted(covered, other), len(covered) - 1)] == other
                if word >= 0 and not ignored[word] and not is_covered:
                    contexts[i, side, place] = word
                    sizes[i] += 1
                other, n_between = other + step, n_between + (word >= 0)
    return contexts, sizes
