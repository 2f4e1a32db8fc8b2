"""Why do the poster's mean-field intervals cover 61% at 100,000 pairs? Change one thing at a time from our set-up."""

import itertools
import warnings
from typing import Any

import numpy as np
from runs import Rows, run_all

import socembed as se
from socembed.studies.poster import score_fit

# What changes in the simulation, and in the fit.
CHANGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "nothing": ({}, {}),
    "truth half as large": ({"scale": 0.5}, {}),
    "truth twice as large": ({"scale": 2}, {}),
    "truth four times as large": ({"scale": 4}, {}),
    "prior SD of 1": ({}, {"prior_sd": 1}),
    "prior SD of 1 over dim": ({}, {"prior_sd": 0.2}),
    "20 dimensions": ({"dim": 20}, {}),
    "300 words": ({"n_words": 300}, {}),
    "fixed vectors": ({}, {"identify": "fix"}),
    "10 epochs": ({}, {"epochs": 10}),
    "3,000 epochs": ({}, {"epochs": 3000}),
    "cosines are counted": ({}, {}),
    "Stan's optimiser": ({}, {}),
}


def cosines(vectors: np.ndarray) -> np.ndarray:
    """(..., pairs of words), from vectors (..., words, dim)."""
    unit = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (unit @ unit.swapaxes(-1, -2))[..., *np.triu_indices(vectors.shape[-2], 1)]


def coverage(change: str, n: int, seed: int) -> Rows:
    warnings.simplefilter("ignore")
    simulation, options = CHANGES[change]
    simulated = se.datasets.simulate_pairs(n, seed=seed, **simulation)
    truth, row = simulated.word_vectors, {"change": change, "n": n}
    if change == "Stan's optimiser":
        return [row | {"coverage": score_fit(simulated, "advi", seed, 500)["coverage"]}]
    if change == "fixed vectors" and n < 20_000:  # the mode is zero, so there is nothing to fix them at
        return []
    res = se.fit_pairs(simulated.pairs, dim=truth.shape[1], method="mfvi", draws=500, progress=False, **options)
    if change == "cosines are counted":
        truth = truth.loc[res.vocab]
        draws = np.stack([res.draws(word).to_numpy() for word in truth.index], axis=1)
        (low, high), wanted = np.quantile(cosines(draws), [0.05, 0.95], axis=0), cosines(truth.to_numpy())
    else:
        table = simulated.truth.merge(res.cooccurrence(0.9))
        low, high, wanted = table["conf_low"], table["conf_high"], table["probability"]
    return [row | {"coverage": 100 * np.mean((low <= wanted) & (wanted <= high))}]


def main() -> None:
    runs = run_all(coverage, itertools.product(CHANGES, [1000, 100_000], range(1, 6)))
    print(runs.pivot_table("coverage", "change", "n", ["mean", "sem"], sort=False).round(1).to_string())


if __name__ == "__main__":
    main()
