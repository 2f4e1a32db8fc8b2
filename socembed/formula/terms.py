"""Read an R-style formula into its terms.

Each variable or call on the right is an "atom", and a term is one atom or an interaction of several. Within a call,
operators compute; between atoms, they make terms. Both follow R's grammar. Terms keep the user's spelling.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import regex

from socembed.errors import InputError, SocembedWarning, UnknownNameError, listing, suggestion
from socembed.formula import vectors as v
from socembed.formula.functions import CONSTANTS, call, function_named

Meaning = tuple[str, tuple[str, ...]]  # an atom's code and columns
State = dict[str, v.Memory]  # what an atom's calls have learnt, by their code

_NAME = r"\.?[\p{L}\p{Nl}\p{No}_][\w.\p{N}]*"  # \w has the combining marks, without which Hindi or Thai has no words
LEXEME = regex.compile(
    rf"""(?P<string>"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')
      | (?P<name>`[^`]+`|(?:(?:base|stats|splines|dplyr|lubridate)::)?{_NAME})
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?)
      | (?P<symbol>%in%|%/%|%%|[=!<>]=|\*\*|//|&&|\|\||\S)""",
    regex.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}

# How tightly each operator binds, as in R's ?Syntax. Python's `//`, `%` and `~` bind as in Python.
_COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
_BETWEEN_TERMS = {"+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, ":": 8, "^": 10, "**": 10}
_BINARY = {"|": 1, "&": 2, **dict.fromkeys(_COMPARISONS, 4), "//": 6, "%": 6, "%%": 7, "%/%": 7, **_BETWEEN_TERMS}
_UNARY = {"!": 3, "-": 9, "+": 9, "~": 9}
_R_SPELLING = {"**": "^", "//": "%/%", "%": "%%", "~": "!"}

_MAX_PRODUCTS = 20_000
_EXAMPLE = "Write it like 'text ~ decade + party'."
_ADVICE = {
    "&&": "Write & to compare row by row.",
    "||": "Write | to compare row by row.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "in": "Write x %in% c(1, 2).",
    "=": "Write == to compare.",
    "$": "Name a column by itself, without its table.",
    "[": "To choose by a condition, use ifelse().",
    "": "It opens a bracket that it never closes.",
    **dict.fromkeys(_COMPARISONS, "Write a range as in 1 < x & x < 3."),
    **dict.fromkeys("\u201c\u201d\u2018\u2019", "Use straight quote marks."),
}


@dataclass(frozen=True)
class Node:
    """A part of an atom: a call of a `function` or operator, the atom's `column` of that number, or a `constant`.

    Each of the `arguments` comes with its name, or else with "".
    """

    function: str = ""
    arguments: tuple[tuple[str, "Node"], ...] = ()
    column: int | None = None
    constant: Any = None

    @cached_property
    def code(self) -> str:
        """Equal for expressions that differ only in spelling. Column i is called `_i`."""
        if not self.function:
            return repr(self.constant) if self.column is None else f"_{self.column}"
        written = [f"{name}={node.code}" if name else node.code for name, node in self.arguments]
        return f"{self.function}({', '.join(written)})"

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        yield self
        for _, argument in self.arguments:
            yield from argument.walk()

    def evaluate(self, columns: list[pd.Series], state: State) -> Any:
        """A Series, an `AsFactor` or an array (rows, columns). What calls learn and `state` lacks is added to it."""
        if not self.function:
            return v.constant(self.constant) if self.column is None else columns[self.column]
        arguments = [(name, node.evaluate(columns, state)) for name, node in self.arguments]
        return call(self.function, arguments, lambda: state.setdefault(self.code, {}))


@dataclass(frozen=True)
class Atom:
    """A variable or a call. A saved model may say that it is `coded_as` another expression than its `label`."""

    label: str
    meaning: Meaning
    tree: Node = field(compare=False, repr=False)
    coded_as: str = ""

    @classmethod
    def of_column(cls, label: str, column: Any) -> "Atom":
        return cls(label, ("_0", (column,)), Node(column=0))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.meaning[1]

    @property
    def is_column(self) -> bool:
        return self.tree.column is not None

    def calls(self, *functions: str) -> bool:
        return any(node.function in functions for node in self.tree.walk())

    def evaluate(self, frame: pd.DataFrame, state: State) -> Any:
        """The value for each row of `frame`, as `Node.evaluate` gives it."""
        try:
            with np.errstate(all="ignore"):  # what is not finite is reported when it is coded
                values = self.tree.evaluate([frame[name].reset_index(drop=True) for name in self.columns], state)
            if len(values if isinstance(values, np.ndarray) else v.as_factor(values).values) != len(frame):
                raise ValueError("it must give one value for each row, from that row's columns")
        except SocembedWarning:  # if the user has made them errors
            raise
        except Exception as error:
            categorical = [name for name in self.columns if v.kind_of(frame[name]) == "text"]
            hint = f" Note that {listing(categorical)} holds categories, not numbers." if categorical else ""
            raise InputError(f"{self.label} cannot be computed: {str(error).rstrip('.')}.{hint}") from error
        return values


@dataclass(frozen=True)
class Term:
    """A main effect (one atom) or an interaction (several)."""

    atoms: tuple[Atom, ...]

    @property
    def label(self) -> str:
        return ":".join(atom.label for atom in self.atoms)

    @property
    def columns(self) -> set[str]:
        return {column for atom in self.atoms for column in atom.columns}

    def contains(self, other: "Term") -> bool:
        """Whether every atom of `other` is in this term."""
        return set(other.atoms) <= set(self.atoms)


@dataclass(frozen=True)
class Formula:
    """The `terms` have the main effects first. Every word has a vector of its own, so there is always an intercept."""

    source: str
    text_column: str
    terms: tuple[Term, ...]

    @classmethod
    def without_covariates(cls) -> "Formula":
        return cls("text ~ 1", "text", ())

    @property
    def meaning(self) -> list[list[Meaning]]:
        """Equal for formulas that differ only in spelling."""
        return [[atom.meaning for atom in term.atoms] for term in self.terms]

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for term in self.terms for atom in term.atoms))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for atom in self.atoms for column in atom.columns))

    def written(self, terms: Iterable[Term]) -> str:
        """A formula with this left side and these terms."""
        return f"{quoted(self.text_column)} ~ {_right_side(terms)}"


