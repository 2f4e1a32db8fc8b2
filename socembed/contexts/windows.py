"""The built-in `Contexts`: a use is the mean vector of the words on its left, beside that of those on its right."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from socembed._compute.kernels import expand_ranges, grouped, kernel, offsets, run_in_ranges, scalar
from socembed._compute.large import looked_up
from socembed.contexts.base import TOPICAL_ABOVE, Contexts, Profile
from socembed.text.corpus import Corpus
from socembed.text.places import Places
from socembed.text.stream import keep_probabilities

Arrays = tuple[np.ndarray, ...]
_END = -2  # of a window
_UNCOMMON_USES = 30  # in a small corpus even one use is a high rate, and chance words would weigh most
_SENSE_WINDOW = 10  # a sense shows in the topic around a use, more than in the grammar next to it


@dataclass(frozen=True)
class WindowUses:
    """`words` (uses, 2, window) has the ids to the left and right of each use, nearest first, or -1 for none.

    `sizes` (uses,) counts the ids. `table` is that of `Windows`, and `masses` a copy of its last column, which fits in
    the processor's cache.
    """

    words: np.ndarray
    sizes: np.ndarray
    table: np.ndarray
    masses: np.ndarray

    @property
    def nearness(self) -> np.ndarray:
        """(window,): the weight of each offset."""
        return np.arange(self.words.shape[2], 0, -1.0)

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean context, and each group's weighted sum of its tokens' differences from it. Nearer ones weigh more.

        The differences are to first order. Dividing by each group's own total weight would bias small groups,
        and so mistake a change in a word's frequency for drift. Centring each offset by itself does the same
        for the edges of short documents.
        """
        bounds, members = grouped(np.ascontiguousarray(groups, np.int64), int(n_groups))
        weights = np.ascontiguousarray(weights, float)
        by_group, masses, by_offset = _window_sums(self.words, bounds, members, weights, self.table, self.masses)
        totals, offset_masses = by_offset[..., :-1], by_offset[..., -1:]
        side_mass = max((self.nearness @ offset_masses).mean(), 1e-30)
        expected = masses @ (totals / offset_masses.clip(min=1e-30))
        sums = np.hstack(np.subtract(by_group[..., :-1], expected, out=expected))
        sums *= max(self.sizes.sum(), 1) / side_mass
        return (self.nearness @ totals).ravel() / side_mass, sums


