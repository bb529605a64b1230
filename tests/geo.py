"""Write small rasters and vector files."""

import warnings

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio.transform import from_origin

UTM = "EPSG:32633"
WEST, NORTH, PIXEL = 500_000, 4_000_000, 30
PLACE = from_origin(WEST, NORTH, PIXEL, PIXEL)


def raster(path, pixels, crs=UTM, transform=PLACE, mask=None, palette=None, **profile):
    bands = np.asarray(pixels)
    bands = bands if bands.ndim == 3 else bands[None]
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            path, "w", count=count, height=height, width=width, dtype=bands.dtype, crs=crs,
            transform=transform, **profile,
        ) as file,
    ):  # fmt: skip
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
        if palette:
            file.write_colormap(1, dict(enumerate(palette)))
    return path


def vector(path, geometries, crs=UTM, layer=None, **fields):
    values = [np.array(v, object if isinstance(v[0], str) else None) for v in fields.values()]
    with warnings.catch_warnings(action="ignore"):
        pyogrio.raw.write(
            str(path), shapely.to_wkb(geometries), values, list(fields), crs=crs, layer=layer,
            geometry_type=geometries[0].geom_type,
        )  # fmt: skip
    return path


def centres(rows, columns):
    """Points in the middle of pixels of the usual grid."""
    return shapely.points(
        WEST + (np.array(columns) + 0.5) * PIXEL, NORTH - (np.array(rows) + 0.5) * PIXEL
    )


def pixels_under(points, transform=PLACE):
    """The rows and columns of a frame's x and y. rasterio 1.4.0 gives them as floats."""
    return tuple(np.int64(rasterio.transform.rowcol(transform, points.x, points.y)))


def box(rows, columns):
    """The polygon around (start, stop) rows and columns of the usual grid."""
    (top, bottom), (left, right) = (
        NORTH - np.multiply(rows, PIXEL),
        WEST + np.multiply(columns, PIXEL),
    )
    return shapely.box(left, bottom, right, top)
