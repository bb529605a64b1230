"""Points or polygons with their fields, and GeoParquet, which GDAL is seldom built to read."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, require_extra
from .._files import PARQUET_SUFFIXES
from .._inputs.containers import read
from .._inputs.text import find_name, matching_names

_POINTS = [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT]
_POLYGONS = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


class Fields(NamedTuple):
    """The fields to read."""

    named: Mapping[str, str | None]
    """The field that each option names. None where the user left a needed one out."""
    optional: tuple[str, ...] = ()
    """Fields that are read if the file has them, and that stand for themselves."""
    every: bool = False
    """Whether the rest are read too, to be written out again."""
    has_shares: bool = False
    """Whether the truth is a share of each unit, which is no label."""

    def among(self, known: list[str], path: str) -> tuple[dict[str, str], list[str]]:
        """The file's spelling of each option's field, and all the fields to read."""
        for option, name in self.named.items():
            if name is None:
                raise InputError(f"Choose a field of {path} with `{option}`: {listing(known, 30)}.")
        spellings = {
            option: find_name(str(name), known, "field", path)
            for option, name in self.named.items()
        }
        matches = zip(self.optional, matching_names(self.optional, known), strict=True)
        spellings |= {name: known[places[0]] for name, places in matches if len(places) == 1}
        return spellings, list(dict.fromkeys(known if self.every else spellings.values()))


class Features:
    """One layer's geometries and the fields that were asked for."""

    def __init__(
        self,
        path: str,
        geometries: Array,
        crs: CRS | None,
        fields: dict[str, str],
        values: dict[str, Array],
    ) -> None:
        """`fields` maps an option to its field, and `values` are by field."""
        self.path, self.geometries, self.crs = path, geometries, crs
        self.fields, self.values = fields, values
        self.columns = {
            option: read(f"{path}, field {quoted(name)},", values[name])
            for option, name in fields.items()
        }
        kinds = shapely.get_type_id(geometries[~shapely.is_missing(geometries)])
        self.are_points = bool(np.isin(kinds, _POINTS).all())
        if not (self.are_points or np.isin(kinds, _POLYGONS).all()):
            raise InputError(f"{path} must hold only points or only polygons.")

    def coordinates(self) -> tuple[Array, Array, Array]:
        """The x, y and feature of each point, in order. One without a geometry lies at NaN."""
        places, owners = shapely.get_coordinates(self.geometries, return_index=True)
        placeless = np.setdiff1d(np.arange(self.geometries.size), owners)
        owners = np.append(owners, placeless)
        order = owners.argsort(stable=True)
        xs, ys = np.vstack([places, np.full((placeless.size, 2), np.nan)])[order].T
        return xs, ys, owners[order]


def is_geoparquet(path: str) -> bool:
    """Whether a file is Parquet that describes a geometry."""
    if Path(path).suffix.lower() not in PARQUET_SUFFIXES or not Path(path).is_file():
        return False
    require_extra("table")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return b"geo" in (pq.read_metadata(path).metadata or {})
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def read_geoparquet(path: str, fields: Fields) -> Features:
    """Read a file's fields and its primary geometry, which is WKB or points of x and y."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            geo = json.loads(file.metadata.metadata[b"geo"])
            primary = geo["primary_column"]
            geometry_info = geo["columns"][primary]
            known = [name for name in file.schema_arrow.names if name not in geo["columns"]]
            spellings, names = fields.among(known, path)
            table = file.read([primary, *names])
        geometries = _decode_geometries(
            table[primary].combine_chunks(), geometry_info["encoding"], path
        )
        # The specification tells a CRS that is left out from one that is unknown.
        stated_crs = geometry_info.get("crs", "OGC:CRS84")
        crs = CRS.from_user_input(stated_crs) if stated_crs else None
    except InputError:
        raise
    except (pa.ArrowException, OSError, LookupError, ValueError, shapely.GEOSException) as error:
        raise _unreadable(path, error) from None
    values = {name: np.fromiter(table[name].to_pylist(), object) for name in names}
    return Features(path, geometries, crs, spellings, values)


def _decode_geometries(column: Any, encoding: str, path: str) -> Any:
    column = getattr(column, "storage", column)  # where another library has registered the type
    if encoding == "WKB":
        return shapely.from_wkb(column.to_numpy(zero_copy_only=False))
    if encoding != "point":
        raise InputError(f"{path} encodes its geometry as {quoted(encoding)}. Save it with WKB.")
    return shapely.points(*(axis.to_numpy(zero_copy_only=False) for axis in column.flatten()[:2]))


def _unreadable(path: str, error: Exception) -> InputError:
    return InputError(f"Cannot read {path}; it may be truncated or damaged: {error}")
