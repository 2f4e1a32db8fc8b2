"""Describe the words around some positions of the corpus by one vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socembed.corpus.stream import TokenStream, keep_probabilities
from socembed.runtime.kernels import kernel

# Context words more frequent than this weigh less. The test keeps the grammatical words, which tell senses
# apart; a view for reading sets them aside, as word2vec's subsampling does.
FOR_TESTS, FOR_TOPICS = 1.0, 1e-4
_SCALE_RANKS, _SCALE_WORDS, _SCALE_USES = 2000, 700, 500


@dataclass(frozen=True)
class Profile:
    """Mean contexts of groups of positions: the left side's vector, then the right side's.

    `overall` is the mean of all of them, `excess` each group's difference from it, and `sizes` counts each
    group's context tokens.
    """

    overall: np.ndarray
    excess: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True)
class Windows:
    """Nearer contexts weigh more, as in word2vec. A word whose vector is all zeros is no context."""

    stream: TokenStream
    context_vectors: np.ndarray
    window: int
    downweight_above: float

    @cached_property
    def _unknown(self) -> np.ndarray:
        return np.asarray(~self.context_vectors.any(axis=1))

    def contexts(self, positions: np.ndarray) -> np.ndarray:
        """The word ids around each position: shape (positions, left and right, offset), with -1 for none.

        The word or words at `positions` are not their own contexts, or a change in their frequency would
        count as drift.
        """
        return _contexts(self.stream.ids, self.stream.documents, positions, self.window, self._unknown)

    def profile(self, positions: np.ndarray, groups: np.ndarray, n_groups: int) -> Profile:
        """The mean context of each group of positions."""
        contexts = self.contexts(positions)
        sizes = np.bincount(groups, (contexts >= 0).sum(axis=(1, 2)), n_groups)
        overall, totals = self.weighted_sums(contexts, groups, np.ones(len(groups)), n_groups)
        return Profile(overall, totals / sizes.clip(min=1)[:, None], sizes)

    def weighted_sums(
        self, contexts: np.ndarray, groups: np.ndarray, weights: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The overall mean context, and each group's weighted sum of its tokens' differences from it.

        The differences are to first order. Dividing by each group's own total weight would bias small groups,
        and so mistake a change in a word's frequency for drift. Centring each offset by itself does the same
        for the edges of short documents.
        """
        window, dim = self.window, self.table.shape[1] - 1
        sums, totals = np.zeros((n_groups, 2, dim + 1)), np.zeros((2, window, dim + 1))
        mass = np.zeros((n_groups, 2, window))
        _sum_windows(contexts, groups, weights, self.table, sums, totals, mass)
        nearness = window - np.arange(window)
        by_offset = totals[:, :, :-1] / totals[:, :, -1:].clip(min=1e-30)
        excess = sums[:, :, :-1] - ((mass * nearness).swapaxes(0, 1) @ by_offset).swapaxes(0, 1)
        sides = nearness @ totals
        side_mass = max(sides[:, -1].mean(), 1e-30)
        per_token = side_mass / max(int(np.count_nonzero(contexts >= 0)), 1)
        return sides[:, :-1].ravel() / side_mass, excess.reshape(n_groups, 2 * dim) / per_token

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """The same for all positions of some groups of documents, where left and right are alike."""
        sums, known = np.zeros((document_groups.max() + 1, self.table.shape[1])), (~self._unknown).astype(np.float32)
        sizes = np.zeros(len(sums))
        for documents, tokens in self.stream.bags():
            np.add.at(sums, document_groups[documents], tokens @ self.table)
            np.add.at(sizes, document_groups[documents], tokens @ known)
        sizes = sizes.clip(min=1e-9)
        # The table is centred on the corpus, so the overall mean is zero.
        excess = np.tile(sums[:, :-1] / (sizes * sums[:, -1].sum() / sizes.sum())[:, None], 2)
        return Profile(np.zeros(excess.shape[1]), excess, sizes)

    @cached_property
    def word_distance(self) -> float:
        """The median squared distance between the mean contexts of two frequent words."""
        halves = []
        for word in evenly(np.arange(min(_SCALE_RANKS, self.stream.n_words)), _SCALE_WORDS):
            positions = self.stream.occurrences(word)
            positions = evenly(positions, _SCALE_USES)
            profile = self.profile(positions, np.arange(len(positions)) % 2, 2)
            if (profile.sizes > 0).all():
                halves.append(profile.overall + profile.excess)
        if len(halves) < 2:
            return np.nan
        # Multiplying the differences from two halves of the uses leaves their sampling noise out.
        first, second = np.stack(halves, axis=1)
        products = first @ second.T
        own = np.diag(products)
        distances = (own[:, None] + own - products - products.T)[np.triu_indices(len(own), 1)]
        # In text with no structure that median is zero, and the noise is the only scale left.
        return float(max(np.median(distances), 0.05 * np.median(((first - second) ** 2).sum(axis=1))))

    @cached_property
    def table(self) -> np.ndarray:
        """Each context word's weighted direction, centred and half whitened, with its weight as a last column."""
        weights = keep_probabilities(self.stream.counts, self.downweight_above) * ~self._unknown
        usage = weights * self.stream.counts / (weights @ self.stream.counts)
        # Lengths say how topical a word is, and would let a few such words make most of the noise.
        unit = self.context_vectors / np.linalg.norm(self.context_vectors, axis=1, keepdims=True).clip(min=1e-6)
        centred = unit - usage @ unit
        variances, axes = np.linalg.eigh(centred.T @ (usage[:, None] * centred))
        real = variances > 1e-8 * variances[-1]
        vectors = centred @ (axes[:, real] * variances[real] ** -0.25)
        return (weights[:, None] * np.column_stack([vectors, np.ones(len(vectors))])).astype(np.float32)


def evenly(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the items, evenly spaced."""
    return np.ascontiguousarray(items[:: max(1, -(-len(items) // limit))])


@kernel
def _contexts(
    ids: np.ndarray, documents: np.ndarray, positions: np.ndarray, window: int, unknown: np.ndarray
) -> np.ndarray:
    own = unknown.copy()
    for position in positions:
        own[ids[position]] = True
    contexts = np.full((len(positions), 2, window), -1, np.int32)
    for i, position in enumerate(positions):
        for other in range(max(0, position - window), min(len(ids), position + window + 1)):
            if not own[ids[other]] and documents[other] == documents[position]:
                contexts[i, int(other > position), abs(other - position) - 1] = ids[other]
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
                    row, own, total = (table[contexts[i, side, offset]], sums[groups[i], side], totals[side, offset])
                    factor = weights[i] * (window - offset)
                    for d in range(len(row)):
                        own[d] += factor * row[d]
                        total[d] += row[d]
                    mass[groups[i], side, offset] += weights[i] * row[-1]
