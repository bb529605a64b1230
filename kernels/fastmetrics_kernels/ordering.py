"""Deal scores into ranges of value, ready for each range to be sorted by itself.

Scores arrive as their bits, and become unsigned keys of the same width and order. A range never
crosses the middle key, so its keys share their top bit and can give it up to carry the label.

A `plan` is (bits to flip, whether the scores are floats, lowest key, highest key, shift): keys are
clipped to that span and cut into equal bins, and `range_of_bin` says where each bin goes.
"""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack, prefetch

BLOCK = 512  # samples whose keys and bins stay in the first-level cache between two passes
TOGETHER = 4


@kernel
def count_ranges(
    bits: Array, first_range: Array | None, plan: Array, range_of_bin: Array, sizes: Out
) -> None:
    """Add to `sizes` how many scores each range receives. Groups differ in `first_range`."""
    keys, bins = on_stack(BLOCK, bits.dtype.type), on_stack(BLOCK, np.uint32)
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
    keys, bins = on_stack(BLOCK, bits.dtype.type), on_stack(BLOCK, np.uint32)
    places = on_stack(TOGETHER, np.uint64)
    for start in range(0, bits.size, BLOCK):
        block, labels = bits[start : start + BLOCK], positive[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            keys[i] = (keys[i] << np.uint8(1)) | labels[i]
        located = keys, bins, range_of_bin, start
        whole = block.size // TOGETHER
        for i in range(whole):
            prefetch(block.ctypes.data + (BLOCK + i * TOGETHER) * bits.itemsize)
            _write(located, first_range, i * TOGETHER, TOGETHER, places, cursors, packed, slots)
        for i in range(whole * TOGETHER, block.size):
            _write(located, first_range, i, 1, places, cursors, packed, slots)


@helper
def _write(
    located: tuple[Array, Array, Array, int],
    first_range: Array | None,
    first: int,
    count: int,
    places: Out,
    cursors: Out,
    packed: Out,
    slots: Out | None,
) -> None:
    """Write a few keys, a step for all before the next: a read waits for the writes before it."""
    keys, bins, range_of_bin, start = located
    for i in range(count):
        in_group = range_of_bin[bins[np.uint64(first + i)]]
        places[i] = _range(in_group, first_range, start + first + i)
    for i in range(count):
        target = places[i]
        places[i] = cursors[target]
        cursors[target] += 1
    for i in range(count):
        packed[places[i]] = keys[np.uint64(first + i)]
        # The processor cannot foresee so many streams of writes by itself.
        prefetch(packed.ctypes.data + int(np.int64(places[i])) * packed.itemsize + 64)
        if slots is not None:
            slots[np.uint64(start + first + i)] = places[i]


@kernel
def deal_halves(bits: Array, plan: Array, marks: Array, done: int, lower: int, packed: Out) -> int:
    """Deal into two ranges, which fill `packed` from its two ends and so need no counting first.

    `marks` holds the labels, eight to a byte. Of the `done` keys so far, `lower` were below the
    middle. Returns that number anew.
    """
    own = bits.dtype.type
    top = own(np.iinfo(own).bits - 1)
    flip, is_float = plan[0], plan[1] != 0
    front, back = np.uint64(lower), np.uint64(packed.size - 1 - (done - lower))
    for i in range(bits.size):
        key = _key(bits[i], flip, is_float, top)
        label = own(marks[i >> 3] >> (7 - (i & 7)) & 1)
        # The sign comes at random, so write to both ends rather than branch.
        packed[front] = packed[back] = own(key << own(1)) | label
        front += np.uint64(own(key >> top) ^ own(1))
        back -= np.uint64(key >> top)
    return int(np.int64(front))


@helper
def _key(bits: Any, flip: Any, is_float: bool, top: Any) -> Any:
    own = type(bits)  # casting back to it keeps the vector lanes narrow
    # Negating a negative float's bits reverses their order, and puts -0.0 on 0.0.
    return own(own(0) - bits) if is_float & (own(bits >> top) != 0) else own(bits ^ flip)


@helper
def _locate(bits: Array, plan: Array, keys: Out, bins: Out) -> None:
    own = bits.dtype.type
    flip, is_float, lowest, highest, shift = plan[0], plan[1] != 0, plan[2], plan[3], plan[4]
    top = own(np.iinfo(own).bits - 1)  # a constant, which `itemsize` is not
    for i in range(bits.size):
        keys[i] = key = _key(bits[i], flip, is_float, top)
        # Keys past the middle move up by one bin, so that no bin holds both halves.
        offset = own(min(max(key, lowest), highest) - lowest)
        bins[i] = own(offset >> own(shift & top)) + own(key >> top)


@helper
def _range(in_group: Any, first_range: Array | None, i: int) -> np.uint64:
    if first_range is None:
        return np.uint64(in_group)
    return np.uint64(in_group) + np.uint64(first_range[np.uint64(i)])
