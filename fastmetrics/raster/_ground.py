"""The ground that a raster's pixels cover, whatever its projection."""

import numpy as np
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._inputs.patch import Areas
from ._grid import EARTH_RADIUS, WGS_84, Grid, metres_per_unit, reproject

_ECCENTRICITY_SQUARED = 0.006_694_379_990_14

_KNOT_METRES = 10_000
"""Between exact areas this far apart, a straight line errs by about a millionth."""


def scales(grid: Grid, bounds: Array) -> Array:
    """Ground area over nominal area, at a few places within some bounds in pixels."""
    if not grid.is_on_earth or grid.transform.is_identity:
        return np.empty(0)
    places = np.meshgrid(*np.linspace(bounds[:2], bounds[2:], 5).T)
    found: Array = _exact(grid, *places) / nominal_square_metres(grid)
    return found[found > 0]


def nominal_square_metres(grid: Grid) -> float:
    """The area of a pixel where the projection does not stretch it."""
    return float(abs(grid.transform.determinant) * metres_per_unit(grid.crs) ** 2)


def square_metres(grid: Grid, window: Window) -> Areas:
    """The area of each pixel on the ellipsoid: exact at some, and interpolated between them.

    Those are chosen for the whole grid, so a pixel has the same area in any window.
    """
    metres = metres_per_unit(grid.crs)
    t = grid.transform
    step = max(1, int(_KNOT_METRES / (metres * max(np.hypot(t.a, t.d), np.hypot(t.b, t.e)))))
    (top, bottom), (left, right) = window.toranges()
    rows, columns = (
        np.unique(np.arange(start - start % step, stop + step, step).clip(max=length - 1))
        for start, stop, length in ((top, bottom, grid.height), (left, right, grid.width))
    )
    knots = _exact(grid, *np.meshgrid(columns + 0.5, rows + 0.5))
    # A world map's corners are off the Earth, and such maps keep areas.
    knots[np.isnan(knots)] = nominal_square_metres(grid)
    lines = np.array([np.interp(np.arange(left, right), columns, row) for row in knots])
    above, below = np.divmod(np.arange(top, bottom) - rows[0], step)
    gaps = np.diff(rows, append=rows[-1] + 1)  # the grid's last row has no line below it
    return Areas(np.vstack([lines, lines[-1]]), above, below / gaps[above])


def _exact(grid: Grid, columns: Array, rows: Array) -> Array:
    """From the pixel's two axes as vectors in space, which have no trouble at poles or at 180°."""

    across = columns.ravel() + np.array([[0.5], [-0.5], [0], [0]])
    down = rows.ravel() + np.array([[0], [0], [0.5], [-0.5]])
    ground = grid.to_ground(across.ravel(), down.ravel())
    longitude, latitude = np.radians(reproject(*ground, grid.crs, WGS_84))
    normal = EARTH_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    from_axis = normal * np.cos(latitude)
    height = normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
    in_space = [from_axis * np.cos(longitude), from_axis * np.sin(longitude), height]
    right, left, below, above = np.column_stack(in_space).reshape(4, -1, 3)
    areas: Array = np.linalg.norm(np.cross(right - left, below - above), axis=1)
    return areas.reshape(columns.shape)
