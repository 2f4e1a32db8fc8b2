"""How far training got."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socembed.errors import InputError, counted
from socembed.models.posterior.diagnostics import Diagnostics, loss_diagnostics

_CONSEQUENCE = "Training did not converge, which affects vectors but not the robust test."
TOLERANCE = 0.005
_SETTLED = 0.99


def _last_change(losses: Sequence[float]) -> float:
    """Return the relative change of the loss in the last epoch, or NaN if there was only one."""
    return losses[-1] / losses[-2] - 1 if len(losses) > 1 else math.nan


def scaled_losses(losses: Sequence[float], n_observations: float, learning_rate: float) -> tuple[float, ...]:
    """Return each epoch's loss per observation, or raise InputError if one is not finite."""
    if not np.isfinite(losses).all():
        raise InputError(f"Training diverged with learning_rate={learning_rate}. Lower it.")
    return tuple(float(loss / n_observations) for loss in losses)


def still_falling(losses: Sequence[float]) -> bool:
    """Whether the last epoch lowered the loss by more than the tolerance."""
    return _last_change(losses) < -TOLERANCE


@dataclass(frozen=True)
class Settling:
    """The share of words whose deviations settled: of all, or of a sample."""

    share: float
    is_sample: bool = False

    @property
    def problem(self) -> str:
        remedy = "Fix their scale with deviation_sd=0.1."
        return f"Some words' deviations did not settle. {remedy}" if self.share < _SETTLED else ""

    def __str__(self) -> str:
        return f"{math.floor(1000 * self.share) / 10:g}% of {'sampled ' if self.is_sample else ''}words settled"


@dataclass(frozen=True)
class Convergence:
    """The loss per word pair in each epoch, and how the deviations `settled`."""

    losses: tuple[float, ...]
    settled: Settling | None = None

    @property
    def problem(self) -> str:
        """What kept the fit from converging and what to do about it, or '' if it converged."""
        if len(self.losses) < 2 or still_falling(self.losses):
            return "The loss had not levelled off. Raise epochs=."
        # The loss is a one-draw estimate, so it may rise a little by chance.
        if self.losses[-1] > (1 + 10 * TOLERANCE) * min(self.losses):
            return "The loss rose during training. Lower learning_rate=, or add text."
        return "" if self.settled is None else self.settled.problem

    def diagnostics(self) -> Diagnostics:
        parts = [counted(len(self.losses), "epoch")]
        if len(self.losses) > 1:
            parts.append(f"loss {_last_change(self.losses):+.2%} in the last")
        if self.settled is not None:
            parts.append(str(self.settled))
        problem = f"{_CONSEQUENCE} {self.problem}" if self.problem else ""
        return loss_diagnostics(self.losses, "epoch", ", ".join(parts), problem)


def noisy_loss_diagnostics(losses: Sequence[float]) -> Diagnostics:
    """Return the diagnostics of training in many short epochs.

    It has converged if the last quarter's mean loss is no lower than the previous quarter's, to within its noise.
    """
    _, _, before, last = np.array_split(np.array(losses), 4)
    noise = max(3 * last.std() * (2 / len(last)) ** 0.5, 1e-4 * last[-1]) if len(last) > 1 else None
    level = noise is not None and before.mean() - last.mean() < noise
    problem = "" if level else f"{_CONSEQUENCE} The loss had not levelled off. Raise epochs=."
    return loss_diagnostics(losses, "epoch", counted(len(losses), "epoch"), problem)
