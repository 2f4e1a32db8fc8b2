"""Read an expression into a tree, by R's grammar. Python's `//`, `%`, `~` and lists are read as in Python."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import regex

from socembed.errors import InputError

Lexeme: TypeAlias = regex.Match
NAME = r"\.?[\p{L}\p{Nl}\p{No}_][\w.\p{N}]*"  # \w has the combining marks, without which Hindi or Thai has no words
LEXEME = regex.compile(
    rf"""(?P<string>"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')
      | (?P<name>`[^`]+`|(?:(?:base|stats|splines|dplyr|lubridate)::)?{NAME})
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?)
      | (?P<symbol>%in%|%/%|%%|[=!<>]=|\*\*|//|&&|\|\||\S)""",
    regex.VERBOSE,
)

# How tightly each operator binds, as in R's ?Syntax.
_COMPARISON = 4
_BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/", "//", "%"], 6),
    **dict.fromkeys(["%%", "%/%", "%in%"], 7),
    ":": 8,
    **dict.fromkeys(["^", "**"], 10),
}
_UNARY = {"!": 3, "-": 9, "+": 9, "~": 9}
_R_SPELLING = {"**": "^", "//": "%/%", "%": "%%", "~": "!"}
_ADVICE = {
    "&&": "Write & to compare row by row.",
    "||": "Write | to compare row by row.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "in": "Write x %in% c(1, 2).",
    "=": "Write == to compare.",
    "$": "Name a column by itself, without its table.",
    "[": "To choose by a condition, use ifelse().",
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "Use straight quote marks."),
}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


@dataclass(frozen=True)
class Constant:
    value: Any

    @property
    def code(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Column:
    number: int

    @property
    def code(self) -> str:
        return f"_{self.number}"


@dataclass(frozen=True)
class Call:
    """A function or an operator. Each of `arguments` has its name, or else ""."""

    function: str
    arguments: tuple[tuple[str, "Node"], ...]

    @cached_property
    def code(self) -> str:
        """Equal for calls that differ only in spelling."""
        written = [f"{name}={node.code}" if name else node.code for name, node in self.arguments]
        return f"{self.function}({', '.join(written)})"


Node = Constant | Column | Call


def parse_expression(lexemes: list[Lexeme], variable: Callable[[str], Node], function: Callable[[str], str]) -> Node:
    """The tree of the lexemes. `variable` and `function` say what a name stands for, or refuse it."""
    parser = _Parser(lexemes, variable, function)
    tree = parser.expression()
    parser.expect("")
    return tree


def nodes_in(tree: Node) -> Iterator[Node]:
    yield tree
    for _, argument in tree.arguments if isinstance(tree, Call) else ():
        yield from nodes_in(argument)


class _Parser:
    """Precedence climbing: an operand takes the operators after it for as long as they bind tightly enough."""

    def __init__(self, lexemes: list[Lexeme], variable: Callable[[str], Node], function: Callable[[str], str]) -> None:
        self.lexemes, self.position = lexemes, 0
        self.variable, self.function = variable, function

    def expression(self, above: int = 0) -> Node:
        """The longest expression from here whose operators all bind more tightly than `above`."""
        left = self.operand()
        while (binding := _BINARY.get(self.peek(), 0)) > above:
            operator = self.take()[0]
            operator = _R_SPELLING.get(operator, operator)
            right = self.expression(binding - 1 if operator == "^" else binding)  # 2^3^2 is 2^(3^2)
            left = Call(operator, (("", left), ("", right)))
            if binding == _COMPARISON == _BINARY.get(self.peek()):
                raise self.misplaced("Write a range as in 1 < x & x < 3.")
        return left

    def operand(self) -> Node:
        lexeme = self.take()
        word = lexeme[0]
        if lexeme.lastgroup == "number":
            digits = word.removesuffix("L")
            is_whole = digits.isdecimal() and len(digits) < 20 and int(digits) < 2**63
            return Constant(int(digits) if is_whole else float(digits))
        if lexeme.lastgroup == "string":
            return Constant(_ESCAPE.sub(_unescaped, word[1:-1]))
        if lexeme.lastgroup == "name":
            return Call(self.function(word), self.arguments(")")) if self.skip("(") else self.variable(word)
        if word in _UNARY:
            return Call(_R_SPELLING.get(word, word), (("", self.expression(_UNARY[word])),))
        if word == "[":
            return Call("c", self.arguments("]"))
        if word == "(":
            inner = self.expression()
            if self.skip(","):
                return Call("c", (("", inner), *self.arguments(")")))
            self.expect(")")
            return inner
        self.position -= 1
        raise self.misplaced()

    def arguments(self, closing: str) -> tuple[tuple[str, Node], ...]:
        found = []
        while not self.skip(closing):
            name = ""
            if self.peek(1) == "=" and self.lexemes[self.position].lastgroup in ("name", "string"):
                name = self.take()[0].strip("`'\"")
                self.expect("=")
            found.append((name, self.expression()))
            if self.peek() != closing:
                self.expect(",")
        return tuple(found)

    def peek(self, ahead: int = 0) -> str:
        """The next lexeme, or "" at the end."""
        position = self.position + ahead
        return self.lexemes[position][0] if position < len(self.lexemes) else ""

    def take(self) -> Lexeme:
        if not self.peek():
            raise self.misplaced()
        self.position += 1
        return self.lexemes[self.position - 1]

    def skip(self, word: str) -> bool:
        found = self.peek() == word
        self.position += found
        return found

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise self.misplaced()

    def misplaced(self, advice: str = "") -> InputError:
        first, word = self.lexemes[0], self.peek()
        term = first.string[first.start() : self.lexemes[-1].end()]
        usual = "Check its commas, brackets and quote marks, and put `backticks` around a name with spaces."
        if word.startswith("."):
            usual = "Python's methods are not available. Write mean(x), not x.mean()."
        return InputError(f"The term {term!r} has a misplaced {word or 'end'}. {advice or _ADVICE.get(word, usual)}")


def _unescaped(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(min(int(digits, 16), 0x10FFFF)) if digits else _ESCAPED.get(escape[4], escape[0])
