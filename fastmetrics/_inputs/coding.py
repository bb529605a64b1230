"""Small codes for labels and group keys, and the total of the samples and weights with each."""

import contextlib
import threading
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels import coding, grouping, summing
from fastmetrics_kernels.jit import Array

from .column import Column, as_bits
from .labels import check_class_count


class Tally(NamedTuple):
    """The distinct cells that samples fell in, with the samples and the weight in each."""

    cells: Array
    counts: Array
    weights: Array | None

    @property
    def masses(self) -> Array:
        """What a metric adds up: the weights if there are any, else the counts."""
        return self.counts if self.weights is None else self.weights

    def take(self, index: Array | slice) -> "Tally":
        """Some of the cells."""
        weights = None if self.weights is None else self.weights[index]
        return Tally(self.cells[index], self.counts[index], weights)


class Histogram:
    """Totals for every cell from 0 to some size."""

    def __init__(self, size: int, *, weighted: bool) -> None:
        self.counts = np.zeros(size, np.int64)
        self.sums = np.zeros((3, size)) if weighted else None

    def add(self, cells: Array, weights: Array | None) -> bool:
        """Add samples. False, with only some added, if a weight is negative or not finite."""
        return bool(summing.accumulate(cells, weights, self.counts, self.sums))

    def masses(self, cells: Array | slice = slice(None)) -> Array:
        """The weight in some cells, or the count."""
        if self.sums is None:
            return self.counts[cells]
        latest, earlier, errors = self.sums[:, cells]
        with np.errstate(over="ignore", invalid="ignore"):  # the total is checked at the end
            masses: Array = earlier + (latest + errors)
        return masses

    def tally(self) -> Tally:
        """The cells that have any samples, ascending."""
        used = (self.counts != 0).nonzero()[0]
        return Tally(used, self.counts[used], None if self.sums is None else self.masses(used))


class Sheets:
    """Histograms that last from batch to batch. Each thread borrows one that no other is using."""

    def __init__(self) -> None:
        self._idle: dict[Any, list[Histogram]] = {}

    @contextlib.contextmanager
    def borrow(self, key: Hashable, size: int, weighted: bool) -> Iterator[Histogram]:
        """A histogram whose cells mean what `key` stands for."""
        idle = self._idle.setdefault(key, [])
        try:
            histogram = idle.pop()
        except IndexError:
            histogram = Histogram(size, weighted=weighted)
        yield histogram
        idle.append(histogram)

    def drain(self) -> Iterator[tuple[Any, Tally]]:
        """Take out every histogram, once no thread has one."""
        while self._idle:
            key, histograms = self._idle.popitem()
            yield from ((key, histogram.tally()) for histogram in histograms)


def tally(cells: Array, weights: Array | None = None) -> Tally:
    """Count samples by their cell, a number from 0 to 2**63. Cells come out in any order."""
    if (last := int(cells.max(initial=0))) > 2 * cells.size + 1024:
        codes, distinct = hashed(cells)
        return tally(codes, weights)._replace(cells=distinct.astype(np.int64))
    histogram = Histogram(last + 1, weighted=weights is not None)
    if not histogram.add(cells, weights):
        raise ValueError("A weight is negative or not finite.")
    return histogram.tally()


def hashed(values: Array) -> tuple[Array, Array]:
    """Codes in order of first appearance, and the value of each code."""
    codes = np.empty(values.size, np.uint32)
    capacity = 1 << 10  # small enough for the cache, and outgrown early if it is too small
    while True:
        distinct = np.empty(capacity, values.dtype)
        slots = np.zeros(4 * capacity, np.uint32)
        if (count := coding.number(as_bits(values), 0, slots, as_bits(distinct), codes)) >= 0:
            return codes, distinct[:count]
        capacity = min(capacity << 4, 1 << values.size.bit_length())


def repeated(values: Array, counts: Array) -> Array:
    """`np.repeat`, a few times faster."""
    copies = np.empty(int(counts.sum()), values.dtype)
    grouping.repeat(values, counts, copies)
    return copies


def spans(starts: Array, sizes: Array) -> Array:
    """The positions in some spans, end to end."""
    positions = repeated(starts - (sizes.cumsum() - sizes), sizes)
    positions += np.arange(positions.size)
    return positions


def factorize(values: Array) -> tuple[Array, Array]:
    """Codes, and the value of each code. Integers that lie close may leave some codes unused."""
    if values.dtype.kind == "b":
        values = values != 0  # a boolean's byte can be any value, as in Pillow's images
        return as_bits(values), np.array([False, True])
    if values.dtype.kind != "f" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low < min(4 * values.size + 256, 1 << 16):
            first = 0 if 0 <= low <= 16 else low
            codes = as_bits(values - values.dtype.type(first) if first else values)
            codes = codes.view(np.int64) if codes.itemsize == 8 else codes  # to index with
            return codes, np.arange(first, high + 1, dtype=values.dtype)
    return hashed(values)


class Numbering:
    """Gives each key the next number when any thread first meets it."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def __call__(self, keys: Iterable[Hashable]) -> Array:
        keys = list(keys)
        with self._lock:
            numbers = list(map(self._numbers.get, keys))
            if None not in numbers:
                return np.array(numbers, np.int64)
            for i in [i for i, number in enumerate(numbers) if number is None]:
                numbers[i] = self._numbers.setdefault(keys[i], next_number := len(self.keys))
                if numbers[i] == next_number:
                    self.keys.append(keys[i])
            return np.array(numbers, np.int64)


def label_numbers(column: Column, numbering: Numbering, declared: int = 0) -> Array:
    """The number of each sample's label. Every sample must have one.

    `declared` is how many classes were declared, which do not count toward the limit.
    """
    codes, stored = factorize(column.values)
    used = tally(codes).cells
    assigned = numbering(column.labels(stored[used]))
    check_class_count(len(numbering.keys) - declared, column.name)
    numbers = np.zeros(stored.size, np.uint16 if len(numbering.keys) <= 1 << 16 else np.uint32)
    numbers[used] = assigned
    return numbers.take(codes)


def group_numbers(column: Column, numbering: Numbering) -> Array:
    """The number of each sample's group. Samples without a key are in the group None."""
    codes, stored = factorize(column.values)
    column = column.skipping_missing()
    if (keyed := column.wanted()) is not None:
        codes = np.where(keyed, codes, np.uint32(stored.size))
    used = tally(codes).cells
    known = used[used < stored.size]
    values = stored[known] if column.categories is None else column.categories[stored[known]]
    numbers = np.zeros(stored.size + 1, np.uint32)
    keys = values.tolist()
    are_plain = values.dtype.kind in "biu" or set(map(type, keys)) == {str}
    numbers[known] = numbering(keys if are_plain else map(_group_key, keys))
    if known.size < used.size:
        numbers[-1] = numbering([None])[0]
    return numbers.take(codes)


def _group_key(value: Hashable) -> Hashable:
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def combined(columns: list[Column]) -> Column:
    """One column of keys. Several stay as they are, within a column that has no values to read."""
    if len(columns) == 1:
        return columns[0]
    name = " and ".join(column.name for column in columns)
    parts = tuple(part for column in columns for part in column.key_parts or [column])
    return Column(name, np.broadcast_to(np.void(8), columns[0].values.size), key_parts=parts)
