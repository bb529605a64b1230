"""Plots with a row for each class: accuracies as dots, areas as bars, and the shaded matrix."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, PowerNorm
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from numpy.typing import NDArray

from fastmetrics_kernels.jit import Array

from ..view import amount, plus_minus, supported
from . import style
from .layout import Panel
from .style import MAX_NAMED, PITCH, SIZE, SMALLEST, Spacing, name_columns, name_rows, width

WIDTH = 260.0
MAX_LINEAR = 50
"""The most times that an area may exceed another before the smaller one's bar vanishes."""
_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
_ABOVE |= {"frameon": False, "borderaxespad": 0.1, "handletextpad": 0.3, "columnspacing": 1}


class Estimates(NamedTuple):
    """A value for each class, and the ends of its interval. NaN stands for what is not known."""

    value: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    def caption(self, text: str, level: float | None) -> str:
        """An axis's name, with the level of the intervals if there are any."""
        if level is None or np.isnan(self.low).all():
            return text
        return f"{text}, with {100 * level:g}% intervals"


def pair_panel(
    noun: str, names: Sequence[str], pair: Mapping[str, Estimates], level: float | None
) -> Panel:
    """Two shares of each class side by side, such as precision and recall, by their titles."""
    title, (first, second) = f"{noun} by class", pair.values()

    def draw(ax: Axes) -> None:
        spacing = _frame_rows(ax, names, title, first.caption(noun, level), pad=24)
        rows = np.arange(len(names))
        if spacing.step == 1:
            # Bands tie a pair of dots to its name across the empty part of the plot.
            for row in rows[::2]:
                ax.axhspan(row - 0.5, row + 0.5, color=style.GREY, alpha=0.08, linewidth=0)
        size = float(np.clip(spacing.points / spacing.step / 2.5, 1.5, 5.5))
        dots = []
        for series, shift, marker, colour in zip(
            (first, second), (-0.17, 0.17), "os", style.COLOURS, strict=False
        ):
            ax.hlines(rows + shift, series.low, series.high, color=colour, linewidth=size / 4)
            dots += ax.plot(series.value, rows + shift, marker, color=colour, markersize=size)
        ends = np.concatenate([[0, 1], *first, *second])
        ax.set_xlim(np.nanmin(ends) - 0.02, np.nanmax(ends) + 0.02)
        style.legend(ax, dots, list(pair), markerscale=5.5 / size, **_ABOVE)

    return Panel(title, WIDTH, _height(len(names)), draw)