def parse_formula(
    source: str, data: pd.DataFrame, clusters: Iterable[Hashable] = (), known: Iterable[Atom] = ()
) -> Formula:
    """Parse `source`, and check it against the columns of `data`. A dot leaves out the `clusters`.

    A call that is written as one of the `known` atoms keeps that atom's coding.
    """
    if not isinstance(source, str):
        raise InputError(f"The formula comes first and is a string, not a {type(source).__name__}. {_EXAMPLE}")
    parser = _Parser(source, data, known)
    if not parser.peek(2) or parser.lexemes[0].lastgroup != "name" or parser.peek(1) != "~":
        raise InputError(
            f"The formula {source!r} must have one column of text, then ~, then the covariates (or 1). "
            f"{_EXAMPLE} Put `backticks` around a name with spaces."
        )
    text_column = parser.take()[0].strip("`")
    check_column(data, text_column, "The formula")
    parser.expect("~")
    parser.not_in_dot = {text_column, *clusters}
    try:
        terms = sorted(parser.terms(), key=lambda term: len(term.atoms))
    except RecursionError:
        raise InputError("The formula is nested too deeply. Compute its inner parts as columns first.") from None
    parser.expect("")
    formula = Formula(source, text_column, tuple(terms))
    if text_column in formula.columns:
        raise InputError(f"The text column {text_column!r} cannot be a covariate too. {_EXAMPLE}")
    return formula


def parse_atom(label: str, data: pd.DataFrame, coded_as: str = "") -> Atom:
    """The one variable or call that is written in `coded_as`, or else in `label`."""
    parser = _Parser(coded_as or label, data)
    atom = parser.atom()
    parser.expect("")
    return replace(atom, label=label, coded_as=coded_as)


def updated_source(old: Formula, change: Any, columns: pd.DataFrame) -> str:
    """The formula that R's `update` makes: a dot stands for that side of the old formula."""
    lexemes = list(LEXEME.finditer(change)) if isinstance(change, str) else []
    words = [lexeme[0] for lexeme in lexemes]
    if "~" not in words[:2]:
        raise InputError(
            f"update() takes a formula such as '. ~ . + party', where a dot is the old side, not {change!r}."
        )
    tilde = words.index("~")
    if tilde == 1 and words[0].strip("`") not in (".", old.text_column):
        raise InputError(f"update() keeps the texts of {old.text_column!r}. For those of {words[0]}, use fit().")
    source = f"{quoted(old.text_column)} ~ {change[lexemes[tilde].end() :].strip()}"
    if not has_dot(source):
        return source
    expanded = LEXEME.sub(lambda lexeme: f"({_right_side(old.terms)})" if lexeme[0] == "." else lexeme[0], source)
    return old.written(parse_formula(expanded, columns, known=old.atoms).terms)


def has_dot(source: str) -> bool:
    """Whether the right side has a dot."""
    return any(lexeme[0] == "." for lexeme in LEXEME.finditer(source.partition("~")[2]))


