"""Points and polygons from a vector file."""

import contextlib
import functools
import re
import warnings
from collections.abc import Iterator

import numpy as np
import pyogrio
import pyogrio.errors
import pyogrio.raw
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from .._inputs.containers import read
from .._inputs.text import find_name
from ._grid import Grid, crs_name
from ._shapefile import Shapefile

_POINTS = [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT]
_POLYGONS = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]
_UNREADABLE = (
    pyogrio.errors.DataSourceError,
    pyogrio.errors.DataLayerError,
    shapely.errors.GEOSException,
)
_HARMLESS = re.compile(r"Several features with id|Measured \(M\) geometry|user_version")


class Features:
    """One layer's geometries and the fields that were asked for."""

    def __init__(
        self,
        path: str,
        fields: dict[str, str | None],
        encoding: str | None,
        layer: str | None = None,
    ) -> None:
        """`fields` maps an option's name to the field that it gives, None if it is left out."""
        self.path = path
        with _reading(path):
            self._read(_chosen_layer(path, layer), fields, encoding)
        kinds = shapely.get_type_id(self.geometries[~shapely.is_missing(self.geometries)])
        self.are_points = bool(np.isin(kinds, _POINTS).all())
        if not (self.are_points or np.isin(kinds, _POLYGONS).all()):
            raise InputError(f"{path} must hold only points or only polygons.")

    def _read(self, layer: str, fields: dict[str, str | None], encoding: str | None) -> None:
        path, how = self.path, {}
        info = pyogrio.read_info(path, layer=layer)
        shapefile = Shapefile(path, layer) if info["driver"] == "ESRI Shapefile" else None
        if shapefile:
            if shapefile.is_cut_short():
                raise _damaged(path)
            how = shapefile.open_options(encoding)
            info = pyogrio.read_info(path, layer=layer, **how)
        known = list(info["fields"])
        for option, name in fields.items():
            if name is None:
                raise InputError(f"Choose a field of {path} with `{option}`: {listing(known, 30)}.")
        self.fields = {o: find_name(str(n), known, "field", path) for o, n in fields.items()}
        self._ask = functools.partial(pyogrio.raw.read, path, layer=layer, return_fids=True, **how)
        meta, ids, wkb, values = self._ask(columns=list(self.fields.values()), force_2d=True)
        lost = info["features"] - len(wkb)
        if lost > 0 and not (shapefile and lost <= shapefile.deleted_records()):
            raise _damaged(path)
        self.geometries: Array = shapely.from_wkb(wkb)
        self.crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
        by_name = {
            name: self._exact(name, found, ids) if dtype == "int64" else found
            for name, dtype, found in zip(meta["fields"], meta["dtypes"], values, strict=True)
        }
        self.columns = {
            option: read(f"{path}, field {quoted(name)},", by_name[name])
            for option, name in self.fields.items()
        }

    def _exact(self, field: str, values: Array, ids: Array) -> Array:
        """One null makes pyogrio give doubles, so large integers are read again without nulls."""
        if values.dtype.kind != "f" or not (np.abs(values) >= 2**53).any():
            return values
        _, found_ids, _, (found,) = self._ask(
            columns=[field], read_geometry=False, where=f'"{field}" IS NOT NULL'
        )
        exact, present = np.full(values.size, None), np.flatnonzero(~np.isnan(values))
        exact[present[ids[present].argsort(stable=True)]] = found[found_ids.argsort(stable=True)]
        return exact

    def check_crs(self, grid: Grid, raster: str) -> None:
        """Refuse to guess where things lie."""
        if grid.control and self.crs:
            raise InputError(
                f"{raster} is placed only by control points or RPCs, so {self.path} cannot be "
                "laid over it. Warp it onto a regular grid first."
            )
        if bool(self.crs) != bool(grid.crs):
            raise InputError(
                f"Only one side has a CRS: {self.path} has {crs_name(self.crs)}, and {raster} has "
                f"{crs_name(grid.crs)}. Assign the missing one."
            )


def _damaged(path: str) -> InputError:
    return InputError(f"{path} is truncated or damaged: some of its features cannot be read.")


def _chosen_layer(path: str, layer: str | None) -> str:
    layers: list[str] = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
    if layer is None and len(layers) != 1:
        raise InputError(
            f"{path} has {len(layers)} layers with geometry ({listing(layers)}). A "
            "reference's is chosen with `layer`; a mask or zones need a file of one."
        )
    return layers[0] if layer is None else find_name(layer, layers, "layer", path)


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    """Turn the libraries' errors and warnings into ours, which name the file."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    except _UNREADABLE as error:
        raise InputError(f"Cannot read {path} as a vector file: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} holds text that is not {error.encoding}. For a Shapefile, give the right one "
            "in `encoding`, or in its .cpg file if it has one."
        ) from None
    said = (str(w.message) for w in caught if w.category in (RuntimeWarning, UserWarning))
    if first := next((text for text in said if not _HARMLESS.search(text)), None):
        warn(f"Of {path}, GDAL says: {first}")
