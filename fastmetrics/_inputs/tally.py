"""Total the samples, and their weights, in each cell."""

import contextlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels import coding, summing
from fastmetrics_kernels.jit import Array

from .column import as_bits


class Tally(NamedTuple):
    """The distinct cells that samples fell in, with the samples and the weight in each."""

    cells: Array
    counts: Array
    weights: Array | None

    @property
    def masses(self) -> Array:
        """What a metric adds up: the weights if there are any, else the counts."""
        return self.counts if self.weights is None else self.weights


class Sheet:
    """Totals for every one of some consecutive cells."""

    def __init__(self, size: int, *, weighted: bool, first: int = 0) -> None:
        self._counts = np.zeros(size, np.int64)
        self._sums = np.zeros((2, size if weighted else 0))
        self._first, self._weighted = first, weighted

    def add(self, cells: Array, weights: Array | None) -> bool:
        """Add samples. Returns whether all weights were finite and not negative."""
        return summing.accumulate(cells, self._first, weights, self._counts, self._sums)

    def masses(self) -> Array:
        """The weight in every cell, or the count."""
        return self._sums[0] + self._sums[1] if self._weighted else self._counts

    def tally(self) -> Tally:
        """The cells that have any samples, ascending."""
        used = np.flatnonzero(self._counts != 0)
        weights = self._sums[:, used].sum(axis=0) if self._weighted else None
        return Tally(used + self._first, self._counts[used], weights)


class Sheets:
    """Sheets that last from batch to batch. Each thread borrows one that no other is using."""

    def __init__(self) -> None:
        self._idle: dict[Any, list[Sheet]] = {}

    @contextlib.contextmanager
    def borrow(self, key: Hashable, size: int, weighted: bool) -> Iterator[Sheet]:
        """A sheet whose cells mean what `key` stands for."""
        idle = self._idle.setdefault(key, [])
        try:
            sheet = idle.pop()
        except IndexError:
            sheet = Sheet(size, weighted=weighted)
        yield sheet
        idle.append(sheet)

    def drain(self) -> Iterator[tuple[Any, Tally]]:
        """Take out every sheet, once no thread has one."""
        while self._idle:
            key, sheets = self._idle.popitem()
            yield from ((key, sheet.tally()) for sheet in sheets)


def tally(cells: Array, weights: Array | None = None) -> Tally:
    """Count samples by their cell, a number from 0 to 2**63. Cells come out in any order."""
    first, last = (int(cells.min()), int(cells.max())) if cells.size else (0, 0)
    if last - first > 2 * cells.size + 1024:
        codes, distinct = hashed(cells)
        return tally(codes, weights)._replace(cells=distinct.astype(np.int64))
    sheet = Sheet(last - first + 1, weighted=weights is not None, first=first)
    sheet.add(cells, weights)
    return sheet.tally()


def hashed(values: Array) -> tuple[Array, Array]:
    """Codes in order of first appearance, and the value of each code."""
    codes = np.empty(values.size, np.uint32)
    capacity = 1 << 10  # small enough for the cache, and outgrown early if it is too small
    while True:
        distinct = np.empty(capacity, values.dtype)
        slots = np.zeros(4 * capacity, np.uint32)
        if (found := coding.number(as_bits(values), slots, as_bits(distinct), codes)) >= 0:
            return codes, distinct[:found]
        capacity = min(capacity << 4, 1 << values.size.bit_length())
