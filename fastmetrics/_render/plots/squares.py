"""A figure of each square of a raster, as a map."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fastmetrics_kernels.jit import Array

from .layout import Panel
from .style import SIZE, frame, remark

_WIDEST, _TALLEST, _LEAST = 560.0, 340.0, 60.0
_OUTLIERS = 2  # the percentage of the worst squares that share the darkest colour


def square_map(
    title: str, image: Array, outline: Mapping[str, tuple[float, float]], *, lower_is_better: bool
) -> Panel:
    """The worst squares are darkest. `outline` has the ends of the axis across, and then down."""
    (across, (left, right)), (down, (top, bottom)) = outline.items()
    scale = min(_WIDEST / abs(right - left), _TALLEST / abs(bottom - top))
    defined = image[np.isfinite(image)]

    def draw(ax: Axes) -> None:
        frame(ax, title, across, down)
        if not defined.size:
            remark(ax, "No square has this figure.")
            return
        percents = (0, 100 - _OUTLIERS) if lower_is_better else (_OUTLIERS, 100)
        low, high = np.percentile(defined, percents, method="nearest")
        if low == high:
            low, high = defined.min(), defined.max()
        picture = ax.imshow(
            image,
            colormaps["viridis_r" if lower_is_better else "viridis"],
            vmin=low,
            vmax=high,
            extent=(left, right, bottom, top),
            interpolation="nearest",
        )
        ax.ticklabel_format(style="plain", useOffset=False)
        ax.xaxis.set_major_locator(MaxNLocator(max(int(scale * abs(right - left) / 80), 1)))
        beyond = "min" if defined.min() < low else "max" if defined.max() > high else "neither"
        key = ax.figure.colorbar(picture, ax.inset_axes((1.03, 0, 0.03, 1)), extend=beyond)
        key.ax.tick_params(labelsize=SIZE)

    width, height = (max(scale * abs(length), _LEAST) for length in (right - left, bottom - top))
    return Panel(title, width, height, draw)
