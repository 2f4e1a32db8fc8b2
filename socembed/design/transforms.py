"""The functions that a formula may call, with R's arguments. Nothing else in a formula is run.

One that looks at more than a row at a time takes `memory`, and learns from the documents only.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import regex
from scipy import special

from socembed.design import curves, grouping
from socembed.design import vectors as v
from socembed.design.operators import OPERATORS, sequence

_PATTERN_SECONDS = 1


def _identity(x: Any) -> Any:
    return v.vector(x) if isinstance(x, pd.Series) and v.kind_of(x) != "text" else x


def _combine(*values: Any) -> pd.Series | None:
    present = [value for value in values if value is not None]
    return pd.concat(v.of_one_kind(*present), ignore_index=True) if present else None


def _ifelse(test: Any, yes: Any, no: Any) -> pd.Series:
    test, yes, no = v.aligned(v.truths(test), *v.of_one_kind(yes, no))
    return yes.where(test.fillna(False).to_numpy(bool), no).where(test.notna())


def _as_numeric(x: Any, *, memory: v.Memory) -> pd.Series:
    """A factor gives its levels' places, as in R. A column whose categories are numbers gives those."""
    if isinstance(x, v.AsFactor) or (v.is_factor(x) and v.kind_of(x) == "text"):
        return grouping.level_numbers(x, memory)
    values = pd.to_numeric(v.vector(x), errors="coerce") if v.kind_of(x) == "text" else v.vector(x)
    return v.like(v.numbers(values), values)


def _as_integer(x: Any, *, memory: v.Memory) -> pd.Series:
    return v.whole_if_possible(np.trunc(v.numbers(_as_numeric(x, memory=memory))))


def _as_logical(x: Any) -> pd.Series:
    if v.kind_of(x) != "text":
        return v.truths(x)
    spellings = dict.fromkeys(["TRUE", "True", "true", "T"], True) | dict.fromkeys(
        ["FALSE", "False", "false", "F"], False
    )
    return v.each(v.vector(x), spellings.get).astype("boolean")


def _of_numbers(function: Callable[[np.ndarray], np.ndarray], x: Any) -> pd.Series:
    result = function(v.numbers(x))
    return (
        v.like(result, v.vector(x)) if function in (np.abs, np.floor, np.ceil, np.trunc, np.sign) else pd.Series(result)
    )


def _log(x: Any, base: Any = None) -> pd.Series:
    if base is None:
        return pd.Series(np.log(v.numbers(x)))
    values, bases = map(v.numbers, v.aligned(x, base))
    exact = [np.log2(values), np.log10(values)]  # so that floor(log(1000, 10)) is 3
    return pd.Series(np.select([bases == 2, bases == 10], exact, np.log(values) / np.log(bases)))


def _round(x: Any, digits: Any = 0) -> pd.Series:
    """The nearer of the two candidates as floats, and of two equally near the even one."""
    values, digits = v.numbers(x), v.count(digits, "digits", -15, 15)
    finer, coarser = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)
    steps = np.floor(values * finer / coarser)
    down, up = steps * coarser / finer, np.ceil(values * finer / coarser) * coarser / finer
    is_down = (values - down < up - values) | ((values - down == up - values) & (steps % 2 == 0))
    return v.like(np.where(is_down, down, up) + 0.0, v.vector(x))


def _parallel(functions: tuple[np.ufunc, np.ufunc], *values: Any, na_rm: Any = False) -> pd.Series:
    """pmin() and pmax(). The second of `functions` ignores NaN."""
    vectors, function = v.aligned(*v.of_one_kind(*values)), functions[v.flag(na_rm, "na.rm")]
    if v.kind_of(vectors[0]) == "date":
        return reduce(function, vectors)
    return v.like(reduce(function, map(v.numbers, vectors)), *vectors)


