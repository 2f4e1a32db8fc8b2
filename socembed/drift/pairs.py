"""Sums over the pairs of units that share no cluster: steps 2, 4 and 5 of the test in docs/methods.md.

Residuals r = M y of independent clusters are correlated, because M = I - H H' mixes them. `debias` subtracts from r r'
the matrix M D M that has the same entries within clusters, where D is zero between clusters. What is left has
expectation zero whatever each cluster's variance. Between clusters it is r r' + H E' + E H', so thin matrices hold it.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from socembed._compute.kernels import expand_ranges, kernel, offsets, sum_by
from socembed.design.hypotheses import Adjusted
from socembed.inference.covariance import joint_variance

_ROUNDS, _TOLERANCE = 30, 1e-5
_TWO_WAY_ROUNDS = 5  # for the residuals, whose debiasing leaves the total as it is and serves only its variance


@dataclass(frozen=True)
class SharedPairs:
    """The pairs of units `first[k]` >= `second[k]` that share a cluster. `groupings` are those of `Units`."""

    groupings: list[np.ndarray]
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, groupings: list[np.ndarray]) -> "SharedPairs":
        first, second = _pairs_within(groupings[0])
        if len(groupings) > 1:
            more = _pairs_within(groupings[1])
            first, second = np.hstack([[first, second], more[:, groupings[0][more[0]] != groupings[0][more[1]]]])
        return cls(groupings, first, second)

    def entries(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(pairs,): those of the symmetric matrix left right'."""
        return np.asarray(_entries(self.first, self.second, np.ascontiguousarray(left), np.ascontiguousarray(right)))

    def times(self, entries: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The symmetric matrix that has only these `entries`, times `values` (units, any)."""
        return np.asarray(_times(self.first, self.second, entries, np.ascontiguousarray(values)))

    def sums_apart(self, values: np.ndarray) -> np.ndarray:
        """(units, any): for each unit, the sum of the rows of those that share no cluster with it."""
        return np.asarray(values.sum(axis=0) - self.times(np.ones(len(self.first)), values))


def _pairs_within(codes: np.ndarray) -> np.ndarray:
    """(2, pairs): each unit with itself, and with every earlier unit that has the same code."""
    members = np.argsort(codes, kind="stable")
    starts = offsets(np.bincount(codes))[codes[members]]
    sizes = np.arange(len(codes)) - starts + 1
    return np.array([np.repeat(members, sizes), members[expand_ranges(starts, sizes)]])


@kernel
def _entries(first: np.ndarray, second: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    entries = np.empty(len(first))
    for k in range(len(first)):
        u, v, total = first[k], second[k], 0.0
        for j in range(left.shape[1]):
            total += left[u, j] * right[v, j]
        entries[k] = total
    return entries


@kernel
def _times(first: np.ndarray, second: np.ndarray, entries: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = np.zeros(values.shape)
    for k in range(len(first)):
        u, v, entry = first[k], second[k], entries[k]
        for j in range(values.shape[1]):
            result[u, j] += entry * values[v, j]
        for j in range(values.shape[1] if u != v else 0):
            result[v, j] += entry * values[u, j]
    return result


@dataclass(frozen=True)
class Debiased:
    """The symmetric matrix `left` `right`', with zeros for the shared `pairs`, where it would have `within`."""

    left: np.ndarray
    right: np.ndarray
    pairs: SharedPairs
    within: np.ndarray

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.left @ (self.right.T @ values) - self.pairs.times(self.within, values))

    def outer(self) -> np.ndarray:
        """(units, units), in single precision. Its entries within clusters mean nothing."""
        return np.asarray(np.asarray(self.left, np.float32) @ np.asarray(self.right, np.float32).T)


def debias(pairs: SharedPairs, nuisance: np.ndarray, residuals: np.ndarray, rounds: int = _ROUNDS) -> Debiased:
    """Step 2: repeat A <- A - M (A's entries within clusters) M from A = r r'. `nuisance` is H, and `residuals` r."""
    plain = pairs.entries(residuals, residuals)
    within, correction = _iterate(pairs.first, pairs.second, plain, np.ascontiguousarray(nuisance), rounds)
    left = np.concatenate([residuals, nuisance, correction], axis=1, dtype=residuals.dtype)
    right = np.concatenate([residuals, correction, nuisance], axis=1, dtype=residuals.dtype)
    return Debiased(left, right, pairs, within)


