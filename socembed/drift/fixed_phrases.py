"""Does a word's drift rest on one fixed phrase, as that of "mass" may on "weapons of mass destruction"?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socembed._compute.kernels import kernel
from socembed._compute.prefetch import prefetch
from socembed.design.documents import Documents
from socembed.design.hypotheses import Hypothesis
from socembed.drift.residuals import fit_cells
from socembed.drift.robust import WordTest, robust_estimate
from socembed.drift.units import UnitBuilder, Units
from socembed.text.corpus import Corpus
from socembed.text.places import Places
from socembed.text.targets import Target, spelled

_OFFSETS = (-1, 1, -2, 2)
_CANDIDATES_PER_OFFSET = 3
_LEAST_SHARE = 0.03  # of the word's uses
_LEAST_LIFT = 15  # times more often beside the word than elsewhere, which no article can be
_PART_OF_PHRASE = 0.6  # the share of its uses in which a further word must follow to be quoted with it
_LONGEST = 4


@dataclass(frozen=True)
class PhraseFinder:
    """`is_function` marks the function words among the modelled ones."""

    documents: Documents
    builder: UnitBuilder
    is_function: np.ndarray

    def phrases(self, target: Target, hypotheses: list[Hypothesis], tests: list[WordTest]) -> list[str]:
        """For each test, the phrase without whose uses the effect is under half as large; or ''."""
        places = self.builder.places(target)
        ranges = places.token_ranges(self.documents.corpus)
        candidates = self._candidates(places, ranges)
        if not candidates:
            return [""] * len(tests)
        inside = np.stack([marked for _, marked in candidates], axis=1, dtype=float)
        cells = self.documents.design.cells.of_document[places.documents]
        shares, found = Units(inside, np.ones(len(cells)), cells, np.zeros(len(cells), np.int64), 1), []
        for hypothesis, test in zip(hypotheses, tests, strict=True):
            effects = _share_effects(shares, hypothesis)
            offset, marked = candidates[int(effects.argmax())]
            # A phrase's share must itself change for it to matter, and that spares most words a second test.
            rests = effects.max() > _ratio(test) / 20 and self._halves(target, places[~marked], hypothesis, test)
            found.append(self._quoted(places[marked], ranges[:, marked], offset) if rests else "")
        return found

    def _candidates(self, places: Places, ranges: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Words that often stand at one offset from the target: the offset, and a mask (uses,) of where they do."""
        corpus, found = self.documents.corpus, []
        beside, sizes = _tokens_at(corpus, places, ranges, _OFFSETS), corpus.vocabulary.type_counts
        for row, (words, counts) in enumerate(zip(*_commonest(beside).tolist(), strict=True)):
            for word, count in zip(words, counts, strict=True):
                share = count / max(len(places), 1)
                if share < _LEAST_SHARE or share / (sizes[word] / len(corpus.tokens.ids)) < _LEAST_LIFT:
                    continue
                if abs(_OFFSETS[row]) == 1 or not (word < len(self.is_function) and self.is_function[word]):
                    found.append((_OFFSETS[row], beside[row] == word))
        return found

    def _halves(self, target: Target, others: Places, hypothesis: Hypothesis, test: WordTest) -> bool:
        without = robust_estimate(self.builder.units(target, others), hypothesis, self.builder.corpus)
        return bool(without.note) or _ratio(without) < _ratio(test) / 2

    def _quoted(self, places: Places, ranges: np.ndarray, offset: int) -> str:
        """The phrase at these places, with the further words that it mostly has."""
        corpus, sides = self.documents.corpus, []
        for step in (-1, 1):
            words: list[int] = []
            for distance in range(1, _LONGEST):
                beside, counts = np.unique(_tokens_at(corpus, places, ranges, [step * distance]), return_counts=True)
                word, needed = int(beside[counts.argmax()]), distance <= step * offset
                if word < 0 or not (needed or counts.max() >= _PART_OF_PHRASE * len(places)):
                    break
                words.append(word)
            while len(words) > max(step * offset, 0) and self.is_function[words[-1] : words[-1] + 1].any():
                words.pop()
            sides.append(words)
        form = corpus.tokens.ids[ranges[0, 0] : ranges[1, 0]].tolist()
        return spelled((*sides[0][::-1], *form, *sides[1]), corpus.vocabulary)


def _ratio(test: WordTest) -> float:
    """D / L, of which `change` is a function. Above 4 it is capped."""
    return min(test.estimate / test.length, 4)


def _tokens_at(corpus: Corpus, places: Places, ranges: np.ndarray, offsets: Sequence[int]) -> np.ndarray:
    """(offsets, uses): the token so many places before or after each, or -1 if it is rare or beyond the document."""
    tokens, vocabulary = corpus.tokens, corpus.vocabulary
    uses = (places.documents, np.ascontiguousarray(ranges), np.array(offsets))
    return np.asarray(_look_up(tokens.ids, tokens.starts, *uses, vocabulary.type_counts, int(vocabulary.min_count)))


@kernel
def _look_up(
    ids: np.ndarray,
    starts: np.ndarray,
    documents: np.ndarray,
    ranges: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    min_count: int,
) -> np.ndarray:
    words = np.full((len(offsets), len(documents)), -1, np.int32)
    for i, document in enumerate(documents):
        prefetch(ids, ranges[0, min(i + 8, len(documents) - 1)] - 2, 5)
        for row, offset in enumerate(offsets):
            position = ranges[0, i] + offset if offset < 0 else ranges[1, i] - 1 + offset
            if starts[document] <= position < starts[document + 1] and counts[ids[position]] >= min_count:
                words[row, i] = ids[position]
    return words


@kernel
def _commonest(beside: np.ndarray) -> np.ndarray:
    """(2, offsets, candidates): the commonest words in each row of `beside`, and their counts, which may be 0."""
    found, tally = np.zeros((2, len(beside), _CANDIDATES_PER_OFFSET), np.int64), np.zeros(beside.max() + 2, np.int32)
    for row in range(len(beside)):
        words, counts = found[0, row], found[1, row]
        for word in beside[row]:
            tally[word] += word >= 0
        for word in beside[row]:
            new, count, tally[word] = np.int64(word), np.int64(tally[word]), 0
            if count == 0 or count < counts[-1]:
                continue
            for k in range(len(words)):
                if count > counts[k] or (count == counts[k] and new < words[k]):
                    words[k], counts[k], new, count = new, count, words[k], counts[k]
    return found


def _share_effects(shares: Units, hypothesis: Hypothesis) -> np.ndarray:
    """(phrases,): the squared effect of the term on each one's share of the uses, which is in `y`."""
    fit = fit_cells(shares, hypothesis, None)
    return np.asarray(((fit.tested.T @ shares.by_cell.y) ** 2).sum(axis=0) / max((fit.effect**2).sum(), 1e-30))