def _summary(statistic: Callable[[np.ndarray], Any], x: Any, na_rm: Any = False, *, memory: v.Memory) -> pd.Series:
    """A statistic of the documents' values. That of dates is a date, unless it is a spread or a sum."""

    def learn() -> pd.Series:
        values = v.vector(x).dropna() if v.flag(na_rm, "na.rm") else v.vector(x)
        if values.hasnans:
            raise ValueError("it summarises a column with missing values, which gives NA. Add na.rm=TRUE")
        if v.kind_of(values) != "date" or statistic in (_sd, _variance, _iqr, math.fsum):
            return pd.Series(np.atleast_1d(statistic(v.numbers(values))), dtype=float)
        seconds = statistic((values - values.min()).dt.total_seconds().to_numpy())
        return pd.Series(values.min() + pd.to_timedelta(np.atleast_1d(seconds).round(6), unit="s"))

    return v.remembered(memory, learn)


def _pooled(statistic: Callable[[np.ndarray], Any], *values: Any, na_rm: Any = False, memory: v.Memory) -> pd.Series:
    return _summary(statistic, _combine(*values), na_rm, memory=memory)


def _quantile(x: Any, probs: Any = None, na_rm: Any = False, names: Any = None, *, memory: v.Memory) -> pd.Series:
    shares = np.linspace(0, 1, 5) if probs is None else v.numbers(probs)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError("probs must be from 0 to 1")
    return _summary(partial(_quantiles, shares=shares), x, na_rm, memory=memory)


def _quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Hyndman and Fan's type 7. NumPy's may differ from R's in the last bit, and so put a row on the other side."""
    ordered, place = np.sort(values), 1 + (len(values) - 1) * shares
    below, above = ordered[np.floor(place).astype(int) - 1], ordered[np.ceil(place).astype(int) - 1]
    weight = place - np.floor(place)
    return np.where(below == above, below, (1 - weight) * below + weight * above)


def _mean(values: np.ndarray) -> float:
    return math.fsum(values) / len(values)


def _variance(values: np.ndarray) -> float:
    return math.fsum((values - _mean(values)) ** 2) / (len(values) - 1)


def _sd(values: np.ndarray) -> float:
    return math.sqrt(_variance(values))


def _iqr(values: np.ndarray) -> np.ndarray:
    return np.diff(_quantiles(values, np.array([0.25, 0.75])))


def _unique(x: Any, *, memory: v.Memory) -> pd.Series:
    return v.remembered(memory, lambda: v.vector(x).drop_duplicates().reset_index(drop=True))


def _paste(*values: Any, sep: Any = " ") -> pd.Series:
    first, *others = (v.texts(one).fillna("NA") for one in v.aligned(*values))
    return (first.str.cat(others, sep=v.single(sep, "sep")) if others else first).astype(object)


def _substr(x: Any, start: Any, stop: Any) -> pd.Series:
    first, last = v.count(start, "start", 0, 10**9), v.count(stop, "stop", 0, 10**9)
    return v.each(v.texts(x), lambda text: text[max(first - 1, 0) : last])


def _has_end(method: Callable[[str, str], bool], x: Any, end: Any) -> pd.Series:
    return v.each(v.texts(x), lambda text: method(text, v.single(end, "the second argument"))).astype("boolean")


def _grepl(pattern: Any, x: Any, ignore_case: Any = False, perl: Any = False, fixed: Any = False) -> pd.Series:
    pattern = v.single(pattern, "pattern")
    if v.flag(fixed, "fixed"):
        pattern = regex.escape(pattern)
    elif math.prod(max(int(times), 1) for times in regex.findall(r"\{(\d+)", pattern)) > 1000:
        raise ValueError("its pattern has too many repetitions")
    compiled = regex.compile(pattern, regex.IGNORECASE if v.flag(ignore_case, "ignore.case") else 0)
    found = v.each(v.texts(x), lambda text: compiled.search(text, timeout=_PATTERN_SECONDS) is not None)
    return found.astype("boolean").fillna(False)


def _as_date(x: Any, format: Any = "ISO8601") -> pd.Series:
    return v.dates(x, v.single(format, "format")).dt.normalize()


def _format(x: Any, format: Any) -> pd.Series:
    if v.kind_of(x) != "date":
        raise TypeError("format() is for dates here. Use as.Date() first, or as.character()")
    return v.each(v.vector(x), lambda time: time.strftime(v.single(format, "format")))


