"""Small codes for arbitrary values, and totals for each distinct one."""

import threading
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels import coding, summing
from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .column import Column, as_bits
from .labels import check_class_count

MAX_GROUPS = 1_000_000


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
            return codes, np.arange(first, high + 1, dtype=values.dtype)
    return _hashed(values)


def _hashed(values: Array) -> tuple[Array, Array]:
    codes = np.empty(values.size, np.uint32)
    capacity = 1 << 10  # small enough for the cache, and outgrown early if it is too small
    while True:
        distinct = np.empty(capacity, values.dtype)
        slots = np.zeros(4 * capacity, np.uint32)
        if (found := coding.number(as_bits(values), slots, as_bits(distinct), codes)) >= 0:
            return codes, distinct[:found]
        capacity = min(capacity << 4, 1 << values.size.bit_length())


class Tally(NamedTuple):
    """The distinct cells that samples fell in, with the samples and the weight in each."""

    cells: Array
    counts: Array
    weights: Array | None

    @property
    def masses(self) -> Array:
        """What a metric adds up: the weights if there are any, else the counts."""
        return self.counts if self.weights is None else self.weights


def tally(cells: Array, weights: Array | None = None) -> Tally:
    """Count samples by their cell, a number from 0 to 2**63. Cells come out in any order."""
    first, last = (int(cells.min()), int(cells.max())) if cells.size else (0, 0)
    distinct = None
    if last - first > 2 * cells.size + 1024:
        cells, distinct = _hashed(cells)
        first, last = 0, distinct.size - 1
    counts = np.zeros(last - first + 1, np.int64)
    sums = np.zeros((0 if weights is None else counts.size, 2))
    summing.accumulate(cells, first, weights, counts, sums)
    used = np.flatnonzero(counts != 0)
    return Tally(
        used + first if distinct is None else distinct.astype(np.int64),
        counts[used],
        None if weights is None else sums[used, 0] + sums[used, 1],
    )


class Numbering:
    """Gives each key the next number when any thread first meets it."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def __call__(self, keys: Iterable[Hashable]) -> Array:
        with self._lock:
            keys = list(keys)
            for key in keys:
                if key not in self._numbers:
                    self._numbers[key] = len(self.keys)
                    self.keys.append(key)
            return np.array([self._numbers[key] for key in keys], np.int64)


def label_numbers(column: Column, numbering: Numbering) -> Array:
    """The number of each sample's label. Every sample must have one."""
    codes, stored = factorize(column.values)
    used, numbers = tally(codes).cells, np.zeros(stored.size, np.uint16)
    found = numbering(column.labels(stored[used]))
    check_class_count(len(numbering.keys), column.name)
    numbers[used] = found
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
    numbers[known] = numbering(map(_group_key, values.tolist()))
    if known.size < used.size:
        numbers[-1] = numbering([None])[0]
    if len(numbering.keys) > MAX_GROUPS:
        raise InputError(f"{column.name} has more than {MAX_GROUPS:,} groups, which is the limit.")
    return numbers.take(codes)


def _group_key(value: Any) -> Hashable:
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value
