"""Plots that check a fit or a test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, MaxNLocator

from socembed.report.plots.canvas import COLOURS, GREY, axes, finish, legend


def calibration_plot(rates: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """Rejection rates against nominal levels. `rates` has the columns `nominal`, `rate` and `std_error`."""
    ax, colour, floor = axes(ax, 5.5, 5), COLOURS[0], rates["nominal"].min() / 5
    low, high = (rates["rate"] + sign * 2 * rates["std_error"] for sign in (-1, 1))
    ax.plot([floor, 1], [floor, 1], color=GREY, linestyle="--", linewidth=1, label="Exactly calibrated")
    ax.fill_between(
        rates["nominal"], low.clip(lower=floor), high, color=colour, alpha=0.2, linewidth=0, label="Two standard errors"
    )
    sns.lineplot(
        rates[rates["rate"] > 0], x="nominal", y="rate", color=colour, marker="o", label="Shuffled labels", ax=ax
    )
    ax.set(xscale="log", yscale="log", xlim=(floor, 1), ylim=(floor, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
    ax.legend(loc="best", frameon=False)
    return finish(ax, title, "Nominal level of the test", "Share of words rejected")


def loss_plot(losses: Sequence[float], step: str, title: str, ax: Axes | None) -> Axes:
    ax = axes(ax, 6, 3.5)
    sns.lineplot(x=np.arange(len(losses)) + 1, y=losses, color=COLOURS[0], marker="o" * (len(losses) < 60), ax=ax)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return finish(ax, title, step.capitalize(), "Loss per observation")


def trace_plot(chains: np.ndarray, title: str, quantity: str, ax: Axes | None) -> Axes:
    ax = axes(ax, 7, 3.2)
    ax.set_prop_cycle(color=COLOURS)
    lines = ax.plot(np.arange(chains.shape[1]) + 1, chains.T, linewidth=0.7, alpha=0.8)
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, lines, [f"Chain {number + 1}" for number in range(len(chains))])
    return finish(ax, title, "Draw", quantity)


def scatter_plot(draws: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """Two columns of draws, on axes of one scale."""
    ax, (x, y) = axes(ax, 4.5, 4.5), draws.columns
    sns.scatterplot(x=draws[x].to_numpy(), y=draws[y].to_numpy(), color=COLOURS[0], s=8, alpha=0.35, linewidth=0, ax=ax)
    ax.set_aspect("equal", adjustable="box" if ax.get_shared_x_axes().get_siblings(ax)[1:] else "datalim")
    ax.locator_params(nbins=5)
    return finish(ax, title, f"Coordinate {x}", f"Coordinate {y}")
