"""The sheet on which a researcher codes a sample of uses: how it is drawn, and what its labels say."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.table import column_key
from socembed.errors import InputError, check_count, counted, listing, noted
from socembed.senses.uses import WordUses
from socembed.text.tokenizer import normalize

ANY = "(any)"
_MAY_MEAN_EMPTY = {"na", "nan", "<na>"}  # R and pandas can write these for a missing value
_NUMBER_TAIL = re.compile(r"^(-?\d+)\.0$|^(-?\d+\.\d+)e0$")  # 1.0 is how a column with blanks writes 1


@dataclass(frozen=True)
class Coding:
    """The `coders` gave the use `numbers[i]` the labels `votes[i]` (coders,): places in `names`, or -1 for none.

    The numbers rise, whatever order the sheets had. `weights` (uses,) is inversely proportional to each one's chance.
    """

    numbers: np.ndarray
    weights: np.ndarray
    votes: np.ndarray
    names: list[str]
    coders: list[str]
    notes: list[str]

    @property
    def indicators(self) -> np.ndarray:
        """(uses, labels): the share of its coders that gave a use each label."""
        counts = (self.votes[:, :, None] == np.arange(len(self.names))).sum(axis=1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def among(self, tested: np.ndarray) -> "Coding":
        """Without the uses that tests leave out."""
        inside = np.isin(self.numbers, tested)
        if not inside.any():
            raise InputError("All coded uses are in repeated text, which is left out. Use update(duplicates='keep').")
        if inside.all():
            return self
        notes = [*self.notes, f"Left out: {counted(int((~inside).sum()), 'coded use')} in copies or repeated passages."]
        return replace(
            self, numbers=self.numbers[inside], weights=self.weights[inside], votes=self.votes[inside], notes=notes
        )


def draw_sheet(
    uses: WordUses, levels: np.ndarray, drawn: np.ndarray, weights: np.ndarray, n: int, seed: int, width: int
) -> pd.DataFrame:
    """The `levels` (tested,) take turns, in random order, so the first rows of a sheet are a smaller sheet.

    Within a level every use has the same chance. Where only the uses `drawn` have vectors, it takes from those in
    proportion to their `weights`, which evens the chances out again (sequential Poisson sampling), if there are enough.
    """
    check_count("n", n)
    check_count("seed", seed, 0)
    sizes = np.bincount(levels)
    if n > len(uses.tested):
        raise InputError(f"n={n:,} is more than the {counted(len(uses.tested), 'use')} of {uses.target.name!r}.")
    if len(sizes) > 1 and n < sizes.clip(max=2).sum():
        raise InputError(
            f"by= has {len(sizes):,} levels, too many for n={n:,}. Raise n, or pool them, as in by='cut(year, 4)'."
        )
    level = levels[np.searchsorted(uses.tested, drawn)]
    most = next(each for each in range(1, n + 1) if sizes.clip(max=each).sum() >= n)
    if (sizes.clip(max=most)[level] * weights > np.bincount(level, weights)[level]).any() or len(set(level)) < len(
        sizes
    ):
        drawn, weights, level = uses.tested, np.ones(len(uses.tested)), levels
    # A stream of its own, or a seed that also drew the uses, or a user's random labels, would favour some.
    rng = np.random.default_rng([seed, len(uses.places), 1])
    turns = pd.Series(rng.random(len(drawn)) / weights).groupby(level).rank(method="first")
    chosen = np.argsort(turns.to_numpy() + rng.random(len(drawn)))[:n]
    sheet = uses.table(drawn[chosen], width).assign(label=pd.Series([""] * n, dtype=object))
    if len(sizes) > 1:
        sheet["use"] += np.array(uses.strata(levels), object)[level[chosen]]
    return sheet


def read_coding(uses: WordUses, sheets: Mapping[str, pd.DataFrame]) -> Coding:
    """The labels in each coder's sheet."""
    parts = []
    notes: list[str] = []
    for place, (coder, sheet) in enumerate(sheets.items(), 1):
        try:
            parts.append(_coded_rows(uses, sheet, f"sheet of coder {place}" if len(sheets) > 1 else "sheet", notes))
        except InputError as error:
            raise error if len(sheets) == 1 else InputError(f"In {coder!r}: {error}") from None
    coded = pd.concat(parts, keys=range(len(parts)), names=["coder"]).reset_index("coder")
    names = spellings(coded["label"])
    if label_key(ANY) in names:
        raise InputError(f"{ANY!r} stands for the joint test of all senses. Choose another label.")
    if doubtful := [name for key, name in names.items() if key in _MAY_MEAN_EMPTY]:
        notes.append(f"Counted as a label: {listing(doubtful)}. If it marks rows that were not coded, empty its cells.")
    coded["vote"], distinct = pd.factorize(coded["label"].map(label_key).map(names), sort=True)
    votes = coded.groupby(["number", "coder"])["vote"].first().unstack(fill_value=-1)

    # A stratum's coded uses stand for all of it. Samples that were drawn in different ways count by their sizes.
    drawn = coded.drop_duplicates(["design", "number"]).reset_index(drop=True)
    in_stratum = drawn.groupby(["design", "stratum"])["size"].transform("size")
    weights = drawn["size"] / in_stratum * drawn.groupby("design")["size"].transform("size") / len(drawn)
    covered = drawn.drop_duplicates(["design", "stratum"]).groupby("design")["size"].sum().min()
    if covered < 0.99 * len(uses.tested):
        notes += noted(
            f"The sample was drawn by=, and levels with {counted(len(uses.tested) - covered, 'use')} have no label, "
            "so nothing corrects their predictions. Code the rows of sample() in the order in which it gives them."
        )
    by_use = weights.groupby(drawn["number"]).sum().to_numpy()
    return Coding(votes.index.to_numpy(), by_use, votes.to_numpy(), distinct.tolist(), list(sheets), notes)


