"""Estimates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from socembed.errors import InputError, as_list, listing
from socembed.report.plots.canvas import (
    COLOURS,
    GREY,
    LINES,
    MARKERS,
    METRICS,
    axes,
    finish,
    interpolated,
    legend,
    plain,
    shrink,
    style_numbers,
)


def drift_plot(family: pd.DataFrame, table: pd.DataFrame, between: Any, where: str, ax: Axes | None) -> Axes:
    """A plot of the rows in `table` of one term's drift table, top down. An infinite interval runs to the edge."""
    if table.empty:
        raise InputError("No word of those kinds could be tested. Pass kinds=None, or see the `note` of drift().")
    contrast = "" if between is None else ", {} against {}".format(*between)
    n_tested = family["p_value"].count()
    found = f"{family['significant'].sum():,} of {n_tested:,} significant" if n_tested else "no test, estimates only"
    title = f"Drift by {family['term'][0]}{contrast}{where}: {found}"
    measure = "Euclidean distance" if "l2" in table else "Drift, with 95% interval (1 is as far as another word)"
    if table["change"].notna().any():
        table = table.assign(estimate=table["change"], conf_low=table["change_low"], conf_high=table["change_high"])
        measure = "Change, with 95% interval (1 is contexts with nothing in common)"
    ax, places = axes(ax, height=1.9 + 0.2 * len(table)), np.arange(len(table))
    values = np.append(table[["estimate", "conf_low", "conf_high"]], 0)
    finite = values[np.isfinite(values)]
    low, high = finite.min(), finite.max()
    edges = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    handles = []
    for significant, colour in ((True, COLOURS[0]), (False, GREY)):
        own = (table["significant"] == significant).to_numpy()
        bounds = table.loc[own, ["conf_low", "conf_high"]].clip(*edges)
        ax.hlines(places[own], bounds["conf_low"], bounds["conf_high"], color=colour, linewidth=1.2)
        face = colour if significant else "white"
        handles += ax.plot(table.loc[own, "estimate"], places[own], "o", color=colour, markerfacecolor=face)
    words = table["word"].map(plain)
    ax.set_yticks(places, words.mask(table["estimate"].isna(), words + " (untestable)"))
    ax.set(xlim=edges, ylim=(len(table) - 0.4, -0.6))
    finish(ax, title, measure if n_tested else measure.replace(", with 95% interval", ""), "Word")
    if n_tested:
        legend(ax, handles, ["Significant", "Not significant"])
    shrink(ax, ax.get_yticklabels(), 1, len(table))
    return ax


def similarity_plot(tables: dict[Any, pd.DataFrame], title: str, metric: str, ranks: bool, ax: Axes | None) -> Axes:
    """A plot of similarities or ranks by level. `tables` has one per word, with the levels in its first column."""
    table = pd.concat(one.assign(level=one.iloc[:, 0], series=word) for word, one in tables.items())
    if table["estimate"].isna().all():
        raise InputError(f"At no level are both words used ({table['note'].iloc[0]}). Choose another by= or at=.")
    title = interpolated(title, next(iter(tables.values())).attrs["trends"])
    measure = METRICS[metric][0].upper() + METRICS[metric][1:]
    if ranks:
        table, measure = table.drop(columns="conf_low").assign(estimate=table["rank"]), f"Rank by {METRICS[metric]}"
    elif table["conf_low"].notna().any():
        measure += ", with 95% interval"
    return level_plot(table, (title, table.columns[0], measure), ax, ranks)


def projection_plot(table: pd.DataFrame, axis: Any, ax: Axes | None) -> Axes:
    """A plot of words' positions on an axis, by level. The table's first columns have the words and the levels."""
    low, high = (listing(as_list(pole), 3) for pole in axis)
    labels = (f"From {low} (-1) to {high} (+1)", table.columns[1], "Position, with 95% interval")
    further = table.columns[
        2 : table.columns.get_loc("n")
    ]  # with several `by` columns, a line for each of their values
    series = table[["word", *further]].astype(str).agg(", ".join, axis=1) if len(further) else table["word"]
    return level_plot(table.assign(level=table.iloc[:, 1], series=series), labels, ax)


