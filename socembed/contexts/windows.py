"""The built-in `Contexts`: a use is the mean vector of the words on its left, beside that of those on its right."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from socembed.contexts.protocol import Profile
from socembed.runtime.kernels import expand_ranges, kernel
from socembed.text.places import Places
from socembed.text.stream import TokenStream, keep_probabilities

_TOPICAL_ABOVE = 1e-4


@dataclass(frozen=True)
class WindowUses:
    """`words` (uses, 2, window) has the ids to the left and right of each use, nearest first, or -1 for none."""

    words: np.ndarray
    table: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return (self.words >= 0).sum(axis=(1, 2))

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean context, and each group's weighted sum of its tokens' differences from it. Nearer ones weigh more.

        The differences are to first order. Dividing by each group's own total weight would bias small groups,
        and so mistake a change in a word's frequency for drift. Centring each offset by itself does the same
        for the edges of short documents.
        """
        window, dim = self.words.shape[2], self.table.shape[1] - 1
        sums, totals = np.zeros((n_groups, 2, dim + 1)), np.zeros((2, window, dim + 1))
        mass = np.zeros((n_groups, 2, window))
        _sum_windows(self.words, groups, weights, self.table, sums, totals, mass)
        nearness = window - np.arange(window)
        offset_means = totals[:, :, :-1] / totals[:, :, -1:].clip(min=1e-30)
        expected = ((mass * nearness).swapaxes(0, 1) @ offset_means).swapaxes(0, 1)
        excess = (sums[:, :, :-1] - expected).reshape(n_groups, 2 * dim)
        sides = nearness @ totals
        side_mass = max(sides[:, -1].mean(), 1e-30)
        mass_per_token = side_mass / max(self.sizes.sum(), 1)
        return sides[:, :-1].ravel() / side_mass, excess / mass_per_token


@dataclass(frozen=True)
class Windows:
    """`context_vectors` (words, dim) come from counts or from the user. A word with a vector of zeros is no context.

    Words more frequent than `downweight_above` weigh less. By default none does: grammatical words tell senses apart.
    """

    stream: TokenStream
    context_vectors: np.ndarray
    window: int
    downweight_above: float = 1.0

    @cached_property
    def topical(self) -> "Windows":
        """The same windows for reading, with grammatical words set aside as by word2vec's subsampling."""
        return replace(self, downweight_above=_TOPICAL_ABOVE)

    @cached_property
    def _unknown(self) -> np.ndarray:
        return np.asarray(~self.context_vectors.any(axis=1))

    def uses(self, places: Places) -> WindowUses:
        """A target is not its own context, or a change in its frequency would count as drift."""
        ignored = self._unknown.copy()
        ignored[places.own] = True
        # A word of a phrase is ignored only where it stands in the phrase.
        covered = np.empty(0, np.int64)
        if places.in_text is not None:
            covered = np.sort(expand_ranges(places.starts, places.stops - places.starts))
        ranges = (np.ascontiguousarray(values, np.int64) for values in (places.documents, places.starts, places.stops))
        stream = self.stream
        words = _words_around(stream.ids, stream.starts, stream.pads, *ranges, self.window, ignored, covered)
        return WindowUses(words, self.table)

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """The mean of all tokens in each group of documents. It stands for the left side and the right alike."""
        sums, known = np.zeros((document_groups.max() + 1, self.table.shape[1])), (~self._unknown).astype(np.float32)
        sizes = np.zeros(len(sums))
        for documents, tokens in self.stream.bags():
            np.add.at(sums, document_groups[documents], tokens @ self.table)
            np.add.at(sizes, document_groups[documents], tokens @ known)
        sizes = sizes.clip(min=1e-9)
        # The table is centred on the corpus, so the overall mean is zero.
        masses = sizes * sums[:, -1].sum() / sizes.sum()
        excess = np.tile(sums[:, :-1] / masses[:, None], 2)
        return Profile(np.zeros(excess.shape[1]), excess, sizes)

    @cached_property
    def table(self) -> np.ndarray:
        """(words, dim + 1): each word's direction, centred, half whitened and weighted; and last, its weight."""
        weights = keep_probabilities(self.stream.counts, self.downweight_above) * ~self._unknown
        usage = weights * self.stream.counts / (weights @ self.stream.counts)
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
    documents: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    window: int,
    ignored: np.ndarray,
    covered: np.ndarray,
) -> np.ndarray:
    contexts = np.full((len(starts), 2, window), -1, np.int32)
    for i, document in enumerate(documents):
        for side in range(2):
            for offset in range(window):
                other = stops[i] + offset if side else starts[i] - 1 - offset
                if not bounds[document] <= other < bounds[document + 1] or ignored[ids[other]]:
                    continue
                place = offset
                if len(pads):
                    edge = max(starts[i], stops[i] - 1) if side else min(starts[i], stops[i] - 1)
                    place += abs(pads[other] - pads[edge])
                if place >= window:
                    break
                if len(covered) == 0 or covered[min(np.searchsorted(covered, other), len(covered) - 1)] != other:
                    contexts[i, side, place] = ids[other]
    return contexts


@kernel
def _sum_windows(
    contexts: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    mass: np.ndarray,
) -> None:
    window = contexts.shape[2]
    for i in range(len(contexts)):
        for side in range(2):
            for offset in range(window):
                if contexts[i, side, offset] >= 0:
                    row = table[contexts[i, side, offset]]
                    own, total = sums[groups[i], side], totals[side, offset]
                    factor = weights[i] * (window - offset)
                    for d in range(len(row)):
                        own[d] += factor * row[d]
                        total[d] += row[d]
                    mass[groups[i], side, offset] += weights[i] * row[-1]
