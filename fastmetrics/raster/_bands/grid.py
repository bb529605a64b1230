"""Where a raster's pixels lie, the ground that they cover, and the windows to read them in."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from ..._errors import InputError
from ..._inputs.batch import Areas
from .gdal import Handles
from .metadata import coordinates

EARTH_RADIUS = 6_378_137.0
WGS_84 = CRS.from_epsg(4326)

WINDOW = 1 << 22
"""The pixels in a window, unless the files' blocks are larger."""

MAX_WINDOW_BYTES = 16 << 20
NOISE = 0.01
"""The part of a pixel by which two grids' corners may differ, and still be one grid."""

_KNOTS = 16  # along each side of a geolocation array
_SLACK = 1e-7  # of a pixel, so that rounding sends nothing on the western edge around the Earth


class Control(NamedTuple):
    """What places a scene that has no regular grid: control points, geolocation arrays or RPCs."""

    points: list[tuple[float, ...]]
    """The row, column, x and y of each, sorted."""
    crs: CRS | None
    rpcs: dict[str, float | list[float]]

    @classmethod
    def of(cls, file: DatasetReader) -> "Control | None":
        """What places a file, if anything but a grid does."""
        points, crs = file.gcps
        if points:
            return cls(sorted((p.row, p.col, p.x, p.y) for p in points), crs, {})
        if {"X_DATASET", "Y_DATASET"} <= (arrays := file.tags(ns="GEOLOCATION")).keys():
            xs, ys = (_geolocation(file, arrays, axis) for axis in "XY")
            crs = arrays.get("SRS") and CRS.from_user_input(arrays["SRS"])
            return cls.of_arrays(file, xs, ys, crs)
        if not file.rpcs:
            return None
        return cls([], None, {k: v for k, v in file.rpcs.to_dict().items() if k[:3] != "err"})

    @classmethod
    def of_arrays(cls, file: DatasetReader, xs: Array, ys: Array, crs: CRS | None) -> "Control":
        """Control points from coordinates at the knots of a mesh that spans the raster."""
        rows, columns = np.meshgrid(_knots(file.height), _knots(file.width), indexing="ij")
        points = np.stack(np.broadcast_arrays(rows + 0.5, columns + 0.5, xs, ys), axis=-1)
        return cls(list(map(tuple, points.reshape(-1, 4).tolist())), crs or None, {})

    def matches(self, other: "Control") -> bool:
        """Whether they are the same, but for the digits that a format drops."""
        ours, theirs = (np.hstack([*c.points, *c.rpcs.values()]) for c in (self, other))
        alike = self.crs == other.crs and ours.shape == theirs.shape
        return alike and np.allclose(ours, theirs, rtol=1e-9, atol=1e-9, equal_nan=True)


def _knots(length: int) -> Array:
    return np.linspace(0, length - 1, _KNOTS).round().astype(int)


def _geolocation(file: DatasetReader, arrays: dict[str, str], axis: str) -> Array:
    """A geolocation array's values at the knots. One of a single row runs along its own axis."""
    name = arrays[f"{axis}_DATASET"]
    if arrays.get(f"{axis}_DATASET_RELATIVE_TO_SOURCE", "NO").upper() in ("YES", "TRUE", "ON", "1"):
        name = str(Path(file.name).parent / name)
    with Handles(name).borrow() as array:
        band, width = int(arrays.get(f"{axis}_BAND", 1)), array.width
        lines = [array.read(band, window=Window(0, row, width, 1)) for row in _knots(array.height)]
        values = np.concatenate(lines)[:, _knots(width)]
        return values.T if axis == "Y" and array.height == 1 else values


