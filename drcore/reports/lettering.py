"""Users' text in pictures: fonts, titles, legends, and names on a map."""

import math
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from textwrap import wrap
from unicodedata import east_asian_width

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

_LONGEST_LABEL = 40
_SMALL_POINTS = 8.5
# The mean width of a Latin character and the height of a line, in units of the font's size.
_CHARACTER_WIDTH = 0.6
_LINE_HEIGHT = 1.4
# A legend's key takes the room of so many characters.
_KEY_CHARACTERS = 6
_POINTS_PER_INCH = 72
# For the Chinese and Korean characters that the Japanese font lacks, if one of these is installed.
_SYSTEM_FONTS = "Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"


def fonts(size: float | str = _SMALL_POINTS) -> FontProperties:
    """The user's own font, and those in which to look for the characters that it lacks."""
    return FontProperties(family=[*rcParams["font.family"], *_fallback_families()], size=size)


@cache
def _fallback_families() -> list[str]:
    # Importing the package would make its font the default of all the user's figures.
    file = distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")
    fontManager.addfont(str(file))
    return ["IPAexGothic", *(f for f in _SYSTEM_FONTS if f in fontManager.get_font_names())]


def label(text: str, longest: float = _LONGEST_LABEL) -> str:
    """Shorten a user's text, and keep Matplotlib from reading it as mathematics.

    The middle goes, since long names that begin alike differ at their ends.
    """
    text = " ".join(text.split())
    if (width := characters(text)) > longest:
        half = max(int(len(text) * (longest - 1) / width) // 2, 1)
        text = f"{text[:half]}…{text[-half:]}"
    return text.replace("$", r"\$")


def set_title(axes: Axes, text: str, size: float | str = "large") -> None:
    """A user's text, in as many lines as the panel's width calls for."""
    font = fonts(size)
    room = size_in_points(axes)[0] / (_CHARACTER_WIDTH * font.get_size_in_points())
    lines = wrap(label(text, 3 * room), max(int(room * len(text) / (characters(text) or 1)), 1))
    axes.set_title("\n".join(lines), fontproperties=font)


def room_for_a_key(holder: Figure | Axes, n_columns: int = 1) -> float:
    """How many characters a legend's entries may have, for so many columns to fit."""
    width = size_in_points(holder)[0] / n_columns / (_CHARACTER_WIDTH * _SMALL_POINTS)
    return width - _KEY_CHARACTERS


def add_legend(holder: Figure | Axes, keys: Sequence[Line2D]) -> None:
    """Below a figure or a panel, in as many columns as fit."""
    if not keys:
        return
    texts = [str(key.get_label()) for key in keys]
    widest = (max(map(characters, texts)) + _KEY_CHARACTERS) * _CHARACTER_WIDTH * _SMALL_POINTS
    n_columns = min(len(keys), max(1, int(size_in_points(holder)[0] / widest)))
    style = {"ncols": n_columns, "frameon": False, "prop": fonts(), "columnspacing": 1}
    if isinstance(holder, Axes):
        holder.legend(keys, texts, loc="upper center", bbox_to_anchor=(0.5, 0), **style)
        return
    holder.legend(keys, texts, loc="outside lower center", **style)
    extra = math.ceil(len(keys) / n_columns - 1) * _LINE_HEIGHT * _SMALL_POINTS
    holder.set_figheight(holder.get_figheight() + extra / _POINTS_PER_INCH)


def name_places(axes: Axes, places: Sequence[tuple[str, ArrayLike]]) -> None:
    """Write each name just above its place on a map, or farther off if another stands there."""
    low, spans = axes.dataLim.min, np.maximum(axes.dataLim.size, np.finfo(float).tiny)
    line = _LINE_HEIGHT * _SMALL_POINTS
    units_per_point = np.max(spans / size_in_points(axes)) / 0.8  # Margins and legends take room.
    taken: list[tuple[float, float, float]] = []
    for name, place in places:
        x, y = (np.asarray(place) - low) / units_per_point
        reach = characters(name) * _CHARACTER_WIDTH * _SMALL_POINTS / 2 + 1
        inward = np.clip(x, reach, max(reach, spans[0] / units_per_point - reach)) - x
        x += inward
        beside = [other_y for other_x, other_y, own in taken if abs(x - other_x) < reach + own]
        # A name that stood on its place would hide a small cluster.
        shifts = (sign * n * line for n in range(1, 2 * len(places) + 1) for sign in (1, -1))
        shift = next(s for s in shifts if all(abs(y + s - other) >= line - 1 for other in beside))
        taken.append((x, y + shift, reach))
        axes.annotate(
            name,
            tuple(np.asarray(place)),
            (inward, shift),
            textcoords="offset points",
            ha="center",
            va="center",
            fontproperties=fonts(),
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "shrinkB": 0}
            if abs(shift) > line
            else None,
            in_layout=False,
            zorder=10,
        )


def size_in_points(holder: Figure | Axes) -> tuple[float, float]:
    figure = holder.get_figure(root=True)
    scale = _POINTS_PER_INCH / (figure.dpi if figure else _POINTS_PER_INCH)
    return holder.bbox.width * scale, holder.bbox.height * scale


def characters(text: str) -> float:
    """Its width, counted in Latin characters."""
    return sum(1 / _CHARACTER_WIDTH if east_asian_width(c) in "WF" else 1 for c in text)
