"""Polygons as a layer of a grid."""

from typing import NamedTuple

import numpy as np
import rasterio.features
import shapely
from rasterio.crs import CRS
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._errors import InputError, warn
from .._inputs.column import Column, both
from .._vector.features import Features
from ._gdal import without_placement_warnings
from ._geometry import Outlines, hold_a_centre, overlapping_pairs, reprojected
from ._grid import NOISE, Grid, reproject


class _Placed(NamedTuple):
    """A file's polygons in one CRS, true to pixels of some size."""

    crs: CRS | None
    pixel_size: float
    tree: shapely.STRtree
    outlines: Outlines


class PolygonFile:
    """Each polygon has a value, unless they only mark an area. Tiles share the work on them.

    One more value than there are polygons is that of all that lies outside them.
    """

    def __init__(self, features: Features, values: Column | None) -> None:
        if features.are_points:
            raise InputError(f"{features.path} holds no polygons.")
        self.name, self.features, self.values = features.path, features, values
        self._reach = float(np.abs(shapely.total_bounds(features.geometries)[::2]).max())
        self._placed: list[_Placed] = []

    def on(self, grid: Grid, raster: str, all_touched: bool = False) -> "Polygons":
        """These polygons as a layer of a raster's grid."""
        grid.check_overlay(raster, self.name, self.features.crs)
        if grid.passes_180 and (self.features.crs != grid.crs or self._reach <= 180):
            warn(
                "The raster has longitudes past 180°. Where another file gives those places from "
                "-180° to 180°, they may go unmatched, and be skipped. Shift one file's "
                "longitudes first."
            )
        fitting = (
            p for p in self._placed if p.crs == grid.crs and p.pixel_size < 2 * grid.pixel_size
        )
        return Polygons(self, next(fitting, None) or self._place(grid), grid, all_touched)

    def _place(self, grid: Grid) -> _Placed:
        shapes = reprojected(self.features.geometries, self.features.crs, grid)
        if not np.isfinite(shapely.get_coordinates(shapes)).all():
            raise InputError(
                f"{self.name} has polygons with no place in the raster's CRS. Clip them to the "
                "raster's surroundings first."
            )
        tree = shapely.STRtree(shapes)
        if self.values is not None and not self._placed:
            depth = NOISE * grid.pixel_size
            if overlaps := overlapping_pairs(tree, self.values.values, depth):
                warn(
                    f"In {self.name}, {overlaps:,} pairs of polygons with different values "
                    "overlap. There, the one that comes later in the file counts."
                )
        self._placed.append(placed := _Placed(grid.crs, grid.pixel_size, tree, Outlines(shapes)))
        return placed


class Polygons:
    """A file's polygons on one grid."""

    dtype, block = np.dtype(np.uint32), (1, 1)

    def __init__(self, file: PolygonFile, placed: _Placed, grid: Grid, all_touched: bool) -> None:
        self.name, self.paths, self._values = file.name, [file.name], file.values
        self._placed, self._grid, self._all_touched = placed, grid, all_touched
        self._count = file.features.geometries.size
        self._has_outside = file.values is not None and file.values.values.size > self._count

    def extent(self) -> Array:
        """The left, top, right and bottom of them all, in pixels."""
        if self._has_outside:
            return np.array([0, 0, *self._grid[:2]])
        whole = shapely.box(*shapely.total_bounds(self._placed.tree.geometries))
        bounds: Array = shapely.bounds(self._in_pixels(whole))
        return bounds

    def warn_of_unseen(self, *, off_the_map_too: bool) -> None:
        """Say how many polygons add no pixel, since no count of samples shows them."""
        shapes = self._in_pixels(self._placed.tree.geometries)
        valued = np.ones(shapes.size, bool) if self._values is None else self._values.wanted()
        on_map = shapely.intersects(shapes, shapely.box(0, 0, *self._grid[:2]))
        seen = on_map if self._all_touched else hold_a_centre(shapes, self._grid)
        for unseen, why in (
            (on_map & ~seen, "hold no pixel's centre"),
            (~on_map & off_the_map_too, "lie off the map or have no geometry"),
        ):
            if (
                numbers := np.flatnonzero(
                    unseen if valued is None else unseen & valued[: self._count]
                )
            ).size:
                warn(
                    f"In {self.name}, {numbers.size:,} of {shapes.size:,} polygons {why}, and so "
                    f"count for nothing. The first is number {numbers[0] + 1:,}."
                )

    def _in_pixels(self, shapes: Array) -> Array:
        moved: Array = shapely.transform(
            shapes, lambda xy: np.column_stack(self._grid.to_pixels(*xy.T))
        )
        return moved

    def read(self, window: Window) -> Column:
        """The value at each pixel of a window."""
        left, top, width, height = window.flatten()
        around = np.array([left - 1, top - 1, left + width + 1, top + height + 1])
        numbers = np.zeros((height, width), np.uint32)
        # In pixel coordinates, every window sees exactly the same edges.
        if shapes := [(s, i + 1) for s, i in self._placed.outlines.near(self._grid, around)]:
            shift = rasterio.Affine.translation(left, top)
            with without_placement_warnings():
                rasterio.features.rasterize(
                    shapes, out=numbers, transform=shift, all_touched=self._all_touched
                )
        return self._column(numbers.ravel())

    def at_points(self, xs: Array, ys: Array, crs: CRS | None) -> Column:
        """The value at each point."""
        points = shapely.points(*reproject(xs, ys, crs, self._grid.crs))
        point, polygon = self._placed.tree.query(points, "intersects")
        numbers = np.zeros(xs.size, np.uint32)
        np.maximum.at(numbers, point, (polygon + 1).astype(np.uint32))
        return self._column(numbers)

    def _column(self, numbers: Array) -> Column:
        """From the number of the polygon at each sample, counted from 1."""
        inside = numbers != 0
        if self._values is None:
            return Column(self.name, inside)
        if self._has_outside:
            return self._values.part(np.minimum(numbers - np.uint32(1), self._count))  # 0 wraps
        column = self._values.part(np.maximum(numbers, 1) - 1)
        return column._replace(keep=both(inside, column.keep))
