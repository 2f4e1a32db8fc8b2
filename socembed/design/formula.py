"""Read an R-style formula.

Each variable or call on the right is an "atom". `syntax` reads what is inside one, and `terms` expands the operators
between them. Terms keep the user's spelling.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
import regex

from socembed.design.columns import check_column
from socembed.design.earlier import earlier_code, earlier_terms
from socembed.design.syntax import LEXEME, NAME, Column, Constant, Lexeme, Node, parse_expression
from socembed.design.terms import Terms, TooManyTermsError, expand_terms
from socembed.design.transforms import CONSTANTS, FUNCTIONS, SYNONYMS
from socembed.errors import InputError, listing, suggestion

Meaning = tuple[str, tuple[str, ...]]  # an atom's code and columns
_OPERATORS = {"+", "-", "*", ":", "/", "^", "**", "(", ")", "%in%"}
_EXAMPLE = "Write it like 'text ~ decade + party'."


@dataclass(frozen=True)
class Atom:
    """A variable or a call. In `code`, column `columns[i]` is called `_i`.

    One without a `tree` comes from a saved model, and means what it did in an `earlier` version.
    """

    label: str
    code: str
    columns: tuple[str, ...]
    tree: Node | None = field(compare=False, repr=False)

    @property
    def meaning(self) -> Meaning:
        return self.code, self.columns

    @property
    def is_column(self) -> bool:
        return self.code == "_0"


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
        return has_dot(self.source)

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

    @property
    def earlier(self) -> list[Meaning]:
        """The atoms that mean what they did in an earlier version."""
        return [atom.meaning for atom in self.atoms if atom.tree is None]

    def written(self, terms: Iterable[Term]) -> str:
        """A formula with this left side and these terms."""
        return f"{_quoted(self.text_column)} ~ {_written(terms)}"


def parse_formula(
    source: str, data: pd.DataFrame, clusters: Iterable[Hashable] = (), earlier: Collection[Meaning] = ()
) -> Formula:
    """Parse `source`, and check it against the columns of `data`. A dot leaves out the `clusters`.

    The atoms in `earlier` keep that meaning.
    """
    return _parse(source, data, clusters, earlier.__contains__, expand_terms)


def parse_as_earlier(source: str, data: pd.DataFrame, clusters: Iterable[Hashable]) -> Formula:
    """The formula as it was read before format version 3."""
    return _parse(source, data, clusters, lambda _: True, earlier_terms)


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
            source = source[: lexeme.start()] + _quoted(spelling(name)) + source[lexeme.end() :]
    return source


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
    right = change[lexemes[tilde].end() :].strip()
    if "." in words[tilde:]:
        old_side = f"({_written(old.terms)})"
        expanded = LEXEME.sub(lambda lexeme: old_side if lexeme[0] == "." else lexeme[0], right)
        right = _written(parse_formula(f"{_quoted(old.text_column)} ~ {expanded}", columns, (), old.earlier).terms)
    return f"{_quoted(old.text_column)} ~ {right}"


def _parse(
    source: str,
    data: pd.DataFrame,
    clusters: Iterable[Hashable],
    is_earlier: Callable[[Meaning], bool],
    expand: Callable[[list[int | str]], Terms],
) -> Formula:
    if not isinstance(source, str):
        raise InputError(f"The formula comes first and is a string, not a {type(source).__name__}. {_EXAMPLE}")
    lexemes = list(LEXEME.finditer(source))
    if len(lexemes) < 3 or lexemes[0].lastgroup != "name" or lexemes[1][0] != "~":
        raise InputError(
            f"The formula {source!r} must have one column of text, then ~, then the covariates (or 1). "
            f"{_EXAMPLE} Put `backticks` around a name with spaces."
        )
    text_column = lexemes[0][0].strip("`")
    check_column(data, text_column, "The formula")
    try:
        pieces = list(_read_right_side(lexemes[2:], data, {text_column, *clusters}, is_earlier))
        terms = _expanded(pieces, expand, source)
    except RecursionError:
        raise InputError("The formula is nested too deeply. Compute its inner parts as columns first.") from None
    formula = Formula(source, text_column, terms, tuple(name for name in data.columns if isinstance(name, str)))
    if text_column in formula.columns:
        raise InputError(f"The text column {text_column!r} cannot be a covariate too. {_EXAMPLE}")
    return formula


def _expanded(pieces: list[Atom | str], expand: Callable[[list[int | str]], Terms], source: str) -> tuple[Term, ...]:
    atoms: dict[Meaning, Atom] = {}  # each as it was first spelled
    for piece in pieces:
        if isinstance(piece, Atom):
            atoms.setdefault(piece.meaning, piece)
    numbers, numbered = {meaning: number for number, meaning in enumerate(atoms)}, list(atoms.values())
    try:
        terms = expand([numbers[piece.meaning] if isinstance(piece, Atom) else piece for piece in pieces])
    except TooManyTermsError:
        raise InputError(f"The formula {source!r} has thousands of terms. Use fewer interactions.") from None
    except ValueError as error:
        raise InputError(
            f"The formula {source!r} has a misplaced operator, number or bracket. {_EXAMPLE} "
            "Put `backticks` around a name with spaces, and arithmetic inside I()."
        ) from error
    return tuple(Term(tuple(numbered[number] for number in term)) for term in terms)


def _variables(source: str) -> Iterator[Lexeme]:
    """The names that are not a function's or an argument's, nor within a call a constant's, such as TRUE."""
    lexemes, in_call = list(LEXEME.finditer(source)), [False]
    for position, lexeme in enumerate(lexemes):
        following = lexemes[position + 1][0] if position + 1 < len(lexemes) else ""
        if lexeme[0] == "(":
            in_call.append(in_call[-1] or (position > 0 and lexemes[position - 1].lastgroup == "name"))
        elif lexeme[0] == ")" and len(in_call) > 1:
            in_call.pop()
        elif (
            lexeme.lastgroup == "name" and following not in ("(", "=") and not (in_call[-1] and lexeme[0] in CONSTANTS)
        ):
            yield lexeme


