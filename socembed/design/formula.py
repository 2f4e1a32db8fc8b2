"""Read an R-style formula.

Each variable or call on the right (an "atom") is replaced by a plain name before formulaic expands the
operators. So terms keep the user's spelling, and dotted or back-ticked columns are found inside calls too.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError

from socembed.design.columns import check_column
from socembed.design.transforms import CONSTANTS, FUNCTIONS
from socembed.errors import InputError, listing, suggestion

_LEXEME = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
      | (?P<name>`[^`]+`|[^\W\d][\w.]*)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
      | (?P<symbol>%in%|[=!<>]=|\*\*|//|\S)""",
    re.VERBOSE,
)
_OPERATORS = {"+", "-", "*", ":", "/", "^", "**", "(", ")", "%in%"}
_KEYWORDS = {"True", "False", "None"}
_EXAMPLE = "Write it like 'text ~ decade + party'."


@dataclass(frozen=True)
class Atom:
    """A variable or a call. In `code`, column `columns[i]` is called `_i`."""

    label: str
    code: str
    columns: tuple[str, ...]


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
    source: str
    text_column: str
    terms: tuple[Term, ...]
    data_columns: tuple[str, ...]  # what `.` stood for, and names were checked against

    @classmethod
    def without_covariates(cls) -> "Formula":
        return cls("text ~ 1", "text", (), ("text",))

    @property
    def has_dot(self) -> bool:
        return any(lexeme[0] == "." for lexeme in _LEXEME.finditer(self.source))

    @property
    def meaning(self) -> list[list[tuple[str, tuple[str, ...]]]]:
        """Equal for formulas that differ only in spelling."""
        return [[(atom.code, atom.columns) for atom in term.atoms] for term in self.terms]

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for term in self.terms for atom in term.atoms))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for atom in self.atoms for column in atom.columns))


def parse_formula(source: str, data: pd.DataFrame, clusters: Iterable[Hashable] = ()) -> Formula:
    """Parse `source`, and check it against the columns of `data`. A dot leaves out the `clusters`."""
    if not isinstance(source, str):
        raise InputError(f"The formula comes first and is a string, not a {type(source).__name__}. {_EXAMPLE}")
    lexemes = list(_LEXEME.finditer(source))
    if len(lexemes) < 3 or lexemes[0].lastgroup != "name" or lexemes[1][0] != "~":
        raise InputError(
            f"The formula {source!r} must have one column of text, then ~, then the covariates (or 1). "
            f"{_EXAMPLE} Put `backticks` around a name with spaces."
        )
    text_column = lexemes[0][0].strip("`")
    check_column(data, text_column, "The formula")

    atoms: dict[str, Atom] = {}
    names: dict[tuple[str, tuple[str, ...]], str] = {}
    pieces = []
    for piece in _read_right_side(lexemes[2:], data, exclude={text_column, *clusters}):
        if isinstance(piece, Atom):
            name = names.setdefault((piece.code, piece.columns), f"atom{len(names)}")
            atoms.setdefault(name, piece)
            piece = name
        pieces.append(piece)
    names_given = tuple(name for name in data.columns if isinstance(name, str))
    formula = Formula(source, text_column, _expand(" ".join(pieces), atoms, source), names_given)
    if text_column in formula.columns:
        raise InputError(f"The text column {text_column!r} cannot be a covariate too. {_EXAMPLE}")
    return formula


def names_in(source: Any) -> list[str]:
    """The names in a formula that may be columns, beginning with that of the texts."""
    return [lexeme[0].strip("`") for lexeme in _LEXEME.finditer(str(source)) if lexeme.lastgroup == "name"]


def respelled(source: str, spelling: Callable[[str], str]) -> str:
    """The formula with each name that is not a function's or an argument's passed through `spelling`."""

    def one(lexeme: re.Match[str]) -> str:
        name = lexeme[0].strip("`")
        is_column = lexeme.lastgroup == "name" and not re.match(r"\s*(\(|=[^=])", source[lexeme.end() :])
        return _quoted(spelling(name)) if is_column and spelling(name) != name else lexeme[0]

    return _LEXEME.sub(one, source)


