"""What all plots share: colours, plain-text labels, and room for them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.text import Text

from socembed.errors import InputError
from socembed.report.layout import printable

COLOURS = sns.color_palette("colorblind")
MARKERS = "os^Dv<>PX*"
GREY = "0.4"
METRICS = {"cosine": "cosine similarity", "kl": "KL divergence", "euclidean": "Euclidean distance"}


def axes(ax: Axes | None, width: float = 7, height: float = 4) -> Axes:
    """The user's `ax`, or else the axes of a new figure of this size in inches."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax= takes one matplotlib Axes, not a {type(ax).__name__}.")
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def plain(value: Any, limit: int = 40) -> str:
    """Users' text as a label: a $ is no formula, and what is too long is cut."""
    text = printable(str(value))
    return (text if len(text) <= limit else text[: limit - 1] + "\u2026").replace("$", r"\$")


def finish(ax: Axes, title: str, x: str, y: str) -> Axes:
    """`ax` with its title and axis labels, broken into lines that fit its size."""
    width, height = np.array(ax.get_window_extent().size) / ax.figure.dpi

    def lines(text: str, inches: float) -> str:
        return textwrap.fill(plain(text, 200), max(24, int(13 * inches)))

    ax.set_title(lines(title, 0.85 * width), loc="left", fontsize=11)
    ax.set(xlabel=lines(x, width), ylabel=lines(y, height))
    sns.despine(ax=ax)
    return ax


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any]) -> None:
    """Add a legend beside the plot, where it covers nothing."""
    ax.legend(handles, [plain(label) for label in labels], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def shrink(ax: Axes, texts: Sequence[Text], columns: float, rows: float) -> None:
    """Make texts small enough to fit the cells of a grid over the axes."""
    if figure := ax.get_figure(root=True):
        figure.draw_without_rendering()
    room = np.array(ax.get_window_extent().size) / [columns, rows]
    for text in texts:
        excess = (text.get_window_extent().size / (0.88 * room)).max()
        text.set_fontsize(float(text.get_fontsize()) / max(excess, 1))
