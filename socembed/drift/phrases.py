"""Does a word's drift rest on one fixed phrase, as that of "mass" may on "weapons of mass destruction"?"""

import numpy as np

from socembed._compute.kernels import numbered
from socembed.design.hypotheses import Hypothesis
from socembed.drift.robust import WordTest, robust_estimate
from socembed.drift.units import UnitBuilder, Units
from socembed.text.places import Places
from socembed.text.targets import Target, spelled

_OFFSETS = (-1, 1, -2, 2)
_CANDIDATES_PER_OFFSET = 3
_LEAST_SHARE = 0.03  # of the word's uses
_LEAST_LIFT = 15  # times more often beside the word than elsewhere, which no article can be
_PART_OF_PHRASE = 0.6  # the share of its uses in which a further word must follow to be quoted with it
_LONGEST = 4


class PhraseFinder:
    """Searches a target's uses at some `places`. `is_function` marks the function words among the modelled ones."""

    def __init__(self, builder: UnitBuilder, is_function: np.ndarray, target: Target, places: Places) -> None:
        self.builder, self.documents, self.is_function = builder, builder.documents, is_function
        self.target, self.places = target, places
        self._ranges = places.token_ranges(self.documents.corpus)
        self._candidates = self._find_candidates()
        self._units_without: dict[int, Units] = {}  # by candidate, since several terms may pick the same

    def phrase(self, hypothesis: Hypothesis, test: WordTest) -> str:
        """The phrase without whose uses the effect is under half as large; or ''."""
        if not self._candidates:
            return ""
        # The squared effect of the term on each phrase's share of the uses.
        present, cell = numbered(self.documents.design.cells.of_document[self.places.documents])
        sizes = np.bincount(cell)
        counts = np.column_stack([np.bincount(cell, marked) for _, marked in self._candidates])
        model = hypothesis.adjust(present, sizes)
        effects = ((model.tested.T @ (counts / np.sqrt(sizes)[:, None])) ** 2).sum(axis=0)
        if effects.max() / max((model.effect**2).sum(), 1e-30) <= _ratio(test) / 20:
            return ""  # a phrase's share must itself change for it to matter, and that spares most words a second test
        offset, marked = self._candidates[best := int(effects.argmax())]
        if best not in self._units_without:
            self._units_without[best] = self.builder.units(self.target, self.places[~marked])
        without = robust_estimate(self._units_without[best], hypothesis, self.builder.shift)
        return self._quoted(marked, offset) if without.note or _ratio(without) < _ratio(test) / 2 else ""

    def _find_candidates(self) -> list[tuple[int, np.ndarray]]:
        """Words that often stand at one offset from the target: the offset, and a mask (uses,) of where they do."""
        corpus, found = self.documents.corpus, []
        for offset in _OFFSETS:
            beside = self._tokens_at(offset)
            counts = np.bincount(beside + 1)[1:]
            common = np.flatnonzero(counts >= _LEAST_SHARE * len(beside))
            for word in common[np.argsort(-counts[common], kind="stable")[:_CANDIDATES_PER_OFFSET]]:
                lift = counts[word] / len(beside) / (corpus.vocabulary.type_counts[word] / len(corpus.tokens.ids))
                if lift >= _LEAST_LIFT and (abs(offset) == 1 or not self._is_function(word)):
                    found.append((offset, beside == word))
        return found

    def _quoted(self, marked: np.ndarray, offset: int) -> str:
        """The phrase in the `marked` uses, with the further words that it mostly has."""
        sides = []
        for step in (-1, 1):
            words: list[int] = []
            for distance in range(1, _LONGEST):
                beside, counts = np.unique(self._tokens_at(step * distance)[marked], return_counts=True)
                word, needed = int(beside[counts.argmax()]), distance <= step * offset
                if word < 0 or not (needed or counts.max() >= _PART_OF_PHRASE * marked.sum()):
                    break
                words.append(word)
            while len(words) > max(step * offset, 0) and self._is_function(words[-1]):
                words.pop()
            sides.append(words)
        corpus, (start, stop) = self.documents.corpus, self._ranges[:, marked.argmax()]
        return spelled((*sides[0][::-1], *corpus.tokens.ids[start:stop].tolist(), *sides[1]), corpus.vocabulary)

    def _tokens_at(self, offset: int) -> np.ndarray:
        """(uses,): the token so many places before or after each, or -1 if it is rare or beyond the document."""
        tokens, vocabulary = self.documents.corpus.tokens, self.documents.corpus.vocabulary
        if offset < 0:
            positions = self._ranges[0] + offset
            inside = positions >= tokens.starts[self.places.documents]
        else:
            positions = self._ranges[1] - 1 + offset
            inside = positions < tokens.starts[1:][self.places.documents]
        words = tokens.ids.take(positions, mode="clip")
        return np.where(inside & (vocabulary.type_counts[words] >= vocabulary.min_count), words, -1)

    def _is_function(self, word: int) -> bool:
        return bool(word < len(self.is_function) and self.is_function[word])


def _ratio(test: WordTest) -> float:
    """D / L, of which `change` is a function. Above 4 it is capped."""
    return min(test.estimate / test.length, 4)
