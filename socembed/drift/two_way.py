"""Steps 4 and 5 of the robust test with two cluster columns. docs/methods.md derives them."""

import numpy as np
from scipy import sparse

from socembed.drift.products import CrossProducts, Sums


def two_way_sums(weights: CrossProducts, products: CrossProducts, bias: tuple[np.ndarray, np.ndarray]) -> Sums:
    """The total over pairs of units that share neither cluster, and its variance by inclusion and exclusion.

    The fitting bias of a pair (u, v) is x[u] y[v] + y[u] x[v], for `bias` = (x, y).
    """
    sharing = weights.sharing
    terms = _dense(*weights.factors())
    terms *= _dense(*products.factors())
    terms -= _dense(np.column_stack(bias), np.column_stack(bias[::-1]))
    for codes in sharing.ways.astype(np.int16):
        terms *= codes[:, None] != codes

    members = [_inflated_members(codes, weights) for _, codes in sharing.signed]
    halves = [(member @ terms).T for member in members]
    variance, one_way = 0.0, []
    for i, (sign, _) in enumerate(sharing.signed):
        for j, (other_sign, _) in enumerate(sharing.signed[: i + 1]):
            block = members[i] @ halves[j]
            variance += (2 if i == j else 4) * sign * other_sign * float(np.vdot(block, block))
            if i == j and sign > 0:
                one_way.append(block.astype(float))
    floor = max(2 * (flips**2).sum() for flips in one_way)
    by_unit = terms.sum(axis=1).astype(float)
    return Sums(sharing.sums(by_unit), np.sqrt(max(variance, floor)), one_way)


def _dense(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(units, units). Single precision halves the time of the test."""
    return left.astype(np.float32) @ right.astype(np.float32).T


def _inflated_members(codes: np.ndarray, weights: CrossProducts) -> sparse.csr_array:
    """(clusters, units): each cluster's `inflation` at its units, by its leverage along the tested columns."""
    tested, nuisance, n = weights.residuals, weights.nuisance, len(codes)
    members = sparse.csr_array((np.ones(n), (codes, np.arange(n))))
    overlap = members @ (nuisance[:, :, None] * tested[:, None, :]).reshape(n, -1)
    leverage = (overlap**2).sum(axis=1) / (members @ (tested**2).sum(axis=1)).clip(min=1e-30)
    inflation = np.maximum(1 - leverage, 1e-3) ** -0.5
    return sparse.csr_array((inflation[codes].astype(np.float32), (codes, np.arange(n))))
