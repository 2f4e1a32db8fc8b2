"""Find trends over numbers such as 201611, which are dates in disguise."""

import re

import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Numeric
from socembed.errors import noted

_FORMATS = {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H%M%S": 14}
_TAKES_APART = re.compile(r"[/%<>]|floor|round")  # as I(month %/% 100) does


def date_code_notes(design: Design) -> list[str]:
    """A caution for each such column: from 201612 to 201701 is 89 steps, and from 201611 to 201612 is one."""
    trends = [atom for atom, factor in design.factors.items() if isinstance(factor, Numeric)]
    notes = []
    for column in dict.fromkeys(
        name for atom in trends if not _TAKES_APART.search(atom.label) for name in atom.columns
    ):
        if form := date_format(design.frame[column]):
            notes += noted(
                f"Column {column!r} is a trend over numbers such as {design.frame[column].iloc[0]:.0f}, which look "
                "like dates. As numbers they jump at each new year. To use them as dates, pass "
                f"date_format={form!r} to read_corpus(), or format={form!r} to pandas.to_datetime()."
            )
    return notes


def date_format(values: pd.Series) -> str | None:
    """The format in which every value is a date of the years 1500 to 2099, if there is one."""
    if values.dtype.kind not in "iuf":
        return None
    for form, digits in _FORMATS.items():
        if (values // 10 ** (digits - 4)).between(1500, 2099).all() and (values % 1 == 0).all():
            written = values.drop_duplicates().astype("int64").astype(str)
            if (pd.to_datetime(written, format=form, errors="coerce").dt.strftime(form) == written).all():
                return form
    return None
