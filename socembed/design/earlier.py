"""What formulas meant before format version 3, so that a saved model keeps the coding that it was fitted with.

Expressions had Python's precedence and pandas' operators, and dates were always years of equal length. Nothing here
may change. Python only parses the code: `evaluate_as_earlier` walks the tree, and calls nothing but what is listed.
"""

import ast
import math
import operator
import re
from collections.abc import Collection
from functools import partial
from itertools import pairwise
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.cubic_spline import cubic_spline
from formulaic.utils.stateful_transforms import stateful_transform

from socembed.design.syntax import Lexeme
from socembed.design.terms import Terms, TooManyTermsError, expand_terms
from socembed.design.vectors import AsFactor, Contrasts, kind_of, trend, vector

NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
# Code that uses a column as it is: the bare name, or C(), factor() or relevel() around it.
_KEEPS_CATEGORIES = re.compile(r"((C|factor|as_factor|relevel) \( )*_0( [,)]|$)")
_MAX_PRODUCTS = 10**6


def _factor(values: Any, contrasts: Contrasts | None = None, levels: Any = None) -> AsFactor:
    reference = None if contrasts is None else contrasts.reference
    return AsFactor(pd.Series(values), None if levels is None else list(levels), reference)


def _relevel(values: Any, ref: Any) -> AsFactor:
    inner = values if isinstance(values, AsFactor) else _factor(values)
    return AsFactor(inner.values, inner.levels, ref)


def _treatment(reference: Any = None, base: Any = None) -> Contrasts:
    return Contrasts(base if reference is None else reference)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        math.pow(base, exponent)  # overflows at once, where 9**9**9 would run for hours
    return base**exponent


def _product(left: Any, right: Any) -> Any:
    if isinstance(left, str | list | tuple) or isinstance(right, str | list | tuple):
        raise TypeError("only numbers can be multiplied")
    return left * right


_FUNCTIONS: dict[str, Any] = {
    **dict.fromkeys(["C", "factor", "as_factor"], _factor),
    "relevel": _relevel,
    **dict.fromkeys(["Treatment", "contr_treatment"], _treatment),
    "c": lambda *values: list(values),
    "as_numeric": lambda values: pd.to_numeric(pd.Series(values).astype(object)),
    **{name: TRANSFORMS[name] for name in ["I", "bs", "poly", "center", "scale", "standardize"]},
    **dict.fromkeys(["ns", "cr"], stateful_transform(partial(cubic_spline, cyclic=False, constraints="center"))),
    "cc": stateful_transform(partial(cubic_spline, cyclic=True, constraints="center")),
    **{name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor"]},
}
_CODINGS = ["Sum", "Helmert", "Diff", "Poly", "contr.sum", "contr.helmert", "contr.diff", "contr.poly"]
_CONSTANTS = {"TRUE": True, "FALSE": False, **{name.replace(".", "_"): Contrasts() for name in _CODINGS}}
_NOT_COLUMNS = {"TRUE", "FALSE", "True", "False", "None", *_CODINGS}
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: _product, ast.Div: operator.truediv},
    **{ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: _power},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Invert: operator.invert},
    **{ast.UAdd: operator.pos, ast.USub: operator.neg, ast.Eq: operator.eq, ast.NotEq: operator.ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}


def earlier_code(lexemes: list[Lexeme], names: Collection[Any]) -> tuple[str, tuple[str, ...]]:
    """A call as Python code, and its columns: in the code, column i is called `_i`. `names` are the data's columns."""
    columns: dict[str, str] = {}
    code = []
    for lexeme, following in zip(lexemes, [*(item[0] for item in lexemes[1:]), ""], strict=True):
        word = lexeme[0]
        if lexeme.lastgroup != "name":
            code.append("**" if word == "^" else word)
        elif following in ("(", "=") or (word in _NOT_COLUMNS and word not in names):
            code.append(word.removeprefix("np.").replace(".", "_"))
        else:
            code.append(columns.setdefault(word.strip("`"), f"_{len(columns)}"))
    return " ".join(code), tuple(columns)


def earlier_terms(pieces: list[int | str]) -> Terms:
    """As `expand_terms`, but by formulaic's rules, in which `a %in% b` has `b` too."""
    _check_size(pieces)
    try:
        expanded = formulaic.SimpleFormula.from_spec(" ".join(f"v{p}" if isinstance(p, int) else p for p in pieces))
    except (FormulaicError, TypeError, SyntaxError) as error:
        raise ValueError(error) from error
    assert isinstance(expanded, formulaic.SimpleFormula)
    terms = (tuple(int(factor.expr[1:]) for factor in term.factors if factor.expr[0] == "v") for term in expanded)
    return [term for term in dict.fromkeys(terms) if term]


def _check_size(pieces: list[int | str]) -> None:
    """formulaic has no limit, and for a power it goes through every product, also those that repeat."""
    try:
        expand_terms(pieces)
    except TooManyTermsError:
        raise
    except ValueError:  # formulaic allows more
        pass
    before, n_variables, n_inside = [], 0, 1
    for piece, following in pairwise(pieces):
        if isinstance(piece, int):
            n_variables, n_inside = n_variables + 1, 1
        elif piece == "(":
            before.append(n_variables)
        elif piece == ")" and before:
            n_inside = n_variables - before.pop()
        elif piece in ("^", "**") and str(following).isdecimal():
            n_products = max(n_inside, 2) ** min(int(following), 30)
            if n_products > _MAX_PRODUCTS:
                raise TooManyTermsError


def evaluate_as_earlier(code: str, columns: list[pd.Series], state: dict[str, Any]) -> Any:
    """A Series, an `AsFactor` or an array of columns. What calls learn and `state` lacks is added to it."""
    if not _KEEPS_CATEGORIES.match(code):
        columns = [pd.Series(trend(one)) if kind_of(one) in ("date", "duration") else vector(one) for one in columns]
    names = _CONSTANTS | {f"_{number}": values for number, values in enumerate(columns)}
    result = _walk(ast.parse(code, mode="eval").body, names, state)
    result = result.__wrapped__ if isinstance(result, FactorValues) else result
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result


def _walk(tree: ast.expr | None, names: dict[str, Any], state: dict[str, Any]) -> Any:
    value = partial(_walk, names=names, state=state)
    match tree:
        case None:
            return None
        case ast.Constant():
            return tree.value
        case ast.Name(name) if name in names:
            return names[name]
        case ast.List(items) | ast.Set(items):
            return list(map(value, items))
        case ast.Tuple(items):
            return tuple(map(value, items))
        case ast.Slice(start, stop, step):
            return slice(value(start), value(stop), value(step))
        case ast.Subscript(whole, part):
            return value(whole)[value(part)]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](value(operand))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](value(left), value(right))
        case ast.Call(ast.Name(name), arguments, keywords) if name in _FUNCTIONS:
            named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
            if hasattr(_FUNCTIONS[name], "__is_stateful_transform__"):
                named["_state"] = state.setdefault(ast.unparse(tree), {})
            return _FUNCTIONS[name](*map(value, arguments), **named)
    raise ValueError(f"{ast.unparse(tree)} is not available")