def distance_plot(tables: dict[Any, pd.DataFrame], title: str, measure: str, ax: Axes | None) -> Axes:
    """A plot of gaps or of trajectories. `tables` has one per word, with the levels in its first column."""
    table = pd.concat(one.assign(level=one.iloc[:, 0], series=word) for word, one in tables.items())
    if table.loc[table["note"] != "the baseline", "estimate"].isna().all():
        reason = table.loc[table["estimate"].isna(), "note"].iloc[0]
        raise InputError(f"No level could be measured ({reason}). Use a column with fewer, larger levels as by=.")
    ax = level_plot(table, (title, table.columns[0], f"{measure}, with 95% interval"), ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    return ax


def association_plot(table: pd.DataFrame, title: str, name: str, ax: Axes | None) -> Axes:
    """A plot of an association by the levels in the table's first column."""
    labels = (title, table.columns[0], "Association, with 95% interval")
    ax = level_plot(table.assign(level=table.iloc[:, 0], series=name), labels, ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    return ax


def neighbor_contrast_plot(table: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """A plot of the words that are nearer in each of two groups, with their intervals."""
    table = table.sort_values("estimate", ignore_index=True)
    ax, handles, sides = axes(ax, height=1.9 + 0.2 * len(table)), [], table["nearer_in"].unique()
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    for side, number in zip(sides, style_numbers(ax, list(sides)), strict=True):
        own = table[table["nearer_in"] == side]
        ax.hlines(own.index, own["conf_low"], own["conf_high"], color=COLOURS[number], linewidth=1.2)
        handles += ax.plot(own["estimate"], own.index, MARKERS[number], color=COLOURS[number])
    ax.set_yticks(table.index, table["word"].map(plain))
    finish(ax, title, "Difference in cosine, with joint 95% intervals", "Word")
    legend(ax, handles, [f"Nearer in {side}" for side in sides])
    shrink(ax, ax.get_yticklabels(), 1, len(table))
    return ax


def level_plot(table: pd.DataFrame, labels: tuple[str, str, str], ax: Axes | None, ranks: bool = False) -> Axes:
    """A plot of `estimate` by `level`, with a colour per `series` and any interval.

    `labels` has the title and the labels of the x and y axes.
    """
    series, levels = table["series"].unique(), pd.Index(table["level"].unique())
    ax = axes(ax)
    handles = []
    ordered = levels.dtype.kind in "iufM"
    for place, (name, number) in enumerate(zip(series, style_numbers(ax, series), strict=True)):
        rows, colour = table[table["series"] == name], COLOURS[number]
        dodge = 0.5 * (place + 0.5) / len(series) - 0.25
        x = rows["level"].to_numpy() if ordered else levels.get_indexer(rows["level"]) + dodge
        if "conf_low" in rows:
            low, high = (rows[end].where(np.isfinite(rows[end])) for end in ("conf_low", "conf_high"))
            if ordered:
                ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
            ax.vlines(x, low, high, color=colour, linewidth=1, alpha=0.4 if ordered else 1)
        style = {"color": colour, "marker": MARKERS[number], "markersize": 5 if len(levels) <= 30 else 3}
        handles += ax.plot(x, rows["estimate"], linestyle=LINES[number % len(LINES)] if ordered else "", **style)
    if ranks:
        ax.set_yscale("log")
        ax.set_ylim(1.5 * max(table["estimate"].max(), 10), table["estimate"].min() / 2.5)
        ax.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.set_ylim(top=max(ax.get_ylim()[1], 0.8))
    finish(ax, *labels)
    if levels.dtype.kind in "iu" and len(levels) <= 6:
        ax.set_xticks(levels)
    elif not ordered:
        turned = sum(len(str(level)) for level in levels) > 30
        ax.set_xticks(range(len(levels)), [plain(level, 24) for level in levels], rotation=90 if turned else 0)
        ax.set_xlim(-0.5, len(levels) - 0.5)
        shrink(ax, ax.get_xticklabels(), len(levels), 1)
    legend(ax, handles, list(series))
    return ax