class Grid(NamedTuple):
    """A raster's size, and its place on the ground."""

    width: int
    height: int
    transform: rasterio.Affine
    crs: CRS
    control: Control | None = None

    @classmethod
    def of(cls, file: DatasetReader) -> "Grid":
        """The grid of an open file."""
        control = Control.of(file) if file.transform.is_identity else None
        grid = cls(file.width, file.height, file.transform, None if control else file.crs, control)
        return grid._by_axes(file) if file.driver in ("netCDF", "Zarr") and not control else grid

    def _by_axes(self, file: DatasetReader) -> "Grid":
        """GDAL takes the last dimension for x whatever it is, and degrees for no CRS."""
        x, y = coordinates(file, "x"), coordinates(file, "y")
        if x is None or y is None:
            return self
        crs = self.crs or (WGS_84 if x.in_degrees and y.in_degrees else None)
        t = self.transform
        across, down = (t.c, t.a, self.width), (t.f, t.e, self.height)
        if _runs_along(x.centres, *across) and _runs_along(y.centres, *down):
            return self._replace(crs=crs)
        if _runs_along(y.centres, *across) and _runs_along(x.centres, *down):
            return self._replace(crs=crs, transform=rasterio.Affine(0, t.e, t.f, t.a, 0, t.c))
        if not t.is_identity or sorted(self[:2]) != sorted((x.centres.size, y.centres.size)):
            return self
        xs, ys = (axis.centres[_knots(axis.centres.size)] for axis in (x, y))  # unevenly spaced
        return self._replace(crs=None, control=Control.of_arrays(file, xs, ys[:, None], crs))

    @property
    def is_on_earth(self) -> bool:
        """Whether its CRS says where on the Earth it lies."""
        return is_on_earth(self.crs)

    @property
    def is_rotated(self) -> bool:
        """Whether its rows and columns run askew to the axes of its CRS."""
        return bool(self.transform.b or self.transform.d)

    @property
    def pixel_size(self) -> float:
        """The side of a square as large as a pixel, in the units of the CRS."""
        return math.sqrt(abs(self.transform.determinant))

    @property
    def is_placed(self) -> bool:
        """Whether it is more than a picture."""
        return bool(self.crs) or not self.transform.is_identity

    def coarsened(self, side: int) -> "Grid":
        """A grid with a pixel for each square of this one. Control points do not carry over."""
        transform = self.transform
        if self.is_placed:
            transform *= rasterio.Affine.scale(side)
        return Grid(-(-self.width // side), -(-self.height // side), transform, self.crs)

    def differences(self, other: "Grid") -> list[str]:
        """How two grids differ, in words. Empty if they are one."""
        phrases = []
        if self[:2] != other[:2]:
            phrases.append(
                f"size {self.width} × {self.height} against {other.width} × {other.height}"
            )
        if self.crs != other.crs:
            phrases.append(f"CRS {crs_name(self.crs)} against {crs_name(other.crs)}")
        if self.control and other.control and not self.control.matches(other.control):
            phrases.append("other control points, geolocation arrays or RPCs")
        corners = np.array([0, self.width] * 2), np.array([0, 0, self.height, self.height])
        moved = self.to_pixels(*other.to_ground(*corners))
        if np.abs(np.subtract(moved, corners)).max() > NOISE:
            phrases.append(f"{self._placement()} against {other._placement()}")
        return phrases

    def _placement(self) -> str:
        t = self.transform
        turned = f", rotation ({t.b:.12g}, {t.d:.12g})" if self.is_rotated else ""
        return f"origin ({t.c:.12g}, {t.f:.12g}), pixel size ({t.a:.12g}, {t.e:.12g}){turned}"

    def to_ground(self, columns: Array, rows: Array) -> tuple[Array, Array]:
        """The coordinates of positions in the raster."""
        t = self.transform
        return t.c + t.a * columns + t.b * rows, t.f + t.d * columns + t.e * rows

    def to_pixels(self, xs: Array, ys: Array) -> tuple[Array, Array]:
        """The fractional columns and rows of coordinates."""
        t = self.transform
        xs, ys = xs - t.c, ys - t.f  # first, so that a point on a pixel's edge stays on it
        return (t.e * xs - t.b * ys) / t.determinant, (t.a * ys - t.d * xs) / t.determinant

    def holds(self, columns: Array, rows: Array) -> Array:
        """Whether fractional columns and rows lie on the raster."""
        return ((columns >= 0) & (columns < self.width)) & ((rows >= 0) & (rows < self.height))

    def envelope(self, left: float, top: float, right: float, bottom: float) -> list[float]:
        """The least and then the greatest x and y of a rectangle of pixels."""
        xs, ys = self.to_ground(np.array([left, right] * 2), np.array([top, top, bottom, bottom]))
        return [xs.min(), ys.min(), xs.max(), ys.max()]

    def wrapped(self, xs: Array) -> Array:
        """Longitudes turned by whole circles into the grid's own range. Others stay as they are."""
        if not (self.crs and self.crs.is_geographic):
            return xs
        circle = round(math.tau / self.crs.units_factor[1], 6)
        west = self.envelope(0, 0, self.width, self.height)[0] - _SLACK * self.pixel_size
        return xs - circle * np.floor((xs - west) / circle)  # type: ignore[no-any-return]

    def check_overlay(self, name: str, path: str, crs: CRS | None) -> None:
        """Refuse to guess where the features of a file lie on the raster of this name."""
        if self.control and crs:
            raise InputError(
                f"{name} is placed only by control points, geolocation arrays or RPCs, so {path} "
                "cannot be laid over it. Warp it onto a regular grid first."
            )
        if bool(crs) != bool(self.crs):
            raise InputError(
                f"Only one side has a CRS: {path} has {crs_name(crs)}, and {name} has "
                f"{crs_name(self.crs)}. Assign the missing one."
            )

    def windows(self, blocks: Iterable[tuple[int, int]], pixel_bytes: int) -> list[Window]:
        """Windows that follow the blocks (rows, columns) of all the files, so each is read once."""
        heights, widths = zip(*blocks, strict=True)
        rows, columns = min(_common(heights), self.height), min(_common(widths), self.width)
        columns = min(columns * max(1, WINDOW // (rows * columns)), self.width)
        rows *= max(1, WINDOW // (rows * columns))
        while rows * columns * pixel_bytes > MAX_WINDOW_BYTES and rows > 1:
            rows = math.ceil(rows / 2)
        return [
            Window(column, row, min(columns, self.width - column), min(rows, self.height - row))
            for row in range(0, self.height, rows)
            for column in range(0, self.width, columns)
        ]


def _runs_along(centres: Array, edge: float, step: float, length: int) -> bool:
    """Whether coordinates, in either direction, are those of a row or a column of pixels."""
    ends = sorted([edge + step / 2, edge + step * (length - 0.5)])
    error = np.abs(np.subtract(ends, [centres.min(), centres.max()])).max()
    return bool(centres.size == length and error < abs(step) / 2)


def _common(lengths: tuple[int, ...]) -> int:
    """A length that every block divides, unless that is much more than the longest."""
    return common if (common := math.lcm(*lengths)) <= 4 * max(lengths) else max(lengths)


def is_on_earth(crs: CRS | None) -> bool:
    """Whether a CRS is more than a local one."""
    return bool(crs and (crs.is_projected or crs.is_geographic))


def metres_per_unit(crs: CRS) -> float:
    """The length of a CRS's unit. That of an angle is taken along the equator."""
    return float(crs.units_factor[1] * (EARTH_RADIUS if crs.is_geographic else 1))


def crs_name(crs: CRS | None) -> str:
    """A CRS in a few words."""
    if not crs:
        return "none"
    authority = crs.to_authority(100)
    return ":".join(authority) if authority else crs.to_proj4() or "unnamed"


def reproject(xs: Array, ys: Array, source: CRS | None, target: CRS | None) -> tuple[Array, Array]:
    """Coordinates in another CRS. Those that have no place in it become NaN."""
    if source == target or not xs.size:
        return xs, ys
    try:
        moved = np.array(rasterio.warp.transform(source, target, xs, ys))
    except CPLE_BaseError:  # one point without a place fails them all, so look for it
        if xs.size == 1:
            return np.array([np.nan]), np.array([np.nan])
        half = xs.size // 2
        halves = (reproject(xs[part], ys[part], source, target) for part in np.s_[:half, half:])
        moved = np.concatenate(list(halves), axis=1)
    moved[~np.isfinite(moved)] = np.nan
    return moved[0], moved[1]


_ECCENTRICITY_SQUARED = 0.006_694_379_990_14

_KNOT_METRES = 10_000
"""Between exact areas this far apart, a straight line errs by about a millionth."""

_OUTLINE_METRES = 50_000  # over which the outline of a world map is all but straight
# Cylindrical maps may run on past 180°, and a UTM zone is far from any outline.
_NO_OUTLINE = "merc", "webmerc", "eqc", "cea", "mill", "gall", "utm"


def scales(grid: Grid, bounds: Array) -> Array:
    """Ground area over nominal area, at a few places within some bounds in pixels."""
    if not grid.is_on_earth or grid.transform.is_identity:
        return np.empty(0)
    places = np.meshgrid(*np.linspace(bounds[:2], bounds[2:], 5).T)
    ratios: Array = _exact(grid, *places) / nominal_square_metres(grid)
    return ratios[ratios > 0]


def nominal_square_metres(grid: Grid) -> float:
    """The area of a pixel where the projection does not stretch it."""
    return float(abs(grid.transform.determinant) * metres_per_unit(grid.crs) ** 2)


def square_metres(grid: Grid, window: Window) -> Areas:
    """The area of each pixel on the ellipsoid: exact at some, and interpolated between them.

    The exact ones are chosen for the whole grid, so a pixel has the same area in any window.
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
    # Pixels on a world map's outline reach off the Earth, and most such maps keep areas.
    knots[np.isnan(knots)] = nominal_square_metres(grid)
    lines = np.array([np.interp(np.arange(left, right), columns, row) for row in knots])
    above, below = np.divmod(np.arange(top, bottom) - rows[0], step)
    gaps = np.diff(rows, append=rows[-1] + 1)  # the grid's last row has no line below it
    return Areas(np.vstack([lines, lines[-1]]), above, below / gaps[above])


def has_corners_off_earth(grid: Grid) -> bool:
    """Whether some of a projected grid lies outside the outline of the world."""
    if not (grid.crs and grid.crs.is_projected) or grid.crs.to_dict().get("proj") in _NO_OUTLINE:
        return False
    columns, rows = (np.linspace(0.5, length - 0.5, 9) for length in (grid.width, grid.height))
    placed = _have_a_place(grid, *np.meshgrid(columns, rows))
    return bool(placed.any() and not placed.all())  # a map of another planet has no place at all


def on_earth(grid: Grid, window: Window) -> Array:
    """Whether each pixel of a window, row by row, has its centre on the Earth.

    Pixels are tried one by one only in the squares whose corners differ.
    """
    (top, bottom), (left, right) = window.toranges()
    side = max(1, int(_OUTLINE_METRES / (metres_per_unit(grid.crs) * grid.pixel_size)))
    down, across = np.arange(top, bottom) // side, np.arange(left, right) // side
    edges = (side * np.arange(squares[0], squares[-1] + 2) for squares in (across, down))
    placed = _have_a_place(grid, *np.meshgrid(*edges)).astype(np.uint8)
    corners = placed[:-1, :-1] + placed[:-1, 1:] + placed[1:, :-1] + placed[1:, 1:]
    corners = corners[np.ix_(down - down[0], across - across[0])]
    inside: Array = corners == 4
    rows, columns = np.nonzero((corners > 0) & ~inside)
    inside[rows, columns] = _have_a_place(grid, columns + left + 0.5, rows + top + 0.5)
    return inside.ravel()


def _have_a_place(grid: Grid, columns: Array, rows: Array) -> Array:
    """Off the Earth, a projection gives either no longitude, or that of a place elsewhere."""
    xs, ys = grid.to_ground(columns.ravel(), rows.ravel())
    longitudes, latitudes = reproject(xs, ys, grid.crs, WGS_84)
    placed: Array = np.isfinite(longitudes + latitudes)
    back_xs, back_ys = reproject(longitudes[placed], latitudes[placed], WGS_84, grid.crs)
    strayed = np.hypot(back_xs - xs[placed], back_ys - ys[placed]) * metres_per_unit(grid.crs)
    placed[placed] = strayed < _OUTLINE_METRES
    return placed.reshape(columns.shape)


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
