"""Count a source's pairs: each batch goes to the fastest kernel that suits it."""

from typing import Any

import numpy as np

from fastmetrics_kernels import coding, counting
from fastmetrics_kernels.jit import Array

from .._inputs import arrays
from .._inputs.batch import Batch, Read, Skipping, Source, checked_weights
from .._inputs.coding import factorize, group_numbers, tally
from .._inputs.column import Column, as_bits, both
from .._threads import in_order
from .cells import Cells, Side
from .windows import Windows


def count(source: Source, skipping: Skipping, threads: int) -> Cells:
    """The distinct pairs in a source, and how often each occurs."""
    counter = _Counter(skipping)
    for _ in in_order(counter.add, source, threads):
        pass
    return counter.cells


class _Counter:
    """Shared by the threads."""

    def __init__(self, skipping: Skipping) -> None:
        self.skipping = skipping
        self.cells = Cells()
        self.windows = Windows(), Windows()

    def add(self, read: Read) -> None:
        batch = self.skipping.ignore(read())
        done = self._add_close_labels(batch) if batch.weights is batch.groups is None else 0
        for start in range(done, batch.true.values.size, arrays.CHUNK):
            self._add_any_labels(batch.part(slice(start, start + arrays.CHUNK)))

    def _add_close_labels(self, batch: Batch) -> int:
        """Count for as long as each side's labels span less than a byte. Returns how far."""
        size, done = batch.true.values.size, 0
        if _may_be_binary(batch):
            true, pred = (column.values for column in _sides(batch))
            table = np.zeros((3, 3), np.int64)
            if done := counting.count_binary(as_bits(true), as_bits(pred), table):
                self._add_table(
                    batch, table, np.array([0, 1], true.dtype), np.array([0, 1], pred.dtype)
                )
        while done < size:
            rest = batch.part(slice(done, None)) if done else batch
            if not (counted := self._add_window(rest)):
                break
            done += counted
        return done

    def _add_window(self, batch: Batch) -> int:
        columns = [_widened(column) for column in _sides(batch)]
        has_nulls = any(column.nulls is not None for column in columns)
        keeps = self.skipping.sides(batch) if has_nulls else [column.keep for column in columns]
        arguments: list[Any] = []
        labels = []
        for windows, column, keep in zip(self.windows, columns, keeps, strict=True):
            keep = both(keep, batch.where)
            if (window := windows.around(column._replace(keep=keep))) is None:
                return 0
            values = column.values if window.dtype.kind == "f" else as_bits(column.values)
            arguments += [values, window, None if keep is None else as_bits(keep)]
            places = np.arange(int(window[1]) + 1, dtype=window.dtype)
            labels.append((window[0] + places).view(column.values.dtype))
        table = np.zeros((labels[0].size + 1, labels[1].size + 1), np.int64)
        counted: int = counting.count_window(*arguments, table)  # type: ignore[call-arg]
        excluded = 0 if batch.where is None else counted - np.count_nonzero(batch.where[:counted])
        table[0, 0] -= excluded
        if self.skipping.missing == "raise" and any(
            column.values.dtype.kind == "f" and absent.any()
            for column, absent in zip(columns, (table[0], table[:, 0]), strict=True)
        ):
            self.skipping.sides(batch)  # the kernel takes NaN for nodata; this tells them apart
        self._add_table(batch, table, *labels, excluded=int(excluded))
        return counted

    def _add_table(
        self, batch: Batch, table: Array, true: Array, pred: Array, *, excluded: int = 0
    ) -> None:
        rows, columns = table.nonzero()
        self.cells.add(
            Side(batch.true, true, rows), Side(batch.preds[0], pred, columns), table[rows, columns]
        )
        if excluded:
            self.cells.exclude(np.array([excluded]))

    def _add_any_labels(self, batch: Batch) -> None:
        """Count far-apart labels, weights and groups, by numbering each sample's cell."""
        keeps = [both(keep, batch.where) for keep in self.skipping.sides(batch)]
        weights = batch.weights and checked_weights(batch.weights, both(*keeps))
        coded = [factorize(column.values) for column in _sides(batch)]
        height, width = (stored.size + 1 for _, stored in coded)
        groups = batch.groups and group_numbers(batch.groups, self.cells.groups)
        fits = max(1, len(self.cells.groups.keys)) * height * width < 1 << 32
        dtype = np.uint32 if fits else np.int64
        cells = np.zeros(coded[0][0].size, dtype) if groups is None else groups.astype(dtype)
        for (codes, stored), keep in zip(coded, keeps, strict=True):
            coding.append_digit(
                codes, None if keep is None else as_bits(keep), stored.size + 1, cells
            )
        if batch.where is not None:
            dropped = tally(cells[~batch.where] // (height * width))
            self.cells.exclude(dropped.counts, None if groups is None else dropped.cells)
            cells, weights = cells[batch.where], None if weights is None else weights[batch.where]
        found = tally(cells, weights)
        group, pair = np.divmod(found.cells, height * width)
        self.cells.add(
            Side(batch.true, coded[0][1], pair // width),
            Side(batch.preds[0], coded[1][1], pair % width),
            found.counts,
            found.weights,
            None if groups is None else group,
        )


def _sides(batch: Batch) -> tuple[Column, Column]:
    return batch.true, batch.preds[0]


def _may_be_binary(batch: Batch) -> bool:
    return batch.where is None and all(
        column.values.itemsize == 1
        and column.keep is column.nulls is None
        and column.nodata not in (0, 1)
        for column in _sides(batch)
    )


def _widened(column: Column) -> Column:
    """Numba has no float16."""
    if column.values.dtype != np.float16:
        return column
    return column._replace(values=column.values.astype(np.float32))
