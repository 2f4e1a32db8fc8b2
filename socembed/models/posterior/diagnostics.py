"""Whether a fit converged, in one form for all methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

_COLUMNS = ["quantity", "of", "value", "r_hat", "ess_bulk", "ess_tail"]
_MAX_R_HAT, _MIN_ESS = 1.05, 100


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

    def with_value(self, quantity: str, of: str, value: float) -> "Diagnostics":
        """Return a copy with one more row in the table."""
        row = pd.DataFrame({"quantity": [quantity], "of": of, "value": value})
        return replace(self, table=pd.concat([self.table, row], ignore_index=True))


def loss_diagnostics(losses: Sequence[float], step: str, details: str, problem: str) -> Diagnostics:
    """Return diagnostics with a row for each loss. `step` names what is counted, such as "epoch"."""
    steps = pd.Series([f"{step} {number}" for number in range(1, len(losses) + 1)], dtype=str)
    table = pd.DataFrame({"quantity": "loss", "of": steps, "value": losses}).reindex(columns=_COLUMNS)
    return Diagnostics(table, f"{'NOT converged' if problem else 'converged'} ({details})", problem)


def chain_diagnostics(traces: Mapping[tuple[str, str], np.ndarray], divergences: int = 0) -> Diagnostics:
    """Return diagnostics with a row for each trace (chains, draws).

    They are the rank-normalised split R-hat and the effective sample sizes of Vehtari et al. (2021).
    """
    from arviz_stats.base import array_stats

    values = np.array(list(traces.values()), dtype=float)
    # R-hat needs two chains, so a single one is compared half against half.
    halves = values if values.shape[1] > 1 else values[:, 0, values.shape[2] % 2 :].reshape(len(values), 2, -1)
    with np.errstate(all="ignore"):
        table = pd.DataFrame(list(traces), columns=_COLUMNS[:2]).assign(
            value=values.mean(axis=(1, 2)),
            r_hat=array_stats.rhat(halves),
            ess_bulk=array_stats.ess(values, method="bulk"),
            ess_tail=array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
        )
    r_hat, ess = table["r_hat"].max(skipna=False), table["ess_bulk"].min(skipna=False)
    details = f"largest R-hat {r_hat:.3f}, least ESS {ess:,.0f}, over {len(table)} quantities"
    problem = ""
    if not (r_hat <= _MAX_R_HAT and ess >= _MIN_ESS):
        problem = (
            f"The chains have not mixed ({details}; R-hat should be under {_MAX_R_HAT} and ESS over {_MIN_ESS}), so "
            "intervals from the draws are unreliable. Raise warmup=, draws= or thin=, or lower dim."
        )
    elif divergences:
        problem = f"{divergences:,} transitions diverged, so the draws may be biased. Raise target_accept= toward 1."
    return Diagnostics(table, f"{'NOT converged' if problem else 'converged'} ({details})", problem, values)
