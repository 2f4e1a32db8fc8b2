"""Estimates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from socembed.errors import InputError
from socembed.report.plots import canvas
from socembed.report.plots.canvas import COLOURS, GREY, LINES, MARKERS, METRICS, finish, legend, plain, shrink


def drift_plot(family: pd.DataFrame, table: pd.DataFrame, where: str, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of the rows in `table` of one term's drift table, top down. An infinite interval runs to the edge."""
    if table.empty:
        raise InputError("No word of those kinds could be tested. Pass kinds=None, or see the `note` of drift().")
    n_tested = family["p_value"].count()
    found = f"{family['significant'].sum():,} of {n_tested:,} significant" if n_tested else "no test, estimates only"
    title = f"Drift by {family['term'][0]}{where}: {found}"
    interval = _interval(conf_level) if n_tested else ""
    measure = "Euclidean distance" if "l2" in table else f"Drift{interval} (1 is as far as another word)"
    if table["change"].notna().any():
        table = table.assign(estimate=table["change"], conf_low=table["change_low"], conf_high=table["change_high"])
        measure = f"Change{interval} (1 is contexts with nothing in common)"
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


def similarity_plot(
    tables: dict[Any, pd.DataFrame], title: str, metric: str, ranks: bool, conf_level: float, ax: Axes | None
) -> Axes:
    """A plot of similarities or ranks by level. `tables` has one per word, with the levels in its first column."""
    table = _stacked(tables)
    if table["estimate"].isna().all():
        raise InputError(f"At no level are both words used ({table['note'].iloc[0]}). Choose another by= or at=.")
    title = canvas.interpolated(title, next(iter(tables.values())).attrs["trends"])
    measure = METRICS[metric][0].upper() + METRICS[metric][1:]
    if ranks:
        table, measure = table.drop(columns="conf_low").assign(estimate=table["rank"]), f"Rank by {METRICS[metric]}"
    elif table["conf_low"].notna().any():
        measure += _interval(conf_level)
    return level_plot(table, (title, table.columns[0], measure), ax, ranks)


def projection_plot(table: pd.DataFrame, poles: list[str], conf_level: float, ax: Axes | None) -> Axes:
    """A plot of words' positions on an axis, by level. The table's first columns have the words and the levels."""
    labels = ("From {} (-1) to {} (+1)".format(*poles), table.columns[1], f"Position{_interval(conf_level)}")
    further = table.columns[2 : table.columns.get_loc("n")]  # further `by` columns have a line for each value
    series = table[["word", *further]].astype(str).agg(", ".join, axis=1)
    return level_plot(table.assign(level=table.iloc[:, 1], series=series), labels, ax)


def contrast_plot(
    tables: dict[Any, pd.DataFrame], title: str, measure: str, conf_level: float, ax: Axes | None
) -> Axes:
    """A plot of gaps, trajectories or an association, with a line at zero. `tables` is as in `similarity_plot`."""
    table = _stacked(tables)
    if table.loc[table["note"] != "the baseline", "estimate"].isna().all():
        reason = table.loc[table["estimate"].isna(), "note"].iloc[0]
        raise InputError(f"No level could be measured ({reason}). Use a column with fewer, larger levels as by=.")
    ax = level_plot(table, (title, table.columns[0], measure + _interval(conf_level)), ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    return ax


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


def share_plot(table: pd.DataFrame, names: dict[str, str], title: str, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of senses' shares. `table` has the levels in its first column, and `names` each sense's in the legend."""
    if len(names) > len(COLOURS):
        raise InputError(f"One plot can tell {len(COLOURS)} senses apart, not {len(names)}. Merge some with rename().")
    levels = table.iloc[:, 0]
    if levels.isna().any():
        levels = levels.astype(object).where(levels.notna(), "(missing)").map(str)
    labels = (title, table.columns[0], f"Share of uses{_interval(conf_level)}")
    ax = level_plot(table.assign(level=levels, series=table["sense"].map(names)), labels, ax)
    ax.set_ylim(-0.02, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _interval(conf_level: float) -> str:
    return f", with {100 * conf_level:g}% interval"


def _stacked(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(table.assign(level=table.iloc[:, 0], series=name) for name, table in tables.items())


def level_plot(table: pd.DataFrame, labels: tuple[str, str, str], ax: Axes | None, ranks: bool = False) -> Axes:
    """A plot of `estimate` by `level`, with a colour per `series` and any interval.

    `labels` has the title and the labels of the x and y axes.
    """
    series, levels = table["series"].unique(), pd.Index(table["level"].unique())
    ax = canvas.axes(ax)
    handles = []
    ordered = levels.dtype.kind in "iufM"
    for place, (name, number) in enumerate(zip(series, canvas.style_numbers(ax, series), strict=True)):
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
