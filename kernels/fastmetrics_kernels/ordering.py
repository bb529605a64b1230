"""Partition scores into ranges of value, ready for each range to be sorted by itself.

Scores arrive as their bits, and become unsigned keys of the same width and order. A range never
crosses the middle key, so its keys share their top bit and can give it up to carry the label.

A key's magnitude is its distance from the middle key. Magnitudes are cut into bins, which are
mirrored for the keys below the middle, and `range_of_bin` says where each bin goes. A `plan` holds:

- the bits to flip, and whether the scores are floats;
- the lowest and highest magnitude and a shift, which clip the magnitudes and cut them evenly;
- a peak or 0: near a peak the bins narrow, so that a crowd of scores is still divided;
- the number of bins on each side of the middle.
"""

from typing import Any

import numpy as np

from .jit import CACHE_LINE, Array, Out, helper, kernel, on_stack, prefetch
from .sorting import advance, advance_four, four

BLOCK = 256  # samples whose keys and bins stay in the first-level cache between two passes
STEP_BITS = 5
PEAK_BINS = 53 << STEP_BITS
"""The bins that a peak adds on each of its sides: 32 for each doubling of the distance from it."""


@kernel
def find_bins(bits: Array, plan: Array, keys: Out, bins: Out) -> None:
    """Write the key and the bin of each score."""
    _locate(bits, plan, keys, bins)


