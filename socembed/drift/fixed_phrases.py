"""Does a word's drift rest on one fixed phrase, as that of "mass" may on "weapons of mass destruction"?"""

from dataclasses import dataclass

import numpy as np

from socembed.design.documents import Documents
from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.units import UnitBuilder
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
        inside = np.column_stack([marked for _, marked in candidates])
        cells = self.documents.design.cells.of_document[places.documents]
        found = []
        for hypothesis, test in zip(hypotheses, tests, strict=True):
            effects = _share_effects(inside, cells, hypothesis)
            offset, marked = candidates[int(effects.argmax())]
            # A phrase's share must itself change for it to matter, and that spares most words a second test.
            rests = effects.max() > _ratio(test) / 20 and self._halves(target, places[~marked], hypothesis, test)
            found.append(self._quoted(places[marked], ranges[:, marked], offset) if rests else "")
        return found

    def _candidates(self, places: Places, ranges: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Words that often stand at one offset from the target: the offset, and a mask (uses,) of where they do."""
        corpus, found = self.documents.corpus, []
        for offset in _OFFSETS:
            beside = _tokens_at(corpus, places, ranges, offset)
            counts = np.bincount(beside[beside >= 0], minlength=1)
            common = np.flatnonzero(counts >= _LEAST_SHARE * len(places))
            for word in common[np.argsort(-counts[common], kind="stable")][:_CANDIDATES_PER_OFFSET]:
                lift = counts[word] / len(places) / (corpus.vocabulary.type_counts[word] / len(corpus.tokens.ids))
                is_function = word < len(self.is_function) and self.is_function[word]
                if lift >= _LEAST_LIFT and (abs(offset) == 1 or not is_function):
                    found.append((offset, beside == word))
        return found

    def _halves(self, target: Target, others: Places, hypothesis: Hypothesis, test: WordTest) -> bool:
        without = robust_test(self.builder.units(target, others), hypothesis, self.builder.corpus)
        return bool(without.note) or _ratio(without) < _ratio(test) / 2

    def _quoted(self, places: Places, ranges: np.ndarray, offset: int) -> str:
        """The phrase at these places, with the further words that it mostly has."""
        corpus, sides = self.documents.corpus, []
        for step in (-1, 1):
            words: list[int] = []
            for distance in range(1, _LONGEST):
                beside, counts = np.unique(_tokens_at(corpus, places, ranges, step * distance), return_counts=True)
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


def _tokens_at(corpus: Corpus, places: Places, ranges: np.ndarray, offset: int) -> np.ndarray:
    """(uses,): the token so many places before or after each use, or -1 if it is rare or beyond the document."""
    positions, starts = ranges[0] + offset if offset < 0 else ranges[1] - 1 + offset, corpus.tokens.starts
    inside = (positions >= starts[places.documents]) & (positions < starts[places.documents + 1])
    words, vocabulary = corpus.tokens.ids[positions * inside], corpus.vocabulary
    return np.where(inside & (vocabulary.type_counts[words] >= vocabulary.min_count), words, -1)


def _share_effects(inside: np.ndarray, cells: np.ndarray, hypothesis: Hypothesis) -> np.ndarray:
    """(phrases,): the squared effect of the term on the share of the uses that are `inside` (uses, phrases) each."""
    present, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    scale = np.sqrt(sizes)[:, None]
    shares = np.column_stack([np.bincount(cell, marked) for marked in inside.T]) / sizes[:, None]
    nuisance, effect = orthonormal_basis(scale * hypothesis.nuisance[present]), scale * hypothesis.tested[present]
    effect -= nuisance @ (nuisance.T @ effect)
    return ((orthonormal_basis(effect).T @ (scale * shares)) ** 2).sum(axis=0) / max((effect**2).sum(), 1e-30)
