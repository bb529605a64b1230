"""Pack the cells of samples with several labels into bits, and count them.

A *plane* has a row for each eight labels and a column for each sample, and label 8w + k is bit k
of row w. `marks` are three planes, and a cell's *code* has a bit from each, the lowest first.
"""

import numpy as np

from .jit import Array, Out, helper, kernel
from .summing import two_sum

NARROW_SUM = 1 << 14  # so many bits add up within a lane of 16, and stay in the cache meanwhile


@kernel
def pack(flags: Array, plane: Out) -> int:
    """Write the plane of bytes that have a row for each sample. Returns 0 if one is above 1."""
    whole, seen = flags.shape[1] // 8, np.uint64(0)
    for i in range(flags.shape[0]):
        words, rest = flags[i, : 8 * whole].view(np.uint64), flags[i, 8 * whole :]
        for w in range(whole):
            seen |= words[w]
            plane[w, i] = _lowest_bits(words[w])
        last = np.uint64(0)
        for k in range(rest.size):
            last |= np.uint64(rest[k]) << np.uint64(8 * k)
        if rest.size:
            seen |= last
            plane[whole, i] = _lowest_bits(last)
    return int(not seen & np.uint64(0xFEFE_FEFE_FEFE_FEFE))


@helper
def _lowest_bits(word: np.uint64) -> np.uint8:
    """Eight bytes of 0 and 1 as one byte. The product puts each of them in its top byte."""
    return np.uint8(word * np.uint64(0x0102_0408_1020_4080) >> np.uint64(56))


@kernel
def count_bits(row: Array, counts: Out) -> None:
    """Add to each of eight counts how many bytes have that bit set."""
    for start in range(0, row.size, NARROW_SUM):
        block = row[start : start + NARROW_SUM]
        for k in range(8):
            bit, count = np.uint8(1 << k), np.uint16(0)
            for i in range(block.size):
                count = np.uint16(count + np.uint16(np.uint8(block[i] & bit) != np.uint8(0)))
            counts[k] += count


@kernel
def weigh_cells(marks: Array, w: int, owners: Array, weights: Array, sums: Out) -> None:
    """Add the weight of each sample to its cells in row `w` of the planes.

    The axes of `sums` are the samples' owner, the bit, the code, and a sum and its rounding error.
    """
    for i in range(owners.size):
        first, second, third = marks[0, w, i], marks[1, w, i], marks[2, w, i]
        owned = sums[owners[i]]
        for k in range(8):
            code = (first >> k & 1) + 2 * (second >> k & 1) + 4 * (third >> k & 1)
            owned[k, code, 0], error = two_sum(owned[k, code, 0], weights[i])
            owned[k, code, 1] += error
