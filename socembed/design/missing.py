"""Which rows a formula can use. As in R, those are the rows in which no term is NA, whatever their columns hold."""

import copy
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from socembed.design.cells import Design, covariate_frame
from socembed.design.columns import count_dropped, usable_rows
from socembed.design.factors import States, is_undefined
from socembed.design.formula import Atom, Formula, parse_formula
from socembed.design.syntax import Call, Constant, nodes_in
from socembed.design.table import InputTable
from socembed.errors import InputError

_TAKE_NA = {"is.na", "%in%", "&", "|", "ifelse", "pmin", "pmax", "paste", "paste0", "grepl"}  # may give it a value
_GIVE_NA = {"cut", "factor", "ordered"}  # by design, unlike the log of a negative number, which is refused


def usable_documents(
    table: InputTable, formula: Formula, clusters: Sequence[Hashable], missing: str
) -> tuple[np.ndarray, dict[str, int], States]:
    """As `usable_rows`, and also what the atoms learnt that made rows NA: learnt anew, it could make others NA."""
    needed = list(dict.fromkeys([*required_columns(formula), *clusters]))
    keep, dropped = usable_rows(table.frame, formula.text_column, needed, missing)
    places = np.flatnonzero(keep)
    states: States = {}
    for atom, rows in undefined_rows(formula, table.whole(formula.columns)[keep], states).items():
        lost = places[rows & keep[places]]
        dropped |= count_dropped(table.frame.index[lost], f"missing {atom.label}", missing)
        keep[lost] = False
        if not keep.any():
            raise InputError(
                f"{atom.label} is NA in every row that is left to fit. Check its breaks, levels or values."
            )
    return keep, dropped, states


def rows_defined_in(labels: list[str], design: Design, table: InputTable) -> np.ndarray:
    """A mask of the rows in which none of these atoms is NA. They are, or once were, in the design's formula."""
    formula = parse_formula(" + ".join([design.formula.written([]), *labels]), table.frame)
    undefined = undefined_rows(formula, table.whole(formula.columns), copy.deepcopy(design.states))
    return ~np.any([np.zeros(len(table.frame), bool), *undefined.values()], axis=0)


def required_columns(formula: Formula) -> list[str]:
    """The columns in which a missing value makes a term NA for certain."""
    return list(dict.fromkeys(name for atom in formula.atoms if not _calls(atom, _TAKE_NA) for name in atom.columns))


def undefined_rows(formula: Formula, covariates: pd.DataFrame, states: States) -> dict[Atom, np.ndarray]:
    """A mask, (rows,), for each atom that is NA in some rows. What those atoms learn is added to `states`."""
    found, atoms = {}, [atom for atom in formula.atoms if _calls(atom, _TAKE_NA) or _gives_na(atom)]
    frame = covariate_frame(formula, covariates) if atoms else covariates
    for atom in atoms:
        state = states.get(atom.meaning, {})
        rows = is_undefined(atom, frame, state)
        if not _gives_na(atom):
            rows = rows & frame[list(atom.columns)].isna().any(axis=1).to_numpy()
        if rows.any():
            found[atom], states[atom.meaning] = rows, state
    return found


def _calls(atom: Atom, functions: set[str]) -> bool:
    nodes = nodes_in(atom.tree) if atom.tree else ()
    return any(isinstance(node, Call) and node.function in functions for node in nodes)


def _gives_na(atom: Atom) -> bool:
    nodes = nodes_in(atom.tree) if atom.tree else ()
    return _calls(atom, _GIVE_NA) or any(isinstance(node, Constant) and node.value is pd.NA for node in nodes)
