"""A raster with a band of scores for each class, read as the map of its largest."""

import math

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing
from ..._inputs.column import Column, both
from ..._inputs.labels import Label
from ..._plain import Json
from .band import ArrayBand, Band, ScoreBand
from .color_band import ColorBand, has_colors, without_colors
from .grid import MAX_WINDOW_BYTES
from .mosaic import handles_of
from .sides import Side, is_array_file
from .validity import Validity, alpha_band, has_default_alpha


class ClassBands(Band):
    """To all that reads it, this is one band of class codes."""

    holds_codes = False

    def _open(self, file: DatasetReader) -> None:
        side = self.side
        assert side.classes is not None
        all_are_scores = has_default_alpha(file) and len(side.classes) == file.count
        self._bands = [i for i in file.indexes if all_are_scores or i != alpha_band(file)]
        side.check_class_count(len(self._bands))
        self._check_comparable(file)
        self.band = self._bands[0]
        stored = np.dtype(file.dtypes[self.band - 1])
        self.dtype, self.logit_scale = side.pixel_dtype(stored), file.scales[self.band - 1]
        self.nodata = None
        self._validities = [Validity(file, i, side, alpha=not all_are_scores) for i in self._bands]
        self._pixel_bytes = len(self._bands) * stored.itemsize
        side.check_ignored(self.value_dtype)

    def _check_comparable(self, file: DatasetReader) -> None:
        kinds = sorted({file.dtypes[i - 1] for i in self._bands})
        if len(kinds) > 1 or "complex" in kinds[0]:
            raise InputError(
                f"{self.name} has bands of {listing(kinds)}; `argmax` needs reals of one type."
            )
        scalings = {(file.scales[i - 1], file.offsets[i - 1]) for i in self._bands}
        if len(scalings) > 1 or min(scalings)[0] <= 0:
            raise InputError(
                f"The bands of {self.name} have scales and offsets {listing(sorted(scalings))}, "
                "so the largest stored value is not the largest score. Apply them before `argmax`."
            )

    def described(self) -> Json:
        tag = self._validities[0].nodata
        nodata = None if tag is None else tag.item()
        return self.side.described(bands=len(self._bands), nodata=nodata)

    def class_names(self) -> dict[Label, str]:
        return {}

    def decode(self, window: Window) -> tuple[Array, Array | None]:
        shape = window.height, window.width
        codes, keep = np.empty(shape, self.dtype), np.empty(shape, bool)
        with self._handles.borrow() as file:
            for part in subdivide(Window(0, 0, *shape[::-1]), *self._part_shape(window.width)):
                left, top = window.col_off + part.col_off, window.row_off + part.row_off
                block = self._read_block(file, Window(left, top, part.width, part.height))
                here = part.toslices()
                codes[here], has_class = self.side.chosen(block)
                keep[here] = True if has_class is None else has_class
        return codes, keep

    def _part_shape(self, width: int) -> tuple[int, int]:
        """A window is sized for its codes, so its scores are read a few blocks at a time."""
        pixels, (rows, columns) = max(MAX_WINDOW_BYTES // self._pixel_bytes, 1), self.block
        columns = min(columns * max(pixels // (rows * columns), 1), width)
        if rows * columns > 4 * pixels:  # only a huge block is cut: it may be decoded again
            return math.ceil(4 * pixels / columns), columns
        return rows * max(pixels // (rows * columns), 1), columns

    def _read_block(self, file: DatasetReader, window: Window) -> Column:
        """The scores of a window, with the axes row, column and class."""
        scores, keep = file.read(self._bands, window=window), None
        self._check_tag(scores)
        for validity, plane in zip(self._validities, scores, strict=True):
            untagged = None if validity.nodata is None else plane != validity.nodata
            keep = both(both(keep, untagged), validity.keep(file, window, plane))
        keep = None if keep is None else keep[..., None]
        return Column(self.name, np.moveaxis(scores, 0, -1), keep=keep)

    def _check_tag(self, scores: Array) -> None:
        """Refuse a tag that may be a score, if a pixel has it in only some of its bands."""
        tag = self._validities[0].nodata
        if tag is None or self.side.nodata is not None or not (0 <= tag <= 1 or tag == 255):
            return
        is_tag = scores == tag
        if (is_tag.any(axis=0) & ~is_tag.all(axis=0)).any():
            raise InputError(
                f"{tag:g} is nodata in {self.name}, but some pixels have it in only some bands. If "
                f'it is a score, use `nodata_pred="none"`, with a `mask` for any empty pixels. To '
                f"skip every pixel that has it, use `nodata_pred={tag:g}`."
            )


def open_map(side: Side) -> Band:
    """Codes, colours, a score, or the scores of each class."""
    handles = None if is_array_file(side.path) else handles_of(side.path)
    if handles:
        with handles.borrow() as file:
            is_colored = has_colors(file, side)
        if is_colored:
            return ColorBand(side, handles)
    if side.colors is not None and side.needs_colors:
        raise without_colors(side.path)
    if handles is None:
        return ArrayBand(side)
    if side.is_graded:
        return ScoreBand(side, handles)
    return (Band if side.classes is None else ClassBands)(side, handles)
