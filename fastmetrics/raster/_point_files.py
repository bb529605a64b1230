"""Write points with their fields: as a GeoPackage, as GeoJSON, or as CSV."""

import csv
import errno
import io
import math
import warnings
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing
from .._files import StrPath, whole_file
from .._inputs.text import fold, parse_label
from .._render.csv import as_cell
from ._grid import WGS_84, is_on_earth, reproject

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".csv": None}


def check_point_file(path: StrPath, option: str, crs: CRS | None) -> None:
    """Refuse a name that does not tell a format which can hold such points."""
    if (suffix := Path(path).suffix.lower()) not in _DRIVERS:
        raise InputError(f"`{option}` is {path}; for points, end it in {listing(_DRIVERS)}.")
    if _DRIVERS[suffix] == "GeoJSON" and not is_on_earth(crs):
        raise InputError(
            f"`{option}` is {path}, but GeoJSON holds degrees, and these points have no CRS on the "
            "Earth. End it in .gpkg or .csv."
        )


def write_points(
    path: StrPath, xs: Array, ys: Array, crs: CRS | None, fields: dict[str, Array]
) -> None:
    """None or NaN is an empty field. A table gets the coordinates after its first field."""
    path, degrees = Path(path), reproject(xs, ys, crs, WGS_84) if is_on_earth(crs) else ()
    if (driver := _DRIVERS[path.suffix.lower()]) is None:
        places = {"x": xs, "y": ys} | dict(zip(("longitude", "latitude"), degrees, strict=False))
        content = _as_csv(fields, places)
    elif driver == "GeoJSON":  # which RFC 7946 has in degrees
        content = _as_vector(driver, path.stem, shapely.points(*degrees), WGS_84, fields)
    else:
        content = _as_vector(driver, path.stem, shapely.points(xs, ys), crs, fields)
    # Written here, because GDAL does not report every failure to write.
    with whole_file(path) as draft:
        if any(Path(f"{path}-{journal}").exists() for journal in ("wal", "journal")):
            raise OSError(errno.EBUSY, f"Cannot replace {path}: another program has it open")
        draft.write_bytes(content)


def _as_csv(fields: dict[str, Array], places: dict[str, Array]) -> bytes:
    (first, *rest), taken = fields.items(), set(map(fold, fields))
    columns = [first, *(pair for pair in places.items() if pair[0] not in taken), *rest]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(as_cell(name) for name, _ in columns)
    writer.writerows(zip(*(map(_cell, values.tolist()) for _, values in columns), strict=True))
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, str):  # a negative number is no formula
        return as_cell(value) if isinstance(parse_label(value), str) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_vector(
    driver: str, layer: str, points: Array, crs: CRS | None, fields: dict[str, Array]
) -> bytes:
    import pyogrio.raw  # which takes as long as the rest of a small job

    points[~np.isfinite(shapely.get_x(points))] = None
    values, empty = zip(*map(_typed, fields.values()), strict=True)
    # A field of either name would be taken for GeoPackage's own column.
    own = {"FID": "fid", "GEOMETRY_NAME": "geom"} if driver == "GPKG" else {}
    options = {key: f"{name}_" for key, name in own.items() if name in map(fold, fields)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            content := io.BytesIO(),
            shapely.to_wkb(points),
            list(values),
            list(fields),
            field_mask=list(empty),
            layer=layer if layer[:1].isalpha() and not layer.startswith("gpkg") else "points",
            driver=driver,
            geometry_type="Point",
            crs=crs.to_wkt() if crs else None,
            layer_options=options,
            dataset_options={"VERSION": "1.2"} if own else {},  # older GIS warn of later ones
        )
    return content.getvalue()


def _typed(values: Array) -> tuple[Array, Array | None]:
    """Objects as the type that they share, or else as text; and which of them are empty."""
    if values.dtype != object:
        return values, None
    empty = np.array([value is None for value in values], bool)
    are_numbers = {type(value) for value in values[~empty]} <= {bool, int, float}
    if (given := np.array(are_numbers * values[~empty].tolist() or [""])).dtype.kind not in "bif":
        return np.array([None if v is None else str(v) for v in values], object), None
    typed = np.zeros(values.size, given.dtype)
    typed[~empty] = given
    return typed, empty
