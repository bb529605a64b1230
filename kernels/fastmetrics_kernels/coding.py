"""Turn arbitrary integers into small codes."""

import numpy as np

from .jit import Array, Out, kernel


@kernel
def number(values: Array, found: int, slots: Out, distinct: Out, codes: Out) -> int:
    """Number values in order of first appearance. Returns how many differ, or -1 if too many.

    `slots` is a hash table of the `found` earlier ones, a power of two long and longer than
    `distinct`.
    """
    last_slot = np.uint64(slots.size - 1)
    for i in range(values.size):
        value = values[i]
        # Folding the halves first spreads floats too, whose low bits are often all zero.
        bits = np.uint64(value) ^ (np.uint64(value) >> np.uint64(32))
        slot = ((bits * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & last_slot
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != value:
            slot = (slot + np.uint64(1)) & last_slot
        if not slots[slot]:
            if found == distinct.size:
                return -1
            distinct[found] = value
            found += 1
            slots[slot] = found
        codes[i] = slots[slot] - 1
    return found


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
