"""Measure each class of a map."""

import functools

import numpy as np
from rasterio.windows import Window

from .._confusion.reduction import Count
from .._errors import InputError
from .._inputs.batch import Batch, Reads, Skipping
from .._inputs.column import Column
from .._inputs.labels import Label
from .._inputs.source import Source
from .._jobs.parsing import skipping_of
from .._jobs.run import Job
from ._align import align
from ._band import Band
from ._ground import square_metres
from ._on_map import Layer, OnMap


def class_sizes(job: Job, how: str | None, *, in_hectares: bool) -> dict[Label, float]:
    """The ground area or the pixels of each code that counts, before any remap.

    They are those inside the mask, which is aligned as `how` says.
    """
    sample = job.source
    assert isinstance(sample, OnMap)
    if in_hectares and not sample.map.grid.is_on_earth:
        raise InputError(f"{sample.map.name} has no CRS to measure areas in. Give them in `sizes`.")
    pixels = _Measured(sample, how, in_hectares)
    ignored = skipping_of(sample, job.options).ignore_pred
    cells = job.reduce(pixels, Count(Skipping((), ignored, "skip")))
    found, labels = cells.pooled(), cells.labels[1]
    sizes = np.bincount(found.pred, found.masses, len(labels)) / (10_000 if in_hectares else 1)
    return dict(sorted(zip(labels, sizes.tolist(), strict=True)))


class _Measured(Source):
    """The map's pixels, perhaps weighted by their square metres."""

    def __init__(self, sample: OnMap, how: str | None, weighted: bool) -> None:
        self._sample, self._grid, self._weighted = sample, sample.map.grid, weighted
        self._overlays: dict[str, Layer] = {
            role: align(layer, sample.map, how)[0] if isinstance(layer, Band) else layer
            for role, layer in sample.overlays.items()
        }

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        blocks = [self._sample.map.block, *(layer.block for layer in self._overlays.values())]
        return [functools.partial(self._read, window) for window in self._grid.windows(blocks, 16)]

    def _read(self, window: Window) -> Batch:
        codes = self._sample.map.read(window)._replace(remap=None)
        batch = Batch(Column("", np.zeros(codes.values.size, bool)), (codes,))
        if self._weighted:
            areas = square_metres(self._grid, window).ravel()
            batch = batch._replace(weights=Column(f"The ground area of {codes.name}", areas))
        found = {role: layer.read(window) for role, layer in self._overlays.items()}
        return self._sample.overlaid(batch, found)
