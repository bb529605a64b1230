"""Points or polygons in a pandas or GeoPandas frame."""

from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted
from .._files import FrameName
from .features import Features, Fields


def column_names(name: FrameName) -> list[str]:
    """The names of a frame's columns, but for those of geometries."""
    names = [str(column) for column, dtype in name.frame.dtypes.items() if dtype.name != "geometry"]
    if len(set(names)) < len(names):
        raise InputError(f"In {name}, several columns have one name: {listing(names, 30)}.")
    return names


def read_geometries(name: FrameName, fields: Fields) -> Features:
    """The active geometry of a GeoPandas frame, with some of its columns."""
    frame = name.frame
    if not name.has_geometry:
        raise InputError(f"There is no geometry in {name}. Give a GeoDataFrame of polygons.")
    crs = CRS.from_wkt(frame.crs.to_wkt()) if frame.crs else None
    return _features(name, shapely.force_2d(frame.geometry.to_numpy()), crs, fields)


def read_points(name: FrameName, fields: Fields, x: str, y: str, crs: CRS | None) -> Features:
    """The rows of a frame, as points at the coordinates in two of its columns."""
    axes, _ = Fields({"x": x, "y": y}).among(column_names(name), name)
    try:
        xs, ys = (_values(name, column).astype(np.float64) for column in axes.values())
    except (TypeError, ValueError):
        raise InputError(f"In {name}, {quoted(x)} and {quoted(y)} must hold numbers.") from None
    points = shapely.points(xs, ys)
    points[~np.isfinite(xs + ys)] = None
    return _features(name, points, crs, fields)


def _features(name: FrameName, geometries: Any, crs: CRS | None, fields: Fields) -> Features:
    spellings, columns = fields.among(column_names(name), name)
    values = {column: _values(name, column) for column in columns}
    return Features(str(name), geometries, crs, spellings, values)


def _values(name: FrameName, column: str) -> Array:
    """A column as objects, with None for whatever pandas takes for missing."""
    series = name.frame.iloc[:, list(map(str, name.frame.columns)).index(column)]
    return np.where(series.isna(), np.array(None), series.to_numpy(object))