def _written(terms: Iterable[Term]) -> str:
    """A right side with these terms. A column that came from a dot has no backticks in its label."""
    atoms = ([_quoted(a.label) if a.columns == (a.label,) else a.label for a in term.atoms] for term in terms)
    return " + ".join(map(":".join, atoms)) or "1"


def _quoted(name: str) -> str:
    return name if regex.fullmatch(NAME, name) else f"`{name}`"


def _read_right_side(
    lexemes: list[Lexeme], data: pd.DataFrame, exclude: set[Hashable], is_earlier: Callable[[Meaning], bool]
) -> Iterator[Atom | str]:
    start = 0
    while start < len(lexemes):
        lexeme, stop = lexemes[start], start + 1
        if lexeme.lastgroup == "name":
            if stop < len(lexemes) and lexemes[stop][0] == "(":
                stop = _end_of_call(lexemes, stop)
            yield _read_atom(lexemes[start:stop], data, is_earlier)
        elif lexeme[0] == ".":
            yield from ("(", "1")
            for column in data.columns:
                if column not in exclude:
                    yield from ("+", Atom(str(column), "_0", (column,), Column(0)))
            yield ")"
        elif lexeme.lastgroup == "number" or lexeme[0] in _OPERATORS:
            yield lexeme[0]
        else:
            remedy = f"{_EXAMPLE} Put a comparison inside I(), and `backticks` around an unusual name."
            remedy = "For grouped documents, pass cluster='column'." if lexeme[0] in ("|", "||") else remedy
            raise InputError(f"The formula {lexeme.string!r} cannot have {lexeme[0]} there. {remedy}")
        start = stop


def _end_of_call(lexemes: list[Lexeme], opening: int) -> int:
    depth = 0
    for position in range(opening, len(lexemes)):
        depth += (lexemes[position][0] == "(") - (lexemes[position][0] == ")")
        if depth == 0:
            return position + 1
    raise InputError(f"The formula {lexemes[0].string!r} opens a bracket that it never closes.")


def _read_atom(lexemes: list[Lexeme], data: pd.DataFrame, is_earlier: Callable[[Meaning], bool]) -> Atom:
    label = lexemes[0].string[lexemes[0].start() : lexemes[-1].end()]
    if len(lexemes) > 1 and is_earlier(meaning := earlier_code(lexemes, data.columns)):
        for column in meaning[1]:
            check_column(data, column, "The formula")
        atom = Atom(label, *meaning, None)
    else:
        columns: dict[str, Column] = {}
        tree = parse_expression(lexemes, partial(_variable, data, columns), _function_name)
        atom = Atom(label, tree.code, tuple(columns), tree)
    if not atom.columns:
        raise InputError(f"The term {label!r} uses no column of the data. {_EXAMPLE}")
    return atom


def _variable(data: pd.DataFrame, columns: dict[str, Column], word: str) -> Node:
    """A constant, or a column, which is numbered in `columns`."""
    if word in CONSTANTS and word not in data.columns:
        return Constant(CONSTANTS[word])
    check_column(data, word.strip("`"), "The formula")
    return columns.setdefault(word.strip("`"), Column(len(columns)))


def _function_name(word: str) -> str:
    name = word.removeprefix("np.").rpartition("::")[2]
    if (name := SYNONYMS.get(name, name)) not in FUNCTIONS:
        raise InputError(
            f"The formula calls {word}(), which is not available.{suggestion(name, FUNCTIONS)} "
            f"Compute it as a column first, or use one of {listing(FUNCTIONS, 16)} in docs/formulas.md."
        )
    return name
