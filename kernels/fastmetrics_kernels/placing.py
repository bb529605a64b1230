"""Count where all scores fall among the sorted keys of a few, without sorting the rest.

A table says where each bin of keys starts among the few. As in ordering.py, the bins cut the keys'
magnitude evenly, and are mirrored for the keys below the middle.
"""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack, prefetch
from .ordering import key_of, magnitude_of

BLOCK = 256
REACH = 4
"""So many keys are compared without a branch, so the few are followed by as many largest keys."""


@kernel
def count_places(
    bits: Array, flip: Array, is_float: bool, few: Array, table: Out, cells: Out
) -> None:
    """Count each score in cell 2r + 1 if it equals the first key r not below it, and else in 2r.

    `flip` holds the bits to flip, as a plan of ordering.py does. `table` and `cells` start as 0.
    """
    key_type = bits.dtype.type
    top = key_type(np.iinfo(key_type).bits - 1)
    side = np.uint32(table.size // 2 - 1)
    lowest, highest = _magnitudes(few[:-REACH], top)
    shift = key_type(0)
    while key_type(highest - lowest) >> shift >= side:
        shift = key_type(shift + key_type(1))
    shift = key_type(shift & top)  # which tells the compiler that it fits the keys' own lanes
    for key in few[:-REACH]:
        table[_bin(key, top, lowest, highest, shift, side) + np.uint32(1)] += 1
    start = np.uint32(0)
    for i in range(table.size):
        table[i] = start = np.uint32(start + table[i])

    keys, bins = on_stack(BLOCK, key_type), on_stack(BLOCK, np.uint32)
    places = on_stack(BLOCK, np.uint32)
    flipped = flip[0]
    for first in range(0, bits.size, BLOCK):
        block = bits[first : first + BLOCK]
        for i in range(block.size):
            keys[i] = key = key_of(block[i], flipped, is_float, top)
            bins[i] = _bin(key, top, lowest, highest, shift, side)
        for i in range(block.size):
            places[i] = table[bins[i]]
        for i in range(block.size):
            key, place, below = keys[i], np.uint64(places[i]), np.uint64(0)
            for ahead in range(REACH):
                below += np.uint64(few[place + np.uint64(ahead)] < key)
            place += below
            if below == REACH:
                place = _search(few, key, place, np.uint64(table[bins[i] + np.uint32(1)]))
            places[i] = place + place + np.uint64(few[place] == key)
        for i in range(block.size):
            prefetch(block.ctypes.data + (2 * BLOCK + i) * bits.itemsize)
            cells[places[i]] += np.uint32(1)


@helper
def _magnitudes(keys: Array, top: Any) -> tuple[Any, Any]:
    """The least and the greatest. Zeros are left out, as they would make the bins coarse."""
    highest = max(magnitude_of(keys[0], top), magnitude_of(keys[-1], top))
    lowest = highest
    for key in keys:
        magnitude = magnitude_of(key, top)
        lowest = min(lowest, magnitude if magnitude else highest)
    return lowest, highest


@helper
def _bin(key: Any, top: Any, lowest: Any, highest: Any, shift: Any, side: Any) -> Any:
    key_type = type(key)
    step = np.uint32(key_type(min(max(magnitude_of(key, top), lowest), highest) - lowest) >> shift)
    is_upper = key >= key_type(key_type(1) << top)
    return np.uint32(side + step) if is_upper else np.uint32(side - np.uint32(1) - step)


@helper
def _search(few: Array, key: Any, start: np.uint64, stop: np.uint64) -> np.uint64:
    """The first place from `start` to `stop` whose key is not below this one."""
    while start < stop:
        middle = (start + stop) >> np.uint64(1)
        is_below = few[middle] < key
        start, stop = (middle + np.uint64(1), stop) if is_below else (start, middle)
    return start


@kernel
def to_steps(few: Array, cells: Array, positives: Out, negatives: Out) -> int:
    """Write the steps that the counts of `count_places` come to, if the few are the positives.

    The negatives between two scores of positives are one step. Returns how many steps there are.
    """
    size, steps, place = few.size - REACH, 0, 0
    while place < size:
        tie = 1
        while place + tie < size and few[place + tie] == few[place]:
            tie += 1
        positives[steps], negatives[steps] = 0, cells[2 * place]
        steps += int(cells[2 * place] > 0)
        positives[steps], negatives[steps] = tie, np.int64(cells[2 * place + 1]) - tie
        steps, place = steps + 1, place + tie
    above = np.int64(cells[2 * size]) + np.int64(cells[2 * size + 1])
    positives[steps], negatives[steps] = 0, above
    return steps + int(above > 0)
