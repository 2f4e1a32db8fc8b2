"""The robust drift test for one word. docs/methods.md derives it.

The statistic is T = sum of A[u, v] (r[u] . r[v]) over pairs of units from different clusters, where r holds
the residuals under the null. A is never stored: outside the clusters' own blocks it is
Q Q' + H E' + E H', with H a basis of the nuisance columns and Q one of the tested columns beyond them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from socembed.design.hypotheses import Hypothesis, orthonormal_basis
from socembed.inference.units import Units
from socembed.runtime.kernels import kernel, offsets

MIN_CLUSTERS = 8
_MIN_INFORMATION = 0.02
_DEBIAS_ROUNDS = 30


@dataclass(frozen=True)
class WordTest:
    """The outcome for one word: numbers, or the reason in `note` why there are none."""

    estimate: float = np.nan
    margin: float = np.nan
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    note: str = ""


def robust_test(units: Units, corpus_means: np.ndarray, hypothesis: Hypothesis) -> WordTest:
    """Test whether a word's contexts depend on the tested columns, beyond following the corpus."""
    for description, cells in hypothesis.required.items():
        if not cells[units.cell].any():
            return WordTest(note=f"absent from {description}")
    if units.n_clusters < MIN_CLUSTERS:
        return WordTest(note=f"too few clusters ({units.n_clusters}; the test needs {MIN_CLUSTERS})")

    scale = np.sqrt(units.weight)[:, None]
    nuisance = orthonormal_basis(scale * hypothesis.nuisance[units.cell])

    def residuals(columns: np.ndarray) -> np.ndarray:
        return scale * columns - nuisance @ (nuisance.T @ (scale * columns))

    effect = residuals(hypothesis.tested[units.cell])
    tested = orthonormal_basis(effect, float(np.linalg.norm(scale) * np.abs(hypothesis.tested).max()))
    if tested.shape[1] == 0:
        return WordTest(note="confounded: where this word occurs, the term does not vary given the others")

    r = _without_corpus_shift(residuals(units.y), residuals(corpus_means[units.cell]), tested)
    # Residuals are smaller than errors, the more so at units with high leverage.
    inflated = r / np.sqrt(np.maximum(1 - (nuisance**2).sum(axis=1), 1e-3))[:, None]
    starts, (nuisance, tested, r, inflated, effect) = _compress(
        offsets(np.bincount(units.cluster)), nuisance, tested, r, inflated, effect
    )
    weights = _PairWeights.debiased(starts, nuisance, tested)
    unit_effect = weights.by_clusters(effect)
    if weights.by_clusters(tested).sum() < _MIN_INFORMATION * tested.shape[1] or unit_effect.sum() <= 0:
        return WordTest(note="confounded: where this word occurs, the term cannot be told from the clusters")

    observed, flips = weights.by_clusters(r), weights.by_clusters(inflated)
    variance = 2 * float((flips**2).sum())
    if not variance > 1e-40:
        return WordTest(note="its contexts are the same in every cluster")
    statistic = observed.sum() / np.sqrt(variance)
    estimate, margin = _jackknife(observed, unit_effect)
    p_value = tail_probability(statistic, flips / np.sqrt(variance))
    return WordTest(estimate, margin, statistic, float(tested.shape[1]), p_value)


def tail_probability(statistic: float, products: np.ndarray) -> float:
    """P(s' K s >= statistic) under random signs s, for K = `products` scaled to give variance 1."""
    skewness = 8 * float(((products @ products) * products).sum())
    if skewness <= 1e-4:
        return float(special.ndtr(-statistic))
    df = 8 / skewness**2
    return float(special.chdtrc(df, max(0.0, df + statistic * np.sqrt(2 * df))))