def names_in(source: Any) -> list[str]:
    """The names in a formula that may be columns, beginning with that of the texts."""
    return [lexeme[0].strip("`") for lexeme in _variables(str(source))]


def respelled(source: str, spelling: Callable[[str], str]) -> str:
    """The formula with each name that may be a column passed through `spelling`."""
    for lexeme in reversed(list(_variables(source))):
        if spelling(name := lexeme[0].strip("`")) != name:
            source = source[: lexeme.start()] + quoted(spelling(name)) + source[lexeme.end() :]
    return source


def quoted(name: str) -> str:
    """A column's name as a formula must write it."""
    return name if regex.fullmatch(_NAME, name) else f"`{name}`"


def check_column(data: pd.DataFrame, name: Any, where: str) -> None:
    """Refuse a column name that the table lacks, or has twice."""
    if not isinstance(name, Hashable):
        raise InputError(f"{where} takes the name of one column, not a {type(name).__name__}.")
    if name not in data.columns:
        raise UnknownNameError(
            f"{where} names the column {name!r}, which is not in the data.{suggestion(name, data.columns)} "
            f"The columns are {listing(data.columns)}."
        )
    if list(data.columns).count(name) > 1:
        raise InputError(f"The data has several columns named {name!r}. Rename or drop all but one.")


class _Parser:
    """Precedence climbing: an operand takes the operators after it for as long as they bind tightly enough."""

    def __init__(self, source: str, data: pd.DataFrame, known: Iterable[Atom] = ()) -> None:
        self.source = source
        self.data = data
        self.lexemes = list(LEXEME.finditer(source))
        self.position = 0
        self.not_in_dot: set[Hashable] = set()
        self.recoded = {tuple(LEXEME.findall(atom.label)): atom for atom in known if atom.coded_as}
        self.atoms: dict[Meaning, Atom] = {}  # each as it was first spelled
        self.columns: list[str] = []  # of the atom that is being read

    def terms(self, above: int = 0) -> list[Term]:
        """The terms from here on, as far as operators bind more tightly than `above`."""
        left = self.first_terms()
        while (binding := _BETWEEN_TERMS.get(self.peek(), 0)) > above:
            operator = self.take()[0]
            if operator not in ("^", "**"):
                left = _combined(operator, left, self.terms(binding))
            elif self.peek().isdecimal() and float(self.peek()) >= 1:
                left = _power(left, float(self.take()[0]))
            else:
                raise self.misplaced_between_terms()
        if self.peek() not in ("", ")", *_BETWEEN_TERMS):
            raise self.misplaced_between_terms()
        return left

    def first_terms(self) -> list[Term]:
        """The terms of one operand: an atom, a dot, the intercept, or what stands in brackets."""
        if self.skip("0") or self.skip("1"):
            return []
        if self.peek() in ("+", "-"):
            return _combined(self.take()[0], [], self.terms(_UNARY["-"]))
        if self.skip("("):
            inner = self.terms()
            self.expect(")")
            return inner
        if self.skip("."):
            atoms = [Atom.of_column(str(name), name) for name in self.data.columns if name not in self.not_in_dot]
        elif self.peek() and self.lexemes[self.position].lastgroup == "name":
            atoms = [self.atom()]
        else:
            raise self.misplaced_between_terms()
        return [Term((self.atoms.setdefault(atom.meaning, atom),)) for atom in atoms]

    def atom(self) -> Atom:
        start = self.position
        self.columns = []
        tree = self.operand()
        label = self.source[self.lexemes[start].start() : self.lexemes[self.position - 1].end()]
        if not self.columns:
            raise InputError(f"The term {label!r} uses no column of the data. {_EXAMPLE}")
        return self.recoded.get(tuple(LEXEME.findall(label))) or Atom(label, (tree.code, tuple(self.columns)), tree)

    def expression(self, above: int = 0) -> Node:
        """The longest expression from here whose operators all bind more tightly than `above`."""
        left = self.operand()
        while (binding := _BINARY.get(self.peek(), 0)) > above:
            operator = self.take()[0]
            operator = _R_SPELLING.get(operator, operator)
            right = self.expression(binding - 1 if operator == "^" else binding)  # 2^3^2 is 2^(3^2)
            left = Node(operator, (("", left), ("", right)))
            if operator in _COMPARISONS and self.peek() in _COMPARISONS:
                raise self.misplaced()
        return left

    def operand(self) -> Node:
        lexeme = self.take()
        word = lexeme[0]
        if lexeme.lastgroup == "number":
            digits = word.removesuffix("L")
            is_whole = digits.isdecimal() and len(digits) < 20 and int(digits) < 2**63
            return Node(constant=int(digits) if is_whole else float(digits))
        if lexeme.lastgroup == "string":
            return Node(constant=_ESCAPE.sub(_unescaped, word[1:-1]))
        if lexeme.lastgroup == "name":
            return Node(function_named(word), self.arguments(")")) if self.skip("(") else self.variable(word)
        if word in _UNARY:
            return Node(_R_SPELLING.get(word, word), (("", self.expression(_UNARY[word])),))
        if word == "[":  # Python's list
            return Node("c", self.arguments("]"))
        if word == "(":
            inner = self.expression()
            if self.skip(","):  # Python's tuple
                return Node("c", (("", inner), *self.arguments(")")))
            self.expect(")")
            return inner
        self.position -= 1
        raise self.misplaced()

    def variable(self, word: str) -> Node:
        if word in CONSTANTS and word not in self.data.columns:
            return Node(constant=CONSTANTS[word])
        name = word.strip("`")
        check_column(self.data, name, "The formula")
        if name not in self.columns:
            self.columns.append(name)
        return Node(column=self.columns.index(name))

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

    def take(self) -> regex.Match:
        if not self.peek():
            raise self.misplaced()
        self.position += 1
        return self.lexemes[self.position - 1]

    def skip(self, word: str) -> bool:
        """Whether `word` comes next. If so, it is taken."""
        found = self.peek() == word
        self.position += found
        return found

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise self.misplaced()

    def misplaced(self, advice: str = "") -> InputError:
        word = self.peek()
        usual = "Check its commas, brackets and quote marks, and put `backticks` around a name with spaces."
        if word.startswith("."):
            usual = "Python's methods are not available. Write mean(x), not x.mean()."
        advice = advice or _ADVICE.get(word, usual)
        return InputError(f"The formula {self.source!r} has a misplaced {word or 'end'}. {advice}")

    def misplaced_between_terms(self) -> InputError:
        if self.peek() in ("|", "||"):
            return self.misplaced("For grouped documents, pass cluster='column'.")
        return self.misplaced(
            f"{_EXAMPLE} Put arithmetic or a comparison inside I(), and `backticks` around an unusual name."
        )


