"""Products between the units of different clusters, freed of the bias that residuals bring.

Residuals r = M y of independent clusters are correlated, because M mixes them. `debias` takes r r' and
subtracts the matrix M D M, with D block-diagonal, that has the same blocks within clusters. What is left has
expectation zero whatever each cluster's variance. With M = I - H H' it is r r' + H E' + E H' between
clusters, so it is kept as two thin factors.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from socembed.runtime.kernels import kernel, offsets

_ROUNDS = 30


@dataclass(frozen=True)
class CrossProducts:
    """The matrix left right', with zeros within clusters. Cluster `g` has the units from `starts[g]` on."""

    starts: np.ndarray
    left: np.ndarray
    right: np.ndarray

    def scaled(self, factors: np.ndarray) -> "CrossProducts":
        """Each entry [u, v] times factors[u] factors[v]."""
        return CrossProducts(self.starts, factors[:, None] * self.left, factors[:, None] * self.right)

    def times(self, values: np.ndarray) -> np.ndarray:
        return self.left @ (self.right.T @ values) - _own_blocks(self.starts, self.left, self.right, values)

    def by_clusters(self, other: "CrossProducts") -> np.ndarray:
        """K[g, h]: the elementwise product with `other`, summed over u in cluster g and v in cluster h."""
        n_units, n_clusters = len(self.left), len(self.starts) - 1
        if n_units <= 6 * n_clusters:
            products = (self.left @ self.right.T) * (other.left @ other.right.T)
            if n_units > n_clusters:
                products = np.add.reduceat(np.add.reduceat(products, self.starts[:-1]).T, self.starts[:-1])
        else:  # the same sums, in an order that avoids a matrix of all pairs of units
            left, right = (
                np.array([(one[a:b].T @ two[a:b]).ravel() for a, b in itertools.pairwise(self.starts)])
                for one, two in ((self.left, other.left), (self.right, other.right))
            )
            products = left @ right.T
        np.fill_diagonal(products, 0)
        return products


def debias(starts: np.ndarray, nuisance: np.ndarray, residuals: np.ndarray) -> CrossProducts:
    """Repeat A <- A - M (A's own blocks) M from A = r r'. `nuisance` is H, with orthonormal columns."""
    own = _own_blocks(starts, residuals, residuals, nuisance)
    moved, correction = own, np.zeros_like(own)
    for _ in range(_ROUNDS):
        previous, correction = correction, moved - nuisance @ (nuisance.T @ moved) / 2
        left, right = np.hstack([nuisance, correction]), np.hstack([correction, nuisance])
        if np.abs(correction - previous).max() <= 1e-6 * np.abs(correction).max():
            break
        moved = own + _own_blocks(starts, left, right, nuisance)
    return CrossProducts(starts, np.hstack([residuals, left]), np.hstack([residuals, right]))


def compress(
    starts: np.ndarray, design: np.ndarray, *arrays: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Rotate each cluster's units down to one per column of `design`, which changes no sum weighted by it.

    With a continuous covariate, a cluster can have thousands of units.
    """
    if np.diff(starts).mean() <= max(design.shape[1], 4):
        return starts, list(arrays)
    stacked = np.hstack(arrays)
    pieces = [np.linalg.qr(design[a:b])[0].T @ stacked[a:b] for a, b in itertools.pairwise(starts)]
    widths = offsets(np.array([array.shape[1] for array in arrays]))
    return offsets(np.array([len(piece) for piece in pieces])), np.hsplit(np.vstack(pieces), widths[1:-1])


def _own_blocks(starts: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The within-cluster blocks of left right', times `values`."""
    return _own_blocks_kernel(starts, *map(np.ascontiguousarray, (left, right, values)))


@kernel
def _own_blocks_kernel(
    starts: np.ndarray, left: np.ndarray, right: np.ndarray, values: np.ndarray
) -> np.ndarray:
    result = np.zeros_like(values)
    for cluster in range(len(starts) - 1):
        for u in range(starts[cluster], starts[cluster + 1]):
            for v in range(starts[cluster], starts[cluster + 1]):
                entry = 0.0
                for j in range(left.shape[1]):
                    entry += left[u, j] * right[v, j]
                for j in range(values.shape[1]):
                    result[u, j] += entry * values[v, j]
    return result
