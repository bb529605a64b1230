"""Turn arbitrary integers into small codes."""

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack, prefetch

_AHEAD = 128
"""How many slots are asked for before the first of them is read."""
_CACHED_SLOTS = 1 << 19
"""A table with more slots than this does not stay in a core's cache."""


@helper
def _home(value: int, slots: Array) -> np.uint64:
    """The slot at which the search for a value starts."""
    # Folding the halves first spreads floats too, whose low bits are often all zero.
    bits = np.uint64(value) ^ (np.uint64(value) >> np.uint64(32))
    return ((bits * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & np.uint64(slots.size - 1)


@helper
def _fetch_ahead(values: Array, i: int, slots: Array, distinct: Array) -> None:
    """Ask for a later value's slot, and for what a nearer one's first two slots point to."""
    if i + 32 < values.size:
        prefetch(int(slots.ctypes.data + np.int64(_home(values[i + 32], slots)) * 4))
        slot, first = _home(values[i + 16], slots), distinct.ctypes.data - distinct.itemsize
        prefetch(int(first + np.int64(slots[slot]) * distinct.itemsize))
        slot = (slot + np.uint64(1)) & np.uint64(slots.size - 1)
        prefetch(int(first + np.int64(slots[slot]) * distinct.itemsize))


@kernel
def number(values: Array, count: int, slots: Out, distinct: Out, codes: Out) -> int:
    """Number values in order of first appearance. Returns how many differ, or -1 if too many.

    `slots` is a hash table of the `count` earlier ones, a power of two long and longer than
    `distinct`.
    """
    last_slot = np.uint64(slots.size - 1)
    for i in range(values.size):
        if slots.size > _CACHED_SLOTS:
            _fetch_ahead(values, i, slots, distinct)
        value = values[i]
        slot = _home(value, slots)
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != value:
            slot = (slot + np.uint64(1)) & last_slot
        if not slots[slot]:
            if count == distinct.size:
                return -1
            distinct[count] = value
            count += 1
            slots[slot] = count
        codes[i] = slots[slot] - 1
    return count


@kernel
def look_up(values: Array, slots: Array, distinct: Array, codes: Out) -> None:
    """Write the code that `number` gave each value, or -1."""
    last_slot = np.uint64(slots.size - 1)
    for i in range(values.size):
        _fetch_ahead(values, i, slots, distinct)
        slot = _home(values[i], slots)
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != values[i]:
            slot = (slot + np.uint64(1)) & last_slot
        codes[i] = np.int64(slots[slot]) - 1


@kernel
def number_pairs(pairs: Array, slots: Out, first_rows: Out, codes: Out) -> int:
    """Number rows of two words in order of first appearance, and note where each appears first.

    Returns how many differ, or -1 if `first_rows` is too short. `slots` is an empty hash table, a
    power of two long and longer than `first_rows`. A slot holds a pair, and then 1 + its code.
    """
    last_slot, count = np.uint64(len(slots) - 1), 0
    spread, homes = np.uint64(0x9E3779B97F4A7C15), on_stack(_AHEAD, np.uint64)
    for start in range(0, codes.size, _AHEAD):
        size = min(_AHEAD, codes.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            bits = (pairs[row, 0] ^ pairs[row, 0] >> np.uint64(32)) * spread ^ pairs[row, 1]
            homes[i] = (bits ^ bits >> np.uint64(32)) * spread >> np.uint64(32) & last_slot
            prefetch(int(slots.ctypes.data + np.int64(homes[i]) * 24))
        for i in range(size):
            row, slot = np.uint64(start + i), homes[i]
            low, high = pairs[row, 0], pairs[row, 1]
            while slots[slot, 2] and (slots[slot, 0] ^ low) | (slots[slot, 1] ^ high):
                slot = (slot + np.uint64(1)) & last_slot
            if not slots[slot, 2]:
                if count == first_rows.size:
                    return -1
                first_rows[count] = row
                count += 1
                slots[slot, 0], slots[slot, 1], slots[slot, 2] = low, high, count
            codes[row] = slots[slot, 2] - np.uint64(1)
    return count


@kernel
def renumber(codes: Out, numbers: Array) -> None:
    """Replace each code by its number. `take` would first copy the codes to 64 bits."""
    for i in range(codes.size):
        codes[i] = numbers[codes[i]]


@kernel
def append_digit(codes: Array, keep: Array | None, base: int, cells: Out) -> None:
    """Extend each cell number by one digit: 1 + the code, or 0 where `keep` is false."""
    for i in range(cells.size):
        digit = np.int64(codes[i]) + 1
        if keep is not None:
            digit *= keep[i] != 0
        cells[i] = np.int64(cells[i]) * base + digit


@kernel
def mark_second(values: Array, is_second: Out) -> int:
    """Mark what differs from the first value. Returns where that starts, or -1 for a third value.

    Returns 0 if all values are equal.
    """
    first = values[0]
    start = 0
    for i in range(values.size):
        if values[i] != first:
            start = i
            break
    second = values[start]
    third = np.uint8(0)
    for i in range(values.size):
        is_second[i] = values[i] != first
        third = np.uint8(third | np.uint8((values[i] != first) & (values[i] != second)))
    return -1 if third else start


@kernel
def code_small(values: Array, limit: int, codes: Out) -> int:
    """Write four times each value. Returns 1 + the greatest, or 0 if one reaches the limit."""
    greatest = values.dtype.type(0)
    for i in range(values.size):
        greatest = max(greatest, values[i])
        codes[i] = np.uint32(values[i]) << np.uint32(2)
    return int(np.int64(greatest)) + 1 if greatest < np.uint64(limit) else 0


@kernel
def mark_counted(true: Array, pred: Array, true_used: Out, pred_used: Out) -> None:
    """Mark the codes that occur where neither side's is 0."""
    for i in range(true.size):
        counted = (true[i] != 0) & (pred[i] != 0)
        true_used[np.uint64(true[i] * counted)] = pred_used[np.uint64(pred[i] * counted)] = 1
