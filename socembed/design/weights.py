"""Sampling weights: how many of the population each document stands for. They travel in `Documents`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.columns import Missing, is_missing
from socembed.design.table import InputTable
from socembed.errors import InputError, counted, listing, warn

_HUGE = 100


def weight_columns(weights: Any) -> list[Hashable]:
    """The column that `weights=` names, as a list of none or one."""
    if not isinstance(weights, Hashable):
        raise InputError(
            f"weights= takes the name of a column, not a {type(weights).__name__} of values. Put them in the table, "
            "as in fit(formula, data.assign(weight=...), weights='weight')."
        )
    return [] if weights is None else [weights]


def without_zero_weights(table: InputTable, column: Hashable) -> tuple[InputTable, dict[str, int]]:
    """The rows that stand for anybody, and the number of the others under their reason."""
    is_zero = np.zeros(0, bool) if column is None else (_numbers(table.frame[column]) == 0).to_numpy()
    if not is_zero.any():
        return table, {}
    if is_zero.all():
        raise InputError(f"weights={column!r} is zero in every row. Name the column of sampling weights, or none.")
    return table.rows(~is_zero), {Missing.of(column, is_zero=True): int(is_zero.sum())}


def sampling_weights(table: InputTable, column: Hashable) -> np.ndarray:
    """(documents,), with a mean of 1. Without a `column`, or if it has one value, all are exactly 1."""
    if column is None:
        return np.ones(len(table.frame))
    weights = _numbers(table.frame[column])
    faults = {
        "missing": (weights.isna(), "Fill them in, or drop those rows if they are not in the sample."),
        "negative": (weights < 0, "If that is a code for missing, drop those rows."),
        "infinite": (weights == np.inf, "Mend or drop those rows."),
        "zero": (weights == 0, "update() keeps the same documents, so use fit(), which drops and counts those rows."),
    }
    for fault, (rows, remedy) in faults.items():
        if rows.any():
            where = f"{counted(int(rows.sum()), 'row')} (labels {listing(weights.index[rows].tolist(), 5)})"
            raise InputError(f"weights={column!r} is {fault} in {where}. {remedy}")
    if len(huge := weights[weights > _HUGE * weights.median()]):
        warn(
            f"weights={column!r} is over {_HUGE} times its median in {counted(len(huge), 'row')} (labels "
            f"{listing(huge.index.tolist(), 5)}), up to {huge.max():g}. If that is a code for missing, drop those rows."
        )
    relative = weights.to_numpy() / weights.max()
    return np.asarray(relative / relative.mean())


def _numbers(values: pd.Series) -> pd.Series:
    missing = is_missing(values)
    numbers = pd.to_numeric(values.astype(object).mask(missing), errors="coerce").astype(float)
    if len(others := values[numbers.isna().to_numpy() & ~missing]):
        raise InputError(
            f"weights={values.name!r} must hold numbers, but has {listing(others.astype(str).unique(), 3)}. Name the "
            "column of sampling weights, or make this one numeric."
        )
    return numbers
