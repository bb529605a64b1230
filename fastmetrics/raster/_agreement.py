"""A raster that shows where the map is right and where it is wrong."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import rasterio

from fastmetrics_kernels.jit import Array

from .._files import whole_file
from .._inputs.batch import Batch, Skipping
from .._inputs.coding import Numbering, label_numbers
from .._inputs.column import both
from ._band import without_placement_warnings
from ._grid import Grid

SKIPPED, RIGHT, WRONG = range(3)
BLOCK = (256, 256)
# Okabe and Ito's sky blue and vermilion, which colour-blind readers can tell apart.
_COLOURS = {SKIPPED: (0, 0, 0, 0), RIGHT: (86, 180, 233, 255), WRONG: (213, 94, 0, 255)}


class Agreement:
    """Takes windows from any thread."""

    def __init__(self, file: Any, skipping: Skipping) -> None:
        self._file, self._skipping, self._lock = file, skipping, threading.Lock()

    @classmethod
    @contextlib.contextmanager
    def at(cls, path: Any, grid: Grid, skipping: Skipping) -> Iterator["Agreement"]:
        """A GeoTIFF that appears at `path` only if the block succeeds."""
        with whole_file(path) as draft:
            with without_placement_warnings():
                file = rasterio.open(
                    draft,
                    "w",
                    driver="GTiff",
                    **grid._replace(transform=grid.transform if grid.is_placed else None)._asdict(),
                    count=1,
                    dtype="uint8",
                    nodata=SKIPPED,
                    compress="deflate",
                    tiled=True,
                    blockysize=BLOCK[0],
                    blockxsize=BLOCK[1],
                    bigtiff="if_safer",
                )
            with file:
                file.write_colormap(1, _COLOURS)
                file.set_band_description(1, "0 skipped, 1 right, 2 wrong")
                yield cls(file, skipping)

    def write(self, window: Any, batch: Batch) -> None:
        """Compare the two sides of a window."""
        batch = self._skipping.ignore(batch)
        counted = both(both(*self._skipping.sides(batch)), batch.where)
        index: Array | slice = slice(None) if counted is None else counted
        numbering = Numbering()
        true, pred = (
            label_numbers(side.part(index), numbering) for side in (batch.true, *batch.preds)
        )
        pixels = np.full(batch.true.values.size, SKIPPED, np.uint8)
        pixels[index] = np.uint8(RIGHT) + (true != pred)
        with self._lock:
            self._file.write(pixels.reshape(window.height, window.width), 1, window=window)
