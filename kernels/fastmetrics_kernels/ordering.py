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
def count_ranges(bits: Array, plan: Array, range_of_bin: Array, sizes: Out) -> None:
    """Add to `sizes` how many scores each range receives."""
    keys, bins = on_stack(BLOCK, bits.dtype.type), on_stack(BLOCK, np.uint32)
    for start in range(0, bits.size, BLOCK):
        block = bits[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            prefetch(block.ctypes.data + (BLOCK + i) * bits.itemsize)
            sizes[range_of_bin[bins[i]]] += 1


@kernel
def deal(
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
    places = on_stack(TOGETHER, np.uint64)
    for start in range(0, bits.size, BLOCK):
        block, labels = bits[start : start + BLOCK], positive[start : start + BLOCK]
        _locate(block, plan, keys, bins)
        for i in range(block.size):
            keys[i] = (keys[i] << np.uint8(1)) | labels[i]
        own, whole = (keys, bins, range_of_bin, start, places, cursors), block.size // TOGETHER
        for i in range(whole):
            prefetch(block.ctypes.data + (BLOCK + i * TOGETHER) * bits.itemsize)
            _write(own, i * TOGETHER, TOGETHER, carried, packed, beside, slots)
        for i in range(whole * TOGETHER, block.size):
            _write(own, i, 1, carried, packed, beside, slots)


@helper
def _write(
    block: tuple[Array, Array, Array, int, Array, Array],
    first: int,
    count: int,
    carried: Array | None,
    packed: Out,
    beside: Out | None,
    slots: Out | None,
) -> None:
    """Write a few keys, a step for all before the next: a read waits for the writes before it."""
    keys, bins, range_of_bin, start, places, cursors = block
    for i in range(count):
        places[i] = range_of_bin[bins[np.uint64(first + i)]]
    for i in range(count):
        target = places[i]
        places[i] = cursors[target]
        cursors[target] += 1
    for i in range(count):
        at, sample = places[i], np.uint64(start + first + i)
        packed[at] = keys[np.uint64(first + i)]
        # The processor cannot foresee so many streams of writes by itself.
        prefetch(packed.ctypes.data + int(np.int64(at)) * packed.itemsize + 64)
        if carried is not None and beside is not None:
            beside[at] = carried[sample]
            prefetch(beside.ctypes.data + int(np.int64(at)) * beside.itemsize + 64)
        if slots is not None:
            slots[sample] = at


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
        key = key_of(bits[i], flip, is_float, top)
        label = own(marks[i >> 3] >> (7 - (i & 7)) & 1)
        # The sign comes at random, so write to both ends rather than branch.
        packed[front] = packed[back] = own(key << own(1)) | label
        front += np.uint64(own(key >> top) ^ own(1))
        back -= np.uint64(key >> top)
    return int(np.int64(front))


@helper
def key_of(bits: Any, flip: Any, is_float: bool, top: Any) -> Any:
    """The key of a score's bits. `top` is the number of its highest bit."""
    own = type(bits)  # casting back to it keeps the vector lanes narrow
    # Negating a negative float's bits reverses their order, and puts -0.0 on 0.0.
    return own(own(0) - bits) if is_float & (own(bits >> top) != 0) else own(bits ^ flip)


@helper
def _locate(bits: Array, plan: Array, keys: Out, bins: Out) -> None:
    own = bits.dtype.type
    flip, is_float, lowest, highest, shift = plan[0], plan[1] != 0, plan[2], plan[3], plan[4]
    top = own(np.iinfo(own).bits - 1)  # a constant, which `itemsize` is not
    for i in range(bits.size):
        keys[i] = key = key_of(bits[i], flip, is_float, top)
        # Keys past the middle move up by one bin, so that no bin holds both halves.
        offset = own(min(max(key, lowest), highest) - lowest)
        bins[i] = own(offset >> own(shift & top)) + own(key >> top)