def _coded_rows(uses: WordUses, sheet: pd.DataFrame, called: str, notes: list[str]) -> pd.DataFrame:
    """The `parsed` ids of the rows that have a `label`. What it leaves out goes to the `notes`."""
    ids, written = ([as_name(cell) for cell in sheet[column_of(sheet, name)]] for name in ("use", "label"))
    rows = [(use, label) for use, label in zip(ids, written, strict=True) if label]
    if not rows:
        raise InputError("The sheet's column 'label' is empty. Write a sense into it for each row, and save the file.")
    if orphans := [label for use, label in rows if not use]:
        raise InputError(
            f"The sheet has {counted(len(orphans), 'row')} with a label ({listing(orphans, 3)}) and no id under "
            "'use'. Put the ids back, or delete those rows."
        )
    coded = uses.parsed([use for use, _ in rows]).assign(label=[label for _, label in rows])
    n_labels = coded["label"].map(label_key).groupby(coded["number"]).nunique()
    if len(torn := n_labels.index[n_labels > 1].to_numpy()):
        raise InputError(f"The sheet gives different labels to the use {listing(uses.ids(torn), 5)}. Keep one each.")
    if blank := len(set(filter(None, ids)) - {use for use, _ in rows}):
        notes.append(
            f"Left out: {counted(blank, 'row')} of the {called} with no label. If those were the hard cases, the "
            "rest is no random sample: give them a label of their own, such as 'cannot tell'."
        )
    if repeats := len(rows) - len(n_labels):
        notes.append(f"Counted once: {counted(repeats, 'row')} of the {called} that repeated another.")
    return coded


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Labels that differ only in case or spaces are one: by `label_key`, its commonest spelling."""
    counts = Counter(labels)
    # The commonest comes last, and so stays. In a tie, that is the one in lower case.
    return {label_key(label): label for label in sorted(counts, key=lambda label: (counts[label], label))}


def as_name(cell: Any) -> str:
    """A cell or a sense's name as text, with single spaces. A missing one is empty."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return _NUMBER_TAIL.sub(r"\1\2", " ".join(str(cell).split()))


def label_key(label: str) -> str:
    return normalize(label).casefold()


def column_of(sheet: pd.DataFrame, name: str) -> Any:
    """The sheet's own spelling of a column."""
    found = [column for column in sheet.columns if column_key(column) == name]
    if len(found) != 1:
        raise InputError(
            f"A sheet needs one column {name!r}, and this has {len(found) or 'none'}: its columns are "
            f"{listing(sheet.columns)}. Keep the headers 'use' and 'label' as sample() wrote them."
        )
    return found[0]
