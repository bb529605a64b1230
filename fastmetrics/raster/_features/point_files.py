"""Write points with their fields: as a GeoPackage, as GeoJSON, or as CSV."""

import csv
import errno
import io
import itertools
import math
import shutil
import warnings
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing
from ..._files import StrPath, is_absent, is_address, path_of, whole_file
from ..._inputs.text import fold, parse_label
from ..._render.flat import as_cell
from .._bands.grid import WGS_84, is_on_earth, reproject
from .._bands.sides import ask_geopackage

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".csv": None}
_DATABASE_MARK = b"SQLite format 3\0"


def check_point_file(path: StrPath, option: str, crs: CRS | None) -> None:
    """Refuse a name that does not tell a format which can hold such points."""
    if (suffix := path_of(path).suffix.lower()) not in _DRIVERS:
        raise InputError(f"`{option}` is {path}; for points, end it in {listing(_DRIVERS)}.")
    if is_address(path) and (option == "out" or suffix == ".gpkg") and not is_absent(path):
        raise InputError(
            f"`{option}` is {path}, which exists, and may hold interpreted points or other layers. "
            "In a bucket those would be lost, so choose another name."
        )
    if _DRIVERS[suffix] == "GeoJSON" and not is_on_earth(crs):
        raise InputError(
            f"`{option}` is {path}, but GeoJSON holds degrees, and these points have no CRS on the "
            "Earth. End it in .gpkg or .csv."
        )


def write_points(
    output: StrPath,
    xs: Array,
    ys: Array,
    crs: CRS | None,
    fields: dict[str, Array],
    marks: set[str],
) -> None:
    """Write points, where None or NaN is an empty field.

    A table gets the coordinates after its first field. A GeoPackage keeps its layers, but for an
    earlier output, which is known by its name and by having the fields in `marks`.
    """
    path, degrees = Path(output), reproject(xs, ys, crs, WGS_84) if is_on_earth(crs) else ()
    driver, layer = _DRIVERS[path_of(output).suffix.lower()], _layer_name(path_of(output))
    if driver == "GeoJSON":  # which RFC 7946 has in degrees
        (xs, ys), crs = degrees, WGS_84  # type: ignore[misc]
    with whole_file(output) as draft:
        if any(Path(f"{path}-{journal}").exists() for journal in ("wal", "journal")):
            raise OSError(errno.EBUSY, f"Cannot replace {path}: another program has it open")
        if driver is None:
            places = {"x": xs, "y": ys}
            places |= dict(zip(("longitude", "latitude"), degrees, strict=False))
            draft.write_bytes(_as_csv(fields, places))
        elif is_geopackage(path):
            shutil.copyfile(path, draft)
            _add_layer(draft, output_layer(path, marks), shapely.points(xs, ys), crs, fields)
        else:  # through memory, because GDAL does not report every failure to write
            content = io.BytesIO()
            _write_layer(content, driver, layer, shapely.points(xs, ys), crs, fields)
            draft.write_bytes(content.getvalue())


def is_geopackage(path: Path) -> bool:
    """Whether a file exists, and is named and starts as a GeoPackage does."""
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_DATABASE_MARK)) == _DATABASE_MARK


def output_layer(path: Path, marks: set[str]) -> str:
    """The layer to write in a GeoPackage: an earlier output's, or else one with a free name."""
    first = _layer_name(path)
    names = itertools.chain([first], (f"{first}_{number}" for number in itertools.count(1)))
    while True:
        name = next(names)
        fields = ask_geopackage(path, "SELECT name FROM pragma_table_info(?)", name)
        if not fields or marks <= fields:
            return name


def _layer_name(path: Path) -> str:
    return path.stem if path.stem[:1].isalpha() and not path.stem.startswith("gpkg") else "points"


def _add_layer(
    draft: Path, layer: str, points: Array, crs: CRS | None, fields: dict[str, Array]
) -> None:
    """Write into a copy of a GeoPackage, and check that the points and its tables are there."""
    import pyogrio.errors

    try:
        tables = layers_of(draft)
        _write_layer(str(draft), "GPKG", layer, points, crs, fields)
        written = pyogrio.read_info(draft, layer=layer)["features"]
        is_whole = written == points.size and tables <= layers_of(draft)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, InputError):
        is_whole = False
    if not is_whole:
        raise OSError(errno.EIO, f"Cannot add the layer {layer}; the disk may be full")


def layers_of(path: Path) -> set[str]:
    """The layers of a GeoPackage, rasters too, in lower case."""
    return set(map(str.lower, ask_geopackage(path, "SELECT table_name FROM gpkg_contents")))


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


def _write_layer(
    target: str | io.BytesIO,
    driver: str,
    layer: str,
    points: Array,
    crs: CRS | None,
    fields: dict[str, Array],
) -> None:
    import pyogrio.raw  # which takes as long as the rest of a small job

    points[~np.isfinite(shapely.get_x(points))] = None
    values, empty = zip(*map(_typed, fields.values()), strict=True)
    # A field of either name would be taken for GeoPackage's own column.
    reserved = {"FID": "fid", "GEOMETRY_NAME": "geom"} if driver == "GPKG" else {}
    options = {key: f"{name}_" for key, name in reserved.items() if name in map(fold, fields)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            target,
            shapely.to_wkb(points),
            list(values),
            list(fields),
            field_mask=list(empty),
            layer=layer,
            driver=driver,
            geometry_type="Point",
            crs=crs.to_wkt() if crs else None,
            layer_options=options,
            dataset_options={"VERSION": "1.2"} if reserved else {},  # old GIS warn of later ones
        )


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
