"""Expand the operators between a formula's variables into terms, as R does."""

from collections.abc import Iterable
from itertools import chain

Terms = list[tuple[int, ...]]  # each term has the numbers of its variables

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 5, "**": 5}
_MAX_PRODUCTS = 20_000


class TooManyTermsError(ValueError):
    """The operators multiply out to more terms than any model could have."""


def expand_terms(pieces: list[int | str]) -> Terms:
    """The terms, main effects first. A piece is a variable's number, or an operator, bracket or number as written.

    Every word has a vector of its own, so there is an intercept whatever the formula says.
    """
    rest = pieces[::-1]
    terms = _read(rest, 0)
    if rest:
        raise ValueError("something follows the last term")
    return sorted(terms, key=len)


def _read(rest: list[int | str], above: int) -> Terms:
    """The terms from the end of `rest`, which is used up as far as operators bind more tightly than `above`."""
    left = _operand(rest)
    while rest and (binding := _BINDING.get(str(rest[-1]), 0)) > above:
        operator = str(rest.pop())
        left = _power(left, rest) if operator in ("^", "**") else _combined(operator, left, _read(rest, binding))
    return left


def _operand(rest: list[int | str]) -> Terms:
    piece = rest.pop() if rest else ""
    if isinstance(piece, int):
        return [(piece,)]
    if piece in ("0", "1"):
        return []
    if piece in ("+", "-"):
        return _combined(piece, [], _read(rest, _BINDING[":"]))
    if piece == "(":
        inner = _read(rest, 0)
        if rest and rest.pop() == ")":
            return inner
    raise ValueError("a term is missing")


def _combined(operator: str, left: Terms, right: Terms) -> Terms:
    if operator == "+":
        return _distinct(left + right)
    if operator == "-":
        removed = set(map(frozenset, right))
        return [term for term in left if frozenset(term) not in removed]
    if operator == "*":
        return _distinct(left + right + _products(left, right))
    if operator == "/":
        return _distinct(left + _products([_joined(left)], right))
    if operator == "%in%":
        return _distinct(_joined([_joined(right), term]) for term in left)
    return _products(left, right)


def _power(terms: Terms, rest: list[int | str]) -> Terms:
    written = rest.pop() if rest else ""
    if not isinstance(written, str) or (power := int(written)) < 1:
        raise ValueError("a power is a whole number")
    result = terms
    for _ in range(min(power, len(terms)) - 1):
        result = _products(result, terms)
    return result


def _products(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > _MAX_PRODUCTS:
        raise TooManyTermsError
    return _distinct(_joined([first, second]) for first in left for second in right)


def _joined(terms: Terms) -> tuple[int, ...]:
    """The interaction of all their variables."""
    return tuple(dict.fromkeys(chain(*terms)))


def _distinct(terms: Iterable[tuple[int, ...]]) -> Terms:
    """Each term once, as it was first written: a:b and b:a are one."""
    first: dict[frozenset[int], tuple[int, ...]] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
