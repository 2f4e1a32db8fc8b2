"""Estimates along levels or through time, with their intervals."""

import re
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from socembed.errors import InputError, listing, warn
from socembed.report.cells import p_text, without_cut
from socembed.report.plots import canvas
from socembed.report.plots.canvas import (
    COLOURS,
    GREY,
    LINES,
    MARKERS,
    METRICS,
    finish,
    interval_text,
    legend,
    plain,
    shrink,
)

_NO_USE = ["absent", "before its first use", "after its last use"]
_SLIVER = 0.03
_MARKED = 30  # levels: more are drawn as a line alone


def curve_plot(table: pd.DataFrame, poles: list[str] | None, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of `curve`'s table. The ends of the axis are named by its `poles`, or for one word by its contexts."""
    words, table = table["word"].unique(), _as_series(table)
    title = f"The path of {listing(words, 4)}"
    if len(words) == 1 and table["p_value"].iloc[0] >= 0.05:
        title += f": no move of its own (p {p_text(table['p_value'].iloc[0])})"
    shown = _measured(table)
    ax = level_plot(
        shown, (title, table.columns[1], f"Position (SD){interval_text(conf_level, 'band')}"), ax, smooth=True
    )
    # A band that flares at a thin end would flatten all the curves.
    estimates, margins = shown["estimate"].dropna(), (shown["conf_high"] - shown["estimate"]).fillna(0)
    reach = 2 * margins[estimates.index].median()
    low, high = max(ax.get_ylim()[0], estimates.min() - reach), min(ax.get_ylim()[1], estimates.max() + reach)
    ends = poles or (shown[["low_end", "high_end"]].iloc[0].tolist() if len(words) == 1 else [])
    room = 0.1 * (high - low or 1)
    ax.set_ylim(low - room, high + room)
    for names, arrow, height, side in zip(ends, "\u2193\u2191", (0.015, 0.985), ("bottom", "top"), strict=False):
        ax.text(0.015, height, plain(f"{arrow} {names}", 60), transform=ax.transAxes, va=side, color="0.25", size=9)
    canvas.cover_scripts(ax)
    return ax


def change_point_plot(curve: pd.DataFrame, point: pd.Series, conf_level: float, ax: Axes | None) -> Axes:
    """A word's curve, with a line at the first level after its change, in a band. A word that stood still has none."""
    ax = curve_plot(curve, None, conf_level, ax)
    if point["shape"] in ("none", ""):
        return ax
    levels, dates = pd.Index(curve.iloc[:, 1]), list(point[["estimate", "conf_low", "conf_high"]])
    date, low, high = dates if levels.dtype.kind in "iufM" else levels.get_indexer(dates)
    ax.axvline(date, color="0.2", linewidth=1, linestyle="--")
    ax.axvspan(low, high, color=GREY, alpha=0.15, linewidth=0)
    date, low, high = (_label(value) for value in dates)
    doubt = "" if point["shape"] == "step" else ", if it was a step"
    return finish(
        ax,
        f"{point['word']!r} changed in {date} ({low} to {high}){doubt}",
        ax.get_xlabel(),
        ax.get_ylabel().replace("\n", " "),
    )


def _label(level: Any) -> str:
    """A level as it stands on an axis. R's (1800,1850] is a range."""
    text = str(level.date() if isinstance(level, pd.Timestamp) else level)
    return re.sub(r"^[(\[]([-\d.]+), ?([-\d.]+)[)\]]$", "\\1\u2013\\2", text)


def rate_plot(table: pd.DataFrame, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of `rate`'s table. A group with a mere sliver of the text is left out, since its band would hide all."""
    title, table = f"The rate of {listing(table['word'].unique(), 4)}{interval_text(conf_level)}", _as_series(table)
    if table.columns.get_loc("estimate") > 2:
        is_sliver = table["n_words"] < _SLIVER * table.groupby("level", observed=True)["n_words"].transform("max")
        is_sliver = is_sliver.groupby(table["series"]).transform("mean") > 0.5
        note = table["note"].mask(is_sliver, f"under {_SLIVER:.0%} of the largest group's text")
        table = _measured(table.assign(estimate=table["estimate"].mask(is_sliver), note=note))
    ax = level_plot(table, (title, table.columns[1], "Uses per 10,000 words"), ax)
    highest = max(1.5 * table["estimate"].max(), 1.2 * table["conf_high"].median())
    ax.set_ylim(0, min(ax.get_ylim()[1], highest))
    return ax


def _as_series(table: pd.DataFrame) -> pd.DataFrame:
    """With the `level` from its second column, and a `series` for each word and value of any further columns."""
    names = list(table.columns[2 : min(map(table.columns.get_loc, ["n", "estimate"]))])
    names = ["word", *names] if table["word"].nunique() > 1 or not names else names
    return table.assign(level=table.iloc[:, 1], series=table[names].astype(str).agg(", ".join, axis=1))


def _measured(table: pd.DataFrame) -> pd.DataFrame:
    """The series that have an estimate. If none has, the error gives the commonest reason."""
    measured = table["estimate"].notna() & (table["note"] != "the baseline")
    if not measured.any():
        raise InputError(
            f"No level could be measured: {_commonest_reason(table)}. Pool levels, or words into a concept."
        )
    is_shown = measured.groupby(table["series"]).transform("any")
    if left_out := [f"{name} ({_commonest_reason(rows)})" for name, rows in table[~is_shown].groupby("series")]:
        warn(f"The plot leaves out {'; '.join(left_out)}.")
    return table[is_shown]


def _commonest_reason(table: pd.DataFrame) -> str:
    reasons = table.loc[~table["note"].isin([*_NO_USE, "the baseline", ""]), "note"]
    return str(reasons.mode().iloc[0]) if len(reasons) else "it has no uses beyond the baseline"


def similarity_plot(
    tables: dict[Any, pd.DataFrame], title: str, metric: str, ranks: bool, conf_level: float, ax: Axes | None
) -> Axes:
    """A plot of similarities or ranks by level. `tables` has one per word, with the levels in its first column."""
    table = pd.concat(table.assign(level=table.iloc[:, 0], series=name) for name, table in tables.items())
    if table["estimate"].isna().all():
        raise InputError(f"At no level are both words used ({table['note'].iloc[0]}). Choose another by= or at=.")
    title = canvas.interpolated(title, next(iter(tables.values())).attrs["trends"])
    measure = METRICS[metric][0].upper() + METRICS[metric][1:]
    if ranks:
        table, measure = table.drop(columns="conf_low").assign(estimate=table["rank"]), f"Rank by {METRICS[metric]}"
    elif table["conf_low"].notna().any():
        measure += interval_text(conf_level)
    return level_plot(table, (title, table.columns[0], measure), ax, ranks)


def projection_plot(
    table: pd.DataFrame, poles: list[str], is_additive: bool, conf_level: float, ax: Axes | None
) -> Axes:
    """A plot of words' positions on an axis, by level. The table's first columns have the words and the levels."""
    title = "From {} (-1) to {} (+1)".format(*poles)
    title += ". The model has no interaction, so it forces parallel lines" if is_additive else ""
    labels = (title, table.columns[1], f"Position{interval_text(conf_level)}")
    return level_plot(_as_series(table), labels, ax)


def gap_plot(table: pd.DataFrame, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of `gap`'s table for a list of words. If their groups differ, the legend names them."""
    pairs = table["first"].astype(str) + " and " + table["second"].astype(str)
    title, table = f"Gap between {pairs.iloc[0]}", _as_series(table)
    if pairs.nunique() > 1:
        title, table = "Gaps", table.assign(series=table["series"] + ": " + pairs)
    trends = [
        f", trend {row.trend:+.2g} (p {p_text(row.trend_p_value)})" if row.trend_p_value >= 0 else ""
        for row in table.itertuples()
    ]
    return contrast_plot(
        table.assign(series=table["series"] + trends), (title, table.columns[1], "Gap (SD)"), conf_level, ax
    )


def trajectory_plot(table: pd.DataFrame, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of `trajectory`'s table for a list of words. A period of pooled levels stands at its middle one."""
    table, baselines = _as_series(table), table[table["note"] == "the baseline"]
    names = baselines["pooled"].mask(baselines["pooled"] == "", baselines.iloc[:, 1].astype(str))
    spans = {" and ".join(map(_label, rows.unique())) for _, rows in names.groupby(baselines["word"])}
    title = f"Change from {spans.pop()}" if len(spans) == 1 else "Change from each word's first period"
    periods = table.groupby(["series", "pooled"], sort=False)
    is_middle = (table["pooled"] == "") | (periods.cumcount() == periods["n"].transform("size") // 2)
    return contrast_plot(table[is_middle], (title, table.columns[1], "Change"), conf_level, ax)


def contrast_plot(table: pd.DataFrame, labels: tuple[str, Any, str], conf_level: float, ax: Axes | None) -> Axes:
    """A `level_plot` with a line at zero."""
    table = _measured(table)
    if len(bare := table[table["estimate"].notna() & table["conf_low"].isna()]):
        warn(f"{len(bare)} of the points have no interval, and may be mere noise ({_commonest_reason(bare)}).")
    interval = interval_text(conf_level) if table["conf_low"].notna().any() else ", without intervals"
    ax = level_plot(table, (*labels[:2], labels[2] + interval), ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    return ax


def share_plot(table: pd.DataFrame, names: dict[str, str], title: str, conf_level: float, ax: Axes | None) -> Axes:
    """A plot of senses' shares. `table` has the levels in its first column, and `names` each sense's in the legend."""
    if len(names) > len(COLOURS):
        raise InputError(f"One plot can tell {len(COLOURS)} senses apart, not {len(names)}. Merge some with rename().")
    levels = table.iloc[:, 0]
    if levels.isna().any():
        levels = levels.astype(object).where(levels.notna(), "(missing)").map(str)
    labels = (title, table.columns[0], f"Share of uses{interval_text(conf_level)}")
    ax = level_plot(table.assign(level=levels, series=table["sense"].map(names)), labels, ax)
    ax.set_ylim(-0.02, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def level_plot(
    table: pd.DataFrame, labels: tuple[str, Any, str], ax: Axes | None, ranks: bool = False, smooth: bool = False
) -> Axes:
    """A plot of `estimate` by `level`, with a colour per `series` and any interval. Ordered levels are joined.

    `labels` has the title and the labels of the x and y axes. A `smooth` line has no marks.
    """
    series, levels = table["series"].unique(), pd.Index(table["level"].unique())
    ax, handles = canvas.axes(ax), []
    is_number = levels.dtype.kind in "iufM"
    ordered = is_number or getattr(levels.dtype, "ordered", False)
    levels = levels.sort_values() if ordered else levels
    if len(levels) == 2 and not smooth:  # two groups, such as an experiment's arms, are no path
        is_number = ordered = False
    for place, (name, number) in enumerate(zip(series, canvas.style_numbers(ax, series), strict=True)):
        rows, colour = table[table["series"] == name], COLOURS[number]
        dodge = 0 if ordered else 0.5 * (place + 0.5) / len(series) - 0.25
        x = rows["level"].to_numpy() if is_number else levels.get_indexer(rows["level"]) + dodge
        is_known = rows["estimate"].notna()
        is_alone = is_known & ~is_known.shift(fill_value=False) & ~is_known.shift(-1, fill_value=False)
        if "conf_low" in rows:
            low, high = (rows[end].where(np.isfinite(rows[end])) for end in ("conf_low", "conf_high"))
            if ordered:
                ax.fill_between(x, low, high, color=colour, alpha=0.18 if len(series) < 4 else 0.11, linewidth=0)
            has_bar = (low.shift().isna() & low.shift(-1).isna()).to_numpy() | (not ordered)
            ax.vlines(x[has_bar], low[has_bar], high[has_bar], color=colour, linewidth=1)
        style = {"color": colour, "marker": MARKERS[number], "markersize": 5 if len(rows) <= _MARKED / 2 else 3.5}
        if ordered and (smooth or len(rows) > _MARKED):
            style |= (
                {"linewidth": 1.8, "markevery": list(is_alone)} if is_alone.any() else {"linewidth": 1.8, "marker": ""}
            )
        handles += ax.plot(x, rows["estimate"], linestyle=LINES[number % len(LINES)] if ordered else "", **style)
    if ranks:
        ax.set_yscale("log")
        ax.set_ylim(1.5 * max(table["estimate"].max(), 10), table["estimate"].min() / 2.5)
        ax.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.set_ylim(top=max(ax.get_ylim()[1], 0.8))
    finish(ax, labels[0], without_cut(labels[1]), labels[2])
    if is_number and levels.dtype.kind in "iuf" and len(levels) <= 6 and (levels % 1 == 0).all():
        ax.set_xticks(levels)
    elif is_number and levels.dtype.kind in "iuf" and np.ptp(levels) >= 3:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))
    elif is_number and levels.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif not is_number:
        room = max(int(15 * ax.get_window_extent().width / ax.figure.dpi / len(levels)), 1)  # characters
        names = [plain(_label(level), 24) for level in levels]
        lines = [
            textwrap.wrap(name.replace("\u2013", "\u2013 ") if len(name) > room else name, room, break_long_words=False)
            for name in names
        ]
        turned = any(len(own) > 3 or max(map(len, own), default=0) > room for own in lines)
        ax.set_xticks(
            range(len(levels)), names if turned else list(map("\n".join, lines)), rotation=90 if turned else 0
        )
        ax.set_xlim(-0.5, len(levels) - 0.5)
        shrink(ax, ax.get_xticklabels(), len(levels), 1)
    if len(levels) <= _MARKED and not smooth:
        for level in levels[~levels.isin(table.loc[table["estimate"].notna(), "level"])]:
            x = level if is_number else levels.get_loc(level)
            ax.annotate(
                "no estimate",
                (x, 0.5),
                xycoords=("data", "axes fraction"),
                rotation=90,
                ha="center",
                va="center",
                color=GREY,
                size=8,
            )
        ax.update_datalim([(x, 0) for x in ax.convert_xunits(levels.to_numpy())] if is_number else [], updatey=False)
        ax.autoscale_view(scaley=False)
    if len(series) > 1 or str(series[0]) not in labels[0]:
        legend(ax, handles, list(series))
    return ax
