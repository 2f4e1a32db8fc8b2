"""What every call of a result shares: a slip names the right call, and a quiet fit stays quiet."""

import ast
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from socembed._compute.interrupts import safely_interrupted
from socembed._compute.progress import quietly
from socembed.errors import CallError, NoSuchCallError, suggestion

Class = TypeVar("Class", bound=type)


def forgiving(cls: Class) -> Class:
    """The class, with errors that show how to call each public method, and that offer one for an unknown name."""
    public = [name for name in vars(cls) if not name.startswith("_")]
    for name in public:
        if inspect.isfunction(method := vars(cls)[name]):
            setattr(cls, name, _checked(method))

    def unknown(self: Any, name: str) -> None:
        raise NoSuchCallError(f"{cls.__name__} has no {name!r}.{suggestion(name, public)}")

    cls.__getattr__ = unknown  # type: ignore[attr-defined]
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **named: Any) -> Any:
        try:
            signature.bind(self, *arguments, **named)
        except TypeError as error:
            hints = (suggestion(name, signature.parameters) for name in named if name not in signature.parameters)
            raise CallError(
                f"{method.__name__}(): {error}.{''.join(hints)} Call it as in {_example(method)}."
            ) from None
        with quietly(getattr(self, "_quiet", False) and not named.get("progress")), safely_interrupted():
            return method(self, *arguments, **named)

    return call


def _example(method: Callable[..., Any]) -> str:
    """The first call of the method in its docstring's examples."""
    code = ast.parse("\n".join(re.findall(">>> (.*)", method.__doc__ or "")))
    calls = (node for node in ast.walk(code) if isinstance(node, ast.Call))
    own = [
        ast.unparse(node)
        for node in sorted(calls, key=lambda node: node.lineno)
        if getattr(node.func, "attr", "") == method.__name__
    ]
    return own[0] if own else "its docstring"
