"""Whether a fit converged: by its loss in each epoch, or by the R-hat and effective sample size of its chains."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

from socembed.errors import InputError, Note, counted

_COLUMNS = ["quantity", "of", "value", "r_hat", "ess_bulk", "ess_tail"]
_MAX_R_HAT, _MIN_ESS = 1.05, 100
_LOSS_TOLERANCE = 0.005
_NOT_CONVERGED = "Training did not converge, which affects vectors but not the robust test."
_STILL_FALLING = f"{_NOT_CONVERGED} The loss had not levelled off. Raise epochs=."
_UNSETTLED = "Some words' deviations did not settle. Fix their scale with deviation_sd=0.1."
_LEAST_SETTLED = 0.99


@dataclass(frozen=True)
class Diagnostics:
    """A fit's convergence: a `table` of monitored quantities, and a short `description`.

    `problem` says what is wrong and what to do, or is empty. For chains, `traces` (quantities, chains, draws) holds
    the quantities' draws.
    """

    table: pd.DataFrame
    description: str
    problem: str = ""
    traces: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0)))

    @property
    def losses(self) -> list[float]:
        return list(self.table.loc[self.table["quantity"] == "loss", "value"])


def _verdict(details: str, problem: str) -> tuple[str, Note]:
    """Return the `description` and the `problem` of `Diagnostics`."""
    description = f"{'NOT converged' if problem else 'converged'} ({details})"
    return description, Note(problem, "convergence", quotes_user=False)


def loss_diagnostics(losses: Sequence[float], step: str, details: str, problem: str) -> Diagnostics:
    """Return diagnostics with a row for each loss. `step` names what is counted, such as "epoch"."""
    steps = pd.Series([f"{step} {number}" for number in range(1, len(losses) + 1)], dtype=str)
    table = pd.DataFrame({"quantity": "loss", "of": steps, "value": losses}).reindex(columns=_COLUMNS)
    return Diagnostics(table, *_verdict(details, problem))


def scaled_losses(losses: Sequence[float], n_observations: float, learning_rate: float) -> list[float]:
    """Return each epoch's loss per observation, or raise InputError if one is not finite."""
    if not np.isfinite(losses).all():
        raise InputError(f"Training diverged with learning_rate={learning_rate}. Lower it.")
    return [float(loss / n_observations) for loss in losses]


def still_falling(losses: Sequence[float]) -> bool:
    """Return whether the last epoch lowered the loss by more than the tolerance."""
    return len(losses) > 1 and losses[-1] < (1 - _LOSS_TOLERANCE) * losses[-2]


def epoch_diagnostics(losses: Sequence[float], settled: float | None = None) -> Diagnostics:
    """Return the diagnostics of training in a few long epochs.

    `settled` is the share of words whose deviations settled.
    """
    details = counted(len(losses), "epoch")
    if len(losses) > 1:
        details += f", loss {losses[-1] / losses[-2] - 1:+.2%} in the last"
    if settled is not None:
        details += f", {math.floor(1000 * settled) / 10:g}% of words settled"

    problem = ""
    if len(losses) < 2 or still_falling(losses):
        problem = _STILL_FALLING
    elif losses[-1] > (1 + 10 * _LOSS_TOLERANCE) * min(losses):  # a one-draw estimate may rise a little by chance
        problem = f"{_NOT_CONVERGED} The loss rose during training. Lower learning_rate=, or add text."
    elif settled is not None and settled < _LEAST_SETTLED:
        problem = f"{_NOT_CONVERGED} {_UNSETTLED}"
    return loss_diagnostics(losses, "epoch", details, problem)


def noisy_loss_diagnostics(losses: Sequence[float]) -> Diagnostics:
    """Return the diagnostics of training in many short epochs.

    It has converged if the last quarter's mean loss is no lower than the previous quarter's, to within its noise.
    """
    _, _, before, last = np.array_split(np.array(losses), 4)
    noise = max(3 * last.std() * (2 / len(last)) ** 0.5, 1e-4 * last[-1]) if len(last) > 1 else None
    is_level = noise is not None and before.mean() - last.mean() < noise
    return loss_diagnostics(losses, "epoch", counted(len(losses), "epoch"), "" if is_level else _STILL_FALLING)


