"""The shares of a word's senses."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from socembed.errors import InputError
from socembed.report.plots.canvas import COLOURS
from socembed.report.plots.estimates import level_plot


def share_plot(table: pd.DataFrame, names: dict[str, str], title: str, ax: Axes | None) -> Axes:
    """`table` has the levels in its first column, and `names` what the legend calls each sense."""
    if len(names) > len(COLOURS):
        raise InputError(f"One plot can tell {len(COLOURS)} senses apart, not {len(names)}. Merge some with rename().")
    levels = table.iloc[:, 0]
    if levels.isna().any():
        levels = levels.astype(object).where(levels.notna(), "(missing)").map(str)
    labels = (title, table.columns[0], "Share of uses, with 95% interval")
    ax = level_plot(table.assign(level=levels, series=table["sense"].map(names)), labels, ax)
    ax.set_ylim(-0.02, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
