"""Mean-field inference by the optimiser that Stan uses, which stops while its steps are still large.

The rule for the steps is that of Kucukelbir et al. (2017), "Automatic Differentiation Variational Inference". It is
here to explain the poster's Table 1, and is no method of `fit`.
"""

import numpy as np
import pandas as pd
from scipy import special

from socembed.datasets import SimulatedPairs

# With its defaults, CmdStan 2.39 mostly chooses a step size of 1 for these data, and stops after 300 steps.
ADVI_STEPS = {"advi": 300, "advi-long": 10_000}


def advi_intervals(simulated: SimulatedPairs, steps: int, seed: int, draws: int) -> pd.DataFrame:
    """The `mean` and 90% interval of each probability, in the order of `simulated.truth`, after so many `steps`."""
    rng, pairs, (n_words, dim) = np.random.default_rng(seed), simulated.pairs, simulated.word_vectors.shape
    by_pair = pairs.groupby(["word", "context"], observed=False)["y"]
    successes, trials = (by_pair.agg(how).to_numpy().reshape(n_words, n_words) for how in ("sum", "size"))
    mean, log_sd = rng.uniform(-2, 2, (2, n_words, dim)), np.zeros((2, n_words, dim))
    for step in range(1, steps + 1):
        noise = np.exp(log_sd) * rng.standard_normal(mean.shape)
        words, contexts = vectors = mean + noise
        residuals = successes - trials * special.expit(words @ contexts.T)
        of_mean = np.array([residuals @ contexts, residuals.T @ words]) - dim * vectors  # the prior's variance is 1/dim
        gradient = np.array([of_mean, of_mean * noise + 1])
        if step == 1:
            squares = gradient**2
        squares = 0.9 * squares + 0.1 * gradient**2
        mean, log_sd = np.array([mean, log_sd]) + gradient / (1 + np.sqrt(squares)) / np.sqrt(step)
    words, contexts = (mean + np.exp(log_sd) * rng.standard_normal((draws, *mean.shape))).swapaxes(0, 1)
    chances = special.expit(words @ contexts.swapaxes(1, 2)).reshape(draws, -1)
    low, high = np.quantile(chances, [0.05, 0.95], axis=0)
    return simulated.truth[["word", "context"]].assign(mean=chances.mean(axis=0), conf_low=low, conf_high=high)
