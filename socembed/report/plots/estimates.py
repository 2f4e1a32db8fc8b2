"""Words, one under the other, each with an estimate and its interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from socembed.errors import InputError
from socembed.report.plots import canvas
from socembed.report.plots.canvas import COLOURS, GREY, MARKERS, finish, interval_text, legend, plain, shrink


def drift_plot(family: pd.DataFrame, table: pd.DataFrame, where: str, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of the rows in `table` of one term's drift table."""
    if table.empty:
        raise InputError("No word of those kinds could be tested. Pass kinds=None, or see the `note` of drift().")
    measure = "Euclidean distance" if "l2" in table else "Drift (1 is as far as another word)"
    if table["change"].notna().any():
        table = table.assign(estimate=table["change"], conf_low=table["change_low"], conf_high=table["change_high"])
        measure = "Change (1 is contexts with nothing in common)"
    return _significance_plot(family, table, f"Drift by {family['term'][0]}{where}", measure, conf_level, ax)


def _significance_plot(
    family: pd.DataFrame, table: pd.DataFrame, title: str, measure: str, conf_level: float, ax: Axes | None
) -> Axes:
    """The `table`'s words top down, filled where significant. An infinite interval runs to the edge."""
    n_tested = family["p_value"].count()
    title += (
        f": {family['significant'].sum():,} of {n_tested:,} significant" if n_tested else ": no test, estimates only"
    )
    measure += interval_text(conf_level) if table["conf_low"].notna().any() else ""
    ax, places = canvas.axes(ax, height=1.9 + 0.2 * len(table)), np.arange(len(table))
    values = np.append(table[["estimate", "conf_low", "conf_high"]], 0)
    finite = values[np.isfinite(values)]
    low, high = finite.min(), finite.max()
    edges = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    handles = []
    for significant, colour in ((True, COLOURS[0]), (False, GREY)):
        rows = (table["significant"] == significant).to_numpy()
        bounds = table.loc[rows, ["conf_low", "conf_high"]].clip(*edges)
        ax.hlines(places[rows], bounds["conf_low"], bounds["conf_high"], color=colour, linewidth=1.2)
        face = colour if significant else "white"
        handles += ax.plot(table.loc[rows, "estimate"], places[rows], "o", color=colour, markerfacecolor=face)
    words = table["word"].map(plain)
    ax.set_yticks(places, words.mask(table["estimate"].isna(), words + " (untestable)"))
    ax.set(xlim=edges, ylim=(len(table) - 0.4, -0.6))
    finish(ax, title, measure, "Word")
    if n_tested:
        legend(ax, handles, ["Significant", "Not significant"])
    shrink(ax, ax.get_yticklabels(), 1, len(table))
    return ax


def keyword_plot(family: pd.DataFrame, table: pd.DataFrame, k: int, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of `k` of the rows in `table` of one term's keywords. Of several levels, a label names its two."""
    if table["estimate"].isna().all():
        raise InputError(f"No word of those kinds has a ratio ({family['note'].mode().iloc[0] or 'pass kinds=None'}).")
    table = table[table["estimate"].notna()]
    is_pair = pd.concat([table["where"], table["against"]]).nunique() == 2
    if is_pair:
        turns = table.groupby("where", sort=False).cumcount()
        table = table.iloc[np.lexsort([turns, ~table["significant"]])].head(k)
        second = table["where"].where(table["estimate"] >= 0, table["against"]).iloc[0]
        first = table["against"].where(table["estimate"] >= 0, table["where"]).iloc[0]
        measure = f"log2 ratio of rates, {second} to {first}"
    else:
        table, measure = table.head(k), "log2 ratio of the highest rate to the lowest"
        table = table.assign(word=[f"{row.word} ({row.where} / {row.against})" for row in table.itertuples()])
    table = table.sort_values("estimate", ascending=False)
    return _significance_plot(family, table, f"Keywords by {family['term'][0]}", measure, conf_level, ax)


def neighbor_contrast_plot(table: pd.DataFrame, title: str, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of the words that are nearer in each of two groups, with their intervals."""
    table = table.sort_values("estimate", ignore_index=True)
    ax, handles, sides = canvas.axes(ax, height=1.9 + 0.2 * len(table)), [], table["nearer_in"].unique()
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    for side, number in zip(sides, canvas.style_numbers(ax, list(sides)), strict=True):
        rows = table[table["nearer_in"] == side]
        ax.hlines(rows.index, rows["conf_low"], rows["conf_high"], color=COLOURS[number], linewidth=1.2)
        handles += ax.plot(rows["estimate"], rows.index, MARKERS[number], color=COLOURS[number])
    ax.set_yticks(table.index, table["word"].map(plain))
    finish(ax, title, f"Difference in cosine, with joint {100 * conf_level:g}% intervals", "Word")
    legend(ax, handles, [f"Nearer in {side}" for side in sides])
    shrink(ax, ax.get_yticklabels(), 1, len(table))
    return ax
