"""Group a word's uses by their vectors alone: principal components, then k-means."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg

MOST_SENSES = 50
_COMPONENTS, _MOST_BY_DEFAULT, _STARTS = 20, 8, 5
_JUDGED_USES = 1500


@dataclass(frozen=True)
class Axes:
    """`directions` (dim, size) are principal axes through `centre`, scaled so that points have mean square length 1."""

    centre: np.ndarray
    directions: np.ndarray

    @property
    def size(self) -> int:
        return int(self.directions.shape[1])

    def points(self, vectors: np.ndarray) -> np.ndarray:
        """(uses, size). A use without context lies at the centre."""
        return np.asarray((vectors - self.centre) @ self.directions * vectors.any(axis=1, keepdims=True))


def learn_axes(vectors: np.ndarray, weights: np.ndarray) -> Axes:
    centre, dim = np.average(vectors, axis=0, weights=weights), vectors.shape[1]
    centred = np.sqrt(weights / weights.sum())[:, None] * (vectors - centre)
    variances, directions = linalg.eigh(centred.T @ centred, subset_by_index=[max(dim - _COMPONENTS, 0), dim - 1])
    return Axes(centre.astype(np.float32), (directions / np.sqrt(max(variances.sum(), 1e-4))).astype(np.float32))


def count_different(points: np.ndarray) -> int:
    return len(np.unique(points.round(3) + 0.0, axis=0))


def learn_centres(
    vectors: np.ndarray, points: np.ndarray, weights: np.ndarray, k: int | None, rng: np.random.Generator
) -> np.ndarray:
    """(groups, size): the groups' centres. Without `k`, of the number whose mean silhouette is highest.

    Silhouettes are taken on the whole `vectors`. The leading components alone make chance groups look distinct.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import pairwise_distances, silhouette_samples

    seed = int(rng.integers(2**31))

    def centres(n_groups: int) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # an empty group is left out later
            model = KMeans(n_groups, n_init=_STARTS, random_state=seed).fit(points, sample_weight=weights)
        return np.asarray(model.cluster_centers_)

    if k is not None:
        return centres(k)
    most = min(_MOST_BY_DEFAULT, count_different(points), len(points) // 2)
    if most < 2:
        return centres(1)
    judged = rng.permutation(len(points))[:_JUDGED_USES]
    distances = pairwise_distances(vectors[judged])

    def silhouette(candidate: np.ndarray) -> float:
        groups = nearest(points[judged], candidate)
        if np.ptp(groups) == 0:
            return -1.0
        return float(np.average(silhouette_samples(distances, groups, metric="precomputed"), weights=weights[judged]))

    return max(map(centres, range(2, most + 1)), key=silhouette)


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(uses,): the number of each point's centre."""
    return np.asarray((points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1))