@kernel
def _iterate(
    first: np.ndarray, second: np.ndarray, plain: np.ndarray, nuisance: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """D's entries for the pairs, and E. In turn, E = D H - H (H' D H) / 2 and D = r r' + H E' + E H'."""
    within, correction = plain.copy(), np.zeros(nuisance.shape)
    for _ in range(rounds):
        moved = _times(first, second, within, nuisance)
        inside = np.dot(nuisance, np.dot(nuisance.T, moved))
        step = size = 0.0
        for u in range(len(moved)):
            for j in range(moved.shape[1]):
                new = moved[u, j] - inside[u, j] / 2
                step += (new - correction[u, j]) ** 2
                size += new**2
                correction[u, j] = new
        for k in range(len(first)):
            u, v, total = first[k], second[k], plain[k]
            for j in range(moved.shape[1]):
                total += nuisance[u, j] * correction[v, j] + correction[u, j] * nuisance[v, j]
            within[k] = total
        if step <= _TOLERANCE**2 * size:
            break
    return within, correction


class Sums(NamedTuple):
    """Each unit's part of the total, and the total's standard deviation under the null.

    `flips` has for each cluster column the matrix K, such that changing the clusters' signs s makes the total s' K s.
    """

    by_unit: np.ndarray
    null_sd: float
    flips: list[np.ndarray]


def pair_sums(
    weights: Debiased, model: Adjusted, residuals: np.ndarray, fitting: np.ndarray, variances: np.ndarray
) -> Sums:
    """Steps 4 and 5: sum the `weights` times the products of `residuals`, less the bias from fitting the shift.

    For the pair (u, v) that bias is x[u] z[v] + z[u] x[v], where x and z are the columns of `fitting` (units, 2).
    The errors are taken to have the `variances` V (units,), of which fitting takes P V + V P - P V P, for P = H H'.
    """
    pairs, basis = weights.pairs, model.nuisance
    through = basis @ (basis.T @ (variances[:, None] * basis))  # so that P V P = `through` H'
    if len(pairs.groupings) > 1:
        products = debias(pairs, model.nuisance, residuals, _TWO_WAY_ROUNDS)
        return _two_way_sums(_pair_terms(weights, products, fitting), pairs, model, variances, through)

    cluster, products = pairs.groupings[0], debias(pairs, model.nuisance, residuals)
    inflation = _inflation(np.vecdot(basis, 2 * basis - through / variances[:, None]))
    if _is_quicker_by_units(len(cluster), cluster[-1] + 1, weights.left.shape[1], products.left.shape[1]):
        terms = _pair_terms(weights, products, fitting)
        by_unit = terms.sum(axis=1, dtype=float)
        flips = sum_by(cluster, sum_by(cluster, terms, inflation).T, inflation).astype(float)
    else:  # where clusters have many units, the same sums are quicker cluster by cluster
        by_unit = np.vecdot(products.left, weights @ products.right) - fitting_bias(pairs, fitting)
        left = _cluster_products(cluster, inflation[:, None] * weights.left, products.left)
        right = _cluster_products(cluster, inflation[:, None] * weights.right, products.right)
        by_cluster = sum_by(cluster, fitting, inflation)
        flips = left @ right.T - by_cluster @ by_cluster[:, ::-1].T
        np.fill_diagonal(flips, 0)
    return Sums(by_unit, np.sqrt(2 * _squares(flips)), [flips])


def _is_quicker_by_units(n_units: int, n_clusters: int, a: int, b: int) -> bool:
    """Whether all pairs of units take fewer operations than the clusters' products of `a` columns with `b`."""
    return n_units**2 * (a + b) <= (n_clusters**2 + 8 * n_units) * a * b


def fitting_bias(pairs: SharedPairs, fitting: np.ndarray) -> np.ndarray:
    """(units,): each one's part of the bias that `pair_sums` describes."""
    return np.asarray(np.vecdot(fitting, pairs.sums_apart(fitting[:, ::-1])))


def _pair_terms(weights: Debiased, products: Debiased, fitting: np.ndarray) -> np.ndarray:
    """W (units, units): each pair's part of the total."""
    terms, fitting, pairs = weights.outer(), fitting.astype(np.float32), weights.pairs
    terms *= products.outer()
    terms -= fitting @ fitting[:, ::-1].T.copy()
    terms[pairs.first, pairs.second] = terms[pairs.second, pairs.first] = 0
    return terms


def _cluster_products(cluster: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(clusters, columns of one * columns of the other): one' other, over each cluster's units."""
    one, other, bounds = one.astype(np.float32), other.astype(np.float32), offsets(np.bincount(cluster))
    return np.array([(one[start:stop].T @ other[start:stop]).ravel() for start, stop in itertools.pairwise(bounds)])


def _two_way_sums(
    terms: np.ndarray, pairs: SharedPairs, model: Adjusted, variances: np.ndarray, through: np.ndarray
) -> Sums:
    """The variance is 2 trace(W O W O), where O = Z1 Z1' + Z2 Z2' - Z3 Z3' marks the pairs that may be dependent.

    The Zs have the units' membership of the two columns' clusters and of their intersections, times their inflation.
    """
    fitted = pairs.entries(model.nuisance, model.nuisance) * (variances[pairs.first] + variances[pairs.second])
    overlaps = (fitted - pairs.entries(through, model.nuisance)) * pairs.entries(model.tested, model.tested)
    overlaps[pairs.first != pairs.second] *= 2
    members = []
    for codes in pairs.groupings:  # a cluster's leverage is the share of its variance along Q that fitting takes
        inside = np.bincount(codes[pairs.first], overlaps * (codes[pairs.first] == codes[pairs.second]))
        leverage = inside / np.bincount(codes, variances * (model.tested**2).sum(axis=1)).clip(min=1e-30)
        members.append((codes, _inflation(leverage)[codes]))
    halves = [np.ascontiguousarray(sum_by(codes, terms, inflation).T) for codes, inflation in members]

    def block(i: int, j: int) -> np.ndarray:
        """Zi' W Zj."""
        return sum_by(members[i][0], halves[j], members[i][1])

    flips = [block(0, 0).astype(float), block(1, 1).astype(float)]
    counted_twice = 2 * (_squares(block(2, 0)) + _squares(block(2, 1)) - _squares(block(0, 1))) - _squares(block(2, 2))
    variance = 2 * joint_variance([_squares(flips[0]), _squares(flips[1]), counted_twice])
    return Sums(terms.sum(axis=1, dtype=float), np.sqrt(variance), flips)


def _inflation(leverage: np.ndarray) -> np.ndarray:
    """The factor by which errors are larger than residuals."""
    return np.asarray(1 / np.sqrt((1 - leverage).clip(min=1e-3)))


def _squares(matrix: np.ndarray) -> float:
    return float(np.vdot(matrix, matrix))