def _combined(operator: str, left: list[Term], right: list[Term]) -> list[Term]:
    if operator == "+":
        return _distinct(left + right)
    if operator == "-":
        removed = {frozenset(term.atoms) for term in right}
        return [term for term in left if frozenset(term.atoms) not in removed]
    if operator == "*":
        return _distinct(left + right + _products(left, right))
    if operator == "/":
        return _distinct(left + _products([_interaction(*left)], right))
    if operator == "%in%":
        return _products([_interaction(*right)], left)
    return _products(left, right)


def _power(terms: list[Term], power: float) -> list[Term]:
    result = terms
    for _ in range(int(min(power, len(terms))) - 1):
        result = _products(result, terms)
    return result


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > _MAX_PRODUCTS:
        raise InputError("The formula has thousands of terms. Use fewer interactions.")
    return _distinct(_interaction(first, second) for first in left for second in right)


def _interaction(*terms: Term) -> Term:
    return Term(tuple(dict.fromkeys(chain(*(term.atoms for term in terms)))))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Each term once, as it was first written: a:b and b:a are one."""
    first: dict[frozenset[Atom], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term.atoms), term)
    return list(first.values())


def _variables(source: str) -> Iterator[regex.Match]:
    """The names that are not a function's or an argument's, nor within a call a constant's, such as TRUE."""
    lexemes = list(LEXEME.finditer(source))
    in_call = [False]  # for each open bracket
    for position, lexeme in enumerate(lexemes):
        following = lexemes[position + 1][0] if position + 1 < len(lexemes) else ""
        is_constant = in_call[-1] and lexeme[0] in CONSTANTS
        if lexeme[0] == "(":
            in_call.append(in_call[-1] or (position > 0 and lexemes[position - 1].lastgroup == "name"))
        elif lexeme[0] == ")" and len(in_call) > 1:
            in_call.pop()
        elif lexeme.lastgroup == "name" and following not in ("(", "=") and not is_constant:
            yield lexeme


def _right_side(terms: Iterable[Term]) -> str:
    """The terms as a formula writes them. A column that came from a dot has no backticks in its label."""
    atoms = ([quoted(a.label) if a.columns == (a.label,) else a.label for a in term.atoms] for term in terms)
    return " + ".join(map(":".join, atoms)) or "1"


def _unescaped(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(min(int(digits, 16), 0x10FFFF)) if digits else _ESCAPED.get(escape[4], escape[0])