def area_panel(
    names: Sequence[str], areas: Estimates, mapped: Array, level: float | None, units: str | None
) -> Panel:
    """Each class's estimated area, and its mapped one. Areas that differ widely get a log scale."""
    title, axis = "Estimated area", areas.caption(f"Area ({units})" if units else "Area", level)
    present = areas.value[areas.value > 0]
    is_log = present.size > 0 and present.max() > MAX_LINEAR * present.min()

    def draw(ax: Axes) -> None:
        has_mapped = not np.isnan(mapped).all()
        caption = axis + " (log scale)" * bool(is_log)
        spacing = _frame_rows(ax, names, title, caption, pad=24 if has_mapped else 8)
        rows = np.arange(len(names))
        if is_log:  # where the length of a bar would mean nothing
            ax.set_xscale("log")
            (estimated,) = ax.plot(areas.value, rows, "o", color=style.COLOURS[0], zorder=3)
        else:
            estimated = ax.barh(rows, areas.value, 0.62, color=style.COLOURS[5], linewidth=0)[0]
        reach = (areas.high - areas.low) / 2
        cap = min(3, spacing.points / spacing.step / 5)
        middle = areas.low + reach
        ax.errorbar(middle, rows, xerr=reach, fmt="none", color="black", lw=1, capsize=cap)
        if has_mapped:
            marks = ax.plot(mapped, rows - 0.27, "v", color=style.COLOURS[1], markersize=2 * cap)
            style.legend(ax, [estimated, *marks], ["Estimated", "Mapped"], handlelength=1, **_ABOVE)
        ends = np.fmax(np.fmax(areas.value, areas.high), mapped)
        texts = list(map(_area_text, *areas)) if spacing.step == 1 else []
        for row, text in enumerate(texts):
            place: dict[str, Any] = {"xytext": (5, 0), "textcoords": "offset points"}
            ax.annotate(text, (ends[row], row), fontsize=spacing.size, va="center", **place)
        across = style.room(ax)[0]
        left, right = np.nanmin(areas.low, initial=0), np.nanmax(ends, initial=0) or 1
        for_bars = max(1 - (width(texts, spacing.size) + 10) / across, 0.3)
        ticks = int(across / (width([amount(float(np.ceil(right))), "0.000"], SIZE) + 22))
        if is_log:
            starts = np.concatenate([present, areas.low, mapped])
            left = max(starts[starts > 0].min(), present.min() / 100) / 2
            ax.set_xlim(left, left * (right / left) ** (1 / for_bars))
            powers = np.arange(math.floor(math.log10(right)), math.log10(left), -1.0)
            ax.set_xticks(10 ** powers[:: math.ceil(powers.size / max(ticks * for_bars, 2))])
            ax.xaxis.set_minor_locator(NullLocator())
        else:
            ax.set_xlim(left, left + (right - left) / for_bars)
            ax.xaxis.set_major_locator(MaxNLocator(max(ticks, 1), steps=[1, 2, 2.5, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: amount(x)))

    return Panel(title, WIDTH + (160 if is_log else 60), _height(len(names)), draw)


def _height(classes: int) -> float:
    return max(min(classes * 32.0, 470), min(classes, MAX_NAMED) * PITCH, 110)


def _frame_rows(ax: Axes, names: Sequence[str], title: str, axis: str, pad: float = 8) -> Spacing:
    spacing = Spacing.of(len(names), style.room(ax)[1])
    style.frame(ax, title, axis, spacing.caption("Class"), pad=pad)
    style.grid(ax, "x")
    name_rows(ax, names, spacing)
    if not names:
        style.remark(ax, "No samples")
    return spacing


def _area_text(value: float, low: float, high: float) -> str:
    """An area and its interval, with a ± only if the ends are equally far from it."""
    if np.isnan(low) or np.isclose(high - value, value - low, rtol=1e-6, atol=0):
        return plus_minus(value, (high - low) / 2)
    return "{} ({} to {})".format(*supported(value, low, high))


MAX_WRITTEN = 25
"""The most classes whose cells show their numbers."""
MAX_SHADED = 500
"""The most cells along a side. More would be smaller than a pixel, and some would vanish."""
_SCALES: dict[type, str] = {LogNorm: " (log scale)", PowerNorm: " (square-root scale)"}


class Matrix(NamedTuple):
    """Cells with the truth in rows, and what they measure."""

    title: str
    unit: str
    names: Sequence[str]
    rows: Array
    columns: Array
    masses: Array
    """The masses of the cells that hold anything, each listed once."""
    shares: bool = False
    """Whether the numbers shown are shares of 1."""
    by_row: bool = False
    """Whether each row is to be divided by its total."""
    turned: bool = False
    """Whether it is then drawn with the prediction in rows."""

    @property
    def write(self) -> Callable[[float], str]:
        """How a cell's number is written."""
        return _percent if self.shares else amount


def matrix_panel(matrix: Matrix, max_side: float = MAX_NAMED * PITCH) -> Panel:
    """A square with room for every name, and for every number where classes are few."""
    shades, classes = _shades(matrix), len(matrix.names)
    side = max(classes * PITCH, 470.0)
    if classes <= MAX_WRITTEN:
        cell = max(width(map(matrix.write, shades.flat), SIZE - 1) / 0.8, 26)
        side = max(classes * cell, 230.0)
    side = min(side, max_side)
    return Panel(matrix.title, side, side, partial(_draw, matrix, shades))


def _shades(matrix: Matrix) -> NDArray[np.float64]:
    """The values to colour: the cells, or the largest of each block where they are too many."""
    classes = len(matrix.names)
    step = math.ceil(classes / MAX_SHADED) or 1
    blocks = math.ceil(classes / step)
    shades, values = np.zeros((blocks, blocks)), matrix.masses.astype(np.float64)
    if matrix.by_row:
        values /= np.bincount(matrix.rows, values)[matrix.rows]
        shades[np.bincount(matrix.rows // step, minlength=blocks) == 0] = np.nan
    np.fmax.at(shades, (matrix.rows // step, matrix.columns // step), values)
    return shades.T if matrix.turned else shades


def _draw(matrix: Matrix, shades: NDArray[np.float64], ax: Axes) -> None:
    classes = len(matrix.names)
    side = min(style.room(ax))
    spacing = Spacing.of(classes, side)
    sides = [spacing.caption("Predicted class"), spacing.caption("True class")]
    across, down = reversed(sides) if matrix.turned else sides
    style.frame(ax, matrix.title, across, down)
    if classes:
        end = len(shades) * math.ceil(classes / MAX_SHADED) - 0.5
        image = ax.imshow(
            shades,
            "Blues",
            _choose_scale(matrix, shades),
            aspect="equal",
            interpolation="nearest",
            origin="upper",
            extent=(-0.5, end, end, -0.5),
        )
        _draw_colour_bar(ax, image, matrix, side)
        if classes <= MAX_WRITTEN:
            _write_cells(ax, image, matrix.write, shades, side / classes)
    else:
        style.remark(ax, "No samples")
    ax.grid(visible=False)
    name_rows(ax, matrix.names, spacing)
    name_columns(ax, matrix.names, spacing)


def _choose_scale(matrix: Matrix, shades: NDArray[np.float64]) -> Normalize:
    """Choose the scale of the shades.

    Linear, unless that would leave the errors, or all but the largest class, blank.
    """
    filled = shades[shades > 0]
    top = 1 if matrix.by_row or not filled.size else filled.max()
    if not matrix.by_row and filled.size and top / 1000 > filled.min():
        return LogNorm(filled.min() / 2, top)
    return Normalize(0, top) if len(shades) <= MAX_WRITTEN else PowerNorm(0.5, 0, top)


def _draw_colour_bar(ax: Axes, image: AxesImage, matrix: Matrix, side: float) -> None:
    height = min(1, 400 / side)
    beside = ax.inset_axes((1 + 10 / side, 1 - height, 9 / side, height))
    tick = FuncFormatter(lambda x, _: f"{100 * x:g}%" if matrix.shares else amount(x))
    bar = ax.figure.colorbar(image, cax=beside, format=tick)
    if not isinstance(image.norm, LogNorm):
        whole = matrix.masses.dtype.kind == "i" and not matrix.shares
        bar.locator = MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10])
    bar.minorlocator = NullLocator()
    bar.set_label(matrix.unit + _SCALES.get(type(image.norm), ""), fontsize=SIZE)
    beside.tick_params(labelsize=SIZE - 1, length=2, color=style.GREY)
    beside.spines[:].set_visible(False)


def _write_cells(
    ax: Axes, image: AxesImage, write: Callable[[float], str], shades: Array, cell: float
) -> None:
    texts = [write(value) for value in shades.flat]
    size = min(SIZE + 2, 0.6 * cell, 0.8 * cell * SIZE / width(texts))
    if size < SMALLEST - 1:
        return
    dark = np.ma.filled(image.norm(shades), 0) > 0.6
    for ((row, column), value), text in zip(np.ndenumerate(shades), texts, strict=True):
        colour = "white" if dark[row, column] else "black" if value > 0 else style.GREY
        written = ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
        written.set(usetex=False, in_layout=False)


def _percent(share: float) -> str:
    """A share with one decimal, but never so that a few look like none, or most like all."""
    if math.isnan(share):
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"
