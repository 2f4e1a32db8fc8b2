"""The uses of one target, with their vectors, passages and ids."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_count, listing
from socembed.text.places import Places, find_places, passages
from socembed.text.stream import evenly
from socembed.text.targets import Target, spelled

WIDTH = 20
_LETTERS = "bcdfghjklmnpqrstvwxz"  # without vowels, no spreadsheet takes an id for a date or a number
_MARK, _NUMBER = f"[{_LETTERS}]{{4}}", "[1-9][0-9]{0,11}"
_ID = re.compile(f"({_MARK})-({_MARK})-({_NUMBER})(?:-({_MARK})({_MARK})({_NUMBER}))?")
_FORMULA_START = re.compile(r"^[=+\-@\s]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class WordUses:
    """A use is known by its number: its position among all uses of the target in the corpus, `places`."""

    tests: DriftTests
    target: Target

    @cached_property
    def key(self) -> str:
        """A hash of the target's forms. It is the same under any name, and gives away no rare word."""
        forms = sorted(spelled(form, self.tests.documents.corpus.vocabulary) for form in self.target.forms)
        return _digest("\n".join(forms)).hex()

    @cached_property
    def places(self) -> Places:
        return find_places(self.tests.documents.corpus, self.target)

    @cached_property
    def tested(self) -> np.ndarray:
        """The numbers of the uses that shares are about: all but those in copies and repeated passages."""
        return np.flatnonzero(self.tests.documents.is_tested(self.places))

    def drawn(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the uses that tests rest on, in order, and how many of the `tested` each stands for."""
        places, corpus = self.tests.places(self.target), self.tests.documents.corpus
        numbers = np.searchsorted(self.places.token_ranges(corpus)[0], places.token_ranges(corpus)[0])
        weights, order = places.weights, np.argsort(numbers, kind="stable")
        return numbers[order], np.ones(len(places)) if weights is None else np.asarray(weights, float)[order]

    def vectors(self, numbers: np.ndarray) -> np.ndarray:
        """(uses, dim), of unit length; or zero for a use that has no context."""
        vectors = self.tests.contexts.sense_vectors(self.places[numbers])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))

    def table(self, numbers: np.ndarray, width: int) -> pd.DataFrame:
        """A row per use: its id, the label of its document, and its passage.

        That is as written, but for what a spreadsheet would refuse, or take for the start of a formula.
        """
        check_count("width", width)
        found = passages(self.tests.documents.corpus, self.places[numbers], width)
        quoted = [_FORMULA_START.sub("", _CONTROL.sub("\ufffd", passage.marked())) for passage in found]
        rows = self.tests.table.frame.index[self.places.documents[numbers]].to_flat_index()
        return pd.DataFrame({"use": self.ids(numbers), "row": rows, "passage": quoted})

    def ids(self, numbers: np.ndarray) -> list[str]:
        """Such as 'kfbt-mzqd-17': letters for the target, letters for the corpus, and the use's number from 1."""
        word, corpus = self._marks
        return [f"{word}-{corpus}-{number + 1}" for number in numbers.tolist()]

    def strata(self, levels: np.ndarray) -> list[str]:
        """For each of the `levels` (tested,), how the ids of a sample that is drawn by them end.

        That is letters for the levels together, letters for this one, and its number of uses. The correction needs
        those, and in the id they outlast any editing of the sheet, without naming the level to the coder.
        """
        design = _letters(_digest("", pd.factorize(levels)[0].astype("<i8").tobytes()))
        members = (self.tested[levels == level] for level in range(levels.max() + 1))
        return [f"-{design}{_letters(_digest(f'{design} {uses[0]}'))}{len(uses)}" for uses in members]

    def parsed(self, ids: list[str]) -> pd.DataFrame:
        """For each of a sheet's ids: the use's `number`, and the `design`, `stratum` and `size` of its `strata`.

        Ids that are not this target's in this corpus are refused.
        """
        found, (word, corpus) = [_ID.fullmatch(given.strip().lower()) for given in ids], self._marks
        matches = [match for match in found if match]
        if odd := [given for given, match in zip(ids, found, strict=True) if not match]:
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
        if beyond := [given for given, number in zip(ids, numbers, strict=True) if number >= len(self.places)]:
            raise InputError(
                f"The sheet names the use {listing(beyond, 3)}, but {self.target.name!r} has only "
                f"{len(self.places):,}. Keep the column 'use' as sample() wrote it."
            )
        strata = [(match[4] or "", match[5] or "", int(match[6] or len(self.tested))) for match in matches]
        return pd.DataFrame(strata, columns=["design", "stratum", "size"]).assign(number=numbers)

    @cached_property
    def _marks(self) -> tuple[str, str]:
        """They depend on the tokens alone: not on the formula, the vocabulary's size, the seed or the encoder."""
        corpus = self.tests.documents.corpus
        starts, stops = self.places.token_ranges(corpus)
        beside = corpus.tokens.ids.take(np.append(evenly(starts, 500) - 1, evenly(stops, 500)), mode="clip")
        layout = np.concatenate([corpus.tokens.starts, starts]).astype("<i8").tobytes()
        return _letters(bytes.fromhex(self.key)), _letters(_digest(spelled(tuple(beside), corpus.vocabulary), layout))


def _digest(text: str, more: bytes = b"") -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass") + more).digest()


def _letters(digest: bytes) -> str:
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:4])
