"""Where panels end up: on a caller's axes, in a file, or inside a page."""

import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .layout import Panel, arrange

DPI = 200


def show(panel: Panel, ax: Axes | None) -> Axes:
    """Draw on the axes, or on a new pyplot figure."""
    if ax is not None:
        panel.draw(ax)
        return ax
    from matplotlib import pyplot  # only here, since it picks a backend and may want a display

    return arrange(pyplot.figure(), [panel], 1, max_inside=3)[0]


def write(panels: Sequence[Panel], path: Path) -> None:
    """One figure, in the format of the path's suffix."""
    _figure(panels).savefig(path, format=path.suffix[1:].lower(), dpi=DPI)


def inline_svg(panel: Panel, salt: str) -> str:
    """An <svg> element whose text the browser draws. `salt` keeps its ids apart from others'."""
    drawing = io.StringIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": salt}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _figure([panel]).savefig(drawing, format="svg", dpi=DPI, metadata=metadata)
    svg = drawing.getvalue()
    # Every drawing numbers its groups from 1, and a page may hold an id only once.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def _figure(panels: Sequence[Panel]) -> Figure:
    figure = Figure(dpi=DPI)
    FigureCanvasAgg(figure)
    columns = len(panels) if len(panels) < 4 else (len(panels) + 1) // 2
    # One height, so that classes line up from panel to panel. Squares stay square.
    tallest = max(panel.height for panel in panels)
    panels = [
        p._replace(height=tallest, width=tallest if p.width == p.height else p.width)
        for p in panels
    ]
    # Nobody can move a legend in a finished picture, so it goes where it covers nothing.
    arrange(figure, panels, columns, max_inside=0)
    return figure
