"""The functions that a formula may call, with R's arguments. Nothing else in a formula is run.

One that looks at more than a row at a time takes `memory`, and learns from the documents only.
"""

import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import regex
from scipy import special

from socembed.errors import InputError, listing, suggestion
from socembed.formula import curves
from socembed.formula import vectors as v

_MAX_BREAKS = 1000
_PATTERN_SECONDS = 1
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_DOTTED_ARGUMENTS = ["Boundary.knots", "na.rm", "length.out", "include.lowest", "dig.lab", "ignore.case"]


_ELSEWHERE = dict.fromkeys(["s", "te", "lo", "rcs", "pspline"], "ns(year, df=4) for a smooth curve")
_ELSEWHERE |= dict.fromkeys(["i", "strata"], "factor(year) for a level per value")


def function_named(word: str) -> str:
    """The key in `FUNCTIONS` of the function that a formula calls `word`."""
    name = word.removeprefix("np.").rpartition("::")[2]
    name = (_SYNONYMS | _NUMPY_SYNONYMS).get(name, name)
    if name in _ELSEWHERE:
        raise InputError(f"The formula calls {word}(), which is not available. Write {_ELSEWHERE[name]}.")
    if name not in FUNCTIONS:
        raise InputError(
            f"The formula calls {word}(), which is not available.{suggestion(name, FUNCTIONS)} "
            f"Compute it as a column first, or use one of {listing(FUNCTIONS, 16)} in docs/formulas.md."
        )
    return name


def call(name: str, arguments: list[tuple[str, Any]], memory: Callable[[], v.Memory]) -> Any:
    """A function's or operator's value. As in R, arguments match by a name or its beginning, and the rest in order."""
    if name == "c":  # whose names are only remarks
        return _combine(*(value for _, value in arguments))
    function = FUNCTIONS.get(name) or v.OPERATORS[name]
    signature = inspect.signature(function).parameters
    parameters = {key: p for key, p in signature.items() if key != "memory" and p.kind != p.VAR_POSITIONAL}
    in_r = {_python_name(dotted): dotted for dotted in _DOTTED_ARGUMENTS}
    known = listing(in_r.get(key, key.rstrip("_")) for key in parameters) or "..."

    named = {"memory": memory()} if "memory" in signature else {}
    for written, value in arguments:
        if key := _python_name(written):
            fitting = [key] if key in parameters else [full for full in parameters if full.startswith(key)]
            if len(fitting) != 1 or fitting[0] in named:
                raise TypeError(f"{name}() cannot take {written}= there. Its arguments are {known}")
            named[fitting[0]] = value
    rest = [value for written, value in arguments if not written]
    for key, parameter in parameters.items():
        if rest and key not in named and parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            named[key] = rest.pop(0)
    lacking = [key for key, p in parameters.items() if key not in named and p.default is p.empty]
    takes_any_number = any(p.kind == p.VAR_POSITIONAL for p in signature.values())
    if lacking or bool(rest) != takes_any_number:
        raise TypeError(f"{name}() has too {'many' if rest else 'few'} arguments. It takes {known}")
    return function(*rest, **named)


def _python_name(argument: str) -> str:
    return argument.replace(".", "_").lower()


# Factors


def _factor(
    x: Any, levels: Any = None, labels: Any = None, ordered: Any = None, contrasts: Any = None, *, memory: v.Memory
) -> v.AsFactor:
    """As in R, a value that is none of the `levels` is NA."""
    if isinstance(levels, v.Contrasts):
        return _coded(x, levels)
    result = v.as_factor(v.plain_column(x) if isinstance(x, pd.Series) and v.is_factor(x) else x)  # no unused levels
    if levels is not None:
        result = _with_levels(result, levels)
        result = replace(result, values=result.values.where(v.positions(result, levels) >= 0))
    if labels is not None:
        order = v.remembered(memory, lambda: v.vector(levels) if levels is not None else _levels_present(result))
        result = _labelled(v.positions(result, order), v.texts(labels).tolist(), len(order))
    if ordered is not None:
        result = replace(result, ordered=v.flag(ordered, "ordered"))
    if result.ordered and result.levels is None:
        result = replace(result, levels=v.remembered(memory, lambda: _levels_present(result)).tolist())
    return _coded(result, contrasts)


