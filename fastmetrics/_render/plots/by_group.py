"""A figure of each group: as dots for the worst groups, or as lines over periods."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fastmetrics_kernels.jit import Array

from . import style
from .by_class import Estimates
from .layout import Panel

MAX_TICKS = 4
MAX_MARKED = 120
"""The most periods whose points have a marker."""


class Shown(NamedTuple):
    """What a plot of groups says of its figure."""

    title: str
    pooled: float
    """The figure of all samples. NaN for one that counts samples, and so grows with them."""
    level: float


class Series(NamedTuple):
    """A figure over some periods, in order of time."""

    name: str
    starts: Array
    estimates: Estimates


def worst_panel(
    shown: Shown, heading: str, axis: str, names: Sequence[str], estimates: Estimates
) -> Panel:
    """A row for each of some groups, which `axis` names together."""
    title = f"{shown.title} {heading}"

    def draw(ax: Axes) -> None:
        spacing, rows = style.Spacing.of(len(names), style.room(ax)[1]), np.arange(len(names))
        style.frame(ax, title, estimates.caption(shown.title, shown.level), axis, pad=20)
        style.grid(ax)
        style.name_rows(ax, names, spacing)
        ax.hlines(rows, estimates.low, estimates.high, color=style.COLOURS[0], linewidth=1.3)
        ax.plot(estimates.value, rows, "o", color=style.COLOURS[0], markersize=5)
        if not names:
            style.remark(ax, "No group has the figure")
        if np.isfinite(shown.pooled):
            pooled = ax.axvline(shown.pooled, color=style.GREY, linestyle="--", linewidth=1)
            _legend_above(ax, [pooled], ["All samples"])

    return Panel(title, 260, max(15.0 * len(names), 130), draw)


def timeline_panel(shown: Shown, name: str, axis: str, lines: Sequence[Series]) -> Panel:
    """A line for each series, with a band for its intervals."""
    title = f"{shown.title} by {name}"

    def draw(ax: Axes) -> None:
        caption = lines[0].estimates.caption(shown.title, shown.level)
        style.frame(ax, title, axis, caption, pad=20 if len(lines) == 1 else 8)
        style.grid(ax)
        handles: dict[str, Artist] = {}
        for (label, starts, (value, low, high)), colour in zip(lines, style.COLOURS, strict=False):
            marker = "o" if starts.size <= MAX_MARKED else ""
            drawn = ax.plot(starts, value, color=colour, linewidth=1.3, marker=marker, markersize=3)
            ax.fill_between(starts, low, high, color=colour, alpha=0.15, linewidth=0)
            handles |= {label: drawn[0]} if len(lines) > 1 else {}
        _mark_times(ax, np.unique(np.concatenate([series.starts for series in lines])))
        if np.isfinite(shown.pooled):
            line = ax.axhline(shown.pooled, color=style.GREY, linestyle="--", linewidth=1)
            handles["All samples"] = line
        if len(lines) > 1:
            style.legend(ax, list(handles.values()), list(map(style.wrap_name, handles)))
        elif handles:
            _legend_above(ax, list(handles.values()), list(handles))

    return Panel(title, 330, 200, draw, curves=len(lines) * (len(lines) > 1))


def _mark_times(ax: Axes, starts: Array) -> None:
    """Put the ticks on the starts of periods, since one between them would stand for nothing."""
    units: tuple[Literal["M", "D", "m"], ...] = "M", "D", "m"
    unit = next(unit for unit in units if (starts == starts.astype(f"M8[{unit}]")).all())
    spaced = starts[0] + np.linspace(0, 1, MAX_TICKS) * (starts[-1] - starts[0])
    ticks = np.unique(starts[starts.searchsorted(spaced, "right") - 1])
    # A gap in time may leave two ticks too close to read.
    ticks = ticks[np.append(True, np.diff(ticks) * 1.5 * MAX_TICKS >= starts[-1] - starts[0])]
    texts = np.datetime_as_string(ticks, unit).tolist()
    ax.set_xticks(ticks, [text.replace("T", "\n") for text in texts])


def _legend_above(ax: Axes, handles: list[Artist], names: list[str]) -> None:
    style.legend(
        ax, handles, names, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0
    )
