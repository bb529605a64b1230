"""Count labels that lie close together, which most do, in dense tables and one pass."""

import contextlib
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import counting, windows
from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping, as_weights
from .._inputs.coding import Histogram, Tally
from .._inputs.column import Column, as_bits, both
from .._inputs.dtypes import DType
from .._inputs.labels import Label
from .._inputs.skipped import Skipped
from .cells import CountedCells


class Axis(NamedTuple):
    """What the codes of one side stand for."""

    column: Column
    first: int
    """The bits of the value that has code 1."""
    codes: int

    def is_like(self, other: "Axis") -> bool:
        """Whether each code means the same in both."""
        a, b = self.column, other.column
        same_values = a.values.dtype == b.values.dtype and a.categories is b.categories
        return self[1:] == other[1:] and same_values and (a.name, a.remap) == (b.name, b.remap)

    def labels(self, places: Array) -> list[Label]:
        """The labels at some places in the window."""
        dtype = self.column.values.dtype
        if self.first:
            bits = 32 if dtype.kind == "f" else 64  # a window holds a float as an int32
            places = places + ((self.first + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))
        return self.column.labels((places & 255 if dtype.kind == "b" else places).astype(dtype))


class Table:
    """One thread's dense table of the pairs whose labels lie in two windows, while those last."""

    def __init__(self, true: Axis, pred: Axis, *, weighted: bool) -> None:
        self.true, self.pred = true, pred
        self.sheet = Histogram(true.codes * pred.codes, weighted=weighted)
        self.counts = self.sheet.counts.reshape(true.codes, pred.codes)
        self.samples = self.excluded = 0
        """The samples that were added, and those of them that were left out by request."""

    def suits(self, true: Axis, pred: Axis, *, weighted: bool) -> bool:
        """Whether pairs of these sides can be added."""
        same_sums = weighted == (self.sheet.sums is not None)
        return same_sums and self.true.is_like(true) and self.pred.is_like(pred)

    def lacks_values(self) -> bool:
        """Whether any sample has had no value."""
        return bool(self.counts[0].any() or self.counts[:, 0].any())

    def absorb(self, other: "Table") -> bool:
        """Add another thread's table, if its cells mean the same."""
        if not self.suits(other.true, other.pred, weighted=other.sheet.sums is not None):
            return False
        self.counts += other.counts
        if self.sheet.sums is not None and other.sheet.sums is not None:
            with np.errstate(over="ignore", invalid="ignore"):  # the total is checked at the end
                self.sheet.sums += other.sheet.sums
        self.samples, self.excluded = self.samples + other.samples, self.excluded + other.excluded
        return True

    def pairs(self) -> CountedCells:
        """The cells that were counted."""
        return pairs_of(self.true, self.pred, self.sheet.tally(), self.samples, self.excluded)


def pairs_of(true: Axis, pred: Axis, tally: Tally, samples: int, excluded: int) -> CountedCells:
    """Some cells of a table, which hold so many samples, as pairs of labels."""
    cells, counts, weights = tally
    if weights is not None:
        weights = weights[(cells >= pred.codes) & (cells % pred.codes != 0)]
    sides = np.empty((2, cells.size), np.int32)
    used = np.zeros((4, max(true.codes, pred.codes, 3)), np.int64)
    size = counting.split_cells(cells, pred.codes, counts, sides, used)
    (in_true, *_), (in_pred, *_), (no_true, no_pred, neither), _ = used[:, :3].tolist()
    n = samples - no_true - no_pred - neither
    return CountedCells(
        (true.column.name, pred.column.name),
        (true.labels(used[0, 1 : in_true + 1]), pred.labels(used[1, 1 : in_pred + 1])),
        sides[0, :size],
        sides[1, :size],
        counts[:size],
        weights,
        Skipped(excluded, no_true, no_pred, neither - excluded, n),
    )


MAX_CELLS = 1 << 21
"""The most that a thread keeps in a dense table."""

LONG = 1 << 15
"""From this many samples on, the kernels for few classes repay their set-up."""

_FEW_CELLS = 1 << 14  # a table of so many is worth having for any number of samples
_NO_WINDOW = {itemsize: windows.empty(itemsize) for itemsize in (1, 2, 4, 8)}

_KernelSide = tuple[Array, Array | None, Array | None, Array]
"""What a kernel takes: the values, their nodata, which to keep, and their window."""