def _coded(x: Any, contrasts: Any = None, levels: Any = None) -> v.AsFactor:
    """C(), whose `levels` must have every value."""
    if contrasts is not None and not isinstance(contrasts, v.Contrasts):
        raise TypeError("name a reference level as in C(party, Treatment('Whig')), and levels with levels=")
    result = v.as_factor(x) if levels is None else _with_levels(v.as_factor(x), levels)
    if contrasts is None or contrasts.reference is None:
        return result
    reference = contrasts.reference
    order = v.level_order(result)
    if contrasts.by_position and type(reference) is int and 1 <= reference <= len(order):
        reference = order[reference - 1]
    return replace(result, reference=reference)


def _relevel(x: Any, ref: Any) -> v.AsFactor:
    return _coded(x, v.Contrasts(v.single(ref, "ref"), by_position=True))


def _treatment(reference: Any = None, base: Any = None) -> v.Contrasts:
    return v.Contrasts(v.single(base if reference is None else reference, "the reference level"))


def _contr_treatment(n: Any = None, base: Any = None, reference: Any = None) -> v.Contrasts:
    """R's `n` is the number of levels. Text in its place names the reference, as in Treatment()."""
    if base is None and (n is None or v.kind_of(n) == "text"):
        return _treatment(n, reference)
    return v.Contrasts(v.single(base, "base"), by_position=True)


def _interaction(*factors: Any, sep: Any = ".", drop: Any = None) -> v.AsFactor:
    """Levels that no document has are dropped whatever `drop` says, as in every factor."""
    return v.AsFactor(_joined([v.texts(one) for one in v.aligned(*factors)], sep))


def _cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = None,
    dig_lab: Any = 3,
    ordered_result: Any = False,
    *,
    memory: v.Memory,
) -> v.AsFactor | pd.Series:
    """The interval that each value is in, or NA if it is in none."""
    by_dates = v.kind_of(x) == "date" and v.kind_of(breaks) in ("date", "text")
    if by_dates and len(v.vector(breaks)) == 1:
        return v.AsFactor(_period_starts(v.vector(x), v.single(breaks, "breaks")))
    right = not by_dates if right is None else v.flag(right, "right")
    closed = v.flag(include_lowest, "include.lowest")
    values = v.numbers(x)
    edges = v.remembered(memory, lambda: _edges(values, v.dates(breaks) if by_dates else breaks))

    places = np.searchsorted(edges, values, side="left" if right else "right") - 1
    if closed:
        places[values == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    places[places == len(edges) - 1] = -1
    if labels is not None and v.kind_of(labels) == "logical" and not v.flag(labels, "labels"):
        return _from_one(places)

    if labels is not None:
        names = v.texts(labels).tolist()
    elif by_dates:
        names = v.texts(v.dates(breaks).sort_values()).tolist()[:-1]
    else:
        names = _interval_labels(edges, right, closed, v.count(dig_lab, "dig.lab", 1, 22))
    return replace(_labelled(places, names, len(edges) - 1), ordered=v.flag(ordered_result, "ordered_result"))


def _find_interval(x: Any, vec: Any, *, memory: v.Memory) -> pd.Series:
    values = v.numbers(x)
    edges = v.remembered(memory, lambda: np.sort(v.numbers(vec)))
    return v.whole_if_possible(np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, side="right")))


def _with_levels(grouped: v.AsFactor, levels: Any) -> v.AsFactor:
    """The factor with these levels, each written as its values write it: 1990 may be given as '1990'."""
    given = v.vector(levels).tolist()
    present = v.vector(grouped).dropna().drop_duplicates().reset_index(drop=True)
    if len(set(given)) < len(given):
        raise ValueError("it lists a level twice")
    found = dict(zip(v.positions(present, levels).tolist(), present.tolist(), strict=True))
    return replace(
        grouped, values=v.vector(grouped), levels=[found.get(place, level) for place, level in enumerate(given)]
    )


def _from_one(places: np.ndarray) -> pd.Series:
    """Places from 0 as R counts them, with NA for -1."""
    return v.whole_if_possible(np.where(places < 0, np.nan, places + 1))


