"""The uses of one target, with their vectors, passages and ids; and the sheet on which a researcher codes them."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.table import column_key
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_count, counted, listing
from socembed.text.places import Places, find_places, passages
from socembed.text.stream import evenly
from socembed.text.targets import Target, spelled
from socembed.text.tokenizer import normalize

WIDTH = 20
_LETTERS = "bcdfghjklmnpqrstvwxz"  # without vowels, no spreadsheet takes an id for a date or a number
_ID = re.compile(rf"([{_LETTERS}]{{4}})-([{_LETTERS}]{{4}})-([1-9][0-9]{{0,11}})")
_FORMULA_START = re.compile(r"^[=+\-@\s]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
ANY = "(any)"
_MAY_MEAN_EMPTY = {"na", "nan", "<na>"}  # R and pandas can write these for a missing value
_NUMBER_TAIL = re.compile(r"^(-?\d+)\.0$|^(-?\d+\.\d+)e0$")  # 1.0 is how a column with blanks writes 1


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

    def numbers(self, ids: list[str]) -> np.ndarray:
        """The uses that a sheet's ids name. Ids that are not this target's in this corpus are refused."""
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


def _letters(text: str, more: bytes = b"") -> str:
    digest = hashlib.sha256(text.encode(errors="surrogatepass") + more).digest()
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:4])


@dataclass(frozen=True)
class Coding:
    """The use `numbers[i]` has the label `names[labels[i]]`. The numbers rise, whatever order the sheet had."""

    numbers: np.ndarray
    labels: np.ndarray
    names: list[str]
    notes: list[str]


def draw_sheet(uses: WordUses, drawn: np.ndarray, weights: np.ndarray, n: int, seed: int, width: int) -> pd.DataFrame:
    """Every use has the same chance, and the first rows of a sheet are a smaller sheet.

    Where only the uses `drawn` have vectors, it takes from those in proportion to their `weights`, which evens the
    chances out again (sequential Poisson sampling), as long as there are enough.
    """
    check_count("n", n)
    check_count("seed", seed, 0)
    if n > len(uses.tested):
        raise InputError(f"n={n:,} is more than the {counted(len(uses.tested), 'use')} of {uses.target.name!r}.")
    if n * weights.max() > weights.sum():
        drawn, weights = uses.tested, np.ones(len(uses.tested))
    # A stream of its own, or a seed that also drew the uses, or a user's random labels, would favour some.
    keys = np.random.default_rng([seed, len(uses.places), 1]).random(len(drawn)) / weights
    return uses.table(drawn[np.argsort(keys)[:n]], width).assign(label=pd.Series([""] * n, dtype=object))


def read_coding(uses: WordUses, sheet: pd.DataFrame) -> Coding:
    """Labels that differ only in case or spaces are one, under their commonest spelling."""
    if column_key(sheet.index.name) == "use" and "use" not in map(column_key, sheet.columns):
        sheet = sheet.reset_index()
    ids, written = ([as_name(cell) for cell in _column(sheet, name)] for name in ("use", "label"))
    rows = [(use, label) for use, label in zip(ids, written, strict=True) if label]
    if not rows:
        raise InputError("The sheet's column 'label' is empty. Write a sense into it for each row, and save the file.")
    if orphans := [label for use, label in rows if not use]:
        raise InputError(
            f"The sheet has {counted(len(orphans), 'row')} with a label ({listing(orphans, 3)}) and no id under "
            "'use'. Put the ids back, or delete those rows."
        )
    spellings = Counter(label for _, label in rows)
    # The commonest spelling comes last, and so stays. In a tie, that is the one in lower case.
    names = {_key(label): label for label in sorted(spellings, key=lambda label: (spellings[label], label))}
    if _key(ANY) in names:
        raise InputError(f"{ANY!r} stands for the joint test of all senses. Choose another label.")
    coded = pd.DataFrame({"number": uses.numbers([use for use, _ in rows])})
    coded = coded.assign(label=[names[_key(label)] for _, label in rows]).drop_duplicates().sort_values("number")
    if len(torn := coded.loc[coded["number"].duplicated(), "number"].unique()):
        raise InputError(f"The sheet gives different labels to the use {listing(uses.ids(torn), 5)}. Keep one each.")

    notes, inside = [], coded["number"].isin(uses.tested)
    if blank := len(set(filter(None, ids)) - {use for use, _ in rows}):
        notes.append(
            f"Left out: {counted(blank, 'row')} of the sheet with no label. If those were the hard cases, the "
            "rest is no random sample: give them a label of their own, such as 'unclear'."
        )
    if doubtful := [name for key, name in names.items() if key in _MAY_MEAN_EMPTY]:
        notes.append(f"Counted as a label: {listing(doubtful)}. If it marks rows that were not coded, empty its cells.")
    if repeats := len(rows) - len(coded):
        notes.append(f"Counted once: {counted(repeats, 'row')} of the sheet that repeated another.")
    if not inside.any():
        raise InputError("All coded uses are in repeated text, which is left out. Use update(duplicates='keep').")
    if not inside.all():
        notes.append(f"Left out: {counted(int((~inside).sum()), 'coded use')} in copies or repeated passages.")
    labels, distinct = pd.factorize(coded.loc[inside, "label"], sort=True)
    return Coding(coded.loc[inside, "number"].to_numpy(), labels, distinct.tolist(), notes)


def as_name(cell: Any) -> str:
    """A cell or a sense's name as text, with single spaces. A missing one is empty."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return _NUMBER_TAIL.sub(r"\1\2", " ".join(str(cell).split()))


def _key(label: str) -> str:
    return normalize(label).casefold()


def _column(sheet: pd.DataFrame, name: str) -> list[Any]:
    found = [i for i, column in enumerate(sheet.columns) if column_key(column) == name]
    if len(found) != 1:
        raise InputError(
            f"A sheet needs one column {name!r}, and this has {len(found) or 'none'}: its columns are "
            f"{listing(sheet.columns)}. Keep the headers 'use' and 'label' as sample() wrote them."
        )
    return list(sheet.iloc[:, found[0]])
