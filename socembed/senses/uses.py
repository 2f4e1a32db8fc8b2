"""The uses of one target: their vectors, their passages, and ids that a coding sheet can carry."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.contexts.protocol import profile
from socembed.contexts.windows import Windows
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, listing
from socembed.text.passages import passages
from socembed.text.places import Places, find_places
from socembed.text.stream import evenly
from socembed.text.targets import Target, spelled

WINDOW = 10  # a sense shows in the topic around a use, more than in the grammar next to it
WIDTH = 20
_PIECE = 10_000
_LETTERS = "bcdfghjklmnpqrstvwxz"  # without vowels, no spreadsheet takes an id for a date or a number
_ID = re.compile(rf"([{_LETTERS}]{{4}})-([{_LETTERS}]{{4}})-([1-9][0-9]{{0,11}})")
_FORMULA_START = re.compile(r"^[=+\-@\s]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class WordUses:
    """A use is known by its number: its position among all uses of the target in the corpus, `places`."""

    tests: DriftTests
    target: Target

    @cached_property
    def places(self) -> Places:
        return find_places(self.tests.documents.corpus, self.target)

    @cached_property
    def tested(self) -> np.ndarray:
        """The numbers of the uses that shares are about: all but those in copies and repeated passages."""
        return np.flatnonzero(self.tests.documents.is_tested(self.places))

    def drawn(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the uses that tests rest on, in order, and how many of the `tested` each stands for."""
        places, corpus = self.tests.builder.places(self.target), self.tests.documents.corpus
        numbers = np.searchsorted(self.places.token_ranges(corpus)[0], places.token_ranges(corpus)[0])
        weights, order = places.weights, np.argsort(numbers, kind="stable")
        return numbers[order], np.ones(len(places)) if weights is None else np.asarray(weights, float)[order]

    @cached_property
    def windows(self) -> Windows:
        return replace(self.tests.windows.topical, window=max(WINDOW, self.tests.windows.window))

    def vectors(self, numbers: np.ndarray) -> np.ndarray:
        """(uses, dim), of unit length; or zero for a use that has no context."""
        places = self.places[numbers]
        if self.tests.contexts is self.tests.windows:
            return unit_length(self._window_sums(places))
        found = profile(self.tests.contexts.uses(places), np.arange(len(places)), len(places))
        return unit_length((found.overall + found.excess) * (found.sizes > 0)[:, None]).astype(np.float32)

    def _window_sums(self, places: Places) -> np.ndarray:
        """Nearer words weigh more, and the two sides count alike."""
        around, width = self.windows.uses(places), 2 * self.windows.window
        nearness = (around.words >= 0) * np.arange(self.windows.window, 0, -1, dtype=np.float32)
        entries = (nearness.ravel(), around.words.clip(min=0).ravel(), width * np.arange(len(places) + 1))
        return np.asarray(sparse.csr_array(entries, (len(places), len(around.table))) @ around.table)[:, :-1]

    def rows(self, numbers: np.ndarray) -> pd.Index:
        """The label of each use's document."""
        return self.tests.table.frame.index[self.places.documents[numbers]].to_flat_index()

    def passages(self, numbers: np.ndarray, width: int = WIDTH) -> list[str]:
        """As written, but for what a spreadsheet would refuse, or take for the start of a formula."""
        found = passages(self.tests.documents.corpus, self.places[numbers], width)
        return [_FORMULA_START.sub("", _CONTROL.sub("\ufffd", passage.marked())) for passage in found]

    def ids(self, numbers: np.ndarray) -> list[str]:
        """Such as 'kfbt-mzqd-17': letters for the target, letters for the corpus, and the use's number from 1."""
        word, corpus = self._marks
        return [f"{word}-{corpus}-{number + 1}" for number in numbers.tolist()]

    def numbers(self, ids: list[str]) -> np.ndarray:
        """The uses that a sheet's ids name. Ids that are not this target's in this corpus are refused."""
        found, (word, corpus) = [_ID.fullmatch(own.strip().lower()) for own in ids], self._marks
        matches = [match for match in found if match]
        if odd := [own for own, match in zip(ids, found, strict=True) if not match]:
            raise InputError(
                f"The sheet's column 'use' has {listing(odd, 3)}, and an id looks like {word}-{corpus}-17. "
                "Keep that column as sample() wrote it."
            )
        if other := sum(match[1] != word for match in matches):
            raise InputError(
                f"{other:,} of the sheet's {len(ids):,} coded rows are uses of another word than {self.target.name!r}, "
                "or of a concept that matched other forms. Give a sheet to the senses of the word it was drawn for."
            )
        if other := sum(match[2] != corpus for match in matches):
            raise InputError(
                f"{other:,} of the sheet's {len(ids):,} coded rows come from another corpus, so they are no sample of "
                "this one. Fit the same documents, in the same order and with the same tokenizer and phrases, as when "
                "the sheet was drawn (a formula drops the rows that lack a covariate); or draw a new sheet."
            )
        numbers = np.array([int(match[3]) - 1 for match in matches], np.int64)
        if beyond := [own for own, number in zip(ids, numbers, strict=True) if number >= len(self.places)]:
            raise InputError(
                f"The sheet names the use {listing(beyond, 3)}, but {self.target.name!r} has only "
                f"{len(self.places):,}. Keep the column 'use' as sample() wrote it."
            )
        return numbers

    @cached_property
    def _marks(self) -> tuple[str, str]:
        """They depend on the tokens alone: not on the formula, the vocabulary's size, the seed or the encoder."""
        corpus = self.tests.documents.corpus
        forms = sorted(spelled(form, corpus.vocabulary) for form in self.target.forms)
        starts, stops = self.places.token_ranges(corpus)
        beside = corpus.tokens.ids.take(np.append(evenly(starts, 500) - 1, evenly(stops, 500)), mode="clip")
        layout = np.concatenate([corpus.tokens.starts, starts]).astype("<i8").tobytes()
        return _letters("\n".join(forms)), _letters(spelled(tuple(beside), corpus.vocabulary), layout)


def pieces(n: int) -> Iterator[slice]:
    """Ranges of uses whose vectors fit in memory."""
    return (slice(start, start + _PIECE) for start in range(0, n, _PIECE))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1e-12)[:, None])


def _letters(text: str, more: bytes = b"") -> str:
    digest = hashlib.sha256(text.encode(errors="surrogatepass") + more).digest()
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:4])