def _date_part(part: str, x: Any) -> pd.Series:
    return v.whole_if_possible(getattr(v.dates(x).dt, part).to_numpy(float))


_OF_NUMBERS = {
    **{name: getattr(np, name) for name in ["log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign"]},
    **{name: getattr(np, name) for name in ["floor", "trunc", "sin", "cos", "tan", "tanh"]},
    **{"ceiling": np.ceil, "asinh": np.arcsinh, "qlogis": special.logit, "plogis": special.expit},
}
_SUMMARIES: dict[str, Any] = {"median": np.median, "sd": _sd, "var": _variance, "IQR": _iqr}
_POOLED: dict[str, Any] = {
    "min": np.min,
    "max": np.max,
    "sum": math.fsum,
    "range": lambda values: [values.min(), values.max()],
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": _identity,
    "C": grouping.coded,
    "factor": grouping.factor,
    "ordered": partial(grouping.factor, ordered=True),
    "relevel": grouping.relevel,
    "cut": grouping.cut,
    "ifelse": _ifelse,
    "log": _log,
    "round": _round,
    "ns": curves.ns,
    "bs": curves.bs,
    "poly": curves.poly,
    "scale": curves.scale,
    "center": lambda x, *, memory: curves.scale(x, scale=False, memory=memory),
    "standardize": lambda x, center=True, rescale=True, ddof=0, *, memory: curves.scale(
        x, center, rescale, ddof, memory=memory
    ),
    "cr": partial(curves.centred_spline, False),
    "cc": partial(curves.centred_spline, True),
    "Treatment": grouping.treatment,
    "contr.treatment": grouping.contr_treatment,
    "interaction": grouping.interaction,
    "findInterval": grouping.find_interval,
    "is.na": lambda x: v.logical(v.vector(x).isna()),
    "as.numeric": _as_numeric,
    "as.integer": _as_integer,
    "as.logical": _as_logical,
    "as.character": v.texts,
    "as.Date": _as_date,
    "format": _format,
    **{part: partial(_date_part, part) for part in ["year", "quarter", "month", "day"]},
    **{name: partial(_of_numbers, function) for name, function in _OF_NUMBERS.items()},
    "pmin": partial(_parallel, (np.minimum, np.fmin)),
    "pmax": partial(_parallel, (np.maximum, np.fmax)),
    "xor": OPERATORS["xor"],
    "mean": lambda x, *, na_rm=False, memory: _summary(_mean, x, na_rm, memory=memory),
    **{name: partial(_summary, statistic) for name, statistic in _SUMMARIES.items()},
    **{name: partial(_pooled, statistic) for name, statistic in _POOLED.items()},
    "quantile": _quantile,
    "c": _combine,
    "seq": sequence,
    "unique": _unique,
    "paste": _paste,
    "paste0": partial(_paste, sep=""),
    "substr": _substr,
    "grepl": _grepl,
    "startsWith": partial(_has_end, str.startswith),
    "endsWith": partial(_has_end, str.endswith),
    "tolower": lambda x: v.each(v.texts(x), str.lower),
    "toupper": lambda x: v.each(v.texts(x), str.upper),
    "trimws": lambda x: v.each(v.texts(x), lambda text: text.strip(" \t\r\n")),
    "nchar": lambda x: v.each(v.texts(x), len).astype("Int64"),
}
SYNONYMS = {
    "as.factor": "C",
    "as.ordered": "ordered",
    "as.double": "as.numeric",
    "if_else": "ifelse",
    "where": "ifelse",
    "ceil": "ceiling",
}
_CODINGS = ["Sum", "Helmert", "Diff", "Poly", "Treatment"]
CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
    **dict.fromkeys(["NULL", "None"], None),
    **dict.fromkeys(["NA", "NA_integer_", "NA_real_", "NA_character_"], pd.NA),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    **dict.fromkeys([*_CODINGS, *(f"contr.{coding.lower()}" for coding in _CODINGS)], v.Contrasts()),
}
