"""The ground area of each class of a map, whatever its projection."""

import functools
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.count import count
from .._errors import InputError
from .._inputs.batch import Batch, Skipping, Source
from .._inputs.column import Column
from .._jobs.files import Files
from .._jobs.run import Job
from ._band import Band
from ._grid import Grid, reproject
from ._scene import OnMap, align

# WGS 84
_RADIUS = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.006_694_379_990_14

_KNOT_METRES = 10_000
"""Between exact areas this far apart, a straight line errs by about a millionth."""


def hectares(job: Job) -> dict[Any, float]:
    """The area of each class that counts, inside the mask."""
    sample = job.files
    assert isinstance(sample, OnMap)
    crs = sample.map.grid.crs
    if not (crs and (crs.is_projected or crs.is_geographic)):
        raise InputError(f"{sample.map.name} has no CRS to measure areas in. Give them in `sizes`.")
    for layer in sample.overlays.values():
        if isinstance(layer, Band):
            align(layer, sample.map, job.options.align)
    ignored = sample.skipping(job.options, scores=False).ignore_pred
    cells = count(_Measured(sample).source(job.threads), Skipping((), ignored, "skip"), job.threads)
    found, labels = cells.pooled(), cells.labels[1]
    areas = np.bincount(found.pred, found.masses, len(labels)) / 10_000
    return dict(sorted(zip(labels, areas.tolist(), strict=True)))


class _Measured(Files):
    """The map's pixels, weighted by their square metres."""

    def __init__(self, sample: OnMap) -> None:
        self._sample, self._grid = sample, sample.map.grid

    def reads(self, threads: int) -> Source:
        blocks = [layer.block for layer in (self._sample.map, *self._sample.overlays.values())]
        return [functools.partial(self._read, window) for window in self._grid.windows(blocks, 16)]

    def _read(self, window: Any) -> Batch:
        classes = self._sample.map.read(window)
        anything = Column("", np.zeros(classes.values.size, bool))
        areas = Column(
            f"The ground area of {classes.name}", square_metres(self._grid, window).ravel()
        )
        return self._sample.overlaid(Batch(anything, (classes,), areas), "read", window)


def square_metres(grid: Grid, window: Any) -> Array:
    """The area of each pixel on the ellipsoid: exact at some, and interpolated between them."""
    metres = grid.crs.units_factor[1] * (_RADIUS if grid.crs.is_geographic else 1)
    t = grid.transform
    step = max(1, int(_KNOT_METRES / (metres * max(np.hypot(t.a, t.d), np.hypot(t.b, t.e)))))
    rows, columns = (
        np.unique(np.append(np.arange(0, n, step), n - 1)) for n in (window.height, window.width)
    )
    knots = _exact(grid, *np.meshgrid(columns + window.col_off + 0.5, rows + window.row_off + 0.5))
    # A world map's corners are off the Earth, and such maps keep areas.
    knots[np.isnan(knots)] = abs(t.determinant) * metres**2
    across = np.array([np.interp(np.arange(window.width), columns, row) for row in knots])
    areas = np.empty((window.height, window.width))
    areas[-1] = across[-1]
    for i in range(rows.size - 1):
        share = np.arange(rows[i + 1] - rows[i]) / (rows[i + 1] - rows[i])
        between = areas[rows[i] : rows[i + 1]]
        np.multiply.outer(share, across[i + 1] - across[i], out=between)
        between += across[i]
    return areas


def _exact(grid: Grid, columns: Array, rows: Array) -> Array:
    """From the pixel's two axes as vectors in space, which have no trouble at poles or at 180°."""

    def in_space(across: float, down: float) -> Array:
        ground = grid.to_ground(columns.ravel() + across, rows.ravel() + down)
        longitude, latitude = np.radians(reproject(*ground, grid.crs, "EPSG:4326"))
        normal = _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
        from_axis = normal * np.cos(latitude)
        height = normal * (1 - _ECCENTRICITY_SQUARED) * np.sin(latitude)
        return np.column_stack(
            [from_axis * np.cos(longitude), from_axis * np.sin(longitude), height]
        )

    axes = in_space(0.5, 0) - in_space(-0.5, 0), in_space(0, 0.5) - in_space(0, -0.5)
    return np.linalg.norm(np.cross(*axes), axis=1).reshape(columns.shape)  # type: ignore[no-any-return]
