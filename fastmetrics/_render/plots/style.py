"""The look that all plots share: colours, the frame, and the legend."""

from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend

from .lettering import SIZE, literal

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#777777"


def frame(ax: Axes, title: str, x: str, y: str, *, pad: float = 8) -> None:
    """Name the plot and its axes."""
    ax.set_title(title, pad=pad, **literal([title], SIZE + 2))
    ax.set_xlabel(x, **literal([x], SIZE + 1))
    ax.set_ylabel(y, **literal([y], SIZE + 1))
    ax.tick_params(labelsize=SIZE, length=3, color=GREY)
    ax.spines[:].set_color(GREY)


def grid(ax: Axes, axis: Literal["both", "x", "y"] = "both") -> None:
    """Faint rules behind the data, in place of a box around it."""
    ax.grid(axis=axis, color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def room(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in points."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def remark(ax: Axes, text: str) -> None:
    """Say why there is nothing to see."""
    ax.text(0.5, 0.75, text, transform=ax.transAxes, ha="center", color=GREY, fontsize=SIZE)


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **placing: Any) -> Legend:
    """A legend that shows every name as it is."""
    # The names go in afterwards, since Matplotlib drops any that starts with an underscore.
    box = ax.legend(handles, ["name"] * len(names), fontsize=SIZE, edgecolor="none", **placing)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **literal([name]))
    return box
