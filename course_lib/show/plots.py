"""Matplotlib panels in the book's style, sized to sit two abreast on a desk and one on a phone."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from course_lib.show.colours import GREY, INK, MAGENTA, OLIVE, PAPER, RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

STYLE_SHEET: dict[str, Any] = {
    "font.family": ["Inter", "DejaVu Sans"],
    "font.size": 9.5,
    "mathtext.fontset": "cm",
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.facecolor": "none",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "lines.solid_capstyle": "round",
    "patch.edgecolor": INK,
    "legend.fontsize": 9,
    "legend.facecolor": PAPER,
    "legend.edgecolor": "none",
    "legend.handlelength": 2.2,  # room for dashes
    "figure.facecolor": PAPER,
}


@cache
def use_style() -> None:
    """Make the book's style matplotlib's default."""
    import matplotlib
    from matplotlib.font_manager import fontManager
    from matplotlib.rcsetup import cycler

    for font in (Path(__file__).parent / "fonts").glob("*.ttf"):
        fontManager.addfont(font)
    matplotlib.rcParams.update(STYLE_SHEET)  # type: ignore[arg-type]
    matplotlib.rcParams["axes.prop_cycle"] = cycler(color=[INK, MAGENTA, OLIVE, GREY])


def canvas(size: tuple[float, float], layout: str | None = "constrained") -> Figure:
    """An empty figure of `size` inches. pyplot does not know it, so it never shows up twice."""
    from matplotlib.figure import Figure

    use_style()
    return Figure(figsize=size, layout=layout)  # type: ignore[arg-type]


def plot(title: str = "", size: tuple[float, float] = (3.4, 2.6), **settings: Any) -> Axes:
    """Axes for curves. `settings` go to `Axes.set`: `xlabel`, `ylim`, `yscale` and so on."""
    axes = canvas(size).add_subplot()
    axes.set(title=title, **settings)
    return axes


def plane(title: str = "", limit: float = 3.0, size: float = 2.2) -> Axes:
    """The square [-limit, limit]² without ticks, for point clouds."""
    axes = plot(title, (size, size + 0.25 * bool(title)), xticks=[], yticks=[], aspect="equal")
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit))
    axes.spines[:].set(visible=True, color=RULE, linewidth=1)
    return axes


def points(
    axes: Axes,
    xy: ArrayLike,
    colour: str = INK,
    label: str | None = None,
    size: float = 2.6,
    alpha: float = 0.8,
) -> None:
    """Draw the rows of `xy` as dots: one path, so a fraction of `scatter`'s weight on the page."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path as Outline

    ends = np.asarray(xy, dtype=float).repeat(2, axis=0)
    ends[1::2, 0] += 1e-5 * np.ptp(ends)  # a stroke of no length is not drawn
    strokes = Outline(ends, [Outline.MOVETO, Outline.LINETO] * (len(ends) // 2))
    strokes.should_simplify = False
    axes.add_patch(
        PathPatch(strokes, fill=False, ec=colour, lw=size, alpha=alpha, capstyle="round", zorder=2)
    ).set_snap(False)
    axes.plot([], [], "o", color=colour, alpha=alpha, mew=0, label=label)  # its entry in a legend
    axes.autoscale_view()


def fade(colour: str, below: str | None = None, strength: float = 1.0) -> Colormap:
    """A colour map from transparent to `colour`, which therefore suits a light or a dark page.

    With `below`, it diverges: from that colour through transparent to `colour`.
    """
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    stops = [(0.0, to_rgba(colour, 0)), (1.0, to_rgba(colour, strength))]
    if below is not None:
        stops = [(0.0, to_rgba(below, strength)), (0.5, to_rgba(below, 0))]
        stops += [(0.5, to_rgba(colour, 0)), (1.0, to_rgba(colour, strength))]
    return LinearSegmentedColormap.from_list("fade", stops)