class CloseLabels:
    """Counts close labels on any thread. Each borrows a table that no other is using."""

    def __init__(self, skipping: Skipping) -> None:
        self._skipping = skipping
        self._ready: list[CountedCells] = []
        self._idle: list[Table] = []
        # Shared without a lock: a finding that is overwritten costs one more try, no more.
        self._windows: dict[tuple[int, DType], Array] = {}

    def add(self, batch: Batch) -> int:
        """Count for as long as the labels lie close together. Returns how far."""
        size = batch.true.values.size
        done = self._add_binary(batch) if size >= LONG and _may_be_binary(batch) else 0
        while done < size:
            if not (
                counted := self._add_while_in_window(
                    batch.part(slice(done, None)) if done else batch
                )
            ):
                break
            done += counted
        return done

    def surplus(self) -> list[CountedCells]:
        """Take out the pairs that are in no table any more, but for one: it may be all there is."""
        tables = []
        while len(self._ready) > 1:
            with contextlib.suppress(IndexError):  # another thread was faster
                tables.append(self._ready.pop())
        return tables

    def finish(self) -> list[CountedCells]:
        """What the threads still hold."""
        distinct: list[Table] = []
        for table in self._idle:
            if not (distinct and distinct[-1].absorb(table)):
                distinct.append(table)
        return self._ready + [table.pairs() for table in distinct]

    def _add_binary(self, batch: Batch) -> int:
        true, pred = batch.pair
        table = self._borrow(Axis(true, 0, 3), Axis(pred, 0, 3), weighted=False)
        done = counting.count_binary(as_bits(true.values), as_bits(pred.values), table.counts)
        table.samples += done
        self._idle.append(table)
        return done

    def _add_while_in_window(self, batch: Batch) -> int:
        true, pred, where = batch.true, batch.preds[0], batch.where
        keeps = true.keep, pred.keep
        if true.nulls is not None or pred.nulls is not None:
            keeps = self._skipping.sides(batch)
        true_side, true_axis = self._side(0, true, both(keeps[0], where))
        pred_side, pred_axis = self._side(1, pred, both(keeps[1], where))
        size, cells = true.values.size, true_axis.codes * pred_axis.codes
        has_floats = true.values.dtype.kind == "f" or pred.values.dtype.kind == "f"
        may_hide_nan = has_floats and self._skipping.missing == "raise"
        if 0 < cells <= (MAX_CELLS if size >= LONG else min(MAX_CELLS, 4 * size + _FEW_CELLS)):
            weights = batch.weights and as_weights(batch.weights)
            table = self._borrow(true_axis, pred_axis, weighted=weights is not None)
            done = _count(true_side, pred_side, weights, table)
            table.samples += done
            table.excluded += _excluded(where, done)
            may_hide_nan = may_hide_nan and table.lacks_values()
            self._idle.append(table)
        elif cells and max(size, true_axis.codes, pred_axis.codes) < LONG and not batch.weights:
            listed = Tally(np.empty(size, np.uint32), np.ones(size, np.int64), None)
            if done := counting.number_cells(*true_side, *pred_side, listed.cells):
                excluded = _excluded(where, done)
                self._ready.append(pairs_of(true_axis, pred_axis, listed, done, excluded))
        else:
            return 0
        if may_hide_nan:
            self._skipping.sides(batch)  # the kernels take NaN for nodata; this tells them apart
        return done

    def _side(self, number: int, column: Column, keep: Array | None) -> tuple[_KernelSide, Axis]:
        """One side, with a window that holds the labels so far and those at its start."""
        values = column.values
        if values.dtype.char in "e?":  # Numba has no float16, and a boolean's byte can be any
            values = as_bits(values) if values.itemsize == 1 else values.astype(np.float32)
        nodata = None if column.nodata is None else np.array([column.nodata], values.dtype)
        keep = None if keep is None else as_bits(keep)
        key = number, values.dtype
        window = self._windows.get(key, _NO_WINDOW[values.itemsize]).copy()
        start = max(counting.BLOCK, values.size >> 8)
        codes = windows.widen(values, nodata, keep, start, window)
        self._windows[key] = window
        return (values, nodata, keep, window), Axis(column, window.item(windows.FIRST), codes)

    def _borrow(self, true: Axis, pred: Axis, *, weighted: bool) -> Table:
        try:
            table = self._idle.pop()
        except IndexError:
            return Table(true, pred, weighted=weighted)
        if table.suits(true, pred, weighted=weighted):
            return table
        if table.samples:
            self._ready.append(table.pairs())
        return Table(true, pred, weighted=weighted)


def _count(true: _KernelSide, pred: _KernelSide, weights: Array | None, table: Table) -> int:
    counts = table.counts
    if weights is None and true[0].size >= LONG and max(counts.shape) <= counting.MAX_NARROW:
        return counting.count_narrow(*true, *pred, np.zeros(2 * counting.TWIN, np.uint32), counts)
    return counting.count_wide(*true, *pred, weights, table.sheet.sums, table.sheet.counts)


def _excluded(where: Array | None, done: int) -> int:
    return 0 if where is None else done - int(np.count_nonzero(where[:done]))


def _may_be_binary(batch: Batch) -> bool:
    plain = batch.where is None and batch.weights is None
    return plain and all(
        column.values.itemsize == 1
        and column.keep is column.nulls is None
        and column.nodata not in (0, 1)
        and as_bits(column.values[: counting.BLOCK]).max() <= 1
        for column in batch.pair
    )
