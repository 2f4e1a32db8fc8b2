"""Plots. seaborn takes seconds to import, so that waits until one is drawn."""

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def calibration_plot(rates: pd.DataFrame, title: str, ax: "Axes | None") -> "Axes":
    """Rejection rates against nominal levels. `rates` has the columns `nominal`, `rate` and `std_error`."""
    import matplotlib.pyplot as plt
    import seaborn as sns
    from matplotlib.ticker import FormatStrFormatter

    if ax is None:
        ax = plt.subplots(figsize=(5.5, 5), layout="constrained")[1]
    colour, floor = sns.color_palette("colorblind")[0], rates["nominal"].min() / 5
    low, high = (rates["rate"] + sign * 2 * rates["std_error"] for sign in (-1, 1))
    ax.plot([floor, 1], [floor, 1], color="0.4", linestyle="--", linewidth=1, label="Exactly calibrated")
    ax.fill_between(
        rates["nominal"], low.clip(lower=floor), high, color=colour, alpha=0.2, linewidth=0, label="Two standard errors"
    )
    sns.lineplot(
        rates[rates["rate"] > 0], x="nominal", y="rate", color=colour, marker="o", label="Shuffled labels", ax=ax
    )
    ax.set(xscale="log", yscale="log", xlim=(floor, 1), ylim=(floor, 1))
    ax.set(xlabel="Nominal level of the test", ylabel="Share of words rejected")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
    ax.set_title(title, parse_math=False, wrap=True)
    ax.legend(loc="lower right", frameon=False)
    sns.despine(ax=ax)
    return ax
