"""Read a band on another grid, by looking up the pixel that holds each centre."""

import math

import numpy as np
from rasterio.windows import Window, subdivide

from fastmetrics_kernels.jit import Array

from ..._errors import InputError
from ..._inputs.column import Column
from .band import Band
from .grid import Grid, reproject

_LOOKUPS = 1 << 19  # at a time, since each takes some 50 bytes
_KNOT_SPACING = 16
_TIE = 1e-7  # of a pixel: rounding must not move a centre off the edge that it lies on


class Aligned:
    """A band as a layer of another grid. Its values and its mask pass through unchanged."""

    block = (512, 512)

    def __init__(self, band: Band, grid: Grid) -> None:
        self._band, self._grid, self.dtype = band, grid, band.dtype

    def read(self, window: Window) -> Column:
        """The pixels of a window of the other grid."""
        band, shape = self._band, (window.height, window.width)
        values, keep = np.zeros(shape, self.dtype), np.zeros(shape, bool)
        for part in self._parts(*shape):
            columns, rows = self._locate(
                window.col_off + part.col_off + np.arange(part.width) + 0.5,
                window.row_off + part.row_off + np.arange(part.height) + 0.5,
            )
            if (inside := band.grid.holds(columns, rows)).any():
                axes = (np.broadcast_to(axis, inside.shape) for axis in (rows, columns))
                pixels = (axis[inside].astype(np.intp) for axis in axes)
                here = part.toslices()
                values[here][inside], keep[here][inside] = band.pick(*pixels)
        return band.column(values, keep)

    def _parts(self, height: int, width: int) -> list[Window]:
        """Rows for a file of strips, and columns for one of tiles."""
        whole = Window(0, 0, width, height)
        if self._band.block[1] >= self._band.grid.width:
            return list(subdivide(whole, math.ceil(_LOOKUPS / width), width))
        return list(subdivide(whole, height, math.ceil(_LOOKUPS / height)))

    def _locate(self, across: Array, down: Array) -> tuple[Array, Array]:
        """The band's fractional columns and rows under a mesh of centres, ready to broadcast."""
        ours, theirs = self._grid, self._band.grid
        if ours.crs != theirs.crs:
            return self._interpolated(across, down)
        if ours.is_rotated or theirs.is_rotated:
            columns, rows = self._exact(across, down[:, None])
        else:
            columns, rows = self._exact(across, down[:1])[0], self._exact(across[:1], down)[1]
            rows = rows[:, None]
        return columns + _TIE, rows + _TIE

    def _exact(self, across: Array, down: Array) -> Array:
        theirs = self._band.grid
        xs, ys = self._grid.to_ground(across, down)
        moved_xs, moved_ys = reproject(xs.ravel(), ys.ravel(), self._grid.crs, theirs.crs)
        return np.reshape(theirs.to_pixels(theirs.wrapped(moved_xs), moved_ys), (2, *xs.shape))

    def _interpolated(self, across: Array, down: Array) -> tuple[Array, Array]:
        """Reprojecting is slow, so it is done at knots, and where they leave a pixel in doubt."""
        cells = [math.ceil(centres.size / _KNOT_SPACING) for centres in (across, down)]
        steps = [np.arange(2 * n + 1) * (_KNOT_SPACING / 2) for n in cells]
        exact = self._exact(across[0] + steps[0], down[0] + steps[1][:, None])
        knots = exact[:, ::2, ::2]
        # A line strays most halfway between its knots. The margin also covers uneven bends.
        strayed = np.abs(_refined(knots, 2) - exact[:, :-1, :-1]).max(axis=0)
        margin = 4 * strayed.reshape(cells[1], 2, cells[0], 2).max(axis=(1, 3)) + _TIE
        mesh = np.s_[: down.size, : across.size]
        margin = margin.repeat(_KNOT_SPACING, 0).repeat(_KNOT_SPACING, 1)[mesh]
        columns, rows = (axis[mesh] for axis in _refined(knots, _KNOT_SPACING))
        is_sure = np.abs(columns - np.rint(columns)) > margin  # and not NaN
        is_sure &= np.abs(rows - np.rint(rows)) > margin
        i, j = np.nonzero(~is_sure)
        columns[i, j], rows[i, j] = self._exact(across[j], down[i])
        return columns, rows


def _refined(knots: Array, times: int) -> Array:
    """Interpolate the last two axes linearly, up to but without their last knots."""
    shares = np.arange(times) / times
    wide = knots[..., :-1, None] + np.diff(knots)[..., None] * shares
    wide = wide.reshape(*knots.shape[:-1], -1)
    tall: Array = wide[:, :-1, None] + np.diff(wide, axis=1)[:, :, None] * shares[:, None]
    return tall.reshape(len(knots), -1, wide.shape[-1])


def align(band: Band, counted_on: Band, choice: str | None) -> tuple[Band | Aligned, str]:
    """A band as a layer of another's grid, as far as `choice` allows, and a word for the way."""
    grid, native = counted_on.grid, band.grid
    first, second = (band, counted_on) if band.side.role == "true" else (counted_on, band)
    if not (differences := first.grid.differences(second.grid)):
        return band, "same" if grid.is_placed else "pixels"
    problem = f"{first.name} and {second.name} are on different grids: {'; '.join(differences)}."
    is_same_size = grid[:2] == native[:2]
    if choice == "pixels" or not any(g.is_placed or g.control for g in (grid, native)):
        if not is_same_size:
            raise InputError(f"{problem} Comparing by position needs equal sizes.")
        return band, "pixels"
    by_position = ' If the pixels correspond by position, use `align="pixels"`.' * is_same_size
    if grid.control or native.control:
        raise InputError(
            f"{problem} {(band if native.control else counted_on).name} is placed only by control "
            f"points, geolocation arrays or RPCs. Warp it onto a regular grid.{by_position}"
        )
    if bool(grid.crs) != bool(native.crs) or grid.is_placed != native.is_placed:
        lacking = band if grid.crs or not native.is_placed else counted_on
        raise InputError(f"{problem} {lacking.name} has no CRS. Assign it one.{by_position}")
    if choice is None:
        raise InputError(
            f'{problem} Choose the grid to count on with `align="true"` or `align="pred"`.'
            f"{by_position}"
        )
    return Aligned(band, grid), "true" if choice == "true" else "pred"
