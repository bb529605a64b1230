"""Read a vector file through GDAL, and what GDAL does not tell of a Shapefile."""

import codecs
import contextlib
import functools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyogrio.errors
import pyogrio.raw
import shapely
from rasterio.crs import CRS

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, warn
from .._files import FrameName, is_address
from .._inputs.text import find_name
from .features import Features, Fields, is_geoparquet, read_geoparquet
from .frames import read_geometries
from .timeouts import timeout_options

_UNREADABLE = (
    pyogrio.errors.DataSourceError,
    pyogrio.errors.DataLayerError,
    shapely.errors.GEOSException,
)
_HARMLESS = re.compile(r"Several features with id|Measured \(M\) geometry|user_version")
_ALTERED = re.compile(r"parsed incompletely|overflow|couldn't be converted", re.IGNORECASE)


def read_features(
    path: str, fields: Fields, encoding: str | None, layer: str | None = None
) -> Features:
    """Read a file's only layer, or the one that is named."""
    if isinstance(path, FrameName):
        return read_geometries(path, fields)
    if layer is None and is_geoparquet(path):
        return read_geoparquet(path, fields)
    with _reading(path):
        return _read_layer(path, _choose_layer(path, layer), fields, encoding)


def _read_layer(path: str, layer: str, fields: Fields, encoding: str | None) -> Features:
    info = pyogrio.read_info(path, layer=layer)
    open_options = {}
    shapefile = Shapefile(path, layer) if info["driver"] == "ESRI Shapefile" else None
    if shapefile:
        if shapefile.is_cut_short():
            raise _damaged(path)
        open_options = shapefile.open_options(encoding)
        info = pyogrio.read_info(path, layer=layer, **open_options)
    spellings, names = fields.among(list(info["fields"]), path)
    read_raw = functools.partial(
        pyogrio.raw.read, path, layer=layer, return_fids=True, **open_options
    )
    meta, ids, wkb, columns = read_raw(columns=names, force_2d=True, datetime_as_string=True)
    lost = info["features"] - len(wkb)
    if lost > 0 and not (shapefile and lost <= shapefile.deleted_records()):
        raise _damaged(path)
    values = {
        name: _restore_integers(read_raw, name, column, ids) if dtype.startswith("int") else column
        for name, dtype, column in zip(meta["fields"], meta["dtypes"], columns, strict=True)
    }
    crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
    return Features(path, shapely.from_wkb(wkb), crs, spellings, values)


def _restore_integers(read_raw: Callable[..., Any], field: str, values: Array, ids: Array) -> Array:
    """Turn a field of integers that pyogrio gave as doubles back into integers and None.

    One null makes pyogrio give doubles, so large integers are read again without nulls.
    """
    if values.dtype.kind != "f":
        return values
    exact, present = np.full(values.size, None), np.flatnonzero(~np.isnan(values))
    if (np.abs(values) >= 2**53).any():
        where = f'"{field}" IS NOT NULL'
        _, integer_ids, _, (integers,) = read_raw(columns=[field], read_geometry=False, where=where)
        in_id_order = present[ids[present].argsort(stable=True)]
        exact[in_id_order] = integers[integer_ids.argsort(stable=True)]
    else:
        exact[present] = values[present].astype(np.int64)
    return exact


def _damaged(path: str) -> InputError:
    return InputError(f"{path} is truncated or damaged: some of its features cannot be read.")


def _choose_layer(path: str, layer: str | None) -> str:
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
    timeouts = timeout_options() if is_address(path) else {}
    earlier = {name: pyogrio.get_gdal_config_option(name) for name in timeouts}
    try:
        pyogrio.set_gdal_config_options(timeouts)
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
    finally:
        pyogrio.set_gdal_config_options(earlier)
    messages = [str(w.message) for w in caught if w.category in (RuntimeWarning, UserWarning)]
    if altered := next(filter(_ALTERED.search, messages), None):
        raise InputError(f"{path} holds a value that cannot be read as it is. GDAL says: {altered}")
    if first := next((text for text in messages if not _HARMLESS.search(text)), None):
        warn(f"Of {path}, GDAL says: {first}")


# The code pages that writers put in a .dbf when they do not know: none, and "the current one".
_UNSTATED = (0, 87)


class Shapefile:
    """A layer's files in a folder or a zip archive: their encoding, deletions and lost ends."""

    def __init__(self, path: str, layer: str) -> None:
        given = Path(path)
        files: list[Path | zipfile.Path] = []
        if given.is_file() and zipfile.is_zipfile(given):
            files += zipfile.Path(given).iterdir()
        elif given.exists():
            files += (given if given.is_dir() else given.parent).iterdir()
        self._parts = {file.suffix.lower(): file for file in files if file.stem == layer}

    def open_options(self, encoding: str | None) -> dict[str, str]:
        """GDAL's options for this layer.

        An encoding that the file states overrides `encoding`, which serves all of a job's files.
        """
        header = self._read_part(".dbf", 32)
        if len(header) < 32:
            return {}
        # Unadjusted, a field of integers that is 19 digits wide is read as doubles.
        options = {"ADJUST_TYPE": "YES"}
        if encoding and header[29] in _UNSTATED and not self._read_part(".cpg").strip():
            options["encoding"] = codecs.lookup(encoding).name.removesuffix("-sig").upper()
        return options

    def deleted_records(self) -> int:
        """How many records are flagged as deleted, which GDAL counts but does not read."""
        table = self._read_part(".dbf")
        return table[_records(table)].count(b"*")

    def is_cut_short(self) -> bool:
        """Whether the .shp or the .dbf is shorter than its header says.

        GDAL reads lost shapes as features without geometry, and may crash on lost records.
        """
        shapes, table = self._read_part(".shp"), self._read_part(".dbf")
        declared = 2 * int.from_bytes(shapes[24:28], "big")  # in 16-bit words
        return len(shapes) < declared or len(table) < _records(table).stop

    def _read_part(self, suffix: str, limit: int = -1) -> bytes:
        if suffix not in self._parts:
            return b""
        with self._parts[suffix].open("rb") as file:
            return file.read(limit)


def _records(table: bytes) -> slice:
    """The first byte of each record of a .dbf file."""
    count, start, size = (
        int.from_bytes(table[part], "little") for part in (slice(4, 8), slice(8, 10), slice(10, 12))
    )
    return slice(start, start + count * size, size or 1)
