"""Bring the covariates into plain form, and find the rows that cannot be used.

As in R, a row is used if no term is NA in it, whatever its columns hold.
"""

import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.table import InputTable
from socembed.errors import InputError, counted, listing
from socembed.formula.terms import Atom, Formula, Meaning, State
from socembed.formula.vectors import is_factor, plain_column, vector

States = dict[Meaning, State]  # what each atom learnt from the documents
_TAKE_NA = ["is.na", "%in%", "&", "|", "ifelse", "pmin", "pmax", "paste", "paste0", "grepl"]  # may give it a value
_GIVE_NA = ["cut", "factor", "ordered"]  # by design, unlike the log of a negative number, which is refused


class Missing(str):
    """A reason for dropping rows: `name` is the column, or if `is_call` the atom's label, that is NA in them.

    If `is_zero`, it is the column of weights, which is zero in them.
    """

    name: Any
    is_call: bool
    is_zero: bool

    @classmethod
    def of(cls, name: Hashable, is_call: bool = False, is_zero: bool = False) -> "Missing":
        reason = cls(f"zero {name}" if is_zero else f"missing {name}")
        reason.name, reason.is_call, reason.is_zero = name, is_call, is_zero
        return reason


def check_texts(texts: pd.Series) -> np.ndarray:
    """Refuse cells that are neither strings nor token lists, and mark the missing ones."""
    missing = texts.isna().to_numpy()
    for label, text in () if isinstance(texts.dtype, pd.StringDtype) else texts[~missing].items():
        if not isinstance(text, str | list | tuple | np.ndarray):
            remedy = "Decode it first." if isinstance(text, bytes) else "Put the column of texts left of ~."
            raise InputError(
                f"Column {texts.name!r} must hold text (strings or lists of tokens), but row {label!r} "
                f"holds {str(text)[:40]} ({type(text).__name__}). {remedy}"
            )
    return missing


def is_missing(values: pd.Series) -> np.ndarray:
    """Mark missing covariate values. A blank string is an empty cell, not a level."""
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"Column {values.name!r} must hold one plain value per row ({error}).") from error
    blank = [isinstance(value, str) and not value.strip() for value in distinct]
    return np.array([*blank, True])[codes]  # pandas codes a missing value as -1


def one_spelling(values: pd.Series) -> pd.Series:
    """The column, with values that differ only in case, spaces or type written in their commonest way."""
    if values.dtype.kind != "O":
        return values
    counts = values.value_counts()
    spellings = sorted(counts.index[counts > 0], key=lambda value: (-counts[value], len(str(value)), repr(value)))
    commonest: dict[str, Any] = {}
    new = {value: commonest.setdefault(_plain_text(value), value) for value in spellings}
    if len(commonest) == len(spellings):
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.astype(object).map(new).astype(values.dtype).cat.remove_unused_categories()
    return values.map(new).astype(values.dtype)


def _plain_text(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def plain_covariate(values: pd.Series) -> pd.Series:
    """The column in its plain type, with the rows numbered from 0 and blank strings missing."""
    values = values.reset_index(drop=True)
    missing = is_missing(values)
    return plain_column(values.mask(missing) if missing.any() else values)


def covariate_frame(formula: Formula, data: pd.DataFrame) -> pd.DataFrame:
    """The formula's columns in plain types. Unused categories stay only where a call may count or compare levels."""
    columns = {name: plain_covariate(data[name]) for name in formula.columns}
    for name in computed_columns(formula):
        if is_factor(columns[name]):
            columns[name] = columns[name].cat.set_categories(data[name].cat.categories)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(data)))


def computed_columns(formula: Formula) -> set[str]:
    """The columns that an atom does more with than to mark them as a factor."""
    computed: set[str] = set()
    for atom in formula.atoms:
        node = atom.tree
        while node.function in ("C", "factor", "relevel") and not node.arguments[0][0]:
            node = node.arguments[0][1]
        if node.column is None or sum(part.column is not None for part in atom.tree.walk()) > 1:
            computed.update(atom.columns)
    return computed


