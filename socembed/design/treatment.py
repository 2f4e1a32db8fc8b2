"""The design as R's `lm` would code it, for reporting coefficients."""

import itertools

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.formula import Atom, Term
from socembed.design.hypotheses import orthonormal_basis, with_intercept


def treatment_matrix(design: Design) -> pd.DataFrame:
    """A row per cell: the intercept, each level against its reference, and numbers in their own units."""
    fitted = with_intercept(design.cells.matrix)
    matrix = _coded(design, centre=False)
    basis = orthonormal_basis(matrix.to_numpy() / np.linalg.norm(matrix, axis=0).clip(min=1e-300))
    # In an interaction without its main effects, where a number's zero lies changes the model. Ours is at its mean.
    return matrix if np.allclose(basis @ (basis.T @ fitted), fitted, atol=1e-6) else _coded(design, centre=True)


def least_squares(matrix: pd.DataFrame, weights: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """The weighted least-squares coefficients, (columns, k), of `values` (cells, k) on `matrix` (cells, columns).

    As in R, a column that the earlier ones determine gets NaN.
    """
    root = np.sqrt(weights)[:, None]
    weighted = root * matrix.to_numpy()
    norms = np.linalg.norm(weighted, axis=0).clip(min=1e-300)
    scaled = weighted / norms
    basis, kept = np.empty((len(root), 0)), []
    for number, column in enumerate(scaled.T):
        for _ in range(2):  # once more for what rounding left
            column = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(column)) > 1e-9:
            basis = np.column_stack([basis, column / length])
            kept.append(number)
    result = np.full((len(norms), values.shape[1]), np.nan)
    result[kept] = np.linalg.lstsq(scaled[:, kept], root * values)[0] / norms[kept, None]
    return pd.DataFrame(result, index=pd.Index(matrix.columns, name="term"))


def _coded(design: Design, centre: bool) -> pd.DataFrame:
    """The treatment-coded matrix, (cells, columns). With `centre`, numbers are measured from their means."""
    frame = design.frame.iloc[design.cells.first_documents]
    columns = {"Intercept": np.ones(len(frame))}
    for term in design.terms:
        parts = [_atom_columns(design, term, atom, frame, centre).items() for atom in term.atoms]
        for combination in itertools.product(*parts[::-1]):  # the first atom varies fastest
            names, values = zip(*combination[::-1], strict=True)
            columns[":".join(names)] = np.prod(values, axis=0)
    return pd.DataFrame(columns)


def _atom_columns(design: Design, term: Term, atom: Atom, frame: pd.DataFrame, centre: bool) -> dict[str, np.ndarray]:
    """An atom's columns within a term, by name, each (rows,).

    A factor loses its reference level if the model also has the term without that factor.
    """
    factor = design.factors[atom]
    if not isinstance(factor, Categorical):
        values, label = factor.values(frame), atom.label
        if centre:
            values, label = values - factor.center, f"center({label})"
        return {f"{label}[{i}]" if values.shape[1] > 1 else label: column for i, column in enumerate(values.T, 1)}
    rest = set(term.atoms) - {atom}
    has_margin = not rest or any(set(other.atoms) == rest for other in design.terms)
    codes = factor.codes(frame)
    indicators = {level: (codes == code).astype(float) for code, level in enumerate(factor.levels)}
    if has_margin:
        return {f"{atom.label}[T.{level}]": column for level, column in indicators.items() if level != factor.reference}
    return {f"{atom.label}[{level}]": column for level, column in indicators.items()}
