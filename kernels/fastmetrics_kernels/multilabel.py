"""Pack the cells of samples with several labels into bits, and count them.

A *plane* has a row for each eight labels and a column for each sample, and label 8w + k is bit k
of row w. `marks` are three planes, and a cell's *code* has a bit from each, the lowest first.
"""

import numpy as np

from .jit import CACHE_LINE, Array, Out, helper, kernel, prefetch
from .summing import two_sum

BLOCK, AHEAD = 256, 4096
NARROW_SUM = 240  # so many bits add up within a byte, in whole vectors
_LOWEST_BITS, _EVEN_BYTES = 0x0101_0101_0101_0101, 0x00FF_00FF_00FF_00FF


@kernel
def cut(scores: Array, threshold: float, flags: Out) -> int:
    """Write whether each float is at or above a threshold. Returns 0 if one is NaN."""
    limit, has_nan = scores.dtype.type(threshold), False
    for start in range(0, scores.size, BLOCK):
        block, flagged = scores[start : start + BLOCK], flags[start : start + BLOCK]
        _read_ahead(block)
        for i in range(block.size):
            flagged[i] = block[i] >= limit
            has_nan |= block[i] != block[i]
    return int(not has_nan)


@helper
def _read_ahead(cells: Array) -> None:
    """Ask for as much memory as some cells take, a little further on."""
    for offset in range(0, cells.size * cells.itemsize, CACHE_LINE):
        prefetch(cells.ctypes.data + AHEAD + offset)


@kernel
def pack(flags: Array, squares: Out, plane: Out) -> int:
    """Write the plane of bytes that have a row for each sample. Returns 0 if one is above 1.

    `plane` comes as words of eight samples, and `squares` has a spare word for each of its rows.
    """
    whole, seen = flags.shape[1] // 8, np.uint64(0)
    for column in range(plane.shape[1]):
        squares[:] = 0
        for i in range(8 * column, min(8 * column + 8, flags.shape[0])):
            words, rest = flags[i, : 8 * whole].view(np.uint64), flags[i, 8 * whole :]
            sample = np.uint64(i & 7)
            _read_ahead(flags[i])
            for w in range(whole):
                seen |= words[w]
                squares[w] |= words[w] << sample
            for k in range(rest.size):
                seen |= np.uint64(rest[k])
                squares[whole] |= np.uint64(rest[k]) << np.uint64(8 * k) << sample
        for w in range(squares.size):
            squares[w] = _transposed(squares[w])
        for w in range(squares.size):
            plane[w, column] = squares[w]
        for w in range(column & 7, squares.size, 8):  # more streams than the processor foresees
            prefetch(plane[w].ctypes.data + 8 * column + 2 * CACHE_LINE)
    return int(not seen & ~np.uint64(_LOWEST_BITS))


@helper
def _transposed(square: np.uint64) -> np.uint64:
    """Eight bytes of eight bits, with bit i of byte k moved to bit k of byte i."""
    square = _swapped(square, np.uint64(0x00AA_00AA_00AA_00AA), np.uint64(7))
    square = _swapped(square, np.uint64(0x0000_CCCC_0000_CCCC), np.uint64(14))
    return _swapped(square, np.uint64(0x0000_0000_F0F0_F0F0), np.uint64(28))


@helper
def _swapped(word: np.uint64, bits: np.uint64, distance: np.uint64) -> np.uint64:
    """A word in which some bits have changed places with those at a distance above them."""
    differing = (word ^ word >> distance) & bits
    return word ^ differing ^ differing << distance


@kernel
def count_cells(marks: Array, first: int, stop: int, counts: Out) -> None:
    """Count the cells in some rows of the planes that are not skipped, for each label.

    The columns of `counts` get all of them, the true, the predicted, and those that are both.
    """
    whole = marks.shape[2] // 8 * 8
    for w in range(first, stop):
        true, predicted, skipped = marks[0, w], marks[1, w], marks[2, w]
        for start in range(0, whole, 8 * NARROW_SUM):
            block = slice(start, min(start + 8 * NARROW_SUM, whole))
            words = true[block].view(np.uint64), predicted[block].view(np.uint64)
            lacking = skipped[block].view(np.uint64)
            _count_bits(words[0], words[1], lacking, np.uint64(_LOWEST_BITS), counts[8 * w :])
        _count_bits(true[whole:], predicted[whole:], skipped[whole:], np.uint64(1), counts[8 * w :])


@helper
def _count_bits(
    true: Array, predicted: Array, skipped: Array, ones: np.uint64, counts: Out
) -> None:
    """Add to the counts of eight labels. `ones` has the lowest bit of each byte of an entry."""
    for k in range(np.uint64(8)):
        cells = trues = predictions = hits = np.uint64(0)  # a sum in each byte
        for i in range(true.size):
            counted = ~np.uint64(skipped[i]) >> k & ones
            is_true, is_predicted = true[i] >> k & counted, predicted[i] >> k & counted
            cells += counted
            trues += is_true
            predictions += is_predicted
            hits += is_true & is_predicted
        for column, sums in enumerate((cells, trues, predictions, hits)):
            pairs = (sums & np.uint64(_EVEN_BYTES)) + (
                sums >> np.uint64(8) & np.uint64(_EVEN_BYTES)
            )
            counts[k, column] += np.int64(pairs % np.uint64(0xFFFF))  # adds its four 16-bit parts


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