def _levels_present(grouped: v.AsFactor) -> pd.Series:
    order = v.vector_of(v.level_order(grouped))
    return order[v.positions(order, grouped) >= 0].reset_index(drop=True)


def _labelled(places: np.ndarray, labels: list[str], n_levels: int) -> v.AsFactor:
    """The factor whose values are `labels[places]`, and NA at -1. Levels with one label merge."""
    if len(labels) != n_levels:
        raise ValueError(f"it has {n_levels} levels, but the labels {listing(labels)}")
    values = pd.Series(np.array([*labels, None], dtype=object)[places], dtype=object)
    return v.AsFactor(values, list(dict.fromkeys(labels)))


def _edges(values: np.ndarray, breaks: Any) -> np.ndarray:
    """The breaks in order. One number asks for that many equal intervals, the outer two widened by 0.1% of all."""
    if len(v.vector(breaks)) == 1:
        low, high = np.nanmin(values), np.nanmax(values)
        edges = np.linspace(low, high, v.count(breaks, "the number of intervals", 2, _MAX_BREAKS) + 1)
        edges[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    else:
        edges = np.sort(v.numbers(breaks))
    if not (np.diff(edges) > 0).all():
        raise ValueError(f"its breaks are not all different: {listing(edges.tolist())}. Use fewer, or unique()")
    return edges


def _interval_labels(edges: np.ndarray, right: bool, closed: bool, least_digits: int) -> list[str]:
    """Labels such as '(18,30]', with the fewest digits that tell the breaks apart."""
    for digits in range(least_digits, max(least_digits, 12) + 1):
        written = [{np.inf: " Inf", -np.inf: "-Inf"}.get(edge, f"{edge + 0:.{digits}g}") for edge in edges]
        if len(set(written)) == len(written):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(edges))]
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(written)]
    if closed:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels


def _period_starts(times: pd.Series, unit: Any) -> pd.Series:
    if (period := _PERIODS.get(str(unit).removeprefix("1 ").removesuffix("s"))) is None:
        raise ValueError(f"dates are cut by {listing(_PERIODS)}, or at a list of dates or years")
    return v.texts(times.dt.to_period(period).dt.start_time)


# Conditions, numbers, summaries, text and dates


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
        factor = v.as_factor(x)
        order = sorted(v.level_order(factor), key=lambda level: level != factor.reference)
        return _from_one(v.positions(factor, v.remembered(memory, lambda: v.vector_of(order))))
    values = pd.to_numeric(v.vector(x), errors="coerce") if v.kind_of(x) == "text" else v.vector(x)
    return v.like(v.numbers(values), values)


def _as_integer(x: Any, *, memory: v.Memory) -> pd.Series:
    return v.whole_if_possible(np.trunc(v.numbers(_as_numeric(x, memory=memory))))


def _as_logical(x: Any) -> pd.Series:
    if v.kind_of(x) != "text":
        return v.truths(x)
    return v.each(v.vector(x), (_TRUTHS | {"true": True, "false": False}).get).astype("boolean")


def _of_numbers(function: Callable[[np.ndarray], np.ndarray], x: Any) -> pd.Series:
    result = function(v.numbers(x))
    keeps_whole = function in (np.abs, np.floor, np.ceil, np.trunc, np.sign)
    return v.like(result, v.vector(x)) if keeps_whole else pd.Series(result)


def _log(x: Any, base: Any = None) -> pd.Series:
    if base is None:
        return pd.Series(np.log(v.numbers(x)))
    values, bases = map(v.numbers, v.aligned(x, base))
    exact = [np.log2(values), np.log10(values)]  # so that floor(log(1000, 10)) is 3
    return pd.Series(np.select([bases == 2, bases == 10], exact, np.log(values) / np.log(bases)))


def _round(x: Any, digits: Any = 0) -> pd.Series:
    """The nearer of the two candidates as floats, and of two equally near the even one."""
    values = v.numbers(x)
    digits = v.count(digits, "digits", -15, 15)
    finer, coarser = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)  # whole numbers, which floats hold exactly
    steps = np.floor(values * finer / coarser)
    down = steps * coarser / finer
    up = np.ceil(values * finer / coarser) * coarser / finer
    is_down = (values - down < up - values) | ((values - down == up - values) & (steps % 2 == 0))
    return v.like(np.where(is_down, down, up) + 0.0, v.vector(x))


