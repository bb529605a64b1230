"""Points and polygons from a vector file."""

from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyogrio.errors
import pyogrio.raw
import rasterio.features
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from .._inputs.column import Column
from .._inputs.containers import read
from .._inputs.text import find_name
from ._band import without_placement_warnings
from ._grid import Grid, crs_name, reproject, warn_of_longitudes

_POINTS = [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT]
_POLYGONS = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


class Features:
    """One layer's geometries and the fields that were asked for."""

    def __init__(self, path: str, fields: dict[str, str | None], layer: str | None = None) -> None:
        """`fields` maps an option's name to the field that it gives, None if it is left out."""
        self.path = path
        try:
            layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
            if layer is None and len(layers) != 1:
                raise InputError(
                    f"{path} has {len(layers)} layers with geometry ({listing(layers)}). A "
                    "reference's is chosen with `layer`; a mask or zones need a file of one."
                )
            layer = layers[0] if layer is None else find_name(layer, layers, "layer", path)
            info = pyogrio.read_info(path, layer=layer)
            known = list(info["fields"])
            for option, name in fields.items():
                if name is None:
                    raise InputError(
                        f"Choose a field of {path} with `{option}`: {listing(known, 30)}."
                    )
            self.fields = {o: find_name(str(n), known, "field", path) for o, n in fields.items()}
            wanted = list(self.fields.values())
            meta, _, wkb, values = pyogrio.raw.read(
                path, layer=layer, columns=wanted, force_2d=True
            )
            self.geometries = shapely.from_wkb(wkb)
        except (
            pyogrio.errors.DataSourceError,
            pyogrio.errors.DataLayerError,
            shapely.errors.GEOSException,
        ) as error:
            raise InputError(f"Cannot read {path} as a vector file: {error}") from None
        absent = shapely.is_missing(self.geometries)
        if info["features"] > len(wkb) or (info["driver"] == "ESRI Shapefile" and _cut_short(path)):
            raise InputError(
                f"{path} is truncated or damaged: some of its features cannot be read."
            )
        self.crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
        by_name = dict(zip(meta["fields"], values, strict=True))
        self.columns = {
            option: read(f"{path}, field {quoted(name)},", by_name[name])
            for option, name in self.fields.items()
        }
        kinds = shapely.get_type_id(self.geometries[~absent])
        self.are_points = bool(np.isin(kinds, _POINTS).all())
        if not (self.are_points or np.isin(kinds, _POLYGONS).all()):
            raise InputError(f"{path} must hold only points or only polygons.")

    def check_crs(self, grid: Grid, raster: str) -> None:
        """Refuse to guess where things lie."""
        if bool(self.crs) != bool(grid.crs):
            raise InputError(
                f"Only one side has a CRS: {self.path} has {crs_name(self.crs)}, and {raster} has "
                f"{crs_name(grid.crs)}. Assign the missing one."
            )


def _cut_short(path: str) -> bool:
    """GDAL reads the lost end of a Shapefile as features without geometry."""
    if not (path.lower().endswith(".shp") and Path(path).is_file()):
        return False
    with Path(path).open("rb") as file:
        declared = 2 * int.from_bytes(file.read(28)[24:], "big")  # in 16-bit words
    return Path(path).stat().st_size < declared


def _reach(geometries: Array) -> float:
    return float(np.abs(shapely.total_bounds(geometries)[::2]).max())


class Polygons:
    """Polygons as a layer of a grid. Each has a value, unless they only mark an area."""

    dtype, block = np.dtype(np.uint32), (1, 1)

    def __init__(
        self, features: Features, values: Column | None, grid: Grid, all_touched: bool = False
    ) -> None:
        if features.are_points:
            raise InputError(f"{features.path} holds no polygons.")
        self.name, self.paths = features.path, [features.path]
        if grid.passes_180 and (features.crs != grid.crs or _reach(features.geometries) <= 180):
            warn_of_longitudes("The raster")
        self._values, self._grid, self._all_touched = values, grid, all_touched

        def to_grid(points: Array) -> Array:
            moved = np.column_stack(
                grid.to_pixels(*reproject(points[:, 0], points[:, 1], features.crs, grid.crs))
            )
            if np.isnan(moved).any():
                raise InputError(f"{self.name} has polygons with no place in the raster's CRS.")
            return moved

        # In pixel coordinates, every window sees exactly the same edges.
        self._shapes = shapely.transform(features.geometries, to_grid)
        self._tree = shapely.STRtree(self._shapes)
        if values is not None:
            self._warn_of_overlaps(values.values)

    def _warn_of_overlaps(self, values: Array) -> None:
        a, b = self._tree.query(self._shapes)
        rivals = (a < b) & (values[a] != values[b])
        first, second = (shapely.make_valid(self._shapes[side[rivals]]) for side in (a, b))
        if overlaps := np.count_nonzero(shapely.area(shapely.intersection(first, second)) > 0.01):
            warn(
                f"In {self.name}, {overlaps:,} pairs of polygons with different values overlap. "
                "There, the one that comes later in the file counts."
            )

    def read(self, window: Any) -> Column:
        """The value at each pixel of a window."""
        left, top, width, height = window.flatten()
        near = np.sort(
            self._tree.query(shapely.box(left - 1, top - 1, left + width + 1, top + height + 1))
        )
        numbers = np.zeros((height, width), np.uint32)
        if near.size:
            shapes = zip(self._shapes[near], (near + 1).tolist(), strict=True)
            shift = rasterio.Affine.translation(left, top)
            with without_placement_warnings():
                rasterio.features.rasterize(
                    shapes, out=numbers, transform=shift, all_touched=self._all_touched
                )
        return self._column(numbers.ravel())

    def at_points(self, xs: Array, ys: Array, crs: Any) -> Column:
        """The value at each point."""
        points = shapely.points(*self._grid.to_pixels(*reproject(xs, ys, crs, self._grid.crs)))
        point, polygon = self._tree.query(points, "intersects")
        numbers = np.zeros(xs.size, np.uint32)
        np.maximum.at(numbers, point, (polygon + 1).astype(np.uint32))
        return self._column(numbers)

    def _column(self, numbers: Array) -> Column:
        """From the number of the polygon at each sample, counted from 1."""
        inside = numbers != 0
        if self._values is None:
            return Column(self.name, inside)
        column = self._values.part(np.maximum(numbers, 1) - 1)
        return column._replace(keep=inside if column.keep is None else inside & column.keep)