def _without_corpus_shift(y: np.ndarray, shift: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Remove the multiple of the corpus-wide shift that best explains the word's own."""
    word, corpus = tested.T @ y, tested.T @ shift
    size = float((corpus**2).sum())
    return y - float((word * corpus).sum()) / size * shift if size > 1e-20 else y


def _jackknife(observed: np.ndarray, unit_effect: np.ndarray) -> tuple[float, float]:
    """The ratio of the two totals, and the half-width of its 95% interval, leaving out each cluster."""
    estimate, n = observed.sum() / unit_effect.sum(), len(observed)
    rest = unit_effect.sum() - 2 * unit_effect.sum(axis=1)
    if (rest <= 1e-6 * unit_effect.sum()).any():  # one cluster carries the whole contrast
        return estimate, np.inf
    left_out = (observed.sum() - 2 * observed.sum(axis=1)) / rest
    return estimate, float(special.stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * left_out.var()))


def _compress(
    starts: np.ndarray, nuisance: np.ndarray, tested: np.ndarray, *others: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Rotate each cluster's units down to one per design column, which changes no sum that we take.

    With a continuous covariate, a cluster can have thousands of units.
    """
    arrays, design = [nuisance, tested, *others], np.hstack([nuisance, tested])
    if np.diff(starts).mean() <= design.shape[1]:
        return starts, arrays
    stacked = np.hstack(arrays)
    pieces = [
        np.linalg.qr(design[start:stop])[0].T @ stacked[start:stop]
        for start, stop in zip(starts[:-1], starts[1:], strict=True)
    ]
    widths = offsets(np.array([array.shape[1] for array in arrays]))
    return offsets(np.array([len(piece) for piece in pieces])), np.hsplit(np.vstack(pieces), widths[1:-1])


@dataclass(frozen=True)
class _PairWeights:
    """A = left right', for units in different clusters. Cluster `g` has the units from `starts[g]` on."""

    starts: np.ndarray
    left: np.ndarray
    right: np.ndarray

    @classmethod
    def debiased(cls, starts: np.ndarray, nuisance: np.ndarray, tested: np.ndarray) -> "_PairWeights":
        nuisance, tested = np.ascontiguousarray(nuisance), np.ascontiguousarray(tested)
        correction = np.zeros_like(nuisance)
        for _ in range(_DEBIAS_ROUNDS):
            moved = _own_blocks_times_nuisance(starts, nuisance, tested, correction)
            previous, correction = correction, moved - nuisance @ (nuisance.T @ moved) / 2
            if np.abs(correction - previous).max() < 1e-6 * np.abs(correction).max():
                break
        return cls(
            starts, np.hstack([tested, nuisance, correction]), np.hstack([tested, correction, nuisance])
        )

    def by_clusters(self, values: np.ndarray) -> np.ndarray:
        """K[g, h]: the sum of A[u, v] (values[u] . values[v]) over u in cluster g and v in another, h."""
        n_units, n_clusters = len(values), len(self.starts) - 1
        if n_units <= 6 * n_clusters:
            products = (self.left @ self.right.T) * (values @ values.T)
            if n_units > n_clusters:
                products = np.add.reduceat(np.add.reduceat(products, self.starts[:-1]).T, self.starts[:-1])
        else:  # the same sums, in another order that avoids a matrix of all pairs of units
            ranges = [slice(*ends) for ends in zip(self.starts[:-1], self.starts[1:], strict=True)]
            left, right = (
                np.array([(side[rows].T @ values[rows]).ravel() for rows in ranges])
                for side in (self.left, self.right)
            )
            products = left @ right.T
        np.fill_diagonal(products, 0)
        return products


@kernel
def _own_blocks_times_nuisance(
    starts: np.ndarray, nuisance: np.ndarray, tested: np.ndarray, correction: np.ndarray
) -> np.ndarray:
    """D H, where D has the clusters' own blocks of Q Q' + H E' + E H' and is zero elsewhere."""
    result = np.zeros_like(nuisance)
    for cluster in range(len(starts) - 1):
        for u in range(starts[cluster], starts[cluster + 1]):
            for v in range(starts[cluster], starts[cluster + 1]):
                block = 0.0
                for j in range(tested.shape[1]):
                    block += tested[u, j] * tested[v, j]
                for j in range(nuisance.shape[1]):
                    block += nuisance[u, j] * correction[v, j] + correction[u, j] * nuisance[v, j]
                for j in range(nuisance.shape[1]):
                    result[u, j] += block * nuisance[v, j]
    return result