def _parallel(functions: tuple[np.ufunc, np.ufunc], *values: Any, na_rm: Any = False) -> pd.Series:
    """pmin() and pmax(). The second of `functions` ignores NaN."""
    vectors = v.aligned(*v.of_one_kind(*values))
    function = functions[v.flag(na_rm, "na.rm")]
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
    ordered = np.sort(values)
    place = 1 + (len(values) - 1) * shares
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


def _scale(x: Any, center: Any = True, scale: Any = True, ddof: Any = 1, *, memory: v.Memory) -> pd.Series:
    """`center` and `scale` are each a number, or say whether to take the mean and the root mean square."""
    center, scale = v.single(center, "center"), v.single(scale, "scale")
    values = v.trend(x) if isinstance(center, bool) else v.numbers(x)
    values = values - v.remembered(memory, lambda: np.nanmean(values) if center is True else float(center), "center")
    if scale is True:
        df = np.count_nonzero(~np.isnan(values)) - v.single(ddof, "ddof")
        scale = v.remembered(memory, lambda: np.sqrt(np.nansum(values**2) / df), "scale")
    return pd.Series(values if scale is False else values / scale)


def _standardize(x: Any, center: Any = True, rescale: Any = True, ddof: Any = 0, *, memory: v.Memory) -> pd.Series:
    return _scale(x, center, rescale, ddof, memory=memory)


def _paste(*values: Any, sep: Any = " ") -> pd.Series:
    return _joined([v.texts(one).fillna("NA") for one in v.aligned(*values)], sep).astype(object)


def _joined(texts: list[pd.Series], sep: Any) -> pd.Series:
    return texts[0].str.cat(texts[1:], sep=v.single(sep, "sep")) if texts[1:] else texts[0]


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
_POOLED: dict[str, Any] = {"min": np.min, "max": np.max, "sum": math.fsum, "range": lambda x: [x.min(), x.max()]}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": _identity,
    "C": _coded,
    "factor": _factor,
    "ordered": partial(_factor, ordered=True),
    "relevel": _relevel,
    "cut": _cut,
    "ifelse": _ifelse,
    "log": _log,
    "round": _round,
    "ns": curves.ns,
    "bs": curves.bs,
    "poly": curves.poly,
    "scale": _scale,
    "center": lambda x, *, memory: _scale(x, scale=False, memory=memory),
    "standardize": _standardize,
    "cr": partial(curves.centred_spline, False),
    "cc": partial(curves.centred_spline, True),
    "Treatment": _treatment,
    "contr.treatment": _contr_treatment,
    "interaction": _interaction,
    "findInterval": _find_interval,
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
    "xor": partial(v.logic, operator.xor),
    "mean": lambda x, *, na_rm=False, memory: _summary(_mean, x, na_rm, memory=memory),
    **{name: partial(_summary, statistic) for name, statistic in _SUMMARIES.items()},
    **{name: partial(_pooled, statistic) for name, statistic in _POOLED.items()},
    "quantile": _quantile,
    "c": _combine,
    "seq": v.sequence,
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
_SYNONYMS = {"as.factor": "C", "as.ordered": "ordered", "as.double": "as.numeric", "if_else": "ifelse"}
_NUMPY_SYNONYMS = {"where": "ifelse", "ceil": "ceiling"}
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}
_CODINGS = ["Sum", "Helmert", "Diff", "Poly", "Treatment"]
CONSTANTS: dict[str, Any] = {
    **_TRUTHS,
    **dict.fromkeys(["NULL", "None"], None),
    **dict.fromkeys(["NA", "NA_integer_", "NA_real_", "NA_character_"], pd.NA),
    **dict.fromkeys(["Inf", "np.inf"], math.inf),
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    **dict.fromkeys([*_CODINGS, *(f"contr.{coding.lower()}" for coding in _CODINGS)], v.Contrasts()),
}