def updated_source(old: Formula, change: Any, columns: pd.DataFrame) -> str:
    """The formula that R's `update` makes: a dot stands for that side of the old formula."""
    lexemes = list(_LEXEME.finditer(change)) if isinstance(change, str) else []
    words = [lexeme[0] for lexeme in lexemes]
    if "~" not in words[:2]:
        raise InputError(
            f"update() takes a formula such as '. ~ . + party', where a dot is the old side, not {change!r}."
        )
    tilde = words.index("~")
    if tilde == 1 and words[0].strip("`") not in (".", old.text_column):
        raise InputError(f"update() keeps the texts of {old.text_column!r}. For those of {words[0]}, use fit().")
    right = change[lexemes[tilde].end() :].strip()
    if "." in words[tilde:]:
        old_side = f"({_written(old.terms)})"
        expanded = _LEXEME.sub(lambda lexeme: old_side if lexeme[0] == "." else lexeme[0], right)
        right = _written(parse_formula(f"{_quoted(old.text_column)} ~ {expanded}", columns).terms)
    return f"{_quoted(old.text_column)} ~ {right}"


def _written(terms: tuple[Term, ...]) -> str:
    """A right side with these terms. A column that came from a dot has no backticks in its label."""
    atoms = ([_quoted(a.label) if a.columns == (a.label,) else a.label for a in term.atoms] for term in terms)
    return " + ".join(map(":".join, atoms)) or "1"


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


def _expand(algebra: str, atoms: dict[str, Atom], source: str) -> tuple[Term, ...]:
    try:
        expanded = formulaic.SimpleFormula.from_spec(algebra)
    except (FormulaicError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"The formula {source!r} has a misplaced operator, number or bracket. {_EXAMPLE} "
            "Put `backticks` around a name with spaces, and arithmetic inside I()."
        ) from error
    assert isinstance(expanded, formulaic.SimpleFormula)
    # Every word has a vector of its own, so there is an intercept whatever the formula says.
    terms = [[atoms[f.expr] for f in term.factors if f.expr in atoms] for term in expanded]
    return tuple(dict.fromkeys(Term(tuple(term)) for term in terms if term))


def _read_right_side(lexemes: list[re.Match[str]], data: pd.DataFrame, exclude: set[Hashable]) -> Iterator[Atom | str]:
    start = 0
    while start < len(lexemes):
        lexeme, stop = lexemes[start], start + 1
        if lexeme.lastgroup == "name":
            if stop < len(lexemes) and lexemes[stop][0] == "(":
                stop = _end_of_call(lexemes, stop)
            yield _read_atom(lexemes[start:stop], data)
        elif lexeme[0] == ".":
            yield "( 1"
            for column in data.columns:
                if column not in exclude:
                    yield from ("+", Atom(str(column), "_0", (column,)))
            yield ")"
        elif lexeme.lastgroup == "number" or lexeme[0] in _OPERATORS:
            yield lexeme[0]
        else:
            remedy = "For grouped documents, pass cluster='column'." if lexeme[0] == "|" else _EXAMPLE
            raise InputError(f"The formula {lexeme.string!r} cannot have {lexeme[0]} there. {remedy}")
        start = stop


def _end_of_call(lexemes: list[re.Match[str]], opening: int) -> int:
    depth = 0
    for position in range(opening, len(lexemes)):
        depth += (lexemes[position][0] == "(") - (lexemes[position][0] == ")")
        if depth == 0:
            return position + 1
    raise InputError(f"The formula {lexemes[0].string!r} opens a bracket that it never closes.")


def _read_atom(lexemes: list[re.Match[str]], data: pd.DataFrame) -> Atom:
    label = lexemes[0].string[lexemes[0].start() : lexemes[-1].end()]
    columns: dict[str, str] = {}
    code = []
    for lexeme, following in zip(lexemes, [*(item[0] for item in lexemes[1:]), ""], strict=True):
        word = lexeme[0]
        if lexeme.lastgroup != "name":
            code.append("**" if word == "^" else word)  # Python would take ^ for a bitwise operation
        elif following == "(":
            code.append(_function_name(word))
        elif following == "=" or (word in CONSTANTS.keys() | _KEYWORDS and word not in data.columns):
            code.append(word.replace(".", "_"))
        else:
            check_column(data, word.strip("`"), "The formula")
            code.append(columns.setdefault(word.strip("`"), f"_{len(columns)}"))
    if not columns:
        raise InputError(f"The term {label!r} uses no column of the data. {_EXAMPLE}")
    return Atom(label, " ".join(code), tuple(columns))


def _function_name(word: str) -> str:
    name = word.removeprefix("np.")
    if name not in FUNCTIONS:
        raise InputError(
            f"The formula calls {word}(), which is not available.{suggestion(name, FUNCTIONS)} "
            f"Compute it as a column first, or use one of {listing(FUNCTIONS, 40)}."
        )
    return name.replace(".", "_")
