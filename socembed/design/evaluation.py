"""Compute an expression's tree on a table."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd

from socembed.design.operators import OPERATORS
from socembed.design.syntax import Column, Constant, Node
from socembed.design.transforms import FUNCTIONS
from socembed.design.vectors import Contrasts, Memory, vector_of
from socembed.errors import listing

State = dict[str, Memory]  # by the code of the call that learnt it


def evaluate(node: Node, columns: list[pd.Series], state: State) -> Any:
    """A Series, an `AsFactor` or an array of columns. What calls learn and `state` lacks is added to it."""
    if isinstance(node, Column):
        return columns[node.number]
    if isinstance(node, Constant):
        if node.value is None or isinstance(node.value, Contrasts):
            return node.value
        return pd.Series([pd.NA], dtype="boolean") if node.value is pd.NA else vector_of([node.value])
    function = FUNCTIONS.get(node.function) or OPERATORS[node.function]
    given = [(name, evaluate(argument, columns, state)) for name, argument in node.arguments]
    if node.function == "c":  # whose names are only remarks
        return function(*(value for _, value in given))
    rest, named = _matched(node.function, _parameters(function), given)
    if "memory" in _parameters(function):
        named["memory"] = state.setdefault(node.code, {})
    return function(*rest, **named)


@cache
def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _matched(
    function: str, parameters: dict[str, inspect.Parameter], given: list[tuple[str, Any]]
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as R matches them: by a name or its beginning first, and then the others in order."""
    own = {name: p for name, p in parameters.items() if name != "memory" and p.kind != p.VAR_POSITIONAL}
    named: dict[str, Any] = {}
    for name, value in given:
        if name:
            key = name.replace(".", "_").lower()
            fitting = [key] if key in own else [known for known in own if known.startswith(key)]
            if len(fitting) != 1 or fitting[0] in named:
                raise TypeError(f"{function}() cannot take {name}= there. Its arguments are {_spelled(own)}")
            named[fitting[0]] = value
    rest = [value for name, value in given if not name]
    for name, parameter in own.items():
        if rest and name not in named and parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            named[name] = rest.pop(0)
    lacking = [name for name, parameter in own.items() if name not in named and parameter.default is parameter.empty]
    takes_any_number = any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters.values())
    if lacking or bool(rest) != takes_any_number:
        raise TypeError(f"{function}() has too {'many' if rest else 'few'} arguments. It takes {_spelled(own)}")
    return rest, named


def _spelled(names: dict[str, Any]) -> str:
    unusual = {"boundary_knots": "Boundary.knots", "from_": "from"}
    dotted = ["na_rm", "length_out", "include_lowest", "dig_lab", "ignore_case"]
    return listing(name.replace("_", ".") if name in dotted else unusual.get(name, name) for name in names) or "..."
