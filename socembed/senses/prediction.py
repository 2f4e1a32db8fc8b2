"""Predict every use's label from the coded ones. No use's own label goes into its prediction."""

import numpy as np
from scipy import optimize, special

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_SLOPE_SD = 10.0  # of a prior that keeps the probabilities finite where the coded uses are perfectly separated


def predict_labels(points: np.ndarray, coded: np.ndarray, labels: np.ndarray, n_labels: int) -> np.ndarray:
    """(uses, labels): probabilities, from `points` (uses, dim) and the `labels` of those at the positions `coded`.

    Ridge regression gives scores, for a coded use from all the others. Their errors choose the penalty, and how far
    to trust the scores: where they tell nothing, every use gets the sample's shares.
    """
    truth = np.eye(n_labels)[labels]
    prior = truth.mean(axis=0)
    if n_labels == 1 or len(coded) < 3:
        return np.tile(prior.astype(np.float32), (len(points), 1))
    centre = points[coded].mean(axis=0)
    fits = [_ridge(points[coded] - centre, truth - prior, penalty) for penalty in _PENALTIES]
    coefficients, left_out = min(fits, key=lambda fit: ((fit[1] + prior - truth) ** 2).sum())

    def logits(slopes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.asarray(slopes[0] * np.log(prior) + slopes[1] * scores)

    def loss(slopes: np.ndarray) -> float:
        penalty = (slopes[0] - 1) ** 2 / 2 + (slopes[1] / _SLOPE_SD) ** 2 / 2
        return float(penalty - (truth * special.log_softmax(logits(slopes, left_out), axis=1)).sum())

    slopes = optimize.minimize(loss, [1.0, 1.0], bounds=[(0, None), (0, None)]).x
    scores = points @ coefficients.astype(np.float32) - centre @ coefficients
    scores[coded] = left_out
    return np.asarray(special.softmax(logits(slopes, scores), axis=1), np.float32)


def _ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """For centred `x` and `y`: the coefficients, and each row's prediction by a fit without that row."""
    solver = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T)
    coefficients, leverage = solver @ y, 1 / len(x) + (x * solver.T).sum(axis=1)
    return coefficients, y - (y - x @ coefficients) / (1 - leverage)[:, None]
