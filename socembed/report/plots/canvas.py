"""What all plots share: colours, plain-text labels, and room for them."""

import io
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from socembed.errors import InputError, listing, warn
from socembed.report.cells import printable

# From seaborn's palette for colour-blind readers, ordered so that neighbours differ in grey too.
COLOURS = [sns.color_palette("colorblind")[i] for i in (0, 1, 2, 4, 3, 9, 5, 7, 6, 8)]
MARKERS = "os^Dv<>PX*"
LINES = ["-", "--", ":", "-."]
WIDTH, HEIGHT = 4.8, 3.4  # inches. Shrunk to a journal's column, 10-point labels are then 7
GREY = "0.4"
METRICS = {"cosine": "cosine similarity", "kl": "KL divergence", "euclidean": "Euclidean distance"}
_STYLES: WeakKeyDictionary[Any, dict[Any, int]] = WeakKeyDictionary()


def axes(ax: Axes | None, width: float = WIDTH, height: float = HEIGHT) -> Axes:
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
    cover_scripts(ax)
    return ax


def interval_text(conf_level: float, kind: str = "interval") -> str:
    return f", with {100 * conf_level:g}% {kind}"


def interpolated(title: str, trends: Sequence[str]) -> str:
    """The title, with the covariates along which the vectors are read off a fitted trend."""
    return f"{title}, interpolated along the trend in {' and '.join(trends)}" if trends else title


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any]) -> None:
    """Add a legend under the plot, where it covers nothing and takes no width. Call it last."""
    names = [plain(label, 60) for label in labels]
    inches = ax.get_window_extent().width / ax.figure.dpi
    columns = int(np.clip(inches // (0.55 + 0.075 * max(map(len, names))), 1, len(names)))
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()
    labelled = ax.xaxis.get_tightbbox()
    depth = 0 if labelled is None else (ax.get_window_extent().y0 - labelled.y0) / figure.dpi
    anchor = offset_copy(ax.transAxes, figure, y=-depth)
    ax.legend(
        handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=anchor, ncols=columns, frameon=False
    )
    cover_scripts(ax)


def style_numbers(ax: Axes, names: Sequence[Any]) -> list[int]:
    """A number for each series' colour, marker and line. It keeps that in all panels, as long as the styles last."""
    if len(names) > len(COLOURS):
        raise InputError(f"One plot can tell {len(COLOURS)} lines apart, not {len(names)}. Make several.")
    known = _STYLES.setdefault(ax.get_figure(root=True), {})
    numbers = [known.setdefault(name, len(known)) % len(COLOURS) for name in names]
    return numbers if len(set(numbers)) == len(numbers) else list(range(len(names)))


def shrink(ax: Axes, texts: Sequence[Text], columns: float, rows: float) -> None:
    """Make texts small enough to fit the cells of a grid over the axes."""
    if figure := ax.get_figure(root=True):
        figure.draw_without_rendering()
    room = np.array(ax.get_window_extent().size) / [columns, rows]
    for text in texts:
        excess = (text.get_window_extent().size / (0.88 * room)).max()
        text.set_fontsize(float(text.get_fontsize()) / max(excess, 1))


def cover_scripts(ax: Axes) -> None:
    """Give each label the installed fonts that it needs, after its own, or say how to get one."""
    lacking: set[str] = set()
    for text in ax.findobj(Text):
        families = list(text.get_fontfamily())
        needed = {character for character in text.get_text() if not character.isascii() and character.isprintable()}
        for family in families if needed else ():
            needed -= _characters(str(font_manager.findfont(font_manager.FontProperties(family=[family]))))
        for character in sorted(needed):
            if (covering := _family_with(character)) is None:
                lacking.add(character)
            elif covering not in families:
                families.append(covering)
        text.set_fontfamily(families)
    if lacking:
        script = unicodedata.name(max(lacking), "Symbols").split()[0].title()
        font = "CJK" if script in ("Cjk", "Hangul", "Hiragana", "Katakana") else script
        warn(
            f"No font that matplotlib knows has {listing(sorted(lacking), 5)}, so the plot shows boxes for them. "
            f"Install one, such as Noto Sans {font} (fonts.google.com/noto; on Debian and Ubuntu, the "
            "package fonts-noto), delete the folder that matplotlib.get_cachedir() names, and restart Python."
        )


@cache
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, font_manager.get_font(path).get_charmap()))
    except (OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
        return frozenset()


@cache
def _family_with(character: str) -> str | None:
    """Sans-serif fonts come first. The last-resort font has a box for every character, and does not count."""
    fonts = [
        font for font in font_manager.fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name
    ]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if character in _characters(font.fname)), None)


def as_svg(draw: Callable[[Axes], Any]) -> bytes:
    """What `draw` puts on new axes. Labels stay text, so that a browser sets them in any script."""
    figure, file = Figure((WIDTH, 1.1 * HEIGHT), layout="constrained"), io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "socembed"}):
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