@dataclass(frozen=True)
class Windows(Contexts):
    """`context_vectors` (words, dim) come from counts or from the user. A word with a vector of zeros is no context.

    A window ends at a token that `repeated` (tokens,) marks; that is empty if there is none.
    Where the user gave the vectors, `look_up` finds those of any words, with zeros for one that has none.
    Words more frequent than `downweight_above` weigh less. By default none does: grammatical words tell senses apart.
    """

    is_costly = varies_with_length = False
    scale_words, scale_uses = 700, 500

    corpus: Corpus
    context_vectors: np.ndarray
    window: int
    repeated: np.ndarray
    look_up: Callable[[list[str]], np.ndarray] | None = None
    downweight_above: float = 1.0

    @cached_property
    def topical(self) -> "Windows":
        return replace(self, downweight_above=TOPICAL_ABOVE)

    @cached_property
    def wide(self) -> "Windows":
        """The windows in which senses are told apart."""
        return replace(self.topical, window=max(_SENSE_WINDOW, self.window))

    @cached_property
    def table(self) -> np.ndarray:
        """(words, dim + 1): each word's direction, centred, half whitened and weighted; and last, its weight."""
        vectors = self.placed(self.context_vectors)
        return (self._weights[:, None] * np.column_stack([vectors, np.ones(len(vectors))])).astype(np.float32)

    def placed(self, vectors: np.ndarray) -> np.ndarray:
        """Any word `vectors` (words, given dim), as the `table` has them before it weighs them."""
        counts = self._weights * self.corpus.stream.counts
        usage, known = counts / counts.sum(), _unit_length(self.context_vectors)
        centred = known - usage @ known
        variances, axes = np.linalg.eigh(centred.T @ (usage[:, None] * centred))
        real = variances > 1e-8 * variances[-1]
        return np.asarray((_unit_length(vectors) - usage @ known) @ (axes[:, real] * variances[real] ** -0.25))

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.asarray(keep_probabilities(self.corpus.stream.counts, self.downweight_above) * self._has_vector)

    @cached_property
    def _text(self) -> np.ndarray:
        """(tokens,): the word as which each is read, or -1 if the gap closes, or `_END` in a repeated passage."""
        words = looked_up(self.corpus.window_ids, self.corpus.tokens.ids)
        starts, whole = self.corpus.written_apart
        words[starts], words[starts + 1] = self.corpus.window_ids[whole], -1
        words[np.flatnonzero(self.repeated)] = _END
        return words

    @cached_property
    def _masses(self) -> np.ndarray:
        return self.table[:, -1].copy()

    @cached_property
    def _has_vector(self) -> np.ndarray:
        return np.asarray(self.context_vectors.any(axis=1))

    def uses(self, places: Places) -> WindowUses:
        """A target is not its own context, or a change in its frequency would count as drift."""
        tokens, window_ids = self.corpus.tokens, self.corpus.window_ids
        is_context, itself = self._has_vector.copy(), window_ids[places.own]
        is_context[itself[itself >= 0]] = False
        ranges = np.ascontiguousarray(places.token_ranges(self.corpus), np.int64)
        # A word of a phrase is ignored only where it stands in the phrase.
        covered = np.empty(0, np.int64)
        if places.in_text is not None:
            covered = np.sort(expand_ranges(ranges[0], ranges[1] - ranges[0]))
        text = (self._text, tokens.starts, tokens.pads)
        documents = np.ascontiguousarray(places.documents, np.int64)
        words, sizes = _words_around(text, documents, ranges, self.window, is_context, covered)
        return WindowUses(words, sizes, self.table, self._masses)

    def sense_vectors(self, places: Places) -> np.ndarray:
        """Nearer words weigh more, and the two sides count alike."""
        around = self.wide.uses(places)
        weights = (around.words >= 0) * around.nearness.astype(np.float32)
        entries = (weights.ravel(), around.words.clip(min=0).ravel(), 2 * self.wide.window * np.arange(len(places) + 1))
        return np.asarray(sparse.csr_array(entries, (len(places), len(around.table))) @ around.table)[:, :-1]

    def without_grammar(self, direction: np.ndarray) -> np.ndarray:
        """The side on which a context stands tells of grammar, so both count alike."""
        return np.tile(direction.reshape(2, -1).mean(axis=0), 2)

    def document_profile(self) -> tuple[Profile, np.ndarray]:
        stream = self.corpus.stream
        return self.corpus_profile(np.arange(stream.n_documents), np.ones(stream.n_documents)), np.diff(stream.starts)

    def text_vectors(self, show: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each document's word vectors, in which common words weigh less.

        A text counts by its words, so that a group's mean is the same however its words are divided into texts.
        """
        tokens, repeated = self.corpus.tokens, self.repeated
        if len(repeated):  # a repeated passage that is a whole text is an answer that many gave, and no footer
            repeated = repeated & ~np.repeat(np.logical_and.reduceat(repeated, tokens.starts[:-1]), tokens.lengths)
        threshold = max(TOPICAL_ABOVE, _UNCOMMON_USES / len(tokens.ids))
        profile, _ = replace(self, repeated=repeated, downweight_above=threshold).document_profile()
        return np.hsplit(profile.excess, 2)[0], profile.sizes.round()

    def corpus_profile(self, document_groups: np.ndarray, weights: np.ndarray) -> Profile:
        """The mean of all tokens in each group of documents. It stands for the left side and the right alike."""
        tokens, n_groups = self.corpus.tokens, int(document_groups.max()) + 1
        sums, sizes = np.zeros((n_groups, self.table.shape[1])), np.zeros(n_groups)
        bounds, documents = grouped(document_groups.astype(np.int64), n_groups)
        cost = offsets(np.diff(tokens.starts)[documents])[bounds]
        text = (self._text, tokens.starts, weights)
        run_in_ranges(_sum_documents, cost, (bounds, documents), text, self.table, sums, sizes)
        sizes = sizes.clip(min=1e-9)
        # The table is centred on the corpus, so the overall mean is zero.
        masses = sizes * sums[:, -1].sum() / sizes.sum()
        excess = np.tile(sums[:, :-1] / masses[:, None], 2)
        return Profile(np.zeros(excess.shape[1]), excess, sizes)


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    """Lengths say how topical a word is, and would let a few such words make most of the noise."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6))


@kernel
def _words_around(
    text: Arrays, documents: np.ndarray, ranges: np.ndarray, window: int, is_context: np.ndarray, covered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `words` and `sizes` of `WindowUses`, for the uses that fill the `ranges` (2, uses) of tokens."""
    ids, bounds, pads = text
    words, sizes = np.full((len(documents), 2, window), -1, np.int32), np.zeros(len(documents), np.int64)
    for i, document in enumerate(documents):
        for side in range(2):
            edge, step = (ranges[1, i] - 1, 1) if side else (ranges[0, i], -1)
            other, n_between = edge + step, 0
            while bounds[document] <= other < bounds[document + 1] and ids[other] != _END:
                offset = n_between + (abs(pads[other] - pads[edge]) if len(pads) else 0)
                if offset >= window:
                    break
                word = ids[other]
                is_covered = len(covered) and covered[min(np.searchsorted(covered, other), len(covered) - 1)] == other
                if word >= 0 and is_context[word] and not is_covered:
                    words[i, side, offset] = word
                    sizes[i] += 1
                other += step
                n_between += word >= 0
    return words, sizes


@kernel
def _window_sums(
    words: np.ndarray, bounds: np.ndarray, members: np.ndarray, weights: np.ndarray, table: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums of the `table`'s rows over the `words`, of which group `g` has the uses `members[bounds[g]:bounds[g + 1]]`.

    They are: by group, with weights and nearness (2, groups, dim + 1); the last column of that, by offset (2, groups,
    window); and by offset, without weights (2, window, dim + 1). Words are tallied first, so that a row is added once.
    """
    window, n_groups = words.shape[2], len(bounds) - 1
    by_group, masses = np.zeros((2, n_groups, table.shape[1])), np.zeros((2, n_groups, window))
    by_offset, counts = np.zeros((2, window, table.shape[1])), np.zeros((2, window, len(table)), np.int32)
    tally, seen = np.zeros(len(table)), np.empty(len(table) + 1, np.int32)
    for side in range(2):
        for g in range(n_groups):
            n_seen = 0
            for use in members[bounds[g] : bounds[g + 1]]:
                for offset in range(window):
                    word, amount = words[use, side, offset], weights[use] * (window - offset)
                    if word >= 0:
                        counts[side, offset, word] += 1
                        masses[side, g, offset] += amount * mass[word]
                        seen[n_seen] = word
                        n_seen += tally[word] == 0 and amount > 0
                        tally[word] += amount
            for word in seen[:n_seen]:
                _add(by_group[side, g], tally[word], table[word])
                tally[word] = 0
        for offset in range(window):
            for word in range(len(table)):
                if counts[side, offset, word]:
                    _add(by_offset[side, offset], counts[side, offset, word], table[word])
    return by_group, masses, by_offset


@kernel
def _sum_documents(
    start: int, stop: int, groups: Arrays, text: Arrays, table: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> None:
    """For the groups of documents from `start` up to `stop`, the weighted sum and count of the tokens with a row."""
    bounds, members = groups
    ids, starts, weights = text
    for g in range(start, stop):
        for document in members[bounds[g] : bounds[g + 1]]:
            for word in ids[starts[document] : starts[document + 1]]:
                if word >= 0 and table[word, -1] > 0:
                    _add(sums[g], weights[document], table[word])
                    sizes[g] += weights[document]


@scalar
def _add(total: np.ndarray, amount: float, row: np.ndarray) -> None:
    for d in range(len(total)):
        total[d] += amount * row[d]
