"""Gibbs against NUTS and against a plain NumPy sweep, on one core: 100 words, dimension 5, 100,000 pairs."""

import os
import time
import timeit

import numpy as np
from common import report
from polyagamma import random_polyagamma
from threadpoolctl import threadpool_limits

import socembed as se
from socembed.models.bilinear import Parameters, Problem
from socembed.models.gibbs import Sweep
from socembed.models.pairs import aggregate

WORDS, DIM = 100, 5


def plain_sweep(state: Parameters, ones: np.ndarray, trials: np.ndarray, rng: np.random.Generator) -> Parameters:
    """Dense and batched, and like ours with one Polya-Gamma draw per pair."""
    words, contexts, seen, omega = state.words[:, 0], state.contexts, trials > 0, np.zeros_like(trials)
    omega[seen] = random_polyagamma(trials[seen], (words @ contexts.T)[seen], method="devroye", random_state=rng)

    def draw(weights: np.ndarray, kappa: np.ndarray, other: np.ndarray) -> np.ndarray:
        precision = (weights[:, None, :] * other.T) @ other + DIM * np.eye(DIM)
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((WORDS, DIM, 1))
        return np.linalg.solve(precision, (kappa @ other)[:, :, None] + noise)[:, :, 0]

    words = draw(omega, ones - trials / 2, contexts)
    return Parameters(words[:, None], draw(omega.T, (ones - trials / 2).T, words))


def sweep_seconds(simulated: se.datasets.SimulatedPairs) -> tuple[float, float]:
    table, rng = simulated.pairs, np.random.default_rng(0)
    codes = (table[side].cat.codes.to_numpy(int) for side in ("word", "context"))
    pairs = aggregate(*codes, table["y"].to_numpy(float), (WORDS, WORDS))
    sweep = Sweep(Problem(pairs, np.ones((1, 1)), np.array([DIM**-0.5]), DIM**-0.5, DIM), np.empty(0, int))
    state = Parameters(simulated.word_vectors.to_numpy()[:, None], simulated.context_vectors.to_numpy())
    dense = [pairs.matrix(values).toarray() for values in (pairs.successes, pairs.trials)]
    steps = (lambda: sweep(state, rng), lambda: plain_sweep(state, *dense, rng))
    ours, plain = np.median([[timeit.timeit(step, number=50) / 50 for step in steps] for _ in range(7)], axis=0)
    return ours, plain


def effective_rate(simulated: se.datasets.SimulatedPairs, method: str) -> float:
    """The median bulk ESS of co-occurrence probabilities per second of the whole fit, once code is loaded."""
    se.fit_pairs(se.datasets.simulate_pairs(2000, n_words=4, dim=1).pairs, dim=1, method=method, progress=False)
    start = time.perf_counter()
    res = se.fit_pairs(simulated.pairs, dim=DIM, method=method, chains=2, draws=500, warmup=200, progress=False)
    seconds, table = time.perf_counter() - start, res.diagnostics()
    ess = table.loc[table["quantity"] == "co-occurrence", "ess_bulk"].median()
    print(f"{method}: {seconds:.1f} s, median ESS {ess:.0f}, least ESS {table['ess_bulk'].min():.0f}")
    return ess / seconds


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    simulated = se.datasets.simulate_pairs(100_000, n_words=WORDS, dim=DIM, seed=1)
    with threadpool_limits(1):
        gain, (ours, plain) = (
            effective_rate(simulated, "gibbs") / effective_rate(simulated, "hmc"),
            sweep_seconds(simulated),
        )
    print(f"A sweep: {1000 * ours:.2f} ms; in plain NumPy {1000 * plain:.2f} ms")
    report(
        {
            "Gibbs's effective samples per second over NUTS's, at least 5": (gain, gain >= 5),
            "times faster than a plain sweep, at least 3": (plain / ours, plain / ours >= 3),
        }
    )


if __name__ == "__main__":
    main()
