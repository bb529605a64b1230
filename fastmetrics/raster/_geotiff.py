"""Write a compressed GeoTIFF whole or not at all, in the place of an old one and its sidecars."""

import contextlib
import errno
import shutil
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import rasterio
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetWriter
from rasterio.rpc import RPC
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._files import StrPath, is_address, whole_file
from ._bands.gdal import GDAL_ERRORS, without_placement_warnings
from ._bands.grid import Grid

BLOCK = (256, 256)
_SIDECAR_ENDINGS = (
    *(".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.aux.xml", ".msk.ovr"),
    *(".vat.dbf", ".vat.cpg"),
)
# These replace the suffix, so they may be another raster's.
_SHARED_ENDINGS = ".wld", ".aux", ".rrd", ".rpb", "_rpc.txt"


class Bands(NamedTuple):
    """What the bands of a new file hold."""

    descriptions: list[str]
    dtype: str
    nodata: float
    colours: Mapping[int, tuple[int, ...]] = {}


def write_geotiff(
    path: StrPath, grid: Grid, bands: Bands, parts: Iterable[tuple[Window, Array]]
) -> None:
    """Write the pixels of some windows, each with the axes band, row and column."""
    with contextlib.ExitStack() as cleanup:
        with whole_file(path) as draft:
            # GDAL puts here what a GeoTIFF cannot hold, such as some CRSs.
            extra = Path(f"{draft}.aux.xml")
            cleanup.callback(extra.unlink, missing_ok=True)
            checksums = []
            with _create(draft, grid, bands) as file:
                for window, pixels in parts:
                    file.write(pixels, window=window)
                    checksums.append((window, zlib.crc32(pixels.data)))
            if not _is_whole(draft, grid, checksums):
                raise OSError(errno.EIO, f"Cannot finish {path}; the disk may be full")
            if is_address(path) and extra.exists():
                raise InputError(
                    f"Cannot write {path}: its CRS needs a second file beside the GeoTIFF. Name a "
                    "local file, and copy both."
                )
        for name in () if is_address(path) else {Path(path).absolute(), Path(path).resolve()}:
            for stale in _sidecars(name):
                stale.unlink()
            if extra.exists():
                shutil.copyfile(extra, f"{name}.aux.xml")


def _create(path: Path, grid: Grid, bands: Bands) -> DatasetWriter:
    place = {"crs": grid.crs, "transform": grid.transform if grid.is_placed else None}
    if (control := grid.control) and control.points:
        points = [GroundControlPoint(*point) for point in control.points]
        place = {"crs": control.crs or rasterio.CRS(), "gcps": points}
    elif control:
        place = {"rpcs": RPC(**control.rpcs)}
    with without_placement_warnings():
        file = rasterio.open(
            path,
            "w",
            driver="GTiff",
            width=grid.width,
            height=grid.height,
            **place,
            count=len(bands.descriptions),
            dtype=bands.dtype,
            nodata=bands.nodata,
            compress="deflate",
            tiled=True,
            blockysize=BLOCK[0],
            blockxsize=BLOCK[1],
            bigtiff="if_safer",
        )
    file.descriptions = bands.descriptions
    if bands.colours:
        file.write_colormap(1, bands.colours)
    return file


def _is_whole(path: Path, grid: Grid, checksums: list[tuple[Window, int]]) -> bool:
    """Most of a file is written as it closes, and rasterio reports no error then. So read it."""
    try:
        with without_placement_warnings(), rasterio.open(path) as file:
            are_same = all(zlib.crc32(file.read(window=w)) == crc for w, crc in checksums)
            return are_same and bool(file.crs) >= bool(grid.crs)
    except GDAL_ERRORS:
        return False


def _sidecars(path: Path) -> list[Path]:
    """The files that GDAL or a GIS would take to describe the raster of this name."""
    name, stem, suffix = (text.lower() for text in (path.name, path.stem, path.suffix))
    names = {name + ending for ending in _SIDECAR_ENDINGS}
    names |= {f"{name}w", f"{stem}{suffix[:2]}{suffix[-1:]}w"} - {name}  # world files
    shared = {stem + ending for ending in _SHARED_ENDINGS} - {name}
    beside = {
        file: file.name.lower()
        for file in path.parent.iterdir()
        if file.name.startswith(path.stem) and file.name != path.name and file.is_file()
    }
    others = (file for file, lower in beside.items() if lower not in names | shared)
    if not any(file.stem == path.stem for file in others):
        names |= shared
    return [file for file, lower in beside.items() if lower in names]
