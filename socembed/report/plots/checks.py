"""Plots that check a fit or a test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, MaxNLocator

from socembed.errors import InputError, check_choice
from socembed.report.plots.canvas import COLOURS, GREY, axes, finish, legend


def calibration_plot(rates: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """A plot of rejection rates against nominal levels, from the columns `nominal`, `rate` and `std_error`."""
    ax, colour = axes(ax, 5.5, 5), COLOURS[0]
    floor = rates["nominal"].min() / 5
    low = (rates["rate"] - 2 * rates["std_error"]).clip(lower=floor)
    high = rates["rate"] + 2 * rates["std_error"]
    ax.plot([floor, 1], [floor, 1], color=GREY, linestyle="--", linewidth=1, label="Exactly calibrated")
    ax.fill_between(rates["nominal"], low, high, color=colour, alpha=0.2, linewidth=0, label="Two standard errors")
    positive = rates[rates["rate"] > 0]
    sns.lineplot(positive, x="nominal", y="rate", color=colour, marker="o", label="Shuffled labels", ax=ax)
    ax.set(xscale="log", yscale="log", xlim=(floor, 1), ylim=(floor, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
    ax.legend(loc="best", frameon=False)
    return finish(ax, title, "Nominal level of the test", "Share of words rejected")


def loss_plot(diagnostics: pd.DataFrame, method: str, convergence: str, ax: Axes | None) -> Axes:
    """A plot of the losses in `diagnostics`, in the order of training."""
    losses = diagnostics.loc[diagnostics["quantity"] == "loss", "value"].to_numpy()
    if len(losses) == 0:
        raise InputError(f"method={method!r} descends no loss. {_what_to_plot(diagnostics)}")
    ax = axes(ax, 6, 3.5)
    marker = "o" if len(losses) < 60 else ""
    sns.lineplot(x=np.arange(len(losses)) + 1, y=losses, color=COLOURS[0], marker=marker, ax=ax)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return finish(ax, f"{method}: {convergence}", diagnostics["of"][0].split()[0].capitalize(), "Loss per observation")


def trace_plot(diagnostics: pd.DataFrame, traces: np.ndarray, quantity: str, method: str, ax: Axes | None) -> Axes:
    """A plot of the chains of that row of `quantity` with the worst R-hat. `traces` is (rows, chains, draws)."""
    if len(traces) == 0:
        raise InputError(f"method={method!r} runs no chains. {_what_to_plot(diagnostics)}")
    table = diagnostics[: len(traces)]
    check_choice("quantity", quantity, table["quantity"].unique().tolist())
    row = table[table["quantity"] == quantity].sort_values("r_hat", na_position="first").iloc[-1]
    title = f"{row['of']}: R-hat {row['r_hat']:.3f}, effective sample size {row['ess_bulk']:,.0f}"
    ax, chains = axes(ax, 7, 3.2), traces[row.name]
    ax.set_prop_cycle(color=COLOURS)
    lines = ax.plot(np.arange(chains.shape[1]) + 1, chains.T, linewidth=0.7, alpha=0.8)
    ax.ticklabel_format(axis="y", useOffset=False)
    finish(ax, title, "Draw", quantity.capitalize())
    legend(ax, lines, [f"Chain {number + 1}" for number in range(len(chains))])
    return ax


def _what_to_plot(diagnostics: pd.DataFrame) -> str:
    if (diagnostics["quantity"] == "loss").any():
        return "Use plot_loss(), or method='gibbs'."
    if (diagnostics["quantity"] == "log likelihood").any():
        return "For its chains, use plot_trace()."
    return "It is solved in one step, so there is nothing to plot."


def scatter_plot(draws: pd.DataFrame, dims: Sequence[int], title: str, ax: Axes | None) -> Axes:
    """A plot of the two columns `dims` of `draws` (draws, dim), on axes of one scale."""
    if not isinstance(dims, Sequence) or len(dims) != 2 or len(set(dims) & set(draws.columns)) != 2:
        raise InputError(f"dims={dims!r} must be two different coordinates, from 0 to {draws.shape[1] - 1}.")
    x, y = dims
    ax = axes(ax, 4.5, 4.5)
    sns.scatterplot(x=draws[x].to_numpy(), y=draws[y].to_numpy(), color=COLOURS[0], s=8, alpha=0.35, linewidth=0, ax=ax)
    ax.set_aspect("equal", adjustable="box" if ax.get_shared_x_axes().get_siblings(ax)[1:] else "datalim")
    ax.locator_params(nbins=5)
    return finish(ax, title, f"Coordinate {x}", f"Coordinate {y}")
