"""Count far-apart labels and groups, by numbering each sample's cell."""

import threading

import numpy as np

from fastmetrics_kernels import coding
from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping, checked_weights
from .._inputs.coding import Sheets, Tally, factorize, tally
from .._inputs.column import Column, as_bits, both
from .cells import Cells, SideCodes
from .close_labels import MAX_CELLS


class AnyLabels:
    """Counts any labels and groups. Shared by the threads."""

    def __init__(self, skipping: Skipping, threads: int, declared: int) -> None:
        self.cells, self.skipping = Cells(threads, declared), skipping
        self._sheets, self._room, self._lock = Sheets(), MAX_CELLS, threading.Lock()
        self._with_sheets: set[_Layout] = set()
        self._previous: _Layout | None = None

    def add(self, batch: Batch) -> None:
        """Count one batch."""
        keeps = [both(keep, batch.where) for keep in self.skipping.sides(batch)]
        coded = [factorize(column.values) for column in batch.pair]
        weights = batch.weights and checked_weights(batch.weights, both(*keeps))
        masks = [None if keep is None else as_bits(keep) for keep in keeps]
        size, keys, codes = batch.true.values.size, batch.groups, None
        most = 2 * size // (coded[0][1].size * coded[1][1].size)
        if keys is None:
            places = np.zeros(size, np.uint8)
        elif _are_narrow(keys) and (coded_keys := factorize(keys.values))[1].size <= most:
            places, distinct = coded_keys
            codes = self.cells.groups(keys._replace(values=distinct))
        elif int((groups := self.cells.groups(keys)).max()) - int(groups.min()) > most:
            self._add_each(batch, coded, masks, weights, groups)
            return
        else:
            places, codes = factorize(groups)
        layout = _Layout(batch, coded[0][1], coded[1][1], codes)
        cells = places.astype(
            np.min_scalar_type(layout.size | 256) if layout.size < 1 << 32 else np.int64
        )
        for (positions, stored), mask in zip(coded, masks, strict=True):
            coding.append_digit(positions, mask, stored.size + 1, cells)
        if (where := batch.where) is not None:
            dropped = tally(cells[~where] // (layout.height * layout.width))
            self.cells.exclude(dropped.counts, None if codes is None else codes[dropped.cells])
            cells, weights = cells[where], None if weights is None else weights[where]
        if not self._reserve(layout):
            self._add_tally(layout, tally(cells, weights))
            return
        with self._sheets.borrow(layout, layout.size, weights is not None) as sheet:
            sheet.add(cells, weights)

    def _add_each(
        self,
        batch: Batch,
        coded: list[tuple[Array, Array]],
        masks: list[Array | None],
        weights: Array | None,
        groups: Array,
    ) -> None:
        """Where there are more cells than samples, a table would not gather any."""
        used = slice(None) if batch.where is None else batch.where
        if batch.where is not None:
            dropped = groups[~batch.where]
            self.cells.exclude(np.ones(dropped.size, np.int64), dropped)
        sides = []
        for column, (positions, stored), mask in zip(batch.pair, coded, masks, strict=True):
            codes = np.zeros(positions.size, np.uint8 if stored.size < 255 else np.uint32)
            coding.append_digit(positions, mask, 0, codes)
            sides.append(SideCodes(column, stored, codes[used]))
        weights = None if weights is None else weights[used].astype(np.float64)
        self.cells.add(sides[0], sides[1], None, weights, groups[used])

    def _reserve(self, layout: "_Layout") -> bool:
        """Whether a layout has sheets, which it gets once it recurs, if there is room."""
        with self._lock:
            recurs = layout not in self._with_sheets and layout == self._previous
            if recurs and layout.size <= self._room:
                self._with_sheets.add(layout)
                self._room -= layout.size
            self._previous = layout
            return layout in self._with_sheets

    def _add_tally(self, layout: "_Layout", counted: Tally) -> None:
        group, pair = np.divmod(counted.cells, layout.height * layout.width)
        rows, columns = np.divmod(pair, layout.width)
        true, pred = SideCodes(*layout.sides[0], rows), SideCodes(*layout.sides[1], columns)
        groups = None if layout.groups is None else layout.groups[group]
        self.cells.add(true, pred, counted.counts, counted.weights, groups)

    def finish(self) -> Cells:
        """The cells, with what the threads still held."""
        for layout, counted in self._sheets.drain():
            self._add_tally(layout, counted)
        return self.cells


def _are_narrow(keys: Column) -> bool:
    """Whether keys have few values, as zones do. They are then counted first, and coded later."""
    has_all = keys.keep is keys.nulls is keys.nodata is None
    are_few = keys.values.itemsize <= 2 or (
        keys.categories is not None and keys.categories.size <= 1 << 12
    )
    return has_all and keys.values.dtype.kind in "iu" and are_few


class _Layout:
    """What the cells of a batch stand for: (group, 1 + true code, 1 + predicted code)."""

    def __init__(self, batch: Batch, true: Array, pred: Array, groups: Array | None) -> None:
        columns = (
            Column(c.name, c.values[:0].copy(), c.categories, remap=c.remap) for c in batch.pair
        )
        self.sides = list(zip(columns, (true, pred), strict=True))
        self.groups, self.height, self.width = groups, true.size + 1, pred.size + 1
        self.size = (1 if groups is None else groups.size) * self.height * self.width
        self._key: tuple[object, ...] = (groups is None or groups.tobytes(),)
        for column, stored in self.sides:
            categories = column.categories is None or tuple(column.categories)
            self._key += column.name, stored.dtype, stored.tobytes(), categories

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Layout) and self._key == other._key
