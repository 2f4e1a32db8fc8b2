"""The sheet that a researcher codes: which uses go on it, and what it says when it comes back."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.table import column_key
from socembed.errors import InputError, check_count, counted, listing
from socembed.senses.uses import WordUses
from socembed.text.tokenizer import normalize

ANY = "(any)"
_MAY_MEAN_EMPTY = {"na", "nan", "<na>"}  # R and pandas can write these for a missing value
_NUMBER_TAIL = re.compile(r"^(-?\d+)\.0$|^(-?\d+\.\d+)e0$")  # 1.0 is how a column with blanks writes 1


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
    check_count("width", width)
    if n > len(uses.tested):
        raise InputError(f"n={n:,} is more than the {counted(len(uses.tested), 'use')} of {uses.target.name!r}.")
    if n * weights.max() > weights.sum():
        drawn, weights = uses.tested, np.ones(len(uses.tested))
    # A stream of its own, or a seed that also drew the uses, or a user's random labels, would favour some.
    keys = np.random.default_rng([seed, len(uses.places), 1]).random(len(drawn)) / weights
    numbers = drawn[np.argsort(keys)[:n]]
    sheet = {"use": uses.ids(numbers), "row": uses.rows(numbers), "passage": uses.passages(numbers, width)}
    return pd.DataFrame(sheet | {"label": pd.Series([""] * n, dtype=object)})


def read_coding(uses: WordUses, sheet: pd.DataFrame) -> Coding:
    """Labels that differ only in case or spaces are one, under their commonest spelling."""
    if column_key(sheet.index.name) == "use" and "use" not in map(column_key, sheet.columns):
        sheet = sheet.reset_index()
    ids, written = ([as_name(cell) for cell in _column(sheet, name)] for name in ("use", "label"))
    rows = [(own, label) for own, label in zip(ids, written, strict=True) if label]
    if not rows:
        raise InputError("The sheet's column 'label' is empty. Write a sense into it for each row, and save the file.")
    if orphans := [label for own, label in rows if not own]:
        raise InputError(
            f"The sheet has {counted(len(orphans), 'row')} with a label ({listing(orphans, 3)}) and no id under "
            "'use'. Put the ids back, or delete those rows."
        )
    spellings = Counter(label for _, label in rows)
    # The commonest spelling comes last, and so stays. In a tie, that is the one in lower case.
    names = {_key(label): label for label in sorted(spellings, key=lambda label: (spellings[label], label))}
    if _key(ANY) in names:
        raise InputError(f"{ANY!r} stands for the joint test of all senses. Choose another label.")
    coded = pd.DataFrame({"number": uses.numbers([own for own, _ in rows])})
    coded = coded.assign(label=[names[_key(label)] for _, label in rows]).drop_duplicates().sort_values("number")
    if len(torn := coded.loc[coded["number"].duplicated(), "number"].unique()):
        raise InputError(f"The sheet gives different labels to the use {listing(uses.ids(torn), 5)}. Keep one each.")

    notes, inside = [], coded["number"].isin(uses.tested)
    if blank := len(set(filter(None, ids)) - {own for own, _ in rows}):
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
