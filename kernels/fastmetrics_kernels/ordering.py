"""Deal scores into ranges of value, ready for each range to be sorted by itself.

Scores arrive as their bits, and become unsigned keys of the same width and order. A range never
crosses the middle key, so its keys share their top bit and can give it up to carry the label.

A `plan` is (bits to flip, whether the scores are floats, lowest key, highest key, shift): keys are
clipped to that span and cut into equal bins, and `range_of_bin` says where each bin goes.
"""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, prefetch

BLOCK = 512  # samples whose keys and bins stay in the first-level cache between two passes


@kernel
def count_ranges(
    bits: Array, first_range: Array | None, plan: Array, range_of_bin: Array, sizes: Out
) -> None:
    """Add to `sizes` how many scores each range receives. Groups differ in `first_range`."""
    keys, bins = np.empty(BLOCK, bits.dtype), np.empty(BLOCK, np.uint32)
    for start in range(0, bits.size, BLOCK):
        block = bits[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            prefetch(block.ctypes.data + (BLOCK + i) * bits.itemsize)
            sizes[_range(range_of_bin[bins[i]], first_range, start + i)] += 1


@kernel
def deal(
    bits: Array,
    first_range: Array | None,
    plan: Array,
    range_of_bin: Array,
    positive: Array,
    cursors: Out,
    packed: Out,
    slots: Out | None,
) -> None:
    """Write each key, with its label as the lowest bit, at its range's cursor, noted in `slots`."""
    keys, bins = np.empty(BLOCK, bits.dtype), np.empty(BLOCK, np.uint32)
    for start in range(0, bits.size, BLOCK):
        block, labels = bits[start : start + BLOCK], positive[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            keys[i] = (keys[i] << np.uint8(1)) | labels[i]
        for i in range(block.size):
            prefetch(block.ctypes.data + (BLOCK + i) * bits.itemsize)
            target = _range(range_of_bin[bins[i]], first_range, start + i)
            at = np.uint64(cursors[target])
            cursors[target] += 1
            packed[at] = keys[i]
            # The processor cannot foresee so many streams of writes by itself.
            prefetch(packed.ctypes.data + cursors[target] * bits.itemsize + 64)
            if slots is not None:
                slots[np.uint64(start + i)] = at


@helper
def _locate(bits: Array, plan: Array, keys: Out, bins: Out) -> None:
    own = bits.dtype.type  # casting back to it keeps the vector lanes narrow
    flip, is_float, lowest, highest, shift = plan[0], plan[1] != 0, plan[2], plan[3], plan[4]
    top = own(8 * bits.itemsize - 1)
    for i in range(bits.size):
        # Negating a negative float's bits reverses their order, and puts -0.0 on 0.0.
        negative = is_float & (own(bits[i] >> top) != 0)
        keys[i] = key = own(own(0) - bits[i]) if negative else own(bits[i] ^ flip)
        # Keys past the middle move up by one bin, so that no bin holds both halves.
        bins[i] = own(own(min(max(key, lowest), highest) - lowest) >> (shift & top)) + (key >> top)


@helper
def _range(in_group: Any, first_range: Array | None, i: int) -> np.uint64:
    if first_range is None:
        return np.uint64(in_group)
    return np.uint64(in_group) + np.uint64(first_range[np.uint64(i)])