def plain_factors(formula: Formula) -> list[str]:
    """The columns that the formula takes as they are, without listing or computing with their values."""
    listed = {name for atom in formula.atoms if atom.calls("c") or "levels=" in atom.tree.code for name in atom.columns}
    return [name for name in formula.columns if name not in listed | computed_columns(formula)]


def required_columns(formula: Formula) -> list[str]:
    """The columns in which a missing value makes a term NA for certain."""
    return list(dict.fromkeys(name for atom in formula.atoms if not atom.calls(*_TAKE_NA) for name in atom.columns))


def usable_documents(
    table: InputTable, formula: Formula, clusters: Sequence[Hashable], missing: str
) -> tuple[np.ndarray, dict[str, int], States]:
    """As `usable_rows`, and also what the atoms learnt that made rows NA: learnt anew, it could make others NA."""
    needed = list(dict.fromkeys([*required_columns(formula), *clusters]))
    keep, dropped = usable_rows(table.frame, formula.text_column, needed, missing)
    places = np.flatnonzero(keep)
    states: States = {}
    for atom, rows in undefined_rows(formula, table.whole(formula.columns)[keep], states).items():
        lost = places[rows & keep[places]]
        dropped |= count_dropped(table.frame.index[lost], Missing.of(atom.label, is_call=True), missing)
        keep[lost] = False
        if not keep.any():
            raise InputError(f"{atom.label} is NA in every row that is left. Check its breaks, levels or values.")
    return keep, dropped, states


def undefined_rows(formula: Formula, covariates: pd.DataFrame, states: States) -> dict[Atom, np.ndarray]:
    """A mask, (rows,), for each atom that is NA in some rows. What those atoms learn is added to `states`."""
    atoms = [atom for atom in formula.atoms if atom.calls(*_TAKE_NA) or _gives_na(atom)]
    frame = covariate_frame(formula, covariates) if atoms else covariates
    found = {}
    for atom in atoms:
        state = states.get(atom.meaning, {})
        values = atom.evaluate(frame, state)
        rows = np.asarray(np.isnan(values).any(axis=1) if isinstance(values, np.ndarray) else vector(values).isna())
        if not _gives_na(atom):
            rows = rows & frame[list(atom.columns)].isna().any(axis=1).to_numpy()
        if rows.any():
            found[atom] = rows
            states[atom.meaning] = state
    return found


def _gives_na(atom: Atom) -> bool:
    return atom.calls(*_GIVE_NA) or any(node.constant is pd.NA for node in atom.tree.walk())


def usable_rows(
    data: pd.DataFrame, text: str, others: Sequence[Hashable], missing: str
) -> tuple[np.ndarray, dict[str, int]]:
    """One mask for text, covariates and cluster, and the rows dropped under each row's first reason."""
    reasons = {Missing.of(text): check_texts(data[text])}
    reasons |= {Missing.of(column): is_missing(data[column]) for column in others}
    keep = np.ones(len(data), dtype=bool)
    dropped: dict[str, int] = {}
    for reason, rows in reasons.items():
        dropped |= count_dropped(data.index[keep & rows], reason, missing)
        keep &= ~rows
    if not keep.any():
        why = ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items()) or "it has no rows"
        raise InputError(f"The data has no text to fit ({why}). Give rows with text and every covariate.")
    return keep, dropped


def count_dropped(labels: pd.Index, reason: str, missing: str) -> dict[str, int]:
    """The number of rows under their reason, if there are any and they may be dropped."""
    if len(labels) > 0 and missing == "raise":
        raise InputError(
            f"Found {counted(len(labels), 'row')} with {reason} (labels {listing(labels.tolist(), 5)}). "
            "Fill them in, or pass missing='drop'."
        )
    return {reason: len(labels)} if len(labels) > 0 else {}
