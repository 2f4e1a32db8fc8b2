"""Describe the words around some positions of the corpus by one vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed.corpus.stream import TokenStream, keep_probabilities
from socembed.runtime.kernels import kernel

_DOWNWEIGHT_ABOVE = 1e-2
_SCALE_WORDS, _SCALE_USES = 2000, 2000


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
    """Nearer contexts weigh more, as in word2vec, and the very commonest words weigh less."""

    stream: TokenStream
    context_vectors: np.ndarray
    window: int

    def profile(self, positions: np.ndarray, groups: np.ndarray, n_groups: int) -> Profile:
        """Mean contexts by group, to first order around the overall mean.

        Dividing by each group's own total weight would bias small groups, and so mistake a change in a word's
        frequency for drift. Centring each offset by itself does the same for the edges of short documents.
        """
        window, dim = self.window, self.table.shape[1] - 1
        sums, totals = np.zeros((n_groups, 2, dim + 1)), np.zeros((2, window, dim + 1))
        mass, sizes = np.zeros((n_groups, 2, window)), np.zeros(n_groups)
        _sum_windows(
            self.stream.ids, self.stream.documents, positions, groups, self.table, sums, totals, mass, sizes
        )
        nearness = window - np.arange(window)
        by_offset = totals[:, :, :-1] / totals[:, :, -1:].clip(min=1e-30)
        excess = sums[:, :, :-1] - ((mass * nearness).swapaxes(0, 1) @ by_offset).swapaxes(0, 1)
        sides = nearness @ totals
        side_mass = max(sides[:, -1].mean(), 1e-30)
        expected_mass = (sizes * side_mass / max(sizes.sum(), 1)).clip(min=1e-30)
        return Profile(
            sides[:, :-1].ravel() / side_mass, excess.reshape(n_groups, -1) / expected_mass[:, None], sizes
        )

    def corpus_profile(self, document_groups: np.ndarray) -> Profile:
        """The same for all positions of some groups of documents, where left and right are alike."""
        stream = self.stream
        entries = (np.ones(len(stream.ids), np.float32), stream.ids, stream.starts)
        sums = np.zeros((document_groups.max() + 1, self.table.shape[1]))
        np.add.at(
            sums,
            document_groups,
            sparse.csr_array(entries, (stream.n_documents, stream.n_words)) @ self.table,
        )
        sizes = np.bincount(document_groups, np.diff(stream.starts)).clip(min=1e-9)
        # The table is centred on the corpus, so the overall mean is zero.
        excess = np.tile(sums[:, :-1] / (sizes * sums[:, -1].sum() / sizes.sum())[:, None], 2)
        return Profile(np.zeros(excess.shape[1]), excess, sizes)

    @cached_property
    def word_distance(self) -> float:
        """The median squared distance between the mean contexts of two frequent words."""
        halves = []
        for word in range(min(_SCALE_WORDS, self.stream.n_words)):
            positions = self.stream.occurrences(word)
            positions = np.ascontiguousarray(positions[:: len(positions) // _SCALE_USES + 1])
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
        """Each context word's weighted, centred, half-whitened vector, with its weight as a last column."""
        weights = keep_probabilities(self.stream.counts, _DOWNWEIGHT_ABOVE)
        usage = weights * self.stream.counts / (weights @ self.stream.counts)
        centred = self.context_vectors - usage @ self.context_vectors
        variances, axes = np.linalg.eigh(centred.T @ (usage[:, None] * centred))
        real = variances > 1e-8 * variances[-1]
        vectors = centred @ (axes[:, real] * variances[real] ** -0.25)
        return (weights[:, None] * np.column_stack([vectors, np.ones(len(vectors))])).astype(np.float32)


@kernel
def _sum_windows(
    ids: np.ndarray,
    documents: np.ndarray,
    positions: np.ndarray,
    groups: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    mass: np.ndarray,
    sizes: np.ndarray,
) -> None:
    window = totals.shape[1]
    for i in range(len(positions)):
        position, group = positions[i], groups[i]
        for other in range(max(0, position - window), min(len(ids), position + window + 1)):
            # A word is not its own context, or a change in its frequency would count as drift.
            if ids[other] != ids[position] and documents[other] == documents[position]:
                side, offset = int(other > position), abs(other - position) - 1
                row, own, total = table[ids[other]], sums[group, side], totals[side, offset]
                for d in range(len(row)):
                    own[d] += (window - offset) * row[d]
                for d in range(len(row)):
                    total[d] += row[d]
                mass[group, side, offset] += row[-1]
                sizes[group] += 1