@kernel
def count_ranges(bits: Array, plan: Array, range_of_bin: Array, sizes: Out) -> None:
    """Add to `sizes` how many scores each range receives."""
    keys, bins = on_stack(BLOCK, bits.dtype.type), on_stack(BLOCK, np.uint32)
    for start in range(0, bits.size, BLOCK):
        block = bits[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size // 4):
            prefetch(block.ctypes.data + (2 * BLOCK + 4 * i) * bits.itemsize)
            advance_four(sizes, _four_ranges(bins, 4 * i, range_of_bin))
        for i in range(block.size // 4 * 4, block.size):
            advance(sizes, range_of_bin[bins[i]])


@kernel
def partition(
    bits: Array,
    plan: Array,
    range_of_bin: Array,
    positive: Array,
    carried: Array | None,
    cursors: Out,
    packed: Out,
    beside: Out | None,
    slots: Out | None,
) -> None:
    """Write each key, with its label as the lowest bit, at its range's cursor, noted in `slots`.

    What a sample has in `carried` goes to the same place in `beside`.
    """
    keys, bins = on_stack(BLOCK, bits.dtype.type), on_stack(BLOCK, np.uint32)
    for start in range(0, bits.size, BLOCK):
        block, labels = bits[start : start + BLOCK], positive[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            keys[i] = (keys[i] << np.uint8(1)) | labels[i]
        for i in range(block.size // 4):
            prefetch(block.ctypes.data + (2 * BLOCK + 4 * i) * bits.itemsize)
            moved = four(keys, 4 * i)
            places = advance_four(cursors, _four_ranges(bins, 4 * i, range_of_bin))
            _write_four(packed, places, moved)
            if carried is not None and beside is not None:
                _write_four(beside, places, four(carried, start + 4 * i))
            if slots is not None:
                at = start + 4 * i
                slots[at], slots[at + 1], slots[at + 2], slots[at + 3] = places
        for i in range(block.size // 4 * 4, block.size):
            place = advance(cursors, range_of_bin[bins[i]])
            packed[place] = keys[i]
            if carried is not None and beside is not None:
                beside[place] = carried[start + i]
            if slots is not None:
                slots[start + i] = place


@helper
def _four_ranges(bins: Array, first: int, range_of_bin: Array) -> tuple[Any, Any, Any, Any]:
    a, b, c, d = four(bins, first)
    return range_of_bin[a], range_of_bin[b], range_of_bin[c], range_of_bin[d]


@helper
def _write_four(target: Out, places: tuple[Any, ...], values: tuple[Any, ...]) -> None:
    a, b, c, d = places
    target[a], target[b], target[c], target[d] = values
    # The processor cannot foresee so many streams of writes by itself.
    ahead, width = target.ctypes.data + CACHE_LINE, np.iinfo(target.dtype.type).bits // 8
    prefetch(ahead + int(np.int64(a)) * width)
    prefetch(ahead + int(np.int64(b)) * width)
    prefetch(ahead + int(np.int64(c)) * width)
    prefetch(ahead + int(np.int64(d)) * width)


@kernel
def partition_halves(
    bits: Array, plan: Array, marks: Array, done: int, lower: int, packed: Out
) -> int:
    """Partition into two ranges, which fill `packed` from its two ends without counting first.

    `marks` holds the labels, eight to a byte. Of the `done` keys so far, `lower` were below the
    middle. Returns that number anew.
    """
    key_type = bits.dtype.type
    top = key_type(np.iinfo(key_type).bits - 1)
    flip, is_float = plan[0], plan[1] != 0
    front, back = np.uint64(lower), np.uint64(packed.size - 1 - (done - lower))
    for i in range(bits.size):
        key = key_of(bits[i], flip, is_float, top)
        label = key_type(marks[i >> 3] >> (7 - (i & 7)) & 1)
        # The sign comes at random, so write to both ends rather than branch.
        packed[front] = packed[back] = key_type(key << key_type(1)) | label
        front += np.uint64(key_type(key >> top) ^ key_type(1))
        back -= np.uint64(key >> top)
    return int(np.int64(front))


@helper
def key_of(bits: Any, flip: Any, is_float: bool, top: Any) -> Any:
    """The key of a score's bits. `top` is the number of its highest bit."""
    key_type = type(bits)  # casting back to it keeps the vector lanes narrow
    # Negating a negative float's bits reverses their order, and puts -0.0 on 0.0.
    return (
        key_type(key_type(0) - bits)
        if is_float & (key_type(bits >> top) != 0)
        else key_type(bits ^ flip)
    )


@helper
def _locate(bits: Array, plan: Array, keys: Out, bins: Out) -> None:
    key_type = bits.dtype.type
    top = key_type(np.iinfo(key_type).bits - 1)  # a constant, which `itemsize` is not
    flip, is_float, lowest, highest = plan[0], plan[1] != 0, plan[2], plan[3]
    shift, peak, side = key_type(plan[4] & top), plan[5], np.uint32(plan[6])
    if peak:
        for i in range(bits.size):
            keys[i] = key = key_of(bits[i], flip, is_float, top)
            magnitude = magnitude_of(key, top)
            # The sum of two rising maps rises, and is as fine as either.
            step = _even_step(magnitude, lowest, highest, shift) + _peak_step(magnitude, peak)
            bins[i] = _mirrored(np.uint32(step), key, top, side)
    else:
        for i in range(bits.size):
            keys[i] = key = key_of(bits[i], flip, is_float, top)
            step = _even_step(magnitude_of(key, top), lowest, highest, shift)
            bins[i] = _mirrored(step, key, top, side)


@helper
def magnitude_of(key: Any, top: Any) -> Any:
    """A key's distance from the two keys in the middle."""
    key_type = type(key)
    middle = key_type(key_type(1) << top)
    return key_type(key ^ (middle if key >= middle else key_type(middle - key_type(1))))


@helper
def _even_step(magnitude: Any, lowest: Any, highest: Any, shift: Any) -> Any:
    key_type = type(magnitude)
    clipped = min(max(np.int64(magnitude), np.int64(lowest)), np.int64(highest))
    return np.uint32(key_type(clipped - np.int64(lowest)) >> shift)


@helper
def _peak_step(magnitude: Any, peak: Any) -> Any:
    """A signed logarithm of the distance from a peak, read off the bits of a float."""
    key_type = type(magnitude)
    distance = key_type(max(magnitude, peak) - min(magnitude, peak))
    if np.iinfo(key_type).bits == 32:
        single = np.float32(np.float32(np.int32(distance)) + np.float32(1))
        away = np.uint32((single.view(np.uint32) >> (23 - STEP_BITS)) - (127 << STEP_BITS))
    else:
        # AVX2 cannot convert 64-bit integers, but one below 2**52 can be put into a mantissa.
        capped: Any = min(np.int64(distance), 2**52 - 1)
        mantissa = np.uint64(capped | 1075 << 52)
        double = np.float64(mantissa.view(np.float64) - (2.0**52 - 1))
        away = np.uint32((double.view(np.int64) >> (52 - STEP_BITS)) - (1023 << STEP_BITS))
    return np.uint32(PEAK_BINS - away) if magnitude < peak else np.uint32(PEAK_BINS + away)


@helper
def _mirrored(step: Any, key: Any, top: Any, side: Any) -> Any:
    is_upper = key >= type(key)(type(key)(1) << top)
    return np.uint32(side + step) if is_upper else np.uint32(side - np.uint32(1) - step)
