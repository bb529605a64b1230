"""One band of a raster file, read by windows or at points, from any thread."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, warn
from .._inputs.column import Column
from .._inputs.dtypes import in_dtype
from .._inputs.labels import Label
from ._grid import WINDOW, Grid, reproject
from ._sides import NO_NODATA, Side

_EXACT = 1e-7  # in pixels; GDAL's default of 0.125 picks a neighbour here and there
_ANY_CRS = "EPSG:3857"  # the warper needs one, even for two grids that have none
_opening = threading.Lock()


# Without these, GDAL makes up the lost part of a truncated picture.
_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}


def small_cache() -> Any:
    """Each block is read once, so GDAL need keep few. Much less brings on page faults."""
    return rasterio.Env(GDAL_CACHEMAX=20 << 20)


@contextlib.contextmanager
def without_placement_warnings() -> Iterator[None]:
    """A picture without georeferencing is a normal input. Filters are global, hence the lock."""
    with _opening, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


class Band:
    """Handles are not thread-safe, so each read borrows one that is idle or opens another."""

    def __init__(self, side: Side) -> None:
        side.check_numbers()
        self.side, self.name = side, side.path
        self._path = str(Path(side.path).absolute()) if Path(side.path).exists() else side.path
        self._idle: list[Any] = []
        self._onto: Grid | None = None
        with self._handle() as file:
            self.band = _chosen_band(file, side)
            self.grid = Grid(file.width, file.height, file.transform, file.crs)
            self.block: tuple[int, int] = file.block_shapes[self.band - 1]
            self.paths: list[str] = file.files
            kind = file.dtypes[self.band - 1]
            if "complex" in kind:
                raise InputError(f"{self.name} holds complex numbers, not classes or scores.")
            self.dtype = np.dtype(kind)
            self._masked = MaskFlags.per_dataset in file.mask_flag_enums[self.band - 1]
            self._alpha = _alpha_band(file)
            tag = file.nodatavals[self.band - 1] if side.nodata is None else side.nodata
            _check_stored(file, self.band, side)
        self.nodata = None if tag in (None, NO_NODATA) or tag != tag else in_dtype(tag, self.dtype)
        if self.nodata is None and side.nodata not in (None, NO_NODATA) and tag == tag:
            raise InputError(
                f"`nodata_{side.role}` is {tag}, which {self.name} ({kind}) cannot hold."
            )

    def described(self) -> dict[str, Any]:
        """This band in a report's "source"."""
        nodata = None if self.nodata is None else self.nodata.item()
        return self.side.described(band=self.band, nodata=nodata)

    def warp_onto(self, grid: Grid) -> None:
        """From now on, read the pixel that holds each centre of another grid."""
        self._onto, self.block = grid, (512, 512)
        self._idle.clear()

    def read(self, window: Any) -> Column:
        """The pixels of a window, row by row."""
        with self._handle() as file:
            if self._onto:
                values, valid = file.read([self.band, self._alpha or file.count], window=window)
            else:
                values = file.read(self.band, window=window)
                valid = file.read_masks(self.band, window=window) if self._masked else None
        return self._column(values.ravel(), None if valid is None else valid.ravel() != 0)

    def at_points(self, xs: Array, ys: Array, crs: Any) -> Column:
        """The pixel that holds each point. Only the blocks that hold any are read."""
        values, keep = np.zeros(xs.size, self.dtype), np.zeros(xs.size, bool)
        points, rows, columns, blocks = self.locate(xs, ys, crs)
        order = blocks.argsort()
        for own in (
            np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if order.size else ()
        ):
            row, column = rows[own], columns[own]
            top, left = int(row.min()), int(column.min())
            width, height = int(column.max()) + 1 - left, int(row.max()) + 1 - top
            pixels = self.read(Window(left, top, width, height))
            at = (row - top) * width + column - left
            values[points[own]] = pixels.values[at]
            keep[points[own]] = True if pixels.keep is None else pixels.keep[at]
        return self._column(values, keep)

    def locate(self, xs: Array, ys: Array, crs: Any) -> tuple[Array, Array, Array, Array]:
        """The points that are on the raster, with the row, column and block of each."""
        grid = self.grid
        xs, ys = reproject(xs, ys, crs, grid.crs)
        columns, rows = np.floor(grid.to_pixels(grid.wrapped(xs), ys))
        points = np.flatnonzero(
            (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
        )
        rows, columns = rows[points].astype(np.int64), columns[points].astype(np.int64)
        height = min(self.block[0], max(1, WINDOW // self.block[1]))
        return points, rows, columns, rows // height * grid.width + columns // self.block[1]

    def _column(self, values: Array, keep: Array | None) -> Column:
        return Column(self.name, values, keep=keep, nodata=self.nodata, remap=self.side.remap)

    def class_names(self) -> dict[Label, str]:
        """The file's category names, which rasterio shows only through a VRT of it."""
        with (
            self._handle() as file,
            rasterio.MemoryFile(ext=".vrt") as vrt,
            without_placement_warnings(),
        ):
            rasterio.shutil.copy(file, vrt.name, driver="VRT")
            band = ElementTree.fromstring(vrt.read()).find(f"VRTRasterBand[@band='{self.band}']")
        categories = () if band is None else band.iterfind("CategoryNames/Category")
        named = {code: (entry.text or "").strip() for code, entry in enumerate(categories)}
        return {code: name for code, name in named.items() if name and name != str(code)}

    @contextlib.contextmanager
    def _handle(self) -> Iterator[Any]:
        try:
            with rasterio.Env(**_STRICT):
                try:
                    file = self._idle.pop()
                except IndexError:
                    file = self._open()
                yield file
        except (RasterioError, CPLE_BaseError) as error:
            raise InputError(
                f"Cannot read {self.name} as a raster; it may be missing, truncated or damaged. "
                f"GDAL says: {error.__cause__ or error}"
            ) from None
        self._idle.append(file)

    def _open(self) -> Any:
        with without_placement_warnings():
            file = rasterio.open(self._path)
            if not (grid := self._onto):
                return file
            # Nodata passes through as a value, and an alpha band marks what is off this raster.
            return WarpedVRT(
                file,
                src_crs=file.crs or _ANY_CRS,
                crs=grid.crs or _ANY_CRS,
                transform=grid.transform,
                width=grid.width,
                height=grid.height,
                tolerance=_EXACT,
                src_nodata=None,
                nodata=None,
                add_alpha=not self._alpha,
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}


def _alpha_band(file: Any) -> int | None:
    return next((i for i, c in enumerate(file.colorinterp, 1) if c == ColorInterp.alpha), None)


def _chosen_band(file: Any, side: Side) -> int:
    if not file.count:
        raise InputError(
            f"{side.path} has no bands of its own. Name one of {listing(file.subdatasets)}."
        )
    if side.band is None and file.count - bool(_alpha_band(file)) > 1:
        remedy = (
            f"Choose one with `band_{side.role}`"
            if side.role not in ("mask", "zones")
            else "Give it one"
        )
        raise InputError(f"{side.path} has {file.count} bands. {remedy}.")
    if side.band not in (None, *file.indexes):
        raise InputError(
            f"`band_{side.role}` is {side.band}, but {side.path} has bands 1 to {file.count}."
        )
    return side.band or 1


def _check_stored(file: Any, band: int, side: Side) -> None:
    if file.driver == "ENVI" and Path(file.name).is_file():  # GDAL would read the rest as zeros
        needed = file.width * file.height * file.count * np.dtype(file.dtypes[0]).itemsize
        compressed = file.tags(ns="ENVI").get("file_compression") == "1"
        if Path(file.name).stat().st_size < needed and not compressed:
            raise InputError(f"{side.path} is truncated: its header promises {needed:,} bytes.")
    scale, offset = file.scales[band - 1], file.offsets[band - 1]
    if side.role == "score" and (scale, offset) != (1, 0):
        warn(
            f"{side.path} has a scale of {scale:g} and an offset of {offset:g}, which are not "
            "applied: scores and thresholds are the stored values."
        )
