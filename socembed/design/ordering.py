"""The order of a column's values, where they have one. The alphabet is none: it puts "post" before "pre"."""

import re
from typing import Any

import numpy as np
import pandas as pd

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3], month[:4])}
_NUMBER_OR_WORD = re.compile(r"\d+|[^\W\d_]+")
_RANGE = re.compile(r"\s*\d+\s*(-|\u2013|to)\s*\d+")
_COUNTS_BACK = re.compile(r"(^|\s|\b[^\W\d]\s?)[-\u2212]\d|\b(bce?|ago|before|prior|pre)\b|\d\s?[ap]m\b", re.IGNORECASE)
_ORDINAL_ENDING = re.compile(r"(?<=\d)(st|nd|rd|th)\b")


def sorted_levels(values: pd.Series) -> tuple[np.ndarray, pd.Index, bool]:
    """Each value's place among the distinct ones (-1 if it is missing), those, and whether their order means anything.

    It does for numbers, dates and booleans; for categories that the user ordered; and for text that counts or dates.
    """
    try:
        codes, distinct = pd.factorize(values, sort=True)
    except TypeError:  # values of several types
        codes, distinct = pd.factorize(values.astype(str).where(values.notna()), sort=True)
    levels = pd.Index(list(distinct), tupleize_cols=False)
    if not any(isinstance(level, str) for level in levels):
        return codes, levels, True
    is_alphabetical = list(map(str, levels)) == sorted(map(str, levels))
    if isinstance(values.dtype, pd.CategoricalDtype) and (values.dtype.ordered or not is_alphabetical):
        return codes, levels, True
    if (keys := _sort_keys([str(level) for level in levels])) is None:
        return codes, levels, False
    order = sorted(range(len(levels)), key=keys.__getitem__)
    return np.where(codes < 0, -1, np.argsort(order)[codes]), levels[order], True


def _sort_keys(labels: list[str]) -> list[Any] | None:
    """A different key for each label, or None if they have no evident order."""
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    keys = numbers.tolist() if numbers.notna().all() else _keys_from_parts(labels)
    return keys if keys is not None and len(set(keys)) == len(labels) else None


def _keys_from_parts(labels: list[str]) -> list[Any] | None:
    """For labels such as 'W12', '9th Congress', 'Q3 2020', 'March', '5 May 1990', '31/12/1999' or '18-24' and '65+'."""
    parts = [_NUMBER_OR_WORD.findall(_ORDINAL_ENDING.sub("", label.casefold())) for label in labels]
    words = {tuple(part for part in label if not part.isdigit() and part not in _MONTH_NUMBERS) for label in parts}
    months = [[_MONTH_NUMBERS[part] for part in label if part in _MONTH_NUMBERS] for label in parts]
    numbers = [[int(part) for part in label if part.isdigit()] for label in parts]
    if any(map(_COUNTS_BACK.search, labels)) or _passes_a_century(parts):
        return None
    if len(words) > 1 or len({(len(a), len(b)) for a, b in zip(months, numbers, strict=True)}) > 1:
        are_ranges = any(map(_RANGE.match, labels)) and all(label and label[0].isdigit() for label in parts)
        return [int(label[0]) for label in parts] if are_ranges else None

    table, n_months = np.array([a + b for a, b in zip(months, numbers, strict=True)], float), len(months[0])
    is_year = np.asarray(((table >= 1000) & (table <= 2200)).all(axis=0))
    years, others = table[:, is_year], table[:, ~is_year]
    if n_months and not is_year.any() and others.shape[1] > 1:  # 'Jan 05' may be a day or a year
        return None
    if not n_months and table.shape[1] == 3 and not is_year[0]:  # the day comes first, or the month
        could_be_month = (others <= 12).all(axis=0)
        if not is_year[2] or could_be_month.all():
            return None
        others = others[:, np.argsort(~could_be_month)]
    elif not is_year.any() and not n_months and others.shape[1] > 1 and not all(map(_RANGE.match, labels)):
        return None  # 'Q1 15' or '12/19'
    return list(map(tuple, np.hstack([years, others]).tolist()))


def _passes_a_century(parts: list[list[str]]) -> bool:
    """Whether years of two digits may run from the 90s on to 00, as in 'FY98' and 'FY03'."""
    last = [next((part for part in reversed(label) if part.isdigit()), "") for label in parts]
    return {len(number) for number in last} == {2} and np.diff(sorted(map(int, last))).max(initial=0) > 50
