"""Fonts that have the script of a plot's words."""

from functools import cache

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

from socembed.errors import listing, warn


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
        warn(
            f"No font that matplotlib knows has {listing(sorted(lacking), 5)}, so the plot shows boxes for them. "
            "Install one for this script, such as a Noto font (fonts.google.com/noto; on Debian and Ubuntu, the "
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