def chain_diagnostics(traces: Mapping[tuple[str, str], np.ndarray], divergences: int = 0) -> Diagnostics:
    """Return diagnostics with a row for each trace (chains, draws). A key names a quantity, and what it is of."""
    values = np.array(list(traces.values()), dtype=float)
    rows = [(*key, trace.mean(), r_hat(trace), *sample_sizes(trace)) for key, trace in zip(traces, values, strict=True)]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    worst_r_hat = table["r_hat"].max(skipna=False)
    least_ess = table["ess_bulk"].min(skipna=False)
    details = f"largest R-hat {worst_r_hat:.3f}, least ESS {least_ess:,.0f}, over {len(table)} quantities"
    problem = ""
    if not (worst_r_hat <= _MAX_R_HAT and least_ess >= _MIN_ESS):
        problem = (
            f"The chains have not mixed ({details}; R-hat should be under {_MAX_R_HAT} and ESS over {_MIN_ESS}), so "
            "intervals from the draws are unreliable. Raise warmup=, draws= or thin=, or lower dim."
        )
    elif divergences:
        problem = f"{divergences:,} transitions diverged, so the draws may be biased. Raise target_accept= toward 1."
    return Diagnostics(table, *_verdict(details, problem), values)


@np.errstate(all="ignore")
def r_hat(chains: np.ndarray) -> float:
    """Return the rank-normalised split R-hat of `chains` (chains, draws), as in Vehtari et al. (2021).

    It is the larger of those of the draws and of their distances from the median. It needs two chains, so a single one
    is taken as two halves.
    """
    halves = _halves(chains if len(chains) > 1 else _halves(chains[:, chains.shape[1] % 2 :]))
    if halves.shape[1] < 2:
        return math.nan
    ratios = []
    for draws in (halves, np.abs(halves - np.median(halves))):
        within, total = _variances(_normal_scores(draws))
        ratios.append(total / within)
    return math.sqrt(max(ratios))


def sample_sizes(chains: np.ndarray) -> tuple[float, float]:
    """Return the bulk and tail effective sample sizes of `chains` (chains, draws), as in Vehtari et al. (2021)."""
    if chains.shape[1] < 4:
        return math.nan, math.nan
    bulk = _sample_size(_normal_scores(_halves(chains)))
    tails = [_sample_size(_halves(chains <= quantile)) for quantile in np.quantile(chains, [0.05, 0.95])]
    return bulk, min(tails)


def _sample_size(chains: np.ndarray) -> float:
    """Return the number of draws over their autocorrelation time, by Geyer's initial monotone sequence."""
    if chains.min() == chains.max():
        return chains.size
    n = chains.shape[1]
    spectrum = np.abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n)) ** 2
    autocovariance = np.fft.irfft(spectrum).mean(axis=0)[:n] / n
    within, total = _variances(chains)
    correlation = 1 - (within - autocovariance) / total
    correlation[0] = 1

    # The sums of neighbouring lags are positive and fall, so they count only up to the first that is not positive.
    sums = correlation[: 2 * max((n - 1) // 2, 1)].reshape(-1, 2).sum(axis=1)
    stop = np.argmax(sums <= 0) if (sums <= 0).any() else len(sums) - 1
    next_lag = max(correlation[2 * stop], 0) if sums[stop] < 0 else correlation[2 * stop]
    time = 2 * np.minimum.accumulate(sums[:stop]).sum() - 1 + next_lag
    return float(chains.size / max(time, 1 / np.log10(chains.size)))


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """Return the mean variance within a chain, and the estimate of the posterior's that adds the one between them."""
    between = chains.mean(axis=1).var(ddof=1)
    return chains.var(axis=1, ddof=1).mean(), chains.var(axis=1).mean() + between


def _halves(chains: np.ndarray) -> np.ndarray:
    """Return each chain's first and last half as chains, (2 * chains, draws // 2)."""
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, chains.shape[1] - half :]])


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of the draws' ranks over all chains, in the same shape."""
    ranks = stats.rankdata(chains).reshape(chains.shape)
    return np.asarray(special.ndtri((ranks - 3 / 8) / (chains.size + 1 / 4)))
