"""One look for the whole book: plots, picture grids, diagrams, sliders and tables.

`plot`, `grid` and `Diagram` make panels; `figure` and `slider` display them. matplotlib, IPython
and ipywidgets are imported on first use.
"""

from course_lib.show.colours import (
    CONSISTENCY,
    CONTENT,
    DIVERSITY,
    DOMAIN,
    GREY,
    INK,
    MAGENTA,
    OLIVE,
    PAPER,
    RULE,
    STYLE,
)
from course_lib.show.demos import demo
from course_lib.show.diagrams import Diagram
from course_lib.show.figures import figure
from course_lib.show.grids import grid
from course_lib.show.plots import canvas, fade, plane, plot, points
from course_lib.show.sliders import slider
from course_lib.show.tables import table

__all__ = [
    "CONSISTENCY",
    "CONTENT",
    "DIVERSITY",
    "DOMAIN",
    "GREY",
    "INK",
    "MAGENTA",
    "OLIVE",
    "PAPER",
    "RULE",
    "STYLE",
    "Diagram",
    "canvas",
    "demo",
    "fade",
    "figure",
    "grid",
    "plane",
    "plot",
    "points",
    "slider",
    "table",
]
