"""Count labels that lie within a byte of each other, which most do, in one pass over memory."""

from typing import Any

import numpy as np

from fastmetrics_kernels import counting
from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping
from .._inputs.column import Column, as_bits, both
from .cells import Cells, Side
from .windows import Windows


class CloseLabels:
    """Shared by the threads."""

    def __init__(self, cells: Cells, skipping: Skipping) -> None:
        self.cells, self.skipping = cells, skipping
        self.windows = Windows(), Windows()

    def add(self, batch: Batch) -> int:
        """Count for as long as each side's labels span less than a byte. Returns how far."""
        size, done = batch.true.values.size, 0
        if _may_be_binary(batch):
            true, pred = (column.values for column in batch.pair)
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
        columns = [_widened(column) for column in batch.pair]
        has_nulls = any(column.nulls is not None for column in columns)
        keeps = self.skipping.sides(batch) if has_nulls else [column.keep for column in columns]
        arguments: list[Any] = []
        labels = []
        for windows, column, keep in zip(self.windows, columns, keeps, strict=True):
            keep = both(keep, batch.where)
            if (window := windows.around(column._replace(keep=keep))) is None:
                return 0
            values = column.values if window.dtype.kind == "f" else as_bits(column.values)
            none = as_bits(values).dtype.type(0)
            has_nodata = none if column.nodata is None else ~none
            arguments += [values, window, has_nodata, None if keep is None else as_bits(keep)]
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
        rows, columns = np.divmod(np.flatnonzero(table != 0), table.shape[1])
        self.cells.add(
            Side(batch.true, true, rows), Side(batch.preds[0], pred, columns), table[rows, columns]
        )
        if excluded:
            self.cells.exclude(np.array([excluded]))


def _may_be_binary(batch: Batch) -> bool:
    return batch.where is None and all(
        column.values.itemsize == 1
        and column.keep is column.nulls is None
        and column.nodata not in (0, 1)
        for column in batch.pair
    )


def _widened(column: Column) -> Column:
    """Numba has no float16."""
    if column.values.dtype != np.float16:
        return column
    return column._replace(values=column.values.astype(np.float32))
