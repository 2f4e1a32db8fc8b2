"""Check the columns of the user's table, and find the rows that cannot be used."""

import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, UnknownNameError, counted, listing, suggestion


def check_column(data: pd.DataFrame, name: Any, where: str) -> None:
    """Refuse a column name that the table lacks, or has twice."""
    if not isinstance(name, Hashable):
        raise InputError(f"{where} takes the name of one column, not a {type(name).__name__}.")
    if name not in data.columns:
        raise UnknownNameError(
            f"{where} names the column {name!r}, which is not in the data.{suggestion(name, data.columns)} "
            f"The columns are {listing(data.columns)}."
        )
    if list(data.columns).count(name) > 1:
        raise InputError(f"The data has several columns named {name!r}. Rename or drop all but one.")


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


def usable_rows(
    data: pd.DataFrame, text: str, others: Sequence[Hashable], missing: str
) -> tuple[np.ndarray, dict[str, int]]:
    """One mask for text, covariates and cluster, and the rows dropped under each row's first reason."""
    reasons = {f"missing {text}": check_texts(data[text])}
    reasons |= {f"missing {column}": is_missing(data[column]) for column in others}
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
