"""The look that all figures share."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
BLUE, ORANGE, RED = COLOURS[0], COLOURS[1], COLOURS[3]
GREY = "#8A8A8A"

_DRAWING = threading.RLock()  # Matplotlib's settings are global
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "font.size": 10,
    "text.parse_math": False,  # a title such as "$x$" is text
    "figure.dpi": 150,
}


@contextmanager
def styled() -> Iterator[None]:
    """The context in which figures are drawn and saved."""
    with _DRAWING, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a title in a script that the font lacks
        yield


def panels(columns: int = 1, rows: int = 1, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `height` is that of one row, in inches."""
    figure = Figure((max(6.4, 4.2 * columns), height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def log_axis(axes: Axes, which: str = "x") -> None:
    """A logarithmic axis with plain numbers, since maths is switched off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter("")


def save(figure: Figure, path: Path) -> None:
    """Write a figure as PNG."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # `savefig` would draw it twice, the first time only to lay it out.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(path, pil_kwargs={"compress_level": 3})
