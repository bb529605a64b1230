"""One band of a raster or a .npy file, read by windows or at points, from any thread."""

import math
import threading

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from ..._errors import InputError
from ..._inputs.column import Column, both
from ..._inputs.dtypes import DType, unpacked
from ..._inputs.labels import Label
from ..._plain import Json
from . import edges, metadata, pictures
from .array_files import open_array
from .gdal import Handles, band_as_xml, check_complete
from .grid import MAX_WINDOW_BYTES, WINDOW, Grid, reproject
from .mosaic import Mosaic, handles_of
from .sides import Palette, Side
from .validity import Validity


class Band:
    """A layer of classes or scores, with the pixels that have no value marked."""

    holds_codes = True
    """Whether its stored values are its classes or scores, and not colours or several scores."""
    paths: list[str]
    block: tuple[int, int]
    palette: Palette = frozenset()
    is_one_bit = False
    scaling = 1.0, 0.0
    """The scale and the offset that the file declares."""
    logit_scale = 1.0
    """The scale that a file of class scores declares."""
    _mosaic: Mosaic | None = None

    def __init__(self, side: Side, handles: Handles | None = None) -> None:
        self.side, self.name = side, side.path
        self._handles = handles or handles_of(side.path)
        with self._handles.borrow() as file:
            if isinstance(mosaic := self._handles, Mosaic):
                self._mosaic, self.paths = mosaic, mosaic.paths.copy()
                self._open(file)
                self.grid, self.block = mosaic.grid, mosaic.block
            else:
                check_complete(file, self.name)
                self._dbf = metadata.dbf_beside(self.name) if file.count == 1 else None
                self.paths = [*file.files, *([str(self._dbf)] if self._dbf else [])]
                self._open(file)
                self.grid, self.block = Grid.of(file), file.block_shapes[self.band - 1]
        rows, columns = self.block
        is_large = rows * columns * self.dtype.itemsize > MAX_WINDOW_BYTES
        self._strips = _Strips() if is_large and columns >= self.grid.width else None

    def _open(self, file: DatasetReader) -> None:
        """Choose the band, and learn what its values are."""
        side = self.side
        side.check_numbers()
        self.band: int = pictures.chosen_band(file, side)
        if "complex" in (kind := file.dtypes[self.band - 1]):
            raise InputError(f"{self.name} holds complex numbers, not classes or scores.")
        self.dtype: DType = np.dtype(kind)
        self._validity = Validity(file, self.band, side)
        self.nodata = self._validity.nodata
        self.scaling = file.scales[self.band - 1], file.offsets[self.band - 1]
        if not side.is_graded:
            self.palette = pictures.palette(file, self.band, side)
            self.is_one_bit = pictures.is_one_bit(file, self.band)
            pictures.check_codes(file, self.band, side)
        side.check_ignored(self.dtype)

    @property
    def is_scaled(self) -> bool:
        """Whether the file says that its stored values stand for others."""
        return self.scaling != (1, 0)

    @property
    def value_dtype(self) -> DType:
        """The type of its columns' values. Its pixels may hold logits too."""
        return self.dtype["code"] if self.side.keeps_logits else self.dtype

    def described(self) -> Json:
        """This band in a report's "source"."""
        nodata = None if self.nodata is None else self.nodata.item()
        return self.side.described(band=self.band, nodata=nodata)

    def class_names(self) -> dict[Label, str]:
        """The names that the file gives its classes, unless they are remapped or cut."""
        return {} if self.side.remap or self.side.is_graded else self.stored_names()

    def stored_names(self) -> dict[Label, str]:
        """The names that the file gives its stored values."""
        if self._mosaic:
            return self._mosaic.names[self.band - 1]
        with self._handles.borrow() as file:
            return metadata.class_names(band_as_xml(file, self.band), self._dbf)

    def classes_among(self, words: list[str]) -> dict[Label, str]:
        """The classes that some of these words spell. Codes are never words."""
        return {}

    def check_edges(self) -> None:
        """Refuse classes that were blended along their edges."""
        windows = pictures.patch_windows(self.grid.height, self.grid.width)
        patches = [self.pixels(window)[0] for window in windows]
        edges.check_edges(patches, self.side, self.nodata)

    def column(self, values: Array, keep: Array | None) -> Column:
        """Some of this band's pixels, row by row."""
        keep = None if keep is None else keep.ravel()
        if self.side.keeps_logits:
            codes = Column(self.name, values["code"].ravel(), keep=keep)
            return self.side.with_logits(codes, values["logits"], self.logit_scale)
        remap = self.side.remap
        return Column(self.name, values.ravel(), keep=keep, nodata=self.nodata, remap=remap)

    def read(self, window: Window) -> Column:
        """The pixels of a window."""
        return self.column(*self.pixels(window))

    def pixels(self, window: Window) -> tuple[Array, Array | None]:
        """A window's stored values and mask."""
        values, keep = self._strips.cut(self, window) if self._strips else self.decode(window)
        return values, both(keep, self._mosaic.covered(window)) if self._mosaic else keep

    def decode(self, window: Window) -> tuple[Array, Array | None]:
        """A window's stored values and mask, straight from the file."""
        with self._handles.borrow() as file:
            values = file.read(self.band, window=window)
            return values, self._validity.keep(file, window, values)

    def pick(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The values and mask of some pixels, through windows of bounded size."""
        top, left = int(rows.min()), int(columns.min())
        height, width = int(rows.max()) + 1 - top, int(columns.max()) + 1 - left
        if height * width * self.dtype.itemsize <= MAX_WINDOW_BYTES:
            pixels, mask = self.pixels(Window(left, top, width, height))
            at = (rows - top) * width + (columns - left)
            return pixels.take(at), np.ones(at.size, bool) if mask is None else mask.take(at)
        # Halve the side that spans more blocks, so that few blocks are read for both halves.
        by_rows = width <= self.block[1] or height / self.block[0] >= width / self.block[1]
        first = rows < top + height // 2 if by_rows else columns < left + width // 2
        values, keep = np.empty(rows.size, self.dtype), np.empty(rows.size, bool)
        for half in first, ~first:
            values[half], keep[half] = self.pick(rows[half], columns[half])
        return values, keep

    def at_points(self, xs: Array, ys: Array, crs: CRS | None) -> Column:
        """The pixel that holds each point. Only the blocks that hold any are read."""
        values, keep = np.zeros(xs.size, self.dtype), np.zeros(xs.size, bool)
        points, rows, columns, blocks = self.locate(xs, ys, crs)
        order = blocks.argsort()
        starts = np.flatnonzero(np.diff(blocks[order])) + 1
        for in_block in np.split(order, starts) if order.size else ():
            places = points[in_block]
            values[places], keep[places] = self.pick(rows[in_block], columns[in_block])
        return self.column(values, keep)

    def locate(self, xs: Array, ys: Array, crs: CRS | None) -> tuple[Array, Array, Array, Array]:
        """The points that are on the raster, with the row, column and block of each."""
        grid = self.grid
        xs, ys = reproject(xs, ys, crs, grid.crs)
        columns, rows = np.floor(grid.to_pixels(grid.wrapped(xs), ys))
        points = np.flatnonzero(grid.holds(columns, rows))
        rows, columns = rows[points].astype(np.int64), columns[points].astype(np.int64)
        height = min(self.block[0], max(1, WINDOW // self.block[1]))
        return points, rows, columns, rows // height * grid.width + columns // self.block[1]


class _Strips:
    """Keeps strips that are too large for GDAL's cache, which would decode them for each window."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[Array, Array | None]] = {}
        self._lock = threading.Lock()

    def cut(self, band: Band, window: Window) -> tuple[Array, Array | None]:
        """The values and mask of a window."""
        (top, bottom), columns = window.toranges()
        height, values, masks = band.block[0], [], []
        for start in range(top - top % height, bottom, height):
            pixels, keep = self._strip(band, start)
            part = slice(max(top - start, 0), bottom - start), slice(*columns)
            values.append(pixels[part])
            masks.append(None if keep is None else keep[part])
        if all(mask is None for mask in masks):
            return np.concatenate(values), None
        pairs = zip(values, masks, strict=True)
        filled = [np.ones(part.shape, bool) if mask is None else mask for part, mask in pairs]
        return np.concatenate(values), np.concatenate(filled)

    def _strip(self, band: Band, top: int) -> tuple[Array, Array | None]:
        with self._lock:
            if top not in self._held:
                self._held = dict([*self._held.items()][-1:])  # other threads may still be in it
                height = min(band.block[0], band.grid.height - top)
                self._held[top] = band.decode(Window(0, top, band.grid.width, height))
            return self._held[top]

    def __reduce__(self) -> tuple[type["_Strips"], tuple[()]]:
        return _Strips, ()


class ScoreBand(Band):
    """Scores, or a grey truth, as their scale and offset declare them.

    Nodata and ignored values are stored ones.
    """

    holds_codes = False

    def _open(self, file: DatasetReader) -> None:
        super()._open(file)
        scale, offset = self.scaling
        if not (scale and math.isfinite(scale + offset)):
            raise InputError(f"{self.name} has a scale of {scale:g} and an offset of {offset:g}.")
        threshold = self.side.threshold
        if self.is_scaled and threshold is not None and self.dtype.kind in "iu":
            stored = np.array([np.iinfo(self.dtype).min, np.iinfo(self.dtype).max])
            low, high = sorted(unpacked(stored, scale, offset))
            if stored[0] <= threshold <= stored[1] and not low <= threshold <= high:
                raise self.threshold_error()
        if self.side.role == "true":
            self._check_grey(file)

    def _check_grey(self, file: DatasetReader) -> None:
        """Refuse a truth whose stored values may not be its shades of grey."""
        side = self.side
        if self.nodata == 0 and side.nodata is None:
            raise InputError(
                f"0 is nodata in {self.name}, but may be its darkest grey. If it is, use "
                '`nodata_true="none"`. To skip it, use `nodata_true=0`.'
            )
        colors = pictures.color_table(file, self.band)
        is_grey = all(color[:3] == (value,) * 3 for value, color in colors.items())
        if side.band is None and (not is_grey or pictures.is_one_bit(file, self.band)):
            raise InputError(
                f"{self.name} has a palette or one bit a pixel, so its stored values are not the "
                "shades that it shows. To cut those values at `threshold_true`, use `band_true=1`."
            )

    def threshold_error(self) -> InputError:
        """The refusal of a threshold that only the stored values reach."""
        threshold, (scale, offset) = self.side.threshold, self.scaling
        option = self.side.threshold_option
        assert threshold is not None
        return InputError(
            f"{self.name} has a scale of {scale:g} and an offset of {offset:g}, and its scores "
            f"never reach a `{option}` of {threshold:g} once they are scaled. To cut at that "
            f"stored value, use `{option}={threshold * scale + offset:.7g}`."
        )

    def described(self) -> Json:
        scale, offset = self.scaling
        return super().described() | ({"scale": scale, "offset": offset} if self.is_scaled else {})

    def column(self, values: Array, keep: Array | None) -> Column:
        return self.side.graded(super().column(values, keep), self.scaling)


class ArrayBand(Band):
    """A .npy or NIfTI file as a picture, with rows along its first axis."""

    def __init__(self, side: Side) -> None:
        if side.band is not None:
            raise InputError(f"`band_{side.role}` does not apply to {side.path}, an array.")
        side.check_numbers()
        self.side, self.name, self.paths = side, side.path, [side.path]
        self._file = open_array(side.path)
        self.holds_codes = side.classes is None and not side.is_graded
        height, width, _ = self._pixels().shape
        self._stored_dtype = self._file.dtype_for(side).newbyteorder("=")
        if self._stored_dtype.kind == "b":
            self._stored_dtype = np.dtype(np.uint8)
        self._stored_nodata = side.given_nodata(self._stored_dtype)
        self.dtype = (
            self._stored_dtype if side.classes is None else side.pixel_dtype(self._stored_dtype)
        )
        self.nodata = self._stored_nodata if side.classes is None else None
        self.grid = Grid(width, height, rasterio.Affine.identity(), None)
        self.band, self.block, self._strips = 1, (1, width), None
        self.logit_scale = self._file.scaling[0]
        side.check_ignored(self.value_dtype)

    def _pixels(self) -> Array:
        """The file with the axes row, column and band. Mapping it anew keeps pickles small."""
        file, has_classes = self._file, self.side.classes is not None
        pixels = file.class_scores(self.side) if has_classes else file.stored()[..., None]
        if pixels.ndim > 3:
            pixels = pixels.squeeze() if has_classes else pixels.squeeze()[..., None]
        if pixels.ndim != 3 or file.dtype.kind not in "biuf" or not pixels.size:
            raise InputError(
                f"{self.name} holds {file.dtype} in the shape {file.shape}. To pair with a "
                "raster, or for `agreement`, an array needs numbers in rows and columns, and with "
                f"`argmax` a {'last' if file.class_axis else 'first'} axis of classes."
            )
        return pixels

    def described(self) -> Json:
        return super().described() | self._file.described()

    def stored_names(self) -> dict[Label, str]:
        return {}

    def decode(self, window: Window) -> tuple[Array, Array | None]:
        pixels = self._pixels()[window.toslices()]
        if self.side.classes is None:
            values = self._file.codes(pixels[..., 0]) if self.holds_codes else pixels[..., 0]
            return values.astype(self.dtype, order="C"), None
        scores = pixels.astype(self._stored_dtype, copy=False)
        block = Column(self.name, scores, nodata=self._stored_nodata)
        return self.side.chosen(block)

    def column(self, values: Array, keep: Array | None) -> Column:
        column = super().column(values, keep)
        return self._file.graded(column, self.side) if self.side.is_graded else column
