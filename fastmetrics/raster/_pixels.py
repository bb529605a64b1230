"""A map by itself, to be measured or sampled."""

import contextlib
import functools
from typing import TYPE_CHECKING

import numpy as np
from rasterio.windows import Window

from .._inputs.batch import Batch, Reads
from .._inputs.column import Column
from .._inputs.labels import Label
from .._inputs.source import Labeling, Source
from ._align import align
from ._band import Band
from ._gdal import small_cache
from ._ground import nominal_square_metres, square_metres
from ._on_map import Layer
from ._sides import parse_code

if TYPE_CHECKING:
    from ._polygons import PolygonFile


class Pixels(Source, Labeling):
    """Batches for a `Census`: each pixel's number, its class, and perhaps its square metres."""

    def __init__(
        self,
        band: Band,
        mask: "Band | PolygonFile | None",
        how: str | None,
        *,
        by_area: bool,
        remapped: bool,
    ) -> None:
        """The mask is aligned as `how` says."""
        self.band, self._remapped = band, remapped
        self.usual_area = nominal_square_metres(band.grid) if by_area else None
        self._mask: Layer | None = None
        if mask is not None:
            self._mask = (
                align(mask, band, how)[0]
                if isinstance(mask, Band)
                else mask.on(band.grid, band.name)
            )

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        blocks = [layer.block for layer in (self.band, self._mask) if layer]
        return [functools.partial(self._read, w) for w in self.band.grid.windows(blocks, 16)]

    def _read(self, window: Window) -> Batch:
        grid, codes = self.band.grid, self.band.read(window)
        rows, columns = (np.arange(*ends, dtype=np.int64) for ends in window.toranges())
        return Batch(
            Column("", np.add.outer(rows * grid.width, columns).ravel()),
            (codes if self._remapped else codes._replace(remap=None),),
            Column("", square_metres(grid, window).ravel()) if self.usual_area else None,
            None if self._mask is None else self._mask.read(window).non_zero(),
        )

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return small_cache()  # type: ignore[no-any-return]

    def class_names(self) -> dict[Label, str]:
        return self.band.class_names()

    def label(self, text: str) -> object:
        return parse_code(text)
