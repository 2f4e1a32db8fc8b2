"""Steps 1 and 3 of the robust test: take the other terms and the corpus's shift out of a word's units.

All that is fitted is the same throughout a cell, so it is worked out for the cells, and then shared out to the units.
"""

import math
from typing import NamedTuple

import numpy as np

from socembed._compute.kernels import kernel, offsets
from socembed._compute.lanes import LANES, blank, load, repeated, store
from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.drift.small_matrices import add, inner, spanning_basis
from socembed.drift.units import ByCell, CorpusMeans, Units

FOLLOWING = (0.0, 2.0)  # from standing still to moving twice as far as the corpus


class CellFit(NamedTuple):
    """The arrays up to `fitted` have a row per cell that has the word.

    The `shift` is in coordinates along some `directions` (rank, dim). The word follows it by `amount`, which `is_free`
    unless it had to be kept within `FOLLOWING`. `fitter` is F in those coordinates.
    """

    nuisance: np.ndarray
    tested: np.ndarray
    effect: np.ndarray
    shift: np.ndarray
    shift_noise: np.ndarray
    fitter: np.ndarray
    fitted: np.ndarray
    directions: np.ndarray
    amount: float
    is_free: bool


class Rows(NamedTuple):
    """The same with a row per unit, `padded`. Cluster `g` has the rows from `starts[g]` on."""

    starts: np.ndarray
    nuisance: np.ndarray
    tested: np.ndarray
    effect: np.ndarray
    shift: np.ndarray
    shift_noise: np.ndarray
    fitter: np.ndarray
    residuals: np.ndarray


def fit_cells(units: Units, hypothesis: Hypothesis, corpus: CorpusMeans | None) -> CellFit:
    by_cell = units.by_cell
    if corpus is None:
        means, directions = np.zeros((len(hypothesis.tested), 1)), np.zeros((1, units.y.shape[1]))
        noise = np.zeros((len(by_cell.cells), 1))
    else:
        (means, directions), noise = corpus.reduced, np.ascontiguousarray(corpus.noise_at(by_cell.cells), float)
    fit: CellFit = _fit_cells(by_cell, *hypothesis.by_rows, hypothesis.largest, means, directions, noise)
    return fit


@kernel
def _fit_cells(
    by_cell: ByCell,
    others: np.ndarray,
    columns: np.ndarray,
    largest: float,
    means: np.ndarray,
    directions: np.ndarray,
    noise: np.ndarray,
) -> CellFit:
    """`others`, the tested `columns` and the corpus's `means` have a row for every cell of the design."""
    cells, root, y = by_cell.cells, by_cell.root, by_cell.y
    weighted = _weighted(others, cells, root)
    nuisance = spanning_basis(weighted, math.sqrt(inner(weighted, weighted)))
    effect = _left_by(nuisance, _weighted(columns, cells, root))
    tested = spanning_basis(effect, math.sqrt(root @ root) * largest)
    shift = _left_by(nuisance, _weighted(means, cells, root))
    noise = _left_by(nuisance, _weighted(noise, np.arange(len(cells)), root))

    along, fitter = tested.T @ shift, np.zeros_like(shift)
    size = max(inner(along, along), 1e-30)
    add(fitter, 1 / size, tested @ along)
    free = inner(along @ directions, tested.T @ y) / size
    amount = min(max(free, FOLLOWING[0]), FOLLOWING[1])
    fitted = nuisance @ (nuisance.T @ y)
    add(fitted, amount, shift @ directions)
    return CellFit(nuisance, tested, effect, shift, noise, fitter, fitted, directions, amount, amount == free)


@kernel
def _weighted(table: np.ndarray, rows: np.ndarray, root: np.ndarray) -> np.ndarray:
    weighted = np.empty((len(rows), table.shape[1]))
    for i, row in enumerate(rows):
        for j in range(table.shape[1]):
            weighted[i, j] = root[i] * table[row, j]
    return weighted


@kernel
def _left_by(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What the orthonormal columns of `basis` leave of `values`, which are overwritten."""
    add(values, -1.0, basis @ (basis.T @ values))
    return values


def unit_rows(units: Units, hypothesis: Hypothesis, fit: CellFit) -> Rows:
    rows: Rows = _unit_rows(np.ascontiguousarray(units.y), units.by_cell, fit)
    if len(units.y) <= max(fit.nuisance.shape[1] + fit.tested.shape[1], 4) * (len(rows.starts) - 1):
        return rows
    # The rotated units' inflation depends a little on the basis of the other terms. It is that of their SVD.
    cells, place, root, share, *_ = units.by_cell
    nuisance = orthonormal_basis(root[:, None] * hypothesis.nuisance[cells])
    return compress(rows, np.hstack([nuisance, fit.tested])[place] * share[:, None])


@kernel
def _unit_rows(y: np.ndarray, by_cell: ByCell, fit: CellFit) -> Rows:
    residuals = blank(len(y), y.shape[1])
    for u, c in enumerate(by_cell.place):  # rounded only after the subtraction, so that a perfect fit leaves nothing
        share, root = by_cell.share[u], by_cell.root[c]
        for d in range(y.shape[1]):
            residuals[u, d] = share * (root * y[u, d] - fit.fitted[c, d])
    nuisance, tested = _shared_out(fit.nuisance, by_cell), _shared_out(fit.tested, by_cell)
    effect, shift = _shared_out(fit.effect, by_cell), _shared_out(fit.shift, by_cell)
    noise, fitter = _shared_out(fit.shift_noise, by_cell), _shared_out(fit.fitter, by_cell)
    return Rows(by_cell.starts, nuisance, tested, effect, shift, noise, fitter, residuals)


@kernel
def _shared_out(values: np.ndarray, by_cell: ByCell) -> np.ndarray:
    """From a row per cell to a row per unit."""
    rows = blank(len(by_cell.place), values.shape[1])
    for u, c in enumerate(by_cell.place):
        share = by_cell.share[u]
        for j in range(values.shape[1]):
            rows[u, j] = share * values[c, j]
    return rows


def compress(rows: Rows, design: np.ndarray) -> Rows:
    """Rotate each cluster's units down to one per column of `design`, which changes no sum weighted by it.

    With a continuous covariate, a cluster can have thousands of units.
    """
    bases, starts = _cluster_bases(rows.starts, design), offsets(np.diff(rows.starts).clip(max=design.shape[1]))
    return Rows(starts, *(_rotated(rows.starts, starts, bases, values) for values in rows[1:]))


@kernel
def _cluster_bases(starts: np.ndarray, design: np.ndarray) -> np.ndarray:
    """(units, columns): in each cluster's rows, an orthonormal basis of its rows of `design`."""
    bases = np.zeros(design.shape, np.float32)
    for g in range(len(starts) - 1):
        basis = np.linalg.qr(design[starts[g] : starts[g + 1]])[0]
        for u in range(basis.shape[0]):
            for j in range(basis.shape[1]):
                bases[starts[g] + u, j] = basis[u, j]
    return bases


@kernel
def _rotated(starts: np.ndarray, new_starts: np.ndarray, bases: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = blank(new_starts[-1], values.shape[1])
    for g in range(len(starts) - 1):
        for new in range(new_starts[g], new_starts[g + 1]):
            for d in range(0, values.shape[1], LANES):
                row = repeated(0)
                for u in range(starts[g], starts[g + 1]):
                    row += repeated(bases[u, new - new_starts[g]]) * load(values, u, d)
                store(result, new, d, row)
    return result
